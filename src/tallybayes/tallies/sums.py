"""Weighted column sums for each class."""

from collections.abc import Iterable

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.blocks import Block
from tallybayes.kernels.sums import sum_dense, sum_sparse
from tallybayes.stored import stored
from tallybayes.tallies.tallies import ROUNDING, Tally, check_at_most, clean_difference, count_limits


@stored("sums")
class Sums(Tally):
    """Each column's weighted sum in `totals`, and the weight of its `missing` cells, both (n_classes, n_columns).

    While no cell is missing, `missing` is a single column of zeros.
    """

    totals: Array
    missing: Array

    @classmethod
    def of(cls, blocks: Iterable[tuple[Block, Array, Array]], shape: tuple[int, int]) -> Sums:
        """Tally the rows of some (block, labels, weights) triples."""
        totals, missing = np.zeros(shape), np.zeros((shape[0], 1))
        for block, labels, weights in blocks:
            add_sums(block.zero_missing(), labels, weights, totals)
            if block.has_missing:
                missing = missing if missing.shape == shape else np.zeros(shape)
                add_sums(block.mark_missing(), labels, weights, missing)
        return cls(totals, missing)

    @classmethod
    def of_unchecked(
        cls, blocks: Iterable[tuple[tuple[Block, float | None] | None, Array, Array]], shape: tuple[int, int]
    ) -> Sums | None:
        """Check and tally blocks, each with its threshold, in one pass. Return None at a missing or wrong value."""
        totals = np.zeros(shape)
        for found, labels, weights in blocks:
            if not (found and add_sums(found[0], labels, weights, totals, found[1])):
                return None
        return cls(totals, np.zeros((shape[0], 1)))

    def __add__(self, other: Sums) -> Sums:
        return Sums(self.totals + other.totals, self.missing + other.missing)

    def __sub__(self, other: Sums) -> Sums:
        """Subtract sums. A negative result is refused, unless the totals were signed, as in a user's own likelihood."""
        totals = self.totals - other.totals
        totals[np.abs(totals) <= ROUNDING * np.abs(self.totals)] = 0
        if (self.totals >= 0).all() and (other.totals >= 0).all():
            totals = clean_difference(totals, self.totals + other.totals)
        return Sums(totals, clean_difference(self.missing - other.missing, self.missing + other.missing))

    def check_fits(self, class_counts: Array, *, is_binary: bool) -> None:
        check_at_most(self.totals, count_limits(class_counts[:, None], self.missing, is_binary=is_binary))

    def finish_decay(self, factor: float, least: float) -> Sums:
        return self

    def __iadd__(self, other: Sums) -> Sums:
        """Add in place, which saves a third copy of a large model. Nothing else may hold this tally."""
        return Sums(np.add(self.totals, other.totals, out=self.totals), self.missing + other.missing)

    def by_class(self, sources: Array, factors: Array) -> Sums:
        return Sums(self.totals[sources] * factors[:, None], self.missing[sources] * factors[:, None])

    def observed(self, class_counts: Array) -> Array:
        """Return the weight of the cells that are not missing."""
        return np.maximum(class_counts[:, None] - self.missing, 0)


def add_sums(block: Block, labels: Array, weights: Array, totals: Array, threshold: float | None = None) -> bool:
    """Add a dense or sparse block's rows to `totals` (n_classes, n_columns), and return whether they were valid."""
    if (pattern := block.pattern) is None:
        return sum_dense(block.values, threshold, labels, weights, totals)
    return sum_sparse(block.values, pattern, threshold, labels, weights, totals)
