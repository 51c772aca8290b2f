"""From a sample to a scorecard's plan: bin each column, then weigh the columns together on leave-one-out scores."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.binning import Histogram
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Categories
from tallybayes.kernels.lanes import padded
from tallybayes.models.auto.candidates import ROOT, CandidateScores, Extension
from tallybayes.models.auto.holdout import Holdout
from tallybayes.models.auto.hyperparameters import HYPER, Penalty
from tallybayes.models.auto.model import smoothed_prior
from tallybayes.models.auto.newton import NewtonSolver
from tallybayes.models.calibration import Offsets
from tallybayes.models.scorecard.binning import MONOTONE_COST, Limits, best_partition, partition_of_numbers
from tallybayes.models.scorecard.model import Groups, Intervals, Scorecard, too_many_classes
from tallybayes.tables.cell import to_exact_number, to_text
from tallybayes.tables.folds import N_FOLDS, deal_folds
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Matrix, Name

_FINE_BINS = 32
_FEW_LEVELS = 16
_MAX_LEVELS = 4000  # the rarer ones stay together
_LEVEL_SHRINKAGE = 10.0
_MIN_LEVEL_ROWS = 5  # a level with fewer has no rate of its own to be sorted by
_MAX_CANDIDATES = 100
_PENALTY = Penalty(0.0, 2.0, 0.6)  # related columns share their evidence, so a typical weight is below 1
_COLUMN_COST = 0.3  # in nats over all rows
_N_FITS = 3
_EDGE_DIGITS = 12


class Request(NamedTuple):
    """What the user asks for. An entry of `bins` is the most bins, or their edges, or groups of values."""

    kinds: Mapping[Name, str]
    monotone: Mapping[Name, int]
    bins: Mapping[Name, Any]
    special_codes: Mapping[Name, Array]
    max_bins: int
    min_bin_share: float
    max_columns: int | None


class _Binned(NamedTuple):
    column: Intervals | Groups
    bins: Array  # of the sample's rows
    held_out: Array | None  # the same, where those have seen too much of the labels
    is_given: bool


def plan_scorecard(request: Request, sample: Labelled) -> Scorecard:
    if len(sample.classes) > 2 and any(request.monotone.values()):
        raise too_many_classes(sample.classes)
    class_counts = np.bincount(sample.labels, sample.weights)
    # About half a row of the rarest class, which is the usual correction for a bin that lacks it.
    shrinkage = float(np.clip(0.5 / smoothed_prior(class_counts, 0.5).min(), 2, 50))
    names = sorted(name for name, kind in request.kinds.items() if kind != "ignore")
    binned = sample.for_each(lambda name: _binned(name, request, sample), names)
    gains = [np.inf if each.is_given else _gain(each.bins, sample) for each in binned]
    is_tuned = len(sample.labels) >= HYPER.min_rows and len(sample.classes) > 1
    room = max(request.max_columns or _MAX_CANDIDATES, _MAX_CANDIDATES * is_tuned, gains.count(np.inf))
    binned = [
        binned[index] for index in np.sort(np.argsort(np.negative(gains), kind="stable")[:room]) if gains[index] > 0
    ]
    weights, offsets = np.full(len(binned), max(len(binned), 1) ** -HYPER.naive_tempering), np.zeros(len(class_counts))
    if is_tuned and binned:
        weights, offsets = _weights(binned, sample, shrinkage, request.max_columns)
    kept = [index for index, each in enumerate(binned) if weights[index] or each.is_given]
    return Scorecard(tuple(binned[i].column for i in kept), weights[kept], Offsets(sample.classes, offsets), shrinkage)


def _binned(name: Name, request: Request, sample: Labelled) -> _Binned:
    given = request.bins.get(name, request.max_bins)
    limits = Limits(given, request.min_bin_share * sample.weights.sum()) if isinstance(given, int) else None
    column: Intervals | Groups
    held_out = None
    if request.kinds[name] == "categorical":
        coder = Codes.seen_in([Categories(name, True)], [sample.table])
        codes, levels = coder.encode(sample.table)[0], coder.levels[0]
        assert isinstance(levels, list)
        if limits is None:
            spell = to_text if sample.table.types.get(name) == "string" else to_exact_number
            column = Groups(name, [list(map(spell, group)) for group in given], len(given))
        else:
            column, held_out = _groups(name, levels[:-1], codes, sample, limits)
    else:
        special, sign = request.special_codes.get(name, np.zeros(0)), request.monotone.get(name, 0)
        edges = given if limits is None else _edges(Histogram.of(sample, name), special, limits, sign)
        column = Intervals(name, edges, special, sign)
        coder = Codes.seen_in([column.feature], [sample.table])
        codes = coder.encode(sample.table)[0]
    return _Binned(column, column.bins_of_codes(coder.levels[0])[codes], held_out, limits is None)


def _edges(histogram: Histogram, special: Array, limits: Limits, sign: int) -> Array:
    is_ordinary = ~np.isin(histogram.values, special)
    values, counts = histogram = Histogram(histogram.values[is_ordinary], histogram.counts[is_ordinary])
    if len(values) < 2:
        return np.zeros(0)
    cuts = histogram.quantile_cuts(_FINE_BINS)
    cuts = cuts[np.array(partition_of_numbers(np.add.reduceat(counts, [0, *cuts + 1]), limits, sign).starts, int) - 1]
    exact = histogram.edges(cuts)
    short = np.array([float(f"{edge:.{_EDGE_DIGITS}g}") for edge in exact.tolist()])  # for people to read
    return np.where((values[cuts] < short) & (short < values[cuts + 1]), short, exact)


def _groups(
    name: Name, levels: list[Any], codes: Array, sample: Labelled, limits: Limits
) -> tuple[Groups, Array | None]:
    """Levels are sorted by their rates, and then binned as numbers are. The rare ones go as one.

    Many levels fit their own rows well by chance. So with them comes each row's bin as the other folds would sort it.
    """
    rows = np.bincount(codes, sample.weights, len(levels) + 2)[1:-1].round(7)
    common = np.argsort(-rows, kind="stable")[:_MAX_LEVELS]
    common = common[(rows[common] >= min(_MIN_LEVEL_ROWS, limits.min_rows)) | (len(levels) <= 2)]
    if not len(common):
        return Groups(name, [], 0), None
    places = np.full(len(levels) + 2, len(common))  # of each code. After the rare levels come missing cells
    places[common + 1], places[-1] = np.arange(len(common)), len(common) + 1
    places = places[codes]
    counts = _by_class(places, len(common) + 2, sample)[: len(common) + (len(common) < len(levels))]
    prior = counts.sum(axis=0) / counts.sum()

    def leanings(counts: Array) -> Array:
        return (counts + _LEVEL_SHRINKAGE * prior) / (counts.sum(axis=-1, keepdims=True) + _LEVEL_SHRINKAGE) - prior

    spread = np.einsum("l,la,lb->ab", counts.sum(axis=1), leanings(counts), leanings(counts))
    direction = np.linalg.eigh(spread)[1][:, -1]  # in which the levels differ most
    direction *= np.sign(direction[-1] or 1)
    keys = (leanings(counts) @ direction).round(9)
    order = np.argsort(keys, kind="stable")
    fine = np.append(0, Histogram(keys[order], counts[order]).quantile_cuts(_FINE_BINS) + 1)
    starts = fine[best_partition(np.add.reduceat(counts[order], fine), limits, 0, MONOTONE_COST).starts]
    parts = np.split(order, starts)
    groups = [sorted(levels[index] for index in common[part[part < len(common)]].tolist()) for part in parts]
    column = Groups(name, groups, next((place for place, part in enumerate(parts) if len(common) in part), len(parts)))
    if len(counts) <= _FEW_LEVELS:
        return column, None
    folds, size = deal_folds(sample.labels), len(common) + 2
    by_fold = _by_class(folds * size + places, N_FOLDS * size, sample).reshape(N_FOLDS, size, -1)
    held_out = np.searchsorted(
        keys[order][starts], (leanings(by_fold.sum(axis=0) - by_fold) @ direction).round(9), "right"
    )
    held_out[:, -1] = column.n_bins - 2
    return column, held_out[folds, places]


def _by_class(codes: Array, size: int, sample: Labelled) -> Array:
    n_classes = len(sample.classes)
    return np.bincount(codes * np.int64(n_classes) + sample.labels, sample.weights, size * n_classes).reshape(size, -1)


def _gain(bins: Array, sample: Labelled) -> float:
    """The chi-square statistic of bins and classes."""
    counts = _by_class(bins, bins.max() + 1, sample)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return round(float(((counts - expected) ** 2 / np.maximum(expected, 1e-300)).sum()), 7)


def _weights(binned: list[_Binned], sample: Labelled, shrinkage: float, max_columns: int | None) -> tuple[Array, Array]:
    """Each column's weight, which is 0 for those that the others can stand in for; and the classes' offsets."""
    numbers = range(len(binned))
    coded = replace(sample, table=Matrix(np.stack([each.bins for each in binned], axis=1).astype(np.float64), numbers))
    holdout = Holdout.of(coded)
    candidates = CandidateScores(list(map(Categories, numbers)), coded, holdout, 0, len(binned))
    terms = candidates.add_chains([Extension(ROOT, number, shrinkage) for number in numbers])
    for number, each in enumerate(binned):
        if each.held_out is not None:
            counts = _by_class(each.bins, each.column.n_bins, sample)
            terms[number] = candidates.add_scores(np.log(counts / candidates.prior + shrinkage)[each.held_out])
    start = padded(np.log(candidates.prior)[None])[holdout.blocks]
    solver = NewtonSolver(candidates.passes, holdout.judged, start, candidates.max_terms, HYPER.offset_penalty)
    solver.penalise(terms, _PENALTY)
    for _ in range(_N_FITS):
        solver.refit(terms)
    is_free = np.array([not each.is_given for each in binned])
    room = np.inf if max_columns is None else max_columns - (~is_free).sum() + 0.5
    live = solver.weights[terms] > 0
    solver.prune(terms[live], (_COLUMN_COST * is_free)[live], (is_free / room)[live])
    return solver.weights[terms], solver.offsets
