"""Evidence from a chain of features: what the last one adds to what the earlier ones say of the class.

A cell's class shares are its counts plus a pseudo-count, the `shrinkage`, that is spread as in its parent: the cell
without the last feature.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.jit import helper, kernel, unsigned
from tallybayes.models.auto.newton_kernels import ErrorDraw, TermScores


class CodedRows(NamedTuple):
    """The sample, as the search reads it."""

    codes: Array  # (n_features, n_rows)
    sizes: Array  # (n_features,): how many codes each has
    labels: Array  # (n_rows,)
    weights: Array  # (n_rows,), with mean 1


class ChainCells(NamedTuple):
    """What a longer chain needs of its parent. Terms and cells are numbered as in `TermScores`."""

    n_cells: Array  # (n_terms,): those that have rows
    shares: Array  # (cells of all terms, n_classes, 2): class shares without one row of [0] another class, [1] this one


class CellCounts(NamedTuple):
    """Scratch space for some consecutive terms, which starts at the first one's cells."""

    counts: Array  # (cells, n_classes)
    keys: Array  # (cells,): the parent's cell * the feature's size + the code


@helper
def _lift(count: Any, shrinkage: Any, parent_share: Any) -> Any:
    """share / parent_share, times a constant that is the same for every class."""
    return np.float32(1) + max(count, np.float32(0)) / (shrinkage * parent_share)


@helper
def evidence(count: float, shrinkage: float, parent_share: float) -> float:
    """log(share / parent_share), plus a constant that is the same for every class."""
    return math.log(_lift(count, shrinkage, parent_share)) if count > 0 else 0.0


@helper
def _rough_log(x: float) -> Any:
    """The logarithm to about four digits, in a form that vectorises."""
    bits = np.float32(x).view(np.int32)
    twos = np.int32(bits - 0x3F3504F3) >> 23  # so that the rest lies between the roots of 1/2 and 2
    rest = np.int32(bits - (twos << 23)).view(np.float32)
    u = (rest - np.float32(1)) / (rest + np.float32(1))
    return np.float32(twos) * np.float32(math.log(2)) + u * (np.float32(2) + np.float32(0.68) * u * u)


@kernel
def chain_values(counts: Array, sizes: Array, prior: Array, shrinkage: float, weight: float, values: Array) -> None:
    """Fill the zeroed `values` (cells, padded classes) with one table's weighted evidence.

    `counts` is (cells, n_classes), where the cells are a flattened table of shape `sizes`. Cells with a code 0 stay 0.
    """
    n_classes = prior.size
    n_axes = sizes.size
    flat = counts.reshape(counts.size)
    spans = np.empty(n_axes + 1, np.int64)  # how many cells a parent at each depth covers
    spans[n_axes] = 1
    for axis in range(n_axes - 1, -1, -1):
        spans[axis] = spans[axis + 1] * sizes[axis]
    shares = np.empty((n_axes, n_classes))
    sums = np.empty(n_classes)
    for c in range(n_classes):
        shares[0, c] = prior[c]
    # Depth first, so that the parents without rows, which most are, are passed over whole.
    cell, depth = 0, 1
    while cell < len(counts):
        total = 0.0
        is_known = cell % spans[depth - 1] > 0
        if is_known:
            for entry in range(unsigned(cell * n_classes), unsigned((cell + spans[depth]) * n_classes)):
                total += flat[entry]
        if total and depth < n_axes:
            for c in range(n_classes):
                sums[c] = shrinkage * shares[depth - 1, c]
            for part in range(unsigned(cell), unsigned(cell + spans[depth])):
                for c in range(n_classes):
                    sums[c] += counts[part, c]
            for c in range(n_classes):
                shares[depth, c] = sums[c] / (total + shrinkage)
            depth += 1
            continue
        for c in range(n_classes if total else 0):
            values[cell, c] = weight * evidence(counts[cell, c], shrinkage, shares[depth - 1, c])
        cell += spans[depth]
        while depth > 1 and cell % spans[depth - 1] == 0:
            depth -= 1


@kernel
def split_cells(
    triples: Array, rows: CodedRows, term_scores: TermScores, chains: ChainCells, scratch: CellCounts
) -> None:
    """Number and count the cells that have rows, for `triples` (n, 3) of (term, parent, feature).

    Writes those terms' `cells` and `n_cells`, and `scratch`.
    """
    codes, sizes, labels, weights = rows
    _, starts, cells, _ = term_scores
    n_cells, _ = chains
    counts, keys = scratch
    for i in range(len(triples)):
        term, parent, feature = unsigned(triples[i, 0]), unsigned(triples[i, 1]), unsigned(triples[i, 2])
        size = sizes[feature]
        start = starts[term] - starts[triples[0, 0]]
        cell_of_key = np.empty(n_cells[parent] * size, np.int32)
        for key in range(cell_of_key.size):
            cell_of_key[key] = 0
        for r in range(labels.size):
            cells[term, r] = cells[parent, r] * size + codes[feature, r]
            cell_of_key[unsigned(cells[term, r])] = 1
        n_used = 0
        for key in range(cell_of_key.size):
            if cell_of_key[key]:
                keys[start + n_used] = key
                cell_of_key[key] = n_used
                n_used += 1
        n_cells[term] = n_used
        for cell in range(unsigned(start), unsigned(start + n_used)):
            for c in range(counts.shape[1]):
                counts[cell, c] = 0.0
        for r in range(labels.size):
            cells[term, r] = cell_of_key[unsigned(cells[term, r])]
            counts[unsigned(start + cells[term, r]), unsigned(labels[r])] += weights[r]


