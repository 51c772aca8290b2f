"""The ways people spell numbers, dates and truth values. Each gives null for text that it cannot read."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from tallybayes.tables.cell import BOOLEAN_WORDS, ColumnType


class Spelling(NamedTuple):
    name: str
    type: ColumnType
    parse: Callable[[pl.Expr], pl.Expr]


def _grouped(mark: str, separators: str) -> Callable[[pl.Expr], pl.Expr]:
    """Numbers that may have thousands separators, a currency or percent sign, or an accountant's minus."""
    separator = f"[{separators} '’\u00a0\u202f]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{2,3}})*{separator}[0-9]{{3}})"
    pattern = rf"^[+-]?(?:(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))$"

    def parse(text: pl.Expr) -> pl.Expr:
        bare = text.str.replace_all(r"\s*[$€£¥%]\s*", "").str.replace("−", "-", literal=True)
        bare = bare.str.replace(r"^\((.*)\)$|^(.*[0-9])-$", "-${1}${2}")
        plain = bare.str.replace_all(separator, "").str.replace(mark, ".", literal=True)
        return pl.when(bare.str.contains(pattern)).then(plain.cast(pl.Float64, strict=False))

    return parse


_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_DAY, _YEAR = r"(?<day>[0-9]{1,2})(?:st|nd|rd|th)?", r"(?<year>[0-9]{4}|[0-9]{2})"
_MONTH = rf"(?<month>[0-9]{{1,2}}|(?:{_MONTHS.replace(' ', '|')})[a-z]*)"
_TIME = (
    r"(?:[t ,]+(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:\.[0-9]+)?))?"
    r"\s*(?<half>[ap]m)?\s*(?:z|utc|gmt|[+-][0-9]{2}(?::?[0-9]{2})?)?)?"
)


def _dated(pattern: str) -> Callable[[pl.Expr], pl.Expr]:
    """Dates on their own wall clock: an offset from UTC is passed over."""
    months = {name: str(number) for number, name in enumerate(_MONTHS.split(), 1)}

    def parse(text: pl.Expr) -> pl.Expr:
        year, month, day, half = map(pl.field, ("year", "month", "day", "half"))
        hour, minute, second = (pl.field(name).cast(pl.Float64).fill_null(0) for name in ("hour", "minute", "second"))
        century = (
            pl.when(year.str.len_bytes() == 4)
            .then(pl.lit(""))
            .when(year < "69")
            .then(pl.lit("20"))
            .otherwise(pl.lit("19"))
        )
        date = pl.concat_str(century + year, month.str.head(3).replace(months), day, separator="-")
        hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
        time = ((hour * 3600 + minute * 60 + second) * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))
        moment = date.str.to_date("%Y-%m-%d", strict=False).cast(pl.Datetime("us")) + time
        parts = text.str.to_lowercase().str.extract_groups(f"^{pattern}{_TIME}$")
        return parts.struct.with_fields(moment=moment).struct.field("moment")

    return parse


TEXT = Spelling("text", "string", lambda text: text)
WHOLE = Spelling("whole numbers", "number", lambda text: text.cast(pl.Int64, strict=False))
PLAIN = Spelling("numbers", "number", lambda text: text.cast(pl.Float64, strict=False).fill_nan(None))
POINT = Spelling("thousands separators", "number", _grouped(".", ","))
COMMA = Spelling("decimal commas", "number", _grouped(",", "."))
TRUTH = Spelling(
    "true or false",
    "boolean",
    lambda text: (
        text.str.to_lowercase()
        .replace_strict(BOOLEAN_WORDS | {"1": 1.0, "0": 0.0}, default=None, return_dtype=pl.Float64)
        .cast(pl.Boolean)
    ),
)
ISO_DAY = Spelling(
    "dates",
    "date",
    lambda text: pl.when(text.str.len_bytes() == 10).then(text.str.to_date("%Y-%m-%d", strict=False)),
)
YEAR_FIRST = Spelling("dates", "date", _dated(rf"(?<year>[0-9]{{4}})[-/.年]{_MONTH}[-/.月]{_DAY}日?"))
DAY_FIRST = Spelling("day-first dates", "date", _dated(rf"{_DAY}[-/. ]+{_MONTH}[-/., ]+{_YEAR}"))
MONTH_FIRST = Spelling("month-first dates", "date", _dated(rf"{_MONTH}[-/. ]+{_DAY}[-/., ]+{_YEAR}"))
