"""Score a fitted model on labelled rows."""

from typing import Any

import numpy as np

from tallybayes.arrays import Array
from tallybayes.fitted import Fitted
from tallybayes.scoring import outputs
from tallybayes.scoring.metrics import Metrics
from tallybayes.tables.labelled import encode_labels, split_target


def measure(fitted: Fitted, X: Any, y: Any, metrics: Metrics) -> tuple[Array, Array]:
    """Add the rows to `metrics`. Returns their true classes and their probabilities, both by its labels."""
    table, column = split_target(fitted.raw_table(X), y)
    classes, labels = encode_labels(column)
    truth = np.array([metrics.place(label) for label in classes.tolist()], np.intp)[labels]
    places = [metrics.place(label) for label in fitted.tallies.classes.tolist()]
    probabilities = np.zeros((table.n_rows, len(metrics.labels)))
    probabilities[:, places] = fitted.score(table, outputs.probabilities)
    metrics.add(truth, probabilities)
    return truth, probabilities
