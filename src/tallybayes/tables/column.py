"""One column of a table: a numpy array of numbers or dates, or `Cells` of Python values."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from tallybayes.base.arrays import Array
from tallybayes.kernels.coding import factorize_rows
from tallybayes.tables import cell
from tallybayes.tables.cell import ColumnType, days_since_1970, has_long_numbers, type_of
from tallybayes.tables.zones import Instants

type Selection = slice | Array
EVERY_ROW = slice(None)
FEW_ROWS = 64  # up to here, plain Python is quicker than finding the distinct values


class Cells(NamedTuple):
    """A column of Python values. Row r holds values[codes[r]], or values[r] if there are no codes.

    Every value is in some row.
    """

    values: list[Any]
    codes: Array | None = None

    def map(self, convert: Callable[[Any], Any], dtype: DTypeLike) -> Array:
        """Convert each of the values, and return an array with the result for each row."""
        return self.spread(np.fromiter(map(convert, self.values), dtype, len(self.values)))

    def spread(self, per_value: Array) -> Array:
        """Turn an array with an entry for each value into one with an entry for each row."""
        return per_value if self.codes is None else per_value.take(self.codes)


type Column = Array | Cells
type RawColumn = Column | Instants  # as an adapter gives it, before a clock is chosen


def to_clock(column: RawColumn, zone: str | None = None) -> Column:
    """Turn zoned times into those that a clock in `zone` showed. Return any other column as it is."""
    return column.clock_times(zone) if isinstance(column, Instants) else column


def take_list(values: Sequence[Any], rows: Selection) -> list[Any]:
    part = values[rows] if isinstance(rows, slice) else map(values.__getitem__, rows.tolist())
    return part if type(part) is list else list(part)


def from_values(values: list[Any]) -> Column:
    """Make a column of Python values, in the form that is quickest to read again."""
    types = set(map(type, values)) if len(values) > FEW_ROWS else {object}
    if types <= {float, type(None)}:
        return np.array(values, np.float64)
    # Of these types none equals another, as True equals 1. Documents and the like hardly repeat.
    is_repetitive = types <= {str, float, type(None)} and len(set(values[:256])) < 200
    return to_distinct_cells(values) if is_repetitive else Cells(values)


def to_distinct_cells(values: list[Any]) -> Cells:
    """Make cells that hold each distinct value once."""
    index: dict[Any, int] = defaultdict(count().__next__)
    codes = Cells(values).map(index.__getitem__, np.int32)
    return Cells(list(index), codes)


def take_rows(column: RawColumn, rows: Selection) -> RawColumn:
    """Select rows of a column, and drop the values that none of them has."""
    if isinstance(column, Instants):
        return Instants(column.utc[rows], column.zone)
    if not isinstance(column, Cells):
        return column[rows]
    if column.codes is None:
        return Cells(take_list(column.values, rows))
    codes = column.codes[rows] if isinstance(rows, slice) else column.codes.take(rows)
    is_kept = np.zeros(len(column.values), bool)
    for part in (codes[:1024], codes[1024:]):  # the first rows mostly have every value
        is_kept[part] = True
        if is_kept.all():
            return Cells(column.values, codes)
    return Cells(take_list(column.values, is_kept.nonzero()[0]), (is_kept.cumsum(dtype=np.int32) - 1).take(codes))


def value_numbers(column: Column) -> Array:
    """Return a number for each row, from 0 up, which rows of equal values share."""
    cells = as_cells(column)
    distinct = to_distinct_cells([value if value == value else None for value in cells.values])  # every NaN as one
    return cells.spread(np.asarray(distinct.codes))


def concatenate_columns(columns: Sequence[Column]) -> Column:
    """Put columns end to end."""
    arrays = [column for column in columns if not isinstance(column, Cells)]
    if len(arrays) == len(columns) and len({array.dtype for array in arrays}) == 1:
        return np.concatenate(arrays)
    index: dict[tuple[type, Any], int] = defaultdict(count().__next__)  # by type too, since True equals 1
    codes = [as_cells(column).map(lambda value: index[type(value), value], np.int32) for column in columns]
    return Cells([value for _, value in index], np.concatenate(codes))


def factorize(array: Array) -> tuple[Array, Array]:
    """Return the distinct entries of a 1-D array, told apart by their bytes, and each row's index into them."""
    firsts, codes = first_rows(array)
    return array[firsts], codes


