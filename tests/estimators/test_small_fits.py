"""On 2 to 200 rows, scores stay bounded, and models that tune themselves do not lose much to the prior."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_wine

import tallybayes as tb
from tallybayes.models.weighting import fit_weights
from tests.support.paths import ROOT

SIZES = [2, 3, 5, 8, 11, 12, 20, 29, 30, 50, 100, 200]
TABLES = ["wine", "cancer", "digits", "penguins"]
MAX_EXCESS = 0.3  # nats a row above the prior's log loss, in any one run
MAX_NATS = 200  # between two classes' scores


@cache
def table(name):
    if name == "penguins":
        X = pd.read_csv(ROOT / "examples" / "penguins.csv")
        return X, X.pop("species").to_numpy(str)
    X, y = {"wine": load_wine, "cancer": load_breast_cancer, "digits": load_digits}[name](
        return_X_y=True, as_frame=True
    )
    return X, y.to_numpy()


@cache
def reviews():
    """Chinese characters, which seldom repeat in pairs. A weak hint of the class is in which ones are used."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 2000)
    characters = 0x4E00 + 2 * rng.integers(0, 60, (2000, 8)) + (y[:, None] ^ (rng.random((2000, 8)) < 0.3))
    # A space makes a phrase of the pair around it, and few held-out documents have a known phrase.
    return pd.DataFrame({"text": [f"{''.join(map(chr, row[:-1]))} {chr(row[-1])}" for row in characters]}), y


def splits(y, seeds=range(2), sizes=SIZES):
    """Training rows, and held-out rows of the classes that they have."""
    for seed in seeds:
        order = np.random.default_rng(seed).permutation(len(y))
        for size in sizes:
            train, test = order[:size], order[size : size + 400]
            if len(set(y[train])) > 1 and len(test) > 50:
                yield train, test[np.isin(y[test], y[train])]


def excess_loss(model, X, y, seen_labels):
    """The log loss above that of the prior of `seen_labels`."""
    log_probabilities = model.predict_log_proba(X)
    assert log_probabilities.min() > -MAX_NATS
    classes, counts = np.unique(seen_labels, return_counts=True)
    places = np.searchsorted(classes, y)
    return np.mean(np.log(counts[places] / counts.sum()) - log_probabilities[np.arange(len(y)), places])


def assert_near_or_below_the_prior(excesses):
    assert max(excesses) < MAX_EXCESS
    assert np.mean(excesses) < 0.05


def assert_small_fits_are_sane(make_model, X, y):
    assert_near_or_below_the_prior(
        [
            excess_loss(make_model().fit(X.iloc[train], y[train]), X.iloc[test], y[test], y[train])
            for train, test in splits(y)
        ]
    )


def assert_grown_fits_are_sane(X, y):
    excesses = []
    later = np.random.default_rng(99).permutation(len(y))[:1000]
    for train, test in splits(y, sizes=[2, 12, 30, 50, 100]):
        model = tb.TextNB().fit(X.iloc[train], y[train]).fix_plan().partial_fit(X.iloc[later], y[later])
        test = np.setdiff1d(test, later)
        excesses.append(excess_loss(model, X.iloc[test], y[test], y[np.r_[train, later]]))
    assert_near_or_below_the_prior(excesses)


@pytest.mark.parametrize("name", tb.ESTIMATORS)
def test_every_estimator_gives_bounded_scores(name):
    X, y = reviews() if name == "TextNB" else table("wine")
    X = X.rank(pct=True).mul(3).round() if name == "CategoricalNB" else X
    # A Gaussian's formula is fixed, and its variance can come from two close values.
    bound = 1e9 if name in ("GaussianNB", "MixedNB") else 1e4
    for train, test in splits(y, seeds=[0]):
        log_probabilities = getattr(tb, name)().fit(X.iloc[train], y[train]).predict_log_proba(X.iloc[test])
        assert log_probabilities.min() > -bound
        assert np.allclose(np.exp(log_probabilities).sum(axis=1), 1)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("estimator", [tb.AutoNB, tb.BoostedNB])
def test_tables(estimator, name):
    assert_small_fits_are_sane(estimator, *table(name))


@pytest.mark.parametrize("make_model", [tb.TextNB, lambda: tb.AutoNB(columns={"text": "text"})], ids=["text", "auto"])
def test_documents(make_model):
    assert_small_fits_are_sane(make_model, *reviews())


def test_a_small_text_model_can_grow():
    assert_grown_fits_are_sane(*reviews())


@pytest.mark.parametrize("name", ["text/waimai-10k", "text/mr-polarity", "short-text/thucnews-titles"])
def test_public_documents(shared, name):
    X = pd.read_parquet(shared / "data" / f"{name}.parquet", columns=["text", "class"])
    y = X.pop("class").to_numpy(str)
    assert_small_fits_are_sane(tb.TextNB, X, y)
    assert_grown_fits_are_sane(X, y)


@pytest.mark.parametrize("name", TABLES)
def test_calibration_on_few_rows(name):
    X, y = table(name)
    model = tb.MixedNB(numeric="binned").fit(X[::3], y[::3])
    rest = np.flatnonzero(np.arange(len(y)) % 3)
    assert_near_or_below_the_prior(
        [
            excess_loss(model.calibrate(X.iloc[rest[few]], y[rest[few]]), X.iloc[rest[test]], y[rest[test]], y[::3])
            for few, test in splits(y[rest])
        ]
    )


def test_calibration_on_few_rows_keeps_an_uneven_prior():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 5)), rng.random(3000) < 0.03
    model = tb.GaussianNB().fit(X[:2000], y[:2000]).calibrate(X[2000:2002], y[2000:2002])
    assert excess_loss(model, X[2002:], y[2002:], y[:2000]) < 0.05


def test_a_source_without_evidence_keeps_its_prior_weight():
    labels = np.arange(30) % 2
    (weight,), _ = fit_weights(1e-9 * np.eye(2)[labels][None], labels, np.ones(30), centres=1.0)
    assert weight == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (tb.TextNB(), ["a b", "c d", "e f", "g h", "i j", "k"], list("aaaaab")),
        (tb.AutoNB(), {"c": list("rrg")}, list("aab")),
        (tb.AutoNB(), {"c": list("rrrrrgg"), "x": [1, 2, 3, 1, 2, 9, 8.0]}, list("aaaaabb")),
        (tb.AutoNB(), {"x": np.r_[np.linspace(0, 1, 30), 5, 5.5, 6]}, [0] * 30 + [1] * 3),
    ],
)
def test_modesty_does_not_cost_a_small_class_that_stands_apart(model, X, y):
    assert model.fit(X, y).score(X, y) == 1
