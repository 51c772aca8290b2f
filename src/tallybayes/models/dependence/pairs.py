"""Count tables for every pair of features, and the information that they hold."""

from functools import cached_property

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.lanes import padded_width
from tallybayes.kernels.layout import Layout
from tallybayes.models.dependence.information_kernels import pair_information
from tallybayes.models.frequencies import Children
from tallybayes.tallies.counts import Counts


def pair_scopes(n_features: int) -> Array:
    """(j, p) for each p and each j up to p."""
    return np.stack(np.tril_indices(n_features)[::-1], axis=1).astype(np.int32)


def check_pairs_fit(sizes: list[int], n_classes: int) -> None:
    Layout.check_size(float(sum(sizes)) ** 2, padded_width(n_classes))


class Pairs:
    """Counts under `pair_scopes`."""

    def __init__(self, counts: Counts) -> None:
        self.counts = counts
        self.n_features = int(counts.scopes[-1, 1]) + 1
        self.sizes = counts.layout.sizes[: self.n_features]
        self.starts = np.cumsum(self.sizes) - self.sizes
        self._owners = np.arange(self.n_features).repeat(self.sizes)
        self._codes = np.arange(len(self._owners)) - self.starts[self._owners]

    def beside(self, parent: int) -> Array:
        """Every feature's codes end to end, by the parent's codes, by class."""
        low, high = np.minimum(self._owners, parent), np.maximum(self._owners, parent)
        offsets = self.counts.layout.offsets[high * (high + 1) // 2 + low]
        is_later = self._owners > parent
        own_steps = np.where(is_later, 1, self.sizes[parent])
        parent_steps = np.where(is_later, self.sizes[self._owners], 1)
        cells = (offsets + self._codes * own_steps)[:, None] + parent_steps[:, None] * np.arange(self.sizes[parent])
        return self.counts.cells.take(cells, axis=0)

    def single(self, feature: int) -> Array:
        return self.counts.table(feature * (feature + 3) // 2).sum(axis=1)

    @cached_property
    def singles(self) -> Array:
        """Every feature's codes end to end, by class."""
        return np.concatenate([self.single(feature) for feature in range(self.n_features)])

    @cached_property
    def information(self) -> Array:
        """I(i; j | class) off the diagonal and I(j; class) on it, in nats, from the rows that observe them."""
        result = np.empty((self.n_features, self.n_features))
        pair_information(self.counts.cells, self.counts.layout.offsets, self.sizes, result)
        return result

    @cached_property
    def doubts(self) -> Array:
        """The share of each `information` that chance alone would give: freedom over the G statistic."""
        children, n_classes = Children(self.sizes, self.singles), self.singles.shape[1]
        freedom = np.maximum(children.n_seen - 1, 0)
        by_chance = n_classes * np.outer(freedom, freedom)
        np.fill_diagonal(by_chance, (n_classes - 1) * freedom)
        return 1 / np.maximum(2 * self.single(0).sum() * self.information / (by_chance + 1e-9), 1)


def best_first(scores: Array) -> Array:
    """Indices by falling score. Scores within 1e-12 tie, and a tie goes to the lower index."""
    order = np.argsort(-scores, kind="stable")
    ranks = np.concatenate([[0], np.cumsum(np.diff(scores[order]) < -1e-12)])[: len(order)]
    return order[np.lexsort((order, ranks))]
