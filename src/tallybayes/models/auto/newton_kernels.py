"""The passes of Newton's method for the weights of leave-one-out terms.

Term t gives row r the padded values[bases[t] + cells[t, r]], plus own[t, r] for the row's own class.
The passes take four terms at once, which share the loads of a row's scores.
"""

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.blocks import four_from
from tallybayes.kernels.jit import kernel, unsigned
from tallybayes.kernels.lanes import LANES, add_scaled, add_times, load, store


@kernel
def add_terms(
    values: Array, bases: Array, cells: Array, own: Array, terms: Array, weights: Array, labels: Array,
    first: int, last: int, scores: Array,
) -> None:  # fmt: skip
    """`weights` ends with three spare zeros."""
    width, own_sums = scores.shape[1], np.empty(last - first)
    for offset in range(last - first):
        own_sums[offset] = 0.0
    for index in range(0, terms.size, 4):
        i, j, k, m = four_from(index, terms.size)
        p, q, s, t = unsigned(terms[i]), unsigned(terms[j]), unsigned(terms[k]), unsigned(terms[m])
        a, b, c, d = weights[index], weights[index + 1], weights[index + 2], weights[index + 3]
        for offset in range(last - first):
            r = unsigned(first + offset)
            own_sums[offset] += a * own[p, r] + b * own[q, r] + c * own[s, r] + d * own[t, r]
        for lane in range(0, width, LANES):
            at_p, at_q = bases[p] * width + lane, bases[q] * width + lane
            at_s, at_t = bases[s] * width + lane, bases[t] * width + lane
            for row in range(first, last):
                r, total = unsigned(row), load(scores, row * width + lane)
                total = add_scaled(total, a, load(values, at_p + cells[p, r] * width))
                total = add_scaled(total, b, load(values, at_q + cells[q, r] * width))
                total = add_scaled(total, c, load(values, at_s + cells[s, r] * width))
                store(scores, row * width + lane, add_scaled(total, d, load(values, at_t + cells[t, r] * width)))
    for row in range(first, last):
        scores[row, labels[row]] += own_sums[row - first]


@kernel
def term_slopes(
    values: Array, bases: Array, cells: Array, own: Array, terms: Array, errors: Array, own_errors: Array
) -> Array:
    (n_rows, width), slopes = errors.shape, np.empty(terms.size + 3)
    sums = np.empty(LANES)
    for index in range(0, terms.size, 4):
        i, j, k, m = four_from(index, terms.size)
        p, q, s, t = unsigned(terms[i]), unsigned(terms[j]), unsigned(terms[k]), unsigned(terms[m])
        w = x = y = z = 0.0
        for r in range(n_rows):
            error = own_errors[r]
            w, x, y, z = w + own[p, r] * error, x + own[q, r] * error, y + own[s, r] * error, z + own[t, r] * error
        sums[0] = sums[1] = sums[2] = sums[3] = 0.0
        a = b = c = d = load(sums, 0)
        for lane in range(0, width, LANES):
            at_p, at_q = bases[p] * width + lane, bases[q] * width + lane
            at_s, at_t = bases[s] * width + lane, bases[t] * width + lane
            for r in range(n_rows):
                by_class = load(errors, r * width + lane)
                a = add_times(a, by_class, load(values, at_p + cells[p, r] * width))
                b = add_times(b, by_class, load(values, at_q + cells[q, r] * width))
                c = add_times(c, by_class, load(values, at_s + cells[s, r] * width))
                d = add_times(d, by_class, load(values, at_t + cells[t, r] * width))
        for line, total, own_slope in ((0, a, w), (1, b, x), (2, c, y), (3, d, z)):
            store(sums, 0, total)
            slopes[index + line] = own_slope + sums[0] + sums[1] + sums[2] + sums[3]
    return slopes[: terms.size]


@kernel
def gather_contrasts(
    values: Array, bases: Array, cells: Array, own: Array, terms: Array, rows: Array, rivals: Array, labels: Array,
    scales: Array, contrasts: Array,
) -> None:  # fmt: skip
    """Each term's score for a rival class less that for the row's own class, scaled."""
    for index in range(terms.size):
        t = unsigned(terms[index])
        for i in range(rows.size):
            r = unsigned(rows[i])
            cell = unsigned(bases[t] + cells[t, r])
            gap = values[cell, unsigned(rivals[i])] - values[cell, unsigned(labels[r])] - own[t, r]
            contrasts[index, i] = gap * scales[i]


@kernel
def fill_products(lines: Array, start: int, step: int, products: Array) -> None:
    """The products of every `step`-th block of four float32 lines, from block `start` on, with the lines up to them."""
    for first in range(4 * start, len(lines), 4 * step):
        p, q, r, s = four_from(first, len(lines))
        for other in range(min(first + 4, len(lines))):
            a = b = c = d = np.float32(0)
            for i in range(lines.shape[1]):
                x = lines[other, i]
                a, b, c, d = a + x * lines[p, i], b + x * lines[q, i], c + x * lines[r, i], d + x * lines[s, i]
            for line, product in ((p, a), (q, b), (r, c), (s, d)):
                products[line, other] = products[other, line] = product


@kernel
def judge(probabilities: Array, labels: Array, weights: Array, rivals: Array, truth: Array) -> float:
    """The log loss. Fills in the weighted probabilities of the wrong classes, and those of the right ones."""
    loss = 0.0
    for r in range(len(probabilities)):
        for c in range(probabilities.shape[1]):
            rivals[r, c] = probabilities[r, c] * weights[r] * (c != labels[r])
        truth[r] = probabilities[r, labels[r]]
        loss -= weights[r] * np.log(truth[r] + 1e-300)
    return loss


@kernel
def descend(curvature: Array, slopes: Array, point: Array, n_bounded: int) -> None:
    """Move `point` to the least of a quadratic, keeping its first `n_bounded` coordinates from going below 0."""
    for _ in range(200):
        gain = 0.0
        for j in range(point.size):
            step = -slopes[j] / curvature[j, j]
            step = max(step, -point[j]) if j < n_bounded else step
            if step:
                point[j] += step
                gain += step * step * curvature[j, j]
                for k in range(point.size):
                    slopes[k] += step * curvature[j, k]
        if gain < 1e-3:
            break


@kernel
def draw_entries(stakes: Array, size: int, start: float) -> tuple[Array, Array]:
    """Systematic sampling: take an entry each time that the running sum passes a step of a `size`-th of the total."""
    total = 1e-300
    for stake in stakes:
        total += stake
    step = total / size
    places, drawn, count, running = np.empty(size + 2, np.int64), np.empty(size + 2), 0, start * step
    for place in range(stakes.size):
        running += min(stakes[place], step)
        if running >= step and count < places.size:
            running -= step
            places[count], drawn[count], count = place, max(stakes[place], step), count + 1
    return places[:count], drawn[:count]
