"""Every call that takes rows takes every source, and rows never meet the wrong labels."""

import sqlite3
from contextlib import closing
from pathlib import Path

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from numpy.testing import assert_allclose

import tallybayes as tb
from tallybayes.sources.streams import Stream

pytestmark = pytest.mark.usefixtures("cli")  # for its scratch folder


def shops(n_rows=600):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, n_rows)
    town = np.array(["Bern", "Genf", "Chur"])[y + rng.integers(0, 2, n_rows)]
    return pd.DataFrame({"x": rng.normal(y).round(4), "town": town, "y": np.array(["no", "yes"])[y]})


class Records(Stream):
    def __init__(self, frame):
        self.frame = frame

    def read(self):
        return (self.frame[start : start + 250].to_dict("records") for start in range(0, len(self.frame), 250))


def as_path(frame):
    frame.to_csv(path := Path("rows.csv"), index=False)
    return path


@pytest.fixture
def sources():
    with closing(sqlite3.connect(":memory:")) as connection:

        def as_cursor(frame):
            frame.to_sql("t", connection, index=False, if_exists="replace")
            return connection.execute("SELECT * FROM t")

        yield {
            "lazy": lambda frame: pl.from_pandas(frame).lazy(),
            "duckdb": duckdb.from_df,
            "reader": lambda frame: pa.Table.from_pandas(frame).to_reader(250),
            "dataset": lambda frame: pyarrow.dataset.dataset(pa.Table.from_pandas(frame)),
            "cursor": as_cursor,
            "pandas chunks": lambda frame: (frame[start : start + 250] for start in range(0, len(frame), 250)),
            "polars slices": lambda frame: pl.from_pandas(frame).iter_slices(250),
            "own": Records,
            "path": as_path,
            "dask": lambda frame: dd.from_pandas(frame, 3),
        }


def computed(result):
    return np.asarray(result.compute() if isinstance(result, dd.Series | dd.DataFrame) else result)


NAMES = ["lazy", "duckdb", "reader", "dataset", "cursor", "pandas chunks", "polars slices", "own", "path", "dask"]
COSTS = {"no": {"stay": 0, "go": 1}, "yes": {"stay": 3, "go": 0}}
CALLS = {
    "fit": lambda model, X, rows: tb.MixedNB().fit(X, "y").predict_proba(rows),
    "partial_fit": lambda model, X, rows: (
        tb.MixedNB().fit(rows[:99], "y").fix_plan().partial_fit(X, "y").predict_proba(rows)
    ),
    "unlearn": lambda model, X, rows: tb.MixedNB().fit(pd.concat([rows] * 2), "y").unlearn(X, "y").predict_proba(rows),
    "predict_proba": lambda model, X, rows: computed(model.predict_proba(X)),
    "decide": lambda model, X, rows: computed(model.decide(X, COSTS)) == "go",
    "score": lambda model, X, rows: model.score(X, "y"),
    "explain": lambda model, X, rows: model.explain(X)["score"],
    "explain_row": lambda model, X, rows: tb.explain_row(model, X, 400).to_frame()["log_odds"],
    "evaluate": lambda model, X, rows: tb.evaluate(model, X)["log_loss"],
    "train": lambda model, X, rows: tb.train(X, "y", model="mixed").model.predict_proba(rows),
    "test": lambda model, X, rows: tb.train(rows, "y", model="mixed", test=X)["held_out"]["model"]["log_loss"],
    "tb.predict": lambda model, X, rows: tb.predict(model, X, keep=["town"])["p_yes"],
    "drift": lambda model, X, rows: tb.drift(model, X)["psi"],
}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("is_large", [False, True])
def test_every_call_takes_every_source(sources, name, is_large, monkeypatch):
    rows = shops()
    model = tb.MixedNB().fit(rows[:300], "y")
    expected = {call: CALLS[call](model, rows, rows) for call in CALLS}
    for module in ["tables.sampler", "sources.dask_collections"] if is_large else []:
        monkeypatch.setattr(f"tallybayes.{module}.planning_rows", lambda _: 200)
    for call, run in CALLS.items():
        assert_allclose(run(model, sources[name](rows), rows), expected[call], atol=1e-9, err_msg=call)
    calibrated = model.calibrate(sources[name](rows), "y").predict_proba(rows)
    assert_allclose(calibrated, model.calibrate(rows, "y").predict_proba(rows), atol=0.1 if is_large else 1e-9)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("path", "dask")])
