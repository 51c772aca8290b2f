"""Complement naive Bayes (Rennie and others, 2003): a word speaks for a class as far as the other classes lack it."""

from typing import Any

import numpy as np

from tallybayes.arithmetic import ratio
from tallybayes.arrays import Array
from tallybayes.models.likelihoods.multinomial import Multinomial, multinomial_weights
from tallybayes.models.settings import Settings
from tallybayes.stored import stored
from tallybayes.tallies.sums import Sums


def complement_weights(counts: Array, totals: Array, alpha: Any, n_words: int) -> Array:
    """-log P(word | any other class). The arguments are those of `multinomial_weights`."""
    return -multinomial_weights(counts.sum(axis=0) - counts, totals.sum() - totals, alpha, n_words)


def finite_sums(weights: Array) -> Array:
    """Each class's sum of finite weights, of shape (n_classes, 1), for weight normalisation."""
    return weights.sum(axis=1, keepdims=True, where=np.isfinite(weights))


@stored("complement")
class Complement(Multinomial):
    def weights(self, tally: Sums, settings: Settings) -> Array:
        totals = tally.totals.sum(axis=1, keepdims=True)
        weights = complement_weights(tally.totals, totals, settings.added, len(self.columns))
        return ratio(weights, finite_sums(weights)) if settings.norm else weights
