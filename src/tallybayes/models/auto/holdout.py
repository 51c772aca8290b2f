"""Which rows the search counts, and on which it judges those counts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.models.auto.hyperparameters import HYPER
from tallybayes.tables.column import EVERY_ROW, Selection
from tallybayes.tables.folds import N_FOLDS, Folds, deal_folds
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.tuning_sample import cap_outlier_weights


class Holdout(NamedTuple):
    """Rows of the sample in `blocks`. Each block has counts of its own, and judges them on its own rows.

    To leave one out, there is one block, whose rows are both counted and judged. Otherwise a block is one fold to
    judge and the rows that may inform it, so a row of the sample is in several.
    """

    rows: Selection
    blocks: Array
    labels: Array
    counted: Array  # each row's weight in the counts
    judged: Array  # each row's weight in the loss
    left_out: float  # the counted weight of a typical row that is judged
    folds: Array  # the fold of each of the sample's own rows, for the terms that are not tables
    groups: Array | None = None  # the group of each of the sample's own rows

    @classmethod
    def of(cls, sample: Labelled, groups: Array | None = None, times: Array | None = None) -> Holdout:
        """Hold out single rows, or else whole folds of the numbered `groups`, or folds in the order of `times`."""
        labels, weights, capped = sample.labels, sample.weights, cap_outlier_weights(sample)
        if groups is None and times is None:
            return cls(EVERY_ROW, np.zeros(len(labels), np.int32), labels, weights, capped, 1.0, deal_folds(labels))
        folds, splits = Folds.of(labels, groups, times)
        splits = splits[: -(-N_FOLDS * HYPER.judged_rows // len(labels))]
        members = [np.flatnonzero(counted | judged) for counted, judged in splits]
        rows = np.concatenate(members)
        is_judged = np.concatenate([judged[some] for (_, judged), some in zip(splits, members, strict=True)])
        blocks = np.arange(len(splits), dtype=np.int32).repeat(list(map(len, members)))
        counted, judged = weights[rows] * ~is_judged, capped[rows] * is_judged
        return cls(rows, blocks, labels[rows], counted, judged, 0.0, folds, groups)

    def class_shares(self, weights: Array, prior: Array) -> Array:
        """Return each block's class shares, (n_blocks, n_classes), under the `counted` or the `judged` weights."""
        if self.rows is EVERY_ROW:
            return prior[None]
        counts = np.tile(HYPER.shrinkage * prior, (self.blocks[-1] + 1, 1))
        np.add.at(counts, (self.blocks, self.labels), weights)
        return counts / counts.sum(axis=1, keepdims=True)

    def design_effects(self, codes: Array, labels: Array) -> Array:
        """Return for each feature's `codes` on the sample how many rows tell as much as one independent row.

        This is Moulton's factor. It is large where both the feature and the label tend to stay within a group.
        """
        if self.groups is None or (sizes := np.bincount(self.groups)).max() == 1:
            return np.ones(len(codes))
        order = np.lexsort((np.random.default_rng(0).random(len(labels)), self.groups))
        is_pair = np.diff(self.groups[order]) == 0
        first, second = order[:-1][is_pair], order[1:][is_pair]

        def agreement(values: Array) -> float:
            """Return how much more than by chance two rows of a group have the same value, as in Cohen's kappa."""
            by_chance = ((np.bincount(values) / len(values)) ** 2).sum()
            return max(np.mean(values[first] == values[second]) - by_chance, 0) / max(1 - by_chance, 1e-9)

        size = min(sizes[self.groups].mean(), HYPER.max_group_rows)
        return 1 + (size - 1) * agreement(labels) * np.array(list(map(agreement, codes)))


def cross_validate[T](
    sample: Labelled, folds: Array, count: Callable[[Labelled], T], score: Callable[[Labelled, list[T]], Array]
) -> Array:
    """Tally each fold with `count`, and return the scores that `score` gives it from the other folds' tallies."""
    rows = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    parts = list(map(sample.take, rows))
    tallies = list(map(count, parts))
    scores = np.empty((len(folds), len(sample.classes)))
    for fold, part in enumerate(parts):
        scores[rows[fold]] = score(part, tallies[:fold] + tallies[fold + 1 :])
    return scores
