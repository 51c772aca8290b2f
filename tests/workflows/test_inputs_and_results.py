"""Workflows take frames, files and documents alike, and their results keep the user's values."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from python_calamine import CalamineWorkbook
from sklearn import metrics

import tallybayes as tb
from tests.support.pages import HOSTILE, Page, hostile_table
from tests.support.processes import COMMAND


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas, lambda X: pl.from_pandas(X).lazy()])
def test_evaluate_equals_scikit_learn_under_weights(penguins, form):
    birds = pd.read_csv(penguins).assign(w=lambda X: 0.5 + X.index % 3)
    model = tb.MixedNB().fit(birds[::2], "island", "w")
    truth, weights = birds["island"], birds["w"]
    found = tb.evaluate(model, form(birds), sample_weight="w")
    assert found["log_loss"] == pytest.approx(
        metrics.log_loss(truth, model.predict_proba(birds), sample_weight=weights)
    )
    assert_allclose(
        found["confusion_matrix"], metrics.confusion_matrix(truth, model.predict(birds), sample_weight=weights)
    )
    assert_allclose(
        found.to_frame()["f1"], metrics.f1_score(truth, model.predict(birds), average=None, sample_weight=weights)
    )


def test_evaluate_adds_batches_that_have_different_new_labels(monkeypatch, tmp_path):
    monkeypatch.setattr("tallybayes.io.delimited.BLOCK_BYTES", 4)
    (tmp_path / "t.csv").write_text("x,y\n" + "0,a\n" * 5000 + "0,c\n" * 5000 + "9,d\n" * 5000 + "9,b\n")
    found = tb.evaluate(tb.GaussianNB().fit({"x": [0, 9]}, list("ab")), tmp_path / "t.csv", "y")
    assert found["new_labels"] == ["c", "d"]
    assert found["confusion_matrix"] == [[5000, 0, 0, 0], [0, 1, 0, 0], [5000, 0, 0, 0], [0, 5000, 0, 0]]


def test_documents_in_memory_go_through_every_workflow(tmp_path):
    texts, y = [f"note {n} says {'yes' if n % 2 else 'no'}" for n in range(60)], np.arange(60) % 2
    model = tb.train(texts, y).model
    assert type(model).__name__ == "TextNB"
    assert tb.evaluate(model, texts, y)["accuracy"] == tb.compare(texts, y).to_frame()["accuracy"].max() == 1
    assert tb.predict(model, texts)["prediction"].to_list() == y.tolist()
    tb.write_report(model, texts, 1 - y, tmp_path / "r.html")
    assert "says" in Page((tmp_path / "r.html").read_text()).text


def test_results_keep_users_text_as_text_in_a_notebook():
    table = hostile_table()
    training = tb.train(table, "y", model="mixed")
    for result in (training, tb.evaluate(training.model, table), tb.explain_row(training.model, table)):
        page = Page(result._repr_html_())
        assert HOSTILE[0] in page.text
        assert not {"script", "img"} & set(page.tags)
        assert "\x1b" not in repr(result)


def test_predict_keeps_rows_beside_their_answers_in_any_order():
    rows = pl.LazyFrame({"key": np.arange(90_000), "x": 4.0 * (np.arange(90_000) % 2)})
    found = tb.predict(tb.GaussianNB().fit({"x": [0.0, 4.0]}, [0, 1]), rows.unique(), keep=["key"])
    assert found.height == 90_000
    assert (found["prediction"] == found["key"] % 2).all()


def test_costs_from_a_file_with_remarks(tmp_path):
    (tmp_path / "c.csv").write_text('true,0,1,ask,remarks\n0,0,9,1,"cheap, so ask"\n1,5,0,1,\n')
    model = tb.CategoricalNB(alpha=0).fit({"x": list("aabb")}, [0, 0, 0, 1])
    assert tb.read_costs(tmp_path / "c.csv", like=model) == {0: {0: 0, 1: 9, "ask": 1}, 1: {0: 5, 1: 0, "ask": 1}}
    assert model.decide({"x": ["a", "b"]}, tb.read_costs(tmp_path / "c.csv")).tolist() == [0, "ask"]


def test_updates_of_one_file_at_the_same_time_all_count(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + "1,a\n2,b\n" * 5)
    tb.train(tmp_path / "t.csv", "y", model="gaussian", output=tmp_path / "m.tb")
    other = subprocess.Popen([*COMMAND, "update", "m.tb", "t.csv"], cwd=tmp_path, stdout=subprocess.DEVNULL)
    n_updates = 1
    with ThreadPoolExecutor(3) as pool:
        while other.poll() is None:
            n_updates += len(list(pool.map(tb.update_model, [tmp_path / "m.tb"] * 3, [tmp_path / "t.csv"] * 3)))
    assert other.returncode == 0
    assert tb.load(tmp_path / "m.tb").class_count_.sum() == 10 * (n_updates + 1)


@pytest.mark.parametrize("output", ["o.csv", "o.jsonl", "o.parquet", "o.xlsx"])
def test_columns_of_any_type_can_be_kept(cli, output):
    columns = {"x": [1.0, 2.0], "list": [[1], [2, 3]], "span": [timedelta(1), timedelta(2)], "bytes": [b"a", b"\xff"]}
    pl.DataFrame(columns | {"y": ["p", "q"]}).write_parquet("t.parquet")
    ignored = ["--column", "list=ignore"]
    assert "holds lists" in cli("train", "t.parquet", "--target", "list", fails=True)
    for target in ("span", "bytes", "y"):
        cli("train", "t.parquet", "--target", target, "--model", "mixed", *ignored, "-o", "m.tb")
    cli("predict", "m.tb", "t.parquet", "--keep", "list", "--keep", "span", "--keep", "bytes", "-o", output)
    assert tb.read_table(output).collect().columns[:4] == ["list", "span", "bytes", "prediction"]
    if output == "o.csv":
        assert pl.read_csv(output).row(1)[:3] == ("[2, 3]", 172_800, "\\xff")


def test_a_workbook_holds_text_as_text(tmp_path):
    cells = ["=1+1", "http://example.org", "007"]
    model = tb.CategoricalNB().fit({"x": cells}, cells)
    tb.predict(model, {"x": cells, "id": [2**60 + 1] * 3}, keep=["x", "id"], output=tmp_path / "o.xlsx")
    rows = CalamineWorkbook.from_path(tmp_path / "o.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [row[:3] for row in rows[1:]] == [[cell, str(2**60 + 1), cell] for cell in cells]


@pytest.mark.parametrize("name", ["^a$", "*", "[id]", "w × h", "(intercept)"])
def test_an_odd_name_is_a_column_like_any_other(cli, name):
    x = np.arange(40) % 4
    pl.DataFrame({name: [f"v{code}" for code in x], "a": x % 2 + 0.5, "^y$": x // 2}).write_csv("t.csv")
    cli("train", "t.csv", "--target", "^y$", "--model", "tan")
    assert cli("predict", "t.tb", "t.csv", "--keep", name).startswith(f"{name},prediction")
    assert "2 terms of 1 column, 1 term of 2 columns" in cli("inspect", "t.tb")
    assert name in cli("explain", "t.tb", "t.csv")
    assert tb.read_table("t.csv", like="t.tb").collect().columns == [name, "a", "^y$"]
    ax = tb.plot_structure(tb.load("t.tb"), ax=pytest.importorskip("matplotlib.figure").Figure().subplots())
    assert {text.get_text() for text in ax.texts} == {name, "a"}


def test_a_row_is_explained_in_the_spelling_that_an_option_gives(tmp_path):
    days = pd.date_range("2024-01-05", periods=60, freq="5D")
    model = tb.MixedNB().fit(pd.DataFrame({"day": days}), days.month > 5)
    written = pd.DataFrame({"day": days.strftime("%d/%m/%Y")})
    written.to_csv(tmp_path / "days.csv", index=False)
    expected = tb.explain_row(model, pd.DataFrame({"day": days.date})).to_dict()
    assert tb.explain_row(model, tmp_path / "days.csv", dates="day-first").to_dict() == expected
    assert tb.explain_row(model, written, dates="day-first").to_dict() == expected


def test_the_weights_are_never_taken_for_the_labels(tmp_path):
    (path := tmp_path / "weighted.arff").write_text(
        "@relation r\n@attribute x numeric\n@attribute y {a,b}\n@data\n1,a,{5}\n2,b,{2}\n"
    )
    with pytest.raises(ValueError, match="as in y='y'"):
        tb.train(path)
    with pytest.raises(ValueError, match="holds the weights"):
        tb.train(path, "instance_weight")


@pytest.mark.parametrize("fit", [lambda rows: tb.MixedNB().fit(rows, "y"), lambda rows: tb.train(rows, "y").model])
def test_a_model_of_read_tables_frame_stores_the_files_formats(tmp_path, fit):
    lines = [
        f"{13 + n % 9}/0{1 + n % 2 * 8}/2024;{n % 2 * 3}.{500 + n},5;{'ab'[n % 2]}".replace(";0.", ";")
        for n in range(60)
    ]
    (tmp_path / "all.csv").write_text("\n".join(["day;sum;y", *lines, "14/01/2024;501,5;"]))
    (tmp_path / "one.csv").write_text("day;sum\n01/09/2024;3.510\n")
    rows = tb.read_table(tmp_path / "all.csv")
    with pytest.raises(ValueError, match="no label"):
        tb.MixedNB().fit(rows, "y")
    assert "Left out 1 row with no label" in str(tb.train(rows, "y", model="mixed"))
    (tmp_path / "all.csv").write_text("\n".join(["day;sum;y", *lines]))
    model = fit(tb.read_table(tmp_path / "all.csv"))
    assert tb.read_table(tmp_path / "one.csv", like=model).collect().row(0) == (datetime(2024, 9, 1), 3510)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_a_frame_is_evaluated_as_its_file_is(tmp_path, library):
    columns = {"w": [1.0, 2, 3, 4, 5, 6], "y": ["a", "a", "b", "a", "b", None]}
    pl.DataFrame(columns).write_csv(tmp_path / "rows.csv")
    model = tb.MixedNB().fit(pl.DataFrame(columns)[:5], "y")
    expected = tb.evaluate(model, tmp_path / "rows.csv", sample_weight="w")
    assert (expected["rows"], expected["unlabelled_rows"]) == (15, 1)
    assert tb.evaluate(model, library(columns), sample_weight="w").to_dict() == expected.to_dict()


def test_a_newcomers_mistakes_are_named(tmp_path, penguins):
    (costs := tmp_path / "costs.csv").write_text("class,call,review,note\na,1,2 hours,cheap\nb,0,3 hours,dear\n")
    with pytest.raises(ValueError, match="the cost of 'review' for 'a' is '2 hours'"):
        tb.read_costs(costs)
    costs.write_text("class;call;wait\na;1,500;0\nb;0;2\n")
    assert tb.read_costs(costs, decimal="comma")["a"]["call"] == 1.5
    with pytest.raises(ValueError, match="The type of column 'year'"):
        tb.read_table(penguins, types={"year": str})
    with pytest.raises(TypeError, match="Did you mean y="):
        tb.compare(penguins, target="species")
    with pytest.raises(ValueError, match="reads 'island' as a feature"):
        tb.evaluate(tb.train(penguins, "species", model="mixed").model, penguins, "island")
