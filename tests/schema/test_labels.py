"""Labels give the same classes however they are spelled, in a file or in a frame."""

from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import tallybayes as tb
from tests.support.meals import BODY, HEADER, as_workbook, written


def labelled(name, *labels):
    Path(name).write_text(
        "x,y\n" + "".join(f"{place % 2}.5,{label}\n" for place, label in enumerate(labels * 4)), "utf-8"
    )
    return name


def test_labels_that_spell_one_number_are_one_class(cli):
    cli("train", labelled("t.csv", "0", "1", "0.0", "1", "0", "1.0"), "--target", "y")
    assert tb.load("t.tb").classes_.tolist() == [0, 1]


@pytest.mark.parametrize(("usual", "odd"), [("yes", "Yes"), ("yes", "yes."), ("yes", "ｙｅｓ"), ("1.1", "1.10")])
def test_labels_that_are_only_alike_stop_the_command(cli, usual, odd):
    train = "train", labelled("t.csv", "no", usual, "no", usual, "no", odd), "--target", "y", "-o", "m.tb"
    message = cli(*train, fails=True)
    assert all(part in message for part in (repr(usual), repr(odd), "--similar-labels merge"))
    for choice, classes in [("merge", {"no", usual}), ("keep", {"no", usual, odd})]:
        cli(*train, "--similar-labels", choice)
        assert set(tb.load("m.tb").classes_) == classes


def test_an_update_uses_the_classes_of_the_model(cli):
    cli("train", labelled("t.csv", "No", "Yes"), "--target", "y", "--model", "gaussian")
    assert "Read the label 'yes' as 'Yes'" in cli("update", "t.tb", labelled("u.csv", "no", "yes"))
    assert tb.load("t.tb").class_count_.tolist() == [8, 8]
    tb.GaussianNB().fit({"x": [0.5, 1.5], "y": [False, True]}, "y").save("b.tb")
    assert "300 does not fit" in cli("update", "b.tb", labelled("u.csv", "0", "300"), fails=True)


def test_a_model_with_numerals_for_classes_meets_numeric_labels_in_python(cli):
    cli("train", labelled("t.csv", "2", "10"), "--target", "y", "--model", "gaussian", "--similar-labels", "keep")
    frame, model = pd.read_csv("t.csv"), tb.load("t.tb")
    ours = tb.GaussianNB().fit(frame, "y")
    assert model.score(frame, "y") == ours.merge(model).score(frame, "y") == model.merge(ours).score(frame, "y") == 1
    assert model.calibrate(frame, "y").partial_fit(frame, "y", classes=[2, 10]).classes_.tolist() == ["10", "2"]


@pytest.mark.usefixtures("cli")  # for its scratch folder
@pytest.mark.parametrize(
    "labels", [("0", "1"), ("2", "10"), ("-1", "+1"), ("0.0", "1.0"), ("TRUE", "FALSE"), ("007", "8")]
)
@pytest.mark.parametrize("save", [written, as_workbook])
def test_a_file_and_its_frame_give_the_same_classes(labels, save):
    path = save(HEADER + BODY.replace("lunch", labels[0]).replace("dinner", labels[1]))
    model, frame = tb.train(path, "meal", model="mixed").model, tb.read_table(path).collect()
    assert repr(model.classes_.tolist()) == repr(tb.MixedNB().fit(frame, "meal").classes_.tolist())
    assert model.predict(frame).tolist() == frame["meal"].to_list()
    model.save("m.tb")
    assert tb.update_model("m.tb", path).model.class_count_.tolist() == [30, 30]


@pytest.mark.usefixtures("cli")  # for its scratch folder
def test_a_target_of_sets_of_labels_is_named():
    genres = ["Comedy", "Drama", "War", "Comedy|Drama", "Comedy|War", "Drama|War", "Comedy|Drama|War"]
    with pytest.raises(ValueError, match=r"several labels in a row, as in 'Comedy\|Drama'"):
        tb.train(written("x,y\n" + "".join(f"1,{genre}\n" for genre in genres * 3)), "y")
    assert len(tb.train("t.csv", "y", model="mixed", similar_labels="keep").model.classes_) == 7


@pytest.mark.usefixtures("cli")  # for its scratch folder
@pytest.mark.parametrize("library", [pl, pd])
def test_padded_labels_and_markers_are_read_alike_from_a_file_and_its_frame(library):
    labels = ["late fee ", "new plan ", "NULL"]
    path = written("size,kind\n" + "".join(f"{10 * (n % 3) + n % 2},{labels[n % 3]}\n" for n in range(60)))
    frame = pl.read_csv(path) if library is pl else pd.read_csv(path, keep_default_na=False)
    for X in (path, frame):
        training = tb.train(X, "kind")
        assert training.model.classes_.tolist() == ["late fee", "new plan"]
        assert "Left out 20 rows with no label. 'NULL' counts as none" in str(training)
        assert [tb.evaluate(training.model, later)["accuracy"] for later in (path, frame)] == [1, 1]
        assert training.model.score(frame[:2], "kind") == 1
        assert tb.train(X, "kind", missing=[""]).model.classes_.tolist() == ["NULL", "late fee", "new plan"]
    as_given = tb.MixedNB().fit(frame, "kind")
    assert as_given.classes_.tolist() == sorted(labels)
    assert tb.evaluate(as_given, path)["accuracy"] == 1


@pytest.mark.usefixtures("cli")  # for its scratch folder
def test_sets_of_labels_in_a_frame_and_labels_as_groups_are_named():
    genres = ["Comedy", "Drama", "War", "Comedy|Drama", "Drama|War", "Comedy|War", "Comedy|Drama|War"]
    frame = pl.DataFrame({"x": range(70), "genre": genres * 10})
    with pytest.raises(ValueError, match="several labels in a row"):
        tb.train(frame, "genre")
    with pytest.raises(ValueError, match="'genre' holds the labels"):
        tb.AutoNB(group="genre").fit(frame, frame["genre"])
