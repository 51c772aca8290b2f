"""Bytes to text."""

import codecs
import gzip
import io
from pathlib import Path
from typing import IO, Any, TextIO

import chardet

from tallybayes.limits import MAX_CELL_CHARACTERS

BLOCK = 2**23
_EVIDENCE = 100_000


def open_bytes(path: Path) -> Any:
    with path.open("rb") as file:
        is_packed = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if is_packed else path.open("rb")


def detect_encoding(file: IO[bytes]) -> str:
    """Show chardet the first line and those that are not ASCII, wherever they are."""
    evidence = bytearray(file.readline(_EVIDENCE))
    while len(evidence) < _EVIDENCE and (block := file.read(BLOCK) + file.readline(BLOCK)):
        if not block.isascii():
            evidence += b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
        if len(block) == 2 * BLOCK and b"\n" not in block and b"\r" not in block:
            break  # a line that may never end; the reader will say so
    name = chardet.detect(bytes(evidence), prefer_superset=not evidence.isascii())["encoding"]
    if name is None:
        raise ValueError("it is not a text file. If it is, name its encoding with --encoding")
    return codecs.lookup(name).name


def open_text(path: Path, encoding: str) -> TextIO:
    """Every kind of line end reads as a newline, and a byte order mark is dropped."""
    try:
        name = codecs.lookup(encoding).name
        return io.TextIOWrapper(open_bytes(path), "utf-8-sig" if name == "utf-8" else name)
    except LookupError:
        raise ValueError(f"there is no encoding {encoding!r}. Give --encoding one such as utf-8 or cp1252") from None


def read_line(file: TextIO) -> str:
    line = file.readline(MAX_CELL_CHARACTERS + 1)
    if len(line) > MAX_CELL_CHARACTERS:
        raise ValueError(f"a line is longer than the limit of {MAX_CELL_CHARACTERS:,} characters")
    return line


def read_lines(file: TextIO, size: int = BLOCK) -> str:
    """About `size` characters, up to a line end."""
    return file.read(size) + read_line(file)
