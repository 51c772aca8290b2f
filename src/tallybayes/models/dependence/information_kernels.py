"""Mutual information from count tables."""

import math

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.jit import helper, kernel


@helper
def _information(table: Array) -> tuple[float, float]:
    """Return a two-way table's total, and that total times the mutual information of its axes."""
    row_sums, column_sums = np.zeros(table.shape[0]), np.zeros(table.shape[1])
    total, nats = 0.0, 0.0
    for a in range(row_sums.size):
        for b in range(column_sums.size):
            row_sums[a] += table[a, b]
            column_sums[b] += table[a, b]
            total += table[a, b]
    for a in range(row_sums.size):
        for b in range(column_sums.size):
            if table[a, b] > 0:
                nats += table[a, b] * math.log(table[a, b] * total / (row_sums[a] * column_sums[b]))
    return total, nats


@kernel
def pair_information(cells: Array, offsets: Array, sizes: Array, result: Array) -> None:
    """Fill `result` (n_features, n_features) with I(j; p | class), and its diagonal with I(j; class), in nats.

    `cells` (n_cells, n_classes) holds the tables of `pair_scopes`, which start at `offsets` (n_tables + 1,).
    `sizes` is (n_features,). Code 0, a missing value, is left out.
    """
    n_classes = cells.shape[1]
    index = 0
    for p in range(sizes.size):
        for j in range(p + 1):
            table = cells[offsets[index] : offsets[index + 1]]
            index += 1
            if j == p:
                total, nats = _information(table[sizes[p] + 1 :: sizes[p] + 1])
            else:
                total, nats = 0.0, 0.0
                by_code = table.reshape(sizes[j], sizes[p], n_classes)
                for c in range(n_classes):
                    class_total, class_nats = _information(by_code[1:, 1:, c])
                    total += class_total
                    nats += class_nats
            result[j, p] = result[p, j] = max(nats, 0.0) / total if total else 0.0
