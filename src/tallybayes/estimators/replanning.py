"""Make a model's plan again as its rows grow, so that it ends near one fit on all of them.

While a plan is provisional, the estimator keeps its rows in memory, and plans again as they double.
A loaded model has only the counts of its earlier rows, and a new plan cannot take over all of those.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tallybayes.arrays import Array
from tallybayes.estimators.base import Classifier, with_room_for
from tallybayes.fitted import Fitted
from tallybayes.interface import warn
from tallybayes.models.batches import tally_source
from tallybayes.models.calibration import places_among
from tallybayes.models.carrying import carried
from tallybayes.models.plan import Plan
from tallybayes.models.weighting import FAR
from tallybayes.schema.schema import Schema
from tallybayes.scoring import outputs
from tallybayes.sources.kept import MOST_ROWS, Chained, KeptRows, can_keep, in_formats, raw_copy
from tallybayes.sources.memory import InMemory
from tallybayes.sources.source import Source
from tallybayes.tables.labelled import Labelled

if TYPE_CHECKING:
    from tallybayes.estimators.updatable import Updatable

Planned = tuple[Schema, Plan, Source]  # last comes where to tally from
State = tuple[Fitted, KeptRows | None]

_ROWS_TO_KNOW_A_CLASS = 5
_STREAM_PATIENCE = 3  # times the rows of its plan, which a stream may bring before the next while it predicts well
_WATCHED_ROWS = 200  # of each stretch of a stream, on which its plan is judged
_USELESS = 0.95  # of the prior's log loss


def started(fitted: Fitted, data: Labelled) -> State:
    """After a plan on all of `data`."""
    if not can_keep(data, fitted.schema):
        return fitted, None
    return _planned(fitted, KeptRows().plus(data, fitted.schema))


def _planned(fitted: Fitted, kept: KeptRows) -> State:
    rows, _ = kept.rows
    known = frozenset(rows.classes[np.bincount(rows.labels) >= _ROWS_TO_KNOW_A_CLASS].tolist())
    return replace(fitted, plan_rows=kept.n_rows), replace(kept, known_classes=known, n_new=0, n_late=0)


def grown(estimator: Updatable, before: Fitted, kept: KeptRows | None, source: Source, classes: Array | None) -> State:
    """The state after another batch, with room for some `classes`."""
    added = estimator._added(before, source, classes)  # so a bad batch is refused, whether or not a plan is due
    if before.plan_rows is None:
        return added, None
    kept = kept or KeptRows(before, frozenset(before.tallies.classes.tolist()))
    batch = _adopted(before, source.for_planning(needs_rows=True))
    if is_large := not can_keep(batch, before.schema):
        plan_again = partial(_on_large_source, estimator, before, kept, source)
    else:
        kept, has_failed = _watched(before, kept, batch)
        kept = kept.plus(batch, before.schema)
        if not (kept.is_full or has_failed or _is_due(before, kept)):
            return added, kept
        kept = replace(kept.as_one_batch(), n_new=0, n_late=0, saved_loss=0.0)
        batch, plan_again = kept.rows[0], partial(_on_kept_rows, estimator, before, kept)
    is_last = is_large or kept.is_full
    if _may_leave(kept.earlier, batch, is_large=is_large):
        with suppress(ValueError):  # as when the new tables would pass the limit. The old plan must then do
            fitted = _counted(estimator, added, kept.earlier, *plan_again())
            return (fitted, None) if is_last else _planned(fitted, kept)
    return added, None if is_last else kept


def without(before: Fitted, kept: KeptRows | None, source: Source) -> KeptRows | None:
    """Or None if they are not all among the kept rows, which then cannot stand for the model any more."""
    if kept is None or not (batch := source.for_planning(needs_rows=True)).is_whole:
        return None
    return kept.minus(_adopted(before, batch), before.schema)


def _adopted(before: Fitted, batch: Labelled) -> Labelled:
    """With its labels as the model spells them."""
    classes = before.as_classes(batch.classes)
    if classes is batch.classes:
        return batch
    classes, places = np.unique(classes, return_inverse=True)
    return replace(batch, classes=classes, labels=places.astype(np.int32)[batch.labels])


def _is_due(before: Fitted, kept: KeptRows) -> bool:
    """Sooner if classes come late. Later in a stream, whose plans never end."""
    n_planned = before.plan_rows or 0
    has_grown = kept.n_new >= _STREAM_PATIENCE * n_planned if kept.is_stream else kept.n_new > n_planned
    has_late_classes = 2 * kept.n_late >= kept.n_new and 4 * kept.n_new >= n_planned
    has_second_class = kept.n_late > 0 and len(kept.known_classes) == len(before.tallies.classes) == 1
    return has_grown or has_late_classes or has_second_class


def _watched(before: Fitted, kept: KeptRows, batch: Labelled) -> tuple[KeptRows, bool]:
    """Score the last rows of each stretch of a stream before they are learned, and then say if the plan fails."""
    stretch = max((before.plan_rows or 0) // 2, _WATCHED_ROWS)
    n_left = stretch - kept.n_new % stretch - len(batch.labels)
    if not kept.is_stream or n_left >= _WATCHED_ROWS:
        return kept, False
    rows = batch.sample(_WATCHED_ROWS)
    places = places_among(before.tallies.classes, rows.classes)[rows.labels]
    scores = before.score(rows.table, outputs.log_probabilities)[np.arange(len(places)), places]
    gains = np.maximum(scores, -FAR) - _USELESS * np.maximum(before.log_prior[places], -FAR)
    saved = kept.saved_loss + (rows.weights * gains)[places >= 0].sum()
    return replace(kept, saved_loss=saved * (n_left > 0)), bool(n_left <= 0 and saved < 0)


def _may_leave(earlier: Fitted | None, rows: Labelled, *, is_large: bool = False) -> bool:
    """Whether these rows make so much better a plan that it is worth the earlier counts which it cannot take over."""
    if earlier is None:
        return True
    counts = earlier.tallies.class_counts
    by_label = dict(zip(rows.classes.tolist(), np.bincount(rows.labels).tolist(), strict=True))
    n_rows = np.array([by_label.get(label, 0) for label in earlier.tallies.classes.tolist()])
    shares, n_planned = counts / counts.sum(), earlier.plan_rows or 0
    if shares[n_rows >= shares * n_planned].sum() < 0.8 and not is_large:
        return False
    if earlier.schema.takes_documents:  # whose counts all carry over
        return shares[n_rows > 0].sum() >= 0.8 and (is_large or len(rows.labels) >= 2 * n_planned)
    is_enough = len(rows.labels) >= 4 * n_planned and rows.weights.sum() >= counts.sum()
    return bool(n_rows[counts > 0].all() and (is_enough or (is_large and 4 * n_planned <= MOST_ROWS)))


def _formats(before: Fitted, kept: KeptRows) -> dict[Any, Any]:
    """How text was read so far. A frame's strings may yet turn out to be something else."""
    stored = before.schema.formats or {}
    is_settled = kept.earlier is not None
    return {name: found for name, found in stored.items() if is_settled or found.type != "string"} | dict(kept.formats)


