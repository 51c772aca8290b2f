"""Lines of a table's file that are not data: further header rows above, and notes and totals below."""

import re
from collections.abc import Sequence
from itertools import chain, repeat
from statistics import median
from typing import Literal

import polars as pl

from tallybayes.base.interface import option, warn
from tallybayes.io.grid import Header, Row, is_blank
from tallybayes.io.opened import LINE
from tallybayes.schema.options import FileOptions
from tallybayes.schema.schema import FileLook
from tallybayes.schema.spellings import is_value, read_number
from tallybayes.tables.cell import GAPS

TAIL_ROWS = 60
TOTAL_WORD = re.compile(r"(?i)\s*(?:(?:grand )?totale?s?|sum(?:me|a)?|gesamt|итого|合计|合計|总计)\s*:?\s*")
_NOTE = re.compile(r"\S+\s+\S+\s+\S+|\w[:：]\s|^[*†#©]|^\(\d+ rows?\)$")
_RULE = re.compile(r"[-=]{6,}")
_MOST_SUBHEADERS = 2
_MOST_SUMMARIES = 6  # rows such as a total, an average and a count
_ENOUGH_ROWS = 5  # to show that a column holds numbers or dates

type Verdict = Literal["data", "margin", "doubt"]


def find_subheaders(rows: Sequence[Row], look: FileLook | None, options: FileOptions) -> Sequence[Row]:
    """Return the rows straight under the header that describe its columns again, as a survey's questions do.

    Such a row has words above every column of numbers or dates. A row that was a subheader in the model's training
    file, as `look` records, needs no test.
    """
    if options.header_rows is not None:
        return rows[: options.header_rows - 1]
    filled = [tuple(cell.strip() for cell in cells) for _, cells in rows[:TAIL_ROWS]]
    count, doubted = 0, []
    for cells in filled[:_MOST_SUBHEADERS]:
        is_known = look is not None and cells in look.subheaders
        if not is_known and (verdict := _verdict_on_first(cells, filled[_MOST_SUBHEADERS:], options)) != "margin":
            if verdict == "data":
                break
            doubted.append(count)
        count += 1
    if doubted:
        raise ValueError(
            f"it is not clear whether line {rows[doubted[0]][0]} is data, or is a total or more headings. Leave it out "
            f"with {option('header_rows', count + 1)}, or keep it with {option('header_rows', doubted[0] + 1)}"
        )
    return rows[:count]


def _verdict_on_first(cells: Sequence[str], data: Sequence[Sequence[str]], options: FileOptions) -> Verdict:
    """Judge whether a row straight under the header is data, by comparing it with the rows of `data` below."""
    if _RULE.fullmatch("".join(cells)) and all(cells):  # as a database's shell draws under its header
        return "margin"
    if _holds_sums(cells, data):
        return "doubt"
    gaps = GAPS.union(options.markers or ())
    columns = [[cell for cell in column if cell not in gaps] for column in zip(*data, strict=False)]
    pairs = list(zip(cells, columns, strict=False))
    if any(cell in column or is_value(cell) for cell, column in pairs):
        return "data"
    above_values = [cell for cell, column in pairs if len(column) >= _ENOUGH_ROWS and all(map(is_value, column))]
    n_headings = sum(cell not in gaps and (cell == "%" or any(map(str.isalpha, cell))) for cell in above_values)
    if n_headings >= 2 and n_headings == len(above_values):
        return "margin"
    n_new_categories = sum(cell not in gaps and 0 < 5 * len(set(column)) <= len(column) for cell, column in pairs)
    return "doubt" if n_headings or n_new_categories >= 2 else "data"


def n_footer_rows(tail: Sequence[Row], width: int, given: int | None) -> int:
    """Count the last rows that are notes or totals, with the blank ones among and after them.

    If the user has `given` their number, it counts only rows that are not blank.
    """
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in tail]
    filled = [place for place, (_, cells) in enumerate(rows) if any(cells)]
    if given is not None:
        if given > len(filled):
            asked = option("skip_footer", given)
            raise ValueError(f"{asked} is more than the {len(filled)} last lines it can leave out")
        return len(rows) - filled[-given] if given else 0
    n_data = _n_plainly_data([rows[place][1] for place in filled]) if width > 1 else len(filled)
    data = [rows[place][1] for place in filled[:n_data]]
    for number in range(n_data, len(filled)) if data else ():
        line, cells = rows[filled[number]]
        verdict = _verdict_on_last(cells, data, width, is_set_apart=is_blank(rows[filled[number] - 1][1]))
        if verdict == "doubt":
            raise ValueError(
                f"line {line} looks like a total or a note, and not like data. Leave out the last lines with "
                f"{option('skip_footer', len(filled) - number)}, or keep them with {option('skip_footer', 0)}"
            )
        if verdict == "margin":
            return len(rows) - filled[number - 1] - 1
    return 0


def _n_plainly_data(rows: list[list[str]]) -> int:
    """Count the rows that come before the last stretch of possible notes and totals."""
    n_data = len(rows)
    while n_data:
        cells, is_near_end = rows[n_data - 1], n_data > max(len(rows) - _MOST_SUMMARIES, _ENOUGH_ROWS)
        is_apart = is_near_end and not _shares_a_word(cells, rows[: n_data - 1])
        if not (is_apart or _is_total(cells) or _is_titled(cells) or not any(cells[1:])):
            break
        n_data -= 1
    return n_data


