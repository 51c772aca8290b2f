"""The commands train, predict, evaluate, explain and compare, and a mistake gets one line."""

import io
import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import tallybayes as tb


def read(text):
    return pl.read_csv(io.StringIO(text), infer_schema=False)


def test_train_shows_its_work_and_saves_a_model_of_all_rows(cli, penguins):
    out = cli(
        "train", penguins, "--target", "species", "--model", "mixed", "--column", "year=ignore", "--set", "alpha=0.5"
    )
    assert "344 rows, 8 columns" in out
    assert ["year", "ignore", "0.0%"] in [line.split() for line in out.splitlines()]
    assert "44.2%" in next(line for line in out.splitlines() if "baseline" in line)
    table = pl.read_csv(penguins, null_values="NA")
    expected = tb.MixedNB(columns={"year": "ignore"}, alpha=0.5).fit(table, "species")
    assert_allclose(tb.load("penguins.tb").predict_proba(table), expected.predict_proba(table))
    assert "Saved penguins-2.tb" in cli("train", penguins, "--target", "species")


def test_predict_and_evaluate_agree_with_scikit_learns_metrics(cli, penguins):
    cli("train", penguins, "--target", "species", "--model", "mixed", "-o", "m.tb")
    predicted = read(cli("predict", "m.tb", penguins, "--keep", "species", "--keep", "sex"))
    assert predicted.columns == ["species", "sex", "prediction", "p_Adelie", "p_Chinstrap", "p_Gentoo"]
    assert predicted["species", "sex"].equals(read(penguins.read_text())["species", "sex"])
    truth, called = predicted["species"].to_list(), predicted["prediction"].to_list()
    scores = json.loads(cli("evaluate", "m.tb", penguins, "--json"))
    report = metrics.classification_report(truth, called, output_dict=True)
    assert scores["accuracy"] == report["accuracy"]
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(truth, predicted[:, 3:].cast(float).to_numpy()))
    assert scores["confusion_matrix"] == metrics.confusion_matrix(truth, called).tolist()
    for ours, name in [
        (scores["macro"], "macro avg"),
        (scores["weighted"], "weighted avg"),
        (scores["per_class"]["Adelie"], "Adelie"),
    ]:
        assert list(ours.values()) == pytest.approx(list(report[name].values()))
    assert "weighted mean" in cli("evaluate", "m.tb", penguins)


@pytest.mark.parametrize(
    "labels", [("007", "7"), ("1.0", "1.50"), ("true", "false"), ("+", "-1"), ("NA", "EU"), ("是", "否")]
)
def test_labels_come_back_as_typed_and_unlabelled_rows_are_counted(cli, labels):
    Path("t.csv").write_text("x,y\n" + f"a,{labels[0]}\nb,{labels[1]}\n" * 5 + "a,\n")
    assert "Left out 1 row with no label" in cli("train", "t.csv", "--target", "y")
    assert read(cli("predict", "t.tb", "t.csv"))["prediction"].to_list() == [*labels * 5, labels[0]]
    scores = json.loads(cli("evaluate", "t.tb", "t.csv", "--json"))
    assert (scores["accuracy"], scores["rows"], scores["unlabelled_rows"]) == (1, 10, 1)


def test_a_model_from_python_scores_a_file_with_a_new_label(cli):
    tb.GaussianNB().fit([[0], [1], [8], [9]], [1, 1, 2, 2]).save("m.tb")
    Path("t.csv").write_text("x,y\n0,1\n9,2.0\n9,3\n")
    assert json.loads(cli("evaluate", "m.tb", "t.csv", "--target", "y", "--json"))["confusion_matrix"] == [
        [1, 0, 0],
        [0, 1, 0],
        [0, 1, 0],
    ]