def _on_kept_rows(estimator: Updatable, before: Fitted, kept: KeptRows) -> Planned:
    rows, factors = kept.rows
    rows = in_formats(rows, _formats(before, kept))
    source, old = InMemory(_decayed(rows, factors)), before.schema
    if kept.is_stream:
        return estimator._plan_for_stream(source, {}, old.target, old.weight)
    return estimator._first_plan(source, source.data, {}, old.target, old.weight)


def _on_large_source(estimator: Classifier, before: Fitted, kept: KeptRows, source: Source) -> Planned:
    first = _decayed(*kept.rows) if kept.batches else None
    brought = source.for_planning(needs_rows=True).table.reading.formats
    chained = Chained(first, source, partial(_raw, before), _formats(before, kept) | dict(brought))
    return estimator._first_plan(
        chained, chained.for_planning(needs_rows=True), {}, before.schema.target, before.schema.weight
    )


def _raw(before: Fitted, batch: Labelled) -> Labelled:
    return replace(_adopted(before, batch), table=raw_copy(batch.table, before.schema))


def _decayed(rows: Labelled, factors: Array) -> Labelled:
    return rows if factors.min() == 1 else replace(rows, given_weights=rows.weights * factors)


def _counted(
    estimator: Classifier, before: Fitted, earlier: Fitted | None, schema: Schema, plan: Plan, source: Source
) -> Fitted:
    old = before.schema
    zones = {name: zone for name, zone in old.zones.items() if schema.types.get(name) == "date"}
    labels = {name: found for name, found in (old.formats or {}).items() if name == old.target}
    schema = replace(schema, zones=schema.zones | zones, positive=old.positive, formats=(schema.formats or {}) | labels)
    schema, tallies = tally_source(source, schema, plan, estimator.n_jobs)
    is_whole = True
    if earlier is not None:
        added, is_whole = carried(earlier.schema, earlier.plan, earlier.tallies, schema, plan)
        tallies += added
        if not is_whole and before.plan_rows == earlier.plan_rows:
            warn(
                f"The plan was made again on the new rows. Of the earlier rows, which weigh "
                f"{earlier.tallies.class_counts.sum():,.0f}, it kept the counts of classes and of any words, but not "
                "all the others, so those rows cannot be unlearned. To keep every count, fix the plan first."
            )
    tallies = with_room_for(before.tallies.classes, tallies)
    return Fitted(schema, plan, estimator._settings(schema), tallies, lacks_counts=before.lacks_counts or not is_whole)
