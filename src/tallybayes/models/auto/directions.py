"""Choose projections of the numbers, whose bins can follow a boundary that runs across the columns.

They are linear discriminants, principal components, and differences of columns that move together.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.encoding.features import Projection
from tallybayes.models.auto.hyperparameters import HYPER
from tallybayes.tables.folds import N_FOLDS
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name, compact

_MAX_PRODUCTS = 2**24  # for a covariance matrix, which some thousands of rows settle
_STEPS_PER_DEVIATION = 16


class Direction(NamedTuple):
    """A projection, with held-out values on the sample if it was fitted to the labels.

    Such a projection flatters its own rows, so each `held_out` value is made without the labels of its fold.
    """

    projection: Projection
    held_out: Array | None


def choose_directions(columns: Sequence[Name], sample: Labelled, folds: Array) -> list[Direction]:
    """Return projections of these columns, each over just the columns that have a real part in it."""
    if len(columns) < 2:
        return []
    values = np.array(sample.table.numbers(compact(columns)).T, np.float64, order="C")
    lows, highs, centres, deviations = np.array([_clip_and_measure(column) for column in values]).T
    varies = np.flatnonzero(deviations > 0)
    if len(varies) < 2:
        return []
    lows, highs, centres, deviations = (each[varies, None] for each in (lows, highs, centres, deviations))
    standard = np.nan_to_num((np.clip(values[varies], lows, highs) - centres) / deviations, copy=False)

    found = []
    for direction, held_out in _find_loadings(standard, sample, folds):
        order = np.argsort(-np.abs(direction).round(9), kind="stable")
        scale = np.sign(direction[order[0]]) / np.sqrt((direction**2).sum())
        direction = direction * scale
        kept = order[np.abs(direction[order]) > HYPER.min_loading]
        if len(kept) > 1:
            parts = np.hstack([lows, highs, centres, direction[:, None] / deviations, direction[:, None] ** 2])
            names = tuple(columns[place] for place in varies[kept])
            fields: list[Any] = list(zip(*parts[kept].tolist(), strict=True))
            found.append(Direction(Projection(names, *fields), None if held_out is None else held_out * scale))
    return found


def _clip_and_measure(column: Array) -> tuple[float, float, float, float]:
    """Return a low and a high bound that cut off outliers, and the mean and deviation within them.

    A useless column gets zeros.
    """
    known = np.sort(column[column == column])
    if len(known) < len(column) / 2 or np.abs(known[[0, -1]]).max() > 1e100:
        return 0, 0, 0, 0
    tail = int(HYPER.clipped_share * len(known))
    low, high = known[[tail, -1 - tail]] if known[tail] < known[-1 - tail] else known[[0, -1]]
    if high - low <= 1e-100:
        return 0, 0, 0, 0
    clipped = np.clip(known, low, high)
    mean, deviation = clipped.mean(), clipped.std()
    # The bounds move out to whole steps from the mean, so that the model does not hold one row's own value.
    step = deviation / _STEPS_PER_DEVIATION
    below, above = np.ceil((np.array([mean - low, high - mean]) / step).round(6))
    return mean - below * step, mean + above * step, mean, deviation


def _find_loadings(standard: Array, sample: Labelled, folds: Array) -> list[tuple[Array, Array | None]]:
    """Return each direction's loadings with any held-out values.

    `standard` is (n_columns, n_rows), with mean 0 and variance 1.
    """
    n_columns, n_rows = standard.shape
    some = slice(None, None, -(-n_rows * n_columns**2 // _MAX_PRODUCTS))
    class_rows = np.bincount(sample.labels)
    means = np.array([np.bincount(sample.labels, column) for column in standard]) / (class_rows + 1)
    within = _mean_products(standard[:, some] - means[:, sample.labels[some]])
    between = _mean_products(means * np.sqrt(class_rows * len(class_rows) / n_rows))
    correlations = within + between

    components = np.linalg.eigh(correlations)[1].T[::-1][: HYPER.n_components]
    directions: list[tuple[Array, Array | None]] = [(component, None) for component in components]
    rows_per_loading = min(n_rows, sample.weights.sum()) / n_columns
    if rows_per_loading >= HYPER.min_rows_per_loading:
        # Fisher's linear discriminants are the leading eigenvectors of `between`, once `within` is whitened.
        ridge = (HYPER.discriminant_ridge + n_columns / n_rows) * np.eye(n_columns)
        whitening = np.linalg.inv(np.linalg.cholesky(within + ridge))
        ratios, whitened = np.linalg.eigh(whitening @ between @ whitening.T)
        inverse = whitening.T @ whitening
        for place in range(-1, -min(HYPER.n_discriminants, len(class_rows) - 1, n_columns) - 1, -1):
            discriminant, held_out = whitened[:, place] @ whitening, None
            if rows_per_loading < HYPER.ample_rows_per_loading and ratios[place] > 1e-9:
                # The discriminant is a sum over rows, so each fold's part can be taken out again.
                targets = (discriminant @ means)[sample.labels] / (ratios[place] * n_rows * (1 - 1 / N_FOLDS))
                parts = np.array([np.bincount(folds, each) for each in (standard - means[:, sample.labels]) * targets])
                held_out = np.einsum("cr,cr->r", (discriminant[:, None] - inverse @ parts)[:, folds], standard)
            directions.append((discriminant, held_out))

    first, second = np.triu_indices(n_columns, 1)
    strengths = np.abs(correlations[first, second]).round(9)
    n_differences = HYPER.n_differences if n_columns > 2 else 0
    for pair in np.argsort(-strengths, kind="stable")[:n_differences]:
        if HYPER.min_correlation < strengths[pair]:
            difference = np.zeros(n_columns)
            difference[[first[pair], second[pair]]] = 1, -np.sign(correlations[first[pair], second[pair]])
            directions.append((difference, None))

    def varies(direction: Array) -> bool:
        """Say whether a direction holds more than rounding errors, unlike the difference of two equal columns."""
        return _mean_products(np.einsum("c,cr->r", direction, standard[:, some])[None]).item() > 1e-8

    return [(direction, held_out) for direction, held_out in directions if varies(direction)]


def _mean_products(rows: Array) -> Array:
    """Return the mean product of each pair of rows. It avoids BLAS, whose sums depend on its threads."""
    rows = np.ascontiguousarray(rows)
    return np.einsum("ar,br->ab", rows, rows) / rows.shape[1]
