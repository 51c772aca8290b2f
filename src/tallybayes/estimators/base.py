"""The base class of all estimators, which fits, calibrates and saves them."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.interface import warn
from tallybayes.base.threads import lock_of
from tallybayes.estimators.predictor import Predictor, flatten_labels
from tallybayes.io.atomic import is_path
from tallybayes.learning.replanning import Planned
from tallybayes.models.batches import schema_without_copies, tally_source, tuning_rows
from tallybayes.models.fitted import Fitted
from tallybayes.models.mixed import check_kinds
from tallybayes.models.plan import Plan
from tallybayes.models.settings import Settings, check_class_weight
from tallybayes.persistence.archive import SavedModel, write_model
from tallybayes.persistence.codec import Recipe, function_name
from tallybayes.schema.labels import spell_like_classes
from tallybayes.schema.schema import FileLook, Schema
from tallybayes.sources.kept import KeptRows
from tallybayes.sources.labelled import LabelledSource
from tallybayes.sources.opening import open_labelled
from tallybayes.sources.source import InMemory, Purpose, Source
from tallybayes.stored import first_difference
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name
from tallybayes.tables.tuning_sample import SampleLimits

# The parameters that act after tallying, and so may change between batches
_SMOOTHING = {"alpha", "force_alpha", "min_categories", "var_smoothing"}
_PRIORS = {"class_prior", "class_weight", "fit_prior", "priors"}
_ADJUSTABLE = _SMOOTHING | _PRIORS | {"max_features", "min_count", "n_jobs", "norm", "weighted"}


class Classifier(Predictor, ABC):
    """An estimator that can be fitted. A subclass says how to make its schema, its plan and its settings.

    The fitted state is one immutable value, which is replaced only when a call succeeds.
    """

    class_weight: Any
    columns: Any = None  # the kinds that the user gives, in the estimators that take them
    _fitted_recipe: Recipe  # the parameters as they were when the plan was made
    _takes_documents: bool = False  # whether a sequence of strings may stand for the table
    _has_fixed_plan: bool = False  # whether the plan is the same whatever the rows
    _can_stream: ClassVar[bool] = True  # whether it can fit without all the rows in memory at once
    _kept: KeptRows | None = None  # the rows that are kept for the next plan
    _journalled: Path | None = None  # the model file beside which those rows are saved
    # These two are set only on a copy of the estimator that makes the next plan.
    _earlier: Fitted | None = None  # the model of any rows that are only counts
    _weight_unit: float | None = None  # the weight of one row, if it must stay as it was

    @abstractmethod
    def _schema(self, data: Labelled) -> Schema:
        """Decide what each column is, from these rows."""

    @abstractmethod
    def _plan(self, data: Labelled, schema: Schema) -> Plan:
        """Decide what to tally, from rows that follow the schema."""

    def _sample_limits(self, n_columns: int) -> SampleLimits | None:
        """Return the limits of the sample on which the model tunes itself, or None if it does no tuning.

        A model that tunes itself plans on distinct rows, each of weight about 1.
        """
        return None

    @property
    def _holdout_columns(self) -> list[Name]:
        """The columns that say which rows belong together, and which come later."""
        return []

    def _settings(self, schema: Schema) -> Settings:
        """Check the parameters that act after tallying, and return them as settings."""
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
        source = self._open_source(X, y, sample_weight)
        return self._check_and_store(self._plan_and_tally(source), source)

    def _open_source(self, X: Any, y: Any, sample_weight: Any, model: Fitted | None = None) -> LabelledSource:
        """Open rows to learn from, for a first fit or for a fitted `model`."""
        if self.n_jobs is not None and not (isinstance(self.n_jobs, int | np.integer) and self.n_jobs):
            raise ValueError(f"n_jobs must be None or a whole number other than 0, not {self.n_jobs!r}.")
        y, takes_documents = flatten_labels(y), self._takes_documents
        purpose = Purpose(model, y, sample_weight, learns=True, takes_documents=takes_documents, n_jobs=self.n_jobs)
        if self.columns and model is None and is_path(X):  # the kinds say how to read a file's text
            purpose = purpose._replace(kinds=check_kinds(self.columns))
        return open_labelled(X, purpose)

    def _plan_and_tally(self, rows: LabelledSource, classes: Array | None = None) -> Fitted:
        """Make a plan, tally every batch under it, and return the model. Also make room for `classes` without rows."""
        if not self._can_stream and rows.place == "cluster":
            raise ValueError("This model needs all its rows at once, so it cannot fit on Dask. Load them first.")
        needs_rows = not self._has_fixed_plan or self._takes_documents
        data = rows.sample(needs_rows=needs_rows) if self._can_stream else rows.collect()
        schema, plan, source = self._make_plan(rows, data, rows.look, rows.target, rows.weight)
        schema, tallies, n_rows = tally_source(source, schema, plan, self.n_jobs)
        tallies = tallies.with_room_for(None if classes is None else spell_like_classes(tallies.classes, classes))
        tallies = tallies.with_room_for(data.named_classes)  # which a tuning sample has lost
        n_rows = len(data.labels) if data.is_whole else n_rows  # tuning may have joined the copies of a row
        return Fitted(schema, plan, self._settings(schema), tallies, n_rows=n_rows)

    def _check_and_store(self, fitted: Fitted, source: Source[Labelled]) -> Self:
        """Check any class weights against the classes of a new model, and then store it."""
        if isinstance(self.class_weight, Mapping):
            _check_weighted_labels(self.class_weight, fitted.tallies.classes)
        with lock_of(self):
            self._store_first_fit(fitted, source)
        return self

    def _store_first_fit(self, fitted: Fitted, source: Source[Labelled]) -> None:
        """Replace the fitted state by a model that has just been fitted on `source`. The caller holds the lock."""
        self._fitted, self._fitted_recipe = fitted, self._recipe()
        self._journalled = None

    def _make_plan(
        self, source: Source[Labelled], data: Labelled, look: FileLook | None, target: str | None, weight: str | None
    ) -> Planned:
        """Make a schema and a plan from `data`, which is the source's rows or a sample of them.

        `look` says how their file was written. `target` and `weight` name the columns of labels and of weights.
        """
        if target in self._holdout_columns:
            raise ValueError(
                f"Column {target!r} holds the labels, so it cannot be the group or the time. Name another."
            )
        limits, unit = self._sample_limits(len(data.table.columns)), 1.0
        if limits is None:
            if not self._has_fixed_plan and data.given_weights is not None:
                unit = min(float(data.planning_sample.weights.mean()), 1.0)  # lighter weights are shares, not counts
            schema = self._schema(data if unit == 1 else data.divide_weights(unit))
        else:
            schema = schema_without_copies(data, self._schema)
        schema = schema.with_columns_of(self._earlier.schema) if self._earlier else schema
        schema = replace(schema, target=target, weight=weight, look=look)
        spelled = schema.columns if look and look.encoding else set(schema.formats or ())
        schema = schema.with_formats(data.table.reading.formats or schema.matching_formats(source.formats))
        schema = schema.with_sizes(data.table, spelled)
        self._settings(schema)  # refuses a wrong parameter before the long work
        data = data.with_view(schema.align).with_n_jobs(self.n_jobs)
        source = InMemory(data) if data.is_whole else source
        if limits is not None:
            data, unit = tuning_rows(source, data, schema, limits, self._holdout_columns)
            source = InMemory(data) if data.is_whole else source
        unit = self._weight_unit or unit
        plan = self._plan(data if limits is None and unit == 1 else data.divide_weights(unit), schema)
        return Planned(self._trim_schema(replace(schema, weight_unit=unit), plan), plan, source)

    def _trim_schema(self, schema: Schema, plan: Plan) -> Schema:
        """Return the schema to store with a finished plan. A subclass may ignore the columns that it leaves out."""
        return schema

    def _is_adjustable(self, parameter: str) -> bool:
        """Say whether a parameter acts after tallying, so that the model can go on learning under a new value."""
        return parameter in _ADJUSTABLE

    def _check_plan_parameters(self) -> None:
        """Raise a ValueError if a parameter that shaped the plan has changed since the plan was made."""
        for name, planned in self._fitted_recipe.parameters.items():
            if not self._is_adjustable(name) and first_difference(planned, given := getattr(self, name)):
                raise ValueError(
                    f"{name} is now {given!r}, but the model's plan was made with {planned!r}. "
                    "Set it back to add rows, or call fit to start again."
                )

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
        rows = open_labelled(X, Purpose(self._model, flatten_labels(y), sample_weight, n_jobs=self.n_jobs))
        return self._copy_with_model(self._model.fit_calibration(rows.sample()))

    def _copy_with_model(self, fitted: Fitted) -> Self:
        """Return a copy of the estimator with another fitted state. The kept rows stay only with a provisional plan."""
        other = copy.copy(self)
        other._fitted = fitted
        other._kept = None if fitted.plan_rows is None else self._kept
        return other

    def save(self, path: str | os.PathLike[str], *, keep_rows: bool | None = None) -> None:
        """Write the model to a file that `tallybayes.load` reads.

        Parameters
        ----------
        path : path
            The file to write. A failure leaves an older one whole.
        keep_rows : bool, default=None
            Whether to write the rows of a provisional plan to a journal beside it, `<path>.rows`, so that the loaded
            model learns just as this one would. By default, only if the model came from there with a journal.
        """
        with lock_of(self):
            home, saved = Path(path).resolve(), self._to_saved_model()
            keep_rows = home == self._journalled if keep_rows is None else keep_rows
            write_model(path, saved if keep_rows else saved._replace(kept=None))
            if keep_rows or home == self._journalled:
                self._journalled = home if keep_rows else None
        if function := saved.recipe.tokenizer():
            warn(
                f"A model file holds no code, so load will need the tokenizer {function_name(function)}: "
                "call tallybayes.load(path, tokenizer=...)."
            )

    def _to_saved_model(self) -> SavedModel:
        """Return what a model file should hold. Only adjustable parameters take their current values."""
        fitted, recipe = self._model, self._fitted_recipe
        adjusted = {name: getattr(self, name) for name in recipe.parameters if self._is_adjustable(name)}
        is_applied = False
        with suppress(ValueError):  # a wrong value is refused when it is needed
            is_applied = first_difference(self._settings(fitted.schema), fitted.settings) is None
        return SavedModel(Recipe(recipe.estimator, recipe.parameters | adjusted, is_applied), fitted, self._kept)

    def _recipe(self) -> Recipe:
        """Return the estimator's public name and a snapshot of its parameters."""
        name, parameters = _public_class(type(self))
        return Recipe(name, {parameter: _snapshot(getattr(self, parameter)) for parameter in parameters})


def _check_weighted_labels(class_weight: Mapping[Any, float], classes: Array) -> None:
    """Refuse a weight for an unknown label if some class has no weight, since the label is most likely misspelt."""
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(
            f"class_weight names {unknown[0]!r}, but the classes are {labels}. "
            "If that class comes later, give every class a weight."
        )


@cache
def _public_class(cls: type[Classifier]) -> tuple[str, list[str]]:
    """Return the name and the parameter names of the tallybayes estimator that a class is, or derives from."""
    public = next(base for base in cls.__mro__ if base.__module__.startswith("tallybayes."))
    return public.__name__, public._get_param_names()  # type: ignore[attr-defined]


def _snapshot(parameter: object) -> object:
    """Copy a parameter, so that later changes to the user's object leave it alone. An estimator becomes a recipe."""
    if isinstance(parameter, Classifier):
        return parameter._recipe()
    return copy.deepcopy(parameter) if isinstance(parameter, dict | list) else parameter
