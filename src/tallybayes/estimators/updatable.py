"""The base class of the estimators that can add rows, unlearn them, decay and merge."""

import copy
from typing import Any, Self

from tallybayes.base.threads import lock_of
from tallybayes.estimators.base import Classifier
from tallybayes.estimators.predictor import flatten_labels
from tallybayes.learning.learner import Learner, tally_under_plan
from tallybayes.learning.replanning import Planned, Planner, PlanRequest, keep_first_rows
from tallybayes.models.fitted import Fitted
from tallybayes.sources.source import Source
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.labels import encode_labels, read_labels


class Updatable(Classifier):
    """A classifier whose tallies can grow and shrink."""

    def _store_first_fit(self, fitted: Fitted, source: Source[Labelled]) -> None:
        """Store a new model, and keep its rows if they are few enough and a later plan could differ."""
        kept = None
        if not (self._has_fixed_plan or source.place == "cluster"):
            fitted, kept = keep_first_rows(fitted, source.sample())
        super()._store_first_fit(fitted, source)
        self._kept = kept

    @property
    def _learner(self) -> Learner:
        return Learner(self._model, self._kept)

    def _plan_again(self, request: PlanRequest) -> Planned:
        """Make the plan that follows an earlier one. A copy does the work, so that this estimator stays as it is."""
        planner, source, old = copy.copy(self), request.source, request.old.schema
        planner._earlier = request.earlier
        planner._weight_unit = old.weight_unit if old.weight or request.earlier else None
        return planner._make_plan(source, source.sample(), old.look, old.target, old.weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows. New classes, categories and words are welcome.

        Until the plan is settled or fixed, the model keeps its rows in memory and plans again as they double. A new
        label that only resembles a class, as "Spam" does "spam", is read as that class unless `classes` has it.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            An array, a sparse matrix, any library's frame, a dict of columns or a list of dicts; for a model of text,
            also a sequence of strings. A polars LazyFrame is streamed, and Dask rows stay on their workers.
        y : array-like of shape (n_rows,) or str
            The labels, or the name of their column in X.
        classes : array-like of shape (n_classes,), default=None
            Labels that may have no rows yet.
        sample_weight : array-like of shape (n_rows,) or str, default=None
            Each row's weight, or the name of their column in X. By default, the column that weighed the first rows.

        Returns
        -------
        self : estimator
            The model with these rows added. Calls from several threads all count.
        """
        declared = None if classes is None else encode_labels(read_labels(flatten_labels(classes), "classes"))[0]
        with lock_of(self):  # or one of two calls at once would overwrite the other's rows
            if not self.__sklearn_is_fitted__():
                source = self._open_source(X, y, sample_weight)
                self._store_first_fit(self._plan_and_tally(source, declared), source)
                return self
            source = self._open_source(X, y, sample_weight, self._model)
            self._check_plan_parameters()
            planner = Planner(self._plan_again, self._settings, self.columns or (), self.n_jobs)
            self._fitted, self._kept = self._learner.add_rows(source, planner, similar_labels=None, classes=declared)
        return self

    def unlearn(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take out rows that were added, as if they never had been under this plan.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            The rows as they were added, in any form that `fit` takes.
        y : array-like of shape (n_rows,) or str
            The labels that they were added with, or the name of their column in X.
        sample_weight : array-like of shape (n_rows,) or str, default=None
            The weight that each has now, after any decay, or the name of their column in X. By default they weigh
            what they were added with, less any decay that the model can account for.

        Returns
        -------
        self : estimator
            The model without these rows, or any word, category or class that only they had. Where that cannot be
            exact, or a row is seen never to have been added, the call fails and the model stays as it was.
        """
        with lock_of(self):
            source, are_as_added = self._open_source(X, y, sample_weight, self._model), sample_weight is None
            self._fitted, self._kept = self._learner.remove_rows(source, self.n_jobs, are_as_added=are_as_added)
        return self

    def decay(self, factor: float) -> Self:
        """Scale down all that has been learned, so that later rows count for more.

        Parameters
        ----------
        factor : float
            Above 0 and at most 1. Called before each batch, it gives a memory of about 1 / (1 - factor) batches.

        Returns
        -------
        self : estimator
            The model, as if each row so far had had its weight times the factor. Words and categories that fall to a
            thousandth of a row are dropped.
        """
        with lock_of(self):
            self._fitted, self._kept = self._learner.decay_rows(factor)
        return self

    def fix_plan(self) -> Self:
        """Hold the plan as it is, whatever rows come, and let go of any that were kept for planning.

        Returns
        -------
        self : estimator
            The model. Later batches only add to its counts, in any order, and it merges with its shards.
        """
        with lock_of(self):
            self._fitted, self._kept = self._learner.with_fixed_plan()
        return self

    def merge(self, other: Self) -> Self:
        """Join two models that share a plan.

        Parameters
        ----------
        other : estimator
            A fitted model of the same class.

        Returns
        -------
        model : estimator
            A new model, as if fitted on the rows of both. It has this model's parameters.
        """
        if type(other) is not type(self):
            raise ValueError(f"A {type(self).__name__} cannot be merged with a {type(other).__name__}.")
        return self._copy_with_model(self._model.merge_model(other._model))

    def fit_shard(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on these rows alone, under this model's plan. Such shards merge with each other.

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
        model : estimator
            A new model. This one keeps its counts, and its plan is fixed from now on.
        """
        with lock_of(self):
            before = self._model.pin_positive()
            self._check_plan_parameters()
            source = self._open_source(X, y, sample_weight, self._model)
            _, (schema, tallies, n_rows) = tally_under_plan(before, source, self.n_jobs)
            fitted = Fitted(schema, before.plan, self._settings(schema), tallies, before.calibration, n_rows=n_rows)
            shard = self._copy_with_model(fitted)
            self.fix_plan()
        return shard
