"""The base class of the likelihoods whose sufficient statistics are column sums."""

from collections.abc import Sequence
from typing import Self

from tallybayes.encoding.numbers import Amounts, Numbers
from tallybayes.models.plan import Gone, Likelihood
from tallybayes.stored import record
from tallybayes.tables.labelled import Labelled, read_each
from tallybayes.tables.table import Names
from tallybayes.tallies.sums import Sums


@record
class Summed(Likelihood[Sums]):
    columns: Names

    def source(self) -> Numbers:
        """How the columns are read and checked."""
        return Amounts(self.columns)

    def forget(self, gone: Gone, left: Sums, removed: Sums) -> Self:
        return self

    def tally(self, chunks: Sequence[Labelled]) -> Sums:
        source = self.source()
        shape = (len(chunks[0].classes), len(self.columns))
        if sums := Sums.of_unchecked(read_each(source.as_counts, chunks), shape):
            return sums
        return Sums.of(read_each(source.read, chunks), shape)
