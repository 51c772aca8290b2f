"""Tell a file's format from its first bytes and its name, and open it."""

import re
import shutil
import zipfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from tallybayes.base.limits import MAX_UNPACKED_BYTES
from tallybayes.io import labelled_lines
from tallybayes.io.declared import Arff, with_orange_header
from tallybayes.io.decoding import detect_encoding, open_bytes, open_text, plain_name
from tallybayes.io.delimited import Delimited
from tallybayes.io.documents import TABLE_SUFFIXES, is_table, open_lines
from tallybayes.io.folder import (
    COMPOUND_FILE,
    Document,
    check_is_no_outlook_message,
    documents_in,
    kind_of,
    open_documents,
)
from tallybayes.io.json_records import open_json_array, open_json_objects
from tallybayes.io.opened import Opened
from tallybayes.io.parquet import open_parquet
from tallybayes.schema.options import FileOptions
from tallybayes.schema.schema import Look, Schema

_DEFLATE64 = 9  # which Windows chooses for large files
_OTHER_MAGIC = {b"$FL2": "SPSS", b"$FL3": "SPSS", b"<stata_dta>": "Stata", b"HEADER RECORD*": "SAS", b"ARROW1": "Arrow"}
_OTHER_MAGIC |= {bytes(12) + b"\xc2\xea\x81\x60": "SAS", b"SQLite format 3": "SQLite"}
_OTHER_SUFFIXES = {".sav": "SPSS", ".dta": "Stata", ".sas7bdat": "SAS", ".rds": "R", ".rdata": "R"}


class Request(NamedTuple):
    """`expected` are columns that the caller will ask for, and `scratch` gives a path for an unpacked copy.

    `schema` is that of the model which will read the rows. `takes_lines` says what to do if they are bare text.
    """

    options: FileOptions
    expected: Collection[str]
    scratch: Callable[[], Path]
    schema: Schema | None
    takes_lines: bool


def open_file(path: Path, name: str, request: Request) -> Opened:
    if path.is_dir():
        return _open_folder(path, request)
    suffix, options = plain_name(name).suffix, request.options
    with open_bytes(path) as file:
        magic = file.read(64)
    check_is_no_outlook_message(magic, name)
    if magic.startswith(b"PAR1") or (magic and suffix == ".parquet"):
        return open_parquet([path])
    if magic.startswith((b"PK\x03\x04", COMPOUND_FILE)) or (magic and suffix == ".xlsx"):
        return _open_archive(path, magic, request)
    other = next((program for start, program in _OTHER_MAGIC.items() if magic.startswith(start)), None)
    if other := other or (b"\0" in magic and _OTHER_SUFFIXES.get(suffix)) or None:
        raise ValueError(f"it is in the format of {other}, which tallybayes does not read. Save it as CSV or Parquet")
    if options.lines:
        return open_lines(path, options.encoding or detect_encoding(path))
    is_named_a_table = suffix in TABLE_SUFFIXES or options.separator is not None
    whole = Document(path, name, "", "text" if is_named_a_table else kind_of(path, name))
    if whole.kind == "text" and options.lines is None and (opened := _open_text(path, suffix, request)):
        return opened
    return open_documents([whole], options, request.scratch, is_folder=False)


def _open_text(path: Path, suffix: str, request: Request) -> Opened | None:
    """None if it is one document."""
    options, schema = request.options, request.schema
    look = schema.look if schema else Look()
    encoding = options.encoding or detect_encoding(path, look.encoding if look else None)
    with open_text(path, encoding) as file:
        start = file.read(2**16).lstrip()
    lines = [line for line in start.splitlines()[:-1] or [start] if line.strip() and not line.startswith("#")][:20]
    if suffix in (".jsonl", ".ndjson") or re.match(r'\{\s*"', start):
        return open_json_objects(path, encoding, request.expected)
    if re.match(r"\[\s*\{", start) or (suffix == ".json" and start.startswith("[")):
        return open_json_array(path, encoding, request.expected)
    if suffix == ".arff" or (start.startswith(("%", "@")) and "@relation" in start.lower()):
        return Arff(path, encoding)
    if (
        lines
        and options.separator is None
        and labelled_lines.LABEL.search(lines[0])
        and not re.match(r"__label__[^\s,;]*[,;]", lines[0])
    ):
        return labelled_lines.open_fasttext(path, encoding)
    if any(":" in line for line in lines) and all(map(labelled_lines.ROW.fullmatch, lines)):
        return labelled_lines.open_libsvm(path)
    if schema and schema.takes_documents and not is_table(start.splitlines()[:20], suffix, options, schema):
        return open_lines(path, encoding) if request.takes_lines or options.header is False else None
    delimited = Delimited(path, suffix, encoding, options, request.expected, look)
    return with_orange_header(delimited) if suffix == ".tab" else delimited


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in path.parts)


def _open_folder(folder: Path, request: Request) -> Opened:
    files = [file for file in sorted(folder.rglob("*")) if file.is_file() and not _is_hidden(file.relative_to(folder))]
    if parts := [file for file in files if file.suffix.lower() in (".parquet", ".parq", ".pq")]:
        return open_parquet(parts, is_folder=True)
    if not (found := documents_in(folder, files)):
        raise ValueError("it has no files. Give a folder with one subfolder of documents for each class")
    return open_documents(found, request.options, request.scratch, is_folder=True)


def _open_archive(path: Path, magic: bytes, request: Request) -> Opened:
    """A workbook, or a zip file that holds one table."""
    from tallybayes.io.workbook import open_workbook

    options, expected, look = request.options, request.expected, request.schema and request.schema.look
    if magic.startswith(COMPOUND_FILE):
        return open_workbook(path, options, expected, look or Look(), "xls")
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB")
        names = [name for name in archive.namelist() if not name.endswith("/") and not _is_hidden(Path(name))]
        if {"[Content_Types].xml", "content.xml"} & set(names):
            return open_workbook(
                path, options, expected, look or Look(), "xlsx" if "xl/workbook.xml" in names else "ods"
            )
        tables = [name for name in names if not re.match(r"(?i)readme|licen[cs]e", Path(name).name)]
        if len(tables) != 1 or tables[0].lower().endswith(".zip"):
            raise ValueError(f"it holds {len(tables)} files, not one table: {tables[:5]}. Unpack it, and give one")
        if archive.getinfo(tables[0]).flag_bits & 1:
            raise ValueError("it has a password. Unpack it first")
        try:
            member = archive.open(tables[0])
        except NotImplementedError:
            method = archive.getinfo(tables[0]).compress_type
            name = "Deflate64" if method == _DEFLATE64 else f"zip's method {method}"
            raise ValueError(f"it is packed with {name}, which Python cannot read. Unpack it first") from None
        with member, (copy := request.scratch()).open("wb") as file:
            shutil.copyfileobj(member, file)
    return open_file(copy, tables[0], request)
