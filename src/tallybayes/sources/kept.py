"""The rows that a model keeps while its plan may yet be made again."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import chain
from typing import Any, NamedTuple, Protocol

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.schema.formats import CellFormat
from tallybayes.schema.schema import Schema
from tallybayes.sources.source import Source
from tallybayes.stored import stored
from tallybayes.tables.column import Cells, Column
from tallybayes.tables.labelled import Labelled, attach_labels, frame_of, stack_columns
from tallybayes.tables.table import Matrix, Name, Reading, Table

MOST_ROWS, _MOST_CELLS = 2**16, 2**23
_LOOSE_BATCHES = 64  # so many small ones are joined, since each has a fixed size


def n_cells(table: Table, schema: Schema) -> int:
    """Return how much room a table takes, where eight characters of text count as a cell."""
    aligned = schema.align(table)
    return table.n_rows * (len(schema.columns) + aligned.reading.text_size // 8)


def can_keep(data: Labelled, schema: Schema) -> bool:
    """Say whether these are all the rows, and few enough to keep."""
    return data.is_whole and len(data.labels) < MOST_ROWS and n_cells(data.table, schema) < _MOST_CELLS


def raw_copy(table: Table, schema: Schema) -> Table:
    """Copy the columns that some plan might use, read only with the formats that they bring. The others are empty."""
    view = schema.align(table).read_as(Reading(zones=schema.zones, formats=table.reading.formats))
    unused = {name for name, kind in (schema.kinds or {}).items() if kind == "ignore"}.difference(schema.used)
    barred = unused - schema.reasons.keys()  # by the user, perhaps because they are private
    if type(view) is Matrix and len(view.columns) == len(schema.columns) and not barred:
        return Matrix(np.array(view.numbers(schema.columns), order="C"), schema.columns)

    def copy(name: Name) -> Column:
        if name not in view.positions or name in barred or (name in unused and _is_nested(view.column(name))):
            return Cells([None], np.zeros(view.n_rows, np.int32))
        column = view.column(name)
        return Cells(list(column.values), column.codes) if isinstance(column, Cells) else column.copy()

    return frame_of({name: copy(name) for name in schema.columns}, view.n_rows)


def _is_nested(column: Column) -> bool:
    return isinstance(column, Cells) and not all(type(value).__hash__ for value in column.values)


def stack_raw_rows(parts: Sequence[Labelled]) -> Labelled:
    """Put raw copies one after another."""
    tables, names = [part.table for part in parts], parts[0].table.columns
    if len(parts) == 1:
        return replace(parts[0], table=tables[0].with_names(names))  # a view, so that what planning reads is not kept
    arrays = [table.array for table in tables if type(table) is Matrix]
    is_matrix = len(arrays) == len(tables) and len({array.dtype for array in arrays}) == 1
    return attach_labels(Matrix(np.concatenate(arrays), names) if is_matrix else stack_columns(tables, names), parts)


def in_formats(rows: Labelled, formats: Mapping[Name, CellFormat]) -> Labelled:
    """Return a view of raw rows that reads their text in these formats."""
    return replace(rows, table=rows.table.read_as(Reading(formats=formats)))


class AfterKept(Source[Labelled]):
    """Any `kept` rows, and then those of a `large` source, of which `some` are sampled. All are raw copies."""

    def __init__(self, kept: Labelled | None, large: Source[Labelled], some: Labelled) -> None:
        self.kept, self.large, self.some = [] if kept is None else [kept], large, some

    def batches(self) -> Iterator[Labelled]:
        return chain(self.kept, self.large.batches())

    def sample(self, *, needs_rows: bool = True) -> Labelled:
        return replace(stack_raw_rows([*self.kept, self.some]), is_whole=False)

    def collect(self) -> Labelled:
        return stack_raw_rows([*self.kept, self.large.collect()])

    def total[Result](self, work: Callable[[Labelled], Result], add: Callable[[Result, Result], Result]) -> Result:
        return reduce(add, [*map(work, self.kept), self.large.total(work, add)])


class Batch(NamedTuple):
    """Raw copies of some rows, with the weights that they came with. `stamps` has the log of all decay before each."""

    rows: Labelled
    stamps: Array


def _join_batches(batches: Sequence[Batch]) -> Batch:
    return Batch(stack_raw_rows([batch.rows for batch in batches]), np.concatenate([batch.stamps for batch in batches]))


class Held(Protocol):
    """The older `batches` of kept rows, and the `earlier` model of any rows before them, which are only counts."""

    @property
    def earlier(self) -> Any: ...

    @property
    def batches(self) -> Sequence[Batch]: ...


class InHand(NamedTuple):
    """Rows that are `Held` in memory. A journal holds its rows as bytes instead, until they are needed."""

    earlier: Any = None
    batches: Sequence[Batch] = ()


@stored("kept_rows")
class Progress:
    """What a model knows of its kept rows without reading them.

    `n_new` of them have come since the plan was made, and `n_late` of those are of classes that it hardly knew.
    The last `n_early` plans were made for such classes. `saved_loss` is what the model has saved against the prior on
    the latest rows of a stream. `has_planned` says whether the first plan has been made again.
    """

    known_classes: list[Any]
    n_rows: int = 0
    n_cells: int = 0
    n_new: int = 0
    n_late: int = 0
    n_early: int = 0
    has_planned: bool = False
    log_decay: float = 0.0
    saved_loss: float = 0.0
    formats: dict[Name, CellFormat] = field(default_factory=dict)

    @property
    def is_full(self) -> bool:
        return self.n_rows >= MOST_ROWS or self.n_cells >= _MOST_CELLS

    @property
    def is_stream(self) -> bool:
        """Say whether the first rows have lost half their weight, which tells that the rule drifts."""
        return self.log_decay < -math.log(2)


@dataclass(frozen=True, eq=False)
class KeptRows:
    """The rows that a model keeps: those `held`, then the `later` batches, whose last `n_loose` are not yet joined."""

    progress: Progress
    held: Held = field(default_factory=InHand)
    later: tuple[Batch, ...] = ()
    n_loose: int = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # a pickle is a file, and holds no raw row

    def __deepcopy__(self, memo: Any) -> KeptRows:
        return self

    def with_progress(self, **changes: Any) -> KeptRows:
        """Change some fields of the progress."""
        return replace(self, progress=replace(self.progress, **changes))

    def add_rows(self, data: Labelled, schema: Schema) -> KeptRows:
        """Return the kept rows with a raw copy of these after them."""
        old, n_rows = self.progress, len(data.labels)
        rows = Labelled(raw_copy(data.table, schema), data.classes, data.labels, data.given_weights, data.n_jobs)
        later, n_loose = (*self.later, Batch(rows, np.full(n_rows, old.log_decay))), self.n_loose + 1
        if n_loose == _LOOSE_BATCHES:
            later, n_loose = (*later[:-n_loose], _join_batches(later[-n_loose:])), 0
        is_late = np.array([label not in old.known_classes for label in data.classes.tolist()])
        brought = data.table.reading.formats and schema.align(data.table).reading.formats
        progress = replace(
            old,
            n_rows=old.n_rows + n_rows,
            n_cells=old.n_cells + n_cells(data.table, schema),
            n_new=old.n_new + n_rows,
            n_late=old.n_late + int(is_late[rows.labels].sum()),
            formats=old.formats | dict(brought),
        )
        return KeptRows(progress, self.held, later, n_loose)

    @property
    def rows(self) -> Labelled:
        """All the rows, of which there must be some, with the weights that they came with."""
        return self._all.rows

    @property
    def decay_factors(self) -> Array:
        """The factor by which each row has decayed."""
        return np.exp(self.progress.log_decay - self._all.stamps)

    @cached_property
    def _all(self) -> Batch:
        return _join_batches([*self.held.batches, *self.later])

    def with_weights(self, weights: Array, earlier: Any) -> KeptRows:
        """Hold the rows as one batch under these weights. Those of weight 0 go, with any class that only they had."""
        old, kept = self.progress, np.flatnonzero(weights)
        progress = replace(old, n_rows=len(kept), n_cells=old.n_cells * len(kept) // max(old.n_rows, 1))
        if not len(kept):
            return KeptRows(progress, InHand(earlier))
        rows, stamps = self._all
        rows = stack_raw_rows([rows])
        if not np.array_equal(weights, rows.weights):
            rows = rows.take_with_own_classes(kept)
            table = rows.table if type(rows.table) is Matrix else stack_columns([rows.table], rows.table.columns)
            rows = replace(rows, table=table, given_weights=None if (weights[kept] == 1).all() else weights[kept])
        return KeptRows(progress, InHand(earlier, [Batch(rows, stamps[kept])]))
