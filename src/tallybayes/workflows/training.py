"""Fit a model on a table, a file or a cluster's files, and score it on held-out rows."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from tallybayes.base.interface import option, spell_count
from tallybayes.estimators.base import Classifier
from tallybayes.estimators.text import TextNB
from tallybayes.estimators.updatable import Updatable
from tallybayes.io.atomic import PathLike, check_output, is_path
from tallybayes.models.fitted import Fitted
from tallybayes.persistence.journal import journal_path
from tallybayes.schema.kinds import Ignored
from tallybayes.schema.labels import positive_place
from tallybayes.schema.options import FileOptions
from tallybayes.sources.opening import open_labelled, open_rows
from tallybayes.sources.source import Purpose
from tallybayes.tables.column import count_missing
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Table
from tallybayes.workflows.choice import choose_estimator, new_estimator
from tallybayes.workflows.cross_validation import FoldRules
from tallybayes.workflows.evaluation import summarise_rows
from tallybayes.workflows.held_out import check_model, score_against_prior
from tallybayes.workflows.inputs import Model, dask_client, training_rows
from tallybayes.workflows.results import Result, TextTable, list_measures, new_labels_note, ranking_blocks, short_name
from tallybayes.workflows.updating import require_updatable


@dataclass(repr=False)
class Training(Result):
    """A fitted `model`, and an account of it.

    `to_frame()` has each `column` with its `kind`, the share that is `missing`, and the `reason` if it is ignored.
    `to_dict()` has `model`, `target`, `classes`, those `columns`, and `held_out`: why it was `refused`, or else its
    `method`, `positive` class and `gains`, and the scores of the `model` and the `baseline`. Those are `accuracy`,
    `log_loss`, `auc`, `average_precision`, `ks`, `top_3_accuracy` and `intervals`, as in `evaluate`. `latest` is None,
    or has the same for the latest rows by a date `column`. Each of `possible_leaks` has a `column`, and the `accuracy`
    that it gives alone.
    """

    model: Classifier
    _columns: list[dict[str, Any]]
    _checks: dict[str, Any]
    _description: list[str]
    _ending: list[str]

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": type(self.model).__name__,
            "target": self.model._model.schema.target,
            "classes": list(map(str, self.model.classes_)),
            "columns": self._columns,
            "held_out": {},
            "latest": None,
            "possible_leaks": [],
        } | self._checks

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(self._columns, infer_schema_length=None)

    def _blocks(self) -> Iterator[str | TextTable]:
        found = self.to_dict()
        held_out, latest = found["held_out"], found["latest"]
        yield from self._description
        target = f"Target {found['target']}" if found["target"] else "Target"
        yield f"{target}: {spell_count(len(found['classes']), 'class')}. Model: {found['model']}."
        lines = [(row["column"], row["kind"], f"{row['missing']:.1%}", row["reason"] or "") for row in self._columns]
        why = "why" if any(row["reason"] for row in self._columns) else ""
        yield TextTable(["column", "kind", "missing", why], lines, left=(0, 1, 3))
        if "refused" in held_out:
            yield from ["", f"No held-out score. {held_out['refused']}"]
        elif held_out:
            yield _score_table(f"held out ({held_out['method']})", found, held_out)
        if latest:
            yield _score_table(f"the latest fifth by {latest['column']}, from earlier rows", found, latest)
        if "model" in held_out:
            yield from new_labels_note(held_out)
            yield from ranking_blocks(held_out | held_out["model"])
        if leaks := found["possible_leaks"]:
            yield ""
            yield from (f"Possible leak: {leak['column']} alone gives {leak['accuracy']:.1%}." for leak in leaks)
            remedy = option("columns", {leaks[0]["column"]: "ignore"})
            yield f"If a column is not known until the label is, leave it out with {remedy}."
            yield f"If it names groups of rows, and new groups will come, use {option('group', leaks[0]['column'])}."
        yield from self._ending


def _score_table(title: str, found: dict[str, Any], scores: dict[str, Any]) -> TextTable:
    """Tabulate a model's `scores` and their intervals above the baseline's. `found` is `Training.to_dict()`."""
    ours, measures = scores["model"], list_measures(scores["model"], len(found["classes"]))
    lines = [[found["model"], *(measure.spell(ours) for measure in measures)]]
    if ours["auc"] is not None:
        lines.append(["  95% interval", *(measure.spell_interval(ours) for measure in measures)])
    lines.append(["majority-class baseline", *(measure.spell(scores["baseline"]) for measure in measures)])
    return TextTable([title, *(measure.title for measure in measures)], lines)


def train(
    X: Any,
    y: Any = None,
    *,
    model: Any = None,
    columns: Mapping[Any, str] | None = None,
    parameters: Mapping[str, Any] | None = None,
    sample_weight: Any = None,
    group: Any = None,
    time: Any = None,
    test: Any = None,
    unlabelled: Any = None,
    positive: Any = None,
    plan_from: Model | None = None,
    fix_plan: bool = False,
    keep_rows: bool = False,
    scheduler: Any = None,
    output: PathLike | None = None,
    **options: Any,
) -> Training:
    """Fit a model on all the rows, and score it on held-out ones: by five folds, or one of them past 5,000 rows.

    Copies of a row stay in one fold. A table with dates is also scored on its latest rows, and a column that alone
    gives a near-perfect score is named as a possible leak.

    Parameters
    ----------
    X : table or path
        Any input that `fit` takes, or a file that `read_table` reads. A file is streamed.
    y : array-like of shape (n_rows,) or str, default=None
        The labels, or the name of their column. Only a file that marks its own labels needs none. A text file's
        labels are whole numbers or truth values if all of them spell such, and otherwise text.
    model : str or estimator, default=None
        An estimator to copy, or a class name in lower case without NB, such as "mixed". By default "auto", or "text"
        for documents alone.
    columns : dict, default=None
        Kinds by column, such as {"zip": "categorical"}. The other columns are inferred.
    parameters : dict, default=None
        Parameters to set on the model.
    sample_weight : array-like of shape (n_rows,) or str, default=None
        Each row's weight, or the name of their column.
    group : str or int, default=None
        The column that says which rows belong together. It is no feature. Folds hold out whole groups, as does
        `AutoNB`'s own search.
    time : str or int, default=None
        The column of dates or numbers that says which rows come later. Folds are then later than their training rows,
        in `AutoNB`'s own search too.
    test : table, path or tuple (X, y), default=None
        Labelled rows to score the model on, in place of the folds.
    unlabelled : sequence of str, table or path, default=None
        Documents without labels, for `TextNB` to learn from too. A file of bare text has one on each line.
    positive : label, default=None
        The class to rank the rows by, which the model then remembers. By default, the one of two that says yes,
        true or 1, or else the rarer.
    plan_from : estimator or path, default=None
        A fitted model whose plan and parameters to take, so that the two can be merged.
    fix_plan : bool, default=False
        Whether to hold the plan as it is, whatever rows are added later.
    keep_rows : bool, default=False
        Whether to write the rows to a journal beside the `output`, so that updates can plan again on all of them.
    scheduler : str, default=None
        The address of a Dask scheduler. X is then a glob of files that its workers can read.
    output : path, default=None
        Where to save the model.
    **options : dict
        How to read the table: any keyword of `read_table`, such as `separator` or `missing`.

    Returns
    -------
    training : Training
        Its `model` is the fitted estimator. It prints what was read, each column's kind and the held-out scores.

    Examples
    --------
    >>> from tallybayes import train
    >>> pets = {"kg": [3.1, 4.2, 21.5, 30.1] * 5, "pet": ["cat", "cat", "dog", "dog"] * 5}
    >>> training = train(pets, "pet", model="mixed")
    >>> training["held_out"]["model"]["accuracy"], training.model.predict({"kg": 4.2}).tolist()
    (1.0, ['cat'])
    """
    reading, estimator = FileOptions.of(options), None if model is None else new_estimator(model)
    if plan_from is not None and (model or columns or parameters or not (group is time is unlabelled is None)):
        others = ", ".join(map(option, ("model", "columns", "parameters", "group", "time", "unlabelled")))
        raise ValueError(f"{option('plan_from')} brings its own model and parameters. Leave out {others}.")
    check_output(output, X, plan_from, test, unlabelled)
    if is_path(test) and str(test) != "-":
        Path(test).stat()  # a wrong name should not wait for the fit
        if is_path(X) and Path(X).exists() and Path(test).samefile(X):
            raise ValueError(f"{option('test')} names the training file, whose rows would flatter the model.")
    with dask_client(scheduler) as client:
        planned = None if plan_from is None else require_updatable(plan_from)
        if planned is None:
            of_table = reading if unlabelled is None else replace(reading, lines=None)  # bare lines have no labels
            rows = training_rows(X, Purpose(None, y, sample_weight, options=of_table, client=client), columns)
        else:
            purpose = Purpose(planned._model, y, sample_weight, options=reading, learns=True, client=client)
            rows = open_labelled(X, purpose)
        check_output(output, *rows.paths)
        sample, extras = rows.sample().planning_sample, {}
        if planned is None:
            if sample.is_whole:  # refuse a wrong positive class before the fit
                positive_place(sample.classes, np.bincount(sample.labels), positive)
            asked = {**({} if estimator is None else estimator.get_params()), **(parameters or {})}
            group, time = asked.get("group") if group is None else group, asked.get("time") if time is None else time
            rules = FoldRules.of(rows, group, time)
            rules.read_columns(sample)  # refuses a useless column before the fit
            estimator = rules.pass_to(choose_estimator(estimator, sample, rules.kinds, parameters or {}))
            if unlabelled is not None:
                extras["unlabelled"] = _read_unlabelled(unlabelled, estimator, sample, reading)
            fitted = estimator.fit(rows, None, **extras)
        else:
            fitted = planned.fit_shard(rows, None)
    if fix_plan and isinstance(fitted, Updatable):
        fitted.fix_plan()
    if positive is not None:
        fitted = fitted._copy_with_model(fitted._model.with_positive(positive))
    ending, description = [], rows.describe()
    if unlabelled is not None:
        used = f"Learned from {spell_count(fitted.n_unlabelled_, 'unlabelled document')} too."
        unused = "The unlabelled documents were not used: they are too few, or held-out rows gave no sign of help."
        description.append(used if fitted.n_unlabelled_ else unused)
    if output is not None:
        fitted.save(output, keep_rows=keep_rows)
        ending = ["", f"Saved {output}, fitted on all {spell_count(rows.counts.n_labelled, 'labelled row')}."]
        if keep_rows:
            kept = f"Kept the rows in {journal_path(output).name}, for the next plan."
            ending.append(kept if fitted._kept else "Kept no rows, since this model's plan will not change.")
    # A plan from another model may have seen these rows, so none of them can be held out.
    checks = check_model(fitted, sample, rules, extras, cross_validates=test is None) if planned is None else {}
    if test is not None:
        checks["held_out"] = _score_test_table(fitted._model, test, reading)
    return Training(fitted, list(_describe_columns(fitted, sample)), checks, description, ending)


def _read_unlabelled(unlabelled: Any, estimator: Classifier, sample: Labelled, reading: FileOptions) -> Table:
    """Read unlabelled documents, as a model of the labelled `sample` would read them."""
    if not isinstance(estimator, TextNB):
        raise ValueError(f"{option('unlabelled')} is for documents alone. Pass {option('model', 'text')}.")
    plain = clone(estimator).fit(sample.table, sample.classes[sample.labels])._model
    return open_rows(unlabelled, purpose := Purpose(plain, options=reading, learns=True)).tables(purpose).sample().table


def _describe_columns(estimator: Classifier, sample: Labelled) -> Iterator[dict[str, Any]]:
    """Yield each column's name, kind and share of missing cells, and the reason if it is ignored."""
    table, kinds = estimator._model.table(sample.table), getattr(estimator, "columns_", {})
    for name in table.columns:
        kind, n_missing = kinds.get(name, short_name(type(estimator).__name__)), 0
        with suppress(ValueError):  # an ignored column may hold anything
            n_missing = count_missing(table.column(name))
        reason = kind.reason if isinstance(kind, Ignored) else None
        yield {"column": name, "kind": str(kind), "missing": n_missing / table.n_rows, "reason": reason}


def _score_test_table(model: Fitted, test: Any, reading: FileOptions) -> dict[str, Any]:
    """Score a model on a test table, whose rows are weighed as the training rows were if it has that column."""
    X, y = test if isinstance(test, tuple) and len(test) == 2 else (test, None)
    name = Path(X).name if is_path(X) else "the test table"
    try:
        X = open_rows(X, purpose := Purpose(model, y, options=reading), is_labelled=True)  # once, if it is an iterator
        rows = open_labelled(X, purpose)
        if (weight := model.schema.weight) and rows.find(weight):
            rows = open_labelled(X, purpose._replace(sample_weight=weight))
        summary = summarise_rows(model, rows, None)
    except ValueError as error:
        raise ValueError(f"The model is trained, but cannot be scored on {name}. {error}") from error
    return score_against_prior(model, summary, name) | {"new_labels": summary["new_labels"]}
