"""Turn the labels in a file into classes, so that a slip in spelling never becomes a class unnoticed."""

from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from tallybayes.arrays import Array
from tallybayes.interface import option
from tallybayes.schema.formats import CellFormat
from tallybayes.schema.labels import labels_by_likeness, likeness, meaning, new_label
from tallybayes.tables.cell import to_text, type_of
from tallybayes.tables.column import Cells, as_cells, on_clock
from tallybayes.tables.series_adapters import read_series


class FileLabels:
    """Remembers each class as it first comes. `classes` are those of a model, if the file is read for one.

    1 and 1.0 are one class. Labels that are only alike, as yes and Yes are, stop a file that is learned from unless
    `similar` is "merge" or "keep". But one that is like a model's class, which the file does not spell, is that class.
    Without `classes`, labels get the `label_type`.
    """

    def __init__(
        self,
        cell_format: CellFormat,
        similar: str | None,
        classes: Array | None = None,
        *,
        is_typed: bool,
        learns: bool = True,
        label_type: type = str,
    ) -> None:
        self.cell_format, self.similar, self.classes = cell_format, similar, classes
        self.is_typed, self.learns, self.label_type = is_typed, learns, label_type
        self._known: dict[Any, Any] = {label: label for label in ([] if classes is None else classes.tolist())}
        self._by_likeness = labels_by_likeness(self._known)
        self._first_spellings: dict[Any, Any] = {}  # in the file, of each class
        self.respellings: dict[Any, Any] = {}  # labels that were read as a class which they only resemble
        self.markers: set[str] = set()  # words such as NULL, which stood where a row has no label

    def read(self, cells: pl.Series) -> Cells:
        """Each row's class, or None."""
        if cells.dtype.is_nested():
            raise ValueError(f"The target holds lists, and a label is one value. Choose another {option('y')}.")
        if cells.dtype.is_temporal() and cells.dtype != pl.Duration:
            cells = cells.cast(pl.String)
        column = as_cells(on_clock(read_series(cells)))
        keeps_type = self.is_typed and (cells.dtype.is_integer() or cells.dtype == pl.Boolean)
        values = [self._value(value, cells.dtype, keeps_type) for value in column.values]
        spelled, values = values, as_cells(self.cell_format.read(Cells(values), cells.name)).values
        gaps = (str(old).strip() for old, new in zip(spelled, values, strict=True) if old and new is None)
        self.markers.update(filter(None, gaps))
        n_rows = np.bincount(column.spread(np.arange(len(values))), minlength=len(values))
        for place in np.argsort(-n_rows, kind="stable"):  # so that the commonest spelling names a class
            values[place] = None if values[place] is None else self._label(values[place])
        return Cells(values, column.codes)

    def _value(self, value: Any, dtype: Any, keeps_type: bool) -> Any:
        if type_of(value) == "empty":
            return None
        if keeps_type:
            return bool(value) if dtype == pl.Boolean else int(value)
        return str(value) if self.is_typed and dtype.is_float() else to_text(value)

    def _label(self, value: Any) -> Any:
        label = self._known.get(value)
        if label is None:
            label = None if self.similar == "keep" else self._by_likeness.get(likeness(value))
            if label is None:
                label = self._new_class(value)
                self._by_likeness.setdefault(likeness(value), label)
            elif meaning(label) != meaning(value):
                self.respellings[value] = label
            self._known[value] = label
        first = self._first_spellings.setdefault(label, value)
        is_same = first == value or (
            meaning(first) == meaning(value) and (isinstance(meaning(value), str) or meaning(value) % 1 == 0)
        )
        if not is_same and self.learns and self.similar is None:
            raise ValueError(
                f"The labels {first!r} and {value!r} differ so little that they may be one class. "
                f"Pass {option('similar_labels', 'merge')} or {option('similar_labels', 'keep')}."
            )
        return label

    def _new_class(self, value: Any) -> Any:
        if self.classes is None and self.label_type is str:
            return value
        if self.classes is None:
            if type_of_labels([value]) not in (self.label_type, *[int] * (self.label_type is float)):
                raise ValueError(
                    f"The label {value!r} is not of the same type as the others. "
                    f"Mend it, or keep all labels as text with {option('similar_labels', 'keep')}."
                )
            return self.label_type(meaning(value))
        if self.classes.dtype.kind == "U":
            return to_text(value)
        if isinstance(number := meaning(value), str):
            raise ValueError(
                f"The label {value!r} does not fit the model's classes, which are {self.classes[:10].tolist()}."
            )
        return new_label(number, self.classes)


def type_of_labels(labels: Collection[Any]) -> type:
    """Give the type that a frame of these labels would have: bool, int or float where all spell one, or else str."""
    found = [meaning(label) for label in labels]
    if found and all(isinstance(value, bool) for value in found):
        return bool
    if not found or not all(type(value) in (int, float) and value % 1 == 0 and abs(value) < 10**15 for value in found):
        return str
    return float if any("." in str(label) for label in labels) else int


def check_is_classes(name: str, labels: Cells) -> None:
    """Refuse a target that is a measurement."""
    distinct = pl.Series([str(label) for label in set(labels.values) - {None}], dtype=pl.String)
    numbers = distinct.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if numbers.has_nulls() or numbers.is_empty():
        return
    has_fractions = (numbers != numbers.round()).any()
    is_many, rows_each = len(distinct) > 20, labels.map(lambda label: label is not None, bool).sum() / len(distinct)
    if (is_many and rows_each < 10) or (has_fractions and (is_many or rows_each < 2)) or len(distinct) > 1000:
        raise ValueError(
            f"The target {name!r} is a continuous number, with {len(distinct):,} different values, and a "
            f"classifier needs classes. Choose another {option('y')}, or cut it into ranges first."
        )


def check_has_one_label_each(name: str, labels: Collection[Any]) -> None:
    """Refuse a target such as Comedy|Drama, whose many values are sets of a few labels."""
    sets = [label for label in labels if isinstance(label, str) and "|" in label]
    members = {member.strip() for label in sets for member in label.split("|")}
    if len(sets) > len(members) > 0 and not members.isdisjoint(labels):
        raise ValueError(
            f"The target {name!r} has several labels in a row, as in {min(sets)!r}, and a model gives one. Make a "
            f"column of yes and no for each label, or make each set a class with {option('similar_labels', 'keep')}."
        )
