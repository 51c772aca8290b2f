"""Learn the default text model's gains and blend.

1. Cross-validate: score held-out documents by each count estimate and by an SVM, all learned from the other rows.
2. Fit the blend of those sources to the held-out log loss, once with the SVM's gains and once without.
3. Meanwhile, let one fold's SVM go on to learn all the rows.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.threads import map_in_threads
from tallybayes.encoding.text.corpus import read_corpus
from tallybayes.encoding.text.piece_kernels import FIRST_PIECE
from tallybayes.encoding.text.tokenizer import Tokenizer
from tallybayes.kernels.blocks import Block, Pattern
from tallybayes.kernels.lanes import pad_classes, padded_zeros
from tallybayes.models.text.classic import WordTable
from tallybayes.models.text.svm import Svm, choose_gain_words, restricted_tf_idf
from tallybayes.models.text.tuned import Blend, Estimates, Gains, TunedWords
from tallybayes.models.weighting import WEIGHT_PRECISION, fit_weights, mean_log_loss
from tallybayes.scoring.sparse_terms import word_blocks
from tallybayes.scoring.terms import add_product
from tallybayes.tables.folds import N_FOLDS, deal_folds
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.vocabulary import Lexicon
from tallybayes.tallies.word_counts import EACH_ONCE

ALPHA = 0.25
_LATE_GAIN = 12.0  # which gives a class of five late rows about the recall that a new fit does
_FEW_ROWS = 30  # so few documents share so few words that the priors on the blend must be stiffer
_HELD_OUT_ROWS = 600  # enough to fit a handful of weights
_HELD_OUT_SCORES = 2**15  # rows times classes: more would only take time
_LEAST_WEIGHT = 0.1  # of the sharp estimate, so that words which come later have a say


def _most_held_out(n_classes: int) -> int:
    """Return the most held-out rows that are worth scoring."""
    return max(_HELD_OUT_SCORES // n_classes, _HELD_OUT_ROWS)


def held_out_rows(data: Labelled) -> list[Array]:
    """Return the rows of just enough folds to fit the blend."""
    folds, n_rows = deal_folds(data.labels), len(data.labels)
    n_folds = min(N_FOLDS, -(-N_FOLDS * _HELD_OUT_ROWS // n_rows), n_rows)
    return [np.flatnonzero(folds == fold)[: _most_held_out(len(data.classes))] for fold in range(n_folds)]


class _Blends(NamedTuple):
    """The blends without and with the gains, and the number of rows that the model needs to be sure."""

    plain: Blend
    tuned: Blend
    rows_to_be_sure: float


class Tuning:
    """One tuning of the default text model. It gives the `model` and, given each row's fold, held-out `scores`."""

    def __init__(self, tokenizer: Tokenizer, data: Labelled, alpha: float, folds: Array | None = None) -> None:
        self.data = data
        self.alpha = max(alpha, 1e-10)
        self.n_classes = len(data.classes)
        self.scores = np.zeros((0 if folds is None else len(folds), self.n_classes))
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

        self.gained = choose_gain_words(self.documents, self.n_words, data)

        n_jobs = data.n_jobs if len(self.documents.words) > 20_000 else 1
        tasks: list[Any] = [partial(self._learn_fold, tests[0])]
        tasks += [partial(self._fold_scores, test) for test in tests[1:]]
        (score_first, svm), *others = map_in_threads(call, tasks, n_jobs)
        # The first fold's SVM goes on to learn all the rows, while another thread scores that fold and fits the blends.
        tasks = [lambda: self._fit_blends(tests, [score_first(), *others]), partial(self._final_gains, svm, tests[0])]
        blends, gains = map_in_threads(call, tasks, n_jobs)
        n_rows = float(data.weights.sum())
        model = TunedWords(tokenizer, self.alpha, data.classes, n_rows, blends.plain, blends.tuned, gains)
        rows_to_be_sure = blends.rows_to_be_sure if folds is None else 0.0  # given folds, the caller weighs the model
        self.model = replace(model, late_gain=_LATE_GAIN, rows_to_be_sure=rows_to_be_sure)

    def _final_gains(self, svm: Svm, unseen: Array) -> Gains:
        """Train a fold's SVM on its `unseen` rows and then on all rows, and return its gains."""
        values = svm.learn(unseen, np.arange(len(self.data.labels)))
        return Gains(self.vocabulary.subset(self.gained), values[:, : self.n_classes].astype(np.float32))

    def _fit_blends(self, tests: list[Array], by_fold: list[Array]) -> _Blends:
        """Fit both blends to the folds' held-out scores.

        `plain` takes over as the counts grow, so it stays near multinomial naive Bayes. Where held-out rows say little,
        `tuned` stays near the prior. But a handful of documents share no words and say nothing, so with few the model
        is made unsure, by as much as the held-out rows leave unexplained.
        """
        rows, evidence = np.concatenate(tests), np.concatenate(by_fold, axis=1)
        some = slice(None, None, max(len(rows) // _most_held_out(self.n_classes), 1))
        plain, _ = self._fit_blend(rows[some], evidence[:-1, some], multinomial_centre=1.0)
        centre = max(1 - len(self.data.labels) / _FEW_ROWS, 0.0)
        tuned, found = self._fit_blend(rows[some], evidence[:, some], multinomial_centre=centre)
        scores = np.einsum("s,src->rc", found, evidence)
        if len(self.scores):
            self.scores[rows] = scores + tuned.offsets
        if not centre:
            return _Blends(plain, tuned, 0.0)
        unexplained = mean_log_loss(scores, self.data.labels[rows], self.data.weights[rows]) / np.log(self.n_classes)
        return _Blends(plain, tuned, _FEW_ROWS * float(min(unexplained, 1)) ** 2)

    def _fold_scores(self, test: Array) -> Array:
        """Learn from all but these rows, and return their held-out scores."""
        return self._learn_fold(test)[0]()

    def _learn_fold(self, test: Array) -> tuple[Callable[[], Array], Svm]:
        """Learn from all but these rows. Return a function that scores them, and the SVM."""
        weights = self.data.weights.copy()
        weights[test] = 0
        presences = self.documents._replace(values=EACH_ONCE)
        lines = presences.sum_groups(self.data.labels, weights, self.n_classes, self.n_words)
        table, rows = WordTable.of_lines(lines, self.n_words), np.flatnonzero(weights)
        svm = Svm(self.documents, self.data, self.gained, table, weights.sum(), self.alpha)
        return partial(self._held_out_scores, test, table, weights.sum(), svm.learn(rows, rows)), svm

    def _held_out_scores(self, test: Array, table: WordTable, n_rows: float, gains: Array) -> Array:
        """Return each source's scores of the `test` rows, of shape (n_sources, len(test), n_classes).

        The sources are the multinomial estimate, the two others for each kind of token, and then the gains.
        """
        documents = self.documents.take(test)
        words = np.flatnonzero(np.bincount(documents.words, minlength=self.n_words) * table.is_kept)
        by_word = restricted_tf_idf(words, documents, table, n_rows).transpose(len(words) + 1)
        evidence = padded_zeros((2 * self.n_kinds + 2) * len(test), self.n_classes)
        evidence = evidence.reshape(-1, len(test), evidence.shape[1])

        def document_block(places: Array) -> Block:
            """Return the test documents as a sparse block over the words at these places."""
            values, starts, rows = by_word.take(places)
            return Block(values, Pattern(starts, rows, False, (len(test), len(places))))

        kinds = np.minimum(self.tokenizer.kinds(self.vocabulary.spans(words)), self.n_kinds - 1)
        for kind in np.unique(kinds).tolist():
            for places in word_blocks(np.flatnonzero(kinds == kind), self.n_classes):
                estimates = Estimates.of(table, words[places], self.alpha, TunedWords.sharpening)
                block = document_block(places)
                for estimate, source in zip(estimates, (0, 2 * kind + 1, 2 * kind + 2), strict=True):
                    add_product(block, pad_classes(estimate.T), evidence[source])
        places = np.full(self.n_words, len(words))  # which is an empty line
        places[words] = np.arange(len(words))
        add_product(document_block(places[self.gained]), gains, evidence[-1])
        return evidence[..., : self.n_classes]

    def _fit_blend(self, rows: Array, evidence: Array, *, multinomial_centre: float) -> tuple[Blend, Array]:
        """Fit a blend of these sources, and return it with each source's weight.

        The prior on the multinomial estimate's weight centres on `multinomial_centre`, and the others on 0.
        """
        labels, weights = self.data.labels, self.data.weights
        n_plain = 1 + 2 * self.n_kinds
        least = np.zeros(len(evidence))
        least[2:n_plain:2] = _LEAST_WEIGHT
        # The gains have already learned much of the prior, so how much more of it to add is fitted too.
        log_prior = np.log(np.bincount(labels, weights) / weights.sum())
        sources = np.concatenate([evidence, np.broadcast_to(log_prior, (1, *evidence.shape[1:]))])
        centres = np.zeros(len(sources))
        centres[0], centres[-1] = multinomial_centre, 1
        base = np.einsum("s,src->rc", least, evidence)
        precision = WEIGHT_PRECISION + _FEW_ROWS / len(rows)
        relative = weights[rows] / weights.mean()
        found, offsets = fit_weights(sources, labels[rows], relative, centres=centres, precision=precision, base=base)
        offsets += (found[-1] - 1) * log_prior
        found = found[:-1] + least
        by_kind = np.column_stack([np.full(self.n_kinds, found[0]), found[1:n_plain].reshape(-1, 2)])
        return Blend(by_kind, float(found[n_plain:].sum()), offsets), found
