"""Tell a file's format, and open it as batches. Cells are strings, except in Parquet."""

from pathlib import Path

from tallybayes.io.arff import Arff
from tallybayes.io.decoding import detect_encoding, open_bytes, open_text
from tallybayes.io.delimited import Delimited
from tallybayes.io.folder import open_folder
from tallybayes.io.grid import Opened
from tallybayes.io.json_lines import json_batches
from tallybayes.io.parquet import open_parquet
from tallybayes.io.workbook import open_workbook
from tallybayes.options import FileOptions


def open_file(path: Path, name: str, options: FileOptions) -> Opened:
    if path.is_dir():
        return open_folder(path, options)
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    with open_bytes(path) as file:
        magic = file.read(4)
        if magic == b"PAR1" or (magic and suffix == ".parquet"):
            return open_parquet(path)
        if magic == b"PK\x03\x04" or (magic and suffix == ".xlsx"):
            return open_workbook(path, options)
        file.seek(0)
        encoding = options.encoding or detect_encoding(file)
    with open_text(path, encoding) as file:
        start = file.read(2**14).lstrip().lower()
    if suffix in (".jsonl", ".ndjson") or start.startswith('{"'):
        return Opened(lambda: json_batches(path, encoding), ["JSON Lines", encoding])
    if suffix == ".arff" or (start.startswith(("%", "@")) and "@relation" in start):
        arff = Arff(path, encoding)
        return Opened(arff.batches, ["ARFF", encoding], arff.types)
    delimited = Delimited(path, encoding, options)
    return Opened(delimited.batches, ["CSV", encoding, *delimited.notes])
