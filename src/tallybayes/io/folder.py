"""A folder of documents, with a subfolder for each class."""

from pathlib import Path

from tallybayes.io.decoding import detect_encoding, open_text
from tallybayes.io.grid import Header, Row, in_batches
from tallybayes.io.opened import Opened
from tallybayes.limits import MAX_CELL_CHARACTERS
from tallybayes.options import FileOptions
from tallybayes.schema.formats import CellFormat


def open_documents(folder: Path, files: list[Path], options: FileOptions) -> Opened:
    """Each file is a document."""

    def row(number: int, file: Path) -> Row:
        try:
            with open_text(file, options.encoding or detect_encoding(file)) as document:
                text = document.read(MAX_CELL_CHARACTERS + 1)
            if len(text) > MAX_CELL_CHARACTERS:
                raise ValueError(f"it is longer than the limit of {MAX_CELL_CHARACTERS:,} characters")
        except ValueError as error:
            raise ValueError(f"{file.relative_to(folder)}: {error}") from None
        *subfolders, _ = file.relative_to(folder).parts
        return number, [text, subfolders[0] if subfolders else ""]

    header = Header(["text", "label"], 0, 2)
    return Opened(
        lambda: map(header.frame, in_batches(row(number, file) for number, file in enumerate(files, 1))),
        ["a folder of documents"],
        header.names,
        unit="file",
        formats=dict.fromkeys(header.names, CellFormat("text")),
        target="label",
    )
