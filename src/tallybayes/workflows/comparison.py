"""Cross-validate every model that suits a table, on the same folds."""

import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import tallybayes as tb
from tallybayes.arrays import Array
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.sampling import N_FOLDS, deal_folds, is_sampled
from tallybayes.workflows.bayes_error import MAX_ROWS, bracket
from tallybayes.workflows.cross_validation import baseline, out_of_fold, summarise

_FOR_TABLES = ["AutoNB", "MixedNB", "SPODE", "AODE", "TAN", "KDB", "GroupedNB", "CorrelatedNB"]


def command_name(estimator: str) -> str:
    return estimator.removesuffix("NB").lower()


def suitable_models(data: Labelled, kinds: dict[str, str], *, is_text: bool) -> dict[str, Any]:
    """By their names on the command line."""
    if is_text:
        fixed = ("multinomial", "complement", "bernoulli")
        return {"text": tb.TextNB(columns=kinds)} | {
            f"text --set model={name}": tb.TextNB(name, columns=kinds) for name in fixed
        }
    models = [getattr(tb, name)(columns=kinds) for name in _FOR_TABLES]
    models.append(tb.BoostedNB(tb.MixedNB(columns=kinds, numeric="binned")))
    schema = tb.MixedNB(columns=kinds)._schema(data)
    if set((schema.kinds or {}).values()) == {"categorical"}:
        models.append(tb.CategoricalNB())
    if not schema.types and len(schema.used) == len(schema.columns):
        numbers = np.nan_to_num(data.table.numbers(schema.columns))
        models.append(tb.GaussianNB())
        models += [tb.MultinomialNB(), tb.ComplementNB()] if numbers.min() >= 0 else []
        models += [tb.BernoulliNB()] if numbers.min() == 0 else []
    return {command_name(type(model).__name__): model for model in models}


def compare(
    data: Labelled, models: dict[str, Any], kinds: dict[str, str], watch: Callable[[list[Any]], Iterable[Any]]
) -> dict[str, Any]:
    """The models by rising log loss, the baseline, and the Bayes error. A model that refuses the table says why."""
    folds = deal_folds(data.labels)

    def scores(probabilities: Array) -> dict[str, float]:
        whole = summarise(data, probabilities, folds >= 0)
        by_fold = [summarise(data, probabilities, folds == fold) for fold in range(N_FOLDS)]
        spreads = {
            f"{key}_std": float(np.std([each[key] for each in by_fold], ddof=1)) for key in ("log_loss", "accuracy")
        }
        return {
            "log_loss": whole["log_loss"],
            "accuracy": whole["accuracy"],
            "macro_f1": whole["macro"]["f1"],
        } | spreads

    rows = np.flatnonzero(is_sampled(np.arange(len(folds)), MAX_ROWS, len(folds)))
    results: list[dict[str, Any]] = []
    refused, held_out = {}, {}
    for name, model in watch(list(models.items())):
        start = time.perf_counter()
        try:
            probabilities = out_of_fold(model, data)
        except ValueError as error:
            refused[name] = str(error)
        else:
            results.append({"model": name, "seconds": time.perf_counter() - start} | scores(probabilities))
            held_out[name] = probabilities[rows]
    if not results:
        raise ValueError(next(iter(refused.values())))
    results.sort(key=lambda result: result["log_loss"])
    interval = bracket(data.take(rows), held_out, kinds)
    # The models were scored on all the rows, and the neighbours on a sample.
    best = max(results, key=lambda result: result["accuracy"])
    if interval.best in held_out or 1 - best["accuracy"] < interval.upper:
        interval = interval._replace(upper=1 - best["accuracy"], best=best["model"])
    return {
        "rows": len(folds),
        "folds": N_FOLDS,
        "models": results,
        "baseline": scores(baseline(data)),
        "bayes_error": interval._replace(lower=min(interval.lower, interval.upper))._asdict(),
        "refused": refused,
    }
