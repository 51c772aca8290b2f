"""TextNB beside scikit-learn's text pipelines."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import f1_score, log_loss
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import tallybayes as tb
from benchmarks.measure import header, once, peak_megabytes, process, race, row, versus

HAN = r"\u4e00-\u9fff"
EXTREMES = {
    "One document of 100 MB": 'tb.TextNB().fit(["some words, many times. " * 4_200_000, "x"], [0, 1]).predict(["x"])',
    "10M distinct n-grams, 50 classes": """
texts = [" ".join(map(str, words)) for words in np.random.default_rng(0).integers(0, 10**6, (100_000, 92)).tolist()]
model = tb.TextNB("multinomial", ngrams=2).fit(texts, np.arange(len(texts)) % 50)
assert model.feature_count_.shape[1] > 10**7 and model.score(texts[:1000], np.arange(1000) % 50) == 1
""",
}


def split(path):
    table = pd.read_parquet(path)
    if "split" in table:
        parts = table[table["split"] == "train"], table[table["split"] == "test"]
    else:
        parts = train_test_split(table, test_size=0.25, random_state=0)
    return [part[column].tolist() for part in parts for column in ("text", "class")]


def speed(title, path, form=list, **vectoriser):
    train, y, test, _ = split(path)
    ours, theirs = tb.TextNB("multinomial"), make_pipeline(CountVectorizer(**vectoriser), MultinomialNB())
    own_train, own_test = form(train), form(test)
    fits = lambda: ours.fit(own_train, y), lambda: theirs.fit(train, y)
    fit = race(*fits, rounds=3)
    proba = race(lambda: ours.predict_proba(own_test), lambda: theirs.predict_proba(test), rounds=3)
    one = race(lambda: ours.predict_proba(test[:1]), lambda: theirs.predict_proba(test[:1]))
    row(title, versus(*fit), versus(*proba), versus(*one), " / ".join(f"{peak_megabytes(call):.1f}" for call in fits))


def accuracy(path):
    train, y, test, truth = split(path)
    ours, naive = tb.TextNB(), make_pipeline(CountVectorizer(), MultinomialNB()).fit(train, y)
    svm = make_pipeline(TfidfVectorizer(sublinear_tf=True, token_pattern=rf"[{HAN}]|[^\W{HAN}]+"), LinearSVC())
    times = race(lambda: ours.fit(train, y), lambda: svm.fit(train, y), rounds=3)
    scores = [model.score(test, truth) for model in (ours, svm, naive)]
    macro = " / ".join(f"{f1_score(truth, model.predict(test), average='macro'):.3f}" for model in (ours, svm, naive))
    losses = (log_loss(truth, model.predict_proba(test), labels=model.classes_) for model in (ours, naive))
    row(path.stem, *(f"{score:.1%}" for score in scores), macro, "{:.2f} / {:.2f}".format(*losses), versus(*times))
    return *scores, *times


def run(data):
    folder = data / "text"
    header("Fixed multinomial", "fit", "predict_proba", "One message", "fit, MB")
    speed("Short messages (SMS)", folder / "sms-spam.parquet")
    speed("News leads (AG)", folder / "ag-news-test.parquet")
    speed("Long posts (20 Newsgroups)", folder / "20newsgroups.parquet")
    speed("Long posts, Arrow", folder / "20newsgroups.parquet", pa.array)
    speed("Chinese, peer on characters and pairs", folder / "waimai-10k.parquet", analyzer="char", ngram_range=(1, 2))
    speed("Chinese, peer on whole clauses", folder / "waimai-10k.parquet")
    print()
    header(
        "Set", "TextNB", "SVM", "Naive pipeline", "Macro-F1 of the three", "Log loss, ours / naive", "fit, ours / SVM"
    )
    results = np.array([accuracy(path) for path in sorted(folder.glob("*.parquet"))])
    row("All", *(f"{score:.1%}" for score in results[:, :3].mean(axis=0)), "", "", versus(*results[:, 3:].sum(axis=0)))
    print()
    short_texts(data)
    print()
    few_labels(data)
    print()
    extremes()


def fasttext_label(label):
    return "__label__" + label.replace(" ", "_")


def short_text_peers(name, train, y, folder):
    """The SVM, and a function that fits fastText."""
    import fasttext

    lengths = (2, 5) if name in ("banking77", "surnames") else (1, 3)
    features = TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=lengths)
    if not name.startswith("langid"):
        features = make_union(TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2)), features)
    lines = (f"{fasttext_label(label)} {' '.join(text.split())}\n" for text, label in zip(train, y, strict=True))
    (path := Path(folder, name)).write_text("".join(lines))
    options = {"wordNgrams": 2, "minn": 2, "maxn": 5, "epoch": 25, "lr": 0.5, "thread": os.cpu_count(), "verbose": 0}
    return make_pipeline(features, LinearSVC()), lambda: fasttext.train_supervised(str(path), **options)


def short_text(path, folder):
    train, y, test, truth = split(path)
    ours, (svm, fit_fasttext) = tb.TextNB(), short_text_peers(path.stem, train, y, folder)
    fitted = []
    fits = lambda: svm.fit(train, y), lambda: fitted.append(fit_fasttext())
    times = *race(lambda: ours.fit(train, y)), *map(once, fits)
    guesses, _ = fitted[0].predict([" ".join(text.split()) for text in test])
    hits = np.ravel(guesses) == [fasttext_label(label) for label in truth]
    scores = ours.score(test, truth), svm.score(test, truth), hits.mean()
    row(path.stem, *(f"{score:.1%}" for score in scores), versus(*times[:2]), versus(*times[::2]))
    return *scores, *times


def short_texts(data):
    header("Short texts", "TextNB", "SVM", "fastText", "fit, ours / SVM", "fit, ours / fastText")
    with tempfile.TemporaryDirectory() as folder:
        results = np.array([short_text(path, folder) for path in sorted((data / "short-text").glob("*.parquet"))])
    times = results[:, 3:].sum(axis=0)
    row("All", *(f"{score:.1%}" for score in results[:, :3].mean(axis=0)), versus(*times[:2]), versus(*times[::2]))


def five_labels_a_class(path, seed):
    """Accuracy, mean confidence and log loss, without and with the other training documents."""
    train, y, test, truth = (np.array(part, object) for part in split(path))
    rng = np.random.default_rng(seed)
    few = np.concatenate([rng.permutation(np.flatnonzero(y == label))[:5] for label in np.unique(y)])
    results = []
    for unlabelled in (None, np.delete(train, few)):
        model = tb.TextNB().fit(train[few], y[few], unlabelled=unlabelled)
        found = model.predict_proba(test)
        results.append(
            [model.score(test, truth), found.max(axis=1).mean(), log_loss(truth, found, labels=model.classes_)]
        )
    return results


def few_labels(data):
    def show(title, results):
        (plain, _, plain_loss), (accuracy, confidence, loss) = results.mean(axis=0)
        least = 100 * (results[:, 1, 0] - results[:, 0, 0]).min()
        row(
            title,
            f"{plain:.1%}",
            f"{accuracy:.1%}",
            f"{least:+.1f}",
            f"{confidence:.1%}",
            f"{plain_loss:.2f} / {loss:.2f}",
        )
        return results

    header("5 labels a class", "Alone", "With unlabelled", "Least gain", "Its confidence", "Log loss, alone / with")
    paths = sorted(data.glob("*text/*.parquet"))
    results = [show(path.stem, np.array([five_labels_a_class(path, seed) for seed in range(5)])) for path in paths]
    show("All", np.concatenate(results))


def extremes():
    header("Whole process", "s", "MB")
    for title, code in EXTREMES.items():
        result = process(sys.executable, "-c", "import numpy as np, tallybayes as tb\n" + code)
        row(title, f"{result.seconds:.1f}", f"{result.megabytes:,.0f}")
