"""ScorecardNB's bins, signs and points hold in Python, at the command line and in SQL."""

import json
from contextlib import closing
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import xlogy
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import tallybayes as tb
from tallybayes.models.scorecard.binning import BinLimits, _optimal_partition
from tests.support.datasets import loans
from tests.support.engines import assert_exports, connect, engines


@given(seed=st.integers(0, 10_000), sign=st.sampled_from([-1, 0, 1]))
def test_the_partition_is_the_best_of_all(seed, sign):
    counts = np.random.default_rng(seed).integers(1, 40, (8, 2)) * 1.0

    def gain(starts):
        bins = np.add.reduceat(counts, [0, *starts])
        rows = bins.sum(axis=1)
        is_allowed = rows.min() >= 45 and (not sign or (sign * np.diff(bins[:, 1] / rows) > 0).all())
        return xlogy(bins, bins / rows[:, None]).sum() - 0.5 * len(bins) if is_allowed else -np.inf

    best = max(gain(starts) for size in range(4) for starts in combinations(range(1, 8), size))
    assert gain(_optimal_partition(counts, BinLimits(4, 45), sign, 0.5).starts) == pytest.approx(best)


def messy_loans(n_rows, seed=0):
    (X, y), rng = loans(n_rows, seed), np.random.default_rng(seed + 100)
    X["income"] = (1000 * X["income"]).round()
    X.loc[rng.random(n_rows) < 0.03 + 0.2 * y, "income"] = -999
    X.loc[rng.random(n_rows) < 0.1 - 0.08 * y, "debt"] = np.nan
    X.loc[y & (rng.random(n_rows) < 0.3), "purpose"] = "Boat's"
    X.loc[:2, "purpose"] = ["x", "y", "z"]
    X["rooms"] = rng.integers(1, 4, n_rows) + (y & (rng.random(n_rows) < 0.5))
    return X, np.where(y, "bad", "good")


def looked_up(card, row):
    """As a person would, with the printed card."""
    total = 0
    for (name,), bins in card.group_by("column"):
        points, cell = dict(bins["bin", "points"].rows()), row[name]
        labels = [label for label in points if label.startswith("missing")] if pd.isna(cell) else []
        labels += [label for label in points if label == f"special: {cell:.0f}"] if name == "income" else []
        for label in points:
            if label[0] == "(" and not pd.isna(cell):
                low, high = map(float, label[1:-1].split(", "))
                labels += [label] * (low < cell <= high)
            labels += [label] * (str(cell) in label.split(", "))
        total += points[labels[0]]
    return total


@pytest.mark.parametrize("is_calibrated", [False, True])
def test_points_add_up_to_the_odds(is_calibrated):
    (X, y), new = messy_loans(3000), messy_loans(400, 1)
    model = tb.ScorecardNB(special_codes={"income": [-999]}).fit(X, y)
    model = model.calibrate(*new) if is_calibrated else model
    card, (bad, good) = model.scorecard(base_points=500, base_odds=20, pdo=40), model.predict_proba(X[3:60]).T
    assert_allclose([looked_up(card, row) for row in X[3:60].to_dict("records")], 500 + 40 * np.log2(good / bad / 20))


def test_the_card_has_a_handful_of_full_bins_with_their_usual_statistics():
    X, y = messy_loans(6000)
    model = tb.ScorecardNB(special_codes=[-999]).fit(X, y)
    card = model.scorecard()
    assert card.columns == ["column", "bin", "rows", "rate", "weight_of_evidence", "information_value", "points"]
    assert set(card.group_by("column").agg(pl.col("rows").sum())["rows"]) == {6000}
    ordinary = card.filter(~pl.col("bin").str.contains("missing|special|unseen"))
    assert ordinary["rows"].min() >= 300
    assert ordinary["column"].value_counts()["count"].max() <= 8
    assert card.filter(column="income", bin="special: -999")["rate"].item() == pytest.approx(
        (y[X["income"] == -999] == "bad").mean()
    )
    assert card.filter(column="debt", bin="missing")["rows"].item() == X["debt"].isna().sum()
    full = ordinary.filter(pl.col("rate").is_between(0.03, 0.9))
    bads, goods = (
        full["rows"] * full["rate"] / (y == "bad").sum(),
        full["rows"] * (1 - full["rate"]) / (y == "good").sum(),
    )
    assert_allclose(full["weight_of_evidence"], np.log(goods / bads), atol=0.07)
    assert_allclose(full["information_value"], (goods - bads) * full["weight_of_evidence"])


