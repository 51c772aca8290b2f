"""TAN and KDB: each feature depends on the class and on a few parents.

    P(c, x) = P(c) Π_j P(x_j | c, parents of j)

TAN (Friedman, Geiger and Goldszmidt, 1997) is the Chow-Liu tree:

1. Weigh each pair of features by I(i; j | class).
2. Take the maximum spanning tree.
3. Direct its edges away from the feature with the largest I(j; class).

KDB (Sahami, 1996):

1. Rank the features by falling I(j; class).
2. Give each, as parents, the k earlier ones with the largest I(i; j | class).
3. Selective KDB (Martínez and others, 2016) scores the first b features with their first k parents by leave-one-out,
   for every b and k, and keeps the best. A tie goes to fewer features, then to fewer parents.
"""

from collections.abc import Callable, Sequence
from dataclasses import field
from functools import partial

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.limits import MAX_TABLE_BYTES
from tallybayes.kernels.layout import as_scopes
from tallybayes.models.dependence.leave_one_out import LeaveOneOutScorer
from tallybayes.models.dependence.structure import Structure, Tables, map_tables, rank_scores
from tallybayes.models.frequencies import ChildAxis, Pick, Smoothing
from tallybayes.stored import stored
from tallybayes.tallies.counts import Counts

Family = tuple[int, ...]  # a child, then its parents, strongest first

MAX_PARENTS = 5
_SEARCH_ENTRIES = 2**18


@stored("network")
class Network(Structure):
    """A directed acyclic graph over the features, with a conditional table for each family."""

    families: tuple[Family, ...]
    shrinkage: float = field(default=10.0, kw_only=True)

    def scopes(self) -> Array:
        return as_scopes(self.families)

    def tables(self, counts: Counts, smoothing: Smoothing) -> Tables:
        return map_tables(_log_conditional, counts, smoothing)


def _log_conditional(table: Array, smoothing: Smoothing) -> Array:
    """Return log P(child | parents, class) from one family's counts."""
    return ChildAxis(np.array([len(table)]), table).log_conditional(table, smoothing)


def _nested_conditionals(table: Array, smoothing: Smoothing, pick: Pick) -> list[Array]:
    """Return log P(child | class) given no parent, the first one, the first two, and so on."""
    child = ChildAxis(np.array([len(table)]), table)
    return [child.evidence(each, table.ndim, pick) for each in child.conditionals_by_depth(table, smoothing, pick)]


def chow_liu(scorer: LeaveOneOutScorer, *, prune: bool) -> tuple[Family, ...]:
    """Return TAN's families: the Chow-Liu tree. With `prune`, only the edges that pay their BIC penalty stay."""
    information = scorer.pairs.information
    edge_weights = information - _bic_penalties(scorer) if prune else information
    neighbours = _maximum_spanning_forest(edge_weights, only_positive=prune)
    return _direct_edges(neighbours, roots=rank_scores(information.diagonal()).tolist())


def _maximum_spanning_forest(weights: Array, *, only_positive: bool) -> list[list[int]]:
    """Return each node's neighbours, by Kruskal's algorithm on symmetric `weights` (n_nodes, n_nodes)."""
    first, second = np.triu_indices(len(weights), 1)
    components = np.arange(len(weights))
    neighbours: list[list[int]] = [[] for _ in components]
    for edge in rank_scores(weights[first, second]):
        i, j = int(first[edge]), int(second[edge])
        if components[i] != components[j] and not (only_positive and weights[i, j] <= 0):
            components[components == components[j]] = components[i]
            neighbours[i].append(j)
            neighbours[j].append(i)
    return neighbours


def _direct_edges(neighbours: list[list[int]], roots: list[int]) -> tuple[Family, ...]:
    """Walk each tree breadth first, from the earliest of `roots` that is in it."""
    families: dict[int, Family] = {}
    for root in roots:
        queue: list[Family] = [(root,)]
        for family in queue:
            if (node := family[0]) not in families:
                families[node] = family
                queue += [(child, node) for child in neighbours[node]]
    return tuple(sorted(families.values()))


def _bic_penalties(scorer: LeaveOneOutScorer) -> Array:
    """Return the BIC penalty of each edge, (n_nodes, n_nodes), in nats per row."""
    n_rows = scorer.class_counts.sum()
    degrees = np.maximum(scorer.pairs.sizes - 2, 0)  # a size includes the missing code
    return scorer.n_classes * np.outer(degrees, degrees) * np.log(max(n_rows, 1)) / (2 * n_rows)


def ranked_families(scorer: LeaveOneOutScorer, k: int, max_entries: int | None = None) -> list[Family]:
    """Return KDB's families in rank order. A child gets fewer than k parents if its table would pass `max_entries`."""
    information = scorer.pairs.information
    max_entries = max_entries or MAX_TABLE_BYTES // 32 // scorer.n_nodes
    order = rank_scores(information.diagonal()).tolist()
    families = []
    for rank, child in enumerate(order):
        earlier = np.sort(order[:rank]).astype(int)
        family = [child]
        entries = scorer.sizes[child] * scorer.n_classes
        for parent in earlier[rank_scores(information[child, earlier])][:k].tolist():
            entries *= scorer.sizes[parent]
            if entries > max_entries and len(family) > 1:
                break
            family.append(parent)
        families.append(tuple(family))
    return families


def select_kdb(scorer: LeaveOneOutScorer) -> tuple[Family, ...]:
    """Return selective KDB's families: as many features and parents as give the least leave-one-out loss."""
    families = ranked_families(scorer, MAX_PARENTS, min(_SEARCH_ENTRIES, 2**23 // scorer.n_nodes))
    losses = prefix_losses(scorer, families)
    last, k = divmod(int(rank_scores(-losses.ravel())[0]), losses.shape[1])
    return tuple(family[: k + 1] for family in families[: last + 1])


def prefix_losses(scorer: LeaveOneOutScorer, families: Sequence[Family]) -> Array:
    """Return a matrix that holds at [b, k] the leave-one-out loss of the families up to b, each cut to k parents."""
    smoothing = Smoothing(scorer.alpha, Network.shrinkage)
    depths = range(max(map(len, families)))
    totals = [scorer.prior_scores(smoothing) for _ in depths]

    def loss(by_depth: list[Callable[[], Array]], k: int) -> float:
        totals[k] += by_depth[min(k, len(by_depth) - 1)]()
        return scorer.rms_loss(totals[k])

    by_family = (scorer.table_scores(family, _nested_conditionals, smoothing) for family in families)
    return np.array([scorer.map(partial(loss, by_depth), depths) for by_depth in by_family])
