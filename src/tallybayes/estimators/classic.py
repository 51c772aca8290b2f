"""The five classic models, with scikit-learn's parameters and fitted attributes."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from tallybayes.arithmetic import log_shares
from tallybayes.arrays import Array
from tallybayes.encoding.features import Categories
from tallybayes.estimators.base import Updatable
from tallybayes.models.likelihoods.bernoulli import Bernoulli
from tallybayes.models.likelihoods.categorical import Ordinal, are_codes
from tallybayes.models.likelihoods.complement import Complement
from tallybayes.models.likelihoods.gaussian import Gaussian, estimate
from tallybayes.models.likelihoods.multinomial import Multinomial
from tallybayes.models.naive import Naive
from tallybayes.models.plan import Plan
from tallybayes.models.settings import (
    Settings,
    check_flag,
    check_number,
    check_numbers,
    check_prior,
    floor_alpha,
)
from tallybayes.schema.schema import Schema, types_of, zones_of
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import compact


class _Classic(Updatable):
    """One likelihood for all columns. The plan sorts named columns, so their order changes nothing."""

    _keeps_sparse: ClassVar[bool] = True
    _has_fixed_plan = True

    def _schema(self, data: Labelled) -> Schema:
        columns = data.table.columns
        used = columns if isinstance(columns, range) else compact(sorted(columns))
        types = types_of(data.table, columns)
        return Schema(columns, used, types, self._keeps_sparse, zones=zones_of(data.table, types))

    @property
    def _likelihood(self) -> Any:
        return self._planned.likelihoods[0]

    @property
    def _tally(self) -> Any:
        return self._model.weighted.parts[0]

    def _as_given(self, by_column: Array) -> Array:
        """Put the last axis back into the order of the user's columns."""
        schema = self._model.schema
        return by_column[..., np.argsort(_sorting(schema))] if schema.is_named else by_column


def _sorting(schema: Schema) -> list[int]:
    return sorted(range(len(schema.columns)), key=schema.columns.__getitem__)


def _per_column(name: str, values: Any, schema: Schema) -> Array:
    """One number for each of the user's columns, in the plan's order."""
    array = check_numbers(name, values)
    if len(array) != len(schema.columns):
        raise ValueError(f"{name} has {len(array)} entries, but X has {len(schema.columns)} columns.")
    return array[_sorting(schema)] if schema.is_named else array


