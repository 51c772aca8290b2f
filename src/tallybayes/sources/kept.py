"""The rows that a model keeps in memory while its plan may yet be made again."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tallybayes.arrays import Array
from tallybayes.schema.formats import CellFormat
from tallybayes.schema.schema import Schema
from tallybayes.sources.source import Source
from tallybayes.tables.column import Cells, Column
from tallybayes.tables.copies import equal_rows
from tallybayes.tables.fingerprints import fingerprints
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.stacking import frame_of, stacked_columns, with_labels_of
from tallybayes.tables.table import Frame, Matrix, Name, Reading, Table

MOST_ROWS, _MOST_CELLS = 2**16, 2**23  # where eight characters of text count as a cell
_FADED = math.log(0.03)  # a row that has decayed so far is dropped
_LOOSE_BATCHES = 64  # so many small ones are joined, since each has a fixed size


def n_cells(table: Table, schema: Schema) -> int:
    aligned = schema.align(table)
    return table.n_rows * (len(schema.columns) + aligned.reading.text_size // 8)


def can_keep(data: Labelled, schema: Schema) -> bool:
    return data.is_whole and len(data.labels) < MOST_ROWS and n_cells(data.table, schema) < _MOST_CELLS


def raw_copy(table: Table, schema: Schema) -> Table:
    """The model's columns, ignored ones too, with only the formats that they bring. One that is absent is empty."""
    view = schema.align(table).read_as(Reading(zones=schema.zones, formats=table.reading.formats))
    if type(view) is Matrix and len(view.columns) == len(schema.columns):
        return Matrix(np.array(view.numbers(schema.columns), order="C"), schema.columns)

    def copy(name: Name) -> Column:
        is_unwanted = (schema.kinds or {}).get(name) == "ignore" and name not in (*schema.reasons, *schema.types)
        if name not in view.positions or (is_unwanted and isinstance(view, Frame) and _is_nested(view, name)):
            return Cells([None], np.zeros(view.n_rows, np.int32))
        column = view.column(name)
        return Cells(list(column.values), column.codes) if isinstance(column, Cells) else column.copy()

    return frame_of({name: copy(name) for name in schema.columns}, view.n_rows)


def _is_nested(table: Table, name: Name) -> bool:
    column = table.column(name)
    return isinstance(column, Cells) and not all(type(value).__hash__ for value in column.values)


def stacked(parts: Sequence[Labelled]) -> Labelled:
    """Of raw copies."""
    tables, names = [part.table for part in parts], parts[0].table.columns
    if len(parts) == 1:
        return replace(parts[0], table=tables[0].renamed(names))  # a view, so that what planning reads is not kept
    arrays = [table.array for table in tables if type(table) is Matrix]
    is_matrix = len(arrays) == len(tables) and len({array.dtype for array in arrays}) == 1
    return with_labels_of(Matrix(np.concatenate(arrays), names) if is_matrix else stacked_columns(tables, names), parts)


class _Batch(NamedTuple):
    rows: Labelled
    stamps: Array  # for each row, the log of all decay up to when it came


def _joined(batches: Sequence[_Batch]) -> _Batch:
    return _Batch(stacked([batch.rows for batch in batches]), np.concatenate([batch.stamps for batch in batches]))


