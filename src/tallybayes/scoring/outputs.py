"""What a prediction returns: scores, probabilities, a class, or the action with the least expected cost.

Each output function fills `out` from `scores` (n_rows, padded classes), which it may overwrite. `log_prior`
(n_classes,) settles a row whose best score is infinite.
"""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.softmax import first_best, softmax

Output = Callable[[Array, Array, Array], None]


def joint_scores(scores: Array, log_prior: Array, out: Array) -> None:
    """Write the unnormalised log scores, (n_rows, n_classes)."""
    out[:] = scores[:, : len(log_prior)]


def probabilities(scores: Array, log_prior: Array, out: Array) -> None:
    """Write the softmax of the scores, (n_rows, n_classes)."""
    softmax(scores, log_prior, out, False)


def log_probabilities(scores: Array, log_prior: Array, out: Array) -> None:
    """Write the log-softmax of the scores, (n_rows, n_classes)."""
    softmax(scores, log_prior, out, True)


def best_class(scores: Array, log_prior: Array, out: Array) -> None:
    """Write the index of each row's best class, (n_rows,)."""
    first_best(scores, log_prior, out)


class Costs(NamedTuple):
    """The cost of each action for each true class. `matrix` is true classes by actions.

    Actions that are classes come first, in the classes' order, and the others follow by name.
    """

    actions: Array
    matrix: Array

    @classmethod
    def of(cls, costs: Mapping[Any, Mapping[Any, float]], classes: Array) -> Costs:
        """Check the user's {true_class: {action: cost}}, and arrange it as a matrix."""
        if not (isinstance(costs, Mapping) and all(isinstance(row, Mapping) and row for row in costs.values())):
            raise ValueError("costs must be a dict of dicts, keyed by label: {true_class: {action: cost}}.")
        labels = classes.tolist()
        if unknown := [label for label in costs if label not in labels]:
            raise ValueError(f"costs has the true class {unknown[0]!r}, but the model's classes are {labels}.")
        if absent := [label for label in labels if label not in costs]:
            raise ValueError(f"costs lacks the true class {absent[0]!r}. Give the costs for every class.")
        named = dict.fromkeys(action for row in costs.values() for action in row)
        others = sorted((action for action in named if action not in labels), key=str)
        actions = [label for label in labels if label in named] + others
        for label in labels:
            for action in actions:
                if action not in costs[label]:
                    raise ValueError(f"costs lacks the action {action!r} for the true class {label!r}.")
                if not (isinstance(cost := costs[label][action], Real) and np.isfinite(float(cost))):
                    raise ValueError(
                        f"The cost of {action!r} for the true class {label!r} is {cost!r}, not a finite number."
                    )
        matrix = np.array([[costs[label][action] for action in actions] for label in labels], np.float64)
        return cls(np.fromiter(actions, object) if others else np.array(actions, classes.dtype), matrix)

    def choose(self, probabilities: Array) -> Array:
        """Return the place of the action with the least expected cost for each row."""
        # Measured from each class's worst cost, 0-1 loss involves no rounding.
        return (probabilities @ (self.matrix - self.matrix.max(axis=1, keepdims=True))).argmin(axis=1)
