"""The base class of the likelihoods whose sufficient statistics are column sums."""

from collections.abc import Sequence
from functools import partial

from tallybayes.encoding.numbers import Above, Amounts, Numbers
from tallybayes.stored import record
from tallybayes.tables.labelled import Labelled, read_each
from tallybayes.tables.table import Names
from tallybayes.tallies.sums import Sums


@record
class Summed:
    columns: Names

    def source(self) -> Numbers:
        """How the columns are read and checked."""
        return Amounts(self.columns)

    def tally(self, chunks: Sequence[Labelled]) -> Sums:
        source = self.source()
        shape = (len(chunks[0].classes), len(self.columns))
        if type(source) in (Amounts, Above):  # reading the input once is most of the work, so try not to do it twice
            blocks = read_each(partial(source.unchecked, in_bounds=False), chunks)
            if sums := Sums.of_unchecked(blocks, shape, source.threshold if isinstance(source, Above) else None):
                return sums
        return Sums.of(read_each(source.read, chunks), shape)
