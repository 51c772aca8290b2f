"""Make a model's plan again as its rows grow, so that it ends near one fit on all of them.

A model that has all its rows is simply fitted again. One whose first rows are only counts keeps their terms, and
fits new ones beside them on the rows that it has.
"""

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.models.batches import tally_source
from tallybayes.models.calibration import places_among
from tallybayes.models.fitted import Fitted
from tallybayes.models.growing import grown
from tallybayes.models.plan import Plan
from tallybayes.models.settings import Settings
from tallybayes.models.weighting import FAR
from tallybayes.schema.formats import CellFormat
from tallybayes.schema.schema import Schema
from tallybayes.scoring import outputs
from tallybayes.sources.kept import AfterKept, KeptRows, Progress, can_keep, in_formats, raw_copy, stacked
from tallybayes.sources.source import InMemory, Mapped, Source
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name

OUTGROWN = 4  # times the rows of its plan, which a model that plans again never reaches
_GROWTH = 0.5  # times the rows of its plan, after which the next is due
_ROWS_TO_KNOW_A_CLASS = 5
_LATE_SHARE = 0.1  # of the new rows. With fewer, late classes are just the rare ones, and wait for the next plan
_EARLY_PLANS = 16  # in a row, so that thousands of classes in turn do not each bring a fit
_STREAM_PATIENCE = 3  # times the rows of its plan, which a stream may bring before the next while it predicts well
_WATCHED_ROWS = 200  # of each stretch of a stream, on which its plan is judged
_USELESS = 0.95  # of the prior's log loss
_STALE = 0.03  # of its weight: a row that has decayed so far has no say in a plan
_FADED = 1e-3  # of its weight: a row that has decayed so far is dropped

type Planned = tuple[Schema, Plan, Source[Labelled]]  # last comes where to tally from
type State = tuple[Fitted, KeptRows | None]


class Occasion(NamedTuple):
    """A plan is wanted for a `source`, to follow the `old` model's. `earlier` counts the rows that the source lacks."""

    source: Source[Labelled]
    old: Fitted
    earlier: Fitted | None
    is_stream: bool


class Planner(NamedTuple):
    """What learning needs of an estimator. `given` are the columns whose kinds its user chose."""

    plan: Callable[[Occasion], Planned]
    settings: Callable[[Schema], Settings]
    given: Collection[Name]
    n_jobs: int | None


def started(fitted: Fitted, data: Labelled) -> State:
    """Keep the rows that a model has just been fitted on, if there are few enough."""
    if not can_keep(data, fitted.schema):
        return fitted, None
    return _provisional(fitted, KeptRows(Progress([])).plus(data, fitted.schema))


def _provisional(fitted: Fitted, kept: KeptRows) -> State:
    rows, n_planned = kept.rows, int(np.count_nonzero(kept.fading > _STALE))
    known = rows.classes[np.bincount(rows.labels) >= _ROWS_TO_KNOW_A_CLASS].tolist()
    return fitted.planned_on(n_planned, OUTGROWN), kept.noting(known_classes=known, n_new=0, n_late=0)


def caught_up(before: Fitted, added: Fitted, kept: KeptRows, source: Source[Labelled], planner: Planner) -> State:
    """Keep the rows that a model has just `added`, and plan again if that is due."""
    batch = source.sample()
    if is_large := not can_keep(batch, before.schema):
        kept = _without_faded(kept)
    else:
        kept, has_failed = _watched(before, kept, batch)
        kept = kept.plus(batch, before.schema)
        is_due = kept.progress.is_full or has_failed or _is_due(before, kept.progress)
        if not (is_due or _has_met_a_class(before, added, kept.progress)):
            return added, kept
        n_early = 0 if is_due else kept.progress.n_early + 1
        kept = _without_faded(kept).noting(n_new=0, n_late=0, n_early=n_early, has_planned=True, saved_loss=0.0)
    is_last = is_large or kept.progress.is_full
    with suppress(ValueError):  # as when the new tables would pass the limit. The old plan must then do
        earlier = _earlier(kept)
        plan_again = partial(_on_large_source, source, batch) if is_large else _on_kept_rows
        fitted = _counted(added, earlier, planner, *plan_again(added, earlier, kept, planner))
        return (fitted, None) if is_last else _provisional(fitted, kept)
    return added, None if is_last else kept


def _is_due(before: Fitted, progress: Progress) -> bool:
    """Say whether enough rows have come for a new plan: fewer if classes come late, and more in a stream."""
    n_planned, n_new, n_late = before.plan_rows or 0, progress.n_new, progress.n_late
    if progress.is_stream:
        has_grown = n_new >= _STREAM_PATIENCE * n_planned
    else:  # the first plan lasts longer, so that a second batch as large as the first adds as a shard would
        has_grown = n_new >= _GROWTH * n_planned if progress.has_planned else n_new > n_planned
    has_late_classes = 2 * n_late >= n_new and 4 * n_new >= n_planned
    has_second_class = n_late > 0 and len(progress.known_classes) == len(before.tallies.classes) == 1
    return has_grown or has_late_classes or has_second_class


