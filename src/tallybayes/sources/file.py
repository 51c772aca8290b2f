"""The rows of a file, read for a new model or for a fitted one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NoReturn

import polars as pl

from tallybayes.base.interface import option, spell_count
from tallybayes.io.atomic import PathLike
from tallybayes.io.opened import GIVEN_LABEL
from tallybayes.io.reading import FileReading
from tallybayes.io.table_file import TableFile, drop_blank_rows
from tallybayes.schema.kinds import Ignored
from tallybayes.schema.schema import Schema
from tallybayes.sources.file_labels import RowReader, label_hint
from tallybayes.sources.labelled import LabelledSource, WithRowCounts
from tallybayes.sources.raw import AlignedBatch
from tallybayes.sources.source import Mapped, Purpose, Source
from tallybayes.sources.streams import Stream
from tallybayes.tables.cell import to_text
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.labels import column_name
from tallybayes.tables.table import Name

_ANY_TEXT = Schema(("text",), (), {}, keeps_sparse=False, takes_documents=True)  # bare text is then one document
_SPELLING_NOTES = {"comma": "decimal commas", "point": "thousands separators"}
_SPELLING_NOTES |= {order: f"{order} dates" for order in ("day-first", "month-first")}


def open_table_file(path: PathLike, purpose: Purpose, *, is_labelled: bool) -> FileCells:
    """Open a file, whose header the model's columns help to find. Bare text to learn from is a document a line."""
    label, learns = to_text(purpose.label), purpose.learns
    schema = purpose.schema or (None if label is None else _ANY_TEXT)
    open_file = partial(TableFile, path, purpose.reading, schema=schema)
    if is_labelled:
        return FileCells(open_file(expected_columns(purpose), takes_lines=False if schema else None, label=label))
    return FileCells(open_file(reads_once=not learns, takes_lines=learns or None))


def expected_columns(purpose: Purpose) -> list[str]:
    """List the columns of labels and weights that a file is known to have."""
    if purpose.schema is None:
        return [name for name in (purpose.y, purpose.sample_weight) if name]
    target = purpose.y or purpose.schema.target
    return [target] if target and purpose.label is None else []


