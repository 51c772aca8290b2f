"""The decorators that compile loops with numba, and the disk cache of what they compile.

Numba's own cache notices a change to a kernel's file, but not to a helper or constant in another, and it trusts
whatever bytes it finds. This one is stamped with the source of all kernels, and compiles again where a file is damaged.
"""

import hashlib
import logging
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.core.serialize import dumps


def kernel_files() -> list[Path]:
    """List the source files that hold compiled code."""
    package = Path(__file__).parent.parent
    return sorted([*package.glob("kernels/*.py"), *package.rglob("*_kernels.py")])


@cache
def _source_digest() -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in kernel_files())).digest()


class _CheckedFiles(IndexDataCacheFile):
    """Cache files whose entries carry their key and a checksum, since wrong machine code would crash."""

    def save(self, key: Any, data: Any) -> None:
        payload = dumps((key, data))
        super().save(key, (hashlib.sha256(payload).digest(), payload))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # damaged bytes can fail to unpickle in any way
            checksum, payload = super().load(key)
            if hashlib.sha256(payload).digest() == checksum:
                stored_key, data = pickle.loads(payload)
                return data if stored_key == key else None  # two processes may have chosen one file name
        return None

    def _load_index(self) -> Any:
        with suppress(Exception):
            return super()._load_index()
        return {}


class KernelCache(FunctionCache):
    """A kernel's disk cache, which goes stale when the source of any kernel changes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), _source_digest()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load compiled code, or return None if the cache has none.

        Numba's own method first imports all that it could compile, which takes longer than a small prediction.
        """
        rtsys.initialize(context)
        compiled = self._load_overload(signature, context)
        if compiled is None:
            logging.getLogger("tallybayes").info("Compiling kernels, which later runs will find in the cache.")
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk only costs the next run its compilation
            super().save_overload(signature, compiled)


def awaits_first_use(kernel: Any) -> bool:
    """Say whether a kernel has a cache, and has been compiled neither there nor in this process."""
    cache = kernel._cache
    return not kernel.overloads and isinstance(cache, KernelCache) and not cache._cache_file._load_index()


if numba.config.DISABLE_JIT:
    raise ImportError("tallybayes has vector kernels that only run compiled. Unset NUMBA_DISABLE_JIT.")


# Numba wraps negative indices around, at a price; an unsigned index skips the test.
unsigned: Any = np.uint64


# Knuth's multiplicative hashing uses 2**64 over the golden ratio.
GOLDEN_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

# Compile on first use, to run without the GIL. With only these fast-math flags, NaN and infinity keep their meaning.
_compile = partial(numba.njit, nogil=True, no_cfunc_wrapper=True, error_model="numpy", fastmath={"contract", "reassoc"})


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and cache its machine code on disk."""
    compiled = _compile(function)
    with suppress(RuntimeError):  # no writable folder: compile again in each process
        compiled._cache = KernelCache(function)
    return compiled


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function for other kernels alone to call, which spares compiling a way in from Python."""
    return _compile(function, no_cpython_wrapper=True)
