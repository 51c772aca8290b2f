"""Build an ONNX graph with ordinary arithmetic."""

from dataclasses import dataclass
from functools import partialmethod
from typing import Any

import numpy as np
from onnx import helper, numpy_helper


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
