"""Planning again, unlearning and decay, beyond the laws of the contract suite."""

import copy
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cases import Case, documents, table
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss
from test_contract import assert_same, stored_bytes

import tallybayes as tb

TABLE, TEXT = Case("AutoNB", table), Case("TextNB", documents)


def shops(rows, seed=0):
    """In a few rows, the shops look like keys. They alone tell the class."""
    rng = np.random.default_rng(seed)
    shop = np.concatenate([np.arange(min(rows, 20)), rng.integers(0, 60, max(rows - 20, 0))])
    return pd.DataFrame({"shop": [f"s{number}" for number in shop], "noise": rng.normal(size=rows), "y": shop % 2})


@pytest.mark.parametrize("form", [lambda rows: rows, pl.from_pandas, lambda rows: rows.to_dict("records")])
def test_a_column_that_was_ignored_comes_back(form):
    rows = shops(300)
    model = tb.MixedNB().fit(rows[:20], "y")
    assert model.columns_["shop"] == "ignore"
    for start in range(20, 300, 2):  # more batches than are held apart
        model.partial_fit(form(rows[start : start + 2]), "y")
    assert_same(model, tb.MixedNB().fit(rows, "y"), rows)


def test_kept_rows_are_copies_and_stay_in_memory(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(120, 2)), np.arange(120) % 2
    buffer = X[:40].copy()
    model = tb.TAN().partial_fit(buffer, y[:40])
    for start in (40, 80):
        buffer[:] = X[start : start + 40]
        model.partial_fit(buffer, y[start : start + 40])
    assert_same(model, tb.TAN().fit(X, y), X)
    model = tb.MixedNB().fit(shops(20), "y")
    assert b"s17" not in stored_bytes(model, tmp_path / "m") + pickle.dumps(model)


@pytest.mark.parametrize("hold", [lambda model, rows: model.fix_plan(), lambda model, rows: model.fit_shard(*rows)])
def test_a_fixed_or_shared_plan_stays(hold, tmp_path):
    X, y = TABLE.data(rows=300)
    model = tb.TAN().fit(X[:30], y[:30])
    hold(model, (X, y))
    model.save(tmp_path / "m")
    shard = copy.copy(model).fit_shard(X[30:], y[30:])
    for grown in (copy.copy(model), tb.load(tmp_path / "m")):
        assert_same(grown.partial_fit(X[30:], y[30:]), model.merge(shard), X)
        assert grown.merge(shard).class_count_.sum() == 570


@pytest.mark.parametrize("form", [lambda rows: rows, lambda rows: pl.from_pandas(rows).lazy()])
@pytest.mark.parametrize("step", [50, 400])
def test_a_plan_settles_at_the_limit_and_loses_no_row(form, step, monkeypatch):
    monkeypatch.setattr("tallybayes.sources.kept.MOST_ROWS", 200)
    rows = shops(420)
    model = tb.MixedNB().fit(rows[:20], "y")
    for start in range(20, 420, step):
        model.partial_fit(form(rows[start : start + step]), "y")
    assert model._kept is model._model.plan_rows is None
    assert_same(model, tb.MixedNB().fit(rows, "y"), rows)


def test_a_bad_batch_that_would_bring_a_new_plan_changes_nothing():
    X, y = TABLE.data()
    model = tb.MixedNB().fit(X[:30], y[:30])
    for bad in (X.drop(columns="size"), X.assign(size="huge"), X.assign(size=np.inf)):
        with pytest.raises(ValueError, match="size"):
            model.partial_fit(bad, y)
    with pytest.raises(ValueError, match="mix strings and numbers"):
        model.partial_fit(X, np.arange(150) % 2)
    assert_same(model.partial_fit(X[30:], y[30:]), tb.MixedNB().fit(X, y), X)


def test_a_new_plan_does_not_bring_back_unlearned_rows():
    X, y = TABLE.data(rows=200)
    wrong = np.where(np.arange(200) < 5, "auk", y)
    model = tb.TAN().fit(pd.concat([X[:60], X[10:12]]), [*wrong[:60], *y[10:12]])
    model.unlearn(X[:5], wrong[:5]).unlearn(X[10:12], y[10:12]).partial_fit(X[60:], y[60:])
    assert_same(model, tb.TAN().fit(X[5:], y[5:]), X)


