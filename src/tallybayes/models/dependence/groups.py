"""Semi-naive Bayes: disjoint groups of features, joint within a group and independent between groups.

    P(c, x) = P(c) Π_g P(x_g | c)

The search is greedy, after Pazzani (1996). It keeps a move if the leave-one-out loss falls.

1. Start from naive Bayes, with each feature in a group alone.
2. For the pairs with the largest I(i; j | class), in falling order, try joining their groups.
3. For each feature, by rising I(j; class), try dropping it.
"""

from dataclasses import field
from functools import lru_cache, reduce

import numpy as np

from tallybayes.base.arrays import Array, log
from tallybayes.kernels.layout import as_scopes
from tallybayes.models.dependence.leave_one_out import LeaveOneOutScorer
from tallybayes.models.dependence.structure import Structure, Tables, map_tables, rank_scores
from tallybayes.models.frequencies import ChildAxis, Pick, Smoothing, align_to_axis, every_cell, fill_unknown, margin
from tallybayes.models.weighting import FAR
from tallybayes.stored import stored
from tallybayes.tallies.counts import Counts

Group = tuple[int, ...]

_SEARCH_ENTRIES = 2**16
_TRIES_PER_FEATURE = 4
_KEPT_SCORES = 2**22


@stored("groups")
class Groups(Structure):
    """A structure with one joint table for each group of features."""

    groups: tuple[Group, ...]
    shrinkage: float = field(default=20.0, kw_only=True)

    def scopes(self) -> Array:
        return as_scopes(self.groups)

    def tables(self, counts: Counts, smoothing: Smoothing) -> Tables:
        return map_tables(log_joint_table, counts, smoothing)


def log_joint_table(table: Array, smoothing: Smoothing, pick: Pick = every_cell) -> Array:
    """Return log P(members | class) from the rows that observe them all, summed over any that are missing or unseen."""
    axes, n_classes = range(table.ndim - 1), table.shape[-1]
    margins = np.concatenate([margin(table, axis) for axis in axes])
    members = ChildAxis(np.array(table.shape[:-1]), margins)
    spans = [slice(start, start + size) for start, size in zip(members.starts.tolist(), table.shape, strict=False)]

    def product(by_code: Array) -> Array:
        """Multiply, for each cell, the values of its members' codes."""
        factors = (pick(align_to_axis(by_code[span], axis, table.ndim)) for axis, span in enumerate(spans))
        return reduce(np.multiply, factors)

    def factorise(left_out: Array | int) -> Array:
        """Return each cell's probability if the members were independent."""
        marginals = members.conditional(margins, smoothing._replace(left_out=left_out))
        return product(np.where(members.seen[:, None], marginals, 1))

    left_out = smoothing.left_out
    independent = np.where(left_out, factorise(1), factorise(0)) if np.ndim(left_out) else factorise(left_out)
    if len(axes) == 1 or not members.n_seen.all():
        return log(independent)
    is_unknown = {axis: ~members.seen[span] for axis, span in enumerate(spans)}
    complete = table.copy()
    for axis, mask in is_unknown.items():
        complete.swapaxes(0, axis)[mask] = 0
    complete = fill_unknown(complete, is_unknown)
    totals = complete.reshape(-1, n_classes)[0]  # where all are missing
    smoothing = smoothing._replace(left_out=left_out * product(members.seen))  # others were never counted
    extra = 0.0
    if smoothing.alpha:  # a cell that stands for several gets the alpha of each
        extra = smoothing.alpha * (product(np.where(members.seen, 1.0, members.repeat_per_code(members.n_seen, 1))) - 1)
    return log(smoothing.estimate(pick(complete) + extra, totals, members.n_seen.prod(dtype=float), independent))


def search_groups(scorer: LeaveOneOutScorer) -> tuple[Group, ...]:
    """Join and drop features greedily by leave-one-out loss, and return the groups that are left."""
    smoothing = Smoothing(scorer.alpha, Groups.shrinkage)

    @lru_cache(max(_KEPT_SCORES // (len(scorer.labels) * scorer.n_classes), 1))
    def group_scores(group: Group) -> Array:
        (scores,) = scorer.table_scores(group, lambda *arguments: [log_joint_table(*arguments)], smoothing)
        return np.maximum(scores(), -FAR)

    groups: list[Group] = [(feature,) for feature in range(scorer.n_nodes)]
    total = sum(map(group_scores, groups), scorer.prior_scores(smoothing))
    loss = scorer.rms_loss(total)
    tried: set[Group] = set()

    def try_replacing(old: list[Group], new: list[Group]) -> None:
        """Replace the `old` groups with the `new` ones, if that lowers the loss."""
        nonlocal total, loss
        trial = total + sum(map(group_scores, new)) - sum(map(group_scores, old))
        if (trial_loss := scorer.rms_loss(trial)) < loss - 1e-12:
            total, loss = trial, trial_loss
            groups[:] = [group for group in groups if group not in old] + new

    first, second = np.triu_indices(scorer.n_nodes, 1)
    for edge in rank_scores(scorer.pairs.information[first, second])[: _TRIES_PER_FEATURE * scorer.n_nodes]:
        pair = [group for group in groups if first[edge] in group or second[edge] in group]
        union = tuple(sorted(pair[0] + pair[-1]))
        n_entries = scorer.sizes[list(union)].prod() * scorer.n_classes
        if len(pair) == 2 and union not in tried and n_entries <= _SEARCH_ENTRIES:
            tried.add(union)
            try_replacing(pair, [union])
    for feature in rank_scores(-scorer.pairs.information.diagonal()).tolist():
        group = next(group for group in groups if feature in group)
        rest = tuple(member for member in group if member != feature)
        if rest or len(groups) > 1:
            try_replacing([group], [rest] if rest else [])
    return tuple(sorted(groups))
