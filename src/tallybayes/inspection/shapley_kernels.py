"""Shapley values of one table's cells, against the rows that it has counted.

Each of a table's k players owns some of its axes, and so one part of a cell's key. `parts` is (n_cells, k). A coalition
is a bit mask of players, and its view of a cell is the cell's codes on the coalition's axes. The value of a view is the
table's mean over the counted rows, once their codes on those axes are set to the view's. Only the cells that the table
holds can add to that mean.
"""

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.jit import helper, kernel, unsigned
from tallybayes.kernels.sparse_cells import KeyIndex, find_slot, hash_shape


@helper
def _view_key(parts: Array, cell: int, coalition: int) -> int:
    """Return the key of a coalition's view of a cell: the sum of its players' parts, followed by its bit mask."""
    key = 0
    for player in range(parts.shape[1]):
        key += parts[cell, player] * (coalition >> player & 1)
    return key << parts.shape[1] | coalition


@kernel
def number_views(parts: Array, views: Array, keys: Array) -> int:
    """Number the distinct views, and return how many there are.

    `views` (2 ** k, n_cells) gets the number of each coalition's view of each cell, and `keys` gets each view's key.
    """
    bits, _ = hash_shape(len(parts), 4 * len(parts))
    slots = np.empty((1 << bits, 2), np.int64)
    n_views = 0
    for coalition in range(len(views)):
        for slot in range(len(slots)):
            slots[slot, 0] = 0
        for cell in range(len(parts)):
            key = _view_key(parts, cell, coalition)
            slot = find_slot(slots, 0, bits, False, key)
            if not slots[slot, 0]:
                slots[slot, 0], slots[slot, 1], keys[n_views] = key + 1, n_views, key
                n_views += 1
            views[coalition, cell] = slots[slot, 1]
    return n_views


@kernel
def add_means(views: Array, shares: Array, values: Array, margins: Array, means: Array) -> None:
    """Fill the zeroed `margins` (n_views,) and `means` (n_views, width) with each view's share of rows and value.

    The cells have these `shares` (n_cells,) of the rows, and these `values` (n_cells, width).
    """
    for coalition in range(len(views)):
        for cell in range(shares.size):
            margins[unsigned(views[coalition, cell])] += shares[cell]
    for coalition in range(len(views)):
        for cell in range(shares.size):
            # The players outside the coalition keep their own codes, which match this cell's in this share of rows.
            of_others = margins[unsigned(views[len(views) - 1 - coalition, cell])]
            for c in range(values.shape[1]):
                means[unsigned(views[coalition, cell]), c] += of_others * values[cell, c]


@kernel
def add_shapley_values(parts: Array, index: KeyIndex, means: Array, weights: Array, found: Array) -> None:
    """Fill the zeroed `found` (n_cells, k, width) with each player's Shapley value at each cell.

    `weights` (2 ** k, k) holds the weight of each coalition in each player's value.
    """
    slots, shapes = index
    for cell in range(len(parts)):
        for coalition in range(len(weights)):
            view = slots[find_slot(slots, 0, shapes[0, 1], False, _view_key(parts, cell, coalition)), 1]
            if view:
                for player in range(parts.shape[1]):
                    for c in range(means.shape[1]):
                        found[cell, player, c] += weights[coalition, player] * means[unsigned(view - 1), c]


@kernel
def add_by_cell(found: Array, cells: Array, shares: Array, places: Array, totals: Array) -> None:
    """Add `found` at each row's cell, times its share, to the players' `places` in `totals` (any, n_rows, width)."""
    for player in range(places.size):
        for r in range(cells.size):
            for c in range(found.shape[2]):
                totals[unsigned(places[player]), r, c] += shares[r] * found[unsigned(cells[r]), player, c]
