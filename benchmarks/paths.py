"""Every estimator, method and interface, on shapes that nothing was tuned on."""

import copy
import tempfile
import time
from functools import cache, partial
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
FORMS = {
    "array": lambda X: X.to_numpy().copy(),
    "pandas": lambda X: X,
    "polars": lambda X: pl.from_pandas(X) if X.ndim == 2 else pl.Series(X),
    "dicts": lambda X: pd.DataFrame(X).to_dict("records"),
}
rng = np.random.default_rng(0)


def timed(call):
    """The least of a few runs; or one run, if it is long."""
    time.sleep(0.1)  # a peer's BLAS or OpenMP threads spin for a while after its call
    first = once(call)
    return min([first, *(once(call) for _ in range(0 if first > 1 else 1 if first > 0.1 else 7))])


@cache
def table(rows, columns=20, classes=3):
    X, y = made_up_table(rows, columns // 2, columns // 2, classes, missing=0.3)
    return X, y.to_numpy()


@cache
def counts(rows, columns, classes):
    y = np.arange(rows) % classes
    X = pd.DataFrame(rng.poisson(1 + (y[:, None] + np.arange(columns)) % 3).clip(0, 6)).add_prefix("c")
    return X, np.array([f"class {c}" for c in range(classes)], object)[y]


@cache
def documents(rows, classes):
    y, words = np.arange(rows) % classes, np.char.add("w", np.arange(30_000).astype(str)).astype(object)
    texts = [" ".join(each) for each in words[(rng.zipf(1.3, (rows, 12)) + y[:, None]) % len(words)]]
    return pd.Series(texts, name="text"), y


class Case:
    """A model and its peer, if it has one, with data that suits them.

    The peer gets the same form of input where it takes it. Otherwise it gets pandas, made from the dicts if they are
    the input.
    """

    def __init__(self, name, rows, columns=20, classes=3, form="pandas"):
        if name in CLASSIC:
            (frame, self.y), self.peer = counts(rows, columns, classes), getattr(naive_bayes, name)()
        elif name == "TextNB":
            frame, self.y = documents(rows, classes)
            self.peer = make_pipeline(CountVectorizer(), naive_bayes.MultinomialNB())
        else:
            frame, self.y = table(rows, columns, classes)
            self.peer = {"MixedNB": NaivePipeline(), "AutoNB": LightGBM()}.get(name)
        self.model = tb.TextNB("multinomial") if name == "TextNB" else getattr(tb, name)()
        self.X = FORMS[form](frame)
        self.peers_X = self.X if name in CLASSIC or form == "dicts" else frame
        self.adapt = (lambda X: X) if form != "dicts" else pd.DataFrame
        if form == "dicts" and name == "TextNB":
            self.adapt = lambda X: [record["text"] for record in X]
        self.model.fit(self.X[:1000], self.y[:1000]).predict_proba(self.X[:1000])  # warm up

    def time(self, method, rows=None):
        """Our milliseconds, and how many times as long the peer takes."""
        if not hasattr(self.model, method):
            return ""
        labels = [self.y[:rows]] if method.endswith("fit") else []
        ours, theirs = (copy.deepcopy(each) if method == "partial_fit" else each for each in (self.model, self.peer))
        seconds = timed(partial(getattr(ours, method), self.X[:rows], *labels))
        if not hasattr(theirs, method):
            return milliseconds(seconds)
        X = self.peers_X[:rows]
        return (
            f"{milliseconds(seconds)} ({timed(lambda: getattr(theirs, method)(self.adapt(X), *labels)) / seconds:.1f}x)"
        )

    def main_times(self):
        return self.time("fit"), self.time("predict_proba"), self.time("predict_proba", 1)


def methods(path):
    titles = "fit", "predict", "predict_proba", "One row", "Update", "Update, one row", "explain", "explain, one row"
    header("1,000 rows", *titles, "merge", "save", "load")
    calls = [(method, rows) for method in ("predict_proba", "partial_fit", "explain") for rows in (None, 1)]
    for name in tb.ESTIMATORS:
        case = Case(name, 1000)
        cells, model = [case.time(*call) for call in [("fit",), ("predict",), *calls]], case.model
        merge = milliseconds(timed(partial(model.merge, model))) if hasattr(model, "merge") else ""
        row(name, *cells, merge, *(milliseconds(timed(partial(call, path))) for call in (model.save, tb.load)))


def growth():
    header("Model", *(f"{title}, {rows}" for title in ("fit", "predict_proba", "fit, MB") for rows in ("100k", "1M")))
    for name in tb.ESTIMATORS:
        by_size = []
        for rows in (100_000, 1_000_000):
            case = Case(name, rows)
            megabytes = peak_megabytes(partial(case.model.fit, case.X, case.y))
            by_size.append([case.time("fit"), case.time("predict_proba"), f"{megabytes:,.0f}"])
        row(name, *np.ravel(by_size, "F"))


def interfaces():
    header(
        "Model and input", *(f"{rows}: {title}" for rows in ("1,000", "1M") for title in ("fit", "proba")), "One row"
    )
    for name in ("GaussianNB", "CategoricalNB", "MixedNB", "TextNB"):
        for form in FORMS:
            *small, one = Case(name, 1000, form=form).main_times()
            row(f"{name}, {form}", *small, *Case(name, 1_000_000, form=form).main_times()[:2], one)


def shape(title, size, names):
    header(title, "fit", "predict_proba", "One row", "predict", "Update, one row")
    for name, form in [
        *((name, "pandas") for name in names),
        *((name, form) for name in CLASSIC[:2] for form in FORMS),
    ]:
        case = Case(name, *size, form=form)
        row(f"{name}, {form}", *case.main_times(), case.time("predict"), case.time("partial_fit", 1))


def commands(folder):
    header("AutoNB on CSV, s", "train", "predict", "evaluate", "explain", "update", "merge")
    path, model = folder / "table.csv", folder / "m.tb"
    for rows in (1_000_000, 1000, 1):
        X, y = table(max(rows, 1000))
        pl.from_pandas(X.assign(y=y)[:rows]).write_csv(path, float_precision=4)
        lines = [
            ("train", path, "--target", "y", "-o", model if rows > 1 else folder / "one.tb"),
            *((each, model, path) for each in ("predict", "evaluate", "explain", "update")),
            ("merge", model, model, "-o", folder / "merged.tb"),
        ]
        row(f"{rows:,}", *(f"{min(process(COMMAND, *line).seconds for _ in range(2)):.1f}" for line in lines))


def run(data):
    with tempfile.TemporaryDirectory() as name:
        parts = [
            partial(methods, Path(name, "m.tb")),
            growth,
            interfaces,
            partial(shape, "10,000 x 20, 100 classes", (10_000, 20, 100), list(tb.ESTIMATORS)[2:]),
            partial(shape, "1,000 x 2,000", (1000, 2000, 3), [*CLASSIC[2:], "MixedNB", "BoostedNB", "AutoNB"]),
            partial(commands, Path(name)),
        ]
        for part in parts:
            part()
            print()
