"""Four class scores in one vector register.

The compiler cannot vectorise a short loop over a class count that it does not know. So scores and
weights pad their class axis to a multiple of `LANES`, and kernels handle that many classes at once.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from tallybayes.base.arrays import Array

LANES = 4
# Spans for `load_span`. A tuple's length is part of its type, so the compiler knows it.
SPANS = {lanes: (0,) * lanes for lanes in range(LANES, 7 * LANES, LANES)}
_CACHE_LINE = 64
_REGISTER, _ORDER = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(32), LANES)


def padded_width(n_classes: int) -> int:
    """Round a number of classes up to a multiple of `LANES`."""
    return n_classes + -n_classes % LANES


def padded_empty(n_rows: int, n_classes: int, allocate: Any = np.empty, dtype: type = np.float64) -> Array:
    """Allocate a matrix (n_rows, padded width), aligned so that no vector spans two cache lines."""
    width = padded_width(n_classes)
    spare = allocate(n_rows * width + _CACHE_LINE // 4, dtype)
    skip = -spare.ctypes.data % _CACHE_LINE // spare.itemsize
    return spare[skip : skip + n_rows * width].reshape(n_rows, width)


def padded_zeros(n_rows: int, n_classes: int) -> Array:
    return padded_empty(n_rows, n_classes, np.zeros)


def pad_classes(values: Array) -> Array:
    """Copy a vector or matrix, padding its last axis with zeros."""
    result = padded_zeros(len(values) if values.ndim == 2 else 1, values.shape[-1])
    result[:, : values.shape[-1]] = values
    return result if values.ndim == 2 else result[0]


class _Lanes(types.Type):
    """The numba type of `count` floats in vector registers."""

    def __init__(self, count: int) -> None:
        super().__init__(f"Lanes{count}")
        self.count = count


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    """The layout of lanes as a row of registers. LLVM splits one long vector badly, unless it is a power of two."""

    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.ArrayType(_REGISTER, lanes.count // LANES))


def emit_address(context: Any, builder: Any, signature: Any, args: Any, of: Any) -> Any:
    """Emit a pointer of type `of` to the flat position args[1] in the array args[0]."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), of.as_pointer())


def _broadcast(builder: Any, scalar: Any) -> Any:
    """Emit a register with a scalar in every lane."""
    first = builder.insert_element(ir.VectorType(scalar.type, LANES)(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _ORDER(None))


def _by_register(operation: Callable[..., Any]) -> Any:
    """Make an emitter that applies `operation` to each register of the arguments. A number fills all lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = context.get_value_type(signature.return_type)(None)
        for place in range(result.type.count):
            registers = [
                builder.extract_value(arg, place) if isinstance(arg.type, ir.ArrayType) else _broadcast(builder, arg)
                for arg in args
            ]
            result = builder.insert_value(result, operation(builder, *registers), place)
        return result

    return emit


def _reduce_lanes(operation: Callable[[Any, Any, Any], Any]) -> Any:
    """Make an emitter that combines the lanes of one register in pairs, until one is left."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = builder.extract_value(args[0], 0)
        for swapped in ([2, 3, 0, 1], [1, 0, 3, 2]):
            lanes = operation(builder, lanes, builder.shuffle_vector(lanes, lanes, _ORDER(swapped)))
        return builder.extract_element(lanes, ir.IntType(32)(0))

    return emit


def _multiply_add(builder: Any, total: Any, left: Any, right: Any) -> Any:
    return builder.fadd(total, builder.fmul(left, right, flags=["contract"]), flags=["contract"])


def _emit_maximum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _emit_load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    registers = context.get_value_type(signature.return_type)
    if signature.args[0].dtype == types.float32:
        narrow = emit_address(context, builder, signature, args, ir.VectorType(ir.FloatType(), LANES))
        return builder.insert_value(registers(None), builder.fpext(builder.load(narrow, align=4), _REGISTER), 0)
    return builder.load(emit_address(context, builder, signature, args, registers), align=8)


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    """Load the lanes at a flat position of a C-ordered array of either precision."""
    return _Lanes(LANES)(array, types.intp), _emit_load


@intrinsic
def load_span(_: Any, array: Any, position: Any, span: Any) -> Any:
    """Load as many lanes as the tuple `span` is long, which the compiler knows."""
    return _Lanes(len(span))(array, types.intp, span), _emit_load


@intrinsic
def store(_: Any, array: Any, position: Any, lanes: Any) -> Any:
    """Write the lanes at a flat position of a C-ordered float64 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], emit_address(context, builder, signature, args, args[2].type), align=8)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start bringing what lies at a flat position into the cache. Any position is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, word = emit_address(context, builder, signature, args, ir.IntType(8)), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        builder.call(function, [address, word(0), word(3), word(1)])  # to read, into all levels, as data

    return types.void(array, types.intp), emit


@intrinsic
def first_lanes(_: Any, lanes: Any, count: Any, other: Any) -> Any:
    """Keep the first `count` lanes of one register, and put the number `other` in the rest."""

    def select(builder: Any, lanes: Any, count: Any, other: Any) -> Any:
        return builder.select(builder.icmp_signed("<", count.type(list(range(LANES))), count), lanes, other)

    return lanes(lanes, types.int64, types.float64), _by_register(select)


@intrinsic
def add_scaled(_: Any, total: Any, x: Any, weights: Any) -> Any:
    """Return total + x * weights, where x is one number."""
    return total(total, types.float64, total), _by_register(_multiply_add)


@intrinsic
def add_squared(_: Any, total: Any, x: Any, centres: Any, weights: Any) -> Any:
    """Return total + (x - centres)² * weights, or total alone where x is NaN."""

    def add(builder: Any, total: Any, x: Any, centres: Any, weights: Any) -> Any:
        gap = builder.fsub(x, centres)
        return _multiply_add(builder, total, _emit_maximum(builder, builder.fmul(gap, gap), _REGISTER(None)), weights)

    return total(total, types.float64, total, total), _by_register(add)


@intrinsic
def add_times(_: Any, total: Any, left: Any, right: Any) -> Any:
    """Return total + left * right, lane by lane."""
    return total(total, total, total), _by_register(_multiply_add)


@intrinsic
def subtract(_: Any, lanes: Any, x: Any) -> Any:
    """Subtract a number from every lane."""
    return lanes(lanes, types.float64), _by_register(ir.IRBuilder.fsub)


@intrinsic
def multiply(_: Any, lanes: Any, x: Any) -> Any:
    """Multiply every lane by a number."""
    return lanes(lanes, types.float64), _by_register(ir.IRBuilder.fmul)


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    """Return the greater of each pair of lanes, or `right` where either is NaN."""
    return left(left, left), _by_register(_emit_maximum)


@intrinsic
def max_lane(_: Any, lanes: Any) -> Any:
    """Return the greatest lane of one register."""
    return types.float64(lanes), _reduce_lanes(_emit_maximum)


@intrinsic
def sum_lanes(_: Any, lanes: Any) -> Any:
    """Return the sum of the lanes of one register."""
    return types.float64(lanes), _reduce_lanes(ir.IRBuilder.fadd)
