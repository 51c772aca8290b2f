"""A file as people save it reads as the clean one does, or gets a message that names the cause."""

import csv
import datetime
import io
import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import tallybayes as tb
from tests.support.saved_tables import CLEAN, FORMS


def read(path, **options):
    return tb.read_table(path, **options).collect().with_columns(pl.col(pl.Date).cast(pl.Datetime("us")))


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_table(name, tmp_path):
    (tmp_path / name).write_bytes(FORMS[name])
    assert_frame_equal(read(tmp_path / name), CLEAN)


def test_workbooks(tmp_path):
    from xlsxwriter import Workbook

    with Workbook(tmp_path / "t.xlsx") as workbook:
        CLEAN.write_excel(workbook, "Sales", position="B3")
        pl.DataFrame({"x": [1 / 3]}).write_excel(workbook, "Other")
    assert_frame_equal(read(tmp_path / "t.xlsx"), CLEAN)
    assert read(tmp_path / "t.xlsx", sheet="Other").item() == pytest.approx(1 / 3, abs=1e-15)
    with pytest.raises(ValueError, match=r"no sheet 'x'.*Sales"):
        read(tmp_path / "t.xlsx", sheet="x")


def test_arff(tmp_path):
    head = "% note\n@RELATION r\n@attribute 'a b' numeric\n@attribute c {1, 'x, y'}\n@attribute d string\n@data\n"
    (tmp_path / "t.arff").write_text(head + "1.5, 'x, y', \"it's\" % why\n?,1,'a\\'b'\n{2 'z z'}\n")
    assert read(tmp_path / "t.arff").to_dict(as_series=False) == {
        "a b": [1.5, None, 0],
        "c": ["x, y", "1", "1"],
        "d": ["it's", "a'b", "z z"],
    }


def test_a_folder_of_documents(cli):
    for number in range(12):
        path = Path("mail", ["ham", "spam"][number % 2], f"{number}.txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            f"{['déjeuner à midi', 'win money'][number % 2]} {number}".encode("utf-16" if number > 7 else "utf-8")
        )
    Path("mail/ham/.DS_Store").write_bytes(b"\0\1")
    assert "12 rows" in cli("train", "mail")
    assert tb.load("mail.tb").predict(["déjeuner", "money"]).tolist() == ["ham", "spam"]


NUMBERS = "".join(f"{number}.5,a\n" for number in range(20))


@pytest.mark.parametrize(
    ("content", "message", "option", "value"),
    [
        (
            "d,y\n01/02/2024,a\n",
            "column 'd' gives the day or the month first.*line 2.*dates='day-first'",
            {"dates": "day-first"},
            datetime.datetime(2024, 2, 1),
        ),
        (
            "n;y\n1,234;a\n",
            "column 'n' has a decimal comma or a thousands.*decimal='comma'",
            {"decimal": "comma"},
            1.234,
        ),
        (
            "n,y\nunknown,a\n" + NUMBERS,
            "column 'n' holds numbers, but line 2 has 'unknown'.*missing=",
            {"missing": ["unknown"]},
            None,
        ),
        ('n,y\n1,"a\nb"\n' + NUMBERS + "oops,a\n", "line 24 has 'oops'", {"types": {"n": "string"}}, "1"),
        ("a,a\n2,3\n", "'a' more than once.*header=False", {"header": False}, "a"),
        ("1.5,kind\n" + "2.5,a\n3.5,b\n" * 6, "not clear whether line 1 names.*header=True", {"header": True}, 2.5),
        ("n,y\n" + NUMBERS + "7\n" + NUMBERS, "line 22 has 1 cell, but the table has 2 columns", None, None),
        ("n,y\n" + NUMBERS + "7,a,b\n", "line 22 has 3 cells", None, None),
        (
            'n,y\n1,"a"\n2,"b"\n3,"c"\n' + NUMBERS * 200 + '7,"a,b\n' + NUMBERS,
            "quote that opens on line 4005 never closes",
            None,
            None,
        ),
        ('{"a": 1}\n{"a": \n', "line 2 is not valid JSON", None, None),
    ],
    ids=range(10),
)
def test_doubt_names_the_place_and_the_option(content, message, option, value, tmp_path):
    (tmp_path / "t").write_text(content)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "t")
    if option:
        assert read(tmp_path / "t", **option)[0, 0] == value


@settings(max_examples=60)
@given(st.lists(st.lists(st.text("ab ,\"\n'é", max_size=5), min_size=3, max_size=3), min_size=1, max_size=6))
def test_cells_survive_a_round_trip(tmp_path_factory, rows):
    path, rows = (
        tmp_path_factory.mktemp("csv") / "t.csv",
        [['x"y', "x,y", "z"]] * 30 + [["k", *row[1:]] for row in rows],
    )
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows([list("abc"), *rows])
    assert read(path).rows() == [tuple(cell.strip() or None for cell in row) for row in rows]


def test_at_prediction_the_stored_schema_decides(cli):
    Path("t.csv").write_text("Code,Region,y\n" + "A1,NA,p\n12,EU,q\n" * 5)
    cli("train", "t.csv", "--target", "y", "--model", "mixed")
    Path("new.csv").write_text("extra,code,REGION\n01/02/2024,12,\n,,NA\n,,\n")
    predicted = pl.read_csv(io.StringIO(cli("predict", "t.tb", "new.csv")))
    assert predicted["p_q"].to_list() == pytest.approx([6 / 7, 1 / 7, 1 / 2])


