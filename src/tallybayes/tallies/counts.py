"""Class counts in tables over one or more coded features.

A fraction and its float32 rounding are twins, and count as one category, since a column often comes in both precisions.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import InitVar
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.cells import Recoding, add_recoded, count_cells
from tallybayes.kernels.layout import Layout
from tallybayes.stored import record, stored
from tallybayes.tallies.tallies import Tally, clean_difference

# What a feature's codes stand for: the sorted values seen so far, perhaps then None; or a number of bins.
Levels = list[Any] | int


def n_codes(levels: Levels) -> int:
    """Return the number of a feature's codes: 0 for a missing value, and then one for each level."""
    return 1 + (levels if isinstance(levels, int) else len(levels))


@record
class CodedTally(Tally, ABC):
    """A tally of tables over coded features. Each row of `scopes` lists the features of one table."""

    levels: tuple[Levels, ...]
    scopes: Array

    @abstractmethod
    def code_counts(self, feature: int) -> Array | None:
        """Return a feature's own table of codes by classes, or None if no table has the feature."""

    @abstractmethod
    def regroup_levels(self, levels: tuple[Levels, ...]) -> Self:
        """Keep just these of the levels, and count the rows of the others as missing."""

    def prune_levels(self, levels: tuple[Levels, ...], least: float) -> Self:
        """Keep just these of the levels after a decay. The little weight that the others had counts as missing."""
        return self.regroup_levels(levels)

    def check_fits(self, class_counts: Array, *, is_binary: bool) -> None:
        """Accept any counts: every row is in one cell of each table, so subtracting has already checked them."""

    def finish_decay(self, factor: float, least: float) -> Self:
        """Change nothing: faded levels go through `prune_levels`, since all of a model's tables must agree on them."""
        return self


@stored("counts")
class Counts(CodedTally):
    """One table for each scope, laid end to end in `cells`, which has a column for each class.

    Missing values are counted too, under code 0, so summing out an axis gives exactly the smaller table.
    """

    cells: Array
    known_layout: InitVar[Layout | None] = None  # not stored; saves deriving `layout` again

    def __post_init__(self, known_layout: Layout | None) -> None:
        if known_layout is not None:
            object.__setattr__(self, "layout", known_layout)

    @classmethod
    def of(
        cls, blocks: Iterable[tuple[Array, Array, Array]], levels: Sequence[Levels], scopes: Array, n_classes: int
    ) -> Counts:
        """Count the rows of some (codes, labels, weights) blocks."""
        counts = cls._empty(tuple(levels), scopes, n_classes)
        for codes, labels, weights in blocks:
            count_cells(codes, counts.layout.addressing, labels, weights, counts.cells)
        return counts

    @classmethod
    def _empty(cls, levels: tuple[Levels, ...], scopes: Array, n_classes: int) -> Counts:
        layout = Layout(list(map(n_codes, levels)), scopes)
        layout.check_size(layout.n_cells, n_classes)
        return cls(levels, scopes, np.zeros((layout.n_cells, n_classes)), layout)

    @cached_property
    def layout(self) -> Layout:
        layout = Layout(list(map(n_codes, self.levels)), self.scopes)
        if self.cells.shape[0] != layout.n_cells:
            raise ValueError("The counts do not fit their tables.")
        return layout

    def table(self, index: int) -> Array:
        """Return a view of one table, with an axis for each of its features and one for the classes."""
        return self.layout.table(self.cells, index)

    def __add__(self, other: Counts) -> Counts:
        if self.levels == other.levels:
            return Counts(self.levels, self.scopes, self.cells + other.cells)
        levels = join_levels(self.levels, other.levels)
        total = self._empty(levels, self.scopes, self.cells.shape[1])
        for part in (self, other):
            recoding = recoding_to(levels, part.levels)
            add_recoded(part.cells, part.layout.addressing, recoding, total.layout.addressing, total.cells)
        return total

    def __sub__(self, other: Counts) -> Counts:
        difference, total = self + Counts(other.levels, other.scopes, -other.cells), self + other
        return Counts(total.levels, self.scopes, clean_difference(difference.cells, total.cells))

    def code_counts(self, feature: int) -> Array | None:
        for index, axis in np.argwhere(self.scopes == feature)[:1].tolist():
            table = np.moveaxis(self.table(index), axis, 0)
            return table.reshape(len(table), -1, self.cells.shape[1]).sum(axis=1)
        return None

    def regroup_levels(self, levels: tuple[Levels, ...]) -> Counts:
        return self if levels == self.levels else self._recode(levels, recoding_to(levels, self.levels))

    def bin_levels(self, bins: Mapping[int, Array]) -> Counts:
        """Count some features by bins. `bins` gives, for each of them, the bin of each level, from 0 up."""
        levels = tuple(int(bins[index][-1]) + 1 if index in bins else own for index, own in enumerate(self.levels))
        sizes = list(map(n_codes, self.levels))
        if sizes == list(map(n_codes, levels)):
            return Counts(levels, self.scopes, self.cells, self.layout)
        codes = [np.append(0, bins[index] + 1) if index in bins else np.arange(n) for index, n in enumerate(sizes)]
        return self._recode(levels, Recoding(np.array(sizes, np.int64), np.concatenate(codes)))

    def _recode(self, levels: tuple[Levels, ...], recoding: Recoding) -> Counts:
        """Add each cell to the one that has its new codes, in tables over these levels."""
        counts = self._empty(levels, self.scopes, self.cells.shape[1])
        add_recoded(self.cells, self.layout.addressing, recoding, counts.layout.addressing, counts.cells)
        return counts

    def by_class(self, sources: Array, factors: Array) -> Counts:
        Layout.check_size(len(self.cells), len(sources))
        return Counts(self.levels, self.scopes, self.cells.take(sources, axis=1) * factors)


