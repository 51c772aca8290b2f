"""Rennie's complement model: a word speaks for a class as far as the other classes lack it."""

import numpy as np

from tallybayes.kernels.jit import Array
from tallybayes.models.likelihoods.multinomial import Multinomial
from tallybayes.models.settings import Settings
from tallybayes.stored import stored
from tallybayes.tallies.moments import ratio
from tallybayes.tallies.sums import Sums


@stored
class Complement(Multinomial):
    norm: bool

    def weights(self, tally: Sums, settings: Settings) -> Array:
        others = Sums(tally.totals.sum(axis=0) - tally.totals, tally.missing)
        weights = -super().weights(others, settings)
        if self.norm:
            return ratio(weights, weights.sum(axis=1, keepdims=True, where=np.isfinite(weights)))
        return weights
