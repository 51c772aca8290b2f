"""Learn the default text model's gains and blend.

1. Fit linear SVMs on tf-idf scaled by each word's log-ratios, as in NBSVM. Their weights are the gains.
2. Cross-validate: score held-out documents by each count estimate and by the gains, all learned from the other folds.
3. Fit the blend of those sources to the held-out log loss, once with the gains and once without.
"""

from dataclasses import replace
from functools import partial
from operator import call
from typing import Any

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.text.corpus import read_corpus
from tallybayes.encoding.text.tokenizer import Tokenizer
from tallybayes.encoding.text.words import tf_idf
from tallybayes.kernels.lanes import padded, padded_zeros
from tallybayes.models.text.svm_kernels import SvmProblem, dual_coordinate_descent
from tallybayes.models.text.table import WordTable
from tallybayes.models.text.tuned import Blend, Estimates, Gains, TunedWords, is_phrase, log_ratio_parts, smoothed_idf
from tallybayes.models.weighting import WEIGHT_PRECISION, fit_weights
from tallybayes.scoring.terms import add_product
from tallybayes.scoring.words import DENSE_ENTRIES, in_blocks
from tallybayes.tables.folds import N_FOLDS, deal_folds
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.vocabulary import Lexicon
from tallybayes.tallies.words import EACH_ONCE, Lines
from tallybayes.threads import map_in_threads

ALPHA = 0.25
_SVM_COST = 0.5  # C
_SVM_EPOCHS = 3
_FEW_ROWS = 30  # so few documents share so few words that the priors on the blend must be stiffer
_HELD_OUT_ROWS = 800  # enough to fit a handful of weights
_HELD_OUT_SCORES = 2**20  # rows times classes: more would only take memory
_LEAST_WEIGHT = 0.1  # of the sharp estimate, so that words which come later have a say


def choose_ngrams(tokenizer: Tokenizer, data: Labelled) -> Tokenizer:
    """Pairs of words join in, unless documents are long and many: there they cost most and add least."""
    sample = data.sample(64)
    length = tokenizer.split(sample.table).offsets[-1] / len(sample.labels)
    return replace(tokenizer, ngrams=2 if length <= 40 or length * len(data.labels) <= 100_000 else 1)