@kernel
def leave_one_out(
    triples: Array, shrinkages: Array, rows: CodedRows, term_scores: TermScores, chains: ChainCells, scratch: CellCounts
) -> None:
    """Write the `values`, `corrections` and `shares` of the terms that `split_cells` has counted into `scratch`.

    `triples` is as there, and `shrinkages` is (n_terms,).
    """
    _, sizes, labels, weights = rows
    values, starts, cells, corrections = term_scores
    n_cells, shares = chains
    counts, keys = scratch
    n_classes = counts.shape[1]
    scratch_start = starts[triples[0, 0]]
    for i in range(len(triples)):
        term = unsigned(triples[i, 0])
        start, parent_start = starts[term], starts[triples[i, 1]]
        size = sizes[triples[i, 2]]
        shrinkage = shrinkages[term]
        unit_corrections = np.empty((n_cells[term], n_classes))  # for a row of weight 1
        for number in range(n_cells[term]):
            cell, counted = unsigned(start + number), unsigned(start - scratch_start + number)
            parent = unsigned(parent_start + keys[counted] // size)
            total = 0.0
            for c in range(n_classes):
                total += counts[counted, c]
            for c in range(n_classes, values.shape[1]):
                values[cell, c] = 0.0
            scale = 1 / (max(total - 1, 0.0) + shrinkage)
            for c in range(n_classes):
                count = counts[counted, c]
                other, same = shares[parent, c, 0], shares[parent, c, 1]
                values[cell, c] = evidence(count, shrinkage, other)
                unit_corrections[number, c] = evidence(count - 1, shrinkage, same) - values[cell, c]
                shares[cell, c, 0] = (count + shrinkage * other) * scale + 1e-15
                shares[cell, c, 1] = (max(count - 1, 0.0) + shrinkage * same) * scale + 1e-15
        for r in range(labels.size):
            corrections[term, r] = unit_corrections[unsigned(cells[term, r]), unsigned(labels[r])]
            if weights[r] != 1:
                at = start + cells[term, r]
                c = labels[r]
                same = shares[parent_start + keys[at - scratch_start] // size, c, 1]
                remaining = counts[at - scratch_start, c] - weights[r]
                corrections[term, r] = evidence(remaining, shrinkage, same) - values[at, c]


@kernel
def screen(
    parents: Array, features: Array, shrinkage: float, rows: CodedRows, term_scores: TermScores, chains: ChainCells,
    draw: ErrorDraw, statistics: Array,
) -> None:  # fmt: skip
    """Write the score statistic of each of `parents` (n,) extended by each of its `features` (n, tries), up to a -1.

    `statistics` is (n, tries). Each is minus the gradient of the leave-one-out log loss in the new term's weight, over
    the root of its Hessian. The counts come from all rows, and the two derivatives from the `draw`.
    """
    codes, sizes, labels, weights = rows
    _, starts, cells, _ = term_scores
    n_cells, shares = chains
    drawn_rows, wrong_classes, sampling_weights = draw
    n_classes, n_rows, n_draws = shares.shape[1], labels.size, drawn_rows.size
    entries = np.empty(n_rows, np.int32)  # each row's place in the flat table of cells by classes
    to_wrong_class = np.empty(n_draws, np.int32)  # the step from there
    drawn_weights = np.empty(n_draws, np.float32)
    parent_shares = np.empty((2, n_draws), np.float32)  # of the wrong class, and of the label
    drawn_counts = np.empty((2, n_draws), np.float32)  # likewise
    for task in range(parents.size):
        parent = unsigned(parents[task])
        for i in range(n_draws):
            r = unsigned(drawn_rows[i])
            cell = unsigned(starts[parent] + cells[parent, r])
            to_wrong_class[i] = wrong_classes[i] - labels[r]
            drawn_weights[i] = weights[r]
            parent_shares[0, i] = shares[cell, unsigned(wrong_classes[i]), 0]
            parent_shares[1, i] = shares[cell, unsigned(labels[r]), 1]
        for index in range(features.shape[1]):
            if features[task, index] < 0:
                break
            feature = unsigned(features[task, index])
            size = sizes[feature]
            n_entries = n_cells[parent] * size * n_classes
            # Rows take turns among four copies of a small table, so as not to wait for each other's sums.
            last_copy = 3 * (16 * n_entries < n_rows)
            counts = np.empty(n_entries * (last_copy + 1), np.float32)
            for entry in range(counts.size):
                counts[entry] = 0
            for r in range(n_rows):
                entries[r] = (cells[parent, r] * size + codes[feature, r]) * n_classes + labels[r]
            for r in range(n_rows):
                counts[unsigned(np.uint32(entries[r]) + (r & last_copy) * n_entries)] += weights[r]
            for copy in range(1, last_copy + 1):
                for entry in range(n_entries):
                    counts[entry] += counts[unsigned(copy * n_entries + entry)]
            for i in range(n_draws):
                entry = entries[unsigned(drawn_rows[i])]
                drawn_counts[0, i] = counts[np.uint32(entry + to_wrong_class[i])]
                drawn_counts[1, i] = counts[np.uint32(entry)]
            gain = hessian = np.float32(0)
            for i in range(n_draws):
                wrong = _lift(drawn_counts[0, i], np.float32(shrinkage), parent_shares[0, i])
                right = _lift(drawn_counts[1, i] - drawn_weights[i], np.float32(shrinkage), parent_shares[1, i])
                margin = _rough_log(right / wrong)
                gain += sampling_weights[i] * margin
                hessian += sampling_weights[i] * margin * margin
            statistics[task, index] = gain / math.sqrt(hessian / 2 + 1)
