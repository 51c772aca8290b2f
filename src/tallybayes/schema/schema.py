"""The columns that a model was fitted on, and how later tables are matched to them."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from tallybayes.stored import stored
from tallybayes.tables.cell import ColumnType
from tallybayes.tables.column import EVERY_ROW, Cells, Column, Selection, as_cells, column_type
from tallybayes.tables.table import Frame, Matrix, Name, Names, Sparse, Table, no_such_column, raise_with_column


@stored("schema")
class Schema:
    """All `columns` in their first order, those `used`, and the types of those that are not numbers.

    `target` is the label column's name, if it had one. Models of raw tables give each column a kind.
    With `takes_documents`, a sequence of strings stands for the table.
    """

    columns: Names
    used: Names
    types: dict[Name, ColumnType]
    keeps_sparse: bool
    target: str | None = None
    kinds: dict[Name, str] | None = None
    takes_documents: bool = False

    @property
    def is_named(self) -> bool:
        return not isinstance(self.columns, range)

    @cached_property
    def texts(self) -> list[Name]:
        return [name for name, kind in (self.kinds or {}).items() if kind == "text"]

    def align(self, table: Table) -> Table:
        """Match by name if both sides have names, or else by position."""
        if table.columns != self.columns:
            if self.is_named and not isinstance(table.columns, range):
                present = table.keys if isinstance(table, Frame) else table.positions
                for name in self.used:
                    if name not in present:
                        raise no_such_column(name, [own for own in table.columns if own not in self.columns])
            elif len(table.columns) == len(self.columns):
                table = table.renamed(self.columns)
            elif self.takes_documents and len(table.columns) == 1:
                table = one_document_column(table, self.used)
            else:
                raise ValueError(
                    f"X has {len(table.columns)} features, but tallybayes is expecting "
                    f"{len(self.columns)} features as input."
                )
        if not self.keeps_sparse and isinstance(table, Sparse):
            table = table.unpacked()
        table.types = self.types
        if self.texts and table.n_rows > 1 and not table.text_size:
            table.text_size = text_size(table, self.texts)
        return table

    def joined(self, types: dict[Name, ColumnType]) -> "Schema":
        """The schema once more rows, of these types, have come. Only an empty column takes a new type."""
        filled = {name: types.get(name, "number") for name, kind in self.types.items() if kind == "empty"}
        if not filled:
            return self
        known: dict[Name, ColumnType] = {name: kind for name, kind in (self.types | filled).items() if kind != "number"}
        return replace(self, types=known)

    def difference(self, other: "Schema") -> str | None:
        """Why tallies made under the two cannot be added, if so."""
        for name, kind in (self.kinds or {}).items():
            if (theirs := (other.kinds or {}).get(name, kind)) != kind:
                return f"column {name!r} is {kind} in one and {theirs} in the other"
        if self.used != other.used and (lone := set(self.used) ^ set(other.used)):
            return f"only one of them uses column {min(lone, key=str)!r}"
        for name in self.types | other.types:
            pair = [schema.types.get(name, "number") for schema in (self, other)]
            if name in self.used and pair[0] != pair[1] and {"string", "date"} & {*pair} and "empty" not in pair:
                return f"column {name!r} has type {pair[0]} in one and {pair[1]} in the other"
        return None

    def grown(self, table: Table) -> "Schema":
        return self.joined(types_of(table, [name for name, kind in self.types.items() if kind == "empty"]))


def types_of(table: Table, columns: Iterable[Name]) -> dict[Name, ColumnType]:
    """The type of each of these columns that does not hold numbers."""
    if not isinstance(table, Frame):
        if not isinstance(table, Matrix) or not isinstance(array := table.array, np.ndarray):
            return {}
        if array.dtype == bool:
            return dict.fromkeys(columns, "boolean")
        gappy = np.flatnonzero(np.isnan(array[:64]).all(axis=0)).tolist()
        empty = {table.columns[j] for j in gappy if np.isnan(array[:, j]).all()}
        return {name: "empty" for name in columns if name in empty} if empty else {}
    types: dict[Name, ColumnType] = {}
    head = table.take(slice(0, 64)) if table.n_rows > 8192 else table  # a small table keeps what it reads
    for name in columns:
        try:
            kind = column_type(head.column(name))
            if kind == "empty" or (kind != "string" and isinstance(head.column(name), Cells)):
                kind = column_type(table.column(name))
        except ValueError as error:
            raise_with_column(name, error)
        if kind != "number":
            types[name] = kind
    return types


def one_document_column(table: Table, columns: Names) -> Table:
    """The documents as the first of these columns, with nothing in the others."""

    def read(is_first: bool, rows: Selection) -> Column:
        part = table if rows is EVERY_ROW else table.take(rows)
        return part.column(table.columns[0]) if is_first else Cells([None] * part.n_rows)

    return Frame({name: name == columns[0] for name in columns}, table.n_rows, read)


def text_size(table: Table, columns: list[Name]) -> int:
    """About how many characters a row has in these columns."""
    some = table if table.n_rows <= 32 else table.take(np.arange(32) * table.n_rows // 32)
    values = (value for name in columns for value in as_cells(some.column(name)).values)
    return sum(len(value) for value in values if isinstance(value, str)) // some.n_rows
