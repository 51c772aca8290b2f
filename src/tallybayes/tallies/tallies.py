"""The tallies of one model, and how two of them add when their classes differ."""

from typing import Any

import numpy as np

from tallybayes.arrays import Array
from tallybayes.limits import check_class_count
from tallybayes.stored import stored
from tallybayes.tallies.tally import scatter_classes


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
            part + added if len(places) == len(classes) else part.added_at(places, len(classes), added)
            for part, added in zip(left.parts, other.parts, strict=True)
        ]
        return Tallies(classes, class_counts, tuple(parts))

    def with_classes(self, classes: Array) -> Tallies:
        """The same tallies over a sorted superset of the classes."""
        if len(classes) == len(self.classes):
            return self
        return self._by_class(classes, *scatter_classes(np.searchsorted(classes, self.classes), len(classes)))

    def with_room_for(self, labels: Array | None) -> Tallies:
        """Add any of these classes that the tallies lack, without rows."""
        return self if labels is None else self.with_classes(join_classes(self.classes, labels))

    def relabelled(self, labels: Array) -> Tallies:
        """The same tallies with a new label for each class, which may sort differently."""
        if labels is self.classes:
            return self
        order = np.argsort(labels)
        return self._by_class(labels[order], order, np.ones(len(order)))

    def of_classes(self, places: Array) -> Tallies:
        """Of just these classes."""
        if len(places) == len(self.classes):
            return self
        return self._by_class(self.classes[places], places, np.ones(len(places)))

    def weighted(self, factors: Array) -> Tallies:
        """As if each row's weight had been multiplied by its class's factor."""
        return self._by_class(self.classes, np.arange(len(factors)), factors)

    def _by_class(self, classes: Array, sources: Array, factors: Array) -> Tallies:
        parts = tuple(part.by_class(sources, factors) for part in self.parts)
        return Tallies(classes, self.class_counts[sources] * factors, parts)


def join_classes(left: Array, right: Array) -> Array:
    """The sorted union of two sorted arrays of labels."""
    if left is right or np.array_equal(left, right):
        return left
    check_same_type(left, right)
    classes = np.union1d(left, right)
    if len(classes) > max(len(left), len(right)):
        check_class_count(len(classes))
    return classes


def check_same_type(left: Array, right: Array) -> None:
    (a,), (b,) = left[:1].tolist(), right[:1].tolist()
    if isinstance(a, str) != isinstance(b, str):
        raise ValueError(f"The labels mix strings and numbers, such as {a!r} and {b!r}. Use one type.")
