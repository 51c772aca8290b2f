"""Decide what each column of a raw table is."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.encoding.levels import are_periods, small_whole_numbers
from tallybayes.encoding.text.tokenizer import UNSPACED_SCRIPTS
from tallybayes.tables.cell import EXACT, ColumnType, to_text
from tallybayes.tables.column import Cells, as_cells, distinct_numbers
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name, compact, raise_with_column

FEW_VALUES = 10
_NOT_NUMBERS: dict[str, ColumnType] = {"ignore": "string", "text": "string", "date": "date"}
_ANY_TYPE = ("categorical", "bernoulli")

_KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|serial)$|^id[\W_]|^(key|index)$)|[a-z]I[Dd]$|编号|序号")
_CODE_NAME = re.compile(r"(?i:[\W_](number|no|nr|code)|^(zip|postcode|code))$|[a-z](Number|No|Nr|Code)$")
_NUMBERED_NAME = re.compile(r"(?i:[\W_](number|no|nr)\.?|^(no\.?|nr\.?|#))$|[a-z](Number|No|Nr)$")
_ROW_NAME = re.compile(r"(?i)row[ _.]?(no|num|number|names?)|unnamed: 0(\.\d+)?|__index_level_\d+__")
_MEASURE_NAME = re.compile(
    r"(?i)(^|[\W_])(rank|score|percentile|position|place|age|year|month|week|day|doy|hour|time)(s|ing)?($|[\W_])"
)
_HEADING_NAME = re.compile(r"(?i)(^|[\W_])(subject|title|headline|summary)($|[\W_])")
_ROWS_TO_SEE_NUMBERING = 20
_ROWS_TO_SEE_REPEATS = 10
_REPEATS_TO_MISS = 10  # where so many are expected, chance gives none once in 20,000 times


class Ignored(str):
    """The kind "ignore", with the `reason` for it."""

    reason: str

    def __new__(cls, reason: str) -> Ignored:
        kind = super().__new__(cls, "ignore")
        kind.reason = reason
        return kind

    def __getnewargs__(self) -> tuple[str]:
        return (self.reason,)

    def __repr__(self) -> str:
        return f"'ignore' ({self.reason})"


IGNORED_AS_GROUPS = Ignored("it names the groups")
IGNORED_AS_UNIQUE = Ignored("nearly every row has a value of its own")
_EMPTY, _KEY = Ignored("empty"), Ignored("named like a key, and nearly unique")


def type_of_kind(kind: str | None) -> ColumnType | None:
    """Return the type that a kind reads, or None if the cells decide. Any kind that a user registers reads numbers."""
    return None if not kind or kind in _ANY_TYPE else _NOT_NUMBERS.get(kind, "number")


def reasons_of(kinds: Mapping[Name, str]) -> dict[Name, str]:
    """Return the reason for each column that is ignored with one."""
    return {name: kind.reason for name, kind in kinds.items() if isinstance(kind, Ignored)}


def infer_kinds(data: Labelled, names: list[Name], numeric: str) -> dict[Name, str]:
    """Infer the kinds of these columns from a sample. `numeric` is the kind for measurements.

    A row of weight 2 counts as two rows.
    """
    repeats, types = np.maximum(data.weights, 1), data.table.types
    kinds = _obvious_kinds(data, [name for name in names if name not in types or types[name] == "number"], numeric)
    for name in names:
        if _ROW_NAME.fullmatch(str(name)):
            kinds[name] = Ignored("the index of a saved frame")
        elif (kind := types.get(name, "number")) == "string":
            kinds[name] = _kind_of_strings(data, name)
        elif kind != "number":
            kinds[name] = {"empty": _EMPTY, "date": "date", "boolean": "categorical"}[kind]
        elif name not in kinds:
            kinds[name] = _kind_of_numbers(data, name, repeats, numeric)
    return kinds


def _obvious_kinds(data: Labelled, names: list[Name], numeric: str) -> dict[Name, str]:
    """Return the kinds of the numeric columns that plainly hold measurements or a few whole numbers.

    This is a shortcut for `_kind_of_numbers`, from the first rows and one pass over the rest.
    """
    if not names:
        return {}
    head = np.sort(data.table.take(slice(0, 256)).numbers(compact(names)).astype(np.float64), axis=0)
    n_known, n_distinct = (~np.isnan(head)).sum(axis=0), 1 + (head[1:] > head[:-1]).sum(axis=0)
    is_measured = (n_distinct > FEW_VALUES) & (head > np.floor(head)).any(axis=0)
    kinds = {names[j]: numeric for j in np.flatnonzero(is_measured)}
    if few := [names[j] for j in np.flatnonzero((n_distinct <= FEW_VALUES) & (n_known >= FEW_VALUES**2))]:
        for name, levels in zip(few, small_whole_numbers([data.table], compact(few)), strict=True):
            if levels and len(levels) <= FEW_VALUES:
                kinds[name] = _kind_of_few_numbers(name, data, levels)
    return kinds


def _kind_of_numbers(data: Labelled, name: Name, repeats: Array, numeric: str) -> str:
    """Return the kind of a numeric column: ignored if it names the rows, discrete if it has few values.

    Otherwise it is `numeric`. `repeats` says how many rows each row counts as.
    """
    numbers = data.table.numbers((name,))[:, 0]
    known = numbers == numbers
    values, rows = np.unique(numbers[known].astype(np.float64)), repeats[known].sum()
    if not len(values):
        return _EMPTY if data.is_whole else numeric
    if (values == np.round(values)).all():
        if max(-values[0], values[-1]) >= EXACT:  # as floats, neighbours would seem to repeat
            values = distinct_numbers(data.table.column(name), "number").astype(object)
        if _is_named_as_key(name, data):
            return _KEY if _is_nearly_unique(len(values), rows) else "categorical"
        if _NUMBERED_NAME.search(str(name)) and len(values) == rows >= _ROWS_TO_SEE_NUMBERING:
            return _KEY
        if _is_row_number(data, name, numbers) or _is_serial(data, name, values, known.sum()):
            return Ignored("a row number")
    elif rows < _ROWS_TO_SEE_REPEATS:
        return numeric
    if rows <= 1 or len(values) > min(FEW_VALUES, rows**0.5):
        return numeric
    return "categorical" if max(-values[0], values[-1]) >= EXACT else _kind_of_few_numbers(name, data, values.tolist())


def _kind_of_few_numbers(name: Name, data: Labelled, values: list[Any]) -> str:
    """Return "ordinal" for a column of a few numbers, or "categorical" if they are codes or periods.

    Codes have no order. Periods have one, but a later period must not inherit the quirks of the last.
    """
    is_code = _is_named_as_key(name, data) or is_named_as_code(name)
    return "categorical" if is_code or are_periods(values) else "ordinal"


def _is_named_as_key(name: Name, data: Labelled) -> bool:
    """Say whether a column's name suggests that it identifies the rows, such as id or CustomerID."""
    if name == "column_1":  # a blank heading beside real ones, as pandas and R write over row names
        return not all(str(other).startswith("column_") for other in data.table.columns)
    return isinstance(name, str) and _KEY_NAME.search(name) is not None


