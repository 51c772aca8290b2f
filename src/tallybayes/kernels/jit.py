"""The decorators that compile loops."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np
import numpy.typing as npt
from numba.core import event

Array: TypeAlias = npt.NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Numba wraps negative indices around, at a price; an unsigned index skips the test.
unsigned: Any = np.uint64


class _Announcer(event.Listener):
    """Numba reports a real compilation, and not a load from its cache."""

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].__module__.startswith("tallybayes."):
            logging.getLogger("tallybayes").info("Compiling kernels, which later runs will find in the cache.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def _compiler(**options: bool) -> Any:
    """On first use, without the GIL. NaN and infinity keep their meaning."""
    return numba.njit(
        nogil=True, no_cfunc_wrapper=True, error_model="numpy", fastmath={"contract", "reassoc"}, **options
    )


def kernel(function: Function) -> Function:
    compiled = _compiler()(function)
    with suppress(RuntimeError):  # no writable folder: compile again in each process
        compiled.enable_caching()
    return compiled


def helper(function: Function) -> Function:
    """For other kernels alone to call, which spares compiling a way in from Python."""
    return _compiler(no_cpython_wrapper=True)(function)
