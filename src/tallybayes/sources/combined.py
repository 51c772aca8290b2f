"""Sources that are made from other sources."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from tallybayes.sources.kept import stacked
from tallybayes.sources.source import Source
from tallybayes.tables.labelled import Labelled


@dataclass
class Changed:
    """The rows of a source, each batch of which passes through a `change`."""

    source: Source
    change: Callable[[Labelled], Labelled]

    def for_planning(self, *, needs_rows: bool) -> Labelled:
        return self.change(self.source.for_planning(needs_rows=needs_rows))

    def collected(self) -> Labelled:
        return self.change(self.source.collected())

    def total[Result](
        self, work: Callable[[Labelled], Result], add: Callable[[Result, Result], Result]
    ) -> Result | None:
        return self.source.total(partial(_after_change, work, self.change), add)


def _after_change[Result](
    work: Callable[[Labelled], Result], change: Callable[[Labelled], Labelled], batch: Labelled
) -> Result:
    return work(change(batch))


@dataclass
class Chained:
    """Some `first` rows, and then those of a large source, of which `sample` has some. All are raw copies."""

    first: Labelled | None
    rest: Source
    sample: Labelled

    def for_planning(self, *, needs_rows: bool) -> Labelled:
        return replace(self._after_first(self.sample), is_whole=False)

    def collected(self) -> Labelled:
        return self._after_first(self.rest.collected())

    def _after_first(self, rows: Labelled) -> Labelled:
        return rows if self.first is None else stacked([self.first, rows])

    def total[Result](
        self, work: Callable[[Labelled], Result], add: Callable[[Result, Result], Result]
    ) -> Result | None:
        later = self.rest.total(work, add)
        if self.first is None:
            return later
        return work(self.first) if later is None else add(work(self.first), later)
