"""What every model is: parts to tally, and a formula from their tallies to a scorer."""

from collections.abc import Sequence
from functools import reduce
from operator import iadd
from typing import Any, Protocol

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.sums import sum_weights
from tallybayes.models.settings import Settings
from tallybayes.scoring.scorers import Sum
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.tallies import Tallies


class Plan(Protocol):
    """What is decided before tallying. Tallies made under equal plans add."""

    def tally(self, chunks: Sequence[Labelled]) -> tuple[Any, ...]: ...

    def scorer(self, tallies: Tallies, settings: Settings) -> Sum: ...


def tally(plan: Plan, data: Labelled) -> Tallies:
    def work(chunks: Sequence[Labelled]) -> tuple[Any, ...]:
        class_counts = np.zeros(len(data.classes))
        for chunk in chunks:
            sum_weights(chunk.labels, chunk.weights, class_counts)
        return class_counts, *plan.tally(chunks)

    class_counts, *parts = (reduce(iadd, shares) for shares in zip(*data.in_threads(work), strict=True))
    return Tallies(data.classes, class_counts, tuple(parts))


def scores_of(scorer: Sum, data: Labelled, *, keeps_codes: bool = False) -> Array:
    """Log scores, rows by classes. With `keeps_codes`, the rows remember what was read, for a later pass."""

    def work(chunks: Sequence[Labelled]) -> Array:
        scores = np.concatenate([scorer.scores(chunk.table)[:, : scorer.n_classes] for chunk in chunks])
        for chunk in () if keeps_codes else chunks:
            chunk.table.memo.clear()
        return scores

    return np.concatenate(data.in_threads(work))
