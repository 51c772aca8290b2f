"""The Bernoulli likelihood: each column is yes or no, and both count as evidence."""

from typing import Any

import numpy as np

from tallybayes.arithmetic import log_shares
from tallybayes.arrays import Array
from tallybayes.encoding.numbers import Above, Fractions, Numbers
from tallybayes.models.likelihoods.summed import Summed
from tallybayes.models.settings import Settings
from tallybayes.scoring.terms import Linear, Term
from tallybayes.stored import stored
from tallybayes.tallies.sums import Sums


def bernoulli_weights(yeses: Array, observed: Array, alpha: Any) -> tuple[Array, Array]:
    """log P(yes | class) and log P(no | class), both (n_classes, n_columns)."""
    noes = observed - yeses
    noes[noes < 1e-13 * observed] = 0  # rounding in the sums of weights
    return log_shares(yeses + alpha, observed + 2 * alpha, 2), log_shares(noes + alpha, observed + 2 * alpha, 2)


@stored("bernoulli")
class Bernoulli(Summed):
    """A value above `threshold` is a yes. With None, a value from 0 to 1 is that fraction of a yes."""

    threshold: float | None = 0.0
    is_binary = True

    def source(self) -> Numbers:
        return Fractions(self.columns) if self.threshold is None else Above(self.columns, self.threshold)

    def weights(self, tally: Sums, class_counts: Array, settings: Settings) -> tuple[Array, Array]:
        return bernoulli_weights(tally.totals, tally.observed(class_counts), settings.added)

    def term(self, tally: Sums, class_counts: Array, settings: Settings) -> Term:
        present, absent = self.weights(tally, class_counts, settings)

        def typical() -> list[tuple[Array, Array]]:
            yeses = tally.totals.sum(axis=0) / class_counts.sum()
            observed = tally.observed(class_counts).sum(axis=0) / class_counts.sum()
            return [(np.ones(len(yeses)), yeses), (np.zeros(len(yeses)), np.maximum(observed - yeses, 0))]

        return Linear(self.source(), typical, present.T, absent.T)
