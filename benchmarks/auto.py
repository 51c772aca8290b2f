"""AutoNB beside LightGBM, logistic regression and its own simpler forms, table by table."""

from functools import partial

import numpy as np
from sklearn.dummy import DummyClassifier

import tallybayes as tb
from benchmarks.measure import header, row
from benchmarks.peers import LightGBM, logistic_regression
from benchmarks.protocol import cross_validate, tables

MODELS = {"AutoNB": tb.AutoNB, "LightGBM": LightGBM, "Logistic": logistic_regression}


def scores(result, digits=1):
    error, loss, auc = result[:3]
    return f"{error:.{digits}%} / {loss:.3f} / {auc:.3f}"


def times(ours, theirs):
    return f"{ours[3]:.2f} / {theirs[3]:.2f}", f"{1e3 * ours[4]:.0f} / {1e3 * theirs[4]:.0f}"


def overall(results):
    """Means of the scores and sums of the times, over the first axis."""
    return np.concatenate([np.mean(results, axis=0)[..., :3], np.sum(results, axis=0)[..., 3:]], axis=-1)


def behind_simpler(loss, X, y, n_folds=None):
    """The default's log loss above the better of `max_order=1` and `max_order=2`."""
    return loss - min(cross_validate(partial(tb.AutoNB, max_order=order), X, y, n_folds).log_loss for order in (1, 2))


def above_prior_when_shuffled(X, y):
    shuffled = np.random.default_rng(0).permutation(y)
    ours, prior = (cross_validate(model, X, shuffled).log_loss for model in (tb.AutoNB, DummyClassifier))
    return ours - prior


def warmed_up(every):
    every = list(every)
    for _, X, y in every:
        cross_validate(tb.AutoNB, X, y, 1)
    return every


def run(data):
    header("Table", *MODELS, "Fit, s", "Predict, ms", "Simpler", "Shuffled")
    results, excesses = [], []

    def show(name, found, excess, digits):
        row(name, *(scores(each, digits) for each in found), *times(*found[:2]), *(f"{gap:+.3f}" for gap in excess))

    for name, X, y in warmed_up(tables(data)):
        results.append([cross_validate(model, X, y) for model in MODELS.values()])
        excesses.append((behind_simpler(results[-1][0].log_loss, X, y), above_prior_when_shuffled(X, y)))
        show(name, results[-1], excesses[-1], 1)
    show("All", overall(results), np.max(excesses, axis=0), 2)