@pytest.mark.parametrize("name", tb.ESTIMATORS)
def test_every_model_trains_by_name(cli, name):
    Path("t.csv").write_text("a,b,y\n" + "3,0,p\n0,2,q\n" * 20)
    if name == "TextNB":
        Path("t.csv").write_text("a,y\n" + "good fun,p\nbad dull,q\n" * 20)
    cli("train", "t.csv", "--target", "y", "--model", name.removesuffix("NB").lower())
    assert type(tb.load("t.tb")).__name__ == name
    assert json.loads(cli("evaluate", "t.tb", "t.csv", "--json"))["accuracy"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "specis"], "Did you mean 'species'"),
        (["--target", "bill_depth_mm"], "continuous"),
        (["--target", "body_mass_g"], "continuous"),
        ([], "--target"),
        (["--target", "sex", "--model", "best"], "--model one of"),
        (["--target", "sex", "--model", "gaussian"], "Column 'island': 'Torgersen' is not a number"),
        (["--target", "sex", "--set", "alfa=1"], "alfa"),
        (["--target", "sex", "--column", "year=ranked"], "'categorical'"),
        (["--target", "sex", "-o", "nowhere/m.tb"], "folder that exists"),
        (["--traget", "sex"], "--traget"),
    ],
)
def test_a_mistake_gets_one_line(cli, penguins, arguments, message):
    assert message in cli("train", penguins, *arguments, fails=True)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("content", "message"), [("", "empty"), ("x,y\n", "no rows"), ("x,y\n1,\n", "no labels"), (None, "No such file")]
)
def test_a_useless_file_gets_one_line(cli, content, message):
    if content is not None:
        Path("t.csv").write_text(content)
    assert message in cli("train", "t.csv", "--target", "y", fails=True)


@pytest.mark.parametrize(
    ("header", "row", "model"),
    [
        ("id,text,y", "{n},很好吃 下次 还来 {n},{y}", "TextNB"),
        ("text,y", "so {y},{y}", "TextNB"),
        ("text,x,y", "a b {n},{y},{y}", "AutoNB"),
    ],
)
def test_the_default_model_suits_the_file(cli, header, row, model):
    Path("t.csv").write_text("\n".join([header, *(row.format(n=n, y=n % 2) for n in range(60))]))
    assert f"Model: {model}" in cli("train", "t.csv", "--target", "y")


def test_predict_needs_no_scikit_learn(cli, penguins):
    cli("train", penguins, "--target", "species")
    code = "import sys; from tallybayes.cli.app import run; run(sys.argv[1:]); sys.exit('sklearn' in sys.modules)"
    result = subprocess.run(
        [sys.executable, "-c", code, "predict", "penguins.tb", penguins], capture_output=True, check=True
    )
    assert (len(result.stdout.splitlines()), result.stderr) == (345, b"")


def test_all_the_public_tables(cli, shared):
    for path in sorted((shared / "data/tabular").glob("*.parquet")):
        cli("train", path, "--target", "class", "-o", "m.tb")
        truth = pl.read_parquet(path)["class"]
        hits = read(cli("predict", "m.tb", path))["prediction"] == truth
        assert json.loads(cli("evaluate", "m.tb", path, "--json"))["accuracy"] == pytest.approx(hits.mean())
        assert hits.mean() > 0.45


def test_one_category_in_other_spellings(cli, tmp_path):
    composed, decomposed = "Zürich West", "Zu\u0308rich\u00a0West"
    rows = [f"{composed},１２,yes", f"{decomposed},13,yes", "a,30,no", "A,３１.５,yes", "Bern,32,no"] * 6
    (tmp_path / "train.csv").write_text("\n".join(["town,age,y", *rows]), "utf-8")
    cli("train", "train.csv", "--target", "y", "--model", "mixed", "-o", "m.tb")
    levels = tb.load("m.tb")._model.levels()
    assert levels == {"town": ["A", "Bern", composed, "a"]}
    assert tb.load("m.tb")._model.tallies.parts[1].levels == ([12, 13, 30, 31.5, 32],)
    towns = [composed, decomposed.upper(), "Bern", "BERN", "Basel", "a", "A"]
    (tmp_path / "new.csv").write_text("\n".join(["town,age,y", *(f"{town},,no" for town in towns)]), "utf-8")
    lines = cli("predict", "m.tb", "new.csv").splitlines()[1:]
    assert [lines.index(line) for line in lines] == [0, 0, 2, 2, 4, 2, 6]
    cli("update", "m.tb", "new.csv")
    assert {"BERN", "ZÜRICH WEST"} < set(tb.load("m.tb")._model.levels()["town"])


