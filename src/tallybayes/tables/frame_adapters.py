"""Turn whatever the user passed as `X` into a `Table`, without copying more than is quick."""

import sys
from array import array as c_array
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.interface import warn
from tallybayes.tables import series_adapters
from tallybayes.tables.cell import has_long_numbers, to_text
from tallybayes.tables.column import EVERY_ROW, FEW_ROWS, Cells, Column, RawColumn, Selection, from_values, take_list
from tallybayes.tables.libraries import library_of, to_readable
from tallybayes.tables.series_adapters import read_arrow, read_numpy, read_pandas, read_polars, read_series
from tallybayes.tables.sparse_table import Sparse
from tallybayes.tables.table import Frame, Matrix, Name, Names, Table, closest_name, no_such_column

_CELLS_TO_COPY = 2**22
_VERY_FEW_ROWS = 4  # up to here, a frame library charges more for each column than for all the cells
_NUMBERS = frozenset([int, float, type(None)])


def as_table(X: Any, takes_documents: bool = False, keys: AbstractSet[Name] = frozenset()) -> Table:
    """View rows in memory as a table. With `takes_documents`, a string or a sequence of them is one column.

    Dicts give a column for each of the `keys` too, since a key that is absent is a missing cell.
    """
    if type(X) is np.ndarray and not takes_documents:
        return _from_array(X)
    X = to_readable(X)
    if takes_documents and (documents := as_documents(X)) is not None:
        return documents
    if isinstance(X, Table):
        return X
    if isinstance(X, list | tuple):
        if X and type(X[0]) is not dict and is_named_row(X[0]):
            X = [row.to_dict() if is_named_row(row) else row for row in X]
        return _from_records(X, keys) if X and isinstance(X[0], Mapping) else _from_rows(X)
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(X):
        _check_shape_and_type(X)
        return Sparse.of(X, range(X.shape[1]))
    if isinstance(X, Mapping):
        return _from_mapping(X, keys)
    library = library_of(X)
    if library == "pandas" and X.ndim == 2:
        return _attach_exact_reader(_from_pandas(X), lambda place: read_pandas(X.iloc[:, place], EVERY_ROW))
    if is_named_row(X):
        return _from_cells([X.tolist()], _column_names(X.index.tolist()))
    if library == "polars" and hasattr(X, "get_columns"):
        return _attach_exact_reader(_from_polars(X), lambda place: read_polars(X[:, place], EVERY_ROW))
    if library == "pyarrow" and hasattr(X, "column_names"):
        return _frame(_column_names(X.column_names), X.columns, X.num_rows, read_arrow)
    array = series_adapters.unmask(X) if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
    return _from_array(array, _column_names(list(X.columns)) if hasattr(X, "columns") else None)


def as_polars_column(X: Any, table: Table, name: Name) -> Any:
    """Return a column of X, which has been viewed as this table, as a polars Series of its own type."""
    import polars as pl

    if name not in table.positions:
        raise no_such_column(name, table.columns)
    if isinstance(X, pl.DataFrame):
        return X.get_column(str(name))
    if not isinstance(column := table.exact_column(name), Cells):
        return pl.Series(str(name), column, nan_to_null=True)
    cells = [cell if isinstance(cell, str | list | dict) or to_text(cell) else None for cell in column.values]
    values = pl.Series(str(name), cells, strict=False)
    return values if column.codes is None else values.gather(column.codes)


def is_named_row(X: Any) -> bool:
    """Say whether this is a pandas Series with names for its cells, as `frame.iloc[0]` is."""
    return library_of(X) == "pandas" and hasattr(X, "iloc") and X.ndim == 1 and X.index.inferred_type == "string"


def _attach_exact_reader(table: Table, read: Callable[[int], RawColumn]) -> Table:
    """Tell a matrix how to read a column again in its original type, and return the table."""
    if isinstance(table, Matrix):
        table.read_exact = read
    return table


def as_documents(X: Any) -> Table | None:
    """View a string, or a sequence of documents, as a table of one column. Return None for anything else."""
    X = [X] if isinstance(X, str) else X
    if isinstance(X, list | tuple):
        if X and type(X[0]) is not str and isinstance(X[0], list | tuple | Mapping | np.ndarray):
            return None
        return _frame(range(1), [X], len(X), _read_list)
    is_arrow = library_of(X) == "pyarrow" and hasattr(X, "type")
    is_series = is_arrow or len(getattr(X, "shape", ())) == 1
    return _frame(range(1), [series_adapters.as_series(X)], len(X), read_series) if is_series else None


