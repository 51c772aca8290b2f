"""The plan of ScorecardNB, and its formula.

A column's bins are numbered: the ordinary ones, any special ones, then missing cells, and last unseen values. Counts
are kept by code, so a category that comes later joins the bin for the rest.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array, log
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Bins, Categories, Pooled
from tallybayes.models.auto.model import smoothed_prior
from tallybayes.models.calibration import Offsets
from tallybayes.models.likelihoods.categorical import Categorical
from tallybayes.models.plan import Gone, Likelihood, Plan
from tallybayes.models.settings import Settings
from tallybayes.scoring.scorers import Sum
from tallybayes.scoring.terms import Lookup
from tallybayes.stored import stored
from tallybayes.tables.table import Name
from tallybayes.tallies.tallies import Tallies


@stored("card_intervals")
class Intervals:
    """A bin up to each of the `edges` and one past them, and a bin for each `special` value.

    With a `sign` of 1, the second class's rate never falls from one interval to the next; with -1 it never rises.
    """

    column: Name
    edges: Array
    special: Array
    sign: int = 0

    @property
    def n_bins(self) -> int:
        return len(self.edges) + len(self.special) + 3

    @cached_property
    def feature(self) -> Bins:
        """The feature to count, in which a special value is an interval that holds nothing else."""
        just_below = np.minimum(np.nextafter(self.special, -np.inf), self.special - 1e-90)
        return Bins(self.column, np.unique(np.concatenate([self.edges, self.special, just_below])), True)

    def bins_of_codes(self, levels: Any) -> Array:
        """Return the bin of each of the feature's codes."""
        tops = np.append(self.feature.edges, np.inf)
        bins = np.searchsorted(self.edges, tops)
        bins[np.searchsorted(tops, self.special)] = len(self.edges) + 1 + np.arange(len(self.special))
        return np.array([self.n_bins - 1, *bins, self.n_bins - 2])


@stored("card_groups")
class ValueGroups:
    """A bin for each of some `groups` of values. The others go to bin `rest`, which may be one past those."""

    column: Name
    groups: list[list[Any]]
    rest: int
    sign = 0

    @property
    def n_bins(self) -> int:
        return max(len(self.groups), self.rest + 1) + 2

    @cached_property
    def feature(self) -> Categories:
        return Categories(self.column, True)

    def drop_levels(self, levels: Mapping[Name, set[object]]) -> ValueGroups:
        """Return bins that name none of these categories, which are given by column."""
        return replace(self, groups=Pooled(self.column, self.groups).drop_levels(levels).groups)

    def bins_of_codes(self, levels: Any) -> Array:
        """Return the bin of each of the feature's codes, given the `levels` that they stand for."""
        bins = {value: place for place, group in enumerate(self.groups) for value in group} | {None: self.n_bins - 2}
        return np.array([self.n_bins - 1, *(bins.get(level, self.rest) for level in levels)])


class BinEvidence(NamedTuple):
    """What the bins of one column have counted, and what they say about the classes."""

    bins: Array  # (n_codes,): the bin of each code
    counts: Array  # (n_bins, n_classes)
    evidence: Array  # (n_bins, n_classes), before the column's weight


@stored("scorecard_plan")
class Scorecard(Plan):
    """A plan that scores log P(c) + offset(c) + the sum over columns of weight * log(P(c | bin) / P(c))."""

    columns: tuple[Intervals | ValueGroups, ...]
    weights: Array
    offsets: Offsets
    shrinkage: float  # a pseudo-count in each bin, spread as the classes are
    prior_count: float = 0.5

    def check_classes(self, classes: Array) -> None:
        if len(classes) > 2 and any(column.sign for column in self.columns):
            raise too_many_classes(classes)

    def list_likelihoods(self) -> tuple[Likelihood, ...]:
        return (Categorical(tuple(column.feature for column in self.columns)),) if self.columns else ()

    def forget(self, gone: Gone, likelihoods: tuple[Likelihood, ...]) -> Scorecard:
        return replace(self.drop_levels(gone.levels), offsets=self.offsets.drop_classes(gone.classes))

    def drop_levels(self, levels: Mapping[Name, set[object]]) -> Scorecard:
        """Take these categories, which are given by column, out of the bins."""
        columns = (each.drop_levels(levels) if isinstance(each, ValueGroups) else each for each in self.columns)
        return replace(self, columns=tuple(columns))

    def bin_evidence(self, tallies: Tallies, index: int) -> BinEvidence:
        """Count one column's bins, and derive their evidence.

        Isotonic regression keeps the rates of a monotone column in order, whatever rows have been added.
        """
        column, (tally,) = self.columns[index], tallies.parts
        bins, counts = column.bins_of_codes(tally.levels[index]), np.zeros((column.n_bins, len(tallies.classes)))
        np.add.at(counts, bins, tally.table(index))
        prior = smoothed_prior(tallies.class_counts, self.prior_count)
        rows = counts.sum(axis=1, keepdims=True) + self.shrinkage
        shares = (counts + self.shrinkage * prior) / rows
        if isinstance(column, Intervals) and column.sign and len(prior) == 2:
            from scipy.optimize import isotonic_regression  # slow to import

            ordinary = slice(len(column.edges) + 1)
            rates = isotonic_regression(shares[ordinary, 1], weights=rows[ordinary, 0], increasing=column.sign > 0).x
            shares[ordinary] = np.stack([1 - rates, rates], axis=1)
        return BinEvidence(bins, counts, np.log(shares / prior))

    def scorer(self, tallies: Tallies, settings: Settings) -> Sum:
        intercept = log(settings.prior(tallies.class_counts)) + self.offsets.of(tallies.classes)
        if not self.columns:
            return Sum(intercept, [])
        (tally,), values = tallies.parts, []
        for index, weight in enumerate(self.weights):
            bins, _, evidence = self.bin_evidence(tallies, index)
            values.append(weight * evidence[bins])
        coder = Codes([column.feature for column in self.columns], tally.levels)
        return Sum(intercept, [Lookup(coder, tally.layout, np.concatenate(values), tally.cells)])


def too_many_classes(classes: Array) -> ValueError:
    """Make the error for a monotone sign with more than two classes."""
    return ValueError(f"A monotone sign needs two classes, but there are {len(classes)}: {classes[:10].tolist()}.")
