"""Join a column's fine bins into the few that best tell the classes apart, by dynamic programming."""

from typing import NamedTuple

import numpy as np

from tallybayes.arrays import Array

# What a bin must gain, in nats. Chance finds more where the rates may go either way.
MONOTONE_COST = 0.5
FREE_COST = 2.5
_SMALL_BIN_COST = 12.0


class Limits(NamedTuple):
    max_bins: int
    min_rows: float


class Partition(NamedTuple):
    gain: float  # in log likelihood, less the bins' cost
    starts: list[int]  # of every bin but the first


def _x_log_x(counts: Array) -> Array:
    return counts * np.log(np.maximum(counts, 1e-300))


def best_partition(counts: Array, limits: Limits, sign: int, cost: float) -> Partition:
    """Partition `counts` (n_fine_bins, n_classes). With a `sign` of 1 the last class's rate rises; with -1 it falls.

    Where the least size of a bin leaves just one, a smaller bin is split off if it is beyond doubt, as a rare flag is.
    """
    best = _within_limits(counts, limits, sign, cost)
    if best.starts or limits.max_bins < 2:
        return best
    small = _within_limits(counts, Limits(2, 0), sign, _SMALL_BIN_COST)
    return small._replace(gain=small.gain + 2 * (_SMALL_BIN_COST - cost)) if small.starts else best


def _within_limits(counts: Array, limits: Limits, sign: int, cost: float) -> Partition:
    running = np.vstack([np.zeros(counts.shape[1]), counts.cumsum(axis=0)])
    spans = np.maximum(running - running[:, None], 0)  # [i, j] has the fine bins from i up to j
    rows = spans.sum(axis=2)
    gains = (_x_log_x(spans).sum(axis=2) - _x_log_x(rows)).round(7) - cost  # so that rounding breaks no tie
    is_allowed = rows >= max(limits.min_rows * (1 - 1e-9), 1e-300)
    is_allowed[0, -1] = True
    gains[~is_allowed] = -np.inf
    rates = (sign * spans[..., -1] / np.maximum(rows, 1e-300)).round(9)
    barriers = np.where(rates[:, :, None] < rates + (sign == 0), 0, -np.inf)  # [h, i, j]: from h to i, then i to j

    # totals[i, j] is the best gain up to j, with so many bins, of which the last starts at i.
    totals = np.where(np.arange(len(rows))[:, None] == 0, gains, -np.inf)
    best, earlier_starts = Partition(totals[0, -1], []), []
    for _ in range(1, limits.max_bins):
        options = totals[:, :, None] + barriers
        earlier_starts.append(options.argmax(axis=0))
        totals = options.max(axis=0) + gains
        if (gain := totals[:, -1].max()) <= best.gain + 1e-6:
            if gain < best.gain - 2 * cost:
                break
            continue
        bounds = [len(counts), int(totals[:, -1].argmax())]
        for starts in earlier_starts[:0:-1]:
            bounds.append(int(starts[bounds[-1], bounds[-2]]))
        best = Partition(gain, bounds[:0:-1])
    return best


def partition_of_numbers(counts: Array, limits: Limits, sign: int) -> Partition:
    """Without a sign, rates still go one way unless the rows clearly say otherwise."""
    if sign:
        return best_partition(counts, limits, sign, MONOTONE_COST)
    free = best_partition(counts, limits, 0, FREE_COST)
    options = [free._replace(gain=free.gain + FREE_COST - MONOTONE_COST)]
    if counts.shape[1] == 2:
        options += [best_partition(counts, limits, each, MONOTONE_COST) for each in (1, -1)]
    return max(options, key=lambda option: round(option.gain, 5))
