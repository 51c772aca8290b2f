"""What every workflow takes: a model or its file, and a table or its file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from tallybayes.extras import require
from tallybayes.fitted import Fitted, HoldsModel
from tallybayes.io.atomic import PathLike, is_path
from tallybayes.io.reading import expected_columns
from tallybayes.io.table_file import TableFile
from tallybayes.options import FileOptions
from tallybayes.persistence.archive import read_model
from tallybayes.schema.format_inference import FormatInference
from tallybayes.schema.kinds import TYPE_OF_KIND, Ignored
from tallybayes.schema.replay import replayed_formats
from tallybayes.sources.file import LabelledFile, RowReader
from tallybayes.sources.file_glob import FileGlob, Files
from tallybayes.sources.pairing import paired
from tallybayes.sources.source import Source, labelled_source
from tallybayes.tables.frame_adapters import as_table
from tallybayes.tables.labelled import Labelled, column_name
from tallybayes.tables.table import Reading, Table
from tallybayes.workflows.results import counted

Model: TypeAlias = HoldsModel | PathLike


def named_model(model: Any) -> tuple[str, Fitted]:
    """The name of an estimator's class, and its fitted value. A file is read without scikit-learn."""
    if is_path(model):
        recipe, fitted = read_model(model)
        return recipe.estimator, fitted
    if not hasattr(type(model), "_model"):
        raise ValueError(f"model must be a fitted tallybayes estimator or the path of one, not {type(model).__name__}.")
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
        return self.source.n_rows - self.source.n_labelled if isinstance(self.source, LabelledFile | FileGlob) else 0

    def description(self) -> list[str]:
        """A line on what was read from files, once it has been."""
        source = self.source
        left_out = f" Left out {counted(self.n_unlabelled, 'row')} with no label." if self.n_unlabelled else ""
        if isinstance(source, FileGlob):
            files, rows = counted(len(source.files.paths), "file"), counted(source.n_rows, "row")
            return [f"Read {files} on the cluster: {rows}.{left_out}"]
        if not isinstance(source, LabelledFile):
            return []
        spellings = {_SPELLING_NOTES.get(found.spelling) for found in source.reader.features.formats.values()} - {None}
        notes = ", ".join([*source.file.opened.notes, *sorted(map(str, spellings))])
        size = f"{counted(source.n_rows, 'row')}, {counted(len(source.file.columns), 'column')}"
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
    X: Any, y: Any, sample_weight: Any, kinds: Mapping[Any, str] | None, options: FileOptions, client: Any = None
) -> Rows:
    """For a new model. With a `client`, X is a glob."""
    kinds = dict(kinds or {})
    if not is_path(X):
        X, y, sample_weight = _in_memory(X, y, sample_weight, client)
        if options != FileOptions():
            X = _with_inferred_formats(as_table(X, takes_documents=True), kinds, options, (column_name(y),))
        return Rows(
            labelled_source(X, y, sample_weight, None, takes_documents=True),
            column_name(y),
            column_name(sample_weight),
            kinds,
        )
    expected = [name for name in _names(y, sample_weight) if name]
    files = Files(client, str(X), options, expected) if client else None
    file = files.first if files else TableFile(X, options, expected)
    kinds = dict.fromkeys(file.opened.ignored, Ignored("the file says so")) | {
        file.find(name): kind for name, kind in kinds.items()
    }
    reader = RowReader.inferred(file, files.sample if files else file.sampler.sample, y, sample_weight, kinds)
    return Rows(FileGlob(files, reader) if files else LabelledFile(file, reader), reader.target, reader.weight, kinds)


def model_rows(
    fitted: Fitted, X: Any, y: Any, sample_weight: Any, options: FileOptions, client: Any = None, *, learns: bool
) -> Rows:
    """For a fitted model to be scored on, or to learn from. By default, y is the column it was trained on."""
    schema = fitted.schema
    if not is_path(X):
        X, y, sample_weight = _in_memory(X, schema.target if y is None else y, sample_weight, client)
        source = labelled_source(
            with_options(fitted, X, options), y, sample_weight, None, takes_documents=schema.takes_documents
        )
        return Rows(source, column_name(y), column_name(sample_weight))
    target, _ = _names(schema.target if y is None else y, sample_weight)
    expected = [*expected_columns(schema), *filter(None, [target])]
    files = Files(client, str(X), options, expected) if client else None
    file = files.first if files else TableFile(X, options, expected)
    reader = RowReader.for_model(file, schema, fitted.levels(), fitted.tallies.classes, y, sample_weight, learns=learns)
    return Rows(FileGlob(files, reader) if files else LabelledFile(file, reader), reader.target, reader.weight)


def _names(*columns: Any) -> tuple[Any, ...]:
    if not all(isinstance(column, str | None) for column in columns):
        raise ValueError("Where X is a file, y and sample_weight must be the names of its columns.")
    return columns


def _in_memory(X: Any, y: Any, sample_weight: Any, client: Any) -> tuple[Any, Any, Any]:
    if client:
        raise ValueError("With a scheduler, X must be a glob of files. A Dask collection needs none.")
    return paired(X, y, sample_weight)


def _with_inferred_formats(
    table: Table, kinds: Mapping[Any, str], options: FileOptions, others: tuple[Any, ...]
) -> Table:
    types = {name: TYPE_OF_KIND.get(kinds.get(name, "")) for name in table.columns if name not in others}
    return table.read_as(Reading(formats=FormatInference(options, is_typed=True).formats(table, types)))