def is_named_as_code(name: Name) -> bool:
    """Say whether a column's name ends as those of numbered things do, such as RepNumber or zip_code."""
    return isinstance(name, str) and _CODE_NAME.search(name) is not None


def _is_row_number(data: Labelled, name: Name, numbers: Array) -> bool:
    """Say whether whole numbers count the rows up or down, some of which may have been left out."""
    if len(numbers) < _ROWS_TO_SEE_NUMBERING or _is_measured(data, name):
        return False
    numbers = numbers if numbers[0] < numbers[-1] else numbers[::-1]
    steps = np.diff(numbers.astype(np.float64))
    # A measurement that often rose by just 1 would about as often not rise at all.
    is_dense = steps.mean() <= 2 or (steps == 1).sum() >= _ROWS_TO_SEE_NUMBERING
    if not (steps > 0).all() or (data.is_whole and not is_dense):
        return False
    return bool(0 <= numbers[0] <= 5 * steps.mean() or (data.is_whole and not _are_years(numbers)))


def _is_serial(data: Labelled, name: Name, values: Array, n_rows: int) -> bool:
    """Say whether sorted whole numbers were handed out in turn, whatever the order of their rows.

    As in the birthday problem, n measurements within a range r would have at least about n² / 2r equal pairs.
    """
    if len(values) < n_rows or _is_measured(data, name) or _are_years(values):
        return False
    return n_rows**2 / (2 * float(values[-1] - values[0] + 1)) >= _REPEATS_TO_MISS


