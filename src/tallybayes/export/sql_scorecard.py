"""A scorecard as a query that a person can audit: read each column, give it points, and add them."""

from collections.abc import Iterator

import numpy as np

from tallybayes.encoding.codes import has_long_integers
from tallybayes.export.query import Query, Sql, any_of, call, case, label, number, total
from tallybayes.export.sql_reading import ModelColumns
from tallybayes.inspection.evidence import column_label
from tallybayes.inspection.points import ColumnPoints, Points
from tallybayes.models.fitted import Fitted
from tallybayes.models.scorecard.model import Intervals, ValueGroups

_DECIMALS = 8
_LEAST_REASON = 1e-6  # in points


def scorecard_outputs(
    fitted: Fitted, query: Query, card: Points, *, with_points: bool, n_reasons: int
) -> dict[str, Sql]:
    """Return the query's outputs by name: the prediction, both probabilities, and any points and reasons."""
    reader, labels = ModelColumns(query, fitted.schema), fitted.tallies.classes.tolist()
    columns = [(column_label(found.column.column, fitted.schema), found) for found in card.columns]
    points = [query.define(_column_points(found, reader), f"{name} points") for name, found in columns]
    score = query.define(total(points).cast("double"), "points")
    sign, scaling = 1 - 2 * card.positive, card.scaling  # points count against the positive class
    odds = query.define(call("EXP", (score - scaling.at_even_odds) / (sign * scaling.per_nat)), "odds")
    both = number(1) + odds
    outputs = {"prediction": case([(odds > 1.0, label(labels[1]))], label(labels[0]))}
    outputs |= {f"p_{labels[0]}": number(1) / both, f"p_{labels[1]}": odds / both}
    if with_points:
        outputs["points"] = score
    if not n_reasons:
        return outputs
    # The columns differ a little, so that equal shortfalls each get their turn.
    shortfalls = {
        name: query.define(_shortfall(found, points[place], 1e-11 * place, reader), f"{name} shortfall")
        for place, (name, found) in enumerate(columns)
    }
    return outputs | {f"reason_{n}": reason for n, reason in enumerate(_reasons(query, shortfalls, n_reasons), 1)}


def _shortfall(found: ColumnPoints, points: Sql, nudge: float, reader: ModelColumns) -> Sql:
    """Say how far a column's points lie below their mean in training. An unseen value is no reason, and gives 0."""
    shortfall = number(round(found.mean_points, _DECIMALS) - nudge) - points
    if isinstance(found.column, Intervals):
        return shortfall
    return case([(any_of(*(test for _, test in _memberships(found, found.column, reader))), shortfall)], 0.0)


def _reasons(query: Query, shortfalls: dict[str, Sql], n_reasons: int) -> Iterator[Sql]:
    """Yield the name of the column with the largest shortfall, then the next, and NULL once none is left."""
    left = list(shortfalls.values())
    for _ in range(n_reasons):
        largest = query.define(query.greatest([*left, number(_LEAST_REASON)]), "largest shortfall")
        yield case([(own, name) for name, own in shortfalls.items()], None, largest)
        left = [case([(own < largest, own)], 0.0) for own in shortfalls.values()]


def _column_points(found: ColumnPoints, reader: ModelColumns) -> Sql:
    """Build the CASE that gives a cell the points of its bin. The last two bins are for missing and unseen cells."""
    column, points = found.column, [number(round(each, _DECIMALS)) for each in found.points.tolist()]
    if isinstance(column, Intervals):
        x, n_edges, spell = reader.number(column.column), len(column.edges), reader.query.spell_briefly
        special = [(x.equals(spell(code)), points[place]) for place, code in enumerate(column.special, n_edges + 1)]
        ordinary = [(x <= spell(edge), points[place]) for place, edge in enumerate(column.edges)]
        return case([(x.is_null(), points[-2]), *special, *ordinary], points[n_edges])
    return case([(is_in, points[place]) for place, is_in in _memberships(found, column, reader)], points[-1])


def _memberships(found: ColumnPoints, column: ValueGroups, reader: ModelColumns) -> Iterator[tuple[int, Sql]]:
    """Yield the place of each bin that has a value, with a test of whether the cell is in it. The first match wins."""
    levels, bins, source = found.levels[:-1], found.bins_of_codes[1:-1], reader.source(column.column)
    members = {place: np.flatnonzero(bins == place).tolist() for place in np.unique(bins).tolist()}
    missing_bin = column.n_bins - 2
    if source.format.type == "string":
        cell, _ = reader.text(column.column)
        yield missing_bin, cell.is_in(gap for gap in source.gaps if "\0" not in gap and gap not in levels)
        exact = cell, reader.spellings(column.column, levels)
        for subject, codes in (exact, reader.aliases(column.column, levels)):
            for place in members:
                if texts := [text for text, code in codes.items() if bins[code - 1] == place and "\0" not in text]:
                    yield place, subject.is_in(sorted(texts))
    elif has_long_integers(levels):
        code = reader.category_code(column.column, levels, len(levels) + 1)
        for place, own in (members | {missing_bin: [len(levels)]}).items():
            yield place, code.is_in(index + 1 for index in own)
    else:
        x = reader.number(column.column)
        yield missing_bin, x.is_null()
        for place, own in members.items():
            yield place, x.is_in(reader.query.spell_exactly(levels[index]) for index in own)
