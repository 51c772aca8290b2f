"""Learn the default text model's gains and blend.

1. Fit linear SVMs on tf-idf, with each token scaled by its largest log-ratio, after NBSVM. Their weights are the gains.
2. Cross-validate: score held-out documents by each count estimate and by the gains, all learned from the other rows.
3. Fit the blend of those sources to the held-out log loss, once with the gains and once without.
"""

from functools import partial
from operator import call
from typing import Any

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.text.corpus import read_corpus
from tallybayes.encoding.text.piece_kernels import FIRST_PIECE
from tallybayes.encoding.text.tokenizer import Tokenizer
from tallybayes.encoding.text.words import tf_idf
from tallybayes.kernels.blocks import Block, Pattern
from tallybayes.kernels.coding import renumber
from tallybayes.kernels.lanes import padded, padded_zeros
from tallybayes.models.text.svm_kernels import dual_coordinate_descent
from tallybayes.models.text.table import WordTable
from tallybayes.models.text.tuned import Blend, Estimates, Gains, TunedWords, smoothed_idf
from tallybayes.models.weighting import WEIGHT_PRECISION, fit_weights
from tallybayes.scoring.terms import add_product
from tallybayes.scoring.words import in_blocks
from tallybayes.tables.folds import N_FOLDS, deal_folds
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.vocabulary import Lexicon
from tallybayes.tallies.words import EACH_ONCE, Lines
from tallybayes.threads import map_in_threads

ALPHA = 0.25
_SVM_COST = 0.5  # C
_SVM_EPOCHS = 3
_SVM_WEIGHTS = 2**21  # tokens times classes: more gained nothing on the benchmark sets, and leave the cache
_LEAST_GAINED = 2**13  # tokens that may have gains, however many the classes
_FEW_ROWS = 30  # so few documents share so few words that the priors on the blend must be stiffer
_MANY_ROWS = 2000
_HELD_OUT_ROWS = 600  # enough to fit a handful of weights
_HELD_OUT_SCORES = 2**15  # rows times classes: more would only take time
_LEAST_WEIGHT = 0.1  # of the sharp estimate, so that words which come later have a say


