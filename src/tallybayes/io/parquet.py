"""Parquet, as one file or a folder of parts. Its cells have their types already."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import polars as pl

from tallybayes.io.grid import check_width
from tallybayes.io.opened import LINE, Opened

_CELLS_AT_ONCE = 2**22


def open_parquet(paths: list[Path], *, is_folder: bool = False) -> Opened:
    """Open Parquet files as one table. In a folder, a subfolder named like year=2024 gives its parts that column."""
    runs = [  # one part may have whole numbers where the next has fractions or gaps
        pl.scan_parquet(list(alike), glob=False, hive_partitioning=is_folder)
        for _, alike in groupby(paths, lambda path: pl.scan_parquet(path, glob=False).collect_schema())
    ]
    empty = pl.concat([pl.DataFrame(schema=run.collect_schema()) for run in runs], how="diagonal_relaxed")
    check_width(len(names := empty.columns))
    step = max(_CELLS_AT_ONCE // max(len(names), 1), 1024)

    def batches() -> Iterator[pl.DataFrame]:
        """Yield the rows a slice at a time, since polars' own batches read far ahead."""
        n_read = 0
        for run in runs:
            for start in range(0, max(run.select(pl.len()).collect().item(), 1), step):
                batch = run.slice(start, step).collect()
                batch = pl.concat([empty, batch], how="diagonal_relaxed") if len(runs) > 1 else batch
                yield batch.with_row_index(LINE, n_read + 1)
                n_read += batch.height

    notes = ["Parquet", f"{len(paths):,} parts"] if is_folder else ["Parquet"]
    return Opened(batches, notes, names, unit="row", is_typed=True)
