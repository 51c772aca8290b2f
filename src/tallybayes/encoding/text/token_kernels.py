"""Split UTF-8 text into units: words, single characters of scripts without spaces, and symbols.

NUL lies between the documents of a text, and SLACK more of them end it. `text` is (n_bytes,), and `entries` has one
entry for each code point.
"""

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.jit import helper, kernel, unsigned
from tallybayes.kernels.word_hashing import SLACK, eight_bytes

# A character's entry is its folded code point, shifted left by 8, plus one of these, plus perhaps CONTEXTUAL.
UNKNOWN, GAP, LETTER, UNSPACED, SYMBOL, MARK, INVISIBLE = range(7)
CONTEXTUAL = 8  # how it normalises depends on its neighbours, or it folds to several characters
_KIND = 7
_SPACE = ord(" ")
_LOW_BITS, _HIGH_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)

# The folded bytes, each unit's start and stop in them, and each document's first unit. Numba types plain tuples faster.
Units = tuple[Array, Array, Array, Array]


@helper
def _decode(first: int, second: int, third: int, fourth: int) -> tuple[int, int]:
    """Return the code point that starts at a UTF-8 byte beyond ASCII, and its length in bytes."""
    size = 2 if first < 0xE0 else 3 if first < 0xF0 else 4
    bits = (first & 0x7F >> size) << 18 | (second & 0x3F) << 12 | (third & 0x3F) << 6 | fourth & 0x3F
    return bits >> 6 * (4 - size), size


@kernel
def survey_characters(text: Array, entries: Array, marks: Array) -> tuple[int, int, int]:
    """Set `marks` (n_documents,) for each document that holds a contextual character.

    Returns the number of documents, of contextual characters, and of characters that have no entry.
    """
    at, document, n_marked, n_unknown = 0, 0, 0, 0
    while at < text.size - SLACK:
        word = eight_bytes(text, at)
        if not (word | (word - _LOW_BITS)) & _HIGH_BITS:  # none is NUL or beyond ASCII
            at += 8
        elif text[unsigned(at)] < 0x80:
            document += text[unsigned(at)] == 0
            at += 1
        else:
            point, size = _decode(text[at], text[at + 1], text[at + 2], text[at + 3])
            at += size
            n_unknown += entries[point] == UNKNOWN
            if entries[point] & CONTEXTUAL and document < marks.size:
                marks[document] = True
                n_marked += 1
    return document + 1, n_marked, n_unknown


@helper
def _write_units(text: Array, entries: Array, stream: Array, starts: Array, stops: Array, firsts: Array) -> None:
    """Write the folded units of each document to `stream`, where unit u is starts[u]:stops[u + 1].

    A space lies between units, except between neighbours in a script without spaces, so that any run of units is
    one span. Document d's units are firsts[d]:firsts[d + 1], so `firsts` is (n_documents + 1,).
    """
    at, out, units = 0, 0, 0
    for document in range(firsts.size - 1):
        firsts[document] = units
        current = GAP
        while text[unsigned(at)]:
            if text[unsigned(at)] < 0x80:  # its kind cannot be foreseen, so do not branch on it
                entry = entries[text[unsigned(at)]]
                kind = entry & _KIND
                begins = (kind == LETTER) & (current != LETTER) | (kind == SYMBOL)
                stream[unsigned(out)] = _SPACE
                out += begins
                stream[unsigned(out)] = entry >> 8
                starts[unsigned(units)] = out
                at += 1
                out += kind != GAP
                units += begins
                current = kind
                stops[unsigned(units)] = out
                continue
            point, size = _decode(text[unsigned(at)], text[at + 1], text[at + 2], text[at + 3])
            at += size
            kind, point = entries[point] & _KIND, entries[point] >> 8
            if kind == GAP or (kind == MARK and current == GAP):
                current = GAP
            elif kind != INVISIBLE:
                if kind != MARK and (kind != LETTER or current != LETTER):
                    stream[unsigned(out)] = _SPACE
                    out += kind != UNSPACED or current != UNSPACED
                    starts[unsigned(units)] = out
                    units += 1
                    current = kind
                size = 1 if point < 0x80 else 2 if point < 0x800 else 3 if point < 0x10000 else 4
                stream[unsigned(out)] = (0xF00 >> size) * (size > 1) | point >> 6 * (size - 1)
                for offset in range(1, size):
                    stream[unsigned(out + offset)] = 0x80 | (point >> 6 * (size - 1 - offset)) & 0x3F
                out += size
                stops[unsigned(units)] = out
        at += 1
    firsts[-1] = units


@kernel
def list_ngrams(starts: Array, stops: Array, firsts: Array, longest: int) -> tuple[Array, Array]:
    """List each document's runs of up to `longest` units, and its unspaced pairs, as spans (n_spans, 2).

    Unit u is starts[u]:stops[u], and `firsts` (n_documents + 1,) gives each document's first unit. Also returns offsets
    of the same shape, which give each document's first span.
    """
    spans = np.empty((firsts[-1] * max(longest, 2), 2), np.int32)
    offsets = np.empty_like(firsts)
    count = 0
    for document in range(firsts.size - 1):
        offsets[document] = count
        last = firsts[document + 1]
        for unit in range(firsts[document], last):
            start, stop = starts[unsigned(unit)], stops[unsigned(unit)]
            spans[unsigned(count), 0], spans[unsigned(count), 1] = start, stop
            count += 1
            if unit + 1 < last and (longest > 1 or stop == starts[unsigned(unit + 1)]):
                for final in range(unit + 1, min(unit + max(longest, 2), last)):
                    spans[unsigned(count), 0], spans[unsigned(count), 1] = start, stops[unsigned(final)]
                    count += 1
    offsets[firsts.size - 1] = count
    return spans[:count], offsets


@kernel
def split_documents(text: Array, entries: Array, n_documents: int) -> Units:
    """Split text into units.

    Returns the case-folded bytes, the units' starts and stops in them, and each document's first unit (n_documents +
    1,).
    """
    # A character of two bytes may fold to three, with a space on each side.
    stream = np.empty(5 * text.size // 2, np.uint8)
    firsts = np.empty(n_documents + 1, np.int64)
    starts, stops = np.empty(text.size, np.int32), np.empty(text.size, np.int32)
    _write_units(text, entries, stream, starts, stops, firsts)
    return stream, starts, stops[1:], firsts
