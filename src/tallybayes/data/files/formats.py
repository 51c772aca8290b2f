"""Open a file of any format as batches. Cells are strings, except in Parquet."""

import json
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from tallybayes.data.files.arff import Arff
from tallybayes.data.files.delimited import Delimited
from tallybayes.data.files.grid import LINE, Header, Row, check_width, in_batches
from tallybayes.data.files.text import detect_encoding, open_bytes, open_text, read_lines
from tallybayes.data.values import ColumnType, to_text
from tallybayes.limits import MAX_CELL_CHARACTERS, MAX_UNPACKED_BYTES
from tallybayes.options import FileOptions

FOLDER_LABEL = "label"


class Opened(NamedTuple):
    """`notes` say what was detected; `types` are those that the file declares."""

    batches: Callable[[], Iterable[pl.DataFrame]]
    notes: list[str]
    types: Mapping[str, ColumnType] = {}
    is_typed: bool = False


def open_file(path: Path, name: str, options: FileOptions) -> Opened:
    if path.is_dir():
        return _folder(path, options)
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    with open_bytes(path) as file:
        magic = file.read(4)
        if magic == b"PAR1" or (magic and suffix == ".parquet"):
            return _parquet(path)
        if magic == b"PK\x03\x04" or (magic and suffix == ".xlsx"):
            return _workbook(path, options)
        file.seek(0)
        encoding = options.encoding or detect_encoding(file)
    with open_text(path, encoding) as file:
        start = file.read(2**14).lstrip().lower()
    if suffix in (".jsonl", ".ndjson") or start.startswith('{"'):
        return Opened(lambda: _json_lines(path, encoding), ["JSON Lines", encoding])
    if suffix == ".arff" or (start.startswith(("%", "@")) and "@relation" in start):
        arff = Arff(path, encoding)
        return Opened(arff.batches, ["ARFF", encoding], arff.types)
    delimited = Delimited(path, encoding, options)
    return Opened(delimited.batches, ["CSV", encoding, *delimited.notes])


def _parquet(path: Path) -> Opened:
    frame = pl.scan_parquet(path, glob=False)
    check_width(width := len(frame.collect_schema()))
    n_rows, step = frame.select(pl.len()).collect().item(), max(2**22 // max(width, 1), 1024)

    def batches() -> Iterator[pl.DataFrame]:
        """By slices: polars' own batches read far ahead, and memory grows with the file."""
        for start in range(0, max(n_rows, 1), step):
            yield frame.slice(start, step).collect().with_row_index(LINE, start + 1)

    return Opened(batches, ["Parquet"], is_typed=True)


def _workbook(path: Path, options: FileOptions) -> Opened:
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


def _json_lines(path: Path, encoding: str) -> Iterator[pl.DataFrame]:
    done = 0
    with open_text(path, encoding) as file:
        while block := read_lines(file):
            texts = block.removesuffix("\n").split("\n")
            records = {line: _record(line, text) for line, text in enumerate(texts, done + 1) if text.strip()}
            done += len(texts)
            keys = dict.fromkeys(key for record in records.values() for key in record)
            check_width(len(keys))
            columns = {key: [_json_text(record.get(key)) for record in records.values()] for key in keys}
            yield pl.DataFrame(columns | {LINE: list(records)}, dict.fromkeys(keys, pl.String) | {LINE: pl.Int64})


_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)  # numbers stay as typed


def _record(line: int, text: str) -> dict[str, Any]:
    try:
        record = _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"line {line} is not valid JSON ({getattr(error, 'msg', error)}). Mend that line") from None
    if not isinstance(record, dict):
        raise ValueError(f"line {line} is not a JSON object. JSON Lines has one object on each line")
    return record


def _json_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _folder(path: Path, options: FileOptions) -> Opened:
    """One subfolder a class, one file a document. Hidden files are passed over."""
    found = (file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file())
    files = [file for file in found if not any(part.startswith(".") for part in file.parts)]
    if not files:
        raise ValueError("it has no files. Give a folder with one subfolder of documents for each class")

    def row(number: int, file: Path) -> Row:
        try:
            with open_bytes(path / file) as raw:
                encoding = options.encoding or detect_encoding(raw)
            with open_text(path / file, encoding) as document:
                text = document.read(MAX_CELL_CHARACTERS + 1)
            if len(text) > MAX_CELL_CHARACTERS:
                raise ValueError(f"it is longer than the limit of {MAX_CELL_CHARACTERS:,} characters")
        except ValueError as error:
            raise ValueError(f"{file}: {error}") from None
        return number, [text, file.parts[0] if len(file.parts) > 1 else ""]

    header = Header(["text", FOLDER_LABEL], 0, 2)
    return Opened(
        lambda: map(header.frame, in_batches(row(number, file) for number, file in enumerate(files, 1))),
        ["a folder of documents"],
        dict.fromkeys(header.names, "string"),
    )
