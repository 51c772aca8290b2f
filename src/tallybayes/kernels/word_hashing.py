"""A hash table from spans of bytes to word numbers, and sums over words.

Every buffer of bytes has SLACK spare ones at its end, since they are read eight at a time.
`spans` is (n_spans, 2): starts and stops in the bytes `text`. Lines of words, such as documents, are CSR arrays:
`values` and `words` are (n_entries,), and `starts` is (n_lines + 1,).
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from tallybayes.base.arrays import Array
from tallybayes.kernels.jit import GOLDEN_MULTIPLIER, helper, kernel, unsigned
from tallybayes.kernels.lanes import emit_address, prefetch

SLACK = 8
_LONG = np.uint64(0xFF << 56)


class HashTable(NamedTuple):
    """A table of words, by open addressing with linear probing. Word w is letters[bounds[w]:bounds[w + 1]]."""

    slots: Array  # (a power of two, 2): a key and its word's number, or a key of 0 if free
    letters: Array  # (n_bytes,)
    bounds: Array  # (room for words + 1,)


@intrinsic
def eight_bytes(_: Any, array: Any, position: Any) -> Any:
    """Load eight bytes from a position on, as one unsigned integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(emit_address(context, builder, signature, args, ir.IntType(64)), align=1)

    return types.uint64(array, types.intp), emit


@kernel
def make_keys(text: Array, spans: Array) -> Array:
    """Return a hash key for each span, which is never 0.

    A span of up to 7 bytes is its own key, with its length in the top byte. A longer one is hashed, and marked there.
    """
    keys = np.empty(len(spans), np.uint64)
    for i in range(len(spans)):
        start, size = spans[i, 0], spans[i, 1] - spans[i, 0]
        if size < 8:
            keys[i] = eight_bytes(text, start) & ((unsigned(1) << unsigned(8 * size)) - unsigned(1))
            keys[i] |= unsigned(size + 1) << unsigned(56)
        else:
            mixed = (eight_bytes(text, start + size - 8) + unsigned(size)) * GOLDEN_MULTIPLIER
            for at in range(start, start + size - 8, 8):
                mixed = (mixed ^ (mixed >> unsigned(29)) ^ eight_bytes(text, at)) * GOLDEN_MULTIPLIER
            keys[i] = mixed >> unsigned(8) | _LONG
    return keys


@helper
def _home_slot(key: int, shift: int) -> int:
    """Return the slot where probing for a key starts."""
    return ((key ^ (key >> unsigned(31))) * GOLDEN_MULTIPLIER) >> unsigned(shift)


@kernel
def find_words(
    text: Array, spans: Array, keys: Array, first: int, numbers: Array, table: HashTable, n_words: int, may_add: bool
) -> tuple[int, int]:
    """Look up the spans from `first` on, by their `keys` (n_spans,), and write their `numbers` (n_spans,).

    An unknown word is added if it may be, or else gets the number `n_words`. Stops early if the table must grow.
    Returns the next span and the number of words.
    """
    slots, letters, bounds = table
    mask = unsigned(len(slots) - 1)
    shift = 64 - int(np.log2(len(slots)) + 0.5)
    for i in range(unsigned(first), unsigned(len(keys))):
        prefetch(slots, unsigned(2) * _home_slot(keys[min(i + unsigned(8), unsigned(len(keys) - 1))], shift))
        key = keys[i]
        start, size = spans[i, 0], spans[i, 1] - spans[i, 0]
        slot = _home_slot(key, shift)
        while slots[slot, 0]:
            if slots[slot, 0] == key:
                if size < 8:
                    break
                word_start = bounds[slots[slot, 1]]
                differ = unsigned(bounds[slots[slot, 1] + unsigned(1)] - word_start != size)
                for at in range(0, 0 if differ else size, 8):
                    step = min(at, size - 8)
                    differ |= eight_bytes(text, start + step) ^ eight_bytes(letters, word_start + step)
                if not differ:
                    break
            slot = (slot + unsigned(1)) & mask
        if slots[slot, 0]:
            numbers[i] = slots[slot, 1]
            continue
        numbers[i] = n_words
        if may_add:
            word_start = bounds[n_words]
            if n_words + 1 == len(bounds) or word_start + size + SLACK > len(letters):
                return np.int64(i), n_words  # type: ignore[return-value]
            for at in range(size):
                letters[unsigned(word_start + at)] = text[unsigned(start + at)]
            slots[slot, 0], slots[slot, 1] = key, n_words
            bounds[n_words + 1] = word_start + size
            n_words += 1
    return len(keys), n_words