class FileCells(Stream):
    """A file's raw cells. With a `reading`, polars parses its plain numbers, and an error names a bad cell's line."""

    def __init__(self, file: TableFile, reading: FileReading | None = None, kept: Sequence[str] = ()) -> None:
        self.file, self.name, self.look = file, file.name, file.opened.look
        self.reading, self.kept = reading or FileReading({}, {}), kept

    def read(self) -> Iterator[pl.DataFrame]:
        return self.file.batches(self.reading.numbers.difference(self.kept))

    def sample(self, *, needs_rows: bool = True) -> pl.DataFrame:
        return drop_blank_rows(self.file.sampler.sample)

    @property
    def fits_in_sample(self) -> bool:
        return self.file.sampler.is_whole

    def in_order(self, purpose: Purpose) -> FileCells:
        return self

    def map[Result](self, work: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        for batch in self.batches():
            with self.reading.locate_bad_cell(self.file, batch):  # cells are parsed only when the work reads them
                result = work(batch)
            yield result

    def tables(self, purpose: Purpose, keep: Sequence[str] | None = ()) -> Source[AlignedBatch]:
        assert purpose.model is not None
        file, schema = self.file, purpose.model.schema
        reading = FileReading.for_model(file, schema, purpose.model.levels(), [file.opened.target])
        names = list(file.columns if keep is None else dict.fromkeys([*file.opened.keys, *map(file.find, keep)]))

        def read(batch: pl.DataFrame) -> AlignedBatch:
            kept = [each if file.opened.is_typed else each.cast(pl.String) for each in map(batch.get_column, names)]
            return AlignedBatch(schema.align(reading.table(batch)), kept)

        return Mapped(FileCells(file, reading, names), read)

    def with_labels(self, purpose: Purpose) -> LabelledFile:
        return LabelledFile(self, *self.row_reader(purpose))

    def row_reader(self, purpose: Purpose) -> tuple[RowReader, dict[str, str]]:
        """Decide how to read labelled rows. For a new model, also return the kinds that the user or the file gives."""
        file, opened, model, kinds = self.file, self.file.opened, purpose.model, dict(purpose.kinds)
        has_label, weight = purpose.label is not None, purpose.sample_weight
        y = GIVEN_LABEL if has_label else purpose.y
        if model is not None:
            if has_label and (own := model.schema.target) and not opened.texts and file.match(own):
                raise ValueError(f"{file.name} has its own labels, in column {own!r}. Leave out {option('label')}.")
            return RowReader.for_model(file, model, y, weight, learns=purpose.learns), {}
        if len(opened.texts) > 1 or has_label:  # a sender, or one short note, would not look like text
            kinds = {name: "text" for name in opened.texts if name not in (y, weight)} | kinds
        if has_label and opened.target in set(file.columns) - {GIVEN_LABEL}:  # such as a folder's own classes
            kinds = {opened.target: "ignore"} | kinds
        given = {file.find(name): kind for name, kind in kinds.items()}
        kinds = dict.fromkeys(opened.ignored, Ignored("the file says so")) | given
        return RowReader.from_sample(file, self.sample(), y, weight, kinds), kinds


class LabelledFile(LabelledSource):
    """The labelled rows of a file."""

    def __init__(self, cells: FileCells, reader: RowReader, kinds: dict[str, str]) -> None:
        self.file, self.reader = cells.file, reader
        cells.reading = reader.features
        read = partial(_read_locating, cells.file, reader)
        super().__init__(cells, read, column_name(reader.target), reader.weight, kinds)

    def find(self, name: Name) -> Name | None:
        return self.file.match(str(name))

    def with_columns(self, names: Iterable[Name]) -> LabelledSource:
        file, features = self.file, self.reader.features
        for name in names:
            if name not in features.columns and (column := file.match(str(name))) and not file.opened.texts:
                with suppress(ValueError):  # which must not stop an update
                    found = FileReading.from_sample(file, file.sampler.sample, {column: None}).formats
                    formats = {**features.formats, **dict(zip([name], found.values(), strict=False))}
                    features = replace(features, columns={**features.columns, name: column}, formats=formats)
        return LabelledFile(FileCells(file), replace(self.reader, features=features), {})

    def describe(self) -> list[str]:
        opened, reader = self.file.opened, self.reader
        spellings = {_SPELLING_NOTES.get(found.spelling, "") for found in reader.features.formats.values()} - {""}
        size = spell_count(self.counts.n_rows, "row")
        if not opened.texts:
            size += f", {spell_count(len({*self.file.columns} - {GIVEN_LABEL}), 'column')}"
        line = f"Read {self.name} ({', '.join([*opened.notes, *sorted(spellings)])}): {size}.{self.left_out_note}"
        if self.weight:
            line += f" Weighed each row by {self.weight}."
        respellings = list(reader.labels.respellings.items())[:10]
        return [line + "".join(f" Read the label {old!r} as {new!r}." for old, new in respellings)]

    def refuse_empty(self) -> NoReturn:
        """Raise an error that says whether the file lacks rows, labels or weights."""
        if self.counts.n_rows and self.file.opened.keys:
            raise ValueError(f"{self.name} has no labels.{label_hint(self.reader.labels.learns)}")
        if self.counts.n_labelled:
            lack = "only weights of 0. Change them"
        elif self.counts.n_rows or self.place == "cluster":
            lack = f"no labels in column {self.reader.target!r}. Fill them in"
        else:
            lack = "no rows. Add some"
        raise ValueError(f"{self.name} has {lack}, or give another file.")


def _read_locating(file: TableFile, reader: RowReader, batch: pl.DataFrame) -> WithRowCounts[Labelled]:
    """Return a batch's labelled rows, or an error that names a bad cell's line."""
    with reader.features.locate_bad_cell(file, batch):
        return reader.read_batch(batch)
