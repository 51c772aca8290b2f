"""Dual coordinate descent for one-against-the-rest linear classifiers with squared hinge loss."""

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.jit import kernel, unsigned
from tallybayes.kernels.lanes import LANES, add_scaled, load, prefetch, store, times


@kernel
def widen_margins(
    values: Array, starts: Array, words: Array, labels: Array, slack: Array, order: Array,
    squares: Array, curvatures: Array, weights: Array,
) -> None:  # fmt: skip
    """Visit the CSR rows in `order`, and move the padded `weights`, words by classes, towards a margin of 1.

    Class c sees word w scaled by the root of squares[w, c]. `curvatures` are the rows' squared lengths under that
    scaling, and `slack` is half the inverse of each row's penalty.
    """
    width = weights.shape[1]
    duals, scores = np.zeros(curvatures.shape), np.zeros(width)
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
        for c in range(curvatures.shape[1]):
            sign, dual = 1.0 if labels[row] == c else -1.0, duals[row, c]
            moved = max(dual - (sign * scores[c] - 1 + slack[row] * dual) / (curvatures[row, c] + slack[row]), 0.0)
            duals[row, c], scores[c] = moved, (moved - dual) * sign
        for lane in range(0, width, LANES):
            if scores[lane] or scores[lane + 1] or scores[lane + 2] or scores[lane + 3]:
                steps = load(scores, lane)
                for entry in range(first, last):
                    at = words[entry] * width + lane
                    store(weights, at, add_scaled(load(weights, at), values[entry], times(steps, load(squares, at))))
