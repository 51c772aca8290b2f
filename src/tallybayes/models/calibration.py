"""A temperature and class offsets on top of any model's log scores."""

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.models.weighting import fit_weights
from tallybayes.scoring.scorers import Sum
from tallybayes.stored import stored

_ENOUGH_ROWS = 5


@stored("offsets")
class Offsets:
    """A number for each of some classes. A class that comes later gets 0."""

    classes: Array
    values: Array

    def places(self, classes: Array) -> Array:
        """Return the index of each of these classes among those that have an offset, or -1."""
        return places_among(self.classes, classes)

    def of(self, classes: Array) -> Array:
        """Return the offset of each of these classes."""
        return np.append(self.values, 0.0)[self.places(classes)]

    def drop_classes(self, gone: list[object]) -> Offsets:
        """Return the offsets of the classes that are not gone."""
        kept = find_kept_classes(self.classes, gone)
        return Offsets(self.classes[kept], self.values[kept])


def find_kept_classes(classes: Array, gone: list[object]) -> Array:
    """Return the places of the classes that are not gone."""
    return np.flatnonzero([label not in gone for label in classes.tolist()])


def places_among(known: Array, classes: Array) -> Array:
    """Return the index of each of the `classes` among the `known` ones, or -1."""
    by_label = {label: place for place, label in enumerate(known.tolist())}
    return np.array([by_label.get(label, -1) for label in classes.tolist()], np.intp)


def shortfalls(class_counts: Array, is_late: Array) -> Array:
    """Say by how much the log prior of each late class is below the others' mean.

    Under five rows only a share of that counts, so that one slip in a label leaves the other classes as they were.
    """
    known, late = class_counts[~is_late & (class_counts > 0)], class_counts[is_late]
    usual = np.log(known).mean() if len(known) else 0.0
    return np.maximum(usual - np.log(np.maximum(late, _ENOUGH_ROWS)), 0) * np.minimum(late / _ENOUGH_ROWS, 1)


@stored("calibration")
class Calibration:
    """Temperature scaling with an offset for each class: scores become scores / temperature + offsets."""

    temperature: float
    offsets: Offsets

    @classmethod
    def of(cls, scores: Array, labels: Array, weights: Array, classes: Array, log_prior: Array) -> Calibration:
        """Fit a calibration to held-out log `scores` of shape (n_rows, n_classes).

        Only the evidence is tempered, so few rows leave the model near its prior and not near even odds.
        """
        log_prior = np.where(np.isfinite(log_prior), log_prior, 0)  # a class without rows is ruled out by its score
        (scale,), offsets = fit_weights((scores - log_prior)[None], labels, weights, base=log_prior)
        return cls(float(1 / scale), Offsets(classes, offsets + (1 - scale) * log_prior))

    def wrap_scorer(self, scorer: Sum, classes: Array) -> Sum:
        """Wrap a scorer in one that gives the calibrated scores."""
        return Sum(self.offsets.of(classes), [scorer], 1 / self.temperature)
