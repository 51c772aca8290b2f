"""The features that AutoNB may use: several encodings of each column, from coarse to fine."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.encoding.binning import Histogram, cuts_between_levels, pool_rare_levels, round_steps, varying_cycles
from tallybayes.encoding.codes import Projector
from tallybayes.encoding.features import AnyFeature, Bins, Categories, Projected, name_of
from tallybayes.encoding.levels import are_periods, categorical_levels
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
        """The extra L1 penalty on its single terms, in standard errors."""
        if self.is_on_trial:
            return HYPER.trial_penalty
        return HYPER.projection_penalty if isinstance(self.feature, Projected) else HYPER.column_penalty

    @property
    def source(self) -> str:
        """A key that all encodings of one column or projection share. A chain has only one of them."""
        return f"{self.projection}" if isinstance(self.feature, Projected) else f":{name_of(self.feature)}"


def candidate_encodings(
    kinds: Mapping[Name, str], sample: Labelled, guessed: Collection[Name], time: Name | None
) -> list[CandidateEncoding]:
    """Return the encodings of every column. One whose kind was `guessed` may also be tried as categories."""
    levels = categorical_levels(sample, kinds)

    def encode_column(name: Name) -> list[CandidateEncoding]:
        if name == time:  # later rows are in none of its bins
            return _encode_cycles(sample, name) if kinds[name] == "date" else []
        if kinds[name] == "text":
            return list(_encode_text(sample, name)) if name in guessed else []
        if name in levels:
            return list(_encode_categories(sample, name, levels[name]))
        if kinds[name] == "ordinal":
            return list(_encode_ordinal(sample, name))
        if kinds[name] == "date":
            return [*_encode_times(sample, name), *_encode_cycles(sample, name)]
        return list(_encode_numbers(sample, name, is_guessed=name in guessed))

    names = sorted(name for name, kind in kinds.items() if kind != "ignore")
    return list(chain.from_iterable(sample.map_columns(encode_column, names)))


def projected_encodings(directions: list[Direction], sample: Labelled) -> list[CandidateEncoding]:
    """Return for each projection fine, smoothed bins that stand alone, and coarse ones for interactions."""
    if not directions:
        return []
    projections = [direction.projection for direction in directions]
    sample = sample.sample(HYPER.projected_rows)
    # Rounded, so that no edge parts sums that differ only in their last digits, which other engines would not share.
    values = Projector(projections).values(sample.table).round(9)

    def encode_projection(number: int) -> list[CandidateEncoding]:
        histogram = Histogram.of_numbers(sample, values[:, number])

        def cut(cuts: Array) -> CandidateEncoding:
            feature = Projected(projections[number], histogram.edges(cuts))
            return CandidateEncoding(feature, projection=number, held_out=directions[number].held_out)

        fine = histogram.quantile_cuts(HYPER.fine_bins)
        best = histogram.best_cut(histogram.quantile_cuts(8 * HYPER.fine_bins))
        coarse = _distinct_cuts([best, *map(histogram.quantile_cuts, HYPER.projected_bins)])
        smooth = cut(np.union1d(fine, best))._replace(bandwidths=(_bandwidth(fine),), can_interact=False)
        return [smooth, *(cut(cuts)._replace(stands_alone=False) for cuts in coarse)] if len(fine) else []

    return list(chain.from_iterable(sample.map_columns(encode_projection, range(len(projections)))))


def _has_gaps(sample: Labelled, name: Name) -> bool:
    """Say whether a column has enough missing cells for them to get a code of their own."""
    return count_missing(sample.table.column(name)) >= HYPER.min_missing_rows


def _encode_categories(sample: Labelled, name: Name, levels: list[object]) -> Iterator[CandidateEncoding]:
    """Yield a column's categories and, if they are many, a version with the rare ones pooled."""
    # Periods such as 2024-07 lead no chain, since later rows have new ones.
    yield CandidateEncoding(Categories(name, _has_gaps(sample, name)), is_main=True, can_lead=not are_periods(levels))
    if len(levels) > 2 * HYPER.pooled_levels:
        yield CandidateEncoding(pool_rare_levels(sample, name, levels, HYPER.pooled_levels), stands_alone=False)


