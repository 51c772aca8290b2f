"""Read a table from a file."""

import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from gzip import BadGzipFile
from pathlib import Path
from typing import Any
from unicodedata import normalize

import polars as pl
from polars.io.plugins import register_io_source

from tallybayes.io.formats import open_file
from tallybayes.io.grid import LINE
from tallybayes.io.parsing import Reader, convert
from tallybayes.io.respelling import Seen
from tallybayes.io.spellings import COMMA, DAY_FIRST, MONTH_FIRST, POINT
from tallybayes.options import FileOptions
from tallybayes.tables.cell import ColumnType
from tallybayes.tables.streams import Stream
from tallybayes.tables.table import no_such_column

Watch = Callable[[Iterator[pl.DataFrame], int | None], Iterator[pl.DataFrame]]


class TableFile:
    """A file that has been read through once. `raw` holds its cells as typed; `watch` sees each pass."""

    def __init__(
        self, path: str | os.PathLike[str], options: FileOptions, watch: Watch = lambda batches, _: batches
    ) -> None:
        self.name = "standard input" if str(path) == "-" else os.fspath(path)
        self.options, self._watch = options, watch
        self._columns: pl.Schema | None = None
        self._n_rows: int | None = None
        with self._explaining():
            self._opened = open_file(self._rereadable(path), self.name, options)
        self.notes, self.is_typed = list(self._opened.notes), self._opened.is_typed
        self.raw = Stream.of(self._batches)
        self._columns, self._n_rows = self.raw.sample.schema, self.raw.n_rows
        self.columns = [name for name in self.raw.sample.columns if name != LINE]
        if not self.columns:
            raise ValueError(f"Cannot read {self.name}: it is empty. Give a file with some rows.")

    def _rereadable(self, path: str | os.PathLike[str]) -> Path:
        """The path, or a copy if it is a pipe."""
        if str(path) != "-" and (Path(path).is_file() or Path(path).is_dir()):
            return Path(path)
        self._folder = tempfile.TemporaryDirectory()
        copy = Path(self._folder.name, "input")
        with sys.stdin.buffer if str(path) == "-" else Path(path).open("rb") as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        return copy

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise ValueError(f"Cannot read {self.name}: {error}. Name its encoding with --encoding.") from None
        except (ValueError, EOFError, BadGzipFile, zlib.error, pl.exceptions.PolarsError) as error:
            raise ValueError(f"Cannot read {self.name}: {str(error).splitlines()[0].rstrip('.')}.") from None

    def _batches(self) -> Iterator[pl.DataFrame]:
        with self._explaining():
            for batch in self._watch(iter(self._opened.batches()), self._n_rows):
                if self._columns and batch.schema != self._columns:  # JSON keys come and go
                    batch = pl.concat([pl.DataFrame(schema=self._columns), batch], how="diagonal")
                yield batch

    def find(self, name: str) -> str:
        """The file's own spelling of a column name, which may differ in case."""
        if name in self.raw.sample.schema:
            return name
        matches = [own for own in self.columns if _folded(own) == _folded(name)]
        if len(matches) != 1:
            raise no_such_column(name, self.columns)
        return matches[0]

    def converter(
        self, types: Mapping[str, ColumnType | None], levels: Mapping[str, Seen] | None = None
    ) -> Callable[[pl.DataFrame], pl.DataFrame]:
        """A function from a raw batch to these columns, typed and so named. A type of None is inferred."""
        own = {name: self.find(name) for name in types}
        if len(set(own.values())) < len(own):
            twin = next(name for name in own if own[name] != name and list(own.values()).count(own[name]) > 1)
            raise no_such_column(twin, [])

        def named(batch: pl.DataFrame) -> pl.DataFrame:
            return pl.DataFrame([batch[LINE], *(batch[own[name]].alias(name) for name in own)])

        sample = named(self.raw.sample)
        spelled = {name: kind or self._opened.types.get(own[name]) for name, kind in types.items()}
        if self.is_typed:
            spelled = {
                name: kind
                for name, kind in spelled.items()
                if kind not in (None, "string") and sample[name].dtype == pl.String
            }
        with self._explaining():
            readings = Reader(sample, self.options, self.raw.is_whole).readings(spelled, levels or {})
        unusual = {each.spelling for each in readings.values()} & {POINT, COMMA, DAY_FIRST, MONTH_FIRST}
        self.notes += sorted(each.name for each in unusual if each.name not in self.notes)

        def typed(batch: pl.DataFrame) -> pl.DataFrame:
            with self._explaining():
                return convert(named(batch), readings, "row" if self.is_typed else "line").drop(LINE)

        return typed

    def without_blank_rows(self) -> Stream:
        def filled(batch: pl.DataFrame) -> pl.DataFrame:
            blank = batch
            for name in self.columns:  # the first column or two mostly settle it
                blank = blank.filter(blank[name].str.strip_chars().fill_null("") == "")
                if blank.is_empty():
                    return batch
            return batch.filter(~batch[LINE].is_in(blank[LINE].implode()))

        return self.raw if self.is_typed else self.raw.map(filled)


def _folded(name: str) -> str:
    return "_".join(normalize("NFKC", name).casefold().split())


def read_table(
    path: str | os.PathLike[str], *, types: Mapping[str, ColumnType] | None = None, **options: Any
) -> pl.LazyFrame:
    """Read CSV, TSV, their gzip forms, Parquet, JSON Lines, xlsx, ARFF, a folder of documents, or "-".

    Parameters
    ----------
    types : dict, optional
        "string", "number", "date" or "boolean" by column. The other columns are inferred.
    **options
        `encoding`, `separator`, `header`, `sheet`, `decimal`, `dates` and `missing`, as on the command line.
    """
    file = TableFile(path, FileOptions(**options))
    given = {file.find(name): kind for name, kind in (types or {}).items()}
    stream = file.without_blank_rows().map(file.converter(dict.fromkeys(file.columns) | given))
    if stream.is_whole:
        return stream.sample.lazy()

    def scan(
        columns: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: Any
    ) -> Iterator[pl.DataFrame]:
        for batch in stream:
            if n_rows is not None:
                batch, n_rows = batch.head(n_rows), max(n_rows - batch.height, 0)
            batch = batch if predicate is None else batch.filter(predicate)
            yield batch if columns is None else batch[columns]
            if n_rows == 0:
                return

    return register_io_source(scan, schema=stream.sample.schema)