def test_it_ranks_about_as_well_as_the_true_model_and_counts_a_copy_once():
    (X, y), (new_X, new_y) = loans(5000), loans(8000, 1)
    logs = [each[["debt"]].assign(income=np.log(each["income"])) for each in (X, new_X)]
    best = roc_auc_score(new_y, LogisticRegression().fit(logs[0], y).predict_proba(logs[1])[:, 1])
    model = tb.ScorecardNB().fit(X.assign(again=X["debt"]), y)
    assert roc_auc_score(new_y, model.predict_proba(new_X.assign(again=new_X["debt"]))[:, 1]) > best - 0.02
    assert model.weights_.get("debt", 0) + model.weights_.get("again", 0) == pytest.approx(1, abs=0.2)


@pytest.mark.filterwarnings("ignore:The sign")
@given(seed=st.integers(0, 10_000), sign=st.sampled_from([-1, 1]))
def test_a_sign_holds_whatever_the_updates_say(seed, sign):
    X, y = loans(600, seed)
    model = tb.ScorecardNB(monotone={"debt": sign}, bins={"debt": [-1, -0.3, 0, 0.4, 1]} if seed % 2 else None).fit(
        X, y
    )
    grid = X.iloc[[0] * 60].assign(debt=np.linspace(-3, 3, 60))
    for labels in (y, ~y, np.abs(X["debt"]) > 1, X["debt"] < 0):
        assert (sign * np.diff(model.partial_fit(X, labels).predict_proba(grid)[:, 1]) > -1e-12).all()
    with pytest.raises(ValueError, match="two classes"):
        tb.ScorecardNB(monotone={"debt": 1}).fit(X, y * 1).partial_fit(X[:1], [2])


def test_given_bins_stay_and_only_the_cards_columns_are_needed():
    X, y = messy_loans(3000)
    bins = {"age": [0.5, -0.5], "purpose": [["a", "b"], ["Boat's"]], "debt": 3}
    model = tb.ScorecardNB(bins=bins, max_columns=3).fit(X.assign(note=[f"a b c {n} d" for n in range(3000)]), y)
    labels = dict(model.scorecard().group_by("column").agg("bin").rows())
    assert labels["age"] == ["(-inf, -0.5]", "(-0.5, 0.5]", "(0.5, inf)", "missing"]
    assert labels["purpose"] == ["a, b", "Boat's", "other", "missing or unseen"]
    assert len(labels) == 3
    assert model.columns_["note"].reason == "a scorecard reads no words"
    assert len(model.predict(X[list(labels)])) == 3000


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"monotone": {"Debt": 1}}, "Did you mean 'debt'"),
        ({"monotone": {"debt": "up"}}, "must be 1, -1 or 0"),
        ({"monotone": ["debt"]}, "dict by column"),
        ({"monotone": {"purpose": 1}}, "purpose"),
        ({"bins": {"purpose": ["a", "b"]}}, "list of lists"),
        ({"bins": {"purpose": [["a"], ["a", "b"]]}}, "two bins"),
        ({"bins": {"debt": [0], "age": [0]}, "max_columns": 1}, "max_columns"),
        ({"min_bin_share": 5}, "0 to 0.5"),
    ],
)
def test_a_wrong_parameter_is_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        tb.ScorecardNB(**parameters).fit(*loans(100))


@engines
def test_every_engine_reads_special_codes_gaps_and_other_spellings(engine):
    (X, y), (new_X, _) = messy_loans(3000), messy_loans(80, 1)
    new_X.loc[3:8, "purpose"] = ["A", "b" if engine == "onnx" else " b ", None, "", "BOAT'S", "new"]
    new_X.loc[9:10, ["income", "rooms"]] = [[0, 7], [-999.5, 1]]
    assert_exports(tb.ScorecardNB(special_codes={"income": [-999, 0]}).fit(X, y), new_X, engine)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres"])
