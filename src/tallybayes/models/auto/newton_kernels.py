"""The inner loops of Newton's method for the weights of leave-one-out terms.

The passes over rows take four terms at once, which share the loads of a row's scores. Arrays are cleared by loops,
which compile faster than `np.zeros`.
"""

from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.blocks import four_from
from tallybayes.kernels.jit import helper, kernel, unsigned
from tallybayes.kernels.lanes import LANES, add_scaled, add_times, load, store


class TermScores(NamedTuple):
    """The held-out scores of all candidate terms, stored by cell.

    Term t scores row r with values[starts[t] + cells[t, r]], plus corrections[t, r] for the row's label.
    """

    values: Array  # (cells of all terms, padded classes)
    starts: Array  # (n_terms + 1,)
    cells: Array  # (n_terms, n_rows)
    corrections: Array  # (n_terms, n_rows): what leaving the row out changes


class ErrorDraw(NamedTuple):
    """A sample of (row, wrong class) pairs, whose sampling weights make it stand for all. Each is (n_draws,)."""

    rows: Array
    wrong_classes: Array
    weights: Array


@kernel
def add_terms(
    term_scores: TermScores, terms: Array, weights: Array, labels: Array, first: int, last: int, scores: Array
) -> None:
    """Add the weighted terms to rows `first` up to `last` of `scores` (n_rows, padded classes).

    `weights` has one for each of `terms`, and then three spare zeros.
    """
    values, starts, cells, corrections = term_scores
    width = scores.shape[1]
    label_sums = np.empty(last - first)
    for offset in range(last - first):
        label_sums[offset] = 0.0
    for index in range(0, terms.size, 4):
        i, j, k, m = four_from(index, terms.size)
        p, q, s, t = unsigned(terms[i]), unsigned(terms[j]), unsigned(terms[k]), unsigned(terms[m])
        a, b, c, d = weights[index], weights[index + 1], weights[index + 2], weights[index + 3]
        for offset in range(last - first):
            r = unsigned(first + offset)
            label_sums[offset] += (
                a * corrections[p, r] + b * corrections[q, r] + c * corrections[s, r] + d * corrections[t, r]
            )
        for lane in range(0, width, LANES):
            at_p, at_q = starts[p] * width + lane, starts[q] * width + lane
            at_s, at_t = starts[s] * width + lane, starts[t] * width + lane
            for row in range(first, last):
                r = unsigned(row)
                total = load(scores, row * width + lane)
                total = add_scaled(total, a, load(values, at_p + cells[p, r] * width))
                total = add_scaled(total, b, load(values, at_q + cells[q, r] * width))
                total = add_scaled(total, c, load(values, at_s + cells[s, r] * width))
                store(scores, row * width + lane, add_scaled(total, d, load(values, at_t + cells[t, r] * width)))
    for row in range(first, last):
        scores[row, labels[row]] += label_sums[row - first]


@kernel
def term_gradients(term_scores: TermScores, terms: Array, residuals: Array, label_residuals: Array) -> Array:
    """Return the log loss's gradient in the weight of each of `terms`.

    `residuals` (n_rows, padded classes) is its gradient in the scores, and `label_residuals` (n_rows,) holds that
    array's entry at each row's label.
    """
    values, starts, cells, corrections = term_scores
    n_rows, width = residuals.shape
    gradient = np.empty(terms.size + 3)
    sums = np.empty(LANES)
    for index in range(0, terms.size, 4):
        i, j, k, m = four_from(index, terms.size)
        p, q, s, t = unsigned(terms[i]), unsigned(terms[j]), unsigned(terms[k]), unsigned(terms[m])
        w = x = y = z = 0.0
        for r in range(n_rows):
            residual = label_residuals[r]
            w += corrections[p, r] * residual
            x += corrections[q, r] * residual
            y += corrections[s, r] * residual
            z += corrections[t, r] * residual
        sums[0] = sums[1] = sums[2] = sums[3] = 0.0
        a = b = c = d = load(sums, 0)
        for lane in range(0, width, LANES):
            at_p, at_q = starts[p] * width + lane, starts[q] * width + lane
            at_s, at_t = starts[s] * width + lane, starts[t] * width + lane
            for r in range(n_rows):
                by_class = load(residuals, r * width + lane)
                a = add_times(a, by_class, load(values, at_p + cells[p, r] * width))
                b = add_times(b, by_class, load(values, at_q + cells[q, r] * width))
                c = add_times(c, by_class, load(values, at_s + cells[s, r] * width))
                d = add_times(d, by_class, load(values, at_t + cells[t, r] * width))
        for line, total, correction in ((0, a, w), (1, b, x), (2, c, y), (3, d, z)):
            store(sums, 0, total)
            gradient[index + line] = correction + sums[0] + sums[1] + sums[2] + sums[3]
    return gradient[: terms.size]


@kernel
def fill_hessian_factor(
    term_scores: TermScores, terms: Array, labels: Array, draw: ErrorDraw, scales: Array, factor: Array
) -> None:
    """Fill `factor` (len(terms), n_draws) with each term's score for the wrong class less that for the label.

    Each column is multiplied by its entry of `scales` (n_draws,).
    """
    values, starts, cells, corrections = term_scores
    rows, wrong_classes, _ = draw
    for index in range(terms.size):
        t = unsigned(terms[index])
        for i in range(rows.size):
            r = unsigned(rows[i])
            cell = unsigned(starts[t] + cells[t, r])
            gap = values[cell, unsigned(wrong_classes[i])] - values[cell, unsigned(labels[r])] - corrections[t, r]
            factor[index, i] = gap * scales[i]


