"""What all estimators share: `fit`, the predictions, explanations, `save`, and the common fitted attributes."""

import copy
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sized
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import column_or_1d

from tallybayes.arrays import Array
from tallybayes.estimators.attributes import fitted_attribute
from tallybayes.fitted import Fitted
from tallybayes.models.batches import tally_source
from tallybayes.models.plan import Plan
from tallybayes.models.settings import Settings, check_choice, check_class_weight
from tallybayes.models.tuning_rows import schema_without_copies, tuning_rows
from tallybayes.persistence.archive import write_model
from tallybayes.persistence.codec import function_name
from tallybayes.persistence.recipe import Recipe
from tallybayes.schema.formats import CellFormat
from tallybayes.schema.kinds import Ignored
from tallybayes.schema.labels import in_type_of
from tallybayes.schema.schema import Schema
from tallybayes.scoring import outputs
from tallybayes.sources.memory import InMemory
from tallybayes.sources.pairing import paired
from tallybayes.sources.partitions import map_rows
from tallybayes.sources.source import Source, file_formats, labelled_source
from tallybayes.stored import first_difference
from tallybayes.tables.labelled import (
    Labelled,
    check_weights,
    column_name,
    encode_labels,
    split_target,
    split_weights,
)
from tallybayes.tables.libraries import is_dask, native, unwrapped
from tallybayes.tables.row_order import check_row_order
from tallybayes.tables.table import Name
from tallybayes.tables.tuning_sample import SampleLimits
from tallybayes.tallies.tallies import Tallies, check_same_type, join_classes
from tallybayes.threads import lock_of

if TYPE_CHECKING:
    import polars as pl

_ADJUSTABLE = frozenset(
    [
        "alpha",
        "class_prior",
        "class_weight",
        "fit_prior",
        "force_alpha",
        "max_features",
        "min_categories",
        "min_count",
        "n_jobs",
        "norm",
        "priors",
        "var_smoothing",
        "weighted",
    ]
)


