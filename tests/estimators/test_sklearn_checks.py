"""The estimators pass scikit-learn's own checks, and work inside its tools."""

import numpy as np
import pytest
import sklearn
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import tallybayes as tb


def expected_failures(estimator):
    if isinstance(estimator, tb.MultinomialNB | tb.ComplementNB):
        return {"check_class_weight_classifiers": "it passes negative counts, and bad input must raise"}
    return {}


@parametrize_with_checks(
    [getattr(tb, name)() for name in tb.ESTIMATORS if name != "TextNB"], expected_failed_checks=expected_failures
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline_equals_scikit_learns():
    from sklearn.naive_bayes import MultinomialNB

    X, y = load_wine(return_X_y=True)
    grid = {"multinomialnb__alpha": [0.01, 1, 100]}
    ours, theirs = (
        GridSearchCV(make_pipeline(MinMaxScaler(clip=True), model), grid, scoring="neg_log_loss").fit(X, y)
        for model in (tb.MultinomialNB(), MultinomialNB())
    )
    assert ours.cv_results_["mean_test_score"] == pytest.approx(theirs.cv_results_["mean_test_score"])


def test_sample_weight_is_routed():
    X, y = load_wine(return_X_y=True)
    weights = np.linspace(1, 3, len(y))
    with sklearn.config_context(enable_metadata_routing=True):
        model = tb.GaussianNB().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        folds = KFold(2, shuffle=True, random_state=0)
        result = cross_validate(model, X, y, cv=folds, params={"sample_weight": weights}, return_estimator=True)
    train = next(folds.split(X))[0]
    assert result["estimator"][0].class_count_.sum() == pytest.approx(weights[train].sum())
