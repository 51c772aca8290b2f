"""Categorical naive Bayes."""

from dataclasses import replace
from typing import Any

import numpy as np

from tallybayes.base.arrays import Array, log_shares
from tallybayes.encoding.features import Categories
from tallybayes.estimators.classic.base import Discrete, check_per_column
from tallybayes.estimators.predictor import fitted_attribute
from tallybayes.models.likelihoods.categorical import Ordinal, are_codes
from tallybayes.models.plan import Naive, Plan
from tallybayes.models.settings import Settings, check_number
from tallybayes.schema.schema import Schema
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.counts import Counts


class CategoricalNB(Discrete[Ordinal, Counts]):
    """Naive Bayes for categories, given as codes, strings or any other values.

    Each class has a table of frequencies for each column:

        P(level | c) = (rows of c with the level + alpha) / (rows of c that observe the column + alpha * n_levels)

    No encoder is needed. A missing value, or a level that no training row had, gives no evidence.

    Parameters
    ----------
    alpha : float, default=1.0
        The pseudo-count added to every count. 1 is Laplace smoothing, and 0 is none.
    force_alpha : bool, default=True
        If false, an `alpha` below 1e-10 is raised to that, with a warning.
    fit_prior : bool, default=True
        Whether the prior is each class's share of the training rows. If false, it is uniform.
    class_prior : array-like of shape (n_classes,), default=None
        A fixed prior, in the order of `classes_`. It overrides `fit_prior`.
    min_categories : int or array-like of shape (n_features,), default=None
        Smooth over at least this many levels: one number for all columns, or one for each. With None, the training
        data decides.
    class_weight : dict or "balanced", default=None
        A factor for the weight of each class's rows, as {label: factor}; a class left out gets 1. "balanced" gives
        all classes the same total weight.
    n_jobs : int, default=None
        The most threads to use in fitting and predicting. None and -1 mean every usable core, and -2 all but one.

    Attributes
    ----------
    categories_ : list of n_features ndarrays of shape (n_levels,)
        Each column's levels: every code from 0 up for non-negative whole numbers, or else the sorted values seen.
    category_count_ : list of n_features ndarrays of shape (n_classes, n_categories)
        The weighted rows of each class with each level. Levels that only `min_categories` adds come last.
    feature_log_prob_ : list of n_features ndarrays of shape (n_classes, n_categories)
        The smoothed log P(level | class).
    n_categories_ : ndarray of shape (n_features,)
        How many levels each column is smoothed over.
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
    AODE : The average of all SPODEs, with no search.

    References
    ----------
    .. [1] "Naive Bayes" in docs/models.md, which gives the formula of each likelihood.

    Examples
    --------
    >>> from tallybayes import CategoricalNB
    >>> model = CategoricalNB().fit([["red"], ["green"]], ["stop", "go"])
    >>> model.categories_[0].tolist()
    ['green', 'red']
    >>> model.predict([["red"]]).tolist()
    ['stop']
    """

    _keeps_sparse = _alpha_by_column = False

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.min_categories = min_categories
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def _plan(self, data: Labelled, schema: Schema) -> Plan:
        return Naive((Ordinal(tuple(map(Categories, schema.used))),))

    def _settings(self, schema: Schema) -> Settings:
        given = 1 if self.min_categories is None else self.min_categories
        if np.isscalar(given):
            minimum = np.array(float(check_number("min_categories", given, low=1, whole=True)))
        elif ((minimum := check_per_column("min_categories", given, schema)) % 1).any():
            raise ValueError("min_categories must be whole numbers.")
        return replace(super()._settings(schema), min_categories=minimum)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    @fitted_attribute
    def n_categories_(self) -> Array:
        n_seen = self._tally.layout.sizes - 1  # without code 0, which means missing
        n_levels = self._likelihood.n_levels(self._tally, n_seen, self._model.settings)
        return self._in_given_order(n_levels.astype(np.int64))

    def _tables(self) -> list[tuple[Any, Array, int]]:
        """List each column's levels, their counts by class, and how many levels it is smoothed over."""
        tally, sizes = self._tally, self.n_categories_
        order = self._in_given_order(np.arange(self.n_features_in_))
        return [(tally.levels[j], tally.table(j)[1:].T, size) for j, size in zip(order, sizes, strict=True)]

    @fitted_attribute
    def categories_(self) -> list[Array]:
        return [np.arange(size) if are_codes(levels) else np.array(levels) for levels, _, size in self._tables()]

    @fitted_attribute
    def category_count_(self) -> list[Array]:
        tables = []
        for levels, counts, size in self._tables():
            tables.append(np.zeros((len(counts), size)))
            tables[-1][:, np.array(levels, int) if are_codes(levels) else np.arange(len(levels))] = counts
        return tables

    @fitted_attribute
    def feature_log_prob_(self) -> list[Array]:
        smoothed = [counts + self._model.settings.alpha for counts in self.category_count_]
        return [log_shares(table, table.sum(axis=1, keepdims=True), table.shape[1]) for table in smoothed]
