"""Which rows a plan is made from. They are spread evenly, since tables are often sorted."""

import numpy as np

from tallybayes.arrays import Array


def planning_rows(n_columns: int) -> int:
    return 2**16 if n_columns <= 256 else 2**14 if n_columns <= 1024 else 2**12


def is_sampled(positions: Array, size: int, n_rows: int) -> Array:
    """Mark about `size` of `n_rows` rows, by steps of the golden ratio, which follow no period in the data.

    A row left out stays out as `n_rows` grows, so a stream ends with the sample of the whole table.
    """
    if n_rows <= size:
        return np.ones(len(positions), bool)
    return positions.astype(np.uint32) * np.uint32(0x9E3779B9) < 2**32 * size // n_rows
