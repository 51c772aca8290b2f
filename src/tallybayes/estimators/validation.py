"""Held-out scores."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from tallybayes.data.labelled import encode_labels
from tallybayes.data.sampling import N_FOLDS, deal_folds
from tallybayes.data.series import read_series
from tallybayes.fitted.evaluation import measure
from tallybayes.scoring.metrics import Metrics

_ENOUGH_FOR_ONE_FOLD = 5_000


def held_out(estimator: Any, frame: pl.DataFrame, target: str) -> tuple[Metrics, Metrics, str]:
    """The estimator's scores, those of the class frequencies alone, and the method in words."""
    if frame.height < N_FOLDS:
        raise ValueError(f"it takes at least {N_FOLDS} rows.")
    classes, labels = encode_labels(read_series(frame[target]))
    folds = deal_folds(labels)
    scores, baseline = Metrics(classes.tolist()), Metrics(classes.tolist())
    is_large = frame.height > _ENOUGH_FOR_ONE_FOLD
    for fold in range(1 if is_large else N_FOLDS):
        test = folds == fold
        measure(clone(estimator).fit(frame.filter(~test), target)._model, frame.filter(test), target, scores)
        shares = np.bincount(labels[~test], minlength=len(classes)) / np.count_nonzero(~test)
        baseline.add(labels[test], np.tile(shares, (int(test.sum()), 1)))
    return scores, baseline, "a fifth" if is_large else f"{N_FOLDS} folds"
