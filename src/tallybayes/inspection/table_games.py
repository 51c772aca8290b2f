"""A table of a model as a game, whose players are the columns and projections that it reads."""

from functools import cache
from math import comb

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.threads import map_in_threads
from tallybayes.encoding.features import AnyFeature, Projected, Projection
from tallybayes.inspection.evidence import as_evidence
from tallybayes.inspection.shapley_kernels import add_by_cell, add_means, add_shapley_values, number_views
from tallybayes.kernels.sparse_cells import KeyIndex, fill_index, number_cells, shape_index
from tallybayes.models.fitted import cache_weakly
from tallybayes.scoring.terms import Lookup
from tallybayes.tables.table import Name

Player = Name | Projection

_MAX_VIEWS = 2**28  # of one table: its cells times its coalitions


def player_of(feature: AnyFeature) -> Player:
    """Return the column or the projection that a feature reads."""
    return feature.projection if isinstance(feature, Projected) else feature.column


class TableGame:
    """One table of a lookup as a cooperative game, with the value of every coalition worked out beforehand.

    `keys` and `shares` are those of the cells with training rows, and `base` is their mean evidence.
    """

    def __init__(self, term: Lookup, table: int) -> None:
        self._layout, self._table = term.layout, table
        owners = [player_of(term.source.features[feature]) for feature in term.layout.scope(table)]
        self.players = list(dict.fromkeys(owners))
        self._strides = term.layout.strides[table, : len(owners)].astype(np.int64)
        self._owners = list(map(self.players.index, owners))

        keys, held = term.cells(table)
        rows, values = term.counts[held].sum(axis=1), as_evidence(term.values[held, : term.n_classes])
        shares, matters = rows / (rows.sum() or 1), (rows > 0) | values.any(axis=1)
        self.keys, self.shares, self.base = keys[rows > 0], shares[rows > 0], np.einsum("r,rc->c", shares, values)
        shape = 2 ** len(self.players), int(matters.sum())
        if shape[0] * shape[1] > _MAX_VIEWS:
            raise ValueError(
                f"A table over {len(self.players)} columns with {shape[1]:,} cells is too large to explain by column. "
                "Explain by term, or fit smaller tables."
            )
        views, view_keys = np.empty(shape, np.int32), np.empty(shape[0] * shape[1], np.int64)
        n_views = number_views(self._split_keys(keys[matters]), views, view_keys)
        self._means = np.zeros((n_views, values.shape[1]))
        add_means(views, shares[matters], values[matters], np.zeros(n_views), self._means)
        # Index the views' keys as if they were the cells of one sparse table with room for any key.
        bounds, reach, shapes = np.array([0, n_views]), np.array([0, 2**62]), np.empty((1, 3), np.int64)
        self._index = KeyIndex(np.zeros((shape_index(bounds, reach, shapes), 2), np.int64), shapes)
        fill_index(view_keys, bounds, reach, self._index)

    def _split_keys(self, keys: Array) -> Array:
        """Split each key into the part that each player's axes add to it, keys by players."""
        parts, rest = np.zeros((len(keys), len(self.players)), np.int64), keys - self._layout.offsets[self._table]
        for owner, stride in zip(self._owners, self._strides.tolist(), strict=True):
            below = rest % stride
            parts[:, owner] += rest - below
            rest = below
        return parts

    def values(self, keys: Array) -> Array:
        """Return the Shapley values at these cells, (n_keys, n_players, width). They sum to evidence less `base`."""
        found = np.zeros((len(keys), len(self.players), self._means.shape[1]))
        weights = _coalition_weights(len(self.players))
        add_shapley_values(self._split_keys(keys), self._index, self._means, weights, found)
        return found

    def add_to(self, totals: Array, places: Array, codes: Array, shares: Array) -> None:
        """Add each row's values, times its share, to the players' `places` in `totals` (any, n_rows, width)."""
        keys, cells = np.empty(len(shares), np.int64), np.empty(len(shares), np.int32)
        n_cells = number_cells(codes, self._layout.addressing, self._table, keys, cells)
        add_by_cell(self.values(keys[:n_cells]), cells, shares, places, totals)


@cache
def _coalition_weights(n_players: int) -> Array:
    """Return the weight of each coalition's value in each player's Shapley value (Shapley, 1953).

    A coalition counts for each of its members, and against each of the other players.
    """
    is_member = np.arange(2**n_players)[:, None] >> np.arange(n_players) & 1
    by_others = np.array([1 / (n_players * comb(n_players - 1, size)) for size in range(n_players)])
    return (2 * is_member - 1) * by_others[is_member.sum(axis=1, keepdims=True) - is_member]


@cache_weakly
def games_of(term: Lookup) -> list[TableGame]:
    """Make a game of each of a term's tables."""
    n_jobs = None if len(term.values) > 10_000 else 1
    return map_in_threads(lambda table: TableGame(term, table), range(len(term.layout.scopes)), n_jobs)
