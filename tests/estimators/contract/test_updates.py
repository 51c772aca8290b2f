"""Every estimator that keeps learning obeys the same laws of batches, merging, unlearning and decay."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import tallybayes as tb
from tests.support.checks import assert_same, assert_sound
from tests.support.contract import cases, seeds, updates
from tests.support.model_files import stored_bytes


@cases(lambda case: updates(case) and not case.has_plan)
@given(seed=seeds, cuts=st.lists(st.integers(1, 149), min_size=1, max_size=3, unique=True))
def test_batches_and_shards_equal_one_fit(case, seed, cuts):
    X, y = case.data(seed)
    order = np.argsort(y, kind="stable")  # so that classes and categories come late
    pieces = np.split(order, sorted(cuts))[:: 1 if seed % 2 else -1]
    fixed = {"columns": case.model().fit(X, y).columns_} if "columns" in case.parameters else {}
    batched, merged = case.model(**fixed), None
    for rows in pieces:
        batched.partial_fit(X.iloc[rows], y[rows])
        shard = case.model(**fixed).fit(X.iloc[rows, ::-1], y[rows])
        merged = shard if merged is None else shard.merge(merged)
    whole = case.model().fit(X, y)
    assert_same(whole, batched, X)
    assert_same(whole, merged, X)


@cases(updates)
@given(seed=seeds)
def test_under_one_plan_the_order_of_batches_changes_nothing(case, seed):
    X, y = case.data(seed, rows=240)
    y = np.where(np.arange(240) > 220, "auk", y)
    X.loc[200:, X.select_dtypes(exclude="number").columns] = "brand new"
    first = case.model().fit(X[:120], y[:120]).fix_plan()
    together = copy.copy(first).partial_fit(X[120:], y[120:])
    apart = copy.copy(first).partial_fit(X[180:], y[180:]).partial_fit(X[120:180], y[120:180])
    assert "auk" in together.classes_
    assert_same(together, apart, X)
    assert_same(first.merge(together), copy.copy(apart).partial_fit(X[:120], y[:120]), X)


def with_strangers(case, seed):
    """The last 20 rows have a class, categories and words of their own, and the 20 before them do not."""
    X, y = case.data(seed, rows=200)
    X.loc[180:, X.select_dtypes(exclude="number").columns] = "zyzzyva quokka"
    return X, np.where(np.arange(200) >= 190, "xerus", y)


@cases(updates)
@pytest.mark.parametrize("seed", [0, 1])
def test_unlearned_rows_leave_no_trace_in_the_counts(case, seed, tmp_path):
    X, y = with_strangers(case, seed)
    weights = np.random.default_rng(seed).uniform(1, 3, 200) if seed else np.ones(200)
    model = case.model().fit(X, y, sample_weight=weights)
    expected = model.fit_shard(X[:160], y[:160], weights[:160])
    assert model.unlearn(X[170:], y[170:], weights[170:]).unlearn(X[160:170], y[160:170], weights[160:170]) is model
    assert_same(model, expected, X, tolerance=1e-7)
    content = stored_bytes(model, tmp_path / "m")
    assert not any(word in content for word in (b"zyzzyva", b"xerus", "xerus".encode("utf-32-le")))
    assert_same(tb.load(tmp_path / "m"), model, X)
    assert model.importances()["importance"].is_finite().all()


@cases(updates)
def test_rows_that_were_never_added_cannot_be_unlearned(case):
    X, y = with_strangers(case, 0)
    model = case.model().fit(X[:180], y[:180])
    before = copy.deepcopy(model)
    for rows, labels in (
        (X[190:], y[190:]),
        (pd.concat([X[:180], X[:1]]), [*y[:180], y[0]]),
        (X[:180], np.roll(y[:180], 1)),
    ):
        with pytest.raises(ValueError, match="never added"):
            model.unlearn(rows, labels)
    with pytest.raises(ValueError, match="would have none"):
        model.unlearn(X[:180], y[:180])
    assert_same(model, before, X)


@cases(updates)
def test_decay_is_a_weight_on_the_rows_so_far(case):
    X, y = with_strangers(case, 0)
    model = case.model().fit(X[:100], y[:100])
    expected = model.fit_shard(X, y, np.repeat([0.125, 0.25, 1], [100, 50, 50]))
    assert model.decay(0.5) is model
    assert_same(model.partial_fit(X[100:150], y[100:150]).decay(0.25).partial_fit(X[150:], y[150:]), expected, X)


@cases(updates)
def test_what_has_faded_is_dropped(case, tmp_path):
    X, y = with_strangers(case, 0)
    model = case.model().fit(X[:180], y[:180]).fix_plan().partial_fit(X[180:190], y[180:190])
    for _ in range(4):
        model.decay(0.05).partial_fit(X[:180], y[:180])
    assert b"zyzzyva" not in stored_bytes(model, tmp_path / "m")
    assert_sound(model, X)


@cases(updates)
@pytest.mark.parametrize("first", [1, 20])
def test_a_plan_catches_up_with_one_fit(case, first):
    """The last batch more than doubles the rows, so it makes the same plan. Classes come late."""
    X, y = case.data(rows=161)
    order = np.argsort(y[:80], kind="stable")
    model = case.model().partial_fit(X.iloc[order[:first]], y[order[:first]])
    for rows in (order[first:40], order[40:], np.arange(80, 161)):
        model.partial_fit(X.iloc[rows], y[rows])
    assert_same(model, case.model().fit(X, y), X, tolerance=1e-7)


@cases(updates)
def test_a_row_scores_the_same_straight_after_an_update(case, monkeypatch):
    monkeypatch.setattr("tallybayes.models.auto.model._EXCERPT_COST", 0)
    X, y = with_strangers(case, 0)
    model = case.model(class_weight="balanced").fit(X[:180], y[:180])
    for row in (189, 0, 199):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
        few = model.predict_proba(X[::17])
        assert_allclose(few, copy.deepcopy(model).predict_proba(X)[::17], atol=1e-12)


def test_excerpts_give_way_to_the_whole_scorer(monkeypatch):
    monkeypatch.setattr("tallybayes.models.text.classic._EXCERPT_COST", 100)
    documents = [f"word{number} other{number}" for number in range(100)]
    model = tb.TextNB(model="multinomial").fit(documents, [0, 1] * 50).fix_plan().partial_fit(["word1"], [1])
    is_derived = []
    for _ in range(10):
        model.predict(["word2"])
        is_derived.append("scorer" in vars(model._model))
    assert (is_derived[0], is_derived[-1]) == (False, True)


@cases(updates)
@pytest.mark.parametrize("rows", [1, 150, 151])
@pytest.mark.filterwarnings("ignore:The model has outgrown")
def test_a_saved_model_learns_as_the_one_in_memory_does(case, rows, tmp_path):
    """With its journal it is the same model. Without, it is the same as a pickle."""
    (X, y), later = case.data(), case.data(1, rows)
    model = case.model().fit(X, y)
    for keep_rows, twin in ((False, pickle.loads(pickle.dumps(model))), (True, model)):
        model.save(tmp_path / "model.tb", keep_rows=keep_rows)
        assert_same(tb.load(tmp_path / "model.tb").partial_fit(*later), twin.partial_fit(*later), X)


@cases(updates)
def test_updates_at_the_same_time_all_count(case):
    X, y = case.data()
    model = case.model()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: model.partial_fit(X, y), range(12)))
    assert model.class_count_.sum() == 12 * len(y)


@cases(updates)
def test_shards_that_share_a_plan_merge(case):
    X, y = case.data(rows=300)
    first = case.model().fit(X[:150], y[:150])
    merged = first.fit_shard(X[220:], y[220:]).merge(first).merge(first.fit_shard(X[150:220], y[150:220]))
    assert_same(merged, first.fit_shard(X, y), X)
    assert merged.class_count_.sum() == 300
