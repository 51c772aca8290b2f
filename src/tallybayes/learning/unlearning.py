"""Take rows out of a model and out of the rows that it has kept: exactly, or not at all."""

import math
from dataclasses import replace

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.interface import option
from tallybayes.learning.replanning import State
from tallybayes.models.batches import SourceTallies
from tallybayes.models.fitted import Fitted
from tallybayes.models.growing import carry_over_tallies
from tallybayes.models.plan import tally
from tallybayes.schema.labels import label_meaning
from tallybayes.schema.schema import Schema
from tallybayes.sources.kept import KeptRows, raw_copy, stack_raw_rows
from tallybayes.sources.source import Source
from tallybayes.tables.cell import to_text
from tallybayes.tables.column import Cells, as_cells, count_missing, value_numbers
from tallybayes.tables.copies import equal_rows, fingerprints
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name
from tallybayes.tallies.tallies import NeverAdded, Tallies

_ROUNDING = 1e-9  # weights that differ by less than this share are equal


def unlearn_rows(
    fitted: Fitted, kept: KeptRows | None, source: Source[Labelled], tallied: SourceTallies, *, are_as_added: bool
) -> State:
    """Return the state without the rows of a source, which have been `tallied` under the model's plan."""
    n_left = max((fitted.n_rows or 0) - tallied.n_rows, 0)
    if kept is None:
        _check_counts_suffice(fitted, are_as_added=are_as_added)
        return State(replace(fitted.subtract_tallies(tallied.tallies), n_rows=n_left))
    asked = source.sample()
    asked = asked if asked.is_whole else source.collect()
    asked = replace(asked, table=raw_copy(asked.table, fitted.schema))
    left, unmatched, removed = np.zeros(0), asked.weights, []
    if kept.progress.n_rows:
        rows, fading = kept.rows, kept.decay_factors
        shares, unmatched = _match_rows(rows, rows.weights * (1 if are_as_added else fading), asked, fitted.schema)
        left = rows.weights * (1 - shares)
        if shares.any():
            removed.append(_tally_weighted(fitted, rows, rows.weights * shares * fading))
    earlier = kept.held.earlier
    if unmatched.any():  # these rows must be among the earlier ones, which are only counts
        if earlier is None:
            raise NeverAdded(f"the model has kept its rows, and has none like row {unmatched.argmax() + 1} of these")
        _check_counts_suffice(earlier, are_as_added=are_as_added)
        decay = math.exp(kept.progress.log_decay)  # since the earlier rows were last counted
        weights = unmatched / (1 if are_as_added else decay)
        first, faded = (_tally_weighted(earlier, asked, weights * factor) for factor in (1, decay))
        removed.append(fitted.adopt_tallies(carry_over_tallies(earlier.plan, faded, fitted.schema, fitted.plan)))
        is_all = math.isclose(first.class_counts.sum(), earlier.tallies.class_counts.sum())
        earlier = None if is_all else earlier.subtract_tallies(first)
    fitted = replace(fitted.subtract_tallies(sum(removed[1:], removed[0])), n_rows=n_left)
    known = [label for label in kept.progress.known_classes if label in fitted.tallies.classes]
    return State(fitted, kept.with_weights(left, earlier).with_progress(known_classes=known))


def _check_counts_suffice(fitted: Fitted, *, are_as_added: bool) -> None:
    """Refuse to unlearn rows that are only counts, if it is not known what they added to the tallies."""
    if fitted.lacks_counts:
        raise ValueError(
            "These rows cannot be unlearned exactly: the model's plan has grown, and without its journal it cannot "
            "tell which of its terms have counted them. Train it again without them."
        )
    if fitted.has_decayed and are_as_added:
        raise ValueError(
            "The model has decayed, and does not know what these rows weigh now. Give their weights, times every "
            f"factor since they were added, as {option('sample_weight')}."
        )


def _tally_weighted(fitted: Fitted, rows: Labelled, weights: Array) -> Tallies:
    """Tally rows under a model's plan, with these weights in place of their own."""
    some = replace(rows, given_weights=weights).take_with_own_classes(np.flatnonzero(weights))
    return fitted.adopt_tallies(tally(fitted.plan, some.with_view(fitted.schema.align)))


def _match_rows(rows: Labelled, weights: Array, asked: Labelled, schema: Schema) -> tuple[Array, Array]:
    """Find the `asked` rows among the kept `rows`, which have these `weights`. Of equal rows, the latest go first.

    Return the share of each kept row that goes, and the weight of each asked row that was not found.
    """
    both, n_kept = stack_raw_rows([rows, asked]), len(rows.labels)
    _, sets = equal_rows(fingerprints(schema.align(both.table), schema.used), both.labels)  # a number for each row
    # Rows that the plan cannot tell apart may differ in an ignored column, which the next plan may use. So split
    # their sets by those ignored columns that the asked rows have.
    near = np.flatnonzero(np.isin(sets, sets[n_kept:]))
    ignored = [name for name in schema.columns if name not in schema.used]
    values = {name: _number_by_meaning(both, near, name) for name in ignored}
    lacking = [name for name in ignored if count_missing(asked.table.column(name)) == len(asked.labels)]
    keys = np.column_stack([sets[near], *(values[name] for name in ignored if name not in lacking)])
    sets[near] = sets.max() + 1 + np.unique(keys, axis=0, return_inverse=True)[1]
    own, wanted = sets[:n_kept], sets[n_kept:]
    have, want = np.bincount(own, weights, sets.max() + 1), np.bincount(wanted, asked.weights, sets.max() + 1)

    # Take the weight that is wanted from each set's rows in turn, latest first. `ahead` is what the later ones give.
    order = np.lexsort((-np.arange(n_kept), own))
    ahead = weights[order].cumsum() - weights[order] - (have.cumsum() - have)[own[order]]
    shares = np.empty(n_kept)
    shares[order] = np.where(want[own[order]] > 0, (want[own[order]] - ahead) / weights[order], 0)
    shares = np.where(shares > 1 - 1e-6, 1, np.where(shares < 1e-6, 0, shares))

    # Where only part of a set goes, its rows must agree in the columns that the asked rows lack.
    staying = near[near < n_kept]
    for name in lacking:
        pairs = np.unique(np.column_stack([own[staying], values[name][: len(staying)]]), axis=0)
        is_mixed = np.bincount(pairs[:, 0], minlength=len(have)) > 1
        if (is_mixed & (want > 0) & (want < have * (1 - _ROUNDING))).any():
            raise ValueError(
                f"Several rows that the model has learned differ only in column {name!r}. Give that column too, to "
                "say which should go."
            )
    lacked = np.where(want > have * (1 + _ROUNDING), want - have, 0)
    return shares, asked.weights * lacked[wanted] / want[wanted]


def _number_by_meaning(rows: Labelled, places: Array, name: Name) -> Array:
    """Number a column's cells at these places by what they mean, so that 7, 7.0 and "7" agree without a format."""
    cells = as_cells(rows.table.take(places).column(name))
    return value_numbers(Cells([to_text(label_meaning(to_text(value))) for value in cells.values], cells.codes))
