"""Turn a file's raw batches into labelled rows, so that a slip in spelling never becomes a class unnoticed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tallybayes.base.arrays import Array
from tallybayes.base.interface import option
from tallybayes.io.margins import TOTAL_WORD
from tallybayes.io.opened import LINE
from tallybayes.io.reading import FileReading
from tallybayes.io.table_file import TableFile, drop_blank_rows
from tallybayes.schema.format_choice import label_format, override_format, text_format
from tallybayes.schema.formats import CellFormat
from tallybayes.schema.kinds import type_of_kind
from tallybayes.schema.labels import check_one_label_each, label_meaning, labels_by_likeness, likeness, to_class_type
from tallybayes.sources.labelled import WithRowCounts
from tallybayes.sources.source import Trained
from tallybayes.tables.cell import ColumnType, to_text, type_of
from tallybayes.tables.column import Cells, as_cells, take_rows, to_clock
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.labels import no_weights_error
from tallybayes.tables.libraries import unnamed_column
from tallybayes.tables.series_adapters import read_series


@dataclass(frozen=True)
class RowReader:
    """Turns raw batches into labelled rows. It is small, so it can travel to other files on a cluster."""

    features: FileReading
    target: str
    labels: FileLabels
    weights: FileReading | None  # of one column

    @classmethod
    def from_sample(
        cls, file: TableFile, sample: pl.DataFrame, target: str | None, weight: str | None, kinds: Mapping[str, str]
    ) -> RowReader:
        """Infer how to read a file for a new model. `kinds` are by the file's names, and decide the types."""
        weight = _weight_column(file, weight)
        if (target := target or file.opened.target) is None:
            last = next((name for name in reversed(file.columns) if name != weight), weight)
            raise ValueError(f"Name the column of labels with {option('y')}, as in {option('y', last)}.")
        if (target := file.find(target)) == weight:
            raise ValueError(f"Column {target!r} holds the weights. Name the column of labels with {option('y')}.")
        if not (names := [name for name in file.columns if name not in (target, weight, *file.opened.keys)]):
            raise ValueError(
                f"{file.name} has only the column {target!r}. Add some to learn from, "
                f"or check {option('separator')}.{file.opened.hint}"
            )
        if target in kinds:
            raise ValueError(
                f"{target!r} is the target, and has no kind. Remove {option('columns', {target: kinds[target]})}."
            )
        types = {name: _type_of_kind(file, sample, name, kinds.get(name)) for name in names}
        unread = [name for name in names if kinds.get(name) == "ignore" and types[name] is None]  # such as lists
        types = {name: types[name] for name in names if name not in unread}
        features = FileReading.from_sample(file, sample, types or {target: "string"})
        labels = _infer_labels(file, sample, target)
        _check_is_no_total(file, sample, target)
        formats = {**features.formats, target: labels.cell_format}  # so that the model stores the labels' too
        features = replace(features, columns={name: name for name in names}, formats=formats)
        return cls(features, target, labels, _infer_weights(file, sample, weight))

    @classmethod
    def for_model(
        cls, file: TableFile, model: Trained, target: str | None, weight: str | None, *, learns: bool
    ) -> RowReader:
        """Read a file as a model's training rows were read. Rows that it `learns` from are weighed as those were."""
        schema, classes = model.schema, model.tallies.classes
        own = file.opened.target if file.opened.texts else None  # a folder's labels, whatever the model's were called
        if (target := target or own or schema.target or file.opened.target) is None:
            raise ValueError(f"The model does not know its column of labels. Name it with {option('y')}.")
        if file.opened.texts and not file.match(target):
            raise ValueError(f"{file.name} is bare text, without labels.{label_hint(learns)}")
        stored = label_format(schema, classes)
        target = file.find(target)
        if learns and weight is None and schema.weight and not file.match(schema.weight):
            raise no_weights_error(schema.weight, file.columns)
        weight = _weight_column(file, weight or (schema.weight if learns else None))
        as_text = replace(override_format(file.opened.formats.get(target, stored), file.options), spelling="text")
        labels = FileLabels(as_text, file.options.similar_labels, classes, is_typed=file.opened.is_typed, learns=learns)
        features = FileReading.for_model(file, schema, model.levels(), (target, weight, file.opened.target))
        return cls(features, target, labels, _infer_weights(file, file.head, weight) if weight else None)

    def for_file(self, file: TableFile) -> RowReader:
        """Return this reader for another file, whose column names may differ in case."""

        def respell(reading: FileReading) -> FileReading:
            return replace(reading, columns={name: file.find(column) for name, column in reading.columns.items()})

        weights = self.weights and respell(self.weights)
        return RowReader(respell(self.features), file.find(self.target), self.labels, weights)

    @property
    def weight(self) -> str | None:
        return next(iter(self.weights.columns.values())) if self.weights else None

    def read_batch(self, batch: pl.DataFrame) -> WithRowCounts[Labelled]:
        """Return the rows of a batch that have a label and a weight."""
        labels, n_rows = self.labels.read(unnamed_column(batch, self.target)), batch.height
        if None in labels.values:
            has_label = labels.map(lambda label: label is not None, bool)
            n_rows = int(has_label.sum()) + drop_blank_rows(batch.filter(~has_label)).height
            batch, labels = batch.filter(has_label), as_cells(take_rows(labels, np.flatnonzero(has_label)))  # type: ignore[arg-type]
        weights = self._read_weights(batch) if self.weights and batch.height else None
        has_rows = batch.height and (weights is None or weights.any())
        data = Labelled.of(self.features.table(batch), labels, weights, None) if has_rows else None
        return WithRowCounts(data, n_rows, batch.height, frozenset(self.labels.markers))

    def _read_weights(self, batch: pl.DataFrame) -> Array:
        """Return a batch's weights, and refuse one that is missing or negative."""
        assert self.weights is not None
        assert self.weight is not None
        weights = self.weights.table(batch).numbers(tuple(self.weights.columns))[:, 0].astype(np.float64)
        if (is_wrong := ~(weights >= 0)).any():
            place = int(is_wrong.argmax())
            raise ValueError(
                f"Column {self.weight!r} holds weights, but line {batch[LINE][place]} has "
                f"{unnamed_column(batch, self.weight)[place] or 'none'}. Give each labelled row a number of at least 0."
            )
        return weights


