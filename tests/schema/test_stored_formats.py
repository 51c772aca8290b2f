"""What training learned of a column is stored, and replayed by the command, Python and SQL."""

import csv
import io
import json
import shutil
from contextlib import closing
from datetime import datetime, time, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import tallybayes as tb
from tests.support.engines import ENGINES, connect, in_onnx, in_sql
from tests.support.model_files import FIXTURES


def typed_table():
    rng, y = np.random.default_rng(0), np.arange(120) % 3
    noisy = (y + (rng.random(120) < 0.3)) % 3
    table = {
        "income": [
            float(round(value, 2)) for value in rng.lognormal(6.5 + y / 2, 0.5) * rng.choice([-1, 1, 1, 1], 120)
        ],
        "rooms": (1000 * (noisy + 1) + rng.integers(0, 99, 120)).tolist(),
        "town": [["Zürich", "São Paulo", "Bern"][code] for code in rng.permutation(noisy)],
        "when": [
            datetime(2023, 1, 1) + timedelta(days=int(day), minutes=int(minute))
            for day, minute in zip(rng.integers(0, 200, 120) + 90 * y, rng.integers(0, 1440, 120), strict=True)
        ],
        "at": [
            time(int(hour), int(minute))
            for hour, minute in zip(6 * y + rng.integers(0, 12, 120), rng.integers(0, 60, 120), strict=True)
        ],
    }
    return {name: [None if rng.random() < 0.1 else cell for cell in cells] for name, cells in table.items()}, list(
        "abc"
    ) * 40


TYPED, LABELS = typed_table()
NUMBERS = {
    "plain": lambda value: str(float(value)),  # in a frame, strings of whole numbers may be codes
    "grouped": "{:,}".format,
    "money": lambda value: f"${value:,}" if value >= 0 else f"(${-value:,})",
    "german": lambda value: f"{value:,}".translate(str.maketrans(",.", ".,")),
    "french": lambda value: f"{value:,} €".translate(str.maketrans(",.", "\u00a0,")),
}
DATES = [
    "%Y-%m-%d %H:%M",
    "%d.%m.%Y %H:%M:%S",
    "%m/%d/%y %I:%M %p",
    "%d %b %Y %H:%M",
    "%B %d, %Y %H:%M",
    "%Y/%m/%d %H:%M",
]
styles = st.fixed_dictionaries(
    {
        "number": st.sampled_from(list(NUMBERS)),
        "date": st.sampled_from(DATES),
        "clock": st.sampled_from(["%H:%M:%S", "%I:%M %p"]),
        "gap": st.sampled_from(["", "NA", "?", "null"]),
    }
)


def spelled(style, case=str):
    def spell(cell):
        if cell is None or isinstance(cell, str):
            return style["gap"] if cell is None else case(cell)
        if isinstance(cell, datetime | time):
            return cell.strftime(style["date" if isinstance(cell, datetime) else "clock"])
        return NUMBERS[style["number"]](cell)

    return {name: list(map(spell, cells)) for name, cells in TYPED.items()}


def write(path, columns, form):
    frame = pl.DataFrame(columns)
    if form in ("parquet", "ndjson", "json"):
        getattr(frame, f"write_{form}")(path)
    elif form == "xlsx":
        with path.open("wb") as file:
            frame.write_excel(file)
    else:
        with path.open("w", newline="", encoding=form[1]) as file:
            csv.writer(file, delimiter=form[0]).writerows([frame.columns, *frame.rows()])
    return path


def in_engine(model, engine, columns):
    with closing(connect(engine)) as connection:
        cursor, marks = connection.cursor(), ", ".join(["%s" if engine == "postgres" else "?"] * (len(columns) + 1))
        cursor.execute(f"""CREATE TEMPORARY TABLE t (n integer, {", ".join(f'"{name}" text' for name in columns)})""")
        cursor.executemany(f"INSERT INTO t VALUES ({marks})", list(zip(range(30), *columns.values(), strict=False)))
        return [row[2:] for row in sorted(cursor.execute(tb.to_sql(model, "t", engine, ["n"])).fetchall())]