def _verdict_on_last(cells: list[str], data: list[list[str]], width: int, *, is_set_apart: bool) -> Verdict:
    """Judge whether a row near the end is data. It `is_set_apart` if a blank row comes before it."""
    is_sparse = sum(map(bool, cells)) < min(sum(map(bool, row)) for row in data)
    # Among the data, a word such as Total may be the name of a shop.
    if _is_total(cells) and not any(TOTAL_WORD.fullmatch(cell) for row in data for cell in row):
        return "margin" if is_set_apart or is_sparse or _holds_sums(cells, data) else "doubt"
    if _holds_sums(cells, data):
        return "margin" if is_set_apart else "doubt"
    is_note = _is_titled(cells) or (not any(cells[1:]) and _NOTE.search(cells[0]))
    if is_note and not _has_sentences(data):
        return "margin" if is_set_apart else "doubt"
    if not is_set_apart or not cells[0] or is_value(cells[0]):
        return "data"
    if len(cells) < min(width, *map(len, data)):  # it lacks even the separators of a row
        return "margin"
    return "doubt" if (is_sparse or _NOTE.search(cells[0])) and not _has_sentences(data) else "data"


def _shares_a_word(cells: Sequence[str], data: Sequence[Sequence[str]]) -> bool:
    """Say whether any cell that is neither a value nor a gap occurs in the same column of `data`."""
    places = [place for place, cell in enumerate(cells) if cell not in GAPS and not is_value(cell)]
    return any(place < len(row) and row[place] == cells[place] for place in places for row in data)


def _holds_sums(cells: Sequence[str], data: Sequence[Sequence[str]]) -> bool:
    """Say whether half of a row's numbers each reach the sum of their column in `data`, and its words are all new."""
    if _shares_a_word(cells, data):
        return False
    reach = []
    for place, cell in enumerate(cells):
        if (number := _number_in(cell)) is not None:
            addends = [found for row in data if place < len(row) and (found := _number_in(row[place]))]
            has_enough = sum(found > 0 for found in addends) >= _ENOUGH_ROWS
            reach.append(has_enough and number >= 0.999 * sum(map(abs, addends)))
    return 2 * sum(reach) >= len(reach) > 0


def _number_in(cell: str) -> float | None:
    """Read a number in either convention. Where both fit, the mark parts thousands, as it will in a total."""
    readings = [number for number in read_number(cell) if number is not None] if len(cell) < 40 else []
    return max(readings, key=abs, default=None)


def _is_titled(cells: list[str]) -> bool:
    """Say whether a row is like "Source:" with one cell beside it."""
    return cells[0].endswith((":", "：")) and not any(cells[2:])


def _is_total(cells: list[str]) -> bool:
    """Say whether a row is a word such as "Total", followed only by values and gaps."""
    name, *others = filter(None, cells)
    return bool(TOTAL_WORD.fullmatch(name) and others) and all(is_value(cell) or cell in GAPS for cell in others)


def _has_sentences(data: list[list[str]]) -> bool:
    """Say whether the first column holds text of its own, so that a row with nothing else may be data."""
    return median(len(cells[0].split()) for cells in data) > 2


def drop_repeated_headers(
    frame: pl.DataFrame, header: Header, titles: Sequence[Sequence[str]] = ()
) -> tuple[pl.DataFrame, list[int]]:
    """Drop the rows that repeat the header or its `titles`, as where files were joined.

    Return the other rows, and the line numbers of those that were dropped.
    """
    named = {name: name for place, name in enumerate(header.names, 1) if name != f"column_{place}"}
    if len(named) < 2 or not (lines := _lines_with(frame, named)):  # in a list of words, one may be its heading
        return frame, []
    for title in titles:
        cells = chain(map(str.strip, title), repeat(""))  # a row of data may start with the same cells
        lines += _lines_with(frame, dict(zip(header.names, cells, strict=False)))
    return frame.filter(~frame[LINE].is_in(lines)), lines


def _lines_with(frame: pl.DataFrame, texts: dict[str, str]) -> list[int]:
    """List the line numbers of the rows that have the given text in each of these columns."""
    for name, text in texts.items():
        if (cells := frame.get_column(name).alias("")).dtype != pl.String:
            return []
        if (frame := frame.filter(cells.str.strip_chars(' \t"\ufeff').fill_null("") == text)).is_empty():
            return []
    return frame[LINE].to_list()


class LeftOutLines:
    """The lines of a file that were left out, so that the user hears of each once however often it is read."""

    def __init__(self, unit: str) -> None:
        self._unit, self._told = unit, set[int]()

    def report(self, lines: Sequence[int], what: str) -> None:
        """Warn of any of these lines that are new, and say `what` they are."""
        if new := sorted(set(lines) - self._told):
            self._told.update(new)
            first = f"{self._unit} {new[0]}"
            count = f"{len(new):,} {self._unit}s, from {first}" if len(new) > 1 else first
            warn(f"Left out {count}: {what}.")
