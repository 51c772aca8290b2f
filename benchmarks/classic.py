"""The five classic models beside scikit-learn's."""

from statistics import geometric_mean

import numpy as np
from scipy import sparse
from sklearn import naive_bayes
from sklearn.datasets import load_iris

import tallybayes as tb
from benchmarks.measure import header, milliseconds, peak_megabytes, race, row, versus

ROWS = 1_000_000
rng = np.random.default_rng(0)


def word_counts(rows=200_000, columns=100_000, words=105):
    """Words are spread evenly, which is the worst case for the cache."""
    indices = rng.integers(0, columns, rows * words, dtype=np.int32)
    counts = rng.integers(1, 4, len(indices)).astype(float)
    matrix = sparse.csr_matrix((counts, indices, np.arange(rows + 1) * words), (rows, columns))
    matrix.sum_duplicates()
    return matrix


def main_cases():
    y = rng.integers(0, 5, ROWS)
    yield "Gaussian, 1M x 50, 5 classes", "GaussianNB", rng.normal(size=(ROWS, 50)) + y[:, None] / 10, y
    yield "Categorical, 1M x 30, 10 levels", "CategoricalNB", rng.integers(0, 10, (ROWS, 30)), y
    yield "Multinomial, dense 1M x 50", "MultinomialNB", rng.poisson(2, (ROWS, 50)).astype(float), y
    X = word_counts()
    for classes in (2, 20):
        for name in ("Multinomial", "Complement", "Bernoulli"):
            yield f"{name}, CSR, {classes} classes", f"{name}NB", X, rng.integers(0, classes, X.shape[0])


def other_forms():
    y = rng.integers(0, 5, ROWS)
    words = np.array(["setosa", "versicolor", "virginica", "spuria", "sibirica"])[y]
    X = rng.poisson(2, (ROWS, 50)).astype(float)
    for name in ("Gaussian", "Multinomial"):
        yield f"{name}, string labels", f"{name}NB", X, words
        yield f"{name}, float32", f"{name}NB", X.astype(np.float32), y
        yield f"{name}, Fortran order", f"{name}NB", np.asfortranarray(X), y
    yield "Multinomial, int64", "MultinomialNB", X.astype(np.int64), y
    yield "Bernoulli, dense", "BernoulliNB", X, y
    yield "Categorical, Fortran order", "CategoricalNB", np.asfortranarray(X[:, :30], np.int64), y
    X = word_counts()
    yield "Multinomial, CSR int64, string labels", "MultinomialNB", X.astype(np.int64), words[: X.shape[0]]
    yield "Multinomial, CSC", "MultinomialNB", X.tocsc(), y[: X.shape[0]]


def compare(title, name, X, y):
    ours, theirs = getattr(tb, name)(), getattr(naive_bayes, name)()
    fit = race(lambda: ours.fit(X, y), lambda: theirs.fit(X, y))
    *proba, labels = race(lambda: ours.predict_proba(X), lambda: theirs.predict_proba(X), lambda: ours.predict(X))
    first = X[:1].copy()
    one = race(lambda: ours.predict_proba(first), lambda: theirs.predict_proba(first))
    memory = [
        " / ".join(f"{peak_megabytes(lambda model=model, step=step: step(model)):,.0f}" for model in (ours, theirs))
        for step in (lambda model: model.predict_proba(X), lambda model: model.fit(X, y))
    ]
    row(title, versus(*fit), versus(*proba), milliseconds(labels), versus(*one), *memory[::-1])
    return [fit[1] / fit[0], proba[1] / proba[0]]


def run(data):
    for cases in (main_cases, other_forms):
        header("Case", "fit", "predict_proba", "predict", "One row", "fit, MB", "predict_proba, MB")
        ratios = [ratio for case in cases() for ratio in compare(*case)]
        print(f"\nGeometric mean {geometric_mean(ratios):.1f}x, least {min(ratios):.1f}x.\n")
    X, y = load_iris(return_X_y=True)
    header("150 x 4", "fit and predict")
    for name in ("GaussianNB", "CategoricalNB", "MultinomialNB", "ComplementNB", "BernoulliNB"):
        cells = X.astype(int) if name == "CategoricalNB" else X
        models = getattr(tb, name), getattr(naive_bayes, name)
        row(name, versus(*race(*(lambda m=m, cells=cells: m().fit(cells, y).predict(cells) for m in models))))
