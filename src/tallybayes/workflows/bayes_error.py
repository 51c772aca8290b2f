"""Estimate the Bayes error: the least error that any classifier could reach on some columns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import norm, rankdata
from sklearn.neighbors import NearestNeighbors

from tallybayes.base.arrays import Array
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Categories
from tallybayes.estimators.auto import AutoNB
from tallybayes.estimators.mixed import MixedNB
from tallybayes.schema.schema import Schema
from tallybayes.sources.opening import open_labelled
from tallybayes.sources.source import Purpose
from tallybayes.tables.labelled import Labelled, is_sampled
from tallybayes.workflows.cross_validation import FoldRules, Validation, out_of_fold

_MAX_ROWS = 20_000
_MIN_ROWS = 10
_NEIGHBOURS = (1, 3, 5, 9, 15, 25)
_MAX_LEVELS = 30
_MAX_COORDINATES = 400


class BayesError(NamedTuple):
    """Bounds on the Bayes error. `upper` is the cross-validated error of the `best` model, and `lower` an estimate.

    See docs/decisions.md.
    """

    lower: float
    upper: float
    best: str


def bayes_error(X: Any, y: Any) -> BayesError:
    """Bracket the least error that any classifier could reach on these columns, from at most 20,000 rows.

    Parameters
    ----------
    X : table of shape (n_rows, n_features)
        Any table that `MixedNB` takes, or a sequence of documents.
    y : array-like of shape (n_rows,) or str
        The labels, or the name of their column in X.

    Returns
    -------
    interval : BayesError
        The `lower` and `upper` ends, and the `best` model, whose cross-validated error is the upper one.
    """
    data = open_labelled(X, Purpose(y=y, takes_documents=not isinstance(y, str | None))).sample().sample(_MAX_ROWS)
    if len(data.labels) < _MIN_ROWS:
        raise ValueError(f"Estimating the Bayes error takes at least {_MIN_ROWS} rows.")
    validation = Validation.of(data, MixedNB()._schema(data), FoldRules())
    rows, models = independent_rows(validation), (AutoNB(), MixedNB())
    held_out = {type(model).__name__: out_of_fold(model, data, validation.splits)[rows] for model in models}
    return bracket_error(data.take(rows), held_out)


def independent_rows(validation: Validation) -> Array:
    """Pick some tested rows, one from each group, since a row's copy would be its nearest neighbour."""
    tested = np.flatnonzero(np.any([split.test for split in validation.splits], axis=0))
    firsts = tested[np.sort(np.unique(validation.groups[tested], return_index=True)[1])]
    rows = firsts if len(firsts) >= _MIN_ROWS else tested
    return rows[is_sampled(np.arange(len(rows)), _MAX_ROWS, len(rows))]


def bracket_error(data: Labelled, held_out: dict[str, Array], kinds: Mapping[Any, str] | None = None) -> BayesError:
    """Bound the Bayes error, given some models' out-of-fold probabilities by their names in `held_out`."""
    errors = {name: float(np.mean(found.argmax(axis=1) != data.labels)) for name, found in held_out.items()}
    # Useless columns drown distances, so neighbours are also sought among the best model's predictions.
    by_space = [_neighbour_errors(np.sqrt(held_out[min(errors, key=errors.__getitem__)]), data)]
    if (coordinates := _coordinates(data, MixedNB(columns=kinds)._schema(data))).size:
        by_space.append(_neighbour_errors(coordinates, data))
        errors["nearest neighbours"] = min(by_space[-1].values())
    best = min(errors, key=errors.__getitem__)
    lower = min(_lower_bound(by_k, len(data.classes)) for by_k in by_space)
    return BayesError(min(lower, errors[best]), errors[best], best)


def _coordinates(data: Labelled, schema: Schema) -> Array:
    """Place each row in a space without units: numbers as normal scores of their ranks, common categories one-hot."""
    table, columns = schema.align(data.table), [np.zeros((len(data.labels), 0))]
    for name, kind in sorted((schema.kinds or {}).items()):
        if kind == "categorical" and (schema.types.get(name) == "string"):
            codes = Codes.from_tables([Categories(name)], [table]).encode(table)[0]
            commonest = np.argsort(-np.bincount(codes), kind="stable")[:_MAX_LEVELS]
            columns.append(codes[:, None] == commonest)
        elif kind not in ("ignore", "text"):
            ranks = rankdata(table.numbers((name,)), nan_policy="omit")
            columns.append(np.nan_to_num(norm.ppf(ranks / (np.count_nonzero(ranks == ranks) + 1)))[:, None])
    coordinates, rng = np.hstack(columns, dtype=np.float32), np.random.default_rng(0)
    if coordinates.shape[1] > _MAX_COORDINATES:  # a random projection keeps distances, and bounds the work
        return coordinates @ rng.normal(size=(coordinates.shape[1], _MAX_COORDINATES)).astype(np.float32)
    return coordinates


def _neighbour_errors(space: Array, data: Labelled) -> dict[int, float]:
    """Return the leave-one-out error of k nearest neighbours, for several k."""
    sizes = [k for k in _NEIGHBOURS if k == 1 or 4 * k < len(space)]
    # A little noise gives equal rows different neighbours.
    jittered = (space + np.random.default_rng(0).normal(0, 1e-4, space.shape)).astype(np.float32)
    labels = data.labels[NearestNeighbors(n_neighbors=sizes[-1]).fit(jittered).kneighbors(return_distance=False)]
    votes, errors = np.zeros((len(space), len(data.classes)), np.float32), {}
    for k, column in enumerate(labels.T, 1):
        votes[np.arange(len(space)), column] += 1 - k * 1e-4  # the nearer class wins a tie
        if k in sizes:
            errors[k] = float(np.mean(votes.argmax(axis=1) != data.labels))
    return errors


def _lower_bound(errors: dict[int, float], n_classes: int) -> float:
    """Bound the Bayes error from below, given the errors of k nearest neighbours by k.

    The bound is that of Cover and Hart (1967), or for two classes that of Devroye (1981) at the best k.
    """
    k = min(errors, key=errors.__getitem__)
    if n_classes == 2 and k > 1:
        return errors[k] / (1 + k**-0.5)
    chance = max(1 - 1 / n_classes, 1e-9)
    return chance * (1 - max(0.0, 1 - errors[1] / chance) ** 0.5)
