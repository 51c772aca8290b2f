"""Every estimator treats weights, copies and the order of rows by the same laws."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.ensemble import VotingClassifier

import tallybayes as tb
from tests.support.checks import assert_same
from tests.support.contract import cases, seeds


@cases()
@given(seed=seeds)
def test_weight_0_drops_a_row_and_weight_2_repeats_it(case, seed):
    X, y = case.data(seed)
    weights = np.random.default_rng(seed).integers(0, 2 if case.is_tuned else 3, len(y))
    rows = np.arange(len(y)).repeat(weights)
    assert_same(case.model().fit(X, y, sample_weight=weights), case.model().fit(X.iloc[rows], y[rows]), X)


@cases(lambda case: not case.has_plan and not {"min_count", "max_features"} & set(case.parameters))
@pytest.mark.parametrize("class_weight", [{"bee": 3.0, "cow": 0.5}, "balanced"])
def test_class_weight_is_a_weight_on_each_row(case, class_weight):
    from sklearn.utils.class_weight import compute_sample_weight

    X, y = case.data()
    weighted = case.model().fit(X, y, sample_weight=compute_sample_weight(class_weight, y))
    assert_same(case.model(class_weight=class_weight).fit(X, y), weighted, X)


@cases(lambda case: case.is_tuned)
@given(seed=seeds, scale=st.sampled_from([1e-7, 1 / 150, 0.3, 100.0, 1e9]))
def test_the_order_of_rows_their_copies_and_the_scale_of_weights_change_nothing(case, seed, scale):
    (X, y), rng = case.data(seed), np.random.default_rng(seed)
    new_X, weights = case.data(seed + 1)[0], rng.lognormal(size=len(y)) if seed % 2 else np.ones(len(y))
    model = case.model().fit(X, y, weights)
    for rows in (rng.permutation(len(y)), rng.permutation(3 * len(y)) % len(y)):
        assert_same(model, case.model().fit(X.iloc[rows], y[rows], weights[rows] * scale), new_X)


@pytest.mark.parametrize("name", [name for name in tb.ESTIMATORS if name != "TextNB"])
def test_a_class_of_weight_zero_keeps_its_place_in_an_ensemble(name):
    X, y = load_iris(return_X_y=True)
    voting = VotingClassifier([("only", getattr(tb, name)())], voting="soft").fit(X, y, sample_weight=1.0 * (y > 0))
    alone = getattr(tb, name)().fit(X[y > 0], y[y > 0])
    assert voting.estimators_[0].classes_.tolist() == [0, 1, 2]
    assert_allclose(voting.predict_proba(X)[:, 0], 0, atol=1e-100)
    assert (voting.predict(X[y > 0]) == alone.predict(X[y > 0])).mean() > 0.95
