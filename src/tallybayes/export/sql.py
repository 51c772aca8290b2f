"""A scorer as one SELECT."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from functools import cache, partial

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Bins, Calendar, Pooled, Projected, Projection
from tallybayes.encoding.numbers import Above, Clipped, Logs
from tallybayes.export.common import DECISIVE, calendar_code, check_exportable, clamp, tie_breakers
from tallybayes.export.hash_kernels import PerfectHash
from tallybayes.export.query import MAX_COLUMNS, Query, Sql, any_of, call, case, label, number, total
from tallybayes.export.sql_reading import ModelColumns
from tallybayes.export.sql_scorecard import scorecard_outputs
from tallybayes.inspection.evidence import column_label
from tallybayes.inspection.points import Points, PointScale
from tallybayes.models.fitted import Fitted, HoldsModel
from tallybayes.models.settings import check_number
from tallybayes.scoring.scorers import Mixture, Sum, Vote
from tallybayes.scoring.sparse_terms import SparseLookup
from tallybayes.scoring.terms import Linear, Lookup, NumberInput, Quadratic, Term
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
    fitted, keep = check_exportable(model), [keep] if isinstance(keep, str) else list(keep)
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
    return query.write(dict(outputs), is_compact=not Points.refusal(fitted))


def _outputs(fitted: Fitted, query: Query, points: bool | Mapping[str, float], n_reasons: int) -> dict[str, Sql]:
    """Return the query's outputs by name. A scorecard of two classes is written in points."""
    if points is False and not n_reasons and Points.refusal(fitted):
        return _SqlWriter(fitted, query).outputs()
    scale = points if isinstance(points, Mapping) else {}
    if unknown := scale.keys() - set(PointScale._fields):
        raise ValueError(f"points takes {', '.join(PointScale._fields)}, and not {min(unknown)!r}.")
    card = Points.of(fitted, PointScale(**scale))
    return scorecard_outputs(fitted, query, card, with_points=points is not False, n_reasons=n_reasons)


def _check_names(names: list[str], neighbours: list[str], dialect: str) -> None:
    """Refuse a name that the engine cannot hold, or would confuse with one of the `neighbours` in its table."""

    def engine_spelling(name: str) -> bytes | str:
        """Return the name as the engine compares it."""
        spelled = name.encode(errors="replace")
        return spelled[:63].decode(errors="ignore") if dialect == "postgres" else spelled.lower()

    by_spelling = defaultdict(list)
    for name in neighbours:
        by_spelling[engine_spelling(name)].append(name)
    for name in names:
        if "\0" in name or (not name and dialect != "sqlite"):
            raise ValueError(f"{dialect} cannot have the name {name!r}. Rename that column or class.")
        if len(twins := by_spelling[engine_spelling(name)]) > 1:
            rule = "keeps 63 bytes of a name" if dialect == "postgres" else "ignores the case of names"
            reason = "that name is taken" if twins[0] == twins[1] else f"it has {twins[0]!r} too, and {dialect} {rule}"
            raise ValueError(f"The query cannot have a column {twins[1]!r}: {reason}. Rename one.")


def _check_size(fitted: Fitted, dialect: str) -> None:
    """Refuse a model whose query would be too long for an engine to plan."""
    leaves, n_classes = fitted.scorer.leaves(), fitted.scorer.n_classes
    n_numbers = sum(len(leaf.values) for leaf in leaves if isinstance(leaf, Lookup)) * n_classes
    n_terms = sum(len(leaf.layout.scopes if isinstance(leaf, Lookup) else leaf.columns) for leaf in leaves)
    n_products = n_terms * n_classes
    if n_numbers > MAX_NUMBERS or n_products > MAX_PRODUCTS:
        raise ValueError(
            f"The model is too large for {dialect}: it has {n_products:,} terms over all classes and {n_numbers:,} "
            f"numbers in tables, and the limits are {MAX_PRODUCTS:,} and {MAX_NUMBERS:,}. Export it to ONNX."
        )


