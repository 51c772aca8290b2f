"""From a sample to AutoNB's plan.

1. Encode each column, and some projections of the numbers, in several ways (`encodings`, `directions`).
2. Get held-out scores for the terms that are not tables: a text model for each text column, and a Gaussian.
3. Search for chains of features, and weight all terms together (`search`).
4. Keep the terms that have weight. The plan holds no counts: those come from all rows.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.encoding.features import AnyFeature, Bins, Categories, Pooled, columns_of
from tallybayes.encoding.text.tokenizer import Tokenizer
from tallybayes.kernels.layout import as_scopes, single_scopes
from tallybayes.models.auto.candidates import ROOT, CandidateScores
from tallybayes.models.auto.directions import choose_directions
from tallybayes.models.auto.earlier import Conflict, EarlierRows
from tallybayes.models.auto.encodings import CandidateEncoding, candidate_encodings, projected_encodings
from tallybayes.models.auto.first_fit import compile_search_aside
from tallybayes.models.auto.holdout import Holdout, cross_validate
from tallybayes.models.auto.hyperparameters import HYPER, Penalty
from tallybayes.models.auto.model import Chains, Weighted
from tallybayes.models.auto.search import Room, Search
from tallybayes.models.calibration import Offsets
from tallybayes.models.likelihoods.categorical import Categorical
from tallybayes.models.likelihoods.gaussian import BoundedTrend, Trend
from tallybayes.models.plan import Likelihood, score_rows, tally
from tallybayes.models.settings import Settings
from tallybayes.models.text.tokens import choose_char_ngrams, choose_word_ngrams
from tallybayes.models.text.tuning import ALPHA, Tuning
from tallybayes.schema.kinds import is_named_as_code
from tallybayes.scoring.scorers import Sum
from tallybayes.tables.column import as_cells, value_numbers
from tallybayes.tables.folds import deal_folds, group_numbers, time_numbers
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Matrix, Name, compact
from tallybayes.tallies.sums import Moments

_TWO_WORDS = re.compile(r"[^\W\d_]{2}.*?\W.*?\w|[\u0e00-\u0eff\u3040-\u9fff]{3}")


class _ReadyMadeTerm(NamedTuple):
    """A term that is not a table, with its held-out scores of shape (n_rows, n_classes)."""

    likelihood: Likelihood | None  # None for the terms of an earlier plan, taken together
    scores: Array
    penalty: Penalty
    selection_penalty: float = 0.0


class AutoRequest(NamedTuple):
    """The user's options for AutoNB. The kinds of the `guessed` columns were not given, so others may be tried."""

    kinds: Mapping[Name, str]
    guessed: Collection[Name]
    max_order: int | None
    group: Name | None
    time: Name | None
    n_rounds: int
    earlier: EarlierRows | None = None

    @property
    def texts(self) -> list[Name]:
        return sorted(name for name, kind in self.kinds.items() if kind == "text")

    @property
    def numbers(self) -> list[Name]:
        return sorted(name for name, kind in self.kinds.items() if kind == "binned" and name != self.time)


def plan_auto(request: AutoRequest, sample: Labelled) -> Weighted:
    """Choose terms for the sample. Any earlier ones come first, and keep their weights in proportion."""
    if len(sample.labels) < HYPER.min_rows or len(sample.classes) < 2:
        plan, earlier_weight = _tempered_naive_bayes(request, sample), 0.0
    else:
        plan, earlier_weight = _search_plan(request, sample)
    if not (plan.weights.any() or (request.earlier and request.earlier.plan.weights.any())):
        # The search found nothing, but an empty plan could never learn from the rows to come.
        plan = _tempered_naive_bayes(request, sample)
        plan = replace(plan, weights=plan.weights * min(HYPER.rows_to_trust_no_term / len(sample.labels), 1))
    if request.earlier:
        plan = request.earlier.append_plan(plan, earlier_weight, sample)
    return replace(plan, late_lift=HYPER.late_lift)


