"""Threaded passes over the candidate terms' scores: their weighted sum, and the log loss's gradient and Hessian."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.threads import run_in_threads, thread_count
from tallybayes.kernels.lanes import padded_zeros
from tallybayes.models.auto import newton_kernels as kernels
from tallybayes.models.auto.newton_kernels import ErrorDraw, TermScores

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
