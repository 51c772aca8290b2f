"""The interval for the Bayes error holds the true one."""

import numpy as np
import pytest
from scipy.stats import norm

import tallybayes as tb


def test_the_bayes_error_of_two_gaussians():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 20_000)
    interval = tb.bayes_error(np.c_[rng.normal(2 * y) / 1e4, rng.normal(0, 1e6, len(y))], y)
    assert interval.lower - 0.01 < norm.cdf(-1) < interval.upper + 0.01
    assert interval.upper - interval.lower < 0.08


@pytest.mark.parametrize(("n_classes", "noise"), [(2, 0), (2, 0.2), (4, 0.3)])
def test_the_bayes_error_of_a_mixed_table_with_label_noise(n_classes, noise):
    rng = np.random.default_rng(0)
    shift, x = rng.integers(0, n_classes, 4000), rng.normal(size=4000)
    y = np.where(rng.random(4000) < noise, rng.integers(0, n_classes, 4000), (shift + (x > 0)) % n_classes)
    interval = tb.bayes_error({"shift": shift.astype(str), "x": x, "label": y}, "label")
    assert interval.lower - 0.015 < noise * (1 - 1 / n_classes) < interval.upper + 0.015
    assert interval.upper - interval.lower < 0.08
