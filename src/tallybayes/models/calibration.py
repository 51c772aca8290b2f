"""A temperature and class offsets on top of any model's log scores."""

import numpy as np

from tallybayes.arrays import Array
from tallybayes.models.weighting import fit_weights
from tallybayes.scoring.scorers import Sum
from tallybayes.stored import stored


@stored("offsets")
class Offsets:
    """A number for each of some classes. A class that comes later gets 0."""

    classes: Array
    values: Array

    def of(self, classes: Array) -> Array:
        by_label = dict(zip(self.classes.tolist(), self.values, strict=True))
        return np.array([by_label.get(label, 0.0) for label in classes.tolist()])


@stored("calibration")
class Calibration:
    temperature: float
    offsets: Offsets

    @classmethod
    def of(cls, scores: Array, labels: Array, weights: Array, classes: Array, log_prior: Array) -> "Calibration":
        """From held-out log `scores` (n_rows, n_classes).

        Only the evidence is tempered, so few rows leave the model near its prior and not near even odds.
        """
        log_prior = np.where(np.isfinite(log_prior), log_prior, 0)  # a class without rows is ruled out by its score
        (scale,), offsets = fit_weights((scores - log_prior)[None], labels, weights, base=log_prior)
        return cls(float(1 / scale), Offsets(classes, offsets + (1 - scale) * log_prior))

    def applied_to(self, scorer: Sum, classes: Array) -> Sum:
        return Sum(self.offsets.of(classes), [scorer], 1 / self.temperature)
