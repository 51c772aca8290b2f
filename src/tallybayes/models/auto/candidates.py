"""The candidate terms, and their leave-one-out scores on the sample."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Feature
from tallybayes.kernels.lanes import padded, padded_empty
from tallybayes.models.auto.chain_kernels import CellCounts, ChainCells, CodedRows, leave_one_out, screen, split_cells
from tallybayes.models.auto.hyperparameters import HYPER
from tallybayes.models.auto.model import Chains, kernel_smoothed, smoothed_prior
from tallybayes.models.auto.newton_kernels import ErrorDraw, TermScores
from tallybayes.models.auto.passes import Passes
from tallybayes.models.weighting import FAR
from tallybayes.tables.labelled import Labelled

ROOT = 0  # the chain of no features


class Extension(NamedTuple):
    """A chain, as the term of a shorter one and one more feature."""

    parent: int
    feature: int
    shrinkage: float
    bandwidth: float = 0.0


class CandidateScores:
    """Numbered terms: chains of features, and ready-made scores. Only this class writes their arrays.

    Others read them through `passes`. There is room for two chains of each feature alone, `n_interactions` longer
    ones and `n_ready_made` other terms. Memory that no term uses is never touched.
    """

    def __init__(self, features: Sequence[Feature], sample: Labelled, n_interactions: int, n_ready_made: int) -> None:
        self.features = features
        self.n_rows = len(sample.labels)
        self.n_classes = len(sample.classes)
        coder = Codes.seen_in(features, [sample.table])
        sizes = np.array(coder.sizes, np.int64)
        self.rows = CodedRows(coder.encode(sample.table), sizes, sample.labels, sample.weights / sample.weights.mean())
        class_counts = np.bincount(sample.labels, self.rows.weights, self.n_classes)
        self.prior = smoothed_prior(class_counts, Chains.prior_count)
        self.max_table_size = min(HYPER.max_table_entries // self.n_classes, HYPER.max_cells_per_row * self.n_rows)

        self.max_terms = 1 + 2 * len(features) + n_interactions + n_ready_made
        max_cells = 1 + 2 * np.minimum(sizes, self.n_rows).sum() + n_ready_made * self.n_rows
        max_cells += n_interactions * min(self.n_rows, self.max_table_size)
        self._scores = TermScores(
            values=padded_empty(max_cells, self.n_classes),
            starts=np.zeros(self.max_terms + 1, np.int64),
            cells=np.empty((self.max_terms, self.n_rows), np.int32),
            corrections=np.empty((self.max_terms, self.n_rows), np.float32),
        )
        self._n_terms = 0
        self.passes = Passes(self._scores, sample.labels, self.n_classes, sample.n_jobs)

        self.extensions: dict[int, Extension] = {}
        self.scopes: dict[int, tuple[int, ...]] = {ROOT: ()}
        self.n_cells = np.ones(self.max_terms, np.int64)  # those that have rows
        self.table_sizes = np.ones(self.max_terms, np.int64)  # all cells
        self._shrinkages = np.zeros(self.max_terms)
        self._chains = ChainCells(self.n_cells, np.empty((max_cells, self.n_classes, 2), np.float32))
        self._scores.cells[self._reserve(1)] = 0
        self._chains.shares[ROOT] = self.prior[:, None]

    def add_scores(self, scores: Array) -> int:
        """A new term from held-out scores of shape (n_rows, n_classes or more). Each row is a cell."""
        values, starts, cells, corrections = self._scores
        term = self._reserve(self.n_rows)
        cells[term] = np.arange(self.n_rows)
        corrections[term] = 0
        scores = scores[:, : self.n_classes]
        values[starts[term] : starts[term + 1]] = padded(np.maximum(scores - scores.max(axis=1, keepdims=True), -FAR))
        return term

    def add_chains(self, extensions: Sequence[Extension]) -> Array:
        """The new terms."""
        parents = np.array([extension.parent for extension in extensions], np.int64)
        features = np.array([extension.feature for extension in extensions], np.int64)
        most_cells = np.minimum(self.n_cells[parents] * self.rows.sizes[features], self.n_rows)
        terms = np.array([self._reserve(n_cells) for n_cells in most_cells.tolist()], np.int64)
        self.table_sizes[terms] = self.table_sizes[parents] * self.rows.sizes[features]
        for term, extension in zip(terms.tolist(), extensions, strict=True):
            self.extensions[term] = extension
            self.scopes[term] = (*self.scopes[extension.parent], extension.feature)
            self._shrinkages[term] = extension.shrinkage
        if extensions:
            triples = np.stack([terms, parents, features], axis=1)
            self.passes.in_threads(self._score_chains, triples, cost=6 * len(terms) * self.n_rows)
        return terms

    def score_statistics(self, parents: Array, features: Array, shrinkage: float, draw: ErrorDraw) -> Array:
        """Each extension's gain on the drawn errors, in standard errors. No term is added.

        `features` has a row for each parent, padded with -1. The result has its shape, with -inf for the padding.
        """
        statistics = np.full(features.shape, -np.inf)
        rows = self.rows._replace(weights=self.rows.weights.astype(np.float32))
        draw = ErrorDraw(draw.rows.astype(np.int32), draw.wrong_classes, draw.weights.astype(np.float32))

        def work(run: range) -> None:
            span = slice(run.start, run.stop)
            screen(parents[span], features[span], shrinkage, rows, self._scores, self._chains, draw, statistics[span])

        cost = (self.n_rows + 2 * len(draw.rows)) * int((features >= 0).sum())
        self.passes.in_threads(work, range(len(parents)), cost)
        return statistics

    def _reserve(self, n_cells: int) -> int:
        """A new term's number."""
        term, starts = self._n_terms, self._scores.starts
        self._n_terms += 1
        starts[term + 1] = starts[term] + n_cells
        assert starts[term + 1] <= len(self._scores.values)
        return term

    def _score_chains(self, triples: Array) -> None:
        """Fill in consecutive terms, given as rows of (term, parent, feature)."""
        first, last = triples[0, 0], triples[-1, 0]
        starts = self._scores.starts[first : last + 2] - self._scores.starts[first]
        counts = np.empty((starts[-1], self.n_classes))
        keys = np.empty(starts[-1], np.int64)
        split_cells(triples, self.rows, self._scores, self._chains, CellCounts(counts, keys))
        for (term, _, feature), start in zip(triples.tolist(), starts.tolist(), strict=False):
            if bandwidth := self.extensions[term].bandwidth:
                cells = slice(start, start + self.n_cells[term])
                counts[cells] = kernel_smoothed(counts[cells], keys[cells], self.features[feature], bandwidth)
        leave_one_out(triples, self._shrinkages, self.rows, self._scores, self._chains, CellCounts(counts, keys))
