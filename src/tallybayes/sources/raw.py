"""Rows as a user gives them, in batches of any frame or array, and how those become tables and labelled rows."""

from __future__ import annotations  # so that polars is imported only where it is used

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.schema.format_choice import FormatInference, label_format, override_format, replayed_formats
from tallybayes.schema.formats import CellFormat
from tallybayes.schema.kinds import type_of_kind
from tallybayes.schema.labels import check_one_label_each
from tallybayes.schema.schema import Schema
from tallybayes.sources.labelled import LabelledSource, WithRowCounts
from tallybayes.sources.source import NO_OPTIONS, InMemory, Mapped, Purpose, Source
from tallybayes.tables.frame_adapters import as_polars_column, as_table
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.labels import column_name, drop_unlabelled_rows, has_weight, label_texts, split_weights
from tallybayes.tables.table import Name, Reading, Table

if TYPE_CHECKING:
    import polars as pl


class AlignedBatch(NamedTuple):
    """A `table` that follows a model's schema, and some columns that are `kept` as the source has them."""

    table: Table
    kept: list[pl.Series]


class Paired(NamedTuple):
    """A batch with its labels and weights, each of which is a value for each row, a column's name or None."""

    X: Any
    y: Any
    sample_weight: Any


class RawSource(Source[Any]):
    """A source that `open_rows` gives. Its batches are frames or arrays, of any library."""

    def tables(self, purpose: Purpose, keep: Sequence[str] | None = ()) -> Source[AlignedBatch]:
        """Read the rows as the model read those in training, with the columns to `keep`. None keeps them all."""
        assert purpose.schema is not None
        return Mapped(self, partial(_read_unlabelled, purpose.schema, _replay_formats(purpose), keep))

    def answers(self, purpose: Purpose, answer: Callable[[Table], Array], outcomes: Array, *, picks: bool) -> Any:
        """Return each row's `answer`, in order: a number for each of the `outcomes`, or the one that it `picks`."""
        return np.concatenate(list(self.in_order(purpose).tables(purpose).map(lambda batch: answer(batch.table))))

    def in_order(self, purpose: Purpose) -> RawSource:
        """Return the same rows for a caller that will match the model's answers with them by position."""
        return self

    def pair_with(self, y: Any, sample_weight: Any) -> Source[Paired]:
        """Put each batch beside its own labels and weights."""
        return Mapped(self, partial(Paired, y=y, sample_weight=sample_weight))

    def with_labels(self, purpose: Purpose) -> LabelledSource:
        """Split the rows into features, labels and weights."""
        rows, y = self.pair_with(purpose.y, purpose.sample_weight), purpose.y
        reader = _FrameReader(
            purpose.schema,
            purpose.takes_documents,
            _replay_formats(purpose) if purpose.model else _infer_formats(rows, purpose),
            purpose.label,
            _label_gaps(rows, purpose),
            trims=purpose.model is None and purpose.reading.similar_labels != "keep",
            is_only_batch=rows.place == "memory",
            n_jobs=purpose.n_jobs or (1 if rows.place == "cluster" else None),
        )
        return LabelledSource(rows, reader.read, column_name(y), column_name(purpose.sample_weight), purpose.kinds)


class GivenTable(InMemory[Any], RawSource):
    """A table that the user holds in memory."""

    def answers(self, purpose: Purpose, answer: Callable[[Table], Array], outcomes: Array, *, picks: bool) -> Array:
        assert purpose.schema is not None
        return answer(purpose.schema.table_of(self.batch))


def _replay_formats(purpose: Purpose) -> Mapping[Name, CellFormat]:
    """Return the model's formats as the options change them, or none if there are no options."""
    if purpose.model is None or purpose.options in (None, NO_OPTIONS):
        return {}
    return replayed_formats(purpose.model.schema, purpose.model.schema.used, purpose.model.levels(), purpose.reading)


def _infer_formats(rows: Source[Paired], purpose: Purpose) -> Mapping[Name, CellFormat]:
    """Infer formats for a new model under the options. Without any, the estimator infers them itself."""
    if purpose.options in (None, NO_OPTIONS):
        return {}
    sample, target = as_table(rows.sample().X, takes_documents=True), column_name(purpose.y)
    types = {name: type_of_kind(purpose.kinds.get(name)) for name in sample.columns if name != target}
    return FormatInference(purpose.reading, is_typed=True).infer_formats(sample, types)


def _label_gaps(rows: Source[Paired], purpose: Purpose) -> frozenset[str] | None:
    """Return the words that stand for no label in a workflow, or None where every row must have one."""
    options, model = purpose.options, purpose.model
    if options is None or not (isinstance(purpose.y, str) and isinstance(purpose.sample_weight, str | None)):
        return None
    if model is not None:
        return override_format(label_format(model.schema, model.tallies.classes), options).gaps
    labels = label_texts(rows.sample().X, purpose.y)
    if options.similar_labels != "keep":
        check_one_label_each(purpose.y, labels)
    return FormatInference(options, is_typed=True).infer_text_format(labels).gaps


def _read_unlabelled(
    schema: Schema, formats: Mapping[Name, CellFormat], keep: Sequence[str] | None, batch: Any
) -> AlignedBatch:
    """View a batch as a table that follows a schema, under any other `formats`, and copy the columns to `keep`."""
    table = schema.table_of(batch)
    kept = [as_polars_column(batch, table, name) for name in (table.columns if keep is None else dict.fromkeys(keep))]
    return AlignedBatch(schema.align(table.read_as(Reading(formats=formats)) if formats else table), kept)


class _FrameReader(NamedTuple):
    """Turns a batch into labelled rows. It holds no tallies, so it is small enough to send to workers.

    Rows whose label is null or one of the `label_gaps` are left out, unless those are None. A batch with no row to
    learn from is passed over, unless it `is_only_batch`.
    """

    schema: Schema | None
    takes_documents: bool
    formats: Mapping[Name, CellFormat]
    label: Any
    label_gaps: frozenset[str] | None
    trims: bool
    is_only_batch: bool
    n_jobs: int | None

    def read(self, batch: Paired) -> WithRowCounts[Labelled]:
        """Split a batch into features, labels and weights, and count its rows."""
        (X, y, weights), n_left_out, markers = batch, 0, frozenset[str]()
        if self.label_gaps is not None:
            X, n_left_out, markers = drop_unlabelled_rows(X, y, self.label_gaps, trims=self.trims)
        table = self.schema.table_of(X) if self.schema else as_table(X, self.takes_documents)
        if self.schema and isinstance(weights, str) and weights in self.schema.used:  # it stays a feature too
            weights = split_weights(table, weights)[1]
        if self.formats:
            table = table.read_as(Reading(formats=self.formats))
        data = None
        if self.is_only_batch or has_weight(table, weights):
            data = Labelled.of(table, y if self.label is None else [self.label] * table.n_rows, weights, self.n_jobs)
        return WithRowCounts(data, table.n_rows + n_left_out, table.n_rows, markers)
