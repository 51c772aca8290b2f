"""Decide what each column of a raw table is."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.levels import small_whole_numbers
from tallybayes.encoding.text.characters import UNSPACED_SCRIPTS
from tallybayes.schema.schema import types_of
from tallybayes.tables.cell import EXACT, GAPS, ColumnType, to_days, to_number, to_text
from tallybayes.tables.column import Cells, as_cells, distinct_numbers
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name, compact, raise_with_column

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
        texts = (text for text in map(to_text, values) if text and text.strip() not in GAPS)
        first = next(texts, "")
    except ValueError as error:
        raise_with_column(name, error)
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


def infer_kinds(data: Labelled, names: list[Name], numeric: str) -> dict[Name, str]:
    """The kinds of some columns, judged on a sample. A row of weight 2 counts as two rows."""
    repeats, types = np.maximum(data.weights, 1), data.table.types
    kinds = _obvious_kinds(data, [name for name in names if name not in types or types[name] == "number"], numeric)
    for name in names:
        if (kind := types.get(name, "number")) == "string":
            kinds[name] = _kind_of_strings(as_cells(data.table.column(name)), name, repeats)
        elif kind != "number":
            kinds[name] = {"empty": "ignore", "date": "date", "boolean": "categorical"}[kind]
        elif name not in kinds:
            kinds[name] = _kind_of_numbers(data, name, repeats, numeric)
    return kinds


def _obvious_kinds(data: Labelled, names: list[Name], numeric: str) -> dict[Name, str]:
    """What `_kind_of_numbers` would say of most columns, from their first rows and one pass over the rest."""
    if not names:
        return {}
    head = np.sort(data.table.take(slice(0, 256)).numbers(compact(names)).astype(np.float64), axis=0)
    n_known, n_distinct = (head == head).sum(axis=0), 1 + (head[1:] > head[:-1]).sum(axis=0)
    is_measured = (n_distinct > FEW_VALUES) & (head > np.floor(head)).any(axis=0)
    kinds = {names[j]: numeric for j in np.flatnonzero(is_measured)}
    if few := [names[j] for j in np.flatnonzero((n_distinct <= FEW_VALUES) & (n_known >= FEW_VALUES**2))]:
        for name, levels in zip(few, small_whole_numbers([data.table], compact(few)), strict=True):
            if levels and len(levels) <= FEW_VALUES:
                kinds[name] = "categorical"
    return kinds


def _kind_of_numbers(data: Labelled, name: Name, repeats: Array, numeric: str) -> str:
    numbers = data.table.numbers((name,))[:, 0]
    known = numbers == numbers
    values, rows = np.unique(numbers[known].astype(np.float64)), repeats[known].sum()
    if not len(values):
        return "ignore" if data.is_whole else numeric
    if (values == np.round(values)).all():
        if max(-values[0], values[-1]) >= EXACT:  # as floats, neighbours would seem to repeat
            values = distinct_numbers(data.table.column(name), "number").astype(object)
        if _is_named_as_id(name):
            return "ignore" if _nearly_unique(len(values), rows) else "categorical"
        # Measured whole numbers would repeat by chance this often; serial numbers do not.
        by_chance = rows**2 / (2 * (values[-1] - values[0] + 1)) if len(values) > 1 else 0
        if by_chance >= 10 and rows - len(values) <= min(by_chance, rows) / 20 and len(data.table.columns) > 1:
            return "ignore"
    return "categorical" if len(values) <= min(FEW_VALUES, rows**0.5) else numeric


def _is_named_as_id(name: Name) -> bool:
    return isinstance(name, str) and _ID_NAME.search(name) is not None


def _kind_of_strings(cells: Cells, name: Name, repeats: Array) -> str:
    texts = _texts(cells, name)
    rows = repeats[cells.spread(np.fromiter(map(bool, texts), bool, len(texts)))].sum()
    distinct = set(texts) - {None, ""}
    length = _typical_length(texts)
    if length >= 2 and not _is_named_as_id(name) and (len(distinct) > rows / 2 or (length >= 4 and len(distinct) > 20)):
        return "text"
    return "ignore" if _nearly_unique(len(distinct), rows) and (rows >= 10 or _is_named_as_id(name)) else "categorical"


def _texts(cells: Cells, name: Name) -> list[Any]:
    try:
        return cells.values if set(map(type, cells.values)) <= {str, type(None)} else list(map(to_text, cells.values))
    except ValueError as error:
        raise_with_column(name, error)


def _typical_length(texts: list[Any]) -> float:
    """In words, where three characters of a script without spaces count as one."""
    some = [text[:1000] for text in filter(None, texts[:: len(texts) // 200 + 1])] or list(filter(None, texts))[:200]
    return sum(len(text.split()) + len(UNSPACED_SCRIPTS.findall(text)) // 3 for text in some) / max(len(some), 1)


def text_columns(data: Labelled, names: list[Name], *, at_least_one: bool) -> list[Name]:
    """Which of these columns hold free text; failing that, if one is needed, the strings with the most words."""
    types = types_of(data.table, names)
    strings = [name for name in names if types.get(name) in ("string", "empty")]
    if at_least_one and not strings:
        raise ValueError("X has no text. Pass documents as strings; for word counts, use MultinomialNB.")
    if at_least_one and len(strings) == 1:
        return strings
    sample = data.planning_sample
    cells = {name: as_cells(sample.table.column(name)) for name in strings}
    found = [name for name in strings if _kind_of_strings(cells[name], name, np.maximum(sample.weights, 1)) == "text"]
    if found or not at_least_one:
        return found
    return [
        max(sorted(strings), key=lambda name: (not _is_named_as_id(name), _typical_length(_texts(cells[name], name))))
    ]


def _nearly_unique(distinct: int, rows: float) -> bool:
    return distinct > 0.95 * rows