@kernel
def place_keys(keys: Array, numbers: Array, slots: Array) -> None:
    """Fill empty `slots` with distinct words, given their `keys` and `numbers` (n_words,). A key of 0 is skipped."""
    mask = unsigned(len(slots) - 1)
    shift = 64 - int(np.log2(len(slots)) + 0.5)
    for i in range(len(keys)):
        if keys[i]:
            slot = _home_slot(keys[i], shift)
            while slots[slot, 0]:
                slot = (slot + unsigned(1)) & mask
            slots[slot, 0], slots[slot, 1] = keys[i], numbers[i]


@kernel
def add_lines(
    values: Array, starts: Array, words: Array, order: Array, groups: Array, weights: Array, n_words: int
) -> tuple[Array, Array, Array]:
    """Sum groups of CSR lines under `weights` (n_lines,). Empty `values` are all 1.

    Group g is the lines order[groups[g]:groups[g + 1]]. Returns CSR values, starts and words with a line for each
    group, without the words from `n_words` up.
    """
    sums, new_words = np.empty(words.size + 1), np.empty(words.size + 1, np.int32)
    new_starts = np.zeros(groups.size, np.int64)
    places = np.full(n_words, -1, np.int32)  # each word's latest entry in the result
    count = 0
    for group in range(groups.size - 1):
        first = count
        for line in order[groups[group] : groups[group + 1]]:
            weight = weights[line]
            for entry in range(unsigned(starts[line]), unsigned(starts[line + 1])):
                word = unsigned(words[entry])
                if word < unsigned(n_words):
                    # Written so as not to branch on whether the word is new, which cannot be foreseen.
                    is_new = places[word] < first
                    place = count if is_new else places[word]
                    sums[unsigned(count)], new_words[unsigned(count)] = 0.0, word
                    places[word] = place
                    sums[unsigned(place)] += weight * values[entry] if values.size else weight
                    count += is_new
        new_starts[group + 1] = count
    return sums[:count].copy(), new_starts, new_words[:count].copy()


@kernel
def to_unit_length(counts: Array, starts: Array, words: Array, idf: Array) -> tuple[Array, Array, Array]:
    """Weigh CSR lines by TF-IDF, (1 + log count) * idf, at unit Euclidean length. `idf` is (n_words,).

    Returns CSR values, starts and words, without the words whose idf is 0.
    """
    values, new_words = np.empty(words.size + 1), np.empty(words.size + 1, np.int32)
    new_starts = np.zeros_like(starts)
    sublinear_tf = 1 + np.log(np.maximum(np.arange(16.0), 1.0))
    size = 0
    for line in range(starts.size - 1):
        squares = 0.0
        for entry in range(unsigned(starts[line]), unsigned(starts[line + 1])):
            count = counts[entry]
            tf = sublinear_tf[unsigned(count)] if count < 16 else 1 + np.log(count)
            value = idf[unsigned(words[entry])] * tf
            values[unsigned(size)], new_words[unsigned(size)] = value, words[entry]
            size += value > 0
            squares += value * value
        scale = 1 / np.sqrt(squares)
        for entry in range(unsigned(new_starts[line]), unsigned(size)):
            values[entry] *= scale
        new_starts[line + 1] = size
    return values[:size], new_starts, new_words[:size]


@kernel
def add_word_totals(values: Array, starts: Array, words: Array, weights: Array, totals: Array) -> None:
    """Add all CSR lines under `weights` (n_lines,) to `totals` (n_words,). Empty `values` are all 1."""
    for line in range(starts.size - 1):
        for entry in range(unsigned(starts[line]), unsigned(starts[line + 1])):
            totals[unsigned(words[entry])] += weights[line] * values[entry] if values.size else weights[line]


@kernel
def transpose_lines(values: Array, starts: Array, words: Array, n_words: int) -> tuple[Array, Array, Array]:
    """Transpose CSR lines. Return values, starts and places with a line for each word."""
    new_starts = np.zeros(n_words + 2, np.int64)
    for word in words:
        new_starts[unsigned(word + 2)] += 1
    for word in range(n_words):
        new_starts[word + 2] += new_starts[word + 1]
    new_values, places = np.empty(words.size), np.empty(words.size, np.int32)
    for line in range(starts.size - 1):
        for entry in range(unsigned(starts[line]), unsigned(starts[line + 1])):
            at = unsigned(new_starts[unsigned(words[entry] + 1)])
            new_starts[unsigned(words[entry] + 1)] += 1
            new_values[at], places[at] = values[entry], line
    return new_values, new_starts[:-1], places


@kernel
def gather_lines(values: Array, starts: Array, places: Array, lines: Array, dense: Array) -> None:
    """Add the chosen CSR `lines` (n_chosen,) to `dense` (n_chosen, n_columns). `places` are the entries' columns."""
    for row in range(lines.size):
        for entry in range(unsigned(starts[lines[row]]), unsigned(starts[lines[row] + 1])):
            dense[row, unsigned(places[entry])] += values[entry]
