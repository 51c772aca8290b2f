"""Formats with a label at the start of each line: fastText's documents and libsvm's sparse rows."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from tallybayes.io.decoding import numbered_lines, open_bytes
from tallybayes.io.grid import Header, Row, check_width, in_batches, typed_column
from tallybayes.io.opened import LINE, Opened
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


ROW = re.compile(r"[+-]?[0-9.]+(?: +qid:\d+)?(?:[ \t]+\d+:[0-9.eE+-]+)*\s*(?:#.*)?")
_CELLS_AT_ONCE = 2**24


def open_libsvm(path: Path) -> Opened:
    from scipy.sparse import csr_array
    from sklearn.datasets import load_svmlight_file

    with open_bytes(path) as file:
        try:
            stored, labels = load_svmlight_file(file, zero_based=True)
        except OverflowError:
            raise ValueError("it has a feature whose index is too large. Number the features from 1 up") from None
    used, places = np.unique(stored.indices, return_inverse=True)  # slicing would take room for every index up to these
    check_width(len(used))
    matrix, names = csr_array((stored.data, places, stored.indptr), (len(labels), len(used))), [f"x{i}" for i in used]

    def batches() -> Iterator[pl.DataFrame]:
        step = _CELLS_AT_ONCE // (len(names) + 1)
        for start in range(0, len(labels), step):
            frame = pl.DataFrame(matrix[start : start + step].toarray(), names, orient="row")
            label = typed_column("label", labels[start : start + step].tolist())
            yield frame.hstack([label]).with_row_index(LINE, start + 1)

    return Opened(batches, ["libsvm"], [*names, "label"], unit="row", target="label", is_sparse=True)
