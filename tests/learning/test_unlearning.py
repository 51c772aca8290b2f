"""Rows are unlearned exactly, or the call is refused."""

import copy
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import tallybayes as tb
from tests.support.cases import TABLE, TEXT
from tests.support.checks import assert_same
from tests.support.datasets import shops
from tests.support.model_files import without_rows

pytestmark = pytest.mark.filterwarnings("ignore:The model has outgrown")


def test_a_new_plan_does_not_bring_back_unlearned_rows():
    X, y = TABLE.data(rows=200)
    wrong = np.where(np.arange(200) < 5, "auk", y)
    model = tb.TAN().fit(pd.concat([X[:60], X[10:12]]), [*wrong[:60], *y[10:12]])
    model.unlearn(X[:5], wrong[:5]).unlearn(X[10:12], y[10:12]).partial_fit(X[60:], y[60:])
    assert_same(model, tb.TAN().fit(X[5:], y[5:]), X)


def test_a_column_that_only_the_unlearned_row_varied_is_constant_again():
    X, y = np.column_stack([np.arange(40.0), np.full(40, 0.1)]), np.arange(40) // 20
    model = tb.GaussianNB().fit(X, y).partial_fit([[3, 0.7]], [0]).unlearn([[3, 0.7]], [0])
    assert_same(model, tb.GaussianNB().fit(X, y), X * [1, 3], tolerance=1e-7)


def test_an_outlier_is_unlearned_exactly_or_refused():
    X, y = np.random.default_rng(0).normal(size=(100, 1)), np.arange(100) % 2
    model = tb.GaussianNB().fit(X, y)
    assert_same(copy.copy(model).partial_fit([[9999]], [0]).unlearn([[9999]], [0]), model, X, tolerance=1e-7)
    with pytest.raises(ValueError, match="so far out"):
        model.partial_fit([[1e12]], [0]).unlearn([[1e12]], [0])


@pytest.mark.parametrize(
    ("model", "X", "row"),
    [
        (tb.BernoulliNB(), [[1], [1], [0]], [0]),
        (tb.GaussianNB(), [[1], [2], [0]], [9]),
        (tb.MultinomialNB(), [[1], [2], [0]], [9]),
        (tb.CategoricalNB(), [[1], [2], [0]], [0]),
        (tb.TextNB(), ["a", "a b", "c"], "b"),
        (tb.TextNB("multinomial"), ["a", "a b", "c"], "c"),
    ],
)
def test_one_row_that_was_never_added(model, X, row):
    with pytest.raises(ValueError, match="never added"):
        model.fit(X, [0, 0, 1]).unlearn([row], [0])


def test_remove_and_decay_from_the_command(cli, penguins):
    cli("train", penguins, "--target", "species", "--model", "mixed", "-o", "m.tb")
    before, rows = tb.load("m.tb"), tb.read_table(penguins).collect()
    rows.head(3).with_columns(species=pl.lit("Emperor")).write_csv("wrong.csv")
    assert "never added" in cli("update", "m.tb", "wrong.csv", "--remove", fails=True)
    cli("update", "m.tb", "wrong.csv")
    assert "no rows left: Emperor.\nRemoved 3 rows" in cli("update", "m.tb", "wrong.csv", "--remove")
    assert_same(tb.load("m.tb"), before, rows, tolerance=1e-7)
    cli("update", "m.tb", "--decay", "0.5")
    cli("update", "m.tb", penguins, "--decay", "0.5")
    assert_allclose(tb.load("m.tb").class_count_, 1.25 * before.class_count_)
    content = Path("m.tb").read_bytes()
    for wrong in (["--decay", "2"], [], ["--remove"], [penguins, "--remove", "--decay", "0.5"]):
        cli("update", "m.tb", *wrong, fails=True)
    assert Path("m.tb").read_bytes() == content


def test_a_weighted_row_is_not_half_removed(cli):
    rows = shops(100).assign(w=5)
    rows.to_csv("all.csv", index=False)
    cli("train", "all.csv", "--target", "y", "--weight", "w", "--model", "mixed", "-o", "m.tb")
    rows[:1].drop(columns="w").to_csv("one.csv", index=False)
    assert "no column 'w'" in cli("update", "m.tb", "one.csv", "--remove", fails=True)
    rows[:1].to_csv("one.csv", index=False)
    cli("update", "m.tb", "one.csv", "--remove")
    assert tb.load("m.tb").class_count_.sum() == 495


@pytest.mark.parametrize("has_rows", [True, False])
def test_a_value_that_the_plan_ignored_never_comes_back(has_rows, tmp_path):
    rows = shops(400).assign(noise=np.arange(400) % 2)
    rows.loc[3, "shop"] = "Atlantis"
    tb.AutoNB().fit(rows[:20], "y").save(path := tmp_path / "m", keep_rows=has_rows)
    tb.update_model(path, rows[20:24].assign(shop=["Lemuria", "s1", "s2", "s3"]))
    tb.update_model(path, pd.concat([rows[3:4], rows[20:21].assign(shop="Lemuria")]), remove=True)
    model = tb.update_model(path, rows[24:]).model
    written = tb.to_sql(model, "t", "sqlite").encode() + b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert model.columns_["shop"] == "categorical"
    assert b"Atlantis" not in written
    assert b"Lemuria" not in written


def test_twins_are_told_apart_by_the_columns_that_the_plan_ignores():
    rows = shops(20).assign(noise=0, y=0)
    model = tb.MixedNB().fit(rows, "y")
    with pytest.raises(ValueError, match="differ only in column 'shop'"):
        model.unlearn(rows[:1].drop(columns="shop"), "y")
    with pytest.raises(ValueError, match="never added"):
        model.unlearn(rows[:1].assign(shop="elsewhere"), "y")
    assert model.class_count_.tolist() == [20]


@pytest.mark.parametrize(("case", "first"), [(TABLE, 40), (TEXT, 6), (TEXT, 40)], ids=str)
def test_first_rows_are_unlearned_exactly_after_the_plan_has_grown(case, first):
    X, y = case.data(rows=200, missing=0)
    model = without_rows(case.model().fit(X[:first], y[:first])).partial_fit(X[first:], y[first:])
    model.unlearn(X[:3], y[:3]).decay(0.8).unlearn(X[3:first], y[3:first])
    assert_same(model, copy.copy(model).fit_shard(X[first:], y[first:]).decay(0.8), X, tolerance=1e-6)


def test_without_its_journal_a_grown_plan_refuses_to_unlearn():
    X, y = TABLE.data(rows=200)
    model = without_rows(without_rows(tb.AutoNB().fit(X[:40], y[:40])).partial_fit(X[40:], y[40:]))
    with pytest.raises(ValueError, match="cannot be unlearned exactly"):
        model.unlearn(X[:1], y[:1])
    assert model.partial_fit(X[:1], y[:1]).unlearn(X[:1], y[:1]).class_count_.sum() == pytest.approx(200)
