"""Mail as text: a message's subject, sender and body. Nothing in a message can stop the reading."""

import binascii
import codecs
import email
import mailbox
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from pathlib import Path
from typing import Any, NamedTuple

import chardet

from tallybayes.base.limits import MAX_CELL_CHARACTERS
from tallybayes.io.visible_text import visible_text

MBOX_SUFFIXES = (".mbox", ".mbx")
_HEADER = re.compile(rb"(?m)^([!-9;-~]+):")
_USUAL_HEADERS = frozenset(
    b"cc content-type date delivered-to from message-id mime-version received return-path subject to".split()
)
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "euc_kr": "cp949", "shift_jis": "cp932"}
_MEANINGS = {"ascii": None, "iso8859-1": ("utf-8", "cp1252")}  # what a default may stand for; None is anything
_SEPARATOR = re.compile(rb"From .*\d\d:\d\d.*\n[!-9;-~]+:")  # with its time, as in RFC 4155, and then a header
_ENCODED_WORDS = re.compile(r"(?:=\?[^?\s]+\?[BbQq]\?[ ->@-~]*\?=(?:\s+(?==\?))?)+")
_BASE64_LINES = re.compile(rb"\s*(?:[A-Za-z0-9+/]++=*[ \t]*(?:[\r\n]\s*|\Z))*+")
_READABLE = ("plain", "html")


class Mail(NamedTuple):
    """The parts of a message that become a row: its id, subject, sender and the text of its body."""

    message_id: str
    subject: str
    sender: str
    text: str


def looks_like_mail(start: bytes) -> bool:
    """Say whether bytes start with a block of headers that has two usual ones, or one after a From line."""
    head = re.sub(rb"\r\n?", b"\n", start).removeprefix(codecs.BOM_UTF8).lstrip().partition(b"\n\n")[0]
    if has_envelope := head.startswith(b"From "):
        head = head.partition(b"\n")[2]
    names = {name.lower() for name in _HEADER.findall(head)}
    is_title = not (has_envelope or b"@" in head or b"subject" in names)  # a table's may have From: and To: dates
    return bool(_HEADER.match(head)) and len(names & _USUAL_HEADERS) + has_envelope >= 2 and not is_title


