"""Find where a table starts among the first rows of a file, and whether its first row names the columns."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise, zip_longest
from statistics import mode, multimode
from typing import NamedTuple

from tallybayes.base.interface import option
from tallybayes.io.grid import Header, Row
from tallybayes.schema.options import FileOptions
from tallybayes.schema.spellings import is_value, read_number
from tallybayes.tables.cell import GAPS, fold_case

HEAD_ROWS = 200
_NAMES_OF_TEXT = {"body", "comment", "content", "message", "review", "sentence", "subject", "text", "title"}
USUAL_NAMES = frozenset({"class", "id", "label", "name"} | _NAMES_OF_TEXT)
_JUDGED_ROWS, _JUDGED_COLUMNS = 60, 100


def name_key(name: str) -> str:
    """Return a key that is the same for names that differ only in letter case, width or spaces."""
    return "_".join(fold_case(name).split())


def find_header(head: list[Row], options: FileOptions, expected: Collection[str]) -> tuple[Header, list[str]]:
    """Find the header among a file's first rows, and return it with notes on what was found.

    `expected` are names that the caller will ask for. A table without a header gets numbered columns.
    """
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in head if line > (options.skip or 0)]
    if not (rows := [row for row in rows if any(row[1])]):
        raise ValueError("it is empty. Give a file with a header and some rows")
    wanted = {name_key(name) for name in expected if not re.fullmatch(r"column_\d+", name)}
    has_names = False if options.header is None and expected and not wanted else options.header
    start = 0 if options.skip is not None else _first_row([cells for _, cells in rows], has_names, wanted)
    (line, cells), below = rows[start], [cells for _, cells in rows[start + 1 :]]
    if has_names is not False and _has_row_names(cells, below):
        cells, has_names = ["", *cells], True
    if has_names is None:
        has_names = _has_all_names(cells, wanted) or _is_header(line, cells, below)
    header = Header.of(cells, line) if has_names else Header.of([""] * len(cells), line - 1)
    notes = [] if has_names else ["no header"]
    if line > 1:
        notes.append(f"header on line {line}" if has_names else f"from line {line}")
    return header._replace(n_required=1) if options.short_rows else header, notes


def _has_all_names(cells: Sequence[str], wanted: set[str]) -> bool:
    """Say whether some names are wanted, and the cells have them all."""
    return bool(wanted) and wanted <= set(map(name_key, cells))


def _first_row(rows: list[list[str]], has_names: bool | None, wanted: set[str]) -> int:
    """Return the index of the table's first row, below any titles.

    A title is a row that is at most half as full as usual, or narrower than a header below it.
    """
    filled = [sum(map(bool, cells)) for cells in rows]
    usual = max(multimode(filled))
    if has_names is False:
        width = mode(map(len, rows))
        return next(index for index, cells in enumerate(rows) if 2 * len(cells) > width)
    for index, cells in enumerate(rows):  # the names that are asked for settle it, however long the title
        if len(cells) > 1 and _has_all_names(cells, wanted) and max(filled[:index], default=0) < filled[index]:
            return index
    # A header may be full but for the corner above the row names.
    lacks_corner = [not cells[0] and count == len(cells) - 1 for cells, count in zip(rows, filled, strict=True)]
    start = next(index for index, count in enumerate(filled) if 2 * count > usual or lacks_corner[index])
    if _has_all_names(rows[start], wanted):
        return start
    for index, cells in enumerate(rows[start + 1 : start + 10], start + 1):
        is_under_a_title = all(count < filled[index] for count in filled[start:index])
        if is_under_a_title or wanted:
            evidence = _HeaderEvidence.of(cells, rows[index + 1 :])
            looks_like_names = is_under_a_title and evidence.words and not evidence.values
            if not evidence.repeats and (looks_like_names or _has_all_names(cells, wanted)):
                return index
    # A sparse first row of a table without a header is no title.
    as_wide = next(index for index, cells in enumerate(rows) if len(cells) == len(rows[start]))
    return as_wide if has_names is None and _HeaderEvidence.of(rows[start], rows[start + 1 :]).is_data else start


def _has_row_names(cells: list[str], below: list[list[str]]) -> bool:
    """Say whether the rows below start with names that the header has no cell for, as R writes them."""
    if len(cells) < 2 or len(below) < 2 or any(len(row) != len(cells) + 1 for row in below):
        return False
    are_distinct = len({row[0] for row in below}) == len(below)
    return are_distinct and any(row[-1] for row in below) and not _HeaderEvidence.of(cells, []).values


class _HeaderEvidence(NamedTuple):
    """Counts of the cells in a row that suggest a header, and of those that suggest data.

    `words` and `strangers` suggest a header: the first are usual names or stand above numbers or dates, and the second
    stand above categories without being one. `values` and `repeats` suggest data: the first are numbers or dates, and
    the second occur again below.
    """

    words: int
    strangers: int
    values: int
    repeats: int

    @classmethod
    def of(cls, cells: list[str], below: list[list[str]]) -> _HeaderEvidence:
        rows = [row for row in below if row != cells]  # files that were joined repeat their header
        columns = list(zip_longest(*rows, fillvalue=""))
        words = strangers = repeats = 0
        pairs = list(zip(cells, columns, strict=False))
        for cell, column in pairs[:_JUDGED_COLUMNS] + pairs[_JUDGED_COLUMNS:][-1:]:
            known = [text for text in column if text not in GAPS]
            if cell in GAPS or not known or is_value(cell):
                continue
            judged = known[:_JUDGED_ROWS]
            if cell in known:
                repeats += 1
            elif name_key(cell) in USUAL_NAMES or sum(map(is_value, judged)) >= 0.9 * len(judged):
                words += 1
            elif 4 * len(set(known)) <= len(known) and min(Counter(known).values()) > 1:
                strangers += 1
        values = 0 if _are_numbered(cells) else sum(map(is_value, cells[:_JUDGED_COLUMNS]))
        return cls(words, strangers, values, repeats)

    @property
    def is_data(self) -> bool:
        return not self.words and self.values + self.repeats > 0 and self.values + self.repeats >= 3 * self.strangers


def _are_numbered(cells: list[str]) -> bool:
    """Say whether a row's numbers are headings such as years or wavelengths, which rise in even steps."""
    numbers = [number for cell in cells if len(cell) < 40 and (number := read_number(cell)[0]) is not None]
    steps = {round(later - earlier, 6) for earlier, later in pairwise(numbers)}
    are_years = all(1900 <= number <= 2100 for number in numbers)
    return len(steps) == 1 and steps.pop() > 0 and (len(numbers) > 3 or are_years or numbers in ([0, 1], [0, 1, 2]))


def _is_header(line: int, cells: list[str], below: list[list[str]]) -> bool:
    """Say whether a row names the columns, and refuse if the evidence is mixed."""
    evidence = _HeaderEvidence.of(cells, below)
    if evidence.words or not evidence.values + evidence.repeats:
        return True
    if evidence.is_data:
        return False
    if evidence.strangers >= 3 * evidence.values + evidence.repeats:
        return True
    raise ValueError(
        f"it is not clear whether line {line} names the columns or is data. "
        f"Pass {option('header', True)} or {option('header', False)}"
    )
