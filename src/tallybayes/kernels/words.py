"""A hash table from spans of bytes to word numbers, and sums over words.

Every buffer of bytes has SLACK spare ones at its end, since they are read eight at a time.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from tallybayes.arrays import Array
from tallybayes.kernels.jit import helper, kernel, unsigned
from tallybayes.kernels.lanes import prefetch

SLACK = 8
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_LONG = np.uint64(0xFF << 56)


@intrinsic
def eight_bytes(_: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return builder.load(builder.bitcast(builder.gep(data, [args[1]]), ir.IntType(64).as_pointer()), align=1)

    return types.uint64(array, types.intp), emit


@kernel
def make_keys(text: Array, spans: Array) -> Array:
    """A span of up to 7 bytes is its own key, with its length. A longer one gets a hash that says so."""
    keys = np.empty(len(spans), np.uint64)
    for i in range(len(spans)):
        start, size = spans[i, 0], spans[i, 1] - spans[i, 0]
        if size < 8:
            keys[i] = eight_bytes(text, start) & ((unsigned(1) << unsigned(8 * size)) - unsigned(1))
            keys[i] |= unsigned(size + 1) << unsigned(56)
        else:
            mixed = (eight_bytes(text, start + size - 8) + unsigned(size)) * _MIXER
            for at in range(start, start + size - 8, 8):
                mixed = (mixed ^ (mixed >> unsigned(29)) ^ eight_bytes(text, at)) * _MIXER
            keys[i] = mixed >> unsigned(8) | _LONG
    return keys


@helper
def _home(key: int, shift: int) -> int:
    return ((key ^ (key >> unsigned(31))) * _MIXER) >> unsigned(shift)


@kernel
def find_words(
    text: Array, spans: Array, keys: Array, first: int, numbers: Array,
    slots: Array, letters: Array, bounds: Array, n_words: int, may_add: bool,
) -> tuple[int, int]:  # fmt: skip
    """Number the spans from `first` on. An unknown one is added if it may be, or else gets the number `n_words`.

    A slot is (key, number); word w is letters[bounds[w]:bounds[w + 1]]. Stops early if the table must grow.
    Returns the next span and the number of words.
    """
    mask, shift = unsigned(len(slots) - 1), 64 - int(np.log2(len(slots)) + 0.5)
    for i in range(unsigned(first), unsigned(len(keys))):
        prefetch(slots, unsigned(2) * _home(keys[min(i + unsigned(8), unsigned(len(keys) - 1))], shift))
        key, start, size = keys[i], spans[i, 0], spans[i, 1] - spans[i, 0]
        slot = _home(key, shift)
        while slots[slot, 0]:
            if slots[slot, 0] == key:
                if size < 8:
                    break
                own = bounds[slots[slot, 1]]
                differ = unsigned(bounds[slots[slot, 1] + unsigned(1)] - own != size)
                for at in range(0, 0 if differ else size, 8):
                    step = min(at, size - 8)
                    differ |= eight_bytes(text, start + step) ^ eight_bytes(letters, own + step)
                if not differ:
                    break
            slot = (slot + unsigned(1)) & mask
        if slots[slot, 0]:
            numbers[i] = slots[slot, 1]
            continue
        numbers[i] = n_words
        if may_add:
            own = bounds[n_words]
            if n_words + 1 == len(bounds) or own + size + SLACK > len(letters):
                return np.int64(i), n_words  # type: ignore[return-value]
            for at in range(size):
                letters[unsigned(own + at)] = text[unsigned(start + at)]
            slots[slot, 0], slots[slot, 1], bounds[n_words + 1] = key, n_words, own + size
            n_words += 1
    return len(keys), n_words


@kernel
def place_keys(keys: Array, numbers: Array, slots: Array) -> None:
    """Fill an empty table with words that are known to differ. A key of 0 is passed over."""
    mask, shift = unsigned(len(slots) - 1), 64 - int(np.log2(len(slots)) + 0.5)
    for i in range(len(keys)):
        if keys[i]:
            slot = _home(keys[i], shift)
            while slots[slot, 0]:
                slot = (slot + unsigned(1)) & mask
            slots[slot, 0], slots[slot, 1] = keys[i], numbers[i]


@kernel
def add_lines(
    values: Array, starts: Array, words: Array, order: Array, groups: Array, weights: Array, n_words: int
) -> tuple[Array, Array, Array]:
    """Add up weighted CSR lines: group g is the lines order[groups[g]:groups[g + 1]]. Empty `values` are all 1.

    Returns CSR values, starts and words, without the words from `n_words` up.
    """
    sums, new_words = np.empty(words.size + 1), np.empty(words.size + 1, np.int32)
    new_starts, places = np.zeros(groups.size, np.int64), np.full(n_words, -1, np.int32)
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
                    sums[unsigned(count)], new_words[unsigned(count)], places[word] = 0.0, word, place
                    sums[unsigned(place)] += weight * values[entry] if values.size else weight
                    count += is_new
        new_starts[group + 1] = count
    return sums[:count].copy(), new_starts, new_words[:count].copy()


@kernel
def to_unit_length(counts: Array, starts: Array, words: Array, rarities: Array) -> tuple[Array, Array, Array]:
    """CSR lines of (1 + log count) * rarity with length 1, without the words whose rarity is 0."""
    values, new_words, new_starts = np.empty(words.size + 1), np.empty(words.size + 1, np.int32), np.zeros_like(starts)
    damped = 1 + np.log(np.maximum(np.arange(16.0), 1.0))
    size = 0
    for line in range(starts.size - 1):
        squares = 0.0
        for entry in range(unsigned(starts[line]), unsigned(starts[line + 1])):
            count = counts[entry]
            value = rarities[unsigned(words[entry])] * (damped[unsigned(count)] if count < 16 else 1 + np.log(count))
            values[unsigned(size)], new_words[unsigned(size)] = value, words[entry]
            size += value > 0
            squares += value * value
        scale = 1 / np.sqrt(squares)
        for entry in range(unsigned(new_starts[line]), unsigned(size)):
            values[entry] *= scale
        new_starts[line + 1] = size
    return values[:size], new_starts, new_words[:size]


@kernel
def gather_lines(values: Array, starts: Array, places: Array, lines: Array, dense: Array) -> None:
    for row in range(lines.size):
        for entry in range(unsigned(starts[lines[row]]), unsigned(starts[lines[row] + 1])):
            dense[row, unsigned(places[entry])] += values[entry]
