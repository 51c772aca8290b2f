"""How well probabilities put one class's rows before the others, summed a batch at a time in flat memory."""

from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array

_HELD_SCORES = 2**21  # over all classes. Up to so many, the measures are exact
_MIN_HELD_ROWS = 2**13
_THINNING = 8  # then they are cut to about this fraction
_Z = 1.96  # for 95% intervals
_DECILES = 10


class Estimate(NamedTuple):
    """A measure between 0 and 1, with its sampling variance."""

    value: float
    variance: float
    n_rows: float  # the effective number of rows on the rarer side

    def interval(self) -> list[float]:
        """Return a 95% confidence interval, which is normal on the logit scale so that it stays between 0 and 1.

        At 0 and 1 the variance is 0, so Wilson's score interval is used there.
        """
        if not 1e-12 < self.value < 1 - 1e-12:
            room = float(_Z**2 / (self.n_rows + _Z**2))
            return [1 - room, 1.0] if self.value > 0.5 else [0.0, room]
        reach = min(_Z * self.variance**0.5 / (self.value * (1 - self.value)), 30)
        odds = self.value / (1 - self.value) * np.exp([-reach, reach])
        return (odds / (1 + odds)).tolist()

    @classmethod
    def of_share(cls, share: float, n_rows: float) -> Estimate:
        """Return a share of some rows, with its binomial variance."""
        return cls(share, share * (1 - share) / n_rows, n_rows)


class Curve(NamedTuple):
    """Scores, and the weights of the rows that have them: the `hits` of the class, and the `misses` of the others."""

    scores: Array
    hits: Array
    misses: Array

    @classmethod
    def of(cls, scores: Array, is_hit: Array, weights: Array) -> Curve:
        """Make an unsorted curve with an entry for each row."""
        return cls(scores, weights * is_hit * 1.0, weights * ~is_hit * 1.0)

    def sort_scores(self) -> Curve:
        """Sort the scores from the highest down, and merge equal ones. The measures below need this order."""
        order = np.argsort(-self.scores)
        scores = self.scores[order]
        starts = np.flatnonzero(np.diff(scores, prepend=np.inf))
        return Curve(scores[starts], *(np.add.reduceat(each[order], starts) for each in (self.hits, self.misses)))

    def thin(self, size: int) -> Curve:
        """Merge runs of neighbours under their middle score, to leave at most about `size` entries.

        An entry that has many rows, or a large part of a rare class, stays apart.
        """
        if len(self.scores) <= size:
            return self
        shares = (self.hits / (self.hits.sum() or 1) + self.misses / (self.misses.sum() or 1)) * (size / 4)
        before = np.floor(shares.cumsum() - shares)
        starts = np.flatnonzero((np.diff(before, prepend=-1) > 0) | (shares >= 1))
        middles = (starts + np.append(starts[1:], len(shares)) - 1) // 2
        return Curve(self.scores[middles], np.add.reduceat(self.hits, starts), np.add.reduceat(self.misses, starts))

    def auc(self, n_hits: float, n_misses: float) -> Estimate:
        """Return the area under the ROC curve, with the variance of DeLong, DeLong and Clarke-Pearson (1988).

        `n_hits` and `n_misses` are the numbers of independent rows on each side.
        """
        hits, misses = self.hits / self.hits.sum(), self.misses / self.misses.sum()
        misses_below, hits_above = 1 - misses.cumsum() + misses / 2, hits.cumsum() - hits / 2
        auc = (hits * misses_below).sum()
        variance = (hits * (misses_below - auc) ** 2).sum() / max(n_hits - 1, 1)
        variance += (misses * (hits_above - auc) ** 2).sum() / max(n_misses - 1, 1)
        return Estimate(float(np.clip(auc.round(14), 0, 1)), float(variance), min(n_hits, n_misses))

    def precision_recall(self) -> tuple[Array, Array]:
        """Return the precision and the recall with each score as the threshold."""
        found = self.hits.cumsum()
        return found / np.maximum(found + self.misses.cumsum(), 1e-300), found / found[-1]

    def average_precision(self) -> float:
        return min(float((self.hits * self.precision_recall()[0]).sum() / self.hits.sum()), 1.0)

    def ks(self, n_hits: float, n_misses: float) -> Estimate:
        """Return the Kolmogorov-Smirnov statistic: the widest gap between the hits' and the misses' distributions."""
        hits, misses = (each.cumsum() / each.sum() for each in (self.hits, self.misses))
        widest = np.abs(hits - misses).argmax()
        hit, miss = min(hits[widest], 1), min(misses[widest], 1)
        variance = hit * (1 - hit) / n_hits + miss * (1 - miss) / n_misses
        return Estimate(float(abs(hit - miss)), float(variance), min(n_hits, n_misses))

    def split_evenly(self, n_parts: int) -> tuple[float, Array, Array]:
        """Cut the rows into parts of equal weight, from the top score down. Tied rows are shared out.

        Return the weight of one part, each part's hits, and each part's mean score.
        """
        rows = self.hits + self.misses
        running = np.append(0, rows.cumsum())
        ends = np.linspace(0, running[-1], n_parts + 1)
        hits = np.diff(np.interp(ends, running, np.append(0, self.hits.cumsum())))
        scores = np.diff(np.interp(ends, running, np.append(0, (rows * self.scores).cumsum())))
        return float(ends[1]), hits, scores / ends[1]

    def gains(self) -> list[dict[str, float]]:
        """Return the gains table, with a line for each decile from the top score down."""
        rows, hits, probabilities = self.split_evenly(_DECILES)
        shares = hits / hits.sum()
        columns = {
            "decile": np.arange(1, _DECILES + 1),
            "rows": np.full(_DECILES, rows),
            "positives": hits,
            "rate": hits / rows,
            "probability": probabilities,
            "lift": shares * _DECILES,
            "gain": shares.cumsum(),
        }
        return [{name: column[part].item() for name, column in columns.items()} for part in range(_DECILES)]