def _encode_ordinal(sample: Labelled, name: Name) -> Iterator[CandidateEncoding]:
    """Yield a bin for each level and, if there are enough levels, a smoothed version and a split at the median."""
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


def _encode_text(sample: Labelled, name: Name) -> Iterator[CandidateEncoding]:
    """Yield a text column as categories, if its texts are short and repeat."""
    cells = as_cells(sample.table.column(name))
    texts = {value for value in cells.values if isinstance(value, str)}
    if 1.5 * len(texts) <= len(sample.labels) and sum(map(len, texts)) <= HYPER.max_name_length * len(texts):
        yield CandidateEncoding(Categories(name), is_on_trial=True)


def _encode_numbers(sample: Labelled, name: Name, *, is_guessed: bool) -> Iterator[CandidateEncoding]:
    """Yield a number's fine bins and several coarse ones, and its values as categories if they may be codes."""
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
    for cuts in _distinct_cuts([supervised, histogram.best_cut(supervised), *coarse]):
        if not (can_interact and np.array_equal(cuts, fine)):
            yield CandidateEncoding(Bins(name, histogram.edges(cuts), has_gaps), stands_alone=cuts is supervised)
    n_values = len(histogram.values)
    may_be_codes = max(len(fine) + 1, HYPER.fine_bins) < n_values <= len(sample.labels) / HYPER.min_rows_per_code
    if is_guessed and may_be_codes and not has_long_numbers(histogram.values):
        yield CandidateEncoding(Categories(name, has_gaps), is_on_trial=True)


def _encode_times(sample: Labelled, name: Name) -> Iterator[CandidateEncoding]:
    """Yield a date's bins at several widths, each with a last bin for later times.

    That bin gives no evidence until it has rows. Nothing follows it in a chain, since the evidence of the rest would go
    with it.
    """
    histogram, has_gaps = Histogram.of(sample, name), _has_gaps(sample, name)
    by_size = map(histogram.quantile_cuts, (HYPER.fine_bins, *HYPER.coarse_bins))
    for number, cuts in enumerate(_distinct_cuts([*by_size, histogram.mdl_cuts()]) or [np.zeros(0, int)]):
        edges = np.concatenate([histogram.edges(cuts), _round_end(histogram.values)])
        yield CandidateEncoding(Bins(name, edges, has_gaps), is_main=number == 0, can_lead=False)


def _round_end(times: Array) -> Array:
    """Return a round time just after the last of some sorted ones, if there are any, which is no row's own."""
    if not len(times):
        return times
    step = round_steps(np.array([np.ptp(times) / 256 or 1.0]))
    return (np.floor(times[-1:] / step + 0.5) + 0.5) * step + step / 1024


def _encode_cycles(sample: Labelled, name: Name) -> list[CandidateEncoding]:
    """Return a date's calendar cycles. A month may be as new as a later time, so nothing follows it in a chain."""
    cycles = varying_cycles(sample, name)
    return [CandidateEncoding(cycle, is_main=True, can_lead=cycle.cycle != "month") for cycle in cycles]


def _distinct_cuts(cuts: list[Array]) -> list[Array]:
    """Return the sets of cuts that are not empty, without repeats."""
    firsts: dict[tuple[int, ...], Array] = {}
    for each in filter(len, cuts):
        firsts.setdefault(tuple(each.tolist()), each)
    return list(firsts.values())


def _bandwidth(cuts: Array) -> float:
    """Return the kernel's bandwidth in bins, which grows with their number."""
    return max(HYPER.bandwidth * (len(cuts) + 1) / HYPER.fine_bins, HYPER.min_bandwidth)
