"""The five classic models beside scikit-learn's."""

from functools import partial
from statistics import geometric_mean

import numpy as np
from sklearn import naive_bayes

import tallybayes as tb
from benchmarks import shapes
from benchmarks.measure import SEED, header, peak_megabytes, race, row, versus


def pair(name):
    return getattr(tb, name)(), getattr(naive_bayes, name)()


def title(form, name, X, y):
    return f"{name.removesuffix('NB')}, {form}", f"{X.shape[0]:,} x {X.shape[1]:,}, {len(np.unique(y))}"


def compare(form, name, X, y):
    """The ratios of `fit`, `predict_proba` and one row."""
    models, first = pair(name), X[:1].copy()
    fits = [partial(model.fit, X, y) for model in models]
    times = [race(*fits), *(race(*(partial(model.predict_proba, rows) for model in models)) for rows in (X, first))]
    memory = " / ".join(f"{peak_megabytes(fit):,.0f}" for fit in fits)
    row(*title(form, name, X, y), *(versus(*each) for each in times), memory)
    return [theirs / ours for ours, theirs in times]


def summary(name, ratios):
    whole, one = np.ravel(np.array(ratios)[:, :2]), np.array(ratios)[:, 2]
    row(name, len(ratios), *(f"{ratio:.1f}x" for ratio in (geometric_mean(whole), whole.min(), one.min())))


def small_arrays(rng):
    header("Model", "Shape, classes", "fit and predict", "One row")
    for name in shapes.DENSE:
        X, y = shapes.dense(rng, name, shapes.between(rng, 150, 1000), rng.integers(4, 20), 3)
        whole = race(*(lambda model=model, X=X, y=y: model.fit(X, y).predict(X) for model in pair(name)))
        one = race(*(partial(model.fit(X, y).predict_proba, X[:1].copy()) for model in pair(name)))
        row(*title("dense", name, X, y), versus(*whole), versus(*one))


def many_classes(rng):
    """The last column is the bare matrix product, which both sides must do."""
    header("Model", "Shape, classes", "predict", "predict_proba", "X @ weights")
    for columns, classes in [(rng.integers(20, 61), 101), (rng.integers(200, 400), 101), (rng.integers(200, 400), 999)]:
        X, y = shapes.dense(rng, "MultinomialNB", 20_000, columns, classes)
        models = [model.fit(X, y) for model in pair("MultinomialNB")]
        product = partial(np.matmul, X, models[1].feature_log_prob_.T.copy(), out=np.empty((len(X), classes)))
        *labels, bare = race(*(partial(model.predict, X) for model in models), product)
        probabilities = race(*(partial(model.predict_proba, X) for model in models))
        row(*title("dense", "MultinomialNB", X, y), versus(*labels), versus(*probabilities), versus(labels[0], bare))


def run(data):
    rng, ratios = np.random.default_rng(SEED), {}
    for cases in (shapes.fixed_shapes, shapes.drawn_shapes, shapes.real_documents, shapes.other_forms):
        header("Model and input", "Shape, classes", "fit", "predict_proba", "One row", "fit, MB")
        ratios[cases.__name__.replace("_", " ").capitalize()] = [compare(*case) for case in cases(rng, data)]
        print()
    header("Cases", "How many", "Geometric mean", "Least", "One row, least")
    for name, found in [*ratios.items(), ("All", [case for cases in ratios.values() for case in cases])]:
        summary(name, found)
    for part in (small_arrays, many_classes):
        print()
        part(rng)
