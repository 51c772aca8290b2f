"""Fit a few weights on ready-made scores, by penalised log loss."""

import numpy as np

from tallybayes.base.arrays import Array

FAR = 1e4  # stands in for an infinite score

# The priors. Stronger ones keep a fit on few rows nearer the class prior, and cost accuracy on many.
WEIGHT_PRECISION = 0.1  # a deviation of about 3: sources are in nats, so useful weights are of order 1
_OFFSET_PRECISION = 4.0  # a deviation of half a nat
_UNLABELLED_ROWS = 4.0  # a pseudo-count of rows whose class is random

_MANY_CLASSES = 512
_LEAST = 1e-9  # the smallest weight
_MAX_STEPS, _TOLERANCE = 60, 0.05  # of Newton's method; the second in nats over all the rows


def fit_weights(
    evidence: Array,
    labels: Array,
    row_weights: Array,
    *,
    centres: Array | float = 0.0,
    precision: float = WEIGHT_PRECISION,
    base: Array | float = 0.0,
    with_offsets: bool = True,
    start: Array | None = None,
) -> tuple[Array, Array]:
    """Return positive weights w and class offsets b, so that softmax(base + w · evidence + b) best fits the labels.

    `evidence` is (n_sources, n_rows, n_classes), and `base` broadcasts to (n_rows, n_classes). Two things keep a fit
    on few rows modest. Normal priors hold w near `centres` and b near 0, so a source that says little on these rows
    cannot get a weight that would be huge on others. And labels are smoothed, as in Platt's scaling, so rows that are
    all right do not call for certainty.
    """
    n_sources, n_rows, n_classes = evidence.shape
    evidence = _subtract_best(evidence.transpose(0, 2, 1))  # with rows last, every inner loop is long
    flat, base = evidence.reshape(n_sources, -1), np.broadcast_to(base, (n_rows, n_classes)).T.copy()
    total = max(row_weights.sum(), n_rows)
    row_weights = row_weights * (total / row_weights.sum())
    smoothing = _UNLABELLED_ROWS / (total + _UNLABELLED_ROWS + 1)
    targets = np.full((n_classes, n_rows), smoothing / n_classes)
    targets[labels, np.arange(n_rows)] += 1 - smoothing
    targets *= row_weights
    observed = np.concatenate([flat @ targets.ravel(), targets.sum(axis=1)])
    precisions = np.repeat([precision, _OFFSET_PRECISION], [n_sources, n_classes])
    means = np.concatenate([np.broadcast_to(centres, n_sources), np.zeros(n_classes)])

    def loss_and_probabilities(point: Array) -> tuple[float, Array]:
        scores = np.einsum("s,scr->cr", point[:n_sources], evidence) + point[n_sources:, None] + base
        scores -= scores.max(axis=0)
        odds = np.exp(scores)
        totals = odds.sum(axis=0)
        loss = np.einsum("r,r", row_weights, np.log(totals)) - np.einsum("cr,cr", targets, scores)
        return loss + precisions @ (point - means) ** 2 / 2, odds / totals

    def newton_step(point: Array, probabilities: Array) -> tuple[Array, float]:
        """Return the Newton step within the bounds, and twice the loss that it should save.

        The offsets are eliminated first, since they have no bounds.
        """
        expected = probabilities * row_weights
        row_means = np.einsum("scr,cr->sr", evidence, probabilities)
        centred = evidence - row_means[:, None]
        spreads = centred * expected
        gradient = np.concatenate([row_means @ row_weights, expected.sum(axis=1)]) - observed
        gradient += precisions * (point - means)
        hessian = spreads.reshape(flat.shape) @ centred.reshape(flat.shape).T + np.diag(precisions[:n_sources])
        cross = np.column_stack([spreads.sum(axis=2).T, gradient[n_sources:]])
        solved = _solve_offsets(probabilities, expected, cross) * with_offsets
        reduced = np.column_stack([hessian, gradient[:n_sources]]) - cross[:, :-1].T @ solved
        step = _bounded_minimum(reduced[:, :-1], reduced[:, -1], _LEAST - point[:n_sources])
        step = np.concatenate([step, -solved[:, -1] - solved[:, :-1] @ step])
        return step, -gradient @ step

    point = np.concatenate([np.full(n_sources, _LEAST) if start is None else start, np.zeros(n_classes)])
    loss, probabilities = loss_and_probabilities(point)
    for _ in range(_MAX_STEPS):
        step, gain = newton_step(point, probabilities)
        while gain > _TOLERANCE and not (trial := loss_and_probabilities(point + step))[0] < loss:
            step, gain = step / 4, gain / 4
        point = point + step
        if not gain > _TOLERANCE:
            break
        loss, probabilities = trial
    return np.maximum(point[:n_sources], _LEAST), point[n_sources:]


def _solve_offsets(probabilities: Array, expected: Array, right: Array) -> Array:
    """Divide by the offsets' block of the Hessian or, where that is large, by twice its diagonal, which bounds it."""
    if len(expected) > _MANY_CLASSES:
        return right / (2 * (expected * (1 - probabilities)).sum(axis=1, keepdims=True) + _OFFSET_PRECISION)
    return np.linalg.solve(np.diag(expected.sum(axis=1) + _OFFSET_PRECISION) - expected @ probabilities.T, right)


def _bounded_minimum(hessian: Array, gradient: Array, least: Array) -> Array:
    """Minimise a quadratic over the points at or above `least`, from 0, by Lawson and Hanson's active-set method."""
    point, is_free = np.zeros(len(least)), (least < 0) | (gradient < 0)
    for _ in range(3 * len(least)):
        step = np.zeros(len(least))
        step[is_free] = -np.linalg.solve(hessian[is_free][:, is_free], (gradient + hessian @ point)[is_free])
        if len(blocked := np.flatnonzero(is_free & (point + step < least) & (step < 0))):
            shares = (least - point)[blocked] / step[blocked]
            point += shares.min() * step
            is_free[blocked[shares == shares.min()]] = False
            continue
        point += step
        pulls = (gradient + hessian @ point) * ~is_free
        if pulls.min() > -1e-6:
            break
        is_free[pulls.argmin()] = True
    return point


def mean_log_loss(scores: Array, labels: Array, row_weights: Array) -> float:
    """Return the weighted mean log loss of log `scores` (n_rows, n_classes)."""
    evidence = _subtract_best(scores)
    losses = np.log(np.exp(evidence).sum(axis=1)) - evidence[np.arange(len(labels)), labels]
    return float(np.average(losses, weights=row_weights))


def _subtract_best(scores: Array) -> Array:
    """Subtract each row's best score, and replace what is then not finite. The classes lie along axis 1."""
    scores = np.array(scores, np.float64, order="C")
    with np.errstate(invalid="ignore"):
        scores -= scores.max(axis=1, keepdims=True)
    return scores if np.isfinite(scores).all() else np.nan_to_num(scores, neginf=-FAR)
