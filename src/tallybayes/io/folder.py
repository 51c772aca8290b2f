"""A folder of documents, with a subfolder for each class."""

from pathlib import Path

from tallybayes.io.decoding import detect_encoding, open_bytes, open_text
from tallybayes.io.grid import Header, Opened, Row, in_batches
from tallybayes.limits import MAX_CELL_CHARACTERS
from tallybayes.options import FileOptions

FOLDER_LABEL = "label"


def open_folder(path: Path, options: FileOptions) -> Opened:
    """One subfolder a class, one file a document. Hidden files are passed over."""
    found = (file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file())
    files = [file for file in found if not any(part.startswith(".") for part in file.parts)]
    if not files:
        raise ValueError("it has no files. Give a folder with one subfolder of documents for each class")

    def row(number: int, file: Path) -> Row:
        try:
            with open_bytes(path / file) as raw:
                encoding = options.encoding or detect_encoding(raw)
            with open_text(path / file, encoding) as document:
                text = document.read(MAX_CELL_CHARACTERS + 1)
            if len(text) > MAX_CELL_CHARACTERS:
                raise ValueError(f"it is longer than the limit of {MAX_CELL_CHARACTERS:,} characters")
        except ValueError as error:
            raise ValueError(f"{file}: {error}") from None
        return number, [text, file.parts[0] if len(file.parts) > 1 else ""]

    header = Header(["text", FOLDER_LABEL], 0, 2)
    return Opened(
        lambda: map(header.frame, in_batches(row(number, file) for number, file in enumerate(files, 1))),
        ["a folder of documents"],
        dict.fromkeys(header.names, "string"),
    )
