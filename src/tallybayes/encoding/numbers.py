"""Inputs that read some columns as a block of numbers, check it, and perhaps transform it."""

from dataclasses import dataclass
from typing import ClassVar, NoReturn

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.blocks import INFINITE, MISSING, NEGATIVE, Block, mark_above, survey
from tallybayes.scoring.terms import NumberInput
from tallybayes.tables.table import Names, Table


@dataclass(frozen=True, eq=False)
class Numbers(NumberInput):
    """An input that reads columns of any finite numbers."""

    columns: Names
    additive: ClassVar[bool] = False  # whether a sparse cell may be listed in parts

    def __init_subclass__(cls) -> None:
        # The one-pass kernels never call `transform`, so a subclass that inherited the shortcut would lose its own.
        if "as_counts" not in vars(cls):
            cls.as_counts = NumberInput.as_counts  # type: ignore[method-assign]

    def read_unchecked(self, table: Table, *, in_bounds: bool = True) -> Block:
        """Read the numbers without checks, for a caller that will notice a wrong one anyway."""
        values, pattern, _ = table.block(self.columns, summed=not self.additive, in_bounds=in_bounds)
        return Block(values, pattern, True)

    def read(self, table: Table) -> Block:
        values, pattern, _ = self.read_unchecked(table)
        found = survey(values)
        block = Block(values, pattern, found & MISSING != 0)
        if found & INFINITE:
            self.refuse(block, np.isinf(values), "Infinity is not a usable value; use NaN for a missing one")
        return self.transform(block, found)

    def transform(self, block: Block, found: int) -> Block:
        """Check and transform a block. `found` has the flags MISSING and NEGATIVE for what it holds."""
        return block

    def refuse(self, block: Block, wrong: Array, reason: str) -> NoReturn:
        """Raise an error that names the first `wrong` value and its column."""
        first = int(wrong.argmax())
        position = first % len(self.columns) if block.pattern is None else block.to_scipy().tocoo().col[first]
        raise ValueError(f"{reason}: column {self.columns[position]!r} holds {block.values.flat[first]}.")


class Amounts(Numbers):
    """An input of counts, or other numbers that are not negative."""

    additive = True

    def as_counts(self, table: Table) -> tuple[Block, None]:
        return self.read_unchecked(table, in_bounds=False), None

    def transform(self, block: Block, found: int) -> Block:
        if found & NEGATIVE:
            self.refuse(block, block.values < 0, "Negative values in data cannot be counts")
        return block


class Fractions(Numbers):
    """An input of numbers from 0 to 1."""

    def transform(self, block: Block, found: int) -> Block:
        if (wrong := (block.values < 0) | (block.values > 1)).any():
            self.refuse(block, wrong, "With binarize=None, values must lie between 0 and 1")
        return block


class Logs(Numbers):
    """An input that takes the logarithms of positive numbers."""

    def transform(self, block: Block, found: int) -> Block:
        if (wrong := block.values <= 0).any():
            self.refuse(block, wrong, "Lognormal values must be positive (the kinds 'kde' and 'binned' take any)")
        return block._replace(values=np.log(block.values, dtype=np.float64))


@dataclass(frozen=True, eq=False)
class Above(Numbers):
    """An input that is 1 where a number exceeds the threshold, and 0 elsewhere."""

    threshold: float

    def as_counts(self, table: Table) -> tuple[Block, float]:
        return self.read_unchecked(table, in_bounds=False), self.threshold

    def transform(self, block: Block, found: int) -> Block:
        return Block(mark_above(block.values, self.threshold), block.pattern, block.has_missing)


@dataclass(frozen=True, eq=False)
class Clipped(Numbers):
    """An input that clips each column to lie from `low` to `high`."""

    low: Array
    high: Array

    def transform(self, block: Block, found: int) -> Block:
        return block._replace(values=np.minimum(np.maximum(block.values, self.low), self.high))
