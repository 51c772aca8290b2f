"""Read a table's columns in SQL as Python reads the same cells, with the spellings of `schema/spellings.py`.

A query cannot know its columns' SQL types, and must be valid for all of them. So it goes through text, which every
type has, and asks for the type as it runs. A cell that Python would refuse stops the query. No two engines share
regular expressions, so none is used.
"""

import string

from sqlglot import exp

from tallybayes.export.query import Query, Sql, Value, all_of, any_of, as_sql, call, case, concat, number
from tallybayes.schema.formats import CellFormat
from tallybayes.schema.spellings import FIRST_YEAR, MONTHS, NARROW, SIGNS, SPACES
from tallybayes.tables import zones
from tallybayes.tables.cell import BOOLEAN_WORDS

_MICROSECONDS = 1e6  # times are whole numbers of these, which doubles add exactly
_NOON = 12 * 3600 * _MICROSECONDS
_JULIAN_1970 = 2440587.5
_NOT_A_DATE = "is not a date"


class SqlColumn:
    """One column of the user's table: its `raw` cells, and the same cells `spelled` as text."""

    def __init__(self, query: Query, name: str, cell_format: CellFormat) -> None:
        self.query, self.dialect, self.name, self.format = query, query.dialect, name, cell_format
        self.raw, self.gaps = query.source(name), sorted(cell_format.gaps)
        bytewise = exp.Identifier(this="BINARY" if self.dialect == "sqlite" else "C", quoted=True)
        # A column's own collation might take "AB" for "ab", and would decide which letters LOWER knows.
        self.spelled = Sql(exp.Paren(this=exp.Collate(this=self.raw.cast("text").node, expression=bytewise)))

    def as_number(self) -> Sql:
        """Read the column as a double or NULL. Truths are 1 and 0, and durations and times of day are seconds."""
        value = self._read_time_of_day() if self.format.spelling == "time" else self._read_number()
        for sentinel in self.format.sentinels:
            value = call("NULLIF", value, self.query.spell_exactly(sentinel))
        return value

    def _read_number(self) -> Sql:
        """Read a number, a truth or a duration, whether the cell has such a type or is text."""
        define, trimmed, spelling = self.query.define, call("TRIM", self.spelled), self.format.spelling
        branches: list[tuple[Sql, Value]] = [(any_of(self.raw.is_null(), trimmed.is_in(self.gaps)), None)]
        if spelling == "truth" or self.dialect == "postgres":  # which cannot cast a boolean to a double
            words = BOOLEAN_WORDS if spelling == "truth" else {"true": 1.0, "false": 0.0}
            for truth in (0.0, 1.0):
                spellings = sorted(word for word, value in words.items() if value == truth)
                branches.append((call("LOWER", trimmed).is_in(spellings), truth))
        if self.dialect != "sqlite":
            seconds = call("DATE_PART", "epoch", _cast_verbatim(self.spelled, "INTERVAL"))
            branches.append((self._has_type("interval"), _whole_microseconds(seconds) / _MICROSECONDS))
        if self.dialect == "postgres":  # a real's text is the shortest decimal, not its value
            branches.append((self._has_type("real"), _cast_verbatim(self.spelled, "REAL").cast("double")))
        value = case(branches, self._parse_double(trimmed))
        if self.dialect == "duckdb":  # numbers need not go through text
            value = call("COALESCE", Sql(exp.TryCast(this=self.raw.node, to=exp.DataType.build("double"))), value)
        elif self.dialect == "sqlite":
            value = case([(call("TYPEOF", self.raw).is_in(["integer", "real"]), self.raw)], value)
        if spelling in ("point", "comma"):  # a cell that has a type is never parsed again
            spelled = define(case([(all_of(self._is_text(), ~trimmed.is_in(self.gaps)), trimmed)], None))
            plain = define(_plain_number(self.query, spelled, has_decimal_comma=spelling == "comma"))
            typed = define(case([(self._is_text(), None)], value).cast("double"))
            parsed = self._parse_double(plain)
            if self.format.percent == "fraction":
                parsed /= case([(call("RTRIM", spelled, "%％").equals(spelled), 1.0)], 100.0)
            value = call("COALESCE", typed, parsed)
        return value.cast("double") if self.dialect == "sqlite" else call("NULLIF", value, as_sql("NaN").cast("double"))

    def _parse_double(self, spelled: Sql) -> Sql:
        """Cast text to a double, and stop the query if it is not a number."""
        if self.dialect != "sqlite":
            return spelled.cast("double")
        # SQLite would cast any other text to 0.
        is_number = any_of(spelled.is_null(), _cast_verbatim(spelled, "NUMERIC").equals(spelled))
        return case([(is_number, spelled.cast("double"))], self._refusal("is not a number", spelled))

    def _time_text(self) -> Sql:
        """Read a date or a time as trimmed text, or as NULL if it is missing."""
        # JSON spells a time in ISO 8601 whatever the session's DateStyle.
        spelled = call("TO_JSON", self.raw).cast("text") if self.dialect == "postgres" else self.spelled
        trimmed = call("RTRIM", call("LTRIM", spelled, '" '), '" ')
        return self.query.define(case([(trimmed.is_in(self.gaps), None)], trimmed))

    def _read_time_of_day(self) -> Sql:
        """Read the seconds since midnight. A cell without a colon is already that number."""
        spelled = self._time_text()
        clock, _ = self._clock_and_offset(spelled)
        branches = [(spelled.is_null(), None), (spelled.is_like("%:%"), clock / _MICROSECONDS)]
        return case(branches, self._parse_double(spelled))

    def _clock_and_offset(self, time: Sql) -> tuple[Sql, Sql]:
        """Split a time into the microseconds since midnight, and the text of any offset from UTC."""
        digits, rest = _split_leading(self.query, time, "0123456789:. ")
        half, offset = _split_leading(self.query, rest, "apmAPM ")
        clock = self.query.define(self._parse_clock(digits))
        is_past_limit = any_of(clock >= 2 * _NOON, *(digits.is_like(f"%:{tens}%") for tens in "6789"))
        clock = self.query.define(case([(is_past_limit, self._refusal("is not a time of day", time))], clock))
        is_late, half = clock >= _NOON, call("LOWER", call("TRIM", half))
        shifts = [(all_of(half.equals("pm"), ~is_late), _NOON), (all_of(half.equals("am"), is_late), -_NOON)]
        return clock + case(shifts, 0.0), offset

    def as_days(self, zone: str | None) -> Sql:
        """Read the column as days since 1970 on the model's clock, or NULL."""
        define, iso = self.query.define, self._time_text()
        if self.format.spelling != "iso":
            iso = define(call("COALESCE", _iso_date(self.query, iso, self.format.spelling), iso))
        clock, suffix = self._clock_and_offset(define(call("SUBSTR", iso, 12)))
        sign, wall = call("SUBSTR", suffix, 1, 1), self._parse_day(iso) * (2 * _NOON) + clock
        is_sound = any_of(iso.is_null(), sign.is_in(["", "+", "-", "Z"]))
        wall = define(case([(is_sound, wall)], self._refusal(_NOT_A_DATE, iso)))
        if zone is not None:
            offset = self._parse_clock(call("SUBSTR", suffix, 2)) * case([("-", -1.0)], 1.0, sign)
            wall = self._move_to_zone(wall, offset, suffix, zone)
        return wall / (2 * _NOON)

    def _move_to_zone(self, wall: Sql, offset: Sql, suffix: Sql, zone: str) -> Sql:
        """Convert a wall-clock time with this offset from UTC to the wall clock of the model's zone."""
        if zones.is_named(zone):
            is_moved = suffix.differs_from("")
        elif self.dialect == "sqlite":  # where every time is text
            return wall
        else:
            zoned = "timestamptz" if self.dialect == "postgres" else "timestamp with time zone"
            is_moved = self.query.define(self._has_type(zoned))
        if zone == zones.MIXED:
            reason = "is a timestamptz, which has lost the offsets that the model was trained on: load it as text"
            return case([(is_moved, self._refusal(reason, suffix))], wall)
        utc = self.query.define(wall - offset)
        return case([(is_moved, utc + _offset_at(utc, *zones.clock_changes(zone)))], wall)

    def _parse_day(self, iso: Sql) -> Sql:
        """Count the days from 1970 to the date that some ISO 8601 text starts with."""
        date = call("SUBSTR", iso, 1, 10)
        if self.dialect != "sqlite":
            return date.cast("date").combine(exp.Sub, as_sql("1970-01-01").cast("date")).cast("double")
        is_date = any_of(iso.is_null(), call("DATE", date, "+0 days").equals(date))
        return case([(is_date, call("JULIANDAY", date))], self._refusal(_NOT_A_DATE, iso)) - _JULIAN_1970

    def _parse_clock(self, spelled: Sql) -> Sql:
        """Count the microseconds in "hh:mm:ss.ffffff", whose first zero, colons and later parts are optional."""
        padded = concat(case([(spelled.is_like("_:%"), "0")], ""), call("TRIM", spelled))
        digits = self.query.define(call("REPLACE", padded, ":", ""))

        def part(start: int, length: int) -> Sql:
            return call("COALESCE", call("NULLIF", call("SUBSTR", digits, start, length), "").cast("double"), 0.0)

        return _whole_microseconds(part(1, 2) * 3600.0 + part(3, 2) * 60.0 + part(5, 9))

    def _is_text(self) -> Sql:
        if self.dialect == "postgres":
            return any_of(*map(self._has_type, ("text", "varchar", "bpchar")))
        return call("TYPEOF", self.raw).is_in(["VARCHAR", "text"])

    def _has_type(self, name: str) -> Sql:
        if self.dialect == "postgres":
            return call("PG_TYPEOF", self.raw).equals(_cast_verbatim(as_sql(name), "REGTYPE"))
        return call("TYPEOF", self.raw).equals(name.upper())

    def _refusal(self, reason: str, cell: Sql) -> Sql:
        """Build an expression that fails with this reason. It holds the cell, or an engine might run it up front."""
        message = as_sql(f"Column {self.name} {reason}: ").combine(exp.DPipe, cell)
        return call("JSON_EXTRACT", "{}", message) if self.dialect == "sqlite" else message.cast("double")


