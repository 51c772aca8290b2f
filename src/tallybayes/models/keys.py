"""Find keys among the columns that a few rows made look like categories, and stop storing their values."""

from collections.abc import Collection
from dataclasses import replace
from itertools import chain

from tallybayes.models.forgetting import Gone, coded_features, purged
from tallybayes.models.plan import Plan
from tallybayes.models.scorecard.model import Groups, Scorecard
from tallybayes.schema.kinds import shows_a_key
from tallybayes.tables.table import Name
from tallybayes.tallies.tallies import Tallies


def keys_in(plan: Plan, tallies: Tallies, before: Tallies, n_rows: int) -> list[Name]:
    """List the columns that have gained values since `before`, and that nearly every row has its own value of."""
    n_values: dict[Name, int] = {}
    shares: dict[Name, float] = {}  # of the rows, that have a value. A column that is in no table does not tell
    for place, features in coded_features(plan, tallies.parts).items():
        part, known = tallies.parts[place], before.parts[place].levels
        for index, (feature, levels) in enumerate(zip(features, part.levels, strict=True)):
            if isinstance(levels, list) and len(levels) > len(known[index]) and feature.column not in shares:
                size = n_values.setdefault(feature.column, len(levels) - (levels[-1] is None))
                if (counts := part.code_counts(index)) is not None:
                    shares[feature.column] = counts[1 : 1 + size].sum() / tallies.class_counts.sum()
    return [name for name, size in n_values.items() if shows_a_key(size, round(n_rows * shares.get(name, 1)))]


def without_values(plan: Plan, tallies: Tallies, keys: Collection[Name]) -> Tallies:
    """Count every value of these columns as unknown. What the rows say in other columns stays."""
    parts = list(tallies.parts)
    for place, features in coded_features(plan, tallies.parts).items():
        levels = (
            [None] * (None in own) if isinstance(own, list) and feature.column in keys else own
            for feature, own in zip(features, parts[place].levels, strict=True)
        )
        parts[place] = parts[place].regrouped(tuple(levels))
    return replace(tallies, parts=tuple(parts))


def without_groups(plan: Plan, keys: Collection[Name]) -> Plan:
    """Empty a scorecard's bins of these columns' values. No other plan names a value that only one row has."""
    if not isinstance(plan, Scorecard):
        return plan
    groups = (each for each in plan.columns if isinstance(each, Groups) and each.column in keys)
    named = {each.column: set(chain(*each.groups)) for each in groups}
    return purged(plan, Gone([], named, {}))
