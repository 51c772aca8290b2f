"""Smoothed frequencies from count tables, and the same with one row left out."""

from typing import Any, NamedTuple

import numpy as np

from tallybayes.arithmetic import log
from tallybayes.arrays import Array


class Smoothing(NamedTuple):
    """Add `alpha` to every count; or, if it is None, add `rows` rows spread as a coarser estimate says.

    With `left_out=1`, each estimate is what a row of that cell and class would get from all the other rows.
    `doubts[k]` says, for each child, how far to fall back from its estimate with k parents to the coarser one.
    """

    alpha: float | None
    rows: float = 1.0
    left_out: Any = 0
    doubts: tuple[Array, ...] = ()

    def shares(self, counts: Array, totals: Array, n_levels: Any, coarser: Array | None = None) -> Array:
        if np.any(self.left_out):
            counts, totals = np.maximum(counts - self.left_out, 0), np.maximum(totals - self.left_out, 0)
        n_levels = np.maximum(n_levels, 1)
        if self.alpha is None:
            rows, spread = (1.0, 1 / n_levels) if coarser is None else (self.rows, coarser)
            return (counts + rows * spread) / (totals + rows)
        alpha = self.alpha or np.where(totals > 0, 0.0, 1.0)  # 0 of 0 is an even share
        return (counts + alpha) / (totals + alpha * n_levels)

    def log_prior(self, class_counts: Array) -> Array:
        return self._replace(alpha=self.alpha or 0).log_joint(class_counts, class_counts.sum(), len(class_counts))

    def log_joint(self, counts: Array, total: Any, n_cells: Any) -> Array:
        """For a table with the class among its outcomes. All classes share its total, so no row need leave that."""
        return log(self.shares(counts, total + self.left_out, n_cells))


class Children:
    """The first axis of some counts, where the codes of one or more features lie end to end."""

    def __init__(self, sizes: Array, counts: Array) -> None:
        self.sizes = sizes
        self.starts = np.cumsum(sizes) - sizes
        self.seen = counts.reshape(len(counts), -1).sum(axis=1) > 0
        self.seen[self.starts] = False
        self.n_seen = np.add.reduceat(self.seen, self.starts, dtype=np.int64)

    def spread(self, by_feature: Array, n_axes: int) -> Array:
        """Repeat each feature's entry for each of its codes, in a shape that broadcasts."""
        by_code = by_feature if len(self.sizes) == 1 else by_feature.repeat(self.sizes, axis=0)
        return by_code.reshape(by_code.shape + (1,) * (n_axes - by_code.ndim))

    def totals(self, counts: Array) -> Array:
        """For each code, the count of all its feature's codes but the missing one."""
        return self.spread(np.maximum(np.add.reduceat(counts, self.starts) - counts[self.starts], 0), counts.ndim)

    def shares(self, counts: Array, smoothing: Smoothing, n_levels: Array | None = None) -> Array:
        """P(child | parents, class), from counts whose axes are the children, each parent and the class.

        Where a parent is missing or unseen, the estimate does without it. Parents come strongest first.
        """
        coarser = None
        if counts.ndim > 2:
            coarser = self.shares(counts.sum(axis=-2), smoothing, n_levels)[..., None, :]
        levels = self.spread(self.n_seen if n_levels is None else n_levels, counts.ndim)
        unknown = [_unknown_codes(counts, axis) for axis in range(1, counts.ndim - 1)]
        for axis, is_unknown in enumerate(unknown[:-1], 1):
            counts = np.where(is_unknown, counts.sum(axis=axis, keepdims=True), counts)
        shares = smoothing.shares(counts, self.totals(counts), levels, coarser)
        if smoothing.doubts:
            overall = counts.sum(axis=-1, keepdims=True)
            fallback = smoothing.shares(overall, self.totals(overall), levels) if coarser is None else coarser
            shares += self.spread(smoothing.doubts[counts.ndim - 2], counts.ndim) * (fallback - shares)
        return shares if coarser is None else np.where(unknown[-1], coarser, shares)

    def log_shares(self, counts: Array, smoothing: Smoothing, n_levels: Array | None = None) -> Array:
        """The logs of `shares`. A child that is missing, or has a code that no row had, gives no evidence."""
        shares = self.shares(counts, smoothing, n_levels)
        shares[~self.seen] = 1
        return log(shares)


def _unknown_codes(counts: Array, axis: int) -> Array:
    is_unknown = counts.sum(axis=tuple(other for other in range(counts.ndim) if other != axis), keepdims=True) == 0
    is_unknown.flat[0] = True
    return is_unknown
