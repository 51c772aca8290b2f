"""The inner loop of projections."""

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.jit import kernel, unsigned

_TILE = 256


@kernel
def project(by_column: Array, places: Array, parts: Array, bounds: Array, max_missing: Array, values: Array) -> None:
    """Fill `values` (n_projections, n_rows) from `by_column` (n_columns, n_rows).

    Projection p has the parts bounds[p] to bounds[p + 1]. Each has a column in `places`, and a row of `parts`: low,
    high, centre, slope and share.
    """
    sums, missing = np.empty(_TILE), np.empty(_TILE)
    for first in range(0, values.shape[1], _TILE):
        count = min(_TILE, values.shape[1] - first)
        for p in range(len(values)):
            for r in range(count):
                sums[r] = missing[r] = 0.0
            for part in range(bounds[p], bounds[p + 1]):
                low, high, centre = parts[part, 0], parts[part, 1], parts[part, 2]
                slope, share, column = parts[part, 3], parts[part, 4], unsigned(places[part])
                for r in range(count):
                    x = by_column[column, unsigned(first + r)]
                    clipped = low if x < low else high if x > high else x
                    sums[r] += slope * (clipped - centre) if x == x else 0.0
                    missing[r] += 0.0 if x == x else share
            for r in range(count):
                values[p, unsigned(first + r)] = sums[r] if missing[r] < max_missing[p] else np.nan
