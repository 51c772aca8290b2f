"""A plan that is made on a sample still serves rare classes, and thousands of them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import tallybayes as tb


def test_a_few_positives_among_very_many_rows_are_found():
    X = np.random.default_rng(0).normal(size=(600_000, 2))
    y = np.arange(len(X)) % 60_000 == 77
    X[y, 0] += 12
    assert_array_equal(tb.AutoNB(max_order=1).fit(X, y).predict(X), y)


@pytest.mark.parametrize("cls", [tb.AutoNB, tb.TextNB])
def test_at_the_class_limit_each_class_in_the_sample_keeps_its_rows(cls):
    y = np.arange(30_000) % 10_000
    X = pd.DataFrame({"name": [f"w{label} n{row % 7} x{row % 11}" for row, label in enumerate(y)]})
    assert cls(columns={"name": "text"}).fit(X, y).score(X[:100], y[:100]) > 0.95


def test_many_classes_plan_on_some_and_predict_all():
    rng = np.random.default_rng(0)
    y = np.arange(12_000) % 1000
    X = pd.DataFrame({"tens": (y // 25).astype(str), "units": (y % 25).astype(str), "noise": rng.normal(size=len(y))})
    model = tb.AutoNB(max_order=1).fit(X, y)
    assert len(model._model.plan.offsets.classes) < 1000
    assert model.score(X[:1000], y[:1000]) > 0.99
