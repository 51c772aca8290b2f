"""Add rows to a saved model, start one, or join saved models. Calls on one file at the same time all count.

Most updates only count, so they need no estimator, and scikit-learn is imported only to make a plan.
"""

from __future__ import annotations  # so that inspect.signature works without the imports for type checking

import errno
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

import tallybayes as tb
from tallybayes.base.interface import option, spell_count, warn
from tallybayes.io.atomic import PathLike, check_output, is_path, is_stream, write_lock
from tallybayes.learning.learner import Learner
from tallybayes.learning.replanning import Planner
from tallybayes.models.boosting import Boosted
from tallybayes.models.fitted import Fitted
from tallybayes.persistence.archive import SavedModel, read_model, write_model
from tallybayes.persistence.codec import Recipe
from tallybayes.persistence.journal import Journal, describe_lost_journal, drop_uncommitted, journal_path
from tallybayes.schema.options import FileOptions
from tallybayes.sources.labelled import LabelledSource
from tallybayes.sources.opening import open_labelled
from tallybayes.sources.source import Purpose
from tallybayes.stored import first_difference
from tallybayes.workflows.inputs import Model, training_rows
from tallybayes.workflows.results import Result, TextTable, short_name

if TYPE_CHECKING:
    from tallybayes.estimators.base import Classifier
    from tallybayes.estimators.updatable import Updatable


@dataclass(repr=False)
class Update(Result):
    """The updated `model`. `to_frame()` has each `class` with the weight `added`, which is negative for a removal.

    `to_dict()` also has `new_classes`, `removed_classes`, whether the model was `planned_again`, and the path of its
    `journal` if it has one.
    """

    _saved: SavedModel
    _path: PathLike
    _before: dict[Any, float]
    _is_planned_again: bool
    _description: list[str]
    _ending: list[str]

    @cached_property
    def model(self) -> Classifier:
        return _build_estimator(self._saved, self._path)

    def to_dict(self) -> dict[str, Any]:
        before, after = self._before, _class_counts(self._saved.fitted)
        return {
            "added": {str(label): after.get(label, 0) - before.get(label, 0) for label in after | before},
            "new_classes": [str(label) for label in after if label not in before],
            "removed_classes": [str(label) for label in before if label not in after],
            "planned_again": self._is_planned_again,
            "journal": str(journal_path(self._path)) if self._saved.kept else None,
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
            yield "Made a new plan, since the model has outgrown the old one."
        yield from self._ending


def _class_counts(fitted: Fitted) -> dict[Any, float]:
    """Return each class's number of rows, or their total weight, by its label."""
    return dict(zip(fitted.tallies.classes.tolist(), fitted.tallies.class_counts.tolist(), strict=True))


def _build_estimator(saved: SavedModel, path: PathLike) -> Updatable:
    """Make the estimator of a saved model, which imports scikit-learn."""
    from tallybayes.estimators.loading import restore_estimator

    return restore_estimator(saved, path)


def require_updatable(model: Any) -> Updatable:
    """Return an estimator, loaded first if it is a path. Refuse one that cannot learn more rows."""
    estimator: Any = tb.load(model) if is_path(model) else model
    if not hasattr(estimator, "partial_fit"):
        raise _needs_all_rows(type(estimator).__name__)
    return estimator


def _needs_all_rows(name: str) -> ValueError:
    """Make the error for a kind of model that cannot be updated."""
    return ValueError(f"A {name} needs all its rows at once. Train it on one file, or choose another model.")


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
    model: Any = None,
    columns: Mapping[Any, str] | None = None,
    parameters: Mapping[str, Any] | None = None,
    positive: Any = None,
    output: PathLike | None = None,
    **options: Any,
) -> Update:
    """Add labelled rows to a saved model, or remove them. Other processes that update the file wait for their turn.

    While the plan is provisional, the rows are also kept in a journal beside the model, `<path>.rows`.

    Parameters
    ----------
    path : path
        The model's file. If there is none, and `y`, `label` or `model` is given, a model is started there.
    X : table or path, default=None
        Any input that `fit` takes, or a file that `read_table` reads. A file is streamed. Only `decay`, `fix_plan` and
        `positive` need none.
    y : array-like of shape (n_rows,) or str, default=None
        The labels, or the name of their column. By default, the column that the model was trained on.
    label : label, default=None
        One class for all the rows, in place of `y`. For a model of documents, X may then be one file of text or mail.
    sample_weight : array-like of shape (n_rows,) or str, default=None
        Each row's weight, or the name of their column. By default, the column that weighed the first rows.
    remove : bool, default=False
        Whether to unlearn these rows, which the model must have learned.
    decay : float, default=None
        A factor above 0 and at most 1, which scales what the model has learned before the rows are added.
    fix_plan : bool, default=False
        Whether to hold the plan as it is from now on, as merging needs. This deletes the journal.
    model : str or estimator, default=None
        The kind of model to start, as in `train`. A model that exists must be of that kind.
    columns : dict, default=None
        Kinds by column, for a model that is started. A model that exists must have them.
    parameters : dict, default=None
        Parameters for a model that is started. A model that exists must have them.
    positive : label, default=None
        The class to rank the rows by from now on.
    output : path, default=None
        Where to save the result. By default, in place.
    **options : dict
        How to read the table: any keyword of `read_table`, such as `separator` or `missing`.

    Returns
    -------
    update : Update
        Its `model` is the updated estimator. It prints what was added.
    """
    if X is None and (remove or (decay is None and positive is None and not fix_plan)):
        raise ValueError(f"Give the rows to {'remove' if remove else 'add'}, as a table or a file.")
    if remove and decay is not None:
        raise ValueError(f"Give {option('remove', True)} or {option('decay')}, not both.")
    output, reading = path if output is None else output, FileOptions.of(options)
    check_output(output, X)
    with write_lock(output):
        if X is not None and not remove and not (y is label is model is None) and not Path(path).exists():
            rows = training_rows(X, Purpose(None, y, sample_weight, label, options=reading), columns)
            job = _Job.start(path, rows, model, parameters or {})
        else:
            job = _Job.resume(path, _read_matching_model(path, model, columns or {}, parameters or {}))
            if remove and Path(output).resolve() == Path(path).resolve():
                job.drop_uncommitted()
            if fix_plan:
                job.fix_plan()
            if decay is not None:
                job.decay(decay)
            if X is not None:
                purpose = Purpose(job.learner.fitted, y, sample_weight, label, options=reading, learns=True)
                rows = open_labelled(X, purpose)
                if job.learner.wants_rows:  # the next plan may use columns that this one ignores
                    rows = rows.with_columns(job.learner.fitted.schema.reasons)
                if remove:
                    job.remove(rows, reading.similar_labels, are_as_added=sample_weight is None)
                else:
                    job.add(rows, reading.similar_labels)
        if fix_plan and job.is_new:
            job.fix_plan()
        if positive is not None:
            job.set_positive(positive)
        return job.save(output)


