"""Turn values into small integer codes: by hashing, by binning, or by search among known levels."""

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.jit import GOLDEN_MULTIPLIER, helper, kernel, unsigned
from tallybayes.kernels.lanes import prefetch

_FEW_EDGES = 48


@kernel
def factorize_rows(words: Array, width: int | None, codes: Array, firsts: Array, slots: Array, bits: int) -> int:
    """Number the distinct rows of `words` (n_rows, width) in order of appearance, into `codes` (n_rows,).

    `firsts` (capacity,) gets the first row with each code. Returns the number of codes, or -1 past that capacity.
    `slots` is a hash table of 2**bits zeros. A `width` of None is 1, known to the compiler.
    """
    n_words = 1 if width is None else width
    count = 0
    for r in range(words.shape[0]):
        mixed = unsigned(0)
        for j in range(n_words):
            mixed = (mixed ^ (mixed >> unsigned(32)) ^ unsigned(words[r, j])) * GOLDEN_MULTIPLIER
        slot = mixed >> unsigned(64 - bits)
        while slots[slot]:
            first = unsigned(firsts[unsigned(slots[slot] - 1)])
            differ = False
            for j in range(n_words):
                differ |= words[r, j] != words[first, j]
            if not differ:
                break
            slot = (slot + unsigned(1)) & unsigned(slots.size - 1)
        if not slots[slot]:
            if count == firsts.size:
                return -1
            firsts[count] = r
            count += 1
            slots[slot] = count
        codes[r] = slots[slot] - 1
    return count


@kernel
def count_whole_numbers(values: Array, labels: Array, weights: Array, counts: Array) -> None:
    """Count the small whole numbers in `values` (n_rows, n_columns) into `counts` (n_classes, n_columns, n_slots).

    Slot v is for the number v, except that the last is for NaN, and the one before it for any other number.
    `labels` and `weights` are (n_rows,).
    """
    is_whole_type = values.dtype.type(0.5) == 0
    other, missing = unsigned(counts.shape[2] - 2), unsigned(counts.shape[2] - 1)
    for r in range(values.shape[0]):
        c, weight = unsigned(labels[r]), weights[r]
        for j in range(values.shape[1]):
            x = values[r, j]
            whole = np.int64(x if is_whole_type or abs(x) < 1e9 else -1)
            counts[c, j, min(unsigned(whole), other) if whole == x else other if x == x else missing] += weight


@helper
def count_below(keys: Array, first: int, size: int, x: float) -> int:
    """Count the keys less than x, among `size` sorted ones from `first` on, by a binary search without branches."""
    at = first
    while size > 1:
        half = size >> 1
        at += half * (keys[unsigned(at + half - 1)] < x)
        size -= half
    return at - first + (size > 0 and keys[unsigned(at)] < x)


@kernel
def code_numbers(values: Array, rules: Array, keys: Array, direct: Array, codes: Array) -> int:
    """Code the columns of `values` (n_rows, n_columns) into `codes` (n_features, n_rows); 0 is missing or unknown.

    Returns a column that holds infinity, or -1. `rules` is (n_rules, 8), and each rule is: row of `codes`, column of
    `values`, first key, number of keys, whether the keys are bin edges rather than levels, first entry in `direct`,
    number of entries, code for NaN. `keys` holds the rules' sorted edges or levels end to end, and `direct` the codes
    of the whole numbers from 0 up, which saves the search.
    """
    n_rows = values.shape[0]
    row_step = values.strides[0] // values.itemsize
    is_by_row = row_step > 1
    tile_values = np.empty(64)
    bins = np.empty(64, np.int64)
    for tile in range(0, n_rows, 64):
        start, stop = unsigned(tile), unsigned(min(tile + 64, n_rows))
        for rule in range(rules.shape[0]):
            feature, column = unsigned(rules[rule, 0]), unsigned(rules[rule, 1])
            first, size, are_edges = rules[rule, 2], rules[rule, 3], rules[rule, 4]
            first_direct, n_direct, missing = rules[rule, 5], rules[rule, 6], rules[rule, 7]
            ahead = (tile + 64) * row_step + rule * 64
            for line in range(0, 64 * is_by_row, 8):  # the hardware does not foresee this walk
                prefetch(values, ahead + line)
            if are_edges and size <= _FEW_EDGES:  # comparing with each vectorises, and searching does not
                for i in range(stop - start):
                    tile_values[i], bins[i] = values[start + i, column], 1
                for edge in range(first, first + size):
                    for i in range(stop - start):
                        bins[i] += keys[unsigned(edge)] < tile_values[i]
                n_infinite = 0
                for i in range(stop - start):
                    codes[feature, start + i] = bins[i] if tile_values[i] == tile_values[i] else missing
                    n_infinite += abs(tile_values[i]) == np.inf
                if not n_infinite:
                    continue
            for r in range(start, stop):
                x = values[r, column]
                if n_direct and 0 <= x < n_direct and int(x) == x:
                    codes[feature, r] = direct[unsigned(first_direct + int(x))]
                elif abs(x) == np.inf:
                    return int(rules[rule, 1])
                else:
                    below = count_below(keys, first, size, x)
                    known = are_edges or (below < size and keys[unsigned(first + below)] == x)
                    codes[feature, r] = (below + 1) * (known != 0) if x == x else missing
    return -1


@kernel
def renumber(codes: Array, numbers: Array) -> None:
    """Replace each of `codes` (n_rows,) with its entry in `numbers` (n_codes,)."""
    for r in range(codes.size):
        codes[r] = numbers[unsigned(codes[r])]
