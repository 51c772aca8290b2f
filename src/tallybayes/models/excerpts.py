"""Score a few rows soon after an update, without deriving all of a large model again."""

from dataclasses import replace
from operator import is_not

from tallybayes.models.plan import Plan
from tallybayes.models.settings import Settings
from tallybayes.tables.table import Table
from tallybayes.tallies.tallies import Tallies

_MOST_ROWS = 16


def excerpt_for(table: Table, plan: Plan, tallies: Tallies, settings: Settings, n_made: int) -> Tallies | None:
    """Tallies that score these rows as the whole would, if some likelihood has an `excerpt` that is worth making.

    One stops being so once the `n_made` before it have cost as much as deriving the whole.
    """
    if table.n_rows > _MOST_ROWS or not plan.allows_excerpts(tallies.classes):
        return None
    excerpts = [
        likelihood.excerpt(part, table, settings, n_made)
        for likelihood, part in zip(plan.list_likelihoods(), tallies.parts, strict=True)
    ]
    return replace(tallies, parts=tuple(excerpts)) if any(map(is_not, excerpts, tallies.parts, strict=True)) else None
