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

_PACKAGE = f"{Path(__file__).parent.parent}{os.sep}"

type Size[Item] = Callable[[Item], int]  # how far an item advances a job


class Interface:
    """The interface for callers in Python. The functions below say what each method is for."""

    def option(self, keyword: str, value: object) -> str:
        return f"{keyword}=" + ("" if value is None else repr(value))

    def warn(self, message: str) -> None:
        warnings.warn(message, skip_file_prefixes=(_PACKAGE,))

    def watch[Item](self, items: Iterable[Item], title: str, total: int | None, size: Size[Item]) -> Iterator[Item]:
        return iter(items)

    def end_progress(self) -> None:
        pass


CURRENT = ContextVar("interface", default=Interface())  # noqa: B039 (it has no state)


def option(keyword: str, value: object = None) -> str:
    """Spell an option for a message, as the user would type it: as a keyword or as a flag."""
    return CURRENT.get().option(keyword, value)


def warn(message: str) -> None:
    """Warn the user: with a Python warning, or with a line on the terminal."""
    CURRENT.get().warn(message)


def end_progress() -> None:
    """Erase any progress bars, to free the terminal for results or for what the user types."""
    CURRENT.get().end_progress()


def watch[Item](items: Iterable[Item], title: str, total: int | None, size: Size[Item] = lambda _: 1) -> Iterator[Item]:
    """Yield the items of a long job, and show its progress. The items' sizes add up to `total`."""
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


def printable(value: object, limit: int | None = None) -> str:
    """Return a value as text that is safe to print: cut to `limit` characters, and with controls escaped."""
    text = str(value)
    if limit is not None and len(text) > limit:
        text = text[: limit - 1] + "…"
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def spell_count(number: float, noun: str) -> str:
    """Spell a number with its noun, as in "1 row" and "2,000 classes"."""
    return f"{number:,.0f} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


_EXTRAS = {"plot": ("matplotlib", "jinja2"), "export": ("onnx", "sqlglot"), "dask": ("dask", "distributed")}


def is_installed(extra: str) -> bool:
    """Say whether the packages of an extra, such as [plot], are installed."""
    return all(map(find_spec, _EXTRAS[extra]))


def require(extra: str) -> None:
    """Raise an ImportError that says how to install an extra, unless it is installed."""
    for module in _EXTRAS[extra]:
        if find_spec(module) is None:
            raise ImportError(f"This needs {module}. Install it with: pip install 'tallybayes[{extra}]'")
