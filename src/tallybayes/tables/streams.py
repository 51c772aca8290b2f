"""A table that may not fit in memory: batches that can be read again, and a sample of them all."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tallybayes.arrays import Array
from tallybayes.tables.sampling import is_sampled, planning_rows


class Sampler:
    """Keeps the planning sample of the batches that it is given, and each column's first value, however rare."""

    def __init__(self) -> None:
        self.sample, self.positions, self.n_rows = pl.DataFrame(), np.zeros(0, np.int64), 0
        self._firsts: dict[str, int] = {}

    def wanted(self, n_rows: int) -> Array | None:
        """Which of the next rows a reader need parse; None for all."""
        size, total = planning_rows(self.sample.width), self.n_rows + n_rows
        if self.n_rows <= size or len(self._firsts) < self.sample.width:
            return None
        return np.flatnonzero(is_sampled(np.arange(self.n_rows, total), size, total))

    def add(self, batch: pl.DataFrame, places: Array | None = None, n_rows: int = 0) -> None:
        """The next rows; or only those at some `places` among the next `n_rows`."""
        positions = self.n_rows + (np.arange(batch.height) if places is None else places)
        self.n_rows += batch.height if places is None else n_rows
        for column in batch:
            if column.name not in self._firsts and column.null_count() < len(column):
                self._firsts[column.name] = int(positions[column.alias("").is_not_null().arg_max() or 0])
        if self.n_rows > (size := planning_rows(max(self.sample.width, batch.width))):
            firsts = list(self._firsts.values())
            old, new = (
                is_sampled(rows, size, self.n_rows) | np.isin(rows, firsts) for rows in (self.positions, positions)
            )
            self.sample = self.sample.filter(old) if self.sample.width else self.sample
            self.positions = self.positions[old]
            batch, positions = _compacted(batch.filter(new)), positions[new]
        self.sample = (
            pl.concat([self.sample, batch], how="diagonal_relaxed", rechunk=True) if self.sample.width else batch
        )
        self.positions = np.concatenate([self.positions, positions])

    @property
    def is_whole(self) -> bool:
        return len(self.positions) == self.n_rows


class Stream:
    """A LazyFrame that has been run once for its sample, and can be run again batch by batch."""

    def __init__(self, query: pl.LazyFrame) -> None:
        self.query, self.sampler = query, Sampler()
        for batch in lazy_batches(query):
            self.sampler.add(batch)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return iter([self.sampler.sample]) if self.sampler.is_whole else lazy_batches(self.query)


def _compacted(frame: pl.DataFrame) -> pl.DataFrame:
    """Copy the strings: those that a filter keeps would hold on to the buffers of their whole batch."""
    return pl.DataFrame(
        [(column.alias("") + "").alias(column.name) if column.dtype == pl.String else column for column in frame]
    )


def lazy_batches(frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    yield frame.clear().collect()
    yield from frame.collect_batches(chunk_size=max(2**21 // len(frame.collect_schema()), 1024))
