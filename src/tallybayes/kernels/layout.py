"""Where each cell lies when tables over coded features are laid end to end."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from tallybayes.kernels.jit import Array
from tallybayes.limits import MAX_TABLE_BYTES

Scope = tuple[int, ...]


class Layout:
    """One C-ordered table for each scope, a tuple of features. Feature f has codes 0 to sizes[f] - 1."""

    def __init__(self, sizes: Sequence[int] | Array, scopes: Sequence[Scope]) -> None:
        self.sizes = np.asarray(sizes, np.int64)
        self.scopes = scopes
        by_axis = list(zip_longest(*scopes, fillvalue=-1))
        members = np.array(by_axis, np.int64).reshape(len(by_axis), len(scopes)).T.copy()
        if members.size and (members.min() < -1 or members[:, 0].min() < 0):
            raise ValueError("A table names a feature that does not exist.")
        lengths = np.where(members >= 0, self.sizes[members], 1).astype(np.float64)
        spans = np.cumprod(lengths[:, ::-1], axis=1)[:, ::-1]
        cells = lengths.prod(axis=1)
        self.check_size(cells.sum(), 1)
        self.members = np.maximum(members, 0)
        self.strides = np.where(members >= 0, spans / lengths, 0).astype(np.int32)
        self.offsets = np.concatenate([[0], np.cumsum(cells)]).astype(np.int64)
        self.n_cells = int(self.offsets[-1])

    @staticmethod
    def check_size(cells: float, n_classes: int) -> None:
        if (needed := cells * n_classes * 8) > MAX_TABLE_BYTES:
            raise ValueError(
                f"The count tables would take {needed / 2**30:,.1f} GiB, and the limit is "
                f"{MAX_TABLE_BYTES / 2**30:g} GiB. Use fewer columns, levels or classes."
            )

    def table(self, values: Array, index: int) -> Array:
        """A view of one table, with an axis for each of its features and one for the classes."""
        shape = [self.sizes[feature] for feature in self.scopes[index]]
        return values[self.offsets[index] : self.offsets[index + 1]].reshape(*shape, values.shape[1])
