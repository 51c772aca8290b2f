"""Mail as text: a message's subject, sender and body. Nothing in a message can stop the reading."""

import binascii
import codecs
import email
import mailbox
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from email.errors import HeaderParseError, InvalidBase64LengthDefect
from email.header import decode_header
from email.message import Message
from html.parser import HTMLParser
from pathlib import Path
from typing import Any, NamedTuple

import chardet

from tallybayes.limits import MAX_CELL_CHARACTERS

MBOX_SUFFIXES = (".mbox", ".mbx")
_HEADER = re.compile(rb"(?m)^([!-9;-~]+):")
_USUAL_HEADERS = frozenset(
    b"cc content-type date delivered-to from message-id mime-version received return-path subject to".split()
)
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "euc_kr": "cp949", "shift_jis": "cp932"}
_EMPTY_TAGS = re.compile("area|base|[bh]r|col|embed|img|input|link|meta|source|wbr")
_HIDDEN = re.compile(r"(?i)display\s*:\s*none|visibility\s*:\s*hidden")
_BLOCKS = re.compile("address|blockquote|[bh]r|center|d[dlt]|div|h[1-6]|img|li|option|p|pre|t[dhr]|table")


class Mail(NamedTuple):
    message_id: str
    subject: str
    sender: str
    text: str


def looks_like_mail(start: bytes) -> bool:
    """Whether a file's first bytes are a block of headers, with two of the usual ones, or one after a From line."""
    head = re.sub(rb"\r\n?", b"\n", start).removeprefix(codecs.BOM_UTF8).lstrip().partition(b"\n\n")[0]
    if has_envelope := head.startswith(b"From "):
        head = head.partition(b"\n")[2]
    names = {name.lower() for name in _HEADER.findall(head)}
    is_title = not (has_envelope or b"@" in head or b"subject" in names)  # a table's may have From: and To: dates
    return bool(_HEADER.match(head)) and len(names & _USUAL_HEADERS) + has_envelope >= 2 and not is_title


def messages_in(mbox: Path) -> Iterator[bytes]:
    """A line that starts with "From " and has no headers below it is still the body, as some writers leave it."""
    parts: list[bytes] = []
    with closing(mailbox.mbox(mbox, create=False)) as box:
        for key in box.iterkeys():
            part = box.get_file(key, from_=True).read(MAX_CELL_CHARACTERS // 2)
            if parts and _HEADER.match(part.partition(b"\n")[2]):
                yield b"\n".join(parts)
                parts = []
            parts.append(part)
    if parts:
        yield b"\n".join(parts)


def read_mail(content: bytes) -> Mail:
    try:
        message = email.message_from_bytes(content.removeprefix(codecs.BOM_UTF8).lstrip())
        mail = Mail(
            _header(message, "message-id"), _header(message, "subject"), _header(message, "from"), _body(message)
        )
    except Exception:  # the parsers raise many kinds, as on parts that nest too deeply
        mail = Mail("", "", "", decoded(content))
    return Mail(*(text[: MAX_CELL_CHARACTERS // 4].encode(errors="replace").decode() for text in mail))


def decoded(content: bytes, charset: str | None = None) -> str:
    """Senders often name no charset, an unknown one, a smaller one than they use, or their program's default."""
    with suppress(LookupError, ValueError):
        name = codecs.lookup(charset or "ascii").name
        if name == "iso8859-1":
            name = "cp1252" if "\ufffd" in content.decode(errors="replace") else "utf-8"
        if name != "ascii" or content.isascii():
            return content.decode(_SUPERSETS.get(name, name), "replace")
    return content.decode(chardet.detect(content, prefer_superset=True)["encoding"] or "utf-8", "replace")


def _header(message: Message, name: str) -> str:
    raw = next((value for key, value in message.raw_items() if key.lower() == name), "")
    value = " ".join(decoded(raw.encode("ascii", "surrogateescape")).split())
    with suppress(HeaderParseError):
        parts = decode_header(value)
        value = "".join(
            part if isinstance(part, str) else decoded(part, charset or "raw-unicode-escape") for part, charset in parts
        )
    return " ".join(value.split())


def _body(part: Message) -> str:
    """The text that a reader would see: no attachments, and of alternatives the last."""
    if part.is_multipart():
        texts = [text for child in part.get_payload() if (text := _body(child)).strip()]  # type: ignore[arg-type]
        return "\n".join(texts[-1:] if part.get_content_subtype() == "alternative" else texts)
    if part.get_content_maintype() not in ("text", "multipart") or part.get_content_disposition() == "attachment":
        return ""
    content: Any = part.get_payload(decode=True) or b""
    if any(isinstance(defect, InvalidBase64LengthDefect) for defect in part.defects):  # as when it is cut short
        content = binascii.a2b_base64(content.rstrip(b"=")[:-1] + b"==")
    text = decoded(content, part.get_content_charset())
    return _VisibleText.of(text) if part.get_content_subtype() == "html" else text


class _VisibleText(HTMLParser):
    """A tag within a line, such as <b>, does not part a word. Spam pads itself with hidden text."""

    def __init__(self) -> None:
        super().__init__()
        self.texts: list[str] = []
        self.hiding: list[str] = []  # the open tags of the kind that began to hide text

    @classmethod
    def of(cls, html: str) -> str:
        parser = cls()
        parser.feed(html.replace("<![", "<!"))  # a marked section that it does not know would stop it
        parser.close()
        return " ".join("".join(parser.texts).split())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        hides = tag in ("script", "style", "title") or "hidden" in given or _HIDDEN.search(given.get("style") or "")
        if tag in self.hiding or (hides and not self.hiding and not _EMPTY_TAGS.fullmatch(tag)):
            self.hiding.append(tag)
        self._part_at(tag)

    def handle_endtag(self, tag: str) -> None:
        self._part_at(tag)
        if tag in self.hiding:
            self.hiding.pop()

    def handle_data(self, data: str) -> None:
        if not self.hiding:
            self.texts.append(data)

    def _part_at(self, tag: str) -> None:
        if _BLOCKS.fullmatch(tag):
            self.handle_data(" ")
