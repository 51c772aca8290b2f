"""Open any input as a source of rows. Only this module tests what kind of input it is."""

import os
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from tallybayes.base.interface import option
from tallybayes.sources.labelled import LabelledSource
from tallybayes.sources.raw import GivenTable, RawSource
from tallybayes.sources.source import Purpose
from tallybayes.tables.cell import to_text
from tallybayes.tables.libraries import is_dask, is_duckdb, is_lazy, is_query, library_of, to_readable, unwrap_narwhals
from tallybayes.tables.sparse_table import Sparse
from tallybayes.tables.table import Frame, Matrix

# Inputs of these types need no test, which matters where there is only one row.
PLAIN_TYPES = frozenset([np.ndarray, list, dict, Frame, Matrix, Sparse])


def open_rows(X: Any, purpose: Purpose, *, is_labelled: bool = False) -> RawSource:
    """Return the source for a table in memory, a path, a query, a reader, an iterator or a Dask collection."""
    if _is_path(X, purpose):
        from tallybayes.sources.file import open_table_file  # which imports polars, as streams do
        from tallybayes.sources.file_glob import Files

        return Files(str(X), purpose) if purpose.client else open_table_file(X, purpose, is_labelled=is_labelled)
    if purpose.client:
        raise ValueError("With a scheduler, X must be a glob of files. A Dask collection needs none.")
    if type(X) in PLAIN_TYPES:
        return GivenTable(X)
    if not isinstance(X, RawSource):
        X = _open_object(unwrap_narwhals(X), purpose, is_read_again=is_labelled)
    if purpose.schema and X.formats:
        purpose.schema.check_scales(X.formats)
    return X


def _is_path(X: Any, purpose: Purpose) -> bool:
    """Say whether X names a file. To an estimator of documents, a string is one document."""
    if isinstance(X, str) and purpose.options is None:
        return not (purpose.schema or purpose).takes_documents
    return type(X) not in PLAIN_TYPES and isinstance(X, str | os.PathLike)


def _open_object(X: Any, purpose: Purpose, *, is_read_again: bool) -> RawSource:
    """Return the source for a library's object. An iterator or a reader is spooled if it `is_read_again`."""
    if is_dask(X):
        from tallybayes.sources.dask_collections import Collection

        return Collection(X)
    is_arrow_reader = library_of(X) == "pyarrow" and not hasattr(X, "__len__")
    if not (is_query(X) or is_arrow_reader or isinstance(X, Iterator) or hasattr(type(X), "fetchmany")):
        return GivenTable(to_readable(X))
    from tallybayes.sources.queries import DuckDbQuery, OneShot, PolarsQuery, read_arrow_stream, read_cursor

    if is_lazy(X):
        return PolarsQuery(X)
    if is_duckdb(X):
        return DuckDbQuery(X)
    if is_arrow_reader:
        batches = read_arrow_stream(X) if hasattr(X, "read_all") else X.to_batches()  # or else a dataset
    elif hasattr(X, "fetchmany"):
        batches = read_cursor(X)
    else:
        batches = chain(first := list(islice(X, 1)), X)
        has_frames = first and library_of(first[0]) and len(getattr(first[0], "shape", ())) == 2
        if not has_frames and (first or (purpose.schema or purpose).takes_documents):
            return GivenTable(list(batches))  # documents or records
    return OneShot(batches, is_read_again=is_read_again)


def open_labelled(X: Any, purpose: Purpose) -> LabelledSource:
    """Open rows with their labels and weights. A fitted model knows their usual columns."""
    if type(X) not in PLAIN_TYPES and isinstance(X, LabelledSource):
        return X
    y, label, weights, schema = purpose.y, purpose.label, purpose.sample_weight, purpose.schema
    if label is not None and y is not None:
        raise ValueError(f"Give {option('label')} or {option('y')}, not both.")
    if label is not None and not (to_text(label) or "").strip():
        raise ValueError(f"{option('label')} is empty. Name a class.")
    if schema and isinstance(y, str) and y in schema.used and y != schema.target:
        raise ValueError(f"The model reads {y!r} as a feature. Name the column of labels with {option('y')}.")
    if _is_path(X, purpose):  # a file finds its own columns, in any letter case
        if not (isinstance(y, str | None) and isinstance(weights, str | None)):
            raise ValueError("Where X is a file, y and sample_weight must be the names of its columns.")
    else:
        if schema:
            y = schema.target if y is label is None else y
            weights = schema.weight if weights is None and purpose.learns else weights
        y, weights = _read_apart(X, y, "y"), _read_apart(X, weights, "sample_weight")
        if y is not purpose.y or weights is not purpose.sample_weight:
            purpose = purpose._replace(y=y, sample_weight=weights)
    return open_rows(X, purpose, is_labelled=True).with_labels(purpose)


def _read_apart(X: Any, values: Any, argument: str) -> Any:
    """Bring labels or weights into memory, unless they are a LazyFrame that can run in one query with X."""
    if values is None or type(values) in PLAIN_TYPES:
        return values
    if not is_query(values := unwrap_narwhals(values)):
        return to_readable(values)
    if is_lazy(values) and is_lazy(unwrap_narwhals(X)):
        return values
    from tallybayes.sources.queries import DuckDbQuery, PolarsQuery, collect_column

    return collect_column(PolarsQuery(values) if is_lazy(values) else DuckDbQuery(values), argument)
