"""Find the distinct values of categorical columns."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.blocks import ones
from tallybayes.kernels.coding import count_whole_numbers
from tallybayes.tables.column import distinct_numbers
from tallybayes.tables.labelled import Labelled, read_texts
from tallybayes.tables.table import Name, Names, Table, compact, raise_with_column
from tallybayes.tallies.counts import drop_twins

_MAX_SLOTS = 2**23


def find_levels(tables: Sequence[Table], columns: Names) -> list[list[Any]]:
    """Return each column's sorted values over all the tables: strings if its type says so, or else numbers."""
    types = tables[0].types
    numeric = tuple(name for name in columns if types.get(name) != "string")
    quick = small_whole_numbers(tables, columns if len(numeric) == len(columns) else numeric) if numeric else []
    pairs = zip(numeric, quick, strict=True)
    found = {name: _number_levels(tables, name) if levels is None else levels for name, levels in pairs}
    for name in columns:
        if name not in found:
            found[name] = sorted(set().union(*(read_texts(table, name).values for table in tables)) - {""})
        elif types.get(name) == "boolean":
            found[name] = [bool(level) if level in (0, 1) else level for level in found[name]]
    return [found[name] for name in columns]


def small_whole_numbers(tables: Sequence[Table], columns: Names) -> list[list[int] | None]:
    """Find each column's values in one quick pass, or None for a column that holds other numbers."""
    memo = tables[0].memo if len(tables) == 1 else {}  # a plan asks this of its sample at several steps
    if (key := (small_whole_numbers, columns)) in memo:
        return memo[key]
    n_slots, blocks = _slots_and_blocks(tables, columns)
    counts = np.zeros((1, len(columns), n_slots))
    for block in blocks:
        count_whole_numbers(block, np.zeros(len(block), np.int32), ones(len(block)), counts)
    is_seen = counts[0] > 0
    has_others, levels = is_seen[:, -2], _list_marked(is_seen[:, :-2])
    memo[key] = [None if is_odd else found for is_odd, found in zip(has_others, levels, strict=True)]
    return memo[key]


def count_small_whole_numbers(chunks: Sequence[Labelled], columns: Names) -> tuple[list[list[Any]], Array] | None:
    """Find the levels and their counts in one pass, laid out as `Counts` holds them.

    Return None if a column holds anything but small whole numbers, or the counts would take too much room.
    """
    first = chunks[0]
    if any(name in first.table.types for name in columns):
        return None
    n_slots, blocks = _slots_and_blocks([chunk.table for chunk in chunks], columns)
    shape = len(first.classes), len(columns), n_slots
    if math.prod(shape) > _MAX_SLOTS:
        return None
    counts = np.zeros(shape)
    for block, chunk in zip(blocks, chunks, strict=True):
        count_whole_numbers(block, chunk.labels, chunk.weights, counts)
        if counts[..., -2].any():  # the slot for any other number
            return None
    is_kept = counts.sum(axis=0) > 0
    levels = _list_marked(is_kept[:, :-2])
    is_kept[:, -1] = True
    owners, slots = np.roll(is_kept, 1, axis=1).nonzero()  # missing cells come first
    return levels, np.ascontiguousarray(counts[:, owners, slots - 1].T)


def _slots_and_blocks(tables: Sequence[Table], columns: Names) -> tuple[int, Iterator[Array]]:
    """Return a number of slots, with room for twice the first rows' largest, and each table's numbers."""
    blocks = (table.numbers(columns) for table in tables)
    head = (first := next(blocks))[:256]
    largest = int(head.max(initial=0, where=head < (512 if len(columns) <= 4096 else 16)))
    return 2 * largest + 16, chain([first], blocks)


def _list_marked(is_seen: Array) -> list[list[int]]:
    """List the marked positions in each row of a boolean matrix."""
    values, ends = is_seen.nonzero()[1].tolist(), is_seen.sum(axis=1).cumsum().tolist()
    return [values[start:end] for start, end in pairwise([0, *ends])]


def _number_levels(tables: Sequence[Table], name: Name) -> list[Any]:
    """Return a column's sorted distinct numbers, of any size, with whole ones as integers."""
    kind, zone = tables[0].types.get(name, "number"), tables[0].reading.zones.get(name)
    try:
        found = {level for table in tables for level in distinct_numbers(table.column(name), kind, zone).tolist()}
    except ValueError as error:
        raise_with_column(name, error)
    if found & {-math.inf, math.inf}:
        raise infinity_error(name)
    return drop_twins(sorted(int(level) if level == int(level) else level for level in found))


def infinity_error(name: Name) -> ValueError:
    """Make the error for a column that holds infinity."""
    return ValueError(f"Infinity is not a usable value; use NaN for a missing one: column {name!r} holds inf.")


def are_periods(levels: Sequence[Any]) -> bool:
    """Say whether sorted levels are a run of recent years, or of months such as 202407."""
    if not levels or not all(type(level) in (int, float) and level % 1 == 0 for level in levels):
        return False
    are_months = all(level >= 100_000 and 1 <= level % 100 <= 12 for level in levels)
    first, last = (level // 100 if are_months else level for level in (levels[0], levels[-1]))
    return bool(first >= 1900 and last <= 2200 and last - first < 2 * len(levels))


def categorical_levels(sample: Labelled, kinds: Mapping[Name, str]) -> dict[Name, list[Any]]:
    """Return the sorted levels of each categorical column."""
    names = [name for name in sorted(kinds) if kinds[name] == "categorical"]
    return dict(zip(names, find_levels([sample.table], compact(names)), strict=True))
