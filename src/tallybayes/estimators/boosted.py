"""Boosting over any of the other estimators."""

from functools import partial
from typing import Any, cast

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.estimators.base import Classifier
from tallybayes.estimators.mixed import MixedNB
from tallybayes.estimators.predictor import fitted_attribute
from tallybayes.models.boosting import BaseLearner, Boosted, boost
from tallybayes.models.plan import Plan
from tallybayes.models.settings import check_number
from tallybayes.schema.schema import Schema
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name
from tallybayes.tables.tuning_sample import SampleLimits


class BoostedNB(Classifier):
    """AdaBoost (SAMME) over any other estimator of this package.

    Each round refits the base model, gives it a vote by its weighted error, and raises the weights of the rows that
    it got wrong [1]_. Held-out rows choose the number of rounds, and scale the votes and the first member's scores
    into probabilities. Where boosting does not clearly help, it predicts the base model's labels. A `MixedNB`
    chooses its bins once, and later rounds only count again.

    It needs all rows in memory at once, and has no `partial_fit` or `merge`.

    Parameters
    ----------
    estimator : tallybayes estimator, default=None
        The base model, of which only the parameters are used. None means `MixedNB(numeric="binned")`.
    n_estimators : int, default=50
        The most rounds to try, at least 1.
    class_weight : dict or "balanced", default=None
        A factor for the weight of each class's rows, as {label: factor}; a class left out gets 1. "balanced" gives
        all classes the same total weight.
    n_jobs : int, default=None
        The most threads to use in fitting and predicting. None and -1 mean every usable core, and -2 all but one.

    Attributes
    ----------
    n_estimators_ : int
        The number of rounds kept. With 1, the model is its base model.
    estimator_weights_ : ndarray of shape (n_estimators_,)
        Each member's vote: log((1 - e) / e) + log(n_classes - 1) for its weighted error e, or 1 if it was perfect or
        no better than chance.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    class_count_ : ndarray of shape (n_classes,)
        The training rows of each class, weighted by `sample_weight` and `class_weight`.
    class_log_prior_ : ndarray of shape (n_classes,)
        The log of each class's share of `class_count_`. Each member has a prior of its own.
    columns_ : dict
        Each column's kind. It exists only if the base model has this attribute.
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
    .. [1] Zhu and others (2009). Multi-class AdaBoost. Statistics and Its Interface 2.

    Examples
    --------
    >>> from tallybayes import BoostedNB
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = BoostedNB(n_estimators=10).fit(X, y)
    >>> model.n_estimators_ <= 10
    True
    >>> model.predict(X[:2]).tolist()
    [0, 0]
    """

    _can_stream = False

    def __init__(
        self, estimator: Any = None, *, n_estimators: int = 50, class_weight: Any = None, n_jobs: int | None = None
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def _base_model(self) -> Classifier:
        """Return the base model, which is `estimator` or else the default."""
        if self.estimator is not None and not isinstance(self.estimator, Classifier):
            raise ValueError(f"estimator must be a tallybayes estimator, not {self.estimator!r}.")
        return MixedNB(numeric="binned") if self.estimator is None else self.estimator

    @property
    def _takes_documents(self) -> bool:  # type: ignore[override]
        return self._base_model()._takes_documents

    def _schema(self, data: Labelled) -> Schema:
        return self._base_model()._schema(data)

    def _sample_limits(self, n_columns: int) -> SampleLimits | None:
        """Return limits that admit every row, or None for one round of a base model that does no tuning."""
        is_tuned = self.n_estimators != 1 or self._base_model()._sample_limits(n_columns) is not None
        return SampleLimits(rows=2**62, scores=2**62) if is_tuned else None

    @property
    def _holdout_columns(self) -> list[Name]:
        return self._base_model()._holdout_columns

    def _plan(self, data: Labelled, schema: Schema) -> Plan:
        base, max_rounds = self._base_model(), check_number("n_estimators", self.n_estimators, low=1, whole=True)
        settings = base._settings(schema)
        settings.check_classes(data.classes)
        if self.class_weight is not None:
            factors = self._settings(schema).class_factors(data.classes, np.bincount(data.labels, data.weights))
            data = data.with_weights(np.maximum(data.weights * factors[data.labels], 1e-100))
        keeps_plan = base._has_fixed_plan or isinstance(base, MixedNB)  # new bins in each round gain nothing
        return boost(data, BaseLearner(partial(base._plan, schema=schema), settings, keeps_plan), max_rounds)

    @fitted_attribute
    def estimator_weights_(self) -> Array:
        return np.array([member.weight for member in cast(Boosted, self._model.plan).members if member.weight])

    @fitted_attribute
    def n_estimators_(self) -> int:
        return len(self.estimator_weights_)
