"""How every estimator is fitted, calibrated and saved."""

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
from tallybayes.estimators.predictor import Predictor, flat_labels
from tallybayes.io.atomic import is_path
from tallybayes.models.batches import schema_without_copies, tally_source, tuning_rows
from tallybayes.models.fitted import Fitted
from tallybayes.models.mixed import check_kinds
from tallybayes.models.plan import Plan
from tallybayes.models.settings import Settings, check_class_weight
from tallybayes.persistence.archive import Saved, write_model
from tallybayes.persistence.codec import Recipe, function_name
from tallybayes.schema.labels import in_type_of
from tallybayes.schema.schema import Look, Schema
from tallybayes.sources.kept import KeptRows
from tallybayes.sources.labelled import LabelledSource
from tallybayes.sources.opening import open_labelled
from tallybayes.sources.source import InMemory, Purpose, Source
from tallybayes.stored import first_difference
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name
from tallybayes.tables.tuning_sample import SampleLimits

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


class Classifier(Predictor, ABC):
    """An estimator says how to plan; the fitted state is one value, replaced only when a call succeeds."""

    class_weight: Any
    columns: Any = None  # the kinds that the user gives, in the estimators that take them
    _fitted_recipe: Recipe  # the parameters as they were when the plan was made
    _takes_documents: Any = False
    _has_fixed_plan: Any = False  # one that is the same whatever the rows
    _streams: ClassVar[bool] = True  # or else it needs all the rows at once
    _kept: KeptRows | None = None  # for the next plan
    _journalled: Path | None = None  # the model file beside which those rows are saved
    # A copy that makes the next plan has the model of any rows that are only counts, and any unit that must stay.
    _earlier: Fitted | None = None
    _weight_unit: float | None = None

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
        return self._start_with(self._fitted_on(source), source)

    def _source(self, X: Any, y: Any, sample_weight: Any, model: Fitted | None = None) -> LabelledSource:
        """Open rows to learn from, for a first fit or for a fitted `model`."""
        if self.n_jobs is not None and not (isinstance(self.n_jobs, int | np.integer) and self.n_jobs):
            raise ValueError(f"n_jobs must be None or a whole number other than 0, not {self.n_jobs!r}.")
        purpose = Purpose(
            model, flat_labels(y), sample_weight, learns=True, takes_documents=self._takes_documents, n_jobs=self.n_jobs
        )
        if model is None and is_path(X):  # the kinds say how to read a file's text
            purpose = purpose._replace(kinds=check_kinds(self.columns))
        return open_labelled(X, purpose)

    def _fitted_on(self, rows: LabelledSource, classes: Array | None = None) -> Fitted:
        """Plan, and then tally every batch. `classes` may have no rows yet."""
        if not self._streams and rows.place == "cluster":
            raise ValueError("This model needs all its rows at once, so it cannot fit on Dask. Load them first.")
        needs_rows = not self._has_fixed_plan or self._takes_documents
        data = rows.sample(needs_rows=needs_rows) if self._streams else rows.collected()
        schema, plan, source = self._first_plan(rows, data, rows.look, rows.target, rows.weight)
        schema, tallies, n_rows = tally_source(source, schema, plan, self.n_jobs)
        tallies = tallies.with_room_for(None if classes is None else in_type_of(tallies.classes, classes))
        tallies = tallies.with_room_for(data.named_classes)  # which a tuning sample has lost
        n_rows = len(data.labels) if data.is_whole else n_rows  # tuning may have joined the copies of a row
        return Fitted(schema, plan, self._settings(schema), tallies, n_rows=n_rows)

    def _start_with(self, fitted: Fitted, source: Source[Labelled]) -> Self:
        if isinstance(self.class_weight, Mapping):
            _check_weighted_labels(self.class_weight, fitted.tallies.classes)
        with lock_of(self):
            self._hold_first(fitted, source)
        return self

    def _hold_first(self, fitted: Fitted, source: Source[Labelled]) -> None:
        self._fitted, self._fitted_recipe = fitted, self._recipe()
        self._journalled = None

    def _first_plan(
        self, source: Source[Labelled], data: Labelled, look: Look | None, target: str | None, weight: str | None
    ) -> tuple[Schema, Plan, Source[Labelled]]:
        """Plan on `data`, which is the source's rows or a sample of them. Last comes where to tally from."""
        if target in self._holdout_columns:
            raise ValueError(
                f"Column {target!r} holds the labels, so it cannot be the group or the time. Name another."
            )
        limits, unit = self._sample_limits(len(data.table.columns)), 1.0
        if limits is None and not self._has_fixed_plan and data.given_weights is not None:
            unit = min(float(data.planning_sample.weights.mean()), 1.0)  # lighter weights are shares, and not counts
        if limits is None:
            schema = self._schema(data if unit == 1 else data.in_units(unit))
        else:
            schema = schema_without_copies(data, self._schema)
        schema = replace(schema.beside(self._earlier.schema) if self._earlier else schema, target=target, weight=weight)
        schema = replace(schema, look=look)
        spelled = schema.columns if look and look.encoding else set(schema.formats or ())
        schema = schema.with_formats(data.table.reading.formats or schema.fitting(source.formats))
        schema = schema.with_sizes(data.table, spelled)
        self._settings(schema)  # refuses a wrong parameter before the long work
        data = data.viewed(schema.align).on_threads(self.n_jobs)
        source = InMemory(data) if data.is_whole else source
        if limits is not None:
            data, unit = tuning_rows(source, data, schema, limits, self._holdout_columns)
            source = InMemory(data) if data.is_whole else source
        unit = self._weight_unit or unit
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
        rows = open_labelled(X, Purpose(self._model, flat_labels(y), sample_weight, n_jobs=self.n_jobs))
        return self._holding(self._model.calibrated(rows.sample()))

    def _holding(self, fitted: Fitted) -> Self:
        other = copy.copy(self)
        other._fitted = fitted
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
            home, saved = Path(path).resolve(), self._saved()
            keep_rows = home == self._journalled if keep_rows is None else keep_rows
            write_model(path, saved if keep_rows else saved._replace(kept=None))
            if keep_rows or home == self._journalled:
                self._journalled = home if keep_rows else None
        recipe = saved.recipe
        if function := recipe.tokenizer():
            warn(
                f"A model file holds no code, so load will need the tokenizer {function_name(function)}: "
                "call tallybayes.load(path, tokenizer=...)."
            )

    def _saved(self) -> Saved:
        fitted, recipe = self._model, self._fitted_recipe
        adjusted = {name: getattr(self, name) for name in recipe.parameters if self._is_adjustable(name)}
        is_applied = False
        with suppress(ValueError):  # a wrong value is refused when it is needed
            is_applied = first_difference(self._settings(fitted.schema), fitted.settings) is None
        return Saved(Recipe(recipe.estimator, recipe.parameters | adjusted, is_applied), fitted, self._kept)

    def _recipe(self) -> Recipe:
        name, parameters = _public_class(type(self))
        return Recipe(name, {parameter: _snapshot(getattr(self, parameter)) for parameter in parameters})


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