@dataclass
class _Job:
    """One update of the model at a `path`, step by step. `done` says in words what each step did."""

    path: PathLike
    recipe: Recipe
    learner: Learner
    before: dict[Any, float]  # the weight of each class, before any rows came or went
    had_journal: bool = False
    is_new: bool = False
    is_planned_again: bool = False
    description: list[str] = field(default_factory=list)
    done: list[str] = field(default_factory=list)

    @classmethod
    def start(cls, path: PathLike, rows: LabelledSource, model: Any, parameters: Mapping[str, Any]) -> _Job:
        """Begin with a new model, fitted on its first rows."""
        from tallybayes.workflows.choice import choose_estimator

        estimator = require_updatable(choose_estimator(model, rows.sample().planning_sample, rows.kinds, parameters))
        recipe, fitted, kept, _ = estimator.partial_fit(rows, None)._to_saved_model()
        done = [f"started a new {recipe.estimator} on {_describe_change({}, 0, fitted)}"]
        return cls(path, recipe, Learner(fitted, kept), {}, is_new=True, description=rows.describe(), done=done)

    @classmethod
    def resume(cls, path: PathLike, saved: SavedModel) -> _Job:
        """Begin with a saved model."""
        learner = Learner(saved.fitted, saved.kept).prepare_for_updates()
        return cls(path, saved.recipe, learner, _class_counts(saved.fitted), had_journal=saved.kept is not None)

    def drop_uncommitted(self) -> None:
        """Erase rows that only the journal has, since a request to remove them is refused."""
        if self.learner.kept and isinstance(self.learner.kept.held, Journal):
            drop_uncommitted(self.path, self.learner.kept.held)

    def fix_plan(self) -> None:
        self.learner = self.learner.with_fixed_plan()
        self.done.append("fixed the plan")

    def decay(self, factor: float) -> None:
        self.learner = self.learner.decay_rows(factor)
        self.before = _class_counts(self.learner.fitted)
        self.done.append(f"scaled what it had learned by {factor:g}")

    def add(self, rows: LabelledSource, similar_labels: str | None) -> None:
        """Learn the rows, and plan again if the model has outgrown its plan."""
        old = self.learner
        self.learner = old.add_rows(rows, _planner(SavedModel(self.recipe, old.fitted), self.path), similar_labels)
        self.recipe = replace(self.recipe, is_applied=True)
        self.is_planned_again = old.wants_rows and self.learner.fitted.plan is not old.fitted.plan
        self._record_rows("added", rows, old.fitted)

    def remove(self, rows: LabelledSource, similar_labels: str | None, *, are_as_added: bool) -> None:
        """Unlearn the rows. Their weights either `are_as_added`, or are those that they have now, after any decay."""
        old, n_jobs = self.learner, self.recipe.parameters.get("n_jobs")
        self.learner = old.remove_rows(rows, n_jobs, similar_labels, are_as_added=are_as_added)
        self._record_rows("removed", rows, old.fitted)
        self.description += _removal_notes(old, self.learner)

    def _record_rows(self, verb: str, rows: LabelledSource, old: Fitted) -> None:
        """Record what was read, and how many rows were added or removed since the `old` model."""
        self.description = rows.describe()
        self.done.append(f"{verb} {_describe_change(self.before, old.n_rows, self.learner.fitted)}")

    def set_positive(self, label: Any) -> None:
        self.learner = self.learner._replace(fitted=self.learner.fitted.with_positive(label))
        self.done.append(f"set the positive class to {self.learner.fitted.schema.positive}")

    def save(self, output: PathLike) -> Update:
        """Write the model and its journal, and return the account of the update."""
        saved = SavedModel(self.recipe, self.learner.fitted, None if is_stream(output) else self.learner.kept)
        notes = list(_journal_note(saved, output, had_journal=self.had_journal and journal_path(output).exists()))
        write_model(output, saved, like=self.path)
        summary = f"{', '.join(self.done)}, and saved {output}."
        ending = [*notes, summary[0].upper() + summary[1:]]
        return Update(saved, output, self.before, self.is_planned_again, self.description, ending)


