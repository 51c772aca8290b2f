"""Planning again, unlearning and decay, beyond the laws of the contract suite."""

import copy
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

import tallybayes as tb
from tests.support.cases import Case, documents, table
from tests.support.checks import assert_same
from tests.support.datasets import shops
from tests.support.model_files import stored_bytes

TABLE, TEXT = Case("AutoNB", table), Case("TextNB", documents)


pytestmark = pytest.mark.filterwarnings("ignore:The model has outgrown")


def without_rows(model):
    return pickle.loads(pickle.dumps(model))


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
    assert fading._model.plan_rows <= 700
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
    assert "no column 'w'" in cli("update", "m.tb", "one.csv", "--remove", fails=True)
    rows[:1].to_csv("one.csv", index=False)
    cli("update", "m.tb", "one.csv", "--remove")
    assert tb.load("m.tb").class_count_.sum() == 495


def test_decay_never_leaves_a_model_that_cannot_predict():
    X, y = TABLE.data()
    model = tb.AutoNB().fit(X, y).decay(1e-60)
    with pytest.raises(ValueError, match="nothing would be left"):
        model.decay(1e-60)
    assert np.isfinite(model.predict_proba(X)).all()


def region(name, n_rows, rule, seed):
    rng = np.random.default_rng(seed)
    city, x = rng.integers(0, 20, n_rows), rng.normal(size=n_rows)
    is_yes = (city % 2 == 0 if rule == "city" else x > 0) ^ (rng.random(n_rows) < 0.04)
    return pd.DataFrame({"city": [f"{name}{number}" for number in city], "x": x, "y": np.where(is_yes, "yes", "no")})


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


def test_after_a_decay_a_row_goes_at_the_weight_that_it_has_or_not_at_all():
    X, y = TABLE.data()
    model = tb.MixedNB().fit(X, y).decay(0.5)
    with pytest.raises(ValueError, match=r"has decayed.*sample_weight="):
        without_rows(model).unlearn(X[:2], y[:2])
    assert without_rows(model).unlearn(X[:2], y[:2], [0.5, 0.5]).class_count_.sum() == 74
    assert model.unlearn(X[:2], y[:2]).class_count_.sum() == 74


@pytest.mark.parametrize("cls", [tb.GaussianNB, tb.AutoNB, tb.ScorecardNB])
def test_the_positive_class_stays_on_every_route(cls, tmp_path):
    rows = region("city", 600, "x", 0).drop(columns="city")
    first, later = pd.concat([rows[rows["y"] == "no"][:100], rows[rows["y"] == "yes"][:30]]), rows[rows["y"] == "yes"]
    model = cls().fit(first, "y")
    model.save(tmp_path / "m")
    routes = [
        copy.copy(model).partial_fit(later, "y"),
        copy.copy(model).unlearn(first[:90], "y"),
        tb.update_model(tmp_path / "m", later).model,
        model.merge(model.fit_shard(later, "y")),
        model.fit_shard(later, "y").merge(model),
    ]
    for grown in routes:
        assert grown.class_count_[1] > grown.class_count_[0]
        assert tb.predict(grown, {"x": [-2.0, 2.0]}, top=1)["prediction"].to_list() == ["yes"]


def test_the_column_of_weights_is_used_or_asked_for(cli):
    rows = shops(200).assign(w=2000.0 + np.arange(200) % 7)
    tb.AutoNB().fit(rows[:50], "y", "w").save("m.tb", keep_rows=True)
    unit, total = tb.load("m.tb")._model.schema.weight_unit, rows["w"].sum()
    rows[50:].to_csv("later.csv", index=False)
    rows[50:].drop(columns="w").to_csv("bare.csv", index=False)
    for later in ("later.csv", rows[50:], rows[50:].to_dict("records")):
        grown = tb.update_model("m.tb", later, output="new.tb").model
        assert (grown.class_count_.sum(), grown._model.schema.weight_unit) == (total, unit)
    assert tb.load("m.tb").partial_fit(rows[50:], "y").class_count_.sum() == total
    assert tb.load("m.tb").fit_shard(rows, "y").class_count_.sum() == total
    assert "no column 'w'" in cli("update", "m.tb", "bare.csv", fails=True)
    with pytest.raises(ValueError, match="no column 'w'"):
        tb.load("m.tb").partial_fit(rows.drop(columns="w"), "y")
    assert "Added 3 rows, weighing 15," in str(tb.update_model("m.tb", rows[:3].assign(w=5)))


