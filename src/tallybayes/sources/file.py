"""The labelled rows of a file, read for a new model or for a fitted one."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import polars as pl

from tallybayes.arrays import Array
from tallybayes.interface import option
from tallybayes.io.margins import TOTAL
from tallybayes.io.opened import LINE
from tallybayes.io.reading import FileReading
from tallybayes.io.table_file import TableFile, without_blank_rows
from tallybayes.schema.kinds import type_of_kind
from tallybayes.schema.replay import label_format, overridden, text_format
from tallybayes.schema.schema import Schema
from tallybayes.sources.file_labels import FileLabels, check_has_one_label_each, check_is_classes, type_of_labels
from tallybayes.tables.cell import ColumnType
from tallybayes.tables.column import as_cells, some_rows
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.labels import no_weights
from tallybayes.tables.libraries import cells_of
from tallybayes.tables.table import Name


@dataclass(frozen=True)
class RowReader:
    """Turns raw batches into labelled rows. It is small, so it can travel to other files on a cluster."""

    features: FileReading
    target: str
    labels: FileLabels
    weights: FileReading | None  # of one column

    @classmethod
    def inferred(
        cls, file: TableFile, sample: pl.DataFrame, target: str | None, weight: str | None, kinds: Mapping[str, str]
    ) -> RowReader:
        """For a new model. `kinds` are by the file's names, and decide how their columns are read."""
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
        features = FileReading.inferred(
            file, sample, {name: types[name] for name in names if name not in unread} or {target: "string"}
        )
        features = replace(features, columns={name: name for name in names})
        own_format = (
            FileReading.inferred(file, sample, {target: "string"}).formats[target]
            if cells_of(sample, target).dtype == pl.String
            else text_format([])
        )
        is_typed, similar = file.opened.is_typed, file.options.similar_labels
        check_is_classes(
            target, spelled := FileLabels(own_format, "keep", is_typed=is_typed).read(cells_of(sample, target))
        )
        if similar != "keep":
            check_has_one_label_each(target, set(spelled.values))
        stays_text = is_typed or similar == "keep" or target in file.opened.formats
        label_type = str if stays_text else type_of_labels(set(spelled.values) - {None})
        labels = FileLabels(own_format, similar, is_typed=is_typed, label_type=label_type)
        labels.read(cells_of(sample, target))
        _check_is_no_total(file, sample, target)
        features = replace(features, formats={**features.formats, target: own_format})  # which the model then stores
        return cls(features, target, labels, _weights(file, sample, weight))

    @classmethod
    def for_model(
        cls,
        file: TableFile,
        schema: Schema,
        levels: Mapping[Name, list[object]],
        classes: Array,
        target: str | None,
        weight: str | None,
        *,
        learns: bool,
    ) -> RowReader:
        own = file.opened.target if file.opened.texts else None  # a folder's labels, whatever the model's were called
        if (target := target or own or schema.target or file.opened.target) is None:
            raise ValueError(f"The model does not know its column of labels. Name it with {option('y')}.")
        if file.opened.texts and not file.match(target):
            raise ValueError(f"{file.name} is bare text, without labels.{_label_hint(learns)}")
        stored = label_format(schema, classes)
        target = file.find(target)
        if learns and weight is None and schema.weight and not file.match(schema.weight):
            raise no_weights(schema.weight, file.columns)
        weight = _weight_column(file, weight or (schema.weight if learns else None))
        own_format = overridden(file.opened.formats.get(target, stored), file.options)
        labels = FileLabels(
            replace(own_format, spelling="text"),
            file.options.similar_labels,
            classes,
            is_typed=file.opened.is_typed,
            learns=learns,
        )
        features = FileReading.for_model(file, schema, levels, (target, weight, file.opened.target))
        return cls(features, target, labels, _weights(file, file.head, weight) if weight else None)

    def for_file(self, file: TableFile) -> RowReader:
        """The same for another file, whose names may differ in case."""

        def found(reading: FileReading) -> FileReading:
            return replace(reading, columns={name: file.find(column) for name, column in reading.columns.items()})

        return RowReader(
            found(self.features), file.find(self.target), self.labels, self.weights and found(self.weights)
        )

    @property
    def weight(self) -> str | None:
        return next(iter(self.weights.columns.values())) if self.weights else None

    def labelled(self, batch: pl.DataFrame) -> tuple[Labelled | None, int, int]:
        """The rows that have a label and a weight, if any; and the numbers of rows, and of rows with a label."""
        labels, n_rows = self.labels.read(cells_of(batch, self.target)), batch.height
        if None in labels.values:
            has_label = labels.map(lambda label: label is not None, bool)
            n_rows = int(has_label.sum()) + without_blank_rows(batch.filter(~has_label)).height
            batch, labels = batch.filter(has_label), as_cells(some_rows(labels, np.flatnonzero(has_label)))  # type: ignore[arg-type]
        weights = self._read_weights(batch) if self.weights and batch.height else None
        if not batch.height or (weights is not None and not weights.any()):
            return None, n_rows, batch.height
        return Labelled.of(self.features.table(batch), labels, weights, None), n_rows, batch.height

    def _read_weights(self, batch: pl.DataFrame) -> Array:
        assert self.weights is not None
        assert self.weight is not None
        weights = self.weights.table(batch).numbers(tuple(self.weights.columns))[:, 0].astype(np.float64)
        if (is_wrong := ~(weights >= 0)).any():
            place = int(is_wrong.argmax())
            raise ValueError(
                f"Column {self.weight!r} holds weights, but line {batch[LINE][place]} has "
                f"{cells_of(batch, self.weight)[place] or 'none'}. Give each labelled row a number of at least 0."
            )
        return weights