def _has_met_a_class(before: Fitted, added: Fitted, progress: Progress) -> bool:
    """Say whether a model that has all its rows now has enough of a late class to be worth an early plan."""
    has_all_rows = progress.n_rows >= (added.n_rows or 0)
    if not has_all_rows or progress.n_late < _LATE_SHARE * progress.n_new or progress.n_early >= _EARLY_PLANS:
        return False
    least = _ROWS_TO_KNOW_A_CLASS * added.schema.weight_unit
    known = [fitted.tallies.classes[fitted.tallies.class_counts >= least].tolist() for fitted in (before, added)]
    return bool(set(known[1]).difference(known[0], progress.known_classes))


def _watched(before: Fitted, kept: KeptRows, batch: Labelled) -> tuple[KeptRows, bool]:
    """Score the last rows of each stretch of a stream before they are learned, and then say if the plan fails."""
    stretch = max((before.plan_rows or 0) // 2, _WATCHED_ROWS)
    n_left = stretch - kept.progress.n_new % stretch - len(batch.labels)
    if not kept.progress.is_stream or n_left >= _WATCHED_ROWS:
        return kept, False
    rows = batch.sample(_WATCHED_ROWS)
    places = places_among(before.tallies.classes, rows.classes)[rows.labels]
    scores = before.score(rows.table, outputs.log_probabilities)[np.arange(len(places)), places]
    gains = np.maximum(scores, -FAR) - _USELESS * np.maximum(before.log_prior[places], -FAR)
    saved = kept.progress.saved_loss + float((rows.weights * gains)[places >= 0].sum())
    return kept.noting(saved_loss=saved if n_left > 0 else 0.0), n_left <= 0 and saved < 0


def _without_faded(kept: KeptRows) -> KeptRows:
    """Drop the rows that hardly weigh anything any more. Where room has run out, drop the stale ones too."""
    progress = kept.progress
    least = _STALE if progress.is_full else _FADED
    weights = kept.rows.weights * (kept.fading > least) if progress.n_rows else np.zeros(0)
    return kept.reweighted(weights, kept.held.earlier if progress.log_decay > math.log(_FADED) else None)


def _earlier(kept: KeptRows) -> Fitted | None:
    """Give the model of the rows that are only counts, as they now weigh."""
    earlier, log_decay = kept.held.earlier, kept.progress.log_decay
    return earlier.decayed(math.exp(log_decay)) if earlier and log_decay else earlier


def _formats(old: Fitted, earlier: Fitted | None, kept: KeptRows) -> dict[Name, CellFormat]:
    """Say how text has been read so far. A frame's strings may yet turn out to be something else, unless counted."""
    counted = set(earlier.schema.used if earlier else ())
    stored = (old.schema.formats or {}).items()
    return {name: found for name, found in stored if name in counted or found.type != "string"} | kept.progress.formats


def _on_kept_rows(old: Fitted, earlier: Fitted | None, kept: KeptRows, planner: Planner) -> Planned:
    rows = in_formats(_decayed(stacked([kept.rows]), kept.fading), _formats(old, earlier, kept))
    fresh = np.flatnonzero(kept.fading > _STALE)
    judged = InMemory(rows if len(fresh) == len(rows.labels) else rows.only(fresh))
    schema, plan, source = planner.plan(Occasion(judged, old, earlier, kept.progress.is_stream))
    return schema, plan, source if len(fresh) == len(rows.labels) else InMemory(rows)


def _on_large_source(
    source: Source[Labelled], sample: Labelled, old: Fitted, earlier: Fitted | None, kept: KeptRows, planner: Planner
) -> Planned:
    first = _decayed(kept.rows, kept.fading) if kept.progress.n_rows else None
    copy = partial(_raw, old.schema)
    formats: Any = _formats(old, earlier, kept) | dict(sample.table.reading.formats)
    rows = AfterKept(first, Mapped(source, copy), copy(sample.planning_sample))
    return planner.plan(Occasion(Mapped(rows, partial(in_formats, formats=formats)), old, earlier, is_stream=False))


def _raw(schema: Schema, batch: Labelled) -> Labelled:
    return replace(batch, table=raw_copy(batch.table, schema))


def _decayed(rows: Labelled, factors: Array) -> Labelled:
    return rows if factors.min() == 1 else replace(rows, given_weights=rows.weights * factors)


def _counted(
    old: Fitted, earlier: Fitted | None, planner: Planner, schema: Schema, plan: Plan, source: Source[Labelled]
) -> Fitted:
    """Count all the rows under a new plan. What was set once stays as the old model has it."""
    known = old.schema
    zones = {name: zone for name, zone in known.zones.items() if schema.types.get(name) == "date"}
    labels = {name: found for name, found in (known.formats or {}).items() if name == known.target}
    formats = (schema.formats or {}) | labels
    schema = replace(schema, zones=schema.zones | zones, formats=formats)
    schema = replace(schema, positive=known.positive, usual_positive=known.usual_positive, look=known.look)
    schema, tallies, _ = tally_source(source, schema, plan, planner.n_jobs)
    lacks_counts = False
    if earlier is not None:
        plan, tallies, is_whole = grown(earlier.plan, earlier.tallies, schema, plan, tallies)
        lacks_counts = earlier.lacks_counts or not is_whole
    fitted = Fitted(schema, plan, planner.settings(schema), tallies.with_room_for(old.tallies.classes))
    fitted = replace(fitted, lacks_counts=lacks_counts, n_rows=old.n_rows, has_decayed=old.has_decayed)
    return replace(fitted, tallies=fitted.adopted(fitted.tallies))
