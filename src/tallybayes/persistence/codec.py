"""Convert stored records to plain JSON, with their arrays set aside, and back. An estimator is stored as a recipe."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.stored import RECORDS, TAGS, stored


class ModelFileError(ValueError):
    """The file is not a whole model that this release can read."""


type Tokenize = Callable[[str], Iterable[str]]  # a user's own tokenizer

JSON_TYPES = {str, int, float, bool, type(None)}


def to_plain(value: Any, arrays: list[Array]) -> Any:
    """Convert a value to JSON data, and append its arrays to `arrays`.

    Each object in the data has one key, which says what it is.
    """
    if type(value) in JSON_TYPES:
        return value
    if isinstance(value, str):
        return str.__str__(value)  # the bare text, whatever a subclass prints
    if isinstance(value, np.generic):
        return to_plain(value.item(), arrays)
    if isinstance(value, range):
        return {"range": [value.start, value.stop, value.step]}
    if isinstance(value, list | tuple):
        items = list(value) if set(map(type, value)) <= JSON_TYPES else [to_plain(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, Mapping):
        return {"dict": [[to_plain(key, arrays), to_plain(item, arrays)] for key, item in value.items()]}
    if type(value) in TAGS:
        content = {field.name: to_plain(getattr(value, field.name), arrays) for field in fields(value)}
        return {TAGS[type(value)]: content}
    if callable(value):
        return {"function": function_name(value)}
    if not hasattr(value, "__array__"):
        raise ValueError(f"A model file cannot hold {value!r}.")
    array = np.asarray(value)
    if array.dtype == object:
        return to_plain(array.tolist(), arrays)
    arrays.append(array)
    return {"array": len(arrays) - 1}


def from_plain(value: Any, arrays: list[Array], find_function: Callable[[str], Tokenize]) -> Any:
    """Rebuild a value from the result of `to_plain`. A file holds no code, so `find_function` supplies it by name."""
    if isinstance(value, list):
        is_plain = set(map(type, value)) <= JSON_TYPES
        return value if is_plain else [from_plain(item, arrays, find_function) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    match tag:
        case "range":
            return range(*content)
        case "tuple":
            return tuple(from_plain(content, arrays, find_function))
        case "dict":
            return dict(from_plain(content, arrays, find_function))
        case "function":
            return find_function(content)
        case "array":
            return arrays[content]
    if tag not in RECORDS:
        raise ModelFileError(
            f"holds a record {tag!r} that this release does not know. Upgrade tallybayes or, if the model has a "
            "likelihood of your own, import the module that defines it."
        )
    if unknown := content.keys() - {field.name for field in fields(RECORDS[tag])}:
        raise ModelFileError(f"holds a field {tag}.{min(unknown)} that this release does not know. Upgrade tallybayes.")
    return RECORDS[tag](**{name: from_plain(item, arrays, find_function) for name, item in content.items()})


def function_name(function: object) -> str:
    """Return the qualified name of a function, or of the class of a callable object."""
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{getattr(named, '__module__', 'builtins')}.{named.__qualname__}"


@stored("recipe")
class Recipe:
    """An estimator's public name and its parameters. A parameter that is an estimator is a recipe too.

    With `is_applied`, the fitted model's settings are those of these parameters, so an update need not build it.
    """

    estimator: str
    parameters: dict[str, Any]
    is_applied: bool = False

    def tokenizer(self) -> Tokenize | None:
        """Return the user's own tokenizer, if this estimator or its base model has one."""
        base = self.parameters.get("estimator")
        return base.tokenizer() if isinstance(base, Recipe) else self.parameters.get("tokenizer")