def most_gained(n_classes: int) -> int:
    return max(_SVM_WEIGHTS // n_classes, _LEAST_GAINED)


def held_out_rows(data: Labelled) -> list[Array]:
    """Just enough folds to fit the blend."""
    folds, n_rows = deal_folds(data.labels), len(data.labels)
    n_folds = min(N_FOLDS, -(-N_FOLDS * _HELD_OUT_ROWS // n_rows), n_rows)
    most = max(_HELD_OUT_SCORES // len(data.classes), _HELD_OUT_ROWS)
    return [np.flatnonzero(folds == fold)[:most] for fold in range(n_folds)]


class Tuning:
    """The `model`, and given each row's fold, their held-out `scores`."""

    def __init__(self, tokenizer: Tokenizer, data: Labelled, alpha: float, folds: Array | None = None) -> None:
        self.data = data
        self.alpha = max(alpha, 1e-10)
        self.n_classes = len(data.classes)
        n_rows = len(data.labels)
        self.scores = np.zeros((0 if folds is None else n_rows, self.n_classes))
        if self.n_classes < 2:
            blend = Blend(np.array([[1.0, 0, 0]] * 2), 0.0, np.zeros(0))
            gains = Gains(Lexicon().finish(), np.zeros((0, 0), np.float32))
            self.model = TunedWords(tokenizer, self.alpha, data.classes[:0], 0.0, blend, blend, gains)
            return
        self.tokenizer = tokenizer
        self.vocabulary, self.documents = read_corpus(tokenizer, data)
        self.n_words = len(self.vocabulary)
        self.n_kinds = FIRST_PIECE + (tokenizer.char_ngrams or (0, 0))[1]
        tests = held_out_rows(data) if folds is None else [np.flatnonzero(folds == fold) for fold in np.unique(folds)]

        n_jobs = data.n_jobs if len(self.documents.words) > 20_000 else 1
        tasks: list[Any] = [*(partial(self._cross_validate, test) for test in tests), self._final_gains]
        *by_fold, gains = map_in_threads(call, tasks, n_jobs)
        rows = np.concatenate(tests)
        evidence = np.concatenate(by_fold, axis=1)
        # Where held-out rows say little, `tuned` stays near the prior; but a handful share no words, and say nothing.
        # `plain` takes over as the counts grow, so it stays near multinomial naive Bayes.
        some = slice(None, None, max(len(rows) // max(_HELD_OUT_SCORES // self.n_classes, _HELD_OUT_ROWS), 1))
        plain, _ = self._fit_blend(rows[some], evidence[:-1, some], multinomial_centre=1.0)
        centre = max(1 - n_rows / _FEW_ROWS, 0.0)
        tuned, found = self._fit_blend(rows[some], evidence[:, some], multinomial_centre=centre)
        if folds is not None:
            self.scores[rows] = np.einsum("s,src->rc", found, evidence) + tuned.offsets
        self.model = TunedWords(tokenizer, self.alpha, data.classes, float(data.weights.sum()), plain, tuned, gains)

    def _final_gains(self) -> Gains:
        _, words, gains = self._fit_gains(self.data.weights)
        return Gains(self.vocabulary.subset(words), gains[:, : self.n_classes].astype(np.float32))

    def _fit_gains(self, weights: Array) -> tuple[WordTable, Array, Array]:
        """From the rows that have weight: their counts, the words that get gains, and those gains."""
        labels, n_classes = self.data.labels, self.n_classes
        lines = self.documents._replace(values=EACH_ONCE).grouped(labels, weights, n_classes, self.n_words)
        table = WordTable.of_lines(lines, self.n_words)
        rows = np.flatnonzero(weights)
        relative = weights / weights[rows].mean()
        # A word of one document would only learn its label. Among many documents, those of two add only time.
        words = np.flatnonzero(table.word_totals > (1.5 + (len(rows) > _MANY_ROWS)) * weights[rows].mean())
        if len(words) > (most := most_gained(n_classes)):
            words = np.sort(words[np.argsort(-table.word_totals[words], kind="stable")[:most]])
        documents = self._tf_idf(self.documents, table, weights.sum(), words)
        scales = np.sqrt(self._largest_log_ratios(table, words))

        shuffle = np.random.default_rng(0).permutation
        order = np.concatenate([shuffle(rows) for _ in range(_SVM_EPOCHS)])
        svm_weights = padded_zeros(len(words), n_classes)
        ridges = 0.5 / _SVM_COST / np.maximum(relative, 1e-12)
        dual_coordinate_descent(documents, scales, labels, ridges, order, svm_weights, n_classes)
        return table, words, svm_weights

    def _largest_log_ratios(self, table: WordTable, words: Array) -> Array:
        """For each word, of its rate in a class that has it against its rate in the other classes."""
        totals = table.totals[:, 0] + self.alpha * table.n_kept
        factors = (table.totals.sum() - table.totals[:, 0] + self.alpha * table.n_kept) / np.maximum(totals, 1e-300)
        counts, starts, classes = lines = table.by_word.take(words)
        others = np.maximum(lines.by_line(table.word_totals[words]) - counts, 0)
        ratios = (counts + self.alpha) / (others + self.alpha) * factors.take(classes)
        return np.log(np.maximum(np.maximum.reduceat(ratios, starts[:-1]), 1))

    def _tf_idf(self, documents: Lines, table: WordTable, n_rows: float, words: Array) -> Lines:
        """The documents over these words alone, numbered by their place."""
        idf = np.zeros(self.n_words)
        idf[words] = smoothed_idf(table.word_totals[words], n_rows, TunedWords.idf_power)
        places = np.zeros(self.n_words, np.intp)
        places[words] = np.arange(len(words))
        lines, _ = tf_idf(documents, idf)
        renumber(lines.words, places)
        return lines

    def _cross_validate(self, test: Array) -> Array:
        """One fold's held-out scores, of shape (n_sources, len(test), n_classes).

        The sources are the multinomial estimate, the two others for each kind of token, and then the gains.
        """
        weights = self.data.weights.copy()
        weights[test] = 0
        table, gained, gains = self._fit_gains(weights)
        documents = self.documents.take(test)
        words = np.flatnonzero(np.bincount(documents.words, minlength=self.n_words) * table.is_kept)
        by_word = self._tf_idf(documents, table, weights.sum(), words).transposed(len(words) + 1)
        evidence = padded_zeros((2 * self.n_kinds + 2) * len(test), self.n_classes)
        evidence = evidence.reshape(-1, len(test), evidence.shape[1])

        def documents_over(places: Array) -> Block:
            values, starts, rows = by_word.take(places)
            return Block(values, Pattern(starts, rows, False, (len(test), len(places))))

        kinds = np.minimum(self.tokenizer.kinds(self.vocabulary.spans(words)), self.n_kinds - 1)
        for kind in np.unique(kinds).tolist():
            for places in in_blocks(np.flatnonzero(kinds == kind), self.n_classes):
                estimates = Estimates.of(table, words[places], self.alpha, TunedWords.sharpening)
                block = documents_over(places)
                for estimate, source in zip(estimates, (0, 2 * kind + 1, 2 * kind + 2), strict=True):
                    add_product(block, padded(estimate.T), evidence[source])
        places = np.full(self.n_words, len(words))  # which is an empty line
        places[words] = np.arange(len(words))
        add_product(documents_over(places[gained]), gains, evidence[-1])
        return evidence[..., : self.n_classes]

    def _fit_blend(self, rows: Array, evidence: Array, *, multinomial_centre: float) -> tuple[Blend, Array]:
        """The best blend of these sources, and each one's weight. Other sources' priors centre on 0."""
        labels, weights = self.data.labels, self.data.weights
        n_plain = 1 + 2 * self.n_kinds
        least = np.zeros(len(evidence))
        least[2:n_plain:2] = _LEAST_WEIGHT
        # The gains have already learned much of the prior, so how much more of it to add is fitted too.
        log_prior = np.log(np.bincount(labels, weights) / weights.sum())
        sources = np.concatenate([evidence, np.broadcast_to(log_prior, (1, *evidence.shape[1:]))])
        centres = np.zeros(len(sources))
        centres[0] = multinomial_centre
        centres[-1] = 1
        base = np.einsum("s,src->rc", least, evidence)
        precision = WEIGHT_PRECISION + _FEW_ROWS / len(rows)
        relative = weights[rows] / weights.mean()
        found, offsets = fit_weights(sources, labels[rows], relative, centres=centres, precision=precision, base=base)
        offsets += (found[-1] - 1) * log_prior
        found = found[:-1] + least
        by_kind = np.column_stack([np.full(self.n_kinds, found[0]), found[1:n_plain].reshape(-1, 2)])
        return Blend(by_kind, float(found[n_plain:].sum()), offsets), found
