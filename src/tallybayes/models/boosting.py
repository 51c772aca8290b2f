"""AdaBoost over any model, in the multi-class form SAMME (Zhu, Zou, Rosset and Hastie, 2009).

1. Fit the base model, give it a vote by its weighted error, raise the weights of its mistakes, and repeat.
2. Cross-validate that, all folds in step, and choose the number of rounds by the held-out error.
3. Fit the scales of the vote and of the base model's scores to the held-out log loss.
4. Run that many rounds on all rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.interface import watch
from tallybayes.models.plan import Likelihood, Plan, score_rows, tally
from tallybayes.models.settings import Settings
from tallybayes.models.weighting import fit_weights, mean_log_loss
from tallybayes.scoring.scorers import Sum, Vote
from tallybayes.stored import stored
from tallybayes.tables.folds import N_FOLDS, deal_folds
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.tallies import Tallies

_MIN_ROWS = 50  # fewer can neither choose the rounds nor show how wrong the base model may be
_HELD_OUT_ROWS = 3000  # folds beyond these add time and little precision
_MIN_TEMPERING_GAIN = 0.02  # in nats a row; less is not worth the vote's cost in prediction
_MIN_ROWS_UNTEMPERED = 500  # fewer may miss a base model's rare, large mistakes
_TIE_BREAKING_SCALE = 1e-9  # of the base model's scores: enough to rank the rows
_PATIENCE = 8  # rounds without a gain


@stored("boosted_member")
class Member:
    """One round's model, and the weight of its vote."""

    plan: Plan
    settings: Settings
    tallies: Tallies
    weight: float

    def scorer(self) -> Sum:
        return self.plan.scorer(self.settings.apply_class_weights(self.tallies), self.settings)


@stored("boosted_plan")
class Boosted(Plan):
    """An ensemble that scores `vote_scale` times its weighted votes, plus `base_scale` times its first member.

    Each member was tallied under row weights of its own, so there is nothing to add later rows to.
    """

    members: tuple[Member, ...]
    vote_scale: float = 0.0
    base_scale: float = 1.0

    def list_likelihoods(self) -> tuple[Likelihood, ...]:
        return ()

    def scorer(self, tallies: Tallies, settings: Settings) -> Sum:
        members = (replace(each, tallies=each.tallies.with_classes(tallies.classes)) for each in self.members)
        scorers = [member.scorer() for member in members]  # which know only the classes that have weight
        if len(scorers) == 1:
            return scorers[0]
        zeros = np.zeros(len(tallies.classes))
        weights = np.array([member.weight for member in self.members])
        return Sum(zeros, [Sum(zeros, scorers[:1], self.base_scale), Vote(scorers, self.vote_scale * weights)])


class BaseLearner(NamedTuple):
    """The model to boost. One that `keeps_plan` is planned in the first round, and later only counted again."""

    plan: Callable[[Labelled], Plan]
    settings: Settings
    keeps_plan: bool

    def scores(self, scorer: Sum, data: Labelled) -> Array:
        return score_rows(scorer, data, keeps_codes=self.keeps_plan)


class _Choice(NamedTuple):
    """A number of rounds, with the scales of the vote shares and of the base model's scores."""

    n_rounds: int = 1
    vote_scale: float = 0.0
    base_scale: float = 1.0


def run_rounds(data: Labelled, base: BaseLearner) -> Iterator[tuple[Member, Sum]]:
    """Yield each round's member with its scorer, until one is perfect or no better than chance.

    The row weights keep their sum, so that smoothing has the same strength in every round.
    """
    weights, n_classes = data.weights, len(data.classes)
    for number in count():
        weighted = data.with_weights(weights)
        if not (number and base.keeps_plan):
            plan = base.plan(weighted)
        member = Member(plan, base.settings, tally(plan, weighted), 1.0)
        is_wrong = base.scores(scorer := member.scorer(), data).argmax(axis=1) != data.labels
        error = weights[is_wrong].sum() / weights.sum()
        if not 0 < error < 1 - 1 / n_classes - 1e-9:
            if not number or error == 0:
                yield member, scorer
            return
        odds = (1 - error) / error * (n_classes - 1)
        yield replace(member, weight=float(np.log(odds))), scorer
        raised = np.where(is_wrong, weights * odds, weights)
        weights = np.maximum(raised * (weights.sum() / raised.sum()), 1e-100)


