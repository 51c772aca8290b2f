"""Four class scores in one vector register.

The compiler cannot vectorise a short loop over a class count that it does not know. So scores and
weights pad their class axis to a multiple of `LANES`, and kernels handle that many classes at once.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from tallybayes.kernels.jit import Array

LANES = 4
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_CACHE_LINE = 64


def padded_zeros(n_rows: int, n_classes: int) -> Array:
    """At an address where no vector spans two cache lines."""
    width = n_classes + -n_classes % LANES
    spare = np.zeros(n_rows * width + _CACHE_LINE // 8)
    skip = -spare.__array_interface__["data"][0] % _CACHE_LINE // 8
    return spare[skip : skip + n_rows * width].reshape(n_rows, width)


def padded(values: Array) -> Array:
    """A copy of a vector or matrix, with its last axis padded."""
    result = padded_zeros(len(values) if values.ndim == 2 else 1, values.shape[-1])
    result[:, : values.shape[-1]] = values
    return result if values.ndim == 2 else result[0]


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Any) -> None:
        super().__init__(manager, lanes, _VECTOR)


_lanes = _Lanes()


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


def _spread(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _multiply_add(builder: Any, total: Any, left: Any, right: Any) -> Any:
    return builder.fadd(total, builder.fmul(left, right, flags=["contract"]), flags=["contract"])


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    """The lanes at a flat position of a C-ordered float64 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8)

    return _lanes(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, position: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return types.void(array, types.intp, _lanes), emit


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start bringing what lies at a flat position into the cache. Any position is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, word = _address(context, builder, signature, args), ir.IntType(32)
        address = builder.bitcast(address, ir.IntType(8).as_pointer())
        shape = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        builder.call(function, [address, word(0), word(3), word(1)])  # to read, into all levels, as data

    return types.void(array, types.intp), emit


@intrinsic
def add_scaled(_: Any, total: Any, x: Any, weights: Any) -> Any:
    """total + x * weights"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _multiply_add(builder, args[0], _spread(builder, args[1]), args[2])

    return _lanes(_lanes, types.float64, _lanes), emit


@intrinsic
def add_squared(_: Any, total: Any, x: Any, centres: Any, weights: Any) -> Any:
    """total + (x - centres)² * weights, or total alone where x is NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        gap = builder.fsub(_spread(builder, args[1]), args[2])
        square, zero = builder.fmul(gap, gap), _VECTOR(None)
        square = builder.select(builder.fcmp_ordered(">", square, zero), square, zero)
        return _multiply_add(builder, args[0], square, args[3])

    return _lanes(_lanes, types.float64, _lanes, _lanes), emit


@intrinsic
def times(_: Any, left: Any, right: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda context, builder, signature, args: builder.fmul(*args)
