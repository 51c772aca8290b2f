"""Count and look up the cells of tables whose axes are coded features.

Tables lie end to end, a row for each cell and a column for each class. Table t starts at offsets[t],
and its axes are the features members[t] with steps strides[t]; a stride of 0 ends the list.
"""

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.jit import helper, kernel, unsigned
from tallybayes.kernels.lanes import LANES, add_scaled, load, store

_TILE = 1024


@helper
def locate(codes: Array, first: int, count: int, members: Array, strides: Array, table: int, cells: Array) -> None:
    """Write the cell of one table, from its own start, for `count` rows from `first` on."""
    feature, stride = unsigned(members[table, 0]), strides[table, 0]
    for r in range(count):
        cells[r] = codes[feature, unsigned(first + r)] * stride
    for axis in range(1, members.shape[1]):
        feature, stride = unsigned(members[table, axis]), strides[table, axis]
        if stride == 0:
            break
        for r in range(count):
            cells[r] += codes[feature, unsigned(first + r)] * stride


@kernel
def count_cells(
    codes: Array, members: Array, strides: Array, offsets: Array, labels: Array, weights: Array, counts: Array
) -> None:
    rows, classes = codes.shape[1], counts.shape[1]
    flat = counts.reshape(counts.size)
    cells = np.empty(4 * _TILE, np.int32)
    for first in range(0, rows, cells.size):
        count = min(cells.size, rows - first)
        for table in range(members.shape[0]):
            locate(codes, first, count, members, strides, table, cells)
            for r in range(count):
                cells[r] = cells[r] * classes + labels[unsigned(first + r)]
            base = offsets[table] * classes
            for r in range(count):
                flat[unsigned(base + cells[r])] += weights[unsigned(first + r)]


@kernel
def add_lookups(codes: Array, members: Array, strides: Array, offsets: Array, values: Array, scores: Array) -> None:
    rows, width = scores.shape
    cells = np.empty(max(64, _TILE * LANES // width // 2), np.int32)
    for first in range(0, rows, cells.size):
        count = min(cells.size, rows - first)
        for table in range(members.shape[0]):
            locate(codes, first, count, members, strides, table, cells)
            for lane in range(0, width, LANES):
                base = offsets[table] * width + lane
                for r in range(count):
                    at = (first + r) * width + lane
                    store(scores, at, add_scaled(load(scores, at), 1.0, load(values, base + cells[r] * width)))


@kernel
def add_own_lookups(
    codes: Array, members: Array, strides: Array, offsets: Array, values: Array, labels: Array, scores: Array
) -> None:
    """Like `add_lookups`, for each row's own class alone."""
    cells = np.empty(_TILE, np.int32)
    for first in range(0, scores.size, cells.size):
        count = min(cells.size, scores.size - first)
        for table in range(members.shape[0]):
            locate(codes, first, count, members, strides, table, cells)
            base = offsets[table]
            for r in range(count):
                at = unsigned(first + r)
                scores[at] += values[unsigned(base + cells[r]), unsigned(labels[at])]


@kernel
def add_recoded(
    source: Array, members: Array, strides: Array, offsets: Array, sizes: Array, recodes: Array,
    new_strides: Array, new_offsets: Array, target: Array,
) -> None:  # fmt: skip
    """Add tables to larger ones. `recodes` holds each old code's new code, feature after feature."""
    starts = np.cumsum(sizes) - sizes
    for table in range(members.shape[0]):
        for cell in range(offsets[table + 1] - offsets[table]):
            total, moved = 0.0, new_offsets[table]
            for c in range(source.shape[1]):
                total += source[offsets[table] + cell, c]
            if not total:  # as in most cells of a deep table
                continue
            for axis in range(members.shape[1]):
                feature, stride = members[table, axis], strides[table, axis]
                if stride:
                    code = cell // stride % sizes[feature]
                    moved += recodes[starts[feature] + code] * new_strides[table, axis]
            for c in range(source.shape[1]):
                target[moved, c] += source[offsets[table] + cell, c]
