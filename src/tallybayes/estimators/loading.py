"""Load an estimator from its file."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

import tallybayes
from tallybayes.base.interface import warn
from tallybayes.estimators.base import Classifier
from tallybayes.io.atomic import PathLike
from tallybayes.persistence.archive import SavedModel, read_model
from tallybayes.persistence.codec import ModelFileError, Recipe
from tallybayes.persistence.journal import describe_lost_journal, journal_path


def load(path: str | os.PathLike[str], *, tokenizer: Callable[[str], Iterable[str]] | None = None) -> Classifier:
    """Read a model that `save` or `train` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : path
        The model's file. A damaged or newer one raises `ModelFileError`. A journal beside it is read too.
    tokenizer : callable, default=None
        The tokenizer that it was trained with, if that was your own.

    Returns
    -------
    model : estimator
        Fitted, and of the class that was saved.
    """
    saved = read_model(path, tokenizer, with_journal=True)
    if saved.has_lost_journal and os.access(journal_path(path), os.R_OK):  # a deployed copy has none
        warn(describe_lost_journal(path))
    return restore_estimator(saved, path)


def restore_estimator(saved: SavedModel, path: PathLike) -> Classifier:
    """Build the estimator that holds what was saved at a path."""
    try:
        estimator = _build_estimator(saved.recipe)
    except (AttributeError, TypeError) as error:
        raise ModelFileError(f"{path} needs a newer tallybayes: {error}") from None
    estimator._fitted, estimator._fitted_recipe = saved.fitted, saved.recipe
    if saved.kept or saved.has_lost_journal:
        estimator._kept, estimator._journalled = saved.kept, Path(path).resolve()
    return estimator


def _build_estimator(recipe: Recipe) -> Classifier:
    """Build the unfitted estimator that a recipe describes."""
    if recipe.estimator not in tallybayes.ESTIMATORS:
        raise AttributeError(f"there is no {recipe.estimator}")
    nested = {name: _build_estimator(value) for name, value in recipe.parameters.items() if isinstance(value, Recipe)}
    return getattr(tallybayes, recipe.estimator)(**recipe.parameters | nested)
