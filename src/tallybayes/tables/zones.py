"""Time zones. A model reads every time on one wall clock, since hours and weekdays are evidence.

A zone is an IANA name, a fixed offset such as "+09:00", or MIXED. With a named zone, every time that has an offset
is moved to that zone. A fixed offset says nothing of summer time, so there, text keeps the clock that it spells.
"""

from bisect import bisect_left
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from tallybayes.base.arrays import Array

MIXED = "mixed"  # the training times had several offsets, and each was read on its own clock
FIRST_YEAR, LAST_YEAR = 1850, 2199  # outside these, a zone keeps its nearest offset
_DAY = 86_400


class Instants(NamedTuple):
    """A column of zoned times: datetime64 in UTC, and the zone that they came in."""

    utc: Array
    zone: str

    def clock_times(self, zone: str | None) -> Array:
        """Return the times that a clock in `zone` showed, or without one, a clock in their own zone."""
        utc = self.utc.astype("datetime64[us]")
        if not len(known := utc[utc == utc]):
            return utc
        first, last = (int(moment.astype("datetime64[Y]").astype(int)) + 1970 for moment in (known.min(), known.max()))
        changes, offsets = clock_changes(self.zone if zone in (None, MIXED) else zone, first, last)
        places = np.searchsorted(np.array(changes, np.int64) * 10**6, utc.view(np.int64), "right")
        return utc + np.array(offsets, "timedelta64[s]")[places]


def is_named(zone: str | None) -> bool:
    """Say whether a zone has a name, and so is neither a fixed offset nor MIXED."""
    return zone is not None and zone != MIXED and zone[0] not in "+-"


@cache
def as_tzinfo(zone: str) -> tzinfo | None:
    """Return the time zone for a name, such as Europe/Zurich, or for an offset from UTC."""
    if zone == "UTC":
        return UTC
    try:
        return ZoneInfo(zone) if is_named(zone) else datetime.fromisoformat(f"2000-01-01T00:00{zone}").tzinfo
    except KeyError, ValueError:
        raise ValueError(f"this machine does not know the time zone {zone!r}; install the package tzdata") from None


def zone_name(zone: tzinfo) -> str | None:
    """Return the name or fixed offset of a zone from zoneinfo, pytz, dateutil or datetime, if it has either."""
    path = str(getattr(zone, "_filename", "")).partition("zoneinfo/")[2]
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None) or path:
        return name
    if (offset := zone.utcoffset(None)) is None:
        return None
    return offset_name(datetime(2000, 1, 1, tzinfo=zone)) if offset else "UTC"


def offset_name(moment: datetime) -> str:
    """Return a time's offset from UTC, such as "+09:00"."""
    return datetime.isoformat(moment, timespec="seconds")[19:]


def common_zone(zones: Iterable[str | None]) -> str | None:
    """Return the one zone among these, MIXED if there are several, or None if there is none."""
    found = set(zones) - {None}
    return MIXED if len(found) > 1 else next(iter(found), None)


def clock_changes(zone: str, first_year: int = FIRST_YEAR, last_year: int = LAST_YEAR) -> tuple[list[int], list[int]]:
    """Return the seconds since 1970 at which a zone's offset changes, and the offsets around those changes.

    Offsets are in seconds. The first holds before any change, and each of the others after one.
    """
    first, last = (min(max(year, FIRST_YEAR), LAST_YEAR) for year in (first_year, last_year))
    changes = [change for year in range(first, last + 1) for change in _find_changes(zone, year)]
    return changes, [_offset_seconds(zone, second) for second in (_new_year(first), *changes)]


def _new_year(year: int) -> int:
    """Return the start of a year in UTC, in seconds since 1970."""
    return int(datetime(year, 1, 1, tzinfo=UTC).timestamp())


def _offset_seconds(zone: str, second: int) -> int:
    """Return a zone's offset in seconds, at a time in seconds since 1970."""
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=second)  # on Windows, fromtimestamp stops at 1970
    return int(moment.astimezone(as_tzinfo(zone)).utcoffset().total_seconds())  # type: ignore[union-attr]


@cache
def _find_changes(zone: str, year: int) -> list[int]:
    """Find the seconds at which a zone's offset changes in one year.

    zoneinfo does not list them, so this looks at each day, and bisects those on which the offset changes.
    """
    days = range(_new_year(year), _new_year(year + 1) + 1, _DAY)
    offsets = [_offset_seconds(zone, day) for day in days]

    def change_after(day: int, offset: int) -> int:
        return day + bisect_left(range(_DAY), True, key=lambda second: _offset_seconds(zone, day + second) != offset)

    return [change_after(day, old) for day, old, new in zip(days, offsets, offsets[1:], strict=False) if old != new]
