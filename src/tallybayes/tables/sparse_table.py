"""Sparse matrices as tables: read by their stored entries, or made dense a chunk at a time."""

from functools import cached_property
from typing import Any, Self

from tallybayes.base.arrays import Array
from tallybayes.kernels.blocks import Block, Pattern, has_repeats, in_row_order, is_sound
from tallybayes.tables.column import Column, Selection
from tallybayes.tables.table import Matrix, Name, Names, Table, n_chunks


class DenseOnDemand(Matrix):
    """A CSR matrix that turns dense a chunk at a time, for models that need every cell."""

    @cached_property
    def dense(self) -> Array:
        return self.array.toarray()

    def column(self, name: Name) -> Column:
        return self._by_column[:, [self.positions[name]]].toarray()[:, 0]

    @cached_property
    def _by_column(self) -> Any:
        return self.array.tocsc()


class Sparse(Table):
    """A CSR or CSC matrix, as views of its arrays. Its indices are checked a chunk at a time."""

    def __init__(self, entries: Block, columns: Names) -> None:
        assert entries.pattern is not None
        self.values, self.pattern = entries.values, entries.pattern
        self.columns = columns
        self.n_rows = self.pattern.shape[0]
        self._scores_at_once = Table._scores_at_once if self.pattern.by_row else 2**62  # CSC has no cheap chunks

    @classmethod
    def of(cls, matrix: Any, columns: Names) -> Sparse:
        matrix = matrix if matrix.format in ("csr", "csc") else matrix.tocsr()
        used = matrix.indptr[-1]
        pattern = Pattern(matrix.indptr, matrix.indices[:used], matrix.format == "csr", matrix.shape)
        return cls(Block(matrix.data[:used], pattern), columns)

    def checked_block(self, *, in_bounds: bool = True) -> Block:
        """Return the entries, or refuse a corrupt matrix. Without `in_bounds`, skip the range of the indices."""
        starts, indices, by_row, shape = self.pattern
        lines, limit = shape if by_row else shape[::-1]
        fits = len(starts) == lines + 1 and len(indices) == len(self.values)
        if not (fits and is_sound(starts, indices, limit if in_bounds else -1)):
            raise ValueError("The sparse matrix is corrupt: its indices do not fit its shape.")
        return Block(self.values, self.pattern)

    def pop(self, name: Name) -> tuple[Table, Column]:
        others = tuple(other for other in self.columns if other != name)
        return Sparse(self.block(others, summed=False), others), self.column(name)

    def as_dense_on_demand(self) -> DenseOnDemand:
        """Return a view of the matrix that turns dense a chunk at a time."""
        return DenseOnDemand(self.checked_block().to_scipy().tocsr(), self.columns)

    def take(self, rows: Selection) -> Table:
        starts, indices, by_row, shape = self.pattern
        if not (by_row and isinstance(rows, slice)):
            return Sparse.of(self.checked_block().to_scipy()[rows], self.columns)
        first, last, _ = rows.indices(self.n_rows)
        entries = slice(starts[first], starts[last])
        pattern = Pattern(starts[first : last + 1] - starts[first], indices[entries], True, (last - first, shape[1]))
        return Sparse(Block(self.values[entries], pattern), self.columns)

    def with_names(self, columns: Names) -> Self:
        return type(self)(Block(self.values, self.pattern), columns)

    def column(self, name: Name) -> Column:
        return self.as_dense_on_demand().column(name)

    def numbers(self, columns: Names) -> Array:
        return self.as_dense_on_demand().numbers(columns)

    def block(self, columns: Names, *, summed: bool, in_bounds: bool = True) -> Block:
        entries = self.checked_block(in_bounds=in_bounds)
        starts, indices, by_row, shape = self.pattern
        if columns != self.columns or (summed and has_repeats(starts, indices, shape[by_row])):
            matrix = self.checked_block().to_scipy()[:, [self.positions[name] for name in columns]].copy()
            matrix.sum_duplicates()
            entries = Sparse.of(matrix, columns).checked_block()
        return Block(in_row_order(entries.values), entries.pattern)

    def _count_chunks(self, cost: int) -> int:
        """Return how many chunks to cut the rows into, given the `cost` of scoring one row, in steps."""
        return n_chunks(len(self.values) + self.n_rows * cost, 3) if self.pattern.by_row else 1
