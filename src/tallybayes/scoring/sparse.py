"""The term of sparse tables."""

from collections.abc import Iterator

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.lanes import padded_zeros
from tallybayes.kernels.layout import Layout
from tallybayes.kernels.sparse_cells import KeyIndex, add_sparse_lookups, fill_index, shape_index
from tallybayes.scoring.terms import CodeInput, Lookup, Rows


class SparseLookup(Lookup):
    """Only the cells at the rising `keys` are held, and all others give 0. Table t has bounds[t] to bounds[t + 1].

    `values` starts as zeros, for its maker to fill.
    """

    def __init__(self, source: CodeInput, layout: Layout, keys: Array, counts: Array) -> None:
        if layout.sizes.tolist() != source.sizes:
            raise ValueError("The tables do not fit their features.")
        self.source, self.layout, self.keys, self.counts = source, layout, keys, counts
        self.n_classes = counts.shape[1]
        self.bounds = np.searchsorted(keys, layout.offsets)
        self._zeros_and_values = padded_zeros(1 + len(keys), self.n_classes)
        self.values = self._zeros_and_values[1:]
        self.cost = len(layout.scopes) * (1 + self.values.shape[1] // 4)

        shapes = np.empty((len(layout.scopes), 3), np.int64)
        self._index = KeyIndex(np.zeros((shape_index(self.bounds, layout.offsets, shapes), 2), np.int64), shapes)
        fill_index(keys, self.bounds, layout.offsets, self._index)

    def add_to(self, scores: Array, rows: Rows) -> None:
        self._add_tables(slice(None), scores, rows)

    def by_table(self, rows: Rows) -> Iterator[Array]:
        for index in range(len(self.layout.scopes)):
            scores = padded_zeros(rows.n_rows, self.n_classes)
            self._add_tables(slice(index, index + 1), scores, rows)
            yield scores

    def cells(self, index: int) -> tuple[Array, slice]:
        held = slice(self.bounds[index], self.bounds[index + 1])
        return self.keys[held], held

    def _add_tables(self, tables: slice, scores: Array, rows: Rows) -> None:
        members, strides, (slots, shapes) = self.layout.members[tables], self.layout.strides[tables], self._index
        add_sparse_lookups(
            self.source.read(rows), members, strides, slots, shapes[tables], self._zeros_and_values, scores
        )
