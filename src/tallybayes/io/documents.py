"""Text that is no table: a document on each line, also as lines arrive, and how to tell such text from a table."""

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import polars as pl

from tallybayes.base.interface import option, warn
from tallybayes.base.limits import MAX_CELL_CHARACTERS
from tallybayes.io.decoding import codec_name, open_text, read_line
from tallybayes.io.grid import Header, Row, in_batches
from tallybayes.io.header import USUAL_NAMES, name_key
from tallybayes.io.opened import Opened
from tallybayes.io.records import Dialect
from tallybayes.schema.formats import CellFormat
from tallybayes.schema.options import FileOptions
from tallybayes.schema.schema import Schema

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")
_EVEN_ROWS = 5  # fewer may have as many commas each by chance
_LINES = "a document on each line"


def open_text_rows(rows: Callable[[], Iterable[Row]], notes: list[str], names: list[str]) -> Opened:
    """Open numbered rows whose cells are all text, under these column names."""
    header, formats = Header(names, 0, len(names)), dict.fromkeys(names, CellFormat("text"))
    return Opened(lambda: map(header.frame, in_batches(rows())), notes, names, formats=formats)


def open_lines(path: Path, encoding: str) -> Opened:
    """Open a file with a document on each line. A blank line is a row too, so that answers stay beside their lines."""

    def rows() -> Iterator[Row]:
        with open_text(path, encoding) as file:
            yield from enumerate(([line.removesuffix("\n")] for line in iter(lambda: read_line(file), "")), 1)

    return replace(open_text_rows(rows, [_LINES, encoding], ["text"]), texts=["text"])


def open_arriving_lines(pipe: io.BufferedIOBase, encoding: str) -> Opened:
    """Open a pipe with a document on each line, to be read once.

    Each batch has the whole lines that have arrived, so that none waits for a later one.
    """
    header = Header(["text"], 0, 1)

    def read() -> Iterator[pl.DataFrame]:
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(codec_name(encoding))("replace"), True)
        n_lines, parts, size = 0, [], 0
        yield header.frame([])
        with pipe:
            for block in chain(iter(lambda: pipe.read1(2**20), b""), [b""]):
                parts.append(decoder.decode(block, final=not block))
                if "\ufffd" in parts[-1] or "\0" in parts[-1]:
                    warn(f"Some lines are not {encoding}. Name their encoding with {option('encoding')}.")
                if (size := size + len(parts[-1])) > MAX_CELL_CHARACTERS + 2**20:
                    raise ValueError(f"a line is longer than the limit of {MAX_CELL_CHARACTERS:,} characters")
                if "\n" in parts[-1] or not block:
                    *lines, rest = "".join(parts).split("\n")
                    if rest and not block:  # the last line has no line end
                        lines.append(rest)
                    yield header.frame(enumerate(([line] for line in lines), n_lines + 1))
                    n_lines, parts, size = n_lines + len(lines), [rest], len(rest)

    formats = {"text": CellFormat("text")}
    return Opened(read, [_LINES, encoding], ["text"], formats=formats, texts=["text"], is_arriving=True)


def is_table(lines: Sequence[str], suffix: str, options: FileOptions, schema: Schema) -> bool:
    """Say whether a file for a model of documents is a table, given its first `lines`. Prose has commas too."""
    if suffix in TABLE_SUFFIXES or options.header or {options.separator, options.quote, options.skip} != {None}:
        return True
    names = {name_key(str(name)) for name in (*schema.columns, schema.target) if isinstance(name, str)}
    for separator in "\t;|,":
        rows = [Dialect(separator, '"').split_loosely(line + "\n") for line in lines]
        for place, cells in enumerate(rows[:10] if options.header is None else []):
            keys = set(map(name_key, cells))
            if keys & (names | USUAL_NAMES) if place == 0 else len(keys & names) > 1:
                return True
        # Without a header, rows of one width are a table for a model whose columns have no names either.
        widths = set(map(len, rows))
        is_numbered = not schema.is_named or all(re.fullmatch(r"column_\d+", str(name)) for name in schema.used)
        is_even = len(widths) == 1 and min(widths) > 1 and (separator == "\t" or len(rows) >= _EVEN_ROWS)
        if is_numbered and is_even and min(widths) - len(schema.columns) in (0, 1):
            return True
    return False
