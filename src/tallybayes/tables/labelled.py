"""A table with its labels and weights."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.blocks import ones
from tallybayes.kernels.coding import renumber
from tallybayes.limits import check_class_count
from tallybayes.tables.cell import shorten, to_text, type_of
from tallybayes.tables.column import EVERY_ROW, Cells, Column, Selection, factorize, numbered, on_clock
from tallybayes.tables.frame_adapters import as_table
from tallybayes.tables.libraries import native
from tallybayes.tables.sampling import is_sampled, planning_rows
from tallybayes.tables.series_adapters import as_series, read_series
from tallybayes.tables.table import Table, no_such_column
from tallybayes.threads import in_threads, map_in_threads

Item = TypeVar("Item")
Read = TypeVar("Read")


@dataclass
class Labelled:
    """`labels` index the sorted `classes`. Weights are positive; None means that all are 1."""

    table: Table
    classes: Array
    labels: Array
    given_weights: Array | None
    n_jobs: int | None = None
    is_whole: bool = True  # false for a sample
    drawn_from: tuple[int, int] | None = None  # for a tuning sample, the numbers of rows and classes in the table
    _sample: "Labelled | None" = field(default=None, init=False, repr=False)
    _chunks: "list[Labelled] | None" = field(default=None, init=False, repr=False)

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any, n_jobs: int | None) -> "Labelled":
        """`y` and `sample_weight` may each name a column of X."""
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
        if weights is not None and not weights.all():
            data = data.take(np.flatnonzero(weights))
            present, labels = np.unique(data.labels, return_inverse=True)
            data.classes, data.labels = classes[present], labels.astype(np.int32)
        return data

    @property
    def weights(self) -> Array:
        return ones(len(self.labels)) if self.given_weights is None else self.given_weights

    def take(self, rows: Selection) -> "Labelled":
        if rows is EVERY_ROW:
            return self
        weights = None if self.given_weights is None else self.given_weights[rows]
        return Labelled(self.table.take(rows), self.classes, self.labels[rows], weights, self.n_jobs)

    def viewed(self, view: Callable[[Table], Table]) -> "Labelled":
        """The same rows through a view of their table. A sample that is drawn already is not drawn again."""
        if (table := view(self.table)) is self.table:
            return self
        other = replace(self, table=table)
        other._sample = self._sample and self._sample.viewed(view)
        return other

    def on_threads(self, n_jobs: int | None) -> "Labelled":
        """The same rows for an estimator that names its number of threads."""
        return self if n_jobs in (None, self.n_jobs) else replace(self, n_jobs=n_jobs)

    def in_threads(self, work: Callable[[Sequence["Labelled"]], Read]) -> list[Read]:
        """Give each thread a run of the chunks."""
        return in_threads(work, self.chunks, self._useful_jobs)

    def for_each(self, work: Callable[[Item], Read], names: Sequence[Item]) -> list[Read]:
        """`work` on each of some columns, in threads if they are long."""
        return map_in_threads(work, names, self.n_jobs if len(self.labels) > 3000 else 1)

    def reweighted(self, weights: Array) -> "Labelled":
        """The same rows under other weights. Their chunks keep the columns that they have read."""
        other, ends = replace(self, given_weights=weights), np.cumsum([len(chunk.labels) for chunk in self.chunks])
        pairs = zip(self.chunks, np.split(weights, ends[:-1]), strict=True)
        other._chunks = [replace(chunk, given_weights=part) for chunk, part in pairs]
        return other

    def in_units(self, unit: float) -> "Labelled":
        """With the weights divided by `unit`, and rounded, so that a plan does not turn on their last digits."""
        if unit == 1 and self.given_weights is None:
            return self
        fractions, exponents = np.frexp(np.maximum(self.weights / unit, 1e-30))
        return self.reweighted(np.ldexp(np.round(fractions * 2**32), exponents - 32))

    def sample(self, size: int) -> "Labelled":
        """About `size` rows at most, spread over the table."""
        if len(self.labels) <= size:
            return self
        sample = self.take(
            np.flatnonzero(is_sampled(np.arange(len(self.labels), dtype=np.uint32), size, len(self.labels)))
        )
        sample.is_whole = False
        return sample

    def planned_on(self, sample: "Labelled") -> "Labelled":
        """The same rows, with another `planning_sample`."""
        other = replace(self)
        other._sample = sample
        return other

    @property
    def planning_sample(self) -> "Labelled":
        size = planning_rows(len(self.table.columns))
        if self._sample is None and self.is_whole and len(self.labels) > size:
            self._sample = self.sample(size)
        return self._sample or self

    @property
    def chunks(self) -> list["Labelled"]:
        if self._chunks is None:
            spans = self.table.spans(self._useful_jobs)
            if spans[0] is EVERY_ROW:
                return [self]
            self._chunks = [self.take(span) for span in spans]
        return self._chunks

    @property
    def _useful_jobs(self) -> int | None:
        return self.table.useful_jobs(self.n_jobs, 4)  # each thread's vocabulary must be merged, too


def read_each(read: Callable[[Table], Read], chunks: Sequence[Labelled]) -> Iterator[tuple[Read, Array, Array]]:
    """What tallies are made from: a block of each chunk, with its labels and weights."""
    return ((read(chunk.table), chunk.labels, chunk.weights) for chunk in chunks)


def split_target(table: Table, y: Any) -> tuple[Table, Column]:
    """The features and the labels, where `y` is the labels or the name of their column."""
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    return _pop(table, y) if isinstance(y, str) else (table, read_labels(y, "y"))


def column_name(values: Any) -> str | None:
    """The column that labels or weights come from, if they say."""
    name = values if isinstance(values, str) else getattr(values, "name", None)
    return name if isinstance(name, str) and name[:1] not in ("", "\0") else None


def split_weights(table: Table, sample_weight: Any) -> tuple[Table, Any]:
    """The features and the weights, where `sample_weight` is the weights, the name of their column, or None."""
    if not isinstance(sample_weight, str):
        return table, sample_weight
    table, column = _pop(table, sample_weight)
    return table, column.spread(np.array(column.values, object)) if isinstance(column, Cells) else column


def _pop(table: Table, name: str) -> tuple[Table, Column]:
    if name not in table.columns:
        raise no_such_column(name, table.columns)
    return table.pop(name)


def read_labels(labels: Any, argument: str) -> Column:
    if isinstance(labels, Cells):
        return labels
    if isinstance(labels, list) and labels and isinstance(labels[0], str):
        return Cells(labels)
    series = as_series(labels)
    if len(shape := getattr(series, "shape", (0,))) != 1 or not hasattr(series, "__array__"):
        raise ValueError(f"{argument} must be one column of labels, not {type(labels).__name__} of shape {shape}.")
    is_text = isinstance(series, np.ndarray) and series.dtype.kind in "US"
    return series if is_text else on_clock(read_series(series))


def encode_labels(column: Column) -> tuple[Array, Array]:
    """The sorted classes, and each row's index into them."""
    if isinstance(column, Cells):
        try:
            values, places = numbered(column.values)
        except TypeError as error:
            raise ValueError(f"Unknown label type: labels must be strings or numbers ({error}).") from None
        distinct, codes = _label_array(values), column.spread(np.asarray(places))
    else:
        distinct, codes = factorize(column)
    if distinct.dtype.kind in "fM" and np.isnan(distinct).any():
        raise ValueError(_MISSING_LABELS)
    if distinct.dtype.kind == "f" and (odd := distinct[np.isinf(distinct) | (distinct != np.round(distinct))]).size:
        raise ValueError(
            f"Unknown label type: continuous. y holds numbers such as {odd[0]}, and a classifier needs "
            "classes. Cut the numbers into ranges, or pass them as strings."
        )
    classes, ranks = np.unique(distinct, return_inverse=True)
    check_class_count(len(classes))
    renumber(codes, ranks)
    return classes, codes


