"""Plan new terms beside those of earlier rows, of which only counts are left."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.interface import warn
from tallybayes.encoding.features import Bins, Categories, columns_of
from tallybayes.models.auto.encodings import CandidateEncoding
from tallybayes.models.auto.hyperparameters import HYPER, Penalty
from tallybayes.models.auto.model import Chains, Weighted
from tallybayes.models.calibration import Offsets
from tallybayes.models.plan import CodedLikelihood, scores_of, tally
from tallybayes.models.settings import Settings
from tallybayes.scoring.scorers import Sum
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name
from tallybayes.tallies.tallies import Tallies


class Conflict(NamedTuple):
    """The `columns` that mean something else in the new rows, and the `gates` whose values tell old rows from new."""

    columns: frozenset[Name] = frozenset()
    gates: frozenset[Name] = frozenset()

    def restricted(self, encodings: list[CandidateEncoding]) -> list[CandidateEncoding]:
        """Let those columns speak only after a gate, so that they say nothing of rows like the earlier ones."""
        if not self.columns:
            return encodings

        def limited(encoding: CandidateEncoding) -> CandidateEncoding:
            (name, *_), is_plain = columns_of(encoding.feature), isinstance(encoding.feature, Categories)
            encoding = encoding._replace(can_lead=is_plain and name in self.gates)
            return encoding._replace(is_main=False, stands_alone=False) if name in self.columns else encoding

        return list(map(limited, encodings))


class Earlier(NamedTuple):
    """The plan of rows that are only counts, and those counts, as numbers of rows."""

    plan: Weighted
    tallies: Tallies

    @property
    def penalty(self) -> Penalty:
        """The earlier rows cannot be scored again, so this prior on their terms' weight stands in for them."""
        return Penalty(0.0, HYPER.curvature_per_row * self.tallies.class_counts.sum(), 1.0)

    def held_out_scores(self, sample: Labelled, folds: Array) -> Array:
        """Score each fold by the earlier terms, once they have counted the other folds too."""
        plan, rows = self.plan, [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
        parts = list(map(sample.take, rows))
        tallies = [tally(plan, part) for part in parts]
        scores = np.empty((len(folds), len(sample.classes)))
        for fold, part in enumerate(parts):
            others = reduce(add, tallies[:fold] + tallies[fold + 1 :], self.tallies)
            scorer = Sum(plan.offsets.of(others.classes), plan.scorer(others, Settings()).terms)
            scores[rows[fold]] = scores_of(scorer, part)[:, np.searchsorted(others.classes, sample.classes)]
        return scores

    def followed_by(self, plan: Weighted, weight: float, sample: Labelled) -> Weighted:
        """Put a new plan after this one, which gets a `weight` of at least its share of the rows."""
        old, n_earlier = self.plan, self.tallies.class_counts.sum()
        weight = max(weight, n_earlier / (n_earlier + sample.weights.sum()))
        new = (replace(part, lacks_first_rows=True) if isinstance(part, Chains) else part for part in plan.likelihoods)
        classes = np.union1d(old.offsets.classes, plan.offsets.classes)
        offsets = Offsets(classes, weight * old.offsets.of(classes) + plan.offsets.of(classes))
        return Weighted((*old.likelihoods, *new), np.append(weight * old.weights, plan.weights), offsets)

    def conflict_with(self, sample: Labelled) -> Conflict:
        """Find the columns whose evidence in the sample would mislead on the earlier rows, as their counts show."""
        columns, gates = set(), set()
        for feature, first, later in self._tables_beside(sample):
            loss = _loss_on(first, later)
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

    def _tables_beside(self, sample: Labelled) -> Iterator[tuple[Bins | Categories, Array, Array]]:
        """Give each counted column's table of codes by classes, for the earlier rows and for the sample."""
        own, new = self.tallies, tally(self.plan, sample)
        first = own + new.weighted(np.zeros(len(new.classes)))  # so that both have all the classes and levels
        later = own.weighted(np.zeros(len(own.classes))) + new
        for likelihood, *parts in zip(self.plan.likelihoods, first.parts, later.parts, strict=True):
            for index, feature in enumerate(likelihood.features if isinstance(likelihood, CodedLikelihood) else ()):
                if isinstance(feature, Bins | Categories) and (table := parts[0].code_counts(index)) is not None:
                    yield feature, table[1:], parts[1].code_counts(index)[1:]


def _loss_on(first: Array, later: Array) -> float:
    """Say how many nats the `first` rows lose, against their prior, if the `later` table's evidence is believed."""
    is_shared = first.any(axis=0) & later.any(axis=0)
    if not is_shared.any():
        return 0.0
    first, later = first[:, is_shared], later[:, is_shared]
    prior = first.sum(axis=0) / first.sum()
    odds = prior * (later / (later.sum(axis=0) / later.sum()) + HYPER.shrinkage)
    return float(-(first * np.log(odds / odds.sum(axis=1, keepdims=True) / prior)).sum())
