"""What the estimators share whose tallies can grow and shrink."""

from dataclasses import replace
from typing import Any, Self

from tallybayes.arrays import Array
from tallybayes.estimators import replanning
from tallybayes.estimators.base import Classifier, with_room_for
from tallybayes.estimators.predictor import flat_labels
from tallybayes.fitted import Fitted
from tallybayes.interface import option, warn
from tallybayes.models.batches import tally_source
from tallybayes.models.plan import Plan
from tallybayes.models.settings import check_number
from tallybayes.schema.schema import Schema
from tallybayes.sources.kept import KeptRows
from tallybayes.sources.memory import InMemory
from tallybayes.sources.source import Source
from tallybayes.tables.labels import encode_labels, read_labels
from tallybayes.tallies.tallies import Tallies
from tallybayes.tallies.tally import NeverAdded
from tallybayes.threads import lock_of

_EARLIER_ROWS = (
    "An update gave this model a new plan, and only rows added with it or since can be unlearned. "
    "For an earlier row, train again."
)


class Updatable(Classifier):
    """A classifier whose tallies can grow and shrink."""

    _kept: KeptRows | None = None

    def _hold_first(self, fitted: Fitted, source: Source) -> None:
        kept = None
        if not (self._has_fixed_plan or getattr(source, "is_remote", False)):
            fitted, kept = replanning.started(fitted, source.for_planning(needs_rows=True))
        super()._hold_first(fitted, source)
        self._kept = kept

    def _holding(self, fitted: Fitted) -> Self:
        other = super()._holding(fitted)
        other._kept = None if fitted.plan_rows is None else self._kept
        return other

    def _plan_for_stream(self, source: InMemory, *others: Any) -> tuple[Schema, Plan, Source]:
        """`_first_plan` on rows that are in order of time, and drift."""
        return self._first_plan(source, source.data, *others)

    def _tallied(self, before: Fitted, source: Source) -> tuple[Schema, Tallies]:
        schema, tallies = tally_source(source, before.schema, before.plan, self.n_jobs)
        return schema, before.adopted(tallies)

    def _added(self, before: Fitted, source: Source, classes: Array | None) -> Fitted:
        """Under the same plan."""
        schema, tallies = self._tallied(before, source)
        tallies = with_room_for(classes, before.tallies + tallies)
        if isinstance(source, InMemory) and not hasattr(before.plan, "check_classes"):
            tallies = with_room_for(source.data.named_classes, tallies)
        return replace(before, schema=schema, settings=self._settings(schema), tallies=tallies)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows. New classes, categories and words are welcome.

        Until the plan is settled or fixed, the model keeps its rows in memory and plans again as they double.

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
            Each row's weight, or the name of their column in X. Weight 0 drops a row, and weight 2 repeats it.

        Returns
        -------
        self : estimator
            The model with these rows added. Calls from several threads all count.
        """
        declared = None if classes is None else encode_labels(read_labels(flat_labels(classes), "classes"))[0]
        with lock_of(self):  # or one of two calls at once would overwrite the other's rows
            source = self._source(X, y, sample_weight)
            if not self.__sklearn_is_fitted__():
                self._hold_first(self._fitted_on(source, y, sample_weight, declared), source)
                return self
            self._check_plan_parameters()
            self._fitted, self._kept = replanning.grown(self, self._fitted, self._kept, source, declared)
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
            The weight that each has now, after any decay, or the name of their column in X.

        Returns
        -------
        self : estimator
            The model without these rows, or any word, category or class that only they had. Where the counts show that
            a row was never added, the call fails and the model stays as it was.
        """
        with lock_of(self):
            before, source = self._model, self._source(X, y, sample_weight)
            if sample_weight is None and before.schema.weight:
                raise ValueError(
                    f"The model's rows were weighed by {before.schema.weight!r}, and some of a row would stay. "
                    f"Give these the weights that they were added with, as {option('sample_weight')}."
                )
            removed = self._tallied(before, source)[1]
            kept = replanning.without(before, self._kept, source)
            may_be_earlier = before.lacks_counts and kept is None
            try:
                fitted = before.without(removed)
            except NeverAdded as error:
                raise ValueError(f"{error} {_EARLIER_ROWS}" if may_be_earlier else error) from None
            if may_be_earlier:
                warn(_EARLIER_ROWS)
            self._fitted, self._kept = fitted, kept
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
        if not 0 < check_number("factor", factor) <= 1:
            raise ValueError(f"The factor of a decay must be above 0 and at most 1, not {factor!r}.")
        with lock_of(self):
            if factor < 1:
                self._fitted, self._kept = self._model.decayed(factor), self._kept and self._kept.decayed(factor)
        return self

    def fix_plan(self) -> Self:
        """Hold the plan as it is, whatever rows come, and let go of any that were kept for planning.

        Returns
        -------
        self : estimator
            The model. Later batches only add to its counts, in any order, and it merges with its shards.
        """
        with lock_of(self):
            if self._model.plan_rows is not None:
                self._fitted, self._kept = replace(self._model, plan_rows=None), None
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
        return self._holding(self._model.merged(other._model))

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
            before = self._model
            self._check_plan_parameters()
            schema, tallies = self._tallied(before, self._source(X, y, sample_weight))
            shard = self._holding(Fitted(schema, before.plan, self._settings(schema), tallies, before.calibration))
            self.fix_plan()
        return shard
