"""BoostedNB equals plain SAMME, and does no harm where boosting cannot help."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss
from sklearn.naive_bayes import CategoricalNB

import tallybayes as tb
from tests.support.datasets import corner_problem


def test_member_weights_equal_plain_samme():
    X, y = corner_problem(600)
    model = tb.BoostedNB(tb.CategoricalNB()).fit(X, y)
    weights, expected = np.ones(len(y)), []
    for _ in range(model.n_estimators_):
        is_wrong = CategoricalNB().fit(X, y, sample_weight=weights).predict(X) != y
        error = np.average(is_wrong, weights=weights)
        expected.append(np.log((1 - error) / error) + np.log(2) if error else 1)
        weights = weights * np.exp(expected[-1] * is_wrong)
        weights *= len(y) / weights.sum()
    assert len(expected) > 2
    assert_allclose(model.estimator_weights_, expected)


@pytest.mark.parametrize("base", [None, tb.GaussianNB()])
def test_boosting_helps_and_its_probabilities_are_usable(base, tmp_path):
    (X, y), (new_X, new_y) = corner_problem(1500), corner_problem(1500, 1)
    model, alone = tb.BoostedNB(base).fit(X, y), (base or tb.MixedNB()).fit(X, y)
    assert model.score(new_X, new_y) > alone.score(new_X, new_y) + 0.1
    assert log_loss(new_y, model.predict_proba(new_X)) < log_loss(new_y, alone.predict_proba(new_X)) / 1.5
    model.save(tmp_path / "m")
    assert_allclose(tb.load(tmp_path / "m").predict_proba(new_X), model.predict_proba(new_X))


def test_under_label_noise_it_predicts_as_its_base_model():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 2000)
    X, noisy = rng.normal(y[:, None], 1, (2000, 6)), y ^ (rng.random(2000) < 0.25)
    model = tb.BoostedNB(tb.GaussianNB()).fit(X, noisy)
    assert (model.predict(X) == tb.GaussianNB().fit(X, noisy).predict(X)).all()
    assert not hasattr(model, "partial_fit")


def test_a_base_model_that_is_right_is_left_as_it_is():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 2000)
    X = rng.normal(y[:, None], 1, (2000, 6))
    model = tb.BoostedNB(tb.GaussianNB()).fit(X, y)
    assert_allclose(model.predict_proba(X), tb.GaussianNB().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("n_rows", [20, 400])
def test_an_overconfident_base_model_is_tempered_and_keeps_its_labels(n_rows, tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 2000)
    X = np.tile(rng.normal(y)[:, None], 20)
    model, alone = (new.fit(X[:n_rows], y[:n_rows]) for new in (tb.BoostedNB(tb.GaussianNB()), tb.GaussianNB()))
    assert model.n_estimators_ == 1
    assert (model.predict(X) == alone.predict(X)).all()
    assert log_loss(y, model.predict_proba(X)) < 0.75 < log_loss(y, alone.predict_proba(X))
    model.save(tmp_path / "m")
    assert_allclose(tb.load(tmp_path / "m").predict_proba(X), model.predict_proba(X))
