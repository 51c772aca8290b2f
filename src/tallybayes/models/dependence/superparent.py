"""SPODE and AODE: every feature depends on the class and on one super-parent p.

    P(c, x) = P(c, x_p) Π_j P(x_j | c, x_p)

SPODE (Keogh and Pazzani, 1999) tries each feature as p, and keeps the one with the least leave-one-out log loss.

AODE (Webb, Boughton and Wang, 2005) has no search. It counts every pair of features, and averages P(c, x) over the
parents whose value in the row was frequent enough in training. If there is none, it is naive Bayes.
"""

from dataclasses import field
from functools import partial

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.encoding.binning import bin_ordered_levels
from tallybayes.models.dependence.leave_one_out import LeaveOneOutScorer
from tallybayes.models.dependence.pairs import PairCounts, pair_scopes
from tallybayes.models.dependence.structure import Structure, Tables, lookup, n_nodes, naive_tables, rank_scores
from tallybayes.models.frequencies import ChildAxis, Smoothing
from tallybayes.models.settings import Settings
from tallybayes.scoring.scorers import Mixture, Sum
from tallybayes.scoring.terms import Term
from tallybayes.stored import stored
from tallybayes.tallies.counts import Counts


def _scopes(n_features: int, parent: int) -> Array:
    """Return the scope of each feature with the parent."""
    return np.stack([np.arange(n_features), np.full(n_features, parent)], axis=1).astype(np.int32)


def spode_tables(
    counts: Array, sizes: Array, parent: int, smoothing: Smoothing, applies: Array | None = None
) -> Tables:
    """Return log P(x_j | class, parent) for every feature, from `counts` (n_codes, the parent's size, n_classes).

    The table of the parent with itself holds log P(parent | class), or -inf for its codes where `applies` is false.
    """
    children = ChildAxis(sizes, counts)
    values = children.log_conditional(counts, smoothing)
    parent_codes = slice(children.starts[parent], children.starts[parent] + sizes[parent])
    by_class = counts[parent_codes].sum(axis=1)
    seen = children.seen[parent_codes]
    given_class = values[parent_codes, 0]
    if smoothing.alpha:  # additive smoothing is over the joint table of class and parent
        joint = smoothing.log_joint(by_class, by_class[1:].sum(), seen.sum() * by_class.shape[1])
        given_class = np.where(seen[:, None], joint - smoothing.log_prior(by_class.sum(axis=0)), 0)
    if applies is not None:
        given_class = np.where(applies[:, None], given_class, -np.inf)
    values[parent_codes] = given_class[:, None].copy()
    n_classes = counts.shape[-1]
    return Tables(_scopes(len(sizes), parent), values.reshape(-1, n_classes), counts.reshape(-1, n_classes))


@stored("spode")
class SuperParent(Structure):
    """The structure of a SPODE."""

    parent: int
    shrinkage: float = field(default=5.0, kw_only=True)

    def scopes(self) -> Array:
        return _scopes(n_nodes(self.features), self.parent)

    def tables(self, counts: Counts, smoothing: Smoothing) -> Tables:
        sizes = counts.layout.sizes[: n_nodes(self.features)]
        return spode_tables(counts.cells.reshape(sizes.sum(), sizes[self.parent], -1), sizes, self.parent, smoothing)


def parent_losses(scorer: LeaveOneOutScorer) -> Array:
    """Return the leave-one-out log loss of the SPODE with each feature as its parent."""
    pairs = scorer.pairs
    smoothing = Smoothing(scorer.alpha, SuperParent.shrinkage)
    prior = scorer.prior_scores(smoothing)

    def loss(parent: int) -> float:
        derive = partial(spode_tables, pairs.joint_counts(parent), pairs.sizes, parent)
        return scorer.log_loss(prior + scorer.scores(derive, smoothing))

    return np.array(scorer.map(loss, range(scorer.n_nodes)))


def select_parent(scorer: LeaveOneOutScorer) -> int:
    """Return the super-parent with the least leave-one-out log loss."""
    return int(rank_scores(-parent_losses(scorer))[0])


@stored("aode")
class AveragedSuperParents(Structure):
    """The structure of AODE: a mixture with a SPODE for each feature."""

    shrinkage: float = field(default=2.0, kw_only=True)

    def scopes(self) -> Array:
        return pair_scopes(n_nodes(self.features))

    def term(self, tally: Counts, class_counts: Array, settings: Settings) -> Term:
        coder, tally = bin_ordered_levels(self.features, tally)
        pairs = PairCounts(tally)
        smoothing = Smoothing(settings.alpha, self.shrinkage)
        log_prior = smoothing.log_prior(class_counts)
        weights = _member_weights(pairs, by_information=settings.weighs_parents)
        members = []
        for parent in np.flatnonzero(weights).tolist():
            applies = _frequent_codes(pairs.marginal(parent).sum(axis=1), settings.min_parent_count)
            member_smoothing = _add_backoff(smoothing, pairs, parent) if settings.alpha is None else smoothing
            tables = spode_tables(pairs.joint_counts(parent), pairs.sizes, parent, member_smoothing, applies)
            members.append(Sum(log_prior + np.log(weights[parent]), [lookup(coder, tables)]))
        return Mixture(members, Sum(log_prior, [lookup(coder, naive_tables(pairs, smoothing))]))


def _member_weights(pairs: PairCounts, *, by_information: bool) -> Array:
    """Return weights that sum to 1: in proportion to I(parent; class) if asked for and if there is any, or equal."""
    if by_information and (information := pairs.information.diagonal()).sum() > 1e-12:
        return information / information.sum()
    return np.full(pairs.n_features, 1 / pairs.n_features)


def _frequent_codes(frequencies: Array, min_count: float) -> Array:
    """Mark a parent's codes that pass the frequency limit. A limit up to 1 passes all seen, however light the rows."""
    is_frequent = frequencies >= min_count if min_count > 1 else frequencies > 0
    is_frequent[0] = False  # missing
    return is_frequent


def _add_backoff(smoothing: Smoothing, pairs: PairCounts, parent: int) -> Smoothing:
    """Back off where a dependence may be chance, or the noise in useless members would drown a useful one."""
    return smoothing._replace(backoff_weights=(pairs.backoff_weights.diagonal(), pairs.backoff_weights[parent]))
