"""What a prediction returns. Each function fills `out` from padded scores, which it may overwrite."""

from collections.abc import Callable

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.softmax import first_best, normalise, subtract_best

Output = Callable[[Array, Array, Array], None]


def joint(scores: Array, log_prior: Array, out: Array) -> None:
    out[:] = scores[:, : len(log_prior)]


def probabilities(scores: Array, log_prior: Array, out: Array) -> None:
    subtract_best(scores, log_prior, out)
    normalise(out)


def log_probabilities(scores: Array, log_prior: Array, out: Array) -> None:
    subtract_best(scores, log_prior, out)
    shares = out.copy()
    normalise(shares)
    best = np.empty(len(out), np.intp)
    first_best(out, len(log_prior), best)
    out += np.log(np.take_along_axis(shares, best[:, None], axis=1))


def best_class(scores: Array, log_prior: Array, out: Array) -> None:
    subtract_best(scores, log_prior, scores)
    first_best(scores, len(log_prior), out)
