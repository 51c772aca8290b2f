"""Commands take piped lines and single files as documents."""

import io
import os
import sys
import threading
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import tallybayes as tb
from tests.support.datasets import LABELS, TEXTS
from tests.support.paths import MAIL, ROOT
from tests.support.processes import rows


def pipe(monkeypatch, content):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content.encode())))


@pytest.fixture(params=["list", "named", "two columns", "no header"])
def model(request, cli):
    if request.param == "no header":
        Path("t.tsv").write_text(
            "".join(f"{label}\t{text}\n" for text, label in zip(TEXTS * 3, LABELS * 3, strict=True))
        )
        cli("train", "t.tsv", "--no-header", "--target", "column_1", "--model", "text", "-o", "m.tb")
    else:
        forms = {"list": TEXTS, "named": {"note": TEXTS}, "two columns": {"title": TEXTS, "body": TEXTS}}
        tb.TextNB().fit(forms[request.param], LABELS).save("m.tb")
    return tb.load("m.tb")


@pytest.mark.parametrize("options", [[], ["--no-header"], ["--lines"]])
def test_each_piped_line_gets_an_answer(model, options, cli, monkeypatch):
    for lines in (["hi, refund please"], ["refund, now", "lunch, at noon"], ['"noon', "", "12"]):
        pipe(monkeypatch, "\r\n".join(lines))
        found = [float(row["p_bill"]) for row in rows(cli("predict", "m.tb", "-", *options))]
        assert_allclose(found, model.predict_proba(lines)[:, 0])


def test_one_file_is_one_document(model, cli, monkeypatch):
    Path("note.txt").write_text(text := "Hello,\n\nrefund, please\nzebra\n")
    (answer,) = rows(cli("predict", "m.tb", "note.txt"))
    assert float(answer["p_bill"]) == pytest.approx(model.predict_proba([text])[0, 0])
    assert "refund" in cli("explain", "m.tb", "note.txt")
    Path("m.eml").write_text("From: lunch@example.org\nSubject: noon\n\nrefund")
    (answer,) = rows(cli("predict", "m.tb", "m.eml"))
    assert float(answer["p_bill"]) == pytest.approx(model.predict_proba(["noon lunch@example.org refund"])[0, 0])
    assert "--label" in cli("update", "m.tb", "note.txt", fails=True)
    cli("update", "m.tb", "note.txt", "--label", "bill")
    pipe(monkeypatch, text)
    cli("update", "m.tb", "-", "--label", "bill")
    cli("update", "m.tb", "note.txt", "--label", "chat", "--lines")
    assert (tb.load("m.tb").class_count_ - model.class_count_).tolist() == [2, 4]


def test_a_piped_table_is_still_a_table(cli, monkeypatch):
    tb.TextNB().fit({"note": TEXTS, "kind": LABELS}, "kind").save("m.tb")
    pipe(monkeypatch, 'n,note\n1,"refund, now"\n2,noon\n')
    assert [row["prediction"] for row in rows(cli("predict", "m.tb", "-"))] == ["bill", "chat"]
    Path("t.csv").write_text("note,kind\nrefund,bill\n")
    assert "has its own labels" in cli("update", "m.tb", "t.csv", "--label", "chat", fails=True)


def test_a_line_is_answered_before_the_next_one_comes(monkeypatch):
    (source, sink), (answers, output) = os.pipe(), os.pipe()
    monkeypatch.setattr(sys, "stdin", os.fdopen(source))
    monkeypatch.setattr(sys, "stdout", os.fdopen(output, "w"))
    model, seen = tb.TextNB().fit(TEXTS, LABELS), []
    worker = threading.Thread(target=tb.predict, args=(model, "-"), kwargs={"lines": True, "output": "-"}, daemon=True)
    worker.start()

    def converse():
        with os.fdopen(answers) as replies:
            replies.readline()
            for line in (b"refund\nno", b"on\n"):
                os.write(sink, line)
                seen.append(replies.readline().split(",")[0])

    (talker := threading.Thread(target=converse, daemon=True)).start()
    talker.join(60)
    assert seen == ["bill", "chat"]
    os.close(sink)
    worker.join(60)
    sys.stdout.close()


def test_unlabelled_lines_from_the_command(cli):
    mail = tb.read_table(MAIL).collect()
    mail.gather_every(5).select("text", "label").write_csv("few.csv")
    Path("rest.txt").write_text("\n\n".join(lines := [" ".join(text.split()) for text in mail["text"]]))
    assert "unlabelled documents too" in cli(
        "train", "few.csv", "--target", "label", "--unlabelled", "rest.txt", "--lines", "-o", "m.tb"
    )
    expected = tb.TextNB().fit(tb.read_table("few.csv"), "label", unlabelled=lines)
    assert_allclose(tb.load("m.tb").predict_proba(lines), expected.predict_proba(lines))
    arguments = "train", ROOT / "examples" / "penguins.csv", "--target", "species", "--unlabelled", "rest.txt"
    assert "for documents alone" in cli(*arguments, fails=True)


def test_an_update_does_not_turn_the_threshold_round(cli, monkeypatch):
    cli("train", MAIL, "-o", "m.tb")
    cli("update", "m.tb", MAIL / "spam.mbox", "--label", "spam")
    pipe(monkeypatch, "lunch on Friday")
    assert rows(cli("predict", "m.tb", "-", "--threshold", "1"))[0]["prediction"] == "ham"
    pipe(monkeypatch, "")
    assert "no rows" in cli("update", "m.tb", "-", "--label", "spam", fails=True)
