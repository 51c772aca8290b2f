"""Fit a model on a table, a file or a cluster's files, and score it on held-out rows."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from tallybayes.estimators.base import Classifier
from tallybayes.interface import option
from tallybayes.io.atomic import PathLike, check_output
from tallybayes.options import FileOptions
from tallybayes.sources.file_glob import FileGlob
from tallybayes.tables.column import count_missing
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.sampling import N_FOLDS
from tallybayes.workflows.choice import configured, is_only_text, short_name, unfitted
from tallybayes.workflows.cross_validation import baseline, out_of_fold, summarise
from tallybayes.workflows.inputs import Model, cluster, model_rows, training_rows
from tallybayes.workflows.results import Result, TextTable, counted
from tallybayes.workflows.updating import updatable

_ENOUGH_FOR_ONE_FOLD = 5_000


@dataclass(repr=False)
class Training(Result):
    """A fitted `model`, and an account of it.

    `to_frame()` has each `column` with its `kind`, the share that is `missing`, and the `reason` if it is ignored.
    `to_dict()` has `model`, `target`, `classes`, those `columns`, and `held_out`: its `method`, and the `accuracy` and
    `log_loss` of the `model` and the `baseline`, or else why it was `refused`.
    """

    model: Classifier
    _columns: list[dict[str, Any]]
    _held_out: dict[str, Any]
    _description: list[str]
    _ending: list[str]

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": type(self.model).__name__,
            "target": self.model._model.schema.target,
            "classes": list(map(str, self.model.classes_)),
            "columns": self._columns,
            "held_out": self._held_out,
        }

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(self._columns, infer_schema_length=None)

    def _blocks(self) -> Iterator[str | TextTable]:
        found, held_out = self.to_dict(), self._held_out
        yield from self._description
        target = f"Target {found['target']}" if found["target"] else "Target"
        yield f"{target}: {counted(len(found['classes']), 'class')}. Model: {found['model']}."
        lines = [(row["column"], row["kind"], f"{row['missing']:.1%}", row["reason"] or "") for row in self._columns]
        yield TextTable(["column", "kind", "missing", "why" * any(line[-1] for line in lines)], lines, left=(0, 1, 3))
        if "refused" in held_out:
            yield from ["", f"No held-out score. {held_out['refused']}"]
        elif held_out:
            models = {found["model"]: held_out["model"], "majority-class baseline": held_out["baseline"]}
            scores = [(name, f"{score['accuracy']:.1%}", f"{score['log_loss']:.3f}") for name, score in models.items()]
            yield TextTable([f"held out ({held_out['method']})", "accuracy", "log loss"], scores)
        yield from self._ending


def train(
    X: Any,
    y: Any = None,
    *,
    model: Any = None,
    columns: Mapping[Any, str] | None = None,
    parameters: Mapping[str, Any] | None = None,
    sample_weight: Any = None,
    plan_from: Model | None = None,
    scheduler: Any = None,
    output: PathLike | None = None,
    **options: Any,
) -> Training:
    """Fit a model on all the rows, and score it on held-out ones: by five folds, or one of them past 5,000 rows.

    Parameters
    ----------
    X : table or path
        Any input that `fit` takes, or a file that `read_table` reads. A file is streamed.
    y : array-like of shape (n_rows,) or str, default=None
        The labels, or the name of their column. Only a file that marks its own labels needs none. Labels from
        a text file stay text: the classes of a column of 0 and 1 are "0" and "1".
    model : str or estimator, default=None
        An estimator to copy, or a class name in lower case without NB, such as "mixed". By default "auto", or "text"
        for documents alone.
    columns : dict, default=None
        Kinds by column, such as {"zip": "categorical"}. The other columns are inferred.
    parameters : dict, default=None
        Parameters to set on the model.
    sample_weight : array-like of shape (n_rows,) or str, default=None
        Each row's weight, or the name of their column.
    plan_from : estimator or path, default=None
        A fitted model whose plan and parameters to take, so that the two can be merged.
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
    reading, estimator = FileOptions.of(options), None if model is None else unfitted(model)
    if plan_from is not None and (model or columns or parameters):
        others = ", ".join(map(option, ("model", "columns", "parameters")))
        raise ValueError(f"{option('plan_from')} brings its own model and parameters. Leave out {others}.")
    if output is not None:
        check_output(output, X, plan_from)
    with cluster(scheduler) as client:
        planned = None if plan_from is None else updatable(plan_from)
        if planned is None:
            rows = training_rows(X, y, sample_weight, columns, reading, client)
        else:
            rows = model_rows(planned._model, X, y, sample_weight, reading, client, learns=True)
        if output is not None and isinstance(rows.source, FileGlob):
            check_output(output, *rows.source.files.paths)
        sample = rows.sample
        if planned is None:
            estimator = (
                unfitted("text" if is_only_text(sample, rows.kinds) else "auto") if estimator is None else estimator
            )
            fitted = configured(estimator, parameters or {}, rows.kinds).fit(*rows.arguments)
        else:
            fitted = planned.fit_shard(*rows.arguments)
    ending = []
    if output is not None:
        fitted.save(output)
        n_rows = getattr(rows.source, "n_labelled", None)
        ending = ["", f"Saved {output}" + (f", fitted on all {counted(n_rows, 'labelled row')}." if n_rows else ".")]
    held_out = _held_out(fitted, sample) if planned is None else {}  # another's plan may have seen these rows
    return Training(fitted, _columns(fitted, sample), held_out, rows.description(), ending)


def _columns(estimator: Any, sample: Labelled) -> list[dict[str, Any]]:
    table, kinds = estimator._model.table(sample.table), getattr(estimator, "columns_", {})
    found = []
    for name in table.columns:
        kind, n_missing = kinds.get(name, short_name(type(estimator).__name__)), 0
        with suppress(ValueError):  # an ignored column may hold anything
            n_missing = count_missing(table.column(name))
        found.append(
            {
                "column": name,
                "kind": str(kind),
                "missing": n_missing / table.n_rows,
                "reason": getattr(kind, "reason", None),
            }
        )
    return found


def _held_out(estimator: Any, sample: Labelled) -> dict[str, Any]:
    is_large = len(sample.labels) > _ENOUGH_FOR_ONE_FOLD
    try:
        probabilities = out_of_fold(estimator, sample, 1 if is_large else N_FOLDS)
    except ValueError as error:
        return {"refused": str(error)}
    held_out: dict[str, Any] = {
        "method": ("a fifth" if is_large else f"{N_FOLDS} folds") + ("" if sample.is_whole else " of a sample")
    }
    for name, guesses in {"model": probabilities, "baseline": baseline(sample)}.items():
        summary = summarise(sample, guesses, probabilities[:, 0] >= 0)
        held_out[name] = {key: summary[key] for key in ("accuracy", "log_loss")}
    return held_out
