"""Exact leave-one-out cross-validation of candidate structures, without refitting.

Leaving a row out takes 1 from the counts of its own cells and class. So each table is derived twice, as it is and with
1 taken from every count, and a row reads its true class from the second and the other classes from the first.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, partial

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.threads import map_in_threads
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Feature
from tallybayes.kernels.cells import add_lookups, add_true_class_lookups
from tallybayes.kernels.lanes import pad_classes, padded_width
from tallybayes.kernels.layout import Layout
from tallybayes.kernels.softmax import start_scores
from tallybayes.models.dependence.pairs import PairCounts, pair_scopes
from tallybayes.models.dependence.structure import Tables, n_nodes
from tallybayes.models.frequencies import Pick, Smoothing, every_cell
from tallybayes.scoring import outputs
from tallybayes.scoring.metrics import CLIP
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.counts import Counts

Formula = Callable[[Array, Smoothing, Pick], Iterable[Array]]

_FEW_SCORES = 2**12


class LeaveOneOutScorer:
    """The coded sample on which a structure is chosen. Scores are (n_rows, padded classes)."""

    def __init__(self, features: Sequence[Feature], sample: Labelled, alpha: float | None) -> None:
        self.features = tuple(features)
        self.sample = sample
        self.alpha = alpha
        self.n_nodes = n_nodes(features)
        self.n_classes = len(sample.classes)
        self.coder = Codes.from_tables(features, [sample.table])
        self.sizes = np.array(self.coder.sizes)
        self.labels, self.weights = sample.labels, sample.weights
        self.class_counts = np.bincount(self.labels, self.weights, self.n_classes)

    @cached_property
    def codes(self) -> Array:
        return self.coder.encode(self.sample.table)

    def check_pairs_fit(self) -> None:
        """Refuse features whose pair tables would take too much memory."""
        Layout.check_size(float(self.sizes[: self.n_nodes].sum()) ** 2, padded_width(self.n_classes))

    @cached_property
    def pairs(self) -> PairCounts:
        """The sample's counts for every pair of nodes."""
        self.check_pairs_fit()
        scopes, rows = pair_scopes(self.n_nodes), [(self.codes, self.labels, self.weights)]
        count = partial(Counts.of, rows, self.coder.levels, n_classes=self.n_classes)
        batches = self.map(count, np.array_split(scopes, min(8, len(scopes))))
        return PairCounts(Counts(tuple(self.coder.levels), scopes, np.concatenate([each.cells for each in batches])))

    def map[Item, Result](self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Call `work` on each item, in threads if the sample is large."""
        return map_in_threads(work, items, self.sample.n_jobs if self.codes.size > 50_000 else 1)

    def prior_scores(self, smoothing: Smoothing) -> Array:
        """Return each row's log prior, estimated from the other rows."""
        scores = start_scores(pad_classes(smoothing.log_prior(self.class_counts)), len(self.labels))
        held_out = smoothing._replace(left_out=1).log_prior(self.class_counts)
        scores[np.arange(len(scores)), self.labels] = held_out[self.labels]
        return scores

    def scores(self, derive: Callable[[Smoothing], Tables], smoothing: Smoothing) -> Array:
        """Return each row's log-likelihoods under the tables that `derive` would make from the other rows."""
        full = derive(smoothing)
        held_out = derive(smoothing._replace(left_out=1))
        addressing = Layout(self.sizes, full.scopes).addressing
        values = pad_classes(full.values)
        scores = np.zeros((len(self.labels), values.shape[1]))
        add_lookups(self.codes, *addressing, values, scores)
        true_scores = np.zeros(len(self.labels))
        add_true_class_lookups(self.codes, addressing, np.ascontiguousarray(held_out.values), self.labels, true_scores)
        scores.ravel()[self._true_class_cells(scores.shape[1])] = true_scores
        return scores

    def table_scores(self, scope: Sequence[int], formula: Formula, smoothing: Smoothing) -> list[Callable[[], Array]]:
        """Return a function that gives leave-one-out scores, for each table that `formula` makes of a scope's counts.

        Where there are more cells than rows, only the rows' own cells are derived.
        """
        shape, codes = (*self.sizes[list(scope)].tolist(), self.n_classes), self.codes[list(scope)]

        @cache
        def row_cells(lengths: tuple[int, ...]) -> Array:
            """Return each row's flat cell in a table with axes of these lengths. An axis of length 1 is ignored."""
            axes = [axis for axis, length in enumerate(lengths) if length > 1] or [0]
            earlier = (*lengths[: axes[-1]], *[1] * (len(lengths) - axes[-1]))
            last = codes[axes[-1]].astype(np.intp) * (lengths[axes[-1]] > 1)
            return row_cells(earlier) * lengths[axes[-1]] + last if len(axes) > 1 else last

        def pick(table: Array) -> Array:
            return table.reshape(-1, table.shape[-1]).take(row_cells(table.shape[:-1]), axis=0)

        def look_up(full: Array, held_out: Array) -> Array:
            """Read each row's true class from the `held_out` table, and its other classes from the `full` one."""
            scores = pick(pad_classes(full.reshape(-1, self.n_classes)).reshape(*full.shape[:-1], -1))
            entries = row_cells(full.shape[:-1]) * self.n_classes + self.labels
            scores.put(self._true_class_cells(scores.shape[1]), held_out.take(entries))
            return scores

        counts = np.bincount(row_cells(shape[:-1]) * self.n_classes + self.labels, self.weights, math.prod(shape))
        counts = counts.reshape(shape)
        if len(self.labels) * self.n_classes < max(counts.size, _FEW_SCORES):
            by_table = formula(counts, smoothing._replace(left_out=self._one_hot), pick)
            return [partial(pad_classes, rows) for rows in by_table]
        both = (formula(counts, smoothing._replace(left_out=left_out), every_cell) for left_out in (0, 1))
        return [partial(look_up, *tables) for tables in zip(*both, strict=True)]

    @cached_property
    def _one_hot(self) -> Array:
        """The one-hot labels: rows by classes, with 1 at each row's own class."""
        return 1.0 * (self.labels[:, None] == np.arange(self.n_classes))

    def _true_class_cells(self, width: int) -> Array:
        """Return the flat index of each row's true class in an array of shape (n_rows, width)."""
        return np.arange(0, len(self.labels) * width, width) + self.labels

    def true_class_probabilities(self, scores: Array) -> Array:
        """Return P(true class | row), of shape (n_rows,), from log `scores` by row and class."""
        probabilities = np.empty((len(scores), self.n_classes))
        outputs.probabilities(scores, np.zeros(self.n_classes), probabilities)
        return probabilities.take(self._true_class_cells(self.n_classes))

    def log_loss(self, scores: Array) -> float:
        """Return the weighted mean of -log P(true class)."""
        logs = np.log(np.maximum(self.true_class_probabilities(scores), CLIP))
        return float(-(self.weights * logs).sum() / self.class_counts.sum())

    def rms_loss(self, scores: Array) -> float:
        """Return the weighted root mean square of 1 - P(true class), which is the loss of selective KDB."""
        squares = (1 - self.true_class_probabilities(scores)) ** 2
        return float(np.sqrt((self.weights * squares).sum() / self.class_counts.sum()))
