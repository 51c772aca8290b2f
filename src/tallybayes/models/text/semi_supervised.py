"""Learn from unlabelled documents too, by expectation-maximisation (Nigam and others, 2000).

Left alone, it finds whatever clusters the documents have, and splits a common class among the rare ones. So each step
also hears the supervised model, and keeps the classes' shares as that model predicts them.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any, NamedTuple, cast

import numpy as np

from tallybayes.base.arrays import Array, ratio
from tallybayes.base.interface import option
from tallybayes.base.threads import map_in_threads
from tallybayes.encoding.text.corpus import TfIdf, read_corpus
from tallybayes.encoding.text.tokenizer import Tokenizer
from tallybayes.kernels.lanes import pad_classes, padded_zeros
from tallybayes.models.batches import tuning_rows
from tallybayes.models.calibration import Offsets, find_kept_classes
from tallybayes.models.fitted import Fitted
from tallybayes.models.plan import Gone, Likelihood, Naive, Plan, score_rows, tally
from tallybayes.models.settings import Settings
from tallybayes.models.text.svm import max_gain_words
from tallybayes.models.text.tuned import TunedWords, smoothed_idf
from tallybayes.models.text.tuning import held_out_rows
from tallybayes.models.weighting import fit_weights
from tallybayes.schema.schema import Schema
from tallybayes.scoring.scorers import Sum
from tallybayes.scoring.sparse_terms import WordScores
from tallybayes.scoring.terms import add_product
from tallybayes.sources.source import InMemory
from tallybayes.stored import stored
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Table
from tallybayes.tables.tuning_sample import SampleLimits
from tallybayes.tallies.tallies import Tallies
from tallybayes.tallies.vocabulary import Vocabulary
from tallybayes.tallies.word_counts import Lines

SPREAD = 2.5  # nats: the root mean square of a document's scores about their mean, in each step
_STEPS = 8
_UNLABELLED_SHARE = 19  # the unlabelled documents weigh at most so many times the labelled ones
_BACKGROUND = 0.3  # the share of a class's words that is drawn as in all documents


def score_spread(scores: Array) -> float:
    """Return the root mean square of each row's scores about their mean."""
    return float(np.sqrt(scores.var(axis=1).mean()))


def softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def match_shares(shares: Array, scores: Array, n_steps: int) -> tuple[Array, Array]:
    """Return offsets that bring the classes' mean probabilities near `shares`, and the probabilities with them.

    This is Sinkhorn's scaling.
    """
    odds, factors = softmax(scores), np.ones(len(shares))
    for _ in range(n_steps):
        totals = np.einsum("rc,c->r", odds, factors)
        factors = shares / np.maximum(np.einsum("rc,r->c", odds, 1 / totals) / len(odds), 1e-12)
    odds *= factors
    return np.log(factors), odds / odds.sum(axis=1, keepdims=True)


def predicted_shares(scores: Array) -> Array:
    """Return the smoothed share of the documents for which each class is the most probable. Ties are split."""
    is_best = scores >= scores.max(axis=1, keepdims=True)
    counts = (is_best / is_best.sum(axis=1, keepdims=True)).sum(axis=0) + 1
    return counts / counts.sum()


def sparse_product(lines: Lines, weights: Array) -> Array:
    """Multiply sparse lines by dense weights, (n_words, n_classes)."""
    result = padded_zeros(lines.n_lines, weights.shape[1])
    add_product(lines.block(len(weights)), pad_classes(weights), result)
    return result[:, : weights.shape[1]]


class UnlabelledCorpus(NamedTuple):
    """The unlabelled documents' tf-idf, with a line for each document, and again with a line for each word."""

    documents: Lines
    by_word: Lines

    def word_weights(self, counts: Array, n_labelled: float, supervised: Array) -> Array:
        """Run expectation-maximisation, and return the words' weights, (n_words, n_classes).

        `counts` are the labelled documents' totals in that shape, and `supervised` is the supervised model's scores of
        the unlabelled ones.
        """
        weight = min(1.0, _UNLABELLED_SHARE * n_labelled / self.documents.n_lines)
        shares, probabilities = predicted_shares(supervised), softmax(supervised)
        for _ in range(_STEPS):
            expected = counts + sparse_product(self.by_word, weight * probabilities)
            background = expected.sum(axis=1, keepdims=True) / expected.sum()
            weights = np.log((1 - _BACKGROUND) * ratio(expected, background * expected.sum(axis=0)) + _BACKGROUND)
            scores = sparse_product(self.documents, weights)
            scale = SPREAD / max(score_spread(scores), 1e-3)
            _, probabilities = match_shares(shares, scale * scores + supervised, 5)
        return scale * (weights - weights.mean(axis=1, keepdims=True))


