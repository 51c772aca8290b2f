"""Turn a table's columns and their projections into the codes of features."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.encoding.aliases import alias_key, codes_by_alias
from tallybayes.encoding.features import AnyFeature, Bins, Calendar, Categories, Pooled, Projected, Projection
from tallybayes.encoding.levels import find_levels, infinity_error
from tallybayes.encoding.projection_kernels import project
from tallybayes.kernels.coding import code_numbers
from tallybayes.tables.cell import EXACT, to_exact_number, to_text
from tallybayes.tables.column import as_cells
from tallybayes.tables.labelled import read_texts
from tallybayes.tables.table import Name, Names, Table, compact, raise_with_column
from tallybayes.tallies.counts import Levels, codes_by_value, n_codes

_DIRECT_REACH = 1024  # whole numbers below this are looked up, not searched for


class Projector:
    """Several projections, laid out for the kernel."""

    def __init__(self, projections: Sequence[Projection]) -> None:
        self.columns = compact(sorted({name for projection in projections for name in projection.columns}))
        positions = {name: position for position, name in enumerate(self.columns)}
        self._places = np.array([positions[name] for each in projections for name in each.columns], np.int64)
        self._bounds = np.cumsum([0, *(len(each.columns) for each in projections)])
        parts = [np.array([each.lows, each.highs, each.centres, each.slopes, each.shares]).T for each in projections]
        self._parts = np.concatenate(parts).copy()  # in C order
        self._max_missing = np.array([each.max_missing for each in projections])
        if len(self._parts) != len(self._places):
            raise ValueError("A projection does not fit its columns.")

    def values(self, table: Table) -> Array:
        """Return a matrix of rows by projections, with NaN where a projection is missing."""
        by_column = np.ascontiguousarray(table.numbers(self.columns).T, np.float64)
        if np.isinf(by_column).any():
            raise infinity_error(self.columns[int(np.isinf(by_column).any(axis=1).argmax())])
        values = np.empty((len(self._max_missing), table.n_rows))
        project(by_column, self._places, self._parts, self._bounds, self._max_missing, values)
        return values.T


class _Index(dict[Any, int]):
    """A map from values to codes. A value that is absent is tried as text, then as an alias, and else gets 0."""

    @cached_property
    def _by_alias(self) -> dict[str, int]:
        return codes_by_alias([level for level in self if level])

    def __missing__(self, value: Any) -> int:
        text = to_text(value)
        return self.get(text) or (self._by_alias.get(alias_key(text), 0) if text else 0)


class _LongIndex(dict[Any, int]):
    """A map from numbers to codes, where some levels are whole numbers too long for a float."""

    def __init__(self, codes: dict[Any, int]) -> None:
        super().__init__(codes)
        self._rounded = {float(level) for level in codes if level is not None and float(level) != level}

    def code(self, value: Any) -> int:
        """Return a value's code, or 0 if it is unseen. Refuse a float that may be a rounded level."""
        number = to_exact_number(value)
        if type(number) is float and number in self._rounded:
            raise ValueError(
                f"its categories are whole numbers too long for a float, and {number!r} has lost its last digits. "
                "Pass them as integers, such as pandas' Int64, or as strings"
            )
        return self.get(number if number == number else None, 0)


# A feature's row of codes, the feature, and its sorted edges or levels.
type _NumberFeature = tuple[int, Bins | Categories, Array | list[float]]


