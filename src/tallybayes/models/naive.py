"""Naive Bayes: the prior, times an independent likelihood for each group of columns."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from tallybayes.arithmetic import log
from tallybayes.arrays import Array
from tallybayes.models.settings import Settings
from tallybayes.scoring.scorers import Sum
from tallybayes.scoring.terms import Term
from tallybayes.stored import stored
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.tallies import Tallies


class Likelihood(Protocol):
    """P(some columns | class): the statistics to collect, and the formula that turns them into a term."""

    def tally(self, chunks: Sequence[Labelled]) -> Any: ...

    def term(self, tally: Any, class_counts: Array, settings: Settings) -> Term: ...


def term_of(likelihood: Any, tally: Any, tallies: Tallies, settings: Settings) -> Term:
    """One whose plan holds numbers for each class has a `term_for`, which also takes the labels."""
    if hasattr(likelihood, "term_for"):
        return likelihood.term_for(tallies.classes, tally, tallies.class_counts, settings)
    return likelihood.term(tally, tallies.class_counts, settings)


@stored("naive_plan")
class Naive:
    """The plan of a naive Bayes model. Without `learns_prior`, only a prior that the user gives counts."""

    likelihoods: tuple[Likelihood, ...]
    learns_prior: bool = True

    def tally(self, chunks: Sequence[Labelled]) -> tuple[Any, ...]:
        return tuple(likelihood.tally(chunks) for likelihood in self.likelihoods)

    def scorer(self, tallies: Tallies, settings: Settings) -> Sum:
        counts = tallies.class_counts
        has_prior = self.learns_prior or settings.class_prior is not None
        terms = [
            term_of(likelihood, tally, tallies, settings)
            for likelihood, tally in zip(self.likelihoods, tallies.parts, strict=True)
        ]
        prior = settings.prior(counts)
        return Sum(log(prior if has_prior else np.sign(prior)), terms)
