"""Evidence from a chain of features: what the last one adds to what the earlier ones say of the class.

A cell's class shares are its counts plus `rows` rows spread as in its parent, the cell without the last feature.
"""

import math
from typing import Any

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.jit import helper, kernel, unsigned


@helper
def _lift(count: Any, rows: Any, parent_share: Any) -> Any:
    """share / parent_share, times a constant that is the same for every class."""
    return np.float32(1) + max(count, np.float32(0)) / (rows * parent_share)


@helper
def evidence(count: float, rows: float, parent_share: float) -> float:
    return math.log(_lift(count, rows, parent_share)) if count > 0 else 0.0


@helper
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
    classes, flat = prior.size, counts.reshape(counts.size)
    n_axes, spans = sizes.size, np.empty(sizes.size + 1, np.int64)  # a cell's parent at each depth spans so many
    spans[n_axes] = 1
    for axis in range(n_axes - 1, -1, -1):
        spans[axis] = spans[axis + 1] * sizes[axis]
    shares, sums = np.empty((n_axes, classes)), np.empty(classes)
    for c in range(classes):
        shares[0, c] = prior[c]
    # Depth first, so that the parents without rows, which most are, are passed over whole.
    cell, depth = 0, 1
    while cell < len(counts):
        total, is_known = 0.0, cell % spans[depth - 1] > 0
        if is_known:
            for entry in range(unsigned(cell * classes), unsigned((cell + spans[depth]) * classes)):
                total += flat[entry]
        if total and depth < n_axes:
            for c in range(classes):
                sums[c] = rows * shares[depth - 1, c]
            for part in range(unsigned(cell), unsigned(cell + spans[depth])):
                for c in range(classes):
                    sums[c] += counts[part, c]
            for c in range(classes):
                shares[depth, c] = sums[c] / (total + rows)
            depth += 1
            continue
        for c in range(classes if total else 0):
            values[cell, c] = weight * evidence(counts[cell, c], rows, shares[depth - 1, c])
        cell += spans[depth]
        while depth > 1 and cell % spans[depth - 1] == 0:
            depth -= 1


# The search keeps its chains as terms of a pool: term t has the cells from bases[t] on, and cells[t] holds each row's.
# `shares` is for a row left out: [cell, c, 0] if its class is not c, and [cell, c, 1] if it is.


@kernel
def split_cells(
    links: Array, codes: Array, sizes: Array, labels: Array, weights: Array, bases: Array, cells: Array,
    n_cells: Array, counts: Array, keys: Array,
) -> None:  # fmt: skip
    """For each link of (term, parent, feature), number the cells that have rows, and count them.

    `counts` and `keys` start at the first link's cells. A key is the parent's cell * the feature's size + the code.
    """
    for link in range(len(links)):
        term, parent, feature = unsigned(links[link, 0]), unsigned(links[link, 1]), unsigned(links[link, 2])
        size, base, n_used = sizes[feature], bases[term] - bases[links[0, 0]], 0
        numbers = np.empty(n_cells[parent] * size, np.int32)
        for key in range(numbers.size):
            numbers[key] = 0
        for r in range(labels.size):
            cells[term, r] = cells[parent, r] * size + codes[feature, r]
            numbers[unsigned(cells[term, r])] = 1
        for key in range(numbers.size):
            if numbers[key]:
                keys[base + n_used], numbers[key], n_used = key, n_used, n_used + 1
        n_cells[term] = n_used
        for cell in range(unsigned(base), unsigned(base + n_used)):
            for c in range(counts.shape[1]):
                counts[cell, c] = 0.0
        for r in range(labels.size):
            cells[term, r] = numbers[unsigned(cells[term, r])]
            counts[unsigned(base + cells[term, r]), unsigned(labels[r])] += weights[r]


