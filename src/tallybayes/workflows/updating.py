"""Add rows to a saved model, or join saved models. Calls on one file at the same time all count."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from tallybayes.estimators.base import Classifier
from tallybayes.estimators.loading import load
from tallybayes.interface import option
from tallybayes.io.atomic import PathLike, check_output, is_path, locked
from tallybayes.options import FileOptions
from tallybayes.workflows.inputs import Model, model_rows
from tallybayes.workflows.results import Result, TextTable, counted


@dataclass(repr=False)
class Update(Result):
    """The updated `model`. `to_frame()` has each `class` with the weight `added`, which is negative for a removal.

    `to_dict()` also has `new_classes`, `removed_classes`, and whether the model was `planned_again`.
    """

    model: Classifier
    _before: dict[Any, float]
    _is_planned_again: bool
    _description: list[str]
    _ending: str

    def to_dict(self) -> dict[str, Any]:
        before, after = self._before, _class_counts(self.model)
        return {
            "added": {str(label): after.get(label, 0) - before.get(label, 0) for label in after | before},
            "new_classes": [str(label) for label in after if label not in before],
            "removed_classes": [str(label) for label in before if label not in after],
            "planned_again": self._is_planned_again,
        }

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(list(self["added"].items()), ["class", "added"], orient="row")

    def _blocks(self) -> Iterator[str | TextTable]:
        yield from self._description
        if new := self["new_classes"]:
            yield f"New classes: {', '.join(new)}."
        if removed := self["removed_classes"]:
            yield f"Classes with no rows left: {', '.join(removed)}."
        if self._is_planned_again:
            yield "Made a new plan, since these rows far outnumber those of the old one."
        yield self._ending


def _class_counts(estimator: Any) -> dict[Any, float]:
    tallies = estimator._model.tallies
    return dict(zip(tallies.classes.tolist(), tallies.class_counts.tolist(), strict=True))


def _positive(estimator: Any) -> Any:
    place = estimator._model.positive()
    return None if place is None else estimator.classes_.tolist()[place]


def updatable(model: Any) -> Any:
    estimator = load(model) if is_path(model) else model
    if not hasattr(estimator, "partial_fit"):
        raise ValueError(
            f"A {type(estimator).__name__} needs all its rows at once. Train it on one file, or choose another model."
        )
    return estimator


def update_model(
    path: PathLike,
    X: Any = None,
    y: Any = None,
    *,
    label: Any = None,
    sample_weight: Any = None,
    remove: bool = False,
    decay: float | None = None,
    fix_plan: bool = False,
    output: PathLike | None = None,
    **options: Any,
) -> Update:
    """Add labelled rows to a saved model, or remove them. Other processes that update the file wait for their turn.

    Parameters
    ----------
    path : path
        The model's file.
    X : table or path, default=None
        Any input that `fit` takes, or a file that `read_table` reads. A file is streamed. Only `decay` and `fix_plan`
        need none.
    y : array-like of shape (n_rows,) or str, default=None
        The labels, or the name of their column. By default, the column that the model was trained on.
    label : label, default=None
        One class for all the rows, in place of `y`. For a model of documents, X may then be one file of text or mail.
    sample_weight : array-like of shape (n_rows,) or str, default=None
        Each row's weight, or the name of their column. By default, a file's column that weighed the training rows.
    remove : bool, default=False
        Whether to unlearn these rows, which the model must have learned.
    decay : float, default=None
        A factor above 0 and at most 1, which scales what the model has learned before the rows are added.
    fix_plan : bool, default=False
        Whether to hold the plan as it is from now on, as merging needs.
    output : path, default=None
        Where to save the result. By default, in place.
    **options : dict
        How to read the table: any keyword of `read_table`, such as `separator` or `missing`.

    Returns
    -------
    update : Update
        Its `model` is the updated estimator. It prints what was added.
    """
    if X is None and (remove or (decay is None and not fix_plan)):
        raise ValueError(f"Give the rows to {'remove' if remove else 'add'}, as a table or a file.")
    if remove and decay is not None:
        raise ValueError(f"Give {option('remove', True)} or {option('decay')}, not both.")
    output, reading = path if output is None else output, FileOptions.of(options)
    check_output(output, X)
    with locked(output):
        estimator = updatable(path)
        positive, done, description = _positive(estimator), [], []
        if fix_plan:
            estimator.fix_plan()
            done.append("fixed the plan")
        if decay is not None:
            estimator.decay(decay)
            done.append(f"scaled what it had learned by {decay:g}")
        before, old = _class_counts(estimator), estimator._model
        if X is not None:
            rows = model_rows(old, X, y, sample_weight, reading, learns=True, label=label)
            if remove:
                estimator.unlearn(*rows.arguments)
            else:
                rows = rows if old.plan_rows is None else rows.with_columns(old.schema.reasons)
                estimator.partial_fit(rows.source, rows.target, sample_weight=rows.weight)
            n_rows = getattr(
                rows.source, "n_labelled", abs(sum(_class_counts(estimator).values()) - sum(before.values()))
            )
            done.append(f"{'removed' if remove else 'added'} {counted(n_rows, 'row')}")
            description = rows.description()
        if None not in (positive, now := _positive(estimator)) and now != positive and positive in estimator.classes_:
            estimator = estimator._holding(estimator._model.with_positive(positive))  # or a threshold would turn round
        estimator._write(output, like=path)
    is_planned_again = not remove and estimator._model.plan is not old.plan
    return Update(
        estimator, before, is_planned_again, description, f"{', '.join(done).capitalize()}, and saved {output}."
    )


def merge_models(models: Sequence[Model], output: PathLike) -> Classifier:
    """Join models that share a plan, as if one had been fitted on all their rows, and save the result.

    Parameters
    ----------
    models : list of estimators or paths
        At least two. Train the later ones with `plan_from` the first.
    output : path
        Where to save the result. It may be one of the models.

    Returns
    -------
    model : estimator
        The merged model.
    """
    if is_path(models) or len(models) < 2:
        raise ValueError("Give at least two models to merge.")
    check_output(output)
    with locked(output):
        total = updatable(models[0])
        for model in models[1:]:
            other = updatable(model)
            try:
                total = total.merge(other)
            except ValueError as error:
                raise ValueError(f"{model}: {error}") from None
        total._write(output, like=next(filter(is_path, models), None))
    return total
