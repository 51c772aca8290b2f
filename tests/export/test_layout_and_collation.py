"""An export's answers do not depend on how its own text is laid out, or on how an engine compares and folds text."""

import re
import textwrap
from contextlib import closing
from functools import partial
from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tallybayes as tb
from tests.support.engines import SQL_TYPES, assert_exports, connect, engines

dialects = pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres"])
models = pytest.mark.parametrize("cls", [tb.MixedNB, tb.ScorecardNB])
LAYOUTS = {
    "as written": str,
    "CRLF": lambda sql: sql.replace("\n", "\r\n"),
    "indented": lambda sql: textwrap.indent(sql, "\t  "),
    "one line": lambda sql: " ".join(sql.split()),
    "stripped lines": lambda sql: " ".join(line.strip() for line in sql.splitlines()),
    "a word a line": lambda sql: re.sub(r"\s+", "\r\n  ", sql),
}
LEVELS = ["İzmir", "izmir 2", "ΟΔΟΣ", "Straße", "New York", "Zürich", "AB", "ab", "É c", "é c", "Москва", "a.b*", "007"]


def answers(X, engine, queries, setup=(), text="text"):
    columns = ", ".join(f"{name} {SQL_TYPES.get(dtype.kind, text)}" for name, dtype in X.dtypes.items())
    marks = ", ".join(["%s" if engine == "postgres" else "?"] * (1 + X.shape[1]))
    with closing(connect(engine)) as connection:
        cursor = connection.cursor()
        for statement in [*setup, f"CREATE TEMPORARY TABLE t (n integer, {columns})"]:
            cursor.execute(statement)
        rows = X.astype(object).where(X.notna(), None).itertuples(name=None)
        cursor.executemany(f"INSERT INTO t VALUES ({marks})", list(rows))
        return [sorted(cursor.execute(query).fetchall()) for query in queries]


def assert_same(model, X, rows):
    assert [row[1] for row in rows] == model.predict(X).tolist()
    assert_allclose([row[2:] for row in rows], model.predict_proba(X), atol=1e-8)


def with_a_rate_for_each(levels, cls):
    x = np.repeat(levels, 100)
    y = np.arange(len(x)) % 100 < np.repeat(np.linspace(5, 95, len(levels)), 100)
    return cls().fit(pd.DataFrame({"x": x}), y)


@dialects
@pytest.mark.parametrize("cls", [tb.AutoNB, tb.ScorecardNB, tb.KDB])
def test_white_space_in_a_query_and_the_encoding_of_a_database_change_no_answer(cls, engine):
    rng = np.random.default_rng(0)
    place, amount, day = rng.integers(0, 4, 600), rng.normal(0, 1, 600), rng.integers(1, 29, 600)
    X = pd.DataFrame(
        {
            "place": np.array(["New York", "New  York", "New\nYork", "New\tYork"])[place],
            "shop": [f"shop {number}" for number in rng.integers(0, 60, 600)],
            "price": [f"{5000 + 1000 * value:,.2f}".replace(",", " ").replace(".", ",") for value in amount],
            "seen": [f"{number} Mar 2024 1:30 pm" for number in day],
        }
    )
    y = np.where(place % 2 + amount / 2 + day / 14 > 1.5, "pays  late", "pays\nin time")
    model, X = cls().fit(X, y), X[:40]
    # Names are quoted and cannot be spelled another way, so the classes' columns are named plainly here.
    sql = re.sub(r'"p_[^"]*"', "p", tb.to_sql(model, "t", engine, ["n"]))
    for setup in [[], ["PRAGMA encoding = 'UTF-16le'"], ["PRAGMA encoding = 'UTF-16be'"]][
        : 3 if engine == "sqlite" else 1
    ]:
        for rows in answers(X, engine, [layout(sql) for layout in LAYOUTS.values()], setup):
            assert_same(model, X, rows)


@engines
@models
def test_a_category_is_found_in_any_case_and_between_any_blanks(cls, engine):
    def alternating(text):
        return "".join(letter.upper() if place % 2 else letter.lower() for place, letter in enumerate(text))

    changes = [str, str.lower, str.upper, str.casefold, alternating, lambda text: normalize("NFD", text)]
    changes += [" {}".format, "\t{}\u2003\r\n".format, lambda text: text.replace(" ", "\u00a0")]
    cells = [change(level) for level in LEVELS for change in changes] + ["İzmir 2", "aXb", "7", " ", " NA ", "", "x"]
    cells += ["Vi\u00ea\u0323t", "VI\u00ca\u0323T"]
    if cls is not tb.ScorecardNB or engine == "onnx":
        cells += ["Ｎew\u3000York", "ｎｅｗ ｙｏｒｋ", "New\u2009York", "0０7"]
    assert_exports(with_a_rate_for_each([*LEVELS, "Việt"], cls), pd.DataFrame({"x": cells}), engine)


@dialects
@models
def test_sql_agrees_with_python_on_any_mix_of_cases_widths_and_accents(cls, engine):
    levels = ["Office", "STRASSE", "102", "ガラス", "Crème brûlée", "서울", "Kelvin", "İç"]
    forms = [str.upper, str.lower, partial(normalize, "NFD")]
    others = {"K": "\u212a", "s": "ſ", "ガ": "ｶﾞ", "ラ": "ﾗ", "ス": "ｽ", "2": "２", "O": "Ｏ", " ": "\u3000"}
    rng = np.random.default_rng(0)
    cells = [
        "".join(rng.choice([letter, others.get(letter, letter), *(form(letter) for form in forms)]) for letter in level)
        for level in levels * 8
        if level != "서울"
    ]
    cells += ["Oﬃce", "straße", "STRAẞE", "10²", "①02", "ｶﾞﾗｽ", normalize("NFD", "서울"), "ic\u0327", "Office™"]
    model = with_a_rate_for_each(levels, cls)
    assert_exports(model, pd.DataFrame({"x": cells}), engine)
    found = model.predict_proba({"x": ["Oﬃce", "straße", "ｶﾞﾗｽ", "10²"]})
    assert_allclose(found, model.predict_proba({"x": ["Office", "STRASSE", "ガラス", "unseen"]}))


def test_onnx_finds_padded_categories_among_thousands():
    levels = [f"Customer segment {number}" for number in range(1500)]
    y = np.random.default_rng(0).integers(0, 3, 6000)
    model = tb.MixedNB(columns={"x": "categorical"}).fit(pd.DataFrame({"x": levels * 4}), y)
    assert_exports(model, pd.DataFrame({"x": [f" {level.upper()}" for level in levels]}), "onnx")
    assert_exports(model, pd.DataFrame({"x": levels[:3]}), "onnx")


@models
@pytest.mark.parametrize(
    ("engine", "setup", "text"),
    [
        ("sqlite", [], "text COLLATE NOCASE"),
        ("duckdb", [], "text COLLATE NOCASE.NOACCENT"),
        ("duckdb", ["SET default_collation = 'nocase'"], "text"),
        (
            "postgres",
            ["CREATE COLLATION pg_temp.loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"],
            "text COLLATE pg_temp.loose",
        ),
    ],
)
def test_a_collation_does_not_join_categories(cls, engine, setup, text):
    model, X = with_a_rate_for_each(LEVELS, cls), pd.DataFrame({"x": [*LEVELS, "Ab", "Zurich", "ZÜRICH", "E c"]})
    (rows,) = answers(X, engine, [tb.to_sql(model, "t", engine, ["n"])], setup, text)
    assert_same(model, X, rows)
