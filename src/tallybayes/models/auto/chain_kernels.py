"""Evidence from a chain of features: what the last one adds to what the earlier ones say of the class.

A cell's class shares are its counts plus a pseudo-count, the `shrinkage`, that is spread as in its parent: the cell
without the last feature.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.jit import helper, kernel, unsigned
from tallybayes.kernels.lanes import LANES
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
    """The statistics that a longer chain needs of its parent. Terms and cells are numbered as in `TermScores`."""

    n_cells: Array  # (n_terms,): those that have rows
    shares: Array  # (cells of all terms, n_classes, 2): class shares without one row of [0] another class, [1] this one
    slopes: Array  # (cells of all terms,): how far a class's share falls for each unit of its weight that is taken out


class CellCounts(NamedTuple):
    """The class counts in some terms' cells, end to end."""

    bounds: Array  # (n_terms + 1,)
    counts: Array  # (n_cells, n_classes)
    examples: Array  # (n_cells,): a row that is in each


@helper
def _lift(count: Any, scale: Any) -> Any:
    """Return share / parent_share, times a constant that all classes share. `scale` is 1 / the class's pseudo-count."""
    return np.float32(1) + (count if count > np.float32(0) else np.float32(0)) * scale


@helper
def evidence(count: float, shrinkage: float, parent_share: float) -> float:
    """Return log(share / parent_share), plus a constant that is the same for every class."""
    return math.log(_lift(count, 1 / (shrinkage * parent_share))) if count > 0 else 0.0


@helper
def _own_share(shares: Array, slopes: Array, cell: Any, label: int, weight: float) -> Any:
    """Return the share of a row's class in a cell, without that row.

    Exactly the row's own weight is taken out, since any other would betray its label.
    """
    return max(shares[cell, label, 0] - weight * slopes[cell], 1e-5 * shares[cell, label, 0])


@helper
def _quick_log(x: float) -> Any:
    """Return the logarithm to about six digits, in a form that vectorises."""
    bits = np.float32(x).view(np.int32)
    twos = np.int32(bits - 0x3F3504F3) >> 23  # so that the rest lies between the roots of 1/2 and 2
    rest = np.int32(bits - (twos << 23)).view(np.float32)
    u = (rest - np.float32(1)) / (rest + np.float32(1))
    series = np.float32(2) + u * u * (np.float32(0.666556) + u * u * np.float32(0.412))
    return np.float32(twos) * np.float32(math.log(2)) + u * series


@kernel
def fill_chain_values(
    keys: Array, counts: Array, tables: tuple[Array, Array, Array, Array, Array], prior: Array, values: Array
) -> None:
    """Run `_fill_table` on each table of a layout. Table t has the cells bounds[t] to bounds[t + 1]."""
    bounds, offsets, strides, shrinkages, weights = tables
    for table in range(len(weights)):
        start, stop = bounds[table], bounds[table + 1]
        own = keys[start:stop], offsets[table], counts[start:stop], strides[table]
        _fill_table(*own, prior, shrinkages[table], weights[table], values[start:stop])


