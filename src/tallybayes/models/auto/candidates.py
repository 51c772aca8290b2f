"""The candidate terms of AutoNB's search, and threaded passes over their scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.threads import run_in_threads, thread_count
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import AnyFeature, Bins, Projected
from tallybayes.kernels.lanes import pad_classes, padded_empty, padded_width, padded_zeros
from tallybayes.models.auto import chain_kernels
from tallybayes.models.auto import newton_kernels as kernels
from tallybayes.models.auto.chain_kernels import CellCounts, ChainCells, CodedRows
from tallybayes.models.auto.holdout import Holdout
from tallybayes.models.auto.hyperparameters import HYPER
from tallybayes.models.auto.model import Chains, smooth_bins, smoothed_prior
from tallybayes.models.auto.newton_kernels import ErrorDraw, TermScores
from tallybayes.models.weighting import FAR
from tallybayes.tables.column import EVERY_ROW
from tallybayes.tables.labelled import Labelled

_MIN_COST_FOR_THREADS = 150_000  # in steps of an inner loop
_BLOCK_ROWS = 8192  # whose scores stay in the cache while all terms are added


@dataclass(frozen=True, eq=False)
class Passes:
    """The passes that read the candidates' `scores`. No result depends on the number of threads."""

    scores: TermScores
    labels: Array
    n_classes: int
    n_jobs: int | None

    def in_threads[Result](self, work: Callable[[Any], Result], items: Any, cost: float) -> list[Result]:
        """Call `work` on each thread's run of the items, or on all at once if they cost little."""
        return run_in_threads(work, items, self.n_jobs if cost > _MIN_COST_FOR_THREADS else 1)

    def weighted_sum(self, terms: Array, weights: Array) -> Array:
        """Return the weighted sum of these terms' scores, of shape (n_rows, padded classes)."""
        total = padded_zeros(len(self.labels), self.n_classes)
        terms = terms[weights != 0]
        weights = np.concatenate([weights[weights != 0], np.zeros(3)])  # the kernel takes four terms at once

        def add(rows: range) -> None:
            for first in range(rows.start, rows.stop, _BLOCK_ROWS):
                last = min(first + _BLOCK_ROWS, rows.stop)
                kernels.add_terms(self.scores, terms, weights, self.labels, first, last, total)

        self.in_threads(add, range(len(total)), cost=total.size * len(terms) / 4)
        return total

    def gradient(self, terms: Array, residuals: Array, label_residuals: Array) -> Array:
        """Return the gradient in the terms' weights and then the offsets. `term_gradients` describes the residuals."""

        def work(run: Array) -> Array:
            return kernels.term_gradients(self.scores, run, residuals, label_residuals)

        by_term = self.in_threads(work, terms, cost=residuals.size * len(terms) / 4)
        return np.concatenate([*by_term, np.einsum("rc->c", residuals)[: self.n_classes]])

    def hessian_factor(self, terms: Array, draw: ErrorDraw) -> Array:
        """Return a factor F of shape (n_terms + n_classes, n_draws), such that F Fᵀ estimates the Hessian."""
        scales = np.sqrt(draw.weights)
        columns = np.arange(len(scales))
        factor = np.zeros((len(terms) + self.n_classes, len(scales)), np.float32)
        factor[len(terms) + draw.wrong_classes, columns] = scales
        factor[len(terms) + self.labels[draw.rows], columns] = -scales

        def fill(run: range) -> None:
            span = slice(run.start, run.stop)
            kernels.fill_hessian_factor(self.scores, terms[span], self.labels, draw, scales, factor[span])

        self.in_threads(fill, range(len(terms)), cost=2 * factor.size)
        return factor

    def gram(self, factor: Array) -> Array:
        """Return F Fᵀ for a `factor` F. It avoids BLAS, whose sums depend on its threads."""
        gram = np.empty((len(factor), len(factor)))
        n_threads = thread_count(self.n_jobs)

        def fill(run: range) -> None:
            for start in run:
                kernels.fill_gram(factor, start, n_threads, gram)

        self.in_threads(fill, range(n_threads), cost=len(factor) * factor.size / 40)
        return gram


ROOT = 0  # the chain of no features


class Extension(NamedTuple):
    """A chain, as the term of a shorter one and one more feature."""

    parent: int
    feature: int
    shrinkage: float
    bandwidth: float = 0.0


