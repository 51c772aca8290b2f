"""The default text model: a calibrated blend of the classic weights and those of a linear SVM.

It counts the documents that hold each token. A token's weight for a class is a blend of some estimates from those
counts, and of the gain that the SVM gave it.
"""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.encoding.text.corpus import TfIdf
from tallybayes.models.calibration import find_kept_classes, places_among, shortfalls
from tallybayes.models.likelihoods.summed import complement_weights, multinomial_weights
from tallybayes.models.plan import Gone
from tallybayes.models.settings import Settings
from tallybayes.models.text.classic import BernoulliWords, WordTable, keeps_every_word, word_term
from tallybayes.scoring.terms import Term
from tallybayes.stored import stored
from tallybayes.tallies.vocabulary import Vocabulary
from tallybayes.tallies.word_counts import WordCounts


class Estimates(NamedTuple):
    """Three estimates of some words' weights from their counts, each classes by words."""

    multinomial: Array
    complement: Array
    sharp: Array  # multinomial, with less smoothing

    @classmethod
    def of(cls, table: WordTable, words: Array, alpha: float, sharpening: float) -> Estimates:
        counts = table.counts(words)
        multinomial = multinomial_weights(counts, table.totals, alpha, table.n_kept)
        complement = complement_weights(counts, table.totals, alpha, table.n_kept)
        return cls(multinomial, complement, multinomial_weights(counts, table.totals, alpha / sharpening, table.n_kept))

    def blend(self, weights: Array) -> Array:
        """Return the weighted sum of the estimates. `weights` is words by estimates."""
        return reduce(np.add, map(np.multiply, self, weights.T, strict=True))


def smoothed_idf(frequencies: Array, n_rows: float, power: float) -> Array:
    """Return scikit-learn's smoothed inverse document frequencies, raised to a power."""
    return (np.log((1 + n_rows) / (1 + np.minimum(frequencies, n_rows))) + 1) ** power


@stored("blend")
class Blend:
    """The weights of the estimates and of the gains, and an offset for each class.

    `weights` has a row for each kind of token, with a column for each of the `Estimates`.
    """

    weights: Array
    gain_weight: float
    offsets: Array


@stored("svm_gains")
class Gains:
    """The SVM's weights for the words that it saw. `values` is those words by classes."""

    vocabulary: Vocabulary
    values: Array
    are_factors: bool = False  # of each word's log-ratio against the other classes, as in models of format 1


@stored("tuned_words")
class TunedWords(BernoulliWords):
    """The default text likelihood, which blends estimates from document counts with an SVM's gains.

    The blend `tuned` was chosen with the gains on `n_rows` rows of `classes`, and `plain` without them.
    """

    alpha: float
    classes: Array
    n_rows: float
    plain: Blend
    tuned: Blend
    gains: Gains
    sharpening: float = 8.0  # the sharp estimate divides alpha by this
    idf_power: float = 0.5
    enough_rows: float = 20_000.0  # gains that were learned on this many never fade
    late_gain: float = 0.0  # how far the mean document of a class that comes later stands in for its gains
    late_rows: float = 5.0  # at which that has faded by half
    rows_to_be_sure: float = 0.0  # with fewer, all scores shrink in proportion, which keeps their order
    can_grow = True

    def scores_words_apart(self, settings: Settings) -> bool:
        return keeps_every_word(settings)

    def forget(self, gone: Gone, left: WordCounts, removed: WordCounts) -> TunedWords:
        kept, words = find_kept_classes(self.classes, gone.classes), left.find_surviving(self.gains.vocabulary, removed)
        gains = Gains(self.gains.vocabulary.subset(words), self.gains.values[words][:, kept], self.gains.are_factors)
        plain, tuned = (replace(blend, offsets=blend.offsets[kept]) for blend in (self.plain, self.tuned))
        return replace(self, classes=self.classes[kept], plain=plain, tuned=tuned, gains=gains)

    def term_for(self, classes: Array, tally: WordCounts, class_counts: Array, settings: Settings) -> Term:
        """Derive the term, moving from the tuned blend to the plain one as the rows outgrow those that the gains saw.

        A class that has come since stands to the mean of the others as it does without the gains. Its few counts
        already hold it back, so its lower prior is made up, and it gains by its own words as an SVM's class would.
        """
        table, vocabulary = WordTable.of(tally, settings)
        places = places_among(self.classes, classes)
        is_late = places < 0
        n_total = class_counts.sum()
        trust = min(1.0, 2 * self.n_rows / max(min(n_total, 2 * self.enough_rows), 1)) if sum(~is_late) > 1 else 0.0
        weights = trust * self.tuned.weights + (1 - trust) * self.plain.weights
        offsets = np.append(trust * self.tuned.offsets + (1 - trust) * self.plain.offsets, 0)[places]
        if trust and is_late.any():
            log_prior = np.log(np.maximum(settings.prior(class_counts), 1e-300))
            offsets[is_late] = offsets[~is_late].mean() + (log_prior[~is_late].mean() - log_prior[is_late]) / 2
            offsets[is_late] += shortfalls(class_counts, is_late) / 2 if self.late_gain else 0

        sureness = min(max(n_total, self.n_rows) / self.rows_to_be_sure, 1) if self.rows_to_be_sure else 1
        if sureness < 1:
            offsets = sureness * offsets + (sureness - 1) * np.log(np.maximum(settings.prior(class_counts), 1e-300))

        def weigh(words: Array) -> Array:
            estimates, spans = Estimates.of(table, words, self.alpha, self.sharpening), vocabulary.spans(words)
            kinds = np.minimum(self.tokenizer.kinds(spans), len(weights) - 1)
            blended = estimates.blend(weights[kinds])
            rows = self.gains.vocabulary.find(spans)
            if trust and len(gained := np.flatnonzero(rows < len(self.gains.vocabulary))):
                gains = trust * self.tuned.gain_weight * self.gains.values[rows[gained]].T[places].astype(float)
                if self.gains.are_factors:
                    gains *= estimates.multinomial[:, gained] + estimates.complement[:, gained]
                blended[:, gained] += gains
            if trust and is_late.any():
                plain = estimates.blend(self.plain.weights[kinds])
                blended[is_late] = plain[is_late] + (blended - plain)[~is_late].mean(axis=0)
                n_rows = class_counts[is_late, None]
                centroids = table.counts(words)[is_late] / (n_rows + 2) * idf[words] / max(length, 1e-300)
                fading = 1 + n_rows / self.late_rows  # once a class has many rows, their counts speak for it
                blended[is_late] += trust * self.tuned.gain_weight * self.late_gain * centroids / fading
            return blended if sureness == 1 else sureness * blended

        idf = smoothed_idf(table.word_totals, n_total, self.idf_power) * table.is_kept
        length = np.sqrt((table.word_totals * idf**2).sum() / max(n_total, 1e-300))
        return word_term(TfIdf(self.tokenizer, vocabulary, idf, length), table, weigh, offsets)
