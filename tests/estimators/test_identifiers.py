"""Keys are ignored, and identifiers that repeat are tried as categories or text."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import tallybayes as tb
from tests.support.checks import loss
from tests.support.datasets import loans


def test_a_key_stays_a_key_in_copies():
    X, y = loans(300)
    X["code"] = [f"c{number}" for number in range(300)]
    assert tb.AutoNB().fit(pd.concat([X] * 3), np.tile(y, 3)).columns_["code"] == "ignore"


def test_identifiers_that_are_numbers_are_tried_as_categories():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"lecturer": rng.integers(0, 300, 9000), "hour": rng.normal(size=9000)})
    y = rng.random(9000) < expit(rng.normal(size=300)[X["lecturer"]])
    losses = [
        loss(tb.AutoNB(columns=kinds).fit(X[:6000], y[:6000]), X[6000:], y[6000:])
        for kinds in (None, {"lecturer": "categorical"}, {"lecturer": "binned"})
    ]
    assert losses[0] < losses[1] + 0.01 < losses[2] - 0.015


def test_names_that_repeat_are_tried_as_text():
    rng = np.random.default_rng(0)
    trades = rng.integers(0, 4, 3000)
    names = np.array(
        [f"{['cafe', 'garage', 'chemist', 'hotel'][trade]} n{number}" for number, trade in enumerate(trades)]
    )
    shops = np.minimum(rng.zipf(1.25, 6000), 3000 - rng.integers(0, 1000, 6000)) - 1
    X, y = pd.DataFrame({"merchant": names[shops], "amount": rng.lognormal(size=6000)}), trades[shops]
    model = tb.AutoNB().fit(X[:3000], y[:3000])
    assert model.columns_["merchant"] == "categorical"
    assert model.score(X[3000:], y[3000:]) > 0.99
    with pytest.raises(ValueError, match="kind 'categorical'"):
        tb.to_sql(model, "data", "duckdb")
    assert tb.to_sql(tb.AutoNB(columns={"merchant": "categorical"}).fit(X, y), "data", "duckdb")


def test_a_serial_number_stays_a_key_once_most_rows_are_left_out_but_a_sorted_amount_is_none():
    rng = np.random.default_rng(0)
    serial, amount = np.flatnonzero(rng.random(5000) < 0.15) + 7000, np.sort(rng.choice(10**6, 800, replace=False))
    kinds = tb.MixedNB().fit({"claim": serial[:700], "paid": amount[:700]}, np.arange(700) % 2).columns_
    assert kinds == {"claim": "ignore", "paid": "gaussian"}


def test_codes_are_not_summed():
    a, b = np.random.default_rng(0).integers(0, 1000, (2, 2000))

    def is_summed(name):
        features = tb.AutoNB().fit({"Age": a, name: b}, a > b)._model.plan.likelihoods[0].features
        return any(hasattr(feature, "projection") for feature in features)

    assert (is_summed("Tenure"), is_summed("RepNumber")) == (True, False)
