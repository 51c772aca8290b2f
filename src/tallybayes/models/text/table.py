"""The counts of the words that a model keeps, read a few words at a time."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.models.settings import Settings
from tallybayes.tallies.vocabulary import Vocabulary
from tallybayes.tallies.word_counts import Lines, WordCounts, WordExcerpt, WordShard


class WordTable:
    """The counts of words by class, of which only the kept words count.

    `totals` (n_classes, 1) and `n_kept` are over all the words that are kept, also where the table is an excerpt.
    """

    def __init__(
        self, by_word: Callable[[], Lines], totals: Array, word_totals: Array, is_kept: Array, n_kept: int
    ) -> None:
        self._by_word, self.n_classes = by_word, len(totals)
        self.totals, self.word_totals, self.is_kept, self.n_kept = totals[:, None], word_totals, is_kept, n_kept

    @classmethod
    def of_lines(cls, lines: Lines, n_words: int, is_kept: Array | None = None) -> WordTable:
        """Make a table from a line of counts for each class. By default, the words that have counts are kept."""
        kept = lines if is_kept is None else lines._replace(values=lines.values * is_kept.take(lines.words))
        word_totals = kept.totals(n_words)
        is_kept = word_totals > 0 if is_kept is None else is_kept
        return cls(lambda: lines.transpose(n_words), kept.line_totals(), word_totals, is_kept, int(is_kept.sum()))

    @classmethod
    def of(cls, tally: WordCounts | WordExcerpt, settings: Settings) -> tuple[WordTable, Vocabulary]:
        """Make the table of a tally or an excerpt, and return it with the vocabulary that numbers its words."""
        if isinstance(tally, WordCounts):
            shard = tally.whole
            return cls.of_lines(shard.lines, len(shard.vocabulary), _mark_kept_words(shard, settings)), shard.vocabulary
        (n_words, n_classes), counts = tally.counts.shape, tally.counts
        classes = np.tile(np.arange(n_classes, dtype=np.int32), n_words)
        lines = Lines(counts.ravel(), np.arange(n_words + 1) * n_classes, classes)
        table = cls(lambda: lines, tally.totals, counts.sum(axis=1), np.ones(n_words, bool), tally.n_words)
        return table, tally.vocabulary

    @cached_property
    def by_word(self) -> Lines:
        """The counts, with a line for each word."""
        return self._by_word()

    def counts(self, words: Array) -> Array:
        """Return these words' counts, classes by words."""
        return self.by_word.take_dense(words, self.n_classes).T


def keeps_every_word(settings: Settings) -> bool:
    return settings.min_count <= 1 and settings.max_features is None


def _mark_kept_words(shard: WordShard, settings: Settings) -> Array:
    """Mark the words that pass `min_count` and `max_features`."""
    is_kept = shard.occurrences >= (settings.min_count if settings.min_count > 1 else 0)
    if settings.max_features is not None and is_kept.sum() > settings.max_features:
        least = np.partition(shard.occurrences, -settings.max_features)[-settings.max_features]
        is_kept = shard.occurrences > least
        tied = np.flatnonzero(shard.occurrences == least)
        # Ties go by spelling, since the words' numbers depend on the order of the batches.
        by_spelling = sorted(zip(shard.vocabulary.words(tied), tied.tolist(), strict=True))
        is_kept[[word for _, word in by_spelling[: settings.max_features - is_kept.sum()]]] = True
    return is_kept