class CandidateScores:
    """The held-out scores of numbered terms, which are chains of features or ready-made. Only this class writes them.

    Others read them through `passes`. There is room for two chains of each feature alone, `n_interactions` longer
    ones and `n_ready_made` other terms. Memory that no term uses is never touched.
    """

    def __init__(
        self, features: Sequence[AnyFeature], sample: Labelled, holdout: Holdout, n_interactions: int, n_ready_made: int
    ) -> None:
        self.features = features
        self.n_rows = len(holdout.labels)
        self.n_classes = len(sample.classes)
        self.n_blocks = int(holdout.blocks[-1]) + 1
        self._sample_rows = holdout.rows
        coder = Codes.from_tables(features, [sample.table])
        sizes, codes = np.array(coder.sizes, np.int64), coder.encode(sample.table)
        self.design_effects = holdout.design_effects(codes, sample.labels)
        codes = np.ascontiguousarray(codes[:, holdout.rows])
        self.rows = CodedRows(codes, sizes, holdout.labels, holdout.counted, holdout.left_out)
        self.prior = smoothed_prior(np.bincount(sample.labels, sample.weights, self.n_classes), Chains.prior_count)

        self.max_terms = 1 + 2 * len(features) + n_interactions + n_ready_made
        single_cells = np.minimum(sizes * self.n_blocks, self.n_rows)
        max_cells = self.n_blocks + 2 * single_cells.sum() + n_ready_made * self.n_rows
        max_cells += min(n_interactions * self.n_rows, HYPER.search_entries // padded_width(self.n_classes))
        self._scores = TermScores(
            values=padded_empty(max_cells, self.n_classes, dtype=np.float32),
            starts=np.zeros(self.max_terms + 1, np.int64),
            cells=np.empty((self.max_terms, self.n_rows), np.int32),
            corrections=np.empty((self.max_terms, self.n_rows), np.float32),
        )
        self._n_terms = 1
        self.passes = Passes(self._scores, holdout.labels, self.n_classes, sample.n_jobs)

        self.extensions: dict[int, Extension] = {}
        self.scopes: dict[int, tuple[int, ...]] = {ROOT: ()}
        self.n_cells = np.ones(self.max_terms, np.int64)  # those that have rows, in all blocks
        self.table_sizes = np.ones(self.max_terms)  # all cells of one block
        shares = np.empty((max_cells, self.n_classes, 2), np.float32)
        self._chains = ChainCells(self.n_cells, shares, np.zeros(max_cells, np.float32))
        self._scores.cells[ROOT] = holdout.blocks
        self.n_cells[ROOT] = self._scores.starts[ROOT + 1] = self.n_blocks
        self._chains.shares[: self.n_blocks] = holdout.class_shares(holdout.counted, self.prior)[..., None]

    @property
    def spare_cells(self) -> int:
        """The number of cells that are left for new terms."""
        return len(self._scores.values) - int(self._scores.starts[self._n_terms])

    def recode(self, feature: int, values: Array) -> None:
        """Code a projection's feature from these values of the sample's rows, in place of its own."""
        projected, codes = self.features[feature], self.rows.codes[feature]
        assert isinstance(projected, Projected)
        codes[:] = (codes > 0) * (np.searchsorted(projected.edges, values[self._sample_rows]) + 1)

    def add_scores(self, scores: Array, *, of_sample: bool = False) -> int:
        """Add a term from held-out scores of shape (n_rows, n_classes or more), and return its number.

        The rows are those of the holdout, or with `of_sample` those of the sample.
        """
        values, starts, cells, corrections = self._scores
        (term,) = self._reserve_terms(1)
        cells[term] = np.arange(len(scores))[self._sample_rows if of_sample else EVERY_ROW]
        corrections[term] = 0
        starts[term + 1] = starts[term] + len(scores)
        scores = scores[:, : self.n_classes]
        below_best = np.maximum(scores - scores.max(axis=1, keepdims=True), -FAR)
        values[starts[term] : starts[term + 1]] = pad_classes(below_best)
        return term

    def add_chains(self, extensions: Sequence[Extension]) -> Array:
        """Count and score a new term for each extension, and return their numbers."""
        terms, starts = self._reserve_terms(len(extensions)), self._scores.starts
        parents = np.array([extension.parent for extension in extensions], np.int64)
        features = np.array([extension.feature for extension in extensions], np.int64)
        self.table_sizes[terms] = self.table_sizes[parents] * self.rows.sizes[features]
        for term, extension in zip(terms.tolist(), extensions, strict=True):
            self.extensions[term] = extension
            self.scopes[term] = (*self.scopes[extension.parent], extension.feature)
        if extensions:
            cost = len(terms) * self.n_rows
            split = partial(chain_kernels.split_cells, rows=self.rows, cells=self._scores.cells, n_cells=self.n_cells)
            self.passes.in_threads(split, np.stack([terms, parents, features], axis=1), 2 * cost)
            starts[terms + 1] = starts[terms[0]] + self.n_cells[terms].cumsum()
            assert self.spare_cells >= 0
            self.passes.in_threads(self._score_chains, terms, 6 * cost)
        return terms

    def score_statistics(self, parents: Array, features: Array, shrinkage: float, draw: ErrorDraw) -> Array:
        """Return each extension's gain on the drawn errors, in standard errors, without adding a term.

        `features` has a row for each parent, padded with -1. The result has its shape, with -inf for the padding.
        """
        statistics = np.full(features.shape, -np.inf)
        rows = self.rows._replace(weights=self.rows.weights.astype(np.float32))
        draw = ErrorDraw(draw.rows.astype(np.int32), draw.wrong_classes, draw.weights.astype(np.float32))

        def work(run: range) -> None:
            span = slice(run.start, run.stop)
            tries = parents[span], features[span], shrinkage
            chain_kernels.screen(*tries, rows, self._scores, self._chains, draw, statistics[span])

        cost = (self.n_rows + 2 * len(draw.rows)) * int((features >= 0).sum())
        self.passes.in_threads(work, range(len(parents)), cost)
        return statistics

    def look_independent(self, features: list[int]) -> bool:
        """Say whether these features' codes correlate within classes no more than by chance, by a chi-square test."""
        rows = np.flatnonzero(self._scores.cells[ROOT] == 0)
        rows = rows[np.random.default_rng(0).permutation(len(rows))[: HYPER.rows_for_independence]]
        labels = self.rows.labels[rows]
        codes = self.rows.codes[features[: HYPER.max_searched_columns]][:, rows].astype(np.float32)
        for column in codes:
            column -= (np.bincount(labels, column) / np.maximum(np.bincount(labels), 1))[labels]
        products = self.passes.gram(codes[codes.any(axis=1)]).astype(np.float64)
        first, second = np.triu_indices(len(products), 1)
        squares = products[first, second] ** 2 / (products[first, first] * products[second, second])
        chi_square = squares.sum() * (len(rows) - len(set(labels.tolist())))
        return bool(chi_square < 1.1 * len(first) + 3 * np.sqrt(2 * len(first)))

    def _reserve_terms(self, n_terms: int) -> Array:
        """Reserve and return the numbers of some new terms."""
        self._n_terms += n_terms
        return np.arange(self._n_terms - n_terms, self._n_terms)

    def _score_chains(self, terms: Array) -> None:
        """Count the cells of these terms, and write their leave-one-out scores."""
        extensions = (self.extensions[term] for term in terms.tolist())
        parents, features, shrinkages, bandwidths = map(np.array, zip(*extensions, strict=True))
        starts = np.append(0, self.n_cells[terms].cumsum())
        # Take the terms in runs of about 2**16 counts, which stay in the cache.
        for run in np.split(np.arange(len(terms)), np.flatnonzero(np.diff(starts[:-1] * self.n_classes >> 16)) + 1):
            bounds = starts[run[0] : run[-1] + 2] - starts[run[0]]
            found = CellCounts(bounds, np.zeros((bounds[-1], self.n_classes)), np.empty(bounds[-1], np.int32))
            chain_kernels.count_split(terms[run], self._scores.cells, self.rows, found)
            for place in np.flatnonzero(bandwidths[run]).tolist():
                cells = slice(bounds[place], bounds[place + 1])
                self._smooth(found.counts[cells], found.examples[cells], features[run[place]], bandwidths[run[place]])
            batch = terms[run], parents[run], shrinkages[run]
            chain_kernels.leave_one_out(*batch, self.rows, self._scores, self._chains, found)

    def _smooth(self, counts: Array, examples: Array, feature: int, bandwidth: float) -> None:
        """Smooth a binned feature's `counts` in place, block by block. `examples` has a row from each cell."""
        if isinstance(bins := self.features[feature], Bins | Projected):
            blocks, codes = self._scores.cells[ROOT, examples], self.rows.codes[feature, examples]
            for block in range(self.n_blocks):
                cells = np.flatnonzero(blocks == block)
                counts[cells] = smooth_bins(counts[cells], codes[cells], bins, bandwidth)
