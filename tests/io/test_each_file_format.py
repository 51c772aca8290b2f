"""Each format, and each way that a delimited file goes wrong, gives its rows or a message that names the cause."""

import bz2
import datetime
import json
import lzma
import random
import zipfile
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import xlwt
from xlsxwriter import Workbook

import tallybayes as tb

ROWS = [(n + 0.5, 7 * n % 11, "ab"[n % 2]) for n in range(12)]
BODY = "".join(f"{x},{z},{y}\n" for x, z, y in ROWS)
CSV = "x,z,y\n" + BODY


def read(content, name="t", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tb.read_table(name, **options).collect()


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (bz2.compress(CSV.encode()), {}),
        (lzma.compress(CSV.encode()), {}),
        (CSV.encode("utf-32"), {}),
        (CSV.replace(",", "   "), {}),
        ("Exported 3 May, 2024\n" + CSV, {}),
        ("sep=;\n" + CSV.replace(",", ";"), {}),
        ("one,two,three\n\n" + CSV, {"skip": 2}),
        (CSV.replace("a", "'a'"), {"quote": "'"}),
        (json.dumps([dict(zip("xzy", row, strict=True)) for row in ROWS], indent=1), {}),
    ],
    ids=range(9),
)
def test_other_forms_of_one_table(content, options):
    table = read(content, **options)
    assert (table.columns, table.rows()) == (list("xzy"), ROWS)


@pytest.mark.parametrize("content", [BODY, BODY.replace(",", ", "), BODY.replace(",", " "), "|junk\n" + BODY])
def test_a_file_without_a_header_loses_no_row(content):
    assert read(content).rows() == ROWS


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,kind", "x,z,a"])
def test_a_header_that_looks_like_data(header):
    assert read(f"{header}\n{BODY}").columns == header.split(",")


def test_words_alone_with_and_without_a_header():
    lines = "".join(f"{['ham', 'spam'][n % 2]}\tmessage number {n}\n" for n in range(20))
    assert [read(above + lines).height for above in ("", "spam\ttext\n", "v1\tv2\n")] == [20, 20, 20]
    assert read("text\nred cat\nwell, fish\nred dog\n")["text"].to_list() == ["red cat", "well, fish", "red dog"]
    assert read("price\n1,5\n2,25\n")["price"].to_list() == [1.5, 2.25]


def test_row_names_from_r():
    table = read('"x" "z" "y"\n' + "".join(f'"{n}" {x} {z} "{y}"\n' for n, (x, z, y) in enumerate(ROWS, 1)))
    assert table.drop("column_1").rows() == ROWS
    assert tb.train("t", "y").model.columns_["column_1"] == "ignore"


@pytest.mark.parametrize("block", [2**23, 50])
@pytest.mark.parametrize("separator", ["\t", ","])
def test_stray_quotes_lose_no_row_in_any_order(separator, block, monkeypatch):
    monkeypatch.setattr("tallybayes.io.delimited.BLOCK_BYTES", block)
    texts = ['"opens', 'a 5" nail', "'tis late", "'fine'", 'he said "no" twice', '"a" or "b"', *["plain words"] * 2000]
    for seed in range(12):
        random.Random(seed).shuffle(texts)
        lines = (f"{n % 2}{separator}{text}\n" for n, text in enumerate(texts))
        assert read(f"y{separator}text\n" + "".join(lines))["text"].to_list() == texts


@pytest.mark.parametrize("block", [2**23, 50])
@pytest.mark.parametrize("cell", ["one\ntwo\n\nthree", "12 Main St\nSpringfield, IL", 'a "b", c\\d'])
def test_quoted_cells_span_lines(cell, block, monkeypatch):
    monkeypatch.setattr("tallybayes.io.delimited.BLOCK_BYTES", block)
    table = pl.DataFrame({"n": range(900), "text": [cell, "plain", "more"] * 300})
    assert read(table.write_csv()).equals(table)
    assert read(table.write_csv() + '900,a 5" nail\n').height == 901


def test_quotes_after_a_backslash():
    assert read('n,text\n1,"say \\"a, b\\" now"\n2,x\n')["text"].to_list() == ['say "a, b" now', "x"]


@pytest.mark.parametrize(
    ("word", "encoding"),
    [*((word, "cp1252") for word in ("Peña", "naïve", "don’t")), ("年龄 收入", "gbk"), ("возраст доход", "cp1251")],
)
def test_a_word_or_two_among_numbers_show_the_encoding(word, encoding):
    assert read((CSV + BODY * 3000 + f"1,1,{word}\n").encode(encoding))[-1, "y"] == word
    assert read(f"x,z,{word}\n{BODY * 99}".encode(encoding)).columns[-1] == word


def test_the_line_of_a_bad_cell_is_right_after_blank_lines_and_in_later_blocks(cli, monkeypatch):
    monkeypatch.setattr("tallybayes.io.delimited.BLOCK_BYTES", 2**16)
    for cell in ("inf", "heavy"):
        Path("t.csv").write_text(CSV + "\n" + BODY * 9000 + f"{cell},1,a\n" + BODY)
        assert f"line 108015 has '{cell}'" in cli("train", "t.csv", "--target", "y", "--model", "mixed", fails=True)


