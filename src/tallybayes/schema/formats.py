"""How a column's text is read. A model stores this, so a cell means at prediction what it meant in training."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from tallybayes.base.interface import option
from tallybayes.schema import spellings
from tallybayes.schema.spellings import COMMA, DAY_FIRST, MONTH_FIRST, POINT, Readings
from tallybayes.stored import stored
from tallybayes.tables.cell import GAPS, BadCell, ColumnType, plain_text
from tallybayes.tables.column import Cells, Column
from tallybayes.tables.table import Name

# What 35% was in training: 35 "points" in text, the "fraction" 0.35 in a workbook, or "unknown": either, in one that
# hides its formats or in bare numbers that are small enough for both.
type PercentScale = Literal["points", "fraction", "unknown"]
UNKNOWN_SCALE = (
    "Bare numbers and ods or xls workbooks do not show a scale. "
    "Give percentages, as xlsx or CSV, both in training and later; or bare numbers both times"
)
_TELLING = 256  # cells that show a column's scale
_UNLIKELY = 1e-3


class Spelling(NamedTuple):
    """One way to write a column's values as text, with the function that reads it.

    `convention` is the reading that counts where a cell has two. Without one, such a cell is refused.
    """

    type: ColumnType
    holds: str  # in messages
    read: Callable[[str], Readings]
    convention: int | None = None


SPELLINGS = {
    "text": Spelling("string", "text", lambda text: (text, text)),
    "plain": Spelling("number", "numbers", spellings.read_number, POINT),  # never seen with thousands separators
    "point": Spelling("number", "numbers", spellings.read_number, POINT),
    "comma": Spelling("number", "numbers", spellings.read_number, COMMA),
    "time": Spelling("number", "times of day", spellings.read_time),
    "truth": Spelling("boolean", "true or false", spellings.read_truth),
    "iso": Spelling("date", "dates", spellings.read_date),
    "year-first": Spelling("date", "dates", spellings.read_date),
    "day-first": Spelling("date", "dates", spellings.read_date, DAY_FIRST),
    "month-first": Spelling("date", "dates", spellings.read_date, MONTH_FIRST),
}


@stored("cell_format")
class CellFormat:
    """How a column's text is read: a key of SPELLINGS, and the words that mark a missing cell.

    In a column that is not text, the usual GAPS mark one too.

    With `is_doubted`, other cells of the table contradict the spelling, so a cell with two readings is refused.
    With `is_given`, an option has named the spelling, and no cell can contradict it. `percent` is the column's
    scale, if it may have held percentages, and `small_share` how many of its values other than 0 were within ±1.
    A column `may_be_grouped` if it has reached 1,000 and was never seen as text, so that 1.250 could be 1250.
    """

    spelling: str
    missing: tuple[str, ...] = ()
    is_doubted: bool = False
    is_given: bool = False
    percent: PercentScale | None = None
    small_share: float | None = None
    may_be_grouped: bool = False

    def __post_init__(self) -> None:
        if self.spelling not in SPELLINGS:
            raise ValueError(f"There is no spelling {self.spelling!r}.")

    @property
    def type(self) -> ColumnType:
        return SPELLINGS[self.spelling].type

    @cached_property
    def gaps(self) -> frozenset[str]:
        return frozenset(["", *self.missing, *(() if self.spelling == "text" else GAPS)])

    @cached_property
    def sentinels(self) -> list[float]:
        """The numbers that mark a missing cell, such as -999."""
        numbers = (spellings.read_number(word)[self.spelling == "comma"] for word in self.missing if word not in GAPS)
        return [number for number in numbers if number is not None]

    @property
    def reads_numbers(self) -> bool:
        """Whether cells that are numbers already must still go through `read`."""
        return bool(self.sentinels) or self.small_share is not None

    def as_stored(self) -> CellFormat:
        """Return the format as a model stores it, without the flags that hold for one file only."""
        return replace(self, is_doubted=False, is_given=False)

    def read(self, column: Column, name: Name) -> Column:
        """Return the column with its text turned into values. Cells that have a type already are not parsed again."""
        if self.small_share is not None:
            self._check_scale(column, name, self.small_share)
        if isinstance(column, Cells):
            if len(column.values) == 1 and self._leaves_alone(column.values[0]):  # one row should be quick
                return column
            values = self._read_text(column.values) if self.spelling == "text" else self._parse(column.values, name)
            if sentinels := self.sentinels:
                values = [None if isinstance(value, int | float) and value in sentinels else value for value in values]
            return column if values is column.values else Cells(values, column.codes)
        if self.sentinels and column.dtype.kind in "iuf":
            dtype = column.dtype if column.dtype.kind == "f" else None  # so that they round as the column did
            return np.where(np.isin(column, np.array(self.sentinels, dtype)), np.nan, column)
        return column

    def _check_scale(self, column: Column, name: Name, small_share: float) -> None:
        """Refuse numbers without a percent sign if nearly all look as they would on the other scale."""
        if isinstance(column, Cells):
            bare = (str(cell).strip() for cell in column.values[:_TELLING] if not spellings.is_percentage(str(cell)))
            column = np.array([spellings.read_number(text)[self.spelling == "comma"] for text in bare], float)
        numbers = np.unique(column[:_TELLING]) if column.dtype.kind in "iuf" else np.zeros(0)
        numbers = numbers[(np.abs(numbers) > 0) & ~np.isin(numbers, self.sentinels)]
        are_points = self.percent == "points"
        suspects, usual = numbers[(np.abs(numbers) <= 1) == are_points], small_share if are_points else 1 - small_share
        if len(suspects) >= 0.8 * len(numbers) and usual < 0.25 and usual ** len(suspects) < _UNLIKELY:
            remedy = f"Write it with its percent sign, or {'multiply' if are_points else 'divide'} the column by 100"
            raise BadCell(name, suspects[0], f"was trained with 35% as {35 if are_points else 0.35}, but", remedy)

    def _leaves_alone(self, value: object) -> bool:
        """Say whether reading is sure to leave a value as it is."""
        if isinstance(value, str):
            return self.spelling == "text" and value not in self.gaps and plain_text(value) == value
        return not self.sentinels

    def _read_text(self, values: list[Any]) -> list[Any]:
        """Tidy the strings of a text column, and turn its markers into None."""
        gaps = self.gaps
        with suppress(TypeError):  # a value without a hash, which is refused later
            if len(values) > 8 and gaps.isdisjoint(values) and _are_plain(values):
                return values
        return [
            (None if (text := plain_text(value)) in gaps else text) if isinstance(value, str) else value
            for value in values
        ]

    def _parse(self, values: list[Any], name: Name) -> list[Any]:
        """Parse each distinct string once, and refuse one that is unreadable or whose meaning is in doubt."""
        if not (texts := dict.fromkeys(value for value in values if isinstance(value, str))):
            return values
        spelling = SPELLINGS[self.spelling]
        readings = {text: spelling.read(bare) for text in texts if (bare := text.strip()) not in self.gaps}
        find_shown = spellings.marks_shown if spelling.read is spellings.read_number else spellings.conventions_shown
        shown, convention = find_shown(readings.values()), spelling.convention
        is_doubted = self.is_doubted or (self.may_be_grouped and not shown)
        is_settled = self.is_given or (convention is not None and shown <= {convention} and not is_doubted)
        for text, (first, second) in readings.items():
            if first is None and second is None:
                raise unreadable_cell(name, text, spelling.holds)
            has_two = first is not None and second is not None and first != second
            if has_two and (not is_settled or (self.spelling == "plain" and "," in text)):
                raise ambiguous_cell(name, text, spelling.type)
            texts[text] = second if first is None or (has_two and convention) else first
            if self.percent == "unknown" and spellings.is_percentage(text):
                raise BadCell(name, text, "was trained on numbers that may be points or fractions, but", UNKNOWN_SCALE)
            if self.percent == "fraction" and spellings.is_percentage(text):
                texts[text] = float(Decimal(str(texts[text])).scaleb(-2))
        return [texts[value] if isinstance(value, str) else value for value in values]


def _are_plain(values: list[Any]) -> bool:
    """Say whether all the strings are trimmed ASCII, which `plain_text` would not change."""
    joined = "\0".join(filter(None, values))
    return joined.isascii() and "\0".join(map(str.strip, filter(None, values))) == joined


def usual_format(column_type: ColumnType, missing: tuple[str, ...] = ()) -> CellFormat:
    """Return the format for a column of this type that was never seen as text."""
    return CellFormat({"number": "plain", "date": "iso", "boolean": "truth"}.get(column_type, "text"), missing)


def unreadable_cell(name: Name, cell: object, holds: str) -> BadCell:
    """Make the error for a cell that is not what its column `holds`."""
    remedy = f"Mend it, or pass {option('missing', [cell])} if it marks a missing cell, or train with "
    return BadCell(name, cell, f"holds {holds}, but", remedy + option("columns", {name: "categorical"}))


def ambiguous_cell(name: Name, cell: str, column_type: ColumnType) -> BadCell:
    """Make the error for a number or a date that has two readings."""
    if column_type == "number":
        doubt, keyword, choices = "has a decimal comma or a thousands separator", "decimal", ("comma", "point")
    else:
        doubt, keyword, choices = "gives the day or the month first", "dates", ("day-first", "month-first")
    remedy = f"Pass {option(keyword, choices[0])} or {option(keyword, choices[1])}"
    return BadCell(name, cell, f"{doubt}, and it is not clear which:", remedy)
