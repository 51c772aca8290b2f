"""Class counts in tables so large that only the cells with rows are held."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.layout import Layout
from tallybayes.kernels.sparse_cells import add_rows, count_numbered, number_cells, recode_keys
from tallybayes.stored import stored
from tallybayes.tallies.counts import Levels, joined_levels, n_codes, recoding_to
from tallybayes.tallies.tally import Tally


@stored("sparse_counts")
class SparseCounts(Tally):
    """The rows of `Counts.cells` at some rising `keys`. All the others would be zeros."""

    levels: tuple[Levels, ...]
    scopes: Array
    keys: Array
    cells: Array

    def __post_init__(self) -> None:
        if self.keys is None:  # from format 1, which held every cell
            keys = np.flatnonzero(self.cells.any(axis=1))
            object.__setattr__(self, "keys", keys)
            object.__setattr__(self, "cells", self.cells[keys])

    @classmethod
    def of(
        cls, codes: Array, labels: Array, weights: Array, levels: Sequence[Levels], scopes: Array, n_classes: int
    ) -> "SparseCounts":
        addressing = _layout(levels, scopes).addressing
        keys, numbers = np.empty(len(labels), np.int64), np.empty(len(labels), np.int32)
        all_keys, all_counts, n_cells = [], [], 0
        for table in range(len(scopes)):
            found = keys[: number_cells(codes, addressing, table, keys, numbers)]
            Layout.check_size(n_cells := n_cells + len(found), n_classes)
            order = np.argsort(found)
            places = np.empty_like(order)
            places[order] = np.arange(len(order))
            all_keys.append(found[order])
            all_counts.append(np.zeros((len(found), n_classes)))
            count_numbered(numbers, places, labels, weights, all_counts[-1])
        return cls(tuple(levels), scopes, np.concatenate(all_keys), np.concatenate(all_counts))

    @cached_property
    def layout(self) -> Layout:
        layout, keys = _layout(self.levels, self.scopes), self.keys
        is_sound = keys.dtype == np.int64 and keys.shape == self.cells.shape[:1] and (keys[1:] > keys[:-1]).all()
        if not (is_sound and 0 <= keys.min(initial=0) <= keys.max(initial=0) < layout.n_cells):
            raise ValueError("The counts do not fit their tables.")
        return layout

    def __add__(self, other: "SparseCounts") -> "SparseCounts":
        levels = joined_levels(self.levels, other.levels)
        keys = np.concatenate([self._keys_under(levels), other._keys_under(levels)])
        order = np.argsort(keys, kind="stable")  # which merges two sorted runs in one pass
        keys = keys[order]
        is_first = np.ones(len(keys), bool)
        is_first[1:] = keys[1:] != keys[:-1]
        places = np.empty_like(order)
        places[order] = is_first.cumsum() - 1
        keys = keys[is_first]
        Layout.check_size(len(keys), self.cells.shape[1])
        cells = np.zeros((len(keys), self.cells.shape[1]))
        add_rows(self.cells, places[: len(self.keys)], cells)
        add_rows(other.cells, places[len(self.keys) :], cells)
        return SparseCounts(levels, self.scopes, keys, cells)

    def _keys_under(self, levels: tuple[Levels, ...]) -> Array:
        if levels == self.levels:
            return self.keys
        keys, new = np.empty_like(self.keys), _layout(levels, self.scopes)
        recode_keys(self.keys, self.layout.addressing, recoding_to(levels, self.levels), new.addressing, keys)
        return keys

    def by_class(self, sources: Array, factors: Array) -> "SparseCounts":
        Layout.check_size(len(self.cells), len(sources))
        return SparseCounts(self.levels, self.scopes, self.keys, self.cells.take(sources, axis=1) * factors)

    def with_cells(self, keys: Array) -> "SparseCounts":
        """The same counts, also holding the cells at these rising keys."""
        if np.array_equal(self.keys.take(np.searchsorted(self.keys, keys), mode="clip"), keys):
            return self
        return self + SparseCounts(self.levels, self.scopes, keys, np.zeros((len(keys), self.cells.shape[1])))


def _layout(levels: Sequence[Levels], scopes: Array) -> Layout:
    return Layout(list(map(n_codes, levels)), scopes, is_sparse=True)