@pytest.mark.parametrize("engine", ENGINES)
@settings(max_examples=12)
@given(
    style=styles,
    form=st.sampled_from(
        [(",", "utf-8"), (";", "cp1252"), ("\t", "utf-16"), ("|", "utf-8-sig"), "parquet", "ndjson", "json", "xlsx"]
    ),
    case=st.sampled_from([str, str.upper, str.lower, " {} ".format]),
)
def test_one_table_in_many_spellings_and_formats_has_one_answer(engine, tmp_path_factory, style, form, case):
    expected = tb.MixedNB().fit(TYPED, LABELS).predict_proba(TYPED)
    folder, cells, later = tmp_path_factory.mktemp("spelled"), spelled(style), spelled(style, case)
    from_file = tb.train(write(folder / "train", cells | {"y": LABELS}, form), "y", model="mixed").model
    for model in (from_file, tb.MixedNB().fit(pd.DataFrame(cells), LABELS)):
        path = write(folder / "new", later, form)
        answers = [
            tb.predict(model, path).drop("prediction").to_numpy(),
            model.predict_proba(tb.read_table(path, like=model)),
            model.predict_proba(TYPED),
            model.predict_proba(later),
            [model.predict_proba({name: column[row] for name, column in later.items()})[0] for row in range(30)],
            in_engine(model, engine, later),
        ]
        for answer in answers:
            assert_allclose(answer, expected[: len(answer)], atol=1e-8)


def predictions(text):
    return pl.read_csv(io.StringIO(text), infer_schema=False)["prediction"].to_list()


def test_a_decimal_comma_is_remembered_and_a_contradiction_is_refused(cli):
    Path("t.csv").write_text("income;rate;y\n" + "".join(f"1.{n}00;{n},5;low\n3.{n}00;{n},5;high\n" for n in range(10)))
    cli("train", "t.csv", "--target", "y", "--model", "mixed")
    Path("one.csv").write_text("income;rate\n3.600;2\n")
    assert predictions(cli("predict", "t.tb", "one.csv")) == ["high"]
    assert predictions(cli("predict", "t.tb", "one.csv", "--decimal", "point")) == ["low"]
    Path("other.csv").write_text("income,rate\n3.600,2.5\n")
    assert "line 2 has '3.600'. Pass --decimal" in cli("predict", "t.tb", "other.csv", fails=True)


def test_the_order_of_day_and_month_is_remembered(cli):
    Path("t.csv").write_text(
        "day,y\n" + "".join(f"{day}/03/2023,spring\n{day}/11/2023,autumn\n" for day in range(1, 29))
    )
    cli("train", "t.csv", "--target", "y")
    Path("one.csv").write_text("day\n03/11/2023\n")
    assert predictions(cli("predict", "t.tb", "one.csv")) == ["autumn"]
    Path("other.csv").write_text("day\n03/11/2023\n03/25/2023\n")
    assert "--dates" in cli("predict", "t.tb", "other.csv", fails=True)


@pytest.mark.parametrize("engine", [*ENGINES, "onnx"])
def test_a_marker_of_missing_cells_is_remembered(cli, engine):
    Path("t.csv").write_text("x,y\n" + "".join(f"{n}.5,a\n{n + 20}.5,b\n-999,b\n" for n in range(12)))
    cli("train", "t.csv", "--target", "y", "--model", "mixed", "--missing=-999")
    model, prior = tb.load("t.tb"), [[1 / 3, 2 / 3]]
    assert_allclose(tb.predict(model, "t.csv")[2, 1:], prior)
    for X in ({"x": -999}, pd.DataFrame({"x": [-999.0]}), np.array([[-999.0]]), {"x": "-999"}):
        assert_allclose(model.predict_proba(X), prior)
    assert_allclose(in_onnx(model, [-999]) if engine == "onnx" else in_sql(model, engine, "integer", [-999]), prior)
    cli("update", "t.tb", "t.csv")
    assert_allclose(tb.load("t.tb").predict_proba({"x": 6.5}), model.predict_proba({"x": 6.5}))


@pytest.mark.parametrize("engine", [*ENGINES, "onnx"])
def test_a_category_is_found_in_another_type_or_case(engine):
    model = tb.MixedNB().fit({"x": ["True", "02134", "2", "Zürich", "a", "A"] * 4}, list(range(6)) * 4)
    assert model.predict({"x": [True, 2134, 2.0, "ZÜRICH", "a", "A"]}).tolist() == list(range(6))
    texts = ["true", "2134", "2.0", "ZÜRICH", "a", "A", "Ｚüｒｉｃｈ", "Basel"]
    found = in_onnx(model, texts) if engine == "onnx" else in_sql(model, engine, "text", texts)
    assert_allclose(found, model.predict_proba({"x": texts}))
    assert found[:7].argmax(axis=1).tolist() == [0, 1, 2, 3, 4, 5, 3]


