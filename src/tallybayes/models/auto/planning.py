"""From a sample to AutoNB's plan.

1. Encode each column in several ways (`encodings`).
2. Get held-out scores for the terms that are not tables: a text model for each text column, and a Gaussian.
3. Search for chains of features, and weight all terms together (`search`).
4. Keep the terms that have weight. The plan holds no counts: those come from all rows.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.features import Categories, Pooled
from tallybayes.encoding.text.tokenizer import Tokenizer
from tallybayes.kernels.layout import as_scopes, single_scopes
from tallybayes.models.auto.candidates import ROOT, CandidateScores
from tallybayes.models.auto.encodings import CandidateEncoding, candidate_encodings
from tallybayes.models.auto.hyperparameters import HYPER, Penalty
from tallybayes.models.auto.model import Chains, Weighted
from tallybayes.models.auto.search import Search
from tallybayes.models.calibration import Offsets
from tallybayes.models.likelihoods.trend import Trend
from tallybayes.models.naive import Likelihood
from tallybayes.models.settings import Settings
from tallybayes.models.text.tuning import ALPHA, Tuning, choose_ngrams
from tallybayes.scoring.scorers import Sum
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.sampling import N_FOLDS, deal_folds
from tallybayes.tables.table import Matrix, Name, compact


class _ReadyMade(NamedTuple):
    """A term that is not a table, with its held-out scores of shape (n_rows, n_classes)."""

    likelihood: Likelihood
    scores: Array
    penalty: Penalty


def plan_auto(kinds: Mapping[Name, str], sample: Labelled, max_order: int) -> Weighted:
    encodings = candidate_encodings(kinds, sample)
    ready_made = [_text_term(name, sample) for name in sorted(kinds) if kinds[name] == "text"]
    if len(sample.labels) < HYPER.min_rows or len(sample.classes) < 2:
        return _tempered_naive_bayes(encodings, [term.likelihood for term in ready_made], sample)
    if numbers := compact(sorted(name for name, kind in kinds.items() if kind == "binned")):
        shrinkage = HYPER.gaussian_shrinkage * sample.weights.mean() * (len(sample.labels) < HYPER.min_gaussian_rows)
        ready_made.append(_gaussian_term(Trend(numbers, shrinkage=float(shrinkage)), sample))

    search = Search(_narrowed(encodings, sample), sample, len(ready_made))
    terms = [search.add_scores(term.scores, term.penalty) for term in ready_made]
    weights = search.run(terms, max_order)
    kept = [(part.likelihood, weight) for part, weight in zip(ready_made, weights[terms], strict=True) if weight]
    if weights[list(search.candidates.extensions)].any():
        kept.insert(0, (_weighted_chains(search.candidates, weights, sample.weights.mean()), 1.0))
    return Weighted(
        tuple(likelihood for likelihood, _ in kept),
        np.array([weight for _, weight in kept]),
        Offsets(sample.classes, search.solver.offsets),
    )


def _tempered_naive_bayes(encodings: list[CandidateEncoding], texts: list[Likelihood], sample: Labelled) -> Weighted:
    """The plan for too few rows to fit weights: the more columns, the less each counts, or their noise adds up."""
    mains = [encoding for encoding in encodings if encoding.is_main]
    weight = max(len(mains) + len(texts), 1) ** -HYPER.naive_tempering
    chains = Chains(
        tuple(encoding.feature for encoding in mains),
        single_scopes(len(mains)),
        np.ones(len(mains)),
        np.full(len(mains), HYPER.naive_shrinkage * sample.weights.mean()),
        np.array([encoding.bandwidths[-1] for encoding in mains], float),
    )
    likelihoods: tuple[Likelihood, ...] = (chains, *texts) if mains else tuple(texts)
    return Weighted(
        likelihoods, np.full(len(likelihoods), weight), Offsets(sample.classes, np.zeros(len(sample.classes)))
    )


def _text_term(name: Name, sample: Labelled) -> _ReadyMade:
    tuning = Tuning(choose_ngrams(Tokenizer((name,)), sample), sample, ALPHA, every_row=True)
    return _ReadyMade(tuning.model, tuning.scores, HYPER.naive_penalty)


def _gaussian_term(likelihood: Trend, sample: Labelled) -> _ReadyMade:
    """Each fold's scores come from the tallies of the other folds."""
    columns = likelihood.columns
    data = replace(sample, table=Matrix(np.ascontiguousarray(sample.table.numbers(columns)), columns))
    folds = deal_folds(sample.labels)
    rows = [np.flatnonzero(folds == fold) for fold in range(N_FOLDS)]
    parts = list(map(data.take, rows))
    tallies = [likelihood.tally([part]) for part in parts]
    zeros = np.zeros(len(data.classes))
    scores = np.empty((len(folds), len(zeros)))
    for fold, part in enumerate(parts):
        term = likelihood.term(reduce(add, tallies[:fold] + tallies[fold + 1 :]), zeros, Settings())
        scores[rows[fold]] = Sum(zeros, [term]).scores(part.table)[:, : len(zeros)]
    return _ReadyMade(likelihood, scores, HYPER.gaussian_penalty)


def _narrowed(encodings: list[CandidateEncoding], sample: Labelled) -> list[CandidateEncoding]:
    """In a wide table, only the most telling columns get weights of their own and a place in interactions."""
    mains = [encoding for encoding in encodings if encoding.is_main]
    if len(mains) <= HYPER.max_searched_columns:
        return encodings
    (statistics,) = Search(mains, sample).score_statistics(np.array([ROOT]), np.arange(len(mains))[None])
    ranking = np.argsort(-statistics, kind="stable")
    best = {mains[index].feature.column for index in ranking[: HYPER.max_searched_columns]}
    return [
        encoding
        if encoding.feature.column in best
        else encoding._replace(bandwidths=encoding.bandwidths[-1:], stands_alone=False, can_interact=False)
        for encoding in encodings
        if encoding.is_main or encoding.feature.column in best
    ]


def _weighted_chains(candidates: CandidateScores, weights: Array, mean_row_weight: float) -> Chains:
    """The chains that have weight, over just the features that they need."""
    features = candidates.features
    extensions = {term: extension for term, extension in candidates.extensions.items() if weights[term]}
    scopes = [candidates.scopes[term] for term in extensions]
    used = {index for scope in scopes for index in scope}
    # A pooled column keeps its plain categories, which tell a rare level from an unseen one.
    pooled = {features[index].column for index in used if isinstance(features[index], Pooled)}
    used |= {i for i, feature in enumerate(features) if isinstance(feature, Categories) and feature.column in pooled}
    places = {index: place for place, index in enumerate(sorted(used))}
    return Chains(
        tuple(features[index] for index in places),
        as_scopes([[places[index] for index in scope] for scope in scopes]),
        weights[list(extensions)],
        np.array([extension.shrinkage * mean_row_weight for extension in extensions.values()]),
        np.array([extension.bandwidth for extension in extensions.values()], float),
    )
