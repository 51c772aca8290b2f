"""The plan of AutoNB, and its formula."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from operator import add
from typing import Any

import numpy as np

from tallybayes.arithmetic import log
from tallybayes.arrays import Array
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import AnyFeature, Bins, Projected
from tallybayes.models.auto.chain_kernels import all_chain_values
from tallybayes.models.calibration import Offsets
from tallybayes.models.naive import Likelihood, term_of
from tallybayes.models.settings import Settings
from tallybayes.scoring.scorers import Sum
from tallybayes.scoring.sparse import SparseLookup
from tallybayes.scoring.terms import Term
from tallybayes.stored import stored
from tallybayes.tables.labelled import Labelled, read_each
from tallybayes.tables.table import Table
from tallybayes.tallies.sparse_counts import SparseCounts
from tallybayes.tallies.tallies import Tallies

_EXCERPT_COST = 2**16  # in counts, whose evidence takes as long to derive
_ROWS_AT_ONCE = 2**17  # adding sparse counts costs as much as counting this many rows


def kernel_smoothed(counts: Array, codes: Array, feature: Bins | Projected, bandwidth: float) -> Array:
    """Counts (len(codes), n_classes) under a Gaussian kernel: each bin takes a share of its neighbours' rows."""
    kernel = _gaussian_kernel(len(feature.edges) + 1, bandwidth)
    return np.einsum("ab,bc->ac", kernel.take(codes, axis=0).take(codes, axis=1), counts)


@lru_cache(256)
def _gaussian_kernel(n_bins: int, bandwidth: float) -> Array:
    """By code. Those for an unknown and for a missing cell have no neighbour."""
    places = np.array([-1e6, *range(1, n_bins + 1), 1e6])
    return np.exp(-0.5 * ((places[:, None] - places) / bandwidth) ** 2)


def smoothed_prior(class_counts: Array, pseudo_count: float) -> Array:
    return (class_counts + pseudo_count) / (class_counts + pseudo_count).sum()


@stored("chains")
class Chains:
    """One table for each row of `scopes`, with its weight, its shrinkage (a pseudo-count) and its kernel bandwidth."""

    features: tuple[AnyFeature, ...]
    scopes: Array
    weights: Array
    shrinkages: Array
    bandwidths: Array
    prior_count: float = 0.5  # added to each class, at the root of every chain

    def tally(self, chunks: Sequence[Labelled]) -> SparseCounts:
        coder = Codes.seen_in(self.features, [chunk.table for chunk in chunks])

        def count(run: Sequence[Labelled]) -> SparseCounts:
            codes, labels, weights = (
                np.concatenate(parts, axis=-1) for parts in zip(*read_each(coder.encode, run), strict=True)
            )
            return SparseCounts.of(codes, labels, weights, coder.levels, self.scopes, len(run[0].classes))

        n_at_once = max(_ROWS_AT_ONCE // max(len(chunks[0].labels), 1), 1)
        return reduce(add, (count(chunks[first : first + n_at_once]) for first in range(0, len(chunks), n_at_once)))

    def excerpt(self, tally: SparseCounts, table: Table, settings: Settings, n_made: int) -> SparseCounts:
        if (n_made + 1) * _EXCERPT_COST >= tally.cells.size:
            return tally
        return tally.around(Codes.of(self.features, tally.levels).encode(table), self.bandwidths > 0)

    def term(self, tally: SparseCounts, class_counts: Array, settings: Settings) -> Term:
        layout, prior = tally.layout, smoothed_prior(class_counts, self.prior_count)
        if tally.cells.shape[1] != len(prior) or len(tally.scopes) != len(self.weights):
            raise ValueError("The counts do not fit their terms.")
        smoothed = {
            index: feature
            for index in np.flatnonzero(self.bandwidths).tolist()
            if isinstance(feature := self.features[self.scopes[index, 0]], Bins | Projected)
        }
        if smoothed:  # a bin without rows has its neighbours' evidence
            tally = tally.with_cells(
                np.concatenate([np.arange(layout.offsets[i] + 1, layout.offsets[i + 1]) for i in smoothed])
            )
        term = SparseLookup(Codes.of(self.features, tally.levels), layout, tally.keys, tally.cells)
        counts = tally.cells.copy() if smoothed else tally.cells
        for index, feature in smoothed.items():
            keys, cells = term.cells(index)
            counts[cells] = kernel_smoothed(
                counts[cells], keys - layout.offsets[index], feature, self.bandwidths[index]
            )
        tables = term.bounds, layout.offsets, layout.strides, self.shrinkages, self.weights
        all_chain_values(tally.keys, counts, tables, prior, term.values)
        return term


@stored("weighted_plan")
class Weighted:
    """Likelihoods with a weight each, and an offset for each class. One of weight 0 is only counted, to show drift."""

    likelihoods: tuple[Likelihood, ...]
    weights: Array
    offsets: Offsets

    def tally(self, chunks: Sequence[Labelled]) -> tuple[Any, ...]:
        return tuple(likelihood.tally(chunks) for likelihood in self.likelihoods)

    def scorer(self, tallies: Tallies, settings: Settings) -> Sum:
        counts = tallies.class_counts
        terms = []
        for likelihood, tally, weight in zip(self.likelihoods, tallies.parts, self.weights, strict=True):
            if weight:
                term = term_of(likelihood, tally, tallies, settings)
                terms.append(term if weight == 1 else Sum(np.zeros(len(counts)), [term], weight))
        return Sum(log(settings.prior(counts)) + self.offsets.of(tallies.classes), terms)

    def unscored(self, tallies: Tallies, settings: Settings) -> list[Term]:
        parts = zip(self.likelihoods, tallies.parts, self.weights, strict=True)
        return [term_of(part, tally, tallies, settings) for part, tally, weight in parts if not weight]
