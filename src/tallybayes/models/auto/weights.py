"""Fit the weights of the terms in a pool, and an offset for each class, by penalised log loss.

Terms are chosen on the same rows that weight them, so some look good by luck. The penalties therefore follow the
share of the prior's error that is still unexplained: stiff on a noisy table, and loose on a clean one.
"""

from typing import NamedTuple

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.lanes import padded
from tallybayes.kernels.softmax import start_scores
from tallybayes.models.auto.newton_kernels import descend, judge
from tallybayes.models.auto.pool import Pool
from tallybayes.scoring import outputs


class Penalty(NamedTuple):
    """A weight pays `sparsity` standard errors for each unit, and `ridge` for its squared gap from `centre`."""

    sparsity: float
    ridge: float
    centre: float = 0.0
    luck: Array | float = 0.0  # more standard errors, however clean the table


class Weights:
    """`rivals` are each row's weighted probabilities of the wrong classes, padded, under the current weights."""

    def __init__(self, pool: Pool, row_weights: Array, prior: Array) -> None:
        self.pool, self.row_weights = pool, row_weights
        self.values, self.sizes = np.zeros((2, len(pool.cells)))  # a size is the spread of a term's scores
        self.penalties = np.zeros((len(pool.cells), len(Penalty._fields)))
        self.offsets = np.zeros(pool.n_classes)
        self.scores = start_scores(padded(np.log(prior)), pool.n_rows)
        self.loss, self.rivals, self.truth = self._judged(self.scores)
        self._prior_error = self.rivals.sum() + 1e-9

    def refit(self, terms: Array, n_steps: int = 2) -> None:
        """Newton steps under one estimate of the curvature. Weights stay at 0 or above."""
        pool, n_terms = self.pool, len(terms)
        noise = min(self.rivals.sum() / self._prior_error, 1.0)
        sparsity, ridge, centre, luck = np.concatenate([self.penalties[terms], [Penalty(0, 1)] * pool.n_classes]).T
        ridge[:n_terms] *= np.where(centre[:n_terms], 1, 0.15 + noise / (1.02 - noise))
        curvature = pool.products(self._contrasts(terms))
        errors = np.sqrt(curvature.diagonal())
        self.sizes[terms] = errors[:n_terms] / np.sqrt((errors[n_terms:] ** 2).sum() + 1e-9)
        price = (sparsity * (1 + 8 * noise**2) + luck) * errors
        np.fill_diagonal(curvature, 1.001 * errors**2 + ridge)

        def penalty(point: Array) -> float:
            return (price * point + ridge * (point - centre) ** 2 / 2).sum()

        point = np.concatenate([self.values[terms], self.offsets])
        for _ in range(n_steps):
            target, before = point.copy(), self.loss + penalty(point)
            descend(curvature, self._slopes(terms) + price + ridge * (point - centre), target, n_terms)
            move = target - point
            change = pool.sum_of(terms, move[:n_terms]) + padded(move[n_terms:])
            for _ in range(12):
                scores = self.scores + change
                judged = self._judged(scores)
                if judged[0] + penalty(point + move) <= before:
                    self.scores, point, (self.loss, self.rivals, self.truth) = scores, point + move, judged
                    break
                change, move = change / 2, move / 2
            if before - self.loss - penalty(point) < 0.1:
                break
        self.values[terms], self.offsets = point[:n_terms], point[n_terms:]

    def is_harmful(self, terms: Array, weight: float) -> Array:
        """Whether the loss would fall if each term, which now counts with this weight, were taken away alone."""
        curvatures = (self._contrasts(terms)[: len(terms)] ** 2).sum(axis=1)
        return self._slopes(terms)[: len(terms)] > weight * curvatures / 2

    def _judged(self, scores: Array) -> tuple[float, Array, Array]:
        probabilities = np.empty((len(scores), self.pool.n_classes))
        outputs.probabilities(scores, np.zeros(self.pool.n_classes), probabilities)
        rivals, truth = np.zeros(scores.shape), np.empty(len(scores))
        return judge(probabilities, self.pool.labels, self.row_weights, rivals, truth), rivals, truth

    def _slopes(self, terms: Array) -> Array:
        errors, own_errors = self.rivals.copy(), (self.truth - 1) * self.row_weights
        errors[np.arange(len(errors)), self.pool.labels] = own_errors
        return self.pool.slopes(terms, errors, own_errors)

    def _contrasts(self, terms: Array) -> Array:
        # With more classes, the pairs of two wrong classes are charged to the pairs that are drawn.
        sureness = self.truth if self.pool.n_classes == 2 else (1 + 3 * self.truth) / 4
        return self.pool.contrasts(terms, self.rivals * sureness[:, None])
