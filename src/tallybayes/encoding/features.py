"""The ways to turn a column into a few discrete codes."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, Self

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.stored import stored
from tallybayes.tables.table import Name


class BaseFeature:
    """A way to turn cells into codes. With `codes_missing`, a missing cell has a last code of its own."""

    codes_missing: bool = False

    def drop_levels(self, levels: Mapping[Name, set[object]]) -> Self:
        """Return a feature that names none of these categories, which are given by column."""
        return self


@stored("categories")
class Categories(BaseFeature):
    """One code for each value seen, and with `codes_missing` a last one for a missing cell."""

    column: Name
    codes_missing: bool = False


@stored("ordered_levels")
class OrderedLevels(Categories):
    """Numbers that are counted as categories are, and scored as bins."""


@stored("pooled_levels")
class Pooled(BaseFeature):
    """One code for each of some `groups` of values, and a last one for all the other values seen.

    It needs the column's `Categories` among the same features, which tell seen from unseen.
    """

    column: Name
    groups: list[list[Any]]

    def drop_levels(self, levels: Mapping[Name, set[object]]) -> Pooled:
        gone = levels.get(self.column, set())
        return Pooled(self.column, [[level for level in group if level not in gone] for group in self.groups])


@stored("bins")
class Bins(BaseFeature):
    """One code for each interval between sorted `edges`. A value on an edge goes below it.

    With `codes_missing`, a last code stands for a missing cell.
    """

    column: Name
    edges: Array
    codes_missing: bool = False


@stored("calendar")
class Calendar(BaseFeature):
    """One code for each month, weekday or hour of a date."""

    column: Name
    cycle: Literal["month", "weekday", "hour"]

    @classmethod
    def all_of(cls, column: Name) -> list[Calendar]:
        return [cls(column, "month"), cls(column, "weekday"), cls(column, "hour")]

    @property
    def length(self) -> int:
        return {"month": 12, "weekday": 7, "hour": 24}[self.cycle]

    def codes(self, days: Array) -> Array:
        """Return the code of each date, given in days since 1970. January, Monday and the first hour are 1."""
        known = np.abs(days) < 1e9
        seconds = whole_seconds(np.where(known, days, 0), np.floor, np.abs).astype(np.int64)
        if self.cycle == "month":
            steps = seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
        else:
            steps = seconds // 86400 + 3 if self.cycle == "weekday" else seconds // 3600
        return (steps % self.length + 1) * known


@stored("projection")
class Projection:
    """The sum over some columns of slope * (x - centre), where x is clipped to lie from `lows` to `highs`.

    A missing cell adds 0. The sum is itself missing where the `shares` of those cells reach `max_missing`.
    Columns come by falling share.
    """

    columns: tuple[Name, ...]
    lows: tuple[float, ...]
    highs: tuple[float, ...]
    centres: tuple[float, ...]
    slopes: tuple[float, ...]
    shares: tuple[float, ...]
    max_missing: float = 0.3

    def __eq__(self, other: object) -> bool:
        """Compare by value, since a loaded model holds a copy for each of its features."""
        return isinstance(other, Projection) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.slopes)


@stored("projected_bins")
class Projected(BaseFeature):
    """One code for each interval of a projection, as in `Bins`."""

    projection: Projection
    edges: Array


def whole_seconds(days: Any, floor: Callable[[Any], Any], absolute: Callable[[Any], Any]) -> Any:
    """Convert days to whole seconds, in any engine's arithmetic.

    A small margin restores a full hour that was rounded down on its way to days.
    """
    seconds = days * 86400.0
    return floor(seconds + (absolute(seconds) * 2.0**-52 + 1e-7))


type Feature = Categories | Pooled | Bins | Calendar  # of one column
type AnyFeature = Feature | Projected


def columns_of(feature: AnyFeature) -> tuple[Name, ...]:
    return feature.projection.columns if isinstance(feature, Projected) else (feature.column,)


def suffix_of(feature: Feature) -> str:
    """Return what follows the column's name in a feature's name, such as " (month)"."""
    return f" ({feature.cycle})" if isinstance(feature, Calendar) else ""


def name_of(feature: Feature) -> Name:
    return f"{feature.column}{suffix}" if (suffix := suffix_of(feature)) else feature.column
