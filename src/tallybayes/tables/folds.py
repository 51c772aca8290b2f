"""Split rows into those to learn from and those to judge on: at random, by group, or in time."""

from typing import NamedTuple

import numpy as np

from tallybayes.arrays import Array

N_FOLDS = 5
_LATER_FOLDS = 3  # earlier ones have too few rows before them


class Split(NamedTuple):
    """Two masks over the rows."""

    train: Array
    test: Array


class Folds(NamedTuple):
    """Each row's fold, and a split for each fold that can be judged."""

    of_rows: Array
    splits: list[Split]

    @classmethod
    def of(cls, labels: Array, groups: Array | None = None, times: Array | None = None) -> Folds:
        """No split parts a group. With `times`, each tests later rows than it trains on, and the latest comes first."""
        if times is None:
            folds = deal_folds(labels) if groups is None else deal_groups(groups, labels)
            return cls(folds, [Split(folds != fold, folds == fold) for fold in np.unique(folds)])
        folds = folds_in_time(times)
        splits = [Split(folds < fold, folds == fold) for fold in np.unique(folds)[:0:-1][:_LATER_FOLDS]]
        return cls(folds, splits if groups is None else _with_new_groups(splits, groups, labels))


def _with_new_groups(splits: list[Split], groups: Array, labels: Array) -> list[Split]:
    """The groups of the later rows are not trained on. Where that leaves too little, only a share of them is tested."""
    turns = deal_groups(groups, labels) % max(len(splits), 2)
    parted = []
    for turn, (earlier, later) in enumerate(splits):
        for test in (later, later & (turns == turn)):
            train = earlier & ~np.isin(groups, groups[test])
            if 2 * train.sum() >= earlier.sum():
                break
        parted += [Split(train, test)] if train.any() and test.any() else []
    if not parted:
        raise ValueError("There are too few groups to hold out later ones. Give the groups or the times, not both.")
    return parted


def deal_folds(labels: Array) -> Array:
    """Each row's fold: shuffled with a fixed seed, and even within each class."""
    order = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    folds = np.empty(len(labels), np.intp)
    folds[order] = np.arange(len(labels)) % N_FOLDS
    return folds


def deal_groups(groups: Array, labels: Array) -> Array:
    """Each row's fold, which its whole group shares. Groups are numbered from 0; like ones go to different folds."""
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
    """Each row's fold, from the earliest to the latest. Equal times share one, and a missing time counts as early."""
    _, places, counts = np.unique(np.nan_to_num(times, nan=-np.inf), return_inverse=True, return_counts=True)
    folds = (counts.cumsum() - counts / 2) * N_FOLDS // len(times)
    return folds.astype(np.intp)[places]
