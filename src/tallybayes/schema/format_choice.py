"""Choose how each column's text is read: infer it from a sample, or replay what a model has stored."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import time

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.schema import spellings
from tallybayes.schema.formats import CellFormat, ambiguous_cell, unreadable_cell, usual_format
from tallybayes.schema.options import FileOptions
from tallybayes.schema.schema import Schema
from tallybayes.schema.spellings import COMMA, ISO_DAY, POINT, Readings
from tallybayes.tables.cell import BOOLEAN_WORDS, GAPS, MARKERS, ColumnType, type_of
from tallybayes.tables.column import Cells, Column, column_type
from tallybayes.tables.table import Name, Table, raise_with_column

_CODE = re.compile(r"0[0-9]+|[0-9]{16,}")  # a leading zero, or more digits than a float holds
_DOTTED = re.compile(r"[0-9]{1,2}\.[0-9]{1,2}\.[0-9]{1,2}")
_DIGIT = re.compile(r"\d")
_PLAIN_NUMBER = re.compile(r"[0-9.eE+-]*[0-9.]|(?i:[+-]?inf(?:inity)?)")
_TEXT, _TEXT_WITH_NA = (CellFormat("text", tuple(sorted(markers))) for markers in (MARKERS, MARKERS - {"NA"}))
_PROBE = 64  # about how many values are tried before a column is read in full
_MOST_STRAY = 0.2  # with more of its cells unread, a column is text
_FEW_NUMBERS = 10  # beside a word, so few whole numbers are categories such as 1, 2 and 3+


@dataclass
class _Texts:
    """A summary of a column: how many rows have each string that is not a gap, and its cells of other types."""

    rows: dict[str, int]
    others: list[object]
    n_other_rows: int
    has_gaps: bool

    @classmethod
    def of(cls, cells: Cells, gaps: frozenset[str]) -> _Texts:
        counts = cells.spread(np.arange(len(cells.values)))
        texts = cls({}, [], 0, has_gaps=False)
        for value, count in zip(cells.values, np.bincount(counts).tolist(), strict=True):
            if not isinstance(value, str):
                if type_of(value) != "empty":
                    texts.others.append(value)
                    texts.n_other_rows += count
            elif (text := value.strip()) in gaps:
                texts.has_gaps = texts.has_gaps or bool(value)
            else:
                texts.rows[text] = texts.rows.get(text, 0) + count
        return texts


class FormatInference:
    """The inference of formats for one table, whose columns can settle each other's decimal mark.

    `is_typed` says that the table could have held numbers, so strings of plain whole numbers may be codes. `marks` are
    the decimal marks of any columns that the caller has already turned into numbers. With `has_semicolons`, as where
    decimal commas are usual, 1.234 needs another cell to show what it means.
    """

    def __init__(
        self, options: FileOptions, *, is_typed: bool, marks: Iterable[int] = (), has_semicolons: bool = False
    ) -> None:
        self.options, self.is_typed, self.marks = options, is_typed, set(marks)
        self.has_semicolons = has_semicolons
        self.markers = options.markers or ()
        self.gaps = GAPS | set(self.markers)
        self._unsettled: dict[Name, str] = {}  # a cell that only other columns can explain

    def infer_formats(self, sample: Table, types: Mapping[Name, ColumnType | None]) -> dict[Name, CellFormat]:
        """Return a format for each column in `types` that is not empty. A type of None is inferred too."""
        formats = {name: found for name, given in types.items() if (found := self._infer_format(sample, name, given))}
        for name, cell in self._unsettled.items():
            if self.marks == {COMMA}:
                formats[name] = replace(formats[name], spelling="comma")
            elif ("," in cell or self.has_semicolons) and self.marks != {POINT}:
                raise ambiguous_cell(name, cell, "number")
        return formats

    def _infer_format(self, sample: Table, name: Name, given: ColumnType | None) -> CellFormat | None:
        """Return one column's format, or None if it is empty. `given` is its type, if that is known."""
        column = sample.column(name)
        try:
            if not isinstance(column, Cells) or not any(isinstance(value, str) for value in column.values):
                if holds_times_of_day(column):
                    return self._with_spelling("time")
                found = given or column_type(column)
                return None if found == "empty" else self._default_format(found, [])
            if given == "string" or (given is None and self._is_plainly_text(column)):
                return self._default_format("string", column.values)
            texts = _Texts.of(column, self.gaps)
        except ValueError as error:
            raise_with_column(name, error)
        if given == "boolean" or not (texts.rows or texts.others):
            return self._default_format(given or "string", column.values)
        may_be_truths = given is None and not self.is_typed and bool(texts.rows)
        if may_be_truths and all(text.lower() in ("true", "false") for text in texts.rows):
            return self._with_spelling("truth")
        spelling = self._date_spelling(name, texts, given) or self._time_spelling(name, texts)
        if (spelling := spelling or self._number_spelling(name, texts, given)) is None:
            return self._default_format("string", column.values)
        has_percents = any(map(spellings.is_percentage, texts.rows))
        return replace(self._with_spelling(spelling), percent="points" if has_percents else None)

    def _is_plainly_text(self, cells: Cells) -> bool:
        """Say whether a few of a column's values show it to be text, which saves parsing them all."""
        step = len(cells.values) // _PROBE + 1
        values = cells.values[::step]
        probe = [text for value in values if isinstance(value, str) and (text := value.strip()) not in self.gaps]
        if not self.is_typed and probe and probe[0].lower() in ("true", "false"):
            return False
        is_distinct = step > 1 and cells.codes is not None and len(cells.values) * 20 > len(cells.codes)
        n_values = sum(bool(_DIGIT.search(text, 0, 60)) and spellings.is_value(text, too_long=60) for text in probe)
        is_all_text = all(isinstance(value, str | None) for value in values)
        return bool(probe) and is_all_text and (not n_values or (is_distinct and 4 * n_values < len(probe)))

    def infer_text_format(self, texts: Iterable[object]) -> CellFormat:
        """Give the format of a column that is known to be text."""
        return self._default_format("string", list(texts))

    def _with_spelling(self, spelling: str) -> CellFormat:
        """Return the format that has this spelling and the user's missing markers."""
        return CellFormat(spelling, self.markers, is_given=spelling in (self.options.decimal, self.options.dates))

    def _default_format(self, found: ColumnType, values: list[object]) -> CellFormat:
        """Return the format for a column of this type whose cells show no spelling."""
        if found != "string" or self.options.markers is not None:
            chosen = {"number": self.options.decimal, "date": self.options.dates}.get(found)
            return self._with_spelling(chosen) if chosen else usual_format(found, self.markers)
        return _TEXT_WITH_NA if _has_na_as_a_code(values) else _TEXT

    def _read_all(
        self, name: Name, texts: _Texts, read: Callable[[str], Readings], holds: str, *, is_given: bool
    ) -> dict[str, Readings] | None:
        """Return the readings of each distinct string, or None if the column is not what `read` reads.

        A few unreadable words among readable cells are an error, and so is any if the type `is_given`.
        """
        readings, stray, n_stray = {}, None, 0
        most = _MOST_STRAY * (sum(texts.rows.values()) + texts.n_other_rows)
        for text, count in texts.rows.items():
            if (pair := read(text)) != (None, None):
                readings[text] = pair
            elif is_given:
                raise unreadable_cell(name, text, holds)
            elif (n_stray := n_stray + count) > most:
                return None
            else:
                stray = stray or text
        if stray and holds == "numbers":
            numbers = {*(second if first is None else first for first, second in readings.values()), *texts.others}
            are_whole = all(isinstance(number, int | float) and number % 1 == 0 for number in numbers)
            if are_whole and (len(numbers) <= _FEW_NUMBERS or (self.is_typed and not texts.others)):
                return None
        if stray:
            raise unreadable_cell(name, stray, holds)
        return readings

    def _date_spelling(self, name: Name, texts: _Texts, given: ColumnType | None) -> str | None:
        """Return the spelling of a column of dates, or None if it holds something else."""
        if given == "number" or (given is None and any(type_of(value) != "date" for value in texts.others)):
            return None
        if given is None and not self.options.dates and _are_versions(texts.rows):
            return None
        if (readings := self._read_all(name, texts, spellings.read_date, "dates", is_given=given == "date")) is None:
            return None
        if self.options.dates:
            return self.options.dates
        if len(shown := spellings.conventions_shown(readings.values())) == 1:
            return ("day-first", "month-first")[shown.pop()]
        if cell := _first_ambiguous(readings):
            raise ambiguous_cell(name, cell, "date")
        is_iso = all(ISO_DAY.match(text) and pair[0] == text for text, pair in readings.items())
        return "iso" if is_iso else "year-first"

    def _time_spelling(self, name: Name, texts: _Texts) -> str | None:
        """Return "time" for a column of times of day, or None if it holds something else."""
        if any(not isinstance(value, time) for value in texts.others):
            return None
        readings = self._read_all(name, texts, spellings.read_time, "times of day", is_given=False)
        return None if readings is None else "time"

    def _number_spelling(self, name: Name, texts: _Texts, given: ColumnType | None) -> str | None:
        """Return the spelling of a column of numbers, or None if it holds something else. Record its decimal mark."""
        if given is None:
            if any(map(_CODE.fullmatch, texts.rows)) or any(type_of(value) != "number" for value in texts.others):
                return None
            # A table that could have held these whole numbers as numbers has them as strings for a reason.
            is_by_choice = self.is_typed and not (texts.has_gaps or texts.others)
            if is_by_choice and all(text.lstrip("+-").isdecimal() for text in texts.rows):
                return None
        readings = self._read_all(name, texts, spellings.read_number, "numbers", is_given=given == "number")
        if readings is None:
            return None
        shown, cell = spellings.marks_shown(readings.values()), _first_ambiguous(readings)
        self.marks |= shown
        if self.options.decimal:
            return self.options.decimal
        if cell and len(shown) > 1:
            raise ambiguous_cell(name, cell, "number")
        if cell and not shown:
            with_commas = {text: pair for text, pair in readings.items() if "," in text}
            self._unsettled[name] = _first_ambiguous(with_commas) or cell
        if COMMA in shown:
            return "comma"
        return "plain" if all(map(_PLAIN_NUMBER.fullmatch, readings)) else "point"