_MOST_DOCUMENTS, _MOST_SCORES, _MOST_CHARACTERS = 2**16, 2**21, 2**25  # of the unlabelled sample
_LEAST_DOCUMENTS = 3  # that hold a word; a rarer one could only repeat its own documents' guesses
_PRIOR_WEIGHTS, _PRIOR_PRECISION = np.array([0.6, 0.3]), 3.0  # of the supervised scores and of the new term
_LEAST_SCALE = 0.2  # of the supervised scores, so that later labels have a say
_UNLIKELY = 50.0  # nats below the best class, past which a supervised score is cut


@stored("unlabelled_words")
class UnlabelledWords:
    """The weights that words learned from unlabelled documents.

    `weights` is words by classes, and `rates` are the shares of those documents that hold each word.
    """

    tokenizer: Tokenizer
    vocabulary: Vocabulary
    idf: Array
    rates: Array
    weights: Array

    @property
    def source(self) -> TfIdf:
        return TfIdf(self.tokenizer, self.vocabulary, self.idf, np.sqrt((self.rates * self.idf**2).sum()))

    def term(self, places: Array, n_rows: float) -> WordScores:
        """Make the term of these weights. `places` has each class's column, or -1 for a class that has come since."""

        def weigh(words: Array) -> Array:
            return self.weights[words][:, places] * (places >= 0).astype(float)

        frequencies = self.rates * n_rows

        def counts(words: Array) -> Array:
            return softmax(weigh(words)).T * frequencies[words]

        term = WordScores(self.source, weigh, np.zeros(len(places)), frequencies, counts)
        term.are_counts = False
        return term


@stored("semi_supervised_plan")
class SemiSupervised(Plan):
    """A plan that scores `scale` times the supervised scores, plus `words` and `offsets`.

    It fades to the supervised plan as the labelled rows outgrow `n_rows`.
    """

    supervised: Naive
    scale: float
    words: UnlabelledWords
    offsets: Offsets
    n_rows: float
    n_unlabelled: int

    def list_likelihoods(self) -> tuple[Likelihood, ...]:
        return self.supervised.likelihoods

    def allows_excerpts(self, classes: Array) -> bool:
        return True

    def forget(self, gone: Gone, likelihoods: tuple[Likelihood, ...]) -> SemiSupervised:
        kept = find_kept_classes(self.offsets.classes, gone.classes)
        words = replace(self.words, weights=self.words.weights[:, kept])
        supervised = self.supervised.forget(gone, likelihoods)
        return replace(self, supervised=supervised, words=words, offsets=self.offsets.drop_classes(gone.classes))

    def scorer(self, tallies: Tallies, settings: Settings) -> Sum:
        n_rows, zeros = tallies.class_counts.sum(), np.zeros(len(tallies.classes))
        trust = min(1.0, 2 * self.n_rows / max(n_rows, 1e-300))
        words = Sum(zeros, [self.words.term(self.offsets.places(tallies.classes), n_rows)], trust)
        supervised = Sum(zeros, [self.supervised.scorer(tallies, settings)], trust * self.scale + 1 - trust)
        return Sum(trust * self.offsets.of(tallies.classes), [words, supervised])


