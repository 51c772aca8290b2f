"""A Gaussian likelihood on clipped values, which does not extrapolate: for dates, and for numbers with outliers."""

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.numbers import Clipped
from tallybayes.models.likelihoods.gaussian import Gaussian, estimate, normal_term
from tallybayes.models.settings import Settings
from tallybayes.scoring.terms import Term
from tallybayes.stored import stored
from tallybayes.tallies.moments import Moments


@stored("trend")
class Trend(Gaussian):
    reach: float = 2.5  # in standard deviations: values further from every class's mean are clipped

    def term(self, tally: Moments, class_counts: Array, settings: Settings) -> Term:
        # Later dates mostly lie past every training date, where normal tails would decide on noise alone.
        means, variances, _ = estimate(tally, settings.var_smoothing)
        reach = self.reach * np.sqrt(variances)
        low, high = (means - reach).min(axis=0), (means + reach).max(axis=0)
        return normal_term(Clipped(self.columns, low, high), tally, settings.var_smoothing)