def holds_times_of_day(column: Column) -> bool:
    """Say whether a column's first value is a time of day."""
    values = column.values if isinstance(column, Cells) else []
    return isinstance(next((value for value in values if type_of(value) != "empty"), None), time)


def _are_versions(texts: Collection[str]) -> bool:
    """Say whether texts such as 1.2.10 lack what dotted dates have: a day first, and padding or a day past 12."""
    if not all(map(_DOTTED.fullmatch, texts)):
        return False
    readings = list(map(spellings.read_date, texts))
    is_unpadded = any(len(text) < len("01.02.10") for text in texts)
    lacks_day_first = any(day_first is None for day_first, _ in readings)
    return lacks_day_first or (is_unpadded and not spellings.conventions_shown(readings))


def _first_ambiguous(readings: Mapping[str, Readings]) -> str | None:
    """Return the first text that has two different readings, if any."""
    return next((text for text, pair in readings.items() if spellings.is_ambiguous(pair)), None)


def _has_na_as_a_code(values: list[object]) -> bool:
    """Say whether NA is a value and not a missing cell, as it is among codes such as US and DE."""
    texts = {value.strip() for value in values if isinstance(value, str)}
    if "NA" not in texts:
        return False
    codes = texts - MARKERS - {""}
    has_places = any(len(code) == 2 or code in ("EMEA", "APAC", "LATAM") for code in codes)
    are_codes = all(code.isascii() and code.isupper() and code.isalpha() for code in codes)
    return has_places and are_codes and not {code.lower() for code in codes} <= set(BOOLEAN_WORDS)


