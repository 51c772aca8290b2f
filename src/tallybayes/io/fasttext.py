"""fastText's training files: on each line a word that starts with __label__, and the document."""

import re
from pathlib import Path

from tallybayes.io.decoding import numbered_lines
from tallybayes.io.grid import Header, Row, in_batches
from tallybayes.io.opened import Opened
from tallybayes.schema.formats import CellFormat

LABEL = re.compile(r"(?:^|\s)__label__(\S+)")


def open_fasttext(path: Path, encoding: str) -> Opened:
    header = Header(["text", "label"], 0, 2)
    return Opened(
        lambda: map(header.frame, in_batches(_row(*numbered) for numbered in numbered_lines(path, encoding))),
        ["fastText", encoding],
        header.names,
        formats=dict.fromkeys(header.names, CellFormat("text")),
        target="label",
    )


def _row(line: int, text: str) -> Row:
    if len(labels := set(LABEL.findall(text))) > 1:
        raise ValueError(f"line {line} has {len(labels)} labels, and a row can have one. Keep the main one")
    return line, [LABEL.sub("", text).strip(), "".join(labels)]
