"""Formats with a label at the start of each line: fastText's documents and libsvm's sparse rows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from tallybayes.io.decoding import numbered_lines, open_bytes
from tallybayes.io.documents import open_text_rows
from tallybayes.io.grid import Row, check_width, typed_column
from tallybayes.io.opened import LINE, Opened

FASTTEXT_LABEL = re.compile(r"(?:^|\s)__label__(\S+)")
LIBSVM_ROW = re.compile(r"[+-]?[0-9.]+(?: +qid:\d+)?(?:[ \t]+\d+:[0-9.eE+-]+)*\s*(?:#.*)?")
_CELLS_AT_ONCE = 2**24


def open_fasttext(path: Path, encoding: str) -> Opened:
    """Open a file with a document on each line, and its label written as __label__spam."""

    def rows() -> Iterator[Row]:
        for line, text in numbered_lines(path, encoding):
            if len(labels := set(FASTTEXT_LABEL.findall(text))) > 1:
                raise ValueError(f"line {line} has {len(labels)} labels, and a row can have one. Keep the main one")
            yield line, [FASTTEXT_LABEL.sub("", text).strip(), "".join(labels)]

    return replace(open_text_rows(rows, ["fastText", encoding], ["text", "label"]), target="label")


def open_libsvm(path: Path) -> Opened:
    """Open a file of sparse rows, such as "1 3:0.5 7:2". Each index that occurs is a column, such as x3."""
    from scipy.sparse import csr_array
    from sklearn.datasets import load_svmlight_file

    with open_bytes(path) as file:
        try:
            stored, labels = load_svmlight_file(file, zero_based=True)
        except OverflowError:
            raise ValueError("it has a feature whose index is too large. Number the features from 1 up") from None
    used, places = np.unique(stored.indices, return_inverse=True)  # slicing would allocate up to the largest index
    check_width(len(used))
    matrix, names = csr_array((stored.data, places, stored.indptr), (len(labels), len(used))), [f"x{i}" for i in used]

    def batches() -> Iterator[pl.DataFrame]:
        step = _CELLS_AT_ONCE // (len(names) + 1)
        for start in range(0, len(labels), step):
            frame = pl.DataFrame(matrix[start : start + step].toarray(), names, orient="row")
            label = typed_column("label", labels[start : start + step].tolist())
            yield frame.hstack([label]).with_row_index(LINE, start + 1)

    return Opened(batches, ["libsvm"], [*names, "label"], unit="row", target="label", is_sparse=True)
