"""Count and look up the cells of sparse tables, through hash tables with linear probing.

A cell's key is its place in the `Addressing`. `codes` is (n_features, n_rows); `labels` and `weights` are (n_rows,).
"""

from typing import Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.cells import Recoding, locate
from tallybayes.kernels.jit import GOLDEN_MULTIPLIER, helper, kernel, unsigned
from tallybayes.kernels.lanes import LANES, add_scaled, load, prefetch, store
from tallybayes.kernels.layout import Addressing

_TILE = 512


class KeyIndex(NamedTuple):
    """A hash table for each table of a layout, from a key, counted from the table's start, to its cell."""

    slots: Array  # (slots of all tables, 2): key + 1 and cell + 1, or zeros
    shapes: Array  # (n_tables, 3): the first slot, and what `hash_shape` gives


@helper
def hash_shape(n_keys: int, n_possible: int) -> tuple[int, bool]:
    """Return log2 of a hash table's number of slots, and whether every possible key can have its own slot."""
    bits = 1
    while 1 << bits < min(n_possible, max(2 * n_keys, 1024)):
        bits += 1
    return bits, n_possible <= 1 << bits


@helper
def _first_slot(key: int, bits: int, is_direct: bool) -> Any:
    """Return the slot where probing for a key starts."""
    return key if is_direct else np.int64((unsigned(key) * GOLDEN_MULTIPLIER) >> unsigned(64 - bits))


@helper
def find_slot(slots: Array, start: int, bits: int, is_direct: bool, key: int) -> int:
    """Return the slot that holds a key, or else the empty one where it would go."""
    slot = _first_slot(key, bits, is_direct)
    while (slots[unsigned(start + slot), 0] != key + 1) & (slots[unsigned(start + slot), 0] != 0):
        slot = (slot + 1) & ((1 << bits) - 1)
    return unsigned(start + slot)


@kernel
def number_cells(codes: Array, addressing: Addressing, table: int, keys: Array, cells: Array) -> int:
    """Number one table's cells as they appear, into `cells` (n_rows,), and return how many there are.

    `keys` (n_rows,) gets their keys.
    """
    members, strides, offsets = addressing
    bits, is_direct = hash_shape(cells.size, offsets[table + 1] - offsets[table])
    slots = np.empty((1 << bits, 2), np.int64)
    for slot in range(len(slots)):
        slots[slot, 0] = 0
    tile = np.empty(_TILE, np.int64)
    n_cells = 0
    for first in range(0, cells.size, _TILE):
        count = min(_TILE, cells.size - first)
        locate(codes, first, count, members, strides, table, tile)
        for r in range(count):
            slot = find_slot(slots, 0, bits, is_direct, tile[r])
            if not slots[slot, 0]:
                slots[slot, 0], slots[slot, 1] = tile[r] + 1, n_cells
                keys[n_cells] = offsets[table] + tile[r]
                n_cells += 1
            cells[unsigned(first + r)] = slots[slot, 1]
    return n_cells


@kernel
def count_numbered(cells: Array, labels: Array, weights: Array, counts: Array) -> None:
    """Add each row's weight to its cell's row of `counts` (n_cells, n_classes)."""
    for r in range(cells.size):
        counts[unsigned(cells[r]), unsigned(labels[r])] += weights[r]


@kernel
def add_rows(source: Array, places: Array, target: Array) -> None:
    """Add each row of `source` (n, n_classes) to the row of `target` that `places` (n,) names."""
    for row in range(places.size):
        for c in range(source.shape[1]):
            target[unsigned(places[row]), c] += source[row, c]


@kernel
def copy_with_gaps(source: Array, places: Array, target: Array, width: int) -> None:
    """Copy the rows of `width` in the flat `source` to `target`, with a row of zeros before each of the `places`."""
    start = 0
    for gap in range(places.size + 1):
        stop = places[gap] * width if gap < places.size else source.size
        shift = unsigned(gap * width)
        for at in range(unsigned(start), unsigned(stop)):
            target[at + shift] = source[at]
        for at in range(unsigned(stop), unsigned(stop + width * (gap < places.size))):
            target[at + shift] = 0
        start = stop


