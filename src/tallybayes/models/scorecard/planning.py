"""From a sample to a scorecard's plan: bin each column, then weigh the columns together on leave-one-out scores."""

from dataclasses import replace

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.interface import warn
from tallybayes.encoding.features import Categories
from tallybayes.models.auto.candidates import ROOT, CandidateScores, Extension
from tallybayes.models.auto.holdout import Holdout
from tallybayes.models.auto.hyperparameters import HYPER, Penalty
from tallybayes.models.auto.model import smoothed_prior
from tallybayes.models.auto.newton import NewtonSolver
from tallybayes.models.calibration import Offsets
from tallybayes.models.scorecard.binning import BinnedColumn, ScorecardRequest, bin_column, count_by_class
from tallybayes.models.scorecard.model import Scorecard, too_many_classes
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Matrix

_MAX_CANDIDATES = 100
_PENALTY = Penalty(0.0, 2.0, 0.6)  # related columns share their evidence, so a typical weight is below 1
_COLUMN_COST = 0.3  # in nats over all rows
_CUT_COST = 0.2  # more for each bin after the first, which was placed by the same rows
_N_FITS = 3


def plan_scorecard(request: ScorecardRequest, sample: Labelled) -> Scorecard:
    """Bin every column, weigh the most telling ones together, and keep those that earn a weight or were given."""
    if len(sample.classes) > 2 and any(request.monotone.values()):
        raise too_many_classes(sample.classes)
    class_counts = np.bincount(sample.labels, sample.weights)
    # About half a row of the rarest class, which is the usual correction for a bin that lacks it.
    shrinkage = float(np.clip(0.5 / smoothed_prior(class_counts, 0.5).min(), 2, 50))
    names = sorted(name for name, kind in request.kinds.items() if kind != "ignore")
    binned = sample.map_columns(lambda name: bin_column(name, request, sample), names)
    for doubt in filter(None, (each.doubt for each in binned)):
        warn(doubt)
    gains = [np.inf if each.is_given else _chi_square(each.bins, sample) for each in binned]
    is_tuned = len(sample.labels) >= HYPER.min_rows and len(sample.classes) > 1
    room = max(request.max_columns or _MAX_CANDIDATES, _MAX_CANDIDATES * is_tuned, gains.count(np.inf))
    best = np.sort(np.argsort(np.negative(gains), kind="stable")[:room])
    binned = [binned[index] for index in best if gains[index] > 0]
    weights, offsets = np.full(len(binned), max(len(binned), 1) ** -HYPER.naive_tempering), np.zeros(len(class_counts))
    if is_tuned and binned:
        weights, offsets = _fit_weights(binned, sample, shrinkage, request.max_columns)
    kept = [index for index, each in enumerate(binned) if weights[index] or each.is_given]
    return Scorecard(tuple(binned[i].column for i in kept), weights[kept], Offsets(sample.classes, offsets), shrinkage)


def _chi_square(bins: Array, sample: Labelled) -> float:
    """Return Pearson's chi-square statistic of bins and classes."""
    counts = count_by_class(bins, bins.max() + 1, sample)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return round(float(((counts - expected) ** 2 / np.maximum(expected, 1e-300)).sum()), 7)


def _fit_weights(
    binned: list[BinnedColumn], sample: Labelled, shrinkage: float, max_columns: int | None
) -> tuple[Array, Array]:
    """Fit the columns' weights and the classes' offsets. A column that the others can stand in for gets 0."""
    numbers = range(len(binned))
    coded = replace(sample, table=Matrix(np.stack([each.bins for each in binned], axis=1).astype(np.float64), numbers))
    holdout = Holdout.of(coded)
    candidates = CandidateScores(list(map(Categories, numbers)), coded, holdout, 0, len(binned))
    terms = candidates.add_chains([Extension(ROOT, number, shrinkage) for number in numbers])
    for number, each in enumerate(binned):
        if each.held_out is not None:
            counts = count_by_class(each.bins, each.column.n_bins, sample)
            terms[number] = candidates.add_scores(np.log(counts / candidates.prior + shrinkage)[each.held_out])
    solver = NewtonSolver(candidates, holdout)
    solver.penalise(terms, _PENALTY)
    for _ in range(_N_FITS):
        solver.refit(terms)
    is_free = np.array([not each.is_given for each in binned])
    room = np.inf if max_columns is None else max_columns - (~is_free).sum() + 0.5
    costs = np.array([_COLUMN_COST + _CUT_COST * (np.count_nonzero(np.bincount(each.bins)) - 1) for each in binned])
    live = solver.weights[terms] > 0
    solver.prune(terms[live], (costs * is_free)[live], (is_free / room)[live])
    return solver.weights[terms], solver.offsets
