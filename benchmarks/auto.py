"""AutoNB beside LightGBM and logistic regression, table by table."""

import numpy as np
from sklearn.dummy import DummyClassifier

import tallybayes as tb
from benchmarks.measure import header, row
from benchmarks.peers import LightGBM, logistic_regression
from benchmarks.protocol import cross_validate, tables

MODELS = {"AutoNB": tb.AutoNB, "LightGBM": LightGBM, "Logistic": logistic_regression, "MixedNB": tb.MixedNB}


def show(name, results, shuffled):
    """`results` is models by the fields of a Result."""
    scores = [
        f"{error:.2%} / {loss:.3f}" if name == "All" else f"{error:.1%} / {loss:.3f}" for error, loss, *_ in results
    ]
    fit, predict = results[:2, 2], 1e3 * results[:2, 3]
    row(name, *scores, "{:.2f} / {:.2f}".format(*fit), "{:.0f} / {:.0f}".format(*predict), f"{shuffled:+.3f}")


def run(data):
    every = list(tables(data))
    for _, X, y in every:  # warm up
        tb.AutoNB().fit(X, y).predict_proba(X)
    header("Table", *MODELS, "Fit, s", "Predict, ms", "Shuffled")
    results, excesses = [], []
    for name, X, y in every:
        results.append(np.array([cross_validate(model, X, y) for model in MODELS.values()]))
        shuffled = np.random.default_rng(0).permutation(y)
        ours, prior = (cross_validate(model, X, shuffled).log_loss for model in (tb.AutoNB, DummyClassifier))
        excesses.append(ours - prior)
        show(name, results[-1], excesses[-1])
    show("All", np.hstack([np.mean(results, axis=0)[:, :2], np.sum(results, axis=0)[:, 2:]]), max(excesses))
