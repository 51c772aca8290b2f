"""Plan new terms beside those of earlier rows, of which only counts are left."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.interface import warn
from tallybayes.encoding.features import Bins, Categories, columns_of
from tallybayes.models.auto.encodings import CandidateEncoding
from tallybayes.models.auto.holdout import cross_validate
from tallybayes.models.auto.hyperparameters import HYPER, Penalty
from tallybayes.models.auto.model import Chains, Weighted
from tallybayes.models.calibration import Offsets
from tallybayes.models.plan import CodedLikelihood, score_rows, tally
from tallybayes.models.settings import Settings
from tallybayes.scoring.scorers import Sum
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name
from tallybayes.tallies.tallies import Tallies


class Conflict(NamedTuple):
    """The `columns` that mean something else in the new rows, and the `gates` whose values tell old rows from new."""

    columns: frozenset[Name] = frozenset()
    gates: frozenset[Name] = frozenset()

    def restrict(self, encoding: CandidateEncoding) -> CandidateEncoding:
        """Let a conflicting column speak only after a gate, so that it says nothing of rows like the earlier ones."""
        name, is_plain = columns_of(encoding.feature)[0], isinstance(encoding.feature, Categories)
        encoding = encoding._replace(can_lead=is_plain and name in self.gates)
        return encoding._replace(is_main=False, stands_alone=False) if name in self.columns else encoding


class EarlierRows(NamedTuple):
    """The earlier rows, of which only a plan and its tallies are left. The tallies are in numbers of rows."""

    plan: Weighted
    tallies: Tallies

    @property
    def penalty(self) -> Penalty:
        """The prior on the earlier terms' weight. It stands in for their rows, which cannot be scored again."""
        return Penalty(0.0, HYPER.curvature_per_row * self.tallies.class_counts.sum(), 1.0)

    def held_out_scores(self, sample: Labelled, folds: Array) -> Array:
        """Score each fold by the earlier terms, once they have counted the other folds too."""

        def score(part: Labelled, others: list[Tallies]) -> Array:
            total = reduce(add, others, self.tallies)
            scorer = Sum(self.plan.offsets.of(total.classes), self.plan.scorer(total, Settings()).terms)
            return score_rows(scorer, part)[:, np.searchsorted(total.classes, sample.classes)]

        return cross_validate(sample, folds, partial(tally, self.plan), score)

    def append_plan(self, plan: Weighted, weight: float, sample: Labelled) -> Weighted:
        """Return the earlier plan followed by a new one. The earlier `weight` is raised to its share of the rows."""
        old, n_earlier = self.plan, self.tallies.class_counts.sum()
        weight = max(weight, n_earlier / (n_earlier + sample.weights.sum()))
        new = (replace(part, lacks_first_rows=True) if isinstance(part, Chains) else part for part in plan.likelihoods)
        classes = np.union1d(old.offsets.classes, plan.offsets.classes)
        offsets = Offsets(classes, weight * old.offsets.of(classes) + plan.offsets.of(classes))
        return Weighted((*old.likelihoods, *new), np.append(weight * old.weights, plan.weights), offsets)

    def find_conflict(self, sample: Labelled) -> Conflict:
        """Find the columns whose evidence in the sample would mislead on the earlier rows, as their counts show."""
        columns, gates = set(), set()
        for feature, first, later in self._paired_tables(sample):
            loss = _misleading_loss(first, later)
            if loss > max(HYPER.conflict_nats, HYPER.conflict_nats_per_row * first.sum()):
                columns.add(feature.column)
            elif isinstance(feature, Categories) and first[later.any(axis=1)].sum() < HYPER.gate_leak * first.sum():
                gates.add(feature.column)
        if columns and not gates - columns:
            warn(
                f"Column {min(columns, key=str)!r} means something else in the new rows than in the first ones. "
                "It gets no new terms, so that they are not overruled. To learn both, train again on all the rows."
            )
        return Conflict(frozenset(columns), frozenset(gates - columns))

    def _paired_tables(self, sample: Labelled) -> Iterator[tuple[Bins | Categories, Array, Array]]:
        """Yield each counted feature with its table of codes by classes, for the earlier rows and for the sample."""
        own, new = self.tallies, tally(self.plan, sample)
        first = own + new.scale_classes(np.zeros(len(new.classes)))  # so that both have all the classes and levels
        later = own.scale_classes(np.zeros(len(own.classes))) + new
        for likelihood, *parts in zip(self.plan.likelihoods, first.parts, later.parts, strict=True):
            for index, feature in enumerate(likelihood.features if isinstance(likelihood, CodedLikelihood) else ()):
                if isinstance(feature, Bins | Categories) and (table := parts[0].code_counts(index)) is not None:
                    yield feature, table[1:], parts[1].code_counts(index)[1:]


def _misleading_loss(first: Array, later: Array) -> float:
    """Say how many nats the `first` rows lose, against their prior, if the `later` table's evidence is believed."""
    is_shared = first.any(axis=0) & later.any(axis=0)
    if not is_shared.any():
        return 0.0
    first, later = first[:, is_shared], later[:, is_shared]
    prior = first.sum(axis=0) / first.sum()
    odds = prior * (later / (later.sum(axis=0) / later.sum()) + HYPER.shrinkage)
    return float(-(first * np.log(odds / odds.sum(axis=1, keepdims=True) / prior)).sum())
