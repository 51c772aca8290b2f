"""What lies around a table's data, and what a short file leaves unsaid, never change its rows or their answers."""

import json
from datetime import time, timedelta

import polars as pl
import pytest
import xlsxwriter

import tallybayes as tb
from tests.support.meals import BODY, HEADER, as_workbook, written

pytestmark = pytest.mark.usefixtures("cli")  # for its scratch folder


@pytest.mark.parametrize("save", [written, as_workbook])
@pytest.mark.parametrize(
    ("content", "told"),
    [
        (HEADER + BODY + ",,,\nSource: the till.,,,\n* rounded,,,\n", "2 .*, from .* 33: notes"),
        (HEADER + BODY + "\nPrices include the tax\n\n", " 33: notes"),
        (HEADER + BODY + "\nSource:,the till\n", " 33: notes"),
        (HEADER + BODY + "Total,645,85,\n", " 32: notes or totals"),
        (HEADER + BODY + "Total,645,85,\nAverage,21.5,2.8,\n", "2 .*, from .* 32: notes or totals"),
        (HEADER + BODY + ",,,\n,645,85,\n", " 33: notes or totals"),
        (HEADER + BODY + HEADER, " 32: the header again"),
        ("Meals,,,\n" + HEADER + BODY + "Meals,,,\n" + HEADER, "2 .*, from .* 33: the header again"),
        (HEADER + "----,-----,------,----\n" + BODY, " 2: more headings"),
        (HEADER + ",EUR,%,\n" + BODY, " 2: more headings"),
        (HEADER + "Which meal?,What did it cost?,How many came?,Where?\n" + BODY, " 2: more headings"),
    ],
)
def test_lines_that_are_not_data_are_left_out_and_counted(content, told, save):
    clean = tb.train(written(HEADER + BODY, "clean.csv"), "meal", model="mixed").model
    with pytest.warns(UserWarning, match=f"Left out.*{told}"):
        model, answers = tb.train(save(content), "meal", model="mixed").model, tb.predict(clean, save(content))
    assert model.class_count_.tolist() == [15, 15]
    assert answers.equals(tb.predict(clean, "clean.csv"))


def test_a_large_file_loses_its_margins_too(monkeypatch):
    monkeypatch.setattr("tallybayes.io.delimited.BLOCK_BYTES", 3000)
    monkeypatch.setattr("tallybayes.tables.sampler.planning_rows", lambda _: 500)
    with pytest.warns(UserWarning, match="Left out"):
        model = tb.train(written((HEADER + BODY * 50) * 3 + "\nSource: the till\n"), "meal", model="mixed").model
    assert model.class_count_.tolist() == [2250, 2250]


