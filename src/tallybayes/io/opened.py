"""A file of any format, as batches of rows and what the file says of its columns."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields

import polars as pl

from tallybayes.schema.formats import CellFormat, PercentScale
from tallybayes.schema.schema import Look
from tallybayes.tables.sampler import Sampler

LINE = "\0line"  # a column of every batch, for error messages: where each row starts
MAIL_TEXTS = ["subject", "sender", "text"]
GIVEN_LABEL = "\0label"


@dataclass
class Opened:
    """Cells are strings, except where the format has types. Without `columns`, only reading it all can tell them."""

    read: Callable[[], Iterable[pl.DataFrame]]
    notes: list[str]  # what was detected
    columns: list[str] | None = None
    unit: str = "line"  # what LINE counts
    is_typed: bool = False  # whether even a string was chosen to be one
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
    look: Look = field(default_factory=Look)
    hint: str = ""  # where else a column that it lacks may be

    def batches(self, numbers: Collection[str] = ()) -> Iterable[pl.DataFrame]:
        """The columns in `numbers` may come as floats, if that is quicker."""
        return self.read()

    def sample_into(self, sampler: Sampler) -> Iterable[int]:
        """Yields the number of rows that each step has covered."""
        for batch in self.read():
            sampler.add(batch)
            yield batch.height


def with_label(opened: Opened, label: str) -> Opened:
    """With one label for all rows, in the column GIVEN_LABEL."""
    facts = {each.name: getattr(opened, each.name) for each in fields(Opened)}
    facts["read"] = lambda: (batch.with_columns(pl.lit(label).alias(GIVEN_LABEL)) for batch in opened.batches())
    facts["columns"] = opened.columns and [*opened.columns, GIVEN_LABEL]
    facts["formats"] = {**opened.formats, GIVEN_LABEL: CellFormat("text")}
    return Opened(**facts)
