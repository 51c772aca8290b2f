"""From a file's bytes, packed or not, to text."""

import bz2
import codecs
import gzip
import io
import lzma
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import chardet

from tallybayes.interface import option
from tallybayes.limits import MAX_CELL_CHARACTERS

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ\0": lzma.open}
_UNPACKERS |= {b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)}
PACKED_SUFFIXES = (".gz", ".bz2", ".xz")
_EVIDENCE = 2**25


def open_bytes(path: Path) -> Any:
    with path.open("rb") as file:
        start = file.read(10)
    return next((unpack for magic, unpack in _UNPACKERS.items() if start.startswith(magic)), open)(path, "rb")


def detect_encoding(path: Path) -> str:
    with open_bytes(path) as file:
        start = file.read(_EVIDENCE)
    name = chardet.detect(start, max_bytes=_EVIDENCE, prefer_superset=not start.isascii())["encoding"]
    if name is None:
        raise ValueError(f"it is not a text file. If it is, name its encoding with {option('encoding')}")
    return "utf-8" if name == "ascii" else codecs.lookup(name).name


def open_text(path: Path, encoding: str) -> TextIO:
    """Every kind of line end reads as a newline, and a byte order mark is dropped."""
    try:
        name = codecs.lookup(encoding).name
        return io.TextIOWrapper(open_bytes(path), "utf-8-sig" if name == "utf-8" else name)
    except LookupError:
        raise ValueError(f"there is no encoding {encoding!r}. Give {option('encoding')} one such as utf-8") from None


def read_line(file: Any) -> Any:
    """The next line of a text or binary file, within the limit."""
    line = file.readline(MAX_CELL_CHARACTERS + 1)
    if len(line) > MAX_CELL_CHARACTERS:
        raise ValueError(f"a line is longer than the limit of {MAX_CELL_CHARACTERS:,} characters")
    return line


def numbered_lines(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, trimmed, with its number."""
    with open_text(path, encoding) as file:
        for number, line in enumerate(iter(lambda: read_line(file), ""), 1):
            if text := line.strip():
                yield number, text
