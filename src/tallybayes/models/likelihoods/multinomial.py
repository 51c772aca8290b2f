"""The multinomial likelihood: columns count words, which each class draws from its own distribution."""

from typing import Any

import numpy as np

from tallybayes.arithmetic import log_shares, ratio
from tallybayes.arrays import Array
from tallybayes.models.likelihoods.gaussian import around
from tallybayes.models.likelihoods.summed import Summed
from tallybayes.models.settings import Settings
from tallybayes.scoring.terms import Linear, Term
from tallybayes.stored import stored
from tallybayes.tallies.sums import Sums


def multinomial_weights(counts: Array, totals: Array, alpha: Any, n_words: int) -> Array:
    """log P(word | class) for `counts` (n_classes, some words). `totals` (n_classes, 1) are over all `n_words`."""
    return log_shares(counts + alpha, totals + np.mean(alpha) * n_words, n_words)


@stored("multinomial")
class Multinomial(Summed):
    def weights(self, tally: Sums, settings: Settings) -> Array:
        totals = tally.totals.sum(axis=1, keepdims=True)
        return multinomial_weights(tally.totals, totals, settings.added, len(self.columns))

    def term(self, tally: Sums, class_counts: Array, settings: Settings) -> Term:
        def typical() -> list[tuple[Array, Array]]:
            """As if each count were Poisson within a class."""
            observed = np.broadcast_to(tally.observed(class_counts), tally.totals.shape)
            rows = observed.sum(axis=0, keepdims=True)
            means = ratio(tally.totals.sum(axis=0), rows)
            between = ratio((observed * (ratio(tally.totals, observed) - means) ** 2).sum(axis=0), rows)
            return around(means, np.sqrt(means + between), rows / class_counts.sum())

        return Linear(self.source(), typical, self.weights(tally, settings).T)
