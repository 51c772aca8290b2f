"""What every workflow takes: a model or its file, and a table or its file."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from tallybayes.extras import require
from tallybayes.fitted import Fitted, HoldsModel
from tallybayes.interface import option
from tallybayes.io.atomic import PathLike, is_path
from tallybayes.io.opened import GIVEN_LABEL
from tallybayes.io.reading import FileReading
from tallybayes.io.table_file import TableFile
from tallybayes.models.mixed import check_kinds
from tallybayes.options import FileOptions
from tallybayes.persistence.archive import read_model
from tallybayes.schema.format_inference import FormatInference
from tallybayes.schema.formats import CellFormat
from tallybayes.schema.kinds import Ignored, type_of_kind
from tallybayes.schema.replay import label_format, overridden, replayed_formats
from tallybayes.schema.schema import Schema
from tallybayes.sources.file import LabelledFile, RowReader
from tallybayes.sources.file_glob import FileGlob, Files
from tallybayes.sources.file_labels import check_has_one_label_each
from tallybayes.sources.frame_labels import LabelledFrame, labelled_frame
from tallybayes.sources.pairing import paired
from tallybayes.sources.source import Source, file_formats, labelled_source
from tallybayes.tables.cell import to_text
from tallybayes.tables.frame_adapters import as_table
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.labels import column_name, split_weights
from tallybayes.tables.table import Reading, Table, check_name
from tallybayes.workflows.results import counted

type Model = HoldsModel | PathLike

_ANY_TEXT = Schema(("text",), (), {}, keeps_sparse=False, takes_documents=True)  # bare text is then one document


def named_model(model: Any) -> tuple[str, Fitted]:
    """The name of an estimator's class, and its fitted value. A file is read without scikit-learn."""
    if is_path(model):
        saved = read_model(model)
        return saved.recipe.estimator, saved.fitted
    if not hasattr(type(model), "_model"):
        found = f"{type(model).__module__.partition('.')[0]}.{type(model).__name__}".removeprefix("builtins.")
        raise ValueError(f"model must be a fitted tallybayes estimator or the path of one, not {found}.")
    return type(model).__name__, model._model


def with_options(fitted: Fitted, X: Any, options: FileOptions) -> Any:
    """A table in memory, to be read as the options say where they differ from the model."""
    if options == FileOptions():
        return X
    table = fitted.raw_table(X)
    return table.read_as(Reading(formats=replayed_formats(fitted.schema, fitted.schema.used, fitted.levels(), options)))


