"""Rows of text cells, as in a CSV file or a worksheet, to frames of strings."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import polars as pl

from tallybayes.limits import MAX_FILE_COLUMNS
from tallybayes.tables.cell import ColumnType

LINE = "\0line"  # a column for error messages: where each row starts

Row = tuple[int, list[str]]  # a line number and its cells


class Opened(NamedTuple):
    """A file of any format. `notes` say what was detected; `types` are those that the file declares."""

    batches: Callable[[], Iterable[pl.DataFrame]]
    notes: list[str]
    types: Mapping[str, ColumnType] = {}
    is_typed: bool = False


class Header(NamedTuple):
    """The column names, how many rows lie above the data, and how many cells a row must have."""

    names: list[str]
    rows_above: int
    n_required: int

    @classmethod
    def find(cls, head: list[Row], has_names: bool) -> "Header":
        """Pass over blank rows and titles: rows that start at the left and are at most half as full as usual."""
        filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in head]
        if not any(filled):
            raise ValueError("it is empty. Give a file with a header and some rows")
        usual = max(Counter(filter(None, filled)).items(), key=lambda item: item[::-1])[0]
        start = next(
            index
            for index, ((_, cells), count) in enumerate(zip(head, filled, strict=True))
            if count and (2 * count > usual or not has_names or (not cells[0].strip() and count == len(cells) - 1))
        )
        cells = [cell.strip() if has_names else "" for cell in head[start][1]]
        check_width(len(cells))
        names = [cell or f"column_{number}" for number, cell in enumerate(cells, 1)]
        if (repeated := Counter(names).most_common(1)[0])[1] > 1:
            raise ValueError(
                f"the header on line {head[start][0]} has {repeated[0]!r} more than once. "
                "Rename one, or pass --no-header if that line is data"
            )
        named = [number for number, cell in enumerate(cells, 1) if cell]
        return cls(names, start + has_names, named[-1] if named else len(names))

    def frame(self, rows: Iterable[Row]) -> pl.DataFrame:
        lines, fitted = [], []
        for line, cells in rows:
            if len(cells) != len(self.names):
                if len(cells) <= 1 < len(self.names) and not "".join(cells).strip():
                    continue
                cells = self._fitted(line, cells)
            lines.append(line)
            fitted.append(cells)
        columns = zip(*fitted, strict=True) if fitted else [()] * len(self.names)
        frame = pl.DataFrame(dict(zip(self.names, columns, strict=True)), dict.fromkeys(self.names, pl.String))
        return frame.with_columns(pl.Series(LINE, lines, pl.Int64))

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        """Only empty cells may be surplus, and only unnamed ones absent."""
        width = len(self.names)
        is_short = len(cells) < self.n_required and "".join(cells).strip()
        if is_short or "".join(cells[width:]).strip():
            raise ValueError(
                f"line {line} has {len(cells)} cell{'s' * (len(cells) != 1)}, but the table has {width} "
                f"column{'s' * (width != 1)}. Mend that line, or name the right separator with --separator"
            )
        return (cells + [""] * width)[:width]


def check_width(n_columns: int) -> None:
    if n_columns > MAX_FILE_COLUMNS:
        raise ValueError(f"it has {n_columns:,} columns, and the limit is {MAX_FILE_COLUMNS:,}")


def in_batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Lists of rows of a bounded size; at least one."""
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += sum(map(len, row[1])) + 64 * len(row[1])
        if size > 2**25:
            yield batch
            batch, size = [], 0
    yield batch