def _whole_microseconds(seconds: Sql) -> Sql:
    return call("FLOOR", seconds * _MICROSECONDS + 0.5)


def _cast_verbatim(value: Sql, name: str) -> Sql:
    """Cast to the type of exactly this name, which `Sql.cast` would translate."""
    return Sql(exp.Cast(this=value.node, to=exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=name)))


def _offset_at(utc: Sql, changes: list[int], offsets: list[int]) -> Sql:
    """Find a zone's offset at a time, by a binary search of its clock changes.

    The changes are written out, since engines know different zones or none.
    """
    if not changes:
        return number(offsets[0] * _MICROSECONDS)
    half = len(changes) // 2
    before = _offset_at(utc, changes[:half], offsets[: half + 1])
    return case([(utc < changes[half] * 10**6, before)], _offset_at(utc, changes[half + 1 :], offsets[half + 1 :]))


def _plain_number(query: Query, spelled: Sql, *, has_decimal_comma: bool) -> Sql:
    """Rewrite a number as people spell it, such as "($1,200.50)", as just a sign, digits and a decimal point."""
    narrow = query.define(query.replace(spelled, NARROW))
    bare = query.define(query.replace(narrow, dict.fromkeys((*SIGNS, *SPACES, ")"), "") | {"(": "-"}))
    digits = query.define(call("LTRIM", call("RTRIM", bare, "-"), "+-"))
    by_point, by_comma = query.replace(digits, {",": ""}), query.replace(digits, {".": "", ",": "."})
    # Two marks show which is the decimal one. A single mark before three digits does not, so the column decides.
    is_grouped = any_of(*(digits.is_like(f"{'_' * n}{mark}___") for n in (1, 2, 3) for mark in ".,"))
    readings = [
        (any_of(digits.is_like("%.%,%"), digits.is_like("%.%.%")), by_comma),
        (any_of(digits.is_like("%,%.%"), digits.is_like("%,%,%")), by_point),
        (all_of(is_grouped, ~digits.is_like("0%")), by_comma if has_decimal_comma else by_point),
    ]
    sign = case([(any_of(bare.is_like("-%"), bare.is_like("%-")), "-")], "")
    return concat(sign, case(readings, query.replace(digits, {",": "."})))


