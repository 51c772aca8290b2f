"""A temperature and class offsets on top of any model's log scores."""

import numpy as np

from tallybayes.arrays import Array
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

    def applied_to(self, scorer: Sum, classes: Array) -> Sum:
        return Sum(self.offsets.of(classes), [scorer], 1 / self.temperature)
