"""Exported models give `predict_proba` in onnxruntime, SQLite, DuckDB and PostgreSQL."""

from pathlib import Path

import duckdb
import numpy as np
import onnx
import pandas as pd
import pytest

import tallybayes as tb
from tests.support.cases import CASES
from tests.support.datasets import corner_problem, slanted
from tests.support.engines import assert_exports, engines


@engines
@pytest.mark.parametrize("case", [case for case in CASES if "text" not in case.data()[0]], ids=str)
def test_every_model(case, engine):
    (X, y), (new_X, new_y) = case.data(), case.data(1, rows=40, missing=0.3)
    new_X.loc[0] = np.nan
    new_X.loc[1:3, X.select_dtypes(exclude="number").columns] = "unseen"
    assert_exports(case.model().fit(X, y).calibrate(new_X, new_y), new_X, engine)
    if "alpha" in case.model().get_params():
        assert_exports(case.model(alpha=0).fit(X[:12], y[:12]), new_X, engine)


@engines
def test_boosted_votes(engine):
    X, y = corner_problem(400)
    model = tb.BoostedNB().fit(X := pd.DataFrame(X).add_prefix("c"), y)
    assert model.n_estimators_ > 1
    assert_exports(model, X[:40], engine)


@engines
@pytest.mark.parametrize("cls", [tb.MixedNB, tb.TAN, tb.AutoNB])
def test_dates_truths_wide_columns_and_hostile_names(cls, engine):
    rng = np.random.default_rng(0)
    hostile = ["it's", 'a"b', "back\\slash\\", "'); DROP TABLE t; --", "好瓜", "{1,2}", "?"]
    moments = pd.Series(pd.Timestamp("1890-01-01") + pd.to_timedelta(rng.integers(0, 2 * 10**6, 3000), "h"))
    shops = rng.zipf(1.3, 3000) % 400
    X = pd.DataFrame(
        {hostile[1]: rng.choice(hostile, 3000), hostile[3]: rng.random(3000) < 0.5, "v0": shops.astype(str)}
    )
    X["好\\"] = moments.mask(rng.random(3000) < 0.1)
    y = np.array(hostile)[
        (moments.dt.month // 5 + (moments.dt.day_of_week > 4) + (moments.dt.hour > 15) + shops % 2 + X[hostile[3]])
    ]
    assert_exports(cls().fit(X[:2900], y[:2900]), X[2900:], engine)


@engines
def test_values_on_a_bin_edge_and_extreme_values(engine):
    x = np.random.default_rng(0).lognormal(0, 5, 300)
    model = tb.MixedNB(numeric="binned", binning="quantile", n_bins=40).fit({"x": x}, np.arange(300) % 2)
    edges = model.bin_edges_["x"]
    assert_exports(model, pd.DataFrame({"x": np.r_[edges, np.nextafter(edges, np.inf)]}), engine)
    extremes = pd.DataFrame({"x": [1e-310, 1e-200, 0, 1e30, 1e90], "z": 1.0})
    for cls in (tb.GaussianNB, tb.MultinomialNB):
        assert_exports(cls().fit({"x": [0, 1e-3, 1, 5], "z": [1, 2, 1, 3]}, [0, 0, 1, 1]), extremes, engine)


@engines
def test_a_thousand_columns(engine):
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    columns = range(300 if engine == "duckdb" else 1000)  # its planning time grows with their square
    X = pd.DataFrame({f"c{j}": rng.normal(y / 20) if j % 2 else rng.choice(["a", "b"], 60) for j in columns})
    assert_exports(tb.MixedNB().fit(X, y), X[:4], engine)


@engines
def test_autonb_on_adult(engine, shared):
    X = pd.read_parquet(shared / "data/tabular/adult.parquet")
    assert_exports(model := tb.AutoNB().fit(X, "class"), X[:200], engine)
    assert engine == "onnx" or len(tb.to_sql(model, "people", engine)) < 1e6


@pytest.mark.parametrize("cls", [tb.GaussianNB, tb.BernoulliNB, tb.CategoricalNB, tb.AutoNB])
def test_an_array_model_has_one_input(cls):
    X, y = corner_problem(200)
    model = cls().fit(X, y)
    assert [each.name for each in tb.to_onnx(model).graph.input] == ["X"]
    assert_exports(model, pd.DataFrame(X), "onnx")
    assert_exports(model, pd.DataFrame(X[:9]).add_prefix("x"), "sqlite")


def test_text_and_oversized_models_are_refused():
    text = tb.TextNB().fit(["a", "b"], [0, 1])
    for export in (tb.to_onnx, lambda model: tb.to_sql(model, "t", "duckdb")):
        with pytest.raises(ValueError, match="split words differently"):
            export(text)
    with pytest.raises(ValueError, match="too large for postgres: its query needs 1,700 columns"):
        tb.to_sql(tb.MultinomialNB().fit(np.ones((2, 1700)), [0, 1]), "t", "postgres")


def test_the_export_command(cli, penguins):
    cli("train", penguins, "--target", "species", "-o", "m.tb")
    cli("export", "m.tb", "-o", "m.sql", "--table", "birds", "--dialect", "duckdb")
    cli("export", "m.tb", "-o", "m.onnx")
    birds, connection = pd.read_csv(penguins), duckdb.connect()
    connection.register("birds", birds)
    assert (
        connection.sql(Path("m.sql").read_text()).df()["prediction"].tolist() == tb.load("m.tb").predict(birds).tolist()
    )
    assert [each.name for each in onnx.load("m.onnx").graph.output] == ["label", "probabilities"]
    assert ".onnx or .sql" in cli("export", "m.tb", "-o", "m.pmml", fails=True)


@engines
def test_projections_with_gaps_and_outliers(engine):
    (X, y), (new_X, _) = slanted(600), slanted(60, 1)
    model = tb.AutoNB().fit(X, y)
    assert any(term.startswith("(") for term in model.importances(by="term")["term"])
    new_X = new_X.mask(np.random.default_rng(0).random(new_X.shape) < 0.2)
    new_X.loc[0] = 1e30, -1e30, 0
    assert_exports(model, new_X, engine)


def test_a_query_is_laid_out_in_lines_and_its_size_is_shown(cli, penguins):
    cli("train", penguins, "--target", "species", "-o", "m.tb")
    said = cli("export", "m.tb", "-o", "m.sql", "--dialect", "sqlite")
    assert f"({Path('m.sql').stat().st_size / 1000:.1f} kB)" in said
    assert max(map(len, Path("m.sql").read_text().splitlines())) < 400
