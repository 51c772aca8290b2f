"""AutoNB is not misled by rows that come in groups or in order of time."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import tallybayes as tb
from tallybayes.models.auto.holdout import Holdout
from tallybayes.tables.labelled import Labelled
from tests.support.checks import loss, prior_loss
from tests.support.datasets import flights, loans, visits


def test_new_patients(tmp_path):
    (X, y, patients), (new_X, new_y, _) = visits(400), visits(1500, 1)
    tb.AutoNB(group="patient").fit(X.assign(patient=patients), y).save(tmp_path / "m")
    model = tb.load(tmp_path / "m")
    assert loss(model, new_X, new_y) < prior_loss(y, new_y) - 0.015
    assert (model.columns_["patient"], model.partial_fit(X, y).class_count_.sum()) == ("ignore", 2 * len(y))
    assert loss(tb.AutoNB().fit(X, y), new_X, new_y) < prior_loss(y, new_y) + 0.02


@pytest.mark.parametrize("time", [None, "when"])
def test_a_date_past_the_training_span_says_nothing(time):
    X, y, is_early = flights()
    model, without = tb.AutoNB(time=time), tb.AutoNB(columns={"when": "ignore"})
    losses = [loss(each.fit(X[is_early], y[is_early]), X[~is_early], y[~is_early]) for each in (model, without)]
    assert losses[0] < losses[1] + 0.01
    terms = model.explain(X[-1:]).filter(pl.col("term").str.contains(r"when($| ×)"))
    assert not terms["score"].abs().sum()


def test_with_time_a_passing_fashion_gets_no_weight():
    rng = np.random.default_rng(0)
    year, shop = rng.integers(0, 10, 6000), rng.integers(0, 100, 6000)
    X = pd.DataFrame({"year": year, "shop": shop.astype(str), "price": rng.normal(size=6000)})
    y = rng.random(6000) < expit(X["price"].to_numpy() + 2 * rng.normal(size=(10, 100))[year, shop])
    old, new = year < 9, year == 9
    model = tb.AutoNB(time="year", columns={"year": "ignore"}).fit(X[old], y[old])
    unaware = tb.AutoNB(columns={"year": "ignore"}).fit(X[old], y[old])
    assert loss(model, X[new].drop(columns="year"), y[new]) < loss(unaware, X[new], y[new]) - 0.005


@pytest.mark.parametrize("parameter", ["group", "time"])
def test_a_first_batch_may_have_one_group_or_time(parameter):
    X, y = loans(300)
    model = tb.AutoNB(**{parameter: "one"}).fit(X.assign(one=1), y)
    assert loss(model, X.assign(one=2), y) < prior_loss(y, y) - 0.02


def test_design_effects_are_large_only_where_feature_and_label_stay_within_a_group():
    rng, groups = np.random.default_rng(0), np.arange(6000) // 6
    steady, varying = rng.integers(0, 3, 1000)[groups], rng.integers(0, 3, 6000)
    for labels, expected in [(rng.integers(0, 2, 1000)[groups], [6, 1]), (rng.integers(0, 2, 6000), [1, 1])]:
        holdout = Holdout.of(Labelled.of(steady[:, None], labels, None, None), groups)
        assert_allclose(holdout.design_effects(np.array([steady, varying]), labels), expected, atol=0.2)


def test_one_large_group_does_not_move_the_offsets():
    rng = np.random.default_rng(0)
    site = np.maximum(rng.integers(-30, 31, 6000), 0)
    X = pd.DataFrame({"site": site, "dose": rng.normal(size=6000)})
    y = rng.random(6000) < expit(X["dose"].to_numpy() - 2.5 * (site == 0))
    assert tb.AutoNB(group="site").fit(X, y).predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.04)
