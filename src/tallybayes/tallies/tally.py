"""The base class of every statistic of labelled rows."""

from typing import Self

import numpy as np

from tallybayes.arrays import Array


class Tally:
    """Sufficient statistics for each class. A subclass defines `__add__` and `by_class`."""

    def __add__(self, other: Self) -> Self:
        """The tally of both sets of rows. The classes must be the same."""
        raise NotImplementedError

    def by_class(self, sources: Array, factors: Array) -> Self:
        """The tally whose class c is this one's class sources[c], with its weights times factors[c]."""
        raise NotImplementedError

    def added_at(self, places: Array, n_classes: int, other: Self) -> Self:
        """The sum with a tally that has only some of this one's `n_classes` classes: those at `places`."""
        return self + other.by_class(*scatter_classes(places, n_classes))


def scatter_classes(places: Array, n_classes: int) -> tuple[Array, Array]:
    """The arguments of `by_class` that move the classes to these places, and leave the others empty."""
    sources, factors = np.zeros(n_classes, np.intp), np.zeros(n_classes)
    sources[places] = np.arange(len(places))
    factors[places] = 1.0
    return sources, factors
