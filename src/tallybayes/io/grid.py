"""Turn rows of cells under a header, as in a CSV file or a worksheet, into polars frames."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import time, timedelta
from typing import Any, NamedTuple

import polars as pl

from tallybayes.base.interface import option
from tallybayes.base.limits import MAX_FILE_COLUMNS
from tallybayes.io.opened import LINE
from tallybayes.schema.spellings import is_ambiguous, read_number
from tallybayes.tables.cell import to_number, to_text

Row = tuple[int, list[Any]]  # a line number and its cells: a plain tuple, since one is made for every row


class Header(NamedTuple):
    """The column names, how many lines lie above the data, and how many cells a row must have."""

    names: list[str]
    n_lines: int
    n_required: int

    @classmethod
    def of(cls, cells: Sequence[str], line: int) -> Header:
        """Make a header from the cells on a line. A blank cell is named by its place, such as column_3."""
        check_width(len(cells))
        names = [cell.strip() or f"column_{number}" for number, cell in enumerate(cells, 1)]
        if names and (repeated := Counter(names).most_common(1)[0])[1] > 1:
            raise ValueError(
                f"the header on line {line} has {repeated[0]!r} more than once. "
                f"Rename one, or pass {option('header', False)} if that line is data"
            )
        named = [number for number, cell in enumerate(cells, 1) if cell.strip()]
        return cls(names, line, named[-1] if named else len(names))

    def fits(self, cells: Sequence[object]) -> bool:
        """Say whether cells could be a row of the table. Only empty ones may be surplus, and unnamed ones absent."""
        width = len(self.names)
        return len(cells) == width or (is_blank(cells[width:]) and (len(cells) >= self.n_required or is_blank(cells)))

    def frame(self, rows: Iterable[Row], *, has_types: bool = False) -> pl.DataFrame:
        """Return rows as a frame with the column LINE, and refuse a row that does not fit.

        The cells are strings, unless `has_types` says to keep columns of numbers as numbers.
        """
        width, lines, fitted = len(self.names), [], []
        for line, cells in rows:
            if len(cells) != width:
                if len(cells) <= 1 < width and is_blank(cells):
                    continue
                if not self.fits(cells):
                    raise self._width_error(line, len(cells))
                cells = (cells + [""] * width)[:width]
            lines.append(line)
            fitted.append(cells)
        columns = zip(self.names, zip(*fitted, strict=True) if fitted else [()] * width, strict=True)
        series = [typed_column(*column) if has_types else pl.Series(*column, pl.String) for column in columns]
        return pl.DataFrame([*series, pl.Series(LINE, lines, pl.Int64)])

    def _width_error(self, line: int, n_cells: int) -> ValueError:
        width = len(self.names)
        cells, columns = "cell" if n_cells == 1 else "cells", "column" if width == 1 else "columns"
        short = f"accept short rows with {option('short_rows', True)}, " if n_cells < width else ""
        return ValueError(
            f"line {line} has {n_cells} {cells}, but the table has {width} {columns}. "
            f"Mend that line, {short}name the separator with {option('separator')}, or leave out a title or notes with "
            f"{option('skip')} or {option('skip_footer')}"
        )


def is_blank(cells: Iterable[object]) -> bool:
    return all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in cells)


def typed_column(name: str, cells: Sequence[Any]) -> pl.Series:
    """Return Python values as a column of numbers if all are numbers, and otherwise of text."""
    values = [None if cell == "" else cell for cell in cells]
    if timedelta in map(type, values):  # a workbook gives a duration of under a day as a time of day
        values = [to_number(value) if isinstance(value, timedelta | time) else value for value in values]
    types = set(map(type, values)) - {type(None)}
    if types and types <= {int, float}:
        if all(value is None or (value % 1 == 0 and abs(value) < 2**63) for value in values):
            return pl.Series(name, [None if value is None else int(value) for value in values], pl.Int64)
        if all(type(value) is not int or abs(value) < 2**53 for value in values):
            return pl.Series(name, values, pl.Float64, strict=False)
    return pl.Series(name, values if types <= {str} else list(map(_as_text, values)), pl.String)


def _as_text(value: object) -> str | None:
    """Spell a cell as text. A float such as 1.234 gets a last zero, so that it cannot be read as 1234."""
    text = to_text(value)
    return f"{text}0" if isinstance(value, float) and text and is_ambiguous(read_number(text)) else text


def check_width(n_columns: int) -> None:
    if n_columns > MAX_FILE_COLUMNS:
        raise ValueError(f"it has {n_columns:,} columns, and the limit is {MAX_FILE_COLUMNS:,}")


def in_batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Yield the rows in lists of about 32 MB. The last list may be empty, so there is always one."""
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += sum(len(cell) for cell in row[1] if isinstance(cell, str)) + 64 * len(row[1])
        if size > 2**25:
            yield batch
            batch, size = [], 0
    yield batch
