"""A Gaussian likelihood on clipped values, which does not extrapolate: for dates, and for numbers with outliers."""

from dataclasses import field

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.numbers import Clipped
from tallybayes.models.likelihoods.gaussian import Gaussian, estimate, normal_term, shrunk
from tallybayes.models.settings import Settings
from tallybayes.scoring.terms import Term
from tallybayes.stored import stored
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.moments import Moments


@stored("trend")
class Trend(Gaussian):
    reach: float = 2.5  # in standard deviations: values further from every class's mean are clipped
    shrinkage: float = 0.0  # pseudo-count of the variance of all classes together, in each class's own

    def term(self, tally: Moments, class_counts: Array, settings: Settings) -> Term:
        source = self.clipped(shrunk(tally, self.shrinkage), settings)
        return normal_term(source, tally, class_counts, settings.var_smoothing, self.shrinkage)

    def clipped(self, tally: Moments, settings: Settings) -> Clipped:
        """Later dates mostly lie past every training date, where normal tails would decide on noise alone."""
        means, variances, _ = estimate(tally, settings.var_smoothing)
        reach = self.reach * np.sqrt(variances)
        return Clipped(self.columns, (means - reach).min(axis=0), (means + reach).max(axis=0))


@stored("bounded_trend")
class BoundedTrend(Trend):
    """Its bounds are planned, and values are tallied within them too, so that outliers do not stretch a class."""

    lows: Array = field(kw_only=True)
    highs: Array = field(kw_only=True)

    @classmethod
    def planned(cls, trend: Trend, sample: Labelled) -> BoundedTrend:
        bounds = trend.clipped(trend.tally([sample]), Settings())
        return cls(trend.columns, trend.reach, trend.shrinkage, lows=bounds.low, highs=bounds.high)

    def source(self) -> Clipped:
        return Clipped(self.columns, self.lows, self.highs)

    def clipped(self, tally: Moments, settings: Settings) -> Clipped:
        return self.source()
