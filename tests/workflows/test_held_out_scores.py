"""Held-out scores stay honest under copies, groups, times and leaks."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import log_loss

import tallybayes as tb
from tallybayes.tables.folds import Folds, deal_folds
from tallybayes.tables.labelled import Labelled
from tallybayes.workflows.cross_validation import out_of_fold
from tests.support.checks import prior_loss
from tests.support.datasets import flights, loans, survey, visits


def test_held_out_scores_are_not_inflated_by_copies():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 6)), columns=list("abcdef")).assign(y=rng.integers(0, 2, 400))
    X = pd.concat([X] * 3)
    assert tb.train(X, "y")["held_out"]["model"]["accuracy"] < 0.58
    comparison = tb.compare(X, "y")
    assert comparison.to_frame()["accuracy"].max() < 0.58
    assert comparison["bayes_error"]["upper"] > 0.4


def test_train_and_compare_hold_out_whole_groups():
    X, y, patients = visits(150)
    table = X.assign(patient=patients, ill=y)
    assert tb.train(table, "ill")["held_out"]["model"]["accuracy"] > 0.72
    for model in ("auto", "mixed"):
        training = tb.train(table, "ill", group="patient", model=model)
        assert training["held_out"]["model"]["accuracy"] < 0.68
        assert "each patient whole" in str(training)
        assert len(training.model.predict(X)) == len(X)
    assert tb.compare(table, "ill", group="patient").to_frame()["accuracy"].max() < 0.68


def test_train_scores_the_latest_rows():
    X, y, is_early = flights()
    table = X.assign(late=y, born=X["when"].sample(frac=1, random_state=0).to_numpy() - pd.Timedelta(days=9000))[
        is_early
    ]
    training = tb.train(table, "late")
    assert training["latest"]["column"] == "when"
    assert training["latest"]["model"]["log_loss"] > training["held_out"]["model"]["log_loss"] + 0.1
    assert "latest fifth by when" in str(training)
    in_time = tb.train(table, "late", time="when")
    assert (in_time["latest"], in_time.model.time) == (None, "when")
    assert tb.compare(table[::5], "late", time="when")["folds"] == 3


def test_train_names_a_leak():
    X, y = loans(600)
    assert tb.train(X, y)["possible_leaks"] == []
    training = tb.train(X.assign(recovered=np.where(y, X["age"], np.nan)), y)
    assert training["possible_leaks"] == [{"column": "recovered", "accuracy": 1.0}]
    assert "Possible leak: recovered" in str(training)
    notes = [f"case {number} was {'written off' if bad else 'paid back'}" for number, bad in enumerate(y)]
    assert tb.train(X.assign(note=notes), y)["possible_leaks"] == [{"column": "note", "accuracy": 1.0}]


def test_train_scores_a_test_table(tmp_path):
    (X, y), (new_X, new_y) = loans(600), loans(300, 1)
    X.assign(bad=y).to_csv(tmp_path / "old.csv", index=False)
    new_X.assign(bad=new_y).to_csv(tmp_path / "new.csv", index=False)
    for training in (
        tb.train(X, y, test=(new_X, new_y)),
        tb.train(tmp_path / "old.csv", "bad", test=tmp_path / "new.csv"),
    ):
        scores = training["held_out"]
        assert scores["model"]["log_loss"] == pytest.approx(log_loss(new_y, training.model.predict_proba(new_X)))
        assert [scores["baseline"][key] for key in ("accuracy", "log_loss", "auc")] == pytest.approx(
            [1 - new_y.mean(), prior_loss(y, new_y), 0.5]
        )
    with pytest.raises(ValueError, match="also an input"):
        tb.train(tmp_path / "old.csv", "bad", test=tmp_path / "new.csv", output=tmp_path / "new.csv")


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"group": "Purpose"}, "Did you mean 'purpose'"),
        ({"group": "one"}, "same 'one'"),
        ({"group": [1, 2]}, "name of a column"),
        ({"group": "blank"}, "is empty"),
        ({"time": "purpose"}, "holds text"),
        ({"time": "one"}, "same 'one'"),
    ],
)
def test_a_column_that_cannot_order_or_group_is_refused(parameters, message):
    X, y = loans(100)
    with pytest.raises(ValueError, match=message):
        tb.train(X.assign(one=1, blank=None), y, **parameters)


def test_a_table_of_frequencies_is_scored_as_its_rows():
    X, y = survey(3000)
    rows = X[["q0", "q1"]].assign(y=y)
    table = rows.value_counts().reset_index()
    expected = tb.train(rows, "y")["held_out"]["model"]["log_loss"]
    assert tb.train(table, "y", sample_weight="count")["held_out"]["model"]["log_loss"] == pytest.approx(
        expected, abs=0.01
    )
    assert tb.compare(table, "y", sample_weight="count")["models"][0]["log_loss"] == pytest.approx(expected, abs=0.01)
    shares = tb.AutoNB().fit(table.assign(count=table["count"] / 3000), "y", "count")
    assert_allclose(shares.predict_proba(rows), tb.AutoNB().fit(rows, "y").predict_proba(rows), atol=1e-9)


def test_oversampling_is_seen_in_coarse_columns():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.integers(0, 3, (2000, 6)).astype(str)).add_prefix("q"), rng.random(2000) < 0.05
    rows = np.r_[np.flatnonzero(~y), rng.choice(np.flatnonzero(y), 1900)]
    assert tb.train(X.iloc[rows], y[rows])["held_out"]["model"]["auc"] < 0.62


def test_periods_order_rows_in_time():
    X, y, _ = flights(1500)
    months = X.assign(when=X["when"].dt.strftime("%Y-%m"))
    assert "latest by when" in str(tb.train(months, y, time="when"))


def test_adding_the_other_folds_equals_a_refit():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 100)
    counts, model = rng.poisson(1 + y[:, None], (100, 4)), tb.MultinomialNB()
    test = deal_folds(y) == 2
    expected = clone(model).fit(counts[~test], y[~test]).predict_proba(counts[test])
    assert_allclose(out_of_fold(model, Labelled.of(counts, y, None, None), Folds.of(y).splits)[test], expected)
