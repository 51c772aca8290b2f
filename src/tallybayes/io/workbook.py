"""Excel and OpenDocument workbooks, through calamine."""

from itertools import product
from pathlib import Path
from typing import Any, Literal

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from tallybayes.base.interface import option, spell_count
from tallybayes.io.grid import Row, in_batches, is_blank
from tallybayes.io.header import HEAD_ROWS, find_header
from tallybayes.io.margins import TAIL_ROWS, LeftOutLines, find_subheaders, n_footer_rows
from tallybayes.io.opened import Opened, OpenRequest
from tallybayes.io.percents import percent_scales
from tallybayes.schema.schema import FileLook
from tallybayes.tables.cell import to_text


def open_workbook(path: Path, request: OpenRequest, kind: Literal["xlsx", "xls", "ods"]) -> Opened:
    """Open the sheet that the options name, or else the first visible one that has cells."""
    options, has_merged_cells = request.options, kind != "ods"
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        if options.sheet not in (None, *workbook.sheet_names):
            raise ValueError(f"it has no sheet {options.sheet!r}. Give {option('sheet')} one of {workbook.sheet_names}")
        visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        names = [options.sheet] if options.sheet else visible
        sheets = (workbook.get_sheet_by_name(name, load_merged_cells=has_merged_cells) for name in names)
        sheet = next((sheet for sheet in sheets if sheet.start), None)
    except CalamineError as error:
        raise ValueError(f"it is not a readable workbook ({error})") from None
    if sheet is None or sheet.start is None:
        raise ValueError("it is empty. Give a file with a header and some rows")
    top, left = sheet.start
    cells: list[list[Any]] = sheet.to_python(preserve_errors=True)
    notes = ["workbook", f"sheet {sheet.name!r} of {len(workbook.sheet_names)}", *_blank_errors(cells)]
    rows = list(enumerate(cells, top + 1))
    others = [name for name in visible if name != sheet.name]
    head = _as_text(rows[: HEAD_ROWS + (options.skip or 0)])
    header, found = find_header(head, options, request.expected)
    for (first_row, first_column), (last_row, last_column) in sheet.merged_cell_ranges if has_merged_cells else ():
        if first_row >= max(header.n_lines, top) and first_column >= left:  # a merged range shows one value in all
            span = range(first_row - top, min(last_row - top + 1, len(cells)))
            for row, column in product(span, range(first_column - left, min(last_column - left + 1, len(cells[0])))):
                cells[row][column] = cells[first_row - top][first_column - left]
    below = [row for row in head if row[0] > header.n_lines and any(row[1])]
    subheaders = [] if "no header" in found else find_subheaders(below, request.look, options)
    data = [row for row in rows if row[0] > (subheaders[-1][0] if subheaders else header.n_lines)]
    tail = _as_text(data[-TAIL_ROWS - (options.skip_footer or 0) :])
    n_data = len(data) - n_footer_rows(tail, len(header.names), options.skip_footer)
    repeats = {line for line, row in data if len(row) > 1 and row == header.names}
    if repeats:  # sheets that were joined repeat their titles too
        titles = [row for line, row in rows[: header.n_lines] if line < header.n_lines and not is_blank(row)]
        repeats |= {line for line, row in data if row in titles}
    left_out = LeftOutLines("row")
    left_out.report([line for line, _ in subheaders], "more headings")
    left_out.report(sorted(repeats), "the header again")
    left_out.report([line for line, row in data[n_data:] if not is_blank(row)], "notes or totals")
    data = [row for row in data[:n_data] if row[0] not in repeats]
    scales = percent_scales(path, sheet.name, data, left, is_xlsx=kind == "xlsx")
    return Opened(
        lambda: (header.frame(batch, has_types=True) for batch in in_batches(data)),
        notes + found,
        header.names,
        unit="row",
        percents={header.names[place]: scale for place, scale in scales.items() if place < len(header.names)},
        look=FileLook(subheaders=tuple(tuple(cell.strip() for cell in row) for _, row in subheaders)),
        hint=f" That is sheet {sheet.name!r}; {option('sheet')} picks one of {others}." if others else "",
    )


def _as_text(rows: list[Row]) -> list[Row]:
    return [(line, [to_text(cell) or "" for cell in cells]) for line, cells in rows]


def _blank_errors(cells: list[list[Any]]) -> list[str]:
    """Make cells such as #DIV/0! missing, and return a note on them."""
    found = []
    for row in cells:
        for place, cell in enumerate(row):
            if isinstance(cell, CellError):
                found.append(cell.value)
                row[place] = ""
    return [f"{spell_count(len(found), 'error cell')} such as {found[0]} read as missing"] if found else []
