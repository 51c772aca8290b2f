"""The protocol of a source of labelled rows, and the choice of one for what the user passed."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from tallybayes.sources.memory import InMemory
from tallybayes.sources.pairing import paired
from tallybayes.sources.partitions import Partitioned
from tallybayes.tables.frame_adapters import as_table
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.libraries import is_dask, is_lazy, is_stream

Result = TypeVar("Result")


class Source(Protocol):
    def for_planning(self, *, needs_rows: bool) -> Labelled:
        """All the rows, or a sample of them. Without `needs_rows`, a few will do."""

    def total(self, work: Callable[[Labelled], Result], add: Callable[[Result, Result], Result]) -> Result | None:
        """The sum of `work` over batches of all the rows, or None if there are none."""


def labelled_source(
    X: Any, y: Any, sample_weight: Any, n_jobs: int | None, *, streams: bool, takes_documents: bool
) -> Source:
    """Without `streams`, the source holds all its rows at once."""
    X, y, sample_weight = paired(X, y, sample_weight)
    if is_dask(X):
        if not streams:
            raise ValueError("This model needs all its rows at once, so it cannot fit on Dask. Call X.compute() first.")
        return Partitioned(X, y, sample_weight, n_jobs)
    if is_stream(X) or is_lazy(X):
        from tallybayes.sources.streamed import Streamed  # these import polars
        from tallybayes.tables.streams import Stream

        stream = X if isinstance(X, Stream) else Stream.of_lazy(X)
        if streams and not stream.is_whole:
            return Streamed(stream, y, sample_weight, n_jobs)
        X = stream.collect()
    return InMemory(Labelled.of(as_table(X, takes_documents), y, sample_weight, n_jobs))
