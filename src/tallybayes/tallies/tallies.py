"""The tallies of one model, and how two of them add when their classes differ."""

from itertools import starmap
from typing import Any, Protocol, Self

import numpy as np

from tallybayes.arrays import Array
from tallybayes.limits import check_class_count
from tallybayes.stored import stored
from tallybayes.tallies.moments import Moments


class Tally(Protocol):
    def __add__(self, other: Self) -> Self:
        """The tally of both sets of rows. The classes must be the same."""

    def by_class(self, sources: Array, factors: Array) -> Self:
        """The tally whose class c is this one's class sources[c], with its weights times factors[c]."""


@stored("tallies")
class Tallies:
    """Sorted class labels, the weight of each, and one tally for each part of the model."""

    classes: Array
    class_counts: Array
    parts: tuple[Any, ...]

    def __add__(self, other: "Tallies") -> "Tallies":
        classes = join_classes(self.classes, other.classes)
        left, places = self.with_classes(classes), np.searchsorted(classes, other.classes)
        class_counts = left.class_counts + np.bincount(places, other.class_counts, len(classes))

        def add(own: Tally, theirs: Any) -> Tally:
            if len(places) == len(classes):
                return own + theirs
            if isinstance(own, Moments):
                return own.added_at(places, theirs)
            return own + theirs.by_class(*_spread(places, len(classes)))

        return Tallies(classes, class_counts, tuple(starmap(add, zip(left.parts, other.parts, strict=True))))

    def with_classes(self, classes: Array) -> "Tallies":
        """The same tallies over a sorted superset of the classes."""
        if len(classes) == len(self.classes):
            return self
        return self._by_class(classes, *_spread(np.searchsorted(classes, self.classes), len(classes)))

    def weighted(self, factors: Array) -> "Tallies":
        """As if each row's weight had been multiplied by its class's factor."""
        return self._by_class(self.classes, np.arange(len(factors)), factors)

    def _by_class(self, classes: Array, sources: Array, factors: Array) -> "Tallies":
        parts = tuple(part.by_class(sources, factors) for part in self.parts)
        return Tallies(classes, self.class_counts[sources] * factors, parts)


def _spread(places: Array, n_classes: int) -> tuple[Array, Array]:
    """What `by_class` takes to move the classes to these places."""
    sources, factors = np.zeros(n_classes, np.intp), np.zeros(n_classes)
    sources[places], factors[places] = np.arange(len(places)), 1.0
    return sources, factors


def join_classes(left: Array, right: Array) -> Array:
    if left is right or np.array_equal(left, right):
        return left
    (a,), (b,) = left[:1].tolist(), right[:1].tolist()
    if isinstance(a, str) != isinstance(b, str):
        raise ValueError(f"The labels mix strings and numbers, such as {a!r} and {b!r}. Use one type.")
    classes = np.union1d(left, right)
    if len(classes) > max(len(left), len(right)):
        check_class_count(len(classes))
    return classes
