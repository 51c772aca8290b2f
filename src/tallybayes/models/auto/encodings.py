"""The features that AutoNB may use: several encodings of each column, from coarse to fine."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np

from tallybayes.encoding.binning import Histogram
from tallybayes.encoding.categories import categorical_levels, pooled, varying_cycles
from tallybayes.encoding.features import Bins, Categories, Feature
from tallybayes.models.auto.hyperparameters import HYPER
from tallybayes.tables.column import count_missing
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name


class CandidateEncoding(NamedTuple):
    """A feature of one column, and the parts that it may play."""

    feature: Feature
    bandwidths: tuple[float, ...] = (0,)  # a single term for each; 0 is no kernel smoothing
    is_main: bool = False  # its last single term stands for the column in the naive sum
    stands_alone: bool = True  # its single terms get weights of their own
    can_interact: bool = True


def candidate_encodings(kinds: Mapping[Name, str], sample: Labelled) -> list[CandidateEncoding]:
    levels = categorical_levels(sample, kinds)

    def of_column(name: Name) -> list[CandidateEncoding]:
        if name in levels:
            return list(_of_categories(sample, name, levels[name]))
        cycles = varying_cycles(sample, name) if kinds[name] == "date" else []
        return [*_of_numbers(sample, name), *(CandidateEncoding(cycle, is_main=True) for cycle in cycles)]

    names = sorted(name for name, kind in kinds.items() if kind not in ("text", "ignore"))
    return list(chain.from_iterable(sample.for_each(of_column, names)))


def _of_categories(sample: Labelled, name: Name, levels: list[object]) -> Iterator[CandidateEncoding]:
    has_gaps = count_missing(sample.table.column(name)) >= HYPER.min_missing_rows
    yield CandidateEncoding(Categories(name, has_gaps), is_main=True)
    if len(levels) > 2 * HYPER.pooled_levels:
        yield CandidateEncoding(pooled(sample, name, levels, HYPER.pooled_levels), stands_alone=False)
    elif len(levels) >= HYPER.min_ordinal_levels and not isinstance(levels[0], str):  # numbers have an order, too
        histogram = Histogram.of(sample, name)
        ordered = Bins(name, histogram.edges(histogram.quantile_cuts(len(levels))), has_gaps)
        halves = Bins(name, histogram.edges(histogram.quantile_cuts(2)), has_gaps)
        yield CandidateEncoding(ordered, (HYPER.ordinal_bandwidth,), can_interact=False)
        yield CandidateEncoding(halves, stands_alone=False)


def _of_numbers(sample: Labelled, name: Name) -> Iterator[CandidateEncoding]:
    histogram = Histogram.of(sample, name)
    has_gaps = count_missing(sample.table.column(name)) >= HYPER.min_missing_rows
    supervised = histogram.mdl_cuts()
    fine = np.union1d(histogram.quantile_cuts(HYPER.fine_bins), supervised)
    bandwidth = max(HYPER.bandwidth * (len(fine) + 1) / HYPER.fine_bins, HYPER.min_bandwidth)
    bandwidths = (0, bandwidth) if len(fine) > 2 else (0,)
    can_interact = len(fine) <= HYPER.max_interacting_cuts
    yield CandidateEncoding(
        Bins(name, histogram.edges(fine), has_gaps), bandwidths, is_main=True, can_interact=can_interact
    )
    seen = {(), tuple(fine)} if can_interact else {()}
    for cuts in (supervised, histogram.best_cut(supervised), *map(histogram.quantile_cuts, HYPER.coarse_bins)):
        if tuple(cuts) not in seen:
            seen.add(tuple(cuts))
            yield CandidateEncoding(Bins(name, histogram.edges(cuts), has_gaps), stands_alone=cuts is supervised)
