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

_BLOCK_ENTRIES = 1024
_TINY = np.float32(1e-15)  # keeps a share above 0


class CodedRows(NamedTuple):
    """The rows of a `Holdout`, as the search reads them."""

    codes: Array  # (n_features, n_rows)
    sizes: Array  # (n_features,): how many codes each has
    labels: Array  # (n_rows,)
    weights: Array  # (n_rows,): what each adds to the counts, and what is taken out again to score it
    left_out: float  # that weight, for a typical row that is scored


class ChainCells(NamedTuple):
    """What a longer chain needs of its parent. Terms and cells are numbered as in `TermScores`."""

    n_cells: Array  # (n_terms,): those that have rows
    shares: Array  # (cells of all terms, n_classes, 2): class shares without one row of [0] another class, [1] this one
    slopes: Array  # (cells of all terms,): how far a class's share falls for each unit of its weight that is taken out


class CellCounts(NamedTuple):
    """One term's cells."""

    counts: Array  # (n_cells, n_classes)
    examples: Array  # (n_cells,): a row that is in each


@helper
def _lift(count: Any, shrinkage: Any, parent_share: Any) -> Any:
    """share / parent_share, times a constant that is the same for every class."""
    return np.float32(1) + max(count, np.float32(0)) / (shrinkage * parent_share)


@helper
def evidence(count: float, shrinkage: float, parent_share: float) -> float:
    """log(share / parent_share), plus a constant that is the same for every class."""
    return math.log(_lift(count, shrinkage, parent_share)) if count > 0 else 0.0


@helper
def _own_share(shares: Array, slopes: Array, cell: Any, label: int, weight: float) -> Any:
    """Of a row's class, without that row. Taking out another weight than its own would betray its label."""
    return max(shares[cell, label, 0] - weight * slopes[cell], 1e-5 * shares[cell, label, 0])


@helper
def _quick_log(x: float) -> Any:
    """The logarithm to about six digits, in a form that vectorises."""
    bits = np.float32(x).view(np.int32)
    twos = np.int32(bits - 0x3F3504F3) >> 23  # so that the rest lies between the roots of 1/2 and 2
    rest = np.int32(bits - (twos << 23)).view(np.float32)
    u = (rest - np.float32(1)) / (rest + np.float32(1))
    series = np.float32(2) + u * u * (np.float32(0.666556) + u * u * np.float32(0.412))
    return np.float32(twos) * np.float32(math.log(2)) + u * series


@kernel
def all_chain_values(
    keys: Array, counts: Array, tables: tuple[Array, Array, Array, Array, Array], prior: Array, values: Array
) -> None:
    """`chain_values` for each table of a layout. Table t has the cells bounds[t] to bounds[t + 1]."""
    bounds, offsets, strides, shrinkages, weights = tables
    for table in range(len(weights)):
        start, stop = bounds[table], bounds[table + 1]
        own = keys[start:stop], offsets[table], counts[start:stop], strides[table]
        chain_values(*own, prior, shrinkages[table], weights[table], values[start:stop])


@helper
def chain_values(
    keys: Array,
    offset: int,
    counts: Array,
    strides: Array,
    prior: Array,
    shrinkage: float,
    weight: float,
    values: Array,
) -> None:
    """Fill the zeroed `values` (cells, padded classes) with one table's weighted evidence.

    `counts` (cells, n_classes) are those at the rising `keys` of a table that starts at `offset` and has these
    `strides`, which end in zeros. Cells with a code 0 stay 0.
    """
    n_classes = prior.size
    last = 0
    while last + 1 < strides.size and strides[last + 1]:
        last += 1
    shares = np.empty((last + 1, n_classes))  # of the current parent at each depth
    starts = np.empty(last + 1, np.int64)  # its first key
    ends = np.empty(last + 1, np.int64)
    is_known = np.empty(last + 1, np.bool_)
    for depth in range(last + 1):
        starts[depth], ends[depth], is_known[depth] = offset, 0, True
    for c in range(n_classes):
        shares[0, c] = prior[c]
    for cell in range(keys.size):
        for depth in range(1, last + 1):
            if keys[cell] < ends[depth]:
                continue
            starts[depth] = keys[cell] - (keys[cell] - offset) % strides[depth - 1]
            ends[depth] = starts[depth] + strides[depth - 1]
            is_known[depth] = is_known[depth - 1] and starts[depth] > starts[depth - 1]
            for c in range(n_classes):
                shares[depth, c] = shrinkage * shares[depth - 1, c]
            total, part = shrinkage, unsigned(cell)
            while part < keys.size and keys[part] < ends[depth]:
                for c in range(n_classes):
                    shares[depth, c] += counts[part, c]
                    total += counts[part, c]
                part += unsigned(1)
            for c in range(n_classes):
                shares[depth, c] /= total
        if is_known[last] and keys[cell] > starts[last]:
            for c in range(n_classes):
                values[cell, c] = weight * evidence(counts[cell, c], shrinkage, shares[last, c])


