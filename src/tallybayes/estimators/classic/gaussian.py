"""Gaussian naive Bayes."""

from dataclasses import replace
from typing import Any

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.estimators.classic.base import Classic
from tallybayes.estimators.predictor import fitted_attribute, read_only
from tallybayes.models.likelihoods.gaussian import Gaussian, Normals, estimate_normals
from tallybayes.models.plan import Naive, Plan
from tallybayes.models.settings import Settings, check_number, check_prior
from tallybayes.schema.schema import Schema
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.sums import Moments


class GaussianNB(Classic[Gaussian, Moments]):
    """Naive Bayes for measurements, with a normal distribution for each class and column.

    Missing values are skipped, and a column that never varies gives no evidence. The variance floor is set column by
    column, so a column's unit does not matter.

    Parameters
    ----------
    priors : array-like of shape (n_classes,), default=None
        A fixed prior that sums to 1, in the order of `classes_`. With None, it is each class's share of the training
        rows.
    var_smoothing : float, default=1e-3
        No variance falls below this share of its column's mean variance within classes.
    class_weight : dict or "balanced", default=None
        A factor for the weight of each class's rows, as {label: factor}; a class left out gets 1. "balanced" gives
        all classes the same total weight.
    n_jobs : int, default=None
        The most threads to use in fitting and predicting. None and -1 mean every usable core, and -2 all but one.

    Attributes
    ----------
    theta_ : ndarray of shape (n_classes, n_features)
        Each column's mean within each class.
    var_ : ndarray of shape (n_classes, n_features)
        Each column's variance within each class, raised to `epsilon_` where it is less.
    epsilon_ : ndarray of shape (n_features,)
        Each column's variance floor.
    class_prior_ : ndarray of shape (n_classes,)
        Each class's prior probability.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    class_count_ : ndarray of shape (n_classes,)
        The training rows of each class, weighted by `sample_weight` and `class_weight`.
    class_log_prior_ : ndarray of shape (n_classes,)
        The log of each class's prior probability.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the evidence. They add up to 1.
    n_features_in_ : int
        The number of columns in the training data, without the target.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if they had names.

    See Also
    --------
    MixedNB : Naive Bayes with a likelihood for each column of a raw table.
    AutoNB : Finds interactions and weights by itself.

    References
    ----------
    .. [1] "Naive Bayes" in docs/models.md, which gives the formula of each likelihood.

    Examples
    --------
    >>> from tallybayes import GaussianNB
    >>> model = GaussianNB().fit([[1.0], [2.0], [8.0], [9.0]], ["low", "low", "high", "high"])
    >>> model.theta_.tolist()
    [[8.5], [1.5]]
    >>> model.predict([[7.0]]).tolist()
    ['high']
    """

    def __init__(
        self, *, priors: Any = None, var_smoothing: float = 1e-3, class_weight: Any = None, n_jobs: int | None = None
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def _plan(self, data: Labelled, schema: Schema) -> Plan:
        return Naive((Gaussian(schema.used),))

    def _settings(self, schema: Schema) -> Settings:
        priors = check_prior("priors", self.priors)
        if priors is not None and not np.isclose(priors.sum(), 1):
            raise ValueError(f"The sum of the priors should be 1, not {priors.sum()}.")
        var_smoothing = check_number("var_smoothing", self.var_smoothing)
        return replace(super()._settings(schema), class_prior=priors, var_smoothing=var_smoothing)

    def _normals(self) -> Normals:
        return estimate_normals(self._tally, self._model.settings.var_smoothing)

    @fitted_attribute
    def theta_(self) -> Array:
        return self._in_given_order(self._normals().means)

    @fitted_attribute
    def var_(self) -> Array:
        return self._in_given_order(self._normals().variances)

    @fitted_attribute
    def epsilon_(self) -> Array:
        return self._in_given_order(self._normals().floors)

    @fitted_attribute
    def class_prior_(self) -> Array:
        return read_only(self._model.settings.prior(self.class_count_))
