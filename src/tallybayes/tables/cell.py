"""Single Python values as numbers, dates or text. Each conversion passes a missing value through."""

import math
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any, Literal
from unicodedata import normalize
from uuid import UUID

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.tables import zones

ColumnType = Literal["number", "boolean", "date", "string", "empty"]

EXACT = 2**53  # floats tell whole numbers apart below this
BOOLEAN_WORDS = dict.fromkeys(["true", "t", "yes", "y"], 1.0) | dict.fromkeys(["false", "f", "no", "n"], 0.0)
MARKERS = frozenset(["NA", "N/A", "n/a", "#N/A", "?", "NaN", "nan", "NULL", "null", "<NA>"])  # of a missing cell
GAPS = MARKERS | {"", "-", "--", ".", "None", "none", "na", "NaT"}  # among numbers and dates, these are missing too
BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001))))  # all that str.strip removes
NO_BREAK_SPACES = "\u00a0\u2007\u202f"
_TO_SPACES = str.maketrans(dict.fromkeys(NO_BREAK_SPACES, " "))
_EPOCH, _DAY = datetime(1970, 1, 1), timedelta(days=1)


class CellTypeError(ValueError, TypeError):
    """The error for a cell that holds no single value, such as a list."""

    def __init__(self, value: Any) -> None:
        super().__init__(f"each argument must be a string, a date or a number, not {type(value).__name__}")


class BadCell(ValueError):
    """A cell that its column's format cannot read, or can read in two ways. The reader of a file adds its line."""

    def __init__(self, column: Any, cell: Any, complaint: str, remedy: str) -> None:
        super().__init__(column, cell, complaint, remedy)
        self.column, self.cell, self.complaint, self.remedy = column, cell, complaint, remedy

    def at(self, place: str) -> str:
        """Return the message for a cell at this place, such as "line 7"."""
        return f"column {self.column!r} {self.complaint} {place} has {shorten(self.cell)}. {self.remedy}"

    def __str__(self) -> str:
        return f"The {self.at('a row')}. The workflows, such as tallybayes.train, take these options for a frame too."


def has_long_numbers(numbers: Array) -> bool:
    """Say whether any number is so large that a float would lose some of a whole number's digits."""
    return bool((np.abs(numbers) >= np.float64(EXACT)).any())


def type_of(value: Any) -> ColumnType:
    """Return a cell's type, which is "empty" for any missing value."""
    if isinstance(value, str):
        return "string" if value else "empty"
    if value is None or type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return "empty"
    if isinstance(value, bool | np.bool_):
        return "boolean"
    if isinstance(value, float | int | Real | Decimal | timedelta | time):
        return "number" if value == value else "empty"
    if isinstance(value, date | np.datetime64):
        return "date" if value == value else "empty"
    if isinstance(value, bytes | UUID | Enum) or type(value).__name__ == "Interval":  # as pandas.cut gives
        return "string"
    if type(value).__name__ == "Period":
        return "date"
    raise CellTypeError(value)


def to_number(value: Any) -> float:
    """Convert a cell to a float, or NaN if it is missing. Durations and times of day become seconds."""
    kind = type_of(value)
    if kind == "empty" or (isinstance(value, str) and value.strip() in GAPS):
        return math.nan
    if isinstance(value, time):
        return ((value.hour * 60 + value.minute) * 60 * 10**6 + value.second * 10**6 + value.microsecond) / 10**6
    if isinstance(value, timedelta | np.timedelta64):
        return float(np.timedelta64(value) / np.timedelta64(1, "s"))
    try:
        return float(value if kind != "date" else "a date")
    except ValueError, TypeError, OverflowError:
        raise ValueError(f"{shorten(value)} is not a number") from None


def to_truth(value: Any) -> float:
    """Convert a cell to a float, reading words such as "yes" and "false" as 1 and 0."""
    if isinstance(value, str) and (word := value.strip().lower()) in BOOLEAN_WORDS:
        return BOOLEAN_WORDS[word]
    return to_number(value)


def to_exact_number(value: Any) -> float:
    """Convert a cell to a number, keeping every digit of a whole number that is too long for a float."""
    number = to_number(value)
    if abs(number) >= EXACT and not isinstance(value, float | np.floating):
        with suppress(ValueError, OverflowError):
            return int(value)
    return number


def _parse_time(text: str) -> datetime | None:
    """Parse ISO 8601 text. Return None if it marks a missing cell."""
    try:
        return None if text.strip() in GAPS else datetime.fromisoformat(text.strip())
    except ValueError:
        raise ValueError(f"{shorten(text)} is not a date in the form 2024-12-31") from None


def to_moment(value: Any, zone: str | None = None) -> Any:
    """Convert a time, or its ISO 8601 text, to a naive datetime on the clock of `zone`, or else on its own clock.

    Return any other value as it is.
    """
    is_text = isinstance(value, str)
    value = _parse_time(value) if is_text else value
    if not isinstance(value, datetime) or value != value:
        return value
    if value.tzinfo and zone not in (None, zones.MIXED) and (zones.is_named(zone) or not is_text):
        value = value.astimezone(zones.as_tzinfo(zone))
    return datetime.combine(value.date(), value.time())


def to_days(value: Any, zone: str | None = None) -> float:
    """Convert a date to days since 1970, on the clock that `to_moment` chooses. A number is taken for days."""
    if type(value := to_moment(value, zone)) is datetime:
        return (value - _EPOCH) / _DAY
    if type_of(value) != "date":
        return to_number(value)
    return float(days_since_1970(np.datetime64(getattr(value, "start_time", value))))  # a pandas Period has a start


def zone_of(value: Any) -> str | None:
    """Return the zone or offset that a time comes with, if any."""
    if isinstance(value, str):
        moment = _parse_time(value)
        return zones.offset_name(moment) if moment and moment.tzinfo else None
    if isinstance(value, datetime) and value.tzinfo:
        return zones.zone_name(value.tzinfo) or zones.MIXED
    return None


def days_since_1970(moments: Array | np.datetime64) -> Any:
    return (moments.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def to_text(value: Any) -> str | None:
    """Convert a cell to text, or None if it is missing. 7 and 7.0 agree, so a dtype does not change categories."""
    kind = "number" if type(value) is float and value == value else type_of(value)  # a shortcut for plain floats
    if kind == "empty":
        return None
    if kind == "boolean":
        return "true" if value else "false"
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def plain_text(text: str) -> str:
    """Trim text, compose its accents, and replace its no-break spaces with plain ones."""
    return (text if text.isascii() else normalize("NFC", text).translate(_TO_SPACES)).strip()


def fold_case(text: str) -> str:
    """Return text without differences of letter case and width, by NFKC and case folding."""
    return text.lower() if text.isascii() else normalize("NFKC", normalize("NFKC", text).casefold())


def escape_surrogates(text: str | None) -> str | None:
    """Escape any lone surrogate, since polars refuses one."""
    return text if not text or text.isascii() else text.encode(errors="backslashreplace").decode()


def shorten(value: Any) -> str:
    """Return a value's repr for a message, cut to 60 characters."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else text[:57] + "..."
