"""Passes over a source, batch by batch: to tally it, or to draw the sample on which a model tunes itself."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np

from tallybayes.models.plan import Plan, tally
from tallybayes.schema.schema import Schema
from tallybayes.sources.source import Source
from tallybayes.tables.copies import Identity, copy_groups
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name
from tallybayes.tables.tuning_sample import DistinctRows, SampleLimits
from tallybayes.tallies.tallies import Tallies


class SourceTallies(NamedTuple):
    """The tallies of some rows, and the schema with the types of any columns that were empty till then."""

    schema: Schema
    tallies: Tallies
    n_rows: int


def tally_source(source: Source[Labelled], schema: Schema, plan: Plan, n_jobs: int | None) -> SourceTallies:
    """Tally every batch of a source under a plan, and add up the results."""
    return source.total(partial(_tally_batch, schema, plan, n_jobs), _add_batches)


def _tally_batch(schema: Schema, plan: Plan, n_jobs: int | None, data: Labelled) -> SourceTallies:
    """Tally one batch under a plan, and note the types of any columns that were empty till now."""
    data = data.with_view(schema.align).with_n_jobs(n_jobs)
    schema = schema.fill_empty_from_rows(data.table)
    tallies = tally(plan, data.with_view(schema.align)).with_room_for(data.named_classes)
    return SourceTallies(schema, tallies, len(data.labels))


def _add_batches(left: SourceTallies, right: SourceTallies) -> SourceTallies:
    """Add the tallies of two batches, and refuse them if they disagree on a column's type."""
    if difference := left.schema.difference(right.schema):
        raise ValueError(f"Two batches of X disagree: {difference}.")
    schema = left.schema.fill_empty_from(right.schema)
    return SourceTallies(schema, left.tallies + right.tallies, left.n_rows + right.n_rows)


_FEW_COPIES = 0.01  # a share of the rows that could change no column's kind


def row_identity(schema: Schema, others: Sequence[Name] = ()) -> Identity:
    """Say which columns identify a row when copies are sought, and which of those may agree by chance.

    Documents and counts of words do not agree by chance.
    """
    columns = list(dict.fromkeys([*schema.used, *others]))
    return Identity(columns, [] if schema.keeps_sparse else [name for name in columns if name not in schema.texts])


def schema_without_copies(data: Labelled, infer: Callable[[Labelled], Schema]) -> Schema:
    """Infer the schema without weights or copies of rows, so that a key is still a key if every row comes twice."""
    data = data if data.given_weights is None else replace(data, given_weights=None)
    schema, sample = infer(data), data.planning_sample
    if schema.takes_documents:
        return schema
    groups = copy_groups(sample.with_view(schema.align), row_identity(schema))
    if groups.max() + 1 >= (1 - _FEW_COPIES) * len(groups):
        return schema
    firsts = np.sort(np.unique(groups, return_index=True)[1])
    return infer(data.with_planning_sample(replace(sample.take(firsts), is_whole=sample.is_whole)))


def tuning_rows(
    source: Source[Labelled], first: Labelled, schema: Schema, limits: SampleLimits, others: Sequence[Name]
) -> tuple[Labelled, float]:
    """Return the sample to tune on, with the used columns and some `others`, and the weight that counts as one row.

    `first` is what the source gave for planning. Unless that is all its rows, this takes a pass over them.
    """
    identity = row_identity(schema, others)
    if first.is_whole:
        distinct = DistinctRows.of(first, identity, limits.rows)
    else:
        distinct = source.total(partial(_sample_batch, schema, identity, limits.rows, first.n_jobs), add)
    return distinct.sample(limits.scores, is_measured=not (schema.keeps_sparse or schema.takes_documents))


def _sample_batch(schema: Schema, identity: Identity, size: int, n_jobs: int | None, batch: Labelled) -> DistinctRows:
    return DistinctRows.of(batch.with_view(schema.align).with_n_jobs(n_jobs), identity, size).copy_cells()
