"""Parquet, whose cells have their types already."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from tallybayes.io.grid import LINE, Opened, check_width


def open_parquet(path: Path) -> Opened:
    frame = pl.scan_parquet(path, glob=False)
    check_width(width := len(frame.collect_schema()))
    n_rows, step = frame.select(pl.len()).collect().item(), max(2**22 // max(width, 1), 1024)

    def batches() -> Iterator[pl.DataFrame]:
        """By slices: polars' own batches read far ahead, and memory grows with the file."""
        for start in range(0, max(n_rows, 1), step):
            yield frame.slice(start, step).collect().with_row_index(LINE, start + 1)

    return Opened(batches, ["Parquet"], is_typed=True)
