"""Read a table or a table of costs from a file."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from tallybayes.io.atomic import PathLike, is_path
from tallybayes.io.costs import read_cost_table
from tallybayes.io.frames import narrow_dtype, typed_series
from tallybayes.io.reading import FileReading
from tallybayes.io.table_file import TableFile, drop_blank_rows
from tallybayes.models.fitted import Fitted
from tallybayes.models.settings import check_choice
from tallybayes.schema.labels import with_class_keys
from tallybayes.schema.options import FileOptions
from tallybayes.scoring.outputs import Costs
from tallybayes.sources.file_labels import RowReader
from tallybayes.sources.queries import FileFrame
from tallybayes.tables.cell import ColumnType
from tallybayes.tables.libraries import unnamed_column
from tallybayes.workflows.inputs import Model, open_model

type _Converter = Callable[[pl.DataFrame], list[pl.Series]]  # from a file's raw batch to its typed columns


def read_table(
    path: PathLike, *, like: Model | None = None, types: Mapping[str, ColumnType] | None = None, **options: Any
) -> pl.LazyFrame:
    """Read a file of any format in docs/files.md, with typed columns and missing cells as nulls.

    Parameters
    ----------
    path : path
        A file, a folder of documents, of mail or of Parquet parts, or "-" for standard input.
    like : estimator or path, default=None
        A fitted model, or the file of one. Its columns and labels are named and read as in its training, and any
        other columns stay as the file has them.
    types : dict, default=None
        "string", "number", "date" or "boolean" by column. The other columns are inferred.
    **options : dict
        Where detection is wrong or cannot tell: `encoding`; `separator`, a character or "tab", "space" or "none";
        `quote`, a character or "none"; `header`, a bool; `skip`, the lines above the table; `header_rows`;
        `skip_footer`, the lines below it; `short_rows`, true if rows may lack their last cells; `lines`, true for a
        document on each line, or false for one in all; `sheet`; `decimal`, "point" or "comma"; `dates`, "day-first" or
        "month-first"; `missing`, a list of words; and `similar_labels`, "merge" or "keep".

    Returns
    -------
    table : polars.LazyFrame
        A large file is read again, batch by batch, each time that it is collected. A model that is fitted on this very
        frame stores the file's number and date formats; any operation on it gives a frame that has forgotten them.
    """
    fitted = None if like is None else open_model(like).fitted
    if fitted and types:
        raise ValueError("The model in like= decides the types. Leave out types=.")
    file = TableFile(path, FileOptions.of(options), schema=fitted.schema if fitted else None)
    if fitted:
        return FileFrame.of(_lazy_frame(file, _converter_for_model(file, fitted), fitted), {}, file.opened.look)
    reading = _infer_reading(file, types or {})

    def convert(batch: pl.DataFrame) -> list[pl.Series]:
        return list(_convert_columns(file, reading, {}, batch).values())

    return FileFrame.of(_lazy_frame(file, convert, None), reading.formats, file.opened.look)


def _lazy_frame(file: TableFile, convert: _Converter, fitted: Fitted | None) -> pl.LazyFrame:
    """Return a file's typed rows as a LazyFrame: in memory if its sample has them all, and else read in batches."""

    def tidy(batch: pl.DataFrame) -> pl.DataFrame:
        return batch if fitted or file.opened.is_typed else drop_blank_rows(batch)  # `predict` keeps them too

    def narrow(column: pl.Series) -> pl.Series:
        """Turn a column into integers or days, if all its cells are spelled so."""
        name = file.match(column.name)
        return narrow_dtype(column.alias(""), unnamed_column(sample, name)).alias(column.name) if name else column

    columns = convert(sample := tidy(file.sampler.sample))
    if file.sampler.is_whole:
        return pl.LazyFrame(list(map(narrow, columns)))
    is_open = not file.opened.is_typed  # whether a later row may have a fraction
    dtypes = {each.name: pl.Float64 if is_open and _may_be_float(each, fitted) else each.dtype for each in columns}
    schema = pl.Schema(dtypes)

    def scan(names: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: Any) -> Iterator[pl.DataFrame]:
        for raw_batch in file.batches():
            batch = pl.DataFrame([column.cast(schema[column.name]) for column in convert(tidy(raw_batch))])
            if n_rows is not None:
                batch, n_rows = batch.head(n_rows), max(n_rows - batch.height, 0)
            batch = batch if predicate is None else batch.filter(predicate)
            yield batch if names is None else pl.DataFrame(list(map(batch.get_column, names)))
            if n_rows == 0:
                return

    return register_io_source(scan, schema=schema)


