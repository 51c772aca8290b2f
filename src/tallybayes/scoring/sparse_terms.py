"""The terms that hold no dense table: lookups in sparse tables, and a weight for each word and class."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.lanes import padded, padded_zeros
from tallybayes.kernels.layout import Layout
from tallybayes.kernels.sparse_cells import KeyIndex, add_sparse_lookups, fill_index, shape_index
from tallybayes.scoring.terms import CodeInput, Lookup, Rows, Term, add_product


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


DENSE_ENTRIES = 2**23
_BLOCK_ENTRIES = 2**16


def in_blocks(words: Array, n_classes: int) -> list[Array]:
    """Split word numbers into blocks so small that the arithmetic on their weights stays in the cache."""
    return np.array_split(words, len(words) * n_classes // _BLOCK_ENTRIES + 1)


class WordScores(Term):
    """A linear term over the words of a document.

    `weigh` maps word numbers to their weights, (n_words, n_classes). `constant` (n_classes,) is added to the documents
    that the source picks. `frequencies` are the words' totals in training, and `counts` gives some words' totals by
    class, (n_classes, n_words).
    """

    are_counts = True  # or else the frequencies have been reweighted

    def __init__(
        self,
        source: Any,
        weigh: Callable[[Array], Array],
        constant: Array,
        frequencies: Array,
        counts: Callable[[Array], Array],
    ) -> None:
        self.counts = counts
        self.source, self.columns = source, source.columns
        self.weigh = weigh
        self.constant = padded(constant)
        self.n_words, self.n_classes = len(source.vocabulary), len(constant)
        self.frequencies = frequencies

    def weights(self, words: Array) -> Array:
        """Padded rows for sorted words, with one more row of 0 for the unknown word."""
        table = padded_zeros(len(words) + 1, self.n_classes)
        done = 0
        for block in in_blocks(words, self.n_classes):
            table[done : done + len(block), : self.n_classes] = self.weigh(block)
            done += len(block)
        return table

    @cached_property
    def _table(self) -> Array:
        return self.weights(np.arange(self.n_words))

    def add_words(self, lines: Any, scores: Array) -> None:
        """Add the scores of some `Lines`, deriving the weights of just their words."""
        present, places = np.unique(lines.words, return_inverse=True)
        table = self.weights(present[present < self.n_words])
        add_product(lines._replace(words=places.astype(np.int32)).block(len(table)), table, scores)

    def add_to(self, scores: Array, rows: Rows) -> None:
        lines, gets_constant = self.source.read(rows)
        if self.n_words * len(self.constant) <= DENSE_ENTRIES:
            add_product(lines.block(self.n_words + 1), self._table, scores)
        else:
            self.add_words(lines, scores)
        if gets_constant is not None:
            scores[gets_constant] += self.constant
