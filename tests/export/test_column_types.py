"""The same cells give the same answer in Python, SQLite, DuckDB, PostgreSQL and ONNX, whatever their type."""

import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import psycopg
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import tallybayes as tb
from tests.support.engines import ENGINES, in_onnx, in_sql

ZONES = ["America/St_Johns", "Asia/Kathmandu", "Australia/Lord_Howe", "Europe/Zurich"]
EPOCH = datetime(1970, 1, 1)


@dataclass
class Column:
    """The cells that a model learns from, and the same cells as an SQL table of this type holds them."""

    trained: list
    sql_type: str
    stored: list | None = None
    numbers: list | None = None  # for ONNX, where they are not the cells themselves


def times(rng, y):
    """Hours tell the class. Many lie a moment before or after a full hour."""
    nudges = rng.choice([0, 1, -1, -500_000, 1_234_567], len(y))
    hours = 24 * rng.integers(-3000, 30_000, len(y)) + 8 * y + rng.integers(5, 7, len(y))
    return [
        EPOCH + timedelta(hours=int(hour), microseconds=int(nudge)) for hour, nudge in zip(hours, nudges, strict=True)
    ]


def days(moments):
    return [(moment.replace(tzinfo=None) - EPOCH) / timedelta(days=1) for moment in moments]


def zoned(rng, y):
    zone = ZoneInfo(rng.choice(ZONES))
    return [moment.replace(tzinfo=zone).astimezone(UTC).astimezone(zone) for moment in times(rng, y)]


def column(kind, rng, y):
    noisy = (y + (rng.random(len(y)) < 0.2)) % 3
    match kind:
        case "zoned times" | "zoned times as UTC text":
            local = zoned(rng, y)
            in_utc = [moment.astimezone(UTC).isoformat() for moment in local]
            return Column(local, "text" if "text" in kind else "timestamptz", in_utc, days(local))
        case "text with one offset":
            local = [moment.replace(tzinfo=timezone(timedelta(hours=-9.5))) for moment in times(rng, y)]
            return Column([moment.isoformat() for moment in local], "timestamptz", numbers=days(local))
        case "text with many offsets":
            local = zoned(rng, y)
            return Column([str(moment) for moment in local], "text", numbers=days(local))
        case "naive times":
            moments = times(rng, y)
            return Column(moments, "timestamp", list(map(str, moments)), days(moments))
        case "dates":
            moments = [EPOCH + timedelta(days=int(day)) for day in 7 * rng.integers(-900, 3000, len(y)) + noisy]
            return Column(
                [each.date() for each in moments], "date", [str(each.date()) for each in moments], days(moments)
            )
        case "float32 levels":
            doses = np.array([0.1, 0.2, 1 / 3])[noisy]
            narrow = doses.astype(np.float32).tolist()
            return Column(doses.tolist(), "real", narrow, narrow)
        case "float32":
            return Column(rng.normal(1000 + y / 50, 0.01).astype(np.float32).tolist(), "real")
        case "long integers":
            return Column((2**62 + noisy).tolist(), "bigint")
        case "booleans":
            return Column((noisy > 0).tolist(), "boolean")
        case "booleans for zeros and ones":
            return Column((noisy > 0).astype(int).tolist(), "boolean", (noisy > 0).tolist())
        case "zeros and ones for booleans":
            return Column((noisy > 0).tolist(), "double precision", (1.0 * (noisy > 0)).tolist())
        case "durations":
            seconds = np.array([-0.25, 86_400.1, 3e7])[noisy] * rng.integers(1, rng.choice([2, 50]), len(y))
            lengths = [timedelta(seconds=length) for length in seconds]
            return Column(lengths, "interval", numbers=[length.total_seconds() for length in lengths])
        case "numbers as text":
            values = [None if rng.random() < 0.3 else round(value, 2) for value in rng.normal(y).tolist()]
            return Column(values, "text", [str(rng.choice(["", "NA", " ?"])) if x is None else f" {x}" for x in values])
        case "strings":
            return Column([str(rng.choice([["", "a"], ["NA", "A"], ["é", "b"]][code])) for code in noisy], "text")


KINDS = [
    "zoned times",
    "zoned times as UTC text",
    "text with one offset",
    "text with many offsets",
    "naive times",
    "dates",
    "float32 levels",
    "float32",
    "long integers",
    "booleans",
    "booleans for zeros and ones",
    "zeros and ones for booleans",
    "durations",
    "numbers as text",
    "strings",
]


@pytest.mark.parametrize("engine", [*ENGINES, "onnx"])
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=3)
@given(seed=st.integers(0, 10_000), name=st.sampled_from(["MixedNB", "AutoNB", "TAN"]))
def test_engines_agree(kind, engine, seed, name):
    rng, y = np.random.default_rng(seed), np.arange(150) % 3
    x = column(kind, rng, y)
    model = getattr(tb, name)().fit({"x": x.trained}, y)
    expected = model.predict_proba({"x": [*x.trained[:40], None]})
    assert np.ptp(expected[:, 0]) > 0.1  # or any reading would pass
    stored = [*(x.stored or x.trained)[:40], None]
    assert_allclose(model.predict_proba({"x": stored}), expected, atol=1e-9)
    if engine != "onnx":
        assert_allclose(in_sql(model, engine, x.sql_type, stored), expected, atol=1e-8)
    elif kind == "long integers":
        with pytest.raises(ValueError, match=r"'x'.*cannot tell apart"):
            tb.to_onnx(model)
    else:
        assert_allclose(in_onnx(model, [*(x.numbers or x.trained)[:40], None]), expected, atol=1e-8)


