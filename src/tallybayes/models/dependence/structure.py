"""The base class of the dependence structures, and their nodes: a raw table's columns as discrete features."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array, log, ratio
from tallybayes.base.interface import missing_hook
from tallybayes.encoding.binning import Binner, bin_ordered_levels, pool_rare_levels, varying_cycles
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Categories, Feature, OrderedLevels, Pooled, name_of
from tallybayes.encoding.levels import categorical_levels
from tallybayes.kernels.layout import Layout, single_scopes
from tallybayes.models.dependence.pairs import PairCounts
from tallybayes.models.frequencies import ChildAxis, Smoothing
from tallybayes.models.likelihoods.categorical import Categorical, count_tables
from tallybayes.models.plan import CodedLikelihood, Gone
from tallybayes.models.settings import Settings
from tallybayes.scoring.scorers import Sum
from tallybayes.scoring.terms import Lookup, Term
from tallybayes.stored import record, stored
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name
from tallybayes.tallies.counts import Counts


class Tables(NamedTuple):
    """Tables of log-probabilities, laid end to end, and the counts behind them."""

    scopes: Array  # (n_tables, n_axes)
    values: Array  # (n_cells, n_classes)
    counts: Array  # (n_cells, n_classes)


def n_nodes(features: Sequence[Feature]) -> int:
    """Count the features that are nodes of the structure. After them come the categories behind each pooled one."""
    return len(features) - sum(isinstance(feature, Pooled) for feature in features)


@record
class Structure(CodedLikelihood[Feature, Counts]):
    """A graph of which features depend on which. A subclass names its tables, and derives their log-probabilities."""

    shrinkage: float = field(kw_only=True)  # pseudo-count of the coarser estimate, when no alpha is given

    @property
    def names(self) -> list[Name]:
        """The names of the nodes."""
        return [name_of(feature) for feature in self.features[: n_nodes(self.features)]]

    def used_features(self) -> list[Feature]:
        """Return the features that some table spans."""
        return [self.features[index] for index in np.unique(self.scopes()) if index >= 0]

    @abstractmethod
    def scopes(self) -> Array:
        """Return the features of each table to count, of shape (n_tables, n_axes)."""

    def tables(self, counts: Counts, smoothing: Smoothing) -> Tables:
        """Derive the tables whose cells add up to log P(features | class)."""
        raise missing_hook(self, "tables", "score rows")

    def tally(self, chunks: Sequence[Labelled]) -> Counts:
        return count_tables(self.features, self.scopes(), chunks)

    def term(self, tally: Counts, class_counts: Array, settings: Settings) -> Term:
        smoothing = Smoothing(settings.alpha, self.shrinkage)
        coder, tally = bin_ordered_levels(self.features, tally)
        return Sum(smoothing.log_prior(class_counts), [lookup(coder, self.tables(tally, smoothing))])


def lookup(coder: Codes, tables: Tables) -> Lookup:
    """Make the term that adds a cell from each of the tables."""
    return Lookup(coder, Layout(coder.sizes, tables.scopes), tables.values, tables.counts)


def naive_tables(pairs: PairCounts, smoothing: Smoothing) -> Tables:
    """Return the table of log P(x_j | class) for every feature."""
    values = ChildAxis(pairs.sizes, pairs.marginals).log_conditional(pairs.marginals, smoothing)
    return Tables(single_scopes(pairs.n_features), values, pairs.marginals)


def map_tables(formula: Callable[[Array, Smoothing], Array], counts: Counts, smoothing: Smoothing) -> Tables:
    """Apply a formula from counts to log-probabilities to each table in turn."""
    values = np.empty_like(counts.cells)
    for index in range(len(counts.scopes)):
        counts.layout.table(values, index)[:] = formula(counts.table(index), smoothing)
    return Tables(counts.scopes, values, counts.cells)


def rank_scores(scores: Array) -> Array:
    """Return indices by falling score. Scores within 1e-12 tie, and a tie goes to the lower index."""
    order = np.argsort(-scores, kind="stable")
    ranks = np.concatenate([[0], np.cumsum(np.diff(scores[order]) < -1e-12)])[: len(order)]
    return order[np.lexsort((order, ranks))]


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
