"""Inputs for the classic models. Their sizes come from the run's seed, so that nothing can be tuned to them."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

ROWS = 1_000_000
COUNTING = ["MultinomialNB", "ComplementNB", "BernoulliNB"]
DENSE = ["GaussianNB", "CategoricalNB", *COUNTING]
ODD_CLASSES = [3, 6, 7, 13]


def word_counts(rng, words, rows, columns):
    counts = rng.integers(1, 4, len(words)).astype(float)
    starts = np.arange(rows + 1) * (len(words) // rows)
    matrix = sparse.csr_matrix((counts, words.astype(np.int32), starts), (rows, columns))
    matrix.sum_duplicates()
    return matrix


def even_words(rng, rows=200_000, columns=100_000):
    """The worst case for the cache."""
    return word_counts(rng, rng.integers(0, columns, rows * 105), rows, columns)


def zipf_words(rng, rows, columns, length):
    shares = (1 / np.arange(1, columns + 1)).cumsum()
    ranks = np.searchsorted(shares, rng.uniform(0, shares[-1], rows * length))
    return word_counts(rng, rng.permutation(columns)[ranks], rows, columns)


def dense(rng, name, rows, columns, classes):
    y = rng.integers(0, classes, rows)
    if name == "GaussianNB":
        return rng.normal(size=(rows, columns)) + y[:, None] / 10, y
    if name == "CategoricalNB":
        return rng.integers(0, 10, (rows, columns)), y
    return rng.poisson(2, (rows, columns)).astype(float), y


def between(rng, low, high):
    """Even on a log scale."""
    return int(np.exp(rng.uniform(np.log(low), np.log(high))))


def fixed_shapes(rng, data):
    for name, columns in [("GaussianNB", 50), ("CategoricalNB", 30), ("MultinomialNB", 50)]:
        yield "dense", name, *dense(rng, name, ROWS, columns, 5)
    X = even_words(rng)
    for classes in (2, 20):
        for name in COUNTING:
            yield "even words", name, X, rng.integers(0, classes, X.shape[0])


def drawn_shapes(rng, data):
    """Each model on a smaller and a larger table."""
    for low, high in [(10_000, 60_000), (60_000, 400_000)]:
        for name in DENSE:
            shape = between(rng, low, high), rng.integers(20, 61), rng.choice(ODD_CLASSES)
            yield "dense", name, *dense(rng, name, *shape)
        for name, classes in zip(COUNTING, rng.permutation([2, *rng.choice(ODD_CLASSES, 2)]), strict=True):
            X = zipf_words(rng, between(rng, low, high), between(rng, 20_000, 200_000), between(rng, 20, 120))
            yield "Zipf words", name, X, rng.integers(0, classes, X.shape[0])


def real_documents(rng, data):
    """As `CountVectorizer` gives them: int64 counts, with string labels."""
    paths = sorted((data / "text").glob("*.parquet"))
    for path, name in zip(paths, np.resize(rng.permutation(COUNTING), len(paths)), strict=True):
        table = pd.read_parquet(path)
        yield path.stem, name, CountVectorizer().fit_transform(table["text"]), table["class"].to_numpy(str)


def other_forms(rng, data):
    X, y = dense(rng, "MultinomialNB", ROWS, 50, 5)
    words = np.array(["setosa", "versicolor", "virginica", "spuria", "sibirica"])[y]
    for name in ("GaussianNB", "MultinomialNB"):
        yield "string labels", name, X, words
        yield "float32", name, X.astype(np.float32), y
        yield "Fortran order", name, np.asfortranarray(X), y
    yield "int64", "MultinomialNB", X.astype(np.int64), y
    yield "dense", "BernoulliNB", X, y
    yield "Fortran order", "CategoricalNB", np.asfortranarray(X[:, :30], np.int64), y
    X = even_words(rng)
    yield "even words, int64", "MultinomialNB", X.astype(np.int64), y[: X.shape[0]]
    yield "even words, CSC", "MultinomialNB", X.tocsc(), y[: X.shape[0]]
