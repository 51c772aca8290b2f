"""Where each cell lies when tables over coded features are laid end to end."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.limits import MAX_TABLE_BYTES

_MAX_KEYS = 2**53  # past which floats, here and in ONNX, skip whole numbers


def as_scopes(scopes: Sequence[Sequence[int]]) -> Array:
    """Pack each table's features into a row of a matrix (n_tables, n_axes), padded with -1."""
    by_axis = list(zip_longest(*scopes, fillvalue=-1))
    return np.array(by_axis, np.int32).reshape(len(by_axis), len(scopes)).T.copy()


def single_scopes(n_features: int) -> Array:
    """Return scopes that give each feature a table of its own."""
    return np.arange(n_features, dtype=np.int32)[:, None]


class Addressing(NamedTuple):
    """A layout as kernels read it. A row's cell in table t is offsets[t] + codes[members[t]] @ strides[t]."""

    members: Array  # (n_tables, n_axes): the feature on each axis
    strides: Array  # (n_tables, n_axes): 0 past a table's last axis
    offsets: Array  # (n_tables + 1,)


class Layout:
    """One C-ordered table for each row of `scopes`. Feature f has codes 0 to sizes[f] - 1.

    Of sparse tables only some cells are held, so they may have many more. A cell's place in the layout is its key.
    """

    def __init__(self, sizes: Sequence[int] | Array, scopes: Array, *, is_sparse: bool = False) -> None:
        self.sizes = np.asarray(sizes, np.int64)
        self.scopes = scopes
        is_axis = scopes >= 0
        if not is_axis[:, 0].all() or (is_axis[:, 1:] > is_axis[:, :-1]).any():
            raise ValueError("A table lacks an axis.")
        lengths = np.where(is_axis, self.sizes[scopes], 1.0)
        spans = np.cumprod(lengths[:, ::-1], axis=1)[:, ::-1]
        if not is_sparse:
            self.check_size(spans[:, 0].sum(), 1)
        elif spans[:, 0].sum() >= _MAX_KEYS:
            raise ValueError("The columns have gained too many categories for the model's tables. Fit it again.")
        self.members = np.maximum(scopes, 0).astype(np.int32, order="C")
        self.strides = (spans / lengths * is_axis).astype(np.int64 if is_sparse else np.int32, order="C")
        self.offsets = np.concatenate([[0], np.cumsum(spans[:, 0])]).astype(np.int64)
        self.addressing = Addressing(self.members, self.strides, self.offsets)
        self.n_cells = int(self.offsets[-1])

    def scope(self, index: int) -> list[int]:
        """List the features of one table."""
        return [feature for feature in self.scopes[index].tolist() if feature >= 0]

    def codes_of(self, keys: Array, index: int) -> tuple[Array, ...]:
        """Return the codes on each axis of one table, for some of its keys."""
        return np.unravel_index(keys - self.offsets[index], self.sizes[self.scope(index)])

    @staticmethod
    def check_size(cells: float, n_classes: int) -> None:
        """Refuse dense tables that would take too much memory."""
        if (needed := cells * n_classes * 8) > MAX_TABLE_BYTES:
            raise ValueError(
                f"The count tables would take {needed / 2**30:,.1f} GiB, and the limit is "
                f"{MAX_TABLE_BYTES / 2**30:g} GiB. Leave some columns out by giving them the kind 'ignore', "
                "or use a model with fewer or smaller tables, such as MixedNB."
            )

    def table(self, values: Array, index: int) -> Array:
        """Return a view of one table, with an axis for each of its features and one for the classes."""
        shape = self.sizes[self.scope(index)]
        return values[self.offsets[index] : self.offsets[index + 1]].reshape(*shape, values.shape[1])
