"""From a file's bytes, packed or not, to text."""

import bz2
import codecs
import gzip
import io
import lzma
import re
from collections.abc import Iterator
from compression import zstd
from itertools import islice
from pathlib import Path, PurePath
from typing import Any, TextIO

import chardet

from tallybayes.interface import option
from tallybayes.limits import MAX_CELL_CHARACTERS

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ\0": lzma.open, b"\x28\xb5\x2f\xfd": zstd.open}
_UNPACKERS |= {b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)}
_UNPACKERS |= {
    b"%c\x2a\x4d\x18" % first: zstd.open for first in range(0x50, 0x60)
}  # a skippable frame, as pzstd writes
_PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
_EVIDENCE = 2**25
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_ENOUGH = 400  # bytes of distinct words beyond ASCII
_HEAD_START = 0.03
_BEYOND_ASCII = re.compile(rb"[\x80-\xff][\x40-\xff]*")
_MOST_WORDS = 20_000


def plain_name(name: str) -> PurePath:
    """In lower case, and without the suffix of its packing."""
    path = PurePath(name.lower())
    return path.with_suffix("") if path.suffix in _PACKED_SUFFIXES else path


def open_bytes(path: Path) -> Any:
    with path.open("rb") as file:
        start = file.read(10)
    return next((unpack for magic, unpack in _UNPACKERS.items() if start.startswith(magic)), open)(path, "rb")


def detect_encoding(path: Path, usual: str | None = None) -> str:
    """Name a file's encoding. One with too few telling words has the `usual` one, if that can read it."""
    with open_bytes(path) as file:
        start = file.read(_EVIDENCE)
    telling = _telling(start)
    is_short = len(telling) < _ENOUGH and b"\0" not in start and not start.startswith(_MARKS)
    if usual and is_short and not usual.startswith("utf") and _can_decode(start, usual):
        return "utf-8" if _can_decode(start, "utf-8") else usual
    if not telling and start:  # only lone bytes, such as euro signs, which show no language
        return "cp1252"
    guesses = chardet.detect_all(
        telling,
        prefer_superset=not start.isascii(),
        ignore_threshold=True,
        exclude_encodings=["mac-latin2", "utf-7"],  # which claim curly quotes, and a plus before a word
    )
    # An accent or two fit dozens of code pages equally, and the Western one is far the commonest.
    best = max(guesses, key=lambda guess: guess["confidence"] + _HEAD_START * (guess["encoding"] == "Windows-1252"))
    name = best["encoding"]
    if name is None and b"\0" in start:  # other control characters occur in text
        raise ValueError(f"it is not a text file. If it is, name its encoding with {option('encoding')}")
    return "utf-8" if name is None or name == "ascii" else codecs.lookup(name).name


def _can_decode(content: bytes, encoding: str) -> bool:
    try:
        codecs.getincrementaldecoder(encoding)().decode(content[: 2**20])
    except UnicodeError, LookupError:
        return False
    return True


def _telling(start: bytes) -> bytes:
    """The distinct words beyond ASCII. On a whole table, chardet misses even a Chinese header among the numbers."""
    if start.isascii() or b"\0" in start[:4096] or start.startswith(_MARKS):
        return start
    found = islice(
        _BEYOND_ASCII.finditer(start, 0, start.rfind(b"\n") if len(start) == _EVIDENCE else len(start)), _MOST_WORDS
    )
    words = (re.split(rb"[^A-Za-z]", start[max(word.start() - 12, 0) : word.start()])[-1] + word[0] for word in found)
    return b"".join(word + b" " for word in dict.fromkeys(words) if len(word) > 1)


def codec_name(encoding: str) -> str:
    """Of the codec that also drops a byte order mark."""
    try:
        name = codecs.lookup(encoding).name
        io.TextIOWrapper(io.BytesIO(), name)  # which refuses one that is not for text
    except LookupError:
        raise ValueError(f"there is no encoding {encoding!r}. Give {option('encoding')} one such as utf-8") from None
    return "utf-8-sig" if name == "utf-8" else name


def open_text(path: Path, encoding: str) -> TextIO:
    """Every kind of line end reads as a newline, and a byte order mark is dropped."""
    name = codec_name(encoding)
    return io.TextIOWrapper(open_bytes(path), name)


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
