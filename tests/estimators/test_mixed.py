"""MixedNB infers each column's kind, and each likelihood equals scipy's."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

import tallybayes as tb

rng = np.random.default_rng(0)
N = 600
Y = (rng.random(N) < 0.3).astype(int)
PRIOR = np.bincount(Y) / N
DAYS = pd.Timestamp("2021-03-01") + pd.to_timedelta(rng.integers(0, 900, N), "D")


def test_kinds_are_inferred_and_can_be_passed_back():
    columns = {
        "height": (rng.normal(size=N), "gaussian"),
        "income": (rng.integers(10_000, 10**7, N), "gaussian"),
        "price": ([f"{x:.2f}" for x in rng.random(N)], "gaussian"),
        "stars": (rng.integers(1, 6, N), "ordinal"),
        "town": (rng.choice(["a", "b", None], N), "categorical"),
        "zip": (rng.choice([f"{n:05}" for n in range(50)], N), "categorical"),
        "store_id": (rng.integers(0, 50, N), "categorical"),
        "member": (rng.random(N) < 0.5, "categorical"),
        "joined": (DAYS, "date"),
        "left": (DAYS.strftime("%Y-%m-%d"), "date"),
        "serial": (rng.permutation(N) + 1000, "ignore"),
        "customerId": (rng.integers(0, 10**9, N), "ignore"),
        "token": ([f"u{n}" for n in range(N)], "ignore"),
        "blank": (np.full(N, np.nan), "ignore"),
    }
    X = pd.DataFrame({name: values for name, (values, _) in columns.items()})
    model = tb.MixedNB().fit(X, Y)
    assert model.columns_ == {name: kind for name, (_, kind) in columns.items()}
    again = tb.MixedNB(columns=model.columns_).fit(X, Y)
    assert_allclose(again.predict_proba(X.drop(columns=["serial", "blank"])), model.predict_proba(X))
    assert tb.MixedNB(numeric="kde").fit(X, Y).columns_["height"] == "kde"


def test_the_prior_counts_once():
    x, colour = rng.normal(Y), np.where(rng.random(N) < 0.3 + 0.4 * Y, "red", "blue")
    model = tb.MixedNB(alpha=0).fit({"x": x, "colour": colour}, Y)
    joint = [
        PRIOR[c] * stats.norm.pdf(0.4, x[c == Y].mean(), x[c == Y].std()) * np.mean(colour[c == Y] == "red")
        for c in (0, 1)
    ]
    assert_allclose(np.exp(model.predict_joint_log_proba({"x": 0.4, "colour": "red"})), [joint])


@pytest.mark.parametrize(
    ("kind", "x", "log_density", "tolerance"),
    [
        ("poisson", rng.poisson(2 + 3 * Y), lambda own, x: stats.poisson.logpmf(x, own.mean()), 1e-12),
        ("bernoulli", rng.random(N) < 0.2 + Y / 2, lambda own, x: stats.bernoulli.logpmf(x, own.mean()), 1e-12),
        (
            "lognormal",
            rng.lognormal(Y),
            lambda own, x: stats.lognorm.logpdf(x, np.log(own).std(), scale=stats.gmean(own)),
            1e-12,
        ),
        ("kde", rng.normal(Y * rng.choice([-2, 2], N)), lambda own, x: stats.gaussian_kde(own, 0.29).logpdf(x), 0.1),
    ],
)
def test_likelihoods_equal_scipys(kind, x, log_density, tolerance):
    model = tb.MixedNB(columns={"x": kind}, alpha=0).fit({"x": x}, Y)
    expected = softmax(np.log(PRIOR) + np.c_[log_density(x[Y == 0], x), log_density(x[Y == 1], x)], axis=1)
    assert_allclose(model.predict_proba({"x": x}), expected, atol=tolerance)


def test_bins_follow_the_classes_or_the_quantiles():
    X, y = {"x": np.arange(100) / 2}, np.arange(100) // 30
    model = tb.MixedNB(numeric="binned").fit(X, y)
    assert_allclose(model.bin_edges_["x"], [14.75, 29.75, 44.75])
    assert model.predict({"x": [14.75, 14.76, -99, 99]}).tolist() == [0, 1, 0, 3]
    assert_allclose(
        tb.MixedNB(numeric="binned", binning="quantile", n_bins=4).fit(X, y).bin_edges_["x"], [12.25, 24.75, 37.25]
    )


def test_mdl_cuts_equal_wekas(shared):
    data = pl.read_parquet(shared / "data/tabular/diabetes.parquet")
    edges = tb.MixedNB(numeric="binned").fit(data, "class").bin_edges_
    for name, cuts in pd.read_csv(shared / "reference/mdl-diabetes.csv", dtype=str).fillna("").to_numpy():
        assert_allclose(edges[name], [float(cut) for cut in cuts.replace(";", " ").split()], atol=1e-9)


@pytest.mark.parametrize("rule", [DAYS.day_of_week >= 5, DAYS.month == 12, DAYS > "2022-05-20"])
def test_dates_become_useful(rule):
    assert tb.MixedNB().fit({"day": DAYS[:400]}, rule[:400]).score({"day": DAYS[400:]}, rule[400:]) > 0.93


def test_dates_agree_in_every_form_and_do_not_extrapolate():
    X = pd.DataFrame({"at": (DAYS + pd.to_timedelta(Y * 5 + rng.integers(0, 9, N), "h")).where(np.arange(N) != 3)})
    model = tb.MixedNB().fit(X, Y)
    zoned = X.assign(at=X["at"].dt.tz_localize("Asia/Tokyo"))
    texts = X.assign(at=X["at"].dt.strftime("%Y-%m-%dT%H:%M"))
    for form in (zoned, pl.from_pandas(zoned), pa.table(zoned), zoned.to_dict("records"), texts):
        assert_allclose(model.predict_proba(form), model.predict_proba(X))
    assert_allclose(*model.predict_proba({"at": [datetime.date(2030, 1, 1), datetime.date(2430, 1, 1)]}))


def test_the_stored_type_decides_how_values_match():
    model = tb.MixedNB().fit({"code": ["7", "x"] * 5, "n": [1, 2] * 5}, [0, 1] * 5)
    assert_allclose(model.predict_proba({"code": 7.0, "n": "1.0"}), model.predict_proba({"code": "7", "n": 1}))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"sise": "gaussian"}, "no column 'sise'. Did you mean 'size'"),
        ({"size": "normal"}, "kind of column 'size' must be one of"),
        ({"size": "lognormal"}, "must be positive.*'size' holds 0"),
        ({"name": "gaussian"}, "'name' holds numbers, but a row has 'a'"),
        ({"name": "date"}, "'name' holds dates, but a row has 'a'"),
    ],
)
def test_wrong_kinds_are_named(columns, message):
    with pytest.raises(ValueError, match=message):
        tb.MixedNB(columns=columns).fit({"size": [0, 1.5], "name": ["a", "b"]}, [0, 1])


def test_merge_names_what_differs():
    X = {"x": rng.normal(3 * Y)}
    with pytest.raises(ValueError, match="'x' is gaussian in one and binned in the other"):
        tb.MixedNB().fit(X, Y).merge(tb.MixedNB(numeric="binned").fit(X, Y))
    with pytest.raises(ValueError, match="'edges' of column 'x'"):
        tb.MixedNB(numeric="binned").fit({"x": X["x"] * 2}, Y).merge(tb.MixedNB(numeric="binned").fit(X, Y))


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.DataFrame, lambda X: pd.DataFrame(X).astype(object).to_dict("records")]
)
@pytest.mark.parametrize("other", [0.5, "word"])
def test_long_whole_numbers_keep_their_digits_in_a_few_rows(form, other):
    accounts = [2**60, 2**60 + 1] * 40
    X = form({"account": accounts, "other": [other] * 80})
    model = tb.MixedNB(columns={"account": "categorical"}).fit(X, ["a", "b"] * 40)
    assert model.predict(X[:2]).tolist() == ["a", "b"]


@pytest.mark.parametrize("form", [lambda X: X, pl.from_pandas])
def test_one_row_of_any_dtypes_equals_that_row_of_many(form):
    steps = np.arange(100)
    moments = pd.Timestamp("2024-03-01") + pd.to_timedelta(steps * 7, "h")
    frame = pd.DataFrame(
        {
            "when": moments,
            "there": moments.tz_localize("Asia/Tokyo"),
            "took": pd.to_timedelta(steps**2, "s"),
            "flag": steps % 3 == 0,
            "small": (steps / 7).astype(np.float32),
            "count": pd.array(np.where(steps % 5, steps % 4, None), "Int64"),
            "grade": pd.Categorical(np.where(steps % 7, np.array(["a", "b"])[steps % 2], None)),
        }
    )
    for columns in [list(frame), ["small", "count"], *([name] for name in frame)]:
        X = form(frame[columns])
        model = tb.MixedNB().fit(X, steps % 6 < 2)
        rows = [model.predict_proba(X[row : row + 1])[0] for row in range(8)]
        assert_allclose(rows, model.predict_proba(X)[:8], atol=1e-12)
