"""Cross-validation: each row's probabilities from a model that has seen neither it nor its copies."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from tallybayes.base.arrays import Array
from tallybayes.base.interface import watch
from tallybayes.estimators.auto import AutoNB
from tallybayes.models.batches import identity_of
from tallybayes.schema.schema import Schema
from tallybayes.scoring.metrics import RANKING_MEASURES, Metrics
from tallybayes.tables.copies import copy_groups, one_by_one
from tallybayes.tables.folds import N_FOLDS, Folds, Split, group_numbers, time_numbers
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name


class Validation(NamedTuple):
    """How a table is split. Rows with the same number in `groups` stay together, and `manner` says so in words."""

    splits: list[Split]
    groups: Array
    manner: str

    @classmethod
    def of(
        cls,
        data: Labelled,
        schema: Schema,
        group: Name | None = None,
        time: Name | None = None,
        kinds: Mapping[Name, str] | None = None,
    ) -> Validation:
        """Rows are copies if they agree in the columns that the schema uses."""
        if len(data.labels) < N_FOLDS:
            raise ValueError(f"It takes at least {N_FOLDS} rows to hold some out.")
        groups, times = groups_and_times(data, group, time, kinds)
        manner = f", each {group} whole"
        if groups is None:
            groups = copy_groups(data.viewed(schema.align), identity_of(schema))
            groups, manner = groups if groups.max() + 1 >= N_FOLDS else np.arange(len(groups)), ""
        splits = Folds.of(data.labels, None if group is None and time is not None else groups, times).splits
        return cls(splits, groups, manner if time is None else f"{manner}, latest by {time}")

    def first(self, n_splits: int) -> Validation:
        return self._replace(splits=self.splits[:n_splits])


def listed(data: Labelled, schema: Schema) -> Labelled:
    """The rows to deal into folds. A held-out line of frequencies would leave only the other labels of its cell."""
    aligned = data.viewed(schema.align)
    return data if (rows := one_by_one(aligned, identity_of(schema))) is aligned else rows


def groups_and_times(
    data: Labelled, group: Name | None, time: Name | None, kinds: Mapping[Name, str] | None
) -> tuple[Array | None, Array | None]:
    """Those columns as numbers, for any model. A column that cannot serve is refused."""
    if group is None and time is None:
        return None, None
    table = AutoNB(group=group, time=time, columns=kinds)._schema(data).align(data.table)
    groups, times = group_numbers(table, group), time_numbers(table, time)
    for name, numbers in ((group, groups), (time, times)):
        if name is not None and numbers is None:
            raise ValueError(f"All rows have the same {name!r}, so none can be held out by it. Name another column.")
    return groups, times


def out_of_fold(estimator: Any, data: Labelled, splits: Sequence[Split], **extras: Any) -> Array:
    """Each tested row's probabilities, and NaN for the others. `extras` are for each `fit`."""
    probabilities = np.full((len(data.labels), len(data.classes)), np.nan)

    def fit(rows: Array) -> Any:
        part = data.take(np.flatnonzero(rows))
        return clone(estimator).fit(part.table, data.classes[part.labels], part.given_weights, **extras)

    # Where no plan depends on the rows, each fold is tallied once, and a model is all the tallies but one.
    is_additive = estimator._has_fixed_plan and not extras and np.all(sum(split.test for split in splits) == 1)
    shards = [fit(split.test) for split in splits] if is_additive else []
    for fold, split in enumerate(watch(splits, "Scoring on held-out rows", len(splits))):
        model = reduce(type(estimator).merge, shards[:fold] + shards[fold + 1 :]) if shards else fit(split.train)
        test = np.flatnonzero(split.test)
        probabilities[test] = 0
        probabilities[np.ix_(test, np.searchsorted(data.classes, model.classes_))] = model.predict_proba(
            data.table.take(test)
        )
    return probabilities


def summarise(data: Labelled, probabilities: Array, splits: Sequence[Split], positive: int | None) -> dict[str, Any]:
    """Over the rows that these splits test."""
    metrics, rows = Metrics(data.classes.tolist(), positive=positive), np.any([split.test for split in splits], axis=0)
    metrics.add(
        data.labels[rows], probabilities[rows], None if data.given_weights is None else data.given_weights[rows]
    )
    return metrics.summary()


def summarise_baseline(data: Labelled, splits: Sequence[Split], positive: int | None) -> dict[str, Any]:
    """Likewise for the class frequencies, whose best guess is the majority class."""
    probabilities = np.full((len(data.labels), len(data.classes)), np.nan)
    for train, test in splits:
        counts = np.bincount(data.labels[train], data.weights[train], len(data.classes))
        probabilities[test] = counts / counts.sum()
    return at_chance(summarise(data, probabilities, splits, positive))


def at_chance(summary: dict[str, Any]) -> dict[str, Any]:
    """With the ranking measures of a guess that is the same for all rows, as the folds' priors nearly are."""
    rate = np.mean([part["rate"] for part in summary["gains"]] or [0]).item()
    chance = {"auc": 0.5, "average_precision": rate, "ks": 0.0}
    return summary | {key: None if summary[key] is None else chance[key] for key in chance} | {"intervals": {}}


def headline(summary: Mapping[str, Any]) -> dict[str, Any]:
    return {key: summary[key] for key in ("accuracy", "log_loss", *RANKING_MEASURES, "intervals")}
