"""Tally a source batch by batch."""

from functools import partial
from typing import NamedTuple

from tallybayes.models.plan import Plan, tally
from tallybayes.schema.schema import Schema
from tallybayes.sources.source import Source
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.tallies import Tallies


class Tallied(NamedTuple):
    """The tallies of some rows, and the schema with the types of any columns that were empty till then."""

    schema: Schema
    tallies: Tallies
    n_rows: int


def tally_source(source: Source[Labelled], schema: Schema, plan: Plan, n_jobs: int | None) -> Tallied:
    return source.total(partial(_tally_batch, schema, plan, n_jobs), _add_batches)


def _tally_batch(schema: Schema, plan: Plan, n_jobs: int | None, data: Labelled) -> Tallied:
    data = data.viewed(schema.align).on_threads(n_jobs)
    schema = schema.grown(data.table)
    return Tallied(schema, tally(plan, data.viewed(schema.align)).with_room_for(data.named_classes), len(data.labels))


def _add_batches(left: Tallied, right: Tallied) -> Tallied:
    if difference := left.schema.difference(right.schema):
        raise ValueError(f"Two batches of X disagree: {difference}.")
    return Tallied(left.schema.joined(right.schema), left.tallies + right.tallies, left.n_rows + right.n_rows)
