"""Every estimator keeps its answers through copies, threads and forks, and guards its attributes."""

import gc
import multiprocessing
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import tallybayes as tb
from tests.support.contract import cases


@cases()
def test_attributes_neither_change_a_model_nor_keep_it_alive(case):
    X, y = case.data()
    model = case.model().fit(X, y)
    for array in (model.classes_, model.class_count_, model.class_log_prior_):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = array[1]
    assert model.feature_importances_ is model.feature_importances_
    model.explain(X[:2], by="column")
    first = weakref.ref(model._model)
    model.fit(X, y)
    gc.collect()
    assert first() is None


@cases()
def test_copies_preserve_results(case, tmp_path):
    X, y = case.data()
    model = case.model().fit(X, y)
    expected = model.predict_proba(X)
    model.save(tmp_path / "model.tb")
    loaded = tb.load(tmp_path / "model.tb")
    assert repr(loaded) == repr(model)
    for other in (loaded, pickle.loads(pickle.dumps(model)), clone(model).fit(X, y)):
        assert_array_equal(other.predict_proba(X), expected)


def refit_and_predict(model, X, y):
    return clone(model).fit(X, y).predict_proba(X)


@cases()
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_threads_and_forks_preserve_results(case, monkeypatch):
    monkeypatch.setattr("tallybayes.tables.table.CHUNK_CELLS", 256)
    X, y = case.data(rows=400)
    model = case.model(n_jobs=3).fit(X, y)
    expected = refit_and_predict(case.model(n_jobs=1), X, y)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(model.predict_proba, [X] * 4):
            assert_allclose(result, expected, atol=1e-12)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_allclose(pool.apply_async(refit_and_predict, (model, X, y)).get(60), expected, atol=1e-12)


@cases()
def test_fitted_attributes_are_derived_once_and_follow_updates(case):
    model = case.model().fit(*case.data())
    names = [name for name in dir(type(model)) if name.endswith("_") and name[0] != "_" and hasattr(model, name)]
    names = [name for name in names if name != "columns_" and not np.isscalar(getattr(model, name))]
    assert [name for name in names if getattr(model, name) is not getattr(model, name)] == []
    assert model.fit(*case.data(rows=50)).class_count_.sum() == 50