@kernel
def leave_out(
    links: Array, shrinkages: Array, sizes: Array, labels: Array, weights: Array, bases: Array, cells: Array,
    n_cells: Array, counts: Array, keys: Array, shares: Array, values: Array, own: Array,
) -> None:  # fmt: skip
    """Fill in each link's `shares`, the evidence of its cells, and what leaving a row out changes for its class."""
    classes, start = counts.shape[1], bases[links[0, 0]]
    for link in range(len(links)):
        term, parents, size = unsigned(links[link, 0]), bases[links[link, 1]], sizes[links[link, 2]]
        base, rows, changes = bases[term], shrinkages[term], np.empty((n_cells[term], classes))
        for number in range(n_cells[term]):
            cell, counted, total = unsigned(base + number), unsigned(base - start + number), 0.0
            parent = unsigned(parents + keys[counted] // size)
            for c in range(classes):
                total += counts[counted, c]
            for c in range(classes, values.shape[1]):
                values[cell, c] = 0.0
            scale = 1 / (max(total - 1, 0.0) + rows)
            for c in range(classes):
                count, other, same = counts[counted, c], shares[parent, c, 0], shares[parent, c, 1]
                values[cell, c] = evidence(count, rows, other)
                changes[number, c] = evidence(count - 1, rows, same) - values[cell, c]
                shares[cell, c, 0] = (count + rows * other) * scale + 1e-15
                shares[cell, c, 1] = (max(count - 1, 0.0) + rows * same) * scale + 1e-15
        for r in range(labels.size):
            own[term, r] = changes[unsigned(cells[term, r]), unsigned(labels[r])]
            if weights[r] != 1:
                at, c = base + cells[term, r], labels[r]
                same = shares[parents + keys[at - start] // size, c, 1]
                own[term, r] = evidence(counts[at - start, c] - weights[r], rows, same) - values[at, c]


@kernel
def screen(
    parents: Array, features: Array, rows: float, codes: Array, sizes: Array, labels: Array, weights: Array,
    bases: Array, cells: Array, n_cells: Array, shares: Array, hard: Array, rivals: Array, stakes: Array,
    promise: Array,
) -> None:  # fmt: skip
    """For each parent and its row of features up to a -1, the slope of the leave-one-out log loss over the root of its
    curvature. Both come from a draw of `hard` rows, each with a rival class and, as its stake, that one's probability.
    """
    classes, n_rows, n_hard = shares.shape[1], labels.size, hard.size
    places, steps = np.empty(n_rows, np.int32), np.empty(n_hard, np.int32)
    before, found = np.empty((3, n_hard), np.float32), np.empty((2, n_hard), np.float32)
    for task in range(parents.size):
        parent = unsigned(parents[task])
        for i in range(n_hard):
            r = unsigned(hard[i])
            cell, steps[i], before[2, i] = unsigned(bases[parent] + cells[parent, r]), rivals[i] - labels[r], weights[r]
            before[0, i], before[1, i] = shares[cell, unsigned(rivals[i]), 0], shares[cell, unsigned(labels[r]), 1]
        for index in range(features.shape[1]):
            if features[task, index] < 0:
                break
            feature = unsigned(features[task, index])
            size = sizes[feature]
            n_places = n_cells[parent] * size * classes
            # Rows take turns among copies of a small table, so as not to wait for each other's sums.
            turns = 3 * (16 * n_places < n_rows)
            counts = np.empty(n_places * (turns + 1), np.float32)
            for place in range(counts.size):
                counts[place] = 0
            for r in range(n_rows):
                places[r] = (cells[parent, r] * size + codes[feature, r]) * classes + labels[r]
            for r in range(n_rows):
                counts[unsigned(np.uint32(places[r]) + (r & turns) * n_places)] += weights[r]
            for turn in range(1, turns + 1):
                for place in range(n_places):
                    counts[place] += counts[unsigned(turn * n_places + place)]
            for i in range(n_hard):
                place = places[unsigned(hard[i])]
                found[0, i], found[1, i] = counts[np.uint32(place + steps[i])], counts[np.uint32(place)]
            slope = curvature = np.float32(0)
            for i in range(n_hard):
                other = _lift(found[0, i], np.float32(rows), before[0, i])
                gap = _rough_log(_lift(found[1, i] - before[2, i], np.float32(rows), before[1, i]) / other)
                slope += stakes[i] * gap
                curvature += stakes[i] * gap * gap
            promise[task, index] = slope / math.sqrt(curvature / 2 + 1)
