"""The plan of AutoNB, and its formula."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, reduce
from operator import add

import numpy as np

from tallybayes.base.arrays import Array, log
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import AnyFeature, Bins, Projected
from tallybayes.models.auto.chain_kernels import fill_chain_values
from tallybayes.models.calibration import Offsets, shortfalls
from tallybayes.models.plan import CodedLikelihood, Gone, Likelihood, Plan
from tallybayes.models.settings import Settings
from tallybayes.scoring.scorers import Sum
from tallybayes.scoring.sparse_terms import SparseLookup
from tallybayes.scoring.terms import Term
from tallybayes.stored import stored
from tallybayes.tables.labelled import Labelled, read_each
from tallybayes.tables.table import Table
from tallybayes.tallies.sparse_counts import SparseCounts
from tallybayes.tallies.tallies import Tallies

_EXCERPT_COST = 2**16  # in counts, whose evidence takes as long to derive
_ROWS_AT_ONCE = 2**17  # adding sparse counts costs as much as counting this many rows


def smooth_bins(counts: Array, codes: Array, feature: Bins | Projected, bandwidth: float) -> Array:
    """Smooth counts (len(codes), n_classes) with a Gaussian kernel: each bin takes a share of its neighbours' rows."""
    kernel = _gaussian_kernel(len(feature.edges) + 1, bandwidth)
    return np.einsum("ab,bc->ac", kernel.take(codes, axis=0).take(codes, axis=1), counts)


@lru_cache(256)
def _gaussian_kernel(n_bins: int, bandwidth: float) -> Array:
    """Return the kernel's weight for each pair of codes. The unknown code and the missing one have no neighbours."""
    places = np.array([-1e6, *range(1, n_bins + 1), 1e6])
    return np.exp(-0.5 * ((places[:, None] - places) / bandwidth) ** 2)


def smoothed_prior(class_counts: Array, pseudo_count: float) -> Array:
    """Return the classes' shares after adding a pseudo-count to each."""
    return (class_counts + pseudo_count) / (class_counts + pseudo_count).sum()


