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

WEIGHT_COLUMN = "instance_weight"
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(\{{|\w+)(.*)", re.IGNORECASE)
_VALUE = re.compile(rf"\s*+((?:\d++\s++)?(?:{_QUOTED})|[^,%\t]*+)[ ]*+(,|\t\s*+,?|%.*|$)")
_ROW_WEIGHT = re.compile(r"[,\s]\s*\{\s*([0-9.eE+-]+)\s*\}\s*(?:%.*)?$")
# The fields of a Java date pattern, as strptime spells them.
_FIELDS = {"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j", "EEEE": "%A", "E": "%a"}
_FIELDS |= {"H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "Z": "%z", "X": "%z", "z": "%Z"}
_SPELLING_OF_TYPE = {"{": "text", "string": "text", "date": "iso"}  # "{" opens the values of a nominal attribute
_SPELLING_OF_TYPE |= dict.fromkeys(["numeric", "real", "integer"], "plain")


class Arff(Opened):
    """An open ARFF file, with dense or sparse rows. The weights of its rows, if any, become a last column."""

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
                names.append(_unquote(found[1]) or "")
                formats.append(self._declare(line, found[2].lower(), found[3]))
        else:
            raise ValueError("it has no @data line, which an ARFF file needs")
        weight = WEIGHT_COLUMN if any(_ROW_WEIGHT.search(text) for _, text in lines if "}" in text) else None
        self.header = Header.of([*names, weight] if weight else names, self.data_line)
        super().__init__(self._batches, ["ARFF", encoding], self.header.names, weight=weight)
        self.formats = dict(zip(self.header.names, formats, strict=False))

    def _declare(self, line: int, kind: str, rest: str) -> CellFormat:
        """Record the next attribute's date pattern and its value in a sparse row, and return its format."""
        if kind == "date" and (pattern := _unquote(_split_values(rest)[0])):
            self.date_patterns[len(self.zeros)] = re.sub(r"'([^']*)'|([a-zA-Z])\2*|%", _as_strptime, pattern)
        if kind not in _SPELLING_OF_TYPE:
            raise ValueError(f"line {line} declares a {kind} attribute, which a flat table cannot hold")
        zero = None if kind == "date" else "0"
        self.zeros.append(_unquote(_split_values(rest.rpartition("}")[0])[0]) if kind == "{" else zero)
        return CellFormat(_SPELLING_OF_TYPE[kind])

    def _lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line that is neither blank nor a comment, with its number."""
        return (numbered for numbered in numbered_lines(self.path, self.encoding) if not numbered[1].startswith("%"))

    def _parse_row(self, line: int, text: str) -> Row:
        """Split a line of data into cells, with its dates in ISO 8601 and any weight last."""
        weight = _ROW_WEIGHT.search(text) if self.weight else None
        text = text[: weight.start()].rstrip(", \t") if weight else text
        is_sparse = text.startswith("{")
        cells = self._expand_sparse(line, text) if is_sparse else list(map(_unquote, _split_values(text)))
        for place, pattern in self.date_patterns.items():
            try:
                if place < len(cells) and (cell := cells[place]):
                    cells[place] = datetime.strptime(cell, pattern).isoformat()
            except ValueError:
                raise ValueError(f"line {line} has {cell!r}, which is not a date in the declared pattern") from None
            except re.PatternError:
                raise ValueError("one of its date patterns has a field twice. Mend that pattern") from None
        return line, [*cells, weight[1] if weight else "1"] if self.weight else cells

    def _expand_sparse(self, line: int, text: str) -> list[str | None]:
        """Expand a sparse row, such as {0 yes, 3 1.5}, into all its cells."""
        cells = list(self.zeros)
        for entry in filter(None, _split_values(text[1:].rpartition("}")[0])):
            index, *value = entry.split(maxsplit=1)
            if not (value and index.isdecimal() and int(index) < len(cells)):
                raise ValueError(f"line {line} has {entry!r}, which is not a column's number and its value")
            cells[int(index)] = _unquote(value[0])
        return cells

    def _batches(self) -> Iterator[pl.DataFrame]:
        rows = (self._parse_row(line, text) for line, text in self._lines() if line > self.data_line)
        return map(self.header.frame, in_batches(rows))


def _as_strptime(part: re.Match[str]) -> str:
    """Translate one field or literal of a Java date pattern for `strptime`."""
    if not part[2]:
        return part[0].strip("'").replace("%", "%%")
    if not (field := _FIELDS.get(part[0]) or _FIELDS.get(part[2])):
        raise ValueError(f"its date pattern has the field {part[0]!r}, which is not supported")
    return field


def _split_values(text: str) -> list[str]:
    """Split a line at the commas or tabs outside quotes, up to any comment."""
    values = []
    for match in _VALUE.finditer(text):
        values.append(match[1].strip())
        if not match[2].startswith((",", "\t")) or text.startswith("%", match.end()):
            break
    return values


def _unquote(value: str) -> str | None:
    """Remove a value's quotes and escapes. Return None for a bare question mark, which means missing."""
    if len(value) < 2 or value[0] not in "'\"" or value[-1] != value[0]:
        return None if value == "?" else value
    return re.sub(r"\\(.)", lambda match: {"n": "\n", "r": "\r", "t": "\t"}.get(match[1], match[1]), value[1:-1])


_ROLE = re.compile(r"(?:(?:c|class|m|meta|i|ignore|w|weight|\S+=\S*)(?:\s+|$))*")
_ORANGE_MISSING = ("?", "~", "nan")


def apply_orange_header(file: Delimited) -> Delimited:
    """Apply Orange's lines of types and roles to a .tab file, if it has them, and return the file."""
    names, lines = file.header.names, dict(file.head)
    types, roles = ([cell.strip() for cell in lines.get(line, [])] + [""] * len(names) for line in (2, 3))
    has_types = any(types) and all(_orange_format(word) or word in ("", "t", "time") for word in types)
    if not (file.header.n_lines == 1 and has_types and all(map(_ROLE.fullmatch, roles))):
        return file

    def with_role(*words: str) -> list[str]:
        return [name for name, role in zip(names, roles, strict=False) if set(words) & set(role.split())]

    file.n_lines_above, file.notes = 3, ["Orange", file.encoding]
    file.formats = {name: found for name, found in zip(names, map(_orange_format, types), strict=False) if found}
    file.ignored = with_role("m", "meta", "i", "ignore")
    file.target, file.weight = (next(iter(with_role(*words)), None) for words in (("c", "class"), ("w", "weight")))
    return file


def _orange_format(declared: str) -> CellFormat | None:
    """Return the format of one of Orange's types, or None if the cells must decide."""
    if declared in ("c", "continuous"):
        return CellFormat("plain", _ORANGE_MISSING)
    is_text = " " in declared or declared in ("d", "discrete", "s", "string", "text")  # spaces part a list of values
    return CellFormat("text", _ORANGE_MISSING) if is_text else None