def test_labels_and_weights_may_come_apart(sources, name, monkeypatch):
    monkeypatch.setattr("tallybayes.tables.sampler.planning_rows", lambda _: 200)
    rows, weights = shops(), np.arange(600) % 3
    X = rows[["x"]]
    model = tb.GaussianNB().fit(sources[name](X), rows["y"], weights)
    assert_allclose(model.theta_, tb.GaussianNB().fit(X, rows["y"], weights).theta_)
    with pytest.raises(ValueError, match="600 rows, but y has 599"):
        tb.GaussianNB().fit(sources[name](X), rows["y"][1:])


@pytest.mark.parametrize("name", NAMES)
def test_a_workflow_counts_the_rows_without_a_label(sources, name):
    rows = shops().assign(y=lambda frame: frame["y"].mask(frame.index % 100 == 0))
    assert tb.evaluate(tb.MixedNB().fit(shops(), "y"), sources[name](rows))["unlabelled_rows"] == 6


def test_a_stream_is_read_one_batch_at_a_time():
    model, n_read = tb.MixedNB().fit(shops(), "y"), []

    def batches():
        for number in range(3):
            n_read.append(number)
            yield shops(10).drop(columns="x" if number == 1 else [])

    with pytest.raises(ValueError, match="no column 'x'"):
        tb.predict(model, batches())
    assert n_read == [0, 1]


def unordered_queries(n_rows):
    y = np.arange(n_rows) % 2
    rows = pl.LazyFrame({"key": np.arange(n_rows), "ties": np.arange(n_rows) % 7, "x": 6.0 * y, "y": y})
    joined = rows.join(rows.select("key"), on="key")
    queries = [rows.unique(), rows.group_by("key").agg(pl.all().first()), joined, joined.sort("ties")]
    return [*queries, pl.union([rows.filter(y=0), rows.filter(y=1)])]


def assert_right_or_refused(call, expected):
    try:
        outcome = call().tolist()
    except ValueError as error:
        outcome = str(error)
    assert outcome == expected or "no promised order" in outcome


@pytest.mark.parametrize("query", [*unordered_queries(500), *unordered_queries(90_000)])
def test_a_query_with_no_order_is_paired_in_one_run_or_refused(query):
    for model in (tb.GaussianNB().fit(query, "y"), tb.GaussianNB().fit(query.drop("y"), query.select("y"))):
        assert model.theta_[:, 2].tolist() == [0, 6]
    assert model.score(query.drop("y"), query.select("y")) == 1
    y = query.collect()["y"]
    assert_right_or_refused(lambda: tb.GaussianNB().fit(query.drop("y"), y).theta_[:, 2], [0, 6])
    assert_right_or_refused(lambda: model.predict(query), y.to_list())
    assert model.predict(query.sort("key")).tolist() == query.sort("key").collect()["y"].to_list()


@pytest.mark.parametrize("n_labels", [500, 1000, 15_000])
def test_a_duckdb_join_whose_sides_swap_with_its_columns_is_paired_rightly_or_refused(n_labels):
    connection = duckdb.connect()
    connection.execute("CREATE TABLE features AS SELECT range AS k, 6e0 * (k % 2) AS x, k a, k b FROM range(500)")
    connection.execute(f"CREATE TABLE labels AS SELECT range AS k, k % 2 AS y FROM range({n_labels}) ORDER BY hash(k)")
    rows = connection.sql("SELECT * FROM features JOIN labels USING (k)")
    assert_right_or_refused(lambda: tb.GaussianNB().fit(rows.select("x, a, b"), rows.select("y")).theta_[:, 0], [0, 6])


@pytest.mark.parametrize("is_view", [False, True])
@pytest.mark.parametrize(
    "sql",
    ["SELECT *, lag(x) OVER (PARTITION BY k ORDER BY id) FROM t", "SELECT DISTINCT * FROM t", "FROM t UNION FROM t"],
)
def test_sql_that_promises_no_order_is_refused_until_it_is_sorted(sql, is_view):
    connection = duckdb.connect()
    connection.execute("CREATE TABLE t AS SELECT range id, id % 2 y, 6e0 * y x, id % 49 k FROM range(500)")
    connection.execute(f"CREATE VIEW v AS {sql}; CREATE VIEW w AS FROM v")
    rows = connection.sql("FROM w" if is_view else sql)
    with pytest.raises(ValueError, match="no promised order"):
        tb.GaussianNB().fit(rows.select("x"), rows.df()["y"])
    model = tb.GaussianNB().fit(rows.order("id").select("x"), rows.order("id").df()["y"])
    assert model.theta_.tolist() == [[0], [6]]
    assert model.predict(connection.sql("SELECT uuid(), 'a join', x FROM t")).tolist() == [0, 1] * 250