def _read_matching_model(
    path: PathLike, model: Any, columns: Mapping[Any, str], parameters: Mapping[str, Any]
) -> SavedModel:
    """Read a model that is to be updated. It must be the one that these options would have started."""
    if not Path(path).exists():
        remedy = f"To start a model there, give rows with {option('y')} or {option('label')}"
        raise FileNotFoundError(errno.ENOENT, f"No such file. {remedy}", str(path))
    saved = read_model(path, with_journal=True)
    name, own = saved.recipe.estimator, saved.recipe.parameters
    if isinstance(saved.fitted.plan, Boosted):
        raise _needs_all_rows(name)
    asked = model if isinstance(model, str | None) else short_name(type(model).__name__)
    if asked not in (None, short_name(name)):
        raise ValueError(f"{path} holds a {name}. Leave out {option('model')}, or start a model under another name.")
    wanted = {**(model.get_params(deep=False) if hasattr(model, "get_params") else {}), **parameters}
    wanted.pop("n_jobs", None)
    kinds = {str(column).casefold(): kind for column, kind in (own.get("columns") or {}).items()}
    for column, kind in {**(wanted.pop("columns", None) or {}), **columns}.items():
        if kinds.get(str(column).casefold()) != kind:
            raise ValueError(f"{path} was not started with {option('columns', {column: kind})}. Train it again.")
    for parameter, value in wanted.items():
        if parameter not in own or first_difference(own[parameter], value):
            raise ValueError(f"{path} was not started with {option('parameters', {parameter: value})}. Train it again.")
    if saved.has_lost_journal:
        warn(describe_lost_journal(path))
    return saved


def _planner(saved: SavedModel, path: PathLike) -> Planner:
    """Stand in for the saved model's estimator, which is built only if it is needed."""
    estimator, recipe = cache(lambda: _build_estimator(saved, path)), saved.recipe
    return Planner(
        lambda occasion: estimator()._plan_again(occasion),
        lambda schema: saved.fitted.settings if recipe.is_applied else estimator()._settings(schema),
        recipe.parameters.get("columns") or (),
        recipe.parameters.get("n_jobs"),
    )


def _describe_change(old_counts: dict[Any, float], old_rows: int | None, fitted: Fitted) -> str:
    """Say how many rows came or went, and what they weigh if that is another number."""
    n_rows = abs((fitted.n_rows or 0) - (old_rows or 0))
    weight = abs(fitted.tallies.class_counts.sum() - sum(old_counts.values()))
    is_plain = abs(weight - n_rows) < 1e-6 * n_rows or (fitted.has_decayed and not fitted.schema.weight)
    return spell_count(n_rows, "row") + ("" if is_plain else f", weighing {weight:,.10g}")


def _removal_notes(old: Learner, new: Learner) -> Iterator[str]:
    """Say what a removal could not check, or what it has left in the journal."""
    old_kept, new_kept = (each.kept.progress.n_rows if each.kept else 0 for each in (old, new))
    if old_kept - new_kept == (old.fitted.n_rows or 0) - (new.fitted.n_rows or 0):
        return
    if old.kept and old.kept.held.earlier is None:
        yield "The journal still has a row like these, since it weighs more than they do."
    else:
        yield (
            "Subtracted the counts of rows that no journal holds. The model cannot always tell if such rows were never "
            "added, were removed before, or weigh more than was given."
        )


def _journal_note(saved: SavedModel, output: PathLike, *, had_journal: bool) -> Iterator[str]:
    """Say that a journal was started or deleted, if it was."""
    name = journal_path(output).name
    if saved.kept and not had_journal:
        yield (
            f"Started the journal {name}, which keeps the rows for the next plan. It is deleted when the plan is "
            f"settled, or fixed with {option('fix_plan', True)}."
        )
    if had_journal and not saved.kept:
        yield f"The plan will not change again, so the journal {name} is deleted."
        if saved.fitted.lacks_counts:
            yield "Some terms have not counted the first rows, so from now on no row can be removed."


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
    first: Any = next(filter(is_path, models), None)
    with write_lock(output):
        total = require_updatable(models[0])
        for model in models[1:]:
            other = require_updatable(model)
            try:
                total = total.merge(other)
            except ValueError as error:
                raise ValueError(f"{model}: {error}") from None
        write_model(output, total._to_saved_model(), like=first)
    return total
