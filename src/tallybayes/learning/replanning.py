"""Make a model's plan again as its rows grow, so that it ends near one fit on all of them.

A model that has kept all its rows is simply fitted again. If its first rows are only counts, the model of those is
called `earlier`: its terms stay, and new ones are fitted beside them on the kept rows.

A class is late if the plan had too few of its rows to know it. A stream is a model whose first rows have lost half
their weight to decay.
"""

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.models.batches import tally_source
from tallybayes.models.calibration import places_among
from tallybayes.models.fitted import Fitted
from tallybayes.models.growing import grow_plan
from tallybayes.models.plan import Plan
from tallybayes.models.settings import Settings
from tallybayes.models.weighting import FAR
from tallybayes.schema.formats import CellFormat
from tallybayes.schema.schema import Schema
from tallybayes.scoring import outputs
from tallybayes.sources.kept import AfterKept, KeptRows, Progress, can_keep, in_formats, raw_copy, stack_raw_rows
from tallybayes.sources.source import InMemory, Mapped, Source
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name

# These three are multiples of the number of rows that the plan was made on.
OUTGROWN = 4  # a model this large has outgrown its plan; one that can plan again does so sooner
_GROWTH = 0.5  # so many new rows make the next plan due
_STREAM_PATIENCE = 3  # so many make it due in a stream that is still predicted well

_ROWS_TO_KNOW_A_CLASS = 5
_LATE_SHARE = 0.1  # late classes with a smaller share of the new rows are merely rare, and wait for the next plan
_EARLY_PLANS = 16  # the most in succession, so that thousands of classes in turn do not each bring a fit
_WATCHED_ROWS = 200  # a stream's plan is judged on so many rows at the end of each stretch
_USELESS = 0.95  # a plan fails if its log loss is above this share of the prior's
_STALE = 0.03  # a row that has decayed to this share of its weight has no say in a plan
_FADED = 1e-3  # a row that has decayed to this share of its weight is dropped


class Planned(NamedTuple):
    """A new schema and plan, and the source of the rows to tally under them."""

    schema: Schema
    plan: Plan
    source: Source[Labelled]


class State(NamedTuple):
    """A fitted model, and any rows that it has kept for its next plan."""

    fitted: Fitted
    kept: KeptRows | None = None


class PlanRequest(NamedTuple):
    """A request for a plan on the rows of `source`, to replace that of the `old` model.

    `earlier` is the model of any rows that the source lacks, because they are only counts.
    """

    source: Source[Labelled]
    old: Fitted
    earlier: Fitted | None
    is_stream: bool


class Planner(NamedTuple):
    """The parts of an estimator that learning needs. `given` names the columns whose kinds the user chose."""

    plan: Callable[[PlanRequest], Planned]
    settings: Callable[[Schema], Settings]
    given: Collection[Name]
    n_jobs: int | None


def keep_first_rows(fitted: Fitted, data: Labelled) -> State:
    """Keep the rows that a model has just been fitted on, if there are few enough."""
    if not can_keep(data, fitted.schema):
        return State(fitted)
    return _mark_provisional(fitted, KeptRows(Progress([])).add_rows(data, fitted.schema))


def _mark_provisional(fitted: Fitted, kept: KeptRows) -> State:
    """Record that a plan has just been made on the kept rows, and start counting towards the next."""
    rows, n_planned = kept.rows, int(np.count_nonzero(kept.decay_factors > _STALE))
    known = rows.classes[np.bincount(rows.labels) >= _ROWS_TO_KNOW_A_CLASS].tolist()
    kept = kept.with_progress(known_classes=known, n_new=0, n_late=0)
    return State(fitted.mark_provisional(n_planned, OUTGROWN), kept)


