"""What the dependence models share."""

from collections.abc import Callable, Sequence
from dataclasses import field

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Feature, name_of
from tallybayes.kernels.layout import Layout, single_scopes
from tallybayes.models.dependence.pairs import Pairs
from tallybayes.models.dependence.study import Tables, n_nodes
from tallybayes.models.frequencies import Children, Smoothing
from tallybayes.models.likelihoods.categorical import count_tables
from tallybayes.models.settings import Settings
from tallybayes.scoring.scorers import Sum
from tallybayes.scoring.terms import Lookup, Term
from tallybayes.stored import record
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name
from tallybayes.tallies.counts import Counts


@record
class Structure:
    """A subclass says which tables to count, and turns them into log-probabilities."""

    features: tuple[Feature, ...]
    shrinkage: float = field(kw_only=True)  # pseudo-count of the coarser estimate, when no alpha is given

    @property
    def names(self) -> list[Name]:
        return [name_of(feature) for feature in self.features[: n_nodes(self.features)]]

    def in_use(self) -> list[Feature]:
        return [self.features[index] for index in np.unique(self.scopes()) if index >= 0]

    def scopes(self) -> Array:
        raise NotImplementedError

    def tables(self, counts: Counts, smoothing: Smoothing) -> Tables:
        raise NotImplementedError

    def tally(self, chunks: Sequence[Labelled]) -> Counts:
        return count_tables(self.features, self.scopes(), chunks)

    def term(self, tally: Counts, class_counts: Array, settings: Settings) -> Term:
        smoothing = Smoothing(settings.alpha, self.shrinkage)
        coder = Codes(self.features, tally.levels)
        return Sum(smoothing.log_prior(class_counts), [lookup(coder, self.tables(tally, smoothing))])


def lookup(coder: Codes, tables: Tables) -> Lookup:
    return Lookup(coder, Layout(coder.sizes, tables.scopes), tables.values, tables.counts)


def naive_tables(pairs: Pairs, smoothing: Smoothing) -> Tables:
    values = Children(pairs.sizes, pairs.singles).log_shares(pairs.singles, smoothing)
    return Tables(single_scopes(pairs.n_features), values, pairs.singles)


def table_by_table(formula: Callable[[Array, Smoothing], Array], counts: Counts, smoothing: Smoothing) -> Tables:
    values = np.empty_like(counts.cells)
    for index in range(len(counts.scopes)):
        counts.layout.table(values, index)[:] = formula(counts.table(index), smoothing)
    return Tables(counts.scopes, values, counts.cells)