def unlabelled_sample(table: Table, schema: Schema, n_classes: int, n_jobs: int | None) -> Labelled:
    """Return a sample of the distinct documents, in an order of their own, as rows of one class."""
    if not table.n_rows:
        raise ValueError(f"{option('unlabelled')} has no documents. Give some, or leave it out.")
    rows = Labelled(table, np.zeros(1), np.zeros(table.n_rows, np.int32), None, n_jobs)
    size = min(_MOST_DOCUMENTS, _MOST_SCORES // n_classes, _MOST_CHARACTERS // max(table.reading.text_size, 1) + 1)
    return tuning_rows(InMemory(rows), rows, schema, SampleLimits(size, size), ())[0]


class _Run(NamedTuple):
    """The result of one fit. The supervised scores of both sets of documents are already multiplied by `scale`."""

    scale: float
    unlabelled: Array
    held_out: Array
    word_weights: Array


def learn_unlabelled(
    fitted: Fitted, plan_on: Callable[[Labelled], Naive], labelled: Labelled, unlabelled: Labelled, tokenizer: Tokenizer
) -> Naive | SemiSupervised:
    """Return the plan of a model that was `fitted` on `labelled`, with a term learned from unlabelled documents.

    Both terms are weighed on held-out rows, for which `plan_on` plans again and all is learned again. If together they
    do not beat chance there, the plan is returned as it was.
    """
    plan, settings = cast(Naive, fitted.plan), fitted.settings
    n_classes, n_documents = len(labelled.classes), len(unlabelled.labels)
    vocabulary, documents = read_corpus(tokenizer, unlabelled)
    frequencies = np.bincount(documents.words, minlength=len(vocabulary))
    words = np.flatnonzero(frequencies >= _LEAST_DOCUMENTS)
    words = words[np.argsort(-frequencies[words], kind="stable")[: max_gain_words(n_classes)]]
    if n_classes < 2 or not len(words):
        return plan
    idf, rates = smoothed_idf(frequencies[words], n_documents, TunedWords.idf_power), frequencies[words] / n_documents
    source = TfIdf(tokenizer, vocabulary.subset(words), idf, 1.0)
    documents = Lines.vstack([source.read(chunk.table)[0] for chunk in unlabelled.chunks])
    labelled_documents = Lines.vstack([source.read(chunk.table)[0] for chunk in labelled.chunks])
    corpus = UnlabelledCorpus(documents, documents.transpose(len(words)))

    def run(test: Array) -> _Run:
        """Fit the supervised model and the words' weights without the `test` rows."""
        weights = labelled.weights.copy()
        weights[test] = 0
        rows = labelled.take(np.flatnonzero(weights))
        own_plan = plan_on(rows) if len(test) else plan
        scorer = own_plan.scorer(settings.apply_class_weights(tally(own_plan, rows)), settings)
        scores, held_out = (_relative_scores(scorer, each) for each in (unlabelled, labelled.take(test)))
        scale = min(1.0, SPREAD / max(score_spread(scores), 1e-9))  # a classic model is far too sure of itself
        by_class = labelled_documents.sum_groups(labelled.labels, weights, n_classes, len(words))
        counts = by_class.take_dense(np.arange(n_classes), len(words)).T
        return _Run(scale, scale * scores, scale * held_out, corpus.word_weights(counts, weights.sum(), scale * scores))

    def held_out_evidence(test: Array) -> Array:
        found = run(test)
        return np.stack([found.held_out, sparse_product(labelled_documents.take(test), found.word_weights)])

    has_others = np.bincount(labelled.labels)[labelled.labels] > 1
    tests = [test[has_others[test]] for test in held_out_rows(labelled) if has_others[test].any()]
    tasks: list[Any] = [partial(run, np.zeros(0, np.intp)), *(partial(held_out_evidence, test) for test in tests)]
    final, *by_fold = map_in_threads(call, tasks, labelled.n_jobs)
    scale, words_scale = _PRIOR_WEIGHTS
    if tests:
        held, evidence = labelled.take(np.concatenate(tests)), np.concatenate(by_fold, axis=1)
        if not _beats_chance(np.einsum("s,src->rc", _PRIOR_WEIGHTS, evidence), held.labels):
            return plan
        scale, words_scale = _fit_scales(evidence, held)
    weights = words_scale * final.word_weights
    scores = scale * final.unlabelled + sparse_product(documents, weights)
    offsets, _ = match_shares(predicted_shares(final.unlabelled), scores, 10)
    term = UnlabelledWords(tokenizer, source.vocabulary, idf, rates, weights.astype(np.float32))
    centred = Offsets(labelled.classes, offsets - offsets.mean())
    return SemiSupervised(plan, float(scale * final.scale), term, centred, float(labelled.weights.sum()), n_documents)


def _fit_scales(evidence: Array, held_out: Labelled) -> tuple[float, float]:
    """Fit the weights of the supervised scores and of the new term to held-out rows."""
    weights = held_out.weights / held_out.weights.mean()
    # The least scale is added as a fixed base, so only what exceeds it is fitted.
    centres, base = _PRIOR_WEIGHTS - [_LEAST_SCALE, 0], _LEAST_SCALE * evidence[0]
    (extra, words_scale), _ = fit_weights(
        evidence, held_out.labels, weights, centres=centres, precision=_PRIOR_PRECISION, base=base, with_offsets=False
    )
    return _LEAST_SCALE + extra, words_scale


def _beats_chance(scores: Array, labels: Array) -> bool:
    """Say whether the mean recall beats chance by a standard error. If not, clusters may as well mislead as help."""
    n_rows = np.bincount(labels)
    recalls = np.bincount(labels, scores.argmax(axis=1) == labels)[n_rows > 0] / n_rows[n_rows > 0]
    chance = 1 / scores.shape[1]
    return recalls.mean() > chance + np.sqrt(chance * (1 - chance) * (1 / n_rows[n_rows > 0]).sum()) / len(recalls)


def _relative_scores(scorer: Sum, rows: Labelled) -> Array:
    """Return the rows' scores less each row's best, and no lower than `-_UNLIKELY`."""
    if not len(rows.labels):
        return np.zeros((0, scorer.n_classes))
    scores = score_rows(scorer, replace(rows, n_jobs=1))  # the folds have the threads
    with np.errstate(invalid="ignore"):
        return np.maximum(np.nan_to_num(scores - scores.max(axis=1, keepdims=True)), -_UNLIKELY)
