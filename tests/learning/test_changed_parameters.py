"""A parameter that changes between batches is honoured or refused, and never ignored."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tallybayes as tb
from tests.support.cases import CASES
from tests.support.datasets import region

BY_NAME = {str(case): case for case in CASES}


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("ComplementNB", {"norm": True}),
        ("TextNB-complement", {"norm": False}),
        ("CategoricalNB", {"min_categories": 9}),
        ("AODE", {"min_count": 60, "weighted": True}),
        ("MultinomialNB", {"alpha": 0.1, "fit_prior": False}),
    ],
)
def test_what_acts_after_tallying_is_honoured(name, change):
    case = BY_NAME[name]
    X, y = case.data()
    expected = case.model(**change).fit(X, y).partial_fit(X, y).predict_proba(X)
    changed = case.model().fit(X, y).set_params(**change).partial_fit(X, y)
    merged = case.model(**change).fit(X, y).merge(case.model().fit(X, y))
    for model in (changed, merged):
        assert_allclose(model.predict_proba(X), expected, atol=1e-12)
    assert abs(case.model().fit(X, y).partial_fit(X, y).predict_proba(X) - expected).max() > 1e-3


@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [
        ("BernoulliNB", "binarize", 1.5),
        ("MixedNB", "columns", {"size": "ignore"}),
        ("KDB", "k", 1),
        ("CorrelatedNB", "beta", 0.3),
        ("TextNB-multinomial", "ngrams", 3),
        ("TextNB", "alpha", 2.0),
        ("AutoNB", "max_order", 1),
    ],
)
def test_what_shaped_the_plan_is_refused_and_not_saved(name, parameter, value, tmp_path):
    case = BY_NAME[name]
    X, y = case.data()
    model = case.model().fit(X, y).set_params(**{parameter: value})
    for add in (model.partial_fit, model.fit_shard):
        with pytest.raises(ValueError, match=f"{parameter} is now .* call fit"):
            add(X, y)
    model.save(tmp_path / "m")
    assert tb.load(tmp_path / "m").partial_fit(X, y).get_params() == case.model().get_params()
    assert model.fit(X, y).partial_fit(X, y).class_count_.sum() == 2 * len(y)


@pytest.mark.filterwarnings("ignore:The model has outgrown")
def test_bins_may_be_arrays():
    rows = region("city", 200, "x", 0)
    model = tb.ScorecardNB(bins={"x": np.array([-1.0, 0, 1])}).fit(rows[:100], "y")
    assert model.partial_fit(rows[100:], "y").class_count_.sum() == 200
    with pytest.raises(ValueError, match="bins is now"):
        model.set_params(bins={"x": np.array([-1.0, 0, 2])}).partial_fit(rows, "y")
