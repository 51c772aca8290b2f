"""What `train` says of a new model: its score on rows that it has not seen, and why that score may mislead."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.encoding.binning import Binner
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Bins, Categories
from tallybayes.estimators.text import TextNB
from tallybayes.models.fitted import Fitted
from tallybayes.schema.schema import Schema
from tallybayes.scoring.metrics import CLIP
from tallybayes.tables.folds import Split
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name
from tallybayes.workflows.cross_validation import (
    Validation,
    at_chance,
    headline,
    out_of_fold,
    summarise,
    summarise_baseline,
)

_ROWS_FOR_LATEST = 100  # a fifth of fewer says too little
_ROWS_FOR_LEAKS = 50
_MAX_LEAK_ERROR = 0.03
_MAX_LEAK_ERROR_SHARE = 0.1  # of the majority class's errors


def held_out_scores(
    estimator: Any, sample: Labelled, validation: Validation, extras: Mapping[str, Any]
) -> dict[str, Any]:
    splits = validation.splits
    method = ("a fifth" if len(splits) == 1 else f"{len(splits)} folds") + ("" if sample.is_whole else " of a sample")
    return {"method": method + validation.manner} | _scores(estimator, sample, splits, **extras)


def latest_scores(
    estimator: Any, sample: Labelled, group: Name | None, kinds: Mapping[Name, str]
) -> dict[str, Any] | None:
    """On the latest fifth of the rows, by the date column that is latest: an order's date, and not a birthday."""
    schema = estimator._model.schema
    dates = [name for name, kind in schema.types.items() if kind == "date" and name != group]
    if not dates or len(sample.labels) < _ROWS_FOR_LATEST:
        return None
    days = np.nan_to_num(schema.align(sample.table).numbers(tuple(dates)), nan=-np.inf)
    column = dates[int(np.sort(days, axis=0)[len(days) // 2].argmax())]
    with suppress(ValueError):  # as when all rows have one date
        splits = Validation.of(sample, schema, group, column, kinds).splits[:1]
        return {"column": column} | _scores(estimator, sample, splits)
    return None


def _scores(estimator: Any, sample: Labelled, splits: Sequence[Split], **extras: Any) -> dict[str, Any]:
    fitted, labels = estimator._model, sample.classes.tolist()
    label = None if (place := fitted.positive()) is None else fitted.tallies.classes.tolist()[place]
    positive = labels.index(label) if label in labels else None
    summary = summarise(sample, out_of_fold(estimator, sample, splits, **extras), splits, positive)
    return _beside_baseline(summary, summarise_baseline(sample, splits, positive))


def _beside_baseline(summary: Mapping[str, Any], baseline: Mapping[str, Any]) -> dict[str, Any]:
    shared = {key: summary[key] for key in ("positive", "gains")}
    return {"model": headline(summary), "baseline": headline(baseline)} | shared


def tested_scores(fitted: Fitted, summary: dict[str, Any], name: str) -> dict[str, Any]:
    """From the `summary` of an evaluation on another table."""
    shares = np.sum(summary["confusion_matrix"], axis=1) / summary["rows"]
    counts = fitted.tallies.class_counts
    prior = np.pad(counts / counts.sum(), (0, len(shares) - len(counts)))
    commonest = np.argsort(-prior, kind="stable")
    guessed = {
        "accuracy": float(shares[commonest[0]]),
        "log_loss": float(-shares @ np.log(np.maximum(prior, CLIP))),
        "top_3_accuracy": float(shares[commonest[:3]].sum()) if len(counts) > 2 else None,
    }
    return {"method": name} | _beside_baseline(summary, at_chance(summary) | guessed)


def possible_leaks(schema: Schema, sample: Labelled, splits: Sequence[Split]) -> list[dict[str, Any]]:
    """The columns that alone give a near-perfect held-out `accuracy`, as one that is filled in afterwards does."""
    if schema.kinds is None or len(schema.used) < 2 or len(sample.labels) < _ROWS_FOR_LEAKS:
        return []
    data = sample.viewed(schema.align)
    majority_error = _error(data, np.zeros(len(data.labels), np.intp), splits)

    def error_of(name: Name) -> float:
        if name in schema.texts:
            kinds = dict.fromkeys(schema.columns, "ignore") | {name: "text"}
            probabilities = out_of_fold(TextNB("multinomial", columns=kinds), sample, splits)
            return 1 - summarise(sample, probabilities, splits, 0)["accuracy"]
        is_category = (schema.kinds or {})[name] == "categorical" or schema.types.get(name) == "string"
        feature = Categories(name) if is_category else Bins(name, Binner(data, "mdl", 0).bins(name).edges)
        return _error(data, Codes.seen_in([feature], [data.table]).encode(data.table)[0], splits)

    names = list(schema.used) if len(schema.texts) < len(schema.used) else []
    most = min(_MAX_LEAK_ERROR, _MAX_LEAK_ERROR_SHARE * majority_error)
    errors = zip(names, data.for_each(error_of, names), strict=True)
    return [{"column": name, "accuracy": 1 - error} for name, error in errors if error < most]


def _error(data: Labelled, codes: Array, splits: Sequence[Split]) -> float:
    """Of answering with the commonest class of each code. Code 0, a missing cell, may give the label away too."""
    from scipy.sparse import coo_array

    wrong = tested = 0.0
    for train, test in splits:
        labels, weights = data.labels[train], data.weights[train]
        counts = coo_array((weights, (codes[train], labels)), (codes.max() + 1, len(data.classes))).tocsr()
        answers = np.where(
            np.diff(counts.indptr), np.ravel(counts.argmax(axis=1)), np.bincount(labels, weights).argmax()
        )
        wrong += data.weights[test] @ (answers[codes[test]] != data.labels[test])
        tested += data.weights[test].sum()
    return float(wrong / tested)
