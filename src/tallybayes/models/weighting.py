"""Fit a few weights on ready-made scores, by log loss."""

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.softmax import subtract_best

FAR = 1e4  # stands in for an infinite score


def fit_weights(
    evidence: Array, labels: Array, weights: Array, *, with_offsets: bool = True, base: Array | None = None
) -> tuple[Array, Array]:
    """Positive weights w and class offsets b, so that softmax(base + w · evidence + b) best fits the labels.

    `evidence` is sources by rows by classes. Each row counts as slightly unsure of its label, as in Platt's
    scaling, so that rows which are all right do not call for infinite weights.
    """
    from scipy.optimize import minimize  # slow to import, and prediction has no need of it

    n_sources, n_rows, n_classes = evidence.shape
    with np.errstate(invalid="ignore"):
        evidence = np.nan_to_num(np.ascontiguousarray(evidence - evidence.max(axis=2, keepdims=True)), neginf=-FAR)
    shares = weights / weights.sum()
    scales = np.sqrt(evidence.var(axis=2) @ shares) + 1e-12
    total = max(weights.sum(), n_rows)
    doubt = 1 / (total + 2)
    targets = np.full((n_rows, n_classes), doubt / n_classes)
    targets[np.arange(n_rows), labels] += 1 - doubt

    wanted = targets * shares[:, None]

    def loss(point: Array) -> tuple[float, Array]:
        offsets = point[n_sources:]
        # Not through BLAS: its threads would fight those of the copy that scipy's optimiser calls.
        scores = np.einsum("s,src->rc", point[:n_sources] / scales, evidence) + offsets
        scores = scores if base is None else scores + base
        subtract_best(scores, offsets, scores)
        odds = np.exp(scores)
        totals = np.einsum("rc->r", odds)
        errors = odds * (shares / totals)[:, None] - wanted
        losses = np.log(totals) - np.einsum("rc,rc->r", targets, scores)
        slopes = np.einsum("src,rc->s", evidence, errors) / scales, np.einsum("rc->c", errors) + offsets / total
        return np.einsum("r,r", shares, losses) + offsets @ offsets / total / 2, np.concatenate(slopes)

    start = np.concatenate([np.full(n_sources, 1 / n_sources), np.zeros(n_classes)])
    bounds = [(1e-9, None)] * n_sources + [(None, None) if with_offsets else (0, 0)] * n_classes
    point = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-10, "gtol": 1e-7}).x
    return point[:n_sources] / scales, point[n_sources:]
