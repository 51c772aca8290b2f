"""Count and look up the cells of tables whose axes are coded features.

Tables lie end to end in an array of shape (n_cells, n_classes), where an `Addressing` finds them.
`codes` is (n_features, n_rows), and `labels` and `weights` are (n_rows,).
"""

from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.jit import helper, kernel, unsigned
from tallybayes.kernels.lanes import LANES, add_scaled, load, store
from tallybayes.kernels.layout import Addressing

_TILE = 1024


class Recoding(NamedTuple):
    """The new code of each old code, for features that have gained levels."""

    old_sizes: Array  # (n_features,)
    new_codes: Array  # (old_sizes.sum(),), feature after feature


@helper
def locate(codes: Array, first: int, count: int, members: Array, strides: Array, table: int, cells: Array) -> None:
    """Fill cells[:count] with the cell in one table, counted from its start, of each row from `first` on."""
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
def count_cells(codes: Array, addressing: Addressing, labels: Array, weights: Array, counts: Array) -> None:
    """Add each row's weight to its cell of every table, in `counts` of shape (n_cells, n_classes)."""
    members, strides, offsets = addressing
    n_rows, n_classes = codes.shape[1], counts.shape[1]
    flat = counts.reshape(counts.size)
    cells = np.empty((4, _TILE), np.int32)
    for first in range(0, n_rows, _TILE):
        count, table = min(_TILE, n_rows - first), 0
        while table < len(members):
            n_at_once = 4 if table + 4 <= len(members) else 1  # whose sums need not wait for each other
            for place in range(n_at_once):
                locate(codes, first, count, members, strides, table + place, cells[place])
                offset = np.int32(offsets[table + place])
                for r in range(count):
                    cells[place, r] = (cells[place, r] + offset) * n_classes + labels[unsigned(first + r)]
            for r in range(count):
                weight = weights[unsigned(first + r)]
                flat[np.uint32(cells[0, r])] += weight
                if n_at_once == 4:
                    for place in range(1, 4):
                        flat[np.uint32(cells[place, r])] += weight
            table += n_at_once


@kernel
def add_lookups(codes: Array, members: Array, strides: Array, offsets: Array, values: Array, scores: Array) -> None:
    """Add each row's cell of every table in `values` (n_cells, width) to `scores` (n_rows, width); both padded."""
    n_rows, width = scores.shape
    n_tables, height = len(members), max(64, _TILE * LANES // width // 2)
    cells = np.empty((4, height), np.int32)
    for first in range(0, n_rows, height):
        count, table = min(height, n_rows - first), 0
        while table < n_tables:
            n_at_once = 4 if table + 4 <= n_tables else 1  # which share the load and the store of the scores
            for place in range(n_at_once):
                locate(codes, first, count, members, strides, table + place, cells[place])
                for r in range(count):
                    cells[place, r] += offsets[table + place]
            for lane in range(0, width, LANES):
                for r in range(count):
                    at = (first + r) * width + lane
                    total = add_scaled(load(scores, at), 1.0, load(values, cells[0, r] * width + lane))
                    if n_at_once == 4:
                        for place in range(1, 4):
                            total = add_scaled(total, 1.0, load(values, cells[place, r] * width + lane))
                    store(scores, at, total)
            table += n_at_once


@kernel
def add_true_class_lookups(codes: Array, addressing: Addressing, values: Array, labels: Array, scores: Array) -> None:
    """Add each row's cells for its true class alone, from `values` (n_cells, n_classes) to `scores` (n_rows,)."""
    members, strides, offsets = addressing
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
def add_recoded(source: Array, old: Addressing, recoding: Recoding, new: Addressing, target: Array) -> None:
    """Add the tables in `source` (n_old_cells, n_classes) to the larger ones in `target` (n_new_cells, n_classes)."""
    members, strides, offsets = old
    _, new_strides, new_offsets = new
    sizes, new_codes = recoding
    starts = np.cumsum(sizes) - sizes
    for table in range(members.shape[0]):
        for cell in range(offsets[table + 1] - offsets[table]):
            total = 0.0
            for c in range(source.shape[1]):
                total += source[offsets[table] + cell, c]
            if not total:  # as in most cells of a deep table
                continue
            new_cell = new_offsets[table]
            for axis in range(members.shape[1]):
                feature, stride = members[table, axis], strides[table, axis]
                if stride:
                    code = cell // stride % sizes[feature]
                    new_cell += new_codes[starts[feature] + code] * new_strides[table, axis]
            for c in range(source.shape[1]):
                target[new_cell, c] += source[offsets[table] + cell, c]


@kernel
def sum_middle(cells: Array, sums: Array) -> None:
    """Add `cells` (a, n, b) along the middle axis to `sums` (a, b). numpy is slow at that where b is small."""
    for outer in range(cells.shape[0]):
        for middle in range(cells.shape[1]):
            for inner in range(cells.shape[2]):
                sums[outer, inner] += cells[outer, middle, inner]
