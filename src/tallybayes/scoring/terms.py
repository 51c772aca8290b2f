"""Terms: the parts of a log score that read the input.

Each adds its evidence to scores of shape (n_rows, padded classes), and adds 0 for a missing input.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.interface import check_inherits
from tallybayes.kernels.blocks import Block, Pattern
from tallybayes.kernels.cells import add_lookups
from tallybayes.kernels.lanes import LANES, SPANS, pad_classes, padded_width, padded_zeros
from tallybayes.kernels.layout import Layout
from tallybayes.kernels.products import Span, add_linear_csc, add_linear_csr, add_linear_dense, add_quadratic_dense
from tallybayes.kernels.softmax import add_to_rows


class Rows(Protocol):
    """A chunk of the user's table. Only a term's input knows how to read it."""

    n_rows: int

    def take(self, rows: slice) -> Rows: ...


class NumberInput(ABC):
    """Reads some columns as a block of numbers."""

    columns: Sequence[str | int]

    @abstractmethod
    def read(self, rows: Any) -> Block:
        """Return the checked and transformed numbers."""

    def as_counts(self, rows: Any) -> tuple[Block, float | None] | None:
        """Return the unchecked numbers and any threshold, if a kernel can check and transform them as it uses them.

        Reading the input once is most of the work, so that saves nearly half.
        """
        return None


class CodeInput(Protocol):
    """Reads some features as codes; feature f has `sizes[f]` of them, which stand for `levels[f]`."""

    sizes: list[int]
    features: Sequence[Any]
    levels: Sequence[list[Any] | int]

    def __hash__(self) -> int: ...

    def read(self, rows: Any) -> Array:
        """Return the codes, features by rows."""


class Term(ABC):
    """A summand of the class scores."""

    n_classes: int
    cost: int = 0  # roughly how many steps a row takes, beyond reading it
    columns: Sequence[str | int] = ()  # an explanation credits these, if it cannot split the term

    @abstractmethod
    def add_to(self, scores: Array, rows: Rows) -> None:
        """Add the evidence of these rows to their padded scores."""

    def scores(self, rows: Rows) -> Array:
        """Return the term's own log scores, rows by padded classes."""
        scores = padded_zeros(rows.n_rows, self.n_classes)
        self.add_to(scores, rows)
        return scores

    def levels(self) -> dict[str | int, list[Any]]:
        """Return the values seen in each categorical column that the term reads."""
        return {}


# Values that columns had in training, each with its share of the rows: pairs of arrays over the columns.
Typical = Callable[[], Iterable[tuple[Array, Array]]]


def add_product(
    block: Block, weights: Array, scores: Array, threshold: float | None = None, *, checks: bool = False
) -> int:
    """Add block @ weights to the scores, and return the number of rows done.

    `weights` is (n_columns, padded classes). See `kernels.products` for the `threshold` and the `checks`, which a CSC
    matrix does not take.
    """
    values, pattern, _ = block
    if pattern is None:
        return add_linear_dense(values, threshold, checks, weights, scores, *_split_lanes(scores.shape[1], 3 * LANES))
    entries = values, pattern.starts, pattern.indices
    if pattern.by_row:
        return add_linear_csr(*entries, threshold, checks, weights, scores, *_split_lanes(scores.shape[1], 6 * LANES))
    add_linear_csc(*entries, weights, scores)
    return len(scores)


def _split_lanes(width: int, most: int) -> tuple[Span | None, Span]:
    """Split `width` lanes into a repeated span of the `most` that fit in registers, or None, and a last span."""
    return SPANS[most] if width > most else None, SPANS[width % most or most]


def _count_classes(n_rows: int, first: Array, *others: Array | None) -> int:
    """Return the number of classes in some weights, after checking that all are (n_rows, n_classes)."""
    if any(array is not None and array.shape != (n_rows, first.shape[-1]) for array in (first, *others)):
        raise ValueError("The weights do not fit their input.")
    return first.shape[1]


