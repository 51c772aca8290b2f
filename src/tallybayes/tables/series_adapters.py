"""Read some rows of a numpy, pandas, polars or Arrow column.

Each library numbers its own strings. Handing them all to polars would hang in a forked worker. Each also makes floats
of integers beside a gap, so long ones are read as Python's.
"""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.tables import column
from tallybayes.tables.cell import has_long_numbers
from tallybayes.tables.column import EVERY_ROW, FEW_ROWS, Cells, RawColumn, Selection, as_cells, first_rows
from tallybayes.tables.libraries import library_of, to_readable
from tallybayes.tables.zones import Instants, zone_name


def as_series(values: Any) -> Any:
    """Convert values to something that `read_series` takes. Plain collections keep the types of their values."""
    values = to_readable(values)
    if library_of(values) == "pandas" and not hasattr(values, "iloc"):  # an Index, a Categorical or another array
        import pandas

        return pandas.Series(values)
    if isinstance(values, np.ma.MaskedArray):
        return unmask(values)
    if isinstance(values, Collection | Iterator) and not hasattr(values, "__array__"):
        return np.fromiter(values, object)
    return values


def unmask(array: Any) -> Array:
    """Convert a masked array to a plain one, with NaN in its masked cells."""
    if not array.mask.any():
        return array.data
    is_exact = array.dtype.kind in "bf" or (array.dtype.kind in "iu" and not has_long_numbers(array.data))
    return np.where(array.mask, np.nan, array.data if is_exact else array.data.astype(object))


def read_series(series: Any, rows: Selection = EVERY_ROW) -> RawColumn:
    return _READERS[library_of(series)](series, rows)


def read_numpy(series: Any, rows: Selection) -> RawColumn:
    """Read some rows of a 1-D numpy array as a column."""
    array = np.asarray(series)[rows]
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if array.dtype.kind == "m":
        return array / np.timedelta64(1, "s")
    if array.dtype.kind == "T":
        return Cells(array.tolist())
    if array.dtype == object and len(set(map(id, array[:256]))) > 128:  # too few are shared to go by address
        return column.from_values(array.tolist())
    return array if array.dtype.kind in "biufM" else as_cells(array)


