"""The type of every numpy array here, and logarithms and ratios of counts, which may be 0."""

from typing import Any

import numpy as np
import numpy.typing as npt

type Array = npt.NDArray[Any]


def ratio(top: Array, bottom: Array) -> Array:
    """Divide `top` by `bottom`, so that 0 / 0 is 0."""
    return top / np.where(bottom > 0, bottom, 1.0)


def log(values: Array) -> Array:
    """Return natural logarithms, without a warning where log 0 gives -inf."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def log_shares(counts: Array, totals: Array | float, n_outcomes: Array | int) -> Array:
    """Return log(counts / totals), or log(1 / n_outcomes) where a total is 0."""
    if np.all(totals):
        return log(counts) - np.log(totals)
    return log(np.where(totals > 0, counts, 1.0)) - log(np.where(totals > 0, totals, np.maximum(n_outcomes, 1)))
