"""A table that may not fit in memory: batches that can be read again, and a sample of them all."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from tallybayes.arrays import Array
from tallybayes.tables.sampling import is_sampled, planning_rows


@dataclass(frozen=True)
class Stream:
    """`positions` are the rows that `sample` holds."""

    read: Callable[[], Iterable[pl.DataFrame]]
    sample: pl.DataFrame
    positions: Array
    n_rows: int

    @classmethod
    def of(cls, read: Callable[[], Iterable[pl.DataFrame]]) -> "Stream":
        """Read everything once. The sample also keeps each column's first value, however rare values are."""
        sample, positions, firsts, n_rows = pl.DataFrame(), np.zeros(0, np.int64), {}, 0
        for batch in read():
            for column in batch:
                if column.name not in firsts and column.null_count() < len(column):
                    firsts[column.name] = n_rows + int(column.is_not_null().arg_max() or 0)
            own = np.arange(n_rows, n_rows := n_rows + batch.height)
            size, kept = planning_rows(max(sample.width, batch.width)), list(firsts.values())
            if n_rows > size:
                old, new = (is_sampled(each, size, n_rows) | np.isin(each, kept) for each in (positions, own))
                sample, positions = sample.filter(old) if sample.width else sample, positions[old]
                batch, own = _compacted(batch.filter(new)), own[new]
            sample = pl.concat([sample, batch], how="diagonal_relaxed") if sample.width else batch
            positions = np.concatenate([positions, own])
        return cls(read, sample.rechunk(), positions, n_rows)

    @classmethod
    def of_lazy(cls, frame: pl.LazyFrame) -> "Stream":
        return cls.of(lambda: lazy_batches(frame))

    def row(self, position: int) -> pl.DataFrame:
        for batch in self:
            if position < batch.height:
                return batch[position]
            position -= batch.height
        raise IndexError(position)

    def collect(self) -> pl.DataFrame:
        return pl.concat(self)

    @property
    def is_whole(self) -> bool:
        return len(self.positions) == self.n_rows

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return iter([self.sample] if self.is_whole else self.read())

    def map(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> "Stream":
        return Stream(lambda: map(change, self.read()), change(self.sample), self.positions, self.n_rows)


def _compacted(frame: pl.DataFrame) -> pl.DataFrame:
    """Copy the strings: those that a filter keeps would hold on to the buffers of their whole batch."""
    return frame.with_columns(pl.col(pl.String) + "")


def lazy_batches(frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    yield frame.clear().collect()
    yield from frame.collect_batches(chunk_size=max(2**21 // len(frame.collect_schema()), 1024))
