"""The laws that every estimator obeys."""

import copy
import gc
import multiprocessing
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.ensemble import VotingClassifier

import tallybayes as tb
from tests.support.cases import CASES
from tests.support.checks import assert_same, assert_sound, explained_probabilities
from tests.support.model_files import stored_bytes

seeds = st.integers(0, 10_000)


def cases(condition=lambda case: True):
    return pytest.mark.parametrize("case", [case for case in CASES if condition(case)], ids=str)


def updates(case):
    return hasattr(case.model(), "partial_fit")


def takes_numbers(case):
    return not case.data()[0].select_dtypes("number").empty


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
@given(seed=seeds)
def test_weight_0_drops_a_row_and_weight_2_repeats_it(case, seed):
    X, y = case.data(seed)
    weights = np.random.default_rng(seed).integers(0, 2 if case.is_tuned else 3, len(y))
    rows = np.arange(len(y)).repeat(weights)
    assert_same(case.model().fit(X, y, sample_weight=weights), case.model().fit(X.iloc[rows], y[rows]), X)


@cases(lambda case: not case.has_plan and not {"min_count", "max_features"} & set(case.parameters))
@pytest.mark.parametrize("class_weight", [{"bee": 3.0, "cow": 0.5}, "balanced"])
def test_class_weight_is_a_weight_on_each_row(case, class_weight):
    from sklearn.utils.class_weight import compute_sample_weight

    X, y = case.data()
    weighted = case.model().fit(X, y, sample_weight=compute_sample_weight(class_weight, y))
    assert_same(case.model(class_weight=class_weight).fit(X, y), weighted, X)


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


@cases(updates)
def test_updates_at_the_same_time_all_count(case):
    X, y = case.data()
    model = case.model()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: model.partial_fit(X, y), range(12)))
    assert model.class_count_.sum() == 12 * len(y)


@cases()
def test_fitted_attributes_are_derived_once_and_follow_updates(case):
    model = case.model().fit(*case.data())
    names = [name for name in dir(type(model)) if name.endswith("_") and name[0] != "_" and hasattr(model, name)]
    names = [name for name in names if name != "columns_" and not np.isscalar(getattr(model, name))]
    assert [name for name in names if getattr(model, name) is not getattr(model, name)] == []
    assert model.fit(*case.data(rows=50)).class_count_.sum() == 50


@cases(lambda case: case.is_tuned)
@given(seed=seeds, scale=st.sampled_from([1e-7, 1 / 150, 0.3, 100.0, 1e9]))
def test_the_order_of_rows_their_copies_and_the_scale_of_weights_change_nothing(case, seed, scale):
    (X, y), rng = case.data(seed), np.random.default_rng(seed)
    new_X, weights = case.data(seed + 1)[0], rng.lognormal(size=len(y)) if seed % 2 else np.ones(len(y))
    model = case.model().fit(X, y, weights)
    for rows in (rng.permutation(len(y)), rng.permutation(3 * len(y)) % len(y)):
        assert_same(model, case.model().fit(X.iloc[rows], y[rows], weights[rows] * scale), new_X)


@cases()
def test_explanations_add_up_to_the_probabilities(case, tmp_path):
    (X, y), (new_X, new_y) = case.data(), case.data(1)
    case.model().fit(X, y).calibrate(new_X, new_y).save(tmp_path / "m")
    models = [case.model().fit(X, y), tb.load(tmp_path / "m")]
    if "alpha" in case.model().get_params():
        models.append(case.model(alpha=0).fit(X[:9], y[:9]))
    for model in models:
        assert_allclose(explained_probabilities(model, new_X), model.predict_proba(new_X), atol=1e-9)
        assert_allclose(explained_probabilities(model, new_X, "column"), model.predict_proba(new_X), atol=1e-9)
        assert all(model.importances(by=by)["importance"].is_finite().all() for by in ("column", "term"))
        assert model.feature_importances_.sum() == pytest.approx(1)
        assert model.explain(new_X[:0], "column").is_empty()
    assert models[0].explain(new_X[:1], "column")["term"][::3].to_list() == [
        "(intercept)",
        *models[0]._model.schema.used,
    ]
    terms = {name for term in models[0].explain(new_X)["term"].unique() for name in term.split(" × ")}
    assert {name for name in terms if not name.startswith("(")} <= set(X.columns)
    assert ("(remainder)" in terms) == (case.estimator == "AODE" or getattr(models[0], "n_estimators_", 1) > 1)


@cases(lambda case: takes_numbers(case) and "columns" not in case.parameters)
def test_explanations_of_sparse_rows_add_up(case):
    X, y = case.data()
    X = sparse.csr_array(X.select_dtypes("number").round().to_numpy())
    model = case.model().fit(X, y)
    for by in ("term", "column"):
        assert_allclose(explained_probabilities(model, X, by), model.predict_proba(X), atol=1e-9)


@cases()
def test_the_training_rows_show_no_drift(case):
    X, y = case.data(rows=600)
    found = tb.drift(case.model().fit(X, y), X)
    assert found["psi"].fill_null(0).max() < 0.01
    assert found["unseen"].fill_null(0).max() < 0.01
    assert_allclose(found["missing"], X[found["column"]].isna().mean())
    assert (found["missing"] - found["training_missing"]).fill_null(0).abs().max() < 1e-9


@cases()
def test_with_0_1_loss_the_decision_is_the_prediction(case):
    X, y = case.data()
    model = case.model().fit(X, y)
    labels = model.classes_[::-1]
    assert_array_equal(
        model.decide(X, {true: {each: float(true != each) for each in labels} for true in labels}), model.predict(X)
    )


@cases(updates)
def test_shards_that_share_a_plan_merge(case):
    X, y = case.data(rows=300)
    first = case.model().fit(X[:150], y[:150])
    merged = first.fit_shard(X[220:], y[220:]).merge(first).merge(first.fit_shard(X[150:220], y[150:220]))
    assert_same(merged, first.fit_shard(X, y), X)
    assert merged.class_count_.sum() == 300


@pytest.mark.parametrize("name", [name for name in tb.ESTIMATORS if name != "TextNB"])
def test_a_class_of_weight_zero_keeps_its_place_in_an_ensemble(name):
    X, y = load_iris(return_X_y=True)
    voting = VotingClassifier([("only", getattr(tb, name)())], voting="soft").fit(X, y, sample_weight=1.0 * (y > 0))
    alone = getattr(tb, name)().fit(X[y > 0], y[y > 0])
    assert voting.estimators_[0].classes_.tolist() == [0, 1, 2]
    assert_allclose(voting.predict_proba(X)[:, 0], 0, atol=1e-100)
    assert (voting.predict(X[y > 0]) == alone.predict(X[y > 0])).mean() > 0.95
