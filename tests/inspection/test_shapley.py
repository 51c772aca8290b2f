"""Shapley values by column equal their definition."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit

import tallybayes as tb
from tests.support.cases import CASES
from tests.support.datasets import loans, slanted


def brute_force(model, background, row):
    """Columns by classes: the mean gain in centred log scores from learning each cell, over all orders."""
    names, means = list(background), {}
    for size in range(len(names) + 1):
        for known in combinations(names, size):
            scores = model.predict_log_proba(background.assign(**{name: row[name] for name in known}))
            means[frozenset(known)] = (scores - scores.mean(axis=1, keepdims=True)).mean(axis=0)
    return np.array(
        [
            sum(
                (means[known | {name}] - mean) / len(names) / comb(len(names) - 1, len(known))
                for known, mean in means.items()
                if name not in known
            )
            for name in names
        ]
    )


def by_column(model, X):
    """Rows by columns by classes, centred. The intercept is left out."""
    found = model.explain(X, by="column")
    scores = {term: part["score"].to_numpy().reshape(len(X), -1) for (term,), part in found.group_by("term")}
    scores = np.stack([scores.get(name, 0 * scores["(intercept)"]) for name in X], axis=1)
    return scores - scores.mean(axis=2, keepdims=True)


@pytest.mark.parametrize(
    "case",
    [each for each in CASES if "text" not in each.data()[0] and each.estimator not in ("AODE", "BoostedNB")],
    ids=str,
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_values_equal_brute_force(case, n_classes):
    (X, y), (new_X, _) = case.data(rows=400), case.data(1, rows=3, missing=0.2)
    new_X.loc[0, X.select_dtypes(exclude="number").columns] = "unseen"
    model = case.model(**{"max_order": 4} if case.estimator == "AutoNB" else {})
    model.fit(X[:300], y[:300] if n_classes == 3 else y[:300] == "ant").partial_fit(
        X[300:], y[300:] if n_classes == 3 else y[300:] == "ant"
    )
    expected = [brute_force(model, X, row) for row in new_X.to_dict("records")]
    assert_allclose(by_column(model, new_X), expected, atol=1e-8)


def test_deep_sparse_tables_and_parts_of_dates_equal_brute_force():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 4, (3000, 4)).astype(str)).add_prefix("c")
    X["when"] = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 9000, 3000), "h")
    is_busy = (X["when"].dt.hour > 11) ^ (X["when"].dt.day_of_week > 3)
    y = rng.random(3000) < expit(3 * is_busy + 4 * ((X["c0"] == X["c1"]) & (X["c2"] < "2")) - 3).to_numpy()
    model = tb.AutoNB().fit(X, y).calibrate(X[:300], y[:300])
    assert max(len(term.columns) for term in model.terms_) > 2
    assert_allclose(
        by_column(model, X[:2]), [brute_force(model, X, row) for row in X[:2].to_dict("records")], atol=1e-8
    )


@pytest.mark.parametrize(("cls", "table"), [(tb.AutoNB, slanted), (tb.AutoNB, loans), (tb.AODE, loans)])
def test_projections_and_mixtures_come_near(cls, table):
    X, y = table(500)
    model = cls().fit(X, y)
    expected = [brute_force(model, X, row) for row in X[:25].to_dict("records")]
    assert np.corrcoef(np.ravel(by_column(model, X[:25])), np.ravel(expected))[0, 1] > (
        0.7 if table is slanted else 0.95
    )


def test_with_two_classes_every_screen_is_in_log_odds_of_the_positive_class(cli):
    X, y = loans(2000)
    model = tb.AutoNB(max_order=2).fit(X, np.where(y, "bad", "good"))
    frame = model.explain(X, by="column")
    assert not frame.filter(pl.col("class") == "good")["score"].abs().sum()
    scores = frame.filter(pl.col("class") == "bad")
    assert_allclose(expit(scores["score"].to_numpy().reshape(2000, -1).sum(axis=1)), model.predict_proba(X)[:, 0])
    assert_allclose(model.explain(X, "column", "good").filter(pl.col("class") == "good")["score"], -scores["score"])
    screen = tb.explain_row(model, X, 5)
    assert (screen["for"], "log-odds" in str(screen)) == ("bad", True)
    assert dict(screen.to_frame()["term", "log_odds"].rows()) == pytest.approx(
        dict(scores.filter(row=5)["term", "score"].rows())
    )
    assert tb.explain_row(model, X, 5, by="term").to_frame()["log_odds"].sum() == pytest.approx(
        scores.filter(row=5)["score"].sum()
    )

    sizes = dict(scores.group_by("term").agg((pl.col("score") ** 2).mean().sqrt()).rows())
    for rows, tolerance in [(X, 1e-9), (None, 0.1)]:
        found = dict(model.importances(rows)["term", "importance"].rows())
        assert found == pytest.approx({name: sizes[name] for name in X}, rel=tolerance, abs=tolerance / 5)
    assert tb.inspect_model(model).to_frame().equals(model.importances())
    assert_allclose(model.feature_importances_, np.array([found[name] for name in X]) / sum(found.values()))


def test_a_text_is_one_column_and_screens_show_its_words():
    case = next(case for case in CASES if str(case) == "MixedNB-text")
    X, y = case.data(rows=300)
    model = case.model().fit(X, y)
    assert_allclose(
        by_column(model, X[:2]), [brute_force(model, X, row) for row in X[:2].to_dict("records")], atol=1e-8
    )
    shown = tb.explain_row(model, X, 1, top=99).to_frame()
    assert set(shown.filter(term="text")["value"]) >= {word for word in X["text"][1].split() if word.isascii()}
    top = np.sort(model.predict_log_proba(X[1:2])[0])
    assert shown["log_odds"].sum() == pytest.approx(top[-1] - top[-2])
    measured, estimated = (
        model.importances(rows).filter(pl.col("value").is_null(), term="text")["importance"].item()
        for rows in (X, None)
    )
    assert estimated == pytest.approx(measured, rel=0.25)


def test_the_zeros_of_a_wide_sparse_matrix_count_together():
    X = sparse.random_array((200, 1500), density=0.01, format="csr", random_state=0).ceil()
    model = tb.BernoulliNB().fit(X, np.arange(200) % 3)
    listed, dense = (model.explain(each, by="column").filter(pl.col("class") == 1) for each in (X[:1], X[:1].toarray()))
    assert listed.height == 2 + X[:1].nnz
    assert_allclose(listed["score"][2:], dense.filter(value="1")["score"])
    assert listed["score"].sum() == pytest.approx(dense["score"].sum())
    assert tb.predict(model, X[:9], reasons=1)["reason_1"].str.ends_with("= 1").all()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_values_convert_for_shap(n_classes):
    import matplotlib.pyplot as plt
    import shap

    X, y = loans(300)
    model = tb.AutoNB().fit(X, y + (X["age"] > 1) * (n_classes - 2) * (2 - y))
    found = tb.to_shap(model, X)
    assert (found.feature_names, found.shape) == (list(X), (300, 4, 3)[:n_classes])
    totals, logs = found.base_values + found.values.sum(axis=1), model.predict_log_proba(X)
    assert_allclose(totals, logs[:, 1] - logs[:, 0] if n_classes == 2 else logs - logs.mean(axis=1, keepdims=True))
    plt.switch_backend("agg")
    assert shap.plots.waterfall(tb.to_shap(model, X, positive=1)[0], show=False).figure.axes[0].has_data()
    plt.close("all")
