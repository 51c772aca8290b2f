"""Leave-one-out scores of candidate terms on the sample, and the passes over them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.lanes import padded, padded_empty
from tallybayes.models.auto.newton_kernels import add_terms, draw_entries, fill_products, gather_contrasts, term_slopes
from tallybayes.threads import in_threads, thread_count

_STEPS_FOR_THREADS = 600_000
_CURVATURE_DRAWS = 3000


class Pool:
    """Room for `n_terms` terms with `n_cells` cells in all. Memory that no term uses is never touched."""

    def __init__(self, labels: Array, n_classes: int, n_terms: int, n_cells: int, n_jobs: int | None) -> None:
        self.labels, self.n_rows, self.n_classes, self.n_jobs = labels, len(labels), n_classes, n_jobs
        self.values, self.bases = padded_empty(n_cells, n_classes), np.zeros(n_terms + 1, np.int64)
        self.cells, self.own = np.empty((n_terms, self.n_rows), np.int32), np.empty((n_terms, self.n_rows), np.float32)
        self.n_terms = 0
        self._arrays = self.values, self.bases, self.cells, self.own
        self._rng = np.random.default_rng(0)

    def reserve(self, n_cells: int) -> int:
        """A new term's number."""
        term, self.n_terms = self.n_terms, self.n_terms + 1
        self.bases[term + 1] = self.bases[term] + n_cells
        assert self.bases[term + 1] <= len(self.values)
        return term

    def add_scores(self, scores: Array) -> int:
        """A term from ready-made held-out scores."""
        term, scores = self.reserve(self.n_rows), scores[:, : self.n_classes]
        self.cells[term], self.own[term] = np.arange(self.n_rows), 0
        evidence = np.maximum(scores - scores.max(axis=1, keepdims=True), -1e4)
        self.values[self.bases[term] : self.bases[term + 1]] = padded(evidence)
        return term

    def shared(self, work: Callable[[Any], Any], items: Sequence[Any] | Array, steps: float) -> list[Any]:
        """`work` on each thread's run of the items. No result depends on how they are shared."""
        return in_threads(work, items, self.n_jobs if steps > _STEPS_FOR_THREADS else 1)  # type: ignore[arg-type]

    def sum_of(self, terms: Array, weights: Array) -> Array:
        """Padded scores."""
        scores, moving = np.zeros((self.n_rows, self.values.shape[1])), weights.nonzero()
        terms, weights = terms[moving], np.concatenate([weights[moving], np.zeros(3)])

        def add(rows: range) -> None:
            for first in range(rows.start, rows.stop, 8192):
                add_terms(*self._arrays, terms, weights, self.labels, first, min(first + 8192, rows.stop), scores)

        self.shared(add, range(self.n_rows), scores.size * len(terms) / 4)
        return scores

    def slopes(self, terms: Array, errors: Array, own_errors: Array) -> Array:
        """Of the loss in each term's weight and each class's offset, given its padded slopes in the scores."""
        steps = errors.size * len(terms) / 4
        by_term = self.shared(lambda run: term_slopes(*self._arrays, run, errors, own_errors), terms, steps)
        return np.concatenate([*by_term, np.einsum("rc->c", errors)[: self.n_classes]])

    def draw(self, stakes: Array, size: int) -> tuple[Array, Array, Array]:
        """At most `size` entries, the large ones for sure: their rows, classes, and stakes that stand for all."""
        places, drawn = draw_entries(stakes.ravel(), size, self._rng.random())
        rows, classes = np.divmod(places, stakes.shape[1])
        return rows, classes, drawn

    def contrasts(self, terms: Array, stakes: Array) -> Array:
        """Terms and offsets by a draw of rival classes. The products of its lines estimate the loss's curvature."""
        rows, rivals, drawn = self.draw(stakes, _CURVATURE_DRAWS)
        scales, every = np.sqrt(drawn), np.arange(len(drawn))
        lines = np.zeros((len(terms) + self.n_classes, len(drawn)), np.float32)
        lines[len(terms) + rivals, every], lines[len(terms) + self.labels[rows], every] = scales, -scales

        def gather(run: range) -> None:
            own = slice(run.start, run.stop)
            gather_contrasts(*self._arrays, terms[own], rows, rivals, self.labels, scales, lines[own])

        self.shared(gather, range(len(terms)), 2 * lines.size)
        return lines

    def products(self, lines: Array) -> Array:
        products, n_shares = np.empty((len(lines), len(lines))), thread_count(self.n_jobs)

        def fill(run: range) -> None:
            for start in run:
                fill_products(lines, start, n_shares, products)

        self.shared(fill, range(n_shares), len(lines) * lines.size / 40)
        return products
