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
from tallybayes.io.margins import TAIL_ROWS, LeftOut, n_footer_rows, subheaders_among, without_repeated_headers
from tallybayes.io.opened import LINE, Opened
from tallybayes.io.records import NO_SEPARATOR, SPACE, Dialect, Splitter
from tallybayes.schema.options import FileOptions
from tallybayes.schema.schema import Look
from tallybayes.tables.sampler import Sampler

BLOCK_BYTES = 2**23
_HEAD_CHARACTERS = 2**18
_TAIL_BYTES = 2**14
_FORMULA = r'^="([^"]*)"$'  # by which an export keeps a spreadsheet from turning text into a number
_LINES_TO_CLOSE_A_QUOTE = 2000


class _Lines:
    """A file's lines, one at a time as text or in blocks of UTF-8. `n_read` counts them."""

    def __init__(self, path: Path, encoding: str, n_skipped: int = 0) -> None:
        with open_bytes(path) as file:
            start = file.read(_HEAD_CHARACTERS)
        self._is_raw = codecs.lookup(encoding).name == "utf-8" and b"\r" not in start[:-1].replace(b"\r\n", b"")
        self._file = open_bytes(path) if self._is_raw else open_text(path, encoding)
        if self._is_raw and start.startswith(codecs.BOM_UTF8):
            self._file.read(len(codecs.BOM_UTF8))
        self._waiting: deque[str] = deque()
        self.n_read, self.has_ended = 0, False
        deque(islice(self, n_skipped), 0)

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
        """Whole lines, which if possible end outside quotes. The caller counts them."""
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
        parts = self._file.read(size), read_line(self._file)
        block = b"".join([start, *(parts if self._is_raw else map(str.encode, parts))])  # in one copy
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
        return block if block.endswith(b"\n") or not block else block + b"\n"


