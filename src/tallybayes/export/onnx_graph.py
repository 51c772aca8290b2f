"""Build an ONNX graph with ordinary arithmetic, and find strings' categories in it as Python does.

ONNX can neither trim text nor fold its case. So the cells that miss an exact lookup are matched with RE2 patterns.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, partialmethod
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from tallybayes.encoding.aliases import alias_key, codes_by_alias, exact_spellings, list_aliases, other_widths
from tallybayes.tables.cell import BLANKS, NO_BREAK_SPACES


@dataclass(frozen=True)
class Tensor:
    """A value in a graph, which adds nodes through Python's arithmetic and comparisons."""

    graph: Graph
    name: str

    def _apply(self, operator: str, other: Any) -> Tensor:
        return self.graph.op(operator, self, other)

    __add__, __sub__ = partialmethod(_apply, "Add"), partialmethod(_apply, "Sub")
    __mul__, __truediv__ = partialmethod(_apply, "Mul"), partialmethod(_apply, "Div")
    __matmul__ = partialmethod(_apply, "MatMul")
    __lt__, __gt__ = partialmethod(_apply, "Less"), partialmethod(_apply, "Greater")


class Graph:
    """The nodes and constants of a graph. Their names start with `prefix`, which no input's name does."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(self, operator: str, *inputs: Any, output: str | None = None, **attributes: Any) -> Tensor:
        """Add a node, and return its output. Inputs that are not tensors become constants."""
        names, output = [self._name_of(value) for value in inputs], output or f"{self.prefix}n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return Tensor(self, output)

    def _name_of(self, value: Any) -> str:
        """Return a tensor's name, or store any other value as a constant and return that one's name."""
        if isinstance(value, Tensor):
            return value.name
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"{self.prefix}c{len(self.constants)}"))
        return self.constants[-1].name


_UNKNOWN = -1
_PATTERN_CHARACTERS = 5_000  # well within the memory that RE2 allows a pattern


def encode_labels(column: Tensor, keys: Sequence[str | float], codes: Sequence[int], default: int) -> Tensor:
    """Look up each cell among the keys, and give its integer code or the default."""
    encode = partial(column.graph.op, "LabelEncoder", domain="ai.onnx.ml", values_int64s=codes, default_int64=default)
    if isinstance(keys[0], str):
        return encode(column, keys_strings=keys)
    return encode(column, keys_tensor=numpy_helper.from_array(np.array(keys, float)))


def category_codes(column: Tensor, levels: list[str], gaps: dict[str, int], *, is_tidied: bool) -> Tensor:
    """Code a column from 1 up for the levels, and 0 for an unseen value. `gaps` has each missing marker's code."""
    op, exact = column.graph.op, gaps | exact_spellings(levels, is_tidied=is_tidied)
    codes = encode_labels(column, list(exact), list(exact.values()), _UNKNOWN)
    places = op("Transpose", op("NonZero", op("Equal", codes, _UNKNOWN)))
    strays = op("GatherND", column, places)
    found = _match_patterns(strays, list_aliases(levels, _lower), _any_width_pattern, flags="(?i)")
    if is_tidied:  # a padded cell is matched with its case first, since "AB" and "ab" may both be levels
        aliases = codes_by_alias(levels)
        cased = {text: code for text, code in exact.items() if text in gaps or alias_key(text) not in aliases}
        trimmed = _match_patterns(strays, cased, _tidied_pattern, flags="")
        found = op("Where", trimmed > _UNKNOWN, trimmed, found)
    return op("ScatterND", codes, places, op("Max", found, 0))


def _match_patterns(cells: Tensor, codes: dict[str, int], pattern_of: Callable[[str], str], flags: str) -> Tensor:
    """Give the code of the text that each cell holds between blanks, or `_UNKNOWN`.

    `pattern_of` spells one letter. A pattern says only yes or no, so each tests one bit of a text's place.
    """
    op, padding = cells.graph.op, _character_class(BLANKS) + "*"
    found = op("Expand", _UNKNOWN, op("Shape", cells))
    for group in _split_for_patterns(codes):
        listed = sorted(set(group.values()))
        places = {code: place for place, code in enumerate(listed, 1)}
        place = op("Expand", 0, op("Shape", cells))
        for bit in (2**power for power in range(len(listed).bit_length())):
            choices = "|".join("".join(map(pattern_of, text)) for text, code in group.items() if places[code] & bit)
            is_set = op("RegexFullMatch", cells, pattern=f"{flags}{padding}(?:{choices}){padding}")
            place += op("Cast", is_set, to=TensorProto.INT64) * bit
        found = op("Max", found, op("Gather", np.array([_UNKNOWN, *listed]), place))
    return found


def _split_for_patterns(codes: dict[str, int]) -> Iterator[dict[str, int]]:
    """Split the texts into groups that are each short enough for one pattern."""
    group, size = dict[str, int](), 0
    for text, code in codes.items():
        if group and size + len(text) > _PATTERN_CHARACTERS:
            yield group
            group, size = {}, 0
        group[text], size = code, size + len(text)
    if group:
        yield group


def _lower(text: str) -> str:
    """Lower each letter that has a single small form, as those are the cases that RE2 takes for the same."""
    return "".join(letter.lower() if len(letter.lower()) == 1 else letter for letter in text)


def _any_width_pattern(letter: str) -> str:
    """Return a pattern for a letter in its full-width and half-width forms."""
    return _character_class(letter + other_widths(letter))


def _tidied_pattern(letter: str) -> str:
    """Return a pattern for a letter, in which a space also matches the no-break spaces."""
    return _character_class(" " + NO_BREAK_SPACES if letter == " " else letter)


def _character_class(letters: str) -> str:
    """Return a pattern that matches any one of these characters."""
    return "[" + "".join(each if each.isalnum() else rf"\x{{{ord(each):x}}}" for each in letters) + "]"
