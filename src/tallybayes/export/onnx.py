"""A scorer as an ONNX graph."""

from collections.abc import Sequence
from functools import cache, partial, reduce

import numpy as np
from onnx import ModelProto, TensorProto, ValueInfoProto, helper, numpy_helper

from tallybayes.base.arrays import Array
from tallybayes.encoding.codes import Codes, has_long_integers
from tallybayes.encoding.features import Bins, Calendar, Pooled, Projected, Projection
from tallybayes.encoding.numbers import Above, Clipped, Logs
from tallybayes.export.common import CERTAIN, DECISIVE, LARGEST, calendar_code, check_exportable, clamp, tie_breakers
from tallybayes.export.onnx_graph import Graph, Tensor, category_codes, encode_labels
from tallybayes.inspection.evidence import column_label
from tallybayes.models.fitted import Fitted, HoldsModel
from tallybayes.scoring.scorers import Mixture, Sum, Vote
from tallybayes.scoring.sparse_terms import SparseLookup
from tallybayes.scoring.terms import Linear, Lookup, Quadratic, Term
from tallybayes.tables.table import Name
from tallybayes.tallies.counts import codes_by_value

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
    fitted = check_exportable(model)
    leaves = fitted.scorer.leaves()
    n_rows = sum(len(leaf.values) if isinstance(leaf, Lookup) else 3 * len(leaf.columns) for leaf in leaves)
    if (size := 8 * n_rows * fitted.scorer.n_classes) > MAX_BYTES:
        gibibytes = size / 2**30
        raise ValueError(f"The model is too large for ONNX: its tables take {gibibytes:.1f} GiB, and the limit is 2.")
    writer = _OnnxWriter(fitted)
    outputs = writer.outputs()
    graph = helper.make_graph(writer.graph.nodes, "tallybayes", writer.inputs, outputs, writer.graph.constants)
    has_patterns = any(node.op_type == "RegexFullMatch" for node in graph.node)  # which older runtimes lack
    opsets = [helper.make_opsetid("", 20 if has_patterns else 18), helper.make_opsetid("ai.onnx.ml", 4)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9, producer_name="tallybayes")


