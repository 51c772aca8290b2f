"""Costs choose the cheapest action, on a model that is small enough to work out by hand."""

import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import brier_score_loss

import tallybayes as tb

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


def test_an_explanation_by_hand():
    explanation = MODEL.explain({"x": "mid"}).filter(pl.col("class") == "fraud")
    assert explanation["term", "value"].rows() == [("(intercept)", None), ("x", "mid")]
    assert_allclose(explanation["score"], np.log([13 / 27, 3 / 13 / (7 / 27)]) / 2)
