"""The base class of every statistic of labelled rows, and the tallies of one model, which add class by class."""

from typing import Any, Self

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.interface import missing_hook
from tallybayes.base.limits import check_class_count
from tallybayes.stored import stored

ROUNDING = 1e-11  # the error allowed in a difference, relative to the numbers that it comes from


class NeverAdded(ValueError):
    """The error for unlearning rows that the model does not hold. `sign` says what gave them away."""

    def __init__(self, sign: str) -> None:
        super().__init__(
            f"Some of these rows were never added, or had another label, or weigh less, as after a decay: {sign}. "
            "The model is unchanged."
        )


def clean_difference(difference: Array, total: Array) -> Array:
    """Return the difference of two counts, made exactly 0 where it is within the rounding error of their `total`.

    Raise `NeverAdded` if it is further below 0 than that.
    """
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
    observed = clean_difference(class_counts - missing, class_counts + missing)
    return observed if is_binary else np.where(observed, np.inf, 0)


class Tally:
    """Sufficient statistics for each class.

    Every subclass defines `__add__` and `by_class`. Unlearning also needs `__sub__` and `check_fits`, and a decay needs
    `finish_decay`.
    """

    def __add__(self, other: Self) -> Self:
        """Return the tally of both sets of rows. The classes must be the same."""
        raise missing_hook(self, "__add__", "add rows")

    def by_class(self, sources: Array, factors: Array) -> Self:
        """Return the tally whose class c is this one's class sources[c], with its weights times factors[c]."""
        raise missing_hook(self, "by_class", "reweigh or reorder its classes")

    def __sub__(self, other: Self) -> Self:
        """Return the tally without some of its rows. Raise `NeverAdded` if they are plainly not among them."""
        raise missing_hook(self, "__sub__", "unlearn rows")

    def check_fits(self, class_counts: Array, *, is_binary: bool) -> None:
        """Raise `NeverAdded` if the rows that are left after unlearning cannot account for these statistics.

        With `is_binary`, a row adds at most its own weight to each count.
        """
        raise missing_hook(self, "check_fits", "unlearn rows")

    def finish_decay(self, factor: float, least: float) -> Self:
        """Scale whatever `by_class` has left unscaled, and drop the entries that now weigh no more than `least`."""
        raise missing_hook(self, "finish_decay", "decay")

    def add_at(self, places: Array, n_classes: int, other: Self) -> Self:
        """Return the sum with a tally that has only some of this one's `n_classes` classes: those at `places`."""
        return self + other.by_class(*scatter_classes(places, n_classes))


def scatter_classes(places: Array, n_classes: int) -> tuple[Array, Array]:
    """Return the arguments of `by_class` that move the classes to these places, and leave the others empty."""
    sources, factors = np.zeros(n_classes, np.intp), np.zeros(n_classes)
    sources[places] = np.arange(len(places))
    factors[places] = 1.0
    return sources, factors


@stored("tallies")
class Tallies:
    """Sorted class labels, the weight of each, and one `Tally` for each part of the model."""

    classes: Array
    class_counts: Array
    parts: tuple[Any, ...]

    def __add__(self, other: Tallies) -> Tallies:
        classes = join_classes(self.classes, other.classes)
        left = self.with_classes(classes)
        places = np.searchsorted(classes, other.classes)
        class_counts = left.class_counts + np.bincount(places, other.class_counts, len(classes))
        parts = [
            part + added if len(places) == len(classes) else part.add_at(places, len(classes), added)
            for part, added in zip(left.parts, other.parts, strict=True)
        ]
        return Tallies(classes, class_counts, tuple(parts))

    def with_classes(self, classes: Array) -> Tallies:
        """Return the same tallies over a sorted superset of the classes."""
        if len(classes) == len(self.classes):
            return self
        return self._map_classes(classes, *scatter_classes(np.searchsorted(classes, self.classes), len(classes)))

    def with_room_for(self, labels: Array | None) -> Tallies:
        """Add any of these classes that the tallies lack, without rows."""
        return self if labels is None else self.with_classes(join_classes(self.classes, labels))

    def relabel(self, labels: Array) -> Tallies:
        """Give each class a new label, and sort the classes again."""
        if labels is self.classes:
            return self
        order = np.argsort(labels)
        return self._map_classes(labels[order], order, np.ones(len(order)))

    def select_classes(self, places: Array) -> Tallies:
        """Return the tallies of just the classes at these places."""
        if len(places) == len(self.classes):
            return self
        return self._map_classes(self.classes[places], places, np.ones(len(places)))

    def scale_classes(self, factors: Array) -> Tallies:
        """Return the tallies as if each row's weight had been multiplied by its class's factor."""
        return self._map_classes(self.classes, np.arange(len(factors)), factors)

    def _map_classes(self, classes: Array, sources: Array, factors: Array) -> Tallies:
        """Apply `Tally.by_class` to every part and to the class counts, and label the result with `classes`."""
        parts = tuple(part.by_class(sources, factors) for part in self.parts)
        return Tallies(classes, self.class_counts[sources] * factors, parts)


def join_classes(left: Array, right: Array) -> Array:
    """Return the sorted union of two sorted arrays of labels."""
    if left is right or np.array_equal(left, right):
        return left
    check_same_type(left, right)
    classes = np.union1d(left, right)
    if len(classes) > max(len(left), len(right)):
        check_class_count(len(classes))
    return classes


def check_same_type(left: Array, right: Array) -> None:
    """Refuse two arrays of labels if one holds strings and the other numbers."""
    (a,), (b,) = left[:1].tolist(), right[:1].tolist()
    if isinstance(a, str) != isinstance(b, str):
        raise ValueError(f"The labels mix strings and numbers, such as {a!r} and {b!r}. Use one type.")