def test_batches_whose_types_differ_are_read_as_one_table(monkeypatch):
    monkeypatch.setattr("tallybayes.tables.sampler.planning_rows", lambda _: 50)
    times = pd.date_range("2024", periods=48, freq="h", tz="UTC")
    first = pd.DataFrame({"id": range(48), "time": times, "y": (times.hour > 11).astype(int)})
    second = first.assign(id=[None, *range(47)], time=times.tz_convert("Asia/Tokyo"), y=["other", "1"] * 24)
    model = tb.MixedNB(columns={"id": "ignore"}).fit(iter([first, second]), "y")
    whole = pd.concat([first.astype({"y": str}), second.assign(time=times)])
    assert_allclose(
        model.predict_proba(first), tb.MixedNB(columns={"id": "ignore"}).fit(whole, "y").predict_proba(first)
    )
    tb.predict(model, batches := iter([first, second]), keep=["id"], output="out.parquet")
    assert pl.read_parquet("out.parquet")["id"].to_list() == [*range(48), None, *range(47)]
    with pytest.raises(ValueError, match="used up"):
        model.predict(batches)


def test_a_random_sample_cannot_be_matched_by_position():
    query = duckdb.sql("SELECT 6.0::double * (range % 2) AS x, range % 2 AS y FROM range(500) USING SAMPLE 300")
    model = tb.GaussianNB().fit(query, "y")
    assert model.theta_.tolist() == [[0], [6]]
    with pytest.raises(ValueError, match=r"no promised order.*columns' names"):
        tb.GaussianNB().fit(query.select("x"), query.select("y"))
    with pytest.raises(ValueError, match=r"no promised order.*keep="):
        model.predict(query)


def test_queries_that_keep_their_order_are_scored():
    rows = pl.LazyFrame({"key": [3, 1, 2], "x": [0.0, 4.0, 0.0]})
    model = tb.GaussianNB().fit({"x": [0.0, 4.0]}, [0, 1])
    for query in (
        rows.unique(maintain_order=True),
        rows.group_by("key", maintain_order=True).first(),
        rows.join(rows.select("key"), on="key", maintain_order="left"),
        rows.map_batches(lambda frame: frame).filter(pl.col("key") > 0),
        pl.scan_arrow_c_stream(rows.collect().to_arrow().to_reader()),  # which cannot run twice
        duckdb.from_arrow(rows.collect().to_arrow()).distinct().order("key % 3"),
    ):
        assert model.predict(query).tolist() == [0, 1, 0]
    assert pl.Config.state(if_set=True).get("POLARS_IDEAL_MORSEL_SIZE") is None


@pytest.mark.parametrize("neighbour", ["25/11/2024", "11/25/2024"])
def test_the_order_of_day_and_month_is_never_taken_from_other_rows(neighbour):
    days = pd.date_range("2024-01-01", periods=360)
    model, later = (
        tb.MixedNB().fit({"day": days.strftime("%Y-%m-%d")}, days.month > 6),
        {"day": ["03/11/2024", neighbour]},
    )
    with pytest.raises(ValueError, match="dates='day-first'"):
        model.predict(later)
    assert tb.predict(model, later, dates="day-first")["prediction"][0]


def test_a_frame_that_has_lost_its_files_decimal_mark_refuses_what_it_cannot_read():
    lines = [f"{1 + n / 64:.2f};small\n1.{200 + n},5;large\n".replace("1.", "1,", 1) for n in range(50)]
    Path("t.csv").write_text("price;y\n" + "".join(lines))
    Path("later.csv").write_text("price;note\n1.250;a\n")
    lazy, collected = (
        tb.MixedNB().fit(rows, "y") for rows in (tb.read_table("t.csv"), tb.read_table("t.csv").collect())
    )
    for later in ({"price": "1.250"}, "later.csv"):
        assert lazy.predict(later).tolist() == ["large"]
        with pytest.raises(ValueError, match="decimal='comma'"):
            collected.predict(later)
        assert tb.predict(collected, later, decimal="comma")["prediction"].to_list() == ["large"]
    Path("later.csv").write_text("price,note\n1.250,a\n")
    assert collected.predict("later.csv").tolist() == collected.predict({"price": "1.25"}).tolist() == ["small"]


def test_an_absent_key_is_a_missing_cell_in_one_dict_as_in_a_list():
    model = tb.MixedNB().fit(shops(), "y")
    among_others = model.predict_proba([{"x": 1.0, "town": "Bern"}, {"x": 0.5}])[1:]
    with pytest.warns(UserWarning, match="key 'town'"):
        assert_allclose(model.predict_proba({"x": 0.5}), among_others)
    with pytest.raises(ValueError, match="Did you mean 'Town'"):
        model.predict({"x": 0.5, "Town": "Bern"})
    with pytest.raises(ValueError, match="no column 'x'"):
        model.predict({"price": 3})
