"""These helpers check and measure the answers of fitted models."""

import numpy as np
import polars as pl
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.metrics import log_loss


def assert_same(left, right, X, other_X=None, tolerance=1e-9):
    assert_array_equal(left.classes_, right.classes_)
    assert_allclose(
        left.predict_proba(X), right.predict_proba(X if other_X is None else other_X), atol=tolerance, rtol=0
    )


def assert_sound(model, X):
    probabilities = model.predict_proba(X)
    assert np.isfinite(probabilities).all()
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_allclose(np.exp(model.predict_log_proba(X)), probabilities, atol=1e-12)
    assert_array_equal(model.predict(X), model.classes_[probabilities.argmax(axis=1)])


def explained_probabilities(model, X, by="term"):
    explanation = model.explain(X, by)
    assert explanation.columns == ["row", "term", "value", "class", "score"]
    centres = explanation.group_by("row", "term", "value").agg(pl.col("score").sum())["score"]
    assert_allclose(centres, 0, atol=1e-7)
    sums = explanation.group_by("row", "class").agg(pl.col("score").sum()).sort("row", "class")["score"]
    return softmax(sums.to_numpy().reshape(-1, len(model.classes_)), axis=1)


def loss(model, X, y):
    return log_loss(y, model.predict_proba(X), labels=model.classes_)


def prior_loss(train_y, y):
    return log_loss(y, np.full(len(y), train_y.mean()))
