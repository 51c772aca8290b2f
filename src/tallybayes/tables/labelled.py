"""A table with its labels and weights, and how such rows are sampled and stacked."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.threads import map_in_threads, run_in_threads
from tallybayes.kernels.blocks import ones
from tallybayes.tables.cell import to_text
from tallybayes.tables.column import EVERY_ROW, Cells, RawColumn, Selection, as_cells, concatenate_columns, take_rows
from tallybayes.tables.frame_adapters import as_table
from tallybayes.tables.labels import check_weights, encode_labels, split_target, split_weights
from tallybayes.tables.table import Frame, Name, Table, raise_with_column


def planning_rows(n_columns: int) -> int:
    """Return the size of the planning sample for a table of this width."""
    return 2**16 if n_columns <= 256 else 2**14 if n_columns <= 1024 else 2**12


def is_sampled(positions: Array, size: int, n_rows: int) -> Array:
    """Mark about `size` of `n_rows` rows, by steps of the golden ratio, which follow no period in the data.

    A row left out stays out as `n_rows` grows, so a stream ends with the sample of the whole table.
    """
    if n_rows <= size:
        return np.ones(len(positions), bool)
    return positions.astype(np.uint32) * np.uint32(0x9E3779B9) < 2**32 * size // n_rows


@dataclass
class Labelled:
    """A table with a label and a weight for each row.

    `labels` index the sorted `classes`. `given_weights` are positive, and None means that all are 1.
    """

    table: Table
    classes: Array
    labels: Array
    given_weights: Array | None
    n_jobs: int | None = None
    is_whole: bool = True  # false for a sample
    drawn_from: tuple[int, int] | None = None  # for a tuning sample, the numbers of rows and classes in the table
    named_classes: Array | None = None  # also those whose rows all had weight 0, if any row had
    _sample: Labelled | None = field(default=None, init=False, repr=False)
    _chunks: list[Labelled] | None = field(default=None, init=False, repr=False)

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any, n_jobs: int | None) -> Labelled:
        """Read and check a user's rows, and drop those of weight 0. `y` and `sample_weight` may name columns."""
        table, column = split_target(as_table(X), y)
        table, sample_weight = split_weights(table, sample_weight)
        if not table.columns:
            raise ValueError(f"X has 0 feature(s) (shape=({table.n_rows}, 0)) while a minimum of 1 is required.")
        if not table.n_rows:
            raise ValueError("X has no rows to learn from.")
        classes, labels = encode_labels(column)
        if len(labels) != table.n_rows:
            raise ValueError(f"X has {table.n_rows} rows, but y has {len(labels)} labels.")
        weights = None if sample_weight is None else check_weights(sample_weight, table.n_rows)
        data = cls(table, classes, labels, weights, n_jobs)
        if weights is None or weights.all():
            return data
        return replace(data.take_with_own_classes(np.flatnonzero(weights)), named_classes=classes)

    @property
    def weights(self) -> Array:
        return ones(len(self.labels)) if self.given_weights is None else self.given_weights

    def take(self, rows: Selection) -> Labelled:
        if rows is EVERY_ROW:
            return self
        weights = None if self.given_weights is None else self.given_weights[rows]
        return Labelled(self.table.take(rows), self.classes, self.labels[rows], weights, self.n_jobs)

    def take_with_own_classes(self, rows: Array) -> Labelled:
        """Take these rows, and keep just the classes that they have."""
        data = self.take(rows)
        present, labels = np.unique(data.labels, return_inverse=True)
        return replace(data, classes=self.classes[present], labels=labels.astype(np.int32))

    def with_view(self, view: Callable[[Table], Table]) -> Labelled:
        """Return the same rows through a view of their table. A sample that is drawn already is kept."""
        if (table := view(self.table)) is self.table:
            return self
        other = replace(self, table=table)
        other._sample = self._sample and self._sample.with_view(view)
        return other

    def with_n_jobs(self, n_jobs: int | None) -> Labelled:
        """Return the same rows with this number of threads, unless it is None."""
        return self if n_jobs in (None, self.n_jobs) else replace(self, n_jobs=n_jobs)

    def map_chunk_runs[Read](self, work: Callable[[Sequence[Labelled]], Read]) -> list[Read]:
        """Give each thread a run of the chunks, and return the results in order."""
        return run_in_threads(work, self.chunks, self._useful_jobs)

    def map_columns[Item, Read](self, work: Callable[[Item], Read], names: Sequence[Item]) -> list[Read]:
        """Apply `work` to each of some columns, in threads if they are long, and return the results."""
        return map_in_threads(work, names, self.n_jobs if len(self.labels) > 3000 else 1)

    def with_weights(self, weights: Array) -> Labelled:
        """Return the same rows under other weights. Their chunks keep the columns that they have read."""
        other, ends = replace(self, given_weights=weights), np.cumsum([len(chunk.labels) for chunk in self.chunks])
        pairs = zip(self.chunks, np.split(weights, ends[:-1]), strict=True)
        other._chunks = [replace(chunk, given_weights=part) for chunk, part in pairs]
        return other

    def divide_weights(self, unit: float) -> Labelled:
        """Divide the weights by `unit`, and round them so that a plan does not turn on their last digits."""
        if unit == 1 and self.given_weights is None:
            return self
        fractions, exponents = np.frexp(np.maximum(self.weights / unit, 1e-30))
        return self.with_weights(np.ldexp(np.round(fractions * 2**32), exponents - 32))

    def sample(self, size: int) -> Labelled:
        """Return about `size` rows at most, spread over the table."""
        if len(self.labels) <= size:
            return self
        positions = np.arange(len(self.labels), dtype=np.uint32)
        sample = self.take(np.flatnonzero(is_sampled(positions, size, len(positions))))
        sample.is_whole = False
        return sample

    def with_planning_sample(self, sample: Labelled) -> Labelled:
        """Return the same rows with another `planning_sample`."""
        other = replace(self)
        other._sample = sample
        return other

    @property
    def planning_sample(self) -> Labelled:
        """The rows to plan on: all of a small table, or a sample that is drawn once."""
        size = planning_rows(len(self.table.columns))
        if self._sample is None and self.is_whole and len(self.labels) > size:
            self._sample = self.sample(size)
        return self._sample or self

    @property
    def chunks(self) -> list[Labelled]:
        """The rows in consecutive parts, each small enough to stay in the cache."""
        if self._chunks is None:
            spans = self.table.spans(self._useful_jobs)
            if spans[0] is EVERY_ROW:
                return [self]
            self._chunks = [self.take(span) for span in spans]
        return self._chunks

    @property
    def _useful_jobs(self) -> int | None:
        return self.table.useful_jobs(self.n_jobs, 4)  # each thread's vocabulary must be merged, too


