"""Class counts in tables so large that only the cells with rows are held."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels import sparse_cells
from tallybayes.kernels.layout import Layout
from tallybayes.stored import stored
from tallybayes.tallies.counts import CodedTally, Levels, join_levels, n_codes, recoding_to
from tallybayes.tallies.tallies import clean_difference


@stored("sparse_counts")
class SparseCounts(CodedTally):
    """Count tables that hold only the cells at some rising `keys` of their layout. All other cells are 0."""

    keys: Array
    cells: Array

    def __post_init__(self) -> None:
        if self.keys is None:  # in model format 1, which stores every cell
            keys = np.flatnonzero(self.cells.any(axis=1))
            object.__setattr__(self, "keys", keys)
            object.__setattr__(self, "cells", self.cells[keys])

    @classmethod
    def of(
        cls, codes: Array, labels: Array, weights: Array, levels: Sequence[Levels], scopes: Array, n_classes: int
    ) -> SparseCounts:
        """Count rows, given their codes as features by rows."""
        addressing = _layout(levels, scopes).addressing
        keys, numbers = np.empty(len(labels), np.int64), np.empty(len(labels), np.int32)
        all_keys, all_counts, n_cells = [], [], 0
        for table in range(len(scopes)):
            found = keys[: sparse_cells.number_cells(codes, addressing, table, keys, numbers)]
            Layout.check_size(n_cells := n_cells + len(found), n_classes)
            all_keys.append(found.copy())
            all_counts.append(np.zeros((len(found), n_classes)))
            sparse_cells.count_numbered(numbers, labels, weights, all_counts[-1])
        order = np.argsort(keys := np.concatenate(all_keys))
        return cls(tuple(levels), scopes, keys[order], np.concatenate(all_counts).take(order, axis=0))

    @cached_property
    def layout(self) -> Layout:
        layout, keys = _layout(self.levels, self.scopes), self.keys
        is_sound = keys.dtype == np.int64 and keys.shape == self.cells.shape[:1] and (keys[1:] > keys[:-1]).all()
        if not (is_sound and 0 <= keys.min(initial=0) <= keys.max(initial=0) < layout.n_cells):
            raise ValueError("The counts do not fit their tables.")
        return layout

    def __add__(self, other: SparseCounts) -> SparseCounts:
        levels = join_levels(self.levels, other.levels)
        ours, theirs = self._keys_under(levels), other._keys_under(levels)
        places = np.searchsorted(ours, theirs)
        is_new = ours.take(places, mode="clip") != theirs if len(ours) else np.ones(len(theirs), bool)
        Layout.check_size(len(ours) + is_new.sum(), self.cells.shape[1])
        keys, cells = _insert_zeros(ours, places[is_new]), _insert_zeros(self.cells, places[is_new])
        # Each of their cells moves down by the number of new cells before it.
        places += is_new.cumsum() - is_new
        keys[places] = theirs
        sparse_cells.add_rows(other.cells, places, cells)
        total = SparseCounts(levels, self.scopes, keys, cells)
        if levels == self.levels:
            object.__setattr__(total, "layout", self.layout)  # saves checking every key again
        return total

    def __sub__(self, other: SparseCounts) -> SparseCounts:
        difference, total = self + replace(other, cells=-other.cells), self + other
        return replace(total, cells=clean_difference(difference.cells, total.cells))

    def code_counts(self, feature: int) -> Array | None:
        for cells, codes in islice(self._cells_and_codes(feature), 1):
            table = np.zeros((self.layout.sizes[feature], self.cells.shape[1]))
            np.add.at(table, codes, self.cells[cells])
            return table
        return None

    def _cells_and_codes(self, feature: int) -> Iterator[tuple[slice, Array]]:
        """Yield the cells of each table that has the feature, with its code in each. Fewest axes come first."""
        places = np.argwhere(self.scopes == feature)
        for index, axis in places[np.argsort((self.scopes[places[:, 0]] >= 0).sum(axis=1), kind="stable")].tolist():
            cells = slice(*np.searchsorted(self.keys, self.layout.offsets[index : index + 2]))
            yield cells, self.layout.codes_of(self.keys[cells], index)[axis]

    def prune_levels(self, levels: tuple[Levels, ...], least: float) -> SparseCounts:
        """Keep just these of the levels, and only the cells that weigh more than `least`."""
        is_kept = np.einsum("kc->k", self.cells) > least
        for feature, (old, new) in enumerate(zip(self.levels, levels, strict=True)):
            if old != new:
                new_codes = recoding_to([new], [old]).new_codes
                for cells, codes in self._cells_and_codes(feature):
                    is_kept[cells] &= (new_codes[codes] > 0) | (codes == 0)
        kept = self
        if not is_kept.all():
            kept = replace(self, keys=self.keys[is_kept], cells=self.cells.compress(is_kept, axis=0))
        return kept if levels == self.levels else replace(kept, levels=levels, keys=kept._keys_under(levels))

    def regroup_levels(self, levels: tuple[Levels, ...]) -> SparseCounts:
        if levels == self.levels:
            return self
        keys, places = np.unique(self._keys_under(levels), return_inverse=True)
        cells = np.zeros((len(keys), self.cells.shape[1]))
        np.add.at(cells, places, self.cells)
        return SparseCounts(levels, self.scopes, keys, cells)

    def _keys_under(self, levels: tuple[Levels, ...]) -> Array:
        """Return the key that each held cell has in tables over these levels."""
        if levels == self.levels:
            return self.keys
        keys, new = np.empty_like(self.keys), _layout(levels, self.scopes).addressing
        sparse_cells.recode_keys(self.keys, self.layout.addressing, recoding_to(levels, self.levels), new, keys)
        return keys

    def by_class(self, sources: Array, factors: Array) -> SparseCounts:
        Layout.check_size(len(self.cells), len(sources))
        return SparseCounts(self.levels, self.scopes, self.keys, self.cells.take(sources, axis=1) * factors)

    def excerpt_for(self, codes: Array, is_whole: Array) -> SparseCounts:
        """Return a smaller tally that gives the same scores to the rows with these `codes`.

        It keeps the rows' own cells, and the totals of those cells' parents: a parent's other cells are summed in runs,
        each under its first key. The tables that `is_whole` marks keep all their cells.
        """
        members, strides, offsets = self.layout.addressing
        # The cells that share a row's codes on a table's first few axes have the keys from `firsts` to `ends`.
        firsts = offsets[:-1, None, None] + (codes[members] * strides[..., None]).cumsum(axis=1)  # tables, axes, rows
        ends = firsts + strides[..., None]
        held = np.searchsorted(self.keys, offsets)
        whole = [self.keys[held[table] : held[table + 1]] for table in np.flatnonzero(is_whole)]
        cuts = np.unique(np.concatenate([firsts.ravel(), ends.ravel(), offsets, *whole]))
        tables = np.searchsorted(offsets, cuts[:-1], "right") - 1
        is_wanted = ((firsts[tables, 0] <= cuts[:-1, None]) & (cuts[:-1, None] < ends[tables, 0])).any(axis=1)
        places = np.searchsorted(self.keys, cuts)
        runs = np.flatnonzero((is_wanted | is_whole[tables]) & (places[1:] > places[:-1]))
        sums = np.zeros((len(runs), self.cells.shape[1]))
        sparse_cells.sum_runs(self.cells, places[runs], places[runs + 1], sums)
        return replace(self, keys=self.keys[places[runs]], cells=sums)

    def with_cells(self, keys: Array) -> SparseCounts:
        """Return the same counts, with cells of 0 added at any of these rising keys that are not held."""
        if len(self.keys) and np.array_equal(self.keys.take(np.searchsorted(self.keys, keys), mode="clip"), keys):
            return self
        return self + SparseCounts(self.levels, self.scopes, keys, np.zeros((len(keys), self.cells.shape[1])))


def _insert_zeros(array: Array, places: Array) -> Array:
    """Return a copy of an array with a row of zeros before each of some rising places."""
    result = np.empty((len(array) + len(places), *array.shape[1:]), array.dtype)
    width = math.prod(array.shape[1:])
    sparse_cells.copy_with_gaps(array.reshape(-1).view(np.int64), places, result.view(np.int64).reshape(-1), width)
    return result


def _layout(levels: Sequence[Levels], scopes: Array) -> Layout:
    """Return the layout of sparse tables over these levels, from a cache of the most recent ones."""
    return _recent_layout(tuple(map(n_codes, levels)), scopes.astype(np.int32, copy=False).tobytes(), scopes.shape[1])


@lru_cache(8)  # each step of an update asks for the same
def _recent_layout(sizes: tuple[int, ...], scopes: bytes, n_axes: int) -> Layout:
    return Layout(sizes, np.frombuffer(scopes, np.int32).reshape(-1, n_axes).copy(), is_sparse=True)