def _test_rows(data: Labelled) -> list[Array]:
    """Just enough folds to fit the blend."""
    folds, n_rows = deal_folds(data.labels), len(data.labels)
    n_folds = min(N_FOLDS, -(-N_FOLDS * _HELD_OUT_ROWS // n_rows), n_rows)
    return [np.flatnonzero(folds == fold) for fold in range(n_folds)]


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
        vocabulary, self.documents = read_corpus(tokenizer, data)
        self.n_words = len(vocabulary)
        self.is_phrase = is_phrase(vocabulary)
        tests = _test_rows(data) if folds is None else [np.flatnonzero(folds == fold) for fold in np.unique(folds)]

        n_jobs = data.n_jobs if len(self.documents.words) > 20_000 else 1
        tasks: list[Any] = [
            *(partial(self._cross_validate, test) for test in tests),
            partial(self._fit_gains, data.weights),
        ]
        *by_fold, (_, words, gains) = map_in_threads(call, tasks, n_jobs)
        rows = np.concatenate(tests)
        evidence = np.concatenate(by_fold, axis=1)
        # Where held-out rows say little, `tuned` stays near the prior; but a handful share no words, and say nothing.
        # `plain` takes over as the counts grow, so it stays near multinomial naive Bayes.
        some = slice(None, None, -(-len(rows) * self.n_classes // _HELD_OUT_SCORES))
        plain, _ = self._fit_blend(rows[some], evidence[:-1, some], multinomial_centre=1.0)
        centre = max(1 - n_rows / _FEW_ROWS, 0.0)
        tuned, found = self._fit_blend(rows[some], evidence[:, some], multinomial_centre=centre)
        if folds is not None:
            self.scores[rows] = np.einsum("s,src->rc", found, evidence) + tuned.offsets
        lexicon = Lexicon()
        lexicon.add(vocabulary.spans(words))
        learned = Gains(lexicon.finish(), gains.astype(np.float32))
        self.model = TunedWords(tokenizer, self.alpha, data.classes, float(data.weights.sum()), plain, tuned, learned)

    def _fit_gains(self, weights: Array) -> tuple[WordTable, Array, Array]:
        """From the rows that have weight: their counts, the words that get gains, and those gains."""
        labels, n_classes = self.data.labels, self.n_classes
        presences = self.documents._replace(values=EACH_ONCE)
        lines = presences.grouped(labels, weights, n_classes, self.n_words)
        table = WordTable(lines, np.bincount(lines.words, minlength=self.n_words) > 0)
        rows = np.flatnonzero(weights)
        relative = weights / weights[rows].mean()
        # A word of one document would only learn that document's label.
        words = np.flatnonzero(table.word_totals > 1.5 * weights[rows].mean())
        words = words[np.argsort(-table.word_totals[words], kind="stable")[: DENSE_ENTRIES // n_classes]]
        documents = self._tf_idf(self.documents, table, weights.sum(), words)

        ratios = padded_zeros(len(words), n_classes)
        done = 0
        for block in in_blocks(words, n_classes):
            ratios[done : done + len(block), :n_classes] = np.add(
                *log_ratio_parts(table.counts(block), table, self.alpha)
            ).T
            done += len(block)
        squared_ratios = padded(ratios**2)
        squared_norms = padded_zeros(len(labels), n_classes)
        add_product(documents._replace(values=documents.values**2).block(len(words)), squared_ratios, squared_norms)
        ridges = 0.5 / _SVM_COST / np.maximum(relative, 1e-12)
        problem = SvmProblem(labels, ridges, squared_ratios, squared_norms[:, :n_classes].copy())

        shuffle = np.random.default_rng(0).permutation
        order = np.concatenate([shuffle(rows) for _ in range(_SVM_EPOCHS)])
        svm_weights = padded_zeros(len(words), n_classes)
        dual_coordinate_descent(documents, problem, order, svm_weights)
        return table, words, (svm_weights * ratios / (squared_ratios + 1e-6))[:, :n_classes]

    def _tf_idf(self, documents: Lines, table: WordTable, n_rows: float, words: Array) -> Lines:
        """The documents over these words alone, numbered by their place."""
        idf = np.zeros(self.n_words)
        idf[words] = smoothed_idf(table, n_rows, TunedWords.idf_power)[words]
        places = np.zeros(self.n_words, np.int32)
        places[words] = np.arange(len(words))
        lines, _ = tf_idf(documents, idf)
        return lines._replace(words=places.take(lines.words))

    def _cross_validate(self, test: Array) -> Array:
        """One fold's held-out scores, of shape (n_sources, len(test), n_classes).

        The sources are each estimate for words, then for phrases if there are any, then the gains.
        """
        weights = self.data.weights.copy()
        weights[test] = 0
        table, gained, gains = self._fit_gains(weights)
        documents = self.documents.take(test)
        words = np.flatnonzero(np.bincount(documents.words, minlength=self.n_words) * table.is_kept)
        block = self._tf_idf(documents, table, weights.sum(), words).block(len(words))
        estimates = Estimates.of(table, words, self.alpha, TunedWords.sharpening)
        gain_rows = np.full(self.n_words, len(gained))
        gain_rows[gained] = np.arange(len(gained))
        reweighted = np.pad(gains, [(0, 1), (0, 0)])[gain_rows[words]].T * (
            estimates.multinomial + estimates.complement
        )
        kinds = range(1 + self.is_phrase.any())
        sources = [
            *(estimate * (self.is_phrase[words] == kind) for kind in kinds for estimate in estimates),
            reweighted,
        ]
        evidence = padded_zeros(len(sources) * len(test), self.n_classes).reshape(len(sources), len(test), -1)
        for source, scores in zip(sources, evidence, strict=True):
            add_product(block, padded(source.T), scores)
        return evidence[..., : self.n_classes]

    def _fit_blend(self, rows: Array, evidence: Array, *, multinomial_centre: float) -> tuple[Blend, Array]:
        """The best blend of these sources, and each one's weight. Other sources' priors centre on 0."""
        labels, weights = self.data.labels, self.data.weights
        n_estimates = len(Estimates._fields)
        n_plain = len(evidence) // n_estimates * n_estimates
        least = np.zeros(len(evidence))
        least[Estimates._fields.index("sharp") : n_plain : n_estimates] = _LEAST_WEIGHT
        # The gains have already learned much of the prior, so how much more of it to add is fitted too.
        log_prior = np.log(np.bincount(labels, weights) / weights.sum())
        sources = np.concatenate([evidence, np.broadcast_to(log_prior, (1, *evidence.shape[1:]))])
        centres = np.zeros(len(sources))
        centres[Estimates._fields.index("multinomial") : n_plain : n_estimates] = multinomial_centre
        centres[-1] = 1
        base = np.einsum("s,src->rc", least, evidence)
        precision = WEIGHT_PRECISION + _FEW_ROWS / len(rows)
        relative = weights[rows] / weights.mean()
        found, offsets = fit_weights(sources, labels[rows], relative, centres=centres, precision=precision, base=base)
        offsets += (found[-1] - 1) * log_prior
        found = found[:-1] + least
        by_kind = np.resize(found[:n_plain], (2, n_estimates))
        return Blend(by_kind, float(found[n_plain:].sum()), offsets), found
