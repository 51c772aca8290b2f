"""A scorer as an ONNX graph."""

from collections.abc import Sequence
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from tallybayes.base.arrays import Array
from tallybayes.encoding.codes import Codes, has_long_integers
from tallybayes.encoding.features import Bins, Calendar, Pooled, Projected, Projection
from tallybayes.encoding.numbers import Above, Clipped, Logs
from tallybayes.export.common import (
    CERTAIN,
    DECISIVE,
    LARGEST,
    calendar_code,
    clipped,
    exportable,
    no_formula,
    tie_breakers,
)
from tallybayes.export.onnx_graph import Graph, Tensor, category_codes
from tallybayes.inspection.evidence import column_label
from tallybayes.models.fitted import Fitted, HoldsModel
from tallybayes.scoring.scorers import Mixture, Sum, Vote
from tallybayes.scoring.sparse_terms import SparseLookup
from tallybayes.scoring.terms import Linear, Lookup, Quadratic
from tallybayes.tables.table import Name
from tallybayes.tallies.twins import codes_by_value

MAX_BYTES = 2**31 - 2**27  # a protocol buffer holds 2 GiB
_OUTPUTS = ("label", "probabilities")
_DOUBLE, _INDEX, _STRING = TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING
_TABLES_AT_ONCE = 8


def to_onnx(model: HoldsModel | Fitted) -> ModelProto:
    """Write a model as an ONNX graph. It needs the extra [export].

    A model of named columns has a 1-D input for each that it uses: double with NaN for missing, or string with "".
    Dates are days since 1970, on the wall clock of the training data. A model of an array has the one 2-D input `X`.

    Parameters
    ----------
    model : estimator
        A fitted model of tables or arrays. One of raw text is refused.

    Returns
    -------
    graph : onnx.ModelProto
        With the outputs `label` and `probabilities`.
    """
    fitted = exportable(model)
    n_classes = fitted.scorer.n_classes
    leaves = fitted.scorer.leaves()
    size = (
        8 * n_classes * sum(len(leaf.values) if isinstance(leaf, Lookup) else 3 * len(leaf.columns) for leaf in leaves)
    )
    if size > MAX_BYTES:
        raise ValueError(
            f"The model is too large for ONNX: its tables take {size / 2**30:.1f} GiB, and the limit is 2."
        )
    writer = _Writer(fitted)
    outputs = writer.outputs()
    graph = helper.make_graph(writer.graph.nodes, "tallybayes", writer.inputs, outputs, writer.graph.constants)
    has_patterns = any(node.op_type == "RegexFullMatch" for node in graph.node)  # which older runtimes lack
    opsets = [helper.make_opsetid("", 20 if has_patterns else 18), helper.make_opsetid("ai.onnx.ml", 4)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9, producer_name="tallybayes")


