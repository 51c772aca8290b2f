"""Words and their numbers. Distinct words never share a number."""

from collections.abc import Iterable
from dataclasses import InitVar
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.word_hashing import SLACK, HashTable, find_words, make_keys, place_keys
from tallybayes.stored import stored


class Spans(NamedTuple):
    """Pieces of text: each row of `spans` is a (start, stop) in `text`, a buffer of UTF-8 bytes."""

    text: Array
    spans: Array

    @classmethod
    def of(cls, texts: Iterable[str]) -> Spans:
        """Encode the texts into one buffer, with a space between each and the next."""
        parts = list(map(str.encode, texts, repeat("utf-8"), repeat("surrogatepass")))
        sizes = np.fromiter(map(len, parts), np.int64, len(parts))
        stops = np.cumsum(sizes + 1) - 1
        text = np.frombuffer(bytearray(b" ".join(parts) + bytes(SLACK)), np.uint8)
        return cls(text, np.stack([stops - sizes, stops], 1))


@stored("vocabulary")
class Vocabulary:
    """A fixed list of distinct words. Word w is the UTF-8 bytes letters[bounds[w]:bounds[w + 1]]."""

    letters: Array
    bounds: Array
    known_slots: InitVar[Array | None] = None  # not stored; saves hashing the words again

    def __post_init__(self, known_slots: Array | None) -> None:
        letters, bounds = self.letters, self.bounds
        is_typed = letters.dtype == np.uint8 and bounds.dtype == np.int64 and letters.ndim == bounds.ndim == 1
        is_within = is_typed and bounds[0] == 0 and bounds[-1] + SLACK <= len(letters)
        if not (is_within and (bounds[1:] >= bounds[:-1]).all()):
            raise ValueError("The vocabulary's bounds do not fit its letters.")
        if known_slots is not None:
            object.__setattr__(self, "hash_table", HashTable(known_slots, letters, bounds))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getstate__(self) -> dict[str, Array]:
        return {"letters": self.letters, "bounds": self.bounds}

    def words(self, numbers: Array | None = None) -> list[str]:
        """Return the words with these numbers, or all words, as strings."""
        view = self.letters.data
        return [str(view[start:stop], "utf-8", "surrogatepass") for start, stop in self.spans(numbers).spans.tolist()]

    def spans(self, numbers: Array | None = None) -> Spans:
        """Return the bytes of the words with these numbers, or of all words."""
        if numbers is None:
            return Spans(self.letters, np.stack([self.bounds[:-1], self.bounds[1:]], axis=1))
        return _spans(self.letters, self.bounds, numbers)

    def subset(self, numbers: Array) -> Vocabulary:
        """Return a vocabulary of just these words, numbered in the order given."""
        bounds, entries = entries_of(self.bounds, numbers)
        return Vocabulary(np.concatenate([self.letters[entries], np.zeros(SLACK, np.uint8)]), bounds)

    @cached_property
    def hash_table(self) -> HashTable:
        slots = _empty_slots(len(self))
        place_keys(make_keys(*self.spans()), np.arange(len(self), dtype=np.uint64), slots)
        return HashTable(slots, self.letters, self.bounds)

    def find(self, found: Spans) -> Array:
        """Return the number of each token that was `found` in some text, or len(self) for an unknown one."""
        numbers = np.empty(len(found.spans), np.int32)
        find_words(*found, make_keys(*found), 0, numbers, self.hash_table, len(self), False)
        return numbers


def entries_of(starts: Array, lines: Array) -> tuple[Array, Array]:
    """Select some lines of a CSR matrix: return their new starts, and the old places of their entries."""
    firsts = starts[lines]
    sizes = starts[lines + 1] - firsts
    new_starts = np.concatenate([[0], sizes.cumsum()])
    return new_starts, np.arange(new_starts[-1]) + (firsts - new_starts[:-1]).repeat(sizes)


def _spans(letters: Array, bounds: Array, numbers: Array) -> Spans:
    return Spans(letters, np.stack([bounds[numbers], bounds[numbers + 1]], axis=1))


def _empty_slots(n_words: int) -> Array:
    """Make the slots of a hash table: a power of two, which these words fill to about two thirds at most."""
    return np.zeros((1 << max(3 * n_words // 2, 8).bit_length(), 2), np.uint64)


class Lexicon:
    """A vocabulary that grows."""

    def __init__(self, start: Vocabulary | None = None) -> None:
        start = Vocabulary(np.zeros(SLACK, np.uint8), np.zeros(1, np.int64)) if start is None else start
        self.n_words = len(start)
        self._table = start.hash_table
        self._needs_room = True  # so that `start` is copied before it is changed

    def add(self, found: Spans) -> Array:
        """Return the number of each span's word. A new word gets the next free number."""
        keys = make_keys(*found)
        numbers = np.empty(len(keys), np.int32)
        done = 0
        while done < len(keys):
            if self._needs_room:
                self._grow(len(keys) - done, int(found.spans[done, 1] - found.spans[done, 0]))
            done, self.n_words = find_words(*found, keys, done, numbers, self._table, self.n_words, True)
            self._needs_room = done < len(keys)
        return numbers

    def spans(self, numbers: Array) -> Spans:
        """Return the bytes of the words with these numbers."""
        return _spans(self._table.letters, self._table.bounds, numbers)

    def _grow(self, n_waiting: int, next_size: int) -> None:
        """Copy the table, with room for some of the spans that wait, and for the bytes of the next one."""
        old, n_words = self._table, self.n_words
        n_bytes = int(old.bounds[n_words])
        wanted = n_words + min(n_waiting // 3, 2**15) + 1
        slots = _empty_slots(max(wanted, n_words + n_words // 8))
        if len(slots) > len(old.slots):
            place_keys(old.slots[:, 0], old.slots[:, 1], slots)
        else:
            slots = old.slots.copy()
        bounds = np.empty(2 * len(slots) // 3 + 2, np.int64)
        bounds[: n_words + 1] = old.bounds[: n_words + 1]
        letters = np.empty(2 * n_bytes + 8 * len(bounds) + next_size + SLACK, np.uint8)
        letters[:n_bytes] = old.letters[:n_bytes]
        self._table = HashTable(slots, letters, bounds)

    def finish(self) -> Vocabulary:
        """Return the words so far as a vocabulary. It shares this lexicon's slots, so add no more words afterwards."""
        bounds = self._table.bounds[: self.n_words + 1].copy()
        letters = np.concatenate([self._table.letters[: bounds[-1]], np.zeros(SLACK, np.uint8)])
        return Vocabulary(letters, bounds, self._table.slots)
