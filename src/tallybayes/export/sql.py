"""A scorer as one SELECT."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from functools import cache
from typing import Any

import numpy as np
from sqlglot import exp

from tallybayes.base.arrays import Array
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Bins, Calendar, Pooled, Projected, Projection
from tallybayes.encoding.numbers import Above, Clipped, Logs
from tallybayes.export.common import DECISIVE, calendar_code, clipped, exportable, no_formula, tie_breakers
from tallybayes.export.hash_kernels import PerfectHash
from tallybayes.export.query import (
    MAX_COLUMNS,
    Arithmetic,
    Node,
    Query,
    call,
    case,
    cast,
    equals,
    is_null,
    label,
    number,
    operate,
    remainder,
    total,
    whole,
)
from tallybayes.export.sql_reading import ModelColumns
from tallybayes.export.sql_scorecard import scorecard_outputs
from tallybayes.inspection.evidence import column_label
from tallybayes.inspection.points import Points, Scaling
from tallybayes.models.fitted import Fitted, HoldsModel
from tallybayes.models.settings import check_number
from tallybayes.scoring.scorers import Mixture, Sum, Vote
from tallybayes.scoring.sparse_terms import SparseLookup
from tallybayes.scoring.terms import Linear, Lookup, Quadratic
from tallybayes.tables.table import Name

MAX_NUMBERS = 5_000_000
MAX_PRODUCTS = 100_000
_STEP = 5e-9  # in nats: a thousand terms still agree with Python to 1e-6
_DENSE_ENOUGH = 2  # a table with a key in every so many cells is shorter without its keys


def to_sql(
    model: HoldsModel | Fitted,
    table: str | Sequence[str],
    dialect: str,
    keep: Sequence[str] = (),
    *,
    points: bool | Mapping[str, float] = False,
    reasons: int = 0,
) -> str:
    """Write a model as one SELECT over the raw columns. It needs the extra [export].

    Parameters
    ----------
    model : estimator
        A fitted model of tables or arrays. One of raw text is refused.
    table : str or sequence of str
        The table to read. Dots part a schema from its table; in a sequence, each name stands as it is.
    dialect : {"sqlite", "duckdb", "postgres"}
        The engine that will run the query.
    keep : list of str, default=()
        Columns to pass on.
    points : bool or dict, default=False
        Whether a `ScorecardNB` also gives `points`. A dict sets their `base_points`, `base_odds` or `pdo`.
    reasons : int, default=0
        How many of `reason_1` and so on a `ScorecardNB` gives: the columns that cost a row most points.

    Returns
    -------
    query : str
        It gives the kept columns, `prediction`, and `p_<class>` for each class.
    """
    fitted, keep = exportable(model), [keep] if isinstance(keep, str) else list(keep)
    if dialect not in MAX_COLUMNS:
        raise ValueError(f"dialect must be one of {', '.join(MAX_COLUMNS)}, not {dialect!r}.")
    parts = table.split(".") if isinstance(table, str) else list(table)
    if not (0 < len(parts) <= 3 and all(parts)):
        raise ValueError(f"{table!r} is not a table's name. If the name itself has dots, pass it in a list.")
    _check_size(fitted, dialect)
    query = Query(parts, dialect)
    kept = [(name, query.define(query.source(name), name)) for name in keep]
    outputs = [*kept, *_outputs(fitted, query, points, check_number("reasons", reasons, whole=True)).items()]
    schema = fitted.schema
    _check_names(parts, [], dialect)
    _check_names([name for name, _ in outputs], [name for name, _ in outputs], dialect)
    read = [*(column_label(name, schema) for name in schema.used), *keep]
    known = {*(column_label(name, schema) for name in schema.columns), *keep, *filter(None, [schema.target])}
    _check_names(read, sorted(known), dialect)
    return query.sql(dict(outputs), is_compact=not Points.refusal(fitted))


def _outputs(fitted: Fitted, query: Query, points: bool | Mapping[str, float], n_reasons: int) -> dict[str, Node]:
    if points is False and not n_reasons and Points.refusal(fitted):
        return _Writer(fitted, query).outputs()
    scale = points if isinstance(points, Mapping) else {}
    if unknown := scale.keys() - set(Scaling._fields):
        raise ValueError(f"points takes {', '.join(Scaling._fields)}, and not {min(unknown)!r}.")
    card = Points.of(fitted, Scaling(**scale))
    return scorecard_outputs(fitted, query, card, with_points=points is not False, n_reasons=n_reasons)


def _check_names(names: list[str], neighbours: list[str], dialect: str) -> None:
    """Refuse a name that the engine cannot hold, or would take for that of one of its neighbours."""

    def as_seen(name: str) -> bytes | str:
        spelled = name.encode(errors="replace")
        return spelled[:63].decode(errors="ignore") if dialect == "postgres" else spelled.lower()

    by_spelling = defaultdict(list)
    for name in neighbours:
        by_spelling[as_seen(name)].append(name)
    for name in names:
        if "\0" in name or (not name and dialect != "sqlite"):
            raise ValueError(f"{dialect} cannot have the name {name!r}. Rename that column or class.")
        if len(twins := by_spelling[as_seen(name)]) > 1:
            rule = "keeps 63 bytes of a name" if dialect == "postgres" else "ignores the case of names"
            reason = "that name is taken" if twins[0] == twins[1] else f"it has {twins[0]!r} too, and {dialect} {rule}"
            raise ValueError(f"The query cannot have a column {twins[1]!r}: {reason}. Rename one.")


def _check_size(fitted: Fitted, dialect: str) -> None:
    leaves, n_classes = fitted.scorer.leaves(), fitted.scorer.n_classes
    n_numbers = sum(len(leaf.values) for leaf in leaves if isinstance(leaf, Lookup)) * n_classes
    n_products = n_classes * sum(
        len(leaf.layout.scopes if isinstance(leaf, Lookup) else leaf.columns) for leaf in leaves
    )
    if n_numbers > MAX_NUMBERS or n_products > MAX_PRODUCTS:
        raise ValueError(
            f"The model is too large for {dialect}: it has {n_products:,} terms over all classes and {n_numbers:,} "
            f"numbers in tables, and the limits are {MAX_PRODUCTS:,} and {MAX_NUMBERS:,}. Export it to ONNX."
        )


class _Writer:
    """A term becomes one expression for each class."""

    def __init__(self, fitted: Fitted, query: Query) -> None:
        self.fitted, self.query, self.classes = fitted, query, range(fitted.scorer.n_classes)
        self.reader = ModelColumns(query, fitted.schema)
        self.column, self.code = self.reader.number, cache(self._code)
        self.projection, self.centred = cache(self._projection), cache(self._centred)

    def outputs(self) -> dict[str, Node]:
        query, labels = self.query, self.fitted.tallies.classes.tolist()
        raw = self.defined(self.scores(self.fitted.scorer))
        best = query.define(query.greatest(raw))
        is_settled = _below(call("ABS", best), DECISIVE)
        scores = []
        for score, prior in zip(raw, tie_breakers(self.fitted), strict=True):
            is_tied = exp.or_(_below(best, 0), _above(score, DECISIVE))
            scores += self.defined([case([(is_settled, score), (is_tied, number(prior))], number(-DECISIVE))])
        best = query.define(query.greatest(scores))
        odds = self.defined(query.exp(operate(exp.Sub, score, best)) for score in scores)
        winners = [(equals(score, best), label(name)) for score, name in zip(scores, labels, strict=True)]
        prediction, whole_odds = query.define(case(winners, exp.Null())), query.define(total(odds))
        return {"prediction": prediction} | {
            f"p_{name}": operate(exp.Div, class_odds, whole_odds) for name, class_odds in zip(labels, odds, strict=True)
        }

    def defined(self, values: Any) -> list[Node]:
        return [self.query.define(self.query.double(value)) for value in values]

    def scores(self, term: Any) -> list[Node]:
        match term:
            case Sum():
                by_term = [self.scores(part) for part in term.terms]
                parts = [total([scores[c] for scores in by_term]) for c in self.classes]
                scaled = parts if term.scale == 1 else [operate(exp.Mul, part, number(term.scale)) for part in parts]
                return [operate(exp.Add, number(clipped(term.intercept[c]).item()), scaled[c]) for c in self.classes]
            case Mixture():
                return self.mixture(term)
            case Vote():
                winners = [self.winner(self.defined(self.scores(member))) for member in term.members]
                votes = list(zip(winners, term.weights, strict=True))
                return [
                    total([case([(whole(c), number(weight))], number(0), winner) for winner, weight in votes])
                    for c in self.classes
                ]
            case SparseLookup():
                return self.sparse_lookup(term)
            case Lookup():
                return self.lookup(term)
            case Linear() | Quadratic():
                return self.numeric(term)
        raise no_formula(term)

    def numeric(self, term: Linear | Quadratic) -> list[Node]:
        inputs = [self.input(term.source, position) for position in range(len(term.source.columns))]
        piece: Any = self.linear if isinstance(term, Linear) else self.quadratic
        return [
            total([call("COALESCE", piece(term, x, j, c), number(0)) for j, x in enumerate(inputs)])
            for c in self.classes
        ]

    def winner(self, scores: list[Node]) -> Node:
        branches = zip(scores, map(whole, self.classes), strict=True)
        return self.query.define(case(branches, whole(0), self.query.greatest(scores)))

    def mixture(self, term: Mixture) -> list[Node]:
        query = self.query
        by_class = list(zip(*(self.defined(self.scores(member)) for member in term.members), strict=True))
        peaks, fallbacks = self.defined(map(query.greatest, by_class)), self.defined(self.scores(term.fallback))
        is_lost = _below(query.greatest(peaks), -DECISIVE)
        sums = (
            total([query.exp(operate(exp.Sub, member, peak)) for member in members])
            for members, peak in zip(by_class, peaks, strict=True)
        )
        return [
            case([(is_lost, fallback)], operate(exp.Add, peak, call("LN", summed)))
            for peak, summed, fallback in zip(peaks, sums, fallbacks, strict=True)
        ]

    def lookup(self, term: Lookup) -> list[Node]:
        layout, tables = term.layout, []
        for index in range(len(layout.scopes)):
            cell = self.key(term, index)
            values = clipped(term.values[layout.offsets[index] : layout.offsets[index + 1]])
            tables.append([self.query.look_up(values[:, c], cell) for c in self.classes])
        return [total(list(lookups)) for lookups in zip(*tables, strict=True)]

    def key(self, term: Lookup, index: int) -> Node:
        """The row's cell in one table, counted from its start."""
        steps = []
        for feature, stride in zip(term.layout.scope(index), term.layout.strides[index], strict=False):
            code = self.code(term.source, feature)
            steps.append(operate(exp.Mul, code if stride < 2**15 else cast(code, "bigint"), whole(stride)))
        return total(steps)

    def sparse_lookup(self, term: SparseLookup) -> list[Node]:
        """Each class's lead over the first, which is all that the probabilities need, in whole `_STEP`s."""
        tables = []
        for index in range(len(term.layout.scopes)):
            keys, held = term.cells(index)
            steps = np.round((term.values[held, 1 : term.n_classes] - term.values[held, :1]) / _STEP).astype(np.int64)
            if (has_evidence := steps.any(axis=1)).any():
                keys = keys[has_evidence] - term.layout.offsets[index]
                slots, slot = self.slot(keys, self.query.define(self.key(term, index)))
                by_slot = np.zeros((slots.max() + 2, term.n_classes - 1), np.int64)
                by_slot[slots + 1] = steps[has_evidence]
                tables.append([self.query.look_up(by_class, slot) for by_class in by_slot.T])
        sums = [total([lookups[c] for lookups in tables]) for c in range(term.n_classes - 1)]
        return [number(0), *(operate(exp.Mul, self.query.double(summed), number(_STEP)) for summed in sums)]

    def slot(self, keys: Array, key: Node) -> tuple[Array, Node]:
        """A place from 0 up for each of the rising `keys`; and 1 + the row's place, or 0 if its key is not there."""
        query = self.query
        if keys[-1] < _DENSE_ENOUGH * len(keys):
            return keys, query.define(case([(_above(key, keys[-1]), whole(0))], operate(exp.Add, key, whole(1))))
        displacements, n_slots, slots = PerfectHash.of(keys)
        displacement = query.look_up(displacements, remainder(key, len(displacements)))
        step = operate(exp.Add, remainder(key, n_slots - 1), whole(1))
        slot = query.define(remainder(operate(exp.Add, key, operate(exp.Mul, displacement, step)), n_slots))
        by_slot = np.full(n_slots, -1)
        by_slot[slots] = keys
        is_there = equals(query.look_up(by_slot, slot), key)
        return slots, query.define(case([(is_there, operate(exp.Add, slot, whole(1)))], whole(0)))

    def linear(self, term: Linear, x: Node, j: int, c: int) -> Node:
        def product(amount: Node, weight: float) -> Node:
            factor = call("SIGN", amount) if np.isinf(weight) else amount
            return operate(exp.Mul, factor, number(clipped(np.array(weight)).item()))

        parts = [product(x, term.present[j, c])]
        parts += [] if term.absent is None else [product(operate(exp.Sub, number(1), x), term.absent[j, c])]
        return total(parts + ([] if term.constants is None else [number(clipped(term.constants[j, c]).item())]))

    def quadratic(self, term: Quadratic, x: Node, j: int, c: int) -> Node:
        centre, root = clipped(np.array([term.centres[j, c], np.sqrt(-term.weights[j, c])]))
        z = operate(exp.Mul, operate(exp.Sub, x, number(centre)), number(root))
        return operate(exp.Sub, number(term.constants[j, c]), operate(exp.Mul, z, z))

    def input(self, source: Any, position: int) -> Node:
        query, x = self.query, self.column(source.columns[position])
        if isinstance(source, Above):
            is_yes = exp.GT(this=x, expression=query.exact(source.threshold))
            value = case([(is_null(x), exp.Null()), (is_yes, number(1))], number(0))
        elif isinstance(source, Logs):
            value = case([(_above(x, 0), call("LN", x))], exp.Null())
        elif isinstance(source, Clipped):
            low, high = clipped(source.low[position]).item(), clipped(source.high[position]).item()
            value = case([(_below(x, low), number(low)), (_above(x, high), number(high))], query.bounded(x))
        else:
            value = query.bounded(x)
        return query.define(query.double(value))

    def _projection(self, projection: Projection) -> Node:
        parts, missing = [], []
        for name, *limits, slope, share in zip(*astuple(projection)[:-1], strict=True):
            parts.append(operate(exp.Mul, self.centred(name, *limits), number(slope)))
            missing.append(case([(is_null(self.column(name)), number(share))], number(0)))
        return self.query.define(case([(_below(total(missing), projection.max_missing), total(parts))], exp.Null()))

    def _centred(self, name: Name, low: float, high: float, centre: float) -> Node:
        x = self.column(name)
        limits = [(is_null(x), number(centre)), (_below(x, low), number(low)), (_above(x, high), number(high))]
        return self.query.define(operate(exp.Sub, case(limits, self.query.bounded(x)), number(centre)))

    def _code(self, coder: Codes, row: int) -> Node:
        query, feature, levels = self.query, coder.features[row], coder.levels[row]
        if isinstance(feature, Pooled):
            source, pooled = coder.pooling(feature)
            return query.define(query.look_up(pooled, self.code(coder, source)))
        if isinstance(feature, Calendar):
            code = calendar_code(
                feature,
                Arithmetic(self.column(feature.column)),
                lambda value: Arithmetic(query.define(call("FLOOR", value.node))),
                lambda value: Arithmetic(call("ABS", value.node)),
            )
            return query.define(call("COALESCE", cast(code.node, "int"), whole(0)))
        missing = whole((coder.sizes[row] - 1) * feature.codes_missing)
        if isinstance(feature, Bins | Projected):
            x = self.column(feature.column) if isinstance(feature, Bins) else self.projection(feature.projection)
            tests = (exp.LTE(this=x, expression=query.exact(edge)) for edge in feature.edges)
            below = [(test, whole(code)) for code, test in enumerate(tests, 1)]
            return query.define(case([(is_null(x), missing), *below], whole(len(below) + 1)))
        assert isinstance(levels, list)
        values = [level for level in levels if level is not None]
        return query.define(self.reader.category_code(feature.column, values, missing))


def _below(value: Node, limit: float) -> Node:
    return exp.LT(this=value, expression=number(limit))


def _above(value: Node, limit: float) -> Node:
    return exp.GT(this=value, expression=number(limit))
