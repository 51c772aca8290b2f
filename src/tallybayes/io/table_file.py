"""A user's file of any format: its columns, a sample of its raw cells, and its batches."""

import io
import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import cast

import polars as pl

from tallybayes.base.interface import end_progress, option, watch
from tallybayes.base.threads import read_ahead
from tallybayes.io.atomic import PathLike
from tallybayes.io.decoding import UNPACKING_ERRORS
from tallybayes.io.documents import open_arriving_lines
from tallybayes.io.formats import open_file
from tallybayes.io.header import name_key
from tallybayes.io.opened import LINE, OpenRequest, with_label
from tallybayes.schema.options import FileOptions
from tallybayes.schema.schema import Schema
from tallybayes.tables.libraries import unnamed_column
from tallybayes.tables.sampler import Sampler
from tallybayes.tables.table import no_such_column

_DAMAGE = (ValueError, zipfile.BadZipFile, pl.exceptions.PolarsError, *UNPACKING_ERRORS)


class TableFile:
    """A user's file or folder in any format, read as a table of raw cells. A path of "-" is standard input.

    `expected` are columns that the caller will ask for, which helps to find the header, and so does the `schema` of the
    model that will read it. With `reads_once`, a pipe's lines are not kept. `takes_lines` says whether bare text has a
    document on each line; by default a pipe's has. With a `label`, every row has that one, in a column of its own.
    """

    def __init__(
        self,
        path: PathLike,
        options: FileOptions,
        expected: Collection[str] = (),
        *,
        schema: Schema | None = None,
        reads_once: bool = False,
        takes_lines: bool | None = None,
        label: str | None = None,
    ) -> None:
        self.name = "standard input" if str(path) == "-" else os.fspath(path)
        self.options = options
        self._sampler: Sampler | None = None
        self._folders: list[tempfile.TemporaryDirectory[str]] = []
        is_pipe = str(path) == "-" or not (Path(path).is_file() or Path(path).is_dir())
        expected = [*expected, *(schema.named_columns if schema else ())]
        with self.name_in_errors():
            if is_pipe and reads_once and options.lines:
                self.opened = open_arriving_lines(_open_pipe(path), options.encoding or "utf-8")
            else:
                takes_lines = is_pipe if takes_lines is None else takes_lines
                request = OpenRequest(options, expected, self._scratch, schema, takes_lines)
                self.opened = open_file(self._copy_of(path) if is_pipe else Path(path), self.name, request)
        if label is not None:
            self.opened = with_label(self.opened, label)
        self.columns = self.opened.columns or [name for name in self.sampler.sample.columns if name != LINE]
        if not self.columns:
            raise ValueError(f"Cannot read {self.name}: it is empty. Give a file with some rows.")

    def _scratch(self) -> Path:
        """Return a path for a temporary file that lasts as long as this object."""
        self._folders.append(tempfile.TemporaryDirectory())
        return Path(self._folders[-1].name, "input")

    def _copy_of(self, path: PathLike) -> Path:
        """Copy a pipe to a temporary file, which can be read more than once, and return its path."""
        with _open_pipe(path) as pipe, (copy := self._scratch()).open("wb") as file:
            shutil.copyfileobj(pipe, file)
        return copy

    @contextmanager
    def name_in_errors(self) -> Iterator[None]:
        """Turn an error in reading into a ValueError that names the file."""
        try:
            yield
        except UnicodeError as error:
            remedy = f"Name its encoding with {option('encoding')}"
            raise ValueError(f"Cannot read {self.name}: {error}. {remedy}.") from None
        except _DAMAGE as error:
            reason = (str(error) or repr(error)).splitlines()[0].rstrip(".")
            raise ValueError(f"Cannot read {self.name}: {reason}.") from None

    @property
    def sampler(self) -> Sampler:
        """The sampler that holds the file's planning sample. Its first use reads the whole file."""
        if self._sampler is None:
            sampler = Sampler()
            with self.name_in_errors():
                for _ in watch(self.opened.sample_into(sampler), "Sampling", None, lambda n_rows: n_rows):
                    pass
            self._sampler = sampler
        return self._sampler

    @cached_property
    def head(self) -> pl.DataFrame:
        """The sample if it has been drawn, or else the first batch that has rows."""
        if self._sampler:
            return self._sampler.sample
        with self.name_in_errors():
            batches = iter(self.opened.batches())
            first = next(batches)
            return first if first.height else next(batches, first)

    def batches(self, numbers: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        """Yield all rows in order, in at least one batch. The columns in `numbers` may come as floats."""
        if self._sampler and self._sampler.is_whole:
            yield self._sampler.sample
            return
        n_rows = self._sampler.n_rows if self._sampler else None
        batches = self.opened.batches(numbers)
        with self.name_in_errors():
            for batch in batches if self.opened.is_arriving else watch(read_ahead(batches), "Reading", n_rows, len):
                absent = set(self.columns).difference(batch.columns)  # JSON keys come and go
                nulls = [pl.Series(name, [None] * batch.height, pl.String) for name in absent]
                yield batch.hstack(nulls) if nulls else batch

    @cached_property
    def _names_by_key(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.columns:
            found.setdefault(name_key(name), []).append(name)
        return found

    def match(self, name: str) -> str | None:
        """Return the file's own spelling of a column's name, or None unless exactly one column matches."""
        matches = self._names_by_key.get(name_key(name), [])
        return name if name in matches else matches[0] if len(matches) == 1 else None

    def find(self, name: str) -> str:
        """Return the file's own spelling of a column's name, and refuse a name that matches none."""
        if (found := self.match(name)) is None:
            hint = self.opened.hint
            if "no header" in self.opened.notes:
                hint += f" If its first line names them, pass {option('header', True)}."
            raise ValueError(f"{no_such_column(name, self.columns)}{hint}")
        return found


def _open_pipe(path: PathLike) -> io.BufferedIOBase:
    """Open a named pipe, or for "-" standard input, to read its bytes."""
    if str(path) != "-":
        return Path(path).open("rb")
    if sys.stdin is None:
        raise ValueError("it is closed")
    if sys.stdin.isatty():
        end_progress()
    return cast(io.BufferedIOBase, sys.stdin.buffer)


def drop_blank_rows(batch: pl.DataFrame) -> pl.DataFrame:
    """Return a batch without the rows whose cells are all empty."""
    blank = batch
    for name in batch.columns:  # the first column or two mostly settle it
        if name != LINE:
            cells = unnamed_column(blank, name)
            is_blank = cells.str.strip_chars().fill_null("") == "" if cells.dtype == pl.String else cells.is_null()
            if (blank := blank.filter(is_blank)).is_empty():
                return batch
    return batch.filter(~batch[LINE].is_in(blank[LINE].implode()))