def _column_names(labels: Sequence[Any]) -> Names:
    """Turn a frame's labels into distinct column names: integers if all are integers, and otherwise strings."""
    names: Names = tuple(labels)
    if (types := set(map(type, labels))) not in ({str}, {int}):
        are_numbers = all(issubclass(cls, int | np.integer) and cls is not bool for cls in types)
        names = tuple(map(int if are_numbers else str, labels))
    if len(set(names)) < len(names):
        raise ValueError(f"Column {Counter(names).most_common(1)[0][0]!r} appears more than once. Rename one.")
    return names


def _frame(names: Names, keys: Iterable[Any], n_rows: int, read: Callable[[Any, Selection], RawColumn]) -> Frame:
    """Make a frame whose columns have these names, and are read by these keys."""
    frame = Frame(dict(zip(names, keys, strict=True)), n_rows, read)
    frame.columns = names
    return frame


def _check_shape_and_type(array: Any) -> None:
    """Refuse an array that is not 2-D, or that holds complex numbers."""
    if array.ndim != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but its shape is {array.shape}. Reshape your data "
            "with X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported")


def _from_array(array: Array, names: Names | None = None) -> Table:
    """View a numpy array as a table: a matrix if it holds numbers, and otherwise separate columns."""
    if array.dtype.names and array.ndim == 1:
        return _from_mapping({name: array[name] for name in array.dtype.names})
    _check_shape_and_type(array)
    names = range(array.shape[1]) if names is None else names
    if array.dtype.kind not in "biuf":
        return _frame(names, array.T, len(array), read_numpy)
    if array.dtype.char in "eg" or not array.dtype.isnative:  # types that kernels cannot read
        array = array.astype(np.float64)
    return Matrix(array, names)


def _from_rows(rows: Sequence[Any]) -> Table:
    """Make a table from a list of cells for each row."""
    try:
        array = np.array(rows)
    except ValueError:
        raise ValueError(
            "The rows of X must all have the same number of cells. Join a list of tokens into one string."
        ) from None
    # Beside strings numpy would turn numbers into strings, and beside a float it would round long integers.
    is_exact = array.dtype.kind in "biuc" or (array.dtype.kind == "f" and not has_long_numbers(array))
    return _from_array(array if is_exact else np.array(rows, object))


def _as_matrix(array: Array, names: Names, *, had_integers: bool) -> Table | None:
    """View stacked columns as a matrix. Return None if they are not numbers, or long integers were rounded."""
    if array.dtype.kind not in "biuf" or (had_integers and array.dtype.kind == "f" and has_long_numbers(array)):
        return None
    return _from_array(array, names)


def _numeric_cells(cells: list[Any], names: Names) -> Table | None:
    """Make a matrix of cells that are listed row after row. Return None unless floats can hold them all."""
    if not (_NUMBERS.issuperset(map(type, cells[: len(names)])) and (types := set(map(type, cells))) <= _NUMBERS):
        return None
    try:
        numbers = np.array(cells, np.float64) if type(None) in types else np.frombuffer(c_array("d", cells))
    except OverflowError:
        return None
    return _as_matrix(numbers.reshape(-1, len(names)), names, had_integers=True)


def _from_cells(rows: Iterable[Iterable[Any]], names: Names) -> Table:
    """Make a table from rows of Python values."""
    cells = list(chain.from_iterable(rows))
    n_rows, width = len(cells) // len(names), len(names)
    if matrix := _numeric_cells(cells, names):
        return _attach_exact_reader(matrix, lambda place: Cells(cells[place::width]))
    if n_rows > FEW_ROWS:
        return _from_array(np.fromiter(cells, object, len(cells)).reshape(n_rows, width), names)
    return _frame(names, [cells[place::width] for place in range(width)], n_rows, _read_list)


def _read_list(values: Sequence[Any], rows: Selection) -> Column:
    return Cells(values if rows is EVERY_ROW and type(values) is list else take_list(values, rows))