class Affine:
    """The sum over a block's observed cells of constant + x * weight, both finite and columns by classes."""

    def __init__(self, weights: Array, constants: Array | None = None) -> None:
        self.weights = pad_classes(weights)
        self.constants = constants
        self.base = None if constants is None else pad_classes(constants.sum(axis=0))

    @cached_property
    def _negated_constants(self) -> Array:
        assert self.constants is not None
        return pad_classes(-self.constants)

    def add_constants(self, scores: Array, block: Block) -> None:
        """Add the constants of all columns at once, then take back those of the missing cells."""
        if self.base is not None:
            add_to_rows(self.base, scores)
            if block.has_missing:
                add_product(block.mark_missing(), self._negated_constants, scores)

    def add_to(self, scores: Array, block: Block) -> None:
        """Add this term's value for each row and class to `scores`, in place."""
        add_product(block.zero_missing(), self.weights, scores)
        self.add_constants(scores, block)

    def add_unchecked(self, scores: Array, block: Block, threshold: float | None) -> int:
        """Check and add in one pass, up to a row with a missing or wrong value. Return the number of rows done."""
        n_done = add_product(block, self.weights, scores, threshold, checks=True)
        if self.base is not None:
            add_to_rows(self.base, scores[:n_done])
        return n_done


class Linear(Term):
    """A term that adds x * `present` for each column, plus (1 - x) * `absent` and `constants` if they are given.

    Weights are columns by classes. They may be infinite, and then 0 times infinity is 0.
    """

    def __init__(
        self,
        source: NumberInput,
        typical: Typical,
        present: Array,
        absent: Array | None = None,
        constants: Array | None = None,
    ) -> None:
        check_inherits(source, NumberInput)
        self.n_classes = _count_classes(len(source.columns), present, absent, constants)
        self.source, self.columns, self.typical = source, source.columns, typical
        self.present, self.absent, self.constants = present, absent, constants
        self.infinite: list[tuple[float, Affine]] = []
        if not (np.isfinite(present).all() and (absent is None or np.isfinite(absent).all())):
            # Count the infinite weights that a row touches apart from the finite ones.
            for limit in (np.inf, -np.inf):
                hits = _as_affine(1.0 * (present == limit), None if absent is None else 1.0 * (absent == limit))
                self.infinite.append((limit, hits))
            present = np.where(np.isinf(present), 0, present)
            absent = None if absent is None else np.where(np.isinf(absent), 0, absent)
        self.finite = _as_affine(present, absent, constants)

    def add_to(self, scores: Array, rows: Rows) -> None:
        """Add this term's value for each row and class to `scores`, in place."""
        found = None if self.infinite else self.source.as_counts(rows)
        n_done = self.finite.add_unchecked(scores, *found) if found and found[0].is_by_row else 0
        if n_done == len(scores):
            return
        if n_done:  # the one pass stopped at a missing or wrong value, so the other rows go the general way
            scores, rows = scores[n_done:], rows.take(slice(n_done, rows.n_rows))
        block = self.source.read(rows)
        self.finite.add_to(scores, block)
        for limit, affine in self.infinite:
            hits = np.zeros_like(scores)
            affine.add_to(hits, block)
            scores[(hits > 0) & (scores > -np.inf)] = limit

    def evidence(self, columns: Array, x: Array) -> Array:
        """Return what each cell adds to each class, given the cells' column numbers and their values `x`."""
        x, total = x[:, None].astype(np.float64), np.zeros((len(x), self.n_classes))
        for amounts, weights in ((x, self.present), (1 - x, self.absent), (x == x, self.constants)):
            if weights is not None:
                total += np.where(np.abs(amounts) > 0, weights[columns], 0) * np.nan_to_num(amounts)
        return total


def _as_affine(present: Array, absent: Array | None, constants: Array | None = None) -> Affine:
    """Rewrite x * present + (1 - x) * absent + constants as one weight and one constant."""
    if absent is None:
        return Affine(present, constants)
    return Affine(present - absent, absent if constants is None else absent + constants)