class Codes:
    """A coder that turns a table's columns into the codes of some features, given each feature's levels."""

    def __init__(self, features: Sequence[AnyFeature], levels: Sequence[Levels]) -> None:
        self.features = features
        self.levels = levels
        self.sizes = [n_codes(feature_levels) for feature_levels in levels]
        self._by_value: list[tuple[int, Name, Callable[[Any], int]]] = []
        self._by_date: list[tuple[int, Calendar]] = []
        self._recoded: list[tuple[int, int, Array]] = []  # a row of codes, the row it is made from, and the new codes
        by_number: list[_NumberFeature] = []
        projected: list[tuple[int, Projected]] = []
        for row, (feature, values) in enumerate(zip(features, levels, strict=True)):
            if _fixed_levels(feature) != (values if isinstance(values, int) else None):
                raise ValueError("The levels do not fit their features.")
            match feature:
                case Calendar():
                    self._by_date.append((row, feature))
                case Pooled():
                    self._recoded.append((row, *self.pooled_codes(feature)))
                case Projected():
                    projected.append((row, feature))
                case Bins():
                    by_number.append((row, feature, feature.edges))
                case Categories() if isinstance(values, list):
                    if keys := self._add_categories(row, feature, values):
                        by_number.append((row, feature, keys))
                case _:
                    raise ValueError(f"There is no way to code a feature of type {type(feature).__name__}.")
        self._numeric, self._number_rules = _number_rules(by_number)
        self._projector = None
        if projected:
            projections = dict.fromkeys(feature.projection for _, feature in projected)
            places = {projection: place for place, projection in enumerate(projections)}
            self._projector = Projector(list(places))
            by_projection = [(row, Bins(places[each.projection], each.edges), each.edges) for row, each in projected]
            _, self._projected_rules = _number_rules(by_projection)

    def _add_categories(self, row: int, feature: Categories, levels: list[Any]) -> list[Any]:
        """Prepare to code a categorical feature, and return the sorted numbers that the kernel must find.

        Strings and long integers are looked up in Python, and then the list is empty.
        """
        values = levels[:-1] if feature.codes_missing else levels
        if not values or isinstance(values[0], str):
            index = _Index(zip(levels, range(1, len(levels) + 1), strict=True))
            index[""] = index.get(None, 0)
            self._by_value.append((row, feature.column, index.__getitem__))
            return []
        if has_long_integers(values):
            self._by_value.append((row, feature.column, _LongIndex(codes_by_value(levels)).code))
            return []
        codes = codes_by_value(values)
        keys = sorted(codes)
        if len(keys) > len(values):  # some levels have float32 twins. Recode first, since pooling reads these codes
            self._recoded.insert(0, (row, row, np.array([0, *map(codes.get, keys), len(levels)], np.int32)))
        return keys

    @staticmethod
    def of(features: Sequence[AnyFeature], levels: Sequence[Levels]) -> Codes:
        """Return a coder, reusing a recent one, since the batches of a stream mostly have the same levels."""
        return _recent_codes(tuple(features), tuple(each if isinstance(each, int) else tuple(each) for each in levels))

    @classmethod
    def from_tables(cls, features: Sequence[AnyFeature], tables: Sequence[Table]) -> Codes:
        """Return a coder whose categories are the values in these tables."""
        memo = tables[0].memo if len(tables) == 1 else {}  # boosting asks again in each round
        if (key := (cls, tuple(features))) in memo:
            return memo[key]
        columns = compact([feature.column for feature in features if isinstance(feature, Categories)])
        found = iter(find_levels(tables, columns))
        levels: list[Levels] = []
        for feature in features:
            if isinstance(feature, Categories):
                levels.append([*next(found), None] if feature.codes_missing else next(found))
            else:
                levels.append(_fixed_levels(feature) or 0)
        memo[key] = cls.of(features, levels)
        return memo[key]

    def pooled_codes(self, feature: Pooled) -> tuple[int, Array]:
        """Return the row of the column's categories, and the pooled code for each of their codes."""
        row, levels = next(
            (row, levels)
            for row, (other, levels) in enumerate(zip(self.features, self.levels, strict=True))
            if isinstance(other, Categories) and other.column == feature.column and isinstance(levels, list)
        )
        groups = {value: code for code, group in enumerate(feature.groups, 1) for value in group}
        return row, np.array([0, *(groups.get(level, len(feature.groups) + 1) for level in levels)], np.int32)

    def read(self, table: Table) -> Array:
        """Encode a table, and leave the codes in its memo for other terms."""
        codes = table.memo[self] = self.encode(table)
        return codes

    def encode(self, table: Table) -> Array:
        """Return a matrix of codes, features by rows."""
        if (known := table.memo.get(self)) is not None:
            return known
        codes = np.empty((len(self.sizes), table.n_rows), np.int32)
        if self._numeric:
            infinite = code_numbers(table.numbers(self._numeric), *self._number_rules, codes)
            if infinite >= 0:
                raise infinity_error(self._numeric[infinite])
        if self._projector:
            code_numbers(self._projector.values(table), *self._projected_rules, codes)
        for row, feature in self._by_date:
            codes[row] = feature.codes(table.numbers((feature.column,))[:, 0])
        for row, name, code in self._by_value:
            cells = as_cells(table.column(name))
            try:
                codes[row] = cells.map(code, np.int32)
            except ValueError as error:
                raise_with_column(name, error)
            except TypeError:  # a value without a hash, such as a list
                read_texts(table, name)  # refuses it, and names the column
                raise
        for row, source, new_codes in self._recoded:
            codes[row] = new_codes.take(codes[source])
        return codes


@lru_cache(16)
def _recent_codes(features: tuple[AnyFeature, ...], levels: tuple[tuple[Any, ...] | int, ...]) -> Codes:
    return Codes(features, [each if isinstance(each, int) else list(each) for each in levels])


def _number_rules(by_number: Sequence[_NumberFeature]) -> tuple[Names, tuple[Array, Array, Array]]:
    """Return the columns that `code_numbers` must read, and its arguments `rules`, `keys` and `direct`."""
    positions: dict[Name, int] = {}
    rules = []
    keys: list[float] = []
    direct: list[int] = []
    for row, feature, sorted_keys in by_number:
        position = positions.setdefault(feature.column, len(positions))
        is_small = isinstance(sorted_keys, list) and sorted_keys[0] >= 0 and sorted_keys[-1] < _DIRECT_REACH
        reach = int(sorted_keys[-1]) + 1 if is_small and all(level == int(level) for level in sorted_keys) else 0
        is_binned = isinstance(feature, Bins)
        missing = len(sorted_keys) + 1 + is_binned if feature.codes_missing else 0
        rules.append((row, position, len(keys), len(sorted_keys), is_binned, len(direct), reach, missing))
        keys.extend(sorted_keys)
        direct.extend([0] * reach)
        for code, level in enumerate(sorted_keys if reach else (), 1):
            direct[int(level) - reach] = code  # counted from the end
    return compact(list(positions)), (np.array(rules, np.int64), np.array(keys, np.float64), np.array(direct, np.int32))


def has_long_integers(levels: list[Any]) -> bool:
    """Say whether any of these sorted levels is too large for a float to tell from its neighbours."""
    return bool(levels) and not isinstance(levels[0], str) and max(-levels[0], levels[-1]) >= EXACT


def _fixed_levels(feature: AnyFeature) -> int | None:
    """Return a feature's number of levels, or None if the data decides it."""
    match feature:
        case Pooled():
            return len(feature.groups) + 1
        case Bins() | Projected():
            return len(feature.edges) + 1 + feature.codes_missing
        case Calendar():
            return feature.length
    return None
