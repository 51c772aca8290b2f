"""Fit non-negative weights for the candidate terms, and an offset for each class, by penalised log loss.

This is a proximal Newton method, as in glmnet: estimate the Hessian from a draw of the errors, minimise the penalised
quadratic by coordinate descent, and halve the step until the true loss falls.

Terms are chosen on the same rows that weight them, so some look good by chance. The penalties therefore follow the
share of the prior's error that is still unexplained: stiff on a noisy table, and loose on a clean one.
"""

from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.lanes import pad_classes
from tallybayes.models.auto import newton_kernels as kernels
from tallybayes.models.auto.candidates import CandidateScores
from tallybayes.models.auto.holdout import Holdout
from tallybayes.models.auto.hyperparameters import HYPER, Penalty
from tallybayes.models.auto.newton_kernels import ErrorDraw
from tallybayes.scoring import outputs

type _ByTerm = Array | float  # a number for each term, or one for all


class _Predictions(NamedTuple):
    scores: Array  # (n_rows, padded classes)
    loss: float
    wrong_probabilities: Array  # like `scores`: times the row's weight, and 0 for its label
    label_probabilities: Array  # (n_rows,)


class Snapshot(NamedTuple):
    """A state of the solver, to compare with others and to go back to."""

    weights: Array
    offsets: Array
    predictions: _Predictions
    degrees_of_freedom: float  # a weight that its L2 penalty holds counts for less than 1