class _Writer:
    """A term becomes a tensor of rows by classes; a column is rows by 1."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted, self.schema, self.n_classes = fitted, fitted.schema, fitted.scorer.n_classes
        self.column, self.code, self.codes = cache(self._column), cache(self._code), cache(self._codes)
        self.projection = cache(self._projection)
        types = {name: _STRING if self.schema.types.get(name) == "string" else _DOUBLE for name in self.schema.used}
        self.is_matrix = not self.schema.is_named and len(set(types.values())) <= 1
        if self.is_matrix:
            shapes = [("X", max(types.values(), default=_DOUBLE), ["rows", len(self.schema.columns)])]
        else:
            used = (name for name in self.schema.columns if name in types)
            shapes = [(column_label(name, self.schema), types[name], ["rows"]) for name in used]
        if not shapes:
            raise ValueError("The model uses no column, so there is nothing to export.")
        if taken := [name for name, *_ in shapes if name in ("", *_OUTPUTS)]:
            raise ValueError(f"ONNX cannot have an input named {taken[0]!r} beside its outputs. Rename that column.")
        self.inputs = [helper.make_tensor_value_info(*shape) for shape in shapes]  # type: ignore[arg-type]
        self.graph = Graph("_" * (1 + max(len(name) - len(name.lstrip("_")) for name, *_ in shapes)))
        self.op = self.graph.op
        n_rows = self.op("Shape", Tensor(self.graph, shapes[0][0]), end=1)
        self.zeros = self.op("Expand", 0.0, self.op("Concat", n_rows, [self.n_classes], axis=0))

    def outputs(self) -> list[Any]:
        op, scores = self.op, self.scores(self.fitted.scorer)
        best = op("ReduceMax", scores, [1])
        tied = op("Where", op("Or", best < 0.0, scores > DECISIVE), tie_breakers(self.fitted), -CERTAIN)
        scores = op("Where", op("Abs", best) < DECISIVE, scores, tied)
        odds = op("Exp", op("Max", scores - op("ReduceMax", scores, [1]), -700.0))
        op("Div", odds, op("ReduceSum", odds, [1]), output="probabilities")
        classes = self.fitted.tallies.classes
        whole = np.uint64 if classes.dtype.kind == "u" and classes[-1] >= 2**63 else np.int64
        dtype = {"i": np.int64, "u": whole, "f": float, "b": bool}.get(classes.dtype.kind)
        labels = classes.astype(str).astype(object) if dtype is None else classes.astype(dtype)
        op("Gather", labels, op("ArgMax", scores, axis=1, keepdims=0), output="label")
        return [
            helper.make_tensor_value_info("label", helper.np_dtype_to_tensor_dtype(labels.dtype), ["rows"]),
            helper.make_tensor_value_info("probabilities", _DOUBLE, ["rows", self.n_classes]),
        ]

    def scores(self, term: Any) -> Tensor:
        match term:
            case Sum():
                total = _sum([self.scores(part) for part in term.terms] or [self.zeros])
                return (total if term.scale == 1 else total * float(term.scale)) + clipped(term.intercept)
            case Mixture():
                members = [self.scores(member) for member in term.members]
                peaks = self.op("Max", *members)
                odds = [self.op("Exp", self.op("Max", member - peaks, -700.0)) for member in members]
                mixed = peaks + self.op("Log", _sum(odds))
                return self.op("Where", self.op("ReduceMax", peaks, [1]) < -DECISIVE, self.scores(term.fallback), mixed)
            case Vote():
                winners = (self.op("ArgMax", self.scores(member), axis=1) for member in term.members)
                is_won = (self.op("Equal", winner, np.arange(self.n_classes)) for winner in winners)
                return _sum([self.number(wins) * weight for wins, weight in zip(is_won, term.weights, strict=True)])
            case SparseLookup():
                return self.sparse_lookup(term)
            case Lookup():
                return self.lookup(term)
            case Linear() | Quadratic():
                return self.numeric(term)
        raise no_formula(term)

    def number(self, tensor: Tensor) -> Tensor:
        return self.op("Cast", tensor, to=_DOUBLE)

    def lookup(self, term: Lookup) -> Tensor:
        layout, parts = term.layout, []
        for first in range(0, len(layout.scopes), _TABLES_AT_ONCE):
            tables = range(first, min(first + _TABLES_AT_ONCE, len(layout.scopes)))
            features = np.unique(layout.members[tables])
            steps = np.zeros((len(features), len(tables)))
            places = np.searchsorted(features, layout.members[tables]), np.arange(len(tables))[:, None]
            np.add.at(steps, places, layout.strides[tables])
            offsets = layout.offsets[first : tables.stop + 1]
            cells = self.codes(term.source, tuple(features.tolist())) @ steps + (offsets[:-1] - offsets[0]) * 1.0
            values = clipped(term.values[offsets[0] : offsets[-1], : self.n_classes])
            found = self.op("Gather", values, self.op("Cast", self.op("Transpose", cells), to=_INDEX))
            parts.append(self.op("ReduceSum", found, [0], keepdims=0))
        return _sum(parts)

    def sparse_lookup(self, term: SparseLookup) -> Tensor:
        layout, parts = term.layout, [self.zeros]
        for index in range(len(layout.scopes)):
            scope, (keys, held) = layout.scope(index), term.cells(index)
            key = self.codes(term.source, tuple(scope)) @ layout.strides[index, : len(scope), None].astype(float)
            cell = self.op(
                "LabelEncoder",
                self.op("Cast", self.op("Squeeze", key, [1]), to=TensorProto.INT64),
                domain="ai.onnx.ml",
                keys_tensor=numpy_helper.from_array(np.append(-1, keys - layout.offsets[index])),
                values_tensor=numpy_helper.from_array(np.arange(1 + len(keys))),
                default_tensor=numpy_helper.from_array(np.zeros(1, np.int64)),
            )
            values = np.pad(clipped(term.values[held, : self.n_classes]), [(1, 0), (0, 0)])
            parts.append(self.op("Gather", values, cell))
        return _sum(parts)

    def numeric(self, term: Any) -> Tensor:
        op, source = self.op, term.source
        if self.is_matrix and self.inputs[0].type.tensor_type.elem_type == _DOUBLE and not self.schema.formats:
            x = op("Gather", Tensor(self.graph, "X"), np.array(source.columns), axis=1)
        else:
            x = op("Concat", *(self.as_number(name) for name in source.columns), axis=1)
        is_known = op("Equal", x, x)
        if isinstance(source, Above):
            x = self.number(x > float(source.threshold))
        elif isinstance(source, Logs):
            is_known, x = x > 0.0, op("Log", x)
        low, high = (source.low, source.high) if isinstance(source, Clipped) else (-LARGEST, LARGEST)
        known = self.number(is_known)
        x = op("Min", op("Max", op("Where", is_known, x, 0.0), low), high) * known
        parts = [] if term.constants is None else [known @ term.constants]
        if not isinstance(term, Linear):
            gaps = ((x - centres) * known for centres in term.centres[:, : self.n_classes].T)
            squares = [(gap * gap) @ weights[:, None] for gap, weights in zip(gaps, term.weights.T, strict=True)]
            return _sum([*parts, op("Concat", *squares, axis=1)])
        for amounts, weights in [(x, term.present)] + ([] if term.absent is None else [(known - x, term.absent)]):
            is_infinite = np.isinf(weights)
            parts.append(amounts @ np.where(is_infinite, 0, weights))
            parts += [op("Sign", amounts) @ np.where(is_infinite, clipped(weights), 0)] if is_infinite.any() else []
        return _sum(parts)

    def _column(self, name: Name) -> Tensor:
        if self.is_matrix:
            return self.op("Gather", Tensor(self.graph, "X"), [name], axis=1)
        return self.op("Unsqueeze", Tensor(self.graph, column_label(name, self.schema)), [1])

    def as_number(self, name: Name) -> Tensor:
        column = self.column(name)
        if self.schema.types.get(name) != "string":
            for sentinel in self.schema.format_of(name).sentinels:
                column = self.op("Where", self.op("Equal", column, float(sentinel)), np.nan, column)
            return column
        is_blank = self.encode(column, [""], [1], 0) > 0.0
        return self.number(self.op("Where", is_blank, np.array("NaN", object), column))

    def encode(self, column: Tensor, keys: Sequence[Any], codes: Sequence[int], default: int) -> Tensor:
        listed: dict[str, Any] = {"values_int64s": codes, "default_int64": default}
        if isinstance(keys[0], str):
            listed["keys_strings"] = keys
        else:
            listed["keys_tensor"] = numpy_helper.from_array(np.array(keys, float))
        return self.number(self.op("LabelEncoder", column, domain="ai.onnx.ml", **listed))

    def bin_code(self, x: Tensor, edges: Array) -> Tensor:
        return self.op("ReduceSum", self.number(x > np.append(edges, np.inf)), [1]) + 1.0

    def _projection(self, projection: Projection) -> Tensor:
        op, centres = self.op, np.array(projection.centres)
        x = op("Concat", *map(self.as_number, projection.columns), axis=1)
        is_known = op("Equal", x, x)
        x = op("Max", op("Where", is_known, x, centres), np.array(projection.lows))
        x = op("Min", x, np.array(projection.highs))
        missing = self.number(op("Not", is_known)) @ np.array(projection.shares)[:, None]
        is_complete = missing < projection.max_missing
        return op("Where", is_complete, (x - centres) @ np.array(projection.slopes)[:, None], np.nan)

    def _codes(self, coder: Codes, rows: tuple[int, ...]) -> Tensor:
        return self.op("Concat", *(self.code(coder, row) for row in rows), axis=1)

    def _code(self, coder: Codes, row: int) -> Tensor:
        op, feature, levels = self.op, coder.features[row], coder.levels[row]
        if isinstance(feature, Pooled):
            source, pooled = coder.pooling(feature)
            return op("Gather", pooled * 1.0, op("Cast", self.code(coder, source), to=_INDEX))
        if isinstance(feature, Projected):
            x = self.projection(feature.projection)
            return op("Where", op("Equal", x, x), self.bin_code(x, feature.edges), 0.0)
        missing = (coder.sizes[row] - 1) * feature.codes_missing
        values = [level for level in levels if level is not None] if isinstance(levels, list) else []
        if isinstance(levels, list) and self.schema.types.get(feature.column) == "string":
            name = feature.column
            gaps = dict.fromkeys(sorted(self.schema.format_of(name).gaps), int(missing))
            return self.number(category_codes(self.column(name), values, gaps, is_tidied=self.schema.tidies(name)))
        x = self.as_number(feature.column)
        if isinstance(feature, Calendar):
            code = calendar_code(feature, x, partial(op, "Floor"), partial(op, "Abs"))
        elif isinstance(feature, Bins):
            code = self.bin_code(x, feature.edges)
        else:
            if has_long_integers(values):
                raise ValueError(
                    f"Column {feature.column!r} has categories past 2**53, which ONNX's doubles cannot tell apart. "
                    "Train on that column as strings, or export to SQL."
                )
            codes = codes_by_value(values)
            code = self.encode(x, [np.inf, *codes], [0, *codes.values()], 0)
        return op("Where", op("Equal", x, x), code, float(missing))


def _sum(tensors: Sequence[Tensor]) -> Tensor:
    return reduce(lambda left, right: left + right, tensors)
