"""The immutable records that a model file may hold, by their tags."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, dataclass_transform, overload

import numpy as np

RECORDS: dict[str, type] = {}
TAGS: dict[type, str] = {}


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def record[T](cls: type[T]) -> type[T]:
    """Make a frozen dataclass that stored ones can inherit fields from."""
    return dataclass(frozen=True, eq=False)(cls)


@overload
def stored[T](tag: str, /) -> Callable[[type[T]], type[T]]: ...
@overload
def stored[T](cls: type[T], /) -> type[T]: ...
@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def stored(tag: Any, /) -> Any:
    """Make a frozen dataclass that a model file can hold. The tag and the fields' names are part of the format.

    Without a tag, as in `@stored`, the class's name is its tag.
    """
    if isinstance(tag, type):
        return stored(tag.__name__)(tag)

    def register[T](cls: type[T]) -> type[T]:
        if tag in RECORDS and RECORDS[tag].__module__.startswith("tallybayes."):
            raise ValueError(f"The tag {tag!r} belongs to {RECORDS[tag].__name__}. Choose another.")
        RECORDS[tag], TAGS[cls] = cls, tag
        return record(cls)

    return register


def first_difference(left: Any, right: Any, where: str = "the structure") -> str | None:
    """Say where two records first differ, or return None if they are equal. `where` names the pair itself."""
    if left is right:
        return None
    if is_dataclass(left) and type(left) is type(right):
        owner = f" of column {left.column!r}" if hasattr(left, "column") else ""
        suffix, names = f"{owner} in {type(left).__name__}", [each.name for each in fields(left)]
        pairs = [(getattr(left, name), getattr(right, name), f"{name!r}{suffix}") for name in names]
    elif isinstance(left, tuple | list) and type(left) is type(right) and len(left) == len(right):
        pairs = [(a, b, where) for a, b in zip(left, right, strict=True)]
    elif isinstance(left, Mapping) and isinstance(right, Mapping) and left.keys() == right.keys():
        pairs = [(left[key], right[key], where) for key in left]
    elif is_dataclass(left) or is_dataclass(right):
        return f"they differ in {where}"
    else:
        has_array = hasattr(left, "__array__") or hasattr(right, "__array__")
        same = np.array_equal(left, right) if has_array else left == right
        return None if same else f"they differ in {where}"
    return next(filter(None, (first_difference(*pair) for pair in pairs)), None)