def test_a_model_of_format_1_reads_a_file_as_the_file_suggests(tmp_path):
    (tmp_path / "t.csv").write_text("p;d;q;a\n1.200;0,5;1;2\n")
    model = tb.load(shutil.copy(FIXTURES / "v1" / "GaussianNB.tb", tmp_path))
    assert tb.read_table(tmp_path / "t.csv", like=model).collect().row(0) == (1200, 0.5, 1, 2)


@pytest.mark.parametrize(
    "spell",
    [
        lambda n: " " if n == 7 else n + 0.5,
        lambda n: "?" if n == 7 else str(n),
        lambda n: f"{n * 100 + 0.74:,}",
        lambda n: f"${n}.50",
        lambda n: f"{datetime(2024, 1, 13) + timedelta(n):%d.%m.%Y}",
        lambda n: "NaT" if n == 7 else f"{datetime(2024, 1, 13) + timedelta(n):%Y-%m-%d}",
        lambda n: time(n // 5, n % 60),
    ],
)
def test_a_frame_is_read_as_the_same_cells_in_a_file(spell, tmp_path):
    numbers = np.random.default_rng(0).permutation(100).tolist()
    frame = pd.DataFrame({"x": pd.Series(map(spell, numbers), dtype=object), "y": [str(n // 50) for n in numbers]})
    frame.to_csv(tmp_path / "t.csv", index=False)
    model, from_file = tb.MixedNB().fit(frame, "y"), tb.train(tmp_path / "t.csv", "y", model="mixed").model
    assert_allclose(model.predict_proba(frame), from_file.predict_proba(frame))
    assert model.score(frame, "y") > 0.9


def test_only_keys_and_row_numbers_are_dropped_and_each_says_why(cli):
    rng, n = np.random.default_rng(0), np.arange(80)
    used = {
        "rank": n + 1,
        "age": n + 1,
        "season": n + 1940,
        "score": rng.permutation(80),
        "n": rng.permutation(365)[:80],
    }
    frame = pd.DataFrame(
        used | {"record": n + 1, "user_id": rng.permutation(80), "y": n // 40}, rng.permutation(80) * 7
    )
    frame.to_csv("t.csv")
    frame.to_parquet("t.parquet")
    for name, index in [("t.csv", "column_1"), ("t.parquet", "__index_level_0__")]:
        out, kinds = cli("train", name, "--target", "y", "-o", "m.tb"), tb.load("m.tb").columns_
        assert {column for column, kind in kinds.items() if kind == "ignore"} == {"record", "user_id", index}
        assert kinds["record"].reason == "a row number"
        assert "a row number" in out
        assert "a row number" in repr(kinds)


def test_a_short_subject_and_all_of_a_list_of_tokens_are_read():
    mail = {"subject": ["refund", "hello"] * 20, "body": [f"the same words as ever {n}" for n in range(40)]}
    assert tb.TextNB().fit(mail | {"split": ["train"] * 40}, [0, 1] * 20).columns_ == {
        "subject": "text",
        "body": "text",
        "split": "ignore",
    }
    assert tb.TextNB().fit([["the", "cat"], ["the", "dog"]], [0, 1]).vocabulary_.keys() >= {"the", "cat", "dog"}
    with pytest.raises(ValueError, match="Join a list of tokens"):
        tb.TextNB().fit([["the", "cat"], ["dog"]], [0, 1])


def test_a_column_of_weights(cli):
    Path("t.csv").write_text("x,w,y\n" + "1.5,3,a\n2.5,0.5,b\n9,0,c\n" * 4)
    cli("train", "t.csv", "--target", "y", "--weight", "w", "--model", "mixed")
    cli("update", "t.tb", "t.csv")
    assert (tb.load("t.tb").class_count_.tolist(), list(tb.load("t.tb").columns_)) == ([24, 4, 0], ["x"])
    assert json.loads(cli("evaluate", "t.tb", "t.csv", "--weight", "w", "--json"))["rows"] == 14
    Path("t.csv").write_text("x,w,y\n1.5,3,a\n2.5,,b\n")
    assert "line 3" in cli("update", "t.tb", "t.csv", fails=True)
