"""Tell which library made an object, without importing any of them, and bring other libraries' frames to polars."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

_FRAMES = ("pandas", "polars", "pyarrow")
_READ_AS_THEY_ARE = (*_FRAMES, "numpy", "scipy", "dask", "dask_expr", "tallybayes")


def library_of(thing: Any) -> str:
    """Return "pandas", "polars" or "pyarrow" if that library made the object, and otherwise ""."""
    return _first_package(thing, _FRAMES)


def _first_package(thing: Any, packages: tuple[str, ...]) -> str:
    """Return the first of these packages that defines an object's class or one of its bases, or "" if none does."""
    cls: Any = type(thing)  # mypy does not take a type for hashable
    return _first_package_of_class(cls, packages)


@lru_cache(256)
def _first_package_of_class(cls: type, packages: tuple[str, ...]) -> str:
    found = (base.__module__.partition(".")[0] for base in cls.__mro__)
    return next((package for package in found if package in packages), "")


def is_lazy(thing: Any) -> bool:
    """Say whether this is a polars LazyFrame."""
    return library_of(thing) == "polars" and hasattr(type(thing), "collect_batches")


def is_query(thing: Any) -> bool:
    """Say whether this is a polars LazyFrame or a DuckDB relation."""
    return is_lazy(thing) or is_duckdb(thing)


def is_duckdb(thing: Any) -> bool:
    return type(thing).__name__ == "DuckDBPyRelation"


def is_dask(thing: Any) -> bool:
    return hasattr(type(thing), "__dask_graph__")


def unwrap_narwhals(thing: Any) -> Any:
    """Return the frame or column inside a narwhals one, and anything else as it is."""
    return thing.to_native() if _first_package(thing, ("narwhals",)) else thing


def to_readable(thing: Any) -> Any:
    """Convert a frame or column of any library to one that the adapters read. Return anything else as it is."""
    if type(thing).__module__ == "builtins":
        return thing
    thing = unwrap_narwhals(thing)
    if _first_package(thing, _READ_AS_THEY_ARE):
        return thing
    if hasattr(type(thing), "__arrow_c_stream__") or hasattr(type(thing), "__arrow_c_array__"):
        import polars as pl

        series = pl.Series(thing)
        return series.struct.unnest() if series.dtype == pl.Struct else series
    if hasattr(thing, "columns"):
        import narwhals

        frame = narwhals.from_native(thing, pass_through=True)
        return thing if frame is thing else frame.lazy().collect().to_polars()
    return thing


def intervals_to_seconds(relation: Any) -> Any:
    """Turn a DuckDB relation's intervals into seconds, since polars cannot import them."""
    if "INTERVAL" not in (types := list(map(str, relation.types))):
        return relation
    names = ('"' + name.replace('"', '""') + '"' for name in relation.columns)
    pairs = zip(names, types, strict=True)
    selected = [f"epoch({name}) AS {name}" if kind == "INTERVAL" else name for name, kind in pairs]
    return relation.project(", ".join(selected))


def unnamed_column(frame: pl.DataFrame, name: str) -> pl.Series:
    """Return a column of a polars frame without its name, since polars would take "*" or "^a$" for a pattern."""
    return frame.get_column(name).alias("")
