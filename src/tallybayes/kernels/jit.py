"""The decorators that compile loops with numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np

from tallybayes.kernels.cache import KernelCache

if numba.config.DISABLE_JIT:
    raise ImportError("tallybayes has vector kernels that only run compiled. Unset NUMBA_DISABLE_JIT.")


# Numba wraps negative indices around, at a price; an unsigned index skips the test.
unsigned: Any = np.uint64


def _compiler(**options: bool) -> Any:
    """On first use, without the GIL. NaN and infinity keep their meaning."""
    return numba.njit(
        nogil=True, no_cfunc_wrapper=True, error_model="numpy", fastmath={"contract", "reassoc"}, **options
    )


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and cache its machine code on disk."""
    compiled = _compiler()(function)
    with suppress(RuntimeError):  # no writable folder: compile again in each process
        compiled._cache = KernelCache(function)
    return compiled


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function for other kernels alone to call, which spares compiling a way in from Python."""
    return _compiler(no_cpython_wrapper=True)(function)
