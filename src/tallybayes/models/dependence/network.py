"""Each feature depends on the class and on a few parents: TAN and KDB."""

from collections.abc import Sequence
from dataclasses import field
from functools import partial

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.layout import as_scopes
from tallybayes.limits import MAX_TABLE_BYTES
from tallybayes.models.dependence.pairs import best_first
from tallybayes.models.dependence.structure import Structure, table_by_table
from tallybayes.models.dependence.study import Study, Tables
from tallybayes.models.frequencies import Children, Smoothing
from tallybayes.stored import stored
from tallybayes.tallies.counts import Counts

Family = tuple[int, ...]  # a child, then its parents, strongest first

MAX_PARENTS = 5
_SEARCH_ENTRIES = 2**18


@stored("network")
class Network(Structure):
    families: tuple[Family, ...]
    shrinkage: float = field(default=10.0, kw_only=True)

    def scopes(self) -> Array:
        return as_scopes(self.families)

    def tables(self, counts: Counts, smoothing: Smoothing) -> Tables:
        return conditionals(counts, smoothing)


def conditionals(counts: Counts, smoothing: Smoothing) -> Tables:
    return table_by_table(_conditional, counts, smoothing)


def _conditional(table: Array, smoothing: Smoothing) -> Array:
    return Children(np.array([len(table)]), table).log_shares(table, smoothing)


def chow_liu(study: Study, *, prune: bool) -> tuple[Family, ...]:
    """The maximum spanning tree on I(i; j | class), directed away from the feature that says most of the class."""
    information = study.pairs.information
    gains = information - _bic_penalties(study) if prune else information
    first, second = np.triu_indices(study.n_nodes, 1)
    trees = np.arange(study.n_nodes)
    neighbours: list[list[int]] = [[] for _ in trees]
    for edge in best_first(gains[first, second]):
        i, j = int(first[edge]), int(second[edge])
        if trees[i] != trees[j] and not (prune and gains[i, j] <= 0):
            trees[trees == trees[j]] = trees[i]
            neighbours[i].append(j)
            neighbours[j].append(i)
    families: dict[int, Family] = {}
    for root in best_first(information.diagonal()).tolist():
        waiting: list[Family] = [(root,)]
        for family in waiting:
            if family[0] not in families:
                families[family[0]] = family
                waiting += [(child, family[0]) for child in neighbours[family[0]]]
    return tuple(sorted(families.values()))


def _bic_penalties(study: Study) -> Array:
    """Per row, in nats."""
    n_rows, freedom = study.class_counts.sum(), np.maximum(study.pairs.sizes - 2, 0)
    return study.n_classes * np.outer(freedom, freedom) * np.log(max(n_rows, 1)) / (2 * n_rows)


def ranked_families(study: Study, k: int, max_entries: int | None = None) -> list[Family]:
    """Features by falling I(j; class), each with the k earlier ones of most I(i; j | class) that fit its table."""
    information = study.pairs.information
    max_entries = max_entries or MAX_TABLE_BYTES // 32 // study.n_nodes
    order = best_first(information.diagonal()).tolist()
    families = []
    for rank, child in enumerate(order):
        earlier = np.sort(order[:rank]).astype(int)
        family, entries = [child], study.sizes[child] * study.n_classes
        for parent in earlier[best_first(information[child, earlier])][:k].tolist():
            entries *= study.sizes[parent]
            if entries > max_entries and len(family) > 1:
                break
            family.append(parent)
        families.append(tuple(family))
    return families


def select_kdb(study: Study) -> tuple[Family, ...]:
    """The best, by leave-one-out, of the models with the first b features and the first k parents of each."""
    families = ranked_families(study, MAX_PARENTS, min(_SEARCH_ENTRIES, 2**23 // study.n_nodes))
    depths = range(max(map(len, families)))
    losses = np.array(study.each(partial(prefix_losses, study, families), depths)).T
    last, k = divmod(int(best_first(-losses.ravel())[0]), len(depths))
    return tuple(family[: k + 1] for family in families[: last + 1])


def prefix_losses(study: Study, families: Sequence[Family], k: int) -> list[float]:
    smoothing = Smoothing(study.alpha, Network.shrinkage)
    scores, losses = study.prior_scores(smoothing), []
    for family in families:
        scores += study.scores(partial(conditionals, study.count(as_scopes([family[: k + 1]]))), smoothing)
        losses.append(study.squared_loss(scores))
    return losses
