"""Score a model on labelled rows, as figures or as a page."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from operator import add
from pathlib import Path
from typing import Any

import polars as pl

from tallybayes.inspection.measurement import measure
from tallybayes.io.atomic import PathLike, check_output, open_replacement
from tallybayes.models.fitted import Fitted
from tallybayes.schema.options import FileOptions
from tallybayes.scoring.metrics import Metrics
from tallybayes.scoring.outputs import Costs
from tallybayes.sources.labelled import LabelledSource
from tallybayes.sources.opening import open_labelled
from tallybayes.sources.source import Purpose
from tallybayes.tables.labelled import Labelled
from tallybayes.workflows.inputs import Model, open_model
from tallybayes.workflows.reading import resolve_costs
from tallybayes.workflows.results import Result, TextTable, list_measures, new_labels_note, ranking_blocks


@dataclass(repr=False)
class Evaluation(Result):
    """A model's scores. `to_frame()` has each `class` with its `precision`, `recall`, `f1` and `support`.

    `to_dict()` has `rows`, `unlabelled_rows`, `accuracy`, `log_loss`, `brier_score`, `calibration_error`, `per_class`,
    `macro`, `weighted`, `labels`, `new_labels` and `confusion_matrix`; and with costs, `mean_cost` and
    `mean_cost_most_probable`. With weights, every count of rows is their total weight.

    It also has the `positive` class, `auc`, `average_precision`, `ks` and `top_3_accuracy`, each None where it does not
    apply; their 95% `intervals`; and `gains`, in which each `decile` has its `rows`, `positives`, `rate`, mean
    `probability`, `lift` and cumulative `gain`.
    """

    _summary: dict[str, Any]
    _description: list[str]

    def to_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self._summary)

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame([{"class": label} | scores for label, scores in self._summary["per_class"].items()])

    def _blocks(self) -> Iterator[str | TextTable]:
        summary = self._summary
        yield from self._description
        yield from new_labels_note(summary)
        measures = list_measures(summary, len(summary["labels"]))
        values = [(measure.title, measure.spell(summary), measure.spell_interval(summary)) for measure in measures]
        yield TextTable(["measure", "value", "95% interval" if summary["intervals"] else ""], values)
        yield from ranking_blocks(summary)
        means = {"macro mean": summary["macro"], "weighted mean": summary["weighted"]}
        lines = [
            (name, *(f"{scores[key]:.3f}" for key in ("precision", "recall", "f1")), round(scores["support"], 2))
            for name, scores in [*summary["per_class"].items(), *means.items()]
        ]
        yield TextTable(["class", "precision", "recall", "F1", "support"], lines)
        matrix = zip(summary["labels"], summary["confusion_matrix"], strict=True)
        counts = [(label, *(round(count, 2) for count in row)) for label, row in matrix]
        yield TextTable(["confusion: true \\ predicted", *summary["labels"]], counts)


def evaluate(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    costs: Any = None,
    sample_weight: Any = None,
    positive: Any = None,
    **options: Any,
) -> Evaluation:
    """Score a model on labelled rows, which it should not have been trained on.

    Parameters
    ----------
    model : estimator or path
        A fitted model, or the file of one.
    X : table or path
        Any input that `fit` takes, or a file that `read_table` reads. A file is streamed.
    y : array-like of shape (n_rows,) or str, default=None
        The labels, or the name of their column. By default, the column that the model was trained on.
    costs : dict or path, default=None
        {true_class: {action: cost}}, or a file for `read_costs`. It adds the mean cost of the decisions.
    sample_weight : array-like of shape (n_rows,) or str, default=None
        Each row's weight, or the name of their column.
    positive : label, default=None
        The class to rank the rows by. By default the one given to `train`, or else the rarer of two.
    **options : dict
        How to read the table: any keyword of `read_table`, such as `separator` or `missing`.

    Returns
    -------
    evaluation : Evaluation
        Accuracy, log loss, ranking measures, gains, calibration, scores by class and the confusion matrix. It prints as
        tables, and has `to_dict()` and `to_frame()`.

    Examples
    --------
    >>> from tallybayes import GaussianNB, evaluate
    >>> model = GaussianNB().fit([[1.0], [2.0], [8.0], [9.0]], list("aabb"))
    >>> evaluate(model, [[0.0], [7.0], [3.0], [9.5]], list("abbb"))["accuracy"]
    0.75
    """
    fitted = open_model(model).fitted
    prices = resolve_costs(fitted, costs, reading := FileOptions.of(options))
    rows = open_labelled(X, Purpose(fitted, y, sample_weight, options=reading))
    return Evaluation(summarise_rows(fitted, rows, prices, positive), rows.describe())


def write_report(model: Model, X: Any, y: Any, path: PathLike, *, positive: Any = None, **options: Any) -> None:
    """Write one HTML page about a model on labelled rows. It needs the extra [plot], and no other file or network.

    Parameters
    ----------
    model : estimator or path
        A fitted model, or the file of one.
    X : table or path
        Any input that `fit` takes, or a file that `read_table` reads. A file is streamed.
    y : array-like of shape (n_rows,), str or None
        The labels, or the name of their column. None stands for the column that the model was trained on.
    path : path
        The page to write.
    positive : label, default=None
        The class to rank the rows by. By default the one given to `train`, or else the rarer of two.
    **options : dict
        How to read the table: any keyword of `read_table`, such as `separator` or `missing`.
    """
    from tallybayes.report.page import render

    check_output(path, model, X)
    name, fitted = open_model(model)
    fitted = fitted if positive is None else fitted.with_positive(positive)
    rows = open_labelled(X, Purpose(fitted, y, options=FileOptions.of(options)))
    sample, summary = rows.sample().planning_sample, summarise_rows(fitted, rows, None)
    page = render(fitted, sample, rows.target or "the label", summary, model=name, file=Path(rows.name).name)
    with open_replacement(path) as file:
        file.write(page.encode())


def summarise_rows(fitted: Fitted, rows: LabelledSource, costs: Costs | None, positive: Any = None) -> dict[str, Any]:
    """Score a model on all the rows, batch by batch, and return what `Evaluation.to_dict` gives."""
    summary = rows.total(partial(_batch_metrics, fitted, costs, positive), add).summary()
    new_labels = summary["labels"][len(fitted.tallies.classes) :]
    return summary | {"unlabelled_rows": rows.n_unlabelled, "new_labels": new_labels}


def _batch_metrics(fitted: Fitted, costs: Costs | None, positive: Any, data: Labelled) -> Metrics:
    """Score a model on one batch. Unlike a closure, a partial of this can be pickled for workers."""
    return measure(fitted, data, costs, positive).metrics
