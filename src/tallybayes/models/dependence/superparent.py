"""Every feature depends on the class and on one super-parent: SPODE, and AODE, which averages them all."""

from dataclasses import field
from functools import partial

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.codes import Codes
from tallybayes.models.dependence.pairs import Pairs, best_first, pair_scopes
from tallybayes.models.dependence.structure import Structure, lookup, naive_tables
from tallybayes.models.dependence.study import Study, Tables, n_nodes
from tallybayes.models.frequencies import Children, Smoothing
from tallybayes.models.settings import Settings
from tallybayes.scoring.scorers import Mixture, Sum
from tallybayes.scoring.terms import Term
from tallybayes.stored import stored
from tallybayes.tallies.counts import Counts


def _scopes(n_features: int, parent: int) -> Array:
    return np.stack([np.arange(n_features), np.full(n_features, parent)], axis=1).astype(np.int32)


def spode_tables(
    counts: Array, sizes: Array, parent: int, smoothing: Smoothing, applies: Array | None = None
) -> Tables:
    """log P(x_j | class, parent), from every feature's codes by the parent's codes by class.

    The parent's own table holds log P(parent | class), or -inf for the codes where the model does not apply.
    """
    children = Children(sizes, counts)
    values = children.log_shares(counts, smoothing)
    own = slice(children.starts[parent], children.starts[parent] + sizes[parent])
    by_class, seen = counts[own].sum(axis=1), children.seen[own]
    given_class = values[own, 0]
    if smoothing.alpha:  # plain smoothing is over the joint table of class and parent
        joint = smoothing.log_joint(by_class, by_class[1:].sum(), seen.sum() * by_class.shape[1])
        given_class = np.where(seen[:, None], joint - smoothing.log_prior(by_class.sum(axis=0)), 0)
    values[own] = (given_class if applies is None else np.where(applies[:, None], given_class, -np.inf))[:, None].copy()
    return Tables(_scopes(len(sizes), parent), *(each.reshape(-1, each.shape[-1]) for each in (values, counts)))


@stored("spode")
class SuperParent(Structure):
    parent: int
    shrinkage: float = field(default=5.0, kw_only=True)

    def scopes(self) -> Array:
        return _scopes(n_nodes(self.features), self.parent)

    def tables(self, counts: Counts, smoothing: Smoothing) -> Tables:
        sizes = counts.layout.sizes[: n_nodes(self.features)]
        return spode_tables(counts.cells.reshape(sizes.sum(), sizes[self.parent], -1), sizes, self.parent, smoothing)


def parent_losses(study: Study) -> Array:
    pairs, smoothing = study.pairs, Smoothing(study.alpha, SuperParent.shrinkage)
    prior = study.prior_scores(smoothing)

    def loss(parent: int) -> float:
        derive = partial(spode_tables, pairs.beside(parent), pairs.sizes, parent)
        return study.log_loss(prior + study.scores(derive, smoothing))

    return np.array(study.each(loss, range(study.n_nodes)))


def select_parent(study: Study) -> int:
    return int(best_first(-parent_losses(study))[0])


@stored("aode")
class Averaged(Structure):
    """The mean of the SPODEs whose parent's value has enough rows. If weighed, each counts by I(parent; class)."""

    shrinkage: float = field(default=2.0, kw_only=True)

    def scopes(self) -> Array:
        return pair_scopes(n_nodes(self.features))

    def term(self, tally: Counts, class_counts: Array, settings: Settings) -> Term:
        pairs, smoothing = Pairs(tally), Smoothing(settings.alpha, self.shrinkage)
        coder, log_prior = Codes(self.features, tally.levels), smoothing.log_prior(class_counts)
        weights = pairs.information.diagonal() if settings.weighs_parents else np.zeros(pairs.n_features)
        weights = weights / weights.sum() if weights.sum() > 1e-12 else np.full(len(weights), 1 / len(weights))
        members = []
        for parent in np.flatnonzero(weights).tolist():
            rows = pairs.single(parent).sum(axis=1)
            # The default limit means "seen at all", also under weights that are less than 1.
            applies = (rows >= settings.min_parent_count if settings.min_parent_count > 1 else rows > 0) & (
                np.arange(len(rows)) > 0
            )
            # Members count alike, so the noise in useless ones would drown a useful one.
            own = (
                smoothing._replace(doubts=(pairs.doubts.diagonal(), pairs.doubts[parent]))
                if settings.alpha is None
                else smoothing
            )
            tables = spode_tables(pairs.beside(parent), pairs.sizes, parent, own, applies)
            members.append(Sum(log_prior + np.log(weights[parent]), [lookup(coder, tables)]))
        return Mixture(members, Sum(log_prior, [lookup(coder, naive_tables(pairs, smoothing))]))
