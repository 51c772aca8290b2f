"""Read numbers with few values in their order: a thin level joins a neighbour, and a new value the nearest level."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from tallybayes.base.arrays import Array, log
from tallybayes.encoding.binning import midpoints
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Bins, Feature, OrderedLevels
from tallybayes.tables.table import Name
from tallybayes.tallies.counts import Counts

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
