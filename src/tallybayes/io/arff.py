"""Weka's ARFF, dense or sparse."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from tallybayes.io.decoding import open_text, read_line
from tallybayes.io.grid import Header, Row, in_batches
from tallybayes.tables.cell import ColumnType

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(.+)", re.IGNORECASE)
_VALUE = re.compile(rf"\s*+((?:\d++\s++)?(?:{_QUOTED})|[^,%]*+)\s*+(,|%.*|$)")


class Arff:
    def __init__(self, path: Path, encoding: str) -> None:
        self.path, self.encoding = path, encoding
        self.types: dict[str, ColumnType] = {}
        self.zeros: list[str] = []  # what a sparse row leaves out
        names = []
        for line, text in self._lines():
            if text.lower().startswith("@data"):
                self.data_line = line
                break
            if match := _ATTRIBUTE.match(text):
                name, kind = _unquoted(match[1]), match[2]
                names.append(name)
                is_listed = kind.startswith("{")
                self.zeros.append(_unquoted(_values(kind[1:].rpartition("}")[0])[0]) if is_listed else "0")
                word = kind.lower().split()[0]
                self.types[name] = "string" if is_listed or word == "string" else "date" if word == "date" else "number"
        else:
            raise ValueError("it has no @data line, which an ARFF file needs")
        self.header = Header.find([(1, names)], has_names=True)

    def _lines(self) -> Iterator[tuple[int, str]]:
        with open_text(self.path, self.encoding) as file:
            for line, text in enumerate(iter(lambda: read_line(file), ""), 1):
                if (text := text.strip()) and not text.startswith("%"):
                    yield line, text

    def _row(self, line: int, text: str) -> Row:
        if not text.startswith("{"):
            return line, [_unquoted(value) for value in _values(text)]
        cells = list(self.zeros)
        for entry in filter(None, _values(text[1:].rpartition("}")[0])):
            index, *value = entry.split(maxsplit=1)
            if not (value and index.isdecimal() and int(index) < len(cells)):
                raise ValueError(f"line {line} has {entry!r}, which is not a column's number and its value")
            cells[int(index)] = _unquoted(value[0])
        return line, cells

    def batches(self) -> Iterator[pl.DataFrame]:
        rows = (self._row(line, text) for line, text in self._lines() if line > self.data_line)
        return map(self.header.frame, in_batches(rows))


def _values(text: str) -> list[str]:
    values = []
    for match in _VALUE.finditer(text):
        values.append(match[1].strip())
        if match[2] != ",":
            break
    return values


def _unquoted(value: str) -> str:
    if len(value) < 2 or value[0] not in "'\"" or value[-1] != value[0]:
        return "" if value == "?" else value
    return re.sub(r"\\(.)", lambda match: {"n": "\n", "r": "\r", "t": "\t"}.get(match[1], match[1]), value[1:-1])
