"""Take rows out of a model's tallies, or scale them down, and drop what then has no weight."""

from collections.abc import Collection, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.features import Pooled
from tallybayes.models.calibration import Offsets
from tallybayes.models.likelihoods.bernoulli import Bernoulli
from tallybayes.models.plan import Plan
from tallybayes.models.scorecard.model import Groups, Scorecard
from tallybayes.models.text.classic import BernoulliWords, ComplementWords, Idf
from tallybayes.models.text.semi_supervised import SemiSupervised
from tallybayes.models.text.tuned import Gains, TunedWords
from tallybayes.tables.table import Name
from tallybayes.tallies.counts import Counts
from tallybayes.tallies.moments import Moments
from tallybayes.tallies.sparse_counts import SparseCounts
from tallybayes.tallies.sums import Sums
from tallybayes.tallies.tallies import Tallies
from tallybayes.tallies.tally import NeverAdded, remainder
from tallybayes.tallies.vocabulary import Vocabulary
from tallybayes.tallies.words import WordCounts

_FADED = 1e-3  # of a row, or of all the rows if they weigh less
_NOTHING = 1e-100


class Gone(NamedTuple):
    """What only the unlearned rows had."""

    classes: list[Any]
    levels: dict[Name, set[Any]]
    words: dict[int, Vocabulary]  # by the id of the likelihood that counted them, as a column may have several


def decayed(plan: Plan, tallies: Tallies, factor: float, weight_unit: float) -> Tallies:
    scaled = tallies.weighted(np.full(len(tallies.classes), factor))
    if scaled.class_counts.sum() < _NOTHING * weight_unit:
        raise ValueError("After this decay nothing would be left of the model's rows. Add some first.")
    least = _FADED * min(weight_unit, scaled.class_counts.sum())
    parts = list(_without_levels(plan, scaled.parts, least)[0])
    for place, part in enumerate(parts):
        if isinstance(part, WordCounts):
            shard = replace(part.whole, occurrences=part.whole.occurrences * factor)
            parts[place] = WordCounts((shard.keeping(shard.occurrences > least),), part.missing)
    return replace(scaled, parts=tuple(parts))


def unlearned(plan: Plan, tallies: Tallies, removed: Tallies) -> tuple[Tallies, Gone]:
    if unknown := set(removed.classes.tolist()) - set(tallies.classes.tolist()):
        raise NeverAdded(f"the model has no class {min(unknown)!r}")
    removed = removed.with_classes(tallies.classes)
    counts = remainder(tallies.class_counts - removed.class_counts, tallies.class_counts + removed.class_counts)
    parts = tuple(part - other for part, other in zip(tallies.parts, removed.parts, strict=True))
    for likelihood, part in zip(_likelihoods(plan), parts, strict=True):
        _check_fits_rows(likelihood, part, counts)
    if not counts.any():
        raise ValueError("Without these rows the model would have none. Fit a new one instead.")
    parts, levels = _without_levels(plan, parts, 0.0)
    words = {
        id(likelihood): _lacking(other.whole.vocabulary, part.whole.vocabulary)
        for likelihood, part, other in zip(_likelihoods(plan), parts, removed.parts, strict=True)
        if isinstance(part, WordCounts)
    }
    is_gone = (counts == 0) & (removed.class_counts > 0)
    left = Tallies(tallies.classes, counts, parts)
    return left.of_classes(np.flatnonzero(~is_gone)), Gone(tallies.classes[is_gone].tolist(), levels, words)


def _likelihoods(plan: Any) -> tuple[Any, ...]:
    """What each part of the tallies was counted for."""
    return (plan,) * bool(plan.columns) if isinstance(plan, Scorecard) else plan.likelihoods


def coded_features(plan: Plan, parts: tuple[Any, ...]) -> dict[int, Sequence[Any]]:
    """Give the features of each part that is made of tables, by its place."""
    return {
        place: [column.feature for column in plan.columns] if isinstance(plan, Scorecard) else likelihood.features
        for place, likelihood in enumerate(_likelihoods(plan))
        if isinstance(parts[place], Counts | SparseCounts)
    }


def _check_fits_rows(likelihood: Any, part: Any, class_counts: Array) -> None:
    """A row that lacks what the class's own rows had leaves counts that its other rows cannot account for."""
    rows = class_counts[:, None]
    match part:
        case Moments():
            counts, most = part.weights, rows
        case Sums():
            observed = remainder(rows - part.missing, rows + part.missing)
            counts, most = part.totals, observed if isinstance(likelihood, Bernoulli) else np.where(observed, np.inf, 0)
        case WordCounts():
            observed = remainder(class_counts - part.missing, class_counts + part.missing)
            most = observed if isinstance(likelihood, BernoulliWords) else np.where(observed, np.inf, 0)
            counts, most = part.whole.values, part.whole.lines.by_line(most)
        case _:
            return
    if (counts > most * (1 + 1e-9)).any():
        raise NeverAdded("a class would keep more counts than rows")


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
        kept = tuple(
            [level for level in levels if level not in gone[feature.column]]
            if isinstance(levels, list) and gone.get(feature.column)
            else levels
            for feature, levels in zip(features, parts[place].levels, strict=True)
        )
        pruned[place] = parts[place].pruned(kept, least)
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


def purged(record: Any, gone: Gone) -> Any:
    """A plan, or any part of one, that no longer names what is gone. It scores all else as before."""
    match record:
        case tuple():
            return tuple(purged(item, gone) for item in record)
        case Offsets():
            kept = _kept_classes(record.classes, gone)
            return Offsets(record.classes[kept], record.values[kept])
        case Pooled() | Groups():
            levels = gone.levels.get(record.column, set())
            return replace(
                record, groups=[[level for level in group if level not in levels] for group in record.groups]
            )
        case ComplementWords(idf=Idf() as idf):
            words = _places_lacking(idf.vocabulary, gone.words[id(record)])
            return replace(record, idf=Idf(idf.vocabulary.subset(words), idf.weights[np.append(words, -1)]))
        case TunedWords():
            kept = _kept_classes(record.classes, gone)
            words = _places_lacking(record.gains.vocabulary, gone.words[id(record)])
            gains = Gains(
                record.gains.vocabulary.subset(words), record.gains.values[words][:, kept], record.gains.are_factors
            )
            plain, tuned = (replace(blend, offsets=blend.offsets[kept]) for blend in (record.plain, record.tuned))
            return replace(record, classes=record.classes[kept], plain=plain, tuned=tuned, gains=gains)
        case SemiSupervised():
            weights = record.words.weights[:, _kept_classes(record.offsets.classes, gone)]
            record = replace(record, words=replace(record.words, weights=weights))
        case Vocabulary():
            return record
    if not is_dataclass(record) or isinstance(record, type):
        return record
    return replace(record, **{field.name: purged(getattr(record, field.name), gone) for field in fields(record)})


def _kept_classes(classes: Array, gone: Gone) -> Array:
    return np.flatnonzero([label not in gone.classes for label in classes.tolist()])


def _places_lacking(words: Vocabulary, other: Vocabulary) -> Array:
    """The numbers of the words that the other lacks."""
    return np.flatnonzero(other.find(words.spans()) == len(other))


def _lacking(words: Vocabulary, other: Vocabulary) -> Vocabulary:
    return words.subset(_places_lacking(words, other))