@kernel
def fill_gram(factor: Array, start: int, step: int, gram: Array) -> None:
    """Fill a share of `gram` (n, n) = F Fᵀ, for a float32 `factor` F (n, n_draws).

    The share is every `step`-th block of four rows from block `start` on, up to the diagonal, and its mirror image.
    """
    for first in range(4 * start, len(factor), 4 * step):
        p, q, r, s = four_from(first, len(factor))
        for other in range(min(first + 4, len(factor))):
            a = b = c = d = np.float32(0)
            for i in range(factor.shape[1]):
                x = factor[other, i]
                a, b, c, d = a + x * factor[p, i], b + x * factor[q, i], c + x * factor[r, i], d + x * factor[s, i]
            for line, product in ((p, a), (q, b), (r, c), (s, d)):
                gram[line, other] = gram[other, line] = product


@kernel
def log_loss(
    probabilities: Array, labels: Array, weights: Array, wrong_probabilities: Array, label_probabilities: Array
) -> float:
    """Return the weighted sum of the rows' log losses, from `probabilities` (n_rows, n_classes).

    Also fills in `label_probabilities` (n_rows,), and the weighted `wrong_probabilities` (n_rows, padded classes).
    """
    loss = 0.0
    for r in range(len(probabilities)):
        for c in range(probabilities.shape[1]):
            wrong_probabilities[r, c] = probabilities[r, c] * weights[r] * (c != labels[r])
        label_probabilities[r] = probabilities[r, labels[r]]
        loss -= weights[r] * np.log(label_probabilities[r] + 1e-300)
    return loss


@kernel
def coordinate_descent(
    hessian: Array, gradient: Array, point: Array, n_bounded: int, max_sweeps: int, tolerance: float
) -> None:
    """Move `point` (n,) to the minimum of a quadratic, keeping its first `n_bounded` coordinates at 0 or above.

    `hessian` is (n, n). `gradient` (n,) is the one at `point`, and is updated with it.
    """
    for _ in range(max_sweeps):
        gain = 0.0
        for j in range(point.size):
            step = -gradient[j] / hessian[j, j]
            step = max(step, -point[j]) if j < n_bounded else step
            if step:
                point[j] += step
                gain += step * step * hessian[j, j]
                for k in range(point.size):
                    gradient[k] += step * hessian[j, k]
        if gain < tolerance:
            break


@helper
def _eliminate(matrix: Array, pivot: int) -> None:
    """Take one step of Gauss-Jordan inversion, in place. On an inverse, the step takes that coordinate out."""
    scale = 1 / matrix[pivot, pivot]
    for j in range(len(matrix)):
        matrix[pivot, j] *= scale
    matrix[pivot, pivot] = scale
    for i in range(len(matrix)):
        if i != pivot:
            factor, matrix[i, pivot] = matrix[i, pivot], 0.0
            for j in range(len(matrix)):
                matrix[i, j] -= factor * matrix[pivot, j]


@kernel
def backward_elimination(hessian: Array, point: Array, costs: Array, sizes: Array) -> None:
    """Set coordinates of `point` (n,), a quadratic's minimum, to 0 one by one, and move the others to make up for it.

    This is the optimal brain surgeon of Hassibi and Stork. Only the first len(costs) may go, and those that cost 0
    stay. It stops once each would raise the quadratic by more than its cost, and their `sizes` add up to 1 at most.
    `hessian` (n, n) is overwritten.
    """
    inverse = hessian
    for pivot in range(point.size):
        _eliminate(inverse, pivot)
    is_gone = np.empty(point.size, np.bool_)
    for j in range(point.size):
        is_gone[j] = False
    size = 0.0
    for j in range(sizes.size):
        size += sizes[j]
    while True:
        weakest, least = -1, np.inf if size > 1 else 1.0
        for j in range(costs.size):
            if costs[j] and not is_gone[j]:
                worth = max(point[j], 0.0) ** 2 / (2 * inverse[j, j] * costs[j])
                if worth < least and (worth < 1 or sizes[j]):
                    weakest, least = j, worth
        if weakest < 0:
            return
        shift = point[weakest] / inverse[weakest, weakest]
        for j in range(point.size):
            point[j] -= 0.0 if is_gone[j] else shift * inverse[j, weakest]
        point[weakest], is_gone[weakest] = 0.0, True
        size -= sizes[weakest]
        _eliminate(inverse, weakest)


@kernel
def systematic_sample(weights: Array, size: int, start: float) -> tuple[Array, Array]:
    """Draw up to about `size` indices in proportion to `weights` (n,), and return them with their sampling weights.

    An entry is taken whenever the running sum passes a `size`-th of the total, so large ones are taken for sure.
    `start` is a random number from 0 to 1.
    """
    total = 1e-300
    for weight in weights:
        total += weight
    step = total / size
    entries = np.empty(size + 2, np.int64)
    drawn_weights = np.empty(size + 2)
    count = 0
    running = start * step
    for entry in range(weights.size):
        running += min(weights[entry], step)
        if running >= step and count < entries.size:
            running -= step
            entries[count] = entry
            drawn_weights[count] = max(weights[entry], step)
            count += 1
    return entries[:count], drawn_weights[:count]
