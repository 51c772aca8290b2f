"""Parquet, as one file or a folder of parts. Its cells have their types already."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from tallybayes.io.grid import check_width
from tallybayes.io.opened import LINE, Opened

_CELLS_AT_ONCE = 2**22


def open_parquet(paths: list[Path], *, is_folder: bool = False) -> Opened:
    """In a folder, a subfolder named like year=2024 gives its parts that column."""
    frame = pl.scan_parquet(paths, glob=False, hive_partitioning=is_folder, missing_columns="insert")
    check_width(len(names := frame.collect_schema().names()))
    n_rows, step = frame.select(pl.len()).collect().item(), max(_CELLS_AT_ONCE // max(len(names), 1), 1024)

    def batches() -> Iterator[pl.DataFrame]:
        """By slices, since polars' own batches read far ahead."""
        for start in range(0, max(n_rows, 1), step):
            yield frame.slice(start, step).collect().with_row_index(LINE, start + 1)

    return Opened(batches, ["Parquet", *[f"{len(paths):,} parts"] * is_folder], names, unit="row", is_typed=True)
