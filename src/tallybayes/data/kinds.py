"""Decide what each column of a raw table is."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tallybayes.data.columns import Cells, as_cells
from tallybayes.data.labelled import Labelled
from tallybayes.data.tables import Name, blame
from tallybayes.data.values import ColumnType, to_days, to_number, to_text

FEW_VALUES = 10

_ISO_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d")
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(index|row_?(no|num|number)|unnamed: 0)$)|[a-z]I[Dd]$|编号|序号"
)


def spelled_type(data: Labelled, name: Name) -> ColumnType:
    """What a column of strings spells: ISO dates, decimal numbers, or just strings.

    Whole numbers stay strings: they may be codes.
    """
    values = as_cells(data.table.column(name)).values
    try:
        texts = filter(None, map(to_text, values))
        first = next(texts, "")
    except ValueError as error:
        blame(name, error)
    if _ISO_DATE.match(first) and _all_convert(to_days, values):
        return "date"
    if _all_convert(to_number, values) and not all(to_number(text).is_integer() for text in (first, *texts) if text):
        return "number"
    return "string"


def _all_convert(convert: Callable[[Any], float], values: list[Any]) -> bool:
    try:
        return all(abs(convert(value)) != np.inf for value in values)
    except ValueError:
        return False


def infer_kind(data: Labelled, name: Name, numeric: str) -> str:
    """The kind of a column, judged on a sample. A row of weight 2 counts as two rows."""
    kind = data.table.types.get(name, "number")
    if kind in ("empty", "date", "boolean"):
        return {"empty": "ignore", "date": "date", "boolean": "categorical"}[kind]
    repeats = np.maximum(data.weights, 1)
    named_as_id = isinstance(name, str) and _ID_NAME.search(name) is not None
    if kind == "string":
        return _kind_of_strings(as_cells(data.table.column(name)), name, repeats, named_as_id)
    numbers = data.table.numbers((name,))[:, 0]
    head = np.unique(numbers[:256])
    if len(head) > FEW_VALUES + 1 and (head != np.round(head))[:-1].any():
        return numeric
    known = numbers == numbers
    values, rows = np.unique(numbers[known]).astype(np.float64), repeats[known].sum()
    if not len(values):
        return "ignore" if data.is_whole else numeric
    if (values == np.round(values)).all():
        if named_as_id:
            return "ignore" if _nearly_unique(len(values), rows) else "categorical"
        # Measured whole numbers would repeat by chance this often; serial numbers do not.
        by_chance = rows**2 / (2 * (values[-1] - values[0] + 1))
        if by_chance >= 10 and rows - len(values) <= min(by_chance, rows) / 20 and len(data.table.columns) > 1:
            return "ignore"
    return "categorical" if len(values) <= min(FEW_VALUES, rows**0.5) else numeric


def _kind_of_strings(cells: Cells, name: Name, repeats: Any, named_as_id: bool) -> str:
    try:
        texts = list(map(to_text, cells.values))
    except ValueError as error:
        blame(name, error)
    rows = repeats[cells.spread(np.array([text is not None for text in texts]))].sum()
    distinct = len(set(texts) - {None})
    return "ignore" if _nearly_unique(distinct, rows) and (named_as_id or rows >= 10) else "categorical"


def _nearly_unique(distinct: int, rows: float) -> bool:
    return distinct > 0.95 * rows
