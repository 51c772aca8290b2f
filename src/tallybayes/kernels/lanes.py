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

from tallybayes.arrays import Array

LANES = 4
# Spans for `load_span`. A tuple's length is part of its type, so the compiler knows it.
ONE_REGISTER = (0,) * LANES
TWO_REGISTERS = (0,) * (2 * LANES)
_CACHE_LINE = 64


def padded_width(n_classes: int) -> int:
    return n_classes + -n_classes % LANES


def padded_empty(n_rows: int, n_classes: int, allocate: Callable[[int], Array] = np.empty) -> Array:
    """Shape (n_rows, padded width), aligned so that no vector spans two cache lines."""
    width = padded_width(n_classes)
    spare = allocate(n_rows * width + _CACHE_LINE // 8)
    skip = -spare.ctypes.data % _CACHE_LINE // 8
    return spare[skip : skip + n_rows * width].reshape(n_rows, width)


def padded_zeros(n_rows: int, n_classes: int) -> Array:
    return padded_empty(n_rows, n_classes, np.zeros)


def padded(values: Array) -> Array:
    """A copy of a vector or matrix, with its last axis padded."""
    result = padded_zeros(len(values) if values.ndim == 2 else 1, values.shape[-1])
    result[:, : values.shape[-1]] = values
    return result if values.ndim == 2 else result[0]


class _Lanes(types.Type):
    def __init__(self, count: int) -> None:
        super().__init__(f"Lanes{count}")
        self.count = count


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(ir.DoubleType(), lanes.count))


def _address(context: Any, builder: Any, signature: Any, args: Any, of: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), of.as_pointer())


def _broadcast(builder: Any, scalar: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def _multiply_add(builder: Any, total: Any, left: Any, right: Any) -> Any:
    return builder.fadd(total, builder.fmul(left, right, flags=["contract"]), flags=["contract"])


def _emit_load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector = context.get_value_type(signature.return_type)
    return builder.load(_address(context, builder, signature, args, vector), align=8)


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    """The lanes at a flat position of a C-ordered float64 array."""
    return _Lanes(LANES)(array, types.intp), _emit_load


@intrinsic
def load_span(_: Any, array: Any, position: Any, span: Any) -> Any:
    """As many lanes as the tuple `span` is long, which the compiler knows."""
    return _Lanes(len(span))(array, types.intp, span), _emit_load


@intrinsic
def store(_: Any, array: Any, position: Any, lanes: Any) -> Any:
    """Write the lanes at a flat position of a C-ordered float64 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=8)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start bringing what lies at a flat position into the cache. Any position is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, word = _address(context, builder, signature, args, ir.IntType(8)), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        builder.call(function, [address, word(0), word(3), word(1)])  # to read, into all levels, as data

    return types.void(array, types.intp), emit


@intrinsic
def add_scaled(_: Any, total: Any, x: Any, weights: Any) -> Any:
    """total + x * weights"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _multiply_add(builder, args[0], _broadcast(builder, args[1], args[0].type), args[2])

    return total(total, types.float64, total), emit


@intrinsic
def add_squared(_: Any, total: Any, x: Any, centres: Any, weights: Any) -> Any:
    """total + (x - centres)² * weights, or total alone where x is NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        gap = builder.fsub(_broadcast(builder, args[1], args[0].type), args[2])
        square, zero = builder.fmul(gap, gap), gap.type(None)
        square = builder.select(builder.fcmp_ordered(">", square, zero), square, zero)
        return _multiply_add(builder, args[0], square, args[3])

    return total(total, types.float64, total, total), emit


@intrinsic
def add_times(_: Any, total: Any, left: Any, right: Any) -> Any:
    """total + left * right"""
    return total(total, total, total), lambda context, builder, signature, args: _multiply_add(builder, *args)


@intrinsic
def times(_: Any, left: Any, right: Any) -> Any:
    """left * right"""
    return left(left, left), lambda context, builder, signature, args: builder.fmul(*args)


@intrinsic
def larger(_: Any, left: Any, right: Any) -> Any:
    """The greater of each pair of lanes, or `right` where either is NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return left(left, left), emit
