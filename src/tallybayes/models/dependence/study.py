"""The coded sample on which a structure is chosen, and exact leave-one-out scores on it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Feature, Pooled
from tallybayes.kernels.cells import add_lookups, add_own_lookups
from tallybayes.kernels.lanes import padded
from tallybayes.kernels.layout import Layout
from tallybayes.kernels.softmax import start_scores
from tallybayes.models.dependence.pairs import Pairs, check_pairs_fit, pair_scopes
from tallybayes.models.frequencies import Smoothing
from tallybayes.scoring import outputs
from tallybayes.scoring.metrics import CLIP
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.counts import Counts
from tallybayes.threads import map_in_threads

Item = TypeVar("Item")
Result = TypeVar("Result")


class Tables(NamedTuple):
    """Log-probabilities and their counts, cells by classes, for the tables with these scopes."""

    scopes: Array
    values: Array
    counts: Array


def n_nodes(features: Sequence[Feature]) -> int:
    """How many features take part. After them come the categories behind each pooled one."""
    return len(features) - sum(isinstance(feature, Pooled) for feature in features)


class Study:
    def __init__(self, features: Sequence[Feature], sample: Labelled, alpha: float | None) -> None:
        self.features, self.sample, self.alpha = tuple(features), sample, alpha
        self.n_nodes, self.n_classes = n_nodes(features), len(sample.classes)
        self.coder = Codes.seen_in(features, [sample.table])
        self.sizes = np.array(self.coder.sizes)
        self.labels, self.weights = sample.labels, sample.weights
        self.class_counts = np.bincount(self.labels, self.weights, self.n_classes)

    @cached_property
    def codes(self) -> Array:
        return self.coder.encode(self.sample.table)

    def count(self, scopes: Array) -> Counts:
        return Counts.of([(self.codes, self.labels, self.weights)], self.coder.levels, scopes, self.n_classes)

    def check_pairs_fit(self) -> None:
        check_pairs_fit(self.coder.sizes[: self.n_nodes], self.n_classes)

    @cached_property
    def pairs(self) -> Pairs:
        self.check_pairs_fit()
        scopes = pair_scopes(self.n_nodes)
        shares = self.each(lambda own: self.count(own).cells, np.array_split(scopes, min(8, len(scopes))))
        return Pairs(Counts(tuple(self.coder.levels), scopes, np.concatenate(shares)))

    def each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """`work` on each item, in threads if the sample is large."""
        return map_in_threads(work, items, self.sample.n_jobs if self.codes.size > 50_000 else 1)

    def prior_scores(self, smoothing: Smoothing) -> Array:
        scores = start_scores(padded(smoothing.log_prior(self.class_counts)), len(self.labels))
        own = smoothing._replace(left_out=1).log_prior(self.class_counts)
        scores[np.arange(len(scores)), self.labels] = own[self.labels]
        return scores

    def scores(self, derive: Callable[[Smoothing], Tables], smoothing: Smoothing) -> Array:
        """Each row's padded log scores from tables that lack it. Only its own class's estimates differ."""
        others, own = derive(smoothing), derive(smoothing._replace(left_out=1))
        layout = Layout(self.sizes, others.scopes)
        where = self.codes, layout.members, layout.strides, layout.offsets
        values, own_scores = padded(others.values), np.zeros(len(self.labels))
        scores = np.zeros((len(self.labels), values.shape[1]))
        add_lookups(*where, values, scores)
        add_own_lookups(*where, np.ascontiguousarray(own.values), self.labels, own_scores)
        scores.ravel()[self._own_cells(scores.shape[1])] = own_scores
        return scores

    def _own_cells(self, width: int) -> Array:
        return np.arange(0, len(self.labels) * width, width) + self.labels

    def truth(self, scores: Array) -> Array:
        """The probability that each row gives to its own class."""
        probabilities = np.empty((len(scores), self.n_classes))
        outputs.probabilities(scores, np.zeros(self.n_classes), probabilities)
        return probabilities.take(self._own_cells(self.n_classes))

    def log_loss(self, scores: Array) -> float:
        return float(-(self.weights * np.log(np.maximum(self.truth(scores), CLIP))).sum() / self.class_counts.sum())

    def squared_loss(self, scores: Array) -> float:
        return float(np.sqrt((self.weights * (1 - self.truth(scores)) ** 2).sum() / self.class_counts.sum()))
