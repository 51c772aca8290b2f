"""The forms that a table takes inside the library: a matrix, or separate columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.threads import thread_count
from tallybayes.kernels.blocks import Block, in_row_order
from tallybayes.tables.cell import BadCell, ColumnType, zone_of
from tallybayes.tables.column import EVERY_ROW, Cells, Column, RawColumn, Selection, as_numbers, column_type, take_rows
from tallybayes.tables.zones import Instants, common_zone

type Name = str | int
type Names = Sequence[Name]  # a tuple of strings or of a frame's whole-number labels; or an array's range

CHUNK_CELLS = 2**19  # small enough to stay in the cache between passes, large enough to hide Python


def n_chunks(n_cells: int, slowness: int = 1) -> int:
    """Return how many chunks these cells are worth.

    Less than one chunk may be worth a second thread, and the slower a cell is, the sooner.
    """
    return max(n_cells // CHUNK_CELLS, 2 if n_cells * slowness > CHUNK_CELLS else 0)


def are_positions(columns: Names) -> bool:
    """Say whether the columns are 0, 1, 2, ..., as in an array or in a frame that nobody has labelled."""
    return isinstance(columns, range) or not columns or (columns[0] == 0 and list(columns) == list(range(len(columns))))


def compact(columns: Names) -> Names:
    """Return names as a tuple, or as a range if they are positions, since a matrix then need not be copied."""
    return range(len(columns)) if are_positions(columns) else tuple(columns)


def raise_with_column(name: Name, error: Exception) -> NoReturn:
    """Raise a conversion's error again, with the column's name in front."""
    if not isinstance(error, ValueError) or isinstance(error, BadCell):
        raise error
    error.args = (f"Column {name!r}: {error}.",)
    raise error from None


def closest_name(name: Name, candidates: Iterable[Name]) -> Name | None:
    """Return the candidate that looks like a misspelling of a name, if any does."""
    names = {str(candidate).casefold(): candidate for candidate in candidates}
    return next((names[close] for close in get_close_matches(str(name).casefold(), names, n=1)), None)


def no_such_column(name: Name, candidates: Iterable[Name]) -> ValueError:
    """Make the error for an absent column, with a hint at the one that was meant."""
    names = list(candidates)
    if (close := closest_name(name, names)) is not None:
        hint = f" Did you mean {close!r}?"
    else:
        listed = ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
        hint = f" Columns to choose from: {listed}." if names else " Add it; its cells may be empty."
    return ValueError(f"The table has no column {name!r}.{hint}")


class Reading(NamedTuple):
    """The types, zones and formats by which a table's columns are read."""

    types: Mapping[Name, ColumnType] = {}  # "number" if absent
    zones: Mapping[Name, str] = {}  # the clock on which to read each column of times
    formats: Mapping[Name, Any] = {}  # each a `CellFormat`, which turns text into values
    text_size: int = 0  # characters to tokenise in a row


