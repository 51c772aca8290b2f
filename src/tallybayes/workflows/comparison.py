"""Cross-validate every model that suits a table, on the same folds."""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl

from tallybayes.base.interface import spell_count, watch
from tallybayes.estimators.mixed import MixedNB
from tallybayes.schema.labels import affirmative_class, positive_place
from tallybayes.schema.options import FileOptions
from tallybayes.scoring.metrics import RANKING_MEASURES
from tallybayes.sources.source import Purpose
from tallybayes.tables.folds import Split
from tallybayes.tables.labelled import Labelled
from tallybayes.workflows import cross_validation as cv
from tallybayes.workflows.bayes_error import bracket_error, independent_rows
from tallybayes.workflows.choice import suitable_models
from tallybayes.workflows.inputs import training_rows
from tallybayes.workflows.results import Measure, Result, TextTable, list_measures, ranking_blocks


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
        found = self._scores
        best, measures = found["models"][0], list_measures(found["baseline"], len(found["labels"]))
        ranking = [measure for measure in measures if measure.key in RANKING_MEASURES]
        rows = spell_count(found["rows"], "labelled row")
        folds = spell_count(found["folds"], "fold")
        yield f"{folds} of {rows} {self._origin}; ± is the standard deviation between folds."
        models = [*found["models"], found["baseline"] | {"model": "majority-class baseline"}]
        titles = ["AUC (95% interval)" if measure.key == "auc" else measure.title for measure in ranking]
        lines = [_table_line(scores, ranking) for scores in models]
        yield TextTable(["model", "log loss", "accuracy", "macro-F1", *titles, "seconds"], lines)
        yield from ranking_blocks(found | best, best["model"])
        yield ""
        yield from (f"Left out {name}: {reason}" for name, reason in found["refused"].items())
        error = "about {lower:.1%} to {upper:.1%} ({best})".format_map(found["bayes_error"])
        yield f"Bayes error, the least that any classifier could reach: {error}."


def _table_line(scores: dict[str, Any], ranking: list[Measure]) -> list[str]:
    """Spell one model's scores as the cells of a comparison's table."""
    forms = "{model}", "{log_loss:.3f} ± {log_loss_std:.3f}", "{accuracy:.1%} ± {accuracy_std:.1%}", "{macro_f1:.3f}"
    cells = [form.format_map(scores) for form in forms]
    for measure in ranking:
        interval = measure.spell_interval(scores) if measure.key == "auc" else ""
        cells.append(measure.spell(scores) + (f" ({interval})" if interval else ""))
    return [*cells, f"{scores['seconds']:.2f}" if "seconds" in scores else ""]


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
    rows = training_rows(X, Purpose(None, y, sample_weight, options=FileOptions.of(options)), columns)
    sample, rules = rows.sample().planning_sample, cv.FoldRules.of(rows, group, time)
    schema = MixedNB(columns=rules.kinds)._schema(sample)
    sample = cv.rows_to_hold_out(sample, schema)
    validation = cv.Validation.of(sample, schema, rules)
    origin = f"{'' if sample.is_whole else 'sampled '}from {rows.name}{validation.manner}"
    named = affirmative_class(sample.classes) if positive is None else positive
    place = positive_place(sample.classes, np.bincount(sample.labels, sample.weights), named)
    return Comparison(_rank_models(sample, validation, rules, place), origin)


def _rank_models(
    data: Labelled, validation: cv.Validation, rules: cv.FoldRules, positive: int | None
) -> dict[str, Any]:
    """Cross-validate each suitable model and the baseline, and return what `Comparison.to_dict` gives."""
    models, splits = suitable_models(data, rules.kinds), validation.splits

    def score(summarise: Callable[[list[Split]], dict[str, Any]]) -> dict[str, Any]:
        """Return the scores over all the folds, with the standard deviations between folds."""
        whole, by_fold = summarise(splits), [summarise([split]) for split in splits]
        scores = cv.headline_scores(whole) | {"macro_f1": whole["macro"]["f1"], "gains": whole["gains"]}
        for key in ("log_loss", "accuracy"):
            scores[f"{key}_std"] = float(np.std([fold[key] for fold in by_fold], ddof=min(len(splits) - 1, 1)))
        return scores

    rows = independent_rows(validation)
    results: list[dict[str, Any]] = []
    refused, held_out = {}, {}
    for name, model in watch(models.items(), "Comparing", len(models)):
        start = perf_counter()
        try:
            probabilities = cv.out_of_fold(rules.pass_to(model), data, splits)
        except ValueError as error:
            refused[name] = str(error)
        else:
            timing = {"model": name, "seconds": perf_counter() - start}
            results.append(timing | score(partial(cv.summarise, data, probabilities, positive=positive)))
            held_out[name] = probabilities[rows]
    if not results:
        raise ValueError(next(iter(refused.values())))
    results.sort(key=lambda result: result["log_loss"])
    bounds = bracket_error(data.take(rows), held_out, rules.kinds)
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
        "baseline": score(partial(cv.summarise_baseline, data, positive=positive)) | {"gains": []},
        "bayes_error": bounds._replace(lower=min(bounds.lower, bounds.upper))._asdict(),
        "refused": refused,
    }
