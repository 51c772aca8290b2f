"""Text that is no table: a document on each line, in each file of a folder, or in each message of a mailbox."""

import codecs
import io
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tallybayes.base.interface import option, warn
from tallybayes.base.limits import MAX_CELL_CHARACTERS
from tallybayes.io.decoding import codec_name, detect_encoding, open_bytes, open_text, plain_name, read_line
from tallybayes.io.grid import Header, Row, in_batches
from tallybayes.io.mail import MBOX_SUFFIXES, Mail, decode_text, looks_like_mail, messages_in, read_mail, unwrap_emlx
from tallybayes.io.opened import MAIL_TEXTS, Opened, OpenRequest
from tallybayes.schema.formats import CellFormat
from tallybayes.tables.cell import escape_surrogates

_LINES = "a document on each line"


def open_text_rows(rows: Callable[[], Iterable[Row]], notes: list[str], names: list[str]) -> Opened:
    """Open numbered rows whose cells are all text, under these column names."""
    header, formats = Header(names, 0, len(names)), dict.fromkeys(names, CellFormat("text"))
    return Opened(lambda: map(header.frame, in_batches(rows())), notes, names, formats=formats)


def open_lines(path: Path, encoding: str) -> Opened:
    """Open a file with a document on each line. A blank line is a row too, so that answers stay beside their lines."""

    def rows() -> Iterator[Row]:
        with open_text(path, encoding) as file:
            yield from enumerate(([line.removesuffix("\n")] for line in iter(lambda: read_line(file), "")), 1)

    return replace(open_text_rows(rows, [_LINES, encoding], ["text"]), texts=["text"])


def open_arriving_lines(pipe: io.BufferedIOBase, encoding: str) -> Opened:
    """Open a pipe with a document on each line, to be read once.

    Each batch has the whole lines that have arrived, so that none waits for a later one.
    """
    header = Header(["text"], 0, 1)

    def read() -> Iterator[pl.DataFrame]:
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(codec_name(encoding))("replace"), True)
        n_lines, parts, size = 0, [], 0
        yield header.frame([])
        with pipe:
            for block in chain(iter(lambda: pipe.read1(2**20), b""), [b""]):
                parts.append(decoder.decode(block, final=not block))
                if "\ufffd" in parts[-1] or "\0" in parts[-1]:
                    warn(f"Some lines are not {encoding}. Name their encoding with {option('encoding')}.")
                if (size := size + len(parts[-1])) > MAX_CELL_CHARACTERS + 2**20:
                    raise ValueError(f"a line is longer than the limit of {MAX_CELL_CHARACTERS:,} characters")
                if "\n" in parts[-1] or not block:
                    *lines, rest = "".join(parts).split("\n")
                    if rest and not block:  # the last line has no line end
                        lines.append(rest)
                    yield header.frame(enumerate(([line] for line in lines), n_lines + 1))
                    n_lines, parts, size = n_lines + len(lines), [rest], len(rest)

    formats = {"text": CellFormat("text")}
    return Opened(read, [_LINES, encoding], ["text"], formats=formats, texts=["text"], is_arriving=True)


COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"  # how the older files of Microsoft Office start
_START = 2**14  # bytes, in which the usual headers come
_MAILDIR = ("cur", "new")
_INDEXES = (".msf", ".plist", "table_of_contents")  # which mail programs keep beside their mailboxes
_MODELS = (".tb", ".tb.rows")


class Document(NamedTuple):
    """A file, with the `name` that its rows carry. Its `kind` is "text", "mail" or "mbox"."""

    path: Path
    name: str
    label: str
    kind: str


def file_kind(path: Path, name: str) -> str:
    """Return "mbox", "mail" or "text", as a file's name and first bytes show."""
    suffix = plain_name(name).suffix
    with open_bytes(path) as file:
        start = file.read(_START)
    check_not_outlook(start, name)
    start = start.removeprefix(codecs.BOM_UTF8).lstrip()
    if start.startswith(b"From ") and suffix != ".eml" and (suffix in MBOX_SUFFIXES or looks_like_mail(start)):
        return "mbox"
    if suffix in MBOX_SUFFIXES and not start:
        return "mbox"
    return "mail" if suffix in (".eml", ".emlx") or looks_like_mail(start) else "text"


def check_not_outlook(start: bytes, name: str) -> None:
    if start.startswith(COMPOUND_FILE) and plain_name(name).suffix == ".msg":
        name = Path(name).name
        raise ValueError(f"{name} is in Outlook's own format, which tallybayes does not read. Save it as .eml")


