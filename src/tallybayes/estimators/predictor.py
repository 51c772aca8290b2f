"""What a fitted estimator answers: predictions, decisions, explanations and its fitted attributes."""

from __future__ import annotations  # so that inspect.signature works without the imports for type checking

from collections.abc import Callable, Mapping, Sized
from functools import partial, wraps
from operator import add
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import column_or_1d

from tallybayes.base.arrays import Array
from tallybayes.models.fitted import Fitted
from tallybayes.models.settings import check_choice
from tallybayes.schema.kinds import Ignored
from tallybayes.scoring import outputs
from tallybayes.scoring.outputs import Costs
from tallybayes.sources.opening import open_labelled
from tallybayes.sources.source import Purpose
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.libraries import is_query, to_readable, unwrap_narwhals
from tallybayes.tables.table import Name, Table
from tallybayes.tallies.tallies import check_same_type

if TYPE_CHECKING:
    import polars as pl

    fitted_attribute = property
else:

    def fitted_attribute(derive: Callable[[Predictor], object]) -> property:
        """Make a read-only property that is derived once for each fit or update, so that a loop over it is cheap."""
        known: WeakKeyDictionary[Fitted, object] = WeakKeyDictionary()

        @wraps(derive)
        def get(estimator: Predictor) -> object:
            if (model := estimator._model) not in known:
                known[model] = derive(estimator)
            return known[model]

        return property(get)


def read_only(array: Array) -> Array:
    """Return a view through which a model's own array cannot be changed."""
    view = array.view()
    view.flags.writeable = False  # not on the array itself, for which every kernel would be compiled again
    return view


class Predictor(ClassifierMixin, BaseEstimator):
    """The methods and attributes of an estimator that only read its fitted state."""

    n_jobs: int | None
    _fitted: Fitted

    @property
    def _model(self) -> Fitted:
        """The fitted state. Reading it before a fit raises NotFittedError."""
        try:
            return self._fitted
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.") from None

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
        return self._model.score(X, outputs.joint_scores, self.n_jobs)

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
        rows = open_labelled(X, Purpose(self._model, flatten_labels(y), sample_weight, n_jobs=self.n_jobs))
        right, total = rows.total(partial(_weigh_right_answers, self._model), add)
        return float(right / total)

    def expected_cost(self, X: Any, costs: Mapping[Any, Mapping[Any, float]]) -> pl.DataFrame:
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
        answer = partial(_expected_costs, self._model, matrix)
        found = self._model.answer_batches(X, answer, actions, self.n_jobs, picks=False)
        is_lazy = not isinstance(found, np.ndarray)
        return found if is_lazy else pl.DataFrame(found, [str(action) for action in actions.tolist()], orient="row")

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
        answer = partial(_decide, self._model, prices)
        return self._model.answer_batches(X, answer, prices.actions, self.n_jobs, picks=True)

    def explain(self, X: Any, by: str = "term", positive: Any = None) -> pl.DataFrame:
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

    def importances(self, X: Any = None, by: str = "column") -> pl.DataFrame:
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
        from tallybayes.inspection.importance import rank_terms

        if check_choice("by", by, ("column", "term")) == "column":
            return column_importances(self._model, X)
        if X is not None:
            raise ValueError("Terms are ranked on the training rows. Leave out X, or rank by column.")
        return rank_terms(self._model).drop("parts")

    @fitted_attribute
    def classes_(self) -> Array:
        return read_only(self._model.tallies.classes)

    @fitted_attribute
    def class_count_(self) -> Array:
        return read_only(self._model.weighted_tallies.class_counts)

    @fitted_attribute
    def class_log_prior_(self) -> Array:
        return read_only(self._model.log_prior)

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
        """Accept only the same names, or None, which shap sets before it passes arrays. Those go by position anyway."""
        if names is not None and not np.array_equal(names, self.feature_names_in_):
            raise AttributeError("feature_names_in_ cannot change. Rename the columns of X instead.")


def _weigh_right_answers(fitted: Fitted, data: Labelled) -> Array:
    """Return the weight of the rows whose class is predicted, and that of all the rows."""
    check_same_type(fitted.tallies.classes, classes := fitted.spell_labels(data.classes))
    is_right = fitted.score_table(data.table, outputs.best_class, data.n_jobs) == classes[data.labels]
    return np.array([(data.weights * is_right).sum(), data.weights.sum()])


def _expected_costs(fitted: Fitted, matrix: Array, table: Table, n_jobs: int | None) -> Array:
    return fitted.score_table(table, outputs.probabilities, n_jobs) @ matrix


def _decide(fitted: Fitted, costs: Costs, table: Table, n_jobs: int | None) -> Array:
    return costs.actions[costs.choose(fitted.score_table(table, outputs.probabilities, n_jobs))]


def flatten_labels(y: Any) -> Any:
    """Flatten labels that come as a table of one column, with scikit-learn's warning. Return others as they are."""
    is_nested = isinstance(y, list | tuple) and y and isinstance(y[0], list | tuple | np.ndarray)
    if is_nested and any(isinstance(row, Sized) and len(row) > 1 for row in y):
        raise ValueError("y should be a 1d array, with one label a row. For several, use OneVsRestClassifier.")
    is_table = not is_query(unwrap_narwhals(y)) and len(getattr(y, "shape", ())) == 2
    return column_or_1d(to_readable(y), warn=True) if is_nested or is_table else y
