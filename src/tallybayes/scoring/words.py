"""The term for text: a weight for each word and class, without a dense table where that would be large."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.lanes import padded, padded_zeros
from tallybayes.scoring.terms import Rows, Term, add_product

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
