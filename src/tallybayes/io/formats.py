"""Tell a file's format from its first bytes and its name, and open it."""

import re
import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path

from tallybayes.base.limits import MAX_UNPACKED_BYTES
from tallybayes.io import documents
from tallybayes.io.declared import Arff, apply_orange_header
from tallybayes.io.decoding import detect_encoding, open_bytes, open_text, plain_name
from tallybayes.io.delimited import Delimited
from tallybayes.io.header import USUAL_NAMES, name_key
from tallybayes.io.json_records import open_json_array, open_json_objects
from tallybayes.io.labelled_lines import FASTTEXT_LABEL, LIBSVM_ROW, open_fasttext, open_libsvm
from tallybayes.io.opened import Opened, OpenRequest
from tallybayes.io.parquet import open_parquet
from tallybayes.io.records import Dialect
from tallybayes.schema.options import FileOptions
from tallybayes.schema.schema import Schema

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")
_EVEN_ROWS = 5  # fewer may have as many commas each by chance
_DEFLATE64 = 9  # zip's number for the method that Windows chooses for large files
_OTHER_MAGIC = {b"$FL2": "SPSS", b"$FL3": "SPSS", b"<stata_dta>": "Stata", b"HEADER RECORD*": "SAS", b"ARROW1": "Arrow"}
_OTHER_MAGIC |= {bytes(12) + b"\xc2\xea\x81\x60": "SAS", b"SQLite format 3": "SQLite"}
_OTHER_SUFFIXES = {".sav": "SPSS", ".dta": "Stata", ".sas7bdat": "SAS", ".rds": "R", ".rdata": "R"}


def open_file(path: Path, name: str, request: OpenRequest) -> Opened:
    """Open a file or folder in the format that it shows. `name` is the user's for it, since `path` may be a copy."""
    if path.is_dir():
        return _open_folder(path, request)
    suffix, options = plain_name(name).suffix, request.options
    with open_bytes(path) as file:
        magic = file.read(64)
    documents.check_not_outlook(magic, name)
    if magic.startswith(b"PAR1") or (magic and suffix == ".parquet"):
        return open_parquet([path])
    if magic.startswith((b"PK\x03\x04", documents.COMPOUND_FILE)) or (magic and suffix == ".xlsx"):
        return _open_archive(path, magic, request)
    other = next((program for start, program in _OTHER_MAGIC.items() if magic.startswith(start)), None)
    if other := other or (_OTHER_SUFFIXES.get(suffix) if b"\0" in magic else None):
        raise ValueError(f"it is in the format of {other}, which tallybayes does not read. Save it as CSV or Parquet")
    if options.lines:
        return documents.open_lines(path, options.encoding or detect_encoding(path))
    is_named_a_table = suffix in _TABLE_SUFFIXES or options.separator is not None
    whole = documents.Document(path, name, "", "text" if is_named_a_table else documents.file_kind(path, name))
    if whole.kind == "text" and options.lines is None and (opened := _open_text(path, suffix, request)):
        return opened
    return documents.open_documents([whole], request, is_folder=False)


def _open_text(path: Path, suffix: str, request: OpenRequest) -> Opened | None:
    """Open a text file in the format that its first lines show. Return None if it is all one document."""
    options, schema = request.options, request.schema
    encoding = options.encoding or detect_encoding(path, request.look.encoding if request.look else None)
    with open_text(path, encoding) as file:
        start = file.read(2**16).lstrip()
    lines = [line for line in start.splitlines()[:-1] or [start] if line.strip() and not line.startswith("#")][:20]
    if suffix in (".jsonl", ".ndjson") or re.match(r'\{\s*"', start):
        return open_json_objects(path, encoding, request.expected)
    if re.match(r"\[\s*\{", start) or (suffix == ".json" and start.startswith("[")):
        return open_json_array(path, encoding, request.expected)
    if suffix == ".arff" or (start.startswith(("%", "@")) and "@relation" in start.lower()):
        return Arff(path, encoding)
    has_label = bool(lines) and FASTTEXT_LABEL.search(lines[0]) and options.separator is None
    if has_label and not re.match(r"__label__[^\s,;]*[,;]", lines[0]):  # a separator after the label shows a table
        return open_fasttext(path, encoding)
    if any(":" in line for line in lines) and all(map(LIBSVM_ROW.fullmatch, lines)):
        return open_libsvm(path)
    if schema and schema.takes_documents and not _is_table(start.splitlines()[:20], suffix, options, schema):
        return documents.open_lines(path, encoding) if request.takes_lines or options.header is False else None
    delimited = Delimited(path, suffix, encoding, request)
    return apply_orange_header(delimited) if suffix == ".tab" else delimited


