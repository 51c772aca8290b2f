"""The parameters that act after tallying, and so may change between batches."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.interface import warn
from tallybayes.stored import stored
from tallybayes.tallies.tallies import Tallies


@stored("settings")
class Settings:
    """The parameters that turn tallies into a scorer.

    `alpha` is a number, an array in the plan's column order, or None for the model's own smoothing. `min_count` and
    `max_features` choose words, `norm` is for the complement models, `min_categories` is one number or one for each
    column, and the last two are AODE's `min_count` and `weighted`.
    """

    alpha: Any = None
    var_smoothing: float = 1e-3
    fit_prior: bool = True
    class_prior: Array | None = None
    class_weight: dict[Any, float] | str | None = None
    min_count: float = 1.0
    max_features: int | None = None
    norm: bool = False
    min_categories: Array | float = 1.0
    min_parent_count: float = 1.0
    weighs_parents: bool = False

    @property
    def pseudo_count(self) -> Any:
        """The number that a likelihood without smoothing of its own adds to each count."""
        return 1.0 if self.alpha is None else self.alpha

    def with_prior(self, fit_prior: Any, class_prior: Any) -> Settings:
        """Check the two parameters that set P(class), and return settings that have them."""
        fits, given = check_flag("fit_prior", fit_prior), check_prior("class_prior", class_prior)
        return replace(self, fit_prior=fits, class_prior=given)

    def check_classes(self, classes: Array) -> None:
        """Raise a ValueError if the given priors are not one for each class."""
        if self.class_prior is not None and len(self.class_prior) != len(classes):
            raise ValueError(
                f"Number of priors must match number of classes: there are {len(self.class_prior)} priors "
                f"and {len(classes)} classes. If some classes come later, give partial_fit all of them as classes=."
            )

    def apply_class_weights(self, tallies: Tallies) -> Tallies:
        """Apply the class weights to tallies, not to rows, so that "balanced" sees all batches together."""
        if self.class_weight is None:
            return tallies
        return tallies.scale_classes(self.class_factors(tallies.classes, tallies.class_counts))

    def class_factors(self, classes: Array, counts: Array) -> Array:
        """Return each class's weight under `class_weight`."""
        if isinstance(self.class_weight, str):
            return counts.sum() / np.count_nonzero(counts) / np.where(counts > 0, counts, np.inf)
        return np.array([(self.class_weight or {}).get(label, 1.0) for label in classes.tolist()])

    def prior(self, class_counts: Array) -> Array:
        """Return P(class): the given prior, or else the classes' shares, which are even without `fit_prior`."""
        if self.class_prior is not None:
            return self.class_prior
        if not class_counts.any():
            return np.full(len(class_counts), 1 / len(class_counts))
        shares = class_counts if self.fit_prior else class_counts > 0  # a class without rows is never predicted
        return shares / shares.sum()


def check_number(name: str, value: Any, *, low: float = 0, whole: bool = False) -> Any:
    """Return a parameter as a float, or with `whole` an int. Refuse it unless it is finite and at least `low`."""
    is_number = isinstance(value, int | np.integer if whole else Real) and not isinstance(value, bool)
    if not (is_number and low <= value < np.inf):
        raise ValueError(f"{name} must be a {'whole number' if whole else 'number'} of at least {low}, not {value!r}.")
    return int(value) if whole else float(value)


def check_numbers(name: str, values: Any) -> Array:
    """Return a parameter as a vector. Refuse it unless it is a list of finite, non-negative numbers."""
    try:
        array = np.array(values, np.float64)
    except TypeError, ValueError:
        array = np.array(np.nan)
    if array.ndim != 1 or not ((array >= 0) & (array < np.inf)).all():
        raise ValueError(f"{name} must be a list of finite, non-negative numbers, not {values!r}.")
    return array


def check_choice(name: str, value: Any, choices: Collection[object]) -> Any:
    """Return a parameter, or refuse it if it is not one of the choices."""
    if not any(isinstance(value, str | bool | np.bool_ | None) and value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def check_flag(name: str, value: Any) -> bool:
    return bool(check_choice(name, value, (True, False)))


def check_prior(name: str, values: Any) -> Array | None:
    """Return given class priors as a vector, or None. Refuse them if they are all 0."""
    if values is None:
        return None
    prior = check_numbers(name, values)
    if not prior.any():
        raise ValueError(f"{name} must give some class a chance.")
    return prior


def check_class_weight(value: Any) -> dict[Any, float] | str | None:
    if isinstance(value, Mapping):
        return {label: check_number(f"class_weight[{label!r}]", weight) for label, weight in value.items()}
    if value is not None and not (isinstance(value, str) and value == "balanced"):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict by label, not {value!r}.")
    return value


def floor_alpha(alpha: Any) -> Any:
    """Raise an alpha below 1e-10 to that, with a warning, as scikit-learn's force_alpha=False does."""
    if np.min(alpha) >= 1e-10:
        return alpha
    warn("alpha too small: using 1e-10. Pass force_alpha=True to keep it.")
    return np.maximum(alpha, 1e-10)
