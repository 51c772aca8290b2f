"""Decay lets old rows fade, and always leaves a model that can predict."""

import numpy as np
import pytest
from sklearn.metrics import log_loss

import tallybayes as tb
from tests.support.cases import TABLE
from tests.support.model_files import without_rows

pytestmark = pytest.mark.filterwarnings("ignore:The model has outgrown")


def test_decay_follows_a_rule_that_changes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    y = np.where(np.arange(3000) < 1500, X[:, 0], X[:, 1]) + 0.3 * rng.normal(size=3000) > 0
    fading, keeping = tb.AutoNB().fit(X[:100], y[:100]), tb.AutoNB().fit(X[:2800], y[:2800])
    for start in range(100, 2800, 100):
        fading.decay(0.6).partial_fit(X[start : start + 100], y[start : start + 100])
    assert (
        log_loss(y[2800:], fading.predict_proba(X[2800:])) < 0.35 < log_loss(y[2800:], keeping.predict_proba(X[2800:]))
    )
    assert fading._model.plan_rows <= 700
    assert fading.n_features_in_ == len(fading.columns_) == 3


def test_a_decayed_vocabulary_stops_growing():
    model, sizes = tb.TextNB("multinomial").fit(["a", "b"], [0, 1]), []
    for day in range(40):
        model.decay(0.5).partial_fit([f"a x{day}", f"b y{day}"], [0, 1])
        sizes.append(len(model.vocabulary_))
    assert sizes[-1] == sizes[15] == 22


@pytest.mark.parametrize("factor", [0, -1, 1.5, np.nan, "half", None])
def test_a_wrong_factor_is_refused(factor):
    with pytest.raises(ValueError, match="factor"):
        tb.GaussianNB().fit([[0], [1]], [0, 1]).decay(factor)


def test_decay_never_leaves_a_model_that_cannot_predict():
    X, y = TABLE.data()
    model = tb.AutoNB().fit(X, y).decay(1e-60)
    with pytest.raises(ValueError, match="nothing would be left"):
        model.decay(1e-60)
    assert np.isfinite(model.predict_proba(X)).all()


def test_after_a_decay_a_row_goes_at_the_weight_that_it_has_or_not_at_all():
    X, y = TABLE.data()
    model = tb.MixedNB().fit(X, y).decay(0.5)
    with pytest.raises(ValueError, match=r"has decayed.*sample_weight="):
        without_rows(model).unlearn(X[:2], y[:2])
    assert without_rows(model).unlearn(X[:2], y[:2], [0.5, 0.5]).class_count_.sum() == 74
    assert model.unlearn(X[:2], y[:2]).class_count_.sum() == 74
