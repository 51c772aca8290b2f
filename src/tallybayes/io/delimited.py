"""CSV, TSV and their relatives.

polars parses each block of lines that is regular. It would fill short rows silently and misread stray quotes, so the
other blocks are split line by line. Where every line has the header's cells, lines are rows, whatever their quotes.
"""

import codecs
import io
import re
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import closing
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from tallybayes.base.interface import option
from tallybayes.io.decoding import open_bytes, open_text, read_line
from tallybayes.io.grid import Row, is_blank
from tallybayes.io.header import HEAD_ROWS, find_header
from tallybayes.io.margins import TAIL_ROWS, LeftOutLines, drop_repeated_headers, find_subheaders, n_footer_rows
from tallybayes.io.opened import LINE, Opened, OpenRequest
from tallybayes.io.records import NO_SEPARATOR, SPACE, Dialect, Splitter
from tallybayes.schema.schema import FileLook
from tallybayes.tables.sampler import Sampler

BLOCK_BYTES = 2**23
_HEAD_CHARACTERS = 2**18
_TAIL_BYTES = 2**14
_FORMULA = r'^="([^"]*)"$'  # exports write ="007" to keep a spreadsheet from making it a number
_LINES_TO_CLOSE_A_QUOTE = 2000
_SEPARATOR_NAMES = {"\t": "tab", SPACE: "space", NO_SEPARATOR: "none"}


class _Lines:
    """A file's lines, one at a time as text or in blocks of UTF-8. `n_read` counts them."""

    def __init__(self, path: Path, encoding: str, n_skipped: int = 0) -> None:
        with open_bytes(path) as file:
            start = file.read(_HEAD_CHARACTERS)
        # UTF-8 needs no decoding, unless its lines end in bare carriage returns.
        self._is_raw = codecs.lookup(encoding).name == "utf-8" and b"\r" not in start[:-1].replace(b"\r\n", b"")
        self._file = open_bytes(path) if self._is_raw else open_text(path, encoding)
        if self._is_raw and start.startswith(codecs.BOM_UTF8):
            self._file.read(len(codecs.BOM_UTF8))
        self._waiting: deque[str] = deque()
        self.n_read, self.has_ended = 0, False
        deque(islice(self, n_skipped), 0)  # pass over these lines

    def close(self) -> None:
        self._file.close()

    def __iter__(self) -> _Lines:
        return self

    def __next__(self) -> str:
        if not self._waiting:
            self._waiting.extend(io.StringIO(self._fetch(2**14).decode(), newline="\n"))
        if not self._waiting:
            raise StopIteration
        self.n_read += 1
        return self._waiting.popleft()

    def put_back(self, lines: list[str]) -> None:
        self._waiting.extendleft(reversed(lines))
        self.n_read -= len(lines)

    def block(self, quote: str | None) -> bytes:
        """Return the next block of whole lines, which if possible ends outside quotes. The caller updates `n_read`."""
        block = self._fetch(BLOCK_BYTES, start="".join(self._waiting).encode())
        self._waiting.clear()
        if quote and (mark := quote.encode()) in block and block.count(mark) % 2:
            extra: list[bytes] = []
            while len(extra) < _LINES_TO_CLOSE_A_QUOTE and (line := self._fetch(0)):
                extra.append(line)
                if line.count(mark) % 2:
                    break
            block += b"".join(extra)
        ahead, beyond = self._fetch(_TAIL_BYTES), self._fetch(0)
        self.has_ended = not beyond
        if self.has_ended:  # so that the last lines of a file are judged beside the rows before them
            return block + ahead
        self._waiting.extend(io.StringIO((ahead + beyond).decode(), newline="\n"))
        return block

    def _fetch(self, size: int, start: bytes = b"") -> bytes:
        """Return `start` and then about `size` more bytes, up to a line end, as UTF-8 with plain newlines."""
        parts = self._file.read(size), read_line(self._file)
        block = b"".join([start, *(parts if self._is_raw else map(str.encode, parts))])  # in one copy
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
        return block if block.endswith(b"\n") or not block else block + b"\n"