_MISSING_LABELS = "Input y contains NaN or None. Leave out the rows that have no label."


def _label_array(values: list[Any]) -> Array:
    if set(map(type, values)) <= {str}:
        return np.array(values, str)
    kinds = {"string" if isinstance(value, str) else type_of(value): value for value in values}
    if "empty" in kinds:
        raise ValueError(_MISSING_LABELS)
    if set(kinds) == {"string"} and not any(isinstance(value, bytes) for value in values):  # such as intervals
        return np.array(list(map(to_text, values)), str)
    labels = np.array([_plain_number(value) for value in values])
    if labels.dtype == object or ("string" in kinds and len(kinds) > 1):
        examples = " and ".join(map(shorten, kinds.values()))
        raise ValueError(f"Unknown label type: labels must be all strings or all numbers, not {examples}.")
    return labels


def _plain_number(value: Any) -> Any:
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return value


def check_weights(sample_weight: Any, n_rows: int) -> Array:
    try:
        weights = np.array(native(sample_weight), np.float64)
    except (TypeError, ValueError):
        raise ValueError("sample_weight must be numbers.") from None
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if not (weights.min() >= 0 and np.isfinite(weights.sum())):
        raise ValueError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row, which leaves nothing to learn from.")
    return weights


def has_weight(batch: Any, sample_weight: Any) -> bool:
    """Whether a batch of a larger table has a row to learn from. A wrong weight counts, so that it will be refused."""
    weights = batch[sample_weight] if isinstance(sample_weight, str) else sample_weight
    return bool(batch.shape[0] and (weights is None or (np.asarray(weights) != 0).any()))
