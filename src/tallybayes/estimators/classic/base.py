"""The base classes of the classic estimators."""

from dataclasses import replace
from typing import Any, ClassVar, cast

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.estimators.predictor import fitted_attribute, read_only
from tallybayes.estimators.updatable import Updatable
from tallybayes.models.likelihoods.summed import Multinomial, Summed
from tallybayes.models.plan import Likelihood
from tallybayes.models.settings import Settings, check_flag, check_number, check_numbers, floor_alpha
from tallybayes.schema.schema import Schema
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import compact
from tallybayes.tallies.sums import Sums
from tallybayes.tallies.tallies import Tally


class Classic[L: Likelihood, T: Tally](Updatable):
    """An estimator with one likelihood, of type L, for all columns, and one tally, of type T.

    The plan sorts named columns, so their order changes nothing.
    """

    _keeps_sparse: ClassVar[bool] = True
    _has_fixed_plan = True

    def _schema(self, data: Labelled) -> Schema:
        columns = data.table.columns
        used = columns if isinstance(columns, range) else compact(sorted(columns))
        types = data.table.find_types(columns)
        return Schema(columns, used, types, self._keeps_sparse, zones=data.table.find_zones(types))

    @property
    def _likelihood(self) -> L:
        return cast(L, self._model.plan.list_likelihoods()[0])

    @property
    def _tally(self) -> T:
        return self._model.weighted_tallies.parts[0]

    def _in_given_order(self, by_column: Array) -> Array:
        """Put the last axis back into the order of the user's columns."""
        schema = self._model.schema
        return by_column[..., np.argsort(_sorted_positions(schema))] if schema.is_named else by_column


def _sorted_positions(schema: Schema) -> list[int]:
    """Return the positions of the user's columns, in the order of their names."""
    return sorted(range(len(schema.columns)), key=schema.columns.__getitem__)


def check_per_column(name: str, values: Any, schema: Schema) -> Array:
    """Check a parameter that has one number for each of the user's columns, and return it in the plan's order."""
    array = check_numbers(name, values)
    if len(array) != len(schema.columns):
        raise ValueError(f"{name} has {len(array)} entries, but X has {len(schema.columns)} columns.")
    return array[_sorted_positions(schema)] if schema.is_named else array


class Discrete[L: Likelihood, T: Tally](Classic[L, T]):
    """A classic model with additive smoothing."""

    _alpha_by_column: ClassVar[bool] = True  # whether alpha may hold a number for each column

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
            alpha = check_per_column("alpha", self.alpha, schema)
        else:
            alpha = check_number("alpha", self.alpha)
        settings = super()._settings(schema).with_prior(self.fit_prior, self.class_prior)
        return replace(settings, alpha=alpha if check_flag("force_alpha", self.force_alpha) else floor_alpha(alpha))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags


class SummingClassifier[L: Summed](Discrete[L, Sums]):
    """A discrete model that tallies column sums."""

    @fitted_attribute
    def feature_count_(self) -> Array:
        return read_only(self._in_given_order(self._tally.totals))


class CountClassifier(SummingClassifier[Multinomial]):
    """A model of counts, which are never negative."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    @fitted_attribute
    def feature_log_prob_(self) -> Array:
        return self._in_given_order(self._likelihood.weights(self._tally, self._model.settings))