def keep_and_replan(before: Fitted, added: Fitted, kept: KeptRows, source: Source[Labelled], planner: Planner) -> State:
    """Keep the rows of `source`, and plan again if that is due, or if they are too many to keep.

    `before` is the model without those rows, and `added` is the model with them, under the same plan.
    """
    batch = source.sample()
    if is_large := not can_keep(batch, before.schema):
        kept = _drop_faded(kept)
    else:
        kept, has_failed = _watch_stream(before, kept, batch)
        kept = kept.add_rows(batch, before.schema)
        is_due = kept.progress.is_full or has_failed or _is_plan_due(before, kept.progress)
        if not (is_due or _has_learned_late_class(before, added, kept.progress)):
            return State(added, kept)
        n_early = 0 if is_due else kept.progress.n_early + 1
        kept = _drop_faded(kept).with_progress(n_new=0, n_late=0, n_early=n_early, has_planned=True, saved_loss=0.0)
    is_last = is_large or kept.progress.is_full  # no more rows can be kept, so this plan will stay
    with suppress(ValueError):  # if planning fails, as when the new tables would be too large, the old plan stays
        earlier = _decay_earlier_model(kept)
        plan_again = partial(_plan_on_large_source, source, batch) if is_large else _plan_on_kept_rows
        fitted = _recount(added, earlier, planner, plan_again(added, earlier, kept, planner))
        return State(fitted) if is_last else _mark_provisional(fitted, kept)
    return State(added, None if is_last else kept)


def _is_plan_due(before: Fitted, progress: Progress) -> bool:
    """Say whether enough rows have come for a new plan. It takes fewer if classes come late, and more in a stream."""
    n_planned, n_new, n_late = before.plan_rows or 0, progress.n_new, progress.n_late
    if progress.is_stream:
        has_grown = n_new >= _STREAM_PATIENCE * n_planned
    else:  # the first plan lasts longer, so that a second batch as large as the first adds as a shard would
        has_grown = n_new >= _GROWTH * n_planned if progress.has_planned else n_new > n_planned
    has_late_classes = 2 * n_late >= n_new and 4 * n_new >= n_planned
    has_second_class = n_late > 0 and len(progress.known_classes) == len(before.tallies.classes) == 1
    return has_grown or has_late_classes or has_second_class


def _has_learned_late_class(before: Fitted, added: Fitted, progress: Progress) -> bool:
    """Say whether a model that has all its rows now has enough of a late class to be worth an early plan."""
    has_all_rows = progress.n_rows >= (added.n_rows or 0)
    if not has_all_rows or progress.n_late < _LATE_SHARE * progress.n_new or progress.n_early >= _EARLY_PLANS:
        return False
    least = _ROWS_TO_KNOW_A_CLASS * added.schema.weight_unit
    old, new = (each.tallies.classes[each.tallies.class_counts >= least].tolist() for each in (before, added))
    return bool(set(new).difference(old, progress.known_classes))