@kernel
def split_cells(triples: Array, rows: CodedRows, cells: Array, n_cells: Array) -> None:
    """Number the cells that have rows, for `triples` (n, 3) of (term, parent, feature).

    Writes those terms' rows of `cells` (n_terms, n_rows), and their `n_cells` (n_terms,).
    """
    codes, sizes = rows.codes, rows.sizes
    n_keys = 0
    for i in range(len(triples)):
        n_keys = max(n_keys, n_cells[triples[i, 1]] * sizes[triples[i, 2]])
    cell_of_key = np.empty(n_keys, np.int32)
    for key in range(n_keys):
        cell_of_key[key] = -1
    used_keys = np.empty(cells.shape[1] + 1, np.int32)
    for i in range(len(triples)):
        term, parent, feature = unsigned(triples[i, 0]), unsigned(triples[i, 1]), unsigned(triples[i, 2])
        size, n_used = sizes[feature], 0
        for r in range(cells.shape[1]):
            cells[term, r] = cells[parent, r] * size + codes[feature, r]
        for r in range(cells.shape[1]):  # without a branch, which a deep table would make a guess
            key = unsigned(cells[term, r])
            known = cell_of_key[key]
            used_keys[unsigned(n_used)] = key
            cells[term, r] = cell_of_key[key] = n_used if known < 0 else known
            n_used += known < 0
        n_cells[term] = n_used
        for cell in range(n_used):
            cell_of_key[unsigned(used_keys[cell])] = -1


@kernel
def count_split(cells: Array, rows: CodedRows, counts: Array, examples: Array) -> None:
    """Count the rows into `counts` (n_cells, n_classes) by their `cells` (n_rows,). `examples` gets one of each."""
    labels, weights = rows.labels, rows.weights
    for cell in range(len(counts)):
        for c in range(counts.shape[1]):
            counts[cell, c] = 0.0
    for r in range(cells.size):
        counts[unsigned(cells[r]), unsigned(labels[r])] += weights[r]
        examples[unsigned(cells[r])] = r