def _split_leading(query: Query, spelled: Sql, characters: str) -> tuple[Sql, Sql]:
    """Split some text into the run of these characters that it starts with, and the rest."""
    rest = call("LTRIM", spelled, characters)
    length = call("LENGTH", spelled).combine(exp.Sub, call("LENGTH", rest))
    return query.define(call("SUBSTR", spelled, 1, length)), query.define(rest)


def _iso_date(query: Query, spelled: Sql, spelling: str) -> Sql:
    """Rewrite a date of three parts, and any time after it, in ISO 8601.

    `spelling` settles the order of the day and the month where the parts do not.
    """
    parts, rest = [], query.define(call("LOWER", query.replace(spelled, NARROW | {"年": "-", "月": "-", "日": ""})))
    for characters in (string.digits + string.ascii_lowercase,) * 2 + (string.digits,):
        part, rest = _split_leading(query, query.define(call("LTRIM", rest, "-/., ")), characters)
        parts.append(part)
    first, second, third = (query.define(_parse_date_part(part)) for part in parts)
    is_year_first = all_of(call("LENGTH", parts[0]).equals(4), first > 31)
    is_named = [call("SUBSTR", part, 1, 3).is_in(sorted(MONTHS)) for part in parts[:2]]
    is_day_first = all_of(~is_named[0], ~(second > 12))
    if spelling != "day-first":
        is_day_first = all_of(is_day_first, any_of(first > 12, is_named[1]))
    century = case([(third > 99, 0), (third > FIRST_YEAR % 100 - 1, 1900)], 2000)
    year = case([(is_year_first, first)], third + century)
    month = case([(any_of(is_year_first, is_day_first), second)], first)
    day = case([(is_year_first, third), (is_day_first, first)], second)
    time = query.replace(call("LTRIM", rest, "tndrsh ,."), {"utc": "Z", "gmt": "Z", "z": "Z"})
    return concat(_pad_with_zeros(year, 4), "-", _pad_with_zeros(month, 2), "-", _pad_with_zeros(day, 2), " ", time)


def _parse_date_part(part: Sql) -> Sql:
    """Read digits, an ordinal such as 3rd, or a month's name as an integer. Other text is 0, and none is NULL."""
    months = [(name, month) for month, name in enumerate(MONTHS, 1)]
    digits = call("NULLIF", call("RTRIM", part, string.ascii_lowercase), "")
    unreadable = case([(part.differs_from(""), 0)], None)
    return case(months, call("COALESCE", digits.cast("int"), unreadable), call("SUBSTR", part, 1, 3))


def _pad_with_zeros(value: Sql, width: int) -> Sql:
    return call("SUBSTR", (value + 10**width).cast("text"), 2)
