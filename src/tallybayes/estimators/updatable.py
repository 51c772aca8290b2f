"""What the estimators share whose tallies can grow: `partial_fit`, `merge` and `fit_shard`."""

from typing import Any, Self

from tallybayes.estimators.base import Classifier, flat_labels
from tallybayes.tables.labelled import (
    encode_labels,
    read_labels,
)
from tallybayes.threads import lock_of


class Updatable(Classifier):
    """A classifier whose tallies can grow."""

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows. New classes, categories and words are welcome; the first batch fixes the plan.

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
            before = getattr(self, "_fitted", None)
            self._fitted = self._learn(X, y, sample_weight, before, declared)
            if before is None:
                self._fitted_recipe = self._recipe()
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
            A new model. This one stays as it is.
        """
        return self._holding(self._learn(X, y, sample_weight, self._model, adds=False))
