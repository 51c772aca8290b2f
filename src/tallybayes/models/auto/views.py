"""The features that AutoNB may use: several views of each column, from coarse to fine."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np

from tallybayes.encoding.binning import Histogram
from tallybayes.encoding.categories import categorical_levels, pooled, varying_cycles
from tallybayes.encoding.features import Bins, Categories, Feature
from tallybayes.tables.column import count_missing
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name

_FINE_BINS = 32
_POOL = 16
_ROWS_TO_LEARN_FROM_MISSING = 3


class View(NamedTuple):
    """`radii` are the blurs of its single terms. A column's main view, most blurred, is its naive term."""

    feature: Feature
    radii: tuple[float, ...] = (0,)
    is_main: bool = False
    stands_alone: bool = True
    is_linkable: bool = True


def views_of(kinds: Mapping[Name, str], sample: Labelled) -> list[View]:
    levels = categorical_levels(sample, kinds)

    def of_column(name: Name) -> list[View]:
        if name in levels:
            return list(_of_categories(sample, name, levels[name]))
        cycles = varying_cycles(sample, name) if kinds[name] == "date" else []
        return [*_of_numbers(sample, name), *(View(cycle, is_main=True) for cycle in cycles)]

    names = sorted(name for name, kind in kinds.items() if kind not in ("text", "ignore"))
    return list(chain.from_iterable(sample.for_each(of_column, names)))


def _of_categories(sample: Labelled, name: Name, levels: list[object]) -> Iterator[View]:
    has_gaps = count_missing(sample.table.column(name)) >= _ROWS_TO_LEARN_FROM_MISSING
    yield View(Categories(name, has_gaps), is_main=True)
    if len(levels) > 2 * _POOL:
        yield View(pooled(sample, name, levels, _POOL), stands_alone=False)
    elif len(levels) > 3 and not isinstance(levels[0], str):  # numbers have an order, too
        histogram = Histogram.of(sample, name)
        yield View(
            Bins(name, histogram.edges(histogram.quantile_cuts(len(levels))), has_gaps), (1.5,), is_linkable=False
        )
        yield View(Bins(name, histogram.edges(histogram.quantile_cuts(2)), has_gaps), stands_alone=False)


def _of_numbers(sample: Labelled, name: Name) -> Iterator[View]:
    histogram = Histogram.of(sample, name)
    has_gaps = count_missing(sample.table.column(name)) >= _ROWS_TO_LEARN_FROM_MISSING
    supervised = histogram.mdl_cuts()
    fine = np.union1d(histogram.quantile_cuts(_FINE_BINS), supervised)
    radii = (0, 3 * max((len(fine) + 1) / _FINE_BINS, 0.25)) if len(fine) > 2 else (0,)
    is_coarse = len(fine) < 20
    yield View(Bins(name, histogram.edges(fine), has_gaps), radii, is_main=True, is_linkable=is_coarse)
    seen = {(), tuple(fine)} if is_coarse else {()}
    for cuts in (supervised, histogram.best_cut(supervised), *map(histogram.quantile_cuts, (2, 4, 10))):
        if tuple(cuts) not in seen:
            seen.add(tuple(cuts))
            yield View(Bins(name, histogram.edges(cuts), has_gaps), stands_alone=cuts is supervised)
