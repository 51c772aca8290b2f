"""A million rows through the exported models, and `compare` on adult."""

import duckdb
import onnxruntime
import pandas as pd
import pyarrow as pa

import tallybayes as tb
from benchmarks.files import COMMAND
from benchmarks.measure import header, once, process, row

ROWS, BATCH = 1_000_000, 10_000
DIALECTS = ["sqlite", "duckdb", "postgres"]


def measure(model, table):
    sql, connection = tb.to_sql(model, "people", "duckdb"), duckdb.connect()
    connection.from_arrow(pa.table(table)).create("people")
    graph = tb.to_onnx(model).SerializeToString()
    session = onnxruntime.InferenceSession(graph)
    feeds = {
        each.name: table[each.name].to_numpy(float)
        if "double" in each.type
        else table[each.name].fillna("").to_numpy(object)
        for each in session.get_inputs()
    }
    batches = [
        {name: column[start : start + BATCH] for name, column in feeds.items()} for start in range(0, ROWS, BATCH)
    ]
    model.predict_proba(table[:BATCH])
    calls = [
        lambda: model.predict_proba(table),
        lambda: connection.execute(f"CREATE TABLE scored AS {sql}"),
        lambda: [session.run(None, batch) for batch in batches],
    ]
    row(
        type(model).__name__,
        *(f"{once(call):.2f}" for call in calls),
        f"{len(sql.encode()) / 1e3:,.0f}",
        f"{len(graph) / 1e3:,.0f}",
    )


def run(data):
    path = data / "tabular/adult.parquet"
    adult = pd.read_parquet(path)
    table = adult.sample(ROWS, replace=True, random_state=0, ignore_index=True)
    header("1M rows of adult", "predict_proba, s", "DuckDB, s", "onnxruntime, s", "SQL, kB", "ONNX, kB")
    for cls in (tb.MixedNB, tb.AODE, tb.AutoNB):
        measure(cls().fit(adult, "class"), table)
    print()
    header("SQL for AutoNB, kB", *DIALECTS)
    for name in ("credit-g", "adult"):
        model = tb.AutoNB().fit(pd.read_parquet(path.with_stem(name)), "class")
        row(name, *(f"{len(tb.to_sql(model, 'people', dialect).encode()) / 1e3:,.0f}" for dialect in DIALECTS))
    seconds = min(process(COMMAND, "compare", path, "--target", "class").seconds for _ in range(2))
    print(f"\n`tallybayes compare` on adult: {seconds:.0f} s.")