def _label_hint(learns: bool) -> str:
    folder = "a folder with a subfolder or an mbox for each class"
    return f" Give {folder}, or in an update name the class with {option('label')}." if learns else f" Give {folder}."


def _check_is_no_total(file: TableFile, sample: pl.DataFrame, target: str) -> None:
    """A last row of sums would become a class of its own."""
    if (
        file.options.skip_footer is not None
        or len(sample) < 3
        or not any(isinstance(cell, str) and TOTAL.fullmatch(cell) for cell in sample.row(-1))
    ):
        return
    labels = cells_of(sample, target)
    if labels[-1] is not None and labels.is_unique()[-1] and labels.n_unique() < len(labels):
        raise ValueError(
            f"The last row of {file.name} looks like a total, and its label {labels[-1]!r} would be a class. "
            f"Leave it out with {option('skip_footer', 1)}, or keep it with {option('skip_footer', 0)}."
        )


def _weight_column(file: TableFile, weight: str | None) -> str | None:
    return file.find(weight) if weight else file.opened.weight


def _weights(file: TableFile, sample: pl.DataFrame, weight: str | None) -> FileReading | None:
    return FileReading.inferred(file, sample, {weight: "number"}) if weight else None


def _type_of_kind(file: TableFile, sample: pl.DataFrame, name: str, kind: str | None) -> ColumnType | None:
    """Categories are numbers if all of them are, and else text."""
    if wanted := type_of_kind(kind):
        return wanted if cells_of(sample, name).dtype == pl.String else None
    try:
        if kind == "categorical":
            FileReading.inferred(file, sample, {name: None})
    except ValueError:
        return "string"
    return None


class LabelledFile:
    """A source. `n_rows` and `n_labelled` are right once it has been read through."""

    def __init__(self, file: TableFile, reader: RowReader) -> None:
        self.file, self.reader, self.look = file, reader, file.opened.look
        self.n_rows = self.n_labelled = 0

    def for_planning(self, *, needs_rows: bool) -> Labelled:
        return self._sample

    @cached_property
    def _sample(self) -> Labelled:
        sampler = self.file.sampler
        with self.reader.features.locating(self.file, sampler.sample):
            data, *counts = self.reader.labelled(sampler.sample)
        if sampler.is_whole:
            self.n_rows, self.n_labelled = counts
        elif data is None:  # labels too rare for the sample
            return self.collected()
        return replace(self._some(data), is_whole=sampler.is_whole)

    def collected(self) -> Labelled:
        """All the rows at once."""
        batch = pl.concat(self.file.batches(), how="diagonal_relaxed")
        with self.reader.features.locating(self.file, batch):
            data, self.n_rows, self.n_labelled = self.reader.labelled(batch)
        return self._some(data)

    def total[Result](self, work: Callable[[Labelled], Result], add: Callable[[Result, Result], Result]) -> Result:
        return self._some(self.partial_total(work, add))

    def partial_total[Result](
        self, work: Callable[[Labelled], Result], add: Callable[[Result, Result], Result]
    ) -> Result | None:
        """As one of several files, which may have no rows."""
        results = self._results(work)
        first = next(results, None)
        return None if first is None else reduce(add, results, first)

    def _results[Result](self, work: Callable[[Labelled], Result]) -> Iterator[Result]:
        self.n_rows = self.n_labelled = 0
        for batch in self.file.batches(self.reader.features.numbers):
            with self.reader.features.locating(self.file, batch):
                data, n_rows, n_labelled = self.reader.labelled(batch)
                self.n_rows, self.n_labelled = self.n_rows + n_rows, self.n_labelled + n_labelled
                if data is not None:
                    yield work(data)

    def _some[Result](self, found: Result | None) -> Result:
        if found is None and self.n_rows and self.file.opened.keys:
            raise ValueError(f"{self.file.name} has no labels.{_label_hint(self.reader.labels.learns)}")
        if found is None:
            lacks = (
                "no rows. Add some"
                if not self.n_rows
                else "only weights of 0. Change them"
                if self.n_labelled
                else f"no labels in column {self.reader.target!r}. Fill them in"
            )
            raise ValueError(f"{self.file.name} has {lacks}, or give another file.")
        return found
