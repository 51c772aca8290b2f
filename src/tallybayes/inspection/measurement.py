"""Score a fitted model on labelled rows."""

from typing import Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.models.fitted import Fitted
from tallybayes.scoring import outputs
from tallybayes.scoring.metrics import Metrics
from tallybayes.scoring.outputs import Costs
from tallybayes.sources.opening import open_labelled
from tallybayes.sources.source import Purpose
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.tallies import check_same_type


class Measurement(NamedTuple):
    """Each row's true class and its probabilities, both by the labels of the `metrics`."""

    metrics: Metrics
    truth: Array
    probabilities: Array


def labelled_rows(fitted: Fitted, X: Any, y: Any) -> Labelled:
    """Read any input whole, as labelled rows for a plot."""
    return open_labelled(X, Purpose(fitted, y)).collect()


def measure(fitted: Fitted, data: Labelled, costs: Costs | None = None, positive: Any = None) -> Measurement:
    """Predict labelled rows, and return the metrics along with the truth and the probabilities behind them."""
    classes, labels = fitted.tallies.classes, fitted.spell_labels(data.classes)
    check_same_type(classes, labels)
    metrics = Metrics(classes.tolist(), costs, fitted.positive(positive))
    truth = np.array([metrics.place(label) for label in labels.tolist()], np.intp)[data.labels]
    probabilities = fitted.score(data.table, outputs.probabilities)
    if len(metrics.labels) > len(classes):
        probabilities = np.pad(probabilities, [(0, 0), (0, len(metrics.labels) - len(classes))])
    metrics.add(truth, probabilities, data.given_weights)
    return Measurement(metrics, truth, probabilities)
