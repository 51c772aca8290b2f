"""The base class of every statistic of labelled rows."""

from typing import Self

import numpy as np

from tallybayes.arrays import Array
from tallybayes.interface import missing_hook

ROUNDING = 1e-11  # of the numbers that a difference comes from


class NeverAdded(ValueError):
    def __init__(self, sign: str) -> None:
        super().__init__(
            f"Some of these rows were never added, or had another label, or weigh less, as after a decay: {sign}. "
            "The model is unchanged."
        )


def remainder(difference: Array, total: Array) -> Array:
    """Of two counts, given their difference and their sum: exactly 0 where they are equal but for rounding."""
    tolerance = ROUNDING * np.abs(total)
    if (difference < -tolerance).any():
        raise NeverAdded("a count would fall below 0")
    return np.where(difference > tolerance, difference, 0.0)


def check_at_most(counts: Array, most: Array) -> None:
    """Refuse counts that exceed what the remaining rows could have added."""
    if (counts > most * (1 + 1e-9)).any():
        raise NeverAdded("a class would keep more counts than rows")


def count_limits(class_counts: Array, missing: Array, *, is_binary: bool) -> Array:
    """Return the most that each class's rows can add to a count, given the weight of their `missing` cells."""
    observed = remainder(class_counts - missing, class_counts + missing)
    return observed if is_binary else np.where(observed, np.inf, 0)


class Tally:
    """Sufficient statistics for each class.

    Every subclass defines `__add__` and `by_class`. Unlearning also needs `__sub__` and `check_fits`, and a decay needs
    `finish_decay`.
    """

    def __add__(self, other: Self) -> Self:
        """The tally of both sets of rows. The classes must be the same."""
        raise missing_hook(self, "__add__", "add rows")

    def by_class(self, sources: Array, factors: Array) -> Self:
        """The tally whose class c is this one's class sources[c], with its weights times factors[c]."""
        raise missing_hook(self, "by_class", "reweigh or reorder its classes")

    def __sub__(self, other: Self) -> Self:
        """The tally without some of its rows. It raises `NeverAdded` if it can tell that they are not among them."""
        raise missing_hook(self, "__sub__", "unlearn rows")

    def check_fits(self, class_counts: Array, *, is_binary: bool) -> None:
        """Raise `NeverAdded` if the rows that are left after unlearning cannot account for these statistics.

        With `is_binary`, a row adds at most its own weight to each count.
        """
        raise missing_hook(self, "check_fits", "unlearn rows")

    def finish_decay(self, factor: float, least: float) -> Self:
        """Scale whatever `by_class` has left unscaled, and drop the entries that now weigh no more than `least`."""
        raise missing_hook(self, "finish_decay", "decay")

    def added_at(self, places: Array, n_classes: int, other: Self) -> Self:
        """The sum with a tally that has only some of this one's `n_classes` classes: those at `places`."""
        return self + other.by_class(*scatter_classes(places, n_classes))


def scatter_classes(places: Array, n_classes: int) -> tuple[Array, Array]:
    """The arguments of `by_class` that move the classes to these places, and leave the others empty."""
    sources, factors = np.zeros(n_classes, np.intp), np.zeros(n_classes)
    sources[places] = np.arange(len(places))
    factors[places] = 1.0
    return sources, factors
