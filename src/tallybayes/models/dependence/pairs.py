"""Count tables for every pair of features, and the mutual information in them."""

from functools import cached_property

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.models.dependence.information_kernels import pair_information
from tallybayes.models.frequencies import ChildAxis
from tallybayes.tallies.counts import Counts


def pair_scopes(n_features: int) -> Array:
    """Return the scopes (j, p) for each feature p and each j up to and including p."""
    return np.stack(np.tril_indices(n_features)[::-1], axis=1).astype(np.int32)


class PairCounts:
    """Views of counts that were tallied under `pair_scopes`. `n_codes` below is the sum of the features' sizes."""

    def __init__(self, counts: Counts) -> None:
        self.counts = counts
        self.n_features = int(counts.scopes[-1, 1]) + 1
        self.sizes = counts.layout.sizes[: self.n_features]
        self.starts = np.cumsum(self.sizes) - self.sizes
        self._features = np.arange(self.n_features).repeat(self.sizes)
        self._codes = np.arange(len(self._features)) - self.starts[self._features]

    def joint_counts(self, parent: int) -> Array:
        """Return every feature's counts jointly with one parent, of shape (n_codes, the parent's size, n_classes)."""
        low, high = np.minimum(self._features, parent), np.maximum(self._features, parent)
        offsets = self.counts.layout.offsets[high * (high + 1) // 2 + low]
        is_later = self._features > parent
        child_strides = np.where(is_later, 1, self.sizes[parent])
        parent_strides = np.where(is_later, self.sizes[self._features], 1)
        child_cells = offsets + self._codes * child_strides
        cells = child_cells[:, None] + parent_strides[:, None] * np.arange(self.sizes[parent])
        return self.counts.cells.take(cells, axis=0)

    def marginal(self, feature: int) -> Array:
        """Return one feature's counts, of shape (its size, n_classes)."""
        return self.counts.table(feature * (feature + 3) // 2).sum(axis=1)

    @cached_property
    def marginals(self) -> Array:
        """Every feature's counts, of shape (n_codes, n_classes)."""
        return np.concatenate([self.marginal(feature) for feature in range(self.n_features)])

    @cached_property
    def information(self) -> Array:
        """I(i; j | class) off the diagonal and I(j; class) on it, in nats, from the rows that observe them."""
        result = np.empty((self.n_features, self.n_features))
        pair_information(self.counts.cells, self.counts.layout.offsets, self.sizes, result)
        return result

    @cached_property
    def backoff_weights(self) -> Array:
        """The share of `information` that chance would give: degrees of freedom over the G statistic, up to 1."""
        children = ChildAxis(self.sizes, self.marginals)
        n_classes = self.marginals.shape[1]
        degrees = np.maximum(children.n_seen - 1, 0)
        by_chance = n_classes * np.outer(degrees, degrees)
        np.fill_diagonal(by_chance, (n_classes - 1) * degrees)
        g_statistics = 2 * self.marginal(0).sum() * self.information
        return 1 / np.maximum(g_statistics / (by_chance + 1e-9), 1)
