"""Learn word weights from unlabelled documents, by expectation-maximisation (Nigam and others, 2000).

Left alone, it finds whatever clusters the documents have, and splits a common class among the rare ones. So each step
also hears the supervised model, and keeps the classes' shares as that model predicts them.
"""

from typing import NamedTuple

import numpy as np

from tallybayes.arithmetic import ratio
from tallybayes.arrays import Array
from tallybayes.kernels.lanes import padded, padded_zeros
from tallybayes.scoring.terms import add_product
from tallybayes.tallies.words import Lines

SPREAD = 2.5  # nats: the root mean square of a document's scores about their mean, in each step
_STEPS = 8
_UNLABELLED_SHARE = 19  # the unlabelled documents weigh at most so many times the labelled ones
_BACKGROUND = 0.3  # the share of a class's words that is drawn as in all documents


def spread_of(scores: Array) -> float:
    return float(np.sqrt(scores.var(axis=1).mean()))


def softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def offsets_towards(shares: Array, scores: Array, n_steps: int) -> tuple[Array, Array]:
    """Sinkhorn's scaling: offsets that bring the classes' mean probabilities near `shares`, and the probabilities."""
    odds, factors = softmax(scores), np.ones(len(shares))
    for _ in range(n_steps):
        totals = np.einsum("rc,c->r", odds, factors)
        factors = shares / np.maximum(np.einsum("rc,r->c", odds, 1 / totals) / len(odds), 1e-12)
    odds *= factors
    return np.log(factors), odds / odds.sum(axis=1, keepdims=True)


def predicted_shares(scores: Array) -> Array:
    """Of the documents for which each class is the most probable. Ties share."""
    is_best = scores >= scores.max(axis=1, keepdims=True)
    counts = (is_best / is_best.sum(axis=1, keepdims=True)).sum(axis=0) + 1
    return counts / counts.sum()


def product(lines: Lines, weights: Array) -> Array:
    result = padded_zeros(lines.n_lines, weights.shape[1])
    add_product(lines.block(len(weights)), padded(weights), result)
    return result[:, : weights.shape[1]]


class Unlabelled(NamedTuple):
    """Tf-idf with a line for each document, and the same with a line for each word."""

    documents: Lines
    by_word: Lines

    def word_weights(self, counts: Array, n_labelled: float, supervised: Array) -> Array:
        """From the labelled documents' `counts` (n_words, n_classes), and the `supervised` scores of these."""
        weight = min(1.0, _UNLABELLED_SHARE * n_labelled / self.documents.n_lines)
        shares, probabilities = predicted_shares(supervised), softmax(supervised)
        for _ in range(_STEPS):
            expected = counts + product(self.by_word, weight * probabilities)
            background = expected.sum(axis=1, keepdims=True) / expected.sum()
            weights = np.log((1 - _BACKGROUND) * ratio(expected, background * expected.sum(axis=0)) + _BACKGROUND)
            scores = product(self.documents, weights)
            scale = SPREAD / max(spread_of(scores), 1e-3)
            _, probabilities = offsets_towards(shares, scale * scores + supervised, 5)
        return scale * (weights - weights.mean(axis=1, keepdims=True))
