"""Models that keep learning: beside one fit, beside river on drifting streams, and one row at a time."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone

import tallybayes as tb
from benchmarks.measure import header, milliseconds, once, race, row, versus
from benchmarks.protocol import folds, tables
from benchmarks.text import split

DECAY = 0.9
N_BATCHES = 40


def measured(classes, probabilities, truth):
    """Error and log loss."""
    own = (probabilities * (classes == truth[:, None])).sum(axis=1)
    return (classes[probabilities.argmax(axis=1)] != truth).mean(), -np.log(np.maximum(own, 1e-15)).mean()


def labelled_sets(data, is_text):
    """Training rows in a random order, and test rows."""
    if is_text:
        for path in sorted(data.glob("*text/*.parquet")):
            X, y, test, truth = split(path)
            order = np.random.default_rng(0).permutation(len(y))
            yield pd.DataFrame({"text": X}).iloc[order], np.array(y)[order], test, np.array(truth)
        return
    for _, X, y in tables(data):
        train, test = folds(X, 1)[0]
        train = np.random.default_rng(0).permutation(train)
        yield X.iloc[train], y[train], X.iloc[test], y[test]


def in_batches(model, X, y, first):
    for rows in [np.arange(len(y))[:first], *np.array_split(np.arange(len(y))[first:], N_BATCHES)]:
        if len(rows):
            model.partial_fit(X.iloc[rows], y[rows])
    return model


def with_late_classes(model, X, y):
    """Half of the classes have no rows until the others have had half of theirs."""
    is_late = np.isin(y, np.unique(y)[1::2])
    order = np.argsort(np.where(is_late, 0.5 + np.arange(len(y)) / len(y) / 2, np.arange(len(y)) / len(y)))
    return in_batches(model, X.iloc[order], y[order], 20)


def through_a_file(model, X, y):
    with tempfile.TemporaryDirectory() as folder:
        model.fit(X[:20], y[:20]).save(path := Path(folder, "model.tb"))
        return tb.update_model(path, X[20:], y[20:]).model


WAYS = {
    "From 1 row": lambda model, X, y: in_batches(model, X, y, 1),
    "From 20": lambda model, X, y: in_batches(model, X, y, 20),
    "From 200": lambda model, X, y: in_batches(model, X, y, 200),
    "Late classes": with_late_classes,
    "20, then one `update`": through_a_file,
}


def catching_up(data, models=(tb.AutoNB, tb.TextNB, tb.MixedNB, tb.TAN, tb.KDB, tb.AODE, tb.ScorecardNB)):
    header("Behind one fit", *WAYS, "Time from 20 / one fit")
    for cls in models:
        results = []
        for X, y, test, truth in labelled_sets(data, cls is tb.TextNB):
            results.append([])
            for learn in (lambda model, X, y: model.fit(X, y), *WAYS.values()):
                start = time.perf_counter()
                model = learn(cls(), X, y)
                seconds = time.perf_counter() - start
                results[-1].append([*measured(model.classes_, model.predict_proba(test), truth), seconds])
        whole, *others = np.mean(results, axis=0)
        gaps = (f"{100 * (error - whole[0]):+.2f} / {loss - whole[1]:+.3f}" for error, loss, _ in others)
        row(cls.__name__, *gaps, f"{others[1][2] / whole[2]:.1f}")


def ours_on_a_stream(X, y):
    model, answers = tb.AutoNB().partial_fit(X[:100], y[:100]), []
    for start in range(100, len(y), 100):
        rows = slice(start, start + 100)
        answers.append(model.predict_proba(X[rows]))
        model.decay(DECAY).partial_fit(X[rows], y[rows])
    return np.concatenate(answers)


def forest_on_a_stream(X, y):
    from river.forest import ARFClassifier

    model, answers, records, classes = ARFClassifier(seed=0), [], X.to_dict("records"), np.unique(y)
    for start in range(0, len(y), 100):
        rows = slice(start, start + 100)
        if start:
            answers += [
                [found.get(label, 0) for label in classes] for found in map(model.predict_proba_one, records[rows])
            ]
        for record, label in zip(records[rows], y[rows], strict=True):
            model.learn_one(record, label)
    return np.array(answers)


def streams(data, learners=(ours_on_a_stream, forest_on_a_stream)):
    header("Stream", f"AutoNB, decay {DECAY}", "Seconds", "river's forest", "Seconds")
    for name, X, y in tables(data, "hard"):
        if name in ("electricity", "noaa-rain"):
            cells = []
            for learn in learners:
                start = time.perf_counter()
                error, loss = measured(np.unique(y), learn(X, y), y[100:])
                cells += [f"{error:.1%} / {loss:.3f}", f"{time.perf_counter() - start:.1f}"]
            row(name, *cells)


def alternating(title, model, X, y, rows):
    """Each of the `rows` is a batch of one, with its label."""

    def each_row(learns, predicts):
        own = clone(model).fit(X, y).fix_plan()
        for _ in range(20):
            own.predict_proba(rows[0][0])

        def run():
            for batch, label in rows:
                _ = learns and own.partial_fit(batch, label), predicts and own.predict_proba(batch)

        return min(once(run) for _ in range(3)) / len(rows)

    learn, predict, both = each_row(True, False), each_row(False, True), each_row(True, True)
    row(title, *map(milliseconds, (learn, predict, both)), f"{both / (learn + predict):.1f}")


def one_row_at_a_time(data):
    header("One row, ms", "Learn", "Predict", "One, then the other", "Against their sum")
    for name in ("text/sms-spam", "text/20newsgroups", "short-text/banking77"):
        X, y, test, truth = split(data / f"{name}.parquet")
        rows = [([text], [label]) for text, label in zip(test[:60], truth, strict=False)]
        alternating(f"TextNB, {Path(name).name}", tb.TextNB(), X, y, rows)
    for name, X, y in (*tables(data), *tables(data, "hard")):
        if name in ("adult", "letter", "electricity", "storms"):
            rows = [([record], [label]) for record, label in zip(X[:30].to_dict("records"), y, strict=False)]
            alternating(f"AutoNB, {name}", tb.AutoNB(), X, y, rows)


def beside_river():
    from river import naive_bayes

    header("Learn a row, then predict it, ms", "Ours / river")
    rng = np.random.default_rng(0)
    for name, n_columns, n_classes in (("GaussianNB", 10, 2), ("GaussianNB", 100, 10), ("MultinomialNB", 100, 10)):
        X, y = rng.poisson(1.0, (200, n_columns)) * 1.0, rng.integers(0, n_classes, 200)
        ours, theirs = getattr(tb, name)().fit(X, y), getattr(naive_bayes, name)()
        records = [dict(enumerate(cells)) for cells in X.tolist()]
        for record, label in zip(records, y.tolist(), strict=True):
            theirs.learn_one(record, label)
        row(
            f"{name}, {n_columns} columns, {n_classes} classes",
            versus(*_race_on_a_row(ours, theirs, X[:1], y[:1], records[0])),
        )


def _race_on_a_row(ours, theirs, X, y, record):
    return race(
        lambda: ours.partial_fit(X, y).predict_proba(X),
        lambda: (theirs.learn_one(record, y.item()), theirs.predict_proba_one(record)),
    )


def run(data):
    for part in (catching_up, streams, one_row_at_a_time):
        part(data)
        print()
    beside_river()
