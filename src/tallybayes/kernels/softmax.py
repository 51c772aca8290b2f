"""Softmax and log-sum-exp. Log scores are (n_rows, width), where width is the padded number of classes."""

import math

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.jit import helper, kernel, unsigned
from tallybayes.kernels.lanes import LANES, add_scaled, larger, load, store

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
def start_scores(intercept: Array, n_rows: int) -> Array:
    """Scores of shape (n_rows, width), with `intercept` (width,) in every row."""
    scores = np.empty((n_rows, intercept.size))
    for lane in range(0, intercept.size, LANES):
        for r in range(n_rows):
            store(scores, r * intercept.size + lane, load(intercept, lane))
    return scores


@kernel
def subtract_best(scores: Array, log_prior: Array, out: Array) -> None:
    """Write each score less its row's maximum to `out` (n_rows, n_classes or more), which may be `scores`.

    Where the maximum is infinite, as when every class is impossible, `log_prior` (n_classes,) settles among those tied.
    """
    n_classes = log_prior.size
    width = scores.shape[1]
    in_lanes = n_classes - n_classes % LANES if n_classes >= 2 * LANES else 0
    spilled = np.empty(2 * LANES)
    for r in range(len(scores)):
        best = -np.inf
        total = 0.0  # only to detect a NaN
        if in_lanes:
            maxima = sums = load(scores, r * width)
            for lane in range(LANES, in_lanes, LANES):
                lanes = load(scores, r * width + lane)
                maxima = larger(lanes, maxima)
                sums = add_scaled(sums, 1.0, lanes)
            store(spilled, 0, maxima)
            store(spilled, LANES, sums)
            for lane in range(LANES):
                best = spilled[lane] if spilled[lane] > best else best
                total += spilled[LANES + lane]
        for c in range(unsigned(in_lanes), unsigned(n_classes)):
            best = scores[r, c] if scores[r, c] > best else best
            total += scores[r, c]
        if abs(best) == np.inf or total != total:
            tied, best = -np.inf, -np.inf  # found again, since a NaN may have hidden a lane
            for c in range(n_classes):
                tied = scores[r, c] if scores[r, c] > tied else tied
            for c in range(n_classes):
                scores[r, c] = max(log_prior[c], -1e300) if scores[r, c] == tied or tied < 0 else -np.inf
                best = max(best, scores[r, c])
        for c in range(n_classes):
            out[r, c] = scores[r, c] - best


@kernel
def normalise(out: Array) -> None:
    """Softmax in place, of scores (n_rows, n_classes) whose maximum in each row is 0."""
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
def first_best(shifted: Array, n_classes: int, out: Array) -> None:
    """Argmax into `out` (n_rows,), of scores whose maximum in each row is 0. A tie goes to the first class."""
    for r in range(shifted.shape[0]):
        best = last = np.int32(n_classes - 1)
        for c in range(n_classes):
            best = min(best, np.int32(c) if shifted[r, c] == 0 else last)
        out[r] = best


@kernel
def add_exponentials(scores: Array, peaks: Array, totals: Array) -> None:
    """One step of a running log-sum-exp, held as totals * exp(peaks). All three arrays are (n_rows, width)."""
    new, peak, total = scores.reshape(scores.size), peaks.reshape(peaks.size), totals.reshape(totals.size)
    for i in range(new.size):
        share = exp(-abs(new[i] - peak[i]))
        total[i] = total[i] * share + 1 if new[i] > peak[i] else total[i] + share
        peak[i] = new[i] if new[i] > peak[i] else peak[i]
