"""How well probabilities match the true classes, summed a batch at a time."""

from typing import Any

import numpy as np

from tallybayes.base.arrays import Array, ratio
from tallybayes.scoring.outputs import Costs
from tallybayes.scoring.ranking import Estimate, Ranking

CLIP = 1e-15
_BINS = 10
_TOP = 3
RANKING_MEASURES = ("auc", "average_precision", "ks", "top_3_accuracy")


class Metrics:
    """Running totals of how well probabilities match the true classes. Those of two sets of rows add.

    `labels` starts as the model's classes, and grows by any others that the truth holds. `positive` is the place of the
    class to rank the rows by, if there is one.
    """

    def __init__(self, classes: list[Any], costs: Costs | None = None, positive: int | None = None) -> None:
        self.labels, self.n_classes = list(classes), len(classes)
        self.ranking = Ranking(len(classes), positive)
        self.confusion = np.zeros((len(classes), len(classes)), np.int64)  # true by predicted
        self.reliability = np.zeros((3, _BINS))  # by bin of confidence: weight, summed confidence, and hits
        self.costs = costs
        self._sums = dict.fromkeys(("log_loss", "squared_error", "cost", "in_top"), 0.0)  # weighted, over the rows

    def place(self, label: Any) -> int:
        """Return a label's place among the labels, after adding it if it is new."""
        if label not in self.labels:
            if self.costs:
                raise ValueError(f"The label {label!r} is not a class of the model, so it has no costs.")
            self.labels.append(label)
            self.confusion = np.pad(self.confusion, (0, 1))
        return self.labels.index(label)

    def add(self, truth: Array, probabilities: Array, weights: Array | None = None) -> None:
        """Add a batch of rows. `truth` holds places among the labels, and `probabilities` has a column for each."""
        if weights is None:
            weights = np.ones(len(truth), np.int64)
        given = probabilities[np.arange(len(truth)), truth]
        self._sums["log_loss"] -= (weights * np.log(np.maximum(given, CLIP))).sum()
        squared_errors = np.einsum("rc,rc->r", probabilities, probabilities) - 2 * given + 1
        self._sums["squared_error"] += (weights * squared_errors).sum()
        called = probabilities.argmax(axis=1)
        confidence = probabilities[np.arange(len(truth)), called]
        self.confusion = self.confusion.astype(np.result_type(self.confusion, weights), copy=False)
        np.add.at(self.confusion.reshape(-1), truth * len(self.labels) + called, weights)
        bins = np.minimum(confidence * _BINS, _BINS - 1).astype(np.intp)
        self.reliability += [np.bincount(bins, weights * summed, _BINS) for summed in (1, confidence, called == truth)]
        self.ranking.add(truth, probabilities, weights)
        if self.n_classes > 2:  # ties go to the later class, as in scikit-learn
            known, given = probabilities[:, : self.n_classes], given[:, None]
            is_ahead = (known > given) | ((known == given) & (np.arange(self.n_classes) > truth[:, None]))
            self._sums["in_top"] += weights[(is_ahead.sum(axis=1) < _TOP) & (truth < self.n_classes)].sum()
        if self.costs:
            self._sums["cost"] += (weights * self.costs.matrix[truth, self.costs.choose(probabilities)]).sum()

    def __add__(self, other: Metrics) -> Metrics:
        total = Metrics(self.labels, self.costs)
        total.n_classes, total.ranking = self.n_classes, self.ranking + other.ranking
        total._sums = {name: own + other._sums[name] for name, own in self._sums.items()}
        places = [total.place(label) for label in other.labels]
        total.confusion = total.confusion.astype(np.result_type(self.confusion, other.confusion))
        total.confusion[: len(self.labels), : len(self.labels)] = self.confusion
        total.confusion[np.ix_(places, places)] += other.confusion
        total.reliability = self.reliability + other.reliability
        return total

    def _mean_costs(self, costs: Costs) -> dict[str, float | None]:
        """Return the mean cost of the chosen actions, and that of acting on the most probable class.

        The second is None unless every class is an action.
        """
        n_classes, naive = len(self.labels), None
        if costs.actions[:n_classes].tolist() == self.labels:
            naive = (self.confusion * costs.matrix[:, :n_classes]).sum() / self.n_rows
        return {"mean_cost": float(self._sums["cost"] / self.n_rows), "mean_cost_most_probable": naive}

    def _ranking_summary(self) -> dict[str, Any]:
        """Return the measures of ranking, their intervals and the gains. A measure that does not apply is None."""
        (estimates, gains), positive = self.ranking.measures(), self.ranking.positive
        if self.n_classes > 2:
            n_rows = self.n_rows**2 / self.ranking.squared_weights
            estimates["top_3_accuracy"] = Estimate.of_share(min(float(self._sums["in_top"] / self.n_rows), 1), n_rows)
        return {
            "positive": None if positive is None else str(self.labels[positive]),
            **{name: estimates[name].value if name in estimates else None for name in RANKING_MEASURES},
            "intervals": {name: estimate.interval() for name, estimate in estimates.items()},
            "gains": gains,
        }

    @property
    def n_rows(self) -> float:
        """The number of rows, or their total weight."""
        return self.confusion.sum().item()

    def summary(self) -> dict[str, Any]:
        """Return every measure by name, as plain Python values."""
        hits = self.confusion.diagonal()
        support, called = self.confusion.sum(axis=1), self.confusion.sum(axis=0)
        precision, recall, f1 = ratio(hits, called), ratio(hits, support), ratio(2 * hits, support + called)
        scores = {"precision": precision, "recall": recall, "f1": f1}

        def mean(weights: Array) -> dict[str, Any]:
            """Average each score over the classes, with these weights."""
            means = {name: float(np.average(values, weights=weights)) for name, values in scores.items()}
            return means | {"support": self.n_rows}

        return {
            "rows": self.n_rows,
            "accuracy": float(hits.sum() / self.n_rows),
            "log_loss": float(self._sums["log_loss"] / self.n_rows),
            # As in scikit-learn, two classes count once.
            "brier_score": float(self._sums["squared_error"] / self.n_rows / (2 if len(self.labels) == 2 else 1)),
            "calibration_error": float(np.abs(self.reliability[1] - self.reliability[2]).sum() / self.n_rows),
            **self._ranking_summary(),
            **(self._mean_costs(self.costs) if self.costs else {}),
            "per_class": {
                str(label): {name: float(values[c]) for name, values in scores.items()} | {"support": support[c].item()}
                for c, label in enumerate(self.labels)
            },
            "macro": mean(support + called > 0),
            "weighted": mean(support),
            "labels": [str(label) for label in self.labels],
            "confusion_matrix": self.confusion.tolist(),
        }
