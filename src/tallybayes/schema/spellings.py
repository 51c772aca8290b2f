"""The ways that people spell one number, date, time of day or truth value.

Each reader gives a pair: what the text means in one convention and in the other, with None where it means nothing.
For numbers those are a decimal point and a decimal comma, and for dates the day first and the month first.
"""

import math
import re
from collections.abc import Collection, Iterable
from datetime import datetime, time, timedelta
from typing import Any

from tallybayes.tables.cell import BOOLEAN_WORDS, EXACT

Readings = tuple[Any, Any]
POINT, COMMA = DAY_FIRST, MONTH_FIRST = 0, 1  # places in a pair of readings

# Full-width characters and the minus sign, as ASCII.
NARROW = dict(zip("０１２３４５６７８９．，－＋％／：−", "0123456789.,-+%/:-", strict=True))
_NARROW = str.maketrans(NARROW)
SIGNS = (*"$€£¥₽₹₩₺₪₫฿￥円元%", "EUR", "USD", "GBP", "CHF")
SPACES = " '’\u00a0\u202f"  # which may stand between thousands
_SIGN = re.compile(rf"\s*(?:{'|'.join(map(re.escape, SIGNS))})\s*")
_ACCOUNTANTS_MINUS = re.compile(r"^\((.*)\)$|^(.*[0-9])-$")
# A duration, as pandas writes it.
_DURATION = re.compile(r"(-?[0-9]{1,6}) days?,? \+?([0-9]{1,2}):([0-9]{2}):([0-9]{2}(?:\.[0-9]+)?)")


def _number_pattern(mark: str, separators: str) -> re.Pattern[str]:
    """Compile the pattern of a number with this decimal mark, and any of these thousands separators."""
    fraction, separator = f"(?:[{mark}][0-9]*)?", f"[{separators}{SPACES}]"
    grouped = rf"[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{2,3}})*{separator}[0-9]{{3}}{fraction}"
    return re.compile(rf"[+-]?(?:{grouped}|(?:[0-9]+{fraction}|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))")


_CONVENTIONS = [
    (_number_pattern(mark, other), str.maketrans(mark, ".", other + SPACES)) for mark, other in (".,", ",.")
]


def read_number(text: str) -> Readings:
    """Read a number with a decimal point, and with a decimal comma. A duration becomes seconds.

    It may have thousands separators, a currency or percent sign, or an accountant's minus.
    """
    if "day" in text and (duration := _DURATION.fullmatch(text)):
        days, hours, minutes, seconds = map(float, duration.groups())
        return (timedelta(days, seconds, minutes=minutes, hours=hours).total_seconds(),) * 2
    bare = _ACCOUNTANTS_MINUS.sub(r"-\1\2", _SIGN.sub("", text.translate(_NARROW)))
    point, comma = (
        _parse_digits(bare.translate(plain)) if form.fullmatch(bare) else None for form, plain in _CONVENTIONS
    )
    return point, comma


def is_percentage(text: str) -> bool:
    """Say whether text has a percent sign."""
    return "%" in text or "％" in text


def _parse_digits(digits: str) -> float:
    """Convert plain digits to a float, or to an int where a float would lose some."""
    number = float(digits)
    return int(digits) if EXACT <= abs(number) < math.inf and digits.lstrip("+-").isdecimal() else number


MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
FIRST_YEAR = 1969  # of the hundred that two digits stand for, as in POSIX
ISO_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
# In English, and where another language starts a month with the same three letters.
_MONTH_ENDINGS = (
    "r?uar[iy]?|r?|ch|ile?|[eiosyzt]|ust(?:us|i)?|(?:t?i?em|o)b(?:er|re|ro)|vier|eiro|rero|braio|zo|[hi]o|ubre|v"
)
_PART = rf"([0-9]{{1,2}})(?:st|nd|rd|th)?|({'|'.join(MONTHS)})(?:{_MONTH_ENDINGS})?"
_CLOCK = r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9])(?:\.([0-9]+))?)?\s*([ap]m)?"
_TIME = re.compile(_CLOCK)
_AFTER_DAY = rf"(?:[t ,]+({_CLOCK.replace('([', '(?:[')})\s*(z|utc|gmt|[+-][0-9]{{2}}(?::?[0-9]{{2}})?)?)?"
_YEAR_FIRST = re.compile(rf"([0-9]{{4}})[-/.年] ?(?:{_PART})[-/.月] ?([0-9]{{1,2}})(?:st|nd|rd|th)?[日.]?{_AFTER_DAY}")
_YEAR_LAST = re.compile(rf"(?:{_PART})[-/. ]+(?:{_PART})[-/., ]+([0-9]{{4}}|[0-9]{{2}}){_AFTER_DAY}")


