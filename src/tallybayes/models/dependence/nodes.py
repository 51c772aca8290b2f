"""The nodes of a structure: a raw table's columns as discrete features, with rare levels pooled."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain

import numpy as np

from tallybayes.base.arrays import Array, log, ratio
from tallybayes.encoding.binning import Binner, categorical_levels, pool_rare_levels, varying_cycles
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Categories, Feature, OrderedLevels, Pooled
from tallybayes.models.likelihoods.categorical import Categorical
from tallybayes.models.plan import Gone
from tallybayes.models.settings import Settings
from tallybayes.stored import stored
from tallybayes.tables.table import Name
from tallybayes.tallies.counts import Counts

DISCRETE_KINDS = ("categorical", "ordinal", "binned", "date")
MAX_LEVELS = 100


def plan_nodes(kinds: Mapping[Name, str], binner: Binner) -> list[Feature]:
    """Return features in the order of their columns' names, and then the categories behind the pooled ones."""
    sample = binner.sample
    levels = categorical_levels(sample, kinds)

    def plan_column(name: Name) -> list[Feature]:
        if kinds[name] == "ordinal":
            return [OrderedLevels(name)]
        if name in levels:
            is_wide = len(levels[name]) > MAX_LEVELS
            return [pool_rare_levels(sample, name, levels[name], MAX_LEVELS) if is_wide else Categories(name)]
        return [binner.bins(name, for_pairs=True), *(varying_cycles(sample, name) if kinds[name] == "date" else ())]

    names = sorted(name for name, kind in kinds.items() if kind in DISCRETE_KINDS)
    nodes = list(chain.from_iterable(sample.map_columns(plan_column, names)))
    return nodes + [Categories(node.column) for node in nodes if isinstance(node, Pooled)]


@stored("rare_levels")
class RareLevels(Categorical):
    """A naive term for what pooling loses: P(level | class, the level is rare)."""

    pools: tuple[Pooled, ...]
    shrinkage: float = 4.0  # pseudo-count for each rare value

    def forget(self, gone: Gone, left: Counts, removed: Counts) -> RareLevels:
        return replace(self, pools=tuple(pool.drop_levels(gone.levels) for pool in self.pools))

    def log_probabilities(self, tally: Counts, settings: Settings) -> Array:
        coder = Codes(self.features, tally.levels)
        values = np.zeros_like(tally.cells)
        for pool in self.pools:
            index, codes = coder.pooled_codes(pool)
            is_rare = codes > len(pool.groups)
            counts = tally.table(index)[is_rare]
            # Pseudo-counts, spread as all classes together spread them, keep chance matches quiet.
            pseudo_count = self.shrinkage * len(counts) / counts.shape[1]
            overall = ratio(counts.sum(axis=1, keepdims=True), counts.sum())
            probabilities = (counts + pseudo_count * overall) / (counts.sum(axis=0) + pseudo_count)
            tally.layout.table(values, index)[is_rare] = np.where(overall > 0, log(probabilities), 0)
        return values
