"""Find where a table starts among the first rows of a file, and whether its first row names the columns."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from tallybayes.base.interface import option
from tallybayes.io.grid import Header, Row
from tallybayes.schema.options import FileOptions
from tallybayes.schema.spellings import read_date, read_number, read_time
from tallybayes.tables.cell import GAPS, fold

HEAD_ROWS = 200
USUAL_NAMES = frozenset(
    [
        "body",
        "class",
        "comment",
        "content",
        "id",
        "label",
        "message",
        "name",
        "review",
        "sentence",
        "subject",
        "text",
        "title",
    ]
)
_JUDGED_ROWS, _JUDGED_COLUMNS = 60, 100


def name_key(name: str) -> str:
    """The same for names that differ only in letter case, width or spaces."""
    return "_".join(fold(name).split())


def find_header(head: list[Row], options: FileOptions, expected: Collection[str]) -> tuple[Header, list[str]]:
    """Also returns notes on what was found. `expected` are names that the caller will ask for."""
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in head if line > (options.skip or 0)]
    if not (rows := [row for row in rows if any(row[1])]):
        raise ValueError("it is empty. Give a file with a header and some rows")
    wanted = {name_key(name) for name in expected if not re.fullmatch(r"column_\d+", name)}
    has_names = False if options.header is None and expected and not wanted else options.header
    start = 0 if options.skip is not None else _first_row(rows, has_names, wanted)
    (line, cells), below = rows[start], [cells for _, cells in rows[start + 1 :]]
    if has_names is not False and _has_row_names(cells, below):
        cells, has_names = ["", *cells], True
    if has_names is None:
        has_names = _names_all(cells, wanted) or _is_header(line, cells, below)
    header = Header.of(cells, line) if has_names else Header.of([""] * len(cells), line - 1)
    notes = [f"header on line {line}"] * (line > 1) if has_names else ["no header", *[f"from line {line}"] * (line > 1)]
    return header._replace(n_required=1) if options.short_rows else header, notes


def _names_all(cells: Sequence[str], wanted: set[str]) -> bool:
    return bool(wanted) and wanted <= set(map(name_key, cells))


def _first_row(rows: list[Row], has_names: bool | None, wanted: set[str]) -> int:
    """Pass over titles: rows that are at most half as full as usual, or narrower than a header below them."""
    filled = [sum(map(bool, cells)) for _, cells in rows]
    usual = max(Counter(filled).items(), key=lambda item: item[::-1])[0]
    width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    if has_names is False:
        return next(index for index, (_, cells) in enumerate(rows) if 2 * len(cells) > width)
    for index, (_, cells) in enumerate(rows):  # the names that are asked for settle it, however long the title
        if len(cells) > 1 and _names_all(cells, wanted) and all(count < filled[index] for count in filled[:index]):
            return index
    start = next(
        index
        for index, ((_, cells), count) in enumerate(zip(rows, filled, strict=True))
        if 2 * count > usual or (not cells[0] and count == len(cells) - 1)
    )
    if _names_all(rows[start][1], wanted):
        return start
    for index, (_, cells) in enumerate(rows[start + 1 : start + 10], start + 1):
        is_under_a_title = all(count < filled[index] for count in filled[start:index])
        if is_under_a_title or wanted:
            evidence = _Evidence.of(cells, [later for _, later in rows[index + 1 :]])
            if not evidence.repeats and (
                _names_all(cells, wanted) or (is_under_a_title and evidence.words and not evidence.values)
            ):
                return index
    # A sparse first row of a table without a header is no title.
    as_wide = next(index for index, (_, cells) in enumerate(rows) if len(cells) == len(rows[start][1]))
    evidence = _Evidence.of(rows[start][1], [later for _, later in rows[start + 1 :]])
    return as_wide if has_names is None and evidence.is_data else start


def _has_row_names(cells: list[str], below: list[list[str]]) -> bool:
    """R leaves them out of the header, which is then one cell short."""
    is_short = len(cells) > 1 and len(below) > 1 and all(len(row) == len(cells) + 1 for row in below)
    return (
        is_short
        and any(row[-1] for row in below)
        and len({row[0] for row in below}) == len(below)
        and not _Evidence.of(cells, []).values
    )


class _Evidence(NamedTuple):
    """Counts of a row's cells.

    For a header speak `words`, which stand above numbers or dates or are usual names, and `strangers` above words that
    repeat. For data speak `values`, which are numbers or dates, and `repeats`, which occur again below.
    """

    words: int
    strangers: int
    values: int
    repeats: int

    @classmethod
    def of(cls, cells: list[str], below: list[list[str]]) -> _Evidence:
        rows = [row for row in below if row != cells]  # files that were joined repeat their header
        columns = list(zip_longest(*rows, fillvalue=""))
        words = strangers = repeats = 0
        pairs = list(zip(cells, columns, strict=False))
        for cell, column in pairs[:_JUDGED_COLUMNS] + pairs[_JUDGED_COLUMNS:][-1:]:
            known = [text for text in column if text not in GAPS]
            if cell in GAPS or not known or is_value(cell):
                continue
            if cell in known:
                repeats += 1
            elif name_key(cell) in USUAL_NAMES or sum(map(is_value, known[:_JUDGED_ROWS])) >= 0.9 * len(
                known[:_JUDGED_ROWS]
            ):
                words += 1
            else:
                strangers += 4 * len(set(known)) <= len(known) and min(Counter(known).values()) > 1
        return cls(
            words, strangers, 0 if _are_numbered(cells) else sum(map(is_value, cells[:_JUDGED_COLUMNS])), repeats
        )

    @property
    def is_data(self) -> bool:
        return not self.words and self.values + self.repeats > 0 and self.values + self.repeats >= 3 * self.strangers


def is_value(text: str) -> bool:
    return len(text) < 40 and any(read(text) != (None, None) for read in (read_number, read_date, read_time))


def _are_numbered(cells: list[str]) -> bool:
    """Whether the numbers among them are headings such as years or wavelengths, which rise in even steps."""
    numbers = [number for cell in cells if len(cell) < 40 and (number := read_number(cell)[0]) is not None]
    steps = {round(later - earlier, 6) for earlier, later in pairwise(numbers)}
    are_years = all(1900 <= number <= 2100 for number in numbers)
    return len(steps) == 1 and steps.pop() > 0 and (len(numbers) > 3 or are_years or numbers in ([0, 1], [0, 1, 2]))


def _is_header(line: int, cells: list[str], below: list[list[str]]) -> bool:
    evidence = _Evidence.of(cells, below)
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