@dataclass(frozen=True, eq=False)
class KeptRows:
    """`n_new` of them have come since the plan was made, and `n_late` of those are of classes that it hardly knew.

    `earlier` is the model of any rows before these, as when it has been loaded from a file.
    """

    earlier: Any = None
    known_classes: Collection[Any] = ()
    batches: tuple[_Batch, ...] = ()
    n_loose: int = 0
    n_rows: int = 0
    n_cells: int = 0
    n_new: int = 0
    n_late: int = 0
    log_decay: float = 0.0
    saved_loss: float = 0.0  # by the model against the prior, on some of the latest rows
    formats: Mapping[Name, CellFormat] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # a pickle is a file, and holds no raw row

    def __deepcopy__(self, memo: Any) -> KeptRows:
        return self

    @property
    def is_full(self) -> bool:
        return self.n_rows >= MOST_ROWS or self.n_cells >= _MOST_CELLS

    @property
    def is_stream(self) -> bool:
        """Whether the first rows have lost half their weight, which says that the rule drifts."""
        return self.log_decay < -math.log(2)

    def plus(self, data: Labelled, schema: Schema) -> KeptRows:
        rows = Labelled(raw_copy(data.table, schema), data.classes, data.labels, data.given_weights, data.n_jobs)
        batches, n_loose = (*self.batches, _Batch(rows, np.full(len(rows.labels), self.log_decay))), self.n_loose + 1
        if n_loose == _LOOSE_BATCHES:
            batches, n_loose = (*batches[:-n_loose], _joined(batches[-n_loose:])), 0
        is_late = np.array([label not in self.known_classes for label in data.classes.tolist()])
        return replace(
            self,
            batches=batches,
            n_loose=n_loose,
            n_rows=self.n_rows + len(rows.labels),
            n_cells=self.n_cells + n_cells(data.table, schema),
            n_new=self.n_new + len(rows.labels),
            n_late=self.n_late + int(is_late[rows.labels].sum()),
            formats={**self.formats, **schema.align(data.table).reading.formats}
            if data.table.reading.formats
            else self.formats,
        )

    def decayed(self, factor: float) -> KeptRows:
        earlier = self.earlier and self.earlier.decayed(factor)
        return replace(self, log_decay=self.log_decay + math.log(factor), earlier=earlier)

    def as_one_batch(self) -> KeptRows:
        """Without the rows that have faded."""
        batch = _joined(self.batches)
        return self._with(batch, batch.rows.weights * (self.log_decay - batch.stamps > _FADED))

    @property
    def rows(self) -> tuple[Labelled, Array]:
        """With the weights that they came with, and the factor by which each has decayed."""
        batch = _joined(self.batches)
        return batch.rows, self._factors(batch)

    def _factors(self, batch: _Batch) -> Array:
        return np.exp(self.log_decay - batch.stamps)

    def minus(self, data: Labelled, schema: Schema) -> KeptRows | None:
        """None if some of these rows are not among them."""
        if not self.batches:
            return None
        batch = _joined(self.batches)
        factors = self._factors(batch)
        both = stacked([batch.rows, replace(data, table=raw_copy(data.table, schema))])
        _, sets = equal_rows(fingerprints(schema.align(both.table), schema.used), both.labels)
        own, removed = sets[: self.n_rows], sets[self.n_rows :]
        have = np.bincount(own, batch.rows.weights * factors, sets.max() + 1)
        left = have - np.bincount(removed, data.weights, len(have))
        if (left < -1e-9 * have).any():
            return None
        # Of equal rows the latest go first, so that the others keep their weights.
        order = np.argsort(own, kind="stable")
        weights = (batch.rows.weights * factors)[order]
        before = weights.cumsum() - weights - (have.cumsum() - have)[own[order]]
        shares = np.empty(self.n_rows)
        shares[order] = np.where(left[own[order]] < have[own[order]], (left[own[order]] - before) / weights, 1)
        return self._with(batch, batch.rows.weights * np.clip(shares.round(6), 0, 1))

    def _with(self, batch: _Batch, weights: Array) -> KeptRows:
        """Just this batch, under these weights. Rows of weight 0 go, as do the classes that only they had."""
        rows, kept = batch.rows, np.flatnonzero(weights)
        if not len(kept):
            return replace(self, batches=(), n_loose=0, n_rows=0, n_cells=0)
        if not np.array_equal(weights, rows.weights):
            rows = rows.only(kept)
            table = rows.table if type(rows.table) is Matrix else stacked_columns([rows.table], rows.table.columns)
            given = None if (weights[kept] == 1).all() else weights[kept]
            rows = replace(rows, table=table, given_weights=given)
        n_cells = self.n_cells * len(kept) // self.n_rows
        return replace(self, batches=(_Batch(rows, batch.stamps[kept]),), n_loose=0, n_rows=len(kept), n_cells=n_cells)


def in_formats(rows: Labelled, formats: Mapping[Name, CellFormat]) -> Labelled:
    return replace(rows, table=rows.table.read_as(Reading(formats=formats)))


class Chained:
    """A source: some `first` rows, and then those of another source, each batch of which passes through `copy`."""

    def __init__(
        self, first: Labelled | None, rest: Source, copy: Callable[[Labelled], Labelled], formats: Any
    ) -> None:
        self.first, self.rest, self.copy, self.formats = first, rest, copy, formats

    def _after_first(self, rows: Labelled) -> Labelled:
        return in_formats(stacked([*filter(None, [self.first]), self.copy(rows)]), self.formats)

    def for_planning(self, *, needs_rows: bool) -> Labelled:
        return replace(self._after_first(self.rest.for_planning(needs_rows=True).planning_sample), is_whole=False)

    def collected(self) -> Labelled:
        return self._after_first(self.rest.collected())

    def total[Result](
        self, work: Callable[[Labelled], Result], add: Callable[[Result, Result], Result]
    ) -> Result | None:
        later = self.rest.total(partial(_work_on_copy, work, self.copy, self.formats), add)
        if self.first is None:
            return later
        first = work(in_formats(self.first, self.formats))
        return first if later is None else add(first, later)


def _work_on_copy[Result](
    work: Callable[[Labelled], Result], copy: Callable[[Labelled], Labelled], formats: Any, batch: Labelled
) -> Result:
    return work(in_formats(copy(batch), formats))
