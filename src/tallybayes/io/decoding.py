"""Unpack a file's bytes, detect their encoding, and decode them."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from compression import zstd
from itertools import islice
from pathlib import Path, PurePath
from typing import IO, Any, TextIO

import chardet

from tallybayes.base.interface import option
from tallybayes.base.limits import MAX_CELL_CHARACTERS

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ\0": lzma.open, b"\x28\xb5\x2f\xfd": zstd.open}
_UNPACKERS |= {b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)}
# pzstd starts a file with a skippable frame.
_UNPACKERS |= {b"%c\x2a\x4d\x18" % first: zstd.open for first in range(0x50, 0x60)}
UNPACKING_ERRORS = (EOFError, gzip.BadGzipFile, lzma.LZMAError, zstd.ZstdError, zlib.error)
_PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
_EVIDENCE = 2**25  # how many of the first bytes are searched
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_LOOKALIKES = ("cp1258", "iso8859-4", "mac-iceland", "mac-latin2", "utf-7")  # rare, and apt to claim Western text
_SURE = 0.2  # the confidence below which chardet itself drops a guess
_LEAST_EVIDENCE = 8  # bytes. A letter or two fit some rare code page well by chance
_WESTERN = "cp1252"
_FEW_WORDS = 400  # in bytes
# A lone sign such as the euro's, or an ASCII word with Western quotation marks: neither shows a language.
_SIGNS = re.compile(rb"[\x80-\xbf]|\x93?[A-Za-z\x91\x92]+\x94?")
_BEYOND_ASCII = re.compile(rb"[\x80-\xff][\x40-\xff]*")
_MOST_WORDS = 20_000


def plain_name(name: str) -> PurePath:
    """Return a file's name in lower case, without any suffix of compression such as .gz."""
    path = PurePath(name.lower())
    return path.with_suffix("") if path.suffix in _PACKED_SUFFIXES else path


def open_bytes(path: Path) -> Any:
    """Open a file for reading bytes, and unpack it if its first bytes show gzip, bzip2, xz or Zstandard."""
    with path.open("rb") as file:
        start = file.read(10)
    return next((unpack for magic, unpack in _UNPACKERS.items() if start.startswith(magic)), open)(path, "rb")


def detect_encoding(path: Path, usual: str | None = None) -> str:
    """Return the name of a file's encoding, or refuse where chardet cannot tell.

    `usual` is the encoding of a model's training file. It is assumed for a file that is not Unicode and has few words
    beyond ASCII.
    """
    with open_bytes(path) as file:
        words = _words_beyond_ascii(file.read(_EVIDENCE))
    guess, *others = chardet.detect_all(
        words,
        ignore_threshold=True,
        prefer_superset=not words.isascii(),
        exclude_encodings=_LOOKALIKES,
        empty_input_encoding=_WESTERN,
    )
    if guess["encoding"] is None and b"\0" in words:
        raise ValueError(f"it is not a text file. If it is, name its encoding with {option('encoding')}")
    name = codecs.lookup(guess["encoding"] or "utf-8").name  # text with many control characters gets no name
    if name.startswith(("utf", "iso2022", "hz")):  # the structure of the bytes proves these
        return name
    if words and words.isascii():
        return "utf-8"
    if usual and not usual.startswith("utf") and len(words) < _FEW_WORDS:
        return usual
    text = words.decode(name, "replace")
    if text == words.decode(_WESTERN, "replace") and guess["confidence"] < _SURE:  # a few accents never score high
        return _WESTERN
    rivals = [other["confidence"] for other in others if words.decode(other["encoding"] or name, "replace") != text]
    if guess["confidence"] < min(_SURE, 2 * max(rivals, default=0)) or len(words) < _LEAST_EVIDENCE:
        raise ValueError(
            f"it is not UTF-8, and has too few words to show its encoding. Name that with {option('encoding')}, "
            "such as cp1252 for Western Europe and the Americas"
        )
    return name


def _words_beyond_ascii(start: bytes) -> bytes:
    """Pick out what shows an encoding. On a whole table, chardet misses even a Chinese header among the numbers."""
    if start.isascii() or b"\0" in start[:4096] or start.startswith(_BYTE_ORDER_MARKS):
        return start
    end = start.rfind(b"\n") if len(start) == _EVIDENCE else len(start)  # the last character may have been cut in two
    found = islice(_BEYOND_ASCII.finditer(start, 0, end), _MOST_WORDS)
    words = (re.split(rb"[^A-Za-z]", start[max(word.start() - 12, 0) : word.start()])[-1] + word[0] for word in found)
    return b"".join(word + b" " for word in dict.fromkeys(words) if not _SIGNS.fullmatch(word))


def codec_name(encoding: str) -> str:
    """Return Python's name for an encoding. For UTF-8, name the codec that drops a byte order mark."""
    try:
        name = codecs.lookup(encoding).name
        io.TextIOWrapper(io.BytesIO(), name)  # this refuses a codec that is not for text
    except LookupError:
        raise ValueError(f"there is no encoding {encoding!r}. Give {option('encoding')} one such as utf-8") from None
    return "utf-8-sig" if name == "utf-8" else name


def open_text(path: Path, encoding: str) -> TextIO:
    """Open a file as text, in which every kind of line end is a newline and a byte order mark is dropped."""
    name = codec_name(encoding)
    return io.TextIOWrapper(open_bytes(path), name)


def read_line[Text: (str, bytes)](file: IO[Text]) -> Text:
    """Read the next line of a text or binary file, and refuse one that is over the limit."""
    line = file.readline(MAX_CELL_CHARACTERS + 1)
    if len(line) > MAX_CELL_CHARACTERS:
        raise ValueError(f"a line is longer than the limit of {MAX_CELL_CHARACTERS:,} characters")
    return line


def numbered_lines(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    """Yield the number and the trimmed text of each line that is not blank."""
    with open_text(path, encoding) as file:
        for number, line in enumerate(iter(lambda: read_line(file), ""), 1):
            if text := line.strip():
                yield number, text
