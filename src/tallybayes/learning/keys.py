"""Find keys, such as row IDs, among the columns that a few rows made look like categories, and drop their values."""

from collections.abc import Collection
from dataclasses import replace
from itertools import chain

from tallybayes.models.fitted import Fitted
from tallybayes.models.forgetting import coded_features, drop_key_values
from tallybayes.models.plan import Plan
from tallybayes.models.scorecard.model import Scorecard, ValueGroups
from tallybayes.schema.kinds import IGNORED_AS_UNIQUE, shows_a_key
from tallybayes.tables.table import Name


def ignore_keys(fitted: Fitted, before: Fitted, given: Collection[Name]) -> Fitted:
    """Return the model with those categorical columns ignored that its counts now show to be keys.

    `before` is the model before the last batch. The columns whose kind the user has `given` stay as they are.
    """
    schema = fitted.schema
    if fitted.has_decayed or not schema.kinds:  # a decay drops rare values anyway
        return fitted
    strings = (name for name, kind in schema.types.items() if kind == "string" and name not in given)
    guessed = {name for name in strings if schema.kinds[name] == "categorical"}
    if not (keys := _find_keys(guessed, fitted, before)):
        return fitted
    kinds, reasons = dict.fromkeys(keys, "ignore"), dict.fromkeys(keys, IGNORED_AS_UNIQUE.reason)
    schema = replace(schema, kinds=schema.kinds | kinds, reasons=schema.reasons | reasons)
    plan, tallies = _empty_bins(fitted.plan, keys), drop_key_values(fitted.plan, fitted.tallies, keys)
    return replace(fitted, schema=schema, plan=plan, tallies=tallies)


def _find_keys(names: Collection[Name], fitted: Fitted, before: Fitted) -> list[Name]:
    """List the columns that have gained values since `before`, and have a different value in nearly every row."""
    parts, weight = fitted.tallies.parts, fitted.tallies.class_counts.sum()
    n_values: dict[Name, int] = {}
    shares: dict[Name, float] = {}  # of the rows that have a value; unknown for a column that is in no table
    for place, features in coded_features(fitted.plan, parts).items() if names else ():
        for index, (feature, levels) in enumerate(zip(features, parts[place].levels, strict=True)):
            if not isinstance(levels, list) or feature.column not in names or feature.column in shares:
                continue
            if fitted.plan is not before.plan or len(levels) > len(before.tallies.parts[place].levels[index]):
                # Missing cells may have a level of their own, None, which comes last and is no value.
                size = n_values.setdefault(feature.column, len(levels) - (None in levels[-1:]))
                if (counts := parts[place].code_counts(index)) is not None:
                    shares[feature.column] = counts[1 : 1 + size].sum() / weight  # code 0 means missing
    n_rows = max(fitted.n_rows or 0, weight / fitted.schema.weight_unit)  # a row of weight 2 counts as two
    return [name for name, size in n_values.items() if shows_a_key(size, round(n_rows * shares.get(name, 1)))]


def _empty_bins(plan: Plan, keys: Collection[Name]) -> Plan:
    """Drop the values of these columns from a scorecard's bins. No other plan names a value that only one row has."""
    if not isinstance(plan, Scorecard):
        return plan
    groups = (each for each in plan.columns if isinstance(each, ValueGroups) and each.column in keys)
    return plan.drop_levels({each.column: set(chain(*each.groups)) for each in groups})
