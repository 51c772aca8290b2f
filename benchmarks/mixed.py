"""MixedNB beside a scikit-learn pipeline, which always gets the pandas frame."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import tallybayes as tb
from benchmarks.measure import header, peak_megabytes, race, row, versus
from benchmarks.naive_pipeline import NaivePipeline


def made_up_table(rows, strings=10, numbers=10, classes=3, missing=0.02):
    rng = np.random.default_rng(0)
    y = rng.integers(0, classes, rows)
    words = np.array([f"level {index}" for index in range(12)], object)
    columns = {f"s{j}": words[(rng.integers(0, 8, rows) + y * j) % 12] for j in range(strings)}
    columns |= {f"x{j}": rng.normal(y % (j + 2), 2) for j in range(numbers)}
    X = pd.DataFrame(columns)
    return X.mask(rng.random(X.shape) < missing), pd.Series([f"class {c}" for c in range(classes)]).take(y)


def compare(title, frame, y, X):
    ours, theirs = tb.MixedNB(), NaivePipeline()
    fit = race(lambda: ours.fit(X, y), lambda: theirs.fit(frame, y), rounds=3)
    proba = race(lambda: ours.predict_proba(X), lambda: theirs.predict_proba(frame), rounds=3)
    record = frame[:1].to_dict("records")
    one = race(lambda: ours.predict_proba(record), lambda: theirs.predict_proba(pd.DataFrame(record)))
    memory = peak_megabytes(lambda: ours.fit(X, y)), peak_megabytes(lambda: theirs.fit(frame, y))
    row(title, versus(*fit), versus(*proba), versus(*one), "{:,.0f} / {:,.0f}".format(*memory))


def run(data):
    header("Table", "fit", "predict_proba", "One dict", "fit, MB")
    frame, y = made_up_table(200_000)
    compare("200k x 20, pandas", frame, y, frame)
    compare("200k x 20, polars", frame, y, pl.from_pandas(frame))
    compare("200k x 20, Arrow", frame, y, pa.Table.from_pandas(frame))
    for name in ("adult", "bank-marketing", "connect-4"):
        if (path := data / "tabular" / f"{name}.parquet").exists():
            frame = pd.read_parquet(path)
            y = frame.pop("class")
            compare(f"{name}, pandas", frame, y, frame)
