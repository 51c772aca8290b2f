"""Costs, calibration, importances and the Bayes error."""

import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.base import clone
from sklearn.metrics import brier_score_loss

import tallybayes as tb
from tallybayes.tables.folds import Folds, deal_folds
from tallybayes.tables.labelled import Labelled
from tallybayes.workflows.cross_validation import out_of_fold

# P(fraud) is 0.05, 0.3 and 0.9 for the three values.
X = {"x": ["low"] * 20 + ["mid"] * 10 + ["high"] * 10}
Y = ["fraud"] + ["ok"] * 19 + ["fraud"] * 3 + ["ok"] * 7 + ["fraud"] * 9 + ["ok"]
MODEL = tb.CategoricalNB(alpha=0).fit(X, Y)
QUERIES = {"x": ["low", "mid", "high"]}
COSTS = {"ok": {"review": 1, "ok": 0, "fraud": 4}, "fraud": {"fraud": 0, "ok": 10, "review": 1}}


def test_the_cheapest_action_is_chosen_and_may_abstain():
    expected = MODEL.expected_cost(QUERIES, COSTS)
    assert expected.columns == ["fraud", "ok", "review"]
    assert_allclose(expected, [[3.8, 0.5, 1], [2.8, 3, 1], [0.4, 9, 1]])
    assert MODEL.decide(QUERIES, COSTS).tolist() == ["ok", "review", "fraud"]


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ({"ok": COSTS["ok"]}, "lacks the true class 'fraud'"),
        (COSTS | {"theft": COSTS["ok"]}, "has the true class 'theft'"),
        (COSTS | {"Fraud": COSTS["ok"]}, "name one class twice"),
        (COSTS | {"ok": {"ok": 0, "fraud": 1}}, "lacks the action 'review' for the true class 'ok'"),
        (COSTS | {"ok": COSTS["ok"] | {"ok": np.nan}}, "not a finite number"),
        ([[0, 1], [1, 0]], "keyed by label"),
    ],
)
def test_bad_costs_are_named(costs, message):
    with pytest.raises(ValueError, match=message):
        MODEL.decide(QUERIES, costs)


def test_costs_and_calibration_on_the_command_line(cli):
    MODEL.save("m.tb")
    pl.DataFrame(X | {"y": Y}).write_csv("t.csv")
    Path("costs.csv").write_text(",review,ok,fraud\nok,1,0,4\nfraud,1,10,0\n")
    predicted = pl.read_csv(io.StringIO(cli("predict", "m.tb", "t.csv", "--costs", "costs.csv")))
    assert predicted["prediction", "decision", "expected_cost"].row(25) == ("ok", "review", pytest.approx(1))
    scores = json.loads(cli("evaluate", "m.tb", "t.csv", "--target", "y", "--costs", "costs.csv", "--json"))
    assert (scores["mean_cost"], scores["mean_cost_most_probable"]) == (24 / 40, 44 / 40)
    assert scores["brier_score"] == pytest.approx(brier_score_loss(np.array(Y) == "ok", predicted["p_ok"]))
    assert scores["calibration_error"] == pytest.approx(0)
    Path("costs.csv").write_text("true,ok\nok,0\n")
    assert "'fraud'" in cli("predict", "m.tb", "t.csv", "--costs", "costs.csv", fails=True)


def test_calibration_undoes_repeated_columns_and_a_shifted_prior():
    rng = np.random.default_rng(0)
    y, new_y = np.arange(20_000) % 2, 1 * (rng.random(20_000) < 0.1)
    X, new_X = (np.tile(rng.normal(labels)[:, None], 5) for labels in (y, new_y))
    model = tb.GaussianNB().fit(X, y)
    calibrated, x = model.calibrate(new_X, new_y), np.array([0, 1, 2.0])
    assert_allclose(calibrated.predict_proba(np.tile(x[:, None], 5))[:, 1], 1 / (1 + 9 * np.exp(0.5 - x)), atol=0.02)
    assert model.predict_proba([[2] * 5])[0, 1] > 0.99
    with pytest.raises(ValueError, match="differ in calibration"):
        model.merge(calibrated)
    with pytest.raises(ValueError, match="label 7 is not a class"):
        model.calibrate(X[:1], [7])


def test_an_explanation_by_hand():
    explanation = MODEL.explain({"x": "mid"}).filter(pl.col("class") == "fraud")
    assert explanation["term", "value"].rows() == [("(intercept)", None), ("x", "mid")]
    assert_allclose(explanation["score"], np.log([13 / 27, 3 / 13 / (7 / 27)]) / 2)


def test_the_top_word_is_the_telling_one_not_the_commonest():
    model = tb.TextNB("multinomial").fit(
        ["the the the prize", "the the the lunch", "the the the"] * 20, list("shh") * 20
    )
    assert model.importances()["term", "value", "class"].row(0) == ("text", "prize", "s")
    assert set(model.explain(["The PRIZE unknown"])["value"]) == {None, "the", "prize"}


@pytest.mark.parametrize("model", [tb.MixedNB(), tb.GaussianNB(), tb.AutoNB(), tb.AODE()])
def test_importances_follow_the_signal_whatever_the_unit(model):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 2000)
    columns = {"noise": rng.normal(0, 1e6, 2000), "weak": rng.normal(y) * 1e3, "strong": rng.normal(2 * y) / 1e3}
    assert model.fit(columns, y).importances()["term"][:2].to_list() == ["strong", "weak"]


def test_the_bayes_error_of_two_gaussians():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 20_000)
    interval = tb.bayes_error(np.c_[rng.normal(2 * y) / 1e4, rng.normal(0, 1e6, len(y))], y)
    assert interval.lower - 0.01 < norm.cdf(-1) < interval.upper + 0.01
    assert interval.upper - interval.lower < 0.08


@pytest.mark.parametrize(("n_classes", "noise"), [(2, 0), (2, 0.2), (4, 0.3)])
def test_the_bayes_error_of_a_mixed_table_with_label_noise(n_classes, noise):
    rng = np.random.default_rng(0)
    shift, x = rng.integers(0, n_classes, 4000), rng.normal(size=4000)
    y = np.where(rng.random(4000) < noise, rng.integers(0, n_classes, 4000), (shift + (x > 0)) % n_classes)
    interval = tb.bayes_error({"shift": shift.astype(str), "x": x, "label": y}, "label")
    assert interval.lower - 0.015 < noise * (1 - 1 / n_classes) < interval.upper + 0.015
    assert interval.upper - interval.lower < 0.08


def test_adding_the_other_folds_equals_a_refit():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 100)
    counts, model = rng.poisson(1 + y[:, None], (100, 4)), tb.MultinomialNB()
    test = deal_folds(y) == 2
    expected = clone(model).fit(counts[~test], y[~test]).predict_proba(counts[test])
    assert_allclose(out_of_fold(model, Labelled.of(counts, y, None, None), Folds.of(y).splits)[test], expected)
