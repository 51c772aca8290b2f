"""Excel workbooks, through calamine."""

import zipfile
from pathlib import Path

from tallybayes.io.grid import Header, Opened, in_batches
from tallybayes.limits import MAX_UNPACKED_BYTES
from tallybayes.options import FileOptions
from tallybayes.tables.cell import to_text


def open_workbook(path: Path, options: FileOptions) -> Opened:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB")
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        if options.sheet not in (None, *workbook.sheet_names):
            raise ValueError(f"it has no sheet {options.sheet!r}. Give --sheet one of {workbook.sheet_names}")
        names = [options.sheet] if options.sheet else workbook.sheet_names
        sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        sheet = next((sheet for sheet in sheets if sheet.start), None)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"it is not a readable xlsx workbook ({error})") from None
    values = sheet.to_python() if sheet else []
    first = sheet.start[0] + 1 if sheet and sheet.start else 1
    rows = [(line, [to_text(cell) or "" for cell in cells]) for line, cells in enumerate(values, first)]
    header = Header.find(rows[:200], options.header)
    notes = ["xlsx", f"sheet {sheet and sheet.name!r} of {len(workbook.sheet_names)}"]
    return Opened(lambda: map(header.frame, in_batches(rows[header.rows_above :])), notes)
