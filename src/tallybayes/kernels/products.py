"""Add the product of a block and a weight matrix to scores.

`weights` is (n_columns, width) and `scores` is (n_rows, width), where width is the padded number of classes.
The loops keep several sums going, to share loads and hide latency. Past the end they repeat the last row, which stores
the same result again. The linear ones take the classes a `span` at a time, and last a span of the `rest`.

With `checks`, a product stops before any row that has an UNUSUAL value or an index out of bounds. It returns the number
of rows that it has done. Values are read `as_amount`, under the `threshold`.
"""

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.blocks import CACHED_CELLS, TILE_CELLS, UNUSUAL, as_amount, four_from, read_tile
from tallybayes.kernels.jit import helper, kernel, unsigned
from tallybayes.kernels.lanes import LANES, add_scaled, add_squared, load, load_span, prefetch, store

Span = tuple[int, ...]

_TILE_ROWS, _TILE_COLUMNS = 64, 128  # so that a span of weights stays in the nearest cache from row to row
_FEW_WEIGHTS = 2**12
_ENTRIES_AHEAD = 32


@helper
def _add_tile(values: Array, top: int, tile: Array, weights: Array, scores: Array, lane: int, span: Span) -> None:
    """Add the product for the `tile` of rows from `top` on, in one span of classes from `lane` on.

    It also prefetches the next tile's values.
    """
    n_rows, n_columns, width = min(len(tile), len(values) - top), tile.shape[1], unsigned(scores.shape[1])
    corner, coming = unsigned(top) * width + unsigned(lane), (top + n_rows) * n_columns
    for left in range(0, n_columns, _TILE_COLUMNS):
        for first in range(0, n_rows, 4):
            p, q, r, s = four_from(first, n_rows)
            a, b = load_span(scores, corner + p * width, span), load_span(scores, corner + q * width, span)
            c, d = load_span(scores, corner + r * width, span), load_span(scores, corner + s * width, span)
            for j in range(unsigned(left), unsigned(min(left + _TILE_COLUMNS, n_columns))):
                prefetch(values, unsigned(coming + first * n_columns) + unsigned(4) * j)
                weight = load_span(weights, j * width + unsigned(lane), span)
                a, b = add_scaled(a, tile[p, j], weight), add_scaled(b, tile[q, j], weight)
                c, d = add_scaled(c, tile[r, j], weight), add_scaled(d, tile[s, j], weight)
            store(scores, corner + p * width, a)
            store(scores, corner + q * width, b)
            store(scores, corner + r * width, c)
            store(scores, corner + s * width, d)


@kernel
def add_linear_dense(
    values: Array, threshold: float | None, checks: bool, weights: Array, scores: Array, span: Span | None, rest: Span
) -> int:
    """Add the product of dense `values` (n_rows, n_columns) and `weights`. Return the number of rows done."""
    (n_rows, n_columns), width = values.shape, scores.shape[1]
    height = _TILE_ROWS if weights.size > _FEW_WEIGHTS else 2 * TILE_CELLS // (4 * n_columns + 1) * 4 + 4
    tile = np.empty((min(height, n_rows), n_columns))
    for top in range(0, n_rows, height):
        if read_tile(values, top, threshold, tile) >= UNUSUAL and checks:
            return top
        if span is not None:
            for lane in range(0, width - len(rest), len(span)):
                _add_tile(values, top, tile, weights, scores, lane, span)
        _add_tile(values, top, tile, weights, scores, width - len(rest), rest)
    return n_rows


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


@helper
def _add_rows(
    entries: tuple[Array, Array, Array], threshold: float | None, checks: bool, weights: Array, scores: Array,
    rows: tuple[int, int], lane: int, span: Span,
) -> int:  # fmt: skip
    """Add the product for a range of CSR rows, in one span of classes from `lane` on. Return where it stopped."""
    values, starts, indices = entries
    width, limit = scores.shape[1], unsigned(len(weights))
    most_bits = UNUSUAL - unsigned(1) if checks else ~unsigned(0)
    for row in range(rows[0], rows[1]):
        total, last = load_span(scores, row * width + lane, span), unsigned(starts[row + 1])
        ahead = min(unsigned(_ENTRIES_AHEAD), unsigned(indices.size) - last)
        for entry in range(unsigned(starts[row]), last):
            j = unsigned(indices[entry])
            amount, bits = as_amount(values[entry], threshold)
            if j >= limit or bits > most_bits:
                return row
            if weights.size > CACHED_CELLS:
                prefetch(values, entry + unsigned(TILE_CELLS))
                coming = indices[entry + ahead] * width + lane
                for line in range(0, len(span), 2 * LANES):
                    prefetch(weights, coming + line)
                if len(span) > 2 * LANES:
                    prefetch(weights, coming + len(span) - 1)
            total = add_scaled(total, amount, load_span(weights, np.int64(j) * width + lane, span))
        store(scores, row * width + lane, total)
    return rows[1]


@kernel
def add_linear_csr(
    values: Array, starts: Array, indices: Array, threshold: float | None, checks: bool, weights: Array, scores: Array,
    span: Span | None, rest: Span,
) -> int:  # fmt: skip
    """Add the product of a CSR matrix and `weights`. Return the number of rows done.

    `values` and `indices` are (n_entries,), and `starts` is (n_rows + 1,).
    """
    entries, (n_rows, width) = (values, starts, indices), scores.shape
    done = _add_rows(entries, threshold, checks, weights, scores, (0, n_rows), width - len(rest), rest)
    if span is not None:
        for lane in range(0, width - len(rest), len(span)):
            _add_rows(entries, threshold, False, weights, scores, (0, done), lane, span)
    return done


@kernel
def add_linear_csc(values: Array, starts: Array, indices: Array, weights: Array, scores: Array) -> None:
    """Add the product of a valid CSC matrix and `weights`.

    `values` and `indices` are (n_entries,), and `starts` is (n_columns + 1,).
    """
    width, n_columns, final = scores.shape[1], starts.size - 1, unsigned(indices.size - 1)
    for left in range(0, n_columns, 64):
        right = min(left + 64, n_columns)
        for j in range(left, right if starts[right] > starts[left] else left):  # in a few rows, most are empty
            for entry in range(unsigned(starts[j]), unsigned(starts[j + 1])):
                prefetch(scores, indices[min(entry + unsigned(_ENTRIES_AHEAD), final)] * width)
                for lane in range(0, width, LANES):
                    at = indices[entry] * width + lane
                    store(scores, at, add_scaled(load(scores, at), values[entry], load(weights, j * width + lane)))
