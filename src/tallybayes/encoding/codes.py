"""The input that reads columns as codes: 0 for a missing or unseen value, then 1, 2, ..."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.features import Bins, Calendar, Categories, Feature, Pooled, fixed_levels
from tallybayes.encoding.levels import find_levels, infinity_in
from tallybayes.kernels.coding import code_numbers
from tallybayes.tables.cell import EXACT, to_text, type_of
from tallybayes.tables.column import as_cells
from tallybayes.tables.table import Name, Table, compact, raise_with_column
from tallybayes.tallies.counts import Levels, n_codes

_DIRECT_REACH = 1024  # whole numbers below this are looked up, not searched for


class _Index(dict[Any, int]):
    """Codes by value. A value of another type is tried again as text, so 7 finds "7"."""

    def __missing__(self, value: Any) -> int:
        return 0 if type(value) is str else self.get(to_text(value), 0)


class Codes:
    def __init__(self, features: Sequence[Feature], levels: Sequence[Levels]) -> None:
        self.features = features
        self.levels = levels
        self.sizes = [n_codes(each) for each in levels]
        self._by_value: list[tuple[int, Name, _Index]] = []
        self._by_date: list[tuple[int, Calendar]] = []
        self._pooled: list[tuple[int, int, Array]] = []
        by_number: list[tuple[int, Bins | Categories, Any]] = []
        for row, (feature, own) in enumerate(zip(features, levels, strict=True)):
            if fixed_levels(feature) != (own if isinstance(own, int) else None):
                raise ValueError("The levels do not fit their features.")
            if isinstance(feature, Calendar):
                self._by_date.append((row, feature))
            elif isinstance(feature, Pooled):
                self._pooled.append((row, *self.pooling(feature)))
            elif isinstance(feature, Bins):
                by_number.append((row, feature, feature.edges))
            elif isinstance(own, list):
                values = own[:-1] if feature.codes_missing else own
                if values and not isinstance(values[0], str) and values[0] > -EXACT and values[-1] < EXACT:
                    by_number.append((row, feature, values))
                else:
                    index = _Index(zip(own, range(1, len(own) + 1), strict=True))
                    index[""] = index.get(None, 0)
                    self._by_value.append((row, feature.column, index))
        self._compile(by_number)

    @classmethod
    def seen_in(cls, features: Sequence[Feature], tables: Sequence[Table]) -> "Codes":
        columns = compact([feature.column for feature in features if isinstance(feature, Categories)])
        found = iter(find_levels(tables, columns))
        levels = [
            next(found) + [None] * feature.codes_missing
            if isinstance(feature, Categories)
            else fixed_levels(feature) or 0
            for feature in features
        ]
        return cls(features, levels)

    def pooling(self, feature: Pooled) -> tuple[int, Array]:
        """The row of the column's categories, and the pooled code for each of their codes."""
        row, levels = next(
            (row, levels)
            for row, (other, levels) in enumerate(zip(self.features, self.levels, strict=True))
            if other.column == feature.column and isinstance(levels, list)
        )
        groups = {value: code for code, group in enumerate(feature.groups, 1) for value in group}
        return row, np.array([0, *(groups.get(level, len(feature.groups) + 1) for level in levels)], np.int32)

    def _compile(self, by_number: list[tuple[int, Bins | Categories, Any]]) -> None:
        """Lay out the rules of `code_numbers`."""
        positions: dict[Name, int] = {}
        rules = []
        keys: list[float] = []
        direct: list[int] = []
        for row, feature, own in by_number:
            position = positions.setdefault(feature.column, len(positions))
            is_small = isinstance(own, list) and own[0] >= 0 and own[-1] < _DIRECT_REACH
            reach = int(own[-1]) + 1 if is_small and all(level == int(level) for level in own) else 0
            missing = (self.sizes[row] - 1) * feature.codes_missing
            rules.append((row, position, len(keys), len(own), isinstance(feature, Bins), len(direct), reach, missing))
            keys.extend(own)
            direct.extend([0] * reach)
            for code, level in enumerate(own if reach else (), 1):
                direct[int(level) - reach] = code
        self._numeric = compact(list(positions))
        self._rules = np.array(rules, np.int64), np.array(keys, np.float64), np.array(direct, np.int32)

    def read(self, table: Table) -> Array:
        codes = table.memo.get(self)
        if codes is None:
            codes = table.memo[self] = self.encode(table)
        return codes

    def encode(self, table: Table) -> Array:
        """Features by rows."""
        codes = np.empty((len(self.sizes), table.n_rows), np.int32)
        if self._numeric:
            infinite = code_numbers(table.numbers(self._numeric), *self._rules, codes)
            if infinite >= 0:
                raise infinity_in(self._numeric[infinite])
        for row, feature in self._by_date:
            codes[row] = feature.codes(table.numbers((feature.column,))[:, 0])
        for row, name, index in self._by_value:
            cells = as_cells(table.column(name))
            try:
                codes[row] = cells.map(index.__getitem__, np.int32)
            except TypeError:  # a value without a hash
                _refuse_odd_value(name, cells.values)
        for row, source, pooled in self._pooled:
            codes[row] = pooled.take(codes[source])
        return codes


def _refuse_odd_value(name: Name, values: list[Any]) -> None:
    try:
        for value in values:
            type_of(value)
    except ValueError as error:
        raise_with_column(name, error)