@kernel
def leave_one_out(
    term: int,
    parent: int,
    shrinkage: float,
    rows: CodedRows,
    term_scores: TermScores,
    chains: ChainCells,
    found: CellCounts,
) -> None:
    """Write a term's `values`, `corrections`, `shares` and `slopes`, from what `count_split` has found."""
    _, _, labels, weights, left_out = rows
    values, starts, cells, corrections = term_scores
    counts, examples = found
    _, shares, slopes = chains
    n_classes = counts.shape[1]
    start, parent_start = starts[term], starts[parent]
    # Flat loops over a block of cells vectorise, logarithms included.
    n_block = max(_BLOCK_ENTRIES // n_classes, 1)
    lifts = np.empty((2, n_block * n_classes), np.float32)  # with the row, and without it
    typical_corrections = np.empty(counts.shape, np.float32)
    for first in range(0, len(counts), n_block):
        last = min(first + n_block, len(counts))
        for number in range(unsigned(first), unsigned(last)):
            cell, above = unsigned(start) + number, unsigned(parent_start + cells[parent, unsigned(examples[number])])
            total, at = 0.0, unsigned((np.int64(number) - first) * n_classes)
            for c in range(n_classes):
                total += counts[number, c]
            scale, pseudo_count = np.float32(1 / (max(total - left_out, 0.0) + shrinkage)), np.float32(shrinkage)
            slopes[cell] = (1 + pseudo_count * slopes[above]) * scale
            for c in range(unsigned(n_classes)):
                count, less = np.float32(counts[number, c]), np.float32(max(counts[number, c] - left_out, 0.0))
                other, same = shares[above, c, 0], shares[above, c, 1]
                lifts[0, at + c], lifts[1, at + c] = _lift(count, pseudo_count, other), _lift(less, pseudo_count, same)
                shares[cell, c, 0] = (count + pseudo_count * other) * scale + _TINY
                shares[cell, c, 1] = (less + pseudo_count * same) * scale + _TINY
        for line in range(2):
            for entry in range(unsigned((last - first) * n_classes)):
                lifts[line, entry] = _quick_log(lifts[line, entry])
        for number in range(unsigned(first), unsigned(last)):
            cell, at = unsigned(start) + number, unsigned((np.int64(number) - first) * n_classes)
            for c in range(unsigned(n_classes)):
                values[cell, c] = lifts[0, at + c]
                typical_corrections[number, c] = lifts[1, at + c] - lifts[0, at + c]
            for c in range(n_classes, values.shape[1]):
                values[cell, c] = 0.0
    for r in range(labels.size):
        number, c = unsigned(cells[term, r]), unsigned(labels[r])
        corrections[term, r] = typical_corrections[number, c]
        if weights[r] != left_out and left_out:
            same = _own_share(shares, slopes, parent_start + cells[parent, r], c, weights[r])
            remaining = counts[number, c] - weights[r]
            corrections[term, r] = evidence(remaining, shrinkage, same) - values[start + cells[term, r], c]


@kernel
def screen(
    parents: Array, features: Array, shrinkage: float, rows: CodedRows, term_scores: TermScores, chains: ChainCells,
    draw: ErrorDraw, statistics: Array,
) -> None:  # fmt: skip
    """Write the score statistic of each of `parents` (n,) extended by each of its `features` (n, tries), up to a -1.

    `statistics` is (n, tries). Each is minus the gradient of the leave-one-out log loss in the new term's weight, over
    the root of its Hessian. The counts come from all rows, and the two derivatives from the `draw`.
    """
    codes, sizes, labels, weights, left_out = rows
    _, starts, cells, _ = term_scores
    n_cells, shares, slopes = chains
    drawn_rows, wrong_classes, sampling_weights = draw
    n_classes, n_rows, n_draws = shares.shape[1], labels.size, drawn_rows.size
    entries = np.empty(n_rows, np.int32)  # each row's place in the flat table of cells by classes
    to_wrong_class = np.empty(n_draws, np.int32)  # the step from there
    drawn_weights = np.empty(n_draws, np.float32)
    parent_shares = np.empty((2, n_draws), np.float32)  # of the wrong class, and of the label
    drawn_counts = np.empty((2, n_draws), np.float32)  # likewise
    most_entries = n_rows
    for task in range(parents.size):
        for feature in features[task]:
            most_entries = max(most_entries, n_cells[parents[task]] * sizes[feature] * n_classes * (feature >= 0))
    counts = np.empty(most_entries, np.float32)  # zeros between tries
    for entry in range(counts.size):
        counts[entry] = 0
    for task in range(parents.size):
        parent = unsigned(parents[task])
        for i in range(n_draws):
            r = unsigned(drawn_rows[i])
            cell = unsigned(starts[parent] + cells[parent, r])
            to_wrong_class[i] = wrong_classes[i] - labels[r]
            drawn_weights[i] = weights[r]
            parent_shares[0, i] = shares[cell, unsigned(wrong_classes[i]), 0]
            parent_shares[1, i] = shares[cell, unsigned(labels[r]), 1]
            if weights[r] != left_out:
                parent_shares[1, i] = _own_share(
                    shares, slopes, np.int64(cell), unsigned(labels[r]), np.float64(weights[r])
                )
        for index in range(features.shape[1]):
            if features[task, index] < 0:
                break
            feature = unsigned(features[task, index])
            size = sizes[feature]
            n_entries = n_cells[parent] * size * n_classes
            # Rows take turns among four copies of a small table, so as not to wait for each other's sums.
            last_copy = 3 * (16 * n_entries < n_rows)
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
            if n_entries < 16 * n_rows:
                for entry in range(n_entries * (last_copy + 1)):
                    counts[entry] = 0
            else:
                for r in range(n_rows):
                    counts[np.uint32(entries[r])] = 0
            gain = hessian = np.float32(0)
            for i in range(n_draws):
                wrong = _lift(drawn_counts[0, i], np.float32(shrinkage), parent_shares[0, i])
                right = _lift(drawn_counts[1, i] - drawn_weights[i], np.float32(shrinkage), parent_shares[1, i])
                margin = _quick_log(right / wrong)
                gain += sampling_weights[i] * margin
                hessian += sampling_weights[i] * margin * margin
            statistics[task, index] = gain / math.sqrt(hessian / 2 + 1)
