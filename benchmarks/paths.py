"""Every estimator, method and interface, on shapes that nothing was tuned on."""

import copy
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn import naive_bayes
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

import tallybayes as tb
from benchmarks.files import COMMAND
from benchmarks.measure import header, milliseconds, once, peak_megabytes, process, row
from benchmarks.mixed import made_up_table
from benchmarks.naive_pipeline import NaivePipeline
from benchmarks.peers import LightGBM

CLASSIC = ["GaussianNB", "MultinomialNB", "ComplementNB", "BernoulliNB", "CategoricalNB"]
rng = np.random.default_rng(0)


def timed(call):
    """One run if it is long, or else the least of a few."""
    first = once(call)
    return min([first, *(once(call) for _ in range(0 if first > 0.3 else 2 if first > 0.03 else 7))])


def cell(ours, theirs=None):
    return (
        milliseconds(timed(ours)) if theirs is None else f"{milliseconds(a := timed(ours))} ({timed(theirs) / a:.1f}x)"
    )


@cache
def table(rows):
    return made_up_table(rows, missing=0.3)


@cache
def counts(rows, columns, classes):
    y = np.arange(rows) % classes
    X = pd.DataFrame(rng.poisson(1 + (y[:, None] + np.arange(columns)) % 3).clip(0, 6)).add_prefix("c")
    return X, np.char.add("class ", y.astype(str)).astype(object)


def example(name, rows):
    """Data that suits an estimator, and its peer."""
    if name in CLASSIC:
        return *counts(rows, 20, 3), getattr(naive_bayes, name)()
    if name == "TextNB":
        y, words = np.arange(rows) % 3, np.char.add("w", np.arange(30_000).astype(str)).astype(object)
        texts = [" ".join(each) for each in words[(rng.zipf(1.3, (rows, 12)) + y[:, None]) % len(words)]]
        return pd.Series(texts), y, make_pipeline(CountVectorizer(), naive_bayes.MultinomialNB())
    return *table(rows), {"MixedNB": NaivePipeline(), "AutoNB": LightGBM()}.get(name)


def methods(name, rows, path):
    X, y, peer = example(name, rows)
    model, one, some = tb.TextNB("multinomial") if name == "TextNB" else getattr(tb, name)(), X[:1], X[:1000]
    megabytes = peak_megabytes(lambda: model.fit(X, y))  # also warms up
    model.predict_proba(some)
    can_update = hasattr(model, "partial_fit")
    row(
        f"{name}, {rows:,}",
        cell(lambda: model.fit(X, y), peer and (lambda: peer.fit(X, y))),
        cell(lambda: model.predict_proba(X), peer and (lambda: peer.predict_proba(X))),
        cell(lambda: model.predict_proba(one), peer and (lambda: peer.predict_proba(one))),
        cell(lambda: copy.copy(model).partial_fit(some, y[:1000])) if can_update else "",
        cell(lambda: model.merge(model)) if can_update else "",
        cell(lambda: model.explain(some)),
        cell(lambda: model.save(path)),
        cell(lambda: tb.load(path)),
        f"{megabytes:,.0f}",
    )


def interfaces(name, rows, columns, classes):
    """The peer gets the same input, or for dicts a pandas frame made from them."""
    frame, y = counts(rows, columns, classes)
    ours, theirs = getattr(tb, name)(), getattr(naive_bayes, name)()
    forms = {
        "array": frame.to_numpy().copy(),
        "pandas": frame,
        "polars": pl.from_pandas(frame),
        "dicts": frame.to_dict("records"),
    }
    for form, X in forms.items():
        ours.fit(X, y).predict_proba(X)  # warm up
        adapt = pd.DataFrame if form == "dicts" else lambda X: X
        calls = [
            (lambda X=X: ours.fit(X, y), lambda X=X, adapt=adapt: theirs.fit(adapt(X), y)),
            *(
                (lambda X=part: ours.predict_proba(X), lambda X=part, adapt=adapt: theirs.predict_proba(adapt(X)))
                for part in (X, X[:1])
            ),
        ]
        row(f"{name}, {rows:,} x {columns:,}, {classes} classes, {form}", *(cell(*pair) for pair in calls))


def commands(rows, folder):
    X, y = table(rows)
    path, model = folder / "table.csv", folder / "m.tb"
    pl.from_pandas(X.assign(y=y.to_numpy())).write_csv(path, float_precision=4)
    lines = [
        ("train", path, "--target", "y", "-o", model),
        *((each, model, path) for each in ("predict", "evaluate", "explain", "update")),
    ]
    lines.append(("merge", model, model, "-o", folder / "merged.tb"))
    row(f"{rows:,}", *(f"{process(COMMAND, *line).seconds:.1f}" for line in lines))


def run(data):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        header(
            "Model, rows", "fit", "predict_proba", "One row", "Update", "merge", "explain", "save", "load", "fit, MB"
        )
        for estimator in tb.ESTIMATORS:
            for rows in (1000, 100_000, 1_000_000):
                methods(estimator, rows, folder / "m.tb")
        print()
        header("Shape and interface", "fit", "predict_proba", "One row")
        for estimator in ("GaussianNB", "CategoricalNB"):
            for shape in [(1000, 2000, 3), (20_000, 30, 100)]:
                interfaces(estimator, *shape)
        print()
        header("Command line, AutoNB, s", "train", "predict", "evaluate", "explain", "update", "merge")
        for rows in (1000, 1_000_000):
            commands(rows, folder)
