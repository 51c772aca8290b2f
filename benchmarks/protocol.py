"""How accuracy on tables is measured."""

import time
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold


class Result(NamedTuple):
    error: float
    log_loss: float
    auc: float
    fit: float
    predict: float


def tables(data, folder="tabular"):
    for path in sorted((data / folder).glob("*.parquet")):
        X = pd.read_parquet(path)
        yield path.stem, X, X.pop("class").to_numpy(str)


def folds(X, n_folds=None):
    """Of five shuffled folds. By default all, or the first alone above 9,000 rows."""
    return list(KFold(5, shuffle=True, random_state=0).split(X))[: n_folds or (1 if len(X) > 9000 else 5)]


def auc(y, probabilities, classes):
    """Each class against the rest, weighted by its rows."""
    members = y[:, None] == classes
    varies = np.flatnonzero(members.any(axis=0) & ~members.all(axis=0))
    return roc_auc_score(members[:, varies], probabilities[:, varies], average="weighted")


def cross_validate(make_model, X, y, n_folds=None):
    """Times are sums over the folds."""
    results = []
    for train, test in folds(X, n_folds):
        X_train, X_test, model = X.iloc[train], X.iloc[test], make_model()
        start = time.perf_counter()
        model.fit(X_train, y[train])
        fitted = time.perf_counter()
        probabilities = model.predict_proba(X_test)
        done = time.perf_counter()
        classes = np.asarray(model.classes_)
        given = (probabilities * (classes == y[test, None])).sum(axis=1)
        error = np.mean(classes[probabilities.argmax(axis=1)] != y[test])
        loss = -np.log(np.maximum(given, 1e-15)).mean()
        results.append((error, loss, auc(y[test], probabilities, classes), fitted - start, done - fitted))
    results = np.array(results)
    return Result(*results[:, :3].mean(axis=0), *results[:, 3:].sum(axis=0))