def test_sql_gives_points_and_reasons_and_is_short(engine):
    X, y = messy_loans(3000)
    X = X.dropna()[["debt", "purpose", "income"]]
    model, rows = tb.ScorecardNB().fit(X, y[X.index]), X[:50]
    sql = tb.to_sql(model, "loans", engine, ["debt"], points={"pdo": 40}, reasons=2)
    assert len(sql.splitlines()) < 160
    with closing(connect(engine)) as connection:
        cursor, mark = connection.cursor(), "%s" if engine == "postgres" else "?"
        cursor.execute("CREATE TEMPORARY TABLE loans (debt double precision, purpose text, income double precision)")
        cursor.executemany(f"INSERT INTO loans VALUES ({mark}, {mark}, {mark})", rows.to_numpy().tolist())
        found = sorted(cursor.execute(sql).fetchall())
    expected = tb.predict(model, rows, keep=["debt"], reasons=2).sort("debt")
    assert_allclose([row[4] for row in found], 600 + 40 * np.log2(expected["p_good"] / expected["p_bad"] / 50))
    assert [row[5:] for row in found] == [
        tuple(each and each.split(" = ")[0] for each in row[-2:]) for row in expected.rows()
    ]


def test_the_commands(cli):
    X, y = messy_loans(2000)
    X.assign(state=y).to_csv("loans.csv", index=False)
    cli(
        "train",
        "loans.csv",
        "--target",
        "state",
        "--model",
        "scorecard",
        "--set",
        'monotone={"debt": -1}',
        "-o",
        "m.tb",
    )
    card = tb.load("m.tb").scorecard(pdo=40)
    assert json.loads(cli("scorecard", "m.tb", "--pdo", "40", "--json")) == card.to_dicts()
    assert all(a > b for a, b in pairwise(card.filter(column="debt")["points"][:-1]))
    assert "weight of evidence" in cli("scorecard", "m.tb")
    cli("scorecard", "m.tb", "-o", "card.csv")
    assert pl.read_csv("card.csv").shape == card.shape
    cli("export", "m.tb", "-o", "m.sql", "--points", "--reasons", "3")
    assert '"reason_3"' in Path("m.sql").read_text()
    cli("train", "loans.csv", "--target", "state", "--model", "mixed", "-o", "mixed.tb")
    assert "--model scorecard" in cli("scorecard", "mixed.tb", fails=True)
    assert "--model scorecard" in cli("export", "mixed.tb", "-o", "m.sql", "--points", fails=True)


def test_a_count_past_those_in_training_is_as_risky_as_the_largest():
    X, y = messy_loans(3000)
    risks = tb.ScorecardNB().fit(X, y).predict_proba(X.iloc[[5] * 3].assign(rooms=[1, 4, 9]))[:, 0]
    assert risks[0] < risks[1] == risks[2]


def test_a_sign_against_the_rows_and_a_value_without_rows_are_named():
    X, y = messy_loans(3000)
    with pytest.warns(UserWarning, match="larger debt never lowers the probability of 'good'"):
        tb.ScorecardNB(monotone={"debt": 1}).fit(X, y)
    with pytest.warns(UserWarning, match=r"\['bb'\], which no row has"):
        model = tb.ScorecardNB(bins={"purpose": [["A", "bb"], ["c"]]}).fit(X, y)
    assert model.scorecard().filter(bin="a, bb")["rows"].item() == (X["purpose"] == "a").sum()


def test_many_levels_earn_their_weight_on_held_out_rows():
    rng = np.random.default_rng(0)
    shops, noise = rng.integers(0, 400, (2, 12_000))
    X = pd.DataFrame({"shop": np.char.add("s", shops.astype(str)), "noise": np.char.add("n", noise.astype(str))})
    model = tb.ScorecardNB().fit(X, rng.logistic(size=12_000) < rng.normal(size=400)[shops])
    assert model.weights_["shop"] > 0.6 > 0.15 > model.weights_.get("noise", 0)


@pytest.mark.parametrize("values", [[0, 1, 2, 3], ["none", "a", "b", "c"]])
def test_a_rare_value_that_is_clearly_different_gets_a_bin(values):
    x = np.repeat(values, [960, 13, 13, 14])
    y = np.r_[np.arange(960) % 25 == 0, np.arange(40) % 4 > 0]
    risks = tb.ScorecardNB().fit({"x": x}, y).predict_proba({"x": values[:2]})[:, 1]
    assert risks[0] < 0.06 < 0.5 < risks[1]
