"""Weights and copies of rows count for what they are, and do not mislead a plan."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import tallybayes as tb
from tests.support.checks import loss, prior_loss
from tests.support.datasets import loans, survey


def test_exposure_weights_do_not_spoil_the_ranking():
    (X, y), (new_X, new_y) = loans(4000), loans(4000, 1)
    amounts = 8000 * X["income"] ** 0.8
    plain, weighed = (tb.AutoNB().fit(X, y, weights).predict_proba(new_X)[:, 1] for weights in (None, amounts))
    assert roc_auc_score(new_y, weighed) > roc_auc_score(new_y, plain) - 0.015
    assert weighed.mean() == pytest.approx(new_y.mean(), abs=0.02)


@pytest.mark.parametrize("name", ["MixedNB", "SPODE", "AODE", "TAN", "KDB", "GroupedNB", "CorrelatedNB"])
def test_weights_that_are_shares_are_not_counts(name, tmp_path):
    (X, y), make = loans(600), getattr(tb, name)
    make().fit(X[:400], y[:400], np.full(400, 1 / 400)).save(tmp_path / "m")
    light = tb.load(tmp_path / "m").partial_fit(X[400:], y[400:], sample_weight=np.full(200, 1 / 400))
    plain = make().fit(X[:400], y[:400]).partial_fit(X[400:], y[400:])
    assert_allclose(light.predict_proba(X), plain.predict_proba(X), atol=1e-9)
    assert_allclose(light.class_count_, plain.class_count_ / 400)


def test_more_copies_of_the_rare_class_raise_its_risk():
    (X, y), (new_X, new_y) = loans(1500), loans(3000, 1)
    twice = np.r_[np.arange(len(y)), np.flatnonzero(y)]
    drawn = np.r_[np.arange(len(y)), np.random.default_rng(0).choice(np.flatnonzero(y), 1000)]
    plain, *others = (
        tb.AutoNB().fit(X.iloc[rows], y[rows]).predict_proba(new_X)[:, 1] for rows in (slice(None), twice, drawn)
    )
    assert 1.3 * plain.mean() < others[0].mean() < others[1].mean()
    assert min(roc_auc_score(new_y, risks) for risks in others) > roc_auc_score(new_y, plain) - 0.02


@pytest.mark.parametrize("table", [loans, survey])
def test_rows_copied_unevenly_are_no_evidence_for_each_other(table):
    (X, y), new = table(1500), table(4000, 1)
    rows = np.arange(len(y)).repeat(np.random.default_rng(0).integers(1, 6, len(y)))
    assert loss(tb.AutoNB().fit(X.iloc[rows], y[rows]), *new) < loss(tb.AutoNB().fit(X, y), *new) + 0.02


def test_a_table_of_frequencies_equals_its_rows():
    X, y = survey(3000)
    X = X.drop(columns="q5")
    table = X.assign(y=y).value_counts().reset_index()
    weighed, listed = tb.AutoNB().fit(table, "y", "count"), tb.AutoNB().fit(X, y)
    assert_allclose(weighed.predict_proba(X), listed.predict_proba(X), atol=1e-9)
    assert loss(weighed, X, y) < prior_loss(y, y) - 0.04


def test_a_lookup_table_is_learned_though_all_its_rows_repeat():
    rng = np.random.default_rng(0)
    shops = rng.integers(0, 60, 2000)
    X = pd.DataFrame(
        {"shop": np.char.add("s", shops.astype(str)), "town": (shops // 3).astype(str), "land": shops // 20}
    )
    y = rng.integers(0, 3, 60)[shops]
    assert loss(tb.AutoNB().fit(X, y), X, y) < 0.1


def test_one_heavy_row_does_not_decide_the_plan():
    (X, y), new = loans(2500), loans(4000, 1)
    model = tb.AutoNB().fit(X, y, np.where(np.arange(2500) == y.argmax(), 1e4, 1))
    assert loss(model, *new) < loss(tb.AutoNB().fit(X, y), *new) + 0.04


@pytest.mark.parametrize("n_values", [2, 8])
def test_round_frequencies_count_as_they_stand(n_values):
    rows = [(f"v{value}", y, 9000 if y == value % 2 else 1000) for value in range(n_values) for y in (0, 1)]
    frame = pd.DataFrame(rows, columns=["x", "y", "n"])
    model = tb.AutoNB().fit(frame, "y", sample_weight="n")
    assert model.predict_proba(frame[:1])[0, 0] == pytest.approx(0.9, abs=0.01)