class GaussianNB(_Classic):
    """Naive Bayes for measurements: a normal distribution for each class and column.

    Parameters
    ----------
    priors : array of shape (n_classes,), optional
        Class probabilities. By default they are learned.
    var_smoothing : float, default 1e-3
        No variance falls below this share of its column's mean variance within classes.
    class_weight : dict by label or "balanced", optional
    n_jobs : int, optional
        Threads. By default, all usable cores.

    Attributes
    ----------
    theta_, var_ : arrays of shape (n_classes, n_features)
    epsilon_ : array of shape (n_features,)
        Each column's variance floor.
    class_prior_, class_count_, classes_ : arrays of shape (n_classes,)

    Examples
    --------
    >>> GaussianNB().fit([[1.0], [2.0], [8.0], [9.0]], ["low", "low", "high", "high"]).predict([[7.0]]).tolist()
    ['high']
    """

    def __init__(
        self,
        *,
        priors: Any = None,
        var_smoothing: float = 1e-3,
        class_weight: Any = None,
        n_jobs: int | None = None,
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

    def _estimate(self, index: int) -> Array:
        return self._as_given(estimate(self._tally, self._model.settings.var_smoothing)[index])

    @property
    def theta_(self) -> Array:
        return self._estimate(0)

    @property
    def var_(self) -> Array:
        return self._estimate(1)

    @property
    def epsilon_(self) -> Array:
        return self._estimate(2)

    @property
    def class_prior_(self) -> Array:
        return self._model.settings.prior(self.class_count_)


class _Discrete(_Classic):
    _alpha_by_column: ClassVar[bool] = True

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def _settings(self, schema: Schema) -> Settings:
        if self._alpha_by_column and not np.isscalar(self.alpha):
            alpha = _per_column("alpha", self.alpha, schema)
        else:
            alpha = check_number("alpha", self.alpha)
        return replace(
            super()._settings(schema),
            alpha=alpha if check_flag("force_alpha", self.force_alpha) else floor_alpha(alpha),
            fit_prior=check_flag("fit_prior", self.fit_prior),
            class_prior=check_prior("class_prior", self.class_prior),
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags


class _Summing(_Discrete):
    @property
    def feature_count_(self) -> Array:
        return self._as_given(self._tally.totals)


class _Counted(_Summing):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    @property
    def feature_log_prob_(self) -> Array:
        return self._as_given(self._likelihood.weights(self._tally, self._model.settings))


class MultinomialNB(_Counted):
    """Naive Bayes for counts, such as those of words.

    Parameters
    ----------
    alpha : float or array of shape (n_features,), default 1
        Added to every count.
    force_alpha : bool, default True
        If false, alpha is at least 1e-10.
    fit_prior : bool, default True
        If false, all classes are equally likely beforehand.
    class_prior : array of shape (n_classes,), optional
    class_weight : dict by label or "balanced", optional
    n_jobs : int, optional
        Threads. By default, all usable cores.

    Attributes
    ----------
    feature_count_, feature_log_prob_ : arrays of shape (n_classes, n_features)
    class_count_, class_log_prior_, classes_ : arrays of shape (n_classes,)

    Examples
    --------
    >>> MultinomialNB().fit([[3, 0], [0, 2]], ["a", "b"]).predict([[1, 4]]).tolist()
    ['b']
    """

    def _plan(self, data: Labelled, schema: Schema) -> Plan:
        return Naive((Multinomial(schema.used),))


class ComplementNB(_Counted):
    """Naive Bayes for counts that learns each class from the others, which suits uneven classes.

    It takes the parameters of `MultinomialNB`. There is no prior unless `class_prior` gives one.

    Parameters
    ----------
    norm : bool, default False
        Scale each class's weights to sum to 1.

    Attributes
    ----------
    feature_all_ : array of shape (n_features,)
        The counts of all classes together.
    """

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        norm: bool = False,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.norm = norm
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def _plan(self, data: Labelled, schema: Schema) -> Plan:
        return Naive((Complement(schema.used),), learns_prior=False)

    def _settings(self, schema: Schema) -> Settings:
        return replace(super()._settings(schema), norm=check_flag("norm", self.norm))

    @property
    def feature_all_(self) -> Array:
        return self.feature_count_.sum(axis=0)


class BernoulliNB(_Summing):
    """Naive Bayes for yes-or-no columns, where a no is evidence too.

    It takes the parameters of `MultinomialNB`, and has the same attributes.

    Parameters
    ----------
    binarize : float or None, default 0
        Numbers above this mean yes. With None, X must lie between 0 and 1.
    """

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.binarize = binarize
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def _plan(self, data: Labelled, schema: Schema) -> Plan:
        threshold = None if self.binarize is None else check_number("binarize", self.binarize)
        return Naive((Bernoulli(schema.used, threshold),))

    @property
    def feature_log_prob_(self) -> Array:
        return self._as_given(self._likelihood.weights(self._tally, self.class_count_, self._model.settings)[0])


class CategoricalNB(_Discrete):
    """Naive Bayes for categories, given as codes, strings or any other values.

    It takes the parameters of `MultinomialNB`, with one alpha for all columns.

    Parameters
    ----------
    min_categories : int or array of shape (n_features,), optional
        Smooth each column over at least this many levels.

    Attributes
    ----------
    categories_ : list of arrays
        Each column's levels: every code from 0 up for whole numbers, else the sorted values seen.
    category_count_, feature_log_prob_ : lists of arrays of shape (n_classes, n_categories)
    n_categories_ : array of shape (n_features,)

    Examples
    --------
    >>> CategoricalNB().fit([["red"], ["green"]], ["stop", "go"]).predict([["red"]]).tolist()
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
        elif ((minimum := _per_column("min_categories", given, schema)) % 1).any():
            raise ValueError("min_categories must be whole numbers.")
        return replace(super()._settings(schema), min_categories=minimum)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    @property
    def n_categories_(self) -> Array:
        n_seen = self._tally.layout.sizes - 1
        return self._as_given(self._likelihood.n_levels(self._tally, n_seen, self._model.settings).astype(np.int64))

    def _tables(self) -> list[tuple[Any, Array, int]]:
        """Each column's levels, their counts by class, and how many levels it is smoothed over."""
        tally = self._tally
        order = self._as_given(np.arange(self.n_features_in_))
        return [
            (tally.levels[j], tally.table(j)[1:].T, size) for j, size in zip(order, self.n_categories_, strict=True)
        ]

    @property
    def categories_(self) -> list[Array]:
        return [np.arange(size) if are_codes(levels) else np.array(levels) for levels, _, size in self._tables()]

    @property
    def category_count_(self) -> list[Array]:
        tables = []
        for levels, counts, size in self._tables():
            tables.append(np.zeros((len(counts), size)))
            tables[-1][:, np.array(levels, int) if are_codes(levels) else np.arange(len(levels))] = counts
        return tables

    @property
    def feature_log_prob_(self) -> list[Array]:
        smoothed = [counts + self._model.settings.alpha for counts in self.category_count_]
        return [log_shares(each, each.sum(axis=1, keepdims=True), each.shape[1]) for each in smoothed]