def test_a_file_finds_the_spelling_that_python_gave_the_model(cli, tmp_path):
    tb.CategoricalNB().fit({"town": [" Zu\u0308rich", "Bern", "Bern"]}, ["z", "b", "b"]).save("m.tb")
    (tmp_path / "new.csv").write_text("town,note\nZürich,x\n", "utf-8")
    assert cli("predict", "m.tb", "new.csv").splitlines()[1].startswith("z,")


@pytest.mark.parametrize(
    "text",
    [
        "true,ham,spam,ask\nham,0,9,1\nspam,5,0,1\n",
        "TRUE,HAM,SPAM,ask\nHam,0,9,1\nSpam,5,0,1\n",
        "true,ham,spam,ask,\nham,0,9,1,\nspam,5,0,1,\n",
        "ask,spam,ham,true\n1,9,0,ham\n1,0,5,spam\n",
    ],
)
def test_costs_as_people_save_them(cli, tmp_path, text):
    tb.CategoricalNB(alpha=0).fit({"from": list("aabb")}, ["ham", "ham", "ham", "spam"]).save("m.tb")
    (tmp_path / "mail.csv").write_text("from,n\na,1\nb,2\n")
    (tmp_path / "costs.csv").write_text(text)
    lines = cli("predict", "m.tb", "mail.csv", "--costs", "costs.csv").splitlines()[1:]
    assert [line.split(",")[-2:] for line in lines] == [["ham", "0.0"], ["ask", "1.0"]]


def test_train_and_compare_take_groups_times_and_a_test_file(cli, penguins):
    arguments = penguins, "--target", "sex"
    assert "each island whole" in cli("train", *arguments, "--group", "island", "-o", "m.tb")
    assert tb.load("m.tb").columns_["island"] == "ignore"
    assert "latest by year" in cli("train", *arguments, "--time", "year")
    Path("new.csv").write_text(penguins.read_text().replace("female", "F"))
    assert all(text in cli("train", *arguments, "--test", "new.csv") for text in ("held out (new.csv)", "mistakes: F"))
    assert "training file" in cli("train", *arguments, "--test", penguins, fails=True)
    assert "column of labels" in cli("train", *arguments, "--group", "sex", fails=True)
    assert json.loads(cli("compare", *arguments, "--group", "island", "--json"))["folds"] == 3


def test_explain_and_inspect(cli, penguins):
    cli("train", penguins, "--target", "species", "--model", "tan")
    out = cli("explain", "penguins.tb", penguins, "--row", "200")
    assert out.startswith("Row 200 (counting from 0): Gentoo")
    assert "Biscoe" in out
    assert "|█" in out
    assert "344 rows" in cli("explain", "penguins.tb", penguins, "--row", "344", fails=True)
    assert "7 terms of 1 column, 6 terms of 2 columns" in cli("inspect", "penguins.tb")


def test_compare_ranks_models_on_the_same_folds(cli, penguins):
    result = json.loads(cli("compare", penguins, "--target", "sex", "--json"))
    losses = [each["log_loss"] for each in result["models"]]
    assert len(losses) == 10
    assert losses == sorted(losses)
    assert losses[0] < result["baseline"]["log_loss"] / 2
    assert result["bayes_error"]["lower"] <= result["bayes_error"]["upper"] < 0.15
    mixed = next(each for each in result["models"] if each["model"] == "mixed")
    assert f"{mixed['log_loss']:.3f}" in cli("train", penguins, "--target", "sex", "--model", "mixed")


def test_compare_on_text(cli):
    pl.DataFrame({"text": [f"note {n} {'yes' * (n % 2)}" for n in range(60)], "y": [0, 1] * 30}).write_csv("t.csv")
    assert "text --set model=complement" in cli("compare", "t.csv", "--target", "y")
