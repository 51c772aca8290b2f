"""Sparse counts of words for each class. Both the vocabulary and the classes may grow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.blocks import Block, Pattern, is_sound, ones
from tallybayes.kernels.word_hashing import add_lines, add_word_totals, gather_lines, transpose_lines
from tallybayes.stored import stored
from tallybayes.tallies.tallies import Tally, check_at_most, clean_difference, count_limits
from tallybayes.tallies.vocabulary import Lexicon, Spans, Vocabulary, entries_of

EACH_ONCE = np.empty(0)
_SMALL_BATCH = 2**14  # entries, up to which adding a batch also keeps count of the distinct words


class Lines(NamedTuple):
    """A CSR matrix with a line for each document or class, and a column for each word.

    With `values` of EACH_ONCE, every entry is 1.
    """

    values: Array
    starts: Array
    words: Array

    @classmethod
    def vstack(cls, parts: Sequence[Lines]) -> Lines:
        """Join matrices one below another."""
        if len(parts) == 1:
            return parts[0]
        sizes = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        values, _, words = zip(*parts, strict=True)
        return cls(np.concatenate(values), sizes.cumsum(), np.concatenate(words))

    @property
    def n_lines(self) -> int:
        return len(self.starts) - 1

    def per_entry(self, per_line: Array) -> Array:
        """Repeat each line's value for each of its entries."""
        return per_line.repeat(np.diff(self.starts))

    def take(self, lines: Array) -> Lines:
        """Return the lines with these numbers."""
        starts, entries = entries_of(self.starts, lines)
        return Lines(self.values[entries] if len(self.values) else EACH_ONCE, starts, self.words[entries])

    def sum_repeats(self, n_words: int) -> Lines:
        """List each word once in its line, with its total. Words from `n_words` up are dropped."""
        every = np.arange(len(self.starts))
        return Lines(*add_lines(*self, every[:-1], every, np.ones(self.n_lines), n_words))

    def sum_groups(self, groups: Array, weights: Array, n_groups: int, n_words: int) -> Lines:
        """Return a line for each group, with the weighted sum of its lines. Lines of weight 0 are left out."""
        order = np.argsort(groups.astype(np.min_scalar_type(n_groups)), kind="stable")  # small types sort fastest
        order = order if weights.all() else order[weights[order] > 0]
        bounds = np.searchsorted(groups[order], np.arange(n_groups + 1))
        return Lines(*add_lines(*self, order, bounds, weights, n_words))

    def line_totals(self) -> Array:
        is_filled, result = self.starts[1:] > self.starts[:-1], np.zeros(self.n_lines)
        result[is_filled] = np.add.reduceat(self.values, self.starts[:-1][is_filled])
        return result

    def totals(self, n_words: int) -> Array:
        """Return each word's total over all the lines."""
        result = np.zeros(n_words)
        add_word_totals(*self, np.ones(self.n_lines), result)
        return result

    def transpose(self, n_words: int) -> Lines:
        """Return the matrix with a line for each word."""
        return Lines(*transpose_lines(*self, n_words))

    def take_dense(self, lines: Array, n_words: int) -> Array:
        """Return some of the lines as an array of shape (len(lines), n_words)."""
        result = np.zeros((len(lines), n_words))
        gather_lines(*self, lines, result)
        return result

    def block(self, n_words: int) -> Block:
        """Return the matrix as a sparse block that kernels read."""
        values = self.values if len(self.values) else ones(len(self.words))
        return Block(values, Pattern(self.starts, self.words, True, (self.n_lines, n_words)))


@stored("word_shard")
class WordShard:
    """Word counts as CSR arrays with a line for each class, and each word's occurrences before any transform."""

    vocabulary: Vocabulary
    values: Array
    starts: Array
    words: Array
    occurrences: Array

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}  # not what is derived

    @cached_property
    def by_word(self) -> Lines:
        """The counts with a line for each word, and a column for each class."""
        return self.lines.transpose(len(self.vocabulary))

    @cached_property
    def class_totals(self) -> Array:
        return self.lines.line_totals()

    @cached_property
    def lines(self) -> Lines:
        """The counts with a line for each class, once they are checked against the vocabulary."""
        n_words = len(self.vocabulary)
        fits = len(self.values) == len(self.words) and len(self.occurrences) == n_words
        if not (fits and is_sound(self.starts, self.words, n_words)):
            raise ValueError("The word counts do not fit their vocabulary.")
        return Lines(self.values, self.starts, self.words)

    def __add__(self, other: WordShard) -> WordShard:
        lexicon = Lexicon(self.vocabulary)
        n_classes = len(self.starts) - 1
        numbers = lexicon.add(other.vocabulary.spans())
        both = Lines.vstack([self.lines, other.lines._replace(words=numbers.take(other.words))])
        total = both.sum_groups(np.tile(np.arange(n_classes), 2), np.ones(2 * n_classes), n_classes, lexicon.n_words)
        occurrences = np.bincount(numbers, other.occurrences, lexicon.n_words).astype(np.float64, copy=False)
        occurrences[: len(self.occurrences)] += self.occurrences
        return WordShard(lexicon.finish(), *total, occurrences)

    def __sub__(self, other: WordShard) -> WordShard:
        difference = self + replace(other, values=-other.values, occurrences=-other.occurrences)
        total = self + other
        occurrences = clean_difference(difference.occurrences, total.occurrences)
        left = replace(total, values=clean_difference(difference.values, total.values), occurrences=occurrences)
        return left.keep_words(occurrences > 0)

    def keep_words(self, is_kept: Array) -> WordShard:
        """Keep just the marked words, and drop the entries that are 0."""
        entries = is_kept[self.words] & (self.values > 0)
        if is_kept.all() and entries.all():
            return self
        starts = np.concatenate([[0], entries.cumsum()])[self.starts]
        words = (is_kept.cumsum(dtype=np.int32) - 1)[self.words[entries]]
        vocabulary = self.vocabulary.subset(np.flatnonzero(is_kept))
        return WordShard(vocabulary, self.values[entries], starts, words, self.occurrences[is_kept])

    def by_class(self, sources: Array, factors: Array) -> WordShard:
        lines = self.lines
        spans = [slice(*lines.starts[c : c + 2] * (factor > 0)) for c, factor in zip(sources, factors, strict=True)]
        values = np.concatenate([lines.values[span] * factor for span, factor in zip(spans, factors, strict=True)])
        starts = np.cumsum([0, *(span.stop - span.start for span in spans)])
        words = np.concatenate([lines.words[span] for span in spans])
        return WordShard(self.vocabulary, values, starts, words, self.occurrences)


