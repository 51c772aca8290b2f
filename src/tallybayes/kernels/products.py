"""Add the product of a block and a weight matrix to scores.

`weights` is (n_columns, width) and `scores` is (n_rows, width), where width is the padded number of classes.
The loops keep several sums going, to share loads and hide latency. Past the end they repeat the last row or lanes,
which stores the same result again.
"""

from tallybayes.arrays import Array
from tallybayes.kernels.blocks import four_from
from tallybayes.kernels.jit import kernel, unsigned
from tallybayes.kernels.lanes import LANES, add_scaled, add_squared, load, load_span, prefetch, store

_TILE_ROWS, _TILE_COLUMNS = 64, 128  # so that a span of weights stays in the nearest cache from row to row


@kernel
def add_linear_dense(
    values: Array, weights: Array, scores: Array, start: int, stop: int, span: tuple[int, ...]
) -> None:
    """Add `values` (n_rows, n_columns) @ weights for the classes from `start` to `stop`, len(span) at a time."""
    n_rows, n_columns = values.shape
    width = unsigned(scores.shape[1])
    for top in range(0, n_rows, _TILE_ROWS):
        for left in range(0, n_columns, _TILE_COLUMNS):
            for lane in range(unsigned(start), unsigned(stop), unsigned(len(span))):
                for first in range(top, min(top + _TILE_ROWS, n_rows), 4):
                    p, q, r, s = four_from(first, n_rows)
                    a, b = load_span(scores, p * width + lane, span), load_span(scores, q * width + lane, span)
                    c, d = load_span(scores, r * width + lane, span), load_span(scores, s * width + lane, span)
                    for j in range(unsigned(left), unsigned(min(left + _TILE_COLUMNS, n_columns))):
                        weight = load_span(weights, j * width + lane, span)
                        a = add_scaled(a, values[p, j], weight)
                        b = add_scaled(b, values[q, j], weight)
                        c = add_scaled(c, values[r, j], weight)
                        d = add_scaled(d, values[s, j], weight)
                    for row, total in ((p, a), (q, b), (r, c), (s, d)):
                        store(scores, row * width + lane, total)


@kernel
def add_quadratic_dense(values: Array, centres: Array, weights: Array, scores: Array) -> None:
    """Add weight * (x - centre)² for each x in `values` (n_rows, n_columns) but NaN. `centres` is like `weights`."""
    n_rows = scores.shape[0]
    width = unsigned(scores.shape[1])
    for first in range(0, n_rows, 4):
        p, q, r, s = four_from(first, n_rows)
        for lane in range(unsigned(0), width, unsigned(LANES)):
            a, b = load(scores, p * width + lane), load(scores, q * width + lane)
            c, d = load(scores, r * width + lane), load(scores, s * width + lane)
            for j in range(unsigned(values.shape[1])):
                centre, weight = load(centres, j * width + lane), load(weights, j * width + lane)
                a = add_squared(a, values[p, j], centre, weight)
                b = add_squared(b, values[q, j], centre, weight)
                c = add_squared(c, values[r, j], centre, weight)
                d = add_squared(d, values[s, j], centre, weight)
            for row, total in ((p, a), (q, b), (r, c), (s, d)):
                store(scores, row * width + lane, total)


@kernel
def add_linear_csr(values: Array, starts: Array, indices: Array, weights: Array, scores: Array) -> None:
    """Add the product with a CSR matrix: `values` and `indices` are (n_entries,), and `starts` is (n_rows + 1,)."""
    width = scores.shape[1]
    final = unsigned(indices.size - 1)
    for row in range(starts.size - 1):
        for p in range(0, width, 3 * LANES):
            q, r = min(p + LANES, width - LANES), min(p + 2 * LANES, width - LANES)
            a, b, c = (
                load(scores, row * width + p),
                load(scores, row * width + q),
                load(scores, row * width + r),
            )
            for entry in range(unsigned(starts[row]), unsigned(starts[row + 1])):
                x = values[entry]
                at = indices[entry] * width
                ahead = indices[min(entry + unsigned(24), final)] * width
                prefetch(weights, ahead + p)
                a = add_scaled(a, x, load(weights, at + p))
                if q > p:
                    prefetch(weights, ahead + r)
                    b = add_scaled(b, x, load(weights, at + q))
                    c = add_scaled(c, x, load(weights, at + r))
            for lane, total in ((r, c), (q, b), (p, a)):
                store(scores, row * width + lane, total)


@kernel
def add_linear_csc(values: Array, starts: Array, indices: Array, weights: Array, scores: Array) -> None:
    """Add the product with a CSC matrix: `values` and `indices` are (n_entries,), and `starts` is (n_columns + 1,)."""
    width = scores.shape[1]
    for j in range(starts.size - 1):
        if starts[j] == starts[j + 1]:
            continue
        for lane in range(0, width, LANES):
            weight = load(weights, j * width + lane)
            for entry in range(unsigned(starts[j]), unsigned(starts[j + 1])):
                at = indices[entry] * width + lane
                store(scores, at, add_scaled(load(scores, at), values[entry], weight))
