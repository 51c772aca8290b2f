"""Smoothed probability estimates from count tables, and their leave-one-out forms."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array, log
from tallybayes.kernels.cells import sum_middle

# Picks some cells of a table, as (n_picked, n_classes). Axes of length 1 broadcast.
Pick = Callable[[Array], Array]


def every_cell(table: Array) -> Array:
    """Pick the whole table, in its own shape."""
    return table


class Smoothing(NamedTuple):
    """A rule that turns counts into probabilities.

    With an `alpha`, additive smoothing: (n + alpha) / (total + alpha * n_levels). With None, the m-estimate
    (n + m p) / (total + m), where p is a coarser estimate and m is `shrinkage`; failing one, p is uniform and m is 1.

    With `left_out=1`, each estimate is what a row of that cell and class would get from all the other rows. It may
    also be an array, with 1 at each picked cell's own class.
    `backoff_weights[k]` is, for each child, the weight of the coarser estimate in a blend with the one for k parents.
    """

    alpha: float | None
    shrinkage: float = 1.0
    left_out: Array | int = 0
    backoff_weights: tuple[Array, ...] = ()

    def estimate(self, counts: Array, totals: Array, n_levels: Array | float, coarser: Array | None = None) -> Array:
        """Return the smoothed counts / totals, for an outcome with `n_levels` values. The arguments broadcast."""
        if isinstance(self.left_out, np.ndarray) or self.left_out:
            counts, totals = np.maximum(counts - self.left_out, 0), np.maximum(totals - self.left_out, 0)
        n_levels = np.maximum(n_levels, 1)
        if self.alpha is None:
            m, prior = (1.0, 1 / n_levels) if coarser is None else (self.shrinkage, coarser)
            return (counts + m * prior) / (totals + m)
        alpha = self.alpha or np.where(totals > 0, 0.0, 1.0)  # 0 of 0 is uniform
        return (counts + alpha) / (totals + alpha * n_levels)

    def log_prior(self, class_counts: Array) -> Array:
        """Return log P(class), which only an explicit alpha smooths."""
        return self._replace(alpha=self.alpha or 0).log_joint(class_counts, class_counts.sum(), len(class_counts))

    def log_joint(self, counts: Array, total: Array, n_cells: int) -> Array:
        """Return log P(class, ...) from a joint table. All classes share its total, so no row is left out of that."""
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

    def repeat_per_code(self, by_feature: Array, n_axes: int) -> Array:
        """Repeat each feature's entry for each of its codes, in a shape that broadcasts."""
        by_code = by_feature if len(self.sizes) == 1 else by_feature.repeat(self.sizes, axis=0)
        return by_code.reshape(by_code.shape + (1,) * (n_axes - by_code.ndim))

    def totals(self, counts: Array) -> Array:
        """Return for each code the count of all its feature's codes but the missing one."""
        if len(self.sizes) == 1:
            return counts[1:].sum(axis=0, keepdims=True)
        by_feature = np.maximum(np.add.reduceat(counts, self.starts) - counts[self.starts], 0)
        return self.repeat_per_code(by_feature, counts.ndim)

    def conditionals_by_depth(
        self, counts: Array, smoothing: Smoothing, pick: Pick = every_cell, n_levels: Array | None = None
    ) -> Iterator[Array]:
        """Yield P(child | class), and then the same given one more parent each time.

        `counts` is (n_codes, *parents' sizes, n_classes), with the strongest parent first. Where a parent is missing or
        unseen, the estimate does without it.
        """
        tables = [counts]
        for axis in range(counts.ndim - 2, 0, -1):
            tables.insert(0, sum_axis(tables[0], axis))
        n_outcomes = self.repeat_per_code(self.n_seen if n_levels is None else n_levels, counts.ndim)
        n_outcomes = n_outcomes.item() if len(self.sizes) == 1 else pick(n_outcomes)
        coarser, unknown = None, list[Array]()
        for depth, table in enumerate(tables):
            is_unknown = _unknown_codes(table, depth) if depth else None
            table = fill_unknown(table, dict(enumerate(unknown, 1)))
            probabilities = smoothing.estimate(pick(table), pick(self.totals(table)), n_outcomes, coarser)
            if smoothing.backoff_weights:
                if (fallback := coarser) is None:
                    overall = table.sum(axis=-1, keepdims=True)
                    fallback = smoothing.estimate(pick(overall), pick(self.totals(overall)), n_outcomes)
                backoff = pick(self.repeat_per_code(smoothing.backoff_weights[depth], table.ndim))
                probabilities += backoff * (fallback - probabilities)
            if is_unknown is not None and coarser is not None:
                probabilities = np.where(pick(align_to_axis(is_unknown, depth, table.ndim)), coarser, probabilities)
                unknown.append(is_unknown)
            yield (coarser := probabilities)

    def conditional(self, counts: Array, smoothing: Smoothing, n_levels: Array | None = None) -> Array:
        """Return P(child | parents, class), in the shape of `counts`."""
        return deque(self.conditionals_by_depth(counts, smoothing, n_levels=n_levels), maxlen=1)[0]

    def evidence(self, probabilities: Array, n_axes: int, pick: Pick = every_cell) -> Array:
        """Return the logs of the probabilities, with 0 where the child is missing or has a code that no row had."""
        return log(np.where(pick(align_to_axis(self.seen, 0, n_axes)), probabilities, 1))

    def log_conditional(self, counts: Array, smoothing: Smoothing, n_levels: Array | None = None) -> Array:
        """Return log P(child | parents, class), with 0 where the child gives no evidence."""
        return self.evidence(self.conditional(counts, smoothing, n_levels), counts.ndim)


def align_to_axis(values: Array, axis: int, n_axes: int) -> Array:
    """Reshape values (n_codes,) or (n_codes, n_classes) so that they broadcast along one axis of a table."""
    return values.reshape(*[1] * axis, len(values), *[1] * (n_axes - axis - 2), -1)


def sum_axis(table: Array, axis: int) -> Array:
    """Sum a table over one axis, which stays with length 1."""
    before, after = table.shape[:axis], table.shape[axis + 1 :]
    sums = np.zeros((math.prod(before), math.prod(after)))
    sum_middle(np.ascontiguousarray(table).reshape(len(sums), table.shape[axis], -1), sums)
    return sums.reshape(*before, 1, *after)


def margin(table: Array, axis: int) -> Array:
    """Return the marginal counts of one axis, of shape (n_codes, n_classes)."""
    later = table.reshape(math.prod(table.shape[:axis]), -1).sum(axis=0) if axis else table
    return sum_axis(later.reshape(table.shape[axis], -1, table.shape[-1]), 1)[:, 0]


def fill_unknown(table: Array, is_unknown: dict[int, Array]) -> Array:
    """Return a table whose unknown codes hold the sum of all codes. `is_unknown` has a mask for each of some axes."""
    table = table.copy() if is_unknown else table
    for axis, mask in is_unknown.items():
        table.swapaxes(0, axis)[mask] = sum_axis(table, axis).swapaxes(0, axis)
    return table


def _unknown_codes(counts: Array, axis: int) -> Array:
    """Mark the codes on a parent's axis that mean a missing value, or that no row had."""
    is_unknown = margin(counts, axis).sum(axis=1) == 0
    is_unknown[0] = True
    return is_unknown
