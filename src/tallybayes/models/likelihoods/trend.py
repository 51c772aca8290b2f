"""How early or late a date is: a normal distribution that does not extrapolate."""

import numpy as np

from tallybayes.data.numbers import Clipped
from tallybayes.kernels.jit import Array
from tallybayes.models.likelihoods.gaussian import Gaussian, normal_term
from tallybayes.models.settings import Settings
from tallybayes.scoring.terms import Term
from tallybayes.stored import stored
from tallybayes.tallies.moments import Moments


@stored
class Trend(Gaussian):
    def term(self, tally: Moments, class_counts: Array, settings: Settings) -> Term:
        # Later rows mostly lie past every training date, where normal tails would decide on noise alone.
        seen = tally.weights > 0
        reach = 2 * np.sqrt(tally.variances())
        low = np.where(seen, tally.means - reach, np.inf).min(axis=0, initial=1e9)
        high = np.where(seen, tally.means + reach, -np.inf).max(axis=0, initial=-1e9)
        return normal_term(Clipped(self.columns, low, high), tally, settings.var_smoothing)
