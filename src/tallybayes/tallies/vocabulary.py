"""Words and their numbers. Distinct words never share a number."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.words import SLACK, find_words, make_keys, place_keys
from tallybayes.stored import stored


class Spans(NamedTuple):
    """Rows of (start, stop) in a buffer of UTF-8 bytes."""

    text: Array
    spans: Array


@stored("vocabulary")
class Vocabulary:
    """Word w is letters[bounds[w]:bounds[w + 1]]."""

    letters: Array
    bounds: Array

    def __post_init__(self) -> None:
        letters, bounds = self.letters, self.bounds
        is_typed = letters.dtype == np.uint8 and bounds.dtype == np.int64 and letters.ndim == bounds.ndim == 1
        if not (
            is_typed and bounds[0] == 0 and bounds[-1] + SLACK <= len(letters) and (bounds[1:] >= bounds[:-1]).all()
        ):
            raise ValueError("The vocabulary's bounds do not fit its letters.")

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getstate__(self) -> dict[str, Array]:
        return {"letters": self.letters, "bounds": self.bounds}

    def words(self, numbers: Array | None = None) -> list[str]:
        view = self.letters.data
        return [str(view[start:stop], "utf-8", "surrogatepass") for start, stop in self.spans(numbers).spans.tolist()]

    def spans(self, numbers: Array | None = None) -> Spans:
        """Of these words, or of all."""
        return _spans(self.letters, self.bounds, np.arange(len(self)) if numbers is None else numbers)

    @cached_property
    def slots(self) -> Array:
        slots = _empty_slots(len(self))
        place_keys(make_keys(*self.spans()), np.arange(len(self), dtype=np.uint64), slots)
        return slots

    def find(self, found: Spans) -> Array:
        """Each span's number, or len(self) for an unknown word."""
        numbers = np.empty(len(found.spans), np.int32)
        find_words(*found, make_keys(*found), 0, numbers, self.slots, self.letters, self.bounds, len(self), False)
        return numbers


def _spans(letters: Array, bounds: Array, numbers: Array) -> Spans:
    return Spans(letters, np.stack([bounds[numbers], bounds[numbers + 1]], axis=1))


def _empty_slots(n_words: int) -> Array:
    """A power of two, which is never much more than two thirds full."""
    return np.zeros((1 << max(3 * n_words // 2, 8).bit_length(), 2), np.uint64)


class Lexicon:
    """A vocabulary that grows."""

    def __init__(self, start: Vocabulary | None = None) -> None:
        start = Vocabulary(np.zeros(SLACK, np.uint8), np.zeros(1, np.int64)) if start is None else start
        self.n_words, self._letters, self._bounds, self._slots = len(start), start.letters, start.bounds, start.slots
        self._needs_room = True  # so that `start` is copied before it is changed

    def add(self, found: Spans) -> Array:
        """Each span's number."""
        keys, numbers, done = make_keys(*found), np.empty(len(found.spans), np.int32), 0
        while done < len(keys):
            if self._needs_room:
                self._grow(len(keys) - done, int(found.spans[done, 1] - found.spans[done, 0]))
            done, self.n_words = find_words(
                *found, keys, done, numbers, self._slots, self._letters, self._bounds, self.n_words, True
            )
            self._needs_room = done < len(keys)
        return numbers

    def spans(self, numbers: Array) -> Spans:
        return _spans(self._letters, self._bounds, numbers)

    def _grow(self, n_waiting: int, next_size: int) -> None:
        n_words, used = self.n_words, int(self._bounds[self.n_words])
        wanted = n_words + min(n_waiting // 8, 2**14) + 1
        slots = _empty_slots(max(wanted, n_words + n_words // 8))
        if len(slots) > len(self._slots):
            place_keys(self._slots[:, 0], self._slots[:, 1], slots)
        else:
            slots = self._slots.copy()
        bounds = np.empty(2 * len(slots) // 3 + 2, np.int64)
        letters = np.empty(2 * used + 8 * len(bounds) + next_size + SLACK, np.uint8)
        bounds[: n_words + 1], letters[:used] = self._bounds[: n_words + 1], self._letters[:used]
        self._slots, self._bounds, self._letters = slots, bounds, letters

    def finish(self) -> Vocabulary:
        bounds = self._bounds[: self.n_words + 1].copy()
        vocabulary = Vocabulary(np.concatenate([self._letters[: bounds[-1]], np.zeros(SLACK, np.uint8)]), bounds)
        vars(vocabulary)["slots"] = self._slots
        return vocabulary