@pytest.mark.parametrize(
    ("content", "doubt", "dropping", "keeping"),
    [
        (
            HEADER + BODY + "Prices include the tax,,,\n",
            "line 32 .*skip_footer=1",
            {"skip_footer": 1},
            {"skip_footer": 0},
        ),
        (HEADER + BODY + "All,645,85,\n", "line 32 .*skip_footer=1", {"skip_footer": 1}, {"skip_footer": 0}),
        (HEADER + BODY + "\nResponses,30,,\n", "line 33 .*skip_footer=1", {"skip_footer": 1}, {"skip_footer": 0}),
        (HEADER + BODY + "(30 rows),,,\n", "line 32 .*skip_footer=1", {"skip_footer": 1}, {"skip_footer": 0}),
        (HEADER + "Total,645,85,\n" + BODY, "line 2 .*header_rows=2", {"header_rows": 2}, {"header_rows": 1}),
        (
            "q1,q2\nDo you like it?,Would you buy it?\n" + "agree,yes\ndisagree,no\n" * 15,
            "line 2 .*header_rows=2",
            {"header_rows": 2},
            {"header_rows": 1},
        ),
        (
            "q,n\nYour view,Your age\n" + "good,1\nbad,2\n" * 15,
            "line 2 .*header_rows=2",
            {"header_rows": 2},
            {"header_rows": 1},
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Left out")
def test_a_doubtful_line_is_named_and_an_option_settles_it(content, doubt, dropping, keeping):
    with pytest.raises(ValueError, match=doubt):
        tb.read_table(written(content))
    assert [tb.read_table("t.csv", **options).collect().height for options in (dropping, keeping)] == [30, 31]


@pytest.mark.parametrize(
    "content",
    [
        HEADER + BODY + "lunch,,,\n",
        HEADER + BODY + "lunch,9000,400,t1\n",
        HEADER + BODY + "\nbrunch,9,4,t9\n",
        "shop,litres\nTotal,3\n" + "Shell,5\n" * 29 + "Total,4\n",
        "text,label\n" + "we met for lunch today,a\n" * 30 + "this has no label yet,\n",
        "n,text\n" + "1,a\n" * 30 + '2,"first line\n\nSource: the last line"\n',
    ],
)
@pytest.mark.filterwarnings("error")
def test_data_that_resembles_a_margin_stays(content):
    assert tb.read_table(written(content)).collect().height == 31


@pytest.mark.parametrize(
    "above",
    [HEADER, "".join(f"Remark {n} on this export\n" for n in range(40)) + HEADER, HEADER + "A,In euros,A count,B\n"],
)
@pytest.mark.filterwarnings("ignore:Left out")
def test_one_row_under_the_same_head_gets_the_same_answer(above):
    tb.train(written(above + BODY), "meal", output="m.tb")
    whole = tb.predict("m.tb", "t.csv")
    for place, line in enumerate(BODY.splitlines(keepends=True)[:4]):
        assert tb.predict("m.tb", written(above + line, "one.csv")).equals(whole[place])


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "Peña naïve Zürich façade Åse crème"),
        ("gbk", "北京 上海 广州 深圳 成都 杭州"),
        ("cp932", "東京都 大阪府 北海道 さいたま カナガワ 沖縄県"),
        ("utf-8", "A+Positive +AGEAYg- Zürich é\0é 東京 x"),
    ],
)
def test_one_row_is_read_in_the_encoding_of_training(encoding, words):
    lines = [f"{word},{'ab'[place % 2]}\n" for place, word in enumerate(words.split())]
    model = tb.train(
        written("word,y\n" + "".join(lines) * 9, encoding=encoding), "y", model="mixed", encoding=encoding
    ).model
    for line in lines:
        for used in (encoding, "utf-8"):
            assert tb.predict(model, written("word,y\n" + line, "one.csv", used))[f"p_{line[-2]}"][0] > 0.85


def test_padded_short_and_formula_cells():
    padded = "day,shop,amount\n" + "2026-03-13\t,bakery,3.50\t,\n" * 12
    assert tb.read_table(written(padded)).collect().shape == (12, 3)
    with pytest.raises(ValueError, match=r"line 32 has 3 cells.*short_rows=True"):
        tb.read_table(written(HEADER + BODY + "lunch,9.5,2\n" + BODY))
    assert tb.read_table("t.csv", short_rows=True).collect().row(30) == ("lunch", 9.5, 2, None)
    assert tb.read_table(written('="code",n\n="007",1\n"=""012""",2\n')).collect().to_dict(as_series=False) == {
        "code": ["007", "012"],
        "n": [1, 2],
    }


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        (["2026.03.10.", "2026. 03. 11."], pl.Datetime),
        (["1.2.10", "13.2.10"], pl.Datetime),
        (["3 janvier 2024", "12 Sept 2024", "1 October 2024"], pl.Datetime),
        (["1.2.10", "1.3.11", "2.1.10"], pl.String),
        (["1.2.10", "1.13.10", "2.0.0"], pl.String),
        (["12 marbles 40", "13 marbles 41"], pl.String),
    ],
)
def test_dates_and_what_only_resembles_them(cells, dtype):
    assert tb.read_table(written("x;n\n" + "".join(f"{cell};1\n" for cell in cells))).collect()["x"].dtype == dtype