@pytest.mark.parametrize("zone", [*ZONES, "UTC"])
@pytest.mark.parametrize("n_rows", [3, 300])
def test_every_library_reads_a_zoned_time_on_the_clock_of_the_model(zone, n_rows):
    y = np.arange(300) % 3
    utc = pd.DataFrame({"x": pd.to_datetime(times(np.random.default_rng(0), y), utc=True)})
    local = utc.assign(x=utc["x"].dt.tz_convert(zone))
    wall = local.assign(x=local["x"].dt.tz_localize(None))
    expected = tb.MixedNB().fit(wall, y).predict_proba(wall)[:n_rows]
    for form in (pd.DataFrame, pl.from_pandas, pa.Table.from_pandas, lambda X: X.to_dict("records")):
        model = tb.MixedNB().fit(form(local), y)
        for X in (local, utc, wall):
            assert_allclose(model.predict_proba(form(X[:n_rows])), expected, atol=1e-9)


def test_the_last_moment_of_a_day_belongs_to_it():
    sundays = [datetime(2024, 1, 7, 23, 30) + timedelta(weeks=week) for week in range(3)]
    model = tb.MixedNB().fit({"x": sundays + [each + timedelta(hours=1) for each in sundays]}, list("sssmmm"))
    assert model.predict({"x": ["2024-01-14 23:59:59.999999", "2024-01-15"]}).tolist() == ["s", "m"]


def test_models_on_different_clocks_do_not_merge():
    moments = pd.Series(pd.date_range("2024", periods=9, freq="5h", tz="UTC"))
    first, second = (tb.MixedNB().fit({"x": moments.dt.tz_convert(zone)}, np.arange(9) % 2) for zone in ZONES[:2])
    with pytest.raises(ValueError, match="'x' is on the clock of America/St_Johns"):
        first.merge(second)


@pytest.mark.parametrize("engine", ENGINES)
def test_whole_floats_find_their_numerals(engine):
    model = tb.CategoricalNB().fit({"x": ["10", "7", "none"]}, [0, 1, 2])
    assert_allclose(
        in_sql(model, engine, "double precision", [10.0, 7.0, 1.0]), model.predict_proba({"x": [10.0, 7.0, 1.0]})
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_a_cell_that_python_refuses_stops_the_query(engine):
    errors = sqlite3.Error, duckdb.Error, psycopg.Error
    with pytest.raises(errors, match="heavy"):
        in_sql(tb.GaussianNB().fit({"x": [0.5, 1.5]}, [0, 1]), engine, "text", ["heavy"])
    model = tb.MixedNB().fit({"x": ["2024-01-01T10:00+01:00", "2024-07-01T10:00+02:00"]}, [0, 1])
    with pytest.raises(errors, match="yesteryear"):
        in_sql(model, engine, "text", ["yesteryear"])
    if engine != "sqlite":
        with pytest.raises(errors, match="Column x is a timestamptz"):
            in_sql(model, engine, "timestamptz", ["2024-01-01T10:00+01:00"])


@pytest.mark.parametrize("cell", ["31/02/2022", "44622", "13/01/2022 25:00", "13/01/2022 10:75"])
@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres"])
def test_a_day_that_does_not_exist_stops_the_query(engine, cell):
    model = tb.MixedNB().fit({"x": ["13/01/2022", "14/07/2022"]}, [0, 1])
    with pytest.raises((sqlite3.Error, duckdb.Error, psycopg.Error)):
        in_sql(model, engine, "text", [cell])


def test_durations_are_read_from_duckdb_and_from_pandas_text(tmp_path):
    frame = pd.DataFrame({'a "wait"': pd.to_timedelta(np.arange(-3, 27) * 7.5, "h"), "y": np.arange(30) % 20 > 8})
    frame.to_csv(tmp_path / "waits.csv", index=False)
    model = tb.MixedNB().fit(frame, "y")
    expected = model.predict_proba(frame)
    assert_allclose(tb.MixedNB().fit(duckdb.from_df(frame), "y").predict_proba(frame), expected)
    assert_allclose(tb.train(tmp_path / "waits.csv", "y", model="mixed").model.predict_proba(frame), expected)
    assert_allclose(tb.predict(model, tmp_path / "waits.csv")[:, 1:].to_numpy(), expected)


@pytest.mark.parametrize(
    ("engine", "columns", "labels", "message"),
    [
        ("postgres", ["x"], ["é" * 31 + "a", "é" * 31 + "b"], "63 bytes"),
        ("postgres", ["x" * 63 + "a", "x" * 63 + "b"], [0, 1], "63 bytes"),
        ("duckdb", ["a", "A"], [0, 1], "'a'.*'A'.*case"),
        ("sqlite", ["x"], ["Yes", "yes"], "'p_yes'.*'p_Yes'.*case"),
        ("duckdb", [""], [0, 1], "cannot have the name ''"),
    ],
)
def test_names_that_an_engine_confuses_are_refused(engine, columns, labels, message):
    with pytest.raises(ValueError, match=message):
        tb.to_sql(tb.GaussianNB().fit(dict.fromkeys(columns, (0.5, 1.5)), labels), "t", engine)
