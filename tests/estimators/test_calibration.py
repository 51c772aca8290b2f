"""Calibration mends probabilities, and leaves the first model as it was."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tallybayes as tb


def test_calibration_undoes_repeated_columns_and_a_shifted_prior():
    rng = np.random.default_rng(0)
    y, new_y = np.arange(20_000) % 2, 1 * (rng.random(20_000) < 0.1)
    X, new_X = (np.tile(rng.normal(labels)[:, None], 5) for labels in (y, new_y))
    model = tb.GaussianNB().fit(X, y)
    calibrated, x = model.calibrate(new_X, new_y), np.array([0, 1, 2.0])
    assert_allclose(calibrated.predict_proba(np.tile(x[:, None], 5))[:, 1], 1 / (1 + 9 * np.exp(0.5 - x)), atol=0.02)
    assert model.predict_proba([[2] * 5])[0, 1] > 0.99
    with pytest.raises(ValueError, match="differ in calibration"):
        model.merge(calibrated)
    with pytest.raises(ValueError, match="label 7 is not a class"):
        model.calibrate(X[:1], [7])
