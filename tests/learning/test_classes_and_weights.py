"""An update learns late classes, and keeps the model's labels, positive class and column of weights."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tallybayes as tb
from tests.support.cases import TABLE, TEXT
from tests.support.datasets import region, shops
from tests.support.model_files import without_rows

pytestmark = pytest.mark.filterwarnings("ignore:The model has outgrown")


def test_a_new_class_leaves_the_others_alone_and_is_learned():
    X, y = TEXT.data(rows=600, missing=0)
    model, test = tb.TextNB().fit(X, y), TEXT.data(1, missing=0)[0]
    before = model.predict_proba(test)
    after = model.partial_fit(["zebra yak"], ["zoo"]).predict_proba(test)
    assert_allclose(after[:, :3], before, atol=0.03)
    assert model.partial_fit(["zebra yak"] * 20, ["zoo"] * 20).predict(["yak zebra"]) == "zoo"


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
