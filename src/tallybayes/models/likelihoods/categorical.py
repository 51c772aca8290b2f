"""The categorical likelihood: a table of smoothed frequencies for each coded feature."""

from collections.abc import Sequence

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.encoding.binning import bin_ordered_levels
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Categories, Feature
from tallybayes.encoding.levels import count_small_whole_numbers
from tallybayes.kernels.layout import single_scopes
from tallybayes.models.frequencies import ChildAxis, Smoothing
from tallybayes.models.plan import CodedLikelihood
from tallybayes.models.settings import Settings
from tallybayes.scoring.terms import Lookup, Term
from tallybayes.stored import stored
from tallybayes.tables.labelled import Labelled, read_each
from tallybayes.tables.table import compact
from tallybayes.tallies.counts import Counts, Levels


def count_tables(features: Sequence[Feature], scopes: Array, chunks: Sequence[Labelled]) -> Counts:
    """Find the features' levels in these rows, then count a table for each scope."""
    codes = Codes.from_tables(features, [chunk.table for chunk in chunks])
    return Counts.of(read_each(codes.encode, chunks), codes.levels, scopes, len(chunks[0].classes))


@stored("categorical")
class Categorical(CodedLikelihood[Feature, Counts]):
    """Independent coded features, each with a table of additively smoothed frequencies."""

    def tally(self, chunks: Sequence[Labelled]) -> Counts:
        scopes = single_scopes(len(self.features))
        columns = [each.column for each in self.features if isinstance(each, Categories) and not each.codes_missing]
        if len(columns) == len(scopes) and (found := count_small_whole_numbers(chunks, compact(columns))):
            levels, cells = found  # small whole numbers are counted in one pass, without being coded
            return Counts(tuple(levels), scopes, cells)
        return count_tables(self.features, scopes, chunks)

    def log_probabilities(self, tally: Counts, settings: Settings) -> Array:
        """Return log P(code | class), of shape (n_cells, n_classes), with 0 for a code that no training row had."""
        axis = ChildAxis(tally.layout.sizes, tally.cells)
        n_levels = self.n_levels(tally, axis.n_seen, settings)
        return axis.log_conditional(tally.cells, Smoothing(settings.pseudo_count), n_levels)

    def n_levels(self, tally: Counts, n_seen: Array, settings: Settings) -> Array:
        """Return the number of levels that each feature is smoothed over."""
        return n_seen

    def term(self, tally: Counts, class_counts: Array, settings: Settings) -> Term:
        coder, tally = bin_ordered_levels(self.features, tally)
        return Lookup(coder, tally.layout, self.log_probabilities(tally, settings), tally.cells)


@stored("ordinal")
class Ordinal(Categorical):
    """Whole numbers that are smoothed as in scikit-learn: over every code from 0 up, and at least `min_categories`."""

    def n_levels(self, tally: Counts, n_seen: Array, settings: Settings) -> Array:
        ranges = [levels[-1] + 1.0 if are_codes(levels) else 0 for levels in tally.levels]  # type: ignore[index]
        return np.maximum(np.maximum(n_seen, ranges), settings.min_categories)


def are_codes(levels: Levels) -> bool:
    """Say whether the levels are ordinal codes: whole numbers or booleans, none negative."""
    return isinstance(levels, list) and set(map(type, levels)) in ({int}, {bool}) and levels[0] >= 0
