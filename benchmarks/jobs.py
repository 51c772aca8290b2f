"""Each whole job, as a call on a frame and as a command on a file, at three sizes."""

import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import tallybayes as tb
from benchmarks.files import COMMAND
from benchmarks.measure import SEED, header, once, process, row

SIZES = 1000, 100_000, 1_000_000
MAIL = "From a@example.com Mon Jan  1 00:00:00 2024\nFrom: {}@example.com\nSubject: {}\n\n{}\n\n"


def orders(n_rows):
    rng = np.random.default_rng(SEED)
    shops, numbers = rng.zipf(1.5, n_rows) % 500, rng.normal(size=(6, n_rows)).round(3)
    odds = -2 + numbers[0] + numbers[1] * numbers[2] + np.sin(shops)
    columns = {f"x{j}": np.where(rng.random(n_rows) < 0.03, np.nan, column) for j, column in enumerate(numbers)}
    columns |= {f"s{j}": np.char.add("k", rng.integers(0, 3 + 5 * j, n_rows).astype(str)) for j in range(4)}
    columns |= {
        "shop": np.char.add("shop", shops.astype(str)),
        "day": np.datetime64("2022-01-01") + np.sort(rng.integers(0, 900, n_rows)),
        "y": np.where(rng.logistic(size=n_rows) < odds, "late", "fine"),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def messages(n_rows):
    rng = np.random.default_rng(SEED)
    words = np.array(["".join(letters) for letters in rng.choice(list("etaoinshrdlu"), (30_000, 6))], object)
    y = rng.integers(0, 5, n_rows)
    texts = map(" ".join, words[(rng.zipf(1.3, (n_rows, 10)) + 3 * y[:, None]) % len(words)])
    return pl.DataFrame({"text": list(texts), "y": np.char.add("topic", y.astype(str))})


def table_jobs(X):
    """Each is a title, its call, and the arguments of its command."""
    train, predict = partial(tb.train, X, "y"), partial(tb.predict, "m.tb", X)
    update = partial(tb.update_model, "m.tb", X, output="new.tb")
    weighted = X.with_columns(w=1 + pl.int_range(pl.len()) % 3)
    weighted.write_csv("w.csv")
    yield "train", partial(train, output="m.tb", fix_plan=True), "train x.csv --target y -o m.tb --fix-plan"
    yield "with weights", partial(tb.train, weighted, "y", sample_weight="w"), "train w.csv --target y --weight w"
    yield "by group", partial(train, group="shop"), "train x.csv --target y --group shop"
    yield "in time", partial(train, time="day"), "train x.csv --target y --time day"
    yield "a scorecard", partial(train, model="scorecard"), "train x.csv --target y --model scorecard"
    yield "compare", partial(tb.compare, X, "y"), "compare x.csv --target y"
    yield "predict", predict, "predict m.tb x.csv"
    yield "the top 1%", partial(predict, top="1%"), "predict m.tb x.csv --top 1%"
    yield "three reasons", partial(predict, reasons=3), "predict m.tb x.csv --reasons 3"
    yield "evaluate", partial(tb.evaluate, "m.tb", X), "evaluate m.tb x.csv"
    yield "drift", partial(tb.drift, "m.tb", X), "drift m.tb x.csv"
    yield "explain", partial(tb.explain_row, "m.tb", X), "explain m.tb x.csv"
    yield "inspect", partial(tb.inspect_model, "m.tb"), "inspect m.tb"
    yield "report", partial(tb.write_report, "m.tb", X, "y", "r.html"), "report m.tb x.csv -o r.html"
    yield "update with decay", partial(update, decay=0.9), "update m.tb x.csv --decay 0.9 -o new.tb"
    X[::2].write_csv("half.csv")
    yield (
        "remove half",
        partial(tb.update_model, "m.tb", X[::2], remove=True, output="new.tb"),
        "update m.tb half.csv --remove -o new.tb",
    )
    yield "export SQL", partial(tb.export_model, "m.tb", "q.sql"), "export m.tb -o q.sql"


def text_jobs(X):
    few, predict = X[:200], partial(tb.predict, "m.tb", X)
    few.write_csv("few.csv")
    Path("lines.txt").write_text("\n".join(X["text"]))
    Path("x.mbox").write_text("".join(MAIL.format(text[:6], text[:20], text) for text in X["text"][: len(X) // 10]))
    yield "train", partial(tb.train, X, "y", output="m.tb"), "train x.csv --target y -o m.tb"
    yield (
        "200 labels",
        partial(tb.train, few, "y", unlabelled=X["text"]),
        "train few.csv --target y --unlabelled lines.txt",
    )
    yield "predict lines", predict, "predict m.tb lines.txt --lines"
    yield "three reasons", partial(predict, reasons=3), "predict m.tb x.csv --reasons 3"
    yield "a tenth as mail", partial(tb.predict, "m.tb", "x.mbox"), "predict m.tb x.mbox"
    yield "drift", partial(tb.drift, "m.tb", X), "drift m.tb x.csv"
    yield "update", partial(tb.update_model, "m.tb", X, output="new.tb"), "update m.tb x.csv -o new.tb"


def times(make, jobs, n_rows):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        (X := make(n_rows)).write_csv("x.csv")
        return {
            title: f"{once(call):.2f} / {process(COMMAND, *line.split()).seconds:.1f}" for title, call, line in jobs(X)
        }


def run(data):
    for title, make, jobs in [("12 columns", orders, table_jobs), ("Texts of 10 words", messages, text_jobs)]:
        header(f"{title}; Python / command, s", *(f"{n_rows:,} rows" for n_rows in SIZES))
        _, *by_size = (times(make, jobs, n_rows) for n_rows in (SIZES[0], *SIZES))  # the first warms up
        for job in by_size[0]:
            row(job, *(found[job] for found in by_size))
        print()