def _is_measured(data: Labelled, name: Name) -> bool:
    """Say whether a column is named like a measurement or is the only one, so that it does not just number the rows."""
    return len(data.table.columns) == 1 or _MEASURE_NAME.search(str(name)) is not None


def _are_years(rising: Array) -> bool:
    return bool(rising[0] >= 1500 and rising[-1] <= 2200)


def _kind_of_strings(data: Labelled, name: Name) -> str:
    """Return the kind of a column of strings: text, categorical, or ignored if nearly all differ."""
    cells = as_cells(data.table.column(name))
    texts, is_key = _strings(cells, name), _is_named_as_key(name, data)
    repeats = data.weights if data.given_weights is None else np.maximum(data.weights, 1)
    rows = (repeats if all(texts) else repeats * cells.spread(np.fromiter(map(bool, texts), bool, len(texts)))).sum()
    distinct = set(texts) - {None, ""}
    length = _typical_length(texts)
    if length >= 2 and not is_key and (len(distinct) > rows / 2 or (length >= 4 and len(distinct) > 20)):
        return "text"
    if is_key and _is_nearly_unique(len(distinct), rows):
        return _KEY
    return IGNORED_AS_UNIQUE if shows_a_key(len(distinct), rows) else "categorical"


def shows_a_key(n_distinct: int, n_rows: float) -> bool:
    """Say whether strings are nearly all different, in enough rows to tell."""
    return n_rows >= _ROWS_TO_SEE_REPEATS and _is_nearly_unique(n_distinct, n_rows)


def _strings(cells: Cells, name: Name) -> list[Any]:
    """Return a column's values as strings, with None for a missing one."""
    try:
        return cells.values if set(map(type, cells.values)) <= {str, type(None)} else list(map(to_text, cells.values))
    except ValueError as error:
        raise_with_column(name, error)


def _typical_length(texts: list[Any]) -> float:
    """Estimate the mean number of words in a text. Three characters of a script without spaces count as one."""
    some = [text[:1000] for text in filter(None, texts[:: len(texts) // 200 + 1])] or list(filter(None, texts))[:200]
    return sum(len(text.split()) + len(UNSPACED_SCRIPTS.findall(text)) // 3 for text in some) / max(len(some), 1)


def document_kinds(data: Labelled, names: list[Name], *, at_least_one: bool) -> dict[Name, str]:
    """Return the kind "text" for the columns that make up a document, and ignore the others.

    With `at_least_one`, the column with the longest strings is taken if none looks like text.
    """
    types = data.table.find_types(names)
    strings = [name for name in names if types.get(name) in ("string", "empty")]
    if at_least_one and not strings:
        raise ValueError("X has no text. Pass documents as strings; for word counts, use MultinomialNB.")
    if not (at_least_one and len(strings) == 1):
        sample = data.planning_sample
        found = [name for name in strings if _has_words(sample, name)]
        if not found and at_least_one:
            lengths = {name: _typical_length(_strings(as_cells(sample.table.column(name)), name)) for name in strings}
            found = [max(sorted(strings), key=lambda name: (not _is_named_as_key(name, data), lengths[name]))]
        strings = found
    return {name: "text" if name in strings else Ignored("not free text") for name in names}


def _has_words(sample: Labelled, name: Name) -> bool:
    """Say whether a column belongs in a document: free text, a heading such as a subject, or varied words."""
    if isinstance(name, int) or _HEADING_NAME.search(name) or _kind_of_strings(sample, name) == "text":
        return True
    texts = list(filter(None, _strings(as_cells(sample.table.column(name)), name)))
    has_letters = 2 * sum(any(map(str.isalpha, text)) for text in texts[:200]) > len(texts[:200])
    is_varied = len(set(texts)) > FEW_VALUES or _typical_length(texts) >= 3
    return has_letters and is_varied and not _is_named_as_key(name, sample)


def _is_nearly_unique(distinct: int, rows: float) -> bool:
    return distinct > 0.95 * rows