class NewtonSolver:
    """A fit in progress: the terms' `weights`, the classes' `offsets` and their predictions. Only it writes them."""

    def __init__(self, candidates: CandidateScores, holdout: Holdout) -> None:
        max_terms = candidates.max_terms
        self.weights = np.zeros(max_terms)
        self.offsets = np.zeros(candidates.n_classes)
        self.spreads = np.zeros(max_terms)  # of each term's scores, where the errors are
        self._freedoms = np.zeros(max_terms)
        self._passes = candidates.passes
        self._offset_penalty = HYPER.offset_penalty if holdout.left_out else HYPER.fixed_offset_penalty
        self._row_weights = holdout.judged
        self._penalties = np.zeros((max_terms, len(Penalty._fields)))
        self._selection_penalties = np.zeros(max_terms)
        self._design_effects = np.ones(max_terms)
        self._doubts = np.ones(max_terms)
        self._rng = np.random.default_rng(0)
        # Held-out groups and times have class shares of their own, which say nothing of the next ones.
        log_priors = pad_classes(np.log(holdout.class_shares(holdout.judged, candidates.prior)))
        self._predictions = self._predict(log_priors[holdout.blocks])
        self._prior_errors = self.expected_errors + 1e-9

    @property
    def expected_errors(self) -> float:
        """The sum of the wrong-class probabilities."""
        return np.einsum("r,r->", self._row_weights, 1 - self._predictions.label_probabilities)

    @property
    def unexplained(self) -> float:
        """The share of the prior's errors that is left."""
        return min(self.expected_errors / self._prior_errors, 1.0)

    def penalise(
        self, terms: Array | int, penalty: Penalty, selection_penalty: _ByTerm = 0.0, design_effect: _ByTerm = 1.0
    ) -> None:
        """Set the penalty on these terms' weights.

        The selection penalty is more L1, in standard errors, that does not loosen on a clean table. Rows that are not
        independent multiply a term's variance by its design effect.
        """
        self._design_effects[terms] = design_effect
        self._penalties[terms] = penalty
        self._selection_penalties[terms] = selection_penalty

    def doubt(self, terms: Array, doubts: Array) -> None:
        """Penalise each term by its doubt, from 0 to 1, that it was found by chance.

        A term without doubt is not muted because the rest of the data is noise.
        """
        self._doubts[terms] = doubts
        self._selection_penalties[terms] += HYPER.chance_penalty * doubts

    def snapshot(self) -> Snapshot:
        freedom = float((self._freedoms * self._design_effects)[self.weights > 0].sum())
        return Snapshot(self.weights.copy(), self.offsets, self._predictions, freedom)

    def restore(self, snapshot: Snapshot) -> None:
        self.weights, self.offsets, self._predictions = snapshot.weights.copy(), snapshot.offsets, snapshot.predictions

    def trial_loss(self, change: Array) -> float:
        """Return the loss if these scores, of shape (n_rows, padded classes), were added."""
        return self._predict(self._predictions.scores + change).loss

    def draw_errors(self, size: int) -> ErrorDraw:
        """Draw up to about `size` pairs of a row and a wrong class, in proportion to their probability."""
        return self._draw(self._predictions.wrong_probabilities, size)

    def refit(self, terms: Array, n_steps: int = HYPER.newton_steps) -> None:
        """Take Newton steps on these terms' weights and the offsets, under one estimate of the Hessian."""
        passes, n_terms = self._passes, len(terms)
        hessian = passes.gram(self._hessian_factor(terms))
        standard_errors = np.sqrt(hessian.diagonal())  # of the gradient
        self.spreads[terms] = standard_errors[:n_terms] / np.sqrt((standard_errors[n_terms:] ** 2).sum() + 1e-9)
        l1, l2, centre = self._current_penalties(terms)
        l1 = l1 * standard_errors
        self._freedoms[terms] = (standard_errors**2 / (standard_errors**2 + l2))[:n_terms]
        np.fill_diagonal(hessian, HYPER.hessian_damping * standard_errors**2 + l2)

        def objective(predictions: _Predictions, point: Array) -> float:
            return predictions.loss + (l1 * point + l2 * (point - centre) ** 2 / 2).sum()

        point = np.concatenate([self.weights[terms], self.offsets])
        for _ in range(n_steps):
            before = objective(self._predictions, point)
            gradient = self._gradient(terms) + l1 + l2 * (point - centre)
            target = point.copy()
            kernels.coordinate_descent(hessian, gradient, target, n_terms, HYPER.max_sweeps, HYPER.sweep_tolerance)
            step = target - point
            change = passes.weighted_sum(terms, step[:n_terms]) + pad_classes(step[n_terms:])
            for _ in range(HYPER.max_halvings):
                predictions = self._predict(self._predictions.scores + change)
                if objective(predictions, point + step) <= before:
                    self._predictions, point = predictions, point + step
                    break
                change, step = change / 2, step / 2
            if before - objective(self._predictions, point) < HYPER.newton_tolerance:
                break
        self.weights[terms], self.offsets = point[:n_terms], point[n_terms:]

    def prune(self, terms: Array, costs: Array, sizes: Array) -> None:
        """Drop the terms whose loss, once the others have made up for it, is less than their `costs`.

        Then go on, until the `sizes` of those left add up to 1 at most.
        """
        n_terms = len(terms)
        hessian = self._passes.gram(self._hessian_factor(terms))
        np.fill_diagonal(hessian, HYPER.hessian_damping * hessian.diagonal() + self._current_penalties(terms)[1])
        weights = np.concatenate([self.weights[terms], self.offsets])
        kernels.backward_elimination(hessian, weights, costs, sizes)
        step = np.maximum(weights[:n_terms], 0) - self.weights[terms]
        if step.any():
            change = self._passes.weighted_sum(terms, step) + pad_classes(weights[n_terms:] - self.offsets)
            self._predictions = self._predict(self._predictions.scores + change)
            self.weights[terms], self.offsets = np.maximum(weights[:n_terms], 0), weights[n_terms:]
            self.refit(np.flatnonzero(self.weights))

    def is_harmful(self, terms: Array, weight: float) -> Array:
        """Say for each term whether the loss would fall if it alone, counting with this weight, were taken away."""
        hessian_diagonal = (self._hessian_factor(terms)[: len(terms)] ** 2).sum(axis=1)
        return self._gradient(terms)[: len(terms)] > weight * hessian_diagonal / 2

    def _current_penalties(self, terms: Array) -> tuple[Array, Array, Array]:
        """Return the L1 strengths, the L2 strengths and the centres, each for the terms and then the offsets."""
        n_terms, unexplained = len(terms), self.unexplained
        l1, l2, centre = np.concatenate([self._penalties[terms], [self._offset_penalty] * len(self.offsets)]).T
        l1 *= 1 + HYPER.l1_growth * unexplained**2
        l1[:n_terms] += self._selection_penalties[terms]
        # Noise is no reason to pull harder towards a centre above 0.
        noise = self._doubts[terms] * unexplained / (HYPER.l2_pole - unexplained)
        l2[:n_terms] *= np.where(centre[:n_terms], 1, HYPER.l2_floor + noise)
        l1[:n_terms] *= np.sqrt(self._design_effects[terms])
        l2[:n_terms] *= self._design_effects[terms]
        return l1, l2, centre

    def _predict(self, scores: Array) -> _Predictions:
        n_rows, n_classes = len(scores), self._passes.n_classes
        probabilities = np.empty((n_rows, n_classes))
        outputs.probabilities(scores, np.zeros(n_classes), probabilities)
        of_wrong_classes = np.zeros(scores.shape)
        of_labels = np.empty(n_rows)
        loss = kernels.log_loss(probabilities, self._passes.labels, self._row_weights, of_wrong_classes, of_labels)
        return _Predictions(scores, loss, of_wrong_classes, of_labels)

    def _gradient(self, terms: Array) -> Array:
        """Return the log loss's gradient in these terms' weights and then the offsets."""
        label_residuals = (self._predictions.label_probabilities - 1) * self._row_weights
        residuals = pad_classes(self._predictions.wrong_probabilities)
        residuals[np.arange(len(residuals)), self._passes.labels] = label_residuals
        return self._passes.gradient(terms, residuals, label_residuals)

    def _hessian_factor(self, terms: Array) -> Array:
        """Return a factor F from a fresh draw of errors, such that F Fᵀ estimates the Hessian."""
        # The Hessian sums over pairs of classes, by the product of their probabilities. Only pairs with the label are
        # drawn, so these are also charged for the pairs of two wrong classes.
        of_labels = self._predictions.label_probabilities
        if self._passes.n_classes > 2:
            of_labels = (1 + HYPER.multiclass_boost * of_labels) / (1 + HYPER.multiclass_boost)
        draw = self._draw(self._predictions.wrong_probabilities * of_labels[:, None], HYPER.hessian_draws)
        return self._passes.hessian_factor(terms, draw)

    def _draw(self, sampling_weights: Array, size: int) -> ErrorDraw:
        """Draw up to about `size` entries, in proportion to `sampling_weights` (n_rows, padded classes)."""
        entries, weights = kernels.systematic_sample(sampling_weights.ravel(), size, self._rng.random())
        rows, classes = np.divmod(entries, sampling_weights.shape[1])
        return ErrorDraw(rows, classes, weights)
