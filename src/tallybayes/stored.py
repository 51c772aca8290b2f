"""The immutable records that a model file may hold."""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

T = TypeVar("T")

RECORDS: dict[str, type] = {}


@dataclass_transform(frozen_default=True, eq_default=False)
def stored(cls: type[T]) -> type[T]:
    """Make a frozen dataclass that is saved by name. Its name and fields are part of the file format."""
    RECORDS[cls.__name__] = cls
    return dataclass(frozen=True, eq=False)(cls)
