"""Users' files, read for training or for a fitted model."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from tallybayes.cli.labels import check_is_classes, match_label, with_plain_labels
from tallybayes.cli.terminal import counted, progress
from tallybayes.fitted import Fitted
from tallybayes.inspection.measurement import measure
from tallybayes.io.folder import FOLDER_LABEL
from tallybayes.io.read import TableFile
from tallybayes.io.respelling import Seen
from tallybayes.options import FileOptions
from tallybayes.scoring.decisions import Costs
from tallybayes.scoring.metrics import Metrics
from tallybayes.tables.cell import ColumnType
from tallybayes.tables.streams import Stream

_TYPE_OF_KIND: dict[str, ColumnType] = {"ignore": "string", "text": "string", "date": "date"}
_TYPE_OF_KIND.update(dict.fromkeys(["gaussian", "poisson", "lognormal", "kde", "binned"], "number"))


def check_output(output: Path, *inputs: str | Path) -> None:
    """Refuse, before any work, an output that cannot be written or that would destroy an input."""
    if not output.parent.is_dir() or output.is_dir():
        raise ValueError(f"Cannot write {output}: give -o a file name in a folder that exists.")
    for path in (Path("/dev/stdin" if each == "-" else each) for each in inputs):
        if output.is_file() and path.exists() and output.samefile(path):
            raise ValueError(f"{output} is also an input, and would be lost. Give -o another name.")


class LabelledFile:
    """The rows of a file that have a label, as `stream`. The counts are right once it has been read through."""

    def __init__(
        self,
        file: TableFile,
        target: str,
        convert: Callable[[pl.DataFrame], pl.DataFrame],
        *,
        may_be_empty: bool = False,
    ) -> None:
        self.file, self.target = file, target
        typed = file.without_blank_rows().map(convert)

        def read() -> Iterator[pl.DataFrame]:
            self.n_rows = self.n_labelled = 0
            for batch in typed:
                labelled = self._labelled(batch)
                self.n_rows += batch.height
                self.n_labelled += labelled.height
                yield labelled

        self.stream = replace(typed, read=read, sample=self._labelled(typed.sample))
        self.n_rows, self.n_labelled = typed.sample.height, self.stream.sample.height
        if not (self.n_labelled or typed.is_whole):  # labels too rare for the sample
            self.stream = Stream.of(read)
        if not (self.n_labelled or may_be_empty):
            lacks = f"no labels in column {target!r}. Fill them in" if self.n_rows else "no rows. Add some"
            raise ValueError(f"{file.name} has {lacks}, or give another file.")

    def _labelled(self, batch: pl.DataFrame) -> pl.DataFrame:
        labels = batch[self.target]
        known = (
            labels.is_not_nan()
            if labels.dtype.is_float()
            else labels != ""
            if labels.dtype == pl.String
            else labels.is_not_null()
        )
        return batch.filter(known)

    def description(self) -> str:
        size = f"{counted(self.n_rows, 'row')}, {counted(len(self.file.columns), 'column')}"
        left_out = self.n_rows - self.n_labelled
        return f"Read {self.file.name} ({', '.join(self.file.notes)}): {size}." + (
            f" Left out {counted(left_out, 'row')} with no label." if left_out else ""
        )


class Training(LabelledFile):
    """A file to fit a model on. The given `kinds` decide how cells are read, and are kept as the file spells them."""

    def __init__(self, path: str, options: FileOptions, target: str | None, kinds: dict[str, str]) -> None:
        file = TableFile(path, options, progress)
        if target is None and not Path(path).is_dir():
            raise ValueError(f"Name the column of labels with --target, as in --target {file.columns[-1]}.")
        target = file.find(target or FOLDER_LABEL)
        if len(file.columns) == 1:
            raise ValueError(
                f"{file.name} has only the column {target!r}. Add some to learn from, or check --separator."
            )
        types: dict[str, ColumnType | None] = dict.fromkeys(file.columns)
        self.kinds = {file.find(name): kind for name, kind in kinds.items()}
        if target in self.kinds:
            raise ValueError(
                f"{target!r} is the target, and has no kind. Remove --column {target}={self.kinds[target]}."
            )
        types |= {
            name: _TYPE_OF_KIND.get(kind) or self._categories(file, name, kind) for name, kind in self.kinds.items()
        }
        convert = file.converter(types | {target: "string"})
        super().__init__(file, target, lambda batch: with_plain_labels(convert(batch), target))
        check_is_classes(self.stream.sample[target])

    @staticmethod
    def _categories(file: TableFile, name: str, kind: str) -> ColumnType | None:
        """Categories are numbers if all of them are, so that 1.0 will match 1 later, and else text."""
        try:
            file.converter({name: None})(file.raw.sample)
        except ValueError:
            return "string" if kind == "categorical" else None
        return None


def for_model(
    file: TableFile, fitted: Fitted, target: str | None = None, *, learns: bool = False
) -> Callable[[pl.DataFrame], pl.DataFrame]:
    """A function from raw batches to what the model takes: the stored schema decides the types.

    Where the model `learns`, a value in another letter case is a new category, as it would be in one fit.
    """
    schema = fitted.schema
    types: dict[str, ColumnType | None]
    if schema.is_named:
        types = {str(name): schema.types.get(name, "number") for name in schema.used}
    else:
        others = [name for name in file.columns if name != (target and file.find(target))]
        types = {name: schema.types.get(position, "number") for position, name in enumerate(others)}
    types = {name: None if kind == "empty" else kind for name, kind in types.items()}
    levels = {
        str(name): Seen(values, any_case=not learns)
        for name, values in fitted.levels().items()
        if types.get(str(name)) == "string"
    }
    if target is not None:
        types[target], levels[target] = "string", Seen(fitted.tallies.classes.tolist(), any_case=not learns)
    return file.converter(types or {file.columns[0]: "string"}, levels)


class Testing(LabelledFile):
    """A labelled file for a fitted model. Its labels are spelled as the model's classes are."""

    def __init__(
        self,
        path: str,
        options: FileOptions,
        target: str | None,
        fitted: Fitted,
        *,
        learns: bool = False,
        may_be_empty: bool = False,
    ) -> None:
        file = TableFile(path, options, progress)
        name = target or fitted.schema.target
        if name is None:
            raise ValueError("The model does not know its column of labels. Name it with --target.")
        convert, classes = for_model(file, fitted, name, learns=learns), fitted.tallies.classes

        def matched(batch: pl.DataFrame) -> pl.DataFrame:
            batch = with_plain_labels(convert(batch), name)
            texts = batch[name].cast(pl.String)
            labels = {text: match_label(text, classes) for text in texts.drop_nulls().unique() if text}
            dtype = pl.Series(classes[:0]).dtype if classes.dtype.kind != "U" else pl.String
            return batch.with_columns(texts.replace_strict(labels, default=None, return_dtype=dtype))

        super().__init__(file, name, matched, may_be_empty=may_be_empty)

    def measured(self, fitted: Fitted, costs: Costs | None = None) -> Metrics:
        metrics = Metrics(fitted.tallies.classes.tolist(), costs)
        for batch in self.stream:
            measure(fitted, batch, self.target, metrics)
        return metrics
