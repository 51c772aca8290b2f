"""Discretisation: choose a column's bins, joined levels, pooled categories or calendar cycles from a sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array, log
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Bins, Calendar, Categories, Feature, OrderedLevels, Pooled
from tallybayes.encoding.levels import infinity_error
from tallybayes.encoding.mdl_kernels import mark_mdl_cuts
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name
from tallybayes.tallies.counts import Counts


@dataclass(frozen=True, eq=False)
class Histogram:
    """A column's distinct values in order, and their weights by class. Cut i lies after values[i]."""

    values: Array  # (n_values,)
    counts: Array  # (n_values, n_classes)

    @classmethod
    def of(cls, data: Labelled, name: Name) -> Histogram:
        numbers = data.table.numbers((name,))[:, 0].astype(np.float64)
        if np.isinf(numbers).any():
            raise infinity_error(name)
        return cls.of_numbers(data, numbers)

    @classmethod
    def of_numbers(cls, data: Labelled, numbers: Array) -> Histogram:
        """Count the classes at each distinct number. `numbers` has one for each row, or NaN."""
        known = ~np.isnan(numbers)
        values, places = np.unique(numbers[known], return_inverse=True)
        n_classes = len(data.classes)
        counts = np.bincount(places * n_classes + data.labels[known], data.weights[known], len(values) * n_classes)
        return cls(values, counts.reshape(-1, n_classes).astype(np.float64, copy=False))

    def mdl_cuts(self) -> Array:
        """Return the cuts that the minimum description length rule accepts (Fayyad and Irani, 1993)."""
        is_cut = np.zeros(len(self.values), bool)
        # Weights that sum to less than a row for each value would make every cut look too costly.
        mark_mdl_cuts(self.counts * max(1.0, len(self.values) / (self.counts.sum() or 1.0)), is_cut)
        return np.flatnonzero(is_cut)

    def best_cut(self, cuts: Array) -> Array:
        """Return an array of the one cut with the most information gain, or an empty one if none is given."""
        if len(cuts) < 2:
            return cuts
        running = np.add.reduceat(self.counts, np.append(0, cuts + 1)).cumsum(axis=0)
        sides = np.maximum(np.stack([running[:-1], running[-1] - running[:-1]]), 1e-300)
        entropies = -(sides * np.log(sides / sides.sum(axis=2, keepdims=True))).sum(axis=(0, 2))
        return cuts[np.argsort(entropies)[:1]]

    def quantile_cuts(self, n_bins: int) -> Array:
        """Return the cuts nearest to equal shares of the weight, or every cut if there are few values."""
        if len(self.values) <= n_bins:
            return np.arange(len(self.values) - 1)
        between, total = self._weights_below
        cuts = np.searchsorted(between, np.arange(1, n_bins) * (total / n_bins))
        return cuts[np.append(True, cuts[1:] > cuts[:-1])]

    @cached_property
    def _weights_below(self) -> tuple[Array, float]:
        """The weight below the point halfway from each cut to the next, and the total weight."""
        running = np.einsum("vc->v", self.counts).cumsum()
        return (running[:-2] + running[1:-1]) / 2 * (1 + 1e-12), running[-1]

    def edges(self, cuts: Array) -> Array:
        """Return the number at which each cut lies, halfway between its two values."""
        return midpoints(self.values[cuts], self.values[cuts + 1])


class Binner(NamedTuple):
    """A sample, and the `method` that cuts its columns: "mdl", or "quantile" into `n_bins`."""

    sample: Labelled
    method: str
    n_bins: int

    def bins(self, name: Name, *, for_pairs: bool = False) -> Bins:
        """Cut a column into bins.

        With `for_pairs`, quantiles stand in where MDL finds no cut, since the column may yet matter in a pair.
        """
        histogram = Histogram.of(self.sample, name)
        cuts = histogram.mdl_cuts() if self.method == "mdl" else histogram.quantile_cuts(self.n_bins)
        if for_pairs and not len(cuts):
            cuts = histogram.quantile_cuts(self.n_bins)
        return Bins(name, histogram.edges(cuts))


def round_steps(limits: Array) -> Array:
    """Return the largest powers of two within these limits, to which a plan rounds what would be a row's own value."""
    return np.exp2(np.floor(np.log2(limits)))


def midpoints(below: Array, above: Array) -> Array:
    """Return halfway points plus a rounding margin, so that a value just halfway goes below in any unit."""
    margin = 8 * np.spacing(np.maximum(np.abs(below), np.abs(above)))
    return np.where(above - below > 4 * margin, below / 2 + above / 2 + margin, below)