class Delimited(Opened):
    def __init__(
        self, path: Path, suffix: str, encoding: str, options: FileOptions, expected: Collection[str], look: Look | None
    ) -> None:
        self.path, self.encoding, self._skip_footer, self._left_out = (
            path,
            encoding,
            options.skip_footer,
            LeftOut("line"),
        )
        self._unwraps = look is not None
        with open_text(path, encoding) as file:
            lines = [read_line(file) for _ in range((options.skip or 0) + 3)]
            lines += io.StringIO(file.read(_HEAD_CHARACTERS) + read_line(file)).readlines()[: 2 * HEAD_ROWS]
        lines = list(filter(None, lines))
        self.dialect = Dialect.detect(lines, suffix, options, expected)
        self.head = _first_rows(lines, self.dialect)
        if self._unwraps and any('="' in line for line in lines):
            self.head = [(line, [re.sub(_FORMULA, r"\1", cell) for cell in cells]) for line, cells in self.head]
        self.header, found = find_header(self.head, options, expected)
        named = {"\t": "tab", SPACE: "space", NO_SEPARATOR: "none"}.get(
            self.dialect.separator, repr(self.dialect.separator)
        )
        super().__init__(self.batches, ["CSV", encoding, f"separator {named}", *found], self.header.names)
        self.separator = self.dialect.separator
        below = [row for row in self.head if row[0] > self.header.n_lines and self.header.fits(row[1]) and any(row[1])]
        subheaders = [] if "no header" in found or suffix == ".tab" else subheaders_among(below, look, options)
        self._left_out.tell([line for line, _ in subheaders], "more headings")
        self.look = Look(encoding, tuple(tuple(cell.strip() for cell in cells) for _, cells in subheaders))
        last = subheaders[-1][0] if subheaders else self.header.n_lines
        self.n_lines_above = last + sum(cell.count("\n") for line, cells in self.head if line == last for cell in cells)

    @property
    def _splitter(self) -> Splitter:
        return Splitter(self.dialect, self.header.fits)

    def batches(self, numbers: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        yield self.header.frame([])
        with closing(_Lines(self.path, self.encoding, self.n_lines_above)) as lines:
            while block := self._block(lines):
                frame = self._parse_regular(block, lines, numbers) if numbers else None
                numbers = () if frame is None else numbers  # what failed once, as at an NA, will fail again
                yield self._tidied(self._parse(block, lines) if frame is None else frame, block)

    def sample_into(self, sampler: Sampler) -> Iterator[int]:
        """Where lines are sure to be rows, only those of the sample are parsed."""
        sampler.add(self.header.frame([]))
        with closing(_Lines(self.path, self.encoding, self.n_lines_above)) as lines:
            while block := self._block(lines):
                before = sampler.n_rows
                if not self._skim(block, lines, sampler):
                    sampler.add(self._tidied(self._parse(block, lines), block))
                yield sampler.n_rows - before

    def _block(self, lines: _Lines) -> bytes:
        """Give the next lines, without any notes and totals that end the file."""
        block = lines.block(self.dialect.quote)
        if not lines.has_ended:
            return block
        texts = block.rsplit(b"\n", TAIL_ROWS + 1 + (self._skip_footer or 0))[:-1]
        n_tail = min(len(texts), TAIL_ROWS + (self._skip_footer or 0))
        first = lines.n_read + int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))) - n_tail + 1
        tail = [
            (first + place, self.dialect.loosely(text.decode() + "\n"))
            for place, text in enumerate(texts[len(texts) - n_tail :])
        ]
        quote = (self.dialect.quote or '"').encode()
        if self._skip_footer is None and (not texts or texts[-1].count(quote) % 2):  # the end of a cell of many lines
            return block
        if not (n_rows := n_footer_rows(tail, len(self.header.names), self._skip_footer if texts else None)):
            return block
        size = sum(len(text) + 1 for text in texts[-n_rows:])
        if self._skip_footer is None and block[-size:].count(quote) % 2:
            return block
        self._left_out.tell([line for line, cells in tail[-n_rows:] if not is_blank(cells)], "notes or totals")
        return block[:-size]

    def _tidied(self, frame: pl.DataFrame, block: bytes) -> pl.DataFrame:
        if self._unwraps and b'"' in block and b'="' in block:  # one byte is found many times as fast as two
            frame = pl.DataFrame(
                [
                    cells.alias("").str.replace(_FORMULA, "$1").alias(cells.name) if cells.dtype == pl.String else cells
                    for cells in frame
                ]
            )
        titles = [cells for line, cells in self.head if line < self.header.n_lines and any(cells)]
        frame, repeats = without_repeated_headers(frame, self.header, titles)
        self._left_out.tell(repeats, "the header again")
        return frame

    def _skim(self, block: bytes, lines: _Lines, sampler: Sampler) -> bool:
        if self._has_quotes(block):
            return False
        ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
        if (places := sampler.wanted(len(ends))) is None or not len(places):
            return False
        starts, first = np.where(places > 0, ends[places - 1], 0), lines.n_read + 1
        chosen = b"".join([block[start:end] for start, end in zip(starts.tolist(), ends[places].tolist(), strict=True)])
        if (frame := self._parse_regular(chosen, lines, ())) is None or without_repeated_headers(frame, self.header)[
            0
        ].height != len(places):
            lines.n_read = first - 1
            return False
        sampler.add(frame.with_columns(pl.Series(LINE, first + places)), places, len(ends))
        lines.n_read = first - 1 + len(ends)
        return True

    def _has_quotes(self, block: bytes) -> bool:
        return self.dialect.quote is not None and self.dialect.quote.encode() in block

    def _parse(self, block: bytes, lines: _Lines) -> pl.DataFrame:
        if (frame := self._parse_regular(block, lines, ())) is not None:
            return frame
        texts = io.StringIO(block.decode(), newline="\n").readlines()
        lines.n_read += len(texts)
        last = lines.n_read
        lines.put_back(texts)
        return self.header.frame(self._rows(lines, last))

    def _rows(self, lines: _Lines, last: int) -> Iterator[Row]:
        """Those that start on the lines up to `last`."""
        splitter = self._splitter
        while lines.n_read < last:
            text, number = next(lines), lines.n_read
            cells = splitter.whole_line(text)
            if cells is None and not self._lines_are_rows:
                cells, unused = splitter.many_lines(text, lines)
                lines.put_back(unused)
            if (cells := cells or splitter.stray_line(text)) is None:
                if (loose := self.dialect.strictly([text])) is not None or not text.strip():
                    cells = loose or []
                else:
                    raise ValueError(
                        f"a quote that opens on line {number} never closes. Close it, or pass {option('quote', 'none')}"
                    )
            yield number, cells

    @cached_property
    def _lines_are_rows(self) -> bool:
        """Asked only once a quote is left open on a line. It stops at the first line that is no row."""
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
        """By polars, if it is sure to give the rows that splitting line by line would."""
        separator, quote = self.dialect
        if separator == SPACE or block.startswith(codecs.BOM_UTF8):
            return None
        if has_quotes := self._has_quotes(block):
            q, s = re.escape(quote or ""), f"\\x{ord(separator):02x}"
            regular = rf"\A(?:(?:{q}(?:[^{q}]|{q}{q})*{q}|[^{q}{s}\n]*)[{s}\n])*\z"
            if not pl.Series([block.decode()]).str.contains(regular)[0]:
                return None
        schema = {name: pl.Float64 if name in numbers else pl.String for name in self.header.names}
        try:
            frame = pl.read_csv(
                block, has_header=False, separator=separator, quote_char=quote if has_quotes else None, schema=schema
            )
        except pl.exceptions.PolarsError:
            return None

        def quoted(character: str) -> pl.Series:
            texts = (cells.alias("") for cells in frame if cells.dtype == pl.String)
            return sum(
                (cells.str.count_matches(character, literal=True).fill_null(0) for cells in texts),
                pl.zeros(frame.height, pl.Int64, eager=True),
            )

        characters = np.frombuffer(block, np.uint8)
        surplus = np.count_nonzero(characters == ord(separator)) - frame.height * (frame.width - 1)
        if surplus != (quoted(separator).sum() if has_quotes else 0):
            return None
        n_lines = int(np.count_nonzero(characters == ord("\n"))) if has_quotes else frame.height
        starts = pl.int_range(lines.n_read + 1, lines.n_read + 1 + frame.height, eager=True)
        if n_lines != frame.height:
            if self._lines_are_rows:
                return None
            starts += quoted("\n").cum_sum().shift(fill_value=0)
        lines.n_read += n_lines
        return frame.hstack([starts.cast(pl.Int64).alias(LINE)])


def _first_rows(lines: list[str], dialect: Dialect) -> list[Row]:
    """Before the table's width is known, a line with an open quote runs on only if that makes a row in good order."""
    rows: list[Row] = []
    number = 0
    while number < len(lines) and len(rows) < HEAD_ROWS:
        cells = dialect.strictly(lines[number : number + 50]) or dialect.loosely(lines[number])
        rows.append((number + 1, cells))
        number += 1 + sum(cell.count("\n") for cell in cells)
    return rows
