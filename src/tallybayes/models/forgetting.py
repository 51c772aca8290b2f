"""Take rows out of a model's tallies, or scale them down, and drop what then has no weight."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tallybayes.base.interface import check_inherits
from tallybayes.models.plan import CodedLikelihood, Gone, Plan
from tallybayes.tables.table import Name
from tallybayes.tallies.counts import CodedTally
from tallybayes.tallies.tallies import NeverAdded, Tallies, Tally, remainder

_FADED = 1e-3  # of a row, or of all the rows if they weigh less
_NOTHING = 1e-100


def decayed(plan: Plan, tallies: Tallies, factor: float, weight_unit: float) -> Tallies:
    scaled = tallies.weighted(np.full(len(tallies.classes), factor))
    if scaled.class_counts.sum() < _NOTHING * weight_unit:
        raise ValueError("After this decay nothing would be left of the model's rows. Add some first.")
    least = _FADED * min(weight_unit, scaled.class_counts.sum())
    parts, _ = _without_levels(plan, scaled.parts, least)
    return replace(scaled, parts=tuple(part.finish_decay(factor, least) for part in parts))


def unlearned(plan: Plan, tallies: Tallies, removed: Tallies) -> tuple[Plan, Tallies, Gone]:
    """Subtract the `removed` rows, and drop from the plan and the tallies whatever only those rows had."""
    if unknown := set(removed.classes.tolist()) - set(tallies.classes.tolist()):
        raise NeverAdded(f"the model has no class {min(unknown)!r}")
    removed, likelihoods = removed.with_classes(tallies.classes), plan.list_likelihoods()
    counts = remainder(tallies.class_counts - removed.class_counts, tallies.class_counts + removed.class_counts)
    parts = tuple(part - other for part, other in zip(tallies.parts, removed.parts, strict=True))
    for likelihood, part in zip(likelihoods, parts, strict=True):
        part.check_fits(counts, is_binary=likelihood.is_binary)
    if not counts.any():
        raise ValueError("Without these rows the model would have none. Fit a new one instead.")
    parts, levels = _without_levels(plan, parts, 0.0)
    is_gone = (counts == 0) & (removed.class_counts > 0)
    gone = Gone(tallies.classes[is_gone].tolist(), levels)
    likelihoods = tuple(each.forget(gone, parts[place], removed.parts[place]) for place, each in enumerate(likelihoods))
    left = Tallies(tallies.classes, counts, parts).of_classes(np.flatnonzero(~is_gone))
    return plan.forget(gone, likelihoods), left, gone


def coded_features(plan: Plan, parts: tuple[Tally, ...]) -> dict[int, Sequence[Any]]:
    """Give the features of each part that is made of tables, by its place."""
    features: dict[int, Sequence[Any]] = {}
    for place, (likelihood, part) in enumerate(zip(plan.list_likelihoods(), parts, strict=True)):
        if isinstance(likelihood, CodedLikelihood):
            check_inherits(part, CodedTally)
            features[place] = likelihood.features
        elif isinstance(part, CodedTally):
            check_inherits(likelihood, CodedLikelihood)
    return features


def _without_levels(plan: Plan, parts: tuple[Any, ...], least: float) -> tuple[tuple[Any, ...], dict[Name, set[Any]]]:
    """Without the categories that weigh no more than the `least`, which come second.

    A part may list a column's levels and have no table of them, so all parts go by those that do. If none does, the
    levels have no use, and all go.
    """
    coded = coded_features(plan, parts)
    gone: dict[Name, set[Any]] = {}
    for place, features in coded.items():
        for index, (feature, levels) in enumerate(zip(features, parts[place].levels, strict=True)):
            is_open = isinstance(levels, list) and feature.column not in gone
            if is_open and (counts := parts[place].code_counts(index)) is not None:
                gone[feature.column] = {levels[code] for code in np.flatnonzero(counts[1:].sum(1) <= least)} - {None}
    for place, features in coded.items():
        for feature, levels in zip(features, parts[place].levels, strict=True):
            if isinstance(levels, list):
                gone.setdefault(feature.column, set(levels) - {None})
    pruned = list(parts)
    for place, features in coded.items():
        kept = list(parts[place].levels)
        for index, feature in enumerate(features):
            if isinstance(kept[index], list) and gone.get(feature.column):
                kept[index] = [level for level in kept[index] if level not in gone[feature.column]]
        pruned[place] = parts[place].pruned(tuple(kept), least)
    return tuple(pruned), gone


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
