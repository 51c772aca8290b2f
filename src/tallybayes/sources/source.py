"""The protocol of a source of labelled rows, and the choice of one for what the user passed."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from tallybayes.schema.formats import CellFormat
from tallybayes.sources.memory import InMemory
from tallybayes.sources.pairing import paired
from tallybayes.sources.partitions import Partitioned
from tallybayes.tables.frame_adapters import as_table
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.libraries import is_dask, is_lazy
from tallybayes.tables.table import Name


class Source(Protocol):
    def for_planning(self, *, needs_rows: bool) -> Labelled:
        """All the rows, or a sample of them. Without `needs_rows`, a few will do."""

    def collected(self) -> Labelled:
        """All the rows at once, for a model that cannot learn batch by batch."""

    def total[Result](
        self, work: Callable[[Labelled], Result], add: Callable[[Result, Result], Result]
    ) -> Result | None:
        """The sum of `work` over batches of all the rows, or None if there are none."""


def labelled_source(X: Any, y: Any, sample_weight: Any, n_jobs: int | None, *, takes_documents: bool) -> Source:
    """X itself, if it is a source already."""
    if hasattr(type(X), "for_planning"):
        return X
    return with_file_formats(_source(*paired(X, y, sample_weight), n_jobs, takes_documents), file_formats(X))


def with_file_formats[Holder](rows: Holder, formats: Mapping[Name, CellFormat]) -> Holder:
    """Note on typed rows how their file spelled them, so that a model fitted on them can read that spelling."""
    vars(rows)["_file_formats"] = formats
    return rows


def file_formats(rows: Any) -> Mapping[Name, CellFormat]:
    return getattr(rows, "__dict__", {}).get("_file_formats", {})


def _source(X: Any, y: Any, sample_weight: Any, n_jobs: int | None, takes_documents: bool) -> Source:
    if is_dask(X):
        return Partitioned(X, y, sample_weight, n_jobs)
    if is_lazy(X):
        from tallybayes.sources.streamed import Streamed  # these import polars
        from tallybayes.tables.streams import Stream

        if not (stream := Stream(X)).sampler.is_whole:
            return Streamed(stream, y, sample_weight, n_jobs)
        X = stream.sampler.sample
    return InMemory(Labelled.of(as_table(X, takes_documents), y, sample_weight, n_jobs))
