"""Some rows of a numpy, pandas, polars or Arrow column, as a `Column`.

Each library numbers its own strings. Handing them all to polars would hang in a forked worker.
"""

from typing import Any

import numpy as np

from tallybayes.arrays import Array
from tallybayes.tables.column import EVERY_ROW, FEW_ROWS, Cells, Column, Selection, as_cells, from_values
from tallybayes.tables.libraries import library_of


def read_series(series: Any, rows: Selection = EVERY_ROW) -> Column:
    return _READERS[library_of(series)](series, rows)


def read_numpy(series: Any, rows: Selection) -> Column:
    array = np.asarray(series)[rows]
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if array.dtype.kind == "m":
        return array / np.timedelta64(1, "s")
    if array.dtype.kind == "T":
        return Cells(array.tolist())
    if array.dtype == object and len(set(map(id, array[:256]))) > 128:  # too few are shared to go by address
        return from_values(array.tolist())
    return array if array.dtype.kind in "biufM" else as_cells(array)


def read_pandas(series: Any, rows: Selection) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return read_numpy(series.to_numpy(), rows)
    array = series.array if rows is EVERY_ROW else series.array[rows]
    if dtype.kind == "M":
        moments = type(series)(array)
        if getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None) is not None:
            moments = moments.dt.tz_localize(None)
        return moments.astype("datetime64[us]").to_numpy()
    if dtype.kind in "iuf" and hasattr(dtype, "numpy_dtype"):
        has_gaps = array.isna().any()
        return array.to_numpy(np.float64, na_value=np.nan) if has_gaps else array.to_numpy(dtype.numpy_dtype)
    if len(array) <= FEW_ROWS:
        return Cells(array.tolist())
    codes, distinct = array.factorize()
    return _with_gaps(np.asarray(distinct, object).tolist(), codes, codes.min() < 0)


def read_polars(series: Any, rows: Selection) -> Column:
    import polars as pl

    series = series if rows is EVERY_ROW else series[rows]
    dtype = series.dtype
    if dtype == pl.Datetime:
        series = series.dt.replace_time_zone(None)
    if dtype.is_decimal():
        series = series.cast(pl.Float64)
    if dtype.is_numeric() or dtype in (pl.Date, pl.Datetime, pl.Duration):
        return read_numpy(series.to_numpy(), EVERY_ROW)
    if dtype == pl.Boolean and not series.has_nulls():
        return series.to_numpy()
    if len(series) <= FEW_ROWS or dtype not in (pl.String, pl.Categorical, pl.Enum):
        return Cells(series.to_list())
    if dtype == pl.String:
        categories = pl.Categories.random()
        series = series.cast(pl.Categorical(categories))
        if all(values := categories.to_series().to_list()):  # or else its numbering may have holes
            codes = series.to_physical().fill_null(len(values)).to_numpy().view(np.int32)
            return _with_gaps(values, codes, series.has_nulls())
    distinct = series.unique()
    places, numbers = (each.to_physical().cast(pl.Int64).fill_null(-1).to_numpy() for each in (distinct, series))
    index = np.zeros(places.max() + 2, np.int32)
    index[places] = np.arange(len(places))
    return Cells(distinct.to_list(), index.take(numbers))


def read_arrow(series: Any, rows: Selection) -> Column:
    import pyarrow as pa
    import pyarrow.compute as pc

    series = series[rows] if isinstance(rows, slice) else series.take(rows)
    if pa.types.is_dictionary(series.type):  # its dictionary may hold values that no row has
        series = series.cast(series.type.value_type)
    if pa.types.is_timestamp(series.type):
        series = pc.local_timestamp(series)
    if pa.types.is_primitive(series.type) and not pa.types.is_time(series.type):
        return read_numpy(series.to_numpy(zero_copy_only=False), EVERY_ROW)
    if len(series) <= FEW_ROWS or "string" not in str(series.type).split("<")[0]:
        return Cells(series.to_pylist())
    coded = pa.chunked_array(series.dictionary_encode()).combine_chunks()
    return _with_gaps(coded.dictionary.to_pylist(), coded.indices.fill_null(-1).to_numpy(), series.null_count)


def _with_gaps(values: list[Any], codes: Array, has_gaps: bool) -> Cells:
    """Missing rows have the code -1 or len(values), either of which indexes a None at the end."""
    return Cells([*values, None] if has_gaps else values, codes)


_READERS = {"": read_numpy, "pandas": read_pandas, "polars": read_polars, "pyarrow": read_arrow}
