"""Add the rows of a block to sums or moments, class by class.

`labels` and `weights` are (n_rows,). Dense `values` are (n_rows, n_columns), and sparse ones (n_entries,).
"""

from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.blocks import CACHED_CELLS, TILE_CELLS, UNUSUAL, Pattern, as_amount, read_tile
from tallybayes.kernels.jit import helper, kernel, unsigned
from tallybayes.kernels.lanes import LANES, add_scaled, load, prefetch, store


class ShiftedSums(NamedTuple):
    """Running sums for the shifted-data variance algorithm, all of shape (n_classes, n_columns).

    The origin is the first value seen: a large mean then costs no digits, and a constant is exact.
    """

    weights: Array
    origins: Array
    deviations: Array  # the sum of weight * (x - origin)
    squares: Array  # the sum of weight * (x - origin)²


@kernel
def sum_dense(values: Array, threshold: float | None, labels: Array, weights: Array, totals: Array) -> bool:
    """Add the rows to `totals` (n_classes, n_columns); with a `threshold`, count the values above it instead.

    Returns false if a value is missing, infinite, or a negative count.
    """
    n_rows, n_columns = values.shape
    tile, is_plain = np.empty((TILE_CELLS // n_columns + 1, n_columns)), True
    for top in range(0, n_rows, len(tile)):
        is_plain &= read_tile(values, top, threshold, tile) < UNUSUAL
        for r in range(min(len(tile), n_rows - top)):
            c, weight = unsigned(labels[unsigned(top + r)]), weights[unsigned(top + r)]
            at, total_at = r * n_columns, np.int64(c) * n_columns
            for j in range(0, n_columns - LANES + 1, LANES):
                prefetch(values, top * n_columns + at + j + TILE_CELLS)
                store(totals, total_at + j, add_scaled(load(totals, total_at + j), weight, load(tile, at + j)))
            for j in range(unsigned(n_columns - n_columns % LANES), unsigned(n_columns)):
                totals[c, j] += weight * tile[r, j]
    return is_plain


@kernel
def sum_sparse(
    values: Array, pattern: Pattern, threshold: float | None, labels: Array, weights: Array, totals: Array
) -> bool:
    """Add the rows of a CSR or CSC matrix to `totals`, as `sum_dense` does.

    An index out of bounds is safe, and also returns false.
    """
    starts, indices, by_row, _ = pattern
    limit = unsigned(totals.shape[1] if by_row else labels.size)
    is_plain = True
    for line in range(starts.size - 1):
        first, last = unsigned(starts[line]), unsigned(starts[line + 1])
        if by_row:
            c, weight = unsigned(labels[line]), weights[line]
            following = labels[min(line + 1, labels.size - 1)] * totals.shape[1]
            ahead = min(last - first, unsigned(indices.size) - last)
            for entry in range(first, last):
                if totals.size > CACHED_CELLS:
                    prefetch(values, entry + unsigned(TILE_CELLS))
                    prefetch(totals, following + indices[entry + ahead])  # for the next row
                j = unsigned(indices[entry])
                amount, bits = as_amount(values[entry], threshold)
                if j >= limit or bits >= UNUSUAL:
                    if j >= limit:
                        return False
                    is_plain = False
                totals[c, j] += weight * amount
        else:
            for entry in range(first, last):
                coming = indices[min(entry + unsigned(32), unsigned(indices.size - 1))]
                prefetch(labels, coming)
                prefetch(weights, coming)
                r = unsigned(indices[entry])
                amount, bits = as_amount(values[entry], threshold)
                if r >= limit:
                    return False
                totals[unsigned(labels[r]), line] += weights[r] * amount
                is_plain &= bits < UNUSUAL
    return is_plain


@helper
def _observe(x: float, origin: float, weight: float) -> tuple[float, float, float]:
    """Return what x adds to the weights, deviations and squares of `ShiftedSums`. NaN adds nothing."""
    deviation = x - origin if x == x else 0.0
    return weight if x == x else 0.0, weight * deviation, weight * deviation * deviation


@kernel
def moments_dense(values: Array, labels: Array, weights: Array, sums: ShiftedSums) -> None:
    """Add `values` (n_rows, n_columns) to the running sums."""
    seen, origins, deviations, squares = sums
    lacks_origin = np.empty(len(seen), np.int64)  # for each class, whether some column may have no origin yet
    for c in range(len(seen)):
        lacks_origin[c] = 1
    for r in range(values.shape[0]):
        c, weight = unsigned(labels[r]), weights[r]
        if lacks_origin[c]:
            lacks_origin[c] = 0
            for j in range(values.shape[1]):
                origins[c, j] = origins[c, j] if seen[c, j] else values[r, j]
                lacks_origin[c] += origins[c, j] != origins[c, j]
        for j in range(0, values.shape[1], 8):
            prefetch(values, (r + 8) * values.shape[1] + j)
        for j in range(values.shape[1]):
            observed, deviation, square = _observe(values[r, j], origins[c, j], weight)
            seen[c, j] += observed
            deviations[c, j] += deviation
            squares[c, j] += square


@kernel
def moments_sparse(values: Array, pattern: Pattern, labels: Array, weights: Array, sums: ShiftedSums) -> None:
    """Add the stored `values` (n_entries,) of a CSR or CSC matrix to the running sums, but not its implicit zeros."""
    starts, indices, by_row, _ = pattern
    seen, origins, deviations, squares = sums
    for line in range(starts.size - 1):
        for entry in range(starts[line], starts[line + 1]):
            r, j = (line, indices[entry]) if by_row else (indices[entry], line)
            at = labels[r], j
            origins[at] = origins[at] if seen[at] else values[entry]
            observed, deviation, square = _observe(values[entry], origins[at], weights[r])
            seen[at] += observed
            deviations[at] += deviation
            squares[at] += square


@kernel
def sum_weights(labels: Array, weights: Array, totals: Array) -> None:
    """Add each row's weight to its class in `totals` (n_classes,)."""
    for r in range(labels.size):
        totals[unsigned(labels[r])] += weights[r]