def messages_in(mbox: Path) -> Iterator[bytes]:
    """Yield each message in an mbox file.

    Some writers do not escape a line of the body that starts with "From ". Such a line stays in its message.
    """
    parts: list[bytes] = []
    with closing(mailbox.mbox(mbox, create=False)) as box:
        for key in box.iterkeys():
            part = box.get_file(key, from_=True).read(MAX_CELL_CHARACTERS // 2)
            if parts and (_SEPARATOR.match(part) or looks_like_mail(part[: 2**14])):
                yield b"\n".join(parts)
                parts = []
            parts.append(re.sub(rb"(?m)^>(>*From )", rb"\1", part) if b">From " in part else part)
    if parts:
        yield b"\n".join(parts)


def read_mail(content: bytes) -> Mail:
    """Parse a message. One that cannot be parsed becomes a body without headers."""
    try:
        message = email.message_from_bytes(content.removeprefix(codecs.BOM_UTF8).lstrip())
        message_id, subject, sender = (_read_header(message, name) for name in ("message-id", "subject", "from"))
        mail = Mail(message_id, subject, sender, _read_body(message, _READABLE) or _read_body(message, None))
    except Exception:  # the parsers raise many kinds, as on parts that nest too deeply
        mail = Mail("", "", "", decode_text(content))
    return Mail(*(text[: MAX_CELL_CHARACTERS // 4].encode(errors="replace").decode() for text in mail))


def unwrap_emlx(content: bytes) -> bytes:
    """Take the message out of Apple's wrapping: its length on the first line, and a property list after it."""
    length, _, rest = content.partition(b"\n")
    return rest[: int(length)] if length.strip().isdigit() and len(length) < 20 else content


def decode_text(content: bytes, charset: str | None = None) -> str:
    """Decode text by its charset. Where that is absent, unknown or only a program's default, chardet chooses.

    Its best guess stands, as a mail reader's does: a sender must not be able to stop a filter.
    """
    name = _codec_of(charset)
    if name in _MEANINGS and (not content.isascii() or b"\x1b$" in content):  # ISO-2022 starts with this escape
        allowed = _MEANINGS[name]
        guess = chardet.detect(content, prefer_superset=True, include_encodings=allowed, exclude_encodings=["utf-7"])
        name = guess["encoding"] or "utf-8"
    return content.decode(_SUPERSETS.get(name, name), "replace")


def _codec_of(charset: str | None) -> str:
    """Name the codec of a charset. Mail without a known one is ASCII (RFC 2045, 5.2)."""
    with suppress(LookupError, ValueError):
        b" ".decode(charset or "ascii", "replace")  # this refuses a codec that is not for text
        return codecs.lookup(charset or "ascii").name
    return "ascii"


def _read_header(message: Message, name: str) -> str:
    """Decode a header. Raw bytes in it are UTF-8, as RFC 6532 allows, or else in the charset of the message."""
    raw = next((value for key, value in message.raw_items() if key.lower() == name), "")
    content = raw.encode("ascii", "surrogateescape")
    is_utf8 = "\ufffd" not in content.decode(errors="replace")
    charset = None if content.isascii() else "utf-8" if is_utf8 else _charset_of(message)
    return " ".join(_ENCODED_WORDS.sub(_decode_words, " ".join(decode_text(content, charset).split())).split())


def _charset_of(message: Message) -> str | None:
    """Return the first charset other than UTF-8 that any part of a message declares."""
    return next((name for name in message.get_charsets() if name and name != "utf-8"), None)


def _decode_words(words: re.Match[str]) -> str:
    """Decode a run of encoded words (RFC 2047), or return it unchanged if it is malformed."""
    try:
        parts = decode_header(words[0])
    except HeaderParseError:
        return words[0]
    return "".join(part if isinstance(part, str) else decode_text(part, charset) for part, charset in parts)


def _read_body(part: Message, subtypes: tuple[str, ...] | None) -> str:
    """Give the text of these subtypes, or of any, without attachments. Of alternatives the last counts (RFC 2046)."""
    encoding = str(part.get("content-transfer-encoding", "")).strip().lower()
    maintype, subtype = part.get_content_maintype(), part.get_content_subtype()
    if part.get_content_disposition() == "attachment" or (maintype == "message" and encoding == "base64"):
        return ""
    if part.is_multipart():
        texts = [text for child in part.get_payload() if (text := _read_body(child, subtypes))]  # type: ignore[arg-type]
        return "\n".join(texts[-1:] if subtype == "alternative" else texts)
    if maintype not in ("text", "multipart") or (subtypes and subtype not in subtypes):
        return ""
    content: Any = _from_base64(str(part.get_payload())) if encoding == "base64" else part.get_payload(decode=True)
    text = decode_text(content or b"", part.get_content_charset())
    if str(part.get_param("delsp", "")).lower() == "yes":  # a line may then break within a word (RFC 3676, 4.2)
        text = re.sub(r"(?m)(?<!^--) \r?\n", "", text)
    text = visible_text(text) if subtype.endswith("html") else text
    return text if text.strip() else ""


def _from_base64(payload: str) -> bytes:
    """Decode the lines before any footer that a mailing list has added. The last may have been cut short."""
    content = payload.encode(errors="replace")
    lines = _BASE64_LINES.match(content)[0].strip() or content  # type: ignore[index]
    runs = (re.sub(rb"[^A-Za-z0-9+/]", b"", run) for run in re.split(rb"=+", lines))
    whole = (run[:-1] if len(run) % 4 == 1 else run for run in runs)  # a lone last character cannot hold a byte
    return b"".join(binascii.a2b_base64(run + b"==") for run in whole if run)
