"""Ranking measures equal scikit-learn's, and their intervals hold the truth."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import binomtest, ks_2samp
from sklearn import metrics

import tallybayes as tb
from tallybayes.scoring.metrics import Metrics


def summary(y, p, weights=None, n_batches=1):
    total = Metrics([0, 1], positive=1)
    for rows in np.array_split(np.arange(len(y)), n_batches):
        part = Metrics([0, 1], positive=1)
        part.add(y[rows], np.c_[1 - p, p][rows], None if weights is None else weights[rows])
        total += part
    return total, total.summary()


def scored(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    p = expit(rng.normal(-2, 1, n_rows))
    return (rng.random(n_rows) < p) * 1, p


@given(seed=st.integers(0, 10_000), digits=st.sampled_from([1, 2, 12]), n_batches=st.integers(1, 4))
def test_measures_equal_scikit_learns(seed, digits, n_batches):
    y, p = scored(500, seed)
    p, weights = p.round(digits), np.random.default_rng(seed).lognormal(size=500) if seed % 2 else None
    _, found = summary(y, p, weights, n_batches)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, p, sample_weight=weights))
    assert found["average_precision"] == pytest.approx(metrics.average_precision_score(y, p, sample_weight=weights))
    false, true, _ = metrics.roc_curve(y, p, sample_weight=weights)
    assert found["ks"] == pytest.approx(np.abs(true - false).max())
    assert found["gains"][-1]["gain"] == pytest.approx(1)


def test_many_rows_take_flat_memory_and_lose_little(monkeypatch):
    monkeypatch.setattr("tallybayes.scoring.ranking._HELD_SCORES", 2**15)
    y, p = scored(400_000)
    p[::3] = 0.1
    total, found = summary(y, p, n_batches=50)
    assert len(total.ranking.curve(1).scores) <= 2**15
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, p), abs=2e-5)
    assert found["average_precision"] == pytest.approx(metrics.average_precision_score(y, p), abs=5e-4)
    assert found["ks"] == pytest.approx(ks_2samp(p[y == 1], p[y == 0]).statistic, abs=1e-3)


def test_intervals_hold_the_truth_about_19_times_in_20():
    truth, samples = summary(*scored(300_000, 999))[1], [summary(*scored(800, seed))[1] for seed in range(200)]
    for key in ("auc", "average_precision", "ks"):
        assert np.mean([each["intervals"][key][0] < truth[key] < each["intervals"][key][1] for each in samples]) > 0.88


def test_a_perfect_ranking_of_few_rows_still_has_an_interval():
    y = np.array([0] * 30 + [1] * 10)
    wilson = binomtest(10, 10).proportion_ci(method="wilson")
    for key in ("auc", "average_precision", "ks"):
        assert_allclose(summary(y, 0.1 + 0.8 * y)[1]["intervals"][key], wilson, atol=1e-4)


def test_gains_by_decile():
    y, p = scored(1000)
    hits = y[np.argsort(-p)].reshape(10, 100).sum(axis=1)
    gains = pl.DataFrame(summary(y, p)[1]["gains"])
    assert_allclose(gains["positives", "lift", "gain"], np.c_[hits, hits / 100 / y.mean(), hits.cumsum() / y.sum()])
    assert_allclose(pl.DataFrame(summary(y, 0 * p)[1]["gains"])["lift"], 1)


def test_many_classes_get_one_against_rest_and_the_top_three():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 6, 900)
    X = rng.normal(size=(900, 3)) + rng.normal(size=(6, 3))[y]
    model = tb.GaussianNB().fit(X, y)
    p, found, one = model.predict_proba(X), tb.evaluate(model, X, y), tb.evaluate(model, X, y, positive="4")
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, p, multi_class="ovr"))
    assert found["top_3_accuracy"] == pytest.approx(metrics.top_k_accuracy_score(y, p, k=3))
    assert (found["positive"], found["ks"], found["gains"]) == (None, None, [])
    assert one["average_precision"] == pytest.approx(metrics.average_precision_score(y == 4, p[:, 4]))
    with pytest.raises(ValueError, match="positive="):
        tb.predict(model, X, top=3)
