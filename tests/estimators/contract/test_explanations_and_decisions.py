"""Every estimator's explanations, drift and decisions agree with its counts and probabilities."""

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import tallybayes as tb
from tests.support.checks import explained_probabilities
from tests.support.contract import cases, takes_numbers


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
