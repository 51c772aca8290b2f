"""CSV, TSV and their relatives."""

import csv
import importlib.util
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import clevercsv
import numpy as np
import polars as pl

from tallybayes.io.decoding import open_text, read_line, read_lines
from tallybayes.io.grid import LINE, Header, Row
from tallybayes.limits import MAX_CELL_CHARACTERS
from tallybayes.options import FileOptions

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # for files of one column
_HEAD = 2**14


def _private_csv() -> Any:
    """A second instance of csv's parser. Its limit on a cell's length is ours to raise; that of the first is not."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_CELL_CHARACTERS)
    return module


_CSV = _private_csv()


class Dialect(NamedTuple):
    separator: str
    quote: str | None
    escape: str | None

    @classmethod
    def detect(cls, head: str, given: str | None) -> "Dialect":
        given = {"tab": "\t", "\\t": "\t"}.get(given or "", given)
        if given is not None and (len(given.encode()) != 1 or given in '"\r\n'):
            raise ValueError(f"--separator takes one ASCII character or 'tab', not {given!r}")
        head = head.replace("\0", "")  # which the sniffer refuses
        found = clevercsv.Sniffer().sniff(head, list(given or _SEPARATORS)) if head.strip() else None
        if found is None:
            return cls(given or ",", '"', None)
        # A quote that the detected dialect has no use for is plain text.
        quote = found.quotechar or (None if '"' in head else '"')
        return cls(given or found.delimiter or _NO_SEPARATOR, quote, "\\" if found.escapechar == "\\" else None)


class Delimited:
    def __init__(self, path: Path, encoding: str, options: FileOptions) -> None:
        self.path, self.encoding = path, encoding
        with open_text(path, encoding) as file:
            self.dialect = Dialect.detect(file.read(_HEAD) + file.readline(_HEAD), options.separator)
            file.seek(0)
            rows = list(islice(_Reader(file, self.dialect).rows(read_lines(file, 16 * _HEAD)), 200))
        self.header = Header.find(rows, options.header)
        separator = self.dialect.separator
        self.notes = ["separator " + {"\t": "tab", _NO_SEPARATOR: "none"}.get(separator, repr(separator))]
        if options.header and (line := rows[self.header.rows_above - 1][0]) > 1:
            self.notes.append(f"header on line {line}")

    def batches(self) -> Iterator[pl.DataFrame]:
        yield self.header.frame([])
        with open_text(self.path, self.encoding) as file:
            reader = _Reader(file, self.dialect)
            for _ in range(self.header.rows_above):
                list(reader.rows(read_line(file)))
            while block := read_lines(file):
                frame = reader.parse_regular(block, self.header.names)
                yield self.header.frame(reader.rows(block)) if frame is None else frame


class _Reader:
    """Parses blocks of whole lines, in order, and counts the lines."""

    def __init__(self, file: TextIO, dialect: Dialect) -> None:
        self.file = file
        self.separator, self.quote, self.escape = dialect
        self.lines_read = 0

    def rows(self, block: str) -> Iterator[Row]:
        """The rows that start in `block`. The last may run on into the rest of the file."""
        done = self.lines_read
        n_lines = block.count("\n") + (not block.endswith("\n"))
        ended = []

        def beyond() -> Iterator[str]:
            yield from iter(lambda: read_line(self.file), "")
            ended.append(True)

        reader = _CSV.reader(
            chain(io.StringIO(block), beyond()),
            delimiter=self.separator,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=True,
        )
        while block and reader.line_num < n_lines:
            line = done + reader.line_num + 1
            try:
                cells = next(reader)
            except _CSV.Error:
                raise ValueError(
                    f"a cell on line {line} passes the limit of {MAX_CELL_CHARACTERS:,} characters"
                ) from None
            if ended:
                raise ValueError(f"a quote that opens on line {line} never closes. Close it, or remove it")
            self.lines_read = done + reader.line_num
            yield line, cells

    def parse_regular(self, block: str, names: list[str]) -> pl.DataFrame | None:
        """Parse with polars, many times faster, if the block is regular enough for it to give the same rows.

        It would fill short rows silently, and it misreads stray quotes.
        """
        block += "" if block.endswith("\n") else "\n"
        has_quotes = self.quote is not None and self.quote in block
        if (self.escape and self.escape in block) or block.startswith("\ufeff"):
            return None
        if has_quotes:
            q, s = re.escape(self.quote or ""), f"\\x{ord(self.separator):02x}"
            if not pl.Series([block]).str.contains(rf"\A(?:(?:{q}(?:[^{q}]|{q}{q})*{q}|[^{q}{s}\n]*)[{s}\n])*\z")[0]:
                return None
        data = block.encode()
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=self.separator,
                quote_char=self.quote,
                schema=dict.fromkeys(names, pl.String),
            )
        except pl.exceptions.PolarsError:
            return None

        def quoted(character: str) -> pl.Series:
            return frame.select(pl.sum_horizontal(pl.all().str.count_matches(character, literal=True))).to_series()

        characters = np.frombuffer(data, np.uint8)
        surplus = np.count_nonzero(characters == ord(self.separator)) - frame.height * (frame.width - 1)
        if surplus != (quoted(self.separator).sum() if has_quotes else 0):
            return None
        n_lines = int(np.count_nonzero(characters == ord("\n")))
        lines = pl.int_range(frame.height, eager=True) + self.lines_read + 1
        if n_lines != frame.height:
            lines += quoted("\n").cum_sum().shift(fill_value=0)
        self.lines_read += n_lines
        return frame.with_columns(lines.cast(pl.Int64).alias(LINE))
