"""AutoNB beside LightGBM and CatBoost on the hard tables, and on made-up ones whose truth is known."""

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import log_loss

import tallybayes as tb
from benchmarks.auto import behind_simpler, overall, scores, times, warmed_up
from benchmarks.catboost_scores import RECORDED
from benchmarks.measure import header, row
from benchmarks.peers import LightGBM
from benchmarks.protocol import cross_validate, tables


def real_tables(data):
    header("Table", "AutoNB", "LightGBM", "CatBoost", "Loss / CatBoost's", "Fit, s", "Predict, ms", "Simpler")
    results, gaps = [], []
    for name, X, y in warmed_up(tables(data, "hard")):
        ours, theirs = (cross_validate(model, X, y, 1) for model in (tb.AutoNB, LightGBM))
        gaps.append(behind_simpler(ours.log_loss, X, y, 1))
        peer = ["", ""]
        if name in RECORDED:
            results.append([ours, theirs, (*RECORDED[name], 0)])
            peer = [scores(RECORDED[name]), f"{ours.log_loss / RECORDED[name][1]:.2f}"]
        row(name, scores(ours), scores(theirs), *peer, *times(ours, theirs), f"{gaps[-1]:+.3f}")
    means = overall(results)
    title, ratio = f"The {len(results)} that CatBoost finishes", f"{means[0, 1] / means[2, 1]:.2f}"
    row(title, *(scores(each, 2) for each in means), ratio, *times(*means[:2]), f"{max(gaps):+.3f}")


def independent_columns(n_rows, n_columns, n_classes, seed):
    """Half are normal and half categorical, given the class. The last 20,000 rows are for testing."""
    rng, half = np.random.default_rng(seed), n_columns // 2
    y = rng.integers(0, n_classes, n_rows + 20_000)
    spreads, means = rng.uniform(0.7, 1.3, (n_classes, half)), 0.4 * rng.normal(size=(n_classes, half))
    X = pd.DataFrame(rng.normal(size=(len(y), half)) * spreads[y] + means[y]).add_prefix("number")
    for column in range(half):
        shares = rng.dirichlet(np.full(5, 5), n_classes).cumsum(axis=1)
        X[f"category{column}"] = np.array(list("abcdef"))[(rng.random((len(y), 1)) > shares[y]).sum(axis=1)]
    return X, y


def above_naive_bayes(n_rows, *shape):
    X, y = independent_columns(n_rows, *shape)
    ours, naive = (
        log_loss(y[n_rows:], cls().fit(X[:n_rows], y[:n_rows]).predict_proba(X[n_rows:]))
        for cls in (tb.AutoNB, tb.MixedNB)
    )
    return ours - naive


def rare_interactions(n_rows):
    """Orders whose risk turns on thousands of shops and items, a few pairs of those, and some numbers."""
    rng = np.random.default_rng(0)
    sizes = {"shop": 5000, "item": 1000, "town": 200, "channel": 12, "card": 30}
    codes = {name: (size * rng.random(n_rows) ** 2).astype(int) for name, size in sizes.items()}
    numbers = pd.DataFrame(rng.normal(size=(n_rows, 5))).add_prefix("number")
    odds = -1.5 + 0.5 * numbers["number0"] + 2 * (numbers["number1"] > 1.5) * (numbers["number2"] < -1)
    odds += sum(0.4 * rng.normal(size=size)[codes[name]] for name, size in sizes.items())
    for first, second in [("town", "card"), ("item", "channel")]:
        shape = sizes[first], sizes[second]
        odds += (3 * rng.normal(size=shape) * (rng.random(shape) < 0.03))[codes[first], codes[second]]
    X = numbers.assign(**{name: pd.Categorical(np.char.add("k", each.astype(str))) for name, each in codes.items()})
    return X, (rng.random(n_rows) < expit(odds)).to_numpy().astype(str)


def run(data):
    real_tables(data)
    print()
    shapes = [(10, 2), (30, 2), (10, 5), (30, 5)]
    header("Independent columns, rows", *(f"{n_columns} columns, {k} classes" for n_columns, k in shapes))
    for n_rows in (300, 1000, 10_000):
        gaps = ([above_naive_bayes(n_rows, *shape, seed) for seed in range(5)] for shape in shapes)
        row(f"{n_rows:,}", *(f"{np.mean(each):+.3f} ({max(each):+.3f})" for each in gaps))
    print()
    header("Rare interactions, rows", "AutoNB", "LightGBM", "Fit, s", "Predict, ms")
    for n_rows in (100_000, 500_000, 2_500_000):
        X, y = rare_interactions(n_rows)
        ours, theirs = (cross_validate(model, X, y) for model in (tb.AutoNB, LightGBM))
        row(f"{n_rows * 4 // 5:,}", scores(ours), scores(theirs), *times(ours, theirs))
