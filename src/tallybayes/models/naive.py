"""Naive Bayes: the prior, times an independent likelihood for each group of columns."""

from dataclasses import replace

import numpy as np

from tallybayes.arithmetic import log
from tallybayes.arrays import Array
from tallybayes.interface import check_inherits
from tallybayes.models.plan import Gone, Likelihood, Plan
from tallybayes.models.settings import Settings
from tallybayes.scoring.scorers import Sum
from tallybayes.stored import stored
from tallybayes.tallies.tallies import Tallies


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
