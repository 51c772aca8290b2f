"""Split rows into those to learn from and those to judge on: at random, by groups or by time."""

import re
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.tables.cell import to_text
from tallybayes.tables.column import as_cells
from tallybayes.tables.labelled import read_texts
from tallybayes.tables.table import Name, Table

N_FOLDS = 5
_LATER_FOLDS = 3  # earlier ones have too few rows before them
_PERIOD = re.compile(r"(\d{4})[-/. ]?[QWMqwm]?(\d{1,2})")


class Split(NamedTuple):
    """Masks of the rows to train on and the rows to test on."""

    train: Array
    test: Array


class Folds(NamedTuple):
    """Each row's fold, and a split for each fold that can be judged."""

    of_rows: Array
    splits: list[Split]

    @classmethod
    def of(cls, labels: Array, groups: Array | None = None, times: Array | None = None) -> Folds:
        """Make stratified folds that keep each group together.

        With `times`, each split tests later rows than it trains on, and the latest split comes first.
        """
        if times is None:
            folds = deal_folds(labels) if groups is None else deal_groups(groups, labels)
            return cls(folds, [Split(folds != fold, folds == fold) for fold in np.unique(folds)])
        folds = folds_in_time(times)
        splits = [Split(folds < fold, folds == fold) for fold in np.unique(folds)[:0:-1][:_LATER_FOLDS]]
        return cls(folds, splits if groups is None else _hold_out_groups(splits, groups, labels))


def _hold_out_groups(splits: list[Split], groups: Array, labels: Array) -> list[Split]:
    """Remove each split's test groups from its training rows.

    Where that leaves under half of those rows, test only a share of the groups.
    """
    turns = deal_groups(groups, labels) % max(len(splits), 2)
    parted = []
    for turn, (earlier, later) in enumerate(splits):
        for test in (later, later & (turns == turn)):
            train = earlier & ~np.isin(groups, groups[test])
            if 2 * train.sum() >= earlier.sum():
                break
        if train.any() and test.any():
            parted.append(Split(train, test))
    if not parted:
        raise ValueError("There are too few groups to hold out later ones. Give the groups or the times, not both.")
    return parted


def deal_folds(labels: Array) -> Array:
    """Return each row's fold, shuffled with a fixed seed and stratified by class."""
    order = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    folds = np.empty(len(labels), np.intp)
    folds[order] = np.arange(len(labels)) % N_FOLDS
    return folds


def deal_groups(groups: Array, labels: Array) -> Array:
    """Return each row's fold, which its whole group shares. Groups are numbered from 0.

    Groups of like class and size go to different folds.
    """
    sizes = np.bincount(groups)
    if sizes.max() == 1:
        return deal_folds(labels)
    group_labels = np.zeros(len(sizes), labels.dtype)
    group_labels[groups] = labels
    order = np.lexsort((np.random.default_rng(0).random(len(sizes)), -sizes, group_labels))
    folds = np.empty(len(sizes), np.intp)
    folds[order] = np.arange(len(sizes)) % N_FOLDS
    return folds[groups]


def folds_in_time(times: Array) -> Array:
    """Return each row's fold, from earliest to latest. Equal times share one, and a missing time is early."""
    _, places, counts = np.unique(np.nan_to_num(times, nan=-np.inf), return_inverse=True, return_counts=True)
    folds = (counts.cumsum() - counts / 2) * N_FOLDS // len(times)
    return folds.astype(np.intp)[places]


def group_numbers(table: Table, name: Name | None) -> Array | None:
    """Number each row's group from 0, in order of appearance. An empty cell is a group of its own.

    Return None if no column is named, or if all rows are in one group.
    """
    if name is None:
        return None
    index = {"": 0}
    numbers = read_texts(table, name).map(lambda text: index.setdefault(text, len(index)), np.int64)
    is_alone = numbers == 0
    numbers[is_alone] = -1 - np.arange(is_alone.sum())
    _, firsts, places = np.unique(numbers, return_index=True, return_inverse=True)
    if len(firsts) < 2:
        return None
    return np.argsort(np.argsort(firsts))[places]


def time_numbers(table: Table, name: Name | None) -> Array | None:
    """Return numbers that rise with each row's time, with NaN for a missing one.

    Return None if no column is named, or if no row is later than another.
    """
    if name is None:
        return None
    if table.types.get(name) == "string":
        times = as_cells(table.column(name)).map(partial(_period_number, name), np.float64)
    else:
        times = table.numbers((name,))[:, 0].astype(np.float64)
    return times if np.fmin.reduce(times) < np.fmax.reduce(times) else None


def _period_number(name: Name, cell: Any) -> float:
    """Convert a period such as 2024-07 or 2024-Q3 to a number that sorts in time."""
    if not (text := to_text(cell)):
        return np.nan
    if not (period := _PERIOD.fullmatch(text.strip())):
        raise ValueError(
            f"Column {name!r} holds text, such as {text!r}, so it cannot order the rows in time. "
            "Give it dates, numbers, or periods such as 2024-07 and 2024-Q3."
        )
    return 100 * int(period[1]) + int(period[2])
