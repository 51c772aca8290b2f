"""Read and check labels and weights, given apart from a table or as its columns."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.interface import option
from tallybayes.base.limits import check_class_count
from tallybayes.kernels.coding import renumber
from tallybayes.tables.cell import shorten, to_text, type_of
from tallybayes.tables.column import Cells, Column, factorize, to_clock, to_distinct_cells
from tallybayes.tables.libraries import library_of, to_readable
from tallybayes.tables.series_adapters import as_series, read_series
from tallybayes.tables.table import Name, Table, no_such_column

_MISSING_LABELS = "Input y contains NaN or None. Leave out the rows that have no label."


def split_target(table: Table, y: Any) -> tuple[Table, Column]:
    """Return the features and the labels, where `y` is the labels or the name of their column."""
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    if not isinstance(y, str):
        return table, read_labels(y, "y")
    if y not in table.columns:
        raise no_such_column(y, table.columns)
    return table.pop(y)


def column_name(values: Any) -> str | None:
    """Return the name of the column that labels or weights come from, if they have one."""
    name = values if isinstance(values, str) else getattr(values, "name", None)
    return name if isinstance(name, str) and name[:1] not in ("", "\0") else None


def split_weights(table: Table, sample_weight: Any) -> tuple[Table, Any]:
    """Return the features and the weights, where `sample_weight` is the weights, their column's name, or None."""
    if not isinstance(sample_weight, str):
        return table, sample_weight
    if sample_weight not in table.columns:
        raise no_weights_error(sample_weight, table.columns)
    table, column = table.pop(sample_weight)
    return table, column.spread(np.array(column.values, object)) if isinstance(column, Cells) else column


def no_weights_error(name: str, columns: Iterable[Name]) -> ValueError:
    """Make the error for a table that lacks its column of weights."""
    return ValueError(
        f"{no_such_column(name, columns)} The rows are weighed by that column: add it, or give other weights as "
        f"{option('sample_weight')}."
    )


def read_labels(labels: Any, argument: str) -> Column:
    """Read the user's labels as a column. `argument` names them in an error."""
    if isinstance(labels, Cells):
        return labels
    if isinstance(labels, list) and labels and isinstance(labels[0], str):
        return Cells(labels)
    series = as_series(labels)
    if len(shape := getattr(series, "shape", (0,))) != 1 or not hasattr(series, "__array__"):
        raise ValueError(f"{argument} must be one column of labels, not {type(labels).__name__} of shape {shape}.")
    is_text = isinstance(series, np.ndarray) and series.dtype.kind in "US"
    return series if is_text else to_clock(read_series(series))


def encode_labels(column: Column) -> tuple[Array, Array]:
    """Check labels, and return the sorted classes and each row's index into them."""
    if isinstance(column, Cells):
        try:
            values, places = to_distinct_cells(column.values)
        except TypeError:
            raise ValueError("Unknown label type: y holds lists or the like, and a row has one label.") from None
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


def _label_array(values: list[Any]) -> Array:
    """Make an array of distinct labels, which must be all strings or all numbers."""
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
    """Convert a Decimal to an int or a float. Return any other value as it is."""
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return value


def check_weights(sample_weight: Any, n_rows: int) -> Array:
    """Return the user's weights as a float for each row, or raise an error that says what is wrong."""
    try:
        weights = np.array(to_readable(sample_weight), np.float64)
    except TypeError, ValueError:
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


def is_per_row(values: Any) -> bool:
    """Say whether labels or weights come as a value for each row, and not as a column's name or one number."""
    return not isinstance(values, str | int | float | None)


def has_weight(batch: Table, sample_weight: Any) -> bool:
    """Say whether a batch has a row to learn from. A wrong weight counts, so that it will be refused."""
    weights = split_weights(batch, sample_weight)[1]
    return bool(batch.n_rows and (weights is None or (np.asarray(weights) != 0).any()))


def _label_column(X: Any, y: str) -> Any:
    """Return a frame's column of labels as a narwhals series, or None if X is no frame or lacks it."""
    import narwhals

    frame = narwhals.from_native(X, pass_through=True) if library_of(X) else X
    return frame.get_column(y) if isinstance(frame, narwhals.DataFrame) and y in frame.columns else None


def label_texts(X: Any, y: str) -> list[str]:
    """List the distinct labels of a frame, if they are strings."""
    labels = _label_column(X, y)
    if labels is None or labels.dtype.is_numeric() or labels.dtype.is_nested():
        return []
    distinct = labels.alias("y").drop_nulls().unique().to_list()
    return distinct if all(isinstance(label, str) for label in distinct) else []


class TidyFrame(NamedTuple):
    """The `rows` that have a label, the number left out, and the `markers` that stood for a missing label."""

    rows: Any
    n_left_out: int = 0
    markers: frozenset[str] = frozenset()


def drop_unlabelled_rows(X: Any, y: str, gaps: frozenset[str], *, trims: bool) -> TidyFrame:
    """Leave out a frame's rows whose label is null or one of the `gaps`, as in a file, and perhaps trim the others."""
    import narwhals

    if (labels := _label_column(X, y)) is None:
        return TidyFrame(X)
    frame, texts = narwhals.from_native(X), label_texts(X, y)
    label = narwhals.nth(frame.columns.index(y))  # a name may look like a pattern
    markers = [text for text in texts if text.strip() in gaps]
    is_padded = trims and any(text != text.strip() for text in texts)
    if not (markers or is_padded or labels.null_count()):
        return TidyFrame(X)
    left = frame.filter(~(label.is_null() | label.cast(narwhals.String).is_in(markers) if markers else label.is_null()))
    if is_padded:
        left = left.with_columns(label.cast(narwhals.String).str.strip_chars())
    return TidyFrame(left.to_native(), len(frame) - len(left), frozenset(map(str.strip, markers)) - {""})
