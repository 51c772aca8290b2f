"""The likelihoods with a normal distribution for each class: of numbers, their logarithms, or clipped trends."""

from collections.abc import Sequence
from dataclasses import field
from typing import NamedTuple, Self

import numpy as np

from tallybayes.base.arrays import Array, ratio
from tallybayes.encoding.numbers import Clipped, Logs, Numbers
from tallybayes.models.plan import Gone, Likelihood
from tallybayes.models.settings import Settings
from tallybayes.scoring.terms import Quadratic, Term
from tallybayes.stored import stored
from tallybayes.tables.labelled import Labelled, read_each
from tallybayes.tables.table import Names
from tallybayes.tallies.sums import Moments

_TINY = 1e-290  # the inverse of a smaller variance could overflow


@stored("gaussian")
class Gaussian(Likelihood[Moments]):
    """Independent numbers, each with a normal distribution in each class."""

    columns: Names

    def source(self) -> Numbers:
        """Return the input that reads and transforms the columns."""
        return Numbers(self.columns)

    def forget(self, gone: Gone, left: Moments, removed: Moments) -> Self:
        return self

    def tally(self, chunks: Sequence[Labelled]) -> Moments:
        source = self.source()
        read = source.read_unchecked if type(source) is Numbers else source.read
        moments = Moments.of(read_each(read, chunks), (len(chunks[0].classes), len(self.columns)))
        usable = (np.abs(moments.means) < 1e140) & np.isfinite(moments.squares)
        if not usable.all():
            for chunk in chunks:
                source.read(chunk.table)  # names an infinity, if that is the cause
            name = self.columns[int(usable.all(axis=0).argmin())]
            raise ValueError(f"Column {name!r} holds numbers too large to square. Scale it down.")
        return moments

    def term(self, tally: Moments, class_counts: Array, settings: Settings) -> Term:
        return normal_term(self.source(), tally, class_counts, settings.var_smoothing)


@stored("lognormal")
class Lognormal(Gaussian):
    def source(self) -> Numbers:
        return Logs(self.columns)


class Normals(NamedTuple):
    """A normal distribution for each class and column."""

    means: Array  # (n_classes, n_columns)
    variances: Array  # (n_classes, n_columns)
    floors: Array  # (n_columns,): the floor under each column's variances


def estimate_normals(moments: Moments, var_smoothing: float) -> Normals:
    """Estimate each class's means and variances, with a floor under the variances.

    The floor is a share of the spread within classes: the spread between them is signal, not noise.
    A class that never saw the column takes the distribution of all classes together.
    """
    scale = ratio(moments.squares.sum(axis=0), moments.weights.sum(axis=0))
    means, variances = moments.means.copy(), moments.variances()
    if moments.weights.min() == 0 or scale.min() <= _TINY:
        pooled = moments.pool_classes()
        seen = moments.weights > 0
        scale = np.where(scale > _TINY, scale, pooled.variances()[0])
        means, variances = np.where(seen, means, pooled.means), np.where(seen, variances, pooled.variances())
    floors = var_smoothing * scale
    np.maximum(variances, floors, out=variances)
    if not floors.min() > _TINY:
        variances = np.where(variances > _TINY, variances, 1e-9 * scale)
    return Normals(means, variances, floors)


def shrink_variances(moments: Moments, shrinkage: float) -> Moments:
    """Shrink each class's variance towards the pooled one, by the pseudo-count `shrinkage`."""
    if not shrinkage:
        return moments
    variances = (moments.squares + shrinkage * moments.pool_classes().variances()) / (moments.weights + shrinkage)
    return Moments(moments.weights, moments.means, variances * moments.weights)


def around(means: Array, deviations: Array, shares: Array) -> list[tuple[Array, Array]]:
    """Return weighted values that stand for each class's normal distribution: its three Gauss-Hermite points."""
    steps = (-(3**0.5), 1 / 6), (0, 2 / 3), (3**0.5, 1 / 6)
    values = ((means + step * deviations, part) for step, part in steps)
    return [(x, share * part) for by_class, part in values for x, share in zip(by_class, shares, strict=True)]


def normal_term(
    source: Numbers, moments: Moments, class_counts: Array, var_smoothing: float, shrinkage: float = 0.0
) -> Term:
    """Make the term of the normal log-density, -(x - mean)² / (2 variance) - log(2π variance) / 2."""
    means, variances, _ = estimate_normals(shrink_variances(moments, shrinkage), var_smoothing)
    is_constant = variances.min(axis=0) <= _TINY  # such a column gives no evidence
    variances[:, is_constant] = 1.0
    weights = -0.5 / variances
    constants = -0.5 * np.log(2 * np.pi * variances)
    weights[:, is_constant] = constants[:, is_constant] = 0

    def typical() -> list[tuple[Array, Array]]:
        return around(means, np.sqrt(moments.variances()), ratio(moments.weights, class_counts.sum()))

    return Quadratic(source, typical, means.T, weights.T, constants.T)


@stored("trend")
class Trend(Gaussian):
    """A Gaussian whose values are clipped when they are scored.

    Later dates mostly lie past every training date, where normal tails would decide on noise alone.
    """

    reach: float = 2.5  # in standard deviations: values further from every class's mean are clipped
    shrinkage: float = 0.0  # pseudo-count of the variance of all classes together, in each class's own

    def term(self, tally: Moments, class_counts: Array, settings: Settings) -> Term:
        source = self.clipped_source(shrink_variances(tally, self.shrinkage), settings)
        return normal_term(source, tally, class_counts, settings.var_smoothing, self.shrinkage)

    def clipped_source(self, tally: Moments, settings: Settings) -> Clipped:
        """Return the input that clips each column to the range that some class reaches."""
        means, variances, _ = estimate_normals(tally, settings.var_smoothing)
        reach = self.reach * np.sqrt(variances)
        return Clipped(self.columns, (means - reach).min(axis=0), (means + reach).max(axis=0))


@stored("bounded_trend")
class BoundedTrend(Trend):
    """A trend with planned bounds. Values are clipped before tallying too, so that outliers do not stretch a class."""

    lows: Array = field(kw_only=True)
    highs: Array = field(kw_only=True)

    @classmethod
    def from_sample(cls, trend: Trend, sample: Labelled) -> BoundedTrend:
        """Fix a trend's bounds where they lie for this sample."""
        bounds = trend.clipped_source(trend.tally([sample]), Settings())
        return cls(trend.columns, trend.reach, trend.shrinkage, lows=bounds.low, highs=bounds.high)

    def source(self) -> Clipped:
        return Clipped(self.columns, self.lows, self.highs)

    def clipped_source(self, tally: Moments, settings: Settings) -> Clipped:
        return self.source()
