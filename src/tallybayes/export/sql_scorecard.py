"""A scorecard as a query that a person can audit: read each column, give it points, and add them."""

from collections.abc import Iterator

import numpy as np
from sqlglot import exp

from tallybayes.encoding.codes import has_long_integers
from tallybayes.export.query import (
    Arithmetic,
    Node,
    Query,
    call,
    case,
    equals,
    is_among,
    is_null,
    label,
    number,
    operate,
    text,
    total,
    whole,
)
from tallybayes.export.sql_reading import ModelColumns
from tallybayes.inspection.evidence import column_label
from tallybayes.inspection.points import ColumnPoints, Points
from tallybayes.models.fitted import Fitted
from tallybayes.models.scorecard.model import Groups, Intervals

_DECIMALS = 8
_LEAST_REASON = 1e-6  # in points


def scorecard_outputs(
    fitted: Fitted, query: Query, card: Points, *, with_points: bool, n_reasons: int
) -> dict[str, Node]:
    reader, labels = ModelColumns(query, fitted.schema), fitted.tallies.classes.tolist()
    names = [column_label(each.column.column, fitted.schema) for each in card.columns]
    points = [
        query.define(_points(each, reader), f"{name} points") for each, name in zip(card.columns, names, strict=True)
    ]
    score = query.define(query.double(total(points)), "points")
    sign, scaling = 1 - 2 * card.positive, card.scaling
    against_first = ((Arithmetic(score) - scaling.at_even_odds) / (sign * scaling.per_nat)).node
    odds = query.define(call("EXP", against_first), "odds")
    both = operate(exp.Add, number(1), odds)
    outputs = {
        "prediction": case([(exp.GT(this=odds, expression=number(1)), label(labels[1]))], label(labels[0])),
        f"p_{labels[0]}": operate(exp.Div, number(1), both),
        f"p_{labels[1]}": operate(exp.Div, odds, both),
    }
    outputs |= {"points": score} if with_points else {}
    if not n_reasons:
        return outputs
    # The columns differ a little, so that equal shortfalls each get their turn.
    shortfalls = {
        name: query.define(_shortfall(each, own, 1e-11 * place, reader), f"{name} shortfall")
        for place, (name, each, own) in enumerate(zip(names, card.columns, points, strict=True))
    }
    return outputs | {f"reason_{n}": reason for n, reason in enumerate(_reasons(query, shortfalls, n_reasons), 1)}


def _shortfall(found: ColumnPoints, points: Node, nudge: float, reader: ModelColumns) -> Node:
    """Say how far a column's points lie below their mean in training. An unseen value is no reason, and gives 0."""
    shortfall = operate(exp.Sub, number(round(found.mean_points, _DECIMALS) - nudge), points)
    if isinstance(found.column, Intervals):
        return shortfall
    return case([(exp.or_(*(test for _, test in _memberships(found, found.column, reader))), shortfall)], number(0))


def _reasons(query: Query, shortfalls: dict[str, Node], n_reasons: int) -> Iterator[Node]:
    """The columns whose points lie furthest below their mean in training."""
    left = list(shortfalls.values())
    for _ in range(n_reasons):
        largest = query.define(query.greatest([*left, number(_LEAST_REASON)]), "largest shortfall")
        yield case([(own, text(name)) for name, own in shortfalls.items()], exp.Null(), largest)
        left = [case([(exp.LT(this=own, expression=largest), own)], number(0)) for own in shortfalls.values()]


def _points(found: ColumnPoints, reader: ModelColumns) -> Node:
    column, points = found.column, [number(round(each, _DECIMALS)) for each in found.points.tolist()]
    if isinstance(column, Intervals):
        x, n_edges = reader.number(column.column), len(column.edges)
        branches = [(is_null(x), points[-2])]
        special = (equals(x, reader.query.short(code)) for code in column.special)
        ordinary = (exp.LTE(this=x, expression=reader.query.short(edge)) for edge in column.edges)
        branches += zip(special, points[n_edges + 1 :], strict=False)
        branches += zip(ordinary, points, strict=False)
        return case(branches, points[n_edges])
    return case([(is_in, points[place]) for place, is_in in _memberships(found, column, reader)], points[-1])


def _memberships(found: ColumnPoints, column: Groups, reader: ModelColumns) -> Iterator[tuple[int, Node]]:
    """Each bin that has a value, with the test for it."""
    levels, bins, source = found.levels[:-1], found.bins_of_codes[1:-1], reader.source(column.column)
    members = {place: np.flatnonzero(bins == place).tolist() for place in np.unique(bins).tolist()}
    if source.format.type != "string":
        if has_long_integers(levels):
            code = reader.category_code(column.column, levels, whole(len(levels) + 1))
            members[column.n_bins - 2] = [len(levels)]
            for place, own in members.items():
                yield place, exp.In(this=code, expressions=[whole(index + 1) for index in own])
            return
        x = reader.number(column.column)
        yield column.n_bins - 2, is_null(x)
        for place, own in members.items():
            yield place, exp.In(this=x, expressions=[reader.query.exact(levels[index]) for index in own])
        return
    cell, _ = reader.text(column.column)
    gaps = [gap for gap in source.format.gaps if "\0" not in gap and gap not in levels]
    yield column.n_bins - 2, is_among(cell, gaps)
    exact = cell, reader.spellings(column.column, levels)
    for subject, codes in (exact, reader.aliases(column.column, levels)):
        for place in members:
            if texts := [spelled for spelled, code in codes.items() if bins[code - 1] == place and "\0" not in spelled]:
                yield place, is_among(subject, texts)
