"""`predict` ranks rows by the positive class, applies thresholds and gives reasons."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import tallybayes as tb
from tests.support.datasets import loans


def test_a_column_that_hardly_moves_the_odds_is_no_reason():
    rows = pl.DataFrame({"strong": list("ab") * 1000, "faint": list("xxyy") * 500, "y": [0, 1] * 1000})
    model = tb.MixedNB().fit(pl.concat([rows, rows[1]]), "y")
    assert tb.predict(model, rows[1], reasons=2, positive=1).row(0)[-2:] == ("strong = b", None)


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
