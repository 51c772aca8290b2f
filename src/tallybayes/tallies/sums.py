"""Weighted column sums, means and variances for each class."""

from collections.abc import Iterable

import numpy as np

from tallybayes.base.arrays import Array, ratio
from tallybayes.kernels.blocks import Block
from tallybayes.kernels.sums import ShiftedSums, moments_dense, moments_sparse, sum_dense, sum_sparse
from tallybayes.stored import stored
from tallybayes.tallies.tallies import ROUNDING, NeverAdded, Tally, check_at_most, clean_difference, count_limits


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


@stored("moments")
class Moments(Tally):
    """The weight of the observed cells, their mean and their sum of squared deviations, all (n_classes, n_columns)."""

    weights: Array
    means: Array
    squares: Array

    @classmethod
    def of(cls, blocks: Iterable[tuple[Block, Array, Array]], shape: tuple[int, int]) -> Moments:
        """Tally the rows of some (block, labels, weights) triples.

        The sums are taken about an origin within the data, so that a large mean does not cost the variance its digits.
        """
        sums = ShiftedSums(*np.zeros((4, *shape)))
        sparse_rows, sparse_missing = np.zeros(shape[0]), np.zeros(shape)
        for block, labels, weights in blocks:
            if (pattern := block.pattern) is None:
                moments_dense(block.values, labels, weights, sums)
                continue
            moments_sparse(block.values, pattern, labels, weights, sums)
            sparse_rows += np.bincount(labels, weights, shape[0])
            if block.has_missing:
                add_sums(block.mark_missing(), labels, weights, sparse_missing)
        observed, origins, deviations, squares = sums
        with np.errstate(over="ignore", invalid="ignore"):  # the likelihood reports an overflow
            shift = ratio(deviations, observed)
            means = np.where(observed > 0, origins + shift, 0)
            result = cls(observed, means, np.maximum(squares - deviations * shift, 0))
        if not sparse_rows.any():
            return result
        zeros = sparse_rows[:, None] - sparse_missing - observed  # the weight of the implicit zeros
        zeros[zeros < 1e-12 * sparse_rows[:, None]] = 0  # rounding, in a column with every cell stored
        with np.errstate(over="ignore", invalid="ignore"):
            return result + cls(zeros, np.zeros(shape), np.zeros(shape))

    def __add__(self, other: Moments) -> Moments:
        """Merge means and variances (Chan, Golub and LeVeque, 1979)."""
        weights = self.weights + other.weights
        share = ratio(other.weights, weights)
        delta = other.means - self.means
        means = np.where(self.weights > 0, self.means + share * delta, other.means)
        return Moments(weights, means, self.squares + other.squares + self.weights * share * delta * delta)

    def __sub__(self, other: Moments) -> Moments:
        """Undo a merge, and refuse if the rows cannot have been added, or if rounding leaves no usable variance."""
        weights = clean_difference(self.weights - other.weights, self.weights + other.weights)
        delta, share = self.means - other.means, ratio(other.weights, weights) * (weights > 0)
        means = (self.means + share * delta) * (weights > 0)
        squares = self.squares - other.squares - self.weights * share * delta * delta
        # What rounding alone may leave: of the squares themselves, and of the means that they were measured from.
        size = np.abs(self.means) + np.sqrt(self.variances())
        noise = 1e-15 * (1 + share) * (self.squares + size * np.sqrt(self.weights * self.squares)) * (other.weights > 0)
        # Rows that empty a class must have its mean.
        is_unlike = (weights == 0) & (other.weights > 0) & (np.abs(delta) > 1e-6 * size)
        if (is_unlike | (squares < -1e6 * noise - 1e-20 * other.weights * size**2)).any():
            raise NeverAdded("a variance would fall below 0")
        is_constant = (squares <= 1e3 * noise) | (weights == 0)
        squares = np.where(is_constant, 0, squares)
        if ((noise > 1e-3 * (left := squares.sum(axis=0))) & (left > 0) & (weights > 0)).any():
            raise ValueError(
                "One of these rows lies so far out that the others' variance is lost without it. Fit again."
            )
        # A column that is now constant must have one mean in all classes, to the last digit.
        grid = 2.0 ** (np.frexp(size.max(axis=0))[1] - 36)
        is_rounded = (left == 0) & (self.squares.sum(axis=0) > 0)
        return Moments(weights, np.where(is_rounded, np.round(means / grid) * grid, means), squares)

    def check_fits(self, class_counts: Array, *, is_binary: bool) -> None:
        check_at_most(self.weights, class_counts[:, None])

    def finish_decay(self, factor: float, least: float) -> Moments:
        return self

    def add_at(self, places: Array, n_classes: int, other: Moments) -> Moments:
        """Merge only the classes at `places`, since merging the others with nothing would be slow."""
        pooled = self.by_class(places, np.ones(len(places))) + other
        total = Moments(self.weights.copy(), self.means.copy(), self.squares.copy())
        total.weights[places], total.means[places], total.squares[places] = pooled.weights, pooled.means, pooled.squares
        return total

    def by_class(self, sources: Array, factors: Array) -> Moments:
        scale = factors[:, None]
        return Moments(self.weights[sources] * scale, self.means[sources], self.squares[sources] * scale)

    def pool_classes(self) -> Moments:
        """Return the moments of all classes together, as one class."""
        # Measuring from the heaviest class's mean keeps the mean of a constant column exact.
        anchor = np.take_along_axis(self.means, self.weights.argmax(axis=0)[None], axis=0)
        weight = self.weights.sum(axis=0, keepdims=True)
        mean = anchor + ratio((self.weights * (self.means - anchor)).sum(axis=0, keepdims=True), weight)
        squares = (self.squares + self.weights * (self.means - mean) ** 2).sum(axis=0, keepdims=True)
        return Moments(weight, mean, squares)

    def variances(self) -> Array:
        """Return the maximum-likelihood variances, which are 0 where nothing was observed."""
        return ratio(self.squares, self.weights)