class Quadratic(Term):
    """A term that adds constant + weight * (x - centre)² for each column. All three are columns by classes."""

    def __init__(self, source: NumberInput, typical: Typical, centres: Array, weights: Array, constants: Array) -> None:
        self.n_classes = _count_classes(len(source.columns), centres, weights, constants)
        self.source, self.columns, self.typical = source, source.columns, typical
        self.centres, self.weights, self.constants = pad_classes(centres), weights, constants
        self.affine = Affine(weights, constants)

    def add_to(self, scores: Array, rows: Rows) -> None:
        """Add this term's value for each row and class to `scores`, in place."""
        block = self.source.read(rows)
        self.affine.add_constants(scores, block)
        if block.pattern is None:
            add_quadratic_dense(block.values, self.centres, self.affine.weights, scores)
        else:
            self._add_sparse(scores, block, block.pattern)

    def evidence(self, columns: Array, x: Array) -> Array:
        """Return what each cell adds to each class, given the cells' column numbers and their values `x`."""
        with np.errstate(over="ignore", invalid="ignore"):
            squares = (x[:, None] - self.centres[columns, : self.n_classes]) ** 2
            return np.where((x == x)[:, None], self.constants[columns] + self.weights[columns] * squares, 0)

    @cached_property
    def _expanded(self) -> tuple[Array, Affine, Array]:
        """The term with its squares multiplied out, so that the implicit zeros of sparse input cost nothing.

        It has three parts: the columns whose centres are far from 0, which stay dense because expanding them would lose
        digits; the affine part of the other columns; and their weights of x².
        """
        at_zero = self.affine.weights * self.centres**2
        far = (np.abs(at_zero) > 1e3).any(axis=1, keepdims=True)
        near = np.where(far, 0, self.affine.weights)
        return np.flatnonzero(far), Affine(-2 * near * self.centres, near * self.centres**2), pad_classes(near)

    def _add_sparse(self, scores: Array, block: Block, pattern: Pattern) -> None:
        """Add the squares of a sparse block, without making it dense."""
        far, linear, near = self._expanded
        linear.add_to(scores, block)
        add_product(Block(np.square(block.zero_missing().values, dtype=np.float64), pattern), near, scores)
        if far.size:
            values = np.ascontiguousarray(block.to_scipy()[:, far].toarray())
            add_quadratic_dense(values, self.centres[far], self.affine.weights[far], scores)


class Lookup(Term):
    """A term that adds the row's cell from each table of a layout. `values` and their `counts` are cells by classes.

    Code 0, a missing or unseen value, has cells of its own, which hold 0 or whatever the model backs off to.
    """

    def __init__(self, source: CodeInput, layout: Layout, values: Array, counts: Array) -> None:
        if layout.sizes.tolist() != source.sizes:
            raise ValueError("The tables do not fit their features.")
        self.n_classes = _count_classes(layout.n_cells, counts)
        self.source, self.layout, self.values, self.counts = source, layout, pad_classes(values), counts
        if self.values.shape != (layout.n_cells, padded_width(self.n_classes)):
            raise ValueError("The values do not fit their counts.")
        self.cost = len(layout.scopes) * self.values.shape[1] // 4

    def add_to(self, scores: Array, rows: Rows) -> None:
        """Add this term's value for each row and class to `scores`, in place."""
        add_lookups(self.source.read(rows), *self.layout.addressing, self.values, scores)

    def levels(self) -> dict[str | int, list[Any]]:
        pairs = zip(self.source.features, self.source.levels, strict=True)
        return {feature.column: levels for feature, levels in pairs if isinstance(levels, list)}

    def by_table(self, rows: Rows) -> Iterator[Array]:
        """Yield the padded scores that each table gives these rows."""
        codes = self.source.read(rows)
        for members, strides, offset in zip(*self.layout.addressing, strict=False):
            yield self.values[offset + strides @ codes[members]]

    def cells(self, index: int) -> tuple[Array, slice]:
        """Return the cells that one table holds: their keys in the layout, and their rows of `values` and `counts`."""
        start, stop = self.layout.offsets[index : index + 2]
        return np.arange(start, stop), slice(start, stop)

    def rows_by_code(self, feature: int) -> Array:
        """Return the weight of the training rows with each code of a feature, which some table must have."""
        table, axis = np.argwhere(self.layout.scopes == feature)[0]
        keys, held = self.cells(table)
        codes = self.layout.codes_of(keys, table)[axis]
        return np.bincount(codes, self.counts[held].sum(axis=1), self.source.sizes[feature])