def _from_pandas(frame: Any) -> Table:
    """View a pandas frame as a table: a matrix if all its columns are numbers, and otherwise separate columns."""
    labels = np.asarray(frame.columns, object).tolist()
    names, n_rows = _column_names(labels), len(frame)
    if labels and 0 < n_rows <= _VERY_FEW_ROWS and (table := _from_pandas_rows(frame, names)):
        return table
    dtypes = set(frame.dtypes.tolist())
    if dtypes and all(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes):  # sparse columns
        return Sparse.of(frame.sparse.to_coo(), names)
    kinds = {dtype.kind if isinstance(dtype, np.dtype) else "O" for dtype in dtypes}
    is_numeric = kinds and (kinds == {"b"} or kinds <= set("iuf"))
    is_cheap = len(dtypes) == 1 or frame.size <= _CELLS_TO_COPY  # mixed types must be copied
    if is_numeric and is_cheap and (matrix := _as_matrix(frame.to_numpy(), names, had_integers=kinds != {"f"})):
        return matrix
    return _frame(names, labels, n_rows, lambda label, rows: read_pandas(frame[label], rows))


def _from_pandas_rows(frame: Any, names: Names) -> Table | None:
    """Read a few rows as plain cells. Return None if pandas cannot give a row one type without rounding."""
    try:
        rows = [frame.iloc[row] for row in range(len(frame))]
    except ValueError:
        return None
    cells = [row.tolist() for row in rows]
    if rows[0].dtype.kind != "f":
        return _from_cells(cells, names)
    return _numeric_cells(list(chain.from_iterable(cells)), names)


def _from_polars(frame: Any) -> Table:
    """View a polars frame as a table: a matrix if all its columns are numbers, and otherwise separate columns."""
    names, n_rows = tuple(frame.columns), frame.height
    if names and 0 < n_rows <= _VERY_FEW_ROWS:
        return _from_cells(frame.rows(), names)
    dtypes = set(frame.dtypes) if 0 < n_rows * len(names) <= _CELLS_TO_COPY else set()
    integers = {dtype for dtype in dtypes if dtype.is_integer() and "128" not in str(dtype)}  # numpy has no Int128
    is_numeric = dtypes and all(dtype.is_float() for dtype in dtypes - integers)
    if is_numeric and (matrix := _as_matrix(frame.to_numpy(), names, had_integers=bool(integers))):
        return matrix
    return _frame(names, frame.get_columns(), n_rows, read_polars)


def _from_records(records: Sequence[Mapping[Any, Any]], wanted: AbstractSet[Name]) -> Table:
    """Make a table from a dict for each row. A `wanted` key that no dict has becomes a missing column."""
    keys = list(records[0])
    is_complete = len(keys) > 1 and wanted <= records[0].keys()  # for one key, itemgetter would give no tuple
    if is_complete and all(type(record) is dict and len(record) == len(keys) for record in records):
        with suppress(KeyError):  # the records differ in their keys
            return _from_cells(map(itemgetter(*keys), records), _column_names(keys))
    if not all(isinstance(record, dict | Mapping) for record in records):
        raise ValueError("If one row of X is a dict, all must be.")

    def read(key: Any, rows: Selection) -> Column:
        return from_values([record.get(key) for record in take_list(records, rows)])

    keys = list(dict.fromkeys(chain.from_iterable(records)))
    if not wanted.isdisjoint(keys):  # a record with none of them is another kind of record
        others = [key for key in keys if key not in wanted]
        for key in sorted(wanted - set(keys)):
            if closest_name(key, others) is not None:
                raise no_such_column(key, others)
            warn(f"No record of X has the key {key!r}, so it counts as missing.")
            keys.append(key)
    return _frame(_column_names(keys), keys, len(records), read)


def _from_mapping(mapping: Mapping[Any, Any], wanted: AbstractSet[Name] = frozenset()) -> Table:
    """Make a table from a dict of columns, or from a dict that is one row."""
    values = mapping.values()
    lengths = {len(each) if hasattr(each, "__len__") and not isinstance(each, str | bytes) else None for each in values}
    if len(lengths) > 1:
        raise ValueError("The values of a dict must be single cells, or columns of one length.")
    if (n_rows := lengths.pop() if lengths else None) is None:
        return _from_records([mapping], wanted)
    return _frame(_column_names(list(mapping)), map(series_adapters.as_series, values), n_rows, read_series)
