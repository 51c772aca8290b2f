"""A row that is cut from a file gets the answer that it had there, in every format and on every scale."""

import gzip
import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import tallybayes as tb
from tests.support.engines import assert_exports
from tests.support.paths import ROOT

pytestmark = pytest.mark.usefixtures("cli")  # for its scratch folder
TOWNS = {
    "cp1252": ["Zürich", "Besançon", "Åse", "Bern"],
    "cp1251": ["Москва", "Уфа", "Ёж", "Bern"],
    "gbk": ["北京", "上海", "广州", "Bern"],
    "cp932": ["東京都", "大阪府", "さいたま", "Bern"],
}


def sales(seed, towns):
    """Most single rows would be read otherwise alone: 03/04/2024, 1.234, the code 12, NA, or an empty cell."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, 60)

    def leaning(values):
        return [values[(2 * label + rng.integers(0, 3)) % 4] for label in y]

    return pd.DataFrame(
        {
            "town": leaning(towns),
            "country": leaning(["NA", "US", "DE", "FR"]),
            "code": leaning(["007", "12", "A1", "040"]),
            "price": leaning([1234.0, 17.5, 2500.25, np.nan]),
            "share": leaning([0.35, 0.125, 1.0, 0.0]),
            "day": pd.to_datetime(leaning(["2024-04-03", "2024-01-31", "2024-03-04", "2024-12-01"])),
            "y": np.array(["no", "yes"])[y],
        }
    )


def as_text(frame, *, is_european=False):
    marks = str.maketrans(",.", ".,") if is_european else {}
    return frame.assign(
        price=[None if np.isnan(x) else f"{x:,.2f}".removesuffix(".00").translate(marks) for x in frame.price],
        share=[f"{100 * x:g}%".translate(marks) for x in frame.share],
        day=frame.day.dt.strftime("%d.%m.%Y" if is_european else "%m/%d/%Y"),
    )


def write_xlsx(frame, path, percent="0.0%"):
    with xlsxwriter.Workbook(path) as book:
        pl.from_pandas(frame).write_excel(book, position="B3", column_formats={"share": percent})


def write_arff(frame, path):
    types = dict.fromkeys(frame, "string") | {"price": "real", "share": "real", "day": "date yyyy-MM-dd"}
    head = "".join(f"@attribute {name} {kind}\n" for name, kind in types.items())
    path.write_text(f"@relation sales\n{head}@data\n{frame.to_csv(index=False, header=False, na_rep='?')}")


def write_xls(frame, path):
    sheet = (book := xlwt.Workbook()).add_sheet("sales")
    for row, cells in enumerate([frame.columns, *frame.astype(object).where(frame.notna(), None).to_numpy()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell, xlwt.easyxf(num_format_str="yyyy-mm-dd" if column == 5 else "General"))
    book.save(path)


def write_orange(frame, path):
    types = "discrete\tdiscrete\tdiscrete\tcontinuous\tcontinuous\ttime\tdiscrete\n" + "\t" * 6 + "class\n"
    head, body = frame.to_csv(index=False, sep="\t", na_rep="?").split("\n", 1)
    path.write_text(f"{head}\n{types}{body}")


def records(frame):
    """Nested, and without the keys of missing cells."""
    rows = json.loads(frame.drop(columns="y").to_json(orient="records", date_format="iso"))
    sales = [{key: cell for key, cell in row.items() if cell is not None} for row in rows]
    return [{"sale": sale, "y": label} for sale, label in zip(sales, frame.y, strict=True)]


def csv_in(encoding, separator=",", above=""):
    def write(frame, path):
        text = as_text(frame, is_european=separator == ";").to_csv(index=False, sep=separator)
        path.write_bytes((above + text).encode(encoding))

    return write


WRITERS = {
    "utf-8.csv": csv_in("utf-8"),
    "utf-16.tsv": csv_in("utf-16", "\t"),
    "cp1252.csv": csv_in("cp1252", ";"),
    "cp1251.csv": csv_in("cp1251", ";", "Sales by town\nAll amounts include tax\n\n"),
    "gbk.csv": csv_in("gbk"),
    "cp932.txt": csv_in("cp932", "|"),
    "packed.csv.gz": lambda frame, path: path.write_bytes(gzip.compress(as_text(frame).to_csv(index=False).encode())),
    "book.xlsx": write_xlsx,
    "book.ods": lambda frame, path: frame.to_excel(path, index=False, engine="odf"),
    "table.parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "book.xls": write_xls,
    "table.arff": write_arff,
    "orange.tab": write_orange,
    "array.json": lambda frame, path: path.write_text(json.dumps(records(frame))),
    "lines.jsonl": lambda frame, path: path.write_text("\n".join(map(json.dumps, records(frame)))),
}


def probabilities(model, X):
    return tb.predict(model, X).select("^p_.*$").to_numpy()


@pytest.mark.filterwarnings("ignore:No record of")
@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=2)
@given(seed=st.integers(0, 2**16))
def test_one_row_of_any_format(name, seed):
    path = Path(name)
    frame, options = (
        sales(seed, TOWNS.get(path.stem, TOWNS["cp1252"])),
        {"encoding": path.stem} if path.stem in TOWNS else {},
    )
    WRITERS[name](frame, path)
    model = tb.train(path, "y", model="mixed", **options).model
    whole = probabilities(model, path)
    assert "ignore" not in model.columns_.values()
    for row in range(8):
        WRITERS[name](frame[row : row + 1], path)
        assert_allclose(probabilities(model, path), whole[row : row + 1], atol=1e-12)


LINES = {
    "penguins.csv": ((ROOT / "examples" / "penguins.csv").read_text().splitlines(), 1, "species"),
    "loans.csv": ((ROOT / "examples" / "loans.csv").read_text().splitlines()[:300], 1, "defaulted"),
    "sparse.libsvm": ([f"{n % 2} {1 + n % 3}:{n % 5 + 1} {4 + n % 2}:1.5" for n in range(40)], 0, None),
    "notes.txt": ([f"__label__{n % 2} {['win money', 'lunch at noon'][n % 2]} w{n % 7}" for n in range(40)], 0, None),
}


@pytest.mark.parametrize("name", LINES)
def test_one_line_of_the_examples_and_of_formats_without_a_header(name):
    (lines, n_head, target), path = LINES[name], Path(name)
    path.write_text("\n".join(lines))
    model = tb.train(path, target).model
    whole = probabilities(model, path)
    for row in [3, *np.random.default_rng(0).integers(0, len(whole), 7)]:  # the fourth penguin was never measured
        path.write_text("\n".join([*lines[:n_head], lines[n_head + row]]))
        assert_allclose(probabilities(model, path), whole[row : row + 1], atol=1e-12)


@pytest.mark.parametrize("first", ["utf-8.csv", "book.xlsx"])
def test_a_model_has_one_scale_of_percentages(first):
    frame = sales(0, TOWNS["cp1252"]).assign(price=1.5, day=pd.Timestamp("2024-01-31"))
    for name in ("utf-8.csv", "book.xlsx"):
        WRITERS[name](frame, Path(name))
    tb.train(first, "y", model="mixed", output="m.tb", keep_rows=True)
    for _ in range(2):  # and after a new plan on rows of both
        expected = probabilities("m.tb", "book.xlsx")
        assert_allclose(probabilities("m.tb", "utf-8.csv"), expected, atol=1e-12)
        assert_allclose(probabilities("m.tb", as_text(frame)), expected, atol=1e-12)
        shares = tb.read_table("book.xlsx", like=tb.load("m.tb")).collect()["share"]
        assert shares.to_list() == (frame.share * (100 if first.endswith("csv") else 1)).to_list()
        tb.update_model("m.tb", "book.xlsx")
        tb.update_model("m.tb", "utf-8.csv")


def test_plain_numbers_in_a_workbook_are_not_scaled():
    frame = sales(0, TOWNS["cp1252"])
    WRITERS["utf-8.csv"](frame, Path("t.csv"))
    write_xlsx(frame.assign(share=100 * frame.share), "t.xlsx", percent='0.0"%"')
    model = tb.train("t.csv", "y", model="mixed").model
    assert_allclose(probabilities(model, "t.xlsx"), probabilities(model, "t.csv"))


@pytest.mark.parametrize(("first", "later"), [("book.ods", "utf-8.csv"), ("utf-8.csv", "book.ods")])
def test_a_workbook_that_hides_its_scale_is_refused(first, later):
    for name in (first, later):
        WRITERS[name](sales(0, TOWNS["cp1252"]).assign(price=1.5), Path(name))
    with pytest.raises(ValueError, match=r"'share'.*xlsx or CSV"):
        tb.predict(tb.train(first, "y", model="mixed").model, later)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres"])
def test_sql_keeps_the_scale_of_a_workbook_with_percentages_as_text_too(engine):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["share", *[0.1, "15%", 0.8, "90%"] * 30], book.add_format({"num_format": 9}))
        sheet.write_column("B1", ["y", *"aabb" * 30])
    model, later = tb.train("t.xlsx", "y", model="mixed").model, pd.DataFrame({"share": ["12%", "0.12", "85%"]})
    assert model.predict(later).tolist() == ["a", "a", "b"]
    assert_exports(model, later, engine)


def test_a_frame_that_was_read_on_another_scale_is_refused():
    for name in ("utf-8.csv", "book.xlsx"):
        WRITERS[name](sales(0, TOWNS["cp1252"]), Path(name))
    model, frame = tb.train("utf-8.csv", "y", model="mixed").model, tb.read_table("book.xlsx")
    calls = [model.predict, model.explain, partial(model.partial_fit, y="y"), partial(model.score, y="y")]
    for call in [*calls, partial(tb.predict, model), partial(tb.evaluate, model)]:
        with pytest.raises(ValueError, match=r"'share' holds percentages on another scale.*like=model"):
            call(frame)


@pytest.mark.parametrize(
    ("factor", "alike", "unlike"), [(1, "book.xlsx", "utf-8.csv"), (100, "utf-8.csv", "book.xlsx")]
)
def test_percentages_never_meet_bare_numbers_of_the_other_scale(factor, alike, unlike):
    frame = sales(0, TOWNS["cp1252"]).assign(price=1.5)
    for name in (alike, unlike):
        WRITERS[name](frame, Path(name))
    bare = frame.assign(share=factor * frame.share)[["share", "y"]]
    model = tb.MixedNB().fit(bare, "y")
    assert_allclose(probabilities(model, alike), model.predict_proba(bare))
    with pytest.raises(ValueError, match=r"'share'.*bare numbers both times"):
        tb.predict(model, unlike)


@pytest.mark.parametrize(("first", "right", "wrong"), [("utf-8.csv", 100, 1), ("book.xlsx", 1, 100)])
@pytest.mark.parametrize("n_rows", [1, 60])
def test_a_frame_of_bare_numbers_on_the_other_scale_is_refused(first, right, wrong, n_rows):
    frame = sales(0, TOWNS["cp1252"]).assign(price=1.5, share=np.resize([0.35, 0.05, 0.95, 0.5], 60))
    WRITERS[first](frame, Path(first))
    model, later = tb.train(first, "y", model="mixed").model, frame[:n_rows]
    assert_allclose(model.predict_proba(later.assign(share=right * later.share)), probabilities(model, first)[:n_rows])
    with pytest.raises(ValueError, match=r"'share' was trained with 35% as .* by 100"):
        model.predict(later.assign(share=wrong * later.share))


def test_one_message_of_a_mailbox():
    model, box = tb.train(ROOT / "examples" / "mail").model, next((ROOT / "examples" / "mail").glob("*.mbox"))
    whole = probabilities(model, box)
    for row, message in enumerate(box.read_bytes().split(b"\nFrom ")[:6]):
        Path("one.eml").write_bytes(message.partition(b"\n")[2])
        assert_allclose(probabilities(model, "one.eml"), whole[row : row + 1], atol=1e-12)