def _may_be_float(column: pl.Series, fitted: Fitted | None) -> bool:
    """Say whether a column of integers can be widened to floats: it is not the labels, and no value would change."""
    is_label = fitted is not None and column.name == fitted.schema.target
    return column.dtype == pl.Int64 and not is_label and (column.alias("").abs() < 2**53).all()


def _convert_columns(
    file: TableFile, reading: FileReading, zones: Mapping[Any, str], batch: pl.DataFrame
) -> dict[str, pl.Series]:
    """Return a batch's columns by the file's names: typed if the `reading` has them, and otherwise as they are."""
    columns = {name: batch.get_column(name) for name in file.columns}
    with reading.locate_bad_cell(file, batch):
        for name, column in reading.columns.items():
            cells, cell_format = reading.series(batch, name), reading.formats.get(name)
            if cell_format and (cells.dtype == pl.String or cell_format.type != "string" or not file.opened.is_typed):
                cells = typed_series(cells, name, cell_format, zones.get(name), is_exact=name in reading.exact)
            columns[column] = cells.alias(name if isinstance(name, str) else column)
    return columns


def _infer_reading(file: TableFile, types: Mapping[str, ColumnType]) -> FileReading:
    """Infer how to read each column from the file's sample, given the `types` of some."""
    for name, kind in types.items():
        check_choice(f"The type of column {name!r}", kind, ("string", "number", "date", "boolean"))
    given = {file.find(name): kind for name, kind in types.items()}
    if file.opened.is_typed and file.options == FileOptions():  # its cells are what they were saved as
        wanted: dict[str, ColumnType | None] = {name: kind for name, kind in given.items() if kind != "string"}
    else:
        wanted = dict.fromkeys(file.columns) | given
    return FileReading.from_sample(file, file.sampler.sample, wanted) if wanted else FileReading({}, {})


def _converter_for_model(file: TableFile, fitted: Fitted) -> _Converter:
    """Return a function that reads a batch's columns and labels as they were read in a model's training."""
    schema, classes, labels = fitted.schema, fitted.tallies.classes, None
    if target := file.match(schema.target or file.opened.target or "\0"):
        reader = RowReader.for_model(file, fitted, target, None, learns=False)
        reading, labels = reader.features, reader.labels
    else:
        reading = FileReading.for_model(file, schema, fitted.levels())

    def convert(batch: pl.DataFrame) -> list[pl.Series]:
        columns = _convert_columns(file, reading, schema.zones, batch)
        if labels and target:
            cells, dtype = labels.read(unnamed_column(batch, target)), pl.Series(classes[:1]).dtype
            column = pl.Series(cells.values, dtype=dtype).gather(cells.spread(np.arange(len(cells.values))))
            # Name it last, since polars' methods would take a name such as "^y$" for a pattern.
            columns[target] = column.alias(schema.target or target)
        return list(columns.values())

    return convert


def read_costs(path: PathLike, *, like: Model | None = None, **options: Any) -> dict[Any, dict[Any, float]]:
    """Read a table of costs, with a row for each true class and a column for each action.

    Parameters
    ----------
    path : path
        A file that `read_table` reads. Columns without numbers, such as remarks, are passed over.
    like : estimator or path, default=None
        A fitted model, or the file of one, whose spelling of the classes to use for the keys.
    **options : dict
        How to read the table: any keyword of `read_table`, such as `separator` or `decimal`.

    Returns
    -------
    costs : dict
        {true_class: {action: cost}}, as `decide`, `expected_cost`, `predict` and `evaluate` take it.
    """
    if like is None:
        return read_cost_table(path, [], FileOptions.of(options))
    classes = open_model(like).fitted.tallies.classes
    return with_class_keys(read_cost_table(path, classes.tolist(), FileOptions.of(options)), classes)


def resolve_costs(fitted: Fitted, costs: Any, options: FileOptions) -> Costs | None:
    """Return a model's costs from a dict or a file, if any are given. Only the decimal mark of `options` applies."""
    if costs is None:
        return None
    if is_path(costs):
        costs = read_cost_table(costs, fitted.tallies.classes.tolist(), FileOptions(decimal=options.decimal))
    return fitted.costs(costs)
