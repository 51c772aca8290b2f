"""Smoothed probability estimates from count tables, and their leave-one-out forms."""

from typing import Any, NamedTuple

import numpy as np

from tallybayes.arithmetic import log
from tallybayes.arrays import Array


class Smoothing(NamedTuple):
    """How counts become probabilities.

    With an `alpha`, additive smoothing: (n + alpha) / (total + alpha * n_levels). With None, the m-estimate
    (n + m p) / (total + m), where p is a coarser estimate and m is `shrinkage`; failing one, p is uniform and m is 1.

    With `left_out=1`, each estimate is what a row of that cell and class would get from all the other rows.
    `backoff_weights[k]` is, for each child, the weight of the coarser estimate in a blend with the one for k parents.
    """

    alpha: float | None
    shrinkage: float = 1.0
    left_out: Any = 0
    backoff_weights: tuple[Array, ...] = ()

    def estimate(self, counts: Array, totals: Array, n_levels: Any, coarser: Array | None = None) -> Array:
        """Smoothed counts / totals, for an outcome with `n_levels` values. The arguments broadcast."""
        if np.any(self.left_out):
            counts, totals = np.maximum(counts - self.left_out, 0), np.maximum(totals - self.left_out, 0)
        n_levels = np.maximum(n_levels, 1)
        if self.alpha is None:
            m, prior = (1.0, 1 / n_levels) if coarser is None else (self.shrinkage, coarser)
            return (counts + m * prior) / (totals + m)
        alpha = self.alpha or np.where(totals > 0, 0.0, 1.0)  # 0 of 0 is uniform
        return (counts + alpha) / (totals + alpha * n_levels)

    def log_prior(self, class_counts: Array) -> Array:
        """log P(class), which only an explicit alpha smooths."""
        return self._replace(alpha=self.alpha or 0).log_joint(class_counts, class_counts.sum(), len(class_counts))

    def log_joint(self, counts: Array, total: Any, n_cells: Any) -> Array:
        """log P(class, ...) from a joint table. All classes share its total, so no row need be left out of that."""
        return log(self.estimate(counts, total + self.left_out, n_cells))


class ChildAxis:
    """The first axis of a conditional table, along which the codes of one or more child features lie end to end.

    `seen` (n_codes,) marks the codes that some row had, other than the missing one. `n_seen` counts them by feature.
    """

    def __init__(self, sizes: Array, counts: Array) -> None:
        self.sizes = sizes
        self.starts = np.cumsum(sizes) - sizes
        self.seen = counts.reshape(len(counts), -1).sum(axis=1) > 0
        self.seen[self.starts] = False
        self.n_seen = np.add.reduceat(self.seen, self.starts, dtype=np.int64)

    def per_code(self, by_feature: Array, n_axes: int) -> Array:
        """Repeat each feature's entry for each of its codes, in a shape that broadcasts."""
        by_code = by_feature if len(self.sizes) == 1 else by_feature.repeat(self.sizes, axis=0)
        return by_code.reshape(by_code.shape + (1,) * (n_axes - by_code.ndim))

    def totals(self, counts: Array) -> Array:
        """For each code, the count of all its feature's codes but the missing one."""
        return self.per_code(np.maximum(np.add.reduceat(counts, self.starts) - counts[self.starts], 0), counts.ndim)

    def conditional(self, counts: Array, smoothing: Smoothing, n_levels: Array | None = None) -> Array:
        """P(child | parents, class), from `counts` of shape (n_codes, *parents' sizes, n_classes).

        Where a parent is missing or unseen, the estimate does without it. Parents come strongest first.
        """
        coarser = None
        if counts.ndim > 2:
            coarser = self.conditional(counts.sum(axis=-2), smoothing, n_levels)[..., None, :]
        n_outcomes = self.per_code(self.n_seen if n_levels is None else n_levels, counts.ndim)
        unknown = [_unknown_codes(counts, axis) for axis in range(1, counts.ndim - 1)]
        for axis, is_unknown in enumerate(unknown[:-1], 1):
            counts = np.where(is_unknown, counts.sum(axis=axis, keepdims=True), counts)
        probabilities = smoothing.estimate(counts, self.totals(counts), n_outcomes, coarser)
        if smoothing.backoff_weights:
            overall = counts.sum(axis=-1, keepdims=True)
            fallback = smoothing.estimate(overall, self.totals(overall), n_outcomes) if coarser is None else coarser
            backoff = self.per_code(smoothing.backoff_weights[counts.ndim - 2], counts.ndim)
            probabilities += backoff * (fallback - probabilities)
        return probabilities if coarser is None else np.where(unknown[-1], coarser, probabilities)

    def log_conditional(self, counts: Array, smoothing: Smoothing, n_levels: Array | None = None) -> Array:
        """The log of `conditional`. A child that is missing, or has a code that no row had, gives no evidence."""
        probabilities = self.conditional(counts, smoothing, n_levels)
        probabilities[~self.seen] = 1
        return log(probabilities)


def _unknown_codes(counts: Array, axis: int) -> Array:
    """A mask, which broadcasts, of the codes on a parent's axis that are missing or that no row had."""
    is_unknown = counts.sum(axis=tuple(other for other in range(counts.ndim) if other != axis), keepdims=True) == 0
    is_unknown.flat[0] = True
    return is_unknown