def test_a_label_that_resembles_a_class_is_that_class(tmp_path):
    rows = [{"x": float(number), "y": ">50K" if number > 9 else "<=50K"} for number in range(20)]
    model, slip = tb.MixedNB().fit(rows, "y"), {"x": 30.0, "y": ">50k"}
    model.save(path := tmp_path / "m", keep_rows=True)
    with pytest.warns(UserWarning, match="Read the label '>50k' as '>50K'"):
        grown = [copy.copy(model).partial_fit([slip] * 30, "y"), tb.update_model(path, [slip] * 30).model]
    assert [each.class_count_.tolist() for each in grown] == [[10, 40]] * 2
    with pytest.raises(ValueError, match="may be one class"):
        model.partial_fit([slip, rows[-1]], "y")
    assert len(tb.update_model(path, [slip], similar_labels="keep").model.classes_) == 3
    assert len(model.partial_fit([slip], "y", classes=[">50k"]).classes_) == 3


def test_bins_may_be_arrays():
    rows = region("city", 200, "x", 0)
    model = tb.ScorecardNB(bins={"x": np.array([-1.0, 0, 1])}).fit(rows[:100], "y")
    assert model.partial_fit(rows[100:], "y").class_count_.sum() == 200
    with pytest.raises(ValueError, match="bins is now"):
        model.set_params(bins={"x": np.array([-1.0, 0, 2])}).partial_fit(rows, "y")


@pytest.mark.parametrize(("cls", "name"), [(tb.TextNB, "short-text/banking77"), (tb.AutoNB, "tabular/letter")])
def test_a_late_class_of_five_rows_is_found_about_as_often_as_after_a_new_fit(cls, name, shared):
    X = pd.read_parquet(shared / "data" / f"{name}.parquet").drop(columns="split", errors="ignore")
    y, recalls = X.pop("class").to_numpy(str), []
    for rng in map(np.random.default_rng, range(3)):
        late, order = rng.choice(np.unique(y), len(set(y)) // 7, replace=False), rng.permutation(len(y))
        early = order[~np.isin(y[order], late)][:3000]
        five = np.concatenate([order[y[order] == label][:5] for label in late])
        test = np.setdiff1d(np.flatnonzero(np.isin(y, late)), five)
        model = cls().fit(X.iloc[early], y[early])
        models = [each.partial_fit(X.iloc[five], y[five]) for each in (without_rows(model), model)]
        models.append(cls().fit(X.iloc[np.r_[early, five]], y[np.r_[early, five]]))
        recalls.append([each.score(X.iloc[test], y[test]) for each in models])
    from_counts, from_rows, fitted = np.mean(recalls, axis=0)
    assert from_counts > 0.8 * fitted > 0.05
    assert from_rows == fitted


def test_one_row_and_many_agree_on_a_late_class(monkeypatch):
    monkeypatch.setattr("tallybayes.models.auto.model._EXCERPT_COST", 1)
    X, y = TABLE.data(rows=600)
    model = tb.AutoNB().fit(X, y).fix_plan().partial_fit(X[:5], ["yak"] * 5)
    assert_allclose(model.predict_proba(X[:1]), model.predict_proba(X)[:1], atol=1e-12)


def test_a_late_class_that_is_like_all_the_others_takes_few_of_their_rows():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (3000, 30))
    y = (X[:, :9].sum(axis=1) > 4) * 1
    model = tb.AutoNB().fit(X[:2000], y[:2000]).partial_fit(X[2000:2020], [2] * 20)
    assert (model.predict(X[2020:]) == 2).mean() < 0.06
