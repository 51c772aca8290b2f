"""Labelled rows to learn from, whether they are in memory or come in batches."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np

from tallybayes.sources.partitions import Partitioned
from tallybayes.tables.column import Selection
from tallybayes.tables.frame_adapters import as_series
from tallybayes.tables.labelled import Labelled, check_weights
from tallybayes.tables.libraries import is_dask, is_lazy, is_stream

if TYPE_CHECKING:
    from tallybayes.tables.streams import Stream


Result = TypeVar("Result")


class Source(Protocol):
    def for_planning(self, *, needs_rows: bool) -> Labelled:
        """All the rows, or a sample of them. Without `needs_rows`, a few will do."""

    def total(self, work: Callable[[Labelled], Result], add: Callable[[Result, Result], Result]) -> Result | None:
        """The sum of `work` over batches of all the rows, or None if there are none."""


def labelled_source(X: Any, y: Any, sample_weight: Any, n_jobs: int | None, *, streams: bool) -> Source:
    if is_dask(X):
        if not streams:
            raise ValueError("This model needs all its rows at once, so it cannot fit on Dask. Call X.compute() first.")
        return Partitioned(X, y, sample_weight, n_jobs)
    if is_stream(X) or is_lazy(X):
        from tallybayes.tables.streams import Stream  # imports polars

        stream = X if isinstance(X, Stream) else Stream.of_lazy(X)
        if streams and not stream.is_whole:
            return _Streamed(stream, y, sample_weight, n_jobs)
        X = stream.collect()
    return _InMemory(Labelled.of(X, y, sample_weight, n_jobs))


class _InMemory:
    def __init__(self, data: Labelled) -> None:
        self.data = data

    def for_planning(self, *, needs_rows: bool) -> Labelled:
        return self.data

    def total(self, work: Callable[[Labelled], Result], add: Callable[[Result, Result], Result]) -> Result | None:
        return work(self.data)


class _Streamed:
    def __init__(self, stream: "Stream", y: Any, sample_weight: Any, n_jobs: int | None) -> None:
        self.stream, self.n_jobs = stream, n_jobs
        self.y = y if y is None or isinstance(y, str) else np.asarray(as_series(y))
        if isinstance(self.y, np.ndarray) and len(self.y) != stream.n_rows:
            raise ValueError(f"X has {stream.n_rows} rows, but y has {len(self.y)} labels.")
        self.weights = None if sample_weight is None else check_weights(sample_weight, stream.n_rows)

    def _labelled(self, frame: Any, rows: Selection) -> Labelled:
        y = self.y[rows] if isinstance(self.y, np.ndarray) else self.y
        return Labelled.of(frame, y, None if self.weights is None else self.weights[rows], self.n_jobs)

    def for_planning(self, *, needs_rows: bool) -> Labelled:
        sample = self._labelled(self.stream.sample, self.stream.positions)
        sample.is_whole = False
        return sample

    def total(self, work: Callable[[Labelled], Result], add: Callable[[Result, Result], Result]) -> Result | None:
        done, total = 0, None
        for frame in self.stream:
            rows, done = slice(done, done + frame.height), done + frame.height
            if frame.height and (self.weights is None or self.weights[rows].any()):
                result = work(self._labelled(frame, rows))
                total = result if total is None else add(total, result)
        return total
