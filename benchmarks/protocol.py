"""How accuracy on tables is measured."""

import time
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold


class Result(NamedTuple):
    error: float
    log_loss: float
    fit: float
    predict: float


def tables(data):
    for path in sorted((data / "tabular").glob("*.parquet")):
        X = pd.read_parquet(path)
        yield path.stem, X, X.pop("class").to_numpy(str)


def cross_validate(make_model, X, y):
    """Five shuffled folds, or the first alone above 9,000 rows. Times are sums over the folds."""
    results = []
    for train, test in list(KFold(5, shuffle=True, random_state=0).split(X))[: 1 if len(X) > 9000 else 5]:
        X_train, X_test, model = X.iloc[train], X.iloc[test], make_model()
        start = time.perf_counter()
        model.fit(X_train, y[train])
        fitted = time.perf_counter()
        probabilities = model.predict_proba(X_test)
        done = time.perf_counter()
        classes = np.asarray(model.classes_)
        given = (probabilities * (classes == y[test, None])).sum(axis=1)
        error = np.mean(classes[probabilities.argmax(axis=1)] != y[test])
        results.append((error, -np.log(np.maximum(given, 1e-15)).mean(), fitted - start, done - fitted))
    results = np.array(results)
    return Result(*results[:, :2].mean(axis=0), *results[:, 2:].sum(axis=0))
