"""Models that keep learning: beside one fit, beside river on drifting streams, and one row at a time."""

import pickle
import subprocess
import sys
import tempfile
import time
from functools import partial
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
        yield from splits(X, y, 1)


def splits(X, y, n_folds):
    for train, test in folds(X, n_folds):
        order = np.random.default_rng(0).permutation(train)
        yield X.iloc[order], y[order], X.iloc[test], y[test]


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


def by_small_updates(first_step):
    """Start a model file on 20 rows in some way, and give it the others by `update`, 20 at a time."""

    def learn(model, X, y):
        with tempfile.TemporaryDirectory() as folder:
            first_step(model, path := Path(folder, "model.tb"), X[:20], y[:20])
            for start in range(20, len(y), 20):
                tb.update_model(path, X[start : start + 20], y[start : start + 20])
            return tb.load(path)

    return learn


IN_MEMORY = {
    "From 1 row": lambda model, X, y: in_batches(model, X, y, 1),
    "From 20": lambda model, X, y: in_batches(model, X, y, 20),
    "From 200": lambda model, X, y: in_batches(model, X, y, 200),
    "Late classes": with_late_classes,
}
SAVED = {
    "Started by `update`": by_small_updates(lambda model, path, X, y: tb.update_model(path, X, y, model=model)),
    "Started by `train`": by_small_updates(lambda model, path, X, y: model.fit(X, y).save(path)),
}


def behind_one_fit(cls, sets, ways):
    """Give the gaps in error and log loss, and the ratio of seconds, as an array of sets by ways by those three."""
    results = []
    for X, y, test, truth in sets:
        results.append([])
        for learn in (lambda model, X, y: model.fit(X, y), *ways.values()):
            start = time.perf_counter()
            model = learn(cls(), X, y)
            seconds = time.perf_counter() - start
            results[-1].append([*measured(model.classes_, model.predict_proba(test), truth), seconds])
    whole, others = np.split(np.array(results), [1], axis=1)
    return np.dstack([others[..., :2] - whole[..., :2], others[..., 2] / whole[..., 2].mean()])


def saved_models(data):
    header("Behind one fit on 3,000 rows", *(f"{way}{part}" for way in SAVED for part in ("", ", worst set")))
    by_table = (
        splits(X, y, 5 if len(y) < 1500 else 1)  # on one small fold, a single row is over a third of a point
        for folder in ("tabular", "hard")
        for _, X, y in tables(data, folder)
    )
    for cls, sets in ((tb.AutoNB, by_table), (tb.TextNB, ([each] for each in labelled_sets(data, is_text=True)))):
        cut = (((X[:3000], y[:3000], *test) for X, y, *test in parts) for parts in sets)
        gaps = np.array([behind_one_fit(cls, parts, SAVED).mean(axis=0) for parts in cut])
        cells = [
            (f"{100 * error.mean():+.2f} / {loss.mean():+.3f}", f"{100 * error.max():+.2f}")
            for error, loss, _ in gaps.transpose(1, 2, 0)
        ]
        row(cls.__name__, *(cell for pair in cells for cell in pair))


def catching_up(data, models=(tb.AutoNB, tb.TextNB, tb.MixedNB, tb.TAN, tb.KDB, tb.AODE, tb.ScorecardNB)):
    header("Behind one fit", *IN_MEMORY, "Time from 20 / one fit")
    for cls in models:
        gaps = behind_one_fit(cls, labelled_sets(data, cls is tb.TextNB), IN_MEMORY).mean(axis=0)
        row(cls.__name__, *(f"{100 * error:+.2f} / {loss:+.3f}" for error, loss, _ in gaps), f"{gaps[1, 2]:.1f}")


def late_classes(data):
    header("Recall of late classes with five rows", "From counts", "With the rows", "A new fit")
    for name in ("short-text/banking77", "text/reuters-r52", "text/20newsgroups", "tabular/letter", "hard/pendigits"):
        X = pd.read_parquet(data / f"{name}.parquet").drop(columns="split", errors="ignore")
        y, cls, recalls = X.pop("class").to_numpy(str), tb.TextNB if "text" in name else tb.AutoNB, []
        classes, sizes = np.unique(y, return_counts=True)
        for rng in map(np.random.default_rng, range(10, 20)):
            late = rng.choice(classes[sizes > 30], max((sizes > 30).sum() // 7, 2), replace=False)
            order = rng.permutation(len(y))
            early = order[~np.isin(y[order], late)][:5000]
            five = np.concatenate([order[y[order] == label][:5] for label in late])
            test, both = np.setdiff1d(np.flatnonzero(np.isin(y, late)), five), np.r_[early, five]
            model = cls().fit(X.iloc[early], y[early])
            models = [each.partial_fit(X.iloc[five], y[five]) for each in (pickle.loads(pickle.dumps(model)), model)]
            recalls.append([each.score(X.iloc[test], y[test]) for each in (*models, cls().fit(X.iloc[both], y[both]))])
        row(Path(name).name, *(f"{recall:.1%}" for recall in np.mean(recalls, axis=0)))


def one_message(data):
    header("One message, whole process, s", "`predict`", "`update`", "Ratio")
    X, y, *_ = split(data / "text" / "20newsgroups.parquet")
    labels, message = np.where(np.array(y) < "r", "ham", "spam"), str(Path(__file__).parents[1] / "examples/offer.eml")
    for n_rows in (100, len(y)):
        with tempfile.TemporaryDirectory() as folder:
            tb.TextNB().fit({"text": X[:n_rows]}, labels[:n_rows]).save(path := f"{folder}/m.tb", keep_rows=True)
            commands = [["predict", path, message], ["update", path, message, "--label", "ham"]]
            run = partial(subprocess.run, check=True, capture_output=True)
            times = [
                [once(partial(run, [sys.executable, "-m", "tallybayes", *each])) for each in commands] for _ in range(9)
            ]
            predict, update = np.median(times, axis=0)
        row(f"{n_rows:,} messages and their journal", f"{predict:.2f}", f"{update:.2f}", f"{update / predict:.2f}")


def many_updates(data):
    header("3,000 calls of `update_model` on one row, ms", "First hundred", "All", "Ratio")
    for name in ("tabular/adult", "text/sms-spam", "short-text/banking77"):
        table = (
            pd.read_parquet(data / f"{name}.parquet")
            .drop(columns="split", errors="ignore")
            .sample(3020, random_state=0)
        )
        with tempfile.TemporaryDirectory() as folder:
            tb.update_model(path := Path(folder, "m.tb"), table[:20], "class")
            times = np.array([once(partial(tb.update_model, path, [each])) for each in table[20:].to_dict("records")])
        first, whole = times[:100].mean(), times.mean()
        row(Path(name).name, milliseconds(first), milliseconds(whole), f"{whole / first:.1f}")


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
    for part in (saved_models, catching_up, late_classes, one_message, many_updates, streams, one_row_at_a_time):
        part(data)
        print()
    beside_river()
