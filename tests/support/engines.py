"""These helpers run exported models in onnxruntime, SQLite, DuckDB and PostgreSQL."""

import importlib
import os
import sqlite3
import sys
from contextlib import closing
from datetime import timedelta

import duckdb
import numpy as np
import onnx
import pandas as pd
import psycopg
import pytest
from numpy.testing import assert_allclose

import tallybayes as tb

TABLE = 'my "table"; --'
SQL_TYPES = {"f": "double precision", "i": "bigint", "b": "boolean", "M": "timestamp"}
engines = pytest.mark.parametrize("engine", ["onnx", "sqlite", "duckdb", "postgres"])


ENGINES = ["sqlite", "duckdb", "postgres"]


def import_onnxruntime():
    """Skip the test on a Python that onnxruntime has no build for. On the others, its absence is a failure."""
    if sys.version_info >= (3, 15):
        return pytest.importorskip("onnxruntime", reason="onnxruntime has no build for Python 3.15")
    return importlib.import_module("onnxruntime")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def connect(engine):
    if engine != "postgres":
        return sqlite3.connect(":memory:") if engine == "sqlite" else duckdb.connect()
    if not (address := os.environ.get("TALLYBAYES_POSTGRES")):
        pytest.skip("no PostgreSQL server; set TALLYBAYES_POSTGRES to its connection string")
    return psycopg.connect(address, options="-c jit=off")


def run_sql(model, X, engine):
    X = X.assign(row=np.arange(len(X)))
    columns = ", ".join(f"{quoted(name)} {SQL_TYPES.get(dtype.kind, 'text')}" for name, dtype in X.dtypes.items())
    rows = [
        [None if pd.isna(cell) else str(cell) if isinstance(cell, pd.Timestamp) else cell for cell in row]
        for row in X.astype(object).to_numpy()
    ]
    marks = ", ".join(["%s" if engine == "postgres" else "?"] * X.shape[1])
    with closing(connect(engine)) as connection:
        cursor = connection.cursor()
        cursor.execute(f"CREATE TEMPORARY TABLE {quoted(TABLE)} ({columns})")
        cursor.executemany(f"INSERT INTO {quoted(TABLE)} VALUES ({marks})", rows)
        result = sorted(cursor.execute(tb.to_sql(model, TABLE, engine, keep=["row"])).fetchall())
        assert [each[0] for each in cursor.description] == ["row", "prediction", *(f"p_{c}" for c in model.classes_)]
    return [row[1] for row in result], np.array([row[2:] for row in result], float)


def onnx_session(model):
    graph = tb.to_onnx(model)
    onnx.checker.check_model(graph, full_check=True)
    return import_onnxruntime().InferenceSession(graph.SerializeToString())


def run_onnx(model, X):
    session, feeds = onnx_session(model), {}
    for name, kind in ((each.name, each.type) for each in session.get_inputs()):
        column = X if name == "X" else X[name]
        if name != "X" and column.dtype.kind == "M":
            column = (column - pd.Timestamp(0)) / pd.Timedelta(days=1)
        feeds[name] = column.to_numpy(float) if "double" in kind else column.fillna("").to_numpy(object)
    return session.run(["label", "probabilities"], feeds)


def assert_exports(model, X, engine):
    labels, probabilities = run_onnx(model, X) if engine == "onnx" else run_sql(model, X, engine)
    expected = model.predict_proba(X)
    assert_allclose(probabilities, expected, atol=1e-8)
    is_clear = np.sort(expected)[:, -1] > np.sort(expected)[:, -2] + 1e-8
    assert np.array(labels)[is_clear].tolist() == model.predict(X)[is_clear].tolist()


def in_sql(model, engine, sql_type, cells):
    if engine == "sqlite":  # which has no types for times
        sql_type = {"timestamptz": "text", "timestamp": "text", "date": "text"}.get(sql_type, sql_type)
        cells = [cell.total_seconds() if isinstance(cell, timedelta) else cell for cell in cells]
    with closing(connect(engine)) as connection:
        cursor, mark = connection.cursor(), "%s" if engine == "postgres" else "?"
        if engine != "sqlite":
            cursor.execute("SET TIME ZONE 'America/Los_Angeles'")
        if engine == "postgres":
            cursor.execute("SET DateStyle = 'German'")
        cursor.execute(f"CREATE TEMPORARY TABLE t (n integer, x {sql_type})")
        cursor.executemany(f"INSERT INTO t VALUES ({mark}, {mark})", list(enumerate(cells)))
        return np.array([row[2:] for row in sorted(cursor.execute(tb.to_sql(model, "t", engine, ["n"])).fetchall())])


def in_onnx(model, cells):
    session = onnx_session(model)
    is_text = "string" in session.get_inputs()[0].type
    feed = np.array([cell or "" for cell in cells], object) if is_text else np.array(cells, float)
    return session.run(["probabilities"], {"x": feed})[0]
