"""The base class of the estimators that take raw tables."""

from collections.abc import Collection, Iterable, Mapping
from typing import ClassVar

from tallybayes.encoding.binning import Binner
from tallybayes.estimators.base import Classifier
from tallybayes.models.mixed import KINDS, check_kinds
from tallybayes.models.settings import check_choice, check_number
from tallybayes.schema.format_choice import FormatInference, holds_times_of_day
from tallybayes.schema.formats import CellFormat, usual_format
from tallybayes.schema.kinds import infer_kinds, reasons_of, type_of_kind
from tallybayes.schema.options import FileOptions
from tallybayes.schema.schema import Schema
from tallybayes.tables.cell import ColumnType
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Frame, Name, compact, no_such_column

_STRINGS_READ_AS: dict[str, ColumnType] = {"categorical": "string", "bernoulli": "boolean"}


class Tabular(Classifier):
    """An estimator that decides each column's type, format and kind from a raw table."""

    binning: str
    n_bins: int
    _known_kinds: ClassVar[Collection[str]] = KINDS

    def _numeric_kind(self) -> str:
        """Return the kind that is inferred for a column of numbers."""
        return "binned"

    def _given_kinds(self, data: Labelled) -> Mapping[Name, str]:
        """Return the kinds that the parameters settle, so that they are not inferred."""
        return given_kinds(self.columns, data, self._known_kinds)

    def _schema(self, data: Labelled) -> Schema:
        names, numeric, given = data.table.columns, self._numeric_kind(), self._given_kinds(data)
        read = [name for name in names if given.get(name) != "ignore" or name in self._holdout_columns]
        types = data.table.find_types(read)
        formats = _infer_formats(data, read, types, given)
        types |= {name: found.type for name, found in formats.items()}
        types |= {name: "string" for name in read if given.get(name) == "text"}
        types = {name: kind for name, kind in types.items() if kind != "number"}  # a schema lists only the others
        sample = data.planning_sample.with_view(Schema(names, names, types, keeps_sparse=False, formats=formats).align)
        inferred = infer_kinds(sample, [name for name in names if name not in given], numeric)
        kinds = {name: given.get(name) or inferred[name] for name in names}
        unread = {name for name in names if kinds[name] == "ignore"} - set(self._holdout_columns)
        types = {name: kind for name, kind in types.items() if name not in unread}
        return Schema(
            names,
            compact([name for name in names if kinds[name] != "ignore"]),
            types,
            keeps_sparse=False,
            kinds={name: str(kind) for name, kind in kinds.items()},
            zones=sample.table.find_zones(types),
            formats={name: found for name, found in formats.items() if name not in unread and kinds[name] != "text"},
            reasons=reasons_of(kinds),
        )

    def _binner(self, data: Labelled) -> Binner:
        method = check_choice("binning", self.binning, ("mdl", "quantile"))
        return Binner(data.planning_sample, method, check_number("n_bins", self.n_bins, low=2, whole=True))


def _infer_formats(
    data: Labelled, names: list[Name], types: Mapping[Name, ColumnType], given: Mapping[Name, str]
) -> dict[Name, CellFormat]:
    """Infer the formats of a frame's strings and times, except for free text and columns that bring a format."""
    if not isinstance(data.table, Frame):
        return {}
    formats, unknown, head = {}, {}, data.table.take(slice(0, 256))
    for name in names:
        kind, found = given.get(name, ""), types.get(name, "number")
        if name in data.table.reading.formats or kind == "text" or (found == "empty" and kind != "date"):
            continue
        if found == "string":
            unknown[name] = _STRINGS_READ_AS.get(kind) or type_of_kind(kind)
        elif kind == "date":
            formats[name] = usual_format("date")
        elif found == "number" and holds_times_of_day(head.column(name)):
            formats[name] = CellFormat("time")
    sample = data.planning_sample
    sample.map_columns(sample.table.column, list(unknown))  # numbers the strings in threads, and the table keeps them
    return formats | FormatInference(FileOptions(), is_typed=True).infer_formats(sample.table, unknown)


def given_kinds(columns: object, data: Labelled, known: Collection[str]) -> Mapping[Name, str]:
    """Check the parameter `columns` against the table and the `known` kinds, and return it as a mapping."""
    given = check_kinds(columns, known)
    check_columns_exist(given, data)
    return given


def check_columns_exist(names: Iterable[Name], data: Labelled) -> None:
    for name in names:
        if name not in data.table.positions:
            raise no_such_column(name, data.table.columns)
