"""The base class of every statistic of labelled rows."""

from typing import Self

import numpy as np

from tallybayes.arrays import Array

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


class Tally:
    """Sufficient statistics for each class. A subclass defines `__add__`, `__sub__` and `by_class`."""

    def __add__(self, other: Self) -> Self:
        """The tally of both sets of rows. The classes must be the same."""
        raise NotImplementedError

    def by_class(self, sources: Array, factors: Array) -> Self:
        """The tally whose class c is this one's class sources[c], with its weights times factors[c]."""
        raise NotImplementedError

    def __sub__(self, other: Self) -> Self:
        """The tally without some of its rows. It raises `NeverAdded` if it can tell that they are not among them."""
        raise ValueError(f"A tally of type {type(self).__name__} cannot unlearn rows.")

    def added_at(self, places: Array, n_classes: int, other: Self) -> Self:
        """The sum with a tally that has only some of this one's `n_classes` classes: those at `places`."""
        return self + other.by_class(*scatter_classes(places, n_classes))


def scatter_classes(places: Array, n_classes: int) -> tuple[Array, Array]:
    """The arguments of `by_class` that move the classes to these places, and leave the others empty."""
    sources, factors = np.zeros(n_classes, np.intp), np.zeros(n_classes)
    sources[places] = np.arange(len(places))
    factors[places] = 1.0
    return sources, factors