def replayed_formats(
    schema: Schema, names: Iterable[Name], levels: Mapping[Name, list[object]], options: FileOptions
) -> dict[Name, CellFormat]:
    """Return the format in which a model reads each of these columns.

    A column has none if it was empty, or if it holds numbers or dates and the model stores no formats.
    """
    formats = {}
    for name in names:
        column_type = schema.types.get(name, "number")
        if found := (schema.formats or {}).get(name):
            formats[name] = override_format(found, options)
        elif column_type == "string":
            formats[name] = override_format(text_format(levels.get(name, [])), options)
        elif column_type != "empty" and schema.formats is not None:
            formats[name] = override_format(usual_format(column_type), options)
    return formats


def label_format(schema: Schema, classes: Array) -> CellFormat:
    """Give the format of a model's labels, in which none of its classes marks a missing cell."""
    stored = (schema.formats or {}).get(schema.target or "") or text_format([])
    return CellFormat("text", tuple(word for word in stored.missing if word not in classes.tolist()))


def text_format(levels: list[object]) -> CellFormat:
    """Return a format for strings that have no stored one. A marker among the model's `levels` is a value."""
    return CellFormat("text", tuple(sorted(MARKERS.difference(levels))))


def override_format(stored: CellFormat, options: FileOptions) -> CellFormat:
    """Return a stored format with the decimal mark, order of dates and missing markers that the options give."""
    chosen = {"number": options.decimal, "date": options.dates}.get(stored.type) if stored.spelling != "time" else None
    missing = stored.missing if options.markers is None else options.markers
    return replace(stored, spelling=chosen or stored.spelling, is_given=bool(chosen), missing=missing)