@kernel
def sum_runs(cells: Array, starts: Array, stops: Array, sums: Array) -> None:
    """Add the rows starts[i]:stops[i] of `cells` (n_cells, n_classes) to row i of `sums`."""
    for run in range(starts.size):
        for cell in range(unsigned(starts[run]), unsigned(stops[run])):
            for c in range(cells.shape[1]):
                sums[run, c] += cells[cell, c]


@kernel
def recode_keys(keys: Array, old: Addressing, recoding: Recoding, new: Addressing, new_keys: Array) -> None:
    """Fill `new_keys` (n_cells,) with what the sorted `keys` become once their features have gained levels."""
    members, strides, offsets = old
    _, new_strides, new_offsets = new
    sizes, new_codes = recoding
    starts = np.cumsum(sizes) - sizes
    table = 0
    for cell in range(keys.size):
        while keys[cell] >= offsets[table + 1]:
            table += 1
        rest, new_key = keys[cell] - offsets[table], new_offsets[table]
        for axis in range(members.shape[1]):
            feature, stride = members[table, axis], strides[table, axis]
            if stride:
                code = rest // stride
                rest -= code * stride
                new_key += new_codes[starts[feature] + code] * new_strides[table, axis]
        new_keys[cell] = new_key


@kernel
def shape_index(bounds: Array, offsets: Array, shapes: Array) -> int:
    """Fill a `KeyIndex`'s `shapes`, and return its number of slots. Table t has cells bounds[t] to bounds[t + 1]."""
    n_slots = 0
    for table in range(len(shapes)):
        bits, is_direct = hash_shape(bounds[table + 1] - bounds[table], offsets[table + 1] - offsets[table])
        shapes[table, 0], shapes[table, 1], shapes[table, 2] = n_slots, bits, is_direct
        n_slots += 1 << bits
    return n_slots


@kernel
def fill_index(keys: Array, bounds: Array, offsets: Array, index: KeyIndex) -> None:
    """Put the sorted `keys` (n_cells,) in the zeroed slots."""
    slots, shapes = index
    for table in range(len(shapes)):
        for cell in range(bounds[table], bounds[table + 1]):
            key = keys[cell] - offsets[table]
            slot = find_slot(slots, shapes[table, 0], shapes[table, 1], shapes[table, 2] != 0, key)
            slots[slot, 0], slots[slot, 1] = key + 1, cell + 1


@kernel
def add_sparse_lookups(
    codes: Array, members: Array, strides: Array, slots: Array, shapes: Array, values: Array, scores: Array
) -> None:
    """Add each row's cell of every table in `values` (1 + n_cells, width) to `scores` (n_rows, width); both padded.

    The first row of `values` is zeros, for a cell that is not held. Each pass fetches ahead for the next.
    """
    n_rows, width = scores.shape
    tile = np.empty(min(_TILE, n_rows), np.int64)
    for table in range(members.shape[0]):
        start, bits, is_direct = shapes[table, 0], shapes[table, 1], shapes[table, 2] != 0
        for first in range(0, n_rows, _TILE):
            count = min(_TILE, n_rows - first)
            locate(codes, first, count, members, strides, table, tile)
            if is_direct:
                for r in range(count):
                    tile[r] = slots[unsigned(start + tile[r]), 1] * width
            else:
                for r in range(count):
                    prefetch(slots, 2 * (start + _first_slot(tile[r], bits, False)))
                for r in range(count):
                    tile[r] = slots[find_slot(slots, start, bits, False, tile[r]), 1] * width
                    prefetch(values, tile[r])
            for lane in range(0, width, LANES):
                for r in range(count):
                    at = (first + r) * width + lane
                    store(scores, at, add_scaled(load(scores, at), 1.0, load(values, tile[r] + lane)))
