"""Weighted means and variances for each class and column."""

from collections.abc import Iterable

import numpy as np

from tallybayes.arithmetic import ratio
from tallybayes.arrays import Array
from tallybayes.kernels.blocks import Block
from tallybayes.kernels.sums import ShiftedSums, moments_dense, moments_sparse
from tallybayes.stored import stored
from tallybayes.tallies.sums import add_sums
from tallybayes.tallies.tally import Tally


@stored("moments")
class Moments(Tally):
    """The weight observed, its mean, and its sum of squared deviations; all (n_classes, n_columns)."""

    weights: Array
    means: Array
    squares: Array

    @classmethod
    def of(cls, blocks: Iterable[tuple[Block, Array, Array]], shape: tuple[int, int]) -> "Moments":
        """Tally (block, labels, weights) triples."""
        sums = ShiftedSums(*np.zeros((4, *shape)))
        sparse_rows, sparse_missing = np.zeros(shape[0]), np.zeros(shape)
        for block, labels, weights in blocks:
            if (pattern := block.pattern) is None:
                moments_dense(block.values, labels, weights, sums)
                continue
            moments_sparse(block.values, pattern, labels, weights, sums)
            sparse_rows += np.bincount(labels, weights, shape[0])
            if block.has_missing:
                add_sums(block.gaps(), labels, weights, sparse_missing)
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

    def __add__(self, other: "Moments") -> "Moments":
        weights = self.weights + other.weights
        share = ratio(other.weights, weights)
        delta = other.means - self.means
        means = np.where(self.weights > 0, self.means + share * delta, other.means)
        return Moments(weights, means, self.squares + other.squares + self.weights * share * delta * delta)

    def added_at(self, places: Array, n_classes: int, other: "Moments") -> "Moments":
        """Pools only the classes at `places`: it costs too much to spend on the others."""
        pooled = self.by_class(places, np.ones(len(places))) + other
        total = Moments(self.weights.copy(), self.means.copy(), self.squares.copy())
        total.weights[places], total.means[places], total.squares[places] = pooled.weights, pooled.means, pooled.squares
        return total

    def by_class(self, sources: Array, factors: Array) -> "Moments":
        scale = factors[:, None]
        return Moments(self.weights[sources] * scale, self.means[sources], self.squares[sources] * scale)

    def pooled(self) -> "Moments":
        """The moments of all classes together, as one class."""
        anchor = np.take_along_axis(self.means, self.weights.argmax(axis=0)[None], axis=0)
        weight = self.weights.sum(axis=0, keepdims=True)
        mean = anchor + ratio((self.weights * (self.means - anchor)).sum(axis=0, keepdims=True), weight)
        squares = (self.squares + self.weights * (self.means - mean) ** 2).sum(axis=0, keepdims=True)
        return Moments(weight, mean, squares)

    def variances(self) -> Array:
        return ratio(self.squares, self.weights)
