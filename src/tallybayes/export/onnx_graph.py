"""Build an ONNX graph with ordinary arithmetic, and find strings' categories in it as Python does.

ONNX can neither trim text nor fold its case. So the cells that miss an exact lookup are matched with RE2 patterns.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partialmethod
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tallybayes.encoding.aliases import alias_key, codes_by_alias, exact_spellings, listed_aliases, other_widths
from tallybayes.tables.cell import BLANKS, NO_BREAK_SPACES


@dataclass(frozen=True)
class Tensor:
    graph: Graph
    name: str

    def _with(self, operator: str, other: Any) -> Tensor:
        return self.graph.op(operator, self, other)

    __add__, __sub__ = partialmethod(_with, "Add"), partialmethod(_with, "Sub")
    __mul__, __truediv__ = partialmethod(_with, "Mul"), partialmethod(_with, "Div")
    __matmul__ = partialmethod(_with, "MatMul")
    __lt__, __gt__ = partialmethod(_with, "Less"), partialmethod(_with, "Greater")


class Graph:
    """Values that are not tensors become constants. Inner names start with `prefix`, which no input does."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def op(self, operator: str, *inputs: Any, output: str | None = None, **attributes: Any) -> Tensor:
        names, output = [self._name_of(value) for value in inputs], output or f"{self.prefix}n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return Tensor(self, output)

    def _name_of(self, value: Any) -> str:
        if isinstance(value, Tensor):
            return value.name
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"{self.prefix}c{len(self.constants)}"))
        return self.constants[-1].name


_UNKNOWN = -1
_PATTERN_CHARACTERS = 5_000  # well within the memory that RE2 allows a pattern


def category_codes(column: Tensor, levels: list[str], gaps: dict[str, int], *, is_tidied: bool) -> Tensor:
    """Code a column from 1 up for the levels, and 0 for an unseen value. `gaps` has each missing marker's code."""
    op, exact = column.graph.op, gaps | exact_spellings(levels, is_tidied=is_tidied)
    keys, values = list(exact), list(exact.values())
    codes = op(
        "LabelEncoder", column, domain="ai.onnx.ml", keys_strings=keys, values_int64s=values, default_int64=_UNKNOWN
    )
    places = op("Transpose", op("NonZero", op("Equal", codes, _UNKNOWN)))
    strays = op("GatherND", column, places)
    found = _matched(strays, listed_aliases(levels, _lowered), _in_any_width, flags="(?i)")
    if is_tidied:  # a padded cell is matched with its case first, since "AB" and "ab" may both be levels
        aliases = codes_by_alias(levels)
        cased = {text: code for text, code in exact.items() if text in gaps or alias_key(text) not in aliases}
        trimmed = _matched(strays, cased, _as_tidied, flags="")
        found = op("Where", trimmed > _UNKNOWN, trimmed, found)
    return op("ScatterND", codes, places, op("Max", found, 0))


def _matched(cells: Tensor, codes: dict[str, int], pattern_of: Callable[[str], str], flags: str) -> Tensor:
    """Give the code of the text that each cell holds between blanks, or `_UNKNOWN`.

    `pattern_of` spells one letter. A pattern says only yes or no, so each tests one bit of a text's place.
    """
    op, padding = cells.graph.op, _any_of(BLANKS) + "*"
    found = op("Expand", _UNKNOWN, op("Shape", cells))
    for group in _groups(codes):
        listed = sorted(set(group.values()))
        places = {code: place for place, code in enumerate(listed, 1)}
        place = op("Expand", 0, op("Shape", cells))
        for bit in (2**power for power in range(len(listed).bit_length())):
            choices = "|".join("".join(map(pattern_of, text)) for text, code in group.items() if places[code] & bit)
            is_set = op("RegexFullMatch", cells, pattern=f"{flags}{padding}(?:{choices}){padding}")
            place += op("Cast", is_set, to=TensorProto.INT64) * bit
        found = op("Max", found, op("Gather", np.array([_UNKNOWN, *listed]), place))
    return found


def _groups(codes: dict[str, int]) -> Iterator[dict[str, int]]:
    group, size = dict[str, int](), 0
    for text, code in codes.items():
        if group and size + len(text) > _PATTERN_CHARACTERS:
            yield group
            group, size = {}, 0
        group[text], size = code, size + len(text)
    if group:
        yield group


def _lowered(text: str) -> str:
    """Lower each letter that has a single small form, as those are the cases that RE2 takes for the same."""
    return "".join(letter.lower() if len(letter.lower()) == 1 else letter for letter in text)


def _in_any_width(letter: str) -> str:
    return _any_of(letter + other_widths(letter))


def _as_tidied(letter: str) -> str:
    return _any_of(" " + NO_BREAK_SPACES if letter == " " else letter)


def _any_of(letters: str) -> str:
    return "[" + "".join(each if each.isalnum() else rf"\x{{{ord(each):x}}}" for each in letters) + "]"