@dataclass
class Rows:
    """Labelled rows from anywhere. `kinds` are those that the user or the file gives, by the table's own names."""

    source: Source
    target: str | None
    weight: str | None
    kinds: Mapping[Any, str] = field(default_factory=dict)
    frame: LabelledFrame = field(default_factory=partial(LabelledFrame, None))  # before it became the source

    @property
    def arguments(self) -> tuple[Source, str | None, str | None]:
        """For `fit`."""
        return self.source, self.target, self.weight

    @cached_property
    def sample(self) -> Labelled:
        return self.source.for_planning(needs_rows=True).planning_sample

    @property
    def name(self) -> str:
        return self.source.file.name if isinstance(self.source, LabelledFile) else "the table"

    @property
    def n_unlabelled(self) -> int:
        source = self.source
        return (
            source.n_rows - source.n_labelled if isinstance(source, LabelledFile | FileGlob) else self.frame.n_left_out
        )

    def with_columns(self, names: Iterable[Any]) -> Rows:
        """Also reading these columns of a file, where it has them: a new plan may want what the old one ignores."""
        if not isinstance(source := self.source, LabelledFile):
            return self
        file, features = source.file, source.reader.features
        for name in names:
            if name not in features.columns and (column := file.match(str(name))) and not file.opened.texts:
                with suppress(ValueError):  # which must not stop an update
                    found = FileReading.inferred(file, file.sampler.sample, {column: None}).formats
                    formats = {**features.formats, **dict(zip([name], found.values(), strict=False))}
                    features = replace(features, columns={**features.columns, name: column}, formats=formats)
        return replace(self, source=LabelledFile(file, replace(source.reader, features=features)))

    def find(self, name: Any) -> Any:
        """A column's name as the table spells it. A file's may differ in case."""
        file = self._file
        return file.find(name) if file and name is not None else name

    def holdout_column(self, parameter: str, name: Any) -> Any:
        """The column of groups or of times."""
        if (name := self.find(check_name(parameter, name))) is not None and name in (self.target, self.weight):
            raise ValueError(f"{option(parameter, name)} is the column of labels or weights. Name another.")
        return name

    def has_column(self, name: str) -> bool:
        return self._file.match(name) is not None if self._file else name in self.sample.table.columns

    @property
    def _file(self) -> TableFile | None:
        source = self.source
        return (
            source.file
            if isinstance(source, LabelledFile)
            else source.files.first
            if isinstance(source, FileGlob)
            else None
        )

    def description(self) -> list[str]:
        """A line on what was read, once it has been."""
        source = self.source
        left_out = f" Left out {counted(self.n_unlabelled, 'row')} with no label." if self.n_unlabelled else ""
        if markers := sorted(source.reader.labels.markers if isinstance(source, LabelledFile) else self.frame.markers):
            left_out += f" {markers[0]!r} counts as none; if it is a class, pass {option('missing', [''])}."
        if isinstance(source, FileGlob):
            files, rows = counted(len(source.files.paths), "file"), counted(source.n_rows, "row")
            return [f"Read {files} on the cluster: {rows}.{left_out}"]
        if not isinstance(source, LabelledFile):
            return [left_out.strip()] if left_out else []
        spellings = {_SPELLING_NOTES.get(found.spelling) for found in source.reader.features.formats.values()} - {None}
        notes = ", ".join([*source.file.opened.notes, *sorted(map(str, spellings))])
        size = counted(source.n_rows, "row")
        size += (
            "" if source.file.opened.texts else f", {counted(len({*source.file.columns} - {GIVEN_LABEL}), 'column')}"
        )
        weighed = f" Weighed each row by {self.weight}." if self.weight else ""
        respelled = "".join(
            f" Read the label {old!r} as {new!r}." for old, new in list(source.reader.labels.respellings.items())[:10]
        )
        return [f"Read {source.file.name} ({notes}): {size}.{left_out}{weighed}{respelled}"]


_SPELLING_NOTES = {"comma": "decimal commas", "point": "thousands separators"}
_SPELLING_NOTES |= {order: f"{order} dates" for order in ("day-first", "month-first")}


@contextmanager
def cluster(scheduler: Any) -> Iterator[Any]:
    """A Dask client for an address, or None for None."""
    if scheduler is None:
        yield None
        return
    require("dask")
    from distributed import Client

    with Client(scheduler, timeout=10) as client:
        yield client


def training_rows(
    X: Any,
    y: Any,
    sample_weight: Any,
    kinds: Mapping[Any, str] | None,
    options: FileOptions,
    client: Any = None,
    *,
    label: Any = None,
) -> Rows:
    """Open rows for a new model. With a `client`, X is a glob. In place of y, one `label` may hold for all the rows."""
    kinds = check_kinds(kinds or None)
    _check_label(label, y)
    if not is_path(X):
        if label is not None:
            X = as_table(X, takes_documents=True)
            y = [label] * X.n_rows
        format_of = partial(_new_label_format, y, options)
        X, y, sample_weight, frame = _in_memory(
            X, y, sample_weight, client, format_of, trims=options.similar_labels != "keep"
        )
        if options != FileOptions():
            X = _with_inferred_formats(as_table(X, takes_documents=True), kinds, options, (column_name(y),))
        return Rows(
            labelled_source(X, y, sample_weight, None, takes_documents=True),
            column_name(y),
            column_name(sample_weight),
            kinds,
            frame,
        )
    expected = [name for name in _names(y, sample_weight) if name]
    files = Files(client, str(X), options, expected) if client else None
    if label is None:
        file = files.first if files else TableFile(X, options, expected)
    else:
        file, y = (
            TableFile(X, options, expected, schema=_ANY_TEXT, takes_lines=False, label=to_text(label)),
            GIVEN_LABEL,
        )
    if len(file.opened.texts) > 1 or label is not None:  # a sender, or one short note, would not look like text
        kinds = {**{name: "text" for name in file.opened.texts if name not in expected}, **kinds}
    if label is not None and file.opened.target in set(file.columns) - {GIVEN_LABEL}:  # such as a folder's own classes
        kinds = {file.opened.target: "ignore", **kinds}
    kinds = dict.fromkeys(file.opened.ignored, Ignored("the file says so")) | {
        file.find(name): kind for name, kind in kinds.items()
    }
    reader = RowReader.inferred(file, files.sample if files else file.sampler.sample, y, sample_weight, kinds)
    return Rows(FileGlob(files, reader) if files else LabelledFile(file, reader), reader.target, reader.weight, kinds)


