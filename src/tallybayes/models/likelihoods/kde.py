"""The kernel density likelihood: Gaussian kernels over counts on a fixed grid, so that batches add."""

import numpy as np

from tallybayes.base.arrays import Array, ratio
from tallybayes.encoding.binning import Histogram, midpoints, round_steps
from tallybayes.encoding.features import Bins
from tallybayes.models.likelihoods.categorical import Categorical
from tallybayes.models.settings import Settings
from tallybayes.stored import stored
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Names
from tallybayes.tallies.counts import Counts

_POINTS = 128


@stored("kde")
class Density(Categorical):
    """A kernel density estimate for each column. Each feature's bins lie around the points of its grid."""

    grids: tuple[Array, ...]
    bandwidth_factor: float = 0.9  # of Silverman's rule

    @classmethod
    def fit(cls, columns: Names, sample: Labelled) -> Density:
        """Choose each column's grid from the sample."""
        grids = tuple(_grid(Histogram.of(sample, name)) for name in columns)
        bins = (Bins(name, midpoints(grid[:-1], grid[1:])) for name, grid in zip(columns, grids, strict=True))
        return cls(tuple(bins), grids)

    def log_probabilities(self, tally: Counts, settings: Settings) -> Array:
        values = np.zeros_like(tally.cells)
        for index, grid in enumerate(self.grids):
            counts = tally.table(index)[1:]
            if len(grid) > 1 and counts.any():
                densities = _log_densities(grid, counts, settings.pseudo_count, self.bandwidth_factor)
                tally.layout.table(values, index)[1:] = densities
        return values


def _grid(histogram: Histogram) -> Array:
    """Choose grid points: quantiles, for detail where the rows are, and even steps across gaps and past both ends."""
    values = histogram.values
    if len(values) < 2:
        return np.zeros(1)
    quantiles = np.union1d(values[histogram.quantile_cuts(_POINTS)], values[[0, -1]])
    # The points move to whole steps from the mean, so that the model does not hold one row's own value.
    mean = values.mean()
    deviation = np.abs(values - mean).mean()
    standard = ((quantiles - mean) / deviation).round(12)
    gaps = np.diff(standard, prepend=-np.inf, append=np.inf)
    steps = round_steps(np.minimum(np.minimum(gaps[:-1], gaps[1:]), np.ptp(standard) / _POINTS).clip(1e-12) / 3)
    quantiles = np.unique(mean + deviation * steps * np.round(standard / steps))
    span = np.ptp(quantiles)
    even = np.linspace(quantiles[0] - span / 4, quantiles[-1] + span / 4, _POINTS)
    is_apart = np.abs(even[:, None] - quantiles).min(axis=1) > span / _POINTS / np.e
    return np.union1d(quantiles, even[is_apart])


def _log_densities(grid: Array, counts: Array, alpha: float, factor: float) -> Array:
    """Return log-densities from `counts`, both (n_points, n_classes), with a pseudo-count of the pooled density."""
    span = grid[-1] - grid[0]
    points = (grid - grid[0]) / span
    pooled_counts = counts.sum(axis=1)
    pooled_width = factor * _bandwidth(points, pooled_counts) or 1 / _POINTS
    sums = np.empty_like(counts)
    for c, class_counts in enumerate(counts.T):
        width = np.maximum(factor * _bandwidth(points, class_counts) or pooled_width, np.gradient(points) / 2)
        sums[:, c] = np.exp(-0.5 * ((points[:, None] - points) / width) ** 2) @ (class_counts / width)
    pooled_density = sums.sum(axis=1, keepdims=True) / pooled_counts.sum()
    totals = counts.sum(axis=0) + alpha
    densities = np.where(totals > 0, ratio(sums + alpha * pooled_density, totals), pooled_density)
    return np.log((densities + 1e-12) / (span * np.sqrt(2 * np.pi)))


def _bandwidth(points: Array, weights: Array) -> float:
    """Return the bandwidth by Silverman's rule of thumb without its factor, or 0 if there is no spread."""
    if np.count_nonzero(weights) < 2:
        return 0.0
    total = weights.sum()
    deviation = np.sqrt(weights @ (points - weights @ points / total) ** 2 / total)
    low, high = points[np.searchsorted(np.cumsum(weights), np.array([0.25, 0.75]) * total * (1 - 1e-12))]
    return min(deviation, (high - low) / 1.34 or deviation) * max(total, 1) ** -0.2
