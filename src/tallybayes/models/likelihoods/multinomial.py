"""Counts of words: each class is a bag that they are drawn from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tallybayes.data.labelled import Labelled, read_each
from tallybayes.data.numbers import Amounts, Numbers
from tallybayes.data.tables import Names
from tallybayes.kernels.jit import Array
from tallybayes.models.plan import log_shares
from tallybayes.models.settings import Settings
from tallybayes.scoring.terms import Linear, Term
from tallybayes.stored import stored
from tallybayes.tallies.sums import Sums


def multinomial_weights(counts: Array, totals: Array, alpha: Any, n_words: int) -> Array:
    """log P(word | class), classes by some words; `totals` are over all `n_words`."""
    return log_shares(counts + alpha, totals + np.mean(alpha) * n_words, n_words)


@stored
class Summed:
    """A likelihood that needs only the sums of its columns."""

    columns: Names

    def source(self) -> Numbers:
        return Amounts(self.columns)

    def tally(self, chunks: Sequence[Labelled]) -> Sums:
        return Sums.of(read_each(self.source().read, chunks), (len(chunks[0].classes), len(self.columns)))


@stored
class Multinomial(Summed):
    def weights(self, tally: Sums, settings: Settings) -> Array:
        totals = tally.totals.sum(axis=1, keepdims=True)
        return multinomial_weights(tally.totals, totals, settings.added, len(self.columns))

    def term(self, tally: Sums, class_counts: Array, settings: Settings) -> Term:
        def typical() -> list[tuple[Array, Array]]:
            return [(np.ones(len(self.columns)), np.minimum(tally.totals.sum(axis=0) / class_counts.sum(), 1))]

        return Linear(self.source(), typical, self.weights(tally, settings).T)
