"""Tell which library made an object, without importing any of them."""

from typing import Any


def library_of(thing: Any) -> str:
    """The frame library, if any."""
    for cls in type(thing).__mro__:
        if (package := cls.__module__.partition(".")[0]) in ("pandas", "polars", "pyarrow"):
            return package
    return ""


def is_lazy(thing: Any) -> bool:
    return type(thing).__name__ == "LazyFrame"


def is_stream(thing: Any) -> bool:
    return type(thing).__module__ == "tallybayes.tables.streams"


def is_dask(thing: Any) -> bool:
    return hasattr(type(thing), "__dask_graph__")
