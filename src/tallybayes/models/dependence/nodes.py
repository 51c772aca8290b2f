"""The discrete features of a raw table, which structures connect."""

from collections.abc import Mapping

import numpy as np

from tallybayes.data.bins import Binner
from tallybayes.data.codes import Codes
from tallybayes.data.features import Calendar, Categories, Feature, Pooled
from tallybayes.data.labelled import Labelled
from tallybayes.data.levels import find_levels
from tallybayes.data.tables import Name, compact
from tallybayes.kernels.jit import Array
from tallybayes.models.likelihoods.categorical import Categorical
from tallybayes.models.plan import log
from tallybayes.models.settings import Settings
from tallybayes.stored import stored
from tallybayes.tallies.counts import Counts
from tallybayes.tallies.moments import ratio

DISCRETE_KINDS = ("categorical", "binned", "date")
MAX_LEVELS = 100


def plan_nodes(kinds: Mapping[Name, str], binner: Binner) -> list[Feature]:
    """Features in the order of their columns' names, then the categories behind the pooled ones."""
    sample = binner.sample
    categorical = [name for name in sorted(kinds) if kinds[name] == "categorical"]
    levels = dict(zip(categorical, find_levels([sample.table], compact(categorical)), strict=True))
    nodes: list[Feature] = []
    for name, kind in sorted(kinds.items()):
        if kind == "categorical":
            nodes.append(
                pooled(sample, name, levels[name], MAX_LEVELS) if len(levels[name]) > MAX_LEVELS else Categories(name)
            )
        elif kind in DISCRETE_KINDS:
            nodes.append(binner.bins(name, for_pairs=True))
        if kind == "date":
            nodes += varying_cycles(sample, name)
    return nodes + [Categories(node.column) for node in nodes if isinstance(node, Pooled)]


def varying_cycles(sample: Labelled, name: Name) -> list[Calendar]:
    days = sample.table.numbers((name,))[:, 0]
    return [cycle for cycle in Calendar.all_of(name) if np.count_nonzero(np.bincount(cycle.codes(days))[1:]) > 1]


def pooled(sample: Labelled, name: Name, levels: list[object], n_levels: int) -> Pooled:
    codes = Codes([Categories(name)], [levels]).encode(sample.table)[0]
    counts = np.bincount(codes, np.maximum(sample.weights, 1))[1:]
    common = np.sort(np.argsort(-counts, kind="stable")[: n_levels - 1])
    return Pooled(name, [[levels[index]] for index in common if counts[index] >= 5])


@stored
class Rare(Categorical):
    """What pooling loses: which rare value a row has, given that it has one, and given the class alone."""

    pools: tuple[Pooled, ...]

    def log_probabilities(self, tally: Counts, settings: Settings) -> Array:
        coder, values = Codes(self.features, tally.levels), np.zeros_like(tally.cells)
        for pool in self.pools:
            index, codes = coder.pooling(pool)
            is_rare = codes > len(pool.groups)
            counts = tally.table(index)[is_rare]
            # Four rows for each value, spread as all classes together spread them, keep chance matches quiet.
            rows, overall = 4 * len(counts), ratio(counts.sum(axis=1, keepdims=True), counts.sum())
            shares = (counts + rows / counts.shape[1] * overall) / (counts.sum(axis=0) + rows / counts.shape[1])
            tally.layout.table(values, index)[is_rare] = np.where(overall > 0, log(shares), 0)
        return values
