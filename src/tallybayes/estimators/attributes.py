"""Fitted attributes, such as `vocabulary_`, which are derived from a model's tallies on first use."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from tallybayes.arrays import Array

if TYPE_CHECKING:
    fitted_attribute = property
else:

    def fitted_attribute(derive: Callable[[Any], Any]) -> property:
        """A read-only property that is derived once for each fit or update, so that a loop over it is cheap."""
        known: WeakKeyDictionary[object, Any] = WeakKeyDictionary()

        @wraps(derive)
        def get(estimator: Any) -> Any:
            if (model := estimator._model) not in known:
                known[model] = derive(estimator)
            return known[model]

        return property(get)


def read_only(array: Array) -> Array:
    """Return a view through which a model's own array cannot be changed."""
    view = array.view()
    view.flags.writeable = False  # not on the array itself, for which every kernel would be compiled again
    return view
