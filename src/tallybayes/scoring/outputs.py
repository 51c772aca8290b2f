"""What a prediction returns.

Each function fills `out` from `scores` (n_rows, padded classes), which it may overwrite. `log_prior` (n_classes,)
settles a row whose best score is infinite.
"""

from collections.abc import Callable

from tallybayes.base.arrays import Array
from tallybayes.kernels.softmax import first_best, softmax

Output = Callable[[Array, Array, Array], None]


def joint_scores(scores: Array, log_prior: Array, out: Array) -> None:
    """Write the unnormalised log scores, (n_rows, n_classes)."""
    out[:] = scores[:, : len(log_prior)]


def probabilities(scores: Array, log_prior: Array, out: Array) -> None:
    """Write the softmax of the scores, (n_rows, n_classes)."""
    softmax(scores, log_prior, out, False)


def log_probabilities(scores: Array, log_prior: Array, out: Array) -> None:
    """Write the log-softmax of the scores, (n_rows, n_classes)."""
    softmax(scores, log_prior, out, True)


def best_class(scores: Array, log_prior: Array, out: Array) -> None:
    """Write the index of each row's best class, (n_rows,)."""
    first_best(scores, log_prior, out)
