"""The classic likelihoods of raw text, and the table of word counts that they read."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from tallybayes.base.arrays import Array, ratio
from tallybayes.encoding.text.corpus import Presences, Words, read_chunks, read_corpus
from tallybayes.encoding.text.tokenizer import Tokenizer
from tallybayes.kernels.word_hashing import add_word_totals
from tallybayes.models.likelihoods.summed import bernoulli_weights, complement_weights, finite_sums, multinomial_weights
from tallybayes.models.plan import Gone, Likelihood
from tallybayes.models.settings import Settings
from tallybayes.scoring.sparse_terms import WordScores, word_blocks
from tallybayes.stored import stored
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Table
from tallybayes.tallies.vocabulary import Lexicon, Vocabulary
from tallybayes.tallies.word_counts import EACH_ONCE, Lines, WordCounts, WordExcerpt, WordShard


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


_EXCERPT_COST = 2**14  # in weights, which take as long to derive
Weigh = Callable[[Array], Array]  # from some words' numbers to their weights, classes by words


@stored("multinomial_words")
class MultinomialWords(Likelihood[WordCounts]):
    """Multinomial naive Bayes on the tokens of documents, and the base class of the other text likelihoods."""

    tokenizer: Tokenizer

    def transform(self, documents: Lines, lexicon: Lexicon) -> Lines:
        """Return what each training document adds to its class's counts."""
        return documents

    def tally(self, chunks: Sequence[Labelled]) -> WordCounts:
        n_classes = len(chunks[0].classes)
        lexicon, readings = read_chunks(self.tokenizer, chunks)
        sums = []
        missing = np.zeros(n_classes)
        occurrences = np.zeros(0)
        for chunk, (documents, is_missing) in zip(chunks, readings, strict=True):
            counted = self.transform(documents, lexicon)
            sums.append(counted.sum_groups(chunk.labels, chunk.weights, n_classes, lexicon.n_words))
            if len(occurrences) < lexicon.n_words:
                occurrences = np.concatenate([occurrences, np.zeros(lexicon.n_words)])
            # Without a transform, the sums by class give the words' occurrences more cheaply than the documents do.
            raw, weights = (sums[-1], np.ones(n_classes)) if counted is documents else (documents, chunk.weights)
            add_word_totals(*raw, weights, occurrences)
            if is_missing is not None:
                missing += np.bincount(chunk.labels, chunk.weights * is_missing, n_classes)
        total = Lines.vstack(sums)
        if len(sums) > 1:
            classes = np.arange(total.n_lines) % n_classes
            total = total.sum_groups(classes, np.ones(total.n_lines), n_classes, lexicon.n_words)
        return WordCounts((WordShard(lexicon.finish(), *total, occurrences[: lexicon.n_words].copy()),), missing)

    def term(self, tally: WordCounts, class_counts: Array, settings: Settings) -> WordScores:
        table, vocabulary = WordTable.of(tally, settings)
        source = Words(self.tokenizer, vocabulary)
        return word_term(source, table, self.weights(table, settings), np.zeros(len(class_counts)))

    def forget(self, gone: Gone, left: WordCounts, removed: WordCounts) -> Self:
        return self

    def excerpt(self, tally: WordCounts, table: Table, settings: Settings, n_made: int) -> WordCounts | WordExcerpt:
        n_weights = len(tally.shards[0].vocabulary) * len(tally.missing)
        if len(tally.shards) == 1 or n_made * _EXCERPT_COST >= n_weights or not self.scores_words_apart(settings):
            return tally
        return tally.excerpt(self.tokenizer.split(table).spans)

    def scores_words_apart(self, settings: Settings) -> bool:
        """Say whether a word's weights need only its own counts and the totals, so that an excerpt will do."""
        return keeps_every_word(settings) and not settings.norm

    def weights(self, table: WordTable, settings: Settings) -> Weigh:
        """Return a function from some words' numbers to their weights, classes by words."""
        return lambda words: multinomial_weights(table.counts(words), table.totals, settings.pseudo_count, table.n_kept)


def word_term(source: Words, table: WordTable, weigh: Weigh, constant: Array) -> WordScores:
    """Make the term that adds each word's weights, which are 0 for a word that is not kept."""
    if table.n_classes != len(constant):
        raise ValueError("The word counts do not fit the classes.")

    def rows(words: Array) -> Array:
        with np.errstate(invalid="ignore"):  # a word that is not kept may outnumber its class's total
            return np.where(table.is_kept[words], weigh(words), 0).T

    return WordScores(source, rows, constant, table.word_totals, table.counts)