def documents_in(folder: Path, files: list[Path]) -> list[Document]:
    """List the documents among a folder's files, each labelled by its top subfolder or mailbox."""
    candidates = {file.parent.parent for file in files if file.parent.name in _MAILDIR}
    maildirs = set(filter(_is_maildir, candidates))
    found = []
    for file in files:
        name = file.relative_to(folder)
        if file.parent.parent in maildirs and file.parent.name in _MAILDIR:
            kind, owner = "mail", name.parent.parent
        elif maildirs.isdisjoint(file.parents) and not file.name.endswith(_INDEXES + _MODELS):
            kind = file_kind(file, file.name)
            owner = name if kind == "mbox" else name.parent
        else:
            continue
        label = owner.parts[0] if owner.parts else ""
        if plain_name(label).suffix in MBOX_SUFFIXES:
            label = label[: len(plain_name(label).stem)]
        found.append(Document(file, name.as_posix(), label, kind))
    return found


def _is_maildir(folder: Path) -> bool:
    """Say whether a folder is a Maildir.

    Copying often loses an empty `tmp` or `new`, but a class may be called "new" too.
    """
    names = {child.name for child in folder.iterdir() if child.is_dir() and not child.name.startswith(".")}
    return names >= {*_MAILDIR, "tmp"} or ("cur" in names and names <= {*_MAILDIR, "tmp"})


def open_documents(found: list[Document], request: OpenRequest, *, is_folder: bool) -> Opened:
    """Open documents as a table, with a row for each file, or for each message if any file is mail."""
    has_mail = any(document.kind != "text" for document in found)
    keys, texts = (["id", "message_id"], MAIL_TEXTS) if has_mail else (["id"], ["text"])
    read = _read_messages if has_mail else _read_document

    def rows() -> Iterator[list[str]]:
        for document in found:
            for name, cells in read(document, request):
                if is_folder or any(map(str.strip, cells)):  # an empty file by itself is no row
                    yield [escape_surrogates(name) or "", *cells, escape_surrogates(document.label) or ""]

    what = "mail" if has_mail else "documents"
    note = f"a folder of {what}" if is_folder else "mail" if has_mail else "one document"
    opened = open_text_rows(lambda: enumerate(rows(), 1), [note], [*keys, *texts, "label"])
    return replace(opened, texts=texts, keys=keys, target="label", unit="message" if has_mail else "file")


def _read_document(document: Document, request: OpenRequest) -> Iterator[tuple[str, Sequence[str]]]:
    """Yield the one row of a text file: its name, and its whole text as one cell."""
    try:
        with open_text(document.path, request.options.encoding or detect_encoding(document.path)) as file:
            text = file.read(MAX_CELL_CHARACTERS + 1)
        if len(text) > MAX_CELL_CHARACTERS:
            raise ValueError(f"it is longer than the limit of {MAX_CELL_CHARACTERS:,} characters")
    except ValueError as error:
        raise ValueError(f"{document.name}: {error}") from None
    yield document.name, [text]


def _read_messages(document: Document, request: OpenRequest) -> Iterator[tuple[str, Mail]]:
    """Yield each message in a file with its name: the file's, and in a mailbox of several, its number from 1.

    A file of plain text becomes one message without headers.
    """
    path = document.path
    with open_bytes(path) as file:
        if document.kind != "mbox":
            content = file.read(MAX_CELL_CHARACTERS // 2)
            content = unwrap_emlx(content) if plain_name(path.name).suffix == ".emlx" else content
            mail = read_mail(content) if document.kind == "mail" else Mail("", "", "", decode_text(content))
            yield document.name, mail
            return
        start = file.peek(_START)
        if not isinstance(file, io.BufferedReader) or b"\n" not in start or not start.startswith(b"From "):
            # `mailbox` reads no packed file, none whose lines end in carriage returns, and nothing before "From ".
            file.read(len(start) - len(start.removeprefix(codecs.BOM_UTF8).lstrip()))
            with (path := request.scratch()).open("w", encoding="latin-1", newline="\n") as copy:
                shutil.copyfileobj(io.TextIOWrapper(file, "latin-1"), copy)
    messages = messages_in(path)
    first = list(islice(messages, 2))
    for number, content in enumerate(chain(first, messages), 1):
        yield f"{document.name}#{number}" if len(first) > 1 else document.name, read_mail(content)
