"""How well probabilities match the true classes, summed a batch at a time."""

from typing import Any

import numpy as np

from tallybayes.kernels.jit import Array

CLIP = 1e-15


class Metrics:
    """`labels` starts as the model's classes, and grows by any others that the truth holds."""

    def __init__(self, classes: list[Any]) -> None:
        self.labels = list(classes)
        self.confusion = np.zeros((len(classes), len(classes)), np.int64)  # true by predicted
        self._surprise = 0.0

    def place(self, label: Any) -> int:
        if label not in self.labels:
            self.labels.append(label)
            self.confusion = np.pad(self.confusion, (0, 1))
        return self.labels.index(label)

    def add(self, truth: Array, probabilities: Array) -> None:
        """`truth` holds places among the labels, and `probabilities` has a column for each."""
        given = probabilities[np.arange(len(truth)), truth]
        self._surprise -= np.log(np.maximum(given, CLIP)).sum()
        np.add.at(self.confusion, (truth, probabilities.argmax(axis=1)), 1)

    @property
    def n_rows(self) -> int:
        return int(self.confusion.sum())

    def summary(self) -> dict[str, Any]:
        hits, support, called = (
            self.confusion.diagonal(),
            self.confusion.sum(axis=1),
            self.confusion.sum(axis=0),
        )
        scores = {
            "precision": hits / np.maximum(called, 1),
            "recall": hits / np.maximum(support, 1),
            "f1": 2 * hits / np.maximum(support + called, 1),
        }

        def mean(weights: Array) -> dict[str, Any]:
            means = {name: float(np.average(values, weights=weights)) for name, values in scores.items()}
            return means | {"support": self.n_rows}

        return {
            "rows": self.n_rows,
            "accuracy": float(hits.sum() / self.n_rows),
            "log_loss": float(self._surprise / self.n_rows),
            "per_class": {
                str(label): {name: float(values[c]) for name, values in scores.items()} | {"support": int(support[c])}
                for c, label in enumerate(self.labels)
            },
            "macro": mean(support + called > 0),
            "weighted": mean(support),
            "labels": [str(label) for label in self.labels],
            "confusion_matrix": self.confusion.tolist(),
        }