def _search_plan(request: AutoRequest, sample: Labelled) -> tuple[Weighted, float]:
    """Run the search, and return the plan of the terms that it chooses and the weight of any earlier ones."""
    with compile_search_aside(sample.n_jobs, meanwhile=partial(_count_and_score, request, sample)):
        groups = group_numbers(sample.table, request.group)
        holdout = Holdout.of(sample, groups, time_numbers(sample.table, request.time))
        # Cuts and directions see the labels before any are held out, so a group must not weigh more than a row there.
        by_group = sample
        if groups is not None:
            by_group = replace(sample, given_weights=sample.weights / np.bincount(groups)[groups])
        encodings = candidate_encodings(request.kinds, by_group, request.guessed, request.time)
        conflict = request.earlier.find_conflict(sample) if request.earlier else Conflict()
        request = request._replace(kinds={**request.kinds, **dict.fromkeys(conflict.columns, "ignore")})
        ready_made = _ready_made_terms(request, sample, holdout.folds)
        if conflict.columns:
            encodings = list(map(conflict.restrict, encodings))
        encodings = _narrow_search(encodings, sample, holdout)
        if request.max_order is None and not conflict.columns:
            searched = {columns_of(encoding.feature)[0] for encoding in encodings if encoding.stands_alone}
            amounts = [name for name in request.numbers if name in searched and not is_named_as_code(name)]
            directions = choose_directions(amounts, by_group, holdout.folds)
            encodings += projected_encodings(directions, by_group)
    search = Search(encodings, sample, holdout, len(ready_made))
    terms = [search.add_scores(term.scores, term.penalty, term.selection_penalty) for term in ready_made]
    n_rows, n_classes = sample.drawn_from or (len(sample.labels), len(sample.classes))
    room = Room(HYPER.model_entries / n_classes, max(n_rows / len(sample.labels), 1))
    gaussian = terms[-1] if request.numbers else None
    weights = search.run(terms, gaussian, request.max_order or HYPER.max_order, request.n_rounds, room)
    pairs = zip(ready_made, weights[terms], strict=True)
    kept = [(part.likelihood, weight) for part, weight in pairs if weight and part.likelihood is not None]
    counted: list[AnyFeature] = []
    if weights[list(search.candidates.extensions)].any():
        kept.insert(0, (chains := _weighted_chains(search.candidates, weights), 1.0))
        counted = [chains.features[index] for index in np.unique(chains.scopes[chains.scopes >= 0])]
    # Columns that no table counts get one of weight 0, so that they can still show drift.
    mains = (encoding.feature for encoding in encodings if encoding.is_main and encoding.feature not in counted)
    if watched := tuple(feature for feature in mains if isinstance(feature, Bins | Categories)):
        kept.append((Categorical(watched), 0.0))
    offsets = Offsets(sample.classes, search.solver.offsets)
    plan = Weighted(tuple(part for part, _ in kept), np.array([weight for _, weight in kept]), offsets)
    return plan, float(weights[terms[0]]) if request.earlier else 0.0


def _ready_made_terms(request: AutoRequest, sample: Labelled, folds: Array) -> list[_ReadyMadeTerm]:
    """List the terms that are not tables. Any earlier plan comes first, and any Gaussian last."""
    earlier = request.earlier
    terms = [_ReadyMadeTerm(None, earlier.held_out_scores(sample, folds), earlier.penalty)] if earlier else []
    terms += [_text_term(name, sample, folds) for name in request.texts]
    for name in sorted(request.guessed):
        if request.kinds[name] == "categorical" and _may_be_text(sample, name):
            terms.append(_text_term(name, sample, folds)._replace(selection_penalty=HYPER.trial_penalty))
    if request.numbers:
        shrinkage = HYPER.gaussian_shrinkage if len(sample.labels) < HYPER.min_gaussian_rows else 0.0
        terms.append(_gaussian_term(Trend(compact(request.numbers), shrinkage=shrinkage), sample, folds))
    return terms


def _count_and_score(request: AutoRequest, sample: Labelled) -> None:
    """Tally and score a few rows, only to compile the kernels that a fit needs after its search."""
    kinds = {name: kind for name, kind in request.kinds.items() if kind != "text"}
    plan = _tempered_naive_bayes(request._replace(kinds=kinds), few := sample.sample(1000))
    score_rows(plan.scorer(tally(plan, few), Settings()), few)


def _tempered_naive_bayes(request: AutoRequest, sample: Labelled) -> Weighted:
    """Plan naive Bayes for too few rows to fit weights. The more columns, the less each counts, or noise adds up."""
    encodings = candidate_encodings(request.kinds, sample, request.guessed, request.time)
    texts = [_tune_text(name, sample, deal_folds(sample.labels)).model for name in request.texts]
    mains = [encoding for encoding in encodings if encoding.is_main]
    weight = max(len(mains) + len(texts), 1) ** -HYPER.naive_tempering
    features = tuple(encoding.feature for encoding in mains)
    shrinkages = np.full(len(mains), HYPER.naive_shrinkage)
    bandwidths = np.array([encoding.bandwidths[-1] for encoding in mains], float)
    chains = Chains(features, single_scopes(len(mains)), np.ones(len(mains)), shrinkages, bandwidths)
    likelihoods: tuple[Likelihood, ...] = (chains, *texts) if mains else tuple(texts)
    offsets = Offsets(sample.classes, np.zeros(len(sample.classes)))
    return Weighted(likelihoods, np.full(len(likelihoods), weight), offsets)


