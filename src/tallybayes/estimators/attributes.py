"""Fitted attributes, such as `vocabulary_`, which are derived from a model's tallies on first use."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    fitted_attribute = property
else:

    def fitted_attribute(derive: Callable[[Any], Any]) -> property:
        """A read-only property that is derived once for each fit or update, so that a loop over it is cheap."""

        @wraps(derive)
        def get(estimator: Any) -> Any:
            known = estimator._model.attributes
            if derive.__name__ not in known:
                known[derive.__name__] = derive(estimator)
            return known[derive.__name__]

        return property(get)