def first_rows(array: Array) -> tuple[Array, Array]:
    """Return the first row of each distinct entry of a 1-D array, and each row's index into those."""
    # Repeated objects are mostly the same object, so their addresses are enough to tell.
    raw = np.frombuffer(array.tobytes(), np.intp) if array.dtype == object else np.ascontiguousarray(array)
    size = next(size for size in (8, 4, 2, 1) if raw.itemsize % size == 0)
    words = raw.view(f"u{size}").reshape(len(raw), raw.itemsize // size)
    codes = np.empty(len(array), np.int32)
    width = None if words.shape[1] == 1 else words.shape[1]
    for room in (min(len(array), 2048), len(array)):  # a small hash table is quicker, and mostly enough
        firsts, bits = np.empty(room, np.int64), room.bit_length() + 1
        n_distinct = factorize_rows(words, width, codes, firsts, np.zeros(2**bits, np.int32), bits)
        if n_distinct >= 0:
            break
    return firsts[:n_distinct], codes


def as_cells(column: Column) -> Cells:
    """Return any column as Python values."""
    if isinstance(column, Cells):
        return column
    if column.dtype.kind == "M":
        column = column.astype("datetime64[us]")
    if len(column) <= FEW_ROWS:
        return Cells(column.tolist())
    distinct, codes = factorize(column)
    return Cells(distinct.tolist(), codes)


def column_type(column: Column) -> ColumnType:
    """Return the type that a column's cells share. A mixture is "string", but numbers and booleans are "number"."""
    if isinstance(column, Cells):
        first = next((kind for kind in map(type_of, column.values) if kind != "empty"), None)
        if first == "string" or set(map(type, column.values)) <= {float, int, type(None)}:
            return first or "empty"
        kinds = set(map(type_of, column.values)) - {"empty"}
        if len(kinds) > 1:
            return "number" if kinds == {"number", "boolean"} else "string"
        return kinds.pop() if kinds else "empty"
    if column.dtype.kind in "fM" and np.isnan(column[:1]).all() and np.isnan(column).all():
        return "empty"
    return "boolean" if column.dtype.kind == "b" else "date" if column.dtype.kind == "M" else "number"


def as_numbers(column: Column, stored_type: ColumnType, zone: str | None = None) -> Array:
    """Convert a column to numbers, with NaN for a missing cell, and days since 1970 for a date."""
    if not isinstance(column, Cells):
        if column.dtype.kind != "M":
            return column
        if stored_type not in ("date", "empty"):
            raise ValueError("it holds dates, where the model expects numbers")
        return days_since_1970(column)
    if stored_type == "date":
        return column.map(partial(cell.to_days, zone=zone), np.float64)
    if set(map(type, column.values)) <= {float, int, type(None)}:
        return column.spread(np.array(column.values, np.float64))
    return column.map(cell.to_truth if stored_type == "boolean" else cell.to_number, np.float64)


def distinct_numbers(column: Column, stored_type: ColumnType, zone: str | None = None) -> Array:
    """Return a column's distinct numbers in order. Long integers, such as account numbers, keep every digit."""
    numbers = as_numbers(column, stored_type, zone)
    if isinstance(column, Cells) and has_long_numbers(numbers):
        numbers = np.array(list(map(cell.to_exact_number, column.values)), object)
    return np.unique(numbers[numbers == numbers])


def missing_cells(column: Column) -> Array:
    """Mark the rows whose cell is missing."""
    return column.spread(_missing_values(column)) if isinstance(column, Cells) else column != column


def count_missing(column: Column) -> int:
    if isinstance(column, Cells) and not _missing_values(column).any():  # which saves a pass over the rows
        return 0
    return int(np.count_nonzero(missing_cells(column)))


def _missing_values(cells: Cells) -> Array:
    """Mark the missing entries of `cells.values`."""
    return np.array([not value if type(value) is str else type_of(value) == "empty" for value in cells.values], bool)