def varying_cycles(sample: Labelled, name: Name) -> list[Calendar]:
    """Return those of month, weekday and hour that take more than one value in a column of dates."""
    days = sample.table.numbers((name,))[:, 0]
    return [cycle for cycle in Calendar.all_of(name) if np.count_nonzero(np.bincount(cycle.codes(days))[1:]) > 1]


def pool_rare_levels(sample: Labelled, name: Name, levels: list[object], n_levels: int) -> Pooled:
    """Make a feature of at most `n_levels` levels: one for each common category, and one for all the others."""
    codes = Codes([Categories(name)], [levels]).encode(sample.table)[0]
    counts = np.bincount(codes, np.maximum(sample.weights, 1))[1:]
    common = np.sort(np.argsort(-counts, kind="stable")[: n_levels - 1])
    return Pooled(name, [[levels[index]] for index in common if counts[index] >= 5])


_LEAST_EXPECTED_ROWS = 5  # outside the commonest class, as in Cochran's rule for a table of counts
_AMPLE_SHARE = 0.05  # of the rows. A level with so many is not thin, however small the table
_CLEAR_DIFFERENCE = 2.0  # which chance reaches about once in 20 times


def cuts_between_levels(counts: Array) -> Array:
    """Join thin levels to their neighbours, and return the cuts that remain. Cut i lies after level i.

    `counts` is levels by classes. As in ChiMerge (Kerber, 1992), the two neighbours that are most alike join first.
    Those that clearly differ stay apart, and so do the last two.
    """
    totals, starts = counts.sum(axis=0), np.arange(len(counts))
    n_rows = totals.sum()
    ample = min(_LEAST_EXPECTED_ROWS * n_rows / max(n_rows - totals.max(), 1e-300), _AMPLE_SHARE * n_rows)
    while len(starts) > 2:
        groups = np.add.reduceat(counts, starts)
        is_thin = groups.sum(axis=1) < ample * (1 - 1e-9)
        if not is_thin.any():
            break
        differences = np.where(is_thin[:-1] | is_thin[1:], _differences(groups), np.inf)
        if differences.min() >= _CLEAR_DIFFERENCE:
            break
        starts = np.delete(starts, differences.argmin() + 1)
    return starts[1:] - 1


def _differences(counts: Array) -> Array:
    """Say how much each level's classes differ from the next one's: the G statistic, in deviations above chance."""
    own, pairs = _log_likelihoods(counts), counts[:-1] + counts[1:]
    statistics = 2 * (own[:-1] + own[1:] - _log_likelihoods(pairs))
    degrees = np.maximum(np.count_nonzero(pairs, axis=1) - 1, 1)
    return ((statistics - degrees) / np.sqrt(2 * degrees)).round(9)


def _log_likelihoods(counts: Array) -> Array:
    """Return the log-likelihood of each level's labels, under that level's own class shares."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    return (counts * np.where(counts > 0, log(shares), 0)).sum(axis=1)


def bin_ordered_levels(features: Sequence[Feature], tally: Counts) -> tuple[Codes, Counts]:
    """Turn ordered levels into bins, and return the coder of all the features with the counts under it.

    The tally keeps each value's own counts, so the bins follow updates, and shards that saw other values still merge.
    """
    scored, groups = list(features), {}
    for index, (feature, levels) in enumerate(zip(features, tally.levels, strict=True)):
        if isinstance(feature, OrderedLevels) and isinstance(levels, list) and levels:
            counts = tally.code_counts(index) if len(levels) > 2 else None
            cuts = tuple(range(len(levels) - 1) if counts is None else cuts_between_levels(counts[1:]).tolist())
            scored[index], groups[index] = _bins_from_cuts(feature.column, tuple(levels), cuts)
    tally = tally.bin_levels(groups)
    return Codes.of(scored, tally.levels), tally


@lru_cache(4096)  # the same record each time, so that `Codes.of` finds its coder again
def _bins_from_cuts(column: Name, levels: tuple[Any, ...], cuts: tuple[int, ...]) -> tuple[Bins, Array]:
    """Return the bins that these cuts make, and each level's bin."""
    values, places = np.array(levels, np.float64), np.array(cuts, np.intp)
    return Bins(column, midpoints(values[places], values[places + 1])), np.searchsorted(places, np.arange(len(levels)))