class Classifier(ClassifierMixin, BaseEstimator, ABC):
    """An estimator says how to plan; the fitted state is one value, replaced only when a call succeeds."""

    n_jobs: int | None
    class_weight: Any
    _fitted: Fitted
    _fitted_recipe: Recipe  # the parameters as they were when the plan was made
    _takes_documents: Any = False
    _has_fixed_plan: Any = False  # one that is the same whatever the rows
    _streams: ClassVar[bool] = True  # or else it needs all the rows at once

    @abstractmethod
    def _schema(self, data: Labelled) -> Schema: ...

    @abstractmethod
    def _plan(self, data: Labelled, schema: Schema) -> Plan: ...

    def _sample_limits(self, n_columns: int) -> SampleLimits | None:
        """For a model that tunes itself, which then plans on independent rows of weight about 1."""
        return None

    @property
    def _holdout_columns(self) -> list[Name]:
        """Those that say which rows belong together, and which come later."""
        return []

    def _settings(self, schema: Schema) -> Settings:
        return Settings(class_weight=check_class_weight(self.class_weight))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from scratch.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            An array, a sparse matrix, any library's frame, a dict of columns or a list of dicts; for a model of text,
            also a sequence of strings. A polars LazyFrame is streamed, and Dask rows stay on their workers.
        y : array-like of shape (n_rows,) or str
            The labels, or the name of their column in X.
        sample_weight : array-like of shape (n_rows,) or str, default=None
            Each row's weight, or the name of their column in X. Weight 0 drops a row, and weight 2 repeats it.

        Returns
        -------
        self : estimator
            The fitted model. If the call fails, the model stays as it was.
        """
        source = self._source(X, y, sample_weight)
        return self._start_with(self._fitted_on(source, y, sample_weight), source)

    def _source(self, X: Any, y: Any, sample_weight: Any) -> Source:
        if self.n_jobs is not None and not (isinstance(self.n_jobs, int | np.integer) and self.n_jobs):
            raise ValueError(f"n_jobs must be None or a whole number other than 0, not {self.n_jobs!r}.")
        return labelled_source(X, flat_labels(y), sample_weight, self.n_jobs, takes_documents=self._takes_documents)

    def _fitted_on(self, source: Source, y: Any, sample_weight: Any, classes: Array | None = None) -> Fitted:
        """Plan, and then tally every batch. `classes` may have no rows yet."""
        formats = file_formats(source)
        source = source if self._streams else InMemory(source.collected())
        schema, plan, source = self._first_plan(source, formats, column_name(y), column_name(sample_weight))
        schema, tallies = tally_source(source, schema, plan, self.n_jobs)
        return Fitted(schema, plan, self._settings(schema), with_room_for(classes, tallies))

    def _start_with(self, fitted: Fitted, source: Source) -> Self:
        if isinstance(self.class_weight, Mapping):
            _check_weighted_labels(self.class_weight, fitted.tallies.classes)
        with lock_of(self):
            self._hold_first(fitted, source)
        return self

    def _hold_first(self, fitted: Fitted, source: Source) -> None:
        self._fitted, self._fitted_recipe = fitted, self._recipe()

    def _first_plan(
        self, source: Source, formats: Mapping[Name, CellFormat], target: str | None, weight: str | None
    ) -> tuple[Schema, Plan, Source]:
        """Last comes where to tally from: what planning has read need not be read again."""
        data = source.for_planning(needs_rows=not self._has_fixed_plan or self._takes_documents)
        limits, unit = self._sample_limits(len(data.table.columns)), 1.0
        if limits is None and not self._has_fixed_plan and data.given_weights is not None:
            unit = min(float(data.planning_sample.weights.mean()), 1.0)  # lighter weights are shares, and not counts
        if limits is None:
            schema = self._schema(data if unit == 1 else data.in_units(unit))
        else:
            schema = schema_without_copies(data, self._schema)
        schema = replace(schema, target=target, weight=weight)
        schema = schema.with_formats(data.table.reading.formats or schema.fitting(formats))
        self._settings(schema)  # refuses a wrong parameter before the long work
        data = data.viewed(schema.align).on_threads(self.n_jobs)
        source = InMemory(data) if data.is_whole else source
        if limits is not None:
            data, unit = tuning_rows(source, data, schema, limits, self._holdout_columns)
            source = InMemory(data) if data.is_whole else source
        plan = self._plan(data if limits is None and unit == 1 else data.in_units(unit), schema)
        return replace(schema, weight_unit=unit), plan, source

    def _is_adjustable(self, parameter: str) -> bool:
        """Whether it acts after tallying, so that a model can go on learning under a new value."""
        return parameter in _ADJUSTABLE

    def _check_plan_parameters(self) -> None:
        for name, planned in self._fitted_recipe.parameters.items():
            if not self._is_adjustable(name) and first_difference(planned, given := getattr(self, name)):
                raise ValueError(
                    f"{name} is now {given!r}, but the model's plan was made with {planned!r}. "
                    "Set it back to add rows, or call fit to start again."
                )

    @property
    def _model(self) -> Fitted:
        try:
            return self._fitted
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.") from None

    @property
    def _planned(self) -> Any:
        """The plan, whose class only the subclass knows."""
        return self._model.plan

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def predict(self, X: Any) -> Array:
        """The most probable class of each row.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            An array, a sparse matrix, any library's frame, a dict of columns or a list of dicts; for a model of text,
            also a sequence of strings. One row may be a dict. Named columns go by name.

        Returns
        -------
        labels : ndarray of shape (n_rows,)
            For a Dask collection, a lazy one of the same kind.
        """
        return self._model.score(X, outputs.best_class, self.n_jobs)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class for each row.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            An array, a sparse matrix, any library's frame, a dict of columns or a list of dicts; for a model of text,
            also a sequence of strings. One row may be a dict. Named columns go by name.

        Returns
        -------
        probabilities : ndarray of shape (n_rows, n_classes)
            In the order of `classes_`.
        """
        return self._model.score(X, outputs.probabilities, self.n_jobs)

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithms of `predict_proba`, exact where it would round to 0.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            An array, a sparse matrix, any library's frame, a dict of columns or a list of dicts; for a model of text,
            also a sequence of strings. One row may be a dict. Named columns go by name.

        Returns
        -------
        log_probabilities : ndarray of shape (n_rows, n_classes)
            In the order of `classes_`.
        """
        return self._model.score(X, outputs.log_probabilities, self.n_jobs)

    def predict_joint_log_proba(self, X: Any) -> Array:
        """Log scores before normalising: log P(class, row), for a model that is not reweighted.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            An array, a sparse matrix, any library's frame, a dict of columns or a list of dicts; for a model of text,
            also a sequence of strings. One row may be a dict. Named columns go by name.

        Returns
        -------
        scores : ndarray of shape (n_rows, n_classes)
            In the order of `classes_`.
        """
        return self._model.score(X, outputs.joint, self.n_jobs)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. `tallybayes.evaluate` gives many more measures.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            An array, a sparse matrix, any library's frame, a dict of columns or a list of dicts; for a model of text,
            also a sequence of strings. One row may be a dict. Named columns go by name.
        y : array-like of shape (n_rows,) or str
            The labels, or the name of their column in X.
        sample_weight : array-like of shape (n_rows,) or str, default=None
            Each row's weight, or the name of their column in X. Weight 0 drops a row, and weight 2 repeats it.

        Returns
        -------
        accuracy : float
            The weighted share of rows whose class is predicted.
        """
        X, y, sample_weight = paired(X, flat_labels(y), sample_weight)
        table, column = split_target(self._model.raw_table(X), y)
        table, sample_weight = split_weights(table, sample_weight)
        classes, labels = encode_labels(column)
        if len(labels) != table.n_rows:
            raise ValueError(f"X has {table.n_rows} rows, but y has {len(labels)} labels.")
        classes = self._model.as_classes(classes)
        check_same_type(self.classes_, classes)
        weights = None if sample_weight is None else check_weights(sample_weight, len(labels))
        return float(np.average(self.predict(table) == classes[labels], weights=weights))

    def expected_cost(self, X: Any, costs: Mapping[Any, Mapping[Any, float]]) -> "pl.DataFrame":
        """What each action would cost on average, given each row's probabilities.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            An array, a sparse matrix, any library's frame, a dict of columns or a list of dicts; for a model of text,
            also a sequence of strings. One row may be a dict. Named columns go by name.
        costs : dict
            {true_class: {action: cost}}, with every action for every class. An action need not be a class.

        Returns
        -------
        costs : polars.DataFrame of shape (n_rows, n_actions)
            For a Dask collection, a lazy one of the same kind.
        """
        import polars as pl

        actions, matrix = self._model.costs(costs)
        if is_dask(X := unwrapped(X)):
            return map_rows(partial(_expected_costs, self._model, matrix), X, actions, gives_labels=False)
        return pl.DataFrame(self.predict_proba(X) @ matrix, [str(action) for action in actions.tolist()], orient="row")

    def decide(self, X: Any, costs: Mapping[Any, Mapping[Any, float]]) -> Array:
        """Each row's action of least expected cost.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            An array, a sparse matrix, any library's frame, a dict of columns or a list of dicts; for a model of text,
            also a sequence of strings. One row may be a dict. Named columns go by name.
        costs : dict
            {true_class: {action: cost}}, with every action for every class. An action need not be a class.

        Returns
        -------
        actions : ndarray of shape (n_rows,)
            For a Dask collection, a lazy one of the same kind.
        """
        prices = self._model.costs(costs)
        if is_dask(X := unwrapped(X)):
            return map_rows(partial(copy.copy(self).decide, costs=costs), X, prices.actions, gives_labels=True)
        return prices.actions[prices.choose(self.predict_proba(X))]

    def calibrate(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a temperature and class offsets to rows that the model has not seen.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            An array, a sparse matrix, any library's frame, a dict of columns or a list of dicts; for a model of text,
            also a sequence of strings. One row may be a dict. Named columns go by name.
        y : array-like of shape (n_rows,) or str
            The labels, or the name of their column in X.
        sample_weight : array-like of shape (n_rows,) or str, default=None
            Each row's weight, or the name of their column in X. Weight 0 drops a row, and weight 2 repeats it.

        Returns
        -------
        model : estimator
            A new model with honest probabilities. This one stays as it is.
        """
        X, y, sample_weight = paired(X, flat_labels(y), sample_weight)
        data = Labelled.of(self._model.raw_table(X), y, sample_weight, self.n_jobs)
        return self._holding(self._model.calibrated(data))

    def explain(self, X: Any, by: str = "term", positive: Any = None) -> "pl.DataFrame":
        """Split each row's scores into terms, or by column. The softmax of their sums by class is its `predict_proba`.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            An array, a sparse matrix, any library's frame, a dict of columns or a list of dicts; for a model of text,
            also a sequence of strings. One row may be a dict. Named columns go by name.
        by : {"term", "column"}, default="term"
            "term" gives each of the model's own tables and words. "column" gives each column's Shapley value against
            the training rows.
        positive : label, default=None
            With two classes and by column, the class whose log-odds to give. By default the one given to `train`, or
            else the rarer.

        Returns
        -------
        terms : polars.DataFrame
            With the columns `row`, `term`, `value`, `class` and `score`. Scores are centred across classes, except by
            column with two classes: there the positive class has log-odds, and the other has 0.
        """
        from tallybayes.inspection.by_column import explain_by_column
        from tallybayes.inspection.explanation import explain

        if check_choice("by", by, ("term", "column")) == "term":
            return explain(self._model, X)
        return explain_by_column(self._model, X, positive, self.n_jobs)

    def importances(self, X: Any = None, by: str = "column") -> "pl.DataFrame":
        """Rank columns and words by the root mean square of their evidence. With two classes, that is in log-odds.

        Parameters
        ----------
        X : table of shape (n_rows, n_features), default=None
            Rows on which to measure the columns' Shapley values. By default, their size on the training rows is
            worked out from the model's tables.
        by : {"column", "term"}, default="column"
            "term" ranks the model's own terms, interactions among them, on the training rows.

        Returns
        -------
        terms : polars.DataFrame
            Strongest first, with `term`, `importance` and, for a word, its `value` and the `class` it speaks for.
        """
        from tallybayes.inspection.column_importance import column_importances
        from tallybayes.inspection.importance import ranked_terms

        if check_choice("by", by, ("column", "term")) == "column":
            return column_importances(self._model, X)
        if X is not None:
            raise ValueError("Terms are ranked on the training rows. Leave out X, or rank by column.")
        return ranked_terms(self._model).drop("parts")

    def _holding(self, fitted: Fitted) -> Self:
        other = copy.copy(self)
        other._fitted = fitted
        return other

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that `tallybayes.load` reads.

        Parameters
        ----------
        path : path
            The file to write. A failure leaves an older one whole.
        """
        fitted, recipe = self._model, self._fitted_recipe
        adjusted = {name: getattr(self, name) for name in recipe.parameters if self._is_adjustable(name)}
        write_model(path, replace(recipe, parameters=recipe.parameters | adjusted), fitted)
        if function := recipe.tokenizer():
            warnings.warn(
                f"A model file holds no code, so load will need the tokenizer {function_name(function)}: "
                "call tallybayes.load(path, tokenizer=...).",
                stacklevel=2,
            )

    def _recipe(self) -> Recipe:
        name, parameters = _public_class(type(self))
        return Recipe(name, {parameter: _snapshot(getattr(self, parameter)) for parameter in parameters})

    @property
    def classes_(self) -> Array:
        return self._model.tallies.classes

    @property
    def class_count_(self) -> Array:
        return self._model.weighted.class_counts

    @property
    def class_log_prior_(self) -> Array:
        return self._model.log_prior

    @property
    def columns_(self) -> dict[Name, str]:
        """Each column's kind, in the form that `columns=` takes. An inferred "ignore" has a `reason`."""
        if (kinds := self._model.schema.kinds) is None:
            raise AttributeError("This model treats all columns alike.")
        return kinds | {name: Ignored(reason) for name, reason in self._model.schema.reasons.items()}

    @fitted_attribute
    def feature_importances_(self) -> Array:
        from tallybayes.inspection.column_importance import feature_importances

        return feature_importances(self._model)

    @property
    def n_features_in_(self) -> int:
        return len(self._model.schema.columns)

    @fitted_attribute
    def _feature_names(self) -> Array:
        return np.array(self._model.schema.columns, object)

    @property
    def feature_names_in_(self) -> Array:
        if not isinstance(self._model.schema.columns[0], str):
            raise AttributeError("The model was fitted on columns without names.")
        return self._feature_names

    @feature_names_in_.setter
    def feature_names_in_(self, names: Any) -> None:
        """shap sets None before it passes arrays, which go by position here in any case."""
        if names is not None and not np.array_equal(names, self.feature_names_in_):
            raise AttributeError("feature_names_in_ cannot change. Rename the columns of X instead.")


def with_room_for(classes: Array | None, tallies: Tallies) -> Tallies:
    if classes is None:
        return tallies
    return tallies.with_classes(join_classes(tallies.classes, in_type_of(tallies.classes, classes)))


def _expected_costs(fitted: Fitted, matrix: Array, X: Any) -> Array:
    return fitted.score(X, outputs.probabilities, 1) @ matrix


def _check_weighted_labels(class_weight: Mapping[Any, float], classes: Array) -> None:
    """A label that matches no class, beside a class that has no weight, is most likely misspelt."""
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(
            f"class_weight names {unknown[0]!r}, but the classes are {labels}. "
            "If that class comes later, give every class a weight."
        )


@cache
def _public_class(cls: type[Classifier]) -> tuple[str, list[str]]:
    """The name and parameters of the estimator that a class is, or derives from."""
    public = next(base for base in cls.__mro__ if base.__module__.startswith("tallybayes."))
    return public.__name__, public._get_param_names()  # type: ignore[attr-defined]


def _snapshot(parameter: Any) -> Any:
    """A value that later changes to the user's object leave alone."""
    if isinstance(parameter, Classifier):
        return parameter._recipe()
    return copy.deepcopy(parameter) if isinstance(parameter, dict | list) else parameter


def flat_labels(y: Any) -> Any:
    """Labels given as a table of one column, with scikit-learn's warning."""
    is_nested = isinstance(y, list | tuple) and y and isinstance(y[0], list | tuple | np.ndarray)
    if is_nested and any(isinstance(row, Sized) and len(row) > 1 for row in y):
        raise ValueError("y should be a 1d array, with one label a row. For several, use OneVsRestClassifier.")
    is_table = len(getattr(y, "shape", ())) == 2
    if is_table:
        check_row_order(y, "Keep y in X and pass its column's name")
    return column_or_1d(native(y), warn=True) if is_nested or is_table else y