def boost(data: Labelled, base: BaseLearner, max_rounds: int) -> Boosted:
    """Boost the base model for as many rounds as help on held-out rows, which also set the two scales."""
    can_boost = max_rounds > 1 and len(data.classes) > 1
    choice = _cross_validate(data.planning_sample, base, max_rounds) if can_boost else _Choice()
    n_rounds, vote_scale, base_scale = choice
    members = tuple(member for member, _ in watch(islice(run_rounds(data, base), n_rounds), "Boosting", n_rounds))
    if len(members) == 1 and vote_scale:
        # A plan of one member is that member as it is, so a tempered one gets a second that has no vote.
        members += (replace(members[0], weight=0.0),)
    return Boosted(members, vote_scale / sum(member.weight for member in members), base_scale)


def _cross_validate(data: Labelled, base: BaseLearner, max_rounds: int) -> _Choice:
    """Choose the number of rounds by the held-out error, and fit its scales to the held-out log loss."""
    folds = deal_folds(data.labels)
    n_folds = min(N_FOLDS, len(folds), -(-N_FOLDS * _HELD_OUT_ROWS // len(folds)))
    tests = [np.flatnonzero(folds == fold) for fold in range(n_folds)]
    splits = ((data.take(np.flatnonzero(folds != fold)), data.take(test)) for fold, test in enumerate(tests))
    by_fold = [_staged_scores(base, train, test) for train, test in splits]
    held = data.take(np.concatenate(tests))
    weights = held.weights / held.weights.mean()
    stages = (np.concatenate(stage, axis=1) for stage in zip(*by_fold, strict=True))
    if len(folds) < _MIN_ROWS:
        (vote_scale,), _ = fit_weights(next(stages)[:1], held.labels, weights, with_offsets=False)
        return _Choice(1, float(vote_scale), _TIE_BREAKING_SCALE)

    best, best_error, scales = _Choice(), np.inf, None
    for n_rounds, stage in enumerate(watch(islice(stages, max_rounds), "Choosing the rounds", max_rounds), 1):
        scales, _ = fit_weights(stage, held.labels, weights, with_offsets=False, start=scales)
        (votes, first), (vote_scale, base_scale) = stage, scales
        scores = vote_scale * votes + base_scale * first
        error = weights[scores.argmax(axis=1) != held.labels].sum()
        if n_rounds == 1:
            gain = mean_log_loss(first, held.labels, weights) - mean_log_loss(scores, held.labels, weights)
            if gain > _MIN_TEMPERING_GAIN or len(folds) < _MIN_ROWS_UNTEMPERED:
                best = _Choice(1, float(vote_scale), float(base_scale))
            best_error = error - np.sqrt(error) / 2  # noise alone gives small gains
        elif error < best_error:
            best, best_error = _Choice(n_rounds, float(vote_scale), float(base_scale)), error
        if n_rounds - best.n_rounds >= _PATIENCE or best_error <= 0:
            break
    return best


def _staged_scores(base: BaseLearner, train: Labelled, held: Labelled) -> Iterator[Array]:
    """Yield the `held` rows' vote shares and the first member's scores after each round, as (2, n_rows, n_classes).

    Once boosting stops, the last stage repeats, so that all folds stay in step.
    """
    first, votes, total = None, np.zeros((len(held.labels), len(held.classes))), 0.0
    for member, scorer in run_rounds(train, base):
        scores = base.scores(scorer, held)
        first = scores if first is None else first
        votes[np.arange(len(votes)), scores.argmax(axis=1)] += member.weight
        total += member.weight
        stage = np.stack([votes / total, first])
        yield stage
    while True:
        yield stage
