"""What every format's reader takes and returns: a request, and an open file that gives batches of rows."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tallybayes.schema.formats import CellFormat, PercentScale
from tallybayes.schema.options import FileOptions
from tallybayes.schema.schema import FileLook, Schema
from tallybayes.tables.sampler import Sampler

LINE = "\0line"  # a column of every batch, for error messages: where each row starts
MAIL_TEXTS = ["subject", "sender", "text"]
GIVEN_LABEL = "\0label"  # the column for a label that the user gives to a whole file


class OpenRequest(NamedTuple):
    """What a caller knows and wants when it opens a file.

    `expected` are columns that it will ask for, and `scratch` gives a path for an unpacked copy. `schema` is that of
    the model which will read the rows. `takes_lines` says whether bare text has a document on each line.
    """

    options: FileOptions
    expected: Collection[str]
    scratch: Callable[[], Path]
    schema: Schema | None
    takes_lines: bool

    @property
    def look(self) -> FileLook | None:
        """How the model's training file was written. It is None for a model too old to record that."""
        return self.schema.look if self.schema else FileLook()


@dataclass
class Opened:
    """An open file: a function that reads its batches, and what its format says about them.

    Cells are strings, unless the format has types. If `columns` is None, only reading the whole file can name them.
    """

    read: Callable[[], Iterable[pl.DataFrame]]
    notes: list[str]  # what was detected, such as the format and the encoding
    columns: list[str] | None = None
    unit: str = "line"  # what LINE counts
    is_typed: bool = False  # whether the format stores types, so that a string is meant as one
    formats: Mapping[str, CellFormat] = field(default_factory=dict)
    percents: Mapping[str, PercentScale] = field(default_factory=dict)  # of a workbook's columns
    ignored: Collection[str] = ()
    keys: Sequence[str] = ()  # columns that only name the rows, and that predictions carry
    texts: Sequence[str] = ()  # where each row is a document, the columns that make it up
    is_arriving: bool = False  # whether its batches come as they are written, and can be read only once
    target: str | None = None
    weight: str | None = None
    separator: str | None = None
    is_sparse: bool = False  # whether a column that it lacks is all zeros
    has_optional_columns: bool = False  # whether a column that it lacks is all missing cells
    look: FileLook = field(default_factory=FileLook)
    hint: str = ""  # where else a column that it lacks may be

    def batches(self, numbers: Collection[str] = ()) -> Iterable[pl.DataFrame]:
        """Yield all rows in batches. The columns in `numbers` may come as floats, if that is quicker."""
        return self.read()

    def sample_into(self, sampler: Sampler) -> Iterable[int]:
        """Pass all rows to a sampler, and yield the number of rows that each step has covered."""
        for batch in self.read():
            sampler.add(batch)
            yield batch.height


def with_label(opened: Opened, label: str) -> Opened:
    """Return the same file with one label for all its rows, in the column GIVEN_LABEL."""
    facts = {each.name: getattr(opened, each.name) for each in fields(Opened)}
    facts["read"] = lambda: (batch.with_columns(pl.lit(label).alias(GIVEN_LABEL)) for batch in opened.batches())
    facts["columns"] = opened.columns and [*opened.columns, GIVEN_LABEL]
    facts["formats"] = {**opened.formats, GIVEN_LABEL: CellFormat("text")}
    return Opened(**facts)
