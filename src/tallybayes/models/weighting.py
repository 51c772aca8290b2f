"""Fit a few weights on ready-made scores, by penalised log loss."""

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.softmax import subtract_best

FAR = 1e4  # stands in for an infinite score

# The priors. Stronger ones keep a fit on few rows nearer the class prior, and cost accuracy on many.
WEIGHT_PRECISION = 0.1  # a deviation of about 3: sources are in nats, so useful weights are of order 1
_OFFSET_PRECISION = 4.0  # a deviation of half a nat
_UNLABELLED_ROWS = 4.0  # a pseudo-count of rows whose class is random


def fit_weights(
    evidence: Array,
    labels: Array,
    row_weights: Array,
    *,
    centres: Array | float = 0.0,
    precision: float = WEIGHT_PRECISION,
    base: Array | float = 0.0,
    with_offsets: bool = True,
) -> tuple[Array, Array]:
    """Positive weights w and class offsets b, so that softmax(base + w · evidence + b) best fits the labels.

    `evidence` is (n_sources, n_rows, n_classes), and `base` broadcasts to (n_rows, n_classes). Two things keep a fit
    on few rows modest. Normal priors hold w near `centres` and b near 0, so a source that says little on these rows
    cannot get a weight that would be huge on others. And labels are smoothed, as in Platt's scaling, so rows that are
    all right do not call for certainty.
    """
    from scipy.optimize import minimize  # slow to import, and prediction has no need of it

    n_sources, n_rows, n_classes = evidence.shape
    evidence = _below_best(evidence)
    shares = row_weights / row_weights.sum()
    total = max(row_weights.sum(), n_rows)
    smoothing = _UNLABELLED_ROWS / (total + _UNLABELLED_ROWS + 1)
    targets = np.full((n_rows, n_classes), smoothing / n_classes)
    targets[np.arange(n_rows), labels] += 1 - smoothing
    weighted_targets = targets * shares[:, None]

    precisions = np.repeat([precision, _OFFSET_PRECISION], [n_sources, n_classes]) / total
    means = np.concatenate([np.broadcast_to(centres, n_sources), np.zeros(n_classes)])
    # The optimiser works in units that give the Hessian a diagonal of about 1.
    scales = np.concatenate([np.sqrt(evidence.var(axis=2) @ shares + precisions[:n_sources]), np.ones(n_classes)])

    def loss_and_gradient(scaled: Array) -> tuple[float, Array]:
        point = scaled / scales
        weights, offsets = point[:n_sources], point[n_sources:]
        # Not through BLAS: its threads would fight those of the copy that scipy's optimiser calls.
        scores = np.einsum("s,src->rc", weights, evidence) + (offsets + base)
        subtract_best(scores, offsets, scores)
        odds = np.exp(scores)
        totals = np.einsum("rc->r", odds)
        losses = np.log(totals) - np.einsum("rc,rc->r", targets, scores)
        residuals = odds * (shares / totals)[:, None] - weighted_targets
        gradient = np.concatenate([np.einsum("src,rc->s", evidence, residuals), np.einsum("rc->c", residuals)])
        pull = precisions * (point - means)
        return np.einsum("r,r", shares, losses) + pull @ (point - means) / 2, (gradient + pull) / scales

    start = np.concatenate([np.full(n_sources, 1 / n_sources), np.zeros(n_classes)])
    bounds = [(1e-9, None)] * n_sources + [(None, None) if with_offsets else (0, 0)] * n_classes
    options = {"ftol": 1e-10, "gtol": 1e-7}
    point = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x / scales
    return point[:n_sources], point[n_sources:]


def mean_log_loss(scores: Array, labels: Array, row_weights: Array) -> float:
    """Of log `scores` (n_rows, n_classes)."""
    evidence = _below_best(scores)
    losses = np.log(np.exp(evidence).sum(axis=1)) - evidence[np.arange(len(labels)), labels]
    return float(np.average(losses, weights=row_weights))


def _below_best(scores: Array) -> Array:
    """Finite scores, with 0 for each row's best class."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(np.ascontiguousarray(scores - scores.max(axis=-1, keepdims=True)), neginf=-FAR)
