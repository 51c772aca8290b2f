"""Naive Bayes times every pair's correlation to the power beta."""

from dataclasses import field
from functools import partial

import numpy as np

from tallybayes.arithmetic import log
from tallybayes.arrays import Array
from tallybayes.models.dependence.pairs import Pairs, best_first, pair_scopes
from tallybayes.models.dependence.structure import Structure, naive_tables
from tallybayes.models.dependence.study import Study, Tables, n_nodes
from tallybayes.models.frequencies import Children, Smoothing
from tallybayes.stored import stored
from tallybayes.tallies.counts import Counts

BETAS = (0.0, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.75, 1.0)


@stored("correlated")
class Correlated(Structure):
    beta: float
    shrinkage: float = field(default=20.0, kw_only=True)

    def scopes(self) -> Array:
        return pair_scopes(n_nodes(self.features))

    def tables(self, counts: Counts, smoothing: Smoothing) -> Tables:
        pairs = Pairs(counts)
        singles = naive_tables(pairs, smoothing)
        if not self.beta or pairs.n_features == 1:
            return singles
        ratios = _log_ratios(pairs, smoothing)
        scopes = np.concatenate([np.pad(singles.scopes, [(0, 0), (0, 1)], constant_values=-1), ratios.scopes])
        values = np.concatenate([singles.values, self.beta * ratios.values])
        return Tables(scopes, values, np.concatenate([singles.counts, ratios.counts]))


def _log_ratios(pairs: Pairs, smoothing: Smoothing) -> Tables:
    """log P(x_j, x_p | class) / (P(x_j | class) P(x_p | class)) for j < p; 0 if either is missing."""
    everyone = Children(pairs.sizes, pairs.singles)
    singles, blocks, counted = everyone.shares(pairs.singles, smoothing), [], []
    for p in range(1, pairs.n_features):
        earlier, own = slice(0, pairs.starts[p]), slice(pairs.starts[p], pairs.starts[p] + pairs.sizes[p])
        counts = pairs.beside(p)[earlier]
        counted.append(counts.reshape(-1, counts.shape[2]))
        children = Children(pairs.sizes[:p], counts)
        totals = children.totals(counts[:, 1:].sum(axis=1, keepdims=True))
        independent = singles[earlier, None] * singles[own]
        joint = smoothing.shares(counts, totals, children.spread(children.n_seen * everyone.n_seen[p], 3), independent)
        applies = everyone.seen[earlier, None, None] & everyone.seen[own, None] & (independent > 0)
        blocks.append(log(np.where(applies, joint, 1) / np.where(applies, independent, 1)).reshape(-1, joint.shape[2]))
    scopes = pair_scopes(pairs.n_features)
    return Tables(scopes[scopes[:, 0] < scopes[:, 1]], np.concatenate(blocks), np.concatenate(counted))


def beta_losses(study: Study) -> Array:
    """The scores are linear in beta, so one pass serves the whole grid."""
    smoothing = Smoothing(study.alpha, Correlated.shrinkage)
    derivations = [partial(naive_tables, study.pairs), partial(_log_ratios, study.pairs)]
    singles, ratios = (study.scores(derive, smoothing) for derive in derivations)
    naive = study.prior_scores(smoothing) + singles
    return np.array(study.each(lambda beta: study.squared_loss(naive + beta * ratios if beta else naive.copy()), BETAS))


def select_beta(study: Study) -> float:
    return BETAS[best_first(-beta_losses(study))[0]] if study.n_nodes > 1 else 0.0
