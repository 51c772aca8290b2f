"""libsvm's sparse rows, through scikit-learn's reader. The feature with index 7 is the column x7."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from tallybayes.io.decoding import open_bytes
from tallybayes.io.grid import check_width, typed_column
from tallybayes.io.opened import LINE, Opened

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
