"""The protocol of a source of labelled rows, and the choice of one for what the user passed."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from tallybayes.sources.memory import InMemory
from tallybayes.sources.pairing import paired
from tallybayes.sources.partitions import Partitioned
from tallybayes.tables.frame_adapters import as_table
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.libraries import is_dask, is_lazy

Result = TypeVar("Result")


class Source(Protocol):
    def for_planning(self, *, needs_rows: bool) -> Labelled:
        """All the rows, or a sample of them. Without `needs_rows`, a few will do."""

    def collected(self) -> Labelled:
        """All the rows at once, for a model that cannot learn batch by batch."""

    def total(self, work: Callable[[Labelled], Result], add: Callable[[Result, Result], Result]) -> Result | None:
        """The sum of `work` over batches of all the rows, or None if there are none."""


def labelled_source(X: Any, y: Any, sample_weight: Any, n_jobs: int | None, *, takes_documents: bool) -> Source:
    """X itself, if it is a source already."""
    if hasattr(type(X), "for_planning"):
        return X
    X, y, sample_weight = paired(X, y, sample_weight)
    if is_dask(X):
        return Partitioned(X, y, sample_weight, n_jobs)
    if is_lazy(X):
        from tallybayes.sources.streamed import Streamed  # these import polars
        from tallybayes.tables.streams import Stream

        if not (stream := Stream(X)).sampler.is_whole:
            return Streamed(stream, y, sample_weight, n_jobs)
        X = stream.sampler.sample
    return InMemory(Labelled.of(as_table(X, takes_documents), y, sample_weight, n_jobs))
