"""A provisional plan is made again as rows come, and loses nothing that the model had learned."""

import copy
import pickle
import warnings

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import tallybayes as tb
from tests.support.cases import TABLE, TEXT
from tests.support.checks import assert_same
from tests.support.datasets import region, shops
from tests.support.model_files import stored_bytes, without_rows

pytestmark = pytest.mark.filterwarnings("ignore:The model has outgrown")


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


def test_an_update_plans_again_and_says_so(cli):
    rows = shops(400).assign(noise=lambda rows: rows["noise"].round(2))
    for name, part in (("first.csv", rows[:20]), ("rest.csv", rows[20:])):
        part.to_csv(name, sep=";", decimal=",", index=False)
    cli("train", "first.csv", "--target", "y", "-o", "m.tb")
    cli("train", "first.csv", "--target", "y", "-o", "fixed.tb", "--fix-plan")
    with warnings.catch_warnings(action="error"):
        update = tb.update_model("m.tb", "rest.csv")
    assert update["planned_again"]
    assert update.model.class_count_.sum() == 400
    assert tb.evaluate("m.tb", "first.csv")["accuracy"] == 1
    assert update.model._model.schema.formats["noise"].spelling == "comma"
    tb.update_model("m.tb", rows[:5], remove=True)
    assert_same(tb.update_model("m.tb", rows[:5]).model, tb.load("m.tb"), rows)
    assert "new plan" not in cli("update", "fixed.tb", "rest.csv")


def test_an_update_keeps_every_word(tmp_path):
    X, y = TEXT.data(rows=600, missing=0)
    tb.TextNB().fit({"text": ["zebra crossing", *X["text"][:20]]}, ["ant", *y[:20]]).save(tmp_path / "m")
    with warnings.catch_warnings(action="error"):
        update = tb.update_model(tmp_path / "m", X[20:], y[20:])
    whole = tb.TextNB().fit({"text": ["zebra crossing", *X["text"]]}, ["ant", *y])
    assert update["planned_again"]
    assert update.model.vocabulary_.keys() == whole.vocabulary_.keys()
    assert_allclose(update.model.feature_count_.sum(axis=1), whole.feature_count_.sum(axis=1))


def test_new_terms_do_not_rule_out_a_class_that_the_new_rows_lack():
    rng = np.random.default_rng(0)
    y = np.r_[rng.integers(0, 3, 300), rng.integers(1, 3, 3000)]
    X = rng.normal(size=(3300, 3)) + 3 * np.eye(3)[y]
    model = without_rows(tb.AutoNB().fit(X[:200], y[:200])).partial_fit(X[300:], y[300:])
    assert model._model.lacks_counts
    assert model.score(X[200:300], y[200:300]) > 0.9


@pytest.mark.parametrize(
    ("cls", "rule"), [(tb.AutoNB, "city"), (tb.AutoNB, "x"), (tb.ScorecardNB, "city"), (tb.AODE, "x"), (tb.TAN, "city")]
)
def test_a_large_update_from_another_region_leaves_the_first_as_it_was(cls, rule, tmp_path):
    cls().fit(region("north", 1000, "city", 0), "y").save(tmp_path / "m")
    model = tb.update_model(tmp_path / "m", region("south", 5000, rule, 1)).model
    assert model.score(region("north", 1000, "city", 2), "y") > 0.93
    if cls is not tb.ScorecardNB:  # whose bins take no new values
        assert model.score(region("south", 1000, rule, 3), "y") > 0.88


def test_a_column_that_means_something_else_in_the_new_rows_is_named():
    first, later = region("city", 1000, "city", 0), region("city", 5000, "x", 1)
    with pytest.warns(UserWarning, match="'x' means something else"):
        model = without_rows(tb.AutoNB().fit(first, "y")).partial_fit(later, "y")
    assert model.score(first, "y") > 0.85


@pytest.mark.parametrize("cls", [tb.AutoNB, tb.MixedNB, tb.TAN, tb.AODE, tb.KDB, tb.CorrelatedNB, tb.ScorecardNB])
@pytest.mark.parametrize("first", [1, 5])
@pytest.mark.parametrize("keep_rows", [False, True])
def test_keys_do_not_pile_up(cls, first, keep_rows, tmp_path):
    rows = region("city", 200, "x", 0).assign(mail=[f"user{number}@example.org" for number in range(200)])
    first = max(first, 4 * (cls is tb.ScorecardNB))  # which needs both classes
    cls().fit(rows[:first], "y").save(path := tmp_path / "m", keep_rows=keep_rows)
    for start in range(first, 200, 15):
        model = tb.update_model(path, rows[start : start + 15]).model
        assert b"example.org" not in path.read_bytes()
    assert (model.columns_["mail"], model.class_count_.sum()) == ("ignore", 200)
    assert model.columns_["x"] != "categorical"
    assert tb.update_model(path, rows[-1:], remove=True).model.class_count_.sum() == 199


def test_a_kind_that_the_user_gave_is_never_taken_for_a_key():
    rows = shops(20)
    model = without_rows(tb.MixedNB(columns={"shop": "categorical"}).fit(rows[:5], "y")).partial_fit(rows[5:], "y")
    assert len(model._model.levels()["shop"]) == 20


def test_a_category_with_one_heavy_row_for_each_value_is_no_key():
    rows = shops(20).assign(w=50)
    model = without_rows(tb.MixedNB().fit(rows[:12], "y", "w")).partial_fit(rows[12:], "y")
    assert model.columns_["shop"] == "categorical"


def test_a_provisional_plan_is_never_empty():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(2000, 4))
    y = np.r_[np.arange(20) % 2, X[20:, 0] > 0]
    model = tb.AutoNB().fit(X[:20], y[:20]).fix_plan()
    assert model.terms_
    assert model.partial_fit(X[20:1000], y[20:1000]).score(X[1000:], y[1000:]) > 0.75


def test_a_model_that_cannot_plan_again_says_so_once(tmp_path):
    rows = shops(400)
    tb.TAN().fit(rows[:20], "y").save(path := tmp_path / "m")
    with pytest.warns(UserWarning, match="outgrown its plan.*train it again.*keep_rows=True") as said:
        assert [tb.update_model(path, rows[start : start + 20])["journal"] for start in range(20, 400, 20)] == [
            None
        ] * 19
    assert len(said) == 1