def join_levels(left: Sequence[Levels], right: Sequence[Levels]) -> tuple[Levels, ...]:
    """Return the union of each feature's levels in two tallies."""
    pairs = zip(left, right, strict=True)
    return tuple(a if isinstance(a, int) or isinstance(b, int) or a == b else _union(a, b) for a, b in pairs)


def recoding_to(new: Sequence[Levels], old: Sequence[Levels]) -> Recoding:
    """Map each feature's codes under its `old` levels to those under its `new` ones."""
    new_codes = np.concatenate([_new_codes(a, b) for a, b in zip(old, new, strict=True)])
    return Recoding(np.array(list(map(n_codes, old)), np.int64), new_codes)


def _union(left: list[Any], right: list[Any]) -> list[Any]:
    """Return the sorted levels of both lists, with None last, and without those that only round another to float32."""
    if len(levels := dict.fromkeys(left + right)) == len(left):
        return left
    last = [None] * (None in levels)
    return drop_twins(sorted(level for level in levels if level is not None)) + last


def _new_codes(old: Levels, new: Levels) -> Array:
    """Return the new code of each old code of one feature. A level that is gone gets 0."""
    if isinstance(old, int) or isinstance(new, int) or old is new:
        return np.arange(n_codes(old))
    codes = codes_by_value(new)
    return np.array([0, *(codes.get(level, 0) for level in old)])


def float32_twins(levels: list[Any]) -> dict[float, float]:
    """Map the twin of each fraction among the levels to that level. A twin of several levels is left out."""
    fractions = tuple(level for level in levels if type(level) is float)
    return _twins_of(fractions) if fractions else {}


@lru_cache(64)  # each update asks again, and spelling out thousands of numbers is slow
def _twins_of(levels: tuple[float, ...]) -> dict[float, float]:
    fractions = np.array(levels)
    with np.errstate(under="ignore"):
        narrow = fractions.astype(np.float32)
    decimals = narrow.astype(str).astype(np.float64)  # the shortest that round to them, so those most likely meant
    twins = np.where(narrow == fractions, decimals, narrow)
    # A round number such as 0.5 stands for itself, and a large one has too few digits left to stand for another.
    has_twin = (decimals != narrow) & ((decimals == fractions) | (narrow == fractions) | (np.abs(fractions) < 1024))
    pairs = list(zip(twins[has_twin].tolist(), fractions[has_twin].tolist(), strict=True))
    n_sharing = Counter(twin for twin, _ in pairs)
    return {twin: level for twin, level in pairs if n_sharing[twin] == 1}


def drop_twins(levels: list[Any]) -> list[Any]:
    """Return the levels, without those that are only another's rounding to float32."""
    roundings = {twin for twin in float32_twins(levels) if float(np.float32(twin)) == twin}
    return [level for level in levels if level not in roundings] if roundings else levels


def codes_by_value(levels: list[Any]) -> dict[Any, int]:
    """Return the code of each level, from 1 up, and of each twin that is not a level itself."""
    codes = {level: code for code, level in enumerate(levels, 1)}
    return {twin: codes[level] for twin, level in float32_twins(levels).items()} | codes
