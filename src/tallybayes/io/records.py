"""Split the lines of a delimited file into cells, where quotes may be stray."""

import csv
import importlib.util
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from tallybayes.base.interface import option
from tallybayes.base.limits import MAX_CELL_CHARACTERS
from tallybayes.io.header import HEAD_ROWS, name_key
from tallybayes.schema.options import FileOptions
from tallybayes.schema.spellings import read_number

SPACE, NO_SEPARATOR = " ", "\x1f"
_SEPARATORS = "\t;|,"  # in a tie, the one that is least likely to lie inside cells
_WORDS = {"tab": "\t", "\\t": "\t", "space": SPACE, "none": NO_SEPARATOR}
_DECIMAL_COMMA = re.compile(r"-?[0-9.]+,[0-9]+")


def _private_csv() -> Any:
    """Load a second instance of the `csv` parser, whose limit on a cell's length we can raise for ourselves alone."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_CELL_CHARACTERS)
    return module


_CSV = _private_csv()


class Dialect(NamedTuple):
    """The separator and the quote character of a file. A separator of SPACE is any run of spaces and tabs."""

    separator: str
    quote: str | None

    @classmethod
    def detect(cls, lines: list[str], suffix: str, options: FileOptions, expected: Collection[str]) -> Dialect:
        """Choose the separator that gives most of the first lines one number of cells, unless an option names it."""
        quote = _character("quote", '"' if options.quote is None else options.quote)
        quote_or_none = None if quote == NO_SEPARATOR else quote
        if options.separator is not None:
            return cls(_character("separator", options.separator), quote_or_none)
        lines = [line for line in lines[options.skip or 0 :] if line.strip()]
        whole = cls(NO_SEPARATOR, quote_or_none)
        present = [cls(mark, quote_or_none) for mark in _SEPARATORS if any(mark in line for line in lines)]
        scores = {dialect: dialect._agreement(lines) for dialect in present}
        best = max(scores, key=scores.__getitem__, default=whole)
        wanted = {name_key(name) for name in expected}
        for dialect in sorted(present, key=scores.__getitem__, reverse=True) if wanted else ():
            headings = (cells for line in lines[:HEAD_ROWS] if len(cells := dialect.split_loosely(line)) > 1)
            if any(wanted <= set(map(name_key, cells)) for cells in headings) and scores.get(best, 0) <= 0.6:
                return dialect  # the names that are asked for settle it, however long the title
        first, rest = lines[0] if lines else "", [line.strip() for line in lines[1:]]
        is_expected = name_key(first.strip().strip(quote)) in map(name_key, expected)
        if best.separator == "," and "," not in first and (is_expected or all(map(_DECIMAL_COMMA.fullmatch, rest))):
            return whole  # the first line is no title, but the name of the only column
        if scores.get(best, 0) > 0.5 and (best.separator in first or scores[best] > 0.6):
            return best
        if (spaced := cls(SPACE, quote_or_none))._makes_columns(lines, suffix):
            return spaced
        return next((dialect for dialect in present if len(dialect.split_loosely(first)) > 1), whole)

    def _agreement(self, lines: list[str]) -> float:
        """Return the share of rows that have the usual number of cells, if that number is more than one."""
        shares = [0.0]
        for quote in {self.quote, None}:
            rows = list(self._replace(quote=quote).reader(lines))
            # The rows may end in a separator where the header does not.
            for widths in (Counter(map(len, rows)), Counter(len(row) - (row[-1:] == [""]) for row in rows)):
                shares += [count / widths.total() for width, count in widths.items() if width > 1]
        return max(shares)

    def _makes_columns(self, lines: list[str], suffix: str) -> bool:
        """Say whether spaces separate these lines into columns.

        Short phrases may have equal numbers of words too, so it takes a column of numbers or a telling suffix.
        """
        rows = [self.split_loosely(line) for line in lines]
        if len(rows) < 2 or len(rows[0]) < 2 or self._agreement(lines[1:]) < 0.95:
            return False
        columns = zip(*rows[1:], strict=False)
        numeric = (all(read_number(cell)[0] is not None for cell in cells) for cells in columns)
        return suffix in (".data", ".dat") or any(numeric)

    def reader(self, lines: Iterable[str], **options: Any) -> Any:
        """Return a `csv` reader of these lines."""
        if self.separator == SPACE:
            # R, which writes most such files, puts a backslash before a quote.
            lines = (line.replace("\t", SPACE).replace('\\"', '""').strip(" \n") + "\n" for line in lines)
        quoting = csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE
        return _CSV.reader(
            lines, delimiter=self.separator, quotechar=self.quote, quoting=quoting, skipinitialspace=True, **options
        )

    def split_literally(self, line: str) -> list[str]:
        """Split a line at every separator, taking quotes for ordinary characters."""
        return line.split() if self.separator == SPACE else line.removesuffix("\n").split(self.separator)

    def split_loosely(self, line: str) -> list[str]:
        """Split a line, and allow quotes that close early, as in "a" b. If one stays open, split it literally."""
        rows = self.reader([line, "\n"])
        cells = next(rows)
        return cells if rows.line_num == 1 else self.split_literally(line)

    def split_strictly(self, lines: Iterable[str], escape: str | None = None) -> list[str] | None:
        """Return the cells of the first row, or None unless each of its quoted cells closes where it ends."""
        try:
            return next(self.reader(lines, strict=True, escapechar=escape))
        except _CSV.Error:
            return None


def _character(keyword: str, given: str) -> str:
    """Return the character that an option gives or names, such as a tab for "tab"."""
    character = _WORDS.get(given, given)
    if len(character.encode()) != 1 or character in "\r\n" or (keyword == "separator" and character == '"'):
        words = "'none'" if keyword == "quote" else "'tab', 'space' or 'none'"
        raise ValueError(f"{option(keyword)} takes one ASCII character or {words}, not {given!r}")
    return character


class Splitter(NamedTuple):
    """The ways to split one row into cells. `fits` says whether some cells could be a row of the table."""

    dialect: Dialect
    fits: Callable[[list[str]], bool]

    def whole_line(self, line: str) -> list[str] | None:
        """Return the cells of a line, or None if its quotes are not in order."""
        dialect = self.dialect
        if dialect.quote is None or dialect.quote not in line:
            return dialect.split_literally(line)
        return self._first_fitting_row(lambda: [line])

    def stray_line(self, line: str) -> list[str] | None:
        """Return the cells of a line with stray quotes, or None if it cannot be a row by itself."""
        quote = self.dialect.quote or ""
        literal = [_strip_quotes(cell, quote) for cell in self.dialect.split_literally(line)]
        return next(filter(self.fits, (literal, self.dialect.split_loosely(line))), None)

    def many_lines(self, first: str, following: Iterator[str]) -> tuple[list[str] | None, list[str]]:
        """Split a row that has a line end inside quotes.

        Return its cells or None, and the lines that were taken from `following` but not used.
        """
        taken: list[str] = []
        n_used = 0

        def lines() -> Iterator[str]:
            """Yield the lines from `first` on, and keep them for another attempt."""
            nonlocal n_used
            n_used = 0
            for n_used, line in enumerate(chain([first], list(taken), following)):
                if n_used > len(taken):
                    taken.append(line)
                yield line

        cells = self._first_fitting_row(lines)
        return cells, taken[n_used:] if cells else taken

    def _first_fitting_row(self, lines: Callable[[], Iterable[str]]) -> list[str] | None:
        """Return the first row if it fits, with quotes in cells doubled (RFC 4180) or else after a backslash."""
        for escape in (None, "\\"):
            if (cells := self.dialect.split_strictly(lines(), escape)) is not None and self.fits(cells):
                return cells
        return None


def _strip_quotes(cell: str, quote: str) -> str:
    """Remove the quotes around a cell, if those inside it are all doubled."""
    bare = cell.strip()
    is_quoted = len(bare) > 1 and bare[0] == bare[-1] == quote and quote not in bare[1:-1].replace(2 * quote, "")
    return bare[1:-1].replace(2 * quote, quote) if is_quoted else cell
