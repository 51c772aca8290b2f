"""Draw the planning sample from batches that may not all fit in memory."""

import numpy as np
import polars as pl

from tallybayes.base.arrays import Array
from tallybayes.tables.labelled import is_sampled, planning_rows

_PARTS_BEFORE_JOINING = 16


class Sampler:
    """The planning sample of the batches added so far, with the row of each column's first value, however rare."""

    def __init__(self) -> None:
        self.n_rows = self._width = 0
        self._parts: list[tuple[pl.DataFrame, Array]] = []  # rows and their positions; some may since have dropped out
        self._firsts: dict[str, int] = {}

    def rows_to_parse(self, n_rows: int) -> Array | None:
        """Return the places of those among the next `n_rows` that a reader must parse, or None for all."""
        size, total = planning_rows(self._width), self.n_rows + n_rows
        if self.n_rows <= size or len(self._firsts) < self._width:
            return None
        return np.flatnonzero(is_sampled(np.arange(self.n_rows, total), size, total))

    def add(self, batch: pl.DataFrame, places: Array | None = None, n_rows: int = 0) -> None:
        """Add the next rows. With `places`, the batch holds only those among the next `n_rows`."""
        positions = self.n_rows + (np.arange(batch.height) if places is None else places)
        self.n_rows += batch.height if places is None else n_rows
        for column in batch:
            if column.name not in self._firsts and column.null_count() < len(column):
                self._firsts[column.name] = int(positions[column.alias("").is_not_null().arg_max() or 0])
        self._width = max(self._width, batch.width)
        if self.n_rows > planning_rows(self._width):
            batch, positions = self._thin_rows(batch, positions)
            batch = _copy_strings(batch)
        self._parts.append((batch, positions))
        if len(self._parts) > _PARTS_BEFORE_JOINING or (self._parts[0][0].columns != batch.columns):
            self._join_parts()  # which copies the whole sample, and so is not done for every batch

    def _thin_rows(self, rows: pl.DataFrame, positions: Array) -> tuple[pl.DataFrame, Array]:
        """Return the rows that still belong in the sample, and their positions."""
        is_kept = is_sampled(positions, planning_rows(self._width), self.n_rows)
        is_kept |= np.isin(positions, list(self._firsts.values()))
        return (rows, positions) if is_kept.all() else (rows.filter(is_kept), positions[is_kept])

    def _join_parts(self) -> tuple[pl.DataFrame, Array]:
        """Join the parts into one, and return its rows and their positions."""
        if len(self._parts) > 1:
            frames, positions = zip(*self._parts, strict=True)
            rows = pl.concat([frame for frame in frames if frame.width] or frames[:1], how="diagonal_relaxed")
            self._width = rows.width
            rows, kept = self._thin_rows(rows, np.concatenate(positions))
            self._parts = [(rows.rechunk(), kept)]
        return self._parts[0] if self._parts else (pl.DataFrame(), np.zeros(0, np.int64))

    @property
    def sample(self) -> pl.DataFrame:
        return self._join_parts()[0]

    @property
    def positions(self) -> Array:
        """The position of each sampled row among all the rows."""
        return self._join_parts()[1]

    @property
    def is_whole(self) -> bool:
        """Whether the sample holds every row."""
        return len(self.positions) == self.n_rows


def _copy_strings(frame: pl.DataFrame) -> pl.DataFrame:
    """Copy a frame's strings, which after a filter would hold on to the buffers of their whole batch."""
    copies = [(column.alias("") + "").alias(column.name) if column.dtype == pl.String else column for column in frame]
    return pl.DataFrame(copies)
