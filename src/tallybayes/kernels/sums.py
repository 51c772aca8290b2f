"""Add the rows of a block to sums or moments, class by class.

`labels` and `weights` are (n_rows,). Dense `values` are (n_rows, n_columns), and sparse ones (n_entries,).
"""

from typing import Any, NamedTuple

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.blocks import Pattern
from tallybayes.kernels.jit import helper, kernel, unsigned
from tallybayes.kernels.lanes import prefetch

_INFINITY = np.float64(np.inf).view(np.uint64)  # as bits, NaN and negative numbers are larger still


class ShiftedSums(NamedTuple):
    """Running sums for the shifted-data variance algorithm, all of shape (n_classes, n_columns).

    The origin is the first value seen: a large mean then costs no digits, and a constant is exact.
    """

    weights: Array
    origins: Array
    deviations: Array  # the sum of weight * (x - origin)
    squares: Array  # the sum of weight * (x - origin)²


@helper
def _amount(x: float, threshold: float | None) -> tuple[float, int]:
    """What x adds, and bits that are below infinity's unless it is missing, infinite, or a negative count."""
    bits: Any = np.float64(x if threshold is None else abs(x)).view(np.uint64)
    return x if threshold is None else 1.0 if x > threshold else 0.0, bits


@kernel
def sum_dense(values: Array, threshold: float | None, labels: Array, weights: Array, totals: Array) -> bool:
    """Add the rows to `totals` (n_classes, n_columns); with a `threshold`, count the values above it instead.

    Returns false if a value is missing, infinite, or a negative count. The totals are then of no use.
    """
    max_bits = unsigned(0)
    for r in range(values.shape[0]):
        c, weight = unsigned(labels[r]), weights[r]
        for j in range(values.shape[1]):
            amount, bits = _amount(values[r, j], threshold)
            totals[c, j] += weight * amount
            max_bits = max(max_bits, bits)
    return max_bits < _INFINITY


@kernel
def sum_sparse(
    values: Array, pattern: Pattern, threshold: float | None, labels: Array, weights: Array, totals: Array
) -> bool:
    """`sum_dense` for a CSR or CSC matrix. An index out of bounds is safe, and also returns false."""
    starts, indices, by_row, _ = pattern
    max_bits, max_index = unsigned(0), unsigned(0)
    limit = unsigned((totals.shape[1] if by_row else labels.size) - 1)
    for line in range(starts.size - 1):
        first, last = unsigned(starts[line]), unsigned(starts[line + 1])
        if by_row:
            c, weight = unsigned(labels[line]), weights[line]
            following = labels[min(line + 1, labels.size - 1)] * totals.shape[1]
            ahead = min(last - first, unsigned(indices.size) - last)
            for entry in range(first, last):
                prefetch(totals, following + indices[entry + ahead])  # for the next row
                j = unsigned(indices[entry])
                amount, bits = _amount(values[entry], threshold)
                totals[c, min(j, limit)] += weight * amount
                max_bits = max(max_bits, bits)
                max_index = max(max_index, j)
        else:
            for entry in range(first, last):
                coming = indices[min(entry + unsigned(32), unsigned(indices.size - 1))]
                prefetch(labels, coming)
                prefetch(weights, coming)
                r = unsigned(indices[entry])
                amount, bits = _amount(values[entry], threshold)
                if r > limit:
                    return False
                totals[unsigned(labels[r]), line] += weights[r] * amount
                max_bits = max(max_bits, bits)
    return max_bits < _INFINITY and max_index <= limit


@helper
def _observe(x: float, origin: float, weight: float) -> tuple[float, float, float]:
    """What x adds to the weights, deviations and squares of `ShiftedSums`. NaN adds nothing."""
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
