"""Drift shows how far new rows lie from the training rows."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import tallybayes as tb
from tallybayes.cli.app import run
from tests.support.datasets import loans


def by_column(model, X):
    return {row["column"]: row for row in tb.drift(model, X).to_dicts()}


def psi(old, new):
    return ((new - old) * np.log(new / old)).sum()


@pytest.mark.parametrize("name", ["AutoNB", "MixedNB", "TAN", "AODE", "BoostedNB", "ScorecardNB"])
def test_a_shifted_column_leads(name):
    (X, y), (new_X, _) = loans(4000), loans(4000, 1)
    model = getattr(tb, name)().fit(X, y)
    found = tb.drift(model, new_X.assign(debt=new_X["debt"] + 0.7))
    assert found["column"][0] == "debt"
    assert found["psi"][0] == pytest.approx(0.49, abs=0.15)  # the divergence of two normals, less what bins lose
    assert found["psi"][1] < 0.06


def test_categories_equal_the_formula_even_where_the_model_has_no_use_for_them():
    X, y = loans(3000)
    model, new_X = tb.AutoNB().fit(X, y), X.assign(purpose=X["purpose"].mask(X.index % 5 == 0, "a"))
    shares = (each["purpose"].value_counts(normalize=True) for each in (X, new_X))
    assert by_column(model, new_X)["purpose"]["psi"] == pytest.approx(psi(*shares))
    assert all(row["psi"] is not None for row in by_column(model, new_X).values())


def test_missing_and_unseen_shares_stand_beside_those_of_training(cli):
    X, y = loans(1000)
    X.loc[:99, "debt"], X.loc[:9, "purpose"] = np.nan, list("pqrstuvwxy")
    tb.AutoNB().fit(X[:500], y[:500]).partial_fit(X[500:], y[500:]).save("m.tb")
    X.loc[:399, "debt"], X.loc[:199, "purpose"], X.loc[950:, "purpose"] = np.nan, "new", None
    X.to_csv("new.csv", index=False)
    found = by_column("m.tb", X)
    assert [found["debt"][key] for key in ("missing", "training_missing", "unseen")] == pytest.approx([0.4, 0.1, 0])
    assert [found["purpose"][key] for key in ("missing", "unseen", "training_unseen")] == pytest.approx(
        [0.05, 0.2, 0.01]
    )
    assert json.loads(cli("drift", "m.tb", "new.csv", "--json")) == list(found.values())
    assert "40.0%" in cli("drift", "m.tb", "new.csv")


def test_texts_and_sparse_counts():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.zipf(1.5, 12) % 500) for _ in range(1200)]
    model = tb.TextNB().fit(texts[:600], np.arange(600) % 2)
    same, foreign = (tb.drift(model, each).row(0, named=True) for each in (texts[600:], ["bonjour à tous"] * 900))
    assert same["psi"] < 0.05 < 1 < foreign["psi"]
    assert (same["unseen"], foreign["unseen"]) == pytest.approx((same["training_unseen"], 1), abs=0.05)
    counts = rng.poisson(1, (2000, 3))
    model = tb.MultinomialNB().fit(counts, np.arange(2000) % 2)
    dense, listed = (tb.drift(model, form(counts * [1, 2, 1])) for form in (np.asarray, sparse.csr_array))
    assert dense["column"][0] == listed["column"][0] == "x1"
    assert dense["psi"].to_list() == pytest.approx(listed["psi"].to_list())


def test_predict_warns_of_a_column_that_matters_and_is_suddenly_empty_or_new(tmp_path, capsys):
    X, y = loans(2000)
    X["grade"] = np.where(y ^ (X.index % 4 == 0), "weak", "strong")
    model = tb.AutoNB().fit(X, y)
    with warnings.catch_warnings(action="error"):
        tb.predict(model, X.assign(age=np.nan))
        tb.predict(model, X[:1].assign(debt=np.nan))
    with pytest.warns(UserWarning, match="'grade' matters, and is mostly new"):
        tb.predict(model, X.assign(grade="B"))
    model.save(tmp_path / "m.tb")
    X.assign(debt=pd.NA).to_csv(tmp_path / "new.csv", index=False)
    assert not run(["predict", str(tmp_path / "m.tb"), str(tmp_path / "new.csv")])
    out, err = capsys.readouterr()
    assert len(out.splitlines()) == 2001
    assert err.startswith("warning: Column 'debt' matters, and is mostly empty: 100%")


@pytest.mark.parametrize("cls", [tb.AutoNB, tb.MixedNB])
def test_a_shift_shows_in_the_few_cells_that_are_not_zero(cls):
    rng = np.random.default_rng(0)
    old, new = rng.lognormal(size=(2, 8000)) * (rng.random((2, 8000)) < 0.05)
    model = cls().fit({"gain": old}, rng.random(8000) < 0.3)
    assert tb.drift(model, {"gain": new})["psi"][0] < 0.03 < tb.drift(model, {"gain": 100 * new})["psi"][0]
