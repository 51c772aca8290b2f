"""Cross-validate every model that suits a table, on the same folds."""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl

from tallybayes.base.interface import counted, watch
from tallybayes.estimators.mixed import MixedNB
from tallybayes.schema.labels import affirmative, positive_place
from tallybayes.schema.options import FileOptions
from tallybayes.scoring.metrics import RANKING_MEASURES
from tallybayes.tables.folds import Split
from tallybayes.tables.labelled import Labelled
from tallybayes.workflows.bayes_error import bracket, independent_rows
from tallybayes.workflows.choice import suitable_models, told_of_rows, without_group
from tallybayes.workflows.cross_validation import (
    Validation,
    headline,
    listed,
    out_of_fold,
    summarise,
    summarise_baseline,
)
from tallybayes.workflows.inputs import training_rows
from tallybayes.workflows.results import (
    MEASURES,
    Result,
    TextTable,
    gains_table,
    interval,
    present,
    ranking_note,
    value,
)


@dataclass(repr=False)
class Comparison(Result):
    """The models by rising log loss. `to_frame()` has a row for each.

    `to_dict()` has `rows`, `folds`, `labels`, `positive`, `models`, `baseline`, `bayes_error`, and why any models were
    `refused`. A model has `model`, `seconds`, `log_loss`, `accuracy`, `macro_f1`, `log_loss_std` and `accuracy_std`;
    and as in `evaluate`, `auc`, `average_precision`, `ks`, `top_3_accuracy`, `intervals` and `gains`.
    """

    _scores: dict[str, Any]
    _origin: str

    def to_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self._scores)

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(self._scores["models"]).drop("intervals", "gains")

    def _blocks(self) -> Iterator[str | TextTable]:
        def line(scores: dict[str, Any]) -> list[str]:
            forms = (
                "{model}",
                "{log_loss:.3f} ± {log_loss_std:.3f}",
                "{accuracy:.1%} ± {accuracy_std:.1%}",
                "{macro_f1:.3f}",
            )
            cells = [form.format_map(scores) for form in forms]
            for key in ranking:
                ends = scores["intervals"].get(key) if key == "auc" else None
                cells.append(value(scores, key) + (f" ({interval(scores, key)})" if ends else ""))
            return [*cells, f"{scores['seconds']:.2f}" if "seconds" in scores else ""]

        found = self._scores
        ranking = [key for key in present(found["baseline"] | {"labels": found["labels"]}) if key in RANKING_MEASURES]
        rows = counted(found["rows"], "labelled row")
        yield f"{counted(found['folds'], 'fold')} of {rows} {self._origin}; ± is the standard deviation between folds."
        models = [*found["models"], found["baseline"] | {"model": "majority-class baseline"}]
        titles = ["AUC (95% interval)" if key == "auc" else MEASURES[key][0] for key in ranking]
        yield TextTable(["model", "log loss", "accuracy", "macro-F1", *titles, "seconds"], list(map(line, models)))
        yield from ranking_note(found | models[0])
        yield from [f"The gains are those of {models[0]['model']}."] * bool(models[0]["gains"])
        yield from gains_table(models[0])
        yield ""
        yield from (f"Left out {name}: {reason}" for name, reason in found["refused"].items())
        error = "about {lower:.1%} to {upper:.1%} ({best})".format_map(found["bayes_error"])
        yield f"Bayes error, the least that any classifier could reach: {error}."


