"""The counts of the words that a model keeps, read a few words at a time."""

from functools import cached_property
from typing import Any

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.words import gather_lines
from tallybayes.models.settings import Settings
from tallybayes.tallies.words import Lines, WordShard


class WordTable:
    """`lines` has a line for each class. Words that are not kept count for nothing."""

    def __init__(self, lines: Lines, is_kept: Array) -> None:
        self.lines, self.is_kept = lines, is_kept
        self.n_classes = lines.n_lines
        self.n_kept = int(is_kept.sum())
        kept_values = lines.values * is_kept.take(lines.words)
        self.totals = np.bincount(lines.by_line(np.arange(self.n_classes)), kept_values, self.n_classes)[:, None] * 1.0
        self.word_totals = np.bincount(lines.words, kept_values, len(is_kept))

    @classmethod
    def of(cls, shard: WordShard, settings: Settings) -> "WordTable":
        is_kept = shard.occurrences >= (settings.min_count if settings.min_count > 1 else 0)
        if settings.max_features is not None and is_kept.sum() > settings.max_features:
            least = np.partition(shard.occurrences, -settings.max_features)[-settings.max_features]
            is_kept = shard.occurrences > least
            tied = np.flatnonzero(shard.occurrences == least)
            # Ties go by spelling, since the words' numbers depend on the order of the batches.
            by_spelling = sorted(zip(shard.vocabulary.words(tied), tied.tolist(), strict=True))
            is_kept[[word for _, word in by_spelling[: settings.max_features - is_kept.sum()]]] = True
        return cls(shard.lines, is_kept)

    @cached_property
    def by_word(self) -> Any:
        return self.lines.block(len(self.is_kept)).to_scipy().tocsc()

    def counts(self, words: Array) -> Array:
        """Classes by words."""
        matrix = self.by_word
        counts = np.zeros((len(words), self.n_classes))
        gather_lines(matrix.data, matrix.indptr, matrix.indices, words, counts)
        return counts.T
