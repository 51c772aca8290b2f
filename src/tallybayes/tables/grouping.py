"""Read the columns that say which rows belong together, and which come later."""

import re
from functools import partial
from typing import Any

import numpy as np

from tallybayes.arrays import Array
from tallybayes.tables.cell import to_text
from tallybayes.tables.column import as_cells
from tallybayes.tables.table import Name, Table, raise_with_column

_PERIOD = re.compile(r"(\d{4})[-/. ]?[QWMqwm]?(\d{1,2})")


def group_numbers(table: Table, name: Name | None) -> Array | None:
    """Each row's group, from 0 in order of appearance, or None if there is one. An empty cell is a group of its own."""
    if name is None:
        return None
    cells, index = as_cells(table.column(name)), {None: 0, "": 0}
    try:
        numbers = cells.map(lambda value: index.setdefault(to_text(value), len(index)), np.int64)
    except ValueError as error:
        raise_with_column(name, error)
    is_alone = numbers == 0
    numbers[is_alone] = -1 - np.arange(is_alone.sum())
    _, firsts, places = np.unique(numbers, return_index=True, return_inverse=True)
    if len(firsts) < 2:
        return None
    return np.argsort(np.argsort(firsts))[places]


def time_numbers(table: Table, name: Name | None) -> Array | None:
    """Numbers that rise with each row's time, or NaN. None if no row is later than another."""
    if name is None:
        return None
    if table.types.get(name) == "string":
        times = as_cells(table.column(name)).map(partial(_period_number, name), np.float64)
    else:
        times = table.numbers((name,))[:, 0].astype(np.float64)
    return times if np.fmin.reduce(times) < np.fmax.reduce(times) else None


def _period_number(name: Name, cell: Any) -> float:
    if not (text := to_text(cell)):
        return np.nan
    if not (period := _PERIOD.fullmatch(text.strip())):
        raise ValueError(
            f"Column {name!r} holds text, such as {text!r}, so it cannot order the rows in time. "
            "Give it dates, numbers, or periods such as 2024-07 and 2024-Q3."
        )
    return 100 * int(period[1]) + int(period[2])
