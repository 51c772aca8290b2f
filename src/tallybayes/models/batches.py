"""Tally a source batch by batch."""

from functools import partial

from tallybayes.models.plan import Plan, tally
from tallybayes.schema.schema import Schema
from tallybayes.sources.source import Source
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.tallies import Tallies


def tally_source(source: Source, schema: Schema, plan: Plan, n_jobs: int | None) -> tuple[Schema, Tallies]:
    """The tallies of every batch, and the schema with the types of any columns that were empty till now."""
    total = source.total(partial(_tally_batch, schema, plan, n_jobs), _add_batches)
    if total is None:
        raise ValueError("X has no rows to learn from.")
    return total


def _tally_batch(schema: Schema, plan: Plan, n_jobs: int | None, data: Labelled) -> tuple[Schema, Tallies]:
    data = data.viewed(schema.align).on_threads(n_jobs)
    schema = schema.grown(data.table)
    return schema, tally(plan, data.viewed(schema.align))


def _add_batches(left: tuple[Schema, Tallies], right: tuple[Schema, Tallies]) -> tuple[Schema, Tallies]:
    if difference := left[0].difference(right[0]):
        raise ValueError(f"Two batches of X disagree: {difference}.")
    return left[0].joined(right[0]), left[1] + right[1]
