"""Respell text in SQL as `schema/spellings.py` reads it. No two engines share regular expressions, so none is used."""

import string

from sqlglot import exp

from tallybayes.export.query import (
    Node,
    Query,
    call,
    case,
    cast,
    equals,
    is_among,
    is_like,
    joined,
    operate,
    replaced,
    text,
    whole,
)
from tallybayes.schema.spellings import FIRST_YEAR, MONTHS, NARROW, SIGNS, SPACES


def plain_number(query: Query, spelled: Node, *, has_decimal_comma: bool) -> Node:
    """Text with a decimal point and nothing but digits beside it."""
    narrow = query.define(replaced(query, spelled, NARROW))
    bare = query.define(replaced(query, narrow, dict.fromkeys((*SIGNS, *SPACES, ")"), "") | {"(": "-"}))
    digits = query.define(call("LTRIM", call("RTRIM", bare, text("-")), text("+-")))
    by_point, by_comma = replaced(query, digits, {",": ""}), replaced(query, digits, {".": "", ",": "."})
    is_grouped = exp.or_(*(is_like(digits, f"{'_' * n}{mark}___") for n in (1, 2, 3) for mark in ".,"))
    readings = [
        (exp.or_(is_like(digits, "%.%,%"), is_like(digits, "%.%.%")), by_comma),
        (exp.or_(is_like(digits, "%,%.%"), is_like(digits, "%,%,%")), by_point),
        (exp.and_(is_grouped, exp.not_(is_like(digits, "0%"))), by_comma if has_decimal_comma else by_point),
    ]
    sign = case([(exp.or_(is_like(bare, "-%"), is_like(bare, "%-")), text("-"))], text(""))
    return joined(sign, case(readings, replaced(query, digits, {",": "."})))


def leading(query: Query, spelled: Node, characters: str) -> tuple[Node, Node]:
    """The run of these characters that some text starts with, and the rest."""
    rest = call("LTRIM", spelled, text(characters))
    length = exp.Sub(this=call("LENGTH", spelled), expression=call("LENGTH", rest))
    return query.define(call("SUBSTR", spelled, whole(1), length)), query.define(rest)


def iso_date(query: Query, spelled: Node, spelling: str) -> Node:
    """From three parts and perhaps a time. `spelling` settles the order where the parts do not."""
    parts, rest = [], query.define(call("LOWER", replaced(query, spelled, NARROW | {"年": "-", "月": "-", "日": ""})))
    for characters in (string.digits + string.ascii_lowercase,) * 2 + (string.digits,):
        part, rest = leading(query, query.define(call("LTRIM", rest, text("-/., "))), characters)
        parts.append(part)
    first, second, third = (query.define(_as_integer(part)) for part in parts)
    is_year_first = exp.and_(equals(call("LENGTH", parts[0]), whole(4)), _exceeds(first, 31))
    is_named = [is_among(call("SUBSTR", part, whole(1), whole(3)), MONTHS) for part in parts[:2]]
    is_day_first = exp.and_(exp.not_(is_named[0]), exp.not_(_exceeds(second, 12)))
    if spelling != "day-first":
        is_day_first = exp.and_(is_day_first, exp.or_(_exceeds(first, 12), is_named[1]))
    century = case([(_exceeds(third, 99), whole(0)), (_exceeds(third, FIRST_YEAR % 100 - 1), whole(1900))], whole(2000))
    year = case([(is_year_first, first)], operate(exp.Add, third, century))
    month = case([(exp.or_(is_year_first, is_day_first), second)], first)
    day = case([(is_year_first, third), (is_day_first, first)], second)
    time = replaced(query, call("LTRIM", rest, text("tndrsh ,.")), {"utc": "Z", "gmt": "Z", "z": "Z"})
    return joined(_padded(year, 4), text("-"), _padded(month, 2), text("-"), _padded(day, 2), text(" "), time)


def _as_integer(part: Node) -> Node:
    """Of digits, an ordinal such as 3rd, or a month's name."""
    months = [(text(name), whole(number)) for number, name in enumerate(MONTHS, 1)]
    digits = call("NULLIF", call("RTRIM", part, text(string.ascii_lowercase)), text(""))
    unreadable = case([(exp.NEQ(this=part, expression=text("")), whole(0))], exp.Null())
    return case(months, call("COALESCE", cast(digits, "int"), unreadable), call("SUBSTR", part, whole(1), whole(3)))


def _exceeds(value: Node, limit: int) -> Node:
    return exp.GT(this=value, expression=whole(limit))


def _padded(value: Node, width: int) -> Node:
    return call("SUBSTR", cast(operate(exp.Add, value, whole(10**width)), "text"), whole(2))
