"""Find the distinct values of categorical columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tallybayes.data.columns import Cells, as_cells, as_numbers
from tallybayes.data.tables import Name, Names, Table, blame
from tallybayes.data.values import ColumnType, to_text, type_of
from tallybayes.kernels.coding import mark_whole_numbers
from tallybayes.kernels.jit import Array

EXACT = 2**53  # floats tell whole numbers apart below this


def find_levels(tables: Sequence[Table], columns: Names) -> list[list[Any]]:
    """Each column's values over all the tables, sorted: strings if its stored type says so, else numbers."""
    types = tables[0].types
    numeric = tuple(name for name in columns if types.get(name) != "string")
    found = dict(zip(numeric, _numbers(tables, columns if len(numeric) == len(columns) else numeric), strict=True))
    for name in columns:
        if name not in found:
            found[name] = _strings(tables, name)
        elif types.get(name) == "boolean":
            found[name] = [bool(level) if level in (0, 1) else level for level in found[name]]
    return [found[name] for name in columns]


def _strings(tables: Sequence[Table], name: Name) -> list[Any]:
    levels: set[Any] = set()
    try:
        for table in tables:
            values = as_cells(table.column(name)).values
            levels.update(values if set(map(type, values)) <= {str, type(None)} else map(to_text, values))
    except ValueError as error:
        blame(name, error)
    return sorted(levels - {None, ""})


def _numbers(tables: Sequence[Table], columns: Names) -> list[list[Any]]:
    if not columns:
        return []
    quick = small_whole_numbers(tables, columns)
    return [_any_numbers(tables, name) if own is None else own for name, own in zip(columns, quick, strict=True)]


def small_whole_numbers(tables: Sequence[Table], columns: Names) -> list[list[int] | None]:
    """Each column's values, in one quick pass; None for a column that holds other numbers."""
    seen = np.zeros((len(columns), 1024 if len(columns) <= 4096 else 32), bool)
    for table in tables:
        mark_whole_numbers(table.numbers(columns), seen)
    return [None if marks[-1] else marks.nonzero()[0].tolist() for marks in seen]


def _any_numbers(tables: Sequence[Table], name: Name) -> list[Any]:
    kind = tables[0].types.get(name, "number")
    distinct = np.unique(np.concatenate([np.unique(_exact(table, name, kind)) for table in tables]))
    levels = distinct[distinct == distinct].tolist()
    if levels and (levels[0] == -np.inf or levels[-1] == np.inf):
        raise infinity_in(name)
    return [int(level) if level == int(level) else level for level in levels]


def _exact(table: Table, name: Name, kind: ColumnType) -> Array:
    """Like `as_numbers`, but long integers, such as account numbers, keep every digit."""
    column = table.column(name)
    numbers = as_numbers(column, kind)
    if isinstance(column, Cells) and (np.abs(numbers) >= EXACT).any():
        return np.array([value for value in column.values if type_of(value) == "number"], object)
    return numbers


def infinity_in(name: Name) -> ValueError:
    return ValueError(f"Infinity is not a usable value; use NaN for a missing one: column {name!r} holds inf.")
