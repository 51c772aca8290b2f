"""Score a few rows soon after an update, without deriving all of a large model again."""

from dataclasses import replace
from operator import is_not
from weakref import WeakKeyDictionary

from tallybayes.models.plan import Plan
from tallybayes.models.settings import Settings
from tallybayes.tables.table import Table
from tallybayes.tallies.tallies import Tallies

_MOST_ROWS = 16
# How many excerpts have been cut from each model's tallies. It changes and they do not, so it is kept outside them.
_N_MADE: WeakKeyDictionary[Tallies, int] = WeakKeyDictionary()


def make_excerpt(table: Table, plan: Plan, tallies: Tallies, settings: Settings) -> Tallies | None:
    """Return tallies that score these rows as the whole would, if some likelihood finds an excerpt worthwhile.

    None does once the earlier excerpts have cost as much as deriving the whole scorer.
    """
    if table.n_rows > _MOST_ROWS or not plan.allows_excerpts(tallies.classes):
        return None
    n_made, pairs = _N_MADE.get(tallies, 0), zip(plan.list_likelihoods(), tallies.parts, strict=True)
    parts = [likelihood.excerpt(part, table, settings, n_made) for likelihood, part in pairs]
    if not any(map(is_not, parts, tallies.parts, strict=True)):
        return None
    _N_MADE[tallies] = n_made + 1
    return replace(tallies, parts=tuple(parts))
