"""Values to small integer codes."""

import numpy as np

from tallybayes.kernels.jit import Array, kernel, unsigned
from tallybayes.kernels.lanes import prefetch

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel
def factorize_rows(words: Array, codes: Array, firsts: Array, bits: int) -> int:
    """Number the distinct rows of `words` as they appear, and note the first row of each in `firsts`.

    Returns their count, or -1 if `firsts` is too short. The hash table has 2**bits slots.
    """
    slots = np.zeros(1 << bits, np.int32)
    count = 0
    for r in range(words.shape[0]):
        mixed = unsigned(0)
        for j in range(words.shape[1]):
            mixed = (mixed ^ (mixed >> unsigned(32)) ^ unsigned(words[r, j])) * _GOLDEN
        slot = mixed >> unsigned(64 - bits)
        while slots[slot]:
            first = unsigned(firsts[unsigned(slots[slot] - 1)])
            differ = False
            for j in range(words.shape[1]):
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
def mark_whole_numbers(values: Array, seen: Array) -> None:
    """Set seen[j, v] for each small whole v in column j. The last slot stands for any other number."""
    (rows, columns), other = values.shape, seen.shape[1] - 1
    masks = np.zeros(columns, np.uint64)  # a bit for each of 0 to 62: a vectorised way to skip what is known
    for tile in range(0, rows, 64):
        start, stop = unsigned(tile), unsigned(min(tile + 64, rows))
        news = unsigned(0)
        for r in range(start, stop):
            for j in range(columns):
                x = values[r, j]
                is_small = (x >= 0) & (x < 63) & (np.int32(x) == x)
                news |= (unsigned(x == x) << unsigned(np.int32(x) if is_small else 63)) & ~masks[j]
        for r in range(start, stop if news else start):
            for j in range(columns):
                x = values[r, j]
                if 0 <= x < other and int(x) == x:
                    seen[j, unsigned(int(x))] = True
                    masks[j] |= unsigned(x < 63) << unsigned(min(int(x), 63))
                elif x == x:
                    seen[j, other] = True


@kernel
def count_below(keys: Array, first: int, size: int, x: float) -> int:
    """How many of the `size` sorted keys from `first` on are less than x, without branching on x."""
    at = first
    while size > 1:
        half = size >> 1
        at += half * (keys[unsigned(at + half - 1)] < x)
        size -= half
    return at - first + (size > 0 and keys[unsigned(at)] < x)


@kernel
def code_numbers(values: Array, rules: Array, keys: Array, direct: Array, codes: Array) -> int:
    """Write each feature's codes from 1 up; 0 is missing or unknown. Returns a column with infinity, or -1.

    A rule is (row of `codes`, column of `values`, first key, number of keys, whether the keys are bin
    edges rather than levels, first entry in `direct`, number of entries, code for NaN).
    `direct` holds the codes of the whole numbers from 0 up, which saves the search.
    """
    rows, row_step = values.shape[0], values.strides[0] // values.itemsize
    is_by_row = row_step > 1
    for tile in range(0, rows, 64):
        start, stop = unsigned(tile), unsigned(min(tile + 64, rows))
        for rule in range(rules.shape[0]):
            feature, column = unsigned(rules[rule, 0]), unsigned(rules[rule, 1])
            first, size, are_edges = rules[rule, 2], rules[rule, 3], rules[rule, 4]
            base, reach, missing = rules[rule, 5], rules[rule, 6], rules[rule, 7]
            ahead = (tile + 64) * row_step + rule * 64
            for line in range(0, 64 * is_by_row, 8):  # the hardware does not foresee this walk
                prefetch(values, ahead + line)
            for r in range(start, stop):
                x = values[r, column]
                if 0 <= x < reach and int(x) == x:
                    codes[feature, r] = direct[unsigned(base + int(x))]
                elif abs(x) == np.inf:
                    return int(rules[rule, 1])
                else:
                    below = count_below(keys, first, size, x)
                    known = are_edges or (below < size and keys[unsigned(first + below)] == x)
                    codes[feature, r] = (below + 1) * (known != 0) if x == x else missing
    return -1


@kernel
def renumber(codes: Array, numbers: Array) -> None:
    for r in range(codes.size):
        codes[r] = numbers[unsigned(codes[r])]
