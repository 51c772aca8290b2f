"""Shapley values by column: their speed beside LightGBM's, their steadiness, and how near they come."""

import numpy as np
import polars as pl

import tallybayes as tb
from benchmarks.measure import header, milliseconds, once, race, row, versus
from benchmarks.peers import LightGBM
from benchmarks.protocol import folds, tables

TIMED = ["adult", "connect-4"]
OTHERS = ["bank-marketing", "credit-g", "letter", "spambase", "vehicle"]


def values(model, X):
    """Rows by columns by classes, centred."""
    scores = model.explain(X, by="column").filter(pl.col("term") != "(intercept)")["score"]
    scores = scores.to_numpy().reshape(len(X), -1, len(model.classes_))
    return scores - scores.mean(axis=2, keepdims=True)


def sampled_values(model, background, X, n_orders=200):
    """The same by Štrumbelj and Kononenko's sampling, from random orders of the columns and random training rows."""
    rng, n_columns = np.random.default_rng(0), X.shape[1]
    places = np.argsort(rng.random((len(X), n_orders, n_columns)))
    is_known = places[:, :, None, :] < np.arange(n_columns + 1)[:, None]
    own = X.iloc[np.arange(len(X)).repeat(n_orders * (n_columns + 1))].reset_index(drop=True)
    other = background.iloc[rng.integers(0, len(background), len(X) * n_orders).repeat(n_columns + 1)]
    scores = model.predict_log_proba(own.where(is_known.reshape(own.shape), other.reset_index(drop=True)))
    gains = np.diff((scores - scores.mean(axis=1, keepdims=True)).reshape(*is_known.shape[:3], -1), axis=2)
    return np.take_along_axis(gains, places[..., None], axis=2).mean(axis=1)


def top_three(found):
    return np.argsort(-np.abs(found).sum(axis=2))[:, :3]


def quality(model, X, y, new_X):
    found, rows = values(model, new_X[:1000]), np.random.default_rng(0).random(len(X)) < 0.9
    refitted = values(tb.AutoNB().fit(X[rows], y[rows]), new_X[:1000])
    steadiness = (top_three(found)[:, :, None] == top_three(refitted)[:, None]).any(axis=2).mean()
    nearness = np.corrcoef(found[:30].ravel(), sampled_values(model, X, new_X[:30]).ravel())[0, 1]
    measured, estimated = (model.importances(each).sort("term")["importance"].to_numpy() for each in (X[:10_000], None))
    ratios = (estimated / np.maximum(measured, 1e-9))[measured > 0.2 * measured.max()]
    return f"{steadiness:.0%}", f"{nearness:.3f}", f"{ratios.min():.2f} to {ratios.max():.2f}"


def timings(model, peer, X):
    first = once(lambda: model.explain(X, by="column"))
    calls = [lambda: model.explain(X, by="column"), lambda: peer.model.predict(peer.prepared(X), pred_contrib=True)]
    (one_row,) = race(lambda: model.explain(X[:1], by="column"))
    return versus(*race(*calls)), milliseconds(first), milliseconds(one_row)


def run(data):
    header(
        "Table",
        "Top three that stay",
        "Correlation with sampling",
        "Importances / measured",
        "explain",
        "First call",
        "One row",
    )
    for name, X, y in tables(data):
        if name in TIMED + OTHERS:
            ((train, test),) = folds(X, 1)
            tb.AutoNB().fit(X[:99], y[:99]).explain(X[:9], by="column")  # warm up
            model = tb.AutoNB().fit(X.iloc[train], y[train])
            times = timings(model, LightGBM().fit(X.iloc[train], y[train]), X.iloc[test]) if name in TIMED else [""] * 3
            row(name, *quality(model, X.iloc[train], y[train], X.iloc[test]), *times)
