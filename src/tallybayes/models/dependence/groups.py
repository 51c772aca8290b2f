"""Disjoint groups of features: joint within a group, independent between groups."""

from dataclasses import field
from functools import partial, reduce

import numpy as np

from tallybayes.arithmetic import log
from tallybayes.arrays import Array
from tallybayes.kernels.layout import as_scopes
from tallybayes.models.dependence.pairs import best_first
from tallybayes.models.dependence.structure import Structure, table_by_table
from tallybayes.models.dependence.study import Study, Tables
from tallybayes.models.frequencies import Children, Smoothing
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
    return table_by_table(_joint, counts, smoothing)


def _joint(table: Array, smoothing: Smoothing) -> Array:
    """log P(members | class), from the rows that observe them all, summed over any that are missing or unseen."""
    axes = range(table.ndim - 1)
    singles, seen = [], []
    for axis in axes:
        margin = table.sum(axis=tuple(other for other in axes if other != axis))
        member = Children(np.array([len(margin)]), margin)
        shape = [-1 if other == axis else 1 for other in axes]
        singles.append(member.shares(margin, smoothing).reshape(*shape, table.shape[-1]))
        seen.append(member.seen.reshape(*shape, 1))
    is_whole = reduce(np.logical_and, seen)
    whole = table * is_whole
    n_cells, totals = is_whole * 1.0, whole.sum(axis=tuple(axes))
    all_cells = n_cells.sum()
    for axis in axes:
        whole, n_cells = (np.where(seen[axis], each, each.sum(axis=axis, keepdims=True)) for each in (whole, n_cells))
    independent = reduce(np.multiply, (np.where(mask, single, 1) for mask, single in zip(seen, singles, strict=True)))
    if len(axes) == 1 or not all_cells:
        return log(independent)
    smoothing = smoothing._replace(left_out=smoothing.left_out * is_whole)  # other rows were never counted
    extra = (smoothing.alpha or 0) * (n_cells - 1)  # a cell that stands for several gets the alpha of each
    return log(smoothing.shares(whole + extra, totals, all_cells, independent))


def search_groups(study: Study) -> tuple[Group, ...]:
    """From naive Bayes, join the groups of strongly dependent pairs and drop groups while leave-one-out improves."""
    smoothing = Smoothing(study.alpha, Groups.shrinkage)

    def scores_of(group: Group) -> Array:
        return np.maximum(study.scores(partial(joints, study.count(as_scopes([group]))), smoothing), -FAR)

    groups: list[Group] = [(feature,) for feature in range(study.n_nodes)]
    total = sum(map(scores_of, groups), study.prior_scores(smoothing))
    loss = study.squared_loss(total)
    tried: set[Group] = set()

    def attempt(old: list[Group], new: list[Group]) -> None:
        nonlocal total, loss
        trial = total + sum(map(scores_of, new)) - sum(map(scores_of, old))
        if (trial_loss := study.squared_loss(trial)) < loss - 1e-12:
            total, loss, groups[:] = trial, trial_loss, [group for group in groups if group not in old] + new

    first, second = np.triu_indices(study.n_nodes, 1)
    for edge in best_first(study.pairs.information[first, second])[: _TRIES_PER_FEATURE * study.n_nodes]:
        pair = [group for group in groups if first[edge] in group or second[edge] in group]
        joined = tuple(sorted(pair[0] + pair[-1]))
        if (
            len(pair) == 2
            and joined not in tried
            and study.sizes[list(joined)].prod() * study.n_classes <= _SEARCH_ENTRIES
        ):
            tried.add(joined)
            attempt(pair, [joined])
    for feature in best_first(-study.pairs.information.diagonal()).tolist():
        group = next(group for group in groups if feature in group)
        rest = tuple(member for member in group if member != feature)
        if rest or len(groups) > 1:
            attempt([group], [rest] if rest else [])
    return tuple(sorted(groups))