def _watch_stream(before: Fitted, kept: KeptRows, batch: Labelled) -> tuple[KeptRows, bool]:
    """Score a batch before it is learned, if it is near the end of a stretch of a stream.

    Return the kept rows with the loss noted, and whether the stretch has ended without the plan beating the prior.
    """
    stretch = max((before.plan_rows or 0) // 2, _WATCHED_ROWS)
    n_left = stretch - kept.progress.n_new % stretch - len(batch.labels)  # of the stretch, after this batch
    if not kept.progress.is_stream or n_left >= _WATCHED_ROWS:
        return kept, False
    rows = batch.sample(_WATCHED_ROWS)
    places = places_among(before.tallies.classes, rows.classes)[rows.labels]
    scores = before.score(rows.table, outputs.log_probabilities)[np.arange(len(places)), places]
    gains = np.maximum(scores, -FAR) - _USELESS * np.maximum(before.log_prior[places], -FAR)
    saved = kept.progress.saved_loss + float((rows.weights * gains)[places >= 0].sum())  # new classes do not count
    return kept.with_progress(saved_loss=saved if n_left > 0 else 0.0), n_left <= 0 and saved < 0


def _drop_faded(kept: KeptRows) -> KeptRows:
    """Drop the rows that hardly weigh anything any more. Where room has run out, drop the stale ones too."""
    progress = kept.progress
    least = _STALE if progress.is_full else _FADED
    weights = np.where(kept.decay_factors > least, kept.rows.weights, 0.0) if progress.n_rows else np.zeros(0)
    return kept.with_weights(weights, kept.held.earlier if progress.log_decay > math.log(_FADED) else None)


def _decay_earlier_model(kept: KeptRows) -> Fitted | None:
    """Return the model of the rows that are only counts, if any, with the decay since then applied."""
    earlier, log_decay = kept.held.earlier, kept.progress.log_decay
    return earlier.decay_counts(math.exp(log_decay)) if earlier and log_decay else earlier


def _formats_so_far(old: Fitted, earlier: Fitted | None, kept: KeptRows) -> dict[Name, CellFormat]:
    """Return the formats in which each column's text has been read, and must still be read.

    A column of strings is left out, so that it may yet be read as another type, unless `earlier` has counted it.
    """
    counted = set(earlier.schema.used if earlier else ())
    stored = (old.schema.formats or {}).items()
    return {name: found for name, found in stored if name in counted or found.type != "string"} | kept.progress.formats


def _plan_on_kept_rows(old: Fitted, earlier: Fitted | None, kept: KeptRows, planner: Planner) -> Planned:
    """Plan on the kept rows that are not stale. The stale ones are still to be tallied."""
    raw_rows = _scale_weights(stack_raw_rows([kept.rows]), kept.decay_factors)
    rows = in_formats(raw_rows, _formats_so_far(old, earlier, kept))
    fresh = np.flatnonzero(kept.decay_factors > _STALE)
    has_stale = len(fresh) < len(rows.labels)
    judged = InMemory(rows.take_with_own_classes(fresh) if has_stale else rows)
    planned = planner.plan(PlanRequest(judged, old, earlier, kept.progress.is_stream))
    return planned._replace(source=InMemory(rows)) if has_stale else planned


def _plan_on_large_source(
    source: Source[Labelled], sample: Labelled, old: Fitted, earlier: Fitted | None, kept: KeptRows, planner: Planner
) -> Planned:
    """Plan on the kept rows followed by those of a source that is too large to keep."""
    first = _scale_weights(kept.rows, kept.decay_factors) if kept.progress.n_rows else None
    copy = partial(_copy_raw_rows, old.schema)
    formats = _formats_so_far(old, earlier, kept) | dict(sample.table.reading.formats)
    rows = AfterKept(first, Mapped(source, copy), copy(sample.planning_sample))
    return planner.plan(PlanRequest(Mapped(rows, partial(in_formats, formats=formats)), old, earlier, is_stream=False))


def _copy_raw_rows(schema: Schema, batch: Labelled) -> Labelled:
    return replace(batch, table=raw_copy(batch.table, schema))


def _scale_weights(rows: Labelled, factors: Array) -> Labelled:
    return rows if factors.min() == 1 else replace(rows, given_weights=rows.weights * factors)


def _recount(old: Fitted, earlier: Fitted | None, planner: Planner, planned: Planned) -> Fitted:
    """Tally the rows under a new plan, add any `earlier` counts, and return the new model.

    Time zones, the format of the labels and the positive class are set once, so they come from the `old` model.
    """
    known, (schema, plan, source) = old.schema, planned
    zones = {name: zone for name, zone in known.zones.items() if schema.types.get(name) == "date"}
    labels = {name: found for name, found in (known.formats or {}).items() if name == known.target}
    schema = replace(schema, zones=schema.zones | zones, formats=(schema.formats or {}) | labels)
    schema = replace(schema, positive=known.positive, usual_positive=known.usual_positive, look=known.look)
    schema, tallies, _ = tally_source(source, schema, plan, planner.n_jobs)
    lacks_counts = False
    if earlier is not None:
        plan, tallies, is_whole = grow_plan(earlier.plan, earlier.tallies, schema, plan, tallies)
        lacks_counts = earlier.lacks_counts or not is_whole
    fitted = Fitted(schema, plan, planner.settings(schema), tallies.with_room_for(old.tallies.classes))
    fitted = replace(fitted, lacks_counts=lacks_counts, n_rows=old.n_rows, has_decayed=old.has_decayed)
    return replace(fitted, tallies=fitted.adopt_tallies(fitted.tallies))
