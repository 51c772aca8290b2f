"""Evidence from a chain of features: what the last one adds to what the earlier ones say of the class.

A cell's class shares are its counts plus `rows` rows spread as in its parent, the cell without the last feature.
"""

import math
from typing import Any

import numpy as np

from tallybayes.kernels.jit import Array, kernel, unsigned


@kernel
def _lift(count: Any, rows: Any, parent_share: Any) -> Any:
    """share / parent_share, times a constant that is the same for every class."""
    return np.float32(1) + max(count, np.float32(0)) / (rows * parent_share)


@kernel
def evidence(count: float, rows: float, parent_share: float) -> float:
    return math.log(_lift(count, rows, parent_share)) if count > 0 else 0.0


@kernel
def _rough_log(x: float) -> Any:
    """To about four digits, in a form that vectorises."""
    bits = np.float32(x).view(np.int32)
    twos = np.int32(bits - 0x3F3504F3) >> 23  # so that the rest lies between the roots of 1/2 and 2
    rest = np.int32(bits - (twos << 23)).view(np.float32)
    u = (rest - np.float32(1)) / (rest + np.float32(1))
    return np.float32(twos) * np.float32(math.log(2)) + u * (np.float32(2) + np.float32(0.68) * u * u)


@kernel
def chain_values(counts: Array, sizes: Array, prior: Array, rows: float, weight: float, values: Array) -> None:
    """Fill the zeroed `values` of one table, whose axes have these `sizes`. Cells with a code 0 stay 0."""
    classes, n_parents = prior.size, len(counts) // sizes[-1]
    parents = np.zeros((n_parents, classes))
    for parent in range(n_parents):
        for cell in range(parent * sizes[-1], (parent + 1) * sizes[-1]):
            for c in range(classes):
                parents[parent, c] += counts[unsigned(cell), c]
    shares, is_known, span = np.zeros((1, classes)), np.empty(1, np.bool_), n_parents
    for c in range(classes):
        shares[0, c], is_known[0] = prior[c], True
    for axis in range(sizes.size - 1):
        size = sizes[axis]
        span //= size
        finer, known = np.zeros((len(shares) * size, classes)), np.empty(len(shares) * size, np.bool_)
        for cell in range(len(finer)):
            known[cell], total = is_known[cell // size] and cell % size > 0, rows
            for part in range(cell * span, (cell + 1) * span):
                for c in range(classes):
                    finer[cell, c] += parents[part, c]
                    total += parents[part, c]
            for c in range(classes):
                finer[cell, c] = (finer[cell, c] + rows * shares[cell // size, c]) / total
        shares, is_known = finer, known
    for parent in range(n_parents):
        for cell in range(parent * sizes[-1] + 1, (parent + 1) * sizes[-1] * is_known[parent]):
            for c in range(classes):
                if counts[unsigned(cell), c]:
                    values[cell, c] = weight * evidence(counts[cell, c], rows, shares[parent, c])


@kernel
def split_cells(
    parent_cells: Array, n_parents: int, codes: Array, size: int, labels: Array, weights: Array, n_classes: int,
    cells: Array,
) -> tuple[Array, Array]:  # fmt: skip
    """Number each row's cell among those that have rows. Returns their counts, and parent * size + code for each."""
    numbers = np.zeros(n_parents * size, np.int32)
    for r in range(cells.size):
        cells[r] = parent_cells[r] * size + codes[r]
        numbers[unsigned(cells[r])] = 1
    keys, n_cells = np.empty(numbers.size, np.int64), 0
    for key in range(numbers.size):
        keys[n_cells], is_used, numbers[key] = key, numbers[key], n_cells
        n_cells += is_used
    counts = np.zeros((n_cells, n_classes))
    for r in range(cells.size):
        cells[r] = numbers[unsigned(cells[r])]
        counts[unsigned(cells[r]), unsigned(labels[r])] += weights[r]
    return counts, keys[:n_cells]


@kernel
def leave_out(
    counts: Array, parents: Array, parent_shares: Array, rows: float, cells: Array, labels: Array, weights: Array,
    values: Array, own: Array,
) -> Array:  # fmt: skip
    """Fill `values` with each cell's evidence, and `own` with what leaving a row out changes for its class.

    Returns the shares for a row left out: [cell, c, 0] if its class is not c, and [cell, c, 1] if it is.
    """
    n_cells, classes = counts.shape
    shares, changes = np.empty((n_cells, classes, 2), np.float32), np.empty((n_cells, classes))
    for cell in range(n_cells):
        total, parent = 0.0, parents[cell]
        for c in range(classes):
            total += counts[cell, c]
        scale = 1 / (max(total - 1, 0.0) + rows)
        for c in range(classes):
            count, other, same = counts[cell, c], parent_shares[parent, c, 0], parent_shares[parent, c, 1]
            values[cell, c] = evidence(count, rows, other)
            changes[cell, c] = evidence(count - 1, rows, same) - values[cell, c]
            shares[cell, c, 0] = (count + rows * other) * scale + 1e-15
            shares[cell, c, 1] = (max(count - 1, 0.0) + rows * same) * scale + 1e-15
    for r in range(cells.size):
        at, c = unsigned(cells[r]), unsigned(labels[r])
        own[r] = changes[at, c]
        if weights[r] != 1:
            own[r] = evidence(counts[at, c] - weights[r], rows, parent_shares[parents[at], c, 1]) - values[at, c]
    return shares


@kernel
def screen(
    parent_cells: Array, parent_shares: Array, rows: float, codes: Array, sizes: Array, features: Array,
    labels: Array, weights: Array, hard: Array, rivals: Array, stakes: Array, promise: Array,
) -> None:  # fmt: skip
    """For each feature added to a chain, the slope of the leave-one-out log loss over the root of its curvature.

    Both come from a draw of `hard` rows, each with a rival class and, as its stake, that class's probability.
    """
    n_parents, classes, _ = parent_shares.shape
    n_rows, n_hard = labels.size, hard.size
    places, own_places = np.empty(n_rows, np.int32), np.empty(n_hard, np.uint32)
    shares, own_weights = np.empty((2, n_hard), np.float32), np.empty(n_hard, np.float32)
    steps, found = np.empty(n_hard, np.int32), np.empty((2, n_hard), np.float32)
    for i in range(n_hard):
        r = hard[i]
        own_places[i], own_weights[i], steps[i] = r, weights[r], rivals[i] - labels[r]
        shares[0, i], shares[1, i] = (
            parent_shares[parent_cells[r], rivals[i], 0],
            parent_shares[parent_cells[r], labels[r], 1],
        )
    for index in range(features.size):
        feature = unsigned(features[index])
        size = sizes[feature]
        counts = np.zeros(n_parents * size * classes, np.float32)
        for r in range(n_rows):
            places[r] = (parent_cells[r] * size + codes[feature, r]) * classes + labels[r]
        for r in range(n_rows):
            counts[np.uint32(places[r])] += np.float32(weights[r])
        for i in range(n_hard):
            place = places[own_places[i]]
            found[0, i], found[1, i] = counts[unsigned(place + steps[i])], counts[np.uint32(place)] - own_weights[i]
        slope = curvature = np.float32(0)
        for i in range(n_hard):
            same, other = (
                _lift(found[1, i], np.float32(rows), shares[1, i]),
                _lift(found[0, i], np.float32(rows), shares[0, i]),
            )
            gap = _rough_log(same / other)
            slope += np.float32(stakes[i]) * gap
            curvature += np.float32(stakes[i]) * gap * gap
        promise[index] = slope / math.sqrt(curvature / 2 + 1)
