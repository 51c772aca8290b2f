"""Rows that are all in memory."""

from collections.abc import Callable

from tallybayes.tables.labelled import Labelled


class InMemory:
    def __init__(self, data: Labelled) -> None:
        self.data = data

    def for_planning(self, *, needs_rows: bool) -> Labelled:
        return self.data

    def collected(self) -> Labelled:
        return self.data

    def total[Result](
        self, work: Callable[[Labelled], Result], add: Callable[[Result, Result], Result]
    ) -> Result | None:
        return work(self.data)