def _may_be_text(sample: Labelled, name: Name) -> bool:
    """Say whether a column's categories are names of several words, many too rare to speak for themselves."""
    if sample.table.types.get(name) != "string":
        return False
    cells = as_cells(sample.table.column(name))
    if len(cells.values) <= 2 * HYPER.pooled_levels:
        return False
    some = cells.values[:: len(cells.values) // 200 + 1]
    if 2 * sum(_TWO_WORDS.search(str(value)) is not None for value in some) <= len(some):
        return False
    counts = np.bincount(value_numbers(cells))
    return bool(counts[counts <= HYPER.rare_level_rows].sum() >= HYPER.min_rare_share * counts.sum())


def _tune_text(name: Name, sample: Labelled, folds: Array) -> Tuning:
    """Choose a text column's tokens, and tune the default text model on it."""
    return Tuning(choose_char_ngrams(choose_word_ngrams(Tokenizer((name,)), sample), sample), sample, ALPHA, folds)


def _text_term(name: Name, sample: Labelled, folds: Array) -> _ReadyMadeTerm:
    tuning = _tune_text(name, sample, folds)
    return _ReadyMadeTerm(tuning.model, tuning.scores, HYPER.naive_penalty)


def _gaussian_term(trend: Trend, sample: Labelled, folds: Array) -> _ReadyMadeTerm:
    """Make a Gaussian term over the numbers, and score each fold from the tallies of the other folds."""
    columns = trend.columns
    data = replace(sample, table=Matrix(np.ascontiguousarray(sample.table.numbers(columns)), columns))
    likelihood = BoundedTrend.from_sample(trend, data)
    zeros, counts = np.zeros(len(data.classes)), np.bincount(data.labels, data.weights)

    def score(part: Labelled, others: list[Moments]) -> Array:
        term = likelihood.term(reduce(add, others), counts, Settings())
        return Sum(zeros, [term]).scores(part.table)[:, : len(zeros)]

    scores = cross_validate(data, folds, lambda part: likelihood.tally([part]), score)
    return _ReadyMadeTerm(likelihood, scores, HYPER.gaussian_penalty)


def _narrow_search(encodings: list[CandidateEncoding], sample: Labelled, holdout: Holdout) -> list[CandidateEncoding]:
    """Leave only the most telling columns of a wide table with weights of their own and a place in interactions."""
    mains = [encoding for encoding in encodings if encoding.is_main]
    if len(mains) <= HYPER.max_searched_columns:
        return encodings
    (statistics,) = Search(mains, sample, holdout).score_statistics(np.array([ROOT]), np.arange(len(mains))[None])
    ranking = np.argsort(-statistics, kind="stable")
    best = {columns_of(mains[index].feature) for index in ranking[: HYPER.max_searched_columns]}
    kept = []
    for encoding in encodings:
        if columns_of(encoding.feature) in best:
            kept.append(encoding)
        elif encoding.is_main:  # it stays in the naive sum
            kept.append(encoding._replace(bandwidths=encoding.bandwidths[-1:], stands_alone=False, can_interact=False))
    return kept


def _weighted_chains(candidates: CandidateScores, weights: Array) -> Chains:
    """Return the likelihood of the chains that have weight, over just the features that they need."""
    features = candidates.features
    extensions = {term: extension for term, extension in candidates.extensions.items() if weights[term]}
    scopes = [candidates.scopes[term] for term in extensions]
    used = {index for scope in scopes for index in scope}
    # A pooled column keeps its plain categories, which tell a rare level from an unseen one.
    pooled = {feature.column for index in used if isinstance(feature := features[index], Pooled)}
    used |= {i for i, feature in enumerate(features) if isinstance(feature, Categories) and feature.column in pooled}
    places = {index: place for place, index in enumerate(sorted(used))}
    renumbered = as_scopes([[places[index] for index in scope] for scope in scopes])
    shrinkages = np.array([extension.shrinkage for extension in extensions.values()])
    bandwidths = np.array([extension.bandwidth for extension in extensions.values()], float)
    kept = tuple(features[index] for index in places)
    return Chains(kept, renumbered, weights[list(extensions)], shrinkages, bandwidths)