@stored("word_counts")
class WordCounts(Tally):
    """Each class's word counts, and the weight of its `missing` documents.

    The counts are the sum of shards of falling size. A new shard merges only with those that are not much larger, so
    adding a batch costs about as much as the batch.
    """

    shards: tuple[WordShard, ...]
    missing: Array

    def __getstate__(self) -> dict[str, Any]:
        return {"shards": self.shards, "missing": self.missing}

    @cached_property
    def _fewest_shards(self) -> list[WordShard]:
        """The shards, until `whole` puts their sum here, so that the next update does not add them up again."""
        return list(self.shards)

    @cached_property
    def whole(self) -> WordShard:
        """The sum of the shards."""
        total = reduce(lambda later, earlier: earlier + later, reversed(self.shards))
        self._fewest_shards[:] = [total]
        return total

    @cached_property
    def n_words(self) -> int:
        """The number of distinct words. Adding a small batch carries it forward, which spares summing the shards."""
        return len(self.whole.vocabulary)

    def __add__(self, other: WordCounts) -> WordCounts:
        shards, added = self._fewest_shards.copy(), other.whole
        n_words = self.n_words if len(shards) == 1 else vars(self).get("n_words")  # only if it is cheap to know
        if len(added.words) > _SMALL_BATCH:
            n_words = None
        elif n_words is not None:
            spans = added.vocabulary.spans()
            is_new = np.all([shard.vocabulary.find(spans) == len(shard.vocabulary) for shard in shards], axis=0)
            n_words += int(is_new.sum())
        shards.append(added)
        while len(shards) > 1 and len(shards[-2].words) <= 2 * len(shards[-1].words):
            shards[-2:] = [shards[-2] + shards[-1]]
        total = WordCounts(tuple(shards), self.missing + other.missing)
        if n_words is not None:
            object.__setattr__(total, "n_words", n_words)
        return total

    def __sub__(self, other: WordCounts) -> WordCounts:
        missing = clean_difference(self.missing - other.missing, self.missing + other.missing)
        return WordCounts((self.whole - other.whole,), missing)

    def check_fits(self, class_counts: Array, *, is_binary: bool) -> None:
        lines = self.whole.lines
        check_at_most(lines.values, lines.per_entry(count_limits(class_counts, self.missing, is_binary=is_binary)))

    def finish_decay(self, factor: float, least: float) -> WordCounts:
        shard = replace(self.whole, occurrences=self.whole.occurrences * factor)
        return WordCounts((shard.keep_words(shard.occurrences > least),), self.missing)

    def find_surviving(self, words: Vocabulary, removed: WordCounts) -> Array:
        """Return the numbers of `words`, except those that only the `removed` rows had."""
        spans, own, theirs = words.spans(), self.whole.vocabulary, removed.whole.vocabulary
        was_removed = np.flatnonzero(theirs.find(spans) < len(theirs))
        return np.delete(np.arange(len(words)), was_removed[own.find(words.spans(was_removed)) == len(own)])

    def by_class(self, sources: Array, factors: Array) -> WordCounts:
        shards = tuple(shard.by_class(sources, factors) for shard in self.shards)
        return WordCounts(shards, self.missing[sources] * factors)

    def excerpt(self, spans: Spans) -> WordExcerpt:
        """Return the counts of the known words among these. The shards stay apart, so a few words cost little."""
        lexicon = Lexicon()
        lexicon.add(spans)
        asked = lexicon.finish()
        counts, is_known = np.zeros((len(asked), len(self.missing))), np.zeros(len(asked), bool)
        spans = asked.spans()
        for shard in self.shards:
            numbers = shard.vocabulary.find(spans)
            is_here = numbers < len(shard.vocabulary)
            counts[is_here] += shard.by_word.take_dense(numbers[is_here].astype(np.intp), len(self.missing))
            is_known |= is_here
        totals = np.sum([shard.class_totals for shard in self.shards], axis=0)
        return WordExcerpt(asked.subset(np.flatnonzero(is_known)), counts[is_known], totals, self.n_words)


@dataclass(frozen=True, eq=False)
class WordExcerpt(Tally):
    """The `counts` of a few words, words by classes, and each class's total over all `n_words` words."""

    vocabulary: Vocabulary
    counts: Array
    totals: Array
    n_words: int

    def by_class(self, sources: Array, factors: Array) -> WordExcerpt:
        return replace(self, counts=self.counts[:, sources] * factors, totals=self.totals[sources] * factors)