def test_an_update_plans_again_and_says_what_it_kept(cli, capsys):
    rows = shops(400).assign(noise=lambda rows: rows["noise"].round(2))
    for name, part in (("first.csv", rows[:20]), ("rest.csv", rows[20:])):
        part.to_csv(name, sep=";", decimal=",", index=False)
    cli("train", "first.csv", "--target", "y", "-o", "m.tb")
    cli("train", "first.csv", "--target", "y", "-o", "fixed.tb", "--fix-plan")
    with pytest.warns(UserWarning, match="earlier rows, which weigh 20, it kept the counts of classes"):
        update = tb.update_model("m.tb", "rest.csv")
    assert update["planned_again"]
    assert update.model.class_count_.sum() == 400
    assert tb.evaluate("m.tb", "first.csv")["accuracy"] == 1
    assert update.model._model.schema.formats["noise"].spelling == "comma"
    with pytest.raises(ValueError, match="For an earlier row, train again"):
        tb.update_model("m.tb", "first.csv", remove=True)
    assert "new plan" not in cli("update", "fixed.tb", "rest.csv") + cli("update", "m.tb", "rest.csv")


def test_an_update_keeps_every_word_and_a_class_that_its_file_lacks(tmp_path):
    X, y = TEXT.data(rows=600, missing=0)
    tb.TextNB().fit({"text": ["zebra crossing", *X["text"][:20]]}, ["ant", *y[:20]]).save(tmp_path / "m")
    with warnings.catch_warnings(action="error"):
        update = tb.update_model(tmp_path / "m", X[20:], y[20:])
    whole = tb.TextNB().fit({"text": ["zebra crossing", *X["text"]]}, ["ant", *y])
    assert update["planned_again"]
    assert update.model.vocabulary_.keys() == whole.vocabulary_.keys()
    assert_allclose(update.model.feature_count_.sum(axis=1), whole.feature_count_.sum(axis=1))
    X, y = TABLE.data(rows=400)
    tb.AutoNB().fit(X[:20], y[:20]).save(tmp_path / "m")
    assert not tb.update_model(tmp_path / "m", X[y != "cow"], y[y != "cow"])["planned_again"]


def test_a_new_class_leaves_the_others_alone_and_is_learned():
    X, y = TEXT.data(rows=600, missing=0)
    model, test = tb.TextNB().fit(X, y), TEXT.data(1, missing=0)[0]
    before = model.predict_proba(test)
    after = model.partial_fit(["zebra yak"], ["zoo"]).predict_proba(test)
    assert_allclose(after[:, :3], before, atol=0.03)
    assert model.partial_fit(["zebra yak"] * 20, ["zoo"] * 20).predict(["yak zebra"]) == "zoo"


def test_decay_follows_a_rule_that_changes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    y = np.where(np.arange(3000) < 1500, X[:, 0], X[:, 1]) + 0.3 * rng.normal(size=3000) > 0
    fading, keeping = tb.AutoNB().fit(X[:100], y[:100]), tb.AutoNB().fit(X[:2800], y[:2800])
    for start in range(100, 2800, 100):
        fading.decay(0.6).partial_fit(X[start : start + 100], y[start : start + 100])
    assert (
        log_loss(y[2800:], fading.predict_proba(X[2800:])) < 0.35 < log_loss(y[2800:], keeping.predict_proba(X[2800:]))
    )
    assert fading._kept.n_rows < 2000
    assert fading.n_features_in_ == len(fading.columns_) == 3


def test_a_decayed_vocabulary_stops_growing():
    model, sizes = tb.TextNB("multinomial").fit(["a", "b"], [0, 1]), []
    for day in range(40):
        model.decay(0.5).partial_fit([f"a x{day}", f"b y{day}"], [0, 1])
        sizes.append(len(model.vocabulary_))
    assert sizes[-1] == sizes[15] == 22


@pytest.mark.parametrize("factor", [0, -1, 1.5, np.nan, "half", None])
def test_a_wrong_factor_is_refused(factor):
    with pytest.raises(ValueError, match="factor"):
        tb.GaussianNB().fit([[0], [1]], [0, 1]).decay(factor)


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
    assert "weighed by 'w'" in cli("update", "m.tb", "one.csv", "--remove", fails=True)
    rows[:1].to_csv("one.csv", index=False)
    cli("update", "m.tb", "one.csv", "--remove")
    assert tb.load("m.tb").class_count_.sum() == 495


def test_decay_never_leaves_a_model_that_cannot_predict():
    X, y = TABLE.data()
    model = tb.AutoNB().fit(X, y).decay(1e-60)
    with pytest.raises(ValueError, match="nothing would be left"):
        model.decay(1e-60)
    assert np.isfinite(model.predict_proba(X)).all()
