"""Read a table's columns in SQL as Python reads the same cells, with the spellings of `schema/spellings.py`.

A query cannot know its columns' SQL types, and must be valid for all of them. So it goes through text, which every
type has, and asks for the type as it runs. A cell that Python would refuse stops the query. No two engines share
regular expressions, so none is used.
"""

import string
from typing import Any

from sqlglot import exp

from tallybayes.export.query import (
    Arithmetic,
    Node,
    Query,
    call,
    case,
    cast,
    equals,
    is_among,
    is_like,
    is_null,
    joined,
    number,
    operate,
    replaced,
    text,
    whole,
)
from tallybayes.schema.formats import CellFormat
from tallybayes.schema.spellings import FIRST_YEAR, MONTHS, NARROW, SIGNS, SPACES
from tallybayes.tables import zones
from tallybayes.tables.cell import BOOLEAN_WORDS

_MICROSECONDS = 1e6  # times are whole numbers of these, which doubles add exactly
_NOON = 12 * 3600 * _MICROSECONDS
_NOT_A_DATE = "is not a date"


class SqlColumn:
    def __init__(self, query: Query, name: str, cell_format: CellFormat) -> None:
        self.query, self.dialect, self.name, self.format = query, query.dialect, name, cell_format
        self.raw = query.source(name)
        bytewise = exp.Identifier(this="BINARY" if self.dialect == "sqlite" else "C", quoted=True)
        # A column's own collation might take "AB" for "ab", and would decide which letters LOWER knows.
        self.spelled = exp.Paren(this=exp.Collate(this=cast(self.raw, "text"), expression=bytewise))

    def as_text(self) -> Node:
        """With "" for NULL."""
        return call("COALESCE", self.spelled, text(""))

    def as_number(self) -> Node:
        """A double or NULL. Truths are 1 and 0, and durations and times of day are seconds."""
        value = self._time_of_day() if self.format.spelling == "time" else self._number()
        for sentinel in self.format.sentinels:
            value = call("NULLIF", value, self.query.exact(sentinel))
        return value

    def _number(self) -> Node:
        double, trimmed, spelling = self.query.double, call("TRIM", self.spelled), self.format.spelling
        branches = [(exp.or_(is_null(self.raw), is_among(trimmed, self.format.gaps)), exp.Null())]
        if spelling == "truth" or self.dialect == "postgres":  # which cannot cast a boolean to a double
            words = BOOLEAN_WORDS if spelling == "truth" else {"true": 1.0, "false": 0.0}
            for truth in (0.0, 1.0):
                spellings = [word for word, value in words.items() if value == truth]
                branches.append((is_among(call("LOWER", trimmed), spellings), number(truth)))
        if self.dialect != "sqlite":
            seconds = Arithmetic(call("DATE_PART", text("epoch"), _cast_to(self.spelled, "INTERVAL")))
            branches.append((self._has_type("interval"), (_whole_microseconds(seconds) / _MICROSECONDS).node))
        if self.dialect == "postgres":  # a real's text is the shortest decimal, not its value
            branches.append((self._has_type("real"), double(_cast_to(self.spelled, "REAL"))))
        value = case(branches, self._parsed(trimmed))
        if self.dialect == "duckdb":  # numbers need not go through text
            value = call("COALESCE", exp.TryCast(this=self.raw, to=exp.DataType.build("double")), value)
        elif self.dialect == "sqlite":
            value = case([(is_among(call("TYPEOF", self.raw), ["integer", "real"]), self.raw)], value)
        if spelling in ("point", "comma"):  # a cell that has a type is never parsed again
            is_spelled = exp.and_(self._is_text(), exp.not_(is_among(trimmed, self.format.gaps)))
            spelled = self.query.define(case([(is_spelled, trimmed)], exp.Null()))
            plain = self.query.define(plain_number(self.query, spelled, has_decimal_comma=spelling == "comma"))
            typed = self.query.define(double(case([(self._is_text(), exp.Null())], value)))
            parsed = self._parsed(plain)
            if self.format.percent == "fraction":
                is_bare = equals(call("RTRIM", spelled, text("%％")), spelled)
                parsed = (Arithmetic(parsed) / Arithmetic(case([(is_bare, number(1.0))], number(100.0)))).node
            value = call("COALESCE", typed, parsed)
        return double(value) if self.dialect == "sqlite" else call("NULLIF", value, double(text("NaN")))

    def _parsed(self, spelled: Node) -> Node:
        if self.dialect != "sqlite":
            return self.query.double(spelled)
        # Any other text would cast to 0.
        is_number = exp.or_(is_null(spelled), equals(_cast_to(spelled, "NUMERIC"), spelled))
        return case([(is_number, self.query.double(spelled))], self._refusal("is not a number", spelled))

    def _time_text(self) -> Node:
        # JSON spells a time in ISO 8601 whatever the session's DateStyle.
        spelled = cast(call("TO_JSON", self.raw), "text") if self.dialect == "postgres" else self.spelled
        trimmed = call("RTRIM", call("LTRIM", spelled, text('" ')), text('" '))
        return self.query.define(case([(is_among(trimmed, self.format.gaps), exp.Null())], trimmed))

    def _time_of_day(self) -> Node:
        spelled = self._time_text()
        clock, _ = self._clock_and_offset(spelled)
        branches = [(is_null(spelled), exp.Null()), (is_like(spelled, "%:%"), (clock / _MICROSECONDS).node)]
        return case(branches, self._parsed(spelled))

    def _clock_and_offset(self, time: Node) -> tuple[Arithmetic, Node]:
        """The microseconds since midnight, and the text of any offset from UTC."""
        digits, rest = leading(self.query, time, "0123456789:. ")
        half, offset = leading(self.query, rest, "apmAPM ")
        clock = self.query.define(self._clock(digits).node)
        has_sixty = (is_like(digits, f"%:{tens}%") for tens in "6789")
        is_past_limit = exp.or_(exp.GTE(this=clock, expression=number(2 * _NOON)), *has_sixty)
        clock = self.query.define(case([(is_past_limit, self._refusal("is not a time of day", time))], clock))
        is_late, half = exp.GTE(this=clock, expression=number(_NOON)), call("LOWER", call("TRIM", half))
        is_pm, is_am = equals(half, text("pm")), equals(half, text("am"))
        shifts = [(exp.and_(is_pm, exp.not_(is_late)), number(_NOON)), (exp.and_(is_am, is_late), number(-_NOON))]
        return Arithmetic(clock) + Arithmetic(case(shifts, number(0))), offset

    def as_days(self, zone: str | None) -> Node:
        """Days since 1970 on the model's clock, or NULL."""
        define, iso = self.query.define, self._time_text()
        if self.format.spelling != "iso":
            iso = define(call("COALESCE", iso_date(self.query, iso, self.format.spelling), iso))
        clock, suffix = self._clock_and_offset(define(call("SUBSTR", iso, whole(12))))
        sign, wall = call("SUBSTR", suffix, whole(1), whole(1)), self._day(iso) * (2 * _NOON) + clock
        is_sound = exp.or_(is_null(iso), is_among(sign, ["", "+", "-", "Z"]))
        wall = Arithmetic(define(case([(is_sound, wall.node)], self._refusal(_NOT_A_DATE, iso))))
        if zone is not None:
            direction = Arithmetic(case([(text("-"), number(-1))], number(1), sign))
            offset = self._clock(call("SUBSTR", suffix, whole(2))) * direction
            wall = Arithmetic(self._in_zone(wall, offset, suffix, zone))
        return (wall / (2 * _NOON)).node

    def _in_zone(self, wall: Arithmetic, offset: Arithmetic, suffix: Node, zone: str) -> Node:
        if zones.is_named(zone):
            is_moved = exp.NEQ(this=suffix, expression=text(""))
        elif self.dialect == "sqlite":  # where every time is text
            return wall.node
        else:
            zoned = "timestamptz" if self.dialect == "postgres" else "timestamp with time zone"
            is_moved = self.query.define(self._has_type(zoned))
        if zone == zones.MIXED:
            reason = "is a timestamptz, which has lost the offsets that the model was trained on: load it as text"
            return case([(is_moved, self._refusal(reason, suffix))], wall.node)
        utc = self.query.define((wall - offset).node)
        local = Arithmetic(utc) + Arithmetic(_offset_at(utc, *zones.clock_changes(zone)))
        return case([(is_moved, local.node)], wall.node)

    def _day(self, iso: Node) -> Arithmetic:
        date = call("SUBSTR", iso, whole(1), whole(10))
        if self.dialect != "sqlite":
            days = exp.Sub(this=cast(date, "date"), expression=cast(text("1970-01-01"), "date"))
            return Arithmetic(self.query.double(days))
        is_date = exp.or_(is_null(iso), equals(call("DATE", date, text("+0 days")), date))
        return Arithmetic(case([(is_date, call("JULIANDAY", date))], self._refusal(_NOT_A_DATE, iso))) - 2440587.5

    def _clock(self, spelled: Node) -> Arithmetic:
        """The microseconds in "hh:mm:ss.ffffff", whose first zero, colons and later parts are optional."""
        padded = joined(case([(is_like(spelled, "_:%"), text("0"))], text("")), call("TRIM", spelled))
        digits = self.query.define(call("REPLACE", padded, text(":"), text("")))

        def part(start: int, length: int) -> Arithmetic:
            spelled = call("NULLIF", call("SUBSTR", digits, whole(start), whole(length)), text(""))
            return Arithmetic(call("COALESCE", self.query.double(spelled), number(0)))

        return _whole_microseconds(part(1, 2) * 3600.0 + part(3, 2) * 60.0 + part(5, 9))

    def _is_text(self) -> Node:
        if self.dialect == "postgres":
            return exp.or_(*map(self._has_type, ("text", "varchar", "bpchar")))
        return is_among(call("TYPEOF", self.raw), ["text", "VARCHAR"])

    def _has_type(self, name: str) -> Node:
        if self.dialect == "postgres":
            return equals(call("PG_TYPEOF", self.raw), _cast_to(text(name), "REGTYPE"))
        return equals(call("TYPEOF", self.raw), text(name.upper()))

    def _refusal(self, reason: str, cell: Node) -> Node:
        """An expression that fails with this message. It holds the cell, or an engine might evaluate it up front."""
        message = exp.DPipe(this=text(f"Column {self.name} {reason}: "), expression=cell)
        return call("JSON_EXTRACT", text("{}"), message) if self.dialect == "sqlite" else self.query.double(message)


def _whole_microseconds(seconds: Arithmetic) -> Arithmetic:
    return Arithmetic(call("FLOOR", (seconds * _MICROSECONDS + 0.5).node))


def _cast_to(value: Node, name: str) -> Node:
    """To a type as it is spelled, which sqlglot would translate."""
    return exp.Cast(this=value, to=exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=name))


def _offset_at(utc: Node, changes: list[int], offsets: list[Any]) -> Node:
    """A binary search of a zone's changes. They are written out, since engines know different zones or none."""
    if not changes:
        return number(offsets[0] * _MICROSECONDS)
    half = len(changes) // 2
    is_before = exp.LT(this=utc, expression=whole(changes[half] * 10**6))
    before = _offset_at(utc, changes[:half], offsets[: half + 1])
    return case([(is_before, before)], _offset_at(utc, changes[half + 1 :], offsets[half + 1 :]))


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