def sum_over_words(table: WordTable, weigh: Weigh) -> Array:
    """Return each class's sum of the finite weights of all kept words, of shape (n_classes, 1)."""
    blocks = word_blocks(np.flatnonzero(table.is_kept), table.n_classes)
    return np.sum([finite_sums(weigh(words)) for words in blocks], axis=0)


@stored("idf")
class Idf:
    """The inverse document frequencies, log(documents / documents with the word). A later word takes the largest."""

    vocabulary: Vocabulary
    weights: Array

    @classmethod
    def of(cls, tokenizer: Tokenizer, data: Labelled) -> Idf:
        vocabulary, documents = read_corpus(tokenizer, data)
        frequencies = np.bincount(documents.words, documents.per_entry(data.weights), len(vocabulary))
        weights = np.maximum(np.log(data.weights.sum() / frequencies), 0)
        return cls(vocabulary, np.append(weights, weights.max(initial=0)))


@stored("complement_words")
class ComplementWords(MultinomialWords):
    """Complement naive Bayes on tokens (Rennie, Shih, Teevan and Karger, 2003).

    Its transforms apply to training documents only, in the order of the fields.
    """

    sublinear_tf: bool = False
    idf: Idf | None = None
    length_norm: bool = False

    @property
    def tallies_counts(self) -> bool:
        """Whether the tally holds plain counts, with no transform."""
        return not (self.sublinear_tf or self.idf or self.length_norm)

    def term(self, tally: WordCounts, class_counts: Array, settings: Settings) -> WordScores:
        term = super().term(tally, class_counts, settings)
        term.are_counts = self.tallies_counts
        return term

    def forget(self, gone: Gone, left: WordCounts, removed: WordCounts) -> ComplementWords:
        if self.idf is None:
            return self
        words = left.find_surviving(self.idf.vocabulary, removed)
        return replace(self, idf=Idf(self.idf.vocabulary.subset(words), self.idf.weights[np.append(words, -1)]))

    def transform(self, documents: Lines, lexicon: Lexicon) -> Lines:
        if self.tallies_counts:
            return documents
        lines = documents.sum_repeats(lexicon.n_words)
        values = np.log1p(lines.values) if self.sublinear_tf else lines.values
        if self.idf:
            values = values * self.idf.weights[self.idf.vocabulary.find(lexicon.spans(lines.words))]
        if self.length_norm:
            lengths = np.sqrt(np.bincount(lines.per_entry(np.arange(lines.n_lines)), values**2, lines.n_lines))
            values = ratio(values, lines.per_entry(lengths))
        return lines._replace(values=values)

    def weights(self, table: WordTable, settings: Settings) -> Weigh:
        def plain(words: Array) -> Array:
            return complement_weights(table.counts(words), table.totals, settings.pseudo_count, table.n_kept)

        if not settings.norm:
            return plain
        sums = sum_over_words(table, plain)
        return lambda words: ratio(plain(words), sums)


@stored("bernoulli_words")
class BernoulliWords(MultinomialWords):
    """Bernoulli naive Bayes on tokens, in which a word's absence from a document is evidence too."""

    is_binary = True

    def scores_words_apart(self, settings: Settings) -> bool:
        return False

    def transform(self, documents: Lines, lexicon: Lexicon) -> Lines:
        is_distinct = len(documents.values) > 0  # or else each occurrence is listed
        return (documents if is_distinct else documents.sum_repeats(lexicon.n_words))._replace(values=EACH_ONCE)

    def term(self, tally: WordCounts, class_counts: Array, settings: Settings) -> WordScores:
        table, vocabulary = WordTable.of(tally, settings)
        observed = np.maximum(class_counts - tally.missing, 0)[:, None]
        # A present word takes back its absence, whose log must be finite for that.
        alpha = max(settings.pseudo_count, 1e-30)

        def present_and_absent(words: Array) -> tuple[Array, Array]:
            return bernoulli_weights(table.counts(words), observed, alpha)

        all_absent = sum_over_words(table, lambda words: present_and_absent(words)[1])[:, 0]
        source = Presences(self.tokenizer, vocabulary)
        return word_term(source, table, lambda words: np.subtract(*present_and_absent(words)), all_absent)