class _SqlWriter:
    """Translates a scorer to SQL, in which a term becomes one expression for each class."""

    def __init__(self, fitted: Fitted, query: Query) -> None:
        self.fitted, self.query, self.classes = fitted, query, range(fitted.scorer.n_classes)
        self.reader = ModelColumns(query, fitted.schema)
        self.column, self.code = self.reader.number, cache(self._code)
        self.projection, self.deviation = cache(self._projection), cache(self._deviation)

    def outputs(self) -> dict[str, Sql]:
        """Return the prediction and each class's probability by name, from the softmax of the scores."""
        query, labels = self.query, self.fitted.tallies.classes.tolist()
        raw = self.define_doubles(self.scores(self.fitted.scorer))
        best = query.define(query.greatest(raw))
        # Where the best score counts as infinite, the classes that tie at it are ranked by their priors.
        is_finite = call("ABS", best) < DECISIVE
        scores = self.define_doubles(
            case([(is_finite, score), (any_of(best < 0.0, score > DECISIVE), number(prior))], -DECISIVE)
            for score, prior in zip(raw, tie_breakers(self.fitted), strict=True)
        )
        best = query.define(query.greatest(scores))
        odds = self.define_doubles(query.exponential(score - best) for score in scores)
        winners = [(score.equals(best), label(name)) for score, name in zip(scores, labels, strict=True)]
        prediction, all_odds = query.define(case(winners, None)), query.define(total(odds))
        return {"prediction": prediction} | {f"p_{name}": odds[c] / all_odds for c, name in enumerate(labels)}

    def define_doubles(self, values: Iterable[Sql]) -> list[Sql]:
        return [self.query.define(value.cast("double")) for value in values]

    def scores(self, term: Term) -> list[Sql]:
        """Translate any term to its score for each class."""
        match term:
            case Sum():
                by_term = [self.scores(part) for part in term.terms]
                parts = [total([scores[c] for scores in by_term]) for c in self.classes]
                scaled = parts if term.scale == 1 else [part * number(term.scale) for part in parts]
                return [_constant(term.intercept[c]) + scaled[c] for c in self.classes]
            case Mixture():
                return self.mixture_scores(term)
            case Vote():
                winners = [self.winner(self.define_doubles(self.scores(member))) for member in term.members]
                votes = list(zip(winners, map(float, term.weights), strict=True))
                return [total([case([(c, weight)], 0.0, winner) for winner, weight in votes]) for c in self.classes]
            case SparseLookup():
                return self.sparse_lookup_scores(term)
            case Lookup():
                return self.lookup_scores(term)
        assert isinstance(term, Linear | Quadratic)  # `check_exportable` has refused every other kind
        inputs = [self.read_input(term.source, j) for j in range(len(term.columns))]
        by_class = ([_cell_score(term, x, j, c) for j, x in enumerate(inputs)] for c in self.classes)
        return [total([call("COALESCE", score, 0.0) for score in scores]) for scores in by_class]

    def winner(self, scores: list[Sql]) -> Sql:
        """Find the place of the first class with the greatest score."""
        return self.query.define(case(zip(scores, self.classes, strict=True), 0, self.query.greatest(scores)))

    def mixture_scores(self, term: Mixture) -> list[Sql]:
        """Take the log-sum-exp of the members' scores, or the fallback's scores where no member applies."""
        query = self.query
        by_class = list(zip(*(self.define_doubles(self.scores(member)) for member in term.members), strict=True))
        peaks = self.define_doubles(map(query.greatest, by_class))
        fallbacks = self.define_doubles(self.scores(term.fallback))
        needs_fallback = query.greatest(peaks) < -DECISIVE
        sums = [total([query.exponential(member - peaks[c]) for member in by_class[c]]) for c in self.classes]
        return [case([(needs_fallback, fallbacks[c])], peaks[c] + call("LN", sums[c])) for c in self.classes]

    def lookup_scores(self, term: Lookup) -> list[Sql]:
        """Add up the values at the row's cell in each table."""
        layout, tables = term.layout, []
        for index in range(len(layout.scopes)):
            cell = self.key(term, index)
            values = clamp(term.values[layout.offsets[index] : layout.offsets[index + 1]])
            tables.append([self.query.look_up(values[:, c], cell) for c in self.classes])
        return [total(lookups) for lookups in zip(*tables, strict=True)]

    def key(self, term: Lookup, index: int) -> Sql:
        """Compute the place of the row's cell in one table, counted from the table's start."""
        steps = []
        for feature, stride in zip(term.layout.scope(index), term.layout.strides[index].tolist(), strict=False):
            code = self.code(term.source, feature)
            steps.append((code if stride < 2**15 else code.cast("bigint")) * stride)
        return total(steps)

    def sparse_lookup_scores(self, term: SparseLookup) -> list[Sql]:
        """Score each class by its lead over the first, which is all that the probabilities need.

        The leads are stored as whole numbers of `_STEP`, which are short to write.
        """
        tables = []
        for index in range(len(term.layout.scopes)):
            keys, held = term.cells(index)
            steps = np.round((term.values[held, 1 : term.n_classes] - term.values[held, :1]) / _STEP).astype(np.int64)
            if (has_evidence := steps.any(axis=1)).any():
                keys = keys[has_evidence] - term.layout.offsets[index]
                slots, slot = self.assign_slots(keys, self.query.define(self.key(term, index)))
                by_slot = np.zeros((slots.max() + 2, term.n_classes - 1), np.int64)
                by_slot[slots + 1] = steps[has_evidence]
                tables.append([self.query.look_up(by_class, slot) for by_class in by_slot.T])
        sums = [total([lookups[c] for lookups in tables]) for c in range(term.n_classes - 1)]
        return [number(0), *(summed.cast("double") * _STEP for summed in sums)]

    def assign_slots(self, keys: Array, key: Sql) -> tuple[Array, Sql]:
        """Give each of the rising `keys` a slot from 0 up: the key itself if they are dense, or else its perfect hash.

        Return the slots, and an expression for 1 + the slot of the row's `key`, which is 0 if that key is not there.
        """
        query = self.query
        if keys[-1] < _DENSE_ENOUGH * len(keys):
            return keys, query.define(case([(key > number(keys[-1]), 0)], key + 1))
        displacements, n_slots, slots = PerfectHash.of(keys)
        displacement = query.look_up(displacements, key % len(displacements))
        slot = query.define((key + displacement * (key % (n_slots - 1) + 1)) % n_slots)
        by_slot = np.full(n_slots, -1)
        by_slot[slots] = keys
        return slots, query.define(case([(query.look_up(by_slot, slot).equals(key), slot + 1)], 0))

    def read_input(self, source: NumberInput, position: int) -> Sql:
        """Read one of an input's columns, and transform it as the input does. A missing cell is NULL."""
        query, x = self.query, self.column(source.columns[position])
        if isinstance(source, Above):
            value = case([(x.is_null(), None), (x > query.spell_exactly(source.threshold), 1.0)], 0.0)
        elif isinstance(source, Logs):
            value = case([(x > 0.0, call("LN", x))], None)
        elif isinstance(source, Clipped):
            low, high = _constant(source.low[position]), _constant(source.high[position])
            value = case([(x < low, low), (x > high, high)], query.bound(x))
        else:
            value = query.bound(x)
        return query.define(value.cast("double"))

    def _projection(self, projection: Projection) -> Sql:
        """Compute a projection, which is NULL if too large a share of its columns is missing."""
        parts, missing = [], []
        for name, *limits, slope, share in zip(*astuple(projection)[:-1], strict=True):
            parts.append(self.deviation(name, *limits) * number(slope))
            missing.append(case([(self.column(name).is_null(), number(share))], 0.0))
        return self.query.define(case([(total(missing) < number(projection.max_missing), total(parts))], None))

    def _deviation(self, name: Name, low: float, high: float, centre: float) -> Sql:
        """Clip a column to its limits, and subtract its centre. A missing cell gives 0."""
        x = self.column(name)
        limits = [(x.is_null(), number(centre)), (x < number(low), number(low)), (x > number(high), number(high))]
        return self.query.define(case(limits, self.query.bound(x)) - number(centre))

    def _code(self, coder: Codes, index: int) -> Sql:
        """Compute the code of the coder's feature at this index."""
        query, feature, levels = self.query, coder.features[index], coder.levels[index]
        if isinstance(feature, Pooled):
            source, pooled = coder.pooled_codes(feature)
            return query.define(query.look_up(pooled, self.code(coder, source)))
        if isinstance(feature, Calendar):
            days = self.column(feature.column)
            code = calendar_code(feature, days, lambda x: query.define(call("FLOOR", x)), partial(call, "ABS"))
            return query.define(call("COALESCE", code.cast("int"), 0))
        missing = coder.sizes[index] - 1 if feature.codes_missing else 0
        if isinstance(feature, Bins | Projected):
            x = self.column(feature.column) if isinstance(feature, Bins) else self.projection(feature.projection)
            below = [(x <= query.spell_exactly(edge), code) for code, edge in enumerate(feature.edges, 1)]
            return query.define(case([(x.is_null(), missing), *below], len(below) + 1))
        assert isinstance(levels, list)
        values = [level for level in levels if level is not None]
        return query.define(self.reader.category_code(feature.column, values, missing))


def _constant(value: float) -> Sql:
    """Spell one of a model's numbers, within the range that engines agree on."""
    return number(clamp(np.asarray(value)).item())


def _cell_score(term: Linear | Quadratic, x: Sql, j: int, c: int) -> Sql:
    """Build what the cell `x` of column j adds to the score of class c."""
    if isinstance(term, Quadratic):
        z = (x - _constant(term.centres[j, c])) * _constant(np.sqrt(-term.weights[j, c]))
        return number(term.constants[j, c]) - z * z

    def product(amount: Sql, weight: float) -> Sql:
        return (call("SIGN", amount) if np.isinf(weight) else amount) * _constant(weight)

    parts = [product(x, term.present[j, c])]
    parts += [] if term.absent is None else [product(number(1) - x, term.absent[j, c])]
    return total(parts if term.constants is None else [*parts, _constant(term.constants[j, c])])
