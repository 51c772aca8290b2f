"""The default text model: a calibrated blend of the classic weights and reweighted log-ratios.

It counts the documents that hold each word. Each word's weight for a class is a blend of some estimates from those
counts, and of its log-ratio against the other classes times a gain that a linear SVM has chosen, as in NBSVM.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.text.words import TfIdf
from tallybayes.models.likelihoods.complement import complement_weights
from tallybayes.models.likelihoods.multinomial import multinomial_weights
from tallybayes.models.settings import Settings
from tallybayes.models.text.classic import BernoulliWords, word_term
from tallybayes.models.text.table import WordTable
from tallybayes.scoring.terms import Term
from tallybayes.stored import stored
from tallybayes.tallies.vocabulary import Vocabulary
from tallybayes.tallies.words import WordCounts


class Estimates(NamedTuple):
    """Weights of some words, classes by words."""

    multinomial: Array
    complement: Array
    sharp: Array  # multinomial, with less smoothing

    @classmethod
    def of(cls, table: WordTable, words: Array, alpha: float, sharpening: float) -> "Estimates":
        counts = table.counts(words)
        return cls(
            *log_ratio_parts(counts, table, alpha),
            multinomial_weights(counts, table.totals, alpha / sharpening, table.n_kept),
        )


def log_ratio_parts(counts: Array, table: WordTable, alpha: float) -> tuple[Array, Array]:
    """The multinomial and complement weights, whose sum is a word's log-ratio against the other classes."""
    arguments = counts, table.totals, alpha, table.n_kept
    return multinomial_weights(*arguments), complement_weights(*arguments)


def smoothed_idf(table: WordTable, n_rows: float, power: float) -> Array:
    """A power of the smoothed idf; 0 for a word that is not kept."""
    idf = np.log((1 + n_rows) / (1 + np.minimum(table.word_totals, n_rows))) + 1
    return idf**power * table.is_kept


def is_phrase(vocabulary: Vocabulary) -> Array:
    """1 for an n-gram with a space in it, else 0."""
    spaces = np.flatnonzero(vocabulary.letters[: vocabulary.bounds[-1]] == ord(" "))
    return (np.diff(np.searchsorted(spaces, vocabulary.bounds)) > 0).astype(np.intp)


@stored("blend")
class Blend:
    """`weights` has a row for single words and one for phrases, with a column for each of the `Estimates`."""

    weights: Array
    gain_weight: float
    offsets: Array


@stored("svm_gains")
class Gains:
    """What the SVM made of the words that it saw: `values` is those words by `classes`."""

    vocabulary: Vocabulary
    values: Array


@stored("tuned_words")
class TunedWords(BernoulliWords):
    """`tuned` was chosen with the gains on `n_rows` rows of `classes`, and `plain` without them."""

    alpha: float
    classes: Array
    n_rows: float
    plain: Blend
    tuned: Blend
    gains: Gains
    sharpening: float = 8.0  # the sharp estimate divides alpha by this
    idf_power: float = 0.5
    enough_rows: float = 20_000.0  # gains that were learned on this many never fade

    def term(self, tally: WordCounts, class_counts: Array, settings: Settings) -> Term:
        table = WordTable.of(tally.whole, settings)
        vocabulary = tally.whole.vocabulary
        # The gains know only the first batch. They fade as it is outgrown, and cannot judge a new class.
        has_same_classes = len(class_counts) == len(self.classes)
        trust = has_same_classes * min(1.0, 2 * self.n_rows / max(min(class_counts.sum(), 2 * self.enough_rows), 1))
        weights = (trust * self.tuned.weights + (1 - trust) * self.plain.weights)[is_phrase(vocabulary)]
        offsets = np.zeros(len(class_counts))
        gain_rows = np.full(len(vocabulary) + 1, -1)
        if has_same_classes:
            offsets = trust * self.tuned.offsets + (1 - trust) * self.plain.offsets
            gain_rows[vocabulary.find(self.gains.vocabulary.spans())] = np.arange(len(self.gains.vocabulary))

        def weigh(words: Array) -> Array:
            estimates = Estimates.of(table, words, self.alpha, self.sharpening)
            blended = reduce(np.add, map(np.multiply, estimates, weights[words].T))
            if len(gained := np.flatnonzero(gain_rows[words] >= 0)):
                gains = trust * self.tuned.gain_weight * self.gains.values[gain_rows[words[gained]]].T.astype(float)
                blended[:, gained] += gains * (estimates.multinomial[:, gained] + estimates.complement[:, gained])
            return blended

        idf = smoothed_idf(table, class_counts.sum(), self.idf_power)
        length = np.sqrt((table.word_totals * idf**2).sum() / max(class_counts.sum(), 1e-300))
        return word_term(TfIdf(self.tokenizer, vocabulary, idf, length), table, weigh, offsets)
