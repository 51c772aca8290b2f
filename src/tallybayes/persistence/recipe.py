"""How to build the estimator that holds a fitted model."""

from typing import Any

from tallybayes.stored import stored


@stored("recipe")
class Recipe:
    """An estimator's public name and its parameters. A parameter that is an estimator is a recipe too.

    With `is_applied`, the fitted model's settings are those of these parameters, so an update need not build it.
    """

    estimator: str
    parameters: dict[str, Any]
    is_applied: bool = False

    def tokenizer(self) -> Any:
        """The user's own, if any."""
        base = self.parameters.get("estimator")
        return base.tokenizer() if isinstance(base, Recipe) else self.parameters.get("tokenizer")
