"""Dual coordinate descent for one-against-the-rest linear SVMs with squared hinge loss, as in LIBLINEAR."""

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.jit import kernel, unsigned
from tallybayes.kernels.lanes import LANES, add_scaled, load, prefetch, store


@kernel
def scale_words(values: Array, words: Array, scales: Array) -> None:
    """Multiply each of `values` (n_entries,) by its word's entry in `scales` (n_words,)."""
    for entry in range(values.size):
        values[entry] *= scales[unsigned(words[entry])]


@kernel
def dual_coordinate_descent(
    documents: tuple[Array, Array, Array], labels: Array, ridges: Array, order: Array, duals: Array, weights: Array
) -> None:
    """Update the `duals` (n_rows, n_classes) of each row in `order`, and the `weights` (n_words, padded classes).

    Both start as zeros. `documents` is a CSR matrix (n_rows, n_words), as values, starts and words. `ridges` (n_rows,)
    are 1 / (2 C), for each row's cost C.
    """
    values, starts, words = documents
    width, last_lane = weights.shape[1], weights.shape[1] - LANES
    scores = np.zeros(width)  # a row's scores, and then its steps
    for row in order:
        first, last = unsigned(starts[row]), unsigned(starts[row + 1])
        curvature = ridges[row]
        for entry in range(first, last):
            curvature += values[entry] ** 2
            prefetch(weights, words[entry] * width)
        for lane in range(width):
            scores[lane] = 0.0
        for p in range(0, width, 4 * LANES):  # past the end, the last lanes repeat
            q, r, s = min(p + LANES, last_lane), min(p + 2 * LANES, last_lane), min(p + 3 * LANES, last_lane)
            a = b = c = d = load(scores, p)
            for entry in range(first, last):
                x, at = values[entry], words[entry] * width
                a, b = add_scaled(a, x, load(weights, at + p)), add_scaled(b, x, load(weights, at + q))
                c, d = add_scaled(c, x, load(weights, at + r)), add_scaled(d, x, load(weights, at + s))
            for lane, total in ((p, a), (q, b), (r, c), (s, d)):
                store(scores, lane, total)
        for label in range(duals.shape[1]):
            sign = 1.0 if labels[row] == label else -1.0
            dual = duals[row, label]
            duals[row, label] = max(dual - (sign * scores[label] - 1 + ridges[row] * dual) / curvature, 0.0)
            scores[label] = (duals[row, label] - dual) * sign
        for lane in range(0, width, LANES):
            if scores[lane] or scores[lane + 1] or scores[lane + 2] or scores[lane + 3]:
                steps = load(scores, lane)
                for entry in range(first, last):
                    at = words[entry] * width + lane
                    store(weights, at, add_scaled(load(weights, at), values[entry], steps))