def model_rows(
    fitted: Fitted,
    X: Any,
    y: Any,
    sample_weight: Any,
    options: FileOptions,
    client: Any = None,
    *,
    learns: bool,
    label: Any = None,
) -> Rows:
    """For a fitted model to be scored on, or to learn from. By default, y is the column it was trained on.

    In its place, one `label` may hold for all the rows.
    """
    schema = fitted.schema
    _check_label(label, y)
    schema.check_scales(file_formats(X))
    if learns and sample_weight is None and not is_path(X):
        sample_weight = schema.weight
    if label is not None and not is_path(X):
        X = fitted.raw_table(X)
        y = [label] * X.n_rows
    if isinstance(y, str) and y in schema.used and y != schema.target:
        raise ValueError(f"The model reads {y!r} as a feature. Name the column of labels with {option('y')}.")
    if not is_path(X):
        y, known = schema.target if y is None else y, overridden(label_format(schema, fitted.tallies.classes), options)
        X, y, sample_weight, frame = _in_memory(X, y, sample_weight, client, lambda _: known, trims=False)
        if isinstance(sample_weight, str) and sample_weight in schema.used:  # it stays a feature too
            X = fitted.raw_table(X)
            sample_weight = split_weights(X, sample_weight)[1]
        source = labelled_source(
            with_options(fitted, X, options), y, sample_weight, None, takes_documents=schema.takes_documents
        )
        return Rows(source, column_name(y), column_name(sample_weight), frame=frame)
    target, _ = _names(schema.target if y is None else y, sample_weight)
    expected = [target] if target and label is None else []
    files = Files(client, str(X), options, [*schema.named_columns, *expected]) if client else None
    given = None if label is None else to_text(label)
    file = files.first if files else TableFile(X, options, expected, schema=schema, takes_lines=False, label=given)
    if label is not None:
        if target and not file.opened.texts and file.match(target):
            raise ValueError(f"{file.name} has its own labels, in column {target!r}. Leave out {option('label')}.")
        y = GIVEN_LABEL
    reader = RowReader.for_model(file, schema, fitted.levels(), fitted.tallies.classes, y, sample_weight, learns=learns)
    return Rows(FileGlob(files, reader) if files else LabelledFile(file, reader), reader.target, reader.weight)


def _check_label(label: Any, y: Any) -> None:
    if label is not None and y is not None:
        raise ValueError(f"Give {option('label')} or {option('y')}, not both.")
    if label is not None and not (to_text(label) or "").strip():
        raise ValueError(f"{option('label')} is empty. Name a class.")


def _names(*columns: Any) -> tuple[Any, ...]:
    if not all(isinstance(column, str | None) for column in columns):
        raise ValueError("Where X is a file, y and sample_weight must be the names of its columns.")
    return columns


def _in_memory(
    X: Any, y: Any, sample_weight: Any, client: Any, format_of: Callable[[list[str]], CellFormat], *, trims: bool
) -> tuple[Any, Any, Any, LabelledFrame]:
    """Pair rows with their labels and weights. Last comes the frame, which tells of rows left out for no label."""
    if client:
        raise ValueError("With a scheduler, X must be a glob of files. A Dask collection needs none.")
    is_by_name = isinstance(y, str) and isinstance(sample_weight, str | None)
    frame = labelled_frame(X, y, format_of, trims=trims) if is_by_name else LabelledFrame(X)
    return *paired(frame.rows, y, sample_weight), frame


def _new_label_format(y: str, options: FileOptions, labels: list[str]) -> CellFormat:
    if options.similar_labels != "keep":
        check_has_one_label_each(y, labels)
    return FormatInference(options, is_typed=True).text_format(labels)


def _with_inferred_formats(
    table: Table, kinds: Mapping[Any, str], options: FileOptions, others: tuple[Any, ...]
) -> Table:
    types = {name: type_of_kind(kinds.get(name)) for name in table.columns if name not in others}
    return table.read_as(Reading(formats=FormatInference(options, is_typed=True).formats(table, types)))
