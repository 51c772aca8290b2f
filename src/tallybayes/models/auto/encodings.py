"""The features that AutoNB may use: several encodings of each column, from coarse to fine."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.encoding.binning import Histogram, categorical_levels, pooled, round_steps, varying_cycles
from tallybayes.encoding.codes import Projector
from tallybayes.encoding.features import AnyFeature, Bins, Categories, Projected, name_of
from tallybayes.encoding.levels import are_periods
from tallybayes.encoding.ordinal import cuts_between_levels
from tallybayes.models.auto.directions import Direction
from tallybayes.models.auto.hyperparameters import HYPER
from tallybayes.tables.cell import has_long_numbers
from tallybayes.tables.column import as_cells, count_missing
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name


class CandidateEncoding(NamedTuple):
    """A feature, and the parts that it may play."""

    feature: AnyFeature
    bandwidths: tuple[float, ...] = (0,)  # a single term for each; 0 is no kernel smoothing
    is_main: bool = False  # its last single term stands for the column in the naive sum
    stands_alone: bool = True  # its single terms get weights of their own
    can_interact: bool = True
    can_lead: bool = True  # other features may follow it in a chain
    is_number: bool = False  # which the Gaussian term reads too
    is_on_trial: bool = False  # another reading of its column, which must clearly earn a weight before it interacts
    projection: int = -1  # the number of the one that it cuts, if any
    held_out: Array | None = None  # values of that projection, by which to judge it on the sample

    @property
    def selection_penalty(self) -> float:
        """Of its single terms, in standard errors."""
        if self.is_on_trial:
            return HYPER.trial_penalty
        return HYPER.projection_penalty if isinstance(self.feature, Projected) else HYPER.column_penalty

    @property
    def source(self) -> str:
        """The same for all encodings of one column or projection, of which a chain has one."""
        return f"{self.projection}" if isinstance(self.feature, Projected) else f":{name_of(self.feature)}"


def candidate_encodings(
    kinds: Mapping[Name, str], sample: Labelled, guessed: Collection[Name], time: Name | None
) -> list[CandidateEncoding]:
    """A column whose kind was `guessed` is also tried as categories, if its values repeat."""
    levels = categorical_levels(sample, kinds)

    def of_column(name: Name) -> list[CandidateEncoding]:
        if name == time:  # later rows are in none of its bins
            return _of_cycles(sample, name) if kinds[name] == "date" else []
        if kinds[name] == "text":
            return list(_of_text(sample, name)) if name in guessed else []
        if name in levels:
            return list(_of_categories(sample, name, levels[name]))
        if kinds[name] == "ordinal":
            return list(_of_ordinal(sample, name))
        if kinds[name] == "date":
            return [*_of_times(sample, name), *_of_cycles(sample, name)]
        return list(_of_numbers(sample, name, is_guessed=name in guessed))

    names = sorted(name for name, kind in kinds.items() if kind != "ignore")
    return list(chain.from_iterable(sample.for_each(of_column, names)))


def projected_encodings(directions: list[Direction], sample: Labelled) -> list[CandidateEncoding]:
    if not directions:
        return []
    projections = [direction.projection for direction in directions]
    sample = sample.sample(HYPER.projected_rows)
    # Rounded, so that no edge parts sums that differ only in their last digits, which other engines would not share.
    values = Projector(projections).values(sample.table).round(9)

    def of_projection(number: int) -> list[CandidateEncoding]:
        histogram = Histogram.of_numbers(sample, values[:, number])

        def cut(cuts: Array) -> CandidateEncoding:
            feature = Projected(projections[number], histogram.edges(cuts))
            return CandidateEncoding(feature, projection=number, held_out=directions[number].held_out)

        fine = histogram.quantile_cuts(HYPER.fine_bins)
        best = histogram.best_cut(histogram.quantile_cuts(8 * HYPER.fine_bins))
        coarse = _distinct([best, *map(histogram.quantile_cuts, HYPER.projected_bins)])
        smooth = cut(np.union1d(fine, best))._replace(bandwidths=(_bandwidth(fine),), can_interact=False)
        return [smooth, *(cut(cuts)._replace(stands_alone=False) for cuts in coarse)] if len(fine) else []

    return list(chain.from_iterable(sample.for_each(of_projection, range(len(projections)))))


def _has_gaps(sample: Labelled, name: Name) -> bool:
    return count_missing(sample.table.column(name)) >= HYPER.min_missing_rows


def _of_categories(sample: Labelled, name: Name, levels: list[object]) -> Iterator[CandidateEncoding]:
    has_gaps = _has_gaps(sample, name)
    yield CandidateEncoding(Categories(name, has_gaps), is_main=True, can_lead=not are_periods(levels))  # as for times
    if len(levels) > 2 * HYPER.pooled_levels:
        yield CandidateEncoding(pooled(sample, name, levels, HYPER.pooled_levels), stands_alone=False)


def _of_ordinal(sample: Labelled, name: Name) -> Iterator[CandidateEncoding]:
    histogram, has_gaps = Histogram.of(sample, name), _has_gaps(sample, name)
    if len(histogram.values) < 2:  # one bin would never tell later values apart
        yield CandidateEncoding(Categories(name, has_gaps), is_main=True)
        return
    cuts = cuts_between_levels(histogram.counts)
    yield CandidateEncoding(levels := Bins(name, histogram.edges(cuts), has_gaps), is_main=True)
    if len(cuts) + 1 >= HYPER.min_ordinal_levels:
        halves = Bins(name, histogram.edges(histogram.quantile_cuts(2)), has_gaps)
        yield CandidateEncoding(replace(levels), (HYPER.ordinal_bandwidth,), can_interact=False)
        yield CandidateEncoding(halves, stands_alone=False)


def _of_text(sample: Labelled, name: Name) -> Iterator[CandidateEncoding]:
    cells = as_cells(sample.table.column(name))
    texts = {value for value in cells.values if isinstance(value, str)}
    if 1.5 * len(texts) <= len(sample.labels) and sum(map(len, texts)) <= HYPER.max_name_length * len(texts):
        yield CandidateEncoding(Categories(name), is_on_trial=True)


def _of_numbers(sample: Labelled, name: Name, *, is_guessed: bool) -> Iterator[CandidateEncoding]:
    histogram, has_gaps = Histogram.of(sample, name), _has_gaps(sample, name)
    supervised = histogram.mdl_cuts()
    has_few_values = 2 < len(histogram.values) <= HYPER.fine_bins  # whose quantiles would give each value a bin
    fine = cuts_between_levels(histogram.counts) if has_few_values else histogram.quantile_cuts(HYPER.fine_bins)
    fine = np.union1d(fine, supervised)
    bandwidths = (0, _bandwidth(fine)) if len(fine) > 2 else (0,)
    can_interact = len(fine) <= HYPER.max_interacting_cuts
    bins = Bins(name, histogram.edges(fine), has_gaps)
    yield CandidateEncoding(bins, bandwidths, is_main=True, can_interact=can_interact, is_number=True)
    coarse = map(histogram.quantile_cuts, HYPER.coarse_bins)
    for cuts in _distinct([supervised, histogram.best_cut(supervised), *coarse]):
        if not (can_interact and np.array_equal(cuts, fine)):
            yield CandidateEncoding(Bins(name, histogram.edges(cuts), has_gaps), stands_alone=cuts is supervised)
    may_be_codes = (
        max(len(fine) + 1, HYPER.fine_bins) < len(histogram.values) <= len(sample.labels) / HYPER.min_rows_per_code
    )
    if is_guessed and may_be_codes and not has_long_numbers(histogram.values):
        yield CandidateEncoding(Categories(name, has_gaps), is_on_trial=True)


def _of_times(sample: Labelled, name: Name) -> Iterator[CandidateEncoding]:
    """Later times get a bin of their own, which gives no evidence until it has rows.

    Nothing follows such a bin in a chain: the evidence of the rest would go with it.
    """
    histogram, has_gaps = Histogram.of(sample, name), _has_gaps(sample, name)
    by_size = map(histogram.quantile_cuts, (HYPER.fine_bins, *HYPER.coarse_bins))
    for number, cuts in enumerate(_distinct([*by_size, histogram.mdl_cuts()]) or [np.zeros(0, int)]):
        edges = np.concatenate([histogram.edges(cuts), _round_end(histogram.values)])
        yield CandidateEncoding(Bins(name, edges, has_gaps), is_main=number == 0, can_lead=False)


def _round_end(times: Array) -> Array:
    """Return a round time just after the last of some sorted ones, if there are any, which is no row's own."""
    if not len(times):
        return times
    step = round_steps(np.array([np.ptp(times) / 256 or 1.0]))
    return (np.floor(times[-1:] / step + 0.5) + 0.5) * step + step / 1024


def _of_cycles(sample: Labelled, name: Name) -> list[CandidateEncoding]:
    """A month may be as new as a later time, so nothing follows it either."""
    cycles = varying_cycles(sample, name)
    return [CandidateEncoding(cycle, is_main=True, can_lead=cycle.cycle != "month") for cycle in cycles]


def _distinct(cuts: list[Array]) -> list[Array]:
    """The first of each that is not empty."""
    firsts: dict[tuple[int, ...], Array] = {}
    for each in filter(len, cuts):
        firsts.setdefault(tuple(each.tolist()), each)
    return list(firsts.values())


def _bandwidth(cuts: Array) -> float:
    return max(HYPER.bandwidth * (len(cuts) + 1) / HYPER.fine_bins, HYPER.min_bandwidth)
