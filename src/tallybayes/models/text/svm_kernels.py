"""Dual coordinate descent for one-against-the-rest linear SVMs with squared hinge loss, as in LIBLINEAR."""

from typing import NamedTuple

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.jit import kernel, unsigned
from tallybayes.kernels.lanes import LANES, add_scaled, load, prefetch, store, times


class SvmProblem(NamedTuple):
    """What the SVMs know besides the documents. Class c sees word w scaled by the root of squared_scales[w, c]."""

    labels: Array  # (n_rows,)
    ridges: Array  # (n_rows,): 1 / (2 C), for the row's cost C
    squared_scales: Array  # (n_words, padded classes)
    squared_norms: Array  # (n_rows, n_classes): of each document under each class's scaling


@kernel
def dual_coordinate_descent(
    documents: tuple[Array, Array, Array], problem: SvmProblem, order: Array, weights: Array
) -> None:
    """Update the dual variables of each row in `order`, and with them the zeroed `weights` (n_words, padded classes).

    `documents` is a CSR matrix (n_rows, n_words), as values, starts and words. The weights apply to it unscaled.
    """
    values, starts, words = documents
    labels, ridges, squared_scales, squared_norms = problem
    width = weights.shape[1]
    duals = np.zeros(squared_norms.shape)
    scores = np.zeros(width)  # a row's scores, and then its steps
    for row in order:
        first, last = unsigned(starts[row]), unsigned(starts[row + 1])
        for entry in range(first, last):
            for lane in range(0, width, 2 * LANES):
                prefetch(weights, words[entry] * width + lane)
        scores[:] = 0.0
        for lane in range(0, width, LANES):
            total = load(scores, lane)
            for entry in range(first, last):
                total = add_scaled(total, values[entry], load(weights, words[entry] * width + lane))
            store(scores, lane, total)
        for c in range(squared_norms.shape[1]):
            sign = 1.0 if labels[row] == c else -1.0
            dual = duals[row, c]
            gradient = sign * scores[c] - 1 + ridges[row] * dual
            duals[row, c] = max(dual - gradient / (squared_norms[row, c] + ridges[row]), 0.0)
            scores[c] = (duals[row, c] - dual) * sign
        for lane in range(0, width, LANES):
            if scores[lane] or scores[lane + 1] or scores[lane + 2] or scores[lane + 3]:
                steps = load(scores, lane)
                for entry in range(first, last):
                    at = words[entry] * width + lane
                    scaled_steps = times(steps, load(squared_scales, at))
                    store(weights, at, add_scaled(load(weights, at), values[entry], scaled_steps))