def _is_table(lines: Sequence[str], suffix: str, options: FileOptions, schema: Schema) -> bool:
    """Say whether a file for a model of documents is a table, given its first `lines`. Prose has commas too."""
    if suffix in _TABLE_SUFFIXES or options.header or {options.separator, options.quote, options.skip} != {None}:
        return True
    names = {name_key(str(name)) for name in (*schema.columns, schema.target) if isinstance(name, str)}
    for separator in "\t;|,":
        rows = [Dialect(separator, '"').split_loosely(line + "\n") for line in lines]
        for place, cells in enumerate(rows[:10] if options.header is None else []):
            keys = set(map(name_key, cells))
            if keys & (names | USUAL_NAMES) if place == 0 else len(keys & names) > 1:
                return True
        # Without a header, rows of one width are a table for a model whose columns have no names either.
        widths = set(map(len, rows))
        is_numbered = not schema.is_named or all(re.fullmatch(r"column_\d+", str(name)) for name in schema.used)
        is_even = len(widths) == 1 and min(widths) > 1 and (separator == "\t" or len(rows) >= _EVEN_ROWS)
        if is_numbered and is_even and min(widths) - len(schema.columns) in (0, 1):
            return True
    return False


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in path.parts)


def _open_folder(folder: Path, request: OpenRequest) -> Opened:
    """Open a folder of Parquet parts, or else of documents."""
    files = [file for file in sorted(folder.rglob("*")) if file.is_file() and not _is_hidden(file.relative_to(folder))]
    if parts := [file for file in files if file.suffix.lower() in (".parquet", ".parq", ".pq")]:
        return open_parquet(parts, is_folder=True)
    if not (found := documents.documents_in(folder, files)):
        raise ValueError("it has no files. Give a folder with one subfolder of documents for each class")
    return documents.open_documents(found, request, is_folder=True)


def _open_archive(path: Path, magic: bytes, request: OpenRequest) -> Opened:
    """Open a workbook, or a zip file that holds one table."""
    from tallybayes.io.workbook import open_workbook

    if magic.startswith(documents.COMPOUND_FILE):
        return open_workbook(path, request, "xls")
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB")
        names = [name for name in archive.namelist() if not name.endswith("/") and not _is_hidden(Path(name))]
        if {"[Content_Types].xml", "content.xml"} & set(names):
            return open_workbook(path, request, "xlsx" if "xl/workbook.xml" in names else "ods")
        tables = [name for name in names if not re.match(r"(?i)readme|licen[cs]e", Path(name).name)]
        if len(tables) != 1 or tables[0].lower().endswith(".zip"):
            raise ValueError(f"it holds {len(tables)} files, not one table: {tables[:5]}. Unpack it, and give one")
        if (entry := archive.getinfo(tables[0])).flag_bits & 1:
            raise ValueError("it has a password. Unpack it first")
        try:
            member = archive.open(entry)
        except NotImplementedError:
            name = "Deflate64" if entry.compress_type == _DEFLATE64 else f"zip's method {entry.compress_type}"
            raise ValueError(f"it is packed with {name}, which Python cannot read. Unpack it first") from None
        with member, (copy := request.scratch()).open("wb") as file:
            shutil.copyfileobj(member, file)
    return open_file(copy, tables[0], request)