def test_outputs(cli):
    cells = ["=1+1", "+", "-1", "@x", "-1+cmd()", "-2.5e3", "plain"]
    pl.DataFrame({"=note": cells, "y": cells}).write_csv("t.csv")
    cli("train", "t.csv", "--target", "y", "--column", "=note=categorical", "--model", "mixed")
    for name in ("o.csv", "o.parquet", "o.jsonl"):
        assert not cli("predict", "t.tb", "t.csv", "--keep", "=note", "-o", name)
    safe = ["'=1+1", "+", "-1", "'@x", "'-1+cmd()", "-2.5e3", "plain"]
    assert pl.read_csv("o.csv")["'=note", "prediction"].rows() == list(zip(safe, safe, strict=True))
    assert pl.read_parquet("o.parquet")["prediction"].to_list() == pl.read_ndjson("o.jsonl")["=note"].to_list() == cells
    Path("link.csv").symlink_to("t.csv")
    assert "also an input" in cli("predict", "t.tb", "t.csv", "-o", "link.csv", fails=True)


def test_standard_input_and_a_closed_pipe(cli, penguins):
    cli("train", penguins, "--target", "species", "--model", "mixed")
    header, rows = penguins.read_bytes().split(b"\n", 1)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "tallybayes", "predict", "penguins.tb", "-"], **pipes) as process:
        process.stdin.write(header + b"\n" + rows * 50)
        process.stdin.close()
        assert process.stdout.readline().startswith(b"prediction,")
        process.stdout.close()
        assert ([line for line in process.stderr if not line.startswith(b"Compiling")], process.wait()) == ([], 0)


@pytest.mark.parametrize(
    ("name", "arguments", "n_rows"),
    [
        ("adult-head.data", ["--target", "column_15"], 2000),
        ("credit-g.arff", ["--target", "class"], 1000),
        ("sms-spam-head.tsv", ["--target", "column_1"], 2500),
        ("spam-head.csv", ["--target", "v1"], 2500),
        ("watermelon3-gbk.csv", ["--target", "好瓜"], 17),
        ("winequality-red.csv", ["--target", "quality"], 1599),
    ],
)
def test_the_raw_public_files(cli, shared, name, arguments, n_rows):
    path = shared / "data/raw" / name
    assert f"all {n_rows:,} labelled rows" in cli("train", path, *arguments, "-o", "m.tb")
    assert json.loads(cli("evaluate", "m.tb", path, *arguments, "--json"))["accuracy"] > 0.6


def test_whole_numbers_beside_grouped_ones_show_thousands(tmp_path):
    (path := tmp_path / "sums.csv").write_text("v;y\n641;a\n1.057;b\n2.392 €;b\n3.100;b\n", "utf-8")
    assert tb.read_table(path).collect()["v"].to_list() == [641, 1057, 2392, 3100]
    model = tb.MixedNB().fit({"v": [600.5, 700, 2000, 3000]}, list("aabb"))
    for X in (path, {"v": ["641", "1.057", "2.392", "3.100"]}):
        with pytest.raises(ValueError, match="decimal comma or a thousands separator"):
            tb.predict(model, X)
    path.write_text("v;y\n1.057;a\n2.392;b\n")
    with pytest.raises(ValueError, match=r"line 2 has '1\.057'\. Pass decimal="):
        tb.read_table(path)


@pytest.mark.parametrize(
    ("content", "row"),
    [
        ("Montant;Année\n1\xa0100,50 €;2020\n".encode("cp1252"), {"Montant": 1100.5, "Année": 2020}),
        (b"v;g\n1\xa0223,50;u\n", {"v": 1223.5, "g": "u"}),
        ("a;b;c\n2689,50 ₽;1400円;138,50 EUR\n".encode(), {"a": 2689.5, "b": 1400, "c": 138.5}),
        (b'"a" "b"\n"1" 0.5 "5\\" x"\n"2" 1.5 "y"\n', {"column_1": 1, "a": 0.5, "b": '5" x'}),
    ],
)
def test_currencies_and_escapes_as_programs_write_them(tmp_path, content, row):
    (path := tmp_path / "rows.txt").write_bytes(content)
    assert tb.read_table(path).collect().row(0, named=True) == row


def test_parts_may_differ_in_types_and_columns(tmp_path):
    pl.DataFrame({"x": [1, 2]}).write_parquet(tmp_path / "0.parquet")
    pl.DataFrame({"z": ["a"], "x": [2.5]}).write_parquet(tmp_path / "1.parquet")
    assert tb.read_table(tmp_path).collect().rows() == [(1, None), (2, None), (2.5, "a")]


def test_a_row_of_totals_is_no_class(tmp_path):
    (path := tmp_path / "rows.csv").write_text("v,g,y\n5,u,0\n6,v,1\n7,v,1\n18,Total,2\n")
    with pytest.raises(ValueError, match="looks like a total"):
        tb.train(path, "y")
