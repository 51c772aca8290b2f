"""Add the rows of a block to sums or moments, class by class."""

from typing import Any

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.jit import helper, kernel, unsigned
from tallybayes.kernels.lanes import prefetch

_INFINITY = np.float64(np.inf).view(np.uint64)  # as bits, NaN and negative numbers are larger still


@helper
def _amount(x: float, threshold: float | None) -> tuple[float, int]:
    """What x adds, and bits that are below infinity's unless it is missing, infinite, or a negative count."""
    bits: Any = np.float64(x if threshold is None else abs(x)).view(np.uint64)
    return x if threshold is None else 1.0 if x > threshold else 0.0, bits


@kernel
def sum_dense(values: Array, threshold: float | None, labels: Array, weights: Array, totals: Array) -> bool:
    """With a `threshold`, count the values above it. Returns false if `_amount` finds a flaw."""
    worst = unsigned(0)
    for r in range(values.shape[0]):
        c, weight = unsigned(labels[r]), weights[r]
        for j in range(values.shape[1]):
            amount, bits = _amount(values[r, j], threshold)
            totals[c, j] += weight * amount
            worst = max(worst, bits)
    return worst < _INFINITY


@kernel
def sum_sparse(
    values: Array, threshold: float | None, starts: Array, indices: Array, by_row: bool, labels: Array, weights: Array,
    totals: Array,
) -> bool:  # fmt: skip
    """Like `sum_dense`. An index out of bounds is safe, and a flaw too."""
    worst, highest, limit = unsigned(0), unsigned(0), unsigned((totals.shape[1] if by_row else labels.size) - 1)
    for line in range(starts.size - 1):
        first, last = unsigned(starts[line]), unsigned(starts[line + 1])
        if by_row:
            c, weight = unsigned(labels[line]), weights[line]
            following = labels[min(line + 1, labels.size - 1)] * totals.shape[1]
            ahead = min(last - first, unsigned(indices.size) - last)
            for entry in range(first, last):
                prefetch(totals, following + indices[entry + ahead])  # for the next row
                j, (amount, bits) = unsigned(indices[entry]), _amount(values[entry], threshold)
                totals[c, min(j, limit)] += weight * amount
                worst, highest = max(worst, bits), max(highest, j)
        else:
            for entry in range(first, last):
                coming = indices[min(entry + unsigned(32), unsigned(indices.size - 1))]
                prefetch(labels, coming)
                prefetch(weights, coming)
                r, (amount, bits) = unsigned(indices[entry]), _amount(values[entry], threshold)
                if r > limit:
                    return False
                totals[unsigned(labels[r]), line] += weights[r] * amount
                worst = max(worst, bits)
    return worst < _INFINITY and highest <= limit


@helper
def _observe(x: float, origin: float, weight: float) -> tuple[float, float, float]:
    """What x adds to the weight, the gaps and their squares.

    The origin is the first value seen: a large mean then costs no digits, and a constant is exact.
    """
    gap = x - origin if x == x else 0.0
    return weight if x == x else 0.0, weight * gap, weight * gap * gap


@kernel
def moments_dense(
    values: Array, labels: Array, weights: Array, seen: Array, origins: Array, gaps: Array, squares: Array
) -> None:
    lacking = np.empty(len(seen), np.int64)  # for each class, whether some column may have no origin yet
    for c in range(len(seen)):
        lacking[c] = 1
    for r in range(values.shape[0]):
        c, weight = unsigned(labels[r]), weights[r]
        if lacking[c]:
            lacking[c] = 0
            for j in range(values.shape[1]):
                origins[c, j] = origins[c, j] if seen[c, j] else values[r, j]
                lacking[c] += origins[c, j] != origins[c, j]
        for j in range(0, values.shape[1], 8):
            prefetch(values, (r + 8) * values.shape[1] + j)
        for j in range(values.shape[1]):
            share, gap, square = _observe(values[r, j], origins[c, j], weight)
            seen[c, j] += share
            gaps[c, j] += gap
            squares[c, j] += square


@kernel
def moments_sparse(
    values: Array, starts: Array, indices: Array, by_row: bool, labels: Array, weights: Array,
    seen: Array, origins: Array, gaps: Array, squares: Array,
) -> None:  # fmt: skip
    for line in range(starts.size - 1):
        for entry in range(starts[line], starts[line + 1]):
            r, j = (line, indices[entry]) if by_row else (indices[entry], line)
            at = labels[r], j
            origins[at] = origins[at] if seen[at] else values[entry]
            share, gap, square = _observe(values[entry], origins[at], weights[r])
            seen[at], gaps[at], squares[at] = seen[at] + share, gaps[at] + gap, squares[at] + square


@kernel
def sum_weights(labels: Array, weights: Array, totals: Array) -> None:
    for r in range(labels.size):
        totals[unsigned(labels[r])] += weights[r]