def _infer_labels(file: TableFile, sample: pl.DataFrame, target: str) -> FileLabels:
    """Find the format and type of a new model's labels, and refuse a column that cannot hold classes."""
    cells, is_typed, similar = unnamed_column(sample, target), file.opened.is_typed, file.options.similar_labels
    cell_format = text_format([])
    if cells.dtype == pl.String:
        cell_format = FileReading.from_sample(file, sample, {target: "string"}).formats[target]
    spelled = FileLabels(cell_format, "keep", is_typed=is_typed).read(cells)
    _check_is_classes(target, spelled)
    if similar != "keep":
        check_one_label_each(target, set(spelled.values))
    stays_text = is_typed or similar == "keep" or target in file.opened.formats
    label_type = str if stays_text else _type_of_labels(set(spelled.values) - {None})
    labels = FileLabels(cell_format, similar, is_typed=is_typed, label_type=label_type)
    labels.read(cells)  # so that each class gets its commonest spelling in the sample
    return labels


def label_hint(learns: bool) -> str:
    """Return a sentence on how to give labels to documents that have none."""
    folder = "a folder with a subfolder or an mbox for each class"
    return f" Give {folder}, or in an update name the class with {option('label')}." if learns else f" Give {folder}."


def _check_is_no_total(file: TableFile, sample: pl.DataFrame, target: str) -> None:
    """Refuse a last row of sums, whose label would become a class of its own."""
    if file.options.skip_footer is not None or len(sample) < 3:
        return
    labels = unnamed_column(sample, target)
    says_total = any(isinstance(cell, str) and TOTAL_WORD.fullmatch(cell) for cell in sample.row(-1))
    if says_total and labels[-1] is not None and labels.is_unique()[-1] and labels.n_unique() < len(labels):
        raise ValueError(
            f"The last row of {file.name} looks like a total, and its label {labels[-1]!r} would be a class. "
            f"Leave it out with {option('skip_footer', 1)}, or keep it with {option('skip_footer', 0)}."
        )


def _weight_column(file: TableFile, weight: str | None) -> str | None:
    """Return the file's column of weights: the one that is named, or else any that the file declares."""
    return file.find(weight) if weight else file.opened.weight


