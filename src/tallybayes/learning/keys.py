"""Find keys among the columns that a few rows made look like categories, and stop storing their values."""

from collections.abc import Collection
from dataclasses import replace
from itertools import chain

from tallybayes.models.fitted import Fitted
from tallybayes.models.forgetting import coded_features, without_values
from tallybayes.models.plan import Plan
from tallybayes.models.scorecard.model import Groups, Scorecard
from tallybayes.schema.kinds import UNIQUE, shows_a_key
from tallybayes.tables.table import Name


def without_keys(fitted: Fitted, before: Fitted, given: Collection[Name]) -> Fitted:
    """Ignore the categories that one fit on these counts would take for keys, unless their kind was `given`."""
    schema = fitted.schema
    if fitted.has_decayed or not schema.kinds:  # a decay drops rare values anyway
        return fitted
    strings = (name for name, kind in schema.types.items() if kind == "string" and name not in given)
    guessed = {name for name in strings if schema.kinds[name] == "categorical"}
    if not (keys := _keys_among(guessed, fitted, before)):
        return fitted
    kinds, reasons = dict.fromkeys(keys, "ignore"), dict.fromkeys(keys, UNIQUE.reason)
    schema = replace(schema, kinds=schema.kinds | kinds, reasons=schema.reasons | reasons)
    plan, tallies = _without_groups(fitted.plan, keys), without_values(fitted.plan, fitted.tallies, keys)
    return replace(fitted, schema=schema, plan=plan, tallies=tallies)


def _keys_among(names: Collection[Name], fitted: Fitted, before: Fitted) -> list[Name]:
    """List the columns that have gained values since `before`, and that nearly every row has its own value of."""
    parts, weight = fitted.tallies.parts, fitted.tallies.class_counts.sum()
    n_values: dict[Name, int] = {}
    shares: dict[Name, float] = {}  # of the rows, that have a value. A column that is in no table does not tell
    for place, features in coded_features(fitted.plan, parts).items() if names else ():
        for index, (feature, levels) in enumerate(zip(features, parts[place].levels, strict=True)):
            if not isinstance(levels, list) or feature.column not in names or feature.column in shares:
                continue
            if fitted.plan is not before.plan or len(levels) > len(before.tallies.parts[place].levels[index]):
                size = n_values.setdefault(feature.column, len(levels) - (None in levels[-1:]))
                if (counts := parts[place].code_counts(index)) is not None:
                    shares[feature.column] = counts[1 : 1 + size].sum() / weight
    n_rows = max(fitted.n_rows or 0, weight / fitted.schema.weight_unit)  # a row of weight 2 counts as two
    return [name for name, size in n_values.items() if shows_a_key(size, round(n_rows * shares.get(name, 1)))]


def _without_groups(plan: Plan, keys: Collection[Name]) -> Plan:
    """Empty a scorecard's bins of these columns' values. No other plan names a value that only one row has."""
    if not isinstance(plan, Scorecard):
        return plan
    groups = (each for each in plan.columns if isinstance(each, Groups) and each.column in keys)
    return plan.drop_levels({each.column: set(chain(*each.groups)) for each in groups})
