"""What a prediction returns.

Each function fills `out` from `scores` (n_rows, padded classes), which it may overwrite. `log_prior` (n_classes,)
settles a row whose best score is infinite.
"""

from collections.abc import Callable

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.softmax import first_best, normalise, subtract_best

Output = Callable[[Array, Array, Array], None]


def joint(scores: Array, log_prior: Array, out: Array) -> None:
    """Unnormalised log scores, (n_rows, n_classes)."""
    out[:] = scores[:, : len(log_prior)]


def probabilities(scores: Array, log_prior: Array, out: Array) -> None:
    """The softmax of the scores, (n_rows, n_classes)."""
    subtract_best(scores, log_prior, out)
    normalise(out)


def log_probabilities(scores: Array, log_prior: Array, out: Array) -> None:
    """The log-softmax, (n_rows, n_classes). Only the best class's probability is logged, so nothing underflows."""
    subtract_best(scores, log_prior, out)
    posteriors = out.copy()
    normalise(posteriors)
    best = np.empty(len(out), np.intp)
    first_best(out, len(log_prior), best)
    out += np.log(np.take_along_axis(posteriors, best[:, None], axis=1))


def best_class(scores: Array, log_prior: Array, out: Array) -> None:
    """The index of each row's best class, (n_rows,)."""
    subtract_best(scores, log_prior, scores)
    first_best(scores, len(log_prior), out)
