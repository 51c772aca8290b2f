"""Find the columns that a workbook shows as percentages, since it stores 35% as 0.35."""

import re
import warnings
import zipfile
from collections.abc import Sequence
from contextlib import closing
from decimal import Decimal
from pathlib import Path

from tallybayes.io.grid import Row
from tallybayes.schema.formats import PercentScale
from tallybayes.schema.spellings import is_percentage, read_number

_PERCENT_STYLE = re.compile(rb"""numFmtId=["'](?:9|10)["']|%""")  # 9 and 10 are the built-in 0% and 0.00%
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')  # a percent sign that is quoted or escaped scales nothing


def percent_scales(path: Path, sheet: str, rows: Sequence[Row], left: int, *, is_xlsx: bool) -> dict[int, PercentScale]:
    """Give the scale of each column of numbers that has one, by its place. The first number speaks for its column.

    The `rows` start at the sheet's column `left`, from 0. Only xlsx has a reader that gives the formats of cells.
    """
    if is_xlsx and not _has_percent_style(path):
        return {}
    firsts = {  # the line of each column's first number
        place: line
        for place in range(len(rows[0][1]) if rows else 0)
        if (line := next((line for line, cells in rows if type(cells[place]) in (int, float)), None))
    }
    if not (is_xlsx and firsts):
        return dict.fromkeys(firsts, "unknown")
    from openpyxl import load_workbook

    scales: dict[int, PercentScale] = {}
    with (
        warnings.catch_warnings(action="ignore"),  # of features that it would drop in writing
        path.open("rb") as file,
        closing(load_workbook(file, read_only=True, data_only=True)) as workbook,
    ):
        lines = workbook[sheet].iter_rows(1, max(firsts.values()), left + 1, left + 1 + max(firsts))
        for line, cells in enumerate(lines, 1):
            for place in (place for place, first in firsts.items() if first == line):
                if "%" in _LITERAL.sub("", cells[place].number_format or ""):
                    scales[place] = "fraction"
    return scales


def _has_percent_style(path: Path) -> bool:
    """Say whether any cell could be a percentage, which saves opening most workbooks twice."""
    with zipfile.ZipFile(path) as archive:
        return "xl/styles.xml" in archive.namelist() and bool(_PERCENT_STYLE.search(archive.read("xl/styles.xml")))


def as_percentage(cell: object) -> object:
    """Spell a fraction as the workbook shows it, in a way that means the same under either decimal mark."""
    if cell is None or is_percentage(str(cell)) or (number := read_number(str(cell).strip())[0]) is None:
        return cell
    digits = f"{Decimal(str(number)).scaleb(2):f}"
    return f"{digits}000%" if "." in digits else f"{digits}%"
