"""Read a model's unlabelled rows batch by batch, from a table or its file."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import polars as pl

from tallybayes.fitted import Fitted
from tallybayes.io.atomic import PathLike, is_path
from tallybayes.io.reading import FileReading
from tallybayes.io.table_file import TableFile, without_blank_rows
from tallybayes.options import FileOptions
from tallybayes.sources.source import file_formats
from tallybayes.tables.cell import to_text
from tallybayes.tables.column import Cells
from tallybayes.tables.libraries import is_lazy, library_of, native
from tallybayes.tables.streams import lazy_batches
from tallybayes.tables.table import Name, Table, no_such_column
from tallybayes.workflows.inputs import with_options

type Work[Found] = Callable[[Table, list[pl.Series]], Found]


def for_each_batch[Found](
    fitted: Fitted, X: Any, options: FileOptions, work: Work[Found], keep: Sequence[str] | None = ()
) -> Iterator[Found]:
    """`work` on each aligned table, and the columns to `keep` as they are; None keeps all. A bad cell gets its line."""
    return (_of_file if is_path(X) else _of_table)(fitted, X, options, work, keep)


def unlabelled_documents(fitted: Fitted, X: Any, options: FileOptions) -> Any:
    """A table as it is, or a sample of a file's rows, where bare text has a document on each line."""
    if not is_path(X):
        return X
    file = TableFile(X, options, schema=fitted.schema, takes_lines=True)
    reading = FileReading.for_model(file, fitted.schema, fitted.levels(), [file.opened.target])
    return reading.table(without_blank_rows(file.sampler.sample))


def _of_file[Found](
    fitted: Fitted, path: PathLike, options: FileOptions, work: Work[Found], keep: Sequence[str] | None
) -> Iterator[Found]:
    file = TableFile(path, options, schema=fitted.schema, reads_once=True)
    reading = FileReading.for_model(file, fitted.schema, fitted.levels(), [file.opened.target])
    kept = list(file.columns if keep is None else dict.fromkeys([*file.opened.keys, *map(file.find, keep)]))
    for batch in file.batches(reading.numbers - set(kept)):
        columns = [column if file.opened.is_typed else column.cast(pl.String) for column in map(batch.get_column, kept)]
        with reading.locating(file, batch):
            found = work(fitted.table(reading.table(batch)), columns)
        yield found


def _of_table[Found](
    fitted: Fitted, X: Any, options: FileOptions, work: Work[Found], keep: Sequence[str] | None
) -> Iterator[Found]:
    fitted.schema.check_scales(file_formats(X))
    X = native(X)
    for batch in lazy_batches(X) if is_lazy(X) else [X]:
        table = fitted.raw_table(batch)
        names: list[Any] = list(table.columns if keep is None else dict.fromkeys(keep))
        if absent := [name for name in names if name not in table.positions]:
            raise no_such_column(absent[0], table.columns)
        is_frame = library_of(batch) == "polars" and isinstance(batch, pl.DataFrame)
        kept = [batch.get_column(name) if is_frame else _as_series(table, name) for name in names]
        yield work(fitted.table(with_options(fitted, table, options)), kept)


def _as_series(table: Table, name: Name) -> pl.Series:
    if not isinstance(column := table.exact_column(name), Cells):
        return pl.Series(str(name), column, nan_to_null=True)
    values = pl.Series(
        str(name),
        [
            None if not isinstance(value, str | list | dict) and to_text(value) is None else value
            for value in column.values
        ],
        strict=False,
    )
    return values if column.codes is None else values.gather(column.codes)
