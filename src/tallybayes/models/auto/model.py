"""The plan of AutoNB, and its formula."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tallybayes.arithmetic import log
from tallybayes.arrays import Array
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Bins, Feature
from tallybayes.kernels.lanes import padded_zeros
from tallybayes.models.auto.chain_kernels import chain_values
from tallybayes.models.calibration import Offsets
from tallybayes.models.likelihoods.categorical import count_tables
from tallybayes.models.naive import Likelihood
from tallybayes.models.settings import Settings
from tallybayes.scoring.scorers import Sum
from tallybayes.scoring.terms import Lookup, Term
from tallybayes.stored import stored
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.counts import Counts
from tallybayes.tallies.tallies import Tallies


def kernel_smoothed(counts: Array, codes: Array, feature: Feature, bandwidth: float) -> Array:
    """Counts (len(codes), n_classes) under a Gaussian kernel: each bin takes a share of its neighbours' rows."""
    if not (bandwidth and isinstance(feature, Bins)):
        return counts
    places = np.where(codes <= len(feature.edges) + 1, codes, 10**6) * 1.0  # the bin for missing cells has no neighbour
    places[codes == 0] = -(10**6)
    return np.einsum("ab,bc->ac", np.exp(-0.5 * ((places[:, None] - places) / bandwidth) ** 2), counts)


def smoothed_prior(class_counts: Array, pseudo_count: float) -> Array:
    return (class_counts + pseudo_count) / (class_counts + pseudo_count).sum()


@stored("chains")
class Chains:
    """One table for each row of `scopes`, with its weight, its shrinkage (a pseudo-count) and its kernel bandwidth."""

    features: tuple[Feature, ...]
    scopes: Array
    weights: Array
    shrinkages: Array
    bandwidths: Array
    prior_count: float = 0.5  # added to each class, at the root of every chain

    def tally(self, chunks: Sequence[Labelled]) -> Counts:
        return count_tables(self.features, self.scopes, chunks)

    def term(self, tally: Counts, class_counts: Array, settings: Settings) -> Term:
        layout = tally.layout
        prior = smoothed_prior(class_counts, self.prior_count)
        values = padded_zeros(*tally.cells.shape)
        if tally.cells.shape[1] != len(prior) or len(tally.scopes) != len(self.weights):
            raise ValueError("The counts do not fit their terms.")
        terms = zip(self.weights.tolist(), self.shrinkages.tolist(), self.bandwidths.tolist(), strict=True)
        for index, (weight, shrinkage, bandwidth) in enumerate(terms):
            scope = layout.scope(index)
            cells = slice(layout.offsets[index], layout.offsets[index + 1])
            counts = tally.cells[cells]
            if bandwidth and len(scope) == 1:
                counts = kernel_smoothed(counts, np.arange(len(counts)), self.features[scope[0]], bandwidth)
            chain_values(counts, layout.sizes[scope], prior, shrinkage, weight, values[cells])
        return Lookup(Codes(self.features, tally.levels), layout, values, tally.cells, is_padded=True)


@stored("weighted_plan")
class Weighted:
    """Likelihoods with a weight each, and an offset for each class."""

    likelihoods: tuple[Likelihood, ...]
    weights: Array
    offsets: Offsets

    def tally(self, chunks: Sequence[Labelled]) -> tuple[Any, ...]:
        return tuple(likelihood.tally(chunks) for likelihood in self.likelihoods)

    def scorer(self, tallies: Tallies, settings: Settings) -> Sum:
        counts = tallies.class_counts
        terms = []
        for likelihood, tally, weight in zip(self.likelihoods, tallies.parts, self.weights, strict=True):
            term = likelihood.term(tally, counts, settings)
            terms.append(term if weight == 1 else Sum(np.zeros(len(counts)), [term], weight))
        return Sum(log(settings.prior(counts)) + self.offsets.of(tallies.classes), terms)
