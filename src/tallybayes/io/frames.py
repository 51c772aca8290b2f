"""A file's raw columns as typed polars columns, for users who want the table itself."""

import polars as pl

from tallybayes.schema.formats import CellFormat
from tallybayes.schema.spellings import ISO_DAY
from tallybayes.tables.cell import to_moment, to_text
from tallybayes.tables.column import Cells, as_cells
from tallybayes.tables.table import Name

_DTYPES = {"number": pl.Float64(), "boolean": pl.Boolean(), "date": pl.Datetime("us")}


def typed_series(
    cells: pl.Series, name: Name, cell_format: CellFormat, zone: str | None = None, *, is_exact: bool = False
) -> pl.Series:
    """Read a raw column in its format, and return it with the polars type that fits.

    Times with an offset are put on the clock of `zone`, or else on their own. With `is_exact`, numbers become 128-bit
    integers.
    """
    if cell_format.type == "string":
        if cells.dtype != pl.String:
            cells = pl.Series(cells.name, list(map(to_text, cells)), pl.String)
        return _tidy_text(cells, cell_format)
    if cells.dtype != pl.String:
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
        if cell_format.sentinels and cells.dtype.is_numeric():
            return cells.set(cells.cast(pl.Float64).is_in(cell_format.sentinels), None)
        return cells
    distinct = cells.drop_nulls().unique(maintain_order=True)
    values = as_cells(cell_format.read(Cells(distinct.to_list()), name)).values
    if cell_format.type == "date":
        values = [to_moment(value, zone) for value in values]
    dtype = pl.Time if cell_format.spelling == "time" else pl.Int128 if is_exact else _DTYPES[cell_format.type]
    typed = pl.Series(values, dtype=dtype, strict=False)
    return cells.replace_strict(distinct, typed, default=None, return_dtype=dtype)


def _tidy_text(cells: pl.Series, cell_format: CellFormat) -> pl.Series:
    """Read strings in a text format. Only markers, and strings with outer blanks or beyond ASCII, can change."""
    is_odd = (cells.str.len_bytes() != cells.str.strip_chars().str.len_chars()) | cells.is_in(list(cell_format.gaps))
    if (odd := cells.filter(is_odd).unique()).is_empty():
        return cells
    tidy = as_cells(cell_format.read(Cells(odd.to_list()), cells.name)).values
    return cells.replace(odd, pl.Series(tidy, dtype=pl.String))


def narrow_dtype(typed: pl.Series, raw: pl.Series) -> pl.Series:
    """Cast floats to integers, or times to dates, if all the `raw` cells are spelled as such."""
    known = raw.filter(typed.is_not_null())
    if raw.dtype != pl.String or known.is_empty():
        return typed
    if typed.dtype == pl.Float64 and not known.str.strip_chars().cast(pl.Int64, strict=False).has_nulls():
        return raw.str.strip_chars().cast(pl.Int64, strict=False).set(typed.is_null(), None).alias(typed.name)
    is_days = typed.dtype == pl.Datetime and known.str.contains(rf"^\s*{ISO_DAY.pattern}\s*$").all()
    return typed.cast(pl.Date) if is_days else typed
