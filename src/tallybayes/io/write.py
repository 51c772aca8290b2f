"""Write batches as CSV, TSV, JSON Lines, Parquet or a workbook. Users' text stays text wherever it is opened."""

import io
import json
import math
import shutil
import tempfile
from collections.abc import Callable, Iterable
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from tallybayes.base.interface import option, printable
from tallybayes.io.atomic import PathLike, open_replacement
from tallybayes.tables.cell import to_text

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_HARMLESS = r"^(?:[+-]?[0-9.,]+(?:[eE][+-]?[0-9]+)?%?|[=+\-@]+)$"
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS = 2**20, 2**14, 2**15 - 1


def output_format(path: PathLike) -> str:
    """Return the suffix of a path in lower case, and refuse one that names no format we can write."""
    suffix = Path(path).suffix.lower()
    if suffix not in ("", ".csv", ".txt", ".tsv", ".parquet", ".jsonl", ".ndjson", ".xlsx"):
        raise ValueError(
            f"Cannot write {suffix} files. Give {option('output')} a name that ends in "
            ".csv, .tsv, .parquet, .jsonl or .xlsx."
        )
    return suffix


def write_table(batches: Iterable[pl.DataFrame], path: PathLike) -> None:
    """Write batches in the format that the path's suffix names, or else as CSV."""
    suffix = output_format(path)
    with open_replacement(path) as file:
        if suffix == ".parquet":
            _write_parquet(batches, file)
        elif suffix == ".xlsx":
            _write_workbook(map(_flatten, batches), file)
        elif suffix in (".jsonl", ".ndjson"):
            for batch in batches:
                file.write(_flatten(batch, keeps_lists=True).write_ndjson().encode())
                file.flush()
        else:
            separator = "\t" if suffix == ".tsv" else ","
            for index, batch in enumerate(map(_flatten, batches)):
                safe = _map_text(batch, _escape_for_terminals if file.isatty() else _escape_formulas)
                # Through a buffer, since polars would hide what kind of error a closed pipe or a full disk gives.
                safe.write_csv(buffer := io.BytesIO(), include_header=index == 0, separator=separator)
                file.write(buffer.getbuffer())
                file.flush()  # a reader may be waiting


def _flatten(batch: pl.DataFrame, *, keeps_lists: bool = False) -> pl.DataFrame:
    """Replace what a text file cannot hold: lists become JSON, durations seconds, and bytes text.

    With `keeps_lists`, as for JSON Lines, only bytes are replaced.
    """

    def flatten_column(column: pl.Series) -> pl.Series:
        has_bytes = "Binary" in str(column.dtype)
        if column.dtype == pl.Duration and not keeps_lists:
            return (column.alias("").dt.total_microseconds() / 1e6).alias(column.name)
        if not (has_bytes or (column.dtype.is_nested() and not keeps_lists)):
            return column
        return pl.Series(column.name, list(map(_to_json_or_text, column.to_list())), pl.String)

    return pl.DataFrame(list(map(flatten_column, batch)))


def _to_json_or_text(value: object) -> str | None:
    return json.dumps(value, ensure_ascii=False, default=to_text) if isinstance(value, list | dict) else to_text(value)


def _map_text(batch: pl.DataFrame, change: Callable[[pl.Series], pl.Series]) -> pl.DataFrame:
    """Apply a change to every string of a batch, in the cells and in the header."""
    text_types = pl.String, pl.Categorical, pl.Enum
    columns = [change(cells.alias("").cast(pl.String)) if cells.dtype in text_types else cells for cells in batch]
    return pl.DataFrame(list(map(pl.Series.alias, columns, change(pl.Series(batch.columns)), strict=True)))


def _escape_formulas(text: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run."""
    if not (runs := text.str.contains(_FORMULA)).any():
        return text
    return ("'" + text).zip_with(runs & ~text.str.contains(_HARMLESS), text)


def _escape_for_terminals(text: pl.Series) -> pl.Series:
    """Escape text for a spreadsheet, and also the characters that would control a terminal."""
    return _escape_formulas(pl.Series([cell and printable(cell) for cell in text], dtype=pl.String))


def _write_parquet(batches: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """Write batches as one Parquet file. They wait on disk, since polars cannot append to one."""
    with tempfile.TemporaryDirectory() as folder:
        for index, batch in enumerate(batches):
            batch.write_ipc(Path(folder, f"{index:09}"), compression="lz4")
        parts = [pl.scan_ipc(part, glob=False) for part in sorted(Path(folder).iterdir())]
        pl.concat(parts, how="vertical_relaxed").sink_parquet(built := Path(folder, "built"))  # types may differ
        _copy_into(built, file)  # polars would hide what kind of error a closed pipe or a full disk gives


def _copy_into(path: Path, file: BinaryIO) -> None:
    with path.open("rb") as content:
        shutil.copyfileobj(content, file)


def _write_workbook(batches: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """Build the workbook in a folder of its own, since xlsxwriter leaves its scratch files behind when it fails."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    options = {"constant_memory": True, "remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with tempfile.TemporaryDirectory() as folder:
        try:
            with Workbook(built := Path(folder, "built"), options | {"tmpdir": folder, "use_zip64": True}) as workbook:
                _fill_sheet(workbook.add_worksheet(), batches)
        except FileCreateError as error:
            raise error.args[0] from None
        _copy_into(built, file)


def _fill_sheet(sheet: Any, batches: Iterable[pl.DataFrame]) -> None:
    """Write the header and the rows to a worksheet. Strings stay strings, and never become formulas."""
    n_rows = 0
    for batch in batches:
        if n_rows + batch.height >= _SHEET_ROWS + bool(n_rows) or batch.width > _SHEET_COLUMNS:
            raise ValueError(f"A worksheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} cells. Write CSV instead.")
        for row in batch.rows() if n_rows else [batch.columns, *batch.rows()]:
            for place, cell in enumerate(map(_to_excel_cell, row)):
                if not isinstance(cell, str):
                    sheet.write(n_rows, place, cell)
                elif sheet.write_string(n_rows, place, cell):
                    raise ValueError(f"A worksheet's cell holds {_SHEET_CHARACTERS:,} characters. Write CSV instead.")
            n_rows += 1


def _to_excel_cell(cell: object) -> object:
    """Turn what Excel cannot hold into text. It keeps 15 digits, and its calendar is right from March 1900."""
    match cell:
        case float() if not math.isfinite(cell):
            return None if math.isnan(cell) else str(cell)
        case int() if abs(cell) >= 10**15:
            return str(cell)
        case Decimal() if Decimal(f"{cell:.15g}") != cell:
            return f"{cell:f}"
        case date() if (cell.year, cell.month) < (1900, 3):
            return str(cell)
    return cell
