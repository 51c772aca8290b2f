"""Linear SVMs on tf-idf, one for each class against the rest. Their weights are the default text model's gains."""

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.encoding.text.corpus import tf_idf
from tallybayes.kernels.coding import renumber
from tallybayes.kernels.lanes import padded_zeros
from tallybayes.models.text.classic import WordTable
from tallybayes.models.text.svm_kernels import dual_coordinate_descent, scale_words
from tallybayes.models.text.tuned import TunedWords, smoothed_idf
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.word_counts import EACH_ONCE, Lines

_COST = 0.5  # C
_MOST_WEIGHTS = 2**21  # tokens times classes: more gained nothing on the benchmark sets, and leave the cache
_LEAST_GAINED = 2**13  # tokens that may have gains, however many the classes
_MANY_ROWS = 2000


def max_gain_words(n_classes: int) -> int:
    """Return the most tokens that may have gains, given the number of classes."""
    return max(_MOST_WEIGHTS // n_classes, _LEAST_GAINED)


def choose_gain_words(documents: Lines, n_words: int, data: Labelled) -> Array:
    """Return the words that get gains: those in enough documents, and of them only the commonest if there are many.

    A word of one document would only learn its label. Among many documents, those of two add only time.
    """
    frequencies = documents._replace(values=EACH_ONCE).totals(n_words)
    words = np.flatnonzero(frequencies > 1 + (len(data.labels) > _MANY_ROWS))
    if len(words) <= (most := max_gain_words(len(data.classes))):
        return words
    return np.sort(words[np.argsort(-frequencies[words], kind="stable")[:most]])


def restricted_tf_idf(words: Array, documents: Lines, table: WordTable, n_rows: float) -> Lines:
    """Return the documents' tf-idf over these words alone, which are numbered by their place."""
    idf, places = np.zeros(len(table.is_kept)), np.zeros(len(table.is_kept), np.intp)
    idf[words] = smoothed_idf(table.word_totals[words], n_rows, TunedWords.idf_power)
    places[words] = np.arange(len(words))
    lines, _ = tf_idf(documents, idf)
    renumber(lines.words, places)
    return lines


class Svm:
    """One-against-the-rest linear SVMs in training, after NBSVM (Wang and Manning, 2012).

    They see the tf-idf of each of some `words`, times the root of its largest log-ratio in a `table` of counts.
    """

    def __init__(
        self, documents: Lines, data: Labelled, words: Array, table: WordTable, n_rows: float, alpha: float
    ) -> None:
        self._documents = restricted_tf_idf(words, documents, table, n_rows)
        self._scales = np.sqrt(_largest_log_ratios(table, words, alpha))
        scale_words(self._documents.values, self._documents.words, self._scales)
        self._labels, self._ridges = data.labels, 0.5 / _COST / np.maximum(data.weights / data.weights.mean(), 1e-12)
        self._duals = np.zeros((len(data.labels), len(data.classes)), np.float32)
        self._weights = padded_zeros(len(words), len(data.classes))
        self._shuffle = np.random.default_rng(0).permutation

    def learn(self, *epochs: Array) -> Array:
        """Train further on each set of rows in turn, and return the gains, words by padded classes."""
        order = np.concatenate(list(map(self._shuffle, epochs)))
        dual_coordinate_descent(self._documents, self._labels, self._ridges, order, self._duals, self._weights)
        return self._weights * self._scales[:, None]


def _largest_log_ratios(table: WordTable, words: Array, alpha: float) -> Array:
    """Return each word's largest log-ratio of its rate in a class to that in the others, or 1 if it has no counts."""
    smoothing = alpha * table.n_kept
    factors = (table.totals.sum() - table.totals[:, 0] + smoothing) / np.maximum(table.totals[:, 0] + smoothing, 1e-300)
    is_counted, largest = table.is_kept[words], np.full(len(words), np.e)
    counts, starts, classes = lines = table.by_word.take(words[is_counted])
    others = np.maximum(lines.per_entry(table.word_totals[words[is_counted]]) - counts, 0)
    largest[is_counted] = np.maximum.reduceat((counts + alpha) / (others + alpha) * factors.take(classes), starts[:-1])
    return np.log(np.maximum(largest, 1))
