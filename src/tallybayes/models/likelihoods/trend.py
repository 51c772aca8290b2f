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
    shrinkage: float = 0.0  # pseudo-count of the variance of all classes together, in each class's own

    def term(self, tally: Moments, class_counts: Array, settings: Settings) -> Term:
        if self.shrinkage:
            variances = (tally.squares + self.shrinkage * tally.pooled().variances()) / (tally.weights + self.shrinkage)
            tally = Moments(tally.weights, tally.means, variances * tally.weights)
        # Later dates mostly lie past every training date, where normal tails would decide on noise alone.
        means, variances, _ = estimate(tally, settings.var_smoothing)
        reach = self.reach * np.sqrt(variances)
        low, high = (means - reach).min(axis=0), (means + reach).max(axis=0)
        return normal_term(Clipped(self.columns, low, high), tally, settings.var_smoothing)
