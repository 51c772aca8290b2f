"""Blocks, the dense or sparse matrices of numbers that kernels read, and the scans that validate them."""

from typing import Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.jit import helper, kernel, unsigned

MISSING, NEGATIVE, INFINITE = 1, 2, 4
UNUSUAL: Any = np.float64(np.inf).view(np.uint64)  # as bits, NaN and negative numbers are larger still
TILE_CELLS = 512  # the next tile is fetched during the work on this one
CACHED_CELLS = 2**17  # in a larger table, cells are worth fetching ahead


class Pattern(NamedTuple):
    """The places of the entries of a CSR (`by_row`) or CSC matrix."""

    starts: Array
    indices: Array
    by_row: bool
    shape: tuple[int, int]


class Block(NamedTuple):
    """Rows by columns: a C-ordered matrix of `values`, or the entries of a sparse `pattern`."""

    values: Array
    pattern: Pattern | None = None
    has_missing: bool = False

    @property
    def is_by_row(self) -> bool:
        return self.pattern is None or self.pattern.by_row

    def zero_missing(self) -> Block:
        """Return the block with 0 in its missing cells."""
        if not self.has_missing:
            return self
        return Block(fill_gaps(self.values, 1.0, 0.0), self.pattern)

    def mark_missing(self) -> Block:
        """Return a block with 1 in the missing cells and 0 elsewhere."""
        return Block(fill_gaps(self.values, 0.0, 1.0), self.pattern)

    def to_scipy(self) -> Any:
        from scipy import sparse

        assert self.pattern is not None
        starts, indices, by_row, shape = self.pattern
        return (sparse.csr_array if by_row else sparse.csc_array)((self.values, indices, starts), shape)


@helper
def as_amount(x: float, threshold: float | None) -> tuple[float, int]:
    """Return x, or whether it is above a `threshold`, and bits to check it by.

    The bits reach UNUSUAL if x is not finite, or is negative where there is no threshold.
    """
    bits: Any = np.float64(x if threshold is None else abs(x)).view(np.uint64)
    return x if threshold is None else 1.0 if x > threshold else 0.0, bits


@helper
def read_tile(values: Array, top: int, threshold: float | None, tile: Array) -> int:
    """Fill `tile` with `as_amount` of the C-ordered rows from `top` on, as far as they go. Returns the largest bits."""
    start = top * values.shape[1]
    size = min(tile.size, values.size - start)
    max_bits = unsigned(0)
    for at in range(size):  # the index runs on into the later rows
        tile[0, at], bits = as_amount(values[unsigned(top), at], threshold)
        max_bits = max(max_bits, bits)
    return max_bits


@kernel
def survey(values: Array) -> int:
    """Return the flags MISSING, NEGATIVE and INFINITE for what occurs in a contiguous array of any shape."""
    flat = values.reshape(values.size)
    cast = values.dtype.type
    total, below = cast(0), cast(0)
    for i in range(flat.size):  # sums vectorise better than tests do
        total = cast(total + flat[i])
        # A sum of whole numbers could wrap around, so those take the minimum.
        below = min(below, flat[i]) if cast(0.5) == 0 else cast(below + (flat[i] if flat[i] < cast(0) else cast(0)))
    found = NEGATIVE * (below < 0)
    if not np.isfinite(total):
        for i in range(flat.size):
            found |= MISSING * (flat[i] != flat[i]) | INFINITE * (abs(flat[i]) == np.inf)
    return int(found)


@kernel
def is_sound(starts: Array, indices: Array, limit: int) -> bool:
    """Say whether `starts` (n_lines + 1,) and `indices` (n_entries,) are a valid CSR or CSC pattern.

    Indices must lie below `limit`. A negative limit leaves the indices unchecked.
    """
    faults = int(starts[0] != 0) + int(starts[-1] != indices.size)
    for i in range(starts.size - 1):
        faults += starts[i] > starts[i + 1]
    low, high = indices.dtype.type(0), indices.dtype.type(-1)
    for i in range(indices.size if limit >= 0 else 0):
        low, high = min(low, indices[i]), max(high, indices[i])
    return faults == 0 and low >= 0 and high < abs(limit)


@kernel
def has_repeats(starts: Array, indices: Array, limit: int) -> bool:
    """Say whether valid `starts` (n_lines + 1,) and `indices` (n_entries,) list a cell twice, or may do so."""
    # Indices that rise within every line cannot repeat, and that is quick to see.
    descents = 0
    later = indices[1:]
    for i in range(later.size):
        descents += later[i] <= indices[i]
    for line in range(1, starts.size - 1):
        first = starts[line]
        if 0 < first < starts[line + 1]:
            descents -= indices[first] <= indices[first - 1]
    if descents == 0:
        return False
    last_line = np.zeros(limit, np.int32)
    for line in range(1, starts.size):
        for entry in range(unsigned(starts[line - 1]), unsigned(starts[line])):
            index = unsigned(indices[entry])
            if index >= unsigned(limit) or last_line[index] == line:
                return True
            last_line[index] = line
    return False


def in_row_order(values: Array, places: Array | None = None) -> Array:
    """Return some columns of a matrix, or all the values, in C order and a type that kernels read."""
    if places is None and values.dtype.char in "dfl" and values.flags.c_contiguous:
        return values
    if values.ndim == 1 or values.size < 4096:
        return np.ascontiguousarray(values if places is None else values.take(places, axis=1), np.float64)
    places = np.arange(values.shape[1]) if places is None else places
    ordered = np.empty((len(values), len(places)))
    _copy_to_rows(values, places, ordered)
    return ordered


@kernel
def _copy_to_rows(source: Array, places: Array, target: Array) -> None:
    """Copy the columns `places` of `source` to `target` (n_rows, n_places), in tiles that stay in the cache."""
    rows, columns = target.shape
    height = 512 if abs(source.strides[0]) < abs(source.strides[1]) else 4
    for first in range(0, rows, height):
        for j in range(0, columns, 4):
            a, b, c, d = four_from(j, columns)
            p, q, s, t = unsigned(places[a]), unsigned(places[b]), unsigned(places[c]), unsigned(places[d])
            for r in range(unsigned(first), unsigned(min(first + height, rows))):
                target[r, a], target[r, b] = source[r, p], source[r, q]
                target[r, c], target[r, d] = source[r, s], source[r, t]


@helper
def four_from(first: int, size: int) -> tuple[int, int, int, int]:
    """Return four consecutive indices, where any past the end repeat the last one."""
    last = size - 1
    second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    return unsigned(first), unsigned(second), unsigned(third), unsigned(fourth)


@kernel
def mark_above(values: Array, threshold: float) -> Array:
    """Binarise a contiguous array of any shape: 1 above the threshold and 0 up to it. NaN stays."""
    flat = values.reshape(values.size)
    marks = np.empty(values.size)
    for i in range(flat.size):
        marks[i] = 1.0 if flat[i] > threshold else 0.0 if flat[i] == flat[i] else np.nan
    return marks.reshape(values.shape)


@kernel
def fill_gaps(values: Array, keep: float, gap: float) -> Array:
    """Replace NaN with `gap`, and multiply other values by `keep`, in a copy of a contiguous array of any shape."""
    flat = values.reshape(values.size)
    filled = np.empty(values.size)
    for i in range(flat.size):
        filled[i] = flat[i] * keep if flat[i] == flat[i] else gap
    return filled.reshape(values.shape)


_ONES = np.ones(2**16)


def ones(size: int) -> Array:
    """Return a vector of ones. Short ones share their memory, so never write to it."""
    return _ONES[:size] if size <= len(_ONES) else np.ones(size)
