"""Could any classifier do better on these columns?"""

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
from tallybayes.workflows.cross_validation import Validation, out_of_fold

MAX_ROWS = 20_000
_MIN_ROWS = 10
_NEIGHBOURS = (1, 3, 5, 9, 15, 25)
_MAX_LEVELS = 30
_MAX_COORDINATES = 400


class BayesError(NamedTuple):
    """`upper` is the cross-validated error of `best`. `lower` is an estimate; see docs/decisions.md."""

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
    data = open_labelled(X, Purpose(y=y, takes_documents=not isinstance(y, str | None))).sample().sample(MAX_ROWS)
    if len(data.labels) < _MIN_ROWS:
        raise ValueError(f"Estimating the Bayes error takes at least {_MIN_ROWS} rows.")
    validation = Validation.of(data, MixedNB()._schema(data))
    rows, models = independent_rows(validation), (AutoNB(), MixedNB())
    held_out = {type(model).__name__: out_of_fold(model, data, validation.splits)[rows] for model in models}
    return bracket(data.take(rows), held_out)


def independent_rows(validation: Validation) -> Array:
    """Some tested rows, one of each group, since a copy would be a row's nearest neighbour."""
    tested = np.flatnonzero(np.any([split.test for split in validation.splits], axis=0))
    firsts = tested[np.sort(np.unique(validation.groups[tested], return_index=True)[1])]
    rows = firsts if len(firsts) >= _MIN_ROWS else tested
    return rows[is_sampled(np.arange(len(rows)), MAX_ROWS, len(rows))]


def bracket(data: Labelled, held_out: dict[str, Array], columns: Any = None) -> BayesError:
    """`held_out` has some models' out-of-fold probabilities."""
    errors = {
        name: float(np.mean(probabilities.argmax(axis=1) != data.labels)) for name, probabilities in held_out.items()
    }
    best = min(errors, key=errors.__getitem__)
    # Useless columns drown distances, so neighbours are also sought among the best model's predictions.
    spaces = {"its neighbours": np.sqrt(held_out[best])}
    if (coordinates := _coordinates(data, MixedNB(columns=columns)._schema(data))).size:
        spaces["nearest neighbours"] = coordinates
    by_k = {name: _neighbour_errors(space, data) for name, space in spaces.items()}
    if "nearest neighbours" in by_k:
        errors["nearest neighbours"] = min(by_k["nearest neighbours"].values())
    best = min(errors, key=errors.__getitem__)
    lower = min(_lower_bound(neighbours, len(data.classes)) for neighbours in by_k.values())
    return BayesError(min(lower, errors[best]), errors[best], best)


def _coordinates(data: Labelled, schema: Schema) -> Array:
    """Numbers as normal scores of their ranks, which have no unit, and a column for each common category."""
    table, columns = schema.align(data.table), [np.zeros((len(data.labels), 0))]
    for name, kind in sorted((schema.kinds or {}).items()):
        if kind == "categorical" and (schema.types.get(name) == "string"):
            codes = Codes.seen_in([Categories(name)], [table]).encode(table)[0]
            columns.append(
                codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[: min(_MAX_LEVELS, codes.max() + 1)]
            )
        elif kind not in ("ignore", "text"):
            ranks = rankdata(table.numbers((name,)), nan_policy="omit")
            columns.append(np.nan_to_num(norm.ppf(ranks / (np.count_nonzero(ranks == ranks) + 1)))[:, None])
    coordinates, rng = np.hstack(columns, dtype=np.float32), np.random.default_rng(0)
    if coordinates.shape[1] > _MAX_COORDINATES:  # a random projection keeps distances, and bounds the work
        return coordinates @ rng.normal(size=(coordinates.shape[1], _MAX_COORDINATES)).astype(np.float32)
    return coordinates


def _neighbour_errors(space: Array, data: Labelled) -> dict[int, float]:
    """Leave-one-out errors by number of neighbours. A little noise gives equal rows different neighbours."""
    sizes = [k for k in _NEIGHBOURS if k == 1 or 4 * k < len(space)]
    jittered = (space + np.random.default_rng(0).normal(0, 1e-4, space.shape)).astype(np.float32)
    labels = data.labels[NearestNeighbors(n_neighbors=sizes[-1]).fit(jittered).kneighbors(return_distance=False)]
    votes, errors = np.zeros((len(space), len(data.classes)), np.float32), {}
    for k, column in enumerate(labels.T, 1):
        votes[np.arange(len(space)), column] += 1 - k * 1e-4  # the nearer class wins a tie
        if k in sizes:
            errors[k] = float(np.mean(votes.argmax(axis=1) != data.labels))
    return errors


def _lower_bound(errors: dict[int, float], n_classes: int) -> float:
    """Cover and Hart's bound, or for two classes Devroye's at the best number of neighbours."""
    k = min(errors, key=errors.__getitem__)
    if n_classes == 2 and k > 1:
        return errors[k] / (1 + k**-0.5)
    chance = max(1 - 1 / n_classes, 1e-9)
    return chance * (1 - max(0.0, 1 - errors[1] / chance) ** 0.5)
