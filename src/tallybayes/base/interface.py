"""How the library addresses its user. In Python, messages name keywords and long jobs are quiet.

The command line puts an interface of its own in `CURRENT`, which names flags and draws progress bars.
"""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_PACKAGE = f"{Path(__file__).parent.parent}{os.sep}"


class Interface:
    def option(self, keyword: str, value: Any) -> str:
        return f"{keyword}=" + ("" if value is None else repr(value))

    def warn(self, message: str) -> None:
        warnings.warn(message, skip_file_prefixes=(_PACKAGE,))

    def watch[Item](
        self, items: Iterable[Item], title: str, total: int | None, size: Callable[[Item], int]
    ) -> Iterator[Item]:
        return iter(items)

    def end_progress(self) -> None:
        pass


CURRENT = ContextVar("interface", default=Interface())  # noqa: B039 (it has no state)


def option(keyword: str, value: Any = None) -> str:
    """An option as the user would type it, for a message."""
    return CURRENT.get().option(keyword, value)


def warn(message: str) -> None:
    CURRENT.get().warn(message)


def end_progress() -> None:
    """The terminal is needed for results, or for what the user types."""
    CURRENT.get().end_progress()


def watch[Item](
    items: Iterable[Item], title: str, total: int | None, size: Callable[[Item], int] = lambda _: 1
) -> Iterator[Item]:
    """Pass the items of a long job through. Their sizes add up to `total`."""
    return CURRENT.get().watch(items, title, total, size)


def missing_hook(owner: object, hook: str, purpose: str) -> ValueError:
    """Make the error for a class that lacks a method which only some operations need."""
    return ValueError(f"{type(owner).__name__} cannot {purpose}, since it does not define `{hook}`.")


def check_inherits(thing: object, base: type) -> None:
    """Refuse an object that does not inherit from a base class, and name the hooks that it lacks."""
    if base in type(thing).__mro__:  # isinstance is slow on an abstract class, and each update comes here
        return
    lacking = [name for name in dir(base) if name not in dir(thing) and not name.startswith("_")]
    reason = f" It lacks {', '.join(f'`{name}`' for name in lacking)}." if lacking else ""
    raise TypeError(f"{type(thing).__name__} must inherit from {base.__module__}.{base.__name__}.{reason}")


# Controls, line separators, the marks that reorder text, and lone surrogates
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(value: Any, limit: int | None = None) -> str:
    text = str(value)
    if limit is not None and len(text) > limit:
        text = text[: limit - 1] + "…"
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def counted(number: float, noun: str) -> str:
    """Spell a number with its noun, as in "1 row" and "2,000 classes"."""
    return f"{number:,.0f} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


_MODULES = {"plot": ("matplotlib", "jinja2"), "export": ("onnx", "sqlglot"), "dask": ("dask", "distributed")}


def is_installed(extra: str) -> bool:
    return all(map(find_spec, _MODULES[extra]))


def require(extra: str) -> None:
    for module in _MODULES[extra]:
        if find_spec(module) is None:
            raise ImportError(f"This needs {module}. Install it with: pip install 'tallybayes[{extra}]'")