class Delimited(Opened):
    """An open file of delimited text, whose dialect, header and subheaders are detected from its first lines."""

    def __init__(self, path: Path, suffix: str, encoding: str, request: OpenRequest) -> None:
        options, expected, look = request.options, request.expected, request.look
        self.path, self.encoding = path, encoding
        self._skip_footer, self._left_out = options.skip_footer, LeftOutLines("line")
        self._unwraps = look is not None  # older models, which have no look, were trained on ="007" as it stands
        with open_text(path, encoding) as file:
            lines = [read_line(file) for _ in range((options.skip or 0) + 3)]
            lines += io.StringIO(file.read(_HEAD_CHARACTERS) + read_line(file)).readlines()[: 2 * HEAD_ROWS]
        lines = list(filter(None, lines))
        self.dialect = Dialect.detect(lines, suffix, options, expected)
        self.head = _first_rows(lines, self.dialect)
        if self._unwraps and any('="' in line for line in lines):
            self.head = [(line, [re.sub(_FORMULA, r"\1", cell) for cell in cells]) for line, cells in self.head]
        self.header, found = find_header(self.head, options, expected)
        separator = self.dialect.separator
        notes = ["CSV", encoding, f"separator {_SEPARATOR_NAMES.get(separator, repr(separator))}", *found]
        super().__init__(self.batches, notes, self.header.names, separator=separator)
        self._splitter = Splitter(self.dialect, self.header.fits)
        below = [row for row in self.head if row[0] > self.header.n_lines and self.header.fits(row[1]) and any(row[1])]
        subheaders = [] if "no header" in found or suffix == ".tab" else find_subheaders(below, look, options)
        self._left_out.report([line for line, _ in subheaders], "more headings")
        self.look = FileLook(encoding, tuple(tuple(cell.strip() for cell in cells) for _, cells in subheaders))
        last = subheaders[-1][0] if subheaders else self.header.n_lines
        self.n_lines_above = last + sum(cell.count("\n") for line, cells in self.head if line == last for cell in cells)

    def batches(self, numbers: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        yield self.header.frame([])
        with closing(_Lines(self.path, self.encoding, self.n_lines_above)) as lines:
            while block := self._next_block(lines):
                frame = self._parse_regular(block, lines, numbers) if numbers else None
                numbers = () if frame is None else numbers  # what failed once, as at an NA, will fail again
                yield self._tidy(self._parse(block, lines) if frame is None else frame, block)

    def sample_into(self, sampler: Sampler) -> Iterator[int]:
        """Pass the rows to a sampler, and yield how many each block has. Parse only the sampled lines if possible."""
        sampler.add(self.header.frame([]))
        with closing(_Lines(self.path, self.encoding, self.n_lines_above)) as lines:
            while block := self._next_block(lines):
                before = sampler.n_rows
                if not self._sample_block(block, lines, sampler):
                    sampler.add(self._tidy(self._parse(block, lines), block))
                yield sampler.n_rows - before

    def _next_block(self, lines: _Lines) -> bytes:
        """Return the next block of lines, without any notes and totals that end the file."""
        block = lines.block(self.dialect.quote)
        if not lines.has_ended:
            return block
        n_tail = TAIL_ROWS + (self._skip_footer or 0)
        texts = block.rsplit(b"\n", n_tail + 1)[:-1][-n_tail:]
        first = lines.n_read + _count_bytes(block, "\n") - len(texts) + 1
        tail = list(enumerate((self.dialect.split_loosely(text.decode() + "\n") for text in texts), first))
        quote = (self.dialect.quote or '"').encode()
        if self._skip_footer is None and (not texts or texts[-1].count(quote) % 2):  # the end of a cell of many lines
            return block
        if not (n_rows := n_footer_rows(tail, len(self.header.names), self._skip_footer if texts else None)):
            return block
        size = sum(len(text) + 1 for text in texts[-n_rows:])
        if self._skip_footer is None and block[-size:].count(quote) % 2:
            return block
        self._left_out.report([line for line, cells in tail[-n_rows:] if not is_blank(cells)], "notes or totals")
        return block[:-size]

    def _tidy(self, frame: pl.DataFrame, block: bytes) -> pl.DataFrame:
        """Unwrap cells such as ="007" in a parsed block, and drop the rows that repeat the header."""
        if self._unwraps and b'"' in block and b'="' in block:  # one byte is found many times as fast as two
            frame = pl.DataFrame(list(map(_unwrap_formulas, frame)))
        titles = [cells for line, cells in self.head if line < self.header.n_lines and any(cells)]
        frame, repeats = drop_repeated_headers(frame, self.header, titles)
        self._left_out.report(repeats, "the header again")
        return frame

    def _sample_block(self, block: bytes, lines: _Lines, sampler: Sampler) -> bool:
        """Parse only the lines of a block that the sampler wants. Return False if the whole block must be parsed."""
        if self._has_quotes(block):
            return False
        ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
        if (places := sampler.rows_to_parse(len(ends))) is None or not len(places):
            return False
        starts, first = np.where(places > 0, ends[places - 1], 0), lines.n_read + 1
        chosen = b"".join([block[start:end] for start, end in zip(starts.tolist(), ends[places].tolist(), strict=True)])
        frame = self._parse_regular(chosen, lines, ())
        if frame is None or frame.height != len(places) or drop_repeated_headers(frame, self.header)[1]:
            lines.n_read = first - 1
            return False
        sampler.add(frame.with_columns(pl.Series(LINE, first + places)), places, len(ends))
        lines.n_read = first - 1 + len(ends)
        return True

    def _has_quotes(self, block: bytes) -> bool:
        return self.dialect.quote is not None and self.dialect.quote.encode() in block

    def _parse(self, block: bytes, lines: _Lines) -> pl.DataFrame:
        """Parse a block as text cells: with polars if it is regular, and otherwise line by line."""
        if (frame := self._parse_regular(block, lines, ())) is not None:
            return frame
        texts = io.StringIO(block.decode(), newline="\n").readlines()
        lines.n_read += len(texts)
        last = lines.n_read
        lines.put_back(texts)
        return self.header.frame(self._split_rows(lines, last))

    def _split_rows(self, lines: _Lines, last: int) -> Iterator[Row]:
        """Split the rows that start on the lines up to `last`, one at a time."""
        splitter = self._splitter
        while lines.n_read < last:
            text, number = next(lines), lines.n_read
            cells = splitter.whole_line(text)
            if cells is None and not self._lines_are_rows:
                cells, unused = splitter.many_lines(text, lines)
                lines.put_back(unused)
            if (cells := cells or splitter.stray_line(text)) is None:
                cells = self.dialect.split_strictly([text])
            if cells is None and text.strip():
                remedy = f"Close it, or pass {option('quote', 'none')}"
                raise ValueError(f"a quote that opens on line {number} never closes. {remedy}")
            yield number, cells or []

    @cached_property
    def _lines_are_rows(self) -> bool:
        """Whether each line of the file fits the header by itself, so that a quote left open is a stray one.

        This reads up to the first line that does not fit, so it is asked only once a quote is left open.
        """
        splitter, quote = self._splitter, self.dialect.quote or ""
        opening, odd = [], set()
        with closing(_Lines(self.path, self.encoding, self.n_lines_above)) as lines:
            for number, text in enumerate(lines):
                if (cells := splitter.whole_line(text)) is None:
                    cells = splitter.stray_line(text)
                    opening.append(number)
                elif text.count(quote) % 2:
                    odd.add(number)
                if cells is None or not self.header.fits(cells):
                    return False
        # Unless quotes always close on the next line, as around an address of two lines with a comma in the second.
        are_pairs = self.dialect.separator == "," and all(number + 1 in odd for number in opening)
        return len(self.header.names) > 1 and not are_pairs

    def _parse_regular(self, block: bytes, lines: _Lines, numbers: Collection[str]) -> pl.DataFrame | None:
        """Parse a block with polars. Return None unless that surely gives the same rows as splitting each line."""
        separator, quote = self.dialect
        if separator == SPACE or block.startswith(codecs.BOM_UTF8):
            return None
        if has_quotes := self._has_quotes(block):
            # Each cell must be quoted whole, with any quotes inside it doubled, or else have no quotes.
            q, s = re.escape(quote or ""), f"\\x{ord(separator):02x}"
            regular = rf"\A(?:(?:{q}(?:[^{q}]|{q}{q})*{q}|[^{q}{s}\n]*)[{s}\n])*\z"
            if not pl.Series([block.decode()]).str.contains(regular)[0]:
                return None
        schema = {name: pl.Float64 if name in numbers else pl.String for name in self.header.names}
        quote = quote if has_quotes else None
        try:
            frame = pl.read_csv(block, has_header=False, separator=separator, quote_char=quote, schema=schema)
        except pl.exceptions.PolarsError:
            return None
        # polars fills short rows silently, so check that the separators outside quotes are just those of full rows.
        surplus = _count_bytes(block, separator) - frame.height * (frame.width - 1)
        if surplus != (_count_in_rows(frame, separator).sum() if has_quotes else 0):
            return None
        n_lines = _count_bytes(block, "\n") if has_quotes else frame.height
        starts = pl.int_range(lines.n_read + 1, lines.n_read + 1 + frame.height, eager=True)
        if n_lines != frame.height:
            if self._lines_are_rows:
                return None
            starts += _count_in_rows(frame, "\n").cum_sum().shift(fill_value=0)
        lines.n_read += n_lines
        return frame.hstack([starts.cast(pl.Int64).alias(LINE)])


def _count_bytes(block: bytes, character: str) -> int:
    """Count an ASCII character in a block. numpy does so faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def _count_in_rows(frame: pl.DataFrame, character: str) -> pl.Series:
    """Count a character within the text cells of each row."""
    texts = (cells.alias("") for cells in frame if cells.dtype == pl.String)
    counts = (cells.str.count_matches(character, literal=True).fill_null(0) for cells in texts)
    return sum(counts, pl.zeros(frame.height, pl.Int64, eager=True))


def _unwrap_formulas(cells: pl.Series) -> pl.Series:
    """Replace each cell such as ="007" with the text inside its quotes."""
    return cells.alias("").str.replace(_FORMULA, "$1").alias(cells.name) if cells.dtype == pl.String else cells


def _first_rows(lines: list[str], dialect: Dialect) -> list[Row]:
    """Split the first lines into rows, before the table's width is known.

    A line with an open quote runs on to the next only if that makes a row whose quotes are in order.
    """
    rows: list[Row] = []
    number = 0
    while number < len(lines) and len(rows) < HEAD_ROWS:
        cells = dialect.split_strictly(lines[number : number + 50]) or dialect.split_loosely(lines[number])
        rows.append((number + 1, cells))
        number += 1 + sum(cell.count("\n") for cell in cells)
    return rows
