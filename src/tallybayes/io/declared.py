"""Formats whose header declares each column's type: Weka's ARFF and Orange's .tab."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import polars as pl

from tallybayes.io.decoding import numbered_lines
from tallybayes.io.delimited import Delimited
from tallybayes.io.grid import Header, Row, in_batches
from tallybayes.io.opened import Opened
from tallybayes.schema.formats import CellFormat

WEIGHT = "instance_weight"
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(\{{|\w+)(.*)", re.IGNORECASE)
_VALUE = re.compile(rf"\s*+((?:\d++\s++)?(?:{_QUOTED})|[^,%\t]*+)[ ]*+(,|\t\s*+,?|%.*|$)")
_WEIGHT = re.compile(r"[,\s]\s*\{\s*([0-9.eE+-]+)\s*\}\s*(?:%.*)?$")
_FIELDS = {"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j", "EEEE": "%A", "E": "%a"}
_FIELDS |= {"H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "Z": "%z", "X": "%z", "z": "%Z"}


class Arff(Opened):
    def __init__(self, path: Path, encoding: str) -> None:
        self.path, self.encoding = path, encoding
        self.zeros: list[str | None] = []  # what a sparse row leaves out
        self.date_patterns: dict[int, str] = {}
        names, formats, lines = [], [], self._lines()
        for line, text in lines:
            if text.lower().startswith("@data"):
                self.data_line = line
                break
            if found := _ATTRIBUTE.match(text):
                names.append(_unquoted(found[1]) or "")
                formats.append(self._declare(line, found[2].lower(), found[3]))
        else:
            raise ValueError("it has no @data line, which an ARFF file needs")
        has_weights = any(_WEIGHT.search(text) for _, text in lines if "}" in text)
        self.header = Header.of(names + [WEIGHT] * has_weights, self.data_line)
        super().__init__(self._batches, ["ARFF", encoding], self.header.names, weight=WEIGHT if has_weights else None)
        self.formats = dict(zip(self.header.names, formats, strict=False))

    def _declare(self, line: int, kind: str, rest: str) -> CellFormat:
        if kind == "date" and (pattern := _unquoted(_values(rest)[0])):
            self.date_patterns[len(self.zeros)] = re.sub(r"'([^']*)'|([a-zA-Z])\2*|%", _as_strptime, pattern)
        self.zeros.append(
            _unquoted(_values(rest.rpartition("}")[0])[0]) if kind == "{" else None if kind == "date" else "0"
        )
        spelling = {"{": "text", "string": "text", "date": "iso"} | dict.fromkeys(
            ["numeric", "real", "integer"], "plain"
        )
        if kind not in spelling:
            raise ValueError(f"line {line} declares a {kind} attribute, which a flat table cannot hold")
        return CellFormat(spelling[kind])

    def _lines(self) -> Iterator[tuple[int, str]]:
        return (numbered for numbered in numbered_lines(self.path, self.encoding) if not numbered[1].startswith("%"))

    def _row(self, line: int, text: str) -> Row:
        weight = _WEIGHT.search(text) if self.weight else None
        text = text[: weight.start()].rstrip(", \t") if weight else text
        cells = self._sparse(line, text) if text.startswith("{") else [_unquoted(value) for value in _values(text)]
        for place, pattern in self.date_patterns.items():
            try:
                if place < len(cells) and (cell := cells[place]):
                    cells[place] = datetime.strptime(cell, pattern).isoformat()
            except ValueError:
                raise ValueError(f"line {line} has {cell!r}, which is not a date in the declared pattern") from None
            except re.PatternError:
                raise ValueError("one of its date patterns has a field twice. Mend that pattern") from None
        return line, [*cells, weight[1] if weight else "1"] if self.weight else cells

    def _sparse(self, line: int, text: str) -> list[str | None]:
        cells = list(self.zeros)
        for entry in filter(None, _values(text[1:].rpartition("}")[0])):
            index, *value = entry.split(maxsplit=1)
            if not (value and index.isdecimal() and int(index) < len(cells)):
                raise ValueError(f"line {line} has {entry!r}, which is not a column's number and its value")
            cells[int(index)] = _unquoted(value[0])
        return cells

    def _batches(self) -> Iterator[pl.DataFrame]:
        rows = (self._row(line, text) for line, text in self._lines() if line > self.data_line)
        return map(self.header.frame, in_batches(rows))


def _as_strptime(part: re.Match[str]) -> str:
    """One part of a Java date pattern."""
    if not part[2]:
        return part[0].strip("'").replace("%", "%%")
    if not (field := _FIELDS.get(part[0]) or _FIELDS.get(part[2])):
        raise ValueError(f"its date pattern has the field {part[0]!r}, which is not supported")
    return field


def _values(text: str) -> list[str]:
    values = []
    for match in _VALUE.finditer(text):
        values.append(match[1].strip())
        if not match[2].startswith((",", "\t")) or text.startswith("%", match.end()):
            break
    return values


def _unquoted(value: str) -> str | None:
    """Only a bare question mark is missing."""
    if len(value) < 2 or value[0] not in "'\"" or value[-1] != value[0]:
        return None if value == "?" else value
    return re.sub(r"\\(.)", lambda match: {"n": "\n", "r": "\r", "t": "\t"}.get(match[1], match[1]), value[1:-1])


_ROLE = re.compile(r"(?:(?:c|class|m|meta|i|ignore|w|weight|\S+=\S*)(?:\s+|$))*")
_MISSING = ("?", "~", "nan")


def with_orange_header(file: Delimited) -> Delimited:
    """The same file, which if it has those lines now starts below them."""
    names, lines = file.header.names, dict(file.head)
    types, roles = ([cell.strip() for cell in lines.get(line, [])] + [""] * len(names) for line in (2, 3))
    has_types = any(types) and all(_format(declared) or declared in ("", "t", "time") for declared in types)
    if not (file.header.n_lines == 1 and has_types and all(map(_ROLE.fullmatch, roles))):
        return file

    def playing(*words: str) -> list[str]:
        return [name for name, role in zip(names, roles, strict=False) if set(words) & set(role.split())]

    file.n_lines_above, file.notes = 3, ["Orange", file.encoding]
    file.formats = {name: found for name, declared in zip(names, types, strict=False) if (found := _format(declared))}
    file.ignored = playing("m", "meta", "i", "ignore")
    file.target, file.weight = (next(iter(playing(*words)), None) for words in (("c", "class"), ("w", "weight")))
    return file


def _format(declared: str) -> CellFormat | None:
    if declared in ("c", "continuous"):
        return CellFormat("plain", _MISSING)
    is_listed = " " in declared  # the values of a discrete column
    return CellFormat("text", _MISSING) if is_listed or declared in ("d", "discrete", "s", "string", "text") else None