class Ranking:
    """A curve for the `positive` class, or without one for each class against the rest."""

    def __init__(self, n_classes: int, positive: int | None) -> None:
        self.positive = positive
        self._classes = list(range(n_classes)) if positive is None else [positive]
        self._batches: list[tuple[Array, Array, Array]] = []  # rows as they came: scores by class, truth, weights
        self._thinned: list[list[Curve]] = []
        self._squares = np.zeros(n_classes + 1)  # of the weights, by true class; the last is for unknown labels
        self._most_rows = max(_HELD_SCORES // len(self._classes), _MIN_HELD_ROWS)

    def add(self, truth: Array, probabilities: Array, weights: Array) -> None:
        """Add a batch of rows, given the places of their true classes."""
        self._squares += np.bincount(np.minimum(truth, len(self._squares) - 1), weights**2, len(self._squares))
        self._batches.append((probabilities.T[self._classes], truth, weights))
        self._thin_if_large()

    def __add__(self, other: Ranking) -> Ranking:
        total = Ranking(len(self._squares) - 1, self.positive)
        total._batches, total._thinned = self._batches + other._batches, self._thinned + other._thinned
        total._squares = self._squares + other._squares
        total._thin_if_large()
        return total

    def _thin_if_large(self) -> None:
        """Replace the held rows by one thinned curve for each class, once they are too many."""
        size = self._most_rows // _THINNING
        if sum(len(truth) for _, truth, _ in self._batches) + size * len(self._thinned) > self._most_rows:
            self._batches, self._thinned = [], [[self.curve(c).thin(size) for c in self._classes]]

    def curve(self, c: int) -> Curve:
        """Return the sorted curve of class c against the rest."""
        place = self._classes.index(c)
        parts = [Curve.of(scores[place], truth == c, weights) for scores, truth, weights in self._batches]
        parts += [curves[place] for curves in self._thinned]
        return Curve(*map(np.concatenate, zip(*parts, strict=True))).sort_scores()

    def measures(self) -> tuple[dict[str, Estimate], list[dict[str, float]]]:
        """Return the estimates by name, and the gains by decile. Both are empty until two classes have rows."""
        aucs = []
        for c in self._classes:
            hit_squares, miss_squares = self._squares[c], np.delete(self._squares, c).sum()
            if hit_squares and miss_squares:
                curve = self.curve(c)
                # Weighted rows count as Kish's effective sample size: (Σ w)² / Σ w².
                n_hits, n_misses = curve.hits.sum() ** 2 / hit_squares, curve.misses.sum() ** 2 / miss_squares
                aucs.append(curve.auc(n_hits, n_misses))
        if not aucs:
            return {}, []
        if self.positive is None:
            auc, variance, n_rows = np.mean(aucs, axis=0).tolist()
            n_apart = max(len(aucs) - 1, 1)  # two classes' curves compare some of the same pairs of rows
            return {"auc": Estimate(auc, variance / n_apart, n_rows * n_apart)}, []
        precision = Estimate.of_share(curve.average_precision(), n_hits)
        return {"auc": aucs[0], "average_precision": precision, "ks": curve.ks(n_hits, n_misses)}, curve.gains()

    @property
    def squared_weights(self) -> float:
        """The sum of the squares of the rows' weights."""
        return float(self._squares.sum())