def read_pandas(series: Any, rows: Selection) -> RawColumn:
    """Read some rows of a pandas Series as a column."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return read_numpy(series.to_numpy(), rows)
    array = series.array if rows is EVERY_ROW else series.array[rows]
    if hasattr(dtype, "pyarrow_dtype"):
        return read_arrow(array.__arrow_array__(), EVERY_ROW)
    if hasattr(array, "to_timestamp"):  # periods count as their first moments
        return array.to_timestamp().to_numpy()
    if hasattr(dtype, "tz"):
        zone = zone_name(dtype.tz)
        return Instants(array.tz_convert(None).to_numpy(), zone) if zone else Cells(array.tolist())
    if dtype.kind in "iuf" and hasattr(dtype, "numpy_dtype"):
        if not array.isna().any():
            return array.to_numpy(dtype.numpy_dtype)
        numbers = array.to_numpy(np.float64, na_value=np.nan)
        return Cells(array.tolist()) if dtype.kind != "f" and has_long_numbers(numbers) else numbers
    if hasattr(array, "categories"):
        return _from_dictionary(array.codes, partial(_categories_at, array))
    if len(array) <= FEW_ROWS:
        return Cells(array.tolist())
    codes, distinct = array.factorize()
    return _cells_with_gaps(np.asarray(distinct, object).tolist(), codes, codes.min() < 0)


def _categories_at(array: Any, rows: Array) -> list[Any]:
    """Return the values of a pandas Categorical in these rows."""
    if len(array.categories) > len(rows) + FEW_ROWS:  # otherwise it is quicker to list them all
        return np.asarray(array[rows], object).tolist()
    return column.take_list([*array.categories.tolist(), None], array.codes[rows])  # a missing cell has the code -1


def read_polars(series: Any, rows: Selection) -> RawColumn:
    """Read some rows of a polars Series as a column."""
    import polars as pl

    series = (series if rows is EVERY_ROW else series[rows]).alias("")  # a name such as "*" would be a pattern
    dtype = series.dtype
    if dtype == pl.Datetime and dtype.time_zone:
        return Instants(series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy(), dtype.time_zone)
    if dtype.is_float() or dtype in (pl.Date, pl.Datetime, pl.Duration):
        return read_numpy(series.to_numpy(), EVERY_ROW)
    if dtype.is_numeric():
        is_wide = dtype.is_decimal() or dtype in (pl.Int128, pl.UInt128)
        numbers = (series.cast(pl.Float64) if is_wide else series).to_numpy()
        return Cells(series.to_list()) if numbers.dtype.kind == "f" and has_long_numbers(numbers) else numbers
    if dtype == pl.Boolean and not series.has_nulls():
        return series.to_numpy()
    if len(series) <= FEW_ROWS or dtype not in (pl.String, pl.Categorical, pl.Enum):
        return Cells(series.to_list())
    if dtype == pl.String:
        categories = pl.Categories.random()
        series = series.cast(pl.Categorical(categories))
        if all(values := categories.to_series().to_list()):  # or else its numbering may have holes
            codes = series.to_physical().fill_null(len(values)) if series.has_nulls() else series.to_physical()
            return _cells_with_gaps(values, codes.to_numpy().view(np.int32), series.has_nulls())
    numbers = series.to_physical()
    numbers = (numbers.cast(pl.Int64).fill_null(-1) if series.has_nulls() else numbers).to_numpy()
    return _from_dictionary(numbers, lambda rows: series.gather(rows).to_list())


def read_arrow(series: Any, rows: Selection) -> RawColumn:
    """Read some rows of an Arrow array as a column."""
    import pyarrow as pa

    series = series[rows] if isinstance(rows, slice) else series.take(rows)
    if pa.types.is_dictionary(series.type):
        if len(series) > FEW_ROWS and "string" in str(series.type.value_type) and getattr(series, "num_chunks", 1) == 1:
            series = series.chunk(0) if hasattr(series, "chunk") else series
            numbers = series.indices.cast(pa.int64()).fill_null(-1).to_numpy()
            return _from_dictionary(numbers, lambda rows: series.take(rows).to_pylist())
        is_view = series.type.value_type == pa.string_view()  # which Arrow cannot decode
        series = series.cast(pa.dictionary(series.type.index_type, pa.large_string())) if is_view else series
        series = series.cast(series.type.value_type)
    if pa.types.is_timestamp(series.type) and series.type.tz:
        return Instants(series.cast(pa.timestamp(series.type.unit)).to_numpy(zero_copy_only=False), series.type.tz)
    if pa.types.is_primitive(series.type) and not pa.types.is_time(series.type):
        has_gaps = series.null_count and pa.types.is_integer(series.type)
        if has_gaps and has_long_numbers(series.drop_null().to_numpy()):
            return Cells(series.to_pylist())
        return read_numpy(series.to_numpy(zero_copy_only=False), EVERY_ROW)
    if len(series) <= FEW_ROWS or "string" not in str(series.type).split("<")[0]:
        return Cells(series.to_pylist())
    coded = pa.chunked_array(series.dictionary_encode()).combine_chunks()
    return _cells_with_gaps(coded.dictionary.to_pylist(), coded.indices.fill_null(-1).to_numpy(), series.null_count)


def _from_dictionary(numbers: Array, values_at: Callable[[Array], list[Any]]) -> Cells:
    """Make cells from a library's own numbers for its values, leaving out values that no row has."""
    firsts, codes = first_rows(numbers)
    return Cells(values_at(firsts), codes)


def _cells_with_gaps(values: list[Any], codes: Array, has_gaps: bool) -> Cells:
    """Make cells whose missing rows have the code -1 or len(values), either of which indexes a final None."""
    return Cells([*values, None] if has_gaps else values, codes)


_READERS = {"": read_numpy, "pandas": read_pandas, "polars": read_polars, "pyarrow": read_arrow}
