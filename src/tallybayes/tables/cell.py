"""Single Python values as numbers, dates or text. Each conversion passes a missing value through."""

import math
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any, Literal
from uuid import UUID

import numpy as np

ColumnType = Literal["number", "boolean", "date", "string", "empty"]

EXACT = 2**53  # floats tell whole numbers apart below this
BOOLEAN_WORDS = dict.fromkeys(["true", "t", "yes", "y"], 1.0) | dict.fromkeys(["false", "f", "no", "n"], 0.0)


class CellTypeError(ValueError, TypeError):
    """A cell holds something that is no value at all, such as a list."""

    def __init__(self, value: Any) -> None:
        super().__init__(f"each argument must be a string, a date or a number, not {type(value).__name__}")


def type_of(value: Any) -> ColumnType:
    if isinstance(value, str):
        return "string" if value else "empty"
    if value is None or type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return "empty"
    if isinstance(value, bool | np.bool_):
        return "boolean"
    if isinstance(value, float | int | Real | Decimal | timedelta):
        return "number" if value == value else "empty"
    if isinstance(value, date | np.datetime64):
        return "date" if value == value else "empty"
    if isinstance(value, bytes | time | UUID | Enum):
        return "string"
    raise CellTypeError(value)


def to_number(value: Any) -> float:
    kind = type_of(value)
    if kind == "empty":
        return math.nan
    if isinstance(value, timedelta | np.timedelta64):
        return float(np.timedelta64(value) / np.timedelta64(1, "s"))
    try:
        return float(value if kind != "date" else "a date")
    except (ValueError, TypeError, OverflowError):
        raise ValueError(f"{shorten(value)} is not a number") from None


def to_truth(value: Any) -> float:
    if isinstance(value, str) and (word := value.strip().lower()) in BOOLEAN_WORDS:
        return BOOLEAN_WORDS[word]
    return to_number(value)


def to_days(value: Any) -> float:
    """Days since 1970 on the value's own wall clock. A number is taken to be that already."""
    if isinstance(value, str) and value:
        try:
            value = datetime.fromisoformat(value.strip())
        except ValueError:
            raise ValueError(f"{shorten(value)} is not a date in the form 2024-12-31") from None
    if type_of(value) != "date":
        return to_number(value)
    return float(days_since_1970(np.datetime64(value.replace(tzinfo=None) if isinstance(value, datetime) else value)))


def days_since_1970(moments: Any) -> Any:
    return (moments.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def to_text(value: Any) -> str | None:
    """The same text for 7 and 7.0, so that a column's dtype does not change its categories."""
    kind = "number" if type(value) is float and value == value else type_of(value)  # which is slowest on floats
    if kind == "empty":
        return None
    if kind == "boolean":
        return "true" if value else "false"
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def encodable(text: str | None) -> str | None:
    """With any lone surrogate escaped, since polars refuses one."""
    return text if not text or text.isascii() else text.encode(errors="backslashreplace").decode()


def shorten(value: Any) -> str:
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else text[:57] + "..."