def test_one_table_in_a_zip():
    with zipfile.ZipFile("t.zip", "w") as archive:
        for name in ("data/t.csv", "__MACOSX/data/._t.csv", "README.txt"):
            archive.writestr(name, CSV)
    assert tb.read_table("t.zip").collect().rows() == ROWS
    with zipfile.ZipFile("t.zip", "a") as archive:
        archive.writestr("other.csv", CSV)
    with pytest.raises(ValueError, match="holds 2 files"):
        tb.read_table("t.zip")


def test_a_folder_of_parquet_parts():
    pl.DataFrame(ROWS, list("xzy"), orient="row").to_pandas().to_parquet("parts", partition_cols=["y"], index=False)
    Path("parts/_SUCCESS").touch()
    assert sorted(tb.read_table("parts").collect().rows()) == ROWS


def test_old_and_open_workbooks():
    sheet = (book := xlwt.Workbook()).add_sheet("s")
    for row, cells in enumerate([tuple("xzy"), *ROWS]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save("t.xls")
    pd.DataFrame(ROWS, columns=list("xzy")).to_excel("t.ods", index=False)
    assert tb.read_table("t.xls").collect().rows() == tb.read_table("t.ods").collect().rows() == ROWS


def test_hidden_sheets_merged_cells_errors_and_typed_numbers(cli):
    with Workbook("t.xlsx") as book:
        hidden, sheet, later = map(book.add_worksheet, ["old", "data", "more"])
        hidden.write_row(0, 0, ["stale"])
        later.write_row(0, 0, ["x", "kind"])
        sheet.activate()
        hidden.hide()
        sheet.write_column(0, 0, ["x", 1.234, "1,5", 2.5, "3.000"])
        sheet.write_column(0, 1, ["pure", 1.234, 5.678, 1.111])
        sheet.write_formula(4, 1, "=1/0", None, "#DIV/0!")
        sheet.write_column(0, 2, ["y", "", "", "", "b"])
        sheet.merge_range(1, 2, 3, 2, "a")
    rows = [(1.234, 1.234, "a"), (1.5, 5.678, "a"), (2.5, 1.111, "a"), (3000, None, "b")]
    assert tb.read_table("t.xlsx", decimal="comma").collect().rows() == rows
    assert "1 error cell such as #DIV/0!" in cli("train", "t.xlsx", "--target", "y", "--decimal", "comma")
    assert "--sheet picks one of ['more']" in cli("train", "t.xlsx", "--target", "kind", fails=True)


def test_typed_numbers_in_json_are_never_parsed_again():
    table = read('{"a": 1.234, "b": 1.234}\n{"a": "1,5", "b": 5.678}\n')
    assert table.rows() == [(1.234, 1.234), (1.5, 5.678)]


def test_arff_as_its_spec_has_it(cli):
    head = "@relation r\n@attribute mark {'?',Y}\n@attribute d date \"yy-MM-dd\"\n@attribute y {NA,yes}\n@data\n"
    rows = "'?',24-01-02,NA,{5}\n?\t?\tyes\n{0 Y, 1 24-03-04, 2 yes}, {0.5}\n"
    expected = [
        ("?", datetime.date(2024, 1, 2), "NA", 5),
        (None, None, "yes", 1),
        ("Y", datetime.date(2024, 3, 4), "yes", 0.5),
    ]
    table = read(head + rows, "t.arff")
    assert table.with_columns(pl.col("d").cast(pl.Date)).rows() == expected
    cli("train", "t.arff", "--target", "y", "--model", "mixed")
    model = tb.load("t.tb")
    assert (model.classes_.tolist(), model.class_count_.tolist(), list(model.columns_)) == (
        ["NA", "yes"],
        [5, 1.5],
        ["mark", "d"],
    )


def test_orange():
    read(
        "name\tdeck\tage\tw\tsaved\ns\td\tc\tc\tyes no\nmeta\t\t\tweight\tclass\n"
        + "al\t1\t?\t2\tyes\nbo\t2\t3.5\t1\tno\n" * 5,
        "t.tab",
    )
    model = tb.train("t.tab").model
    assert model.columns_ == {"name": "ignore", "deck": "categorical", "age": "binned"}
    assert model.class_count_.tolist() == [5, 10]


def test_libsvm_whose_later_files_lack_some_features():
    assert read("+1 1:0.5 3:1\n-1 2:0.25 # why\n").rows() == [(0.5, 0, 1, 1), (0, 0.25, 0, -1)]
    model = tb.train("t", model="multinomial").model
    Path("new").write_text("-1 2:4 9:1\n")
    assert tb.predict(model, "new")["prediction"].to_list() == [-1]


def test_fasttext():
    assert read('__label__a red, "cat\n__label__b blue dog\n').rows() == [('red, "cat', "a"), ("blue dog", "b")]
    assert type(tb.train("t").model).__name__ == "TextNB"
    with pytest.raises(ValueError, match="line 1 has 2 labels"):
        read("__label__a __label__b red\n")


def test_formats_of_other_programs_are_named():
    pd.DataFrame({"x": [1]}).to_stata("t.dta")
    Path("t.sav").write_bytes(b"$FL2@(#) SPSS DATA FILE\0")
    for name, program in [("t.dta", "Stata"), ("t.sav", "SPSS")]:
        with pytest.raises(ValueError, match=f"format of {program}"):
            tb.read_table(name)


def test_shuffled_sms_lines_lose_no_row(shared):
    lines = (shared / "data/raw/sms-spam-head.tsv").read_text("utf-8").splitlines(keepends=True)
    for seed in range(200):
        random.Random(seed).shuffle(lines)
        assert read("".join(lines)).height == len(lines)
