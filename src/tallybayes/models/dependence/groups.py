"""Semi-naive Bayes: disjoint groups of features, joint within a group and independent between groups.

    P(c, x) = P(c) Π_g P(x_g | c)

The search is greedy, after Pazzani (1996). It keeps a move if the leave-one-out loss falls.

1. Start from naive Bayes, with each feature in a group alone.
2. For the pairs with the largest I(i; j | class), in falling order, try joining their groups.
3. For each feature, by rising I(j; class), try dropping it.
"""

from dataclasses import field
from functools import partial, reduce

import numpy as np

from tallybayes.arithmetic import log
from tallybayes.arrays import Array
from tallybayes.kernels.layout import as_scopes
from tallybayes.models.dependence.leave_one_out import LeaveOneOutScorer
from tallybayes.models.dependence.structure import Structure, Tables, best_first, table_by_table
from tallybayes.models.frequencies import ChildAxis, Smoothing
from tallybayes.models.weighting import FAR
from tallybayes.stored import stored
from tallybayes.tallies.counts import Counts

Group = tuple[int, ...]

_SEARCH_ENTRIES = 2**16
_TRIES_PER_FEATURE = 4


@stored("groups")
class Groups(Structure):
    groups: tuple[Group, ...]
    shrinkage: float = field(default=20.0, kw_only=True)

    def scopes(self) -> Array:
        return as_scopes(self.groups)

    def tables(self, counts: Counts, smoothing: Smoothing) -> Tables:
        return joints(counts, smoothing)


def joints(counts: Counts, smoothing: Smoothing) -> Tables:
    """log P(members | class) for each group's table."""
    return table_by_table(_joint, counts, smoothing)


def _joint(table: Array, smoothing: Smoothing) -> Array:
    """log P(members | class), from the rows that observe them all, summed over any that are missing or unseen."""
    axes = range(table.ndim - 1)
    marginals, seen = [], []
    for axis in axes:
        margin = table.sum(axis=tuple(other for other in axes if other != axis))
        member = ChildAxis(np.array([len(margin)]), margin)
        shape = [-1 if other == axis else 1 for other in axes]
        marginals.append(member.conditional(margin, smoothing).reshape(*shape, table.shape[-1]))
        seen.append(member.seen.reshape(*shape, 1))
    is_complete = reduce(np.logical_and, seen)
    complete = table * is_complete
    n_cells = is_complete * 1.0  # how many complete cells each cell stands for
    totals = complete.sum(axis=tuple(axes))
    n_complete_cells = n_cells.sum()
    for axis in axes:
        complete = np.where(seen[axis], complete, complete.sum(axis=axis, keepdims=True))
        n_cells = np.where(seen[axis], n_cells, n_cells.sum(axis=axis, keepdims=True))
    independent = reduce(
        np.multiply, (np.where(mask, marginal, 1) for mask, marginal in zip(seen, marginals, strict=True))
    )
    if len(axes) == 1 or not n_complete_cells:
        return log(independent)
    smoothing = smoothing._replace(left_out=smoothing.left_out * is_complete)  # other rows were never counted
    extra = (smoothing.alpha or 0) * (n_cells - 1)  # a cell that stands for several gets the alpha of each
    return log(smoothing.estimate(complete + extra, totals, n_complete_cells, independent))


def search_groups(scorer: LeaveOneOutScorer) -> tuple[Group, ...]:
    """The groups that the greedy search ends with."""
    smoothing = Smoothing(scorer.alpha, Groups.shrinkage)

    def scores_of(group: Group) -> Array:
        return np.maximum(scorer.scores(partial(joints, scorer.count(as_scopes([group]))), smoothing), -FAR)

    groups: list[Group] = [(feature,) for feature in range(scorer.n_nodes)]
    total = sum(map(scores_of, groups), scorer.prior_scores(smoothing))
    loss = scorer.rms_loss(total)
    tried: set[Group] = set()

    def try_replacing(old: list[Group], new: list[Group]) -> None:
        nonlocal total, loss
        trial = total + sum(map(scores_of, new)) - sum(map(scores_of, old))
        if (trial_loss := scorer.rms_loss(trial)) < loss - 1e-12:
            total, loss = trial, trial_loss
            groups[:] = [group for group in groups if group not in old] + new

    first, second = np.triu_indices(scorer.n_nodes, 1)
    for edge in best_first(scorer.pairs.information[first, second])[: _TRIES_PER_FEATURE * scorer.n_nodes]:
        pair = [group for group in groups if first[edge] in group or second[edge] in group]
        joined = tuple(sorted(pair[0] + pair[-1]))
        if (
            len(pair) == 2
            and joined not in tried
            and scorer.sizes[list(joined)].prod() * scorer.n_classes <= _SEARCH_ENTRIES
        ):
            tried.add(joined)
            try_replacing(pair, [joined])
    for feature in best_first(-scorer.pairs.information.diagonal()).tolist():
        group = next(group for group in groups if feature in group)
        rest = tuple(member for member in group if member != feature)
        if rest or len(groups) > 1:
            try_replacing([group], [rest] if rest else [])
    return tuple(sorted(groups))