def compare(
    X: Any,
    y: Any = None,
    *,
    columns: Mapping[Any, str] | None = None,
    sample_weight: Any = None,
    group: Any = None,
    time: Any = None,
    positive: Any = None,
    **options: Any,
) -> Comparison:
    """Cross-validate every model that suits a table on the same five folds, and rank them by log loss.

    Copies of a row stay in one fold. A large table is judged on its planning sample of at most 65,536 rows.

    Parameters
    ----------
    X : table or path
        Any input that `fit` takes, or a file that `read_table` reads. A file is streamed.
    y : array-like of shape (n_rows,) or str, default=None
        The labels, or the name of their column. Only a file that marks its own labels needs none.
    columns : dict, default=None
        Kinds by column, such as {"zip": "categorical"}. The other columns are inferred.
    sample_weight : array-like of shape (n_rows,) or str, default=None
        Each row's weight, or the name of their column.
    group : str or int, default=None
        The column that says which rows belong together. It is no feature, and folds hold out whole groups.
    time : str or int, default=None
        The column of dates or numbers that says which rows come later. Each of the latest three fifths is then a fold,
        and is predicted from the rows before it.
    positive : label, default=None
        The class to rank the rows by. By default, the rarer of two.
    **options : dict
        How to read the table: any keyword of `read_table`, such as `separator` or `missing`.

    Returns
    -------
    comparison : Comparison
        It prints as a table, and has `to_dict()` and `to_frame()`.

    Examples
    --------
    >>> from tallybayes import compare
    >>> table = {"door": ["open", "shut"] * 20, "alarm": ["on", "off"] * 20}
    >>> compare(table, "alarm").to_frame()["accuracy"].max()
    1.0
    """
    rows = training_rows(X, y, sample_weight, columns, FileOptions.of(options))
    sample, group, time = (
        rows.sample().planning_sample,
        rows.holdout_column("group", group),
        rows.holdout_column("time", time),
    )
    kinds = without_group(rows.kinds, group)
    schema = MixedNB(columns=kinds)._schema(sample)
    sample = listed(sample, schema)
    validation = Validation.of(sample, schema, group, time, kinds)
    models = {name: told_of_rows(model, group, time) for name, model in suitable_models(sample, kinds).items()}
    origin = f"{'' if sample.is_whole else 'sampled '}from {rows.name}{validation.manner}"
    named = affirmative(sample.classes) if positive is None else positive
    place = positive_place(sample.classes, np.bincount(sample.labels, sample.weights), named)
    return Comparison(_ranked(sample, validation, models, kinds, place), origin)


def _ranked(
    data: Labelled, validation: Validation, models: dict[str, Any], kinds: Mapping[Any, str], positive: int | None
) -> dict[str, Any]:
    """The models by rising log loss, the baseline, and the Bayes error. A model that refuses the table says why."""
    splits = validation.splits

    def scores(summary_of: Callable[[list[Split]], dict[str, Any]]) -> dict[str, Any]:
        whole, by_fold = summary_of(splits), [summary_of([split]) for split in splits]
        spreads = {
            f"{key}_std": float(np.std([summary[key] for summary in by_fold], ddof=min(len(splits) - 1, 1)))
            for key in ("log_loss", "accuracy")
        }
        return headline(whole) | {"macro_f1": whole["macro"]["f1"], "gains": whole["gains"]} | spreads

    rows = independent_rows(validation)
    results: list[dict[str, Any]] = []
    refused, held_out = {}, {}
    for name, model in watch(models.items(), "Comparing", len(models)):
        start = perf_counter()
        try:
            probabilities = out_of_fold(model, data, splits)
        except ValueError as error:
            refused[name] = str(error)
        else:
            timing = {"model": name, "seconds": perf_counter() - start}
            results.append(timing | scores(partial(summarise, data, probabilities, positive=positive)))
            held_out[name] = probabilities[rows]
    if not results:
        raise ValueError(next(iter(refused.values())))
    results.sort(key=lambda result: result["log_loss"])
    bounds = bracket(data.take(rows), held_out, kinds)
    # The models were scored on all the rows, and the neighbours on a sample.
    best = max(results, key=lambda result: result["accuracy"])
    if bounds.best in held_out or 1 - best["accuracy"] < bounds.upper:
        bounds = bounds._replace(upper=1 - best["accuracy"], best=best["model"])
    return {
        "rows": len(data.labels),
        "folds": len(splits),
        "labels": list(map(str, data.classes.tolist())),
        "positive": None if positive is None else str(data.classes.tolist()[positive]),
        "models": results,
        "baseline": scores(partial(summarise_baseline, data, positive=positive)) | {"gains": []},
        "bayes_error": bounds._replace(lower=min(bounds.lower, bounds.upper))._asdict(),
        "refused": refused,
    }
