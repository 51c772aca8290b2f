"""The unit of explanations by column: log-odds for two classes, and for more, log scores less their mean."""

from typing import Any, NamedTuple

import numpy as np

from tallybayes.arrays import Array
from tallybayes.fitted import Fitted

_CERTAIN = 30.0  # stands in for an infinite score, which has no mean


def as_evidence(scores: Array) -> Array:
    """From log scores, whose last axis is the classes. Two classes give one number: the log-odds of the second."""
    if not np.isfinite(scores).all():
        scores = np.nan_to_num(scores, posinf=_CERTAIN, neginf=-_CERTAIN)
    return scores[..., 1:] - scores[..., :1] if scores.shape[-1] == 2 else scores - scores.mean(axis=-1, keepdims=True)


def width_of(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes


def by_class(evidence: Array, fitted: Fitted, positive: Any = None) -> Array:
    """A score for each class again. Of two, the positive one has its log-odds, and the other has 0."""
    if len(fitted.tallies.classes) != 2:
        return evidence
    return evidence * ([0.0, 1.0] if fitted.positive(positive) else [-1.0, 0.0]) + 0.0


def unit_of(fitted: Fitted) -> str:
    labels = fitted.tallies.classes.tolist()
    return f"log-odds of {labels[fitted.positive() or 0]}" if len(labels) == 2 else "centred log scores"


class Contrast(NamedTuple):
    """The places of the classes whose log-odds a screen shows."""

    favoured: int
    rival: int

    @classmethod
    def of(cls, fitted: Fitted, probabilities: Array, positive: Any = None) -> Contrast:
        """The positive class, or else the most probable one, against the most probable of the others."""
        order = np.argsort(-probabilities, kind="stable").tolist()
        favoured = order[0] if (place := fitted.positive(positive)) is None else place
        return cls(favoured, next((other for other in order if other != favoured), favoured))
