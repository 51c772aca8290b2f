"""Padded log scores to probabilities. The output's shape gives the number of classes."""

import math

import numpy as np

from tallybayes.kernels.jit import Array, helper, kernel
from tallybayes.kernels.lanes import LANES, load, store

_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the low bits


@helper
def exp(x: float) -> float:
    """e**x for x <= 0, to 13 digits or more, in a form that vectorises as libm's does not."""
    twos = np.floor(x * (1 / math.log(2)) + 0.5)
    rest = x - twos * math.log(2)
    series = 0.0
    for coefficient in _SERIES:
        series = series * rest + coefficient
    scale = np.int64((np.float64(twos + _ROUNDER).view(np.int64) + 1023) << 52).view(np.float64)
    return series * scale if x > -708.0 else 0.0


@kernel
def start_scores(intercept: Array, rows: int) -> Array:
    scores = np.empty((rows, intercept.size))
    for lane in range(0, intercept.size, LANES):
        for r in range(rows):
            store(scores, r * intercept.size + lane, load(intercept, lane))
    return scores


@kernel
def subtract_best(scores: Array, log_prior: Array, out: Array) -> None:
    """Write each score less its row's best.

    Where the best is infinite, as when every class is impossible, the prior settles among those tied.
    """
    rows, classes = out.shape
    for r in range(rows):
        best, total = -np.inf, 0.0
        for c in range(classes):
            best = scores[r, c] if scores[r, c] > best else best
            total += scores[r, c]
        if abs(best) == np.inf or total != total:
            tied, best = best, -np.inf
            for c in range(classes):
                scores[r, c] = max(log_prior[c], -1e300) if scores[r, c] == tied or tied < 0 else -np.inf
                best = max(best, scores[r, c])
        for c in range(classes):
            out[r, c] = scores[r, c] - best


@kernel
def normalise(out: Array) -> None:
    """Turn scores whose best is 0 into probabilities, in place."""
    flat = out.reshape(out.size)
    for i in range(flat.size):
        flat[i] = exp(flat[i])
    for r in range(out.shape[0]):
        total = 0.0
        for c in range(out.shape[1]):
            total += out[r, c]
        scale = 1 / total
        for c in range(out.shape[1]):
            out[r, c] *= scale


@kernel
def first_best(shifted: Array, out: Array) -> None:
    """The first class whose score is 0, the best."""
    for r in range(shifted.shape[0]):
        best = last = np.int32(shifted.shape[1] - 1)
        for c in range(shifted.shape[1]):
            best = min(best, np.int32(c) if shifted[r, c] == 0 else last)
        out[r] = best


@kernel
def add_exponentials(scores: Array, peaks: Array, totals: Array) -> None:
    """Add exp(scores) to running sums that are held as totals * exp(peaks)."""
    new, peak, total = scores.reshape(scores.size), peaks.reshape(peaks.size), totals.reshape(totals.size)
    for i in range(new.size):
        share = exp(-abs(new[i] - peak[i]))
        total[i] = total[i] * share + 1 if new[i] > peak[i] else total[i] + share
        peak[i] = new[i] if new[i] > peak[i] else peak[i]
