"""Correlated naive Bayes: naive Bayes times every pair's correlation to the power beta.

    score(c) = P(c) Π_j P(x_j | c) · Π_{i<j} r_ij^beta,   r_ij = P(x_i, x_j | c) / (P(x_i | c) P(x_j | c))

1. Count every pair, and shrink its table towards independence, so that absent evidence gives r = 1.
2. Choose beta from a grid by leave-one-out. The log score is linear in beta, so one pass serves the whole grid.

The formula is a reconstruction from descriptions of Zhang, Wang, Huang and Chen (2007).
"""

from dataclasses import field
from functools import partial

import numpy as np

from tallybayes.base.arrays import Array, log
from tallybayes.models.dependence.leave_one_out import LeaveOneOutScorer
from tallybayes.models.dependence.pairs import PairCounts, pair_scopes
from tallybayes.models.dependence.structure import Structure, Tables, n_nodes, naive_tables, rank_scores
from tallybayes.models.frequencies import ChildAxis, Smoothing
from tallybayes.stored import stored
from tallybayes.tallies.counts import Counts

BETAS = (0.0, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.75, 1.0)


@stored("correlated")
class Correlated(Structure):
    """A structure that adds `beta` times every pair's log correlation to naive Bayes."""

    beta: float
    shrinkage: float = field(default=20.0, kw_only=True)

    def scopes(self) -> Array:
        return pair_scopes(n_nodes(self.features))

    def tables(self, counts: Counts, smoothing: Smoothing) -> Tables:
        pairs = PairCounts(counts)
        naive = naive_tables(pairs, smoothing)
        if not self.beta or pairs.n_features == 1:
            return naive
        ratios = _log_ratios(pairs, smoothing)
        scopes = np.concatenate([np.pad(naive.scopes, [(0, 0), (0, 1)], constant_values=-1), ratios.scopes])
        values = np.concatenate([naive.values, self.beta * ratios.values])
        return Tables(scopes, values, np.concatenate([naive.counts, ratios.counts]))


def _log_ratios(pairs: PairCounts, smoothing: Smoothing) -> Tables:
    """Return the table of log r_jp for each pair of features j < p, with 0 where either is missing."""
    features = ChildAxis(pairs.sizes, pairs.marginals)
    marginals = features.conditional(pairs.marginals, smoothing)
    n_classes = marginals.shape[1]
    log_ratios, pair_counts = [], []
    for p in range(1, pairs.n_features):
        earlier_codes = slice(0, pairs.starts[p])
        p_codes = slice(pairs.starts[p], pairs.starts[p] + pairs.sizes[p])
        counts = pairs.joint_counts(p)[earlier_codes]
        earlier = ChildAxis(pairs.sizes[:p], counts)
        totals = earlier.totals(counts[:, 1:].sum(axis=1, keepdims=True))
        n_cells = earlier.repeat_per_code(earlier.n_seen * features.n_seen[p], 3)
        independent = marginals[earlier_codes, None] * marginals[p_codes]
        joint = smoothing.estimate(counts, totals, n_cells, independent)
        applies = features.seen[earlier_codes, None, None] & features.seen[p_codes, None] & (independent > 0)
        ratios = np.where(applies, joint, 1) / np.where(applies, independent, 1)
        log_ratios.append(log(ratios).reshape(-1, n_classes))
        pair_counts.append(counts.reshape(-1, n_classes))
    scopes = pair_scopes(pairs.n_features)
    return Tables(scopes[scopes[:, 0] < scopes[:, 1]], np.concatenate(log_ratios), np.concatenate(pair_counts))


def beta_losses(scorer: LeaveOneOutScorer) -> Array:
    """Return the leave-one-out loss at each of BETAS."""
    smoothing = Smoothing(scorer.alpha, Correlated.shrinkage)
    naive = scorer.prior_scores(smoothing) + scorer.scores(partial(naive_tables, scorer.pairs), smoothing)
    log_ratios = scorer.scores(partial(_log_ratios, scorer.pairs), smoothing)

    def loss(beta: float) -> float:
        return scorer.rms_loss(naive + beta * log_ratios if beta else naive.copy())

    return np.array(scorer.map(loss, BETAS))


def select_beta(scorer: LeaveOneOutScorer) -> float:
    """Return the beta with the least leave-one-out loss."""
    return BETAS[rank_scores(-beta_losses(scorer))[0]] if scorer.n_nodes > 1 else 0.0
