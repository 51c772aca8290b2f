"""Cross-validation: each row's probabilities from a model that has seen neither it nor its copies."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from tallybayes.base.arrays import Array
from tallybayes.base.interface import watch
from tallybayes.estimators.auto import AutoNB
from tallybayes.estimators.base import Classifier
from tallybayes.models.batches import row_identity
from tallybayes.schema.kinds import IGNORED_AS_GROUPS
from tallybayes.schema.schema import Schema
from tallybayes.scoring.metrics import RANKING_MEASURES, Metrics
from tallybayes.sources.labelled import LabelledSource
from tallybayes.tables.copies import copy_groups, expand_frequencies
from tallybayes.tables.folds import N_FOLDS, Folds, Split, group_numbers, time_numbers
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name


class FoldRules(NamedTuple):
    """The columns that folds must respect: a `group` stays in one fold, and a `time` puts tested rows later.

    `kinds` are the user's kinds of columns, with the groups marked so that no model takes them for a feature.
    """

    group: Name | None = None
    time: Name | None = None
    kinds: Mapping[Name, str] = {}

    @classmethod
    def of(cls, rows: LabelledSource, group: Any, time: Any) -> FoldRules:
        """Check the user's names for the two columns, and spell them as the rows do."""
        group, time = rows.holdout_column("group", group), rows.holdout_column("time", time)
        return cls(group, time, rows.kinds if group is None else {**rows.kinds, group: IGNORED_AS_GROUPS})

    def read_columns(self, data: Labelled) -> tuple[Array | None, Array | None]:
        """Return each row's group and time as numbers, or None for a column that is not named. Refuse a useless one."""
        if self.group is None and self.time is None:
            return None, None
        table = AutoNB(group=self.group, time=self.time, columns=self.kinds)._schema(data).align(data.table)
        groups, times = group_numbers(table, self.group), time_numbers(table, self.time)
        for name, numbers in ((self.group, groups), (self.time, times)):
            if name is not None and numbers is None:
                raise ValueError(
                    f"All rows have the same {name!r}, so none can be held out by it. Name another column."
                )
        return groups, times

    def pass_to(self, estimator: Classifier) -> Classifier:
        """Set an estimator's own search, if it has one, to hold out rows by these columns too, and return it."""
        given = {"group": self.group, "time": self.time}
        keys = {key: given.get(key.rpartition("__")[2]) for key in estimator.get_params()}
        return estimator.set_params(**{key: name for key, name in keys.items() if name is not None})


class Validation(NamedTuple):
    """The splits of a table. Rows with the same number in `groups` stay together, and `manner` says how in words."""

    splits: list[Split]
    groups: Array
    manner: str

    @classmethod
    def of(cls, data: Labelled, schema: Schema, rules: FoldRules) -> Validation:
        """Deal rows into folds. Without groups, copies stay together: rows that agree in the schema's used columns."""
        if len(data.labels) < N_FOLDS:
            raise ValueError(f"It takes at least {N_FOLDS} rows to hold some out.")
        groups, times = rules.read_columns(data)
        is_by_time_alone = groups is None and times is not None
        if groups is None:
            copies = copy_groups(data.with_view(schema.align), row_identity(schema))
            groups = copies if copies.max() + 1 >= N_FOLDS else np.arange(len(copies))
        splits = Folds.of(data.labels, None if is_by_time_alone else groups, times).splits
        manner = "" if rules.group is None else f", each {rules.group} whole"
        return cls(splits, groups, manner if rules.time is None else f"{manner}, latest by {rules.time}")


def rows_to_hold_out(data: Labelled, schema: Schema) -> Labelled:
    """Expand a table of frequencies into the rows that it stands for, and return any other table as it is.

    To hold out a whole line of frequencies would leave only the other labels of its cell to learn from.
    """
    aligned = data.with_view(schema.align)
    return data if (rows := expand_frequencies(aligned, row_identity(schema))) is aligned else rows


def out_of_fold(estimator: Classifier, data: Labelled, splits: Sequence[Split], **extras: Any) -> Array:
    """Return each tested row's out-of-fold probabilities, and NaN for other rows. `extras` go to each `fit`."""
    probabilities = np.full((len(data.labels), len(data.classes)), np.nan)

    def fit(rows: Array) -> Classifier:
        part = data.take(np.flatnonzero(rows))
        return clone(estimator).fit(part.table, data.classes[part.labels], part.given_weights, **extras)

    # Where no plan depends on the rows, each fold is tallied once, and a model is all the tallies but one.
    is_additive = estimator._has_fixed_plan and not extras and np.all(sum(split.test for split in splits) == 1)
    shards = [fit(split.test) for split in splits] if is_additive else []
    for fold, split in enumerate(watch(splits, "Scoring on held-out rows", len(splits))):
        model = reduce(type(estimator).merge, shards[:fold] + shards[fold + 1 :]) if shards else fit(split.train)
        test, classes = np.flatnonzero(split.test), np.searchsorted(data.classes, model.classes_)
        probabilities[test] = 0  # for a class that the other folds lack
        probabilities[np.ix_(test, classes)] = model.predict_proba(data.table.take(test))
    return probabilities


def summarise(data: Labelled, probabilities: Array, splits: Sequence[Split], positive: int | None) -> dict[str, Any]:
    """Return the scores of some probabilities, over the rows that the `splits` test."""
    metrics, rows = Metrics(data.classes.tolist(), positive=positive), np.any([split.test for split in splits], axis=0)
    weights = None if data.given_weights is None else data.given_weights[rows]
    metrics.add(data.labels[rows], probabilities[rows], weights)
    return metrics.summary()


def summarise_baseline(data: Labelled, splits: Sequence[Split], positive: int | None) -> dict[str, Any]:
    """Return the scores of the baseline, which predicts the class frequencies of each split's training rows."""
    probabilities = np.full((len(data.labels), len(data.classes)), np.nan)
    for train, test in splits:
        counts = np.bincount(data.labels[train], data.weights[train], len(data.classes))
        probabilities[test] = counts / counts.sum()
    return reset_to_chance(summarise(data, probabilities, splits, positive))


def reset_to_chance(summary: dict[str, Any]) -> dict[str, Any]:
    """Replace a summary's ranking measures with those of chance, which gives all rows the same probabilities."""
    rate = np.mean([part["rate"] for part in summary["gains"]] or [0]).item()
    chance = {"auc": 0.5, "average_precision": rate, "ks": 0.0}
    return summary | {key: None if summary[key] is None else chance[key] for key in chance} | {"intervals": {}}


def headline_scores(summary: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the scores that `train` and `compare` report from a summary."""
    return {key: summary[key] for key in ("accuracy", "log_loss", *RANKING_MEASURES, "intervals")}
