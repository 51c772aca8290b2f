"""Lines of a table's file that are not data: further header rows above, and notes and totals below."""

import re
from collections.abc import Sequence
from statistics import median

import polars as pl

from tallybayes.interface import option, warn
from tallybayes.io.grid import Header, Row, is_blank
from tallybayes.io.header import is_value
from tallybayes.io.opened import LINE
from tallybayes.options import FileOptions
from tallybayes.schema.schema import Look
from tallybayes.tables.cell import GAPS

TAIL_ROWS = 60
TOTAL = re.compile(r"(?i)\s*(?:(?:grand )?totale?s?|sum(?:me|a)?|gesamt|итого|合计|合計|总计)\s*:?\s*")
_NOTE = re.compile(r"\S+\s+\S+\s+\S+|\w[:：]\s|^[*†#©]")
_MOST_SUBHEADERS = 2
_ENOUGH_ROWS = 5  # to show that a column holds numbers or dates


def subheaders_among(rows: Sequence[Row], look: Look | None, options: FileOptions) -> Sequence[Row]:
    """Pick the rows straight under the header that describe its columns again, as a survey's questions do.

    Such a row has words above every column of numbers or dates. Those of a model's training file need no test.
    """
    if options.header_rows is not None:
        return rows[: options.header_rows - 1]
    filled = [tuple(cell.strip() for cell in cells) for _, cells in rows[:TAIL_ROWS]]
    columns = [[cell for cell in cells if cell not in GAPS] for cells in zip(*filled[_MOST_SUBHEADERS:], strict=False)]
    for count, cells in enumerate(filled[:_MOST_SUBHEADERS]):
        if look and cells in look.subheaders:
            continue
        if any(cell in column or is_value(cell) for cell, column in zip(cells, columns, strict=False)):
            return rows[:count]
        enough = (pair for pair in zip(cells, columns, strict=False) if len(pair[1]) >= _ENOUGH_ROWS)
        above_values = [cell for cell, column in enough if all(map(is_value, column))]
        if not (above_values and all(_is_heading(cell, options) for cell in above_values)):
            return rows[:count]
        if len(above_values) == 1:
            raise ValueError(
                f"it is not clear whether line {rows[count][0]} is a second row of headings or is data. "
                f"Pass {option('header_rows', count + 2)} or {option('header_rows', count + 1)}"
            )
    return rows[:_MOST_SUBHEADERS]


def _is_heading(cell: str, options: FileOptions) -> bool:
    return cell not in GAPS and cell not in (options.markers or ()) and any(map(str.isalpha, cell))


def n_footer_rows(tail: Sequence[Row], width: int, given: int | None) -> int:
    """Count the last rows that are notes or totals, with the blank ones among and after them."""
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in tail]
    filled = [place for place, (_, cells) in enumerate(rows) if any(cells)]
    if given is not None:
        if given > len(filled):
            raise ValueError(
                f"{option('skip_footer', given)} is more than the {len(filled)} last lines it can leave out"
            )
        return len(rows) - filled[-given] if given else 0
    n_data = len(filled)
    while n_data and width > 1 and _is_margin(rows[filled[n_data - 1]][1]):
        n_data -= 1
    data = [rows[place][1] for place in filled[:n_data]]
    for number, place in enumerate(filled[n_data:] if data else ()):
        line, cells = rows[place]
        is_set_apart = is_blank(rows[place - 1][1])
        if _is_total(cells):
            if any(TOTAL.fullmatch(cell) for row in data for cell in row):  # as the name of a shop may be
                continue
            is_sure = is_set_apart or sum(map(bool, cells)) < min(sum(map(bool, row)) for row in data)
        elif (_is_titled(cells) or _NOTE.search(cells[0])) and not _has_sentences(data):
            is_sure = is_set_apart
        elif is_set_apart and len(cells) == 1 and not is_value(cells[0]):  # it lacks even the separators of a row
            is_sure = True
        else:
            continue
        if not is_sure:
            raise ValueError(
                f"line {line} looks like a total or a note, and not like data. Leave out the last lines with "
                f"{option('skip_footer', len(filled) - n_data - number)}, or keep them with {option('skip_footer', 0)}"
            )
        return len(rows) - filled[n_data + number - 1] - 1
    return 0


def _is_margin(cells: list[str]) -> bool:
    return _is_total(cells) or _is_titled(cells) or not any(cells[1:])


def _is_titled(cells: list[str]) -> bool:
    """Say whether a row is like "Source:" with one cell beside it."""
    return cells[0].endswith((":", "：")) and not any(cells[2:])


def _is_total(cells: list[str]) -> bool:
    name, *others = filter(None, cells)
    return bool(TOTAL.fullmatch(name) and others) and all(is_value(cell) or cell in GAPS for cell in others)


def _has_sentences(data: list[list[str]]) -> bool:
    """Say whether the first column holds text of its own, so that a row with nothing else may be data."""
    return median(len(cells[0].split()) for cells in data) > 2


def without_repeated_headers(frame: pl.DataFrame, header: Header) -> tuple[pl.DataFrame, list[int]]:
    """Drop the rows that spell the header again, as where files were joined. Their lines come second."""
    named = [name for place, name in enumerate(header.names, 1) if name != f"column_{place}"]
    repeats = frame
    for name in named:
        if (cells := repeats.get_column(name).alias("")).dtype != pl.String:
            return frame, []
        if (repeats := repeats.filter(cells.str.strip_chars(' \t"\ufeff') == name)).is_empty():
            return frame, []
    if len(named) < 2:  # in a list of words, one of them may be its heading
        return frame, []
    return frame.filter(~frame[LINE].is_in(repeats[LINE].implode())), repeats[LINE].to_list()


class LeftOut:
    """Tells of each stretch of lines that is left out, once however often the file is read."""

    def __init__(self, unit: str) -> None:
        self._unit, self._told = unit, set[int]()

    def tell(self, lines: Sequence[int], what: str) -> None:
        if new := sorted(set(lines) - self._told):
            self._told.update(new)
            count = (
                f"{len(new):,} {self._unit}s, from {self._unit} {new[0]}" if len(new) > 1 else f"{self._unit} {new[0]}"
            )
            warn(f"Left out {count}: {what}.")
