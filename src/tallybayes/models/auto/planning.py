"""From a sample to AutoNB's plan."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.features import Categories, Pooled
from tallybayes.encoding.text.tokenizer import Tokenizer
from tallybayes.kernels.layout import as_scopes, single_scopes
from tallybayes.models.auto.candidates import ROOT
from tallybayes.models.auto.model import Chains, Weighted
from tallybayes.models.auto.search import NAIVE, Search
from tallybayes.models.auto.views import View, views_of
from tallybayes.models.auto.weights import Penalty
from tallybayes.models.calibration import Offsets
from tallybayes.models.likelihoods.trend import Trend
from tallybayes.models.naive import Likelihood
from tallybayes.models.settings import Settings
from tallybayes.models.text.tuning import ALPHA, Tuning, choose_ngrams
from tallybayes.scoring.scorers import Sum
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.sampling import N_FOLDS, deal_folds
from tallybayes.tables.table import Matrix, Name, compact

_MIN_ROWS = 12
_MAX_SEARCHED_COLUMNS = 80
_NORMAL = Penalty(0.3, 1.0)


def plan_auto(kinds: Mapping[Name, str], sample: Labelled, max_order: int) -> Weighted:
    n_classes = len(sample.classes)
    others: list[tuple[Likelihood, Array, Penalty]] = []
    for name in sorted(name for name, kind in kinds.items() if kind == "text"):
        tuning = Tuning(choose_ngrams(Tokenizer((name,)), sample), sample, ALPHA, every_row=True)
        others.append((tuning.model, tuning.scores, NAIVE))
    numbers = compact(sorted(name for name, kind in kinds.items() if kind == "binned"))
    normal = [Trend(numbers)] if numbers else []
    if len(sample.labels) < _MIN_ROWS or n_classes < 2:  # too few rows to leave one out: naive Bayes
        views = [view for view in views_of(kinds, sample) if view.is_main and view.feature.column not in numbers]
        tables = [_naive_tables(views)] if views else []
        parts: tuple[Likelihood, ...] = (*tables, *normal, *(likelihood for likelihood, *_ in others))
        return Weighted(parts, np.ones(len(parts)), Offsets(sample.classes, np.zeros(n_classes)))
    others += [(likelihood, _held_out_scores(likelihood, sample), _NORMAL) for likelihood in normal]
    search = Search(_narrowed(views_of(kinds, sample), sample), sample, len(others))
    terms = [search.add_scores(scores, penalty) for _, scores, penalty in others]
    weights = search.run(terms, max_order)
    weighted = [(other[0], weights[term]) for other, term in zip(others, terms, strict=True) if weights[term]]
    if weights[list(search.chains.links)].any():
        weighted.insert(0, (_tables(search, weights, sample.weights.mean()), 1.0))
    return Weighted(
        tuple(part for part, _ in weighted),
        np.array([own for _, own in weighted]),
        Offsets(sample.classes, search.weights.offsets),
    )


def _naive_tables(views: list[View]) -> Chains:
    ones = np.ones(len(views))
    return Chains(tuple(view.feature for view in views), single_scopes(len(views)), ones, 2 * ones, 0 * ones)


def _held_out_scores(likelihood: Trend, sample: Labelled) -> Array:
    """Each fold's scores from the tallies of the other folds."""
    numbers = np.ascontiguousarray(sample.table.numbers(likelihood.columns))
    data, folds = replace(sample, table=Matrix(numbers, likelihood.columns)), deal_folds(sample.labels)
    rows = [np.flatnonzero(folds == fold) for fold in range(N_FOLDS)]
    parts = list(map(data.take, rows))
    tallies, zeros = [likelihood.tally([part]) for part in parts], np.zeros(len(data.classes))
    scores = np.empty((len(folds), len(zeros)))
    for fold, part in enumerate(parts):
        term = likelihood.term(reduce(add, tallies[:fold] + tallies[fold + 1 :]), zeros, Settings())
        scores[rows[fold]] = Sum(zeros, [term]).scores(part.table)[:, : len(zeros)]
    return scores


def _narrowed(views: list[View], sample: Labelled) -> list[View]:
    """In a wide table, only the most promising columns get weights of their own and a place in interactions."""
    mains = [view for view in views if view.is_main]
    if len(mains) <= _MAX_SEARCHED_COLUMNS:
        return views
    search = Search(mains, sample)
    (promises,) = search.promises(np.array([ROOT]), np.arange(len(mains))[None])
    best = {mains[index].feature.column for index in np.argsort(-promises, kind="stable")[:_MAX_SEARCHED_COLUMNS]}
    return [
        view
        if view.feature.column in best
        else view._replace(radii=view.radii[-1:], stands_alone=False, is_linkable=False)
        for view in views
        if view.is_main or view.feature.column in best
    ]


def _tables(search: Search, weights: Array, row_weight: float) -> Chains:
    features = [view.feature for view in search.views]
    links = {term: link for term, link in search.chains.links.items() if weights[term]}
    scopes = [search.chains.scopes[term] for term in links]
    used = {index for scope in scopes for index in scope}
    pooled = {features[index].column for index in used if isinstance(features[index], Pooled)}
    used |= {index for index, each in enumerate(features) if isinstance(each, Categories) and each.column in pooled}
    places = {index: place for place, index in enumerate(sorted(used))}
    return Chains(
        tuple(features[index] for index in places),
        as_scopes([[places[index] for index in scope] for scope in scopes]),
        weights[list(links)],
        np.array([link.shrinkage * row_weight for link in links.values()]),
        np.array([link.radius for link in links.values()], float),
    )
