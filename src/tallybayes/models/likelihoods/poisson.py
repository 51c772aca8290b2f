"""The Poisson likelihood: columns count events, at a rate for each class and column."""

from functools import partial

import numpy as np

from tallybayes.arithmetic import log, ratio
from tallybayes.arrays import Array
from tallybayes.models.likelihoods.gaussian import around
from tallybayes.models.likelihoods.summed import Summed
from tallybayes.models.settings import Settings
from tallybayes.scoring.terms import Linear, Term
from tallybayes.stored import stored
from tallybayes.tallies.sums import Sums


@stored("poisson")
class Poisson(Summed):
    def term(self, tally: Sums, class_counts: Array, settings: Settings) -> Term:
        observed = tally.observed(class_counts)
        overall = ratio(tally.totals.sum(axis=0), observed.sum(axis=0))
        exposure = observed + settings.added  # with a pseudo-count of alpha at the overall rate
        rates = np.where(exposure > 0, ratio(tally.totals + settings.added * overall, exposure), overall)
        means = ratio(tally.totals, observed)
        typical = partial(around, means, np.sqrt(means), observed / class_counts.sum())
        return Linear(self.source(), typical, np.where(overall > 0, log(rates), 0).T, constants=-rates.T)