@helper
def _fill_table(
    keys: Array, first: int, counts: Array, strides: Array, prior: Array, shrinkage: float, weight: float, values: Array
) -> None:
    """Fill the zeroed `values` (cells, padded classes) with one table's weighted evidence.

    `counts` (cells, n_classes) are those at the rising `keys` of a table that starts at key `first` and has these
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
        starts[depth], ends[depth], is_known[depth] = first, 0, True
    for c in range(n_classes):
        shares[0, c] = prior[c]
    for cell in range(keys.size):
        for depth in range(1, last + 1):
            if keys[cell] < ends[depth]:
                continue
            starts[depth] = keys[cell] - (keys[cell] - first) % strides[depth - 1]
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
def count_split(terms: Array, cells: Array, rows: CodedRows, found: CellCounts) -> None:
    """Count the rows into the zeroed counts of some `terms`, by their `cells` (all terms, n_rows)."""
    labels, weights = rows.labels, rows.weights
    bounds, counts, examples = found
    for place in range(terms.size):
        term, start = unsigned(terms[place]), bounds[place]
        for r in range(labels.size):
            cell = unsigned(start + cells[term, r])
            counts[cell, unsigned(labels[r])] += weights[r]
            examples[cell] = r


@kernel
def leave_one_out(
    terms: Array,
    parents: Array,
    shrinkages: Array,
    rows: CodedRows,
    term_scores: TermScores,
    chains: ChainCells,
    found: CellCounts,
) -> None:
    """Write the `values`, `corrections`, `shares` and `slopes` of some terms, from what `count_split` has found."""
    _, _, labels, weights, left_out = rows
    values, starts, cells, corrections = term_scores
    bounds, counts, examples = found
    _, shares, slopes = chains
    n_classes = counts.shape[1]
    # Flat loops over a block of cells vectorise, divisions and logarithms included.
    n_block = max(_BLOCK_ENTRIES // n_classes, 1)
    pairs = np.empty((n_block, n_classes, 2), np.float32)  # as in `shares`: counts, and then the logs of their lifts
    above = np.empty((n_block, n_classes, 2), np.float32)
    typical_corrections = np.empty((len(counts), n_classes), np.float32)
    for place in range(terms.size):
        term, parent, pseudo_count = unsigned(terms[place]), unsigned(parents[place]), np.float32(shrinkages[place])
        shift = starts[term] - bounds[place]
        for first in range(bounds[place], bounds[place + 1], n_block):
            size = min(n_block, bounds[place + 1] - first)
            for i in range(size):
                number, cell = unsigned(first + i), unsigned(first + i + shift)
                parent_cell = unsigned(starts[parent] + cells[parent, unsigned(examples[number])])
                total = 0.0
                for c in range(n_classes):
                    total += counts[number, c]
                scale = np.float32(1 / (max(total - left_out, 0.0) + pseudo_count))
                slopes[cell] = (1 + pseudo_count * slopes[parent_cell]) * scale
                for c in range(n_classes):
                    count, less = np.float32(counts[number, c]), np.float32(max(counts[number, c] - left_out, 0.0))
                    other, same = shares[parent_cell, c, 0], shares[parent_cell, c, 1]
                    pairs[i, c, 0], pairs[i, c, 1], above[i, c, 0], above[i, c, 1] = count, less, other, same
                    shares[cell, c, 0] = (count + pseudo_count * other) * scale + _TINY
                    shares[cell, c, 1] = (less + pseudo_count * same) * scale + _TINY
            for at in range(size * n_classes * 2):  # on into the later cells
                pairs[0, 0, at] = _quick_log(_lift(pairs[0, 0, at], np.float32(1) / (pseudo_count * above[0, 0, at])))
            for i in range(size):
                number, cell = unsigned(first + i), unsigned(first + i + shift)
                for c in range(values.shape[1] - LANES, values.shape[1]):
                    values[cell, unsigned(c)] = 0.0
                for c in range(n_classes):
                    values[cell, c] = pairs[i, c, 0]
                    typical_corrections[number, c] = pairs[i, c, 1] - pairs[i, c, 0]
        for r in range(labels.size):
            number, label = unsigned(bounds[place] + cells[term, r]), unsigned(labels[r])
            corrections[term, r] = typical_corrections[number, label]
            if weights[r] != left_out and left_out:
                own = _own_share(shares, slopes, starts[parent] + cells[parent, r], label, weights[r])
                without = evidence(counts[number, label] - weights[r], shrinkages[place], own)
                corrections[term, r] = without - values[starts[term] + cells[term, r], label]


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
    entries = np.empty(n_rows, np.int32)  # each row's place in the flat table of codes by cells by classes
    in_parent = np.empty(n_rows, np.int32)  # that place for code 0
    to_wrong_class = np.empty(n_draws, np.int32)  # the step from there
    drawn_weights = np.empty(n_draws, np.float32)
    scales = np.empty((2, n_draws), np.float32)  # 1 / the pseudo-count of the wrong class, and of the label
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
        for r in range(n_rows):
            in_parent[r] = cells[parent, r] * n_classes + labels[r]
        for i in range(n_draws):
            r = unsigned(drawn_rows[i])
            cell = unsigned(starts[parent] + cells[parent, r])
            to_wrong_class[i] = wrong_classes[i] - labels[r]
            drawn_weights[i] = weights[r]
            own = shares[cell, unsigned(labels[r]), 1]
            if weights[r] != left_out:
                own = _own_share(shares, slopes, np.int64(cell), unsigned(labels[r]), np.float64(weights[r]))
            scales[0, i], scales[1, i] = shares[cell, unsigned(wrong_classes[i]), 0], own
        for at in range(scales.size):  # on into the second row
            scales[0, at] = np.float32(1) / (np.float32(shrinkage) * scales[0, at])
        for index in range(features.shape[1]):
            if features[task, index] < 0:
                break
            feature, stride = unsigned(features[task, index]), np.int32(n_cells[parent] * n_classes)
            n_entries = stride * sizes[feature]
            # Rows take turns among four copies of a small table, so as not to wait for each other's sums.
            last_copy = 3 * (16 * n_entries < n_rows)
            for r in range(n_rows):
                entries[r] = codes[feature, r] * stride + in_parent[r]
            step = unsigned(n_entries * (last_copy > 0))
            for first in range(unsigned(0), unsigned(n_rows - n_rows % 4), unsigned(4)):
                for copy in range(unsigned(4)):
                    counts[np.uint32(entries[first + copy]) + copy * step] += weights[first + copy]
            for r in range(n_rows - n_rows % 4, n_rows):
                counts[entries[r]] += weights[r]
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
                wrong = _lift(drawn_counts[0, i], scales[0, i])
                right = _lift(drawn_counts[1, i] - drawn_weights[i], scales[1, i])
                margin = _quick_log(right / wrong)
                gain += sampling_weights[i] * margin
                hessian += sampling_weights[i] * margin * margin
            statistics[task, index] = gain / math.sqrt(hessian / 2 + 1)
