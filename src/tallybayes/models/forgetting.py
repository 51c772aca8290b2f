"""Take rows out of a model's tallies, or scale them down, and drop what then has no weight."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tallybayes.base.interface import check_inherits
from tallybayes.models.plan import CodedLikelihood, Gone, Plan
from tallybayes.tables.table import Name
from tallybayes.tallies.counts import CodedTally
from tallybayes.tallies.tallies import NeverAdded, Tallies, Tally, clean_difference

_FADED = 1e-3  # of a row, or of all the rows if they weigh less
_NOTHING = 1e-100


def decay_tallies(plan: Plan, tallies: Tallies, factor: float, weight_unit: float) -> Tallies:
    """Multiply the tallies by `factor`, and drop the categories and words that have faded to almost nothing."""
    scaled = tallies.scale_classes(np.full(len(tallies.classes), factor))
    if scaled.class_counts.sum() < _NOTHING * weight_unit:
        raise ValueError("After this decay nothing would be left of the model's rows. Add some first.")
    least = _FADED * min(weight_unit, scaled.class_counts.sum())
    parts = _drop_levels(plan, scaled.parts, _find_faded_levels(plan, scaled.parts, least), least)
    return replace(scaled, parts=tuple(part.finish_decay(factor, least) for part in parts))


def unlearn_tallies(plan: Plan, tallies: Tallies, removed: Tallies) -> tuple[Plan, Tallies, Gone]:
    """Subtract the `removed` rows. Return the new plan and tallies, and what is gone because only those rows had it."""
    if unknown := set(removed.classes.tolist()) - set(tallies.classes.tolist()):
        raise NeverAdded(f"the model has no class {min(unknown)!r}")
    removed, likelihoods = removed.with_classes(tallies.classes), plan.list_likelihoods()
    counts = clean_difference(tallies.class_counts - removed.class_counts, tallies.class_counts + removed.class_counts)
    parts = tuple(part - other for part, other in zip(tallies.parts, removed.parts, strict=True))
    for likelihood, part in zip(likelihoods, parts, strict=True):
        part.check_fits(counts, is_binary=likelihood.is_binary)
    if not counts.any():
        raise ValueError("Without these rows the model would have none. Fit a new one instead.")
    levels = _find_faded_levels(plan, parts, 0.0)
    parts = _drop_levels(plan, parts, levels, 0.0)
    is_gone = (counts == 0) & (removed.class_counts > 0)
    gone = Gone(tallies.classes[is_gone].tolist(), levels)
    likelihoods = tuple(each.forget(gone, parts[place], removed.parts[place]) for place, each in enumerate(likelihoods))
    left = Tallies(tallies.classes, counts, parts).select_classes(np.flatnonzero(~is_gone))
    return plan.forget(gone, likelihoods), left, gone


def coded_features(plan: Plan, parts: tuple[Tally, ...]) -> dict[int, Sequence[Any]]:
    """Return the features of each part that is made of count tables, by the part's index."""
    features: dict[int, Sequence[Any]] = {}
    for place, (likelihood, part) in enumerate(zip(plan.list_likelihoods(), parts, strict=True)):
        if isinstance(likelihood, CodedLikelihood):
            check_inherits(part, CodedTally)
            features[place] = likelihood.features
        elif isinstance(part, CodedTally):
            check_inherits(likelihood, CodedLikelihood)
    return features


def _find_faded_levels(plan: Plan, parts: tuple[Any, ...], least: float) -> dict[Name, set[object]]:
    """Return each column's categories that weigh no more than `least`.

    A part may list a column's levels and have no table of them, so all parts go by the first that has one. If none
    does, the levels have no use, and all are returned.
    """
    faded: dict[Name, set[object]] = {}
    listed: dict[Name, set[object]] = {}
    for place, features in coded_features(plan, parts).items():
        for index, (feature, levels) in enumerate(zip(features, parts[place].levels, strict=True)):
            if not isinstance(levels, list) or feature.column in faded:
                continue
            if (counts := parts[place].code_counts(index)) is None:
                listed.setdefault(feature.column, set(levels) - {None})
            else:
                faded[feature.column] = {levels[code] for code in np.flatnonzero(counts[1:].sum(1) <= least)} - {None}
    return listed | faded


def _drop_levels(plan: Plan, parts: tuple[Any, ...], gone: dict[Name, set[object]], least: float) -> tuple[Tally, ...]:
    """Return the parts without the categories that are `gone`, and with their tables pruned at the weight `least`."""
    pruned = list(parts)
    for place, features in coded_features(plan, parts).items():
        kept = list(parts[place].levels)
        for index, feature in enumerate(features):
            if isinstance(kept[index], list) and gone.get(feature.column):
                kept[index] = [level for level in kept[index] if level not in gone[feature.column]]
        pruned[place] = parts[place].prune_levels(tuple(kept), least)
    return tuple(pruned)


def drop_key_values(plan: Plan, tallies: Tallies, keys: Collection[Name]) -> Tallies:
    """Count every value of these columns as unknown. What the rows say in other columns stays."""
    parts = list(tallies.parts)
    for place, features in coded_features(plan, tallies.parts).items():
        levels = list(parts[place].levels)
        for index, feature in enumerate(features):
            if isinstance(levels[index], list) and feature.column in keys:
                levels[index] = [None] if None in levels[index] else []
        parts[place] = parts[place].regroup_levels(tuple(levels))
    return replace(tallies, parts=tuple(parts))