def read_date(text: str) -> Readings:
    """Read a date with the day first, and with the month first, as ISO 8601 text with any offset from UTC."""
    if ISO_DAY.match(text):
        try:
            datetime.fromisoformat(text)
            return text, text
        except ValueError:  # the patterns below may still read it
            pass
    text = text.translate(_NARROW).lower()
    if found := _YEAR_FIRST.fullmatch(text):
        year, month, month_name, day, *rest = found.groups()
        return (_to_iso(year, month or month_name, day, *rest),) * 2
    if found := _YEAR_LAST.fullmatch(text):
        first, first_name, second, second_name, year, *rest = found.groups()
        readings = _to_iso(year, second or second_name, first, *rest), _to_iso(year, first or first_name, second, *rest)
        return (readings[0] or readings[1],) * 2 if first_name or second_name else readings  # a name settles it
    return None, None


def _to_iso(year: str, month: str, day: str | None, clock: str | None, offset: str | None) -> str | None:
    """Join the parts of a date as ISO 8601 text, or return None if there is no such day."""
    full_year = int(year) if len(year) == 4 else FIRST_YEAR + (int(year) - FIRST_YEAR) % 100
    try:
        date = datetime(full_year, int(month) if month.isdecimal() else MONTHS.index(month) + 1, int(day or 0)).date()
    except ValueError:
        return None
    return f"{date}T{read_time(clock)[0]}{'Z' if (offset or '').isalpha() else offset or ''}" if clock else str(date)


def read_time(text: str) -> Readings:
    """Read a time of day on the 12-hour or the 24-hour clock. Both readings are the same."""
    if not (found := _TIME.fullmatch(text.translate(_NARROW).lower().strip())):
        return None, None
    hour, minute, second, fraction, half = found.groups("")
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    return (time(hours, int(minute), int(second or 0), int(fraction[:6].ljust(6, "0"))),) * 2


_TRUTHS = {word: bool(value) for word, value in BOOLEAN_WORDS.items()}
_TRUTHS |= {"1": True, "0": False, "1.0": True, "0.0": False}


def read_truth(text: str) -> Readings:
    """Read a word such as yes, false or 1 as a boolean. Both readings are the same."""
    return (_TRUTHS.get(text.lower()),) * 2


def is_value(text: str, too_long: int = 40) -> bool:
    """Say whether a text of fewer than `too_long` characters is a number, a date or a time of day."""
    return len(text) < too_long and any(read(text) != (None, None) for read in (read_number, read_date, read_time))


def is_ambiguous(readings: Readings) -> bool:
    """Say whether a text means different things in the two conventions, as 1,234 and 01/02/2024 do."""
    return None not in readings and readings[0] != readings[1]


def conventions_shown(readings: Iterable[Readings]) -> set[int]:
    """Return each convention that is the only one in which some cell has a meaning."""
    return {int(first is None) for first, second in readings if (first is None) != (second is None)}


def marks_shown(readings: Collection[Readings]) -> set[int]:
    """Return the decimal marks that a column's cells show.

    Where there are numbers such as 641 but none such as 1057, a few such as 1.057 show a thousands separator.
    """
    if shown := conventions_shown(readings):
        return shown
    grouped = [(point, comma) for point, comma in readings if point != comma]
    largest = max((abs(point) for point, comma in readings if point == comma and point is not None), default=0)
    if len(grouped) > 2 and 100 <= largest < 1000:
        return {COMMA if abs(comma) > abs(point) else POINT for point, comma in grouped}
    return set()
