"""Every estimator takes a table in any form, stays sound on odd ones, and refuses bad ones."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from tests.support.checks import assert_same, assert_sound
from tests.support.contract import cases, takes_numbers, updates


def with_unused_category(X):
    strings = X.select_dtypes(exclude="number")
    return X.assign(**{name: X[name].astype("category").cat.add_categories("unused") for name in strings})


FORMS = {
    "polars": pl.from_pandas,
    "lazy": lambda X: pl.from_pandas(X).lazy(),
    "arrow": lambda X: pa.Table.from_pandas(X, preserve_index=False),
    "dicts": lambda X: X.to_dict("records"),
    "columns": lambda X: X.to_dict("list"),
    "objects": lambda X: X.astype(object),
    "nullable": lambda X: X.convert_dtypes(),
    "arrow-backed": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "categories": with_unused_category,
    "polars enums": lambda X: pl.from_pandas(with_unused_category(X)),
    "arrow dictionaries": lambda X: pa.Table.from_pandas(with_unused_category(X), preserve_index=False),
    "reordered": lambda X: X.iloc[:, ::-1],
}


@cases()
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_agrees(case, form):
    X, y = case.data()
    other = FORMS[form](X)
    model = case.model().fit(X, y)
    assert_same(model, case.model().fit(other, y), X, other)
    assert_allclose(model.predict_proba(FORMS[form](X[:3])), model.predict_proba(X)[:3], atol=1e-12)


ARRAYS = [
    np.ascontiguousarray,
    np.asfortranarray,
    sparse.csr_array,
    sparse.csc_matrix,
    sparse.coo_array,
    np.ndarray.tolist,
]


@cases(lambda case: takes_numbers(case) and "columns" not in case.parameters)
@pytest.mark.parametrize("form", ARRAYS)
def test_arrays_agree_and_go_by_position(case, form):
    X, y = case.data()
    X = X.select_dtypes("number").sort_index(axis=1)
    X = X.mask(X.abs() < 0.5, 0)
    model, other = case.model().fit(X, y), form(X.to_numpy())
    assert_same(model, case.model().fit(other, y), X, other)
    assert_same(model, model, X, other)


@cases(lambda case: case.estimator == "GaussianNB" or "size" in case.data()[0])
@pytest.mark.parametrize("unit", [1e-6, 3.7, 1e9])
def test_the_unit_of_a_measured_column_changes_nothing(case, unit):
    X, y = case.data()
    scaled = X.assign(**{X.columns[0]: X.iloc[:, 0] * unit})
    assert_same(case.model().fit(X, y), case.model().fit(scaled, y), X, scaled)


@cases()
def test_missing_cells_and_unseen_categories_give_no_evidence(case):
    X, y = case.data(missing=0)
    model = case.model().fit(X, y)
    nothing = dict.fromkeys(X.columns)
    unseen = nothing | dict.fromkeys(X.select_dtypes(exclude="number").columns, "unheard")
    blank, strange = model.predict_proba([nothing, unseen])
    if case.label != "bernoulli":  # which counts the absent words of a document that is not empty
        assert_allclose(strange, blank, atol=1e-12)
    if case.empty_row_gets_prior:
        assert_allclose(blank, pd.Series(y).value_counts(normalize=True).sort_index(), atol=1e-12)


@cases()
def test_probabilities_are_sound_on_odd_tables(case):
    X, y = case.data(missing=0)
    assert_sound(case.model().fit(X[:1], y[:1]), X)
    assert_sound(case.model().fit(X[:4], y[:4]), X)
    assert_sound(case.model().fit(X, ["only"] * len(y)), X)
    assert_sound(case.model().fit(X.iloc[[0] * len(y)], y), X)
    assert_sound(case.model().fit(X.assign(**{X.columns[0]: None}), y), X)
    if "alpha" in case.model().get_params():
        assert_sound(case.model(alpha=0).fit(X[:8], y[:8]), case.data(1)[0])
    assert case.model().fit(X, y).predict_proba(X[:0]).shape == (0, 3)


@cases(lambda case: takes_numbers(case) and not case.label)
def test_probabilities_are_sound_with_5000_columns(case):
    X = np.random.default_rng(0).integers(0, 2, (12, 5000))
    try:
        model = case.model().fit(X, np.arange(12) % 2)
    except ValueError as error:
        if "limit" not in str(error) or not case.has_plan:  # pair tables may refuse
            raise
    else:
        assert_sound(model, X)


@cases()
def test_bad_input_raises_and_changes_nothing(case):
    X, y = case.data()
    model = case.model().fit(X, y)
    before, original = model.predict_proba(X), X.copy()
    bad_calls = [
        (X, y[1:], None, "150 rows, but y has 149 labels"),
        (X, y, -np.ones(len(y)), "sample_weight must be finite and not negative"),
        (X, y, np.full(len(y), np.inf), "sample_weight must be finite"),
        (X, [None, *y[1:]], None, "y contains NaN or None"),
        (X, np.linspace(0, 1, len(y)), None, "continuous"),
        (X, "absent", None, "no column 'absent'"),
        (X[:0], y[:0], None, "no rows"),
    ]
    if takes_numbers(case):
        read = {name for term in model.terms_ for name in term.columns} if case.estimator == "AutoNB" else set(X)
        read &= set(getattr(model, "weights_", X))
        for name in [name for name in X.select_dtypes("number") if name in read][:1]:
            infinite = X.assign(**{name: X[name].mask(X.index == 149, np.inf)})
            bad_calls.append((infinite, y, None, f"Infinity.*'{name}'"))
            with pytest.raises(ValueError, match=f"Infinity.*'{name}'"):
                model.predict(infinite)
    for method in [model.fit, *([model.partial_fit] if updates(case) else [])]:
        for bad_X, bad_y, weights, cause in bad_calls:
            with pytest.raises(ValueError, match=cause):
                method(bad_X, bad_y, sample_weight=weights)
    assert_array_equal(model.predict_proba(X), before)
    pd.testing.assert_frame_equal(X, original)


@cases(lambda case: case.data()[0].shape[1] > 1)
def test_columns_go_by_name(case):
    X, y = case.data()
    model = case.model().fit(X.assign(label=y), "label")
    assert_same(model, case.model().fit(X, y), X.assign(extra=[[1]] * len(y)), X)
    assert model.score(X.assign(label=y), "label") == np.mean(model.predict(X) == y)
    with pytest.raises(ValueError, match=f"no column '{X.columns[0]}'"):
        model.predict(X.iloc[:, 1:])
