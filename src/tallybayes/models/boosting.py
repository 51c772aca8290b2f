"""AdaBoost (SAMME) over any model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from tallybayes.arrays import Array
from tallybayes.models.plan import Plan, scores_of, tally
from tallybayes.models.settings import Settings
from tallybayes.models.weighting import fit_weights
from tallybayes.scoring.scorers import Sum, Vote
from tallybayes.stored import stored
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.sampling import deal_folds
from tallybayes.tallies.tallies import Tallies

_MIN_ROWS = 50
_HELD_OUT_ROWS = 3000
_PATIENCE = 8


@stored("boosted_member")
class Member:
    plan: Plan
    settings: Settings
    tallies: Tallies
    weight: float

    def scorer(self) -> Sum:
        return self.plan.scorer(self.settings.weighted(self.tallies), self.settings)


@stored("boosted_plan")
class Boosted:
    """`vote_scale` times the weighted votes, plus `base_scale` times the first member's own scores.

    Each member was tallied under row weights of its own, so there is nothing to add later rows to.
    """

    members: tuple[Member, ...]
    vote_scale: float = 0.0
    base_scale: float = 1.0

    def tally(self, chunks: Sequence[Labelled]) -> tuple[Any, ...]:
        return ()

    def scorer(self, tallies: Tallies, settings: Settings) -> Sum:
        scorers = [member.scorer() for member in self.members]
        if len(scorers) == 1:
            return scorers[0]
        weights, zeros = np.array([member.weight for member in self.members]), np.zeros(len(tallies.classes))
        return Sum(zeros, [Sum(zeros, scorers[:1], self.base_scale), Vote(scorers, self.vote_scale * weights)])


def rounds(data: Labelled, plan: Callable[[Labelled], Plan], settings: Settings) -> Iterator[Member]:
    """Members in turn, until one is perfect or no better than chance. Weights keep their sum, as smoothing needs."""
    weights, n_classes, is_first = data.weights, len(data.classes), True
    while True:
        weighted = data.reweighted(weights)
        own_plan = plan(weighted)
        member = Member(own_plan, settings, tally(own_plan, weighted), 1.0)
        is_wrong = scores_of(member.scorer(), data).argmax(axis=1) != data.labels
        error = weights[is_wrong].sum() / weights.sum()
        if not 0 < error < 1 - 1 / n_classes - 1e-9:
            if is_first or error == 0:
                yield member
            return
        odds = (1 - error) / error * (n_classes - 1)
        yield replace(member, weight=float(np.log(odds)))
        raised = np.where(is_wrong, weights * odds, weights)
        weights, is_first = np.maximum(raised * (weights.sum() / raised.sum()), 1e-100), False


def boost(data: Labelled, plan: Callable[[Labelled], Plan], settings: Settings, max_rounds: int) -> Boosted:
    """As many rounds as help on held-out rows, which also set the two scales."""
    n_rounds, vote_scale, base_scale = 1, 0.0, 1.0
    if len(data.labels) >= _MIN_ROWS and max_rounds > 1:
        n_rounds, vote_scale, base_scale = _rehearse(data.planning_sample, plan, settings, max_rounds)
    members = tuple(islice(rounds(data, plan, settings), n_rounds))
    return Boosted(members, vote_scale / sum(member.weight for member in members), base_scale)


def _rehearse(
    data: Labelled, plan: Callable[[Labelled], Plan], settings: Settings, max_rounds: int
) -> tuple[int, float, float]:
    folds = deal_folds(data.labels)
    tests = [np.flatnonzero(folds == fold) for fold in range(min(5, -(-5 * _HELD_OUT_ROWS // len(folds))))]
    trials = [
        _staged(rounds(data.take(np.setdiff1d(np.arange(len(folds)), test)), plan, settings), data.take(test))
        for test in tests
    ]
    held = data.take(np.concatenate(tests))
    best, best_error, best_scales = 1, np.inf, (0.0, 1.0)
    for count, stages in enumerate(islice(zip(*trials, strict=True), max_rounds), 1):
        votes, base = (np.concatenate(each) for each in zip(*stages, strict=True))
        scales = (
            fit_weights(np.stack([votes, base]), held.labels, held.weights, with_offsets=False)[0]
            if count > 1
            else (0, 1)
        )
        error = held.weights[(scales[0] * votes + scales[1] * base).argmax(axis=1) != held.labels].sum()
        if error < best_error:
            # Noise alone gives small gains, so the base model keeps its place unless it is clearly beaten.
            best, best_error = count, error - (count == 1) * np.sqrt(error * held.weights.mean()) / 2
            best_scales = float(scales[0]), float(scales[1])
        if count - best >= _PATIENCE or best_error <= 0:
            break
    return best, *best_scales


def _staged(members: Iterator[Member], held: Labelled) -> Iterator[tuple[Array, Array]]:
    """After each round, the shares of the vote and the first member's scores. The last stage repeats for ever."""
    base, votes = None, None
    for member in members:
        scores = scores_of(member.scorer(), held)
        if base is None or votes is None:
            base, votes = scores, np.zeros_like(scores)
        votes[np.arange(len(votes)), scores.argmax(axis=1)] += member.weight
        stage = votes / votes.sum(axis=1, keepdims=True), base
        yield stage
    while True:
        yield stage
