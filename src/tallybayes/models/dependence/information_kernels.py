"""Mutual information from count tables."""

import math

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.jit import helper, kernel


@helper
def _information(table: Array) -> tuple[float, float]:
    """A two-way table's total, and that total times the mutual information of its axes."""
    rows, columns = np.zeros(table.shape[0]), np.zeros(table.shape[1])
    total, nats = 0.0, 0.0
    for a in range(rows.size):
        for b in range(columns.size):
            rows[a] += table[a, b]
            columns[b] += table[a, b]
            total += table[a, b]
    for a in range(rows.size):
        for b in range(columns.size):
            if table[a, b] > 0:
                nats += table[a, b] * math.log(table[a, b] * total / (rows[a] * columns[b]))
    return total, nats


@kernel
def pair_information(cells: Array, offsets: Array, sizes: Array, result: Array) -> None:
    classes, index = cells.shape[1], 0
    for p in range(sizes.size):
        for j in range(p + 1):
            table = cells[offsets[index] : offsets[index + 1]]
            index += 1
            if j == p:
                total, nats = _information(table[sizes[p] + 1 :: sizes[p] + 1])
            else:
                total, nats = 0.0, 0.0
                by_code = table.reshape(sizes[j], sizes[p], classes)
                for c in range(classes):
                    share = _information(by_code[1:, 1:, c])
                    total, nats = total + share[0], nats + share[1]
            result[j, p] = result[p, j] = max(nats, 0.0) / total if total else 0.0
