"""What every model is: parts to tally, and a formula from their tallies to a scorer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import iadd
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from tallybayes.base.arrays import Array, log
from tallybayes.base.interface import check_inherits, missing_hook
from tallybayes.encoding.features import AnyFeature, BaseFeature
from tallybayes.kernels.sums import sum_weights
from tallybayes.models.settings import Settings
from tallybayes.scoring.scorers import Sum
from tallybayes.scoring.terms import Term
from tallybayes.stored import record, stored
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name, Table
from tallybayes.tallies.counts import CodedTally
from tallybayes.tallies.tallies import Tallies, Tally


class Gone(NamedTuple):
    """The classes, and each column's categories, that only the unlearned rows had."""

    classes: list[object]
    levels: dict[Name, set[object]]


class Likelihood[T: Tally = Any](ABC):
    """A model of P(some columns | class): the statistics to collect, and the formula that makes them a term."""

    is_binary: ClassVar[bool] = False  # whether a row adds at most its own weight to each count
    can_grow: ClassVar[bool] = False  # whether a later plan can take over its counts

    @abstractmethod
    def tally(self, chunks: Sequence[Labelled]) -> T:
        """Collect the statistics of these rows."""

    @abstractmethod
    def term(self, tally: T, class_counts: Array, settings: Settings) -> Term:
        """Turn the statistics into a term."""

    def term_for(self, classes: Array, tally: T, class_counts: Array, settings: Settings) -> Term:
        """Derive the term for these labels. A likelihood that holds numbers by class overrides this, and `forget`."""
        return self.term(tally, class_counts, settings)

    def excerpt(self, tally: T, table: Table, settings: Settings, n_made: int) -> Tally:
        """Return a smaller tally that scores these few rows as the whole would, or else the whole.

        An excerpt stops being worthwhile once the `n_made` before it have cost as much as deriving the whole.
        """
        return tally

    def forget(self, gone: Gone, left: T, removed: T) -> Self:
        """Return a likelihood that names no class, category or word that only the `removed` rows had."""
        raise missing_hook(self, "forget", "unlearn rows")


@record
class CodedLikelihood[F: BaseFeature = AnyFeature, T: CodedTally = CodedTally](Likelihood[T]):
    """A likelihood whose tally holds tables over these `features`."""

    features: tuple[F, ...]

    def forget(self, gone: Gone, left: T, removed: T) -> Self:
        return replace(self, features=tuple(feature.drop_levels(gone.levels) for feature in self.features))


class Plan(ABC):
    """The decisions that are made before tallying. Tallies that were made under equal plans can be added."""

    n_unlabelled: int = 0  # how many documents without labels it was made from

    @abstractmethod
    def list_likelihoods(self) -> tuple[Likelihood, ...]:
        """Return the likelihood that counts each part of the tallies."""

    @abstractmethod
    def scorer(self, tallies: Tallies, settings: Settings) -> Sum:
        """Derive the tree of terms that scores rows."""

    def unscored_terms(self, tallies: Tallies, settings: Settings) -> list[Term]:
        """Derive the terms that the scorer leaves out, which are counted only to show drift."""
        return []

    def check_classes(self, classes: Array) -> None:  # noqa: B027 (most plans take any classes)
        """Raise a ValueError if the plan cannot score these classes."""

    def allows_excerpts(self, classes: Array) -> bool:
        """Say whether the scorer needs nothing from the tallies but the terms of its likelihoods."""
        return False

    @property
    def can_grow(self) -> bool:
        """Whether the plan can take on new terms without the rows that it was made from."""
        return any(first.can_grow for first in self.list_likelihoods()[:1])

    def forget(self, gone: Gone, likelihoods: tuple[Likelihood, ...]) -> Self:
        """Return a plan that no longer names what is gone, given `likelihoods` that have already forgotten it."""
        raise missing_hook(self, "forget", "unlearn rows")


def tally(plan: Plan, data: Labelled) -> Tallies:
    """Collect the statistics that a plan asks for from these rows, in threads."""
    check_inherits(plan, Plan)
    likelihoods = plan.list_likelihoods()

    def work(chunks: Sequence[Labelled]) -> tuple[Array, *tuple[Any, ...]]:
        class_counts = np.zeros(len(data.classes))
        for chunk in chunks:
            sum_weights(chunk.labels, chunk.weights, class_counts)
        parts = [likelihood.tally(chunks) for likelihood in likelihoods]
        for part in parts:
            check_inherits(part, Tally)
        return class_counts, *parts

    class_counts, *parts = (reduce(iadd, shares) for shares in zip(*data.map_chunk_runs(work), strict=True))
    return Tallies(data.classes, class_counts, tuple(parts))


def score_rows(scorer: Sum, data: Labelled, *, keeps_codes: bool = False) -> Array:
    """Return log scores, rows by classes. With `keeps_codes`, the rows keep what was read, for a later pass."""

    def work(chunks: Sequence[Labelled]) -> Array:
        scores = np.concatenate([scorer.scores(chunk.table)[:, : scorer.n_classes] for chunk in chunks])
        if not keeps_codes:
            for chunk in chunks:
                chunk.table.memo.clear()
        return scores

    return np.concatenate(data.map_chunk_runs(work))


@stored("naive_plan")
class Naive(Plan):
    """The plan of a naive Bayes model. Without `learns_prior`, only a prior that the user gives counts."""

    likelihoods: tuple[Likelihood, ...]
    learns_prior: bool = True

    def __post_init__(self) -> None:
        for likelihood in self.likelihoods:
            check_inherits(likelihood, Likelihood)

    def list_likelihoods(self) -> tuple[Likelihood, ...]:
        return self.likelihoods

    def allows_excerpts(self, classes: Array) -> bool:
        return True

    def forget(self, gone: Gone, likelihoods: tuple[Likelihood, ...]) -> Naive:
        return replace(self, likelihoods=likelihoods)

    def scorer(self, tallies: Tallies, settings: Settings) -> Sum:
        counts = tallies.class_counts
        has_prior = self.learns_prior or settings.class_prior is not None
        parts = zip(self.likelihoods, tallies.parts, strict=True)
        terms = [likelihood.term_for(tallies.classes, tally, counts, settings) for likelihood, tally in parts]
        prior = settings.prior(counts)
        return Sum(log(prior if has_prior else np.sign(prior)), terms)
