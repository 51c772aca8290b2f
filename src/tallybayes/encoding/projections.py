"""Compute projections of a table's numbers."""

from collections.abc import Sequence

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.features import Projection
from tallybayes.encoding.levels import infinity_in
from tallybayes.encoding.projection_kernels import project
from tallybayes.tables.table import Table, compact


class Projector:
    """Several projections, laid out for the kernel."""

    def __init__(self, projections: Sequence[Projection]) -> None:
        self.columns = compact(sorted({name for projection in projections for name in projection.columns}))
        positions = {name: position for position, name in enumerate(self.columns)}
        self._places = np.array([positions[name] for each in projections for name in each.columns], np.int64)
        self._bounds = np.cumsum([0, *(len(each.columns) for each in projections)])
        self._parts = np.concatenate(
            [np.array([each.lows, each.highs, each.centres, each.slopes, each.shares]).T for each in projections]
        ).copy()
        self._max_missing = np.array([each.max_missing for each in projections])
        if len(self._parts) != len(self._places):
            raise ValueError("A projection does not fit its columns.")

    def values(self, table: Table) -> Array:
        """Rows by projections, with NaN for missing ones."""
        by_column = np.ascontiguousarray(table.numbers(self.columns).T, np.float64)
        if np.isinf(by_column).any():
            raise infinity_in(self.columns[int(np.isinf(by_column).any(axis=1).argmax())])
        values = np.empty((len(self._max_missing), table.n_rows))
        project(by_column, self._places, self._parts, self._bounds, self._max_missing, values)
        return values.T
