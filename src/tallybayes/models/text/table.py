"""The counts of the words that a model keeps, read a few words at a time."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from tallybayes.arrays import Array
from tallybayes.models.settings import Settings
from tallybayes.tallies.words import Lines, WordShard


class WordTable:
    """`lines` has a line for each class. Words that are not kept count for nothing."""

    def __init__(self, lines: Lines, n_words: int, is_kept: Array | None = None) -> None:
        """By default, the words that have counts are kept."""
        kept = lines if is_kept is None else lines._replace(values=lines.values * is_kept.take(lines.words))
        self.lines, self.n_classes = lines, lines.n_lines
        self.totals = np.array([[kept.values[start:stop].sum()] for start, stop in pairwise(lines.starts.tolist())])
        self.word_totals = kept.totals(n_words)
        self.is_kept = self.word_totals > 0 if is_kept is None else is_kept
        self.n_kept = int(self.is_kept.sum())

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
        return cls(shard.lines, len(is_kept), is_kept)

    @cached_property
    def by_word(self) -> Lines:
        return self.lines.transposed(len(self.is_kept))

    def counts(self, words: Array) -> Array:
        """Classes by words."""
        return self.by_word.dense(words, self.n_classes).T
