"""Read a table's columns in SQL as Python reads the same cells.

A query cannot know its columns' SQL types, and must be valid for all of them. So it goes through text, which every
type has, and asks for the type as it runs. A cell that Python would refuse stops the query.
"""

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
    is_null,
    number,
    text,
    whole,
)
from tallybayes.tables import zones
from tallybayes.tables.cell import BOOLEAN_WORDS, GAPS

_MICROSECONDS = 1e6  # times are whole numbers of these, which doubles add exactly


class SqlColumn:
    def __init__(self, query: Query, name: str) -> None:
        self.query, self.dialect, self.name = query, query.dialect, name
        self.raw = query.source(name)
        self.spelled = cast(self.raw, "text")

    def as_text(self, *, has_numerals: bool) -> Node:
        """With "" for NULL. Where some levels are numerals, a float 7.0 reads as "7"."""
        spelled = self.spelled
        if has_numerals and self.dialect != "postgres":  # which prints it so already
            is_float = is_among(call("TYPEOF", self.raw), ["real", "DOUBLE", "FLOAT"])
            is_whole = exp.and_(is_float, exp.Like(this=spelled, expression=text("%.0")))
            spelled = case([(is_whole, call("RTRIM", call("RTRIM", spelled, text("0")), text(".")))], spelled)
        return call("COALESCE", spelled, text(""))

    def as_number(self, *, takes_words: bool) -> Node:
        """A double or NULL. Truths are 1 and 0, and durations are seconds."""
        double, trimmed = self.query.double, call("TRIM", self.spelled)
        branches = [(exp.or_(is_null(self.raw), is_among(trimmed, GAPS)), exp.Null())]
        if takes_words or self.dialect == "postgres":  # which cannot cast a boolean to a double
            words = BOOLEAN_WORDS if takes_words else {"true": 1.0, "false": 0.0}
            for truth in (0.0, 1.0):
                spellings = [word for word, value in words.items() if value == truth]
                branches.append((is_among(call("LOWER", trimmed), spellings), number(truth)))
        if self.dialect == "sqlite":  # which would cast any other text to 0
            is_number = equals(_cast_to(self.raw, "NUMERIC"), self.raw)
            return double(case([(is_number, self.raw), *branches], self._refusal("is not a number")))
        seconds = Arithmetic(call("DATE_PART", text("epoch"), _cast_to(self.spelled, "INTERVAL")))
        exact_seconds = Arithmetic(call("FLOOR", (seconds * _MICROSECONDS + 0.5).node)) / _MICROSECONDS
        branches.append((self._has_type("interval"), exact_seconds.node))
        if self.dialect == "postgres":  # a real's text is the shortest decimal, not its value
            branches.append((self._has_type("real"), double(_cast_to(self.spelled, "REAL"))))
        value = case(branches, double(trimmed))
        if self.dialect == "duckdb":  # numbers need not go through text
            value = call("COALESCE", exp.TryCast(this=self.raw, to=exp.DataType.build("double")), value)
        return call("NULLIF", value, double(text("NaN")))

    def as_days(self, zone: str | None) -> Node:
        """Days since 1970 on the model's clock, or NULL."""
        define = self.query.define
        # JSON spells a time in ISO 8601 whatever the session's DateStyle.
        spelled = cast(call("TO_JSON", self.raw), "text") if self.dialect == "postgres" else self.spelled
        trimmed = call("RTRIM", call("LTRIM", spelled, text('" ')), text('" '))
        iso = define(case([(is_among(trimmed, GAPS), exp.Null())], trimmed))
        time = call("SUBSTR", iso, whole(12))
        suffix = define(call("LTRIM", time, text("0123456789:. ")))
        n_digits = exp.Sub(this=call("LENGTH", time), expression=call("LENGTH", suffix))
        wall = self._day(iso) * (86_400 * _MICROSECONDS) + self._clock(call("SUBSTR", time, whole(1), n_digits))
        sign = call("SUBSTR", suffix, whole(1), whole(1))
        wall = Arithmetic(
            case(
                [(is_among(sign, ["", "+", "-", "Z"]), wall.node), (is_null(iso), exp.Null())],
                self._refusal(_NOT_ISO, iso),
            )
        )
        if zone is not None:
            wall = Arithmetic(define(wall.node))
            offset = self._clock(call("SUBSTR", suffix, whole(2))) * Arithmetic(
                case([(text("-"), number(-1))], number(1), sign)
            )
            wall = Arithmetic(self._in_zone(wall, offset, suffix, zone))
        return (wall / (86_400 * _MICROSECONDS)).node

    def _in_zone(self, wall: Arithmetic, offset: Arithmetic, suffix: Node, zone: str) -> Node:
        if zones.is_named(zone):
            is_moved = exp.NEQ(this=suffix, expression=text(""))
        elif self.dialect == "sqlite":  # where every time is text
            return wall.node
        else:
            is_moved = self.query.define(self._has_type("timestamp with time zone"))
        if zone == zones.MIXED:
            reason = "is a timestamptz, which has lost the offsets that the model was trained on: load it as text"
            return case([(is_moved, self._refusal(reason, suffix))], wall.node)
        utc = self.query.define((wall - offset).node)
        local = Arithmetic(utc) + Arithmetic(_offset_at(utc, *zones.clock_changes(zone)))
        return case([(is_moved, local.node)], wall.node)

    def _day(self, iso: Node) -> Arithmetic:
        date = call("SUBSTR", iso, whole(1), whole(10))
        if self.dialect != "sqlite":
            return Arithmetic(
                self.query.double(exp.Sub(this=cast(date, "date"), expression=cast(text("1970-01-01"), "date")))
            )
        is_date = exp.or_(is_null(iso), equals(call("DATE", date), date))
        return Arithmetic(case([(is_date, call("JULIANDAY", date))], self._refusal(_NOT_ISO, iso))) - 2440587.5

    def _clock(self, spelled: Node) -> Arithmetic:
        """The microseconds in "hh:mm:ss.ffffff", whose colons and later parts are optional."""
        digits = self.query.define(call("REPLACE", call("TRIM", spelled), text(":"), text("")))

        def part(start: int, length: int) -> Arithmetic:
            spelled = call("NULLIF", call("SUBSTR", digits, whole(start), whole(length)), text(""))
            return Arithmetic(call("COALESCE", self.query.double(spelled), number(0)))

        seconds = part(1, 2) * 3600.0 + part(3, 2) * 60.0 + part(5, 9)
        return Arithmetic(call("FLOOR", (seconds * _MICROSECONDS + 0.5).node))

    def _has_type(self, name: str) -> Node:
        if self.dialect == "postgres":
            return equals(call("PG_TYPEOF", self.raw), _cast_to(text(name), "REGTYPE"))
        return equals(call("TYPEOF", self.raw), text(name.upper()))

    def _refusal(self, reason: str, cell: Node = None) -> Node:
        """An expression that fails with this message. It holds the cell, or an engine might evaluate it up front."""
        message = exp.DPipe(
            this=text(f"Column {self.name} {reason}: "), expression=self.spelled if cell is None else cell
        )
        return call("JSON_EXTRACT", text("{}"), message) if self.dialect == "sqlite" else self.query.double(message)


_NOT_ISO = "is not a time in ISO 8601"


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