class _OnnxWriter:
    """Translates a scorer to a graph, in which a term is a tensor of rows by classes, and a column is rows by 1."""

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

    def outputs(self) -> list[ValueInfoProto]:
        """Add the nodes for `label` and `probabilities`, and return the declarations of those outputs."""
        op, scores = self.op, self.scores(self.fitted.scorer)
        best = op("ReduceMax", scores, [1])
        # Where the best score counts as infinite, the classes that tie at it are ranked by their priors.
        tied = op("Where", op("Or", best < 0.0, scores > DECISIVE), tie_breakers(self.fitted), -CERTAIN)
        scores = op("Where", op("Abs", best) < DECISIVE, scores, tied)
        odds = op("Exp", op("Max", scores - op("ReduceMax", scores, [1]), -700.0))
        op("Div", odds, op("ReduceSum", odds, [1]), output="probabilities")
        classes = self.fitted.tallies.classes
        whole = np.uint64 if classes.dtype.kind == "u" and classes[-1] >= 2**63 else np.int64
        dtype = {"i": np.int64, "u": whole, "f": float, "b": bool}.get(classes.dtype.kind)
        labels = classes.astype(str).astype(object) if dtype is None else classes.astype(dtype)
        op("Gather", labels, op("ArgMax", scores, axis=1, keepdims=0), output="label")
        label = helper.make_tensor_value_info("label", helper.np_dtype_to_tensor_dtype(labels.dtype), ["rows"])
        return [label, helper.make_tensor_value_info("probabilities", _DOUBLE, ["rows", self.n_classes])]

    def scores(self, term: Term) -> Tensor:
        """Translate any term to its scores, rows by classes."""
        match term:
            case Sum():
                total = _sum([self.scores(part) for part in term.terms] or [self.zeros])
                return (total if term.scale == 1 else total * float(term.scale)) + clamp(term.intercept)
            case Mixture():
                members = [self.scores(member) for member in term.members]
                peaks = self.op("Max", *members)
                odds = [self.op("Exp", self.op("Max", member - peaks, -700.0)) for member in members]
                mixed = peaks + self.op("Log", _sum(odds))
                return self.op("Where", self.op("ReduceMax", peaks, [1]) < -DECISIVE, self.scores(term.fallback), mixed)
            case Vote():
                winners = (self.op("ArgMax", self.scores(member), axis=1) for member in term.members)
                wins = (self.as_double(self.op("Equal", winner, np.arange(self.n_classes))) for winner in winners)
                return _sum([won * weight for won, weight in zip(wins, term.weights, strict=True)])
            case SparseLookup():
                return self.sparse_lookup_scores(term)
            case Lookup():
                return self.lookup_scores(term)
        assert isinstance(term, Linear | Quadratic)  # `check_exportable` has refused every other kind
        return self.numeric_scores(term)

    def as_double(self, tensor: Tensor) -> Tensor:
        return self.op("Cast", tensor, to=_DOUBLE)

    def lookup_scores(self, term: Lookup) -> Tensor:
        """Add up the values at each row's cell in each table, a few tables at a time."""
        layout, parts = term.layout, []
        for first in range(0, len(layout.scopes), _TABLES_AT_ONCE):
            tables = range(first, min(first + _TABLES_AT_ONCE, len(layout.scopes)))
            features = np.unique(layout.members[tables])
            # One matrix product turns the features' codes into the row's cell in each of these tables.
            steps = np.zeros((len(features), len(tables)))
            places = np.searchsorted(features, layout.members[tables]), np.arange(len(tables))[:, None]
            np.add.at(steps, places, layout.strides[tables])
            offsets = layout.offsets[first : tables.stop + 1]
            cells = self.codes(term.source, tuple(features.tolist())) @ steps + (offsets[:-1] - offsets[0]) * 1.0
            values = clamp(term.values[offsets[0] : offsets[-1], : self.n_classes])
            found = self.op("Gather", values, self.op("Cast", self.op("Transpose", cells), to=_INDEX))
            parts.append(self.op("ReduceSum", found, [0], keepdims=0))
        return _sum(parts)

    def sparse_lookup_scores(self, term: SparseLookup) -> Tensor:
        """Add up the values at each row's cell in each table. A cell that is not held finds a row of zeros."""
        layout, parts = term.layout, [self.zeros]
        for index in range(len(layout.scopes)):
            scope, (keys, held) = layout.scope(index), term.cells(index)
            key = self.codes(term.source, tuple(scope)) @ layout.strides[index, : len(scope), None].astype(float)
            cell = self.op(
                "LabelEncoder",
                self.op("Cast", self.op("Squeeze", key, [1]), to=_INDEX),
                domain="ai.onnx.ml",
                keys_tensor=numpy_helper.from_array(np.append(-1, keys - layout.offsets[index])),
                values_tensor=numpy_helper.from_array(np.arange(1 + len(keys))),
                default_tensor=numpy_helper.from_array(np.zeros(1, np.int64)),
            )
            values = np.pad(clamp(term.values[held, : self.n_classes]), [(1, 0), (0, 0)])
            parts.append(self.op("Gather", values, cell))
        return _sum(parts)

    def numeric_scores(self, term: Linear | Quadratic) -> Tensor:
        """Read and transform a term's columns, and weigh them. A missing cell adds 0."""
        op, source = self.op, term.source
        if self.is_matrix and self.inputs[0].type.tensor_type.elem_type == _DOUBLE and not self.schema.formats:
            x = op("Gather", Tensor(self.graph, "X"), np.array(source.columns), axis=1)
        else:
            x = op("Concat", *(self.read_number(name) for name in source.columns), axis=1)
        is_known = op("Equal", x, x)
        if isinstance(source, Above):
            x = self.as_double(x > float(source.threshold))
        elif isinstance(source, Logs):
            is_known, x = x > 0.0, op("Log", x)
        low, high = (source.low, source.high) if isinstance(source, Clipped) else (-LARGEST, LARGEST)
        known = self.as_double(is_known)
        x = op("Min", op("Max", op("Where", is_known, x, 0.0), low), high) * known
        parts = [] if term.constants is None else [known @ term.constants]
        if not isinstance(term, Linear):
            gaps = ((x - centres) * known for centres in term.centres[:, : self.n_classes].T)
            squares = [(gap * gap) @ weights[:, None] for gap, weights in zip(gaps, term.weights.T, strict=True)]
            return _sum([*parts, op("Concat", *squares, axis=1)])
        for amounts, weights in [(x, term.present)] + ([] if term.absent is None else [(known - x, term.absent)]):
            is_infinite = np.isinf(weights)
            parts.append(amounts @ np.where(is_infinite, 0, weights))
            if is_infinite.any():  # by the sign alone, so that the product does not overflow
                parts.append(op("Sign", amounts) @ np.where(is_infinite, clamp(weights), 0))
        return _sum(parts)

    def _column(self, name: Name) -> Tensor:
        """Return one column as it comes in, of doubles or strings."""
        if self.is_matrix:
            return self.op("Gather", Tensor(self.graph, "X"), [name], axis=1)
        return self.op("Unsqueeze", Tensor(self.graph, column_label(name, self.schema)), [1])

    def read_number(self, name: Name) -> Tensor:
        """Read a column as doubles, with NaN for a blank string or a number that marks a missing cell."""
        column = self.column(name)
        if self.schema.types.get(name) != "string":
            for sentinel in self.schema.format_of(name).sentinels:
                column = self.op("Where", self.op("Equal", column, float(sentinel)), np.nan, column)
            return column
        is_blank = self.as_double(encode_labels(column, [""], [1], 0)) > 0.0
        return self.as_double(self.op("Where", is_blank, np.array("NaN", object), column))

    def bin_code(self, x: Tensor, edges: Array) -> Tensor:
        """Return the code of each value's bin: 1 + the number of edges below it."""
        return self.op("ReduceSum", self.as_double(x > np.append(edges, np.inf)), [1]) + 1.0

    def _projection(self, projection: Projection) -> Tensor:
        """Compute a projection, which is NaN if too large a share of its columns is missing."""
        op, centres = self.op, np.array(projection.centres)
        x = op("Concat", *map(self.read_number, projection.columns), axis=1)
        is_known = op("Equal", x, x)
        x = op("Max", op("Where", is_known, x, centres), np.array(projection.lows))
        x = op("Min", x, np.array(projection.highs))
        missing = self.as_double(op("Not", is_known)) @ np.array(projection.shares)[:, None]
        is_complete = missing < projection.max_missing
        return op("Where", is_complete, (x - centres) @ np.array(projection.slopes)[:, None], np.nan)

    def _codes(self, coder: Codes, indices: tuple[int, ...]) -> Tensor:
        """Return the codes of the coder's features at these indices, rows by features."""
        return self.op("Concat", *(self.code(coder, index) for index in indices), axis=1)

    def _code(self, coder: Codes, index: int) -> Tensor:
        """Compute the code of the coder's feature at this index, as a double."""
        op, feature, levels = self.op, coder.features[index], coder.levels[index]
        if isinstance(feature, Pooled):
            source, pooled = coder.pooled_codes(feature)
            return op("Gather", pooled * 1.0, op("Cast", self.code(coder, source), to=_INDEX))
        if isinstance(feature, Projected):
            x = self.projection(feature.projection)
            return op("Where", op("Equal", x, x), self.bin_code(x, feature.edges), 0.0)
        missing = coder.sizes[index] - 1 if feature.codes_missing else 0
        values = [level for level in levels if level is not None] if isinstance(levels, list) else []
        if isinstance(levels, list) and self.schema.types.get(feature.column) == "string":
            name = feature.column
            gaps = dict.fromkeys(sorted(self.schema.format_of(name).gaps), missing)
            return self.as_double(category_codes(self.column(name), values, gaps, is_tidied=self.schema.tidies(name)))
        x = self.read_number(feature.column)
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
            # Infinity keeps the list of keys from being empty.
            code = self.as_double(encode_labels(x, [np.inf, *codes], [0, *codes.values()], 0))
        return op("Where", op("Equal", x, x), code, float(missing))


def _sum(tensors: Sequence[Tensor]) -> Tensor:
    return reduce(lambda left, right: left + right, tensors)
