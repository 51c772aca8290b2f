"""Score a few rows soon after an update, without deriving all of a large model again."""

from dataclasses import replace
from operator import is_not

from tallybayes.models.plan import Plan
from tallybayes.models.settings import Settings
from tallybayes.tables.table import Table
from tallybayes.tallies.tallies import Tallies

_MOST_ROWS = 16


class Excerpts:
    """Makes excerpts of one model's tallies, until they have cost as much as deriving the whole scorer would."""

    n_made = 0

    def make(self, table: Table, plan: Plan, tallies: Tallies, settings: Settings) -> Tallies | None:
        """Return tallies that score these rows as the whole would, if some likelihood finds an excerpt worthwhile."""
        if table.n_rows > _MOST_ROWS or not plan.allows_excerpts(tallies.classes):
            return None
        pairs = zip(plan.list_likelihoods(), tallies.parts, strict=True)
        parts = tuple(likelihood.excerpt(part, table, settings, self.n_made) for likelihood, part in pairs)
        self.n_made += 1
        return replace(tallies, parts=parts) if any(map(is_not, parts, tallies.parts, strict=True)) else None