class Table(ABC):
    """Rows in memory, with named columns that can be read as cells, numbers or blocks."""

    columns: Names
    n_rows: int
    reading = Reading()
    _scores_at_once = 2**17  # scores are written and read several times, so they should stay in the cache

    @abstractmethod
    def take(self, rows: Selection) -> Table: ...

    @abstractmethod
    def column(self, name: Name) -> Column: ...

    @abstractmethod
    def numbers(self, columns: Names) -> Array:
        """Return a matrix of rows by columns, in any layout and numeric dtype, with NaN for missing cells."""

    @abstractmethod
    def with_names(self, columns: Names) -> Self:
        """Return a view of the same cells under these column names."""

    def read_as(self, reading: Reading) -> Table:
        """Return a view of the same cells that reads them in this way."""
        view = self.with_names(self.columns)
        view.reading = reading
        return view

    @property
    def types(self) -> Mapping[Name, ColumnType]:
        return self.reading.types

    def _renamed_reading(self, columns: Names) -> Reading:
        """Return the reading for a view with these column names. New names keep only the formats."""
        if columns is self.columns or not self.reading.formats:
            return self.reading
        names = dict(zip(self.columns, columns, strict=True))
        return Reading(formats={names[name]: found for name, found in self.reading.formats.items() if name in names})

    @abstractmethod
    def pop(self, name: Name) -> tuple[Table, Column]:
        """Return a table of the other columns, and this column in the type that the user gave it."""

    def exact_column(self, name: Name) -> Column:
        """Return a column in the type that the user gave it, even if it was stacked into a matrix of another."""
        return self.column(name)

    def find_types(self, columns: Iterable[Name]) -> dict[Name, ColumnType]:
        """Return the type of each of these columns that does not hold numbers."""
        return {}

    def find_zones(self, types: Mapping[Name, ColumnType]) -> dict[Name, str]:
        """Return the time zone of each column of dates that has one."""
        return {}

    def block(self, columns: Names, *, summed: bool, in_bounds: bool = True) -> Block:
        """Return some columns' numbers as kernels read them, dense or sparse.

        `summed` asks that no cell be listed twice. Without `in_bounds`, the caller checks the sparse indices.
        """
        return Block(in_row_order(self.numbers(columns)))

    def _count_chunks(self, cost: int) -> int:
        """Return how many chunks to cut, if each row takes `cost` steps beyond reading its cells."""
        by_width = n_chunks(self.n_rows * len(self.columns))
        # A costly model's tables fill the cache, and short chunks would load them again and again.
        return by_width + min(self.n_rows * cost // CHUNK_CELLS, max(2, self.n_rows // 4096))

    def useful_jobs(self, n_jobs: int | None, least_chunks: int = 1) -> int | None:
        """Return `n_jobs`, or 1 if there is so little text that threads would only slow it down."""
        is_little_text = 0 < self.n_rows * self.reading.text_size < least_chunks * CHUNK_CELLS and self.n_rows < 2**15
        return 1 if is_little_text else n_jobs

    def spans(self, n_jobs: int | None, cost: int = 0, n_scores: int = 0) -> list[slice]:
        """Cut the rows into chunks, as many for each thread, given the extra steps and the scores that a row takes."""
        if self.n_rows == 1:
            return [EVERY_ROW]
        count = max(self._count_chunks(cost), self.n_rows * self.reading.text_size // (CHUNK_CELLS // 4) + 1)
        count = max(count, self.n_rows * n_scores // self._scores_at_once)
        if count <= 1:
            return [EVERY_ROW]
        # Round up, so that each thread gets as many.
        count = min(count + -count % thread_count(self.useful_jobs(n_jobs)), self.n_rows)
        return [slice(self.n_rows * i // count, self.n_rows * (i + 1) // count) for i in range(count)]

    @cached_property
    def memo(self) -> dict[Any, Any]:
        """A cache of what has been read from these rows, for terms that share an input."""
        return {}

    @cached_property
    def positions(self) -> dict[Name, int]:
        return {name: position for position, name in enumerate(self.columns)}


class Matrix(Table):
    """A 2-D array of numbers."""

    read_exact: Callable[[int], RawColumn] | None = None  # by position, if stacking may have changed a column's type

    def __init__(self, array: Any, columns: Names, reading: Reading = Table.reading) -> None:
        self.array = array
        self.columns = columns
        self.n_rows = array.shape[0]
        self.reading = reading

    def take(self, rows: Selection) -> Table:
        return type(self)(self.array[rows], self.columns, self.reading)

    def with_names(self, columns: Names) -> Self:
        return type(self)(self.array, columns, self._renamed_reading(columns))

    def read_as(self, reading: Reading) -> Table:
        if not any(found.reads_numbers for found in reading.formats.values()):
            return super().read_as(reading)
        frame = Frame(self.positions, self.n_rows, lambda place, rows: self.dense[rows, place])
        frame.columns = self.columns
        return frame.read_as(reading)

    @property
    def dense(self) -> Array:
        return self.array

    def column(self, name: Name) -> Column:
        return self.array[:, self.positions[name]]

    def exact_column(self, name: Name) -> Column:
        raw = self.read_exact(self.positions[name]) if self.read_exact else self.column(name)
        return raw.clock_times(None) if isinstance(raw, Instants) else raw

    def pop(self, name: Name) -> tuple[Table, Column]:
        names = tuple(other for other in self.columns if other != name)
        others = Matrix(self.numbers(names), names, self.reading)
        if read := self.read_exact:
            place = self.positions[name]
            others.read_exact = lambda other: read(other + (other >= place))
        return others, self.exact_column(name)

    def numbers(self, columns: Names) -> Array:
        places = self._places(columns)
        return self.dense if places is None else self.dense[:, places]

    def block(self, columns: Names, *, summed: bool, in_bounds: bool = True) -> Block:
        return Block(in_row_order(self.dense, self._places(columns)))

    def find_types(self, columns: Iterable[Name]) -> dict[Name, ColumnType]:
        if not isinstance(array := self.array, np.ndarray):
            return {}
        if array.dtype == bool:
            return dict.fromkeys(columns, "boolean")
        gappy = np.flatnonzero(np.isnan(array[:64]).all(axis=0)).tolist()
        empty = {self.columns[j] for j in gappy if np.isnan(array[:, j]).all()}
        return {name: "empty" for name in columns if name in empty} if empty else {}

    def _places(self, columns: Names) -> Array | None:
        """Return the positions of some columns, or None if they are all the columns in order."""
        if columns is self.columns or columns == self.columns:
            return None
        if len(columns) == 1:
            return np.array([self.positions[columns[0]]])
        return _places_among(self.columns, columns)


@lru_cache(16)  # every chunk and every call asks the same
def _places_among(columns: Names, wanted: Names) -> Array:
    positions = {name: position for position, name in enumerate(columns)}
    return np.array([positions[name] for name in wanted], np.intp)


class Frame(Table):
    """Columns that are read on first use, by a function of a column's key and a selection of rows."""

    _scores_at_once = 2**20

    def __init__(self, keys: Mapping[Name, Any], n_rows: int, read: Callable[[Any, Selection], RawColumn]) -> None:
        self.keys = keys
        self.columns: Names = tuple(keys)
        self.n_rows = n_rows
        self._read = read
        self._rows: Selection = EVERY_ROW
        self._cache: dict[Name, RawColumn] = {}  # as the adapter gave them, so that views can share them
        self._values: dict[Name, Column] = {}  # with their formats and zones applied
        self._whole: Frame | None = None  # the frame that these rows were taken from

    def _view(self, keys: Mapping[Name, Any]) -> Self:
        """Return a frame of the same rows that reads by these keys, and has read nothing yet."""
        view = type(self)({}, self.n_rows, self._read)
        view.keys, view.columns, view._rows = keys, self.columns, self._rows
        view.reading = self.reading
        return view

    def take(self, rows: Selection) -> Table:
        part = self._view(self.keys)
        part._whole = self if self._rows is EVERY_ROW else self._whole
        if isinstance(rows, slice) and isinstance(self._rows, slice):
            span = range(self._rows.start or 0, (self._rows.start or 0) + self.n_rows)[rows]
            part._rows, part.n_rows = slice(span.start, span.stop), len(span)
        else:
            held = np.arange(self.n_rows) + (self._rows.start or 0) if isinstance(self._rows, slice) else self._rows
            part._rows = held[rows]
            part.n_rows = len(part._rows)
        return part

    def with_names(self, columns: Names) -> Self:
        if columns is self.columns:
            view = self._view(self.keys)
            view._cache, view._whole = self._cache, self._whole
        else:
            view = self._view(dict(zip(columns, self.keys.values(), strict=True)))
            view.columns, view.reading = columns, self._renamed_reading(columns)
        return view

    def pop(self, name: Name) -> tuple[Table, Column]:
        others = self._view({other: key for other, key in self.keys.items() if other != name})
        others.columns = tuple(others.keys)
        return others, self.column(name)

    def column(self, name: Name) -> Column:
        column = self._values.get(name)
        if column is None:
            raw = self._raw_column(name)
            column = raw.clock_times(self.reading.zones.get(name)) if isinstance(raw, Instants) else raw
            if cell_format := self.reading.formats.get(name):
                column = cell_format.read(column, name)
            self._values[name] = column
        return column

    def find_types(self, columns: Iterable[Name]) -> dict[Name, ColumnType]:
        head = self.take(slice(0, 64)) if self.n_rows > 8192 else self  # a small table keeps what it reads

        def find_type(name: Name) -> ColumnType:
            if (cell_format := self.reading.formats.get(name)) and cell_format.type != "string":
                return cell_format.type
            try:
                kind = column_type(head.column(name))
                is_unsure = kind == "empty" or (kind != "string" and isinstance(head.column(name), Cells))
                return column_type(self.column(name)) if is_unsure else kind
            except ValueError as error:
                raise_with_column(name, error)

        return {name: kind for name in columns if (kind := find_type(name)) != "number"}

    def find_zones(self, types: Mapping[Name, ColumnType]) -> dict[Name, str]:
        return {name: zone for name, kind in types.items() if kind == "date" and (zone := self._zone(name))}

    def _zone(self, name: Name) -> str | None:
        """Return the zone that a column of times comes with, if any."""
        if isinstance(raw := self._raw_column(name), Instants):
            return raw.zone
        column = self.column(name)
        try:
            return common_zone(map(zone_of, column.values)) if isinstance(column, Cells) else None
        except ValueError as error:
            raise_with_column(name, error)

    def _raw_column(self, name: Name) -> RawColumn:
        """Return a column as its adapter gives it, before its format and zone are applied."""
        column = self._cache.get(name)
        if column is None:
            # Numbering strings is most of the work, so a sample or a chunk shares that with the whole.
            least_share = 2 / 3 if isinstance(self._rows, slice) else 1 / 4  # chunks are read in threads
            if (whole := self._whole) and (name in whole._cache or self.n_rows > least_share * whole.n_rows):
                column = take_rows(whole._raw_column(name), self._rows)
            else:
                column = self._read(self.keys[name], self._rows)
            self._cache[name] = column
        return column

    def numbers(self, columns: Names) -> Array:
        stacked, types, zones = np.empty((len(columns), self.n_rows)), self.types, self.reading.zones
        for position, name in enumerate(columns):
            try:
                stacked[position] = as_numbers(self.column(name), types.get(name, "number"), zones.get(name))
            except ValueError as error:
                raise_with_column(name, error)
        return stacked.T

    def _count_chunks(self, cost: int) -> int:
        """Return how many chunks to cut the rows into, given the `cost` of scoring one row, in steps."""
        # Each column of each chunk has a fixed price, so frames take long chunks.
        longest = min(max(2**23 // (len(self.columns) + 1), 2048), 2**16)
        most = max(1 + (self.n_rows > 4096 or cost > 200 * len(self.columns)), -(-self.n_rows // longest))
        return min(super()._count_chunks(cost + 4 * len(self.columns)), most)


def check_name[Given](parameter: str, name: Given) -> Given:
    """Return a parameter's value if it is None or could name a column, and otherwise refuse it."""
    if not isinstance(name, str | int | np.integer | None):
        raise ValueError(f"{parameter} must be the name of a column of X, not {type(name).__name__}.")
    return name
