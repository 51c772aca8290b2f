"""Padded log scores to probabilities."""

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
def start_scores(intercept: Array, rows: int) -> Array:
    scores = np.empty((rows, intercept.size))
    for lane in range(0, intercept.size, LANES):
        for r in range(rows):
            store(scores, r * intercept.size + lane, load(intercept, lane))
    return scores


@kernel
def subtract_best(scores: Array, log_prior: Array, out: Array) -> None:
    """Write each score less its row's best; `out` may be the scores.

    Where the best is infinite, as when every class is impossible, the prior settles among those tied.
    """
    classes, width = log_prior.size, scores.shape[1]
    in_lanes, peaks = classes - classes % LANES if classes >= 2 * LANES else 0, np.empty(2 * LANES)
    for r in range(len(scores)):
        best, total = -np.inf, 0.0
        if in_lanes:
            highs = sums = load(scores, r * width)
            for lane in range(LANES, in_lanes, LANES):
                some = load(scores, r * width + lane)
                highs, sums = larger(some, highs), add_scaled(sums, 1.0, some)
            store(peaks, 0, highs)
            store(peaks, LANES, sums)
            for lane in range(LANES):
                best, total = peaks[lane] if peaks[lane] > best else best, total + peaks[LANES + lane]
        for c in range(unsigned(in_lanes), unsigned(classes)):
            best = scores[r, c] if scores[r, c] > best else best
            total += scores[r, c]
        if abs(best) == np.inf or total != total:
            tied, best = -np.inf, -np.inf  # found again, since a NaN may have hidden a lane
            for c in range(classes):
                tied = scores[r, c] if scores[r, c] > tied else tied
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
def first_best(shifted: Array, classes: int, out: Array) -> None:
    """The first class whose score is 0, the best."""
    for r in range(shifted.shape[0]):
        best = last = np.int32(classes - 1)
        for c in range(classes):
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