def read_each[Read](read: Callable[[Table], Read], chunks: Sequence[Labelled]) -> Iterator[tuple[Read, Array, Array]]:
    """Read each chunk, and yield the result with the chunk's labels and weights, as tallies take them."""
    return ((read(chunk.table), chunk.labels, chunk.weights) for chunk in chunks)


def frame_of(columns: Mapping[Name, RawColumn], n_rows: int) -> Frame:
    """Make a frame from columns that are read already."""

    def read(name: Name, rows: Selection) -> RawColumn:
        return columns[name] if rows is EVERY_ROW else take_rows(columns[name], rows)

    return Frame({name: name for name in columns}, n_rows, read)


def stack_columns(tables: Sequence[Table], names: Sequence[Name]) -> Frame:
    """Make a frame with the rows of all the tables, in these columns."""
    columns = {name: concatenate_columns([table.column(name) for table in tables]) for name in names}
    return frame_of(columns, sum(table.n_rows for table in tables))


def attach_labels(table: Table, parts: Sequence[Labelled]) -> Labelled:
    """Label a table that holds the rows of the parts, in order, with the parts' labels and weights."""
    classes = np.unique(np.concatenate([part.classes for part in parts]))
    labels = np.concatenate([np.searchsorted(classes, part.classes).astype(np.int32)[part.labels] for part in parts])
    is_weighted = any(part.given_weights is not None for part in parts)
    weights = np.concatenate([part.weights for part in parts]) if is_weighted else None
    return Labelled(table, classes, labels, weights, parts[0].n_jobs, all(part.is_whole for part in parts))


def read_texts(table: Table, name: Name) -> Cells:
    """Return a column's cells as strings, with "" for a missing one. Refuse a cell that is no value, such as a list."""
    try:
        values, codes = as_cells(table.column(name))
        return Cells([value if type(value) is str else to_text(value) or "" for value in values], codes)
    except ValueError as error:
        raise_with_column(name, error)
