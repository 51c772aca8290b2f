"""The columns that a model was fitted on, and how later tables are matched to them."""

from collections.abc import Collection, Mapping
from dataclasses import field, replace
from functools import cached_property
from typing import Any

import numpy as np

from tallybayes.schema.formats import CellFormat, usual_format
from tallybayes.stored import stored
from tallybayes.tables.cell import ColumnType
from tallybayes.tables.column import EVERY_ROW, Cells, Column, Selection, as_cells
from tallybayes.tables.frame_adapters import as_table, is_named_row
from tallybayes.tables.sparse_table import Sparse
from tallybayes.tables.table import Frame, Name, Names, Reading, Table, are_positions, compact, no_such_column
from tallybayes.tables.zones import is_named


@stored("look")
class FileLook:
    """How the training file was written, for later files that are too short to show it.

    `subheaders` are the cells of any further rows of headings, under the one that names the columns.
    """

    encoding: str | None = None
    subheaders: tuple[tuple[str, ...], ...] = ()


@stored("schema")
class Schema:
    """The columns that a model was fitted on, and how each is read.

    `columns` are all of them in their first order, and `used` those that the model reads. `types` omits numbers.
    `target` is the label column's name, if it had one. Models of raw tables give each column a kind.
    With `takes_documents`, a sequence of strings stands for the table. `zones` has the clock of each column of
    times that came with one, `formats` say how to read text, and `reasons` why a column is ignored. `weight` is the
    name of the column of weights, and `weight_unit` the weight that counts as one row. Models of format 1 have no
    `formats`, and a file is then read as it suggests.
    """

    columns: Names
    used: Names
    types: dict[Name, ColumnType]
    keeps_sparse: bool
    target: str | None = None
    kinds: dict[Name, str] | None = None
    takes_documents: bool = False
    zones: dict[Name, str] = field(default_factory=dict)
    formats: dict[Name, CellFormat] | None = field(default_factory=dict)
    reasons: dict[Name, str] = field(default_factory=dict)
    weight: str | None = None
    weight_unit: float = 1.0
    positive: Any = None  # the class that the user has said to rank rows by
    usual_positive: Any = None  # of the first two classes, chosen before any update could change which is the rarer
    look: FileLook | None = None  # None in model files of formats 1 and 2, which read ="007" as it stands

    @cached_property
    def is_named(self) -> bool:
        """Whether the columns have names, and not just positions."""
        return not are_positions(self.columns)

    @property
    def named_columns(self) -> list[str]:
        """The used columns that a file must have by name."""
        return [name for name in self.used if isinstance(name, str)]

    @cached_property
    def texts(self) -> list[Name]:
        return [name for name, kind in (self.kinds or {}).items() if kind == "text"]

    @cached_property
    def keys(self) -> list[Name]:
        """The columns that the plan reads as categories, but which have turned out to be keys."""
        return [name for name in self.used if self.kinds[name] == "ignore"] if self.kinds else []

    @cached_property
    def _names(self) -> Names:
        return self.columns if self.is_named else range(len(self.columns))

    @cached_property
    def _reading(self) -> Reading:
        return Reading(self.types, self.zones, self.formats or {})

    @cached_property
    def _frame_reading(self) -> Reading:
        """The reading for a frame. Any of its columns may hold text, so a model of raw tables has formats for all."""
        if self.kinds is None or self.formats is None:
            return self._reading
        types = {name: self.types.get(name, "number") for name in self.used}
        usual = {name: usual_format(kind) for name, kind in types.items() if kind not in ("string", "empty")}
        return Reading(self.types, self.zones, usual | self.formats)

    def tidies(self, name: Name) -> bool:
        """Say whether a column's text goes through `plain_text` before it is matched with the levels."""
        return self.formats is not None and name in self.formats

    def format_of(self, name: Name) -> CellFormat:
        """Return a column's stored format, or else the usual one for its type."""
        return (self.formats or {}).get(name) or usual_format(self.types.get(name, "number"))

    def table_of(self, X: Any) -> Table:
        """View rows in memory as a table, whose columns are yet to be matched to the model's."""
        if self.takes_documents and self.is_named and is_named_row(X) and self.used[0] in X.index:
            return as_table(X)  # a row of a frame, and not a Series of documents
        return as_table(X, self.takes_documents, self._keys_of_records)

    @cached_property
    def _keys_of_records(self) -> frozenset[Name]:
        return frozenset(self.named_columns)

    def align(self, table: Table) -> Table:
        """Return a view of the table that has this schema's columns and reads them as it says.

        A table that does so already is returned as it is. A format that the table brings with it, as from an option,
        overrides the stored one.
        """
        if table.columns != self._names:
            table = self._match_columns(table)
        if not self.keeps_sparse and isinstance(table, Sparse):
            table = table.as_dense_on_demand()
        reading, brought = self._frame_reading if isinstance(table, Frame) else self._reading, table.reading
        if brought.formats and brought.formats is not reading.formats:
            reading = reading._replace(formats={**reading.formats, **brought.formats})
        if self.texts and table.n_rows > 1:
            reading = reading._replace(text_size=brought.text_size or text_size(table, self.texts))
        return table if brought == reading else table.read_as(reading)

    def _match_columns(self, table: Table) -> Table:
        """Match a table's columns to the schema's, by name or else by position, and refuse if any is absent."""
        if self._goes_by_name(table):
            present = table.keys if isinstance(table, Frame) else table.positions
            for name in self.used:
                if name not in present:
                    raise no_such_column(name, [other for other in table.columns if other not in self.columns])
            return table
        if len(table.columns) == len(self.columns):
            return table.with_names(self._names)
        if self.takes_documents and len(table.columns) == 1:
            return one_document_column(table, self.used)
        raise ValueError(
            f"X has {len(table.columns)} features, but tallybayes is expecting {len(self.columns)} features as input."
        )

    def _goes_by_name(self, table: Table) -> bool:
        """Say whether a table's columns are matched by name, and not by position.

        Strings match strings and numbers match numbers. But 0, 1, 2, ... may be labels that nobody chose.
        """
        ours, theirs = self.columns, table.columns
        if isinstance(ours, range) or isinstance(theirs, range):
            return False
        if not theirs or isinstance(ours[0], str) or isinstance(theirs[0], str):
            return all(isinstance(name, str) for name in (ours[0], *theirs[:1]))
        if are_positions(theirs):
            return self.is_named and set(ours) <= set(theirs)
        return self.is_named or set(ours) <= set(theirs)

    def fill_empty_from(self, other: Schema) -> Schema:
        """Return this schema with the type, zone and format of each of its empty columns taken from another."""
        filled = {name: other.types.get(name, "number") for name, kind in self.types.items() if kind == "empty"}
        if not filled:
            return self
        types: dict[Name, ColumnType] = {name: kind for name, kind in (self.types | filled).items() if kind != "number"}
        zones = {name: zone for name, zone in other.zones.items() if name in filled}
        known = {name for name, kind in filled.items() if kind != "empty"}
        shown = {name: found.as_stored() for name, found in (other.formats or {}).items() if name in known}
        formats = None if self.formats is None else self.formats | shown
        return replace(self, types=types, zones=self.zones | zones, formats=formats)

    def with_columns_of(self, old: Schema) -> Schema:
        """Return a schema that also reads the columns of an older one as that does, so that its terms still count."""
        if self.takes_documents:
            return old
        kinds, old_kinds, used = self.kinds or {}, old.kinds or {}, {*self.used, *old.used}
        counted = [name for name in old.used if old.types.get(name) != "empty"]
        # A category that now looks like a key is left to the check on all the rows.
        revived = {name: old_kinds[name] for name in old.used if kinds[name] == "ignore" and name not in old.keys}

        def with_old[Value](own: Mapping[Name, Value], theirs: Mapping[Name, Value]) -> dict[Name, Value]:
            kept = {name: value for name, value in own.items() if name not in counted}
            return kept | {name: theirs[name] for name in counted if name in theirs}

        still_empty: dict[Name, ColumnType] = {name: "empty" for name in revived if name not in counted}
        return replace(
            self,
            used=compact([name for name in self.columns if name in used]),
            types=with_old(self.types, old.types) | still_empty,
            kinds=kinds | revived,
            zones=with_old(self.zones, old.zones),
            formats=with_old(self.formats or {}, old.formats or {}),
            reasons={name: reason for name, reason in self.reasons.items() if name not in revived},
        )

    def difference(self, other: Schema) -> str | None:
        """Return the reason why tallies made under two schemas cannot be added, or None if they can."""
        for name, kind in (self.kinds or {}).items():
            if (theirs := (other.kinds or {}).get(name, kind)) != kind:
                return f"column {name!r} is {kind} in one and {theirs} in the other"
        if self.used != other.used and (lone := set(self.used) ^ set(other.used)):
            return f"only one of them uses column {min(lone, key=str)!r}"
        for name in self.types | other.types:
            pair = [schema.types.get(name, "number") for schema in (self, other)]
            if name in self.used and pair[0] != pair[1] and {"string", "date"} & {*pair} and "empty" not in pair:
                return f"column {name!r} has type {pair[0]} in one and {pair[1]} in the other"
        for name, zone in self.zones.items():
            if (theirs := other.zones.get(name, zone)) != zone and (is_named(zone) or is_named(theirs)):
                return f"column {name!r} is on the clock of {zone} in one and of {theirs} in the other"
        return None

    def fill_empty_from_rows(self, table: Table) -> Schema:
        """Return this schema with each of its empty columns typed as the rows of an aligned table show."""
        if not (empty := [name for name, kind in self.types.items() if kind == "empty"]):
            return self
        types = table.find_types(empty)
        shown = replace(self, types=types, zones=table.find_zones(types), formats=dict(table.reading.formats))
        return self.fill_empty_from(shown)

    def matching_formats(self, formats: Mapping[Name, CellFormat]) -> dict[Name, CellFormat]:
        """Return those of the formats whose column is used here, and has the type that the format reads."""
        used = (name for name in formats if name in self.used)
        return {name: formats[name] for name in used if formats[name].type == self.types.get(name, "number")}

    def check_scales(self, formats: Mapping[Name, CellFormat]) -> None:
        """Refuse a frame whose file was read without the model, and had its percentages on another scale."""
        for name, found in formats.items():
            if name in self.used and {found.percent, self.format_of(name).percent} == {"points", "fraction"}:
                raise ValueError(
                    f"Column {name!r} holds percentages on another scale than in training. "
                    "Read the file with read_table(path, like=model)."
                )

    def with_sizes(self, table: Table, spelled: Collection[Name]) -> Schema:
        """Record how large each column's numbers are, so that a later 0.35, 35% or 1.250 is read rightly or refused.

        The columns that were `spelled` as text have shown their decimal mark.
        """
        if self.kinds is None or not self.is_named:
            return self
        if not (names := [name for name in self.used if name not in self.types]):
            return self
        some_rows = self.align(table).take(np.arange(0, table.n_rows, table.n_rows // 256 + 1))
        sizes = np.abs(some_rows.numbers(compact(names)))
        n_small, n_large = ((sizes > 0) & (sizes <= 1)).sum(axis=0).tolist(), (sizes > 1).sum(axis=0).tolist()
        formats = dict(self.formats or {})
        for name, small, large, has_thousands in zip(names, n_small, n_large, (sizes >= 1000).any(axis=0), strict=True):
            found = self.format_of(name)
            if has_thousands and found.spelling == "plain" and name not in spelled:
                formats[name] = found = replace(found, may_be_grouped=True)
            if found.percent in ("points", "fraction") and small + large:
                formats[name] = replace(found, small_share=small / (small + large))
            elif found.percent is None and small >= large:
                formats[name] = replace(found, percent="unknown")
        return replace(self, formats=formats)

    def with_formats(self, brought: Mapping[Name, CellFormat]) -> Schema:
        """Return this schema with the formats that the training rows brought with them."""
        if not brought:
            return self
        names = [name for name in (*self.used, self.target) if name is not None and name in brought]
        names = [name for name in names if name not in self.texts and self.types.get(name) != "empty"]
        kept = {name: brought[name].as_stored() for name in names}
        return replace(self, formats=(self.formats or {}) | kept)


def one_document_column(table: Table, columns: Names) -> Table:
    """Return a table with these columns: the first has the given table's documents, and the rest are empty."""

    def read(is_first: bool, rows: Selection) -> Column:
        part = table if rows is EVERY_ROW else table.take(rows)
        return part.column(table.columns[0]) if is_first else Cells([None] * part.n_rows)

    return Frame({name: name == columns[0] for name in columns}, table.n_rows, read)


def text_size(table: Table, columns: list[Name]) -> int:
    """Estimate how many characters a row has in these columns."""
    some = table if table.n_rows <= 32 else table.take(np.arange(32) * table.n_rows // 32)
    values = (value for name in columns for value in as_cells(some.column(name)).values)
    return sum(len(value) for value in values if isinstance(value, str)) // some.n_rows
