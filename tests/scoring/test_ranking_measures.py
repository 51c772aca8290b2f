"""Ranking measures against scikit-learn's, and what `predict` does with a ranking."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import binomtest, ks_2samp
from sklearn import metrics

import tallybayes as tb
from tallybayes.scoring.metrics import Metrics
from tests.support.datasets import loans


def summary(y, p, weights=None, n_batches=1):
    total = Metrics([0, 1], positive=1)
    for rows in np.array_split(np.arange(len(y)), n_batches):
        part = Metrics([0, 1], positive=1)
        part.add(y[rows], np.c_[1 - p, p][rows], None if weights is None else weights[rows])
        total += part
    return total, total.summary()


def scored(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    p = expit(rng.normal(-2, 1, n_rows))
    return (rng.random(n_rows) < p) * 1, p


@given(seed=st.integers(0, 10_000), digits=st.sampled_from([1, 2, 12]), n_batches=st.integers(1, 4))
def test_measures_equal_scikit_learns(seed, digits, n_batches):
    y, p = scored(500, seed)
    p, weights = p.round(digits), np.random.default_rng(seed).lognormal(size=500) if seed % 2 else None
    _, found = summary(y, p, weights, n_batches)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, p, sample_weight=weights))
    assert found["average_precision"] == pytest.approx(metrics.average_precision_score(y, p, sample_weight=weights))
    false, true, _ = metrics.roc_curve(y, p, sample_weight=weights)
    assert found["ks"] == pytest.approx(np.abs(true - false).max())
    assert found["gains"][-1]["gain"] == pytest.approx(1)


def test_many_rows_take_flat_memory_and_lose_little(monkeypatch):
    monkeypatch.setattr("tallybayes.scoring.ranking._HELD_SCORES", 2**15)
    y, p = scored(400_000)
    p[::3] = 0.1
    total, found = summary(y, p, n_batches=50)
    assert len(total.ranking.curve(1).scores) <= 2**15
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, p), abs=2e-5)
    assert found["average_precision"] == pytest.approx(metrics.average_precision_score(y, p), abs=5e-4)
    assert found["ks"] == pytest.approx(ks_2samp(p[y == 1], p[y == 0]).statistic, abs=1e-3)


def test_intervals_hold_the_truth_about_19_times_in_20():
    truth, samples = summary(*scored(300_000, 999))[1], [summary(*scored(800, seed))[1] for seed in range(200)]
    for key in ("auc", "average_precision", "ks"):
        assert np.mean([each["intervals"][key][0] < truth[key] < each["intervals"][key][1] for each in samples]) > 0.88


def test_a_perfect_ranking_of_few_rows_still_has_an_interval():
    y = np.array([0] * 30 + [1] * 10)
    wilson = binomtest(10, 10).proportion_ci(method="wilson")
    for key in ("auc", "average_precision", "ks"):
        assert_allclose(summary(y, 0.1 + 0.8 * y)[1]["intervals"][key], wilson, atol=1e-4)


def test_a_column_that_hardly_moves_the_odds_is_no_reason():
    rows = pl.DataFrame({"strong": list("ab") * 1000, "faint": list("xxyy") * 500, "y": [0, 1] * 1000})
    model = tb.MixedNB().fit(pl.concat([rows, rows[1]]), "y")
    assert tb.predict(model, rows[1], reasons=2, positive=1).row(0)[-2:] == ("strong = b", None)


def test_gains_by_decile():
    y, p = scored(1000)
    hits = y[np.argsort(-p)].reshape(10, 100).sum(axis=1)
    gains = pl.DataFrame(summary(y, p)[1]["gains"])
    assert_allclose(gains["positives", "lift", "gain"], np.c_[hits, hits / 100 / y.mean(), hits.cumsum() / y.sum()])
    assert_allclose(pl.DataFrame(summary(y, 0 * p)[1]["gains"])["lift"], 1)


def test_many_classes_get_one_against_rest_and_the_top_three():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 6, 900)
    X = rng.normal(size=(900, 3)) + rng.normal(size=(6, 3))[y]
    model = tb.GaussianNB().fit(X, y)
    p, found, one = model.predict_proba(X), tb.evaluate(model, X, y), tb.evaluate(model, X, y, positive="4")
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, p, multi_class="ovr"))
    assert found["top_3_accuracy"] == pytest.approx(metrics.top_k_accuracy_score(y, p, k=3))
    assert (found["positive"], found["ks"], found["gains"]) == (None, None, [])
    assert one["average_precision"] == pytest.approx(metrics.average_precision_score(y == 4, p[:, 4]))
    with pytest.raises(ValueError, match="positive="):
        tb.predict(model, X, top=3)


@pytest.fixture
def book(cli):
    """Loans in a file, a model of them, and its probabilities of the rare class."""
    X, y = loans(1000)
    X.assign(id=np.arange(1000) + 5000, state=np.where(y, "bad", "good")).to_csv("loans.csv", index=False)
    shown = cli("train", "loans.csv", "--target", "state", "-o", "m.tb")
    assert all(text in shown for text in ("AUC", "average precision", "KS", "95% interval", "class is bad", "lift"))
    return X, y, tb.load("m.tb").predict_proba(X)[:, 0]


def predicted(cli, *arguments):
    return pl.read_csv(io.StringIO(cli("predict", "m.tb", "loans.csv", *arguments)))


def test_the_positive_class_is_the_rarer_unless_named(cli, book):
    _, y, p = book
    found, other = (
        json.loads(cli("evaluate", "m.tb", "loans.csv", "--json", *more)) for more in ([], ["--positive", "Good"])
    )
    assert (found["positive"], other["positive"]) == ("bad", "good")
    assert other["average_precision"] == pytest.approx(metrics.average_precision_score(~y, 1 - p))
    assert "no class of the model" in cli("train", "loans.csv", "--target", "state", "--positive", "1", fails=True)
    cli("train", "loans.csv", "--target", "state", "--positive", "good", "-o", "m.tb")
    cli("update", "m.tb", "loans.csv")
    assert tb.evaluate("m.tb", "loans.csv")["positive"] == "good"
    compared = json.loads(cli("compare", "loans.csv", "--target", "state", "--json"))
    assert compared["models"][0]["auc"] > 0.7 > compared["baseline"]["auc"] == 0.5


def test_rows_of_one_class_have_no_ranking(book):
    X, y, _ = book
    assert tb.evaluate("m.tb", X[~y], ["good"] * (~y).sum())["auc"] is None
    assert "accuracy" in str(tb.evaluate("m.tb", X[y], ["bad"] * y.sum()))


def test_thresholds_and_abstention(cli, book):
    *_, p = book
    assert_array_equal(predicted(cli, "--threshold", "0.2")["prediction"] == "bad", p >= 0.2)
    assert_array_equal(predicted(cli, "--unsure", "0.8")["prediction"].is_null(), np.maximum(p, 1 - p) < 0.8)
    assert "--unsure" in cli("predict", "m.tb", "loans.csv", "--unsure", "0.9", "--threshold", "0.1", fails=True)
    assert "p_bad" in predicted(cli, "--top-k", "1", "--top", "3")
    best = predicted(cli, "--top-k", "1")
    assert best.columns == ["prediction", "class_1", "probability_1"]
    assert_allclose(best["probability_1"], np.maximum(p, 1 - p))
    assert predicted(cli, "--keep-all").columns[:6] == pd.read_csv("loans.csv").columns.tolist()
    for flag, wrong in [
        ("--threshold", "20"),
        ("--top", "0.1"),
        ("--top", "120%"),
        ("--top-k", "0"),
        ("--unsure", "nan"),
    ]:
        assert flag in cli("predict", "m.tb", "loans.csv", flag, wrong, fails=True)


@pytest.mark.parametrize(("top", "n_rows"), [("7", 7), ("2.5%", 25), ("5000", 1000)])
def test_the_top_rows_come_first_whatever_the_batches(cli, book, top, n_rows):
    X, _, p = book
    expected = np.argsort(-p, kind="stable")[:n_rows]
    assert_array_equal(predicted(cli, "--top", top, "--keep", "id")["id"], expected + 5000)
    batches = [pl.from_pandas(X[start : start + 90]) for start in range(0, 1000, 90)]
    ranked = tb.predict("m.tb", iter(batches), top=top, reasons=1)
    assert_array_equal(ranked["row"], expected)
    assert ranked["reason_1"].equals(tb.predict("m.tb", X, reasons=1)["reason_1"].gather(expected))


def test_reasons_are_the_columns_that_speak_most_for_the_positive_class(cli, book):
    X, *_ = book
    found = predicted(cli, "--reasons", "2")
    scores = tb.load("m.tb").explain(X, by="column").filter(pl.col("class") == "bad", pl.col("term") != "(intercept)")
    for (row,), terms in scores.head(200).group_by("row"):
        expected = terms.filter(pl.col("score") > 0.01).sort("score", descending=True)["term"].to_list()
        assert [each and each.split(" = ")[0] for each in found["reason_1", "reason_2"].row(row)] == [
            *expected,
            None,
            None,
        ][:2]


def test_reasons_of_texts_are_words_and_stay_text(cli):
    Path("t.csv").write_text("=note,y\n" + "win a prize now,spam\nlunch is at noon,ham\nsee you at noon,ham\n" * 4)
    cli("train", "t.csv", "--target", "y", "--set", "model=multinomial", "-o", "m.tb")
    found = tb.predict("m.tb", ["a prize at noon", ""], reasons=3)
    assert found["reason_1", "reason_2", "reason_3"].rows() == [("=note: a", "=note: prize", None), (None, None, None)]
    assert ",'=note: " in cli("predict", "m.tb", "t.csv", "--reasons", "1")


def test_a_text_beside_other_columns_is_one_reason():
    X, y = loans(800)
    X["note"] = [
        f"caller {n} said {'job lost hardship' if bad and n % 2 else 'all is well'}" for n, bad in enumerate(y)
    ]
    row = X[y & (X.index % 2 == 1)][:1].assign(note="hardship job lost")
    term, words = tb.predict(tb.MixedNB().fit(X, y), row, reasons=1)["reason_1"].item().split(": ")
    assert (term, sorted(words.split(", "))) == ("note", ["hardship", "job", "lost"])


@pytest.mark.parametrize(
    ("labels", "positive"),
    [(["no", "Yes"], "Yes"), ([0, 1], 1), ([-1, 1], 1), (["F", "T"], "T"), (["ill", "well"], "ill")],
)
def test_yes_is_the_positive_class_even_where_it_is_the_commoner(labels, positive):
    x = np.linspace(0, 1, 100)
    model = tb.GaussianNB().fit({"x": x}, [labels[int(value > 0.4)] for value in x])
    assert tb.predict(model, {"x": x}, top=1)["prediction"].to_list() == [positive]


def test_the_top_is_ranked_where_probabilities_round_to_one():
    model = tb.GaussianNB().fit({"x": [0, 1, 2, 10, 11, 12]}, [0, 0, 0, 1, 1, 1])
    for top in (2, "50%"):
        answers = tb.predict(model, {"x": [30, 50, 0, 40]}, top=top)
        assert answers["row", "p_1"].rows() == [(1, 1.0), (3, 1.0)]
