"""What `train` says of a new model: its score on rows that it has not seen, and why that score may mislead."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.encoding.binning import Binner
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Bins, Categories
from tallybayes.estimators.base import Classifier
from tallybayes.estimators.text import TextNB
from tallybayes.models.fitted import Fitted
from tallybayes.schema.schema import Schema
from tallybayes.scoring.metrics import CLIP
from tallybayes.tables.folds import Split
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name
from tallybayes.workflows import cross_validation as cv

_ENOUGH_FOR_ONE_FOLD = 5_000
_ROWS_FOR_LATEST = 100  # a fifth of fewer says too little
_ROWS_FOR_LEAKS = 50
_MAX_LEAK_ERROR = 0.03
_MAX_LEAK_ERROR_SHARE = 0.1  # of the majority class's errors


def check_model(
    estimator: Classifier, sample: Labelled, rules: cv.FoldRules, extras: Mapping[str, Any], *, cross_validates: bool
) -> dict[str, Any]:
    """Return the `held_out`, `latest` and `possible_leaks` of `Training.to_dict`. `extras` go to each `fit`."""
    schema, checks = estimator._model.schema, dict[str, Any]()
    try:
        sample = cv.rows_to_hold_out(sample, schema)
        splits, _, manner = cv.Validation.of(sample, schema, rules)
        if len(sample.labels) > _ENOUGH_FOR_ONE_FOLD and rules.group is None:  # one large group may fill a fold
            splits = splits[:1]
        if cross_validates:
            method = "a fifth" if len(splits) == 1 else f"{len(splits)} folds"
            method += manner if sample.is_whole else f" of a sample{manner}"
            checks["held_out"] = {"method": method} | _score_splits(estimator, sample, splits, **extras)
    except ValueError as error:
        return {"held_out": {"refused": str(error)}}
    latest = _score_latest(estimator, sample, rules) if rules.time is None else None
    return checks | {"latest": latest, "possible_leaks": _possible_leaks(schema, sample, splits)}


def _score_latest(estimator: Classifier, sample: Labelled, rules: cv.FoldRules) -> dict[str, Any] | None:
    """Score the latest fifth of the rows from the earlier ones, or return None if they cannot be ordered in time."""
    schema = estimator._model.schema
    dates = [name for name, kind in schema.types.items() if kind == "date" and name != rules.group]
    if not dates or len(sample.labels) < _ROWS_FOR_LATEST:
        return None
    days = np.nan_to_num(schema.align(sample.table).numbers(tuple(dates)), nan=-np.inf)
    # Take the column with the latest median: an order's date, and not a birthday.
    column = dates[int(np.sort(days, axis=0)[len(days) // 2].argmax())]
    with suppress(ValueError):  # as when all rows have one date
        splits = cv.Validation.of(sample, schema, rules._replace(time=column)).splits[:1]
        return {"column": column} | _score_splits(estimator, sample, splits)
    return None


def _score_splits(estimator: Classifier, sample: Labelled, splits: Sequence[Split], **extras: Any) -> dict[str, Any]:
    """Cross-validate an estimator on the `splits`, and return its scores beside the baseline's."""
    fitted, labels = estimator._model, sample.classes.tolist()
    label = None if (place := fitted.positive()) is None else fitted.tallies.classes.tolist()[place]
    positive = labels.index(label) if label in labels else None
    summary = cv.summarise(sample, cv.out_of_fold(estimator, sample, splits, **extras), splits, positive)
    return _pair_with_baseline(summary, cv.summarise_baseline(sample, splits, positive))


def _pair_with_baseline(summary: Mapping[str, Any], baseline: Mapping[str, Any]) -> dict[str, Any]:
    """Return the headline scores of a model and of its baseline, with the model's positive class and gains."""
    shared = {key: summary[key] for key in ("positive", "gains")}
    return {"model": cv.headline_scores(summary), "baseline": cv.headline_scores(baseline)} | shared


def score_against_prior(fitted: Fitted, summary: dict[str, Any], name: str) -> dict[str, Any]:
    """Return a model's scores on the test table `name`, from their `summary`, beside those of its class prior."""
    shares = np.sum(summary["confusion_matrix"], axis=1) / summary["rows"]
    counts = fitted.tallies.class_counts
    prior = np.pad(counts / counts.sum(), (0, len(shares) - len(counts)))
    commonest = np.argsort(-prior, kind="stable")
    guessed = {
        "accuracy": float(shares[commonest[0]]),
        "log_loss": float(-shares @ np.log(np.maximum(prior, CLIP))),
        "top_3_accuracy": float(shares[commonest[:3]].sum()) if len(counts) > 2 else None,
    }
    return {"method": name} | _pair_with_baseline(summary, cv.reset_to_chance(summary) | guessed)


def _possible_leaks(schema: Schema, sample: Labelled, splits: Sequence[Split]) -> list[dict[str, Any]]:
    """List the columns that alone give a near-perfect held-out accuracy, as one that is filled in afterwards does."""
    if schema.kinds is None or len(schema.used) < 2 or len(sample.labels) < _ROWS_FOR_LEAKS:
        return []
    data = sample.with_view(schema.align)
    majority_error = _one_rule_error(data, np.zeros(len(data.labels), np.intp), splits)

    def error_of(name: Name) -> float:
        if name in schema.texts:
            kinds = dict.fromkeys(schema.columns, "ignore") | {name: "text"}
            probabilities = cv.out_of_fold(TextNB("multinomial", columns=kinds), sample, splits)
            return 1 - cv.summarise(sample, probabilities, splits, 0)["accuracy"]
        is_category = (schema.kinds or {})[name] == "categorical" or schema.types.get(name) == "string"
        feature = Categories(name) if is_category else Bins(name, Binner(data, "mdl", 0).bins(name).edges)
        return _one_rule_error(data, Codes.from_tables([feature], [data.table]).encode(data.table)[0], splits)

    names = list(schema.used) if len(schema.texts) < len(schema.used) else []
    most = min(_MAX_LEAK_ERROR, _MAX_LEAK_ERROR_SHARE * majority_error)
    errors = zip(names, data.map_columns(error_of, names), strict=True)
    return [{"column": name, "accuracy": 1 - error} for name, error in errors if error < most]


def _one_rule_error(data: Labelled, codes: Array, splits: Sequence[Split]) -> float:
    """Return the held-out error of predicting the commonest class of each code, which is 1R (Holte, 1993).

    Code 0, a missing cell, counts like any other, since it too may give the label away.
    """
    from scipy.sparse import coo_array

    wrong = tested = 0.0
    for train, test in splits:
        labels, weights = data.labels[train], data.weights[train]
        counts = coo_array((weights, (codes[train], labels)), (codes.max() + 1, len(data.classes))).tocsr()
        is_seen, majority = np.diff(counts.indptr) > 0, np.bincount(labels, weights).argmax()
        answers = np.where(is_seen, np.ravel(counts.argmax(axis=1)), majority)
        wrong += data.weights[test] @ (answers[codes[test]] != data.labels[test])
        tested += data.weights[test].sum()
    return float(wrong / tested)
