"""Add rows to a saved model, or join saved models. Calls on one file at the same time all count."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from tallybayes.estimators.base import Classifier
from tallybayes.estimators.loading import load
from tallybayes.io.atomic import PathLike, check_output, is_path, locked
from tallybayes.options import FileOptions
from tallybayes.workflows.inputs import Model, model_rows
from tallybayes.workflows.results import Result, TextTable, counted


@dataclass(repr=False)
class Update(Result):
    """The updated `model`. `to_frame()` has each `class` with the weight `added`; `to_dict()` also `new_classes`."""

    model: Classifier
    _before: dict[Any, float]
    _description: list[str]
    _ending: str

    def to_dict(self) -> dict[str, Any]:
        after = _class_counts(self.model)
        return {
            "added": {str(label): count - self._before.get(label, 0) for label, count in after.items()},
            "new_classes": [str(label) for label in after if label not in self._before],
        }

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(list(self["added"].items()), ["class", "added"], orient="row")

    def _blocks(self) -> Iterator[str | TextTable]:
        yield from self._description
        if new := self["new_classes"]:
            yield f"New classes: {', '.join(new)}."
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
    X: Any,
    y: Any = None,
    *,
    label: Any = None,
    sample_weight: Any = None,
    output: PathLike | None = None,
    **options: Any,
) -> Update:
    """Add labelled rows to a saved model. Other processes that update the same file wait for their turn.

    Parameters
    ----------
    path : path
        The model's file.
    X : table or path
        Any input that `fit` takes, or a file that `read_table` reads. A file is streamed.
    y : array-like of shape (n_rows,) or str, default=None
        The labels, or the name of their column. By default, the column that the model was trained on.
    label : label, default=None
        One class for all the rows, in place of `y`. For a model of documents, X may then be one file of text or mail.
    sample_weight : array-like of shape (n_rows,) or str, default=None
        Each row's weight, or the name of their column. By default, a file's column that weighed the training rows.
    output : path, default=None
        Where to save the result. By default, in place.
    **options : dict
        How to read the table: any keyword of `read_table`, such as `separator` or `missing`.

    Returns
    -------
    update : Update
        Its `model` is the updated estimator. It prints what was added.
    """
    output = path if output is None else output
    check_output(output, X)
    with locked(output):
        estimator = updatable(path)
        before = _class_counts(estimator)
        rows = model_rows(estimator._model, X, y, sample_weight, FileOptions.of(options), learns=True, label=label)
        positive = _positive(estimator)
        estimator.partial_fit(rows.source, rows.target, sample_weight=rows.weight)
        if None not in (positive, now := _positive(estimator)) and now != positive and positive in estimator.classes_:
            estimator = estimator._holding(estimator._model.with_positive(positive))  # or a threshold would turn round
        estimator.save(output)
    n_rows = getattr(rows.source, "n_labelled", sum(_class_counts(estimator).values()) - sum(before.values()))
    return Update(estimator, before, rows.description(), f"Added {counted(n_rows, 'row')}, and saved {output}.")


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
        total.save(output)
    return total
