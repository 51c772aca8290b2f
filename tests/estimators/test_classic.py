"""The classic models equal scikit-learn's, except where it is at fault."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import naive_bayes
from sklearn.datasets import load_digits, load_wine
from sklearn.model_selection import KFold, cross_val_score

import tallybayes as tb

SETTINGS = [
    ("GaussianNB", {"var_smoothing": 0}),
    ("GaussianNB", {"var_smoothing": 0, "priors": [0.2, 0.3, 0.5]}),
    ("MultinomialNB", {}),
    ("MultinomialNB", {"alpha": np.arange(1, 8) / 3, "fit_prior": False}),
    ("ComplementNB", {"alpha": 0.3}),
    ("ComplementNB", {"norm": True}),
    ("BernoulliNB", {}),
    ("BernoulliNB", {"binarize": 1.5, "class_prior": [0.1, 0.1, 0.8]}),
    ("CategoricalNB", {}),
    ("CategoricalNB", {"alpha": 2, "min_categories": [1, 9, 1, 12, 1, 1, 1]}),
]
METHODS = ["predict", "predict_proba", "predict_log_proba", "predict_joint_log_proba"]


@pytest.mark.parametrize(("name", "parameters"), SETTINGS)
@given(
    seed=st.integers(0, 999),
    dtype=st.sampled_from([np.float64, np.float32, np.int64, np.uint8]),
    weighted=st.booleans(),
)
def test_results_and_attributes_equal_scikit_learns(name, parameters, seed, dtype, weighted):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(93) % 3)
    X = rng.poisson(1 + y[:, None] / 2, (93, 7))
    weights = rng.random(93) + 0.1 if weighted else None
    ours = getattr(tb, name)(**parameters).fit(X.astype(dtype), y, sample_weight=weights)
    theirs = getattr(naive_bayes, name)(**parameters).fit(X, y, sample_weight=weights)
    assert set(theirs.get_params()) <= set(ours.get_params())
    for method in METHODS:
        assert_allclose(getattr(ours, method)(X.astype(dtype)), getattr(theirs, method)(X), atol=1e-10)
    for attribute in (each for each in vars(theirs) if each.endswith("_")):
        mine, expected = getattr(ours, attribute), getattr(theirs, attribute)
        for a, b in zip(mine, expected, strict=True) if isinstance(expected, list) else [(mine, expected)]:
            assert_allclose(a, b, atol=1e-10)


@pytest.mark.parametrize("name", ["MultinomialNB", "BernoulliNB"])
@pytest.mark.parametrize("n_classes", [2, 5, 13, 30])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array, sparse.csr_array.toarray])
def test_any_number_of_classes_in_many_chunks(name, n_classes, form, monkeypatch):
    monkeypatch.setattr("tallybayes.tables.table.CHUNK_CELLS", 999)
    rng = np.random.default_rng(0)
    X, y = form(sparse.csr_array(rng.poisson(0.3, (403, 41)))), rng.integers(0, n_classes, 403)
    expected = getattr(naive_bayes, name)().fit(X, y).predict_proba(X)
    assert_allclose(getattr(tb, name)().fit(X, y).predict_proba(X), expected, rtol=1e-11)


@pytest.mark.parametrize(("name", "parameters"), SETTINGS)
def test_attributes_follow_the_users_column_order(name, parameters):
    rng = np.random.default_rng(0)
    X, y = rng.poisson(np.arange(1, 8), (60, 7)), np.arange(60) % 3
    plain = getattr(tb, name)(**parameters).fit(X, y)
    named = getattr(tb, name)(**parameters).fit(dict(zip("gcadbfe", X.T, strict=True)), y)
    attribute = "theta_" if name == "GaussianNB" else "feature_log_prob_"
    assert_allclose(np.hstack(getattr(named, attribute)), np.hstack(getattr(plain, attribute)))
    assert_allclose(named.predict_proba(X), plain.predict_proba(X))


def test_an_unseen_category_is_left_out_even_among_spare_levels():
    y = [0] * 99 + [1]
    model = tb.CategoricalNB(min_categories=50).fit([[0]] * 50 + [[4]] * 50, y)
    assert_allclose(model.predict_proba([[2], [30], [999], [-1], [np.nan]]), [[0.99, 0.01]] * 5)


def test_fractions_and_long_integers_are_separate_categories():
    for levels in ([0.1, 0.2, 0.8, 0.9], [2**60, 2**60 + 1, 2**60 + 2, 7], [-3, 70, 5000, 1]):
        X = np.array(levels)[:, None]
        assert_array_equal(tb.CategoricalNB(alpha=0).fit(X, list("abcd")).predict_proba(X), np.eye(4))


def test_a_missing_cell_equals_a_model_without_its_column():
    X, y = load_wine(return_X_y=True)
    gappy = X.copy()
    gappy[:, 0] = np.nan
    for cls in (tb.GaussianNB, tb.BernoulliNB):
        assert_allclose(
            cls().fit(X, y).predict_proba(gappy), cls().fit(X[:, 1:], y).predict_proba(X[:, 1:]), atol=1e-12
        )


def test_missing_training_cells_are_left_out_of_the_estimates():
    X, y = [[1], [3], [np.nan], [0], [0], [6]], [0, 0, 0, 1, 1, 1]
    assert_allclose(tb.GaussianNB().fit(X, y).var_, [[1], [8]])
    assert_allclose(np.exp(tb.BernoulliNB().fit(X, y).feature_log_prob_), [[3 / 4], [2 / 5]])


def accuracy(X, y):
    return cross_val_score(tb.GaussianNB(), X, y, cv=KFold(5, shuffle=True, random_state=0)).mean()


def test_each_column_has_its_own_variance_floor():
    X, y = load_wine(return_X_y=True)
    assert accuracy(np.c_[X, np.random.default_rng(0).uniform(1.5e9, 1.7e9, len(y))], y) > 0.95
    assert accuracy(*load_digits(return_X_y=True)) > 0.88


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_large_mean_costs_no_precision(form):
    X = np.random.default_rng(0).normal(10_000, 1, (200_000, 1)).astype(np.float32)
    model = tb.GaussianNB().fit(form(X), np.zeros(len(X)))
    assert_allclose(model.var_, X.astype(float).var(), rtol=1e-10)
    z = (X[:9].astype(float) - model.theta_) ** 2 / model.var_
    assert_allclose(model.predict_joint_log_proba(form(X[:9])), -(z + np.log(2 * np.pi * model.var_)) / 2, rtol=1e-12)


def test_constant_columns_give_the_prior():
    model = tb.GaussianNB().fit([[0.1, 7]] * 4, [0, 1, 1, 1])
    assert_allclose(model.predict_proba([[0.1, 7], [5, 5]]), [[0.25, 0.75]] * 2)


def test_declared_and_undeclared_classes():
    model = tb.GaussianNB().partial_fit([[0], [1]], ["b", "b"], classes=["b", "c"])
    assert_array_equal(model.predict_proba([[9]]), [[1, 0]])
    assert model.partial_fit([[9]], ["a"]).classes_.tolist() == ["a", "b", "c"]
    assert model.predict([[9]]) == "a"
    with pytest.raises(ValueError, match="mix strings and numbers"):
        model.partial_fit([[9]], [1])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_alpha_zero(form):
    X, y = form([[2.0, 1, 0], [2, 1, 0], [0, 1, 1]]), [0, 0, 1]
    queries = form([[0.0, 1, 0], [1, 0, 0], [1, 0, 1]])
    assert_allclose(
        tb.MultinomialNB(alpha=0).fit(X, y).predict_proba(queries), [[4 / 7, 3 / 7], [1, 0], [2 / 3, 1 / 3]]
    )
    assert_allclose(
        tb.BernoulliNB(alpha=0).fit(X, y).predict_proba(form([[0, 1, 1], [0, 0, 0]])), [[0, 1], [2 / 3, 1 / 3]]
    )


@pytest.mark.parametrize("cls", [tb.BernoulliNB, tb.GaussianNB])
def test_a_sparse_cell_listed_twice_is_one_cell(cls):
    X = sparse.csr_array(([1.0, 2, 1, 4, 1], [0, 1, 0, 1, 0], [0, 3, 4, 5, 5]), (4, 2))
    y = [0, 1, 0, 1]
    assert_allclose(cls().fit(X, y).predict_proba(X), cls().fit(X.toarray(), y).predict_proba(X.toarray()))
    assert X.nnz == 5


def test_corrupt_sparse_indices_are_refused():
    X = sparse.csr_array(np.eye(3))
    X.indices[1] = 10**6
    with pytest.raises(ValueError, match="corrupt"):
        tb.MultinomialNB().fit(X, [0, 1, 1])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (tb.GaussianNB(priors=[-0.5, 1.5]), "priors"),
        (tb.GaussianNB(priors=[0.5, 0.6]), "sum of the priors"),
        (tb.GaussianNB(var_smoothing=-1), "var_smoothing"),
        (tb.MultinomialNB(class_prior=[1]), "Number of priors"),
        (tb.MultinomialNB(alpha=[1, 2, 3]), "alpha has 3"),
        (tb.MultinomialNB(alpha="x"), "alpha"),
        (tb.MultinomialNB(class_weight={"1": 5}), "class_weight names '1'"),
        (tb.MultinomialNB(n_jobs=0), "n_jobs"),
        (tb.BernoulliNB(binarize=None), "between 0 and 1: column 1"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit([[1, 2], [0, 1]], [0, 1])


def test_bad_cells_are_named():
    model = tb.MultinomialNB().fit([{"a": 1, "b": 2}], [0])
    with pytest.raises(ValueError, match=r"Negative.*'b' holds -1"):
        model.predict({"a": 1, "b": -1})
    with pytest.raises(ValueError, match="Column 'a': 'many' is not a number"):
        model.predict({"a": "many", "b": 1})
    with pytest.raises(ValueError, match="Column 0 holds numbers too large"):
        tb.GaussianNB().fit([[1e200], [0]], [0, 0])


@pytest.mark.parametrize("name", ["MultinomialNB", "BernoulliNB"])
@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("odd", [np.nan, -0.0, -1.0, np.inf, -np.inf])
def test_an_odd_value_in_a_late_chunk_is_noticed(name, form, odd, monkeypatch):
    monkeypatch.setattr("tallybayes.tables.table.CHUNK_CELLS", 999)
    rng = np.random.default_rng(0)
    dense, y = rng.poisson(1, (900, 7)) * 1.0, rng.integers(0, 3, 900)
    dense[850, 4] = 99
    X = form(dense)
    cells = X.data if sparse.issparse(X) else X
    cells[cells == 99], dense[850, 4] = odd, 0
    model = getattr(tb, name)().fit(dense, y)
    if np.isinf(odd) or (odd < 0 and name == "MultinomialNB"):
        with pytest.raises(ValueError, match="column 4 holds"):
            getattr(tb, name)().fit(X, y)
        with pytest.raises(ValueError, match="column 4 holds"):
            model.predict(X)
    else:
        row_by_row = [model.predict_proba(row[None]) for row in (X.toarray() if sparse.issparse(X) else X)[840:860]]
        assert_allclose(model.predict_proba(X)[840:860], np.concatenate(row_by_row), rtol=1e-12)
        assert_allclose(model.predict_proba(X)[:850], model.predict_proba(dense)[:850], rtol=1e-12)
        expected = getattr(naive_bayes, name)().fit(dense, y).feature_count_
        assert_array_equal(getattr(tb, name)().fit(X, y).feature_count_, expected)


@pytest.mark.parametrize("name", ["MultinomialNB", "BernoulliNB"])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("index", [-1, 40, 2**31 - 1])
def test_a_sparse_index_out_of_bounds_is_refused(name, form, index):
    X = form(np.ones((40, 40)))
    X.indices[-5] = index
    with pytest.raises(ValueError, match="corrupt"):
        getattr(tb, name)().fit(X, np.arange(40) % 2)
    with pytest.raises(ValueError, match="corrupt"):
        getattr(tb, name)().fit(np.eye(40), np.arange(40) % 2).predict(X)


@pytest.mark.parametrize("late", [3, 40, 5000, -2, 0.5, np.nan])
def test_a_category_that_first_appears_late_is_counted(late, monkeypatch):
    monkeypatch.setattr("tallybayes.tables.table.CHUNK_CELLS", 999)
    X, y = np.arange(3000.0).reshape(-1, 2) % 3, np.arange(1500) % 2
    X[-1, 1] = late
    model = tb.CategoricalNB(n_jobs=1).fit(X, y)
    for levels, counts, column in zip(model.categories_, model.category_count_, X.T, strict=True):
        assert set(levels) >= set(column[column == column])
        assert_array_equal(counts, [(column[y == c, None] == levels).sum(axis=0) for c in (0, 1)])


@pytest.mark.parametrize("n_classes", [3, 8, 12, 41])
@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_wide_rows_and_many_classes(n_classes, dtype):
    X, y = np.random.default_rng(0).poisson(1, (133, 301)).astype(dtype), np.arange(133) % n_classes
    ours, theirs = (module.MultinomialNB().fit(X, y) for module in (tb, naive_bayes))
    assert_allclose(ours.predict_joint_log_proba(X), theirs.predict_joint_log_proba(X), rtol=1e-12)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.uint64, np.float32])
def test_codes_of_any_dtype(dtype):
    X, y = np.random.default_rng(0).integers(0, 2, (200, 4)), np.arange(200) % 3
    expected = naive_bayes.CategoricalNB().fit(X, y).predict_proba(X)
    assert_allclose(tb.CategoricalNB().fit(X.astype(dtype), y).predict_proba(X.astype(dtype)), expected)
