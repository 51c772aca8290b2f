"""Character n-grams, or pieces, spelled as in a dictionary: "un-" starts a word, "-ing" ends one, "-at-" is anywhere.

The start and the end of a word each count as a character, as in fastText. A run of a script without spaces is one
word here. A piece that would be a whole word is left out.
"""

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.encoding.text.token_kernels import Units
from tallybayes.kernels.jit import kernel, unsigned
from tallybayes.kernels.word_hashing import SLACK

CUT_BYTES = 2**16  # only so much of a document is cut, since pieces take a hundred times the room of their text
WORD, PHRASE, FIRST_PIECE = range(3)  # the kinds of token; pieces have one for each length
_HYPHEN, _SPACE = ord("-"), ord(" ")


@kernel
def add_pieces(
    units: Units, spans: Array, offsets: Array, shortest: int, longest: int
) -> tuple[Array, Array, Array, Array]:
    """Follow each document's `spans` (n_spans, 2) with its pieces. `units` are the result of `split_documents`.

    Returns new bytes, spans and offsets (n_documents + 1,), and for each span the one that it belongs to: for a piece
    the unit in which it starts, and for any other itself.
    """
    stream, starts, stops, firsts = units
    n_bytes = stops[firsts[-1] - 1] if firsts[-1] else 0
    room = 0
    for document in range(firsts.size - 1):
        if firsts[document + 1] > firsts[document]:
            room += min(stops[firsts[document + 1] - 1] - starts[firsts[document]], CUT_BYTES + 4 * longest) + 2
    room *= longest - shortest + 1
    text = np.empty(n_bytes + room * (longest + 2) + SLACK, np.uint8)  # a byte is in `longest` pieces of one length
    for at in range(n_bytes):
        text[at] = stream[at]
    new_spans, owners = np.empty((len(spans) + room, 2), np.int64), np.empty(len(spans) + room, np.int32)
    new_offsets = np.empty_like(offsets)
    out, count = n_bytes, 0
    for document in range(firsts.size - 1):
        new_offsets[document] = owner = count
        for span in range(offsets[document], offsets[document + 1]):
            new_spans[count, 0], new_spans[count, 1], owners[count] = spans[span, 0], spans[span, 1], count
            count += 1
        word_stop = -1
        for unit in range(firsts[document], firsts[document + 1]):
            while new_spans[owner, 0] != starts[unit]:
                owner += 1
            is_word_start = starts[unit] > word_stop
            if is_word_start:
                last = unit
                while last + 1 < firsts[document + 1] and starts[last + 1] == stops[last]:
                    last += 1
                word_stop = stops[last]
            for place in range(starts[unit] - is_word_start, min(stops[unit], starts[firsts[document]] + CUT_BYTES)):
                opens = place < starts[unit]
                start = stop = place + opens
                if stream[unsigned(start)] & 0xC0 == 0x80:  # within a character
                    continue
                for length in range(1 + opens, longest + 1):
                    closes = stop == word_stop
                    if closes and opens:
                        break
                    stop += not closes
                    while stop < word_stop and stream[unsigned(stop)] & 0xC0 == 0x80:
                        stop += 1
                    if length >= shortest:
                        new_spans[unsigned(count), 0], owners[unsigned(count)] = out, owner
                        text[unsigned(out)] = _HYPHEN
                        out += not opens
                        for at in range(start, stop):
                            text[unsigned(out)] = stream[unsigned(at)]
                            out += 1
                        text[unsigned(out)] = _HYPHEN
                        out += not closes
                        new_spans[unsigned(count), 1] = out
                        count += 1
                    if closes:
                        break
    new_offsets[-1] = count
    return text, new_spans[:count], new_offsets, owners[:count]


@kernel
def token_kinds(text: Array, spans: Array, has_pieces: bool) -> Array:
    """Return each span's kind: WORD, PHRASE if it has a space, or FIRST_PIECE plus a piece's length less 1."""
    kinds = np.empty(len(spans), np.uint8)
    for span in range(len(spans)):
        start, stop = spans[span, 0], spans[span, 1]
        n_characters, n_spaces = 0, 0
        for at in range(unsigned(start), unsigned(stop)):
            n_characters += text[at] & 0xC0 != 0x80
            n_spaces += text[at] == _SPACE
        n_hyphens = int(text[start] == _HYPHEN) + int(text[stop - 1] == _HYPHEN) if n_characters > 1 else 0
        length = min(max(n_characters + 2 - 2 * n_hyphens, 1), 64)
        kinds[span] = FIRST_PIECE + length - 1 if has_pieces and n_hyphens else PHRASE if n_spaces else WORD
    return kinds