@stored("chains")
class Chains(CodedLikelihood[AnyFeature, SparseCounts]):
    """One table for each row of `scopes`, with its weight, its shrinkage (a pseudo-count) and its kernel bandwidth."""

    scopes: Array
    weights: Array
    shrinkages: Array
    bandwidths: Array
    prior_count: float = 0.5  # added to each class, at the root of every chain
    lacks_first_rows: bool = False  # whether it was planned beside earlier terms, whose rows it has not counted

    def tally(self, chunks: Sequence[Labelled]) -> SparseCounts:
        coder = Codes.from_tables(self.features, [chunk.table for chunk in chunks])

        def count(run: Sequence[Labelled]) -> SparseCounts:
            by_field = zip(*read_each(coder.encode, run), strict=True)
            codes, labels, weights = (np.concatenate(parts, axis=-1) for parts in by_field)
            return SparseCounts.of(codes, labels, weights, coder.levels, self.scopes, len(run[0].classes))

        n_at_once = max(_ROWS_AT_ONCE // max(len(chunks[0].labels), 1), 1)
        return reduce(add, (count(chunks[first : first + n_at_once]) for first in range(0, len(chunks), n_at_once)))

    def excerpt(self, tally: SparseCounts, table: Table, settings: Settings, n_made: int) -> SparseCounts:
        if self.lacks_first_rows or (n_made + 1) * _EXCERPT_COST >= tally.cells.size:
            return tally
        return tally.excerpt_for(Codes.of(self.features, tally.levels).encode(table), self.bandwidths > 0)

    def term(self, tally: SparseCounts, class_counts: Array, settings: Settings) -> Term:
        layout, prior = tally.layout, smoothed_prior(class_counts, self.prior_count)
        if tally.cells.shape[1] != len(prior) or len(tally.scopes) != len(self.weights):
            raise ValueError("The counts do not fit their terms.")
        firsts = {index: self.features[self.scopes[index, 0]] for index in np.flatnonzero(self.bandwidths).tolist()}
        smoothed = {index: feature for index, feature in firsts.items() if isinstance(feature, Bins | Projected)}
        if smoothed:  # a bin without rows has its neighbours' evidence
            keys = np.concatenate([np.arange(layout.offsets[i] + 1, layout.offsets[i + 1]) for i in smoothed])
            tally = tally.with_cells(keys)
        term = SparseLookup(Codes.of(self.features, tally.levels), layout, tally.keys, tally.cells)
        counts = tally.cells.copy() if smoothed else tally.cells
        if self.lacks_first_rows:
            counts, own = _fill_uncounted(counts, tally.cells[term.cells(0)[1]].sum(axis=0), class_counts)
            prior = smoothed_prior(own, self.prior_count)
        for index, feature in smoothed.items():
            keys, cells = term.cells(index)
            codes = keys - layout.offsets[index]
            counts[cells] = smooth_bins(counts[cells], codes, feature, self.bandwidths[index])
        tables = term.bounds, layout.offsets, layout.strides, self.shrinkages, self.weights
        fill_chain_values(tally.keys, counts, tables, prior, term.values)
        return term


def _fill_uncounted(cells: Array, counted: Array, class_counts: Array) -> tuple[Array, Array]:
    """Fill each class up to half its rows, spread as all the counted rows are. Return the cells and class totals.

    A table that has seen little of a class then says little of it, where it would otherwise rule it out.
    """
    lacking = np.maximum(class_counts / 2 - counted, 0)
    return cells + cells.sum(axis=1, keepdims=True) * (lacking / max(counted.sum(), 1e-300)), counted + lacking


def _mean_leads(is_late: Array, term: SparseLookup, tally: SparseCounts) -> Array:
    """Return the mean by which these tables score a row of another class above each late class."""
    values = term.values[np.searchsorted(term.keys, tally.keys), : len(is_late)]
    rows = tally.cells[:, ~is_late]
    leads = (rows * values[:, ~is_late]).sum() - np.einsum("k,kc->c", rows.sum(axis=1), values[:, is_late])
    return leads / max(rows.sum() / len(tally.scopes), 1e-300)


@stored("weighted_plan")
class Weighted(Plan):
    """Likelihoods with a weight each, and an offset for each class. One of weight 0 is only counted, to show drift.

    Each table holds back a class that has few rows, and a fitted offset makes up for that. A class that comes later
    has none. It gets the share `late_lift` of the lead that the tables give the other classes over it on their own
    rows, up to `most_lift` times its shortfall in log prior.
    """

    likelihoods: tuple[Likelihood, ...]
    weights: Array
    offsets: Offsets
    late_lift: float = 0.0
    most_lift: float = 2.0

    def list_likelihoods(self) -> tuple[Likelihood, ...]:
        return self.likelihoods

    def allows_excerpts(self, classes: Array) -> bool:
        """Refuse excerpts while a late class is lifted, since its offset depends on all the counts."""
        return not (self.late_lift and (self.offsets.places(classes) < 0).any())

    @property
    def can_grow(self) -> bool:
        return True

    def forget(self, gone: Gone, likelihoods: tuple[Likelihood, ...]) -> Weighted:
        return replace(self, likelihoods=likelihoods, offsets=self.offsets.drop_classes(gone.classes))

    def scorer(self, tallies: Tallies, settings: Settings) -> Sum:
        counts, offsets = tallies.class_counts, self.offsets.of(tallies.classes)
        is_late = self.offsets.places(tallies.classes) < 0
        lifts = self.late_lift and is_late.any()
        terms, leads = [], np.zeros(is_late.sum())
        for likelihood, tally, weight in zip(self.likelihoods, tallies.parts, self.weights, strict=True):
            if weight:
                term = likelihood.term_for(tallies.classes, tally, counts, settings)
                terms.append(term if weight == 1 else Sum(np.zeros(len(counts)), [term], weight))
                if lifts and isinstance(term, SparseLookup):
                    leads += weight * _mean_leads(is_late, term, tally)
        if lifts:
            offsets[is_late] = np.clip(self.late_lift * leads, 0, self.most_lift * shortfalls(counts, is_late))
        return Sum(log(settings.prior(counts)) + offsets, terms)

    def unscored_terms(self, tallies: Tallies, settings: Settings) -> list[Term]:
        parts = zip(self.likelihoods, tallies.parts, self.weights, strict=True)
        classes, counts = tallies.classes, tallies.class_counts
        return [part.term_for(classes, tally, counts, settings) for part, tally, weight in parts if not weight]
