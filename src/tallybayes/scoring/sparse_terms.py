"""The terms that hold no dense table: lookups in sparse tables, and a weight for each word and class."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.lanes import pad_classes, padded_zeros
from tallybayes.kernels.layout import Layout
from tallybayes.kernels.sparse_cells import KeyIndex, add_sparse_lookups, fill_index, shape_index
from tallybayes.scoring.terms import CodeInput, Lookup, Rows, Term, add_product

type ByWord = Callable[[Array], Array]  # from word numbers to something about each of those words

DENSE_ENTRIES = 2**23  # words times classes, up to which all weights are derived once and kept
_BLOCK_ENTRIES = 2**16


class SparseLookup(Lookup):
    """A lookup that holds only the cells at the rising `keys`. All other cells give 0.

    Table t has the held cells from bounds[t] to bounds[t + 1]. `values` starts as zeros, for the term's maker to fill.
    """

    def __init__(self, source: CodeInput, layout: Layout, keys: Array, counts: Array) -> None:
        if layout.sizes.tolist() != source.sizes:
            raise ValueError("The tables do not fit their features.")
        self.source, self.layout, self.keys, self.counts = source, layout, keys, counts
        self.n_classes = counts.shape[1]
        self.bounds = np.searchsorted(keys, layout.offsets)
        self._zeros_and_values = padded_zeros(1 + len(keys), self.n_classes)  # row 0 is for cells that are not held
        self.values = self._zeros_and_values[1:]
        self.cost = len(layout.scopes) * (1 + self.values.shape[1] // 4)

        shapes = np.empty((len(layout.scopes), 3), np.int64)
        self._index = KeyIndex(np.zeros((shape_index(self.bounds, layout.offsets, shapes), 2), np.int64), shapes)
        fill_index(keys, self.bounds, layout.offsets, self._index)

    def add_to(self, scores: Array, rows: Rows) -> None:
        """Add this term's value for each row and class to `scores`, in place."""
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
        codes = self.source.read(rows)
        add_sparse_lookups(codes, members, strides, slots, shapes[tables], self._zeros_and_values, scores)


def word_blocks(words: Array, n_classes: int) -> list[Array]:
    """Split word numbers into blocks so small that the arithmetic on their weights stays in the cache."""
    return np.array_split(words, len(words) * n_classes // _BLOCK_ENTRIES + 1)


class WordScores(Term):
    """A linear term over the words of a document.

    `weigh` maps word numbers to their weights, (n_words, n_classes). `constant` (n_classes,) is added to the documents
    that the source picks. `frequencies` are the words' totals in training, and `counts` gives some words' totals by
    class, (n_classes, n_words).
    """

    are_counts = True  # or else the frequencies have been reweighted

    def __init__(self, source: Any, weigh: ByWord, constant: Array, frequencies: Array, counts: ByWord) -> None:
        self.source, self.columns = source, source.columns
        self.weigh, self.constant = weigh, pad_classes(constant)
        self.frequencies, self.counts = frequencies, counts
        self.n_words, self.n_classes = len(source.vocabulary), len(constant)

    def weights(self, words: Array) -> Array:
        """Derive the padded weights of some sorted words, with a last row of zeros for the unknown word."""
        table = padded_zeros(len(words) + 1, self.n_classes)
        done = 0
        for block in word_blocks(words, self.n_classes):
            table[done : done + len(block), : self.n_classes] = self.weigh(block)
            done += len(block)
        return table

    @cached_property
    def _table(self) -> Array:
        """The weights of every word, for a vocabulary small enough to keep them all."""
        return self.weights(np.arange(self.n_words))

    def add_words(self, lines: Any, scores: Array) -> None:
        """Add the scores of some `Lines`, deriving the weights of just their words."""
        present, places = np.unique(lines.words, return_inverse=True)
        table = self.weights(present[present < self.n_words])
        add_product(lines._replace(words=places.astype(np.int32)).block(len(table)), table, scores)

    def add_to(self, scores: Array, rows: Rows) -> None:
        """Add this term's value for each row and class to `scores`, in place."""
        lines, gets_constant = self.source.read(rows)
        if self.n_words * len(self.constant) <= DENSE_ENTRIES:
            add_product(lines.block(self.n_words + 1), self._table, scores)
        else:
            self.add_words(lines, scores)
        if gets_constant is not None:
            scores[gets_constant] += self.constant
