"""Cross-validation: each row's probabilities from a model that has not seen it."""

from functools import reduce
from typing import Any

import numpy as np
from sklearn.base import clone

from tallybayes.arrays import Array
from tallybayes.scoring.metrics import Metrics
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.sampling import N_FOLDS, deal_folds


def out_of_fold(estimator: Any, data: Labelled, n_folds: int = N_FOLDS) -> Array:
    """Each row's probabilities from a model that has not seen its fold; NaN past the first `n_folds`."""
    if len(data.labels) < N_FOLDS:
        raise ValueError(f"It takes at least {N_FOLDS} rows to hold some out.")
    folds, probabilities = deal_folds(data.labels), np.full((len(data.labels), len(data.classes)), np.nan)

    def fit(rows: Array) -> Any:
        part = data.take(np.flatnonzero(rows))
        return clone(estimator).fit(part.table, data.classes[part.labels], part.given_weights)

    # Where no plan depends on the rows, each fold is tallied once, and a model is all the tallies but one.
    is_additive = n_folds > 1 and estimator._has_fixed_plan
    shards = [fit(folds == fold) for fold in range(N_FOLDS)] if is_additive else []
    for fold in range(n_folds):
        model = reduce(type(estimator).merge, shards[:fold] + shards[fold + 1 :]) if shards else fit(folds != fold)
        test = np.flatnonzero(folds == fold)
        probabilities[test] = 0
        probabilities[np.ix_(test, np.searchsorted(data.classes, model.classes_))] = model.predict_proba(
            data.table.take(test)
        )
    return probabilities


def baseline(data: Labelled) -> Array:
    """Out-of-fold class frequencies, whose best guess is the majority class."""
    folds, counts = deal_folds(data.labels), np.zeros((N_FOLDS, len(data.classes)))
    np.add.at(counts, (folds, data.labels), data.weights)
    others = counts.sum(axis=0) - counts
    return (others / others.sum(axis=1, keepdims=True))[folds]


def summarise(data: Labelled, probabilities: Array, rows: Array) -> dict[str, Any]:
    metrics = Metrics(data.classes.tolist())
    metrics.add(
        data.labels[rows], probabilities[rows], None if data.given_weights is None else data.given_weights[rows]
    )
    return metrics.summary()
