"""Put the rows of several tables in one that holds its own cells."""

from collections.abc import Mapping, Sequence

import numpy as np

from tallybayes.tables.column import EVERY_ROW, Column, RawColumn, Selection, joined, some_rows
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Frame, Name, Table


def frame_of(columns: Mapping[Name, Column], n_rows: int) -> Frame:
    def read(name: Name, rows: Selection) -> RawColumn:
        return columns[name] if rows is EVERY_ROW else some_rows(columns[name], rows)

    return Frame({name: name for name in columns}, n_rows, read)


def stacked_columns(tables: Sequence[Table], names: Sequence[Name]) -> Frame:
    columns = {name: joined([table.column(name) for table in tables]) for name in names}
    return frame_of(columns, sum(table.n_rows for table in tables))


def with_labels_of(table: Table, parts: Sequence[Labelled]) -> Labelled:
    """For a table that holds the rows of the parts, in order."""
    classes = np.unique(np.concatenate([part.classes for part in parts]))
    labels = np.concatenate([np.searchsorted(classes, part.classes).astype(np.int32)[part.labels] for part in parts])
    is_weighted = any(part.given_weights is not None for part in parts)
    weights = np.concatenate([part.weights for part in parts]) if is_weighted else None
    return Labelled(table, classes, labels, weights, parts[0].n_jobs, all(part.is_whole for part in parts))
