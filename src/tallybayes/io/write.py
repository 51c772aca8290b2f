"""Write batches as CSV, Parquet or JSON Lines."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import polars as pl

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_HARMLESS = r"^(?:[+-]?[0-9.,]+(?:[eE][+-]?[0-9]+)?%?|[=+\-@]+)$"


def output_format(path: Path | None) -> str:
    suffix = path.suffix.lower() if path else ""
    if suffix not in ("", ".csv", ".txt", ".tsv", ".parquet", ".jsonl", ".ndjson"):
        raise ValueError(f"Cannot write {suffix} files. Give -o a name that ends in .csv, .tsv, .parquet or .jsonl.")
    return suffix


def write_table(batches: Iterable[pl.DataFrame], file: BinaryIO, suffix: str) -> None:
    if suffix == ".parquet":
        _write_parquet(batches, file)
        return
    for index, batch in enumerate(batches):
        if suffix in (".jsonl", ".ndjson"):
            file.write(batch.write_ndjson().encode())
        else:
            separator = "\t" if suffix == ".tsv" else ","
            file.write(_for_spreadsheets(batch).write_csv(include_header=index == 0, separator=separator).encode())


def _write_parquet(batches: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """polars cannot append to a Parquet file, so the batches wait on disk."""
    with tempfile.TemporaryDirectory() as folder:
        for index, batch in enumerate(batches):
            batch.write_ipc(Path(folder, f"{index:09}"), compression="lz4")
        pl.scan_ipc(sorted(Path(folder).iterdir())).sink_parquet(file)


def _for_spreadsheets(batch: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run, in the cells and in the header."""
    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    neutral = pl.when(runs).then("'" + text).otherwise(text).name.keep()
    result = batch.with_columns(neutral)
    result.columns = pl.DataFrame({"name": batch.columns}).select(neutral)["name"].to_list()
    return result
