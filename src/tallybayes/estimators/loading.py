"""An estimator from its file."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import tallybayes
from tallybayes.estimators.base import Classifier
from tallybayes.persistence.archive import read_model
from tallybayes.persistence.errors import ModelFileError
from tallybayes.persistence.recipe import Recipe


def load(path: str | os.PathLike[str], *, tokenizer: Callable[[str], Iterable[str]] | None = None) -> Classifier:
    """Read a model that `save` or `train` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : path
        The model's file. A damaged or newer one raises `ModelFileError`.
    tokenizer : callable, default=None
        The tokenizer that it was trained with, if that was your own.

    Returns
    -------
    model : estimator
        Fitted, and of the class that was saved.
    """
    recipe, fitted = read_model(path, tokenizer)
    try:
        estimator = _build(recipe)
    except (AttributeError, TypeError) as error:
        raise ModelFileError(f"{path} needs a newer tallybayes: {error}") from None
    estimator._fitted, estimator._fitted_recipe = fitted, recipe
    return estimator


def _build(recipe: Recipe) -> Any:
    if recipe.estimator not in tallybayes.ESTIMATORS:
        raise AttributeError(f"there is no {recipe.estimator}")
    nested = {name: _build(value) for name, value in recipe.parameters.items() if isinstance(value, Recipe)}
    return getattr(tallybayes, recipe.estimator)(**recipe.parameters | nested)