def _infer_weights(file: TableFile, sample: pl.DataFrame, weight: str | None) -> FileReading | None:
    """Infer how to read the column of weights as numbers, if there is one."""
    return FileReading.from_sample(file, sample, {weight: "number"}) if weight else None


def _type_of_kind(file: TableFile, sample: pl.DataFrame, name: str, kind: str | None) -> ColumnType | None:
    """Return the type to read a column as, or None to infer it. Categories are text unless all are numbers."""
    if wanted := type_of_kind(kind):
        return wanted if unnamed_column(sample, name).dtype == pl.String else None
    try:
        if kind == "categorical":
            FileReading.from_sample(file, sample, {name: None})
    except ValueError:
        return "string"
    return None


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
        """Return each row's class, or None where it has no label."""
        if cells.dtype.is_nested():
            raise ValueError(f"The target holds lists, and a label is one value. Choose another {option('y')}.")
        if cells.dtype.is_temporal() and cells.dtype != pl.Duration:
            cells = cells.cast(pl.String)
        column = as_cells(to_clock(read_series(cells)))
        keeps_type = self.is_typed and (cells.dtype.is_integer() or cells.dtype == pl.Boolean)
        values = [self._plain_value(value, cells.dtype, keeps_type) for value in column.values]
        spelled, values = values, as_cells(self.cell_format.read(Cells(values), cells.name)).values
        gaps = (str(old).strip() for old, new in zip(spelled, values, strict=True) if old and new is None)
        self.markers.update(filter(None, gaps))
        n_rows = np.bincount(column.spread(np.arange(len(values))), minlength=len(values))
        for place in np.argsort(-n_rows, kind="stable"):  # so that the commonest spelling names a class
            values[place] = None if values[place] is None else self._class_of(values[place])
        return Cells(values, column.codes)

    def _plain_value(self, value: Any, dtype: pl.DataType, keeps_type: bool) -> Any:
        """Return a cell as text, or as the whole number or truth value that a typed file has."""
        if type_of(value) == "empty":
            return None
        if keeps_type:
            return bool(value) if dtype == pl.Boolean else int(value)
        return str(value) if self.is_typed and dtype.is_float() else to_text(value)

    def _class_of(self, value: Any) -> Any:
        """Return the class that a label stands for, and refuse two spellings that may be one class."""
        label = self._known.get(value)
        if label is None:
            label = None if self.similar == "keep" else self._by_likeness.get(likeness(value))
            if label is None:
                label = self._new_class(value)
                self._by_likeness.setdefault(likeness(value), label)
            elif label_meaning(label) != label_meaning(value):
                self.respellings[value] = label
            self._known[value] = label
        first = self._first_spellings.setdefault(label, value)
        is_same = first == value or (
            label_meaning(first) == label_meaning(value)
            and (isinstance(label_meaning(value), str) or label_meaning(value) % 1 == 0)
        )
        if not is_same and self.learns and self.similar is None:
            raise ValueError(
                f"The labels {first!r} and {value!r} differ so little that they may be one class. "
                f"Pass {option('similar_labels', 'merge')} or {option('similar_labels', 'keep')}."
            )
        return label

    def _new_class(self, value: Any) -> Any:
        """Convert a label that is no class yet to the type of the other classes."""
        if self.classes is not None:
            is_text = self.classes.dtype.kind == "U"
            return to_text(value) if is_text else to_class_type(label_meaning(value), self.classes)
        if self.label_type is str:
            return value
        if _type_of_labels([value]) not in ((float, int) if self.label_type is float else (self.label_type,)):
            raise ValueError(
                f"The label {value!r} is not of the same type as the others. "
                f"Mend it, or keep all labels as text with {option('similar_labels', 'keep')}."
            )
        return self.label_type(label_meaning(value))


def _type_of_labels(labels: Collection[Any]) -> type:
    """Give the type that a frame of these labels would have: bool, int or float where all spell one, or else str."""
    found = [label_meaning(label) for label in labels]
    if found and all(isinstance(value, bool) for value in found):
        return bool
    if not found or not all(type(value) in (int, float) and value % 1 == 0 and abs(value) < 10**15 for value in found):
        return str
    return float if any("." in str(label) for label in labels) else int


def _check_is_classes(name: str, labels: Cells) -> None:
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