def test_durations_on_both_sides_of_a_day_are_seconds():
    with xlsxwriter.Workbook("t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write(0, 0, "wait")
        sheet.write(1, 0, time(2), workbook.add_format({"num_format": "hh:mm"}))
        sheet.write(2, 0, timedelta(hours=30), workbook.add_format({"num_format": "[h]:mm"}))
    assert tb.read_table("t.xlsx").collect()["wait"].to_list() == [7200, 108_000]


RECORDS = [{"user": {"age": 20.5 + n, "home": {"town": "a"}}, "y": "ab"[n > 20]} | {"n": n} for n in range(40)]


def test_nested_json_has_dotted_columns_and_an_absent_key_is_missing():
    model = tb.train(written("\n".join(map(json.dumps, RECORDS)), "t.jsonl"), "y", model="mixed").model
    assert list(model.columns_) == ["user.age", "user.home.town", "n"]
    with pytest.warns(UserWarning, match="has the key 'user.home.town'"):
        answer = tb.predict(model, written('{"user": {"age": 55}}', "one.jsonl"))
    assert answer["p_b"][0] == model.predict_proba({"user.age": 55, "user.home.town": None, "n": None})[0, 1]
    with pytest.raises(ValueError, match="no column"):
        tb.predict(model, written('{"other": 1}', "one.jsonl"))


def test_a_model_that_reads_an_object_as_text_still_gets_it():
    texts = [json.dumps(record["user"]) for record in RECORDS]
    model = tb.TextNB().fit({"user": texts}, [record["y"] for record in RECORDS])
    answers = tb.predict(model, written(json.dumps(RECORDS), "t.json"))
    assert answers["p_b"].to_list() == pytest.approx(model.predict_proba({"user": texts})[:, 1])


@pytest.mark.parametrize("indent", [None, 2])
def test_records_under_one_key(indent):
    wrapped = json.dumps({"count": 40, "result": {"items": RECORDS}}, indent=indent)
    assert tb.read_table(written(wrapped, "t.json")).collect().shape == (40, 4)


def test_libsvm_with_large_indexes_and_an_arff_pattern_that_repeats_a_field():
    assert tb.read_table(written("1 2000000000:1\n0 3:2\n", "t.svm")).collect().rows() == [(0, 1, 1), (2, 0, 0)]
    with pytest.raises(ValueError, match="index is too large"):
        tb.read_table(written(f"1 {2**64}:1\n0 3:2\n", "t.svm"))
    with pytest.raises(ValueError, match="field twice"):
        tb.read_table(written('@relation r\n@attribute d date "yyyy-yyyy"\n@data\n2020-2020\n', "t.arff")).collect()


@pytest.mark.parametrize(("word", "encoding"), [("Łódź", "cp1250"), ("Köln", "cp850"), ("ж", "cp1251"), ("京", "gbk")])
def test_an_encoding_that_one_word_cannot_show_is_asked_for(word, encoding):
    path = written(HEADER + BODY + f"lunch,9.5,2,{word}\n", encoding=encoding)
    with pytest.raises(ValueError, match=r"too few words to show its encoding\. Name that with encoding="):
        tb.read_table(path)
    assert tb.read_table(path, encoding=encoding).collect()[-1, "town"] == word


def test_english_with_curly_quotes_from_excel_needs_no_option():
    notes = ["It’s “fine”", "we’ll see at 5 o’clock", "‘never’ again", "£5 – or €6", "the kids’ menu"]
    path = written("note,n\n" + "".join(f"{note},1\n" for note in notes), encoding="cp1252")
    assert tb.read_table(path).collect()["note"].to_list() == notes


def test_ascii_with_control_characters_needs_no_option():
    notes = ["a form\x0cfeed", "an \x1b[1mescape", "a back\x08space", "the end\x1a of it", "a \x7f", "a bell\x07"]
    assert tb.read_table(written("note,n\n" + "".join(f"{note},1\n" for note in notes))).collect().height == 6


def test_a_repeated_title_takes_no_row_that_starts_with_the_same_word():
    with pytest.warns(UserWarning, match="Left out line 33: the header again"):
        assert tb.read_table(written("lunch\n" + HEADER + BODY + HEADER + BODY)).collect().height == 60
