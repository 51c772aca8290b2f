"""Softmax and log-sum-exp. Log scores are (n_rows, width), where width is the padded number of classes."""

import math

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels import lanes
from tallybayes.kernels.jit import helper, kernel, unsigned
from tallybayes.kernels.lanes import LANES, add_scaled, first_lanes, load, store

_TILE = 1024  # scores
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it to a whole number leaves that number's biased exponent in the low bits
_NODES = np.cos(np.pi * (np.arange(10) + 0.5) / 10) / 2  # Chebyshev's, from -1/2 to 1/2
# The polynomial through (2**x - 1) / x at those, with the highest power first
_SERIES = tuple(np.linalg.solve(np.vander(_NODES), np.expm1(_NODES * math.log(2)) / _NODES).tolist())


@helper
def exp(x: float) -> float:
    """Return e**x for x <= 0, to 13 digits or more, by a polynomial that vectorises as libm's exp does not."""
    twos = np.rint(x * (1 / math.log(2)))
    rest = x * (1 / math.log(2)) - twos
    even, odd = _SERIES[1], _SERIES[0]  # two short chains of steps finish sooner than one
    for power in range(2, len(_SERIES), 2):
        even, odd = even * (rest * rest) + _SERIES[power + 1], odd * (rest * rest) + _SERIES[power]
    scale = np.int64(np.float64(twos + _ROUNDER).view(np.int64) << 52).view(np.float64)
    return (even + odd * rest) * (rest * scale) + scale if x > -708.0 else 0.0


@kernel
def start_scores(intercept: Array, n_rows: int) -> Array:
    """Return scores of shape (n_rows, width), with `intercept` (width,) in every row."""
    scores = np.empty((n_rows, intercept.size))
    for lane in range(0, intercept.size, LANES):
        for r in range(n_rows):
            store(scores, r * intercept.size + lane, load(intercept, lane))
    return scores


@kernel
def add_to_rows(constants: Array, scores: Array) -> None:
    """Add `constants` (width,) to every row of the scores. numpy is slow at that where rows are short."""
    for lane in range(0, constants.size, LANES):
        for at in range(lane, scores.size, constants.size):
            store(scores, at, add_scaled(load(scores, at), 1.0, load(constants, lane)))


@helper
def _break_infinite_tie(scores: Array, r: int, log_prior: Array) -> float:
    """Let `log_prior` decide among the tied classes of a row whose maximum is infinite. Returns the new maximum."""
    tied = best = -np.inf
    for c in range(log_prior.size):
        tied = scores[r, c] if scores[r, c] > tied else tied
    for c in range(log_prior.size):
        prior = log_prior[c] if log_prior[c] > -1e300 else -1e300
        scores[r, c] = prior if scores[r, c] == tied or tied < 0 else -np.inf
        best = scores[r, c] if scores[r, c] > best else best
    return best


@helper
def _subtract_maxima(scores: Array, first: int, count: int, log_prior: Array, tile: Array) -> None:
    """Fill the flat `tile` with `count` rows from `first` on, less their maxima, and without their padding.

    A row's last lanes spill over into the next, which then writes over them.
    """
    n_classes, width = log_prior.size, scores.shape[1]
    last = (n_classes - 1) // LANES * LANES
    for r in range(count):
        at = (first + r) * width
        maxima = sums = first_lanes(load(scores, at + last), n_classes - last, -1e308)
        for lane in range(0, last, LANES):
            maxima = lanes.maximum(load(scores, at + lane), maxima)
            sums = add_scaled(sums, 1.0, load(scores, at + lane))
        best, total = lanes.max_lane(maxima), lanes.sum_lanes(sums)
        if not abs(best) < 1e308 or total != total:
            best = _break_infinite_tie(scores, first + r, log_prior)
        for lane in range(0, n_classes, LANES):
            store(tile, r * n_classes + lane, lanes.subtract(load(scores, at + lane), best))


@kernel
def softmax(scores: Array, log_prior: Array, out: Array, in_logs: bool) -> None:
    """Fill `out` (n_rows, n_classes) with the probabilities or their logs, which do not underflow."""
    n_rows, n_classes = out.shape
    height, last = min(n_rows, _TILE // n_classes) + 1, (n_classes - 1) // LANES * LANES
    tile, odds = np.empty(height * n_classes + LANES), np.empty(height * n_classes + LANES)
    for first in range(0, n_rows, height):
        count = min(height, n_rows - first)
        _subtract_maxima(scores, first, count, log_prior, tile)
        for at in range(count * n_classes):
            odds[at] = exp(tile[at])
        for r in range(count):
            start = r * n_classes
            sums = first_lanes(load(odds, start + last), n_classes - last, 0.0)
            for lane in range(0, last, LANES):
                sums = add_scaled(sums, 1.0, load(odds, start + lane))
            if in_logs:
                log_total = math.log(lanes.sum_lanes(sums))
                for at in range(start, start + n_classes):
                    tile[unsigned(at)] -= log_total
            else:
                scale = 1 / lanes.sum_lanes(sums)
                for lane in range(0, n_classes, LANES):
                    store(tile, start + lane, lanes.multiply(load(odds, start + lane), scale))
        for at in range(count * n_classes):
            out[unsigned(first), unsigned(at)] = tile[at]  # the index runs on into the later rows


@kernel
def first_best(scores: Array, log_prior: Array, out: Array) -> None:
    """Write each row's best class to `out` (n_rows,). A tie goes to the first class."""
    n_classes = log_prior.size
    height = min(out.size, _TILE // n_classes) + 1
    tile = np.empty(height * n_classes + LANES)
    for first in range(0, out.size, height):
        count = min(height, out.size - first)
        _subtract_maxima(scores, first, count, log_prior, tile)
        for r in range(count):
            best = last = np.int32(n_classes - 1)
            for c in range(n_classes):
                best = min(best, np.int32(c) if tile[unsigned(r * n_classes + c)] == 0 else last)
            out[unsigned(first + r)] = best


@kernel
def add_exponentials(scores: Array, peaks: Array, totals: Array) -> None:
    """Add exp(scores) to a running sum that is held as totals * exp(peaks). All three are (n_rows, width)."""
    new, peak, total = scores.reshape(scores.size), peaks.reshape(peaks.size), totals.reshape(totals.size)
    for i in range(new.size):
        share = exp(-abs(new[i] - peak[i]))
        total[i] = total[i] * share + 1 if new[i] > peak[i] else total[i] + share
        peak[i] = new[i] if new[i] > peak[i] else peak[i]
