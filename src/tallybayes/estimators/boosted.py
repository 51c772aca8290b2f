"""Boosting over any of the other estimators."""

from typing import Any

import numpy as np

from tallybayes.arrays import Array
from tallybayes.estimators.base import Classifier
from tallybayes.estimators.mixed import MixedNB
from tallybayes.models.boosting import boost
from tallybayes.models.plan import Plan
from tallybayes.models.settings import check_number
from tallybayes.schema.schema import Schema
from tallybayes.tables.labelled import Labelled


class BoostedNB(Classifier):
    """AdaBoost (SAMME). It stops on held-out rows, and predicts as its base model where boosting does not help.

    Parameters
    ----------
    estimator : a tallybayes estimator, optional
        By default, `MixedNB(numeric="binned")`.
    n_estimators : int, default 50
        The most rounds to try.
    class_weight : dict by label or "balanced", optional
    n_jobs : int, optional

    Attributes
    ----------
    n_estimators_ : int
    estimator_weights_ : array of shape (n_estimators_,)
    """

    _streams = False

    def __init__(
        self, estimator: Any = None, *, n_estimators: int = 50, class_weight: Any = None, n_jobs: int | None = None
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def _base(self) -> Classifier:
        if self.estimator is not None and not isinstance(self.estimator, Classifier):
            raise ValueError(f"estimator must be a tallybayes estimator, not {self.estimator!r}.")
        return MixedNB(numeric="binned") if self.estimator is None else self.estimator

    @property
    def _takes_documents(self) -> bool:
        return self._base()._takes_documents

    def _schema(self, data: Labelled) -> Schema:
        return self._base()._schema(data)

    def _plan(self, data: Labelled, schema: Schema) -> Plan:
        base, max_rounds = self._base(), check_number("n_estimators", self.n_estimators, low=1, whole=True)
        settings = base._settings(schema)
        settings.check_classes(data.classes)
        if self.class_weight is not None:
            factors = self._settings(schema).class_factors(data.classes, np.bincount(data.labels, data.weights))
            data = data.reweighted(np.maximum(data.weights * factors[data.labels], 1e-100))
        return boost(data, lambda rows: base._plan(rows, schema), settings, max_rounds)

    @property
    def estimator_weights_(self) -> Array:
        return np.array([member.weight for member in self._planned.members if member.weight])

    @property
    def n_estimators_(self) -> int:
        return len(self.estimator_weights_)
