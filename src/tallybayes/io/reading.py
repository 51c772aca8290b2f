"""From a file's raw batches to tables that a model reads: which columns, and in which formats.

The formats do the parsing, as they do for frames. Only the commonest case, plain numbers, is left to polars.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add

import polars as pl

from tallybayes.base.interface import warn
from tallybayes.io.opened import LINE, MAIL_TEXTS
from tallybayes.io.percents import as_percentage
from tallybayes.io.table_file import TableFile
from tallybayes.schema.format_inference import FormatInference
from tallybayes.schema.formats import COMMA, POINT, SPELLINGS, UNKNOWN_SCALE, CellFormat, marks_shown, unreadable
from tallybayes.schema.options import FileOptions
from tallybayes.schema.replay import replayed_formats
from tallybayes.schema.schema import Schema
from tallybayes.schema.spellings import read_number
from tallybayes.tables.cell import GAPS, BadCell, ColumnType
from tallybayes.tables.frame_adapters import as_table
from tallybayes.tables.libraries import cells_of
from tallybayes.tables.table import Name, Reading, Table, compact, no_such_column

_SIMPLE = r"^[+-]?(?:(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"  # neither a code nor too long
_MAYBE_GROUPED = r"^[+-]?(?:[1-9][0-9]{0,2}\.[0-9]{3}|[0-9]+)$"
_SIMPLE_COMMA = r"^[+-]?[0-9]{1,15}(?:,[0-9]+)?$"
_HUNDREDS, _FRACTION = r"^[^0-9.,]*[0-9]{3}[^0-9.,]*$", r"[.,](?:[0-9]{1,2}(?:[^0-9]|$)|[0-9]{4})"
_SHOWS_A_POINT = r"^\s*[+-]?(?:0?\.[0-9]+|[0-9]{4,}\.[0-9]+|[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,}))\s*$"
_ROWS_TO_SHOW_A_MARK = 500


@dataclass(frozen=True)
class FileReading:
    """`columns` maps the table's names to the file's. Those in `exact` hold integers too long for floats.

    Each of those in `joined` is instead the text of some of the file's columns together, or of none.
    """

    columns: Mapping[Name, str]
    formats: Mapping[Name, CellFormat]
    exact: Collection[Name] = ()
    joined: Mapping[Name, Sequence[str]] = field(default_factory=dict)
    absent: float | None = 0.0  # the value of a column that the file lacks
    fractions: Collection[Name] = ()  # a workbook's percentages, where the model knows them as points

    @classmethod
    def inferred(cls, file: TableFile, sample: pl.DataFrame, types: Mapping[str, ColumnType | None]) -> FileReading:
        """Of these columns, as the file declares or its sample shows. A type of None is inferred too."""
        declared = {
            name: found for name, found in file.opened.formats.items() if types.get(name, "") in (None, found.type)
        }
        if file.options.markers is not None:
            declared = {name: replace(found, missing=file.options.markers) for name, found in declared.items()}
        unknown: dict[Name, ColumnType | None] = {name: kind for name, kind in types.items() if name not in declared}
        reading = cls({name: name for name in types}, {})
        is_typed = file.opened.is_typed
        candidates = [] if is_typed else [str(name) for name, kind in unknown.items() if kind in (None, "number")]
        numbers, has_point = _simple_numbers(sample, candidates, file.options)
        inference = FormatInference(
            file.options, is_typed=is_typed, marks=[POINT] * has_point, has_semicolons=file.opened.separator == ";"
        )
        with reading.locating(file, sample):
            frame = pl.DataFrame([numbers.get(name, cells_of(sample, name)).alias(name) for name in types])
            formats = inference.formats(as_table(frame), unknown)
        for name, scale in file.opened.percents.items():
            if (found := formats.get(name)) and found.type == "number" and not (found.percent and scale == "unknown"):
                formats[name] = replace(found, percent=scale)
        return replace(reading, formats={**declared, **formats})  # type: ignore[dict-item]

    @classmethod
    def for_model(
        cls, file: TableFile, schema: Schema, levels: Mapping[Name, list[object]], others: Collection[str | None] = ()
    ) -> FileReading:
        """As the model was trained. The file's `others`, such as its labels, are no features."""
        is_of_mail = set(schema.used) == set(MAIL_TEXTS)
        texts = file.opened.texts
        if is_of_mail and not texts and not file.match("sender"):
            texts = [name for name in map(file.match, MAIL_TEXTS) if name] if file.match("text") else ()
        if texts and schema.takes_documents:
            names = schema.used if schema.is_named else schema.columns
            joined = (
                {}
                if set(schema.used) == set(texts)
                else dict.fromkeys(names, ()) | {"text" if is_of_mail else schema.used[0]: texts}
            )
            return cls({name: str(name) for name in names}, dict.fromkeys(names, CellFormat("text")), (), joined)
        columns = _matched_columns(file, schema, others)
        present = {name: column for name, column in columns.items() if column in file.columns}
        formats = replayed_formats(schema, present, levels, file.options)
        for name, column in present.items():
            if (
                (declared := file.opened.formats.get(column))
                and name in formats
                and declared.type == formats[name].type
            ):
                formats[name] = replace(
                    declared, missing=(*declared.missing, *(word for word in formats[name].missing if word not in GAPS))
                )
        if unknown := {
            column: schema.types.get(name, "number") for name, column in present.items() if name not in formats
        }:
            types: dict[str, ColumnType | None] = {
                column: None if kind == "empty" else kind for column, kind in unknown.items()
            }
            found = cls.inferred(file, file.sampler.sample, types).formats
            formats |= {name: found[column] for name, column in present.items() if column in found}
        if not file.options.decimal and schema.formats is not None:
            formats |= _doubted(file, present, formats)
        for name, column in present.items():
            if name in formats and file.opened.percents.get(column) == "fraction":  # the workbook shows its scale
                formats[name] = replace(formats[name], small_share=None)
        exact = [
            name
            for name, values in levels.items()
            if any(type(value) is int and abs(value) >= 2**53 for value in values[:1] + values[-2:])
        ]
        if not file.opened.is_sparse and (
            lacking := [column for name, column in columns.items() if name not in present]
        ):
            warn(f"No record of {file.name} has the key {lacking[0]!r}, so it counts as missing.")
        return cls(
            columns,
            formats,
            exact,
            absent=0.0 if file.opened.is_sparse else None,
            fractions=_fractions(file, schema, present, formats),
        )

    @property
    def numbers(self) -> set[str]:
        """The file's columns that polars may parse."""
        return {
            self.columns[name]
            for name, found in self.formats.items()
            if self._is_quick(name) and found.spelling != "comma"
        }

    def _is_quick(self, name: Name) -> bool:
        found = self.formats.get(name)
        is_number = found is not None and found.spelling in ("plain", "point", "comma") and not found.is_doubted
        return is_number and name in self.columns and name not in self.exact

    def series(self, batch: pl.DataFrame, name: Name) -> pl.Series:
        """A column, as floats if all its cells are simple numbers or gaps."""
        if name in self.joined:
            parts = [batch[column].cast(pl.String).fill_null("") + "\n" for column in self.joined[name]]
            return reduce(add, parts, pl.repeat("", batch.height, eager=True)).str.strip_chars()
        if (column := self.columns[name]) not in batch:
            return pl.repeat(self.absent, batch.height, dtype=pl.Float64 if self.absent == 0 else pl.String, eager=True)
        cells = cells_of(batch, column)
        if name in self.fractions:
            return pl.Series(column, list(map(as_percentage, cells)), pl.String)
        if cells.dtype != pl.String or not self._is_quick(name):
            return cells
        cell_format, text = self.formats[name], cells.str.strip_chars()
        if cell_format.spelling == "comma":
            text = text.zip_with(text.str.contains(_SIMPLE_COMMA), pl.Series([None], dtype=pl.String)).str.replace(
                ",", ".", literal=True
            )
        numbers = text.cast(pl.Float64, strict=False)
        unread = cells.filter(numbers.is_null()).drop_nulls().unique().str.strip_chars()
        return numbers if cell_format.gaps.issuperset(unread) else cells

    def table(self, batch: pl.DataFrame) -> Table:
        columns = {name: self.series(batch, name) for name in self.columns}
        for name, cells in columns.items():
            if cells.dtype.is_float() and (is_infinite := cells.is_infinite()).any():
                raise unreadable(
                    name, cells_of(batch, self.columns[name]).filter(is_infinite).cast(pl.String)[0], "finite numbers"
                )
        names = compact(list(columns))
        return (
            as_table(pl.DataFrame([cells.alias(self.columns[name]) for name, cells in columns.items()]))
            .renamed(names)
            .read_as(Reading(formats=self.formats))
        )

    @contextmanager
    def locating(self, file: TableFile, batch: pl.DataFrame) -> Iterator[None]:
        """Name the file and the line of a bad cell."""
        try:
            yield
        except BadCell as error:
            cells = cells_of(batch, self.columns.get(error.column, error.column)).cast(pl.String)
            lines = batch[LINE].filter(cells.str.strip_chars() == str(error.cell).strip())
            place = f"{file.opened.unit} {lines[0]}" if len(lines) else "a row"
            raise ValueError(f"Cannot read {file.name}: {error.at(place)}.") from None


def _matched_columns(file: TableFile, schema: Schema, others: Collection[str | None]) -> dict[Name, str]:
    is_numbered = not isinstance(schema.columns[0], str)
    if not schema.is_named or (is_numbered and not all(file.match(str(name)) for name in schema.used)):
        names = [name for name in file.columns if name not in (*others, file.opened.weight, *file.opened.keys)]
        return dict(zip(schema.columns if len(names) == len(schema.columns) else range(len(names)), names, strict=True))
    # A record may lack some keys, but one that has none of the model's is another kind of record.
    may_lack = file.opened.is_sparse or (
        file.opened.has_optional_columns and any(file.match(str(name)) for name in schema.used)
    )
    columns = {name: (file.match(str(name)) or str(name)) if may_lack else file.find(str(name)) for name in schema.used}
    if len(set(columns.values())) < len(columns):
        twins = [name for name, column in columns.items() if list(columns.values()).count(column) > 1]
        raise no_such_column(next(name for name in twins if columns[name] != name), [])
    return columns or {schema.columns[0]: file.columns[0]}


def _fractions(
    file: TableFile, schema: Schema, columns: Mapping[Name, str], formats: Mapping[Name, CellFormat]
) -> list[Name]:
    """List the columns in which a workbook has 0.35 for what the model learned as 35%. Refuse where that is unclear."""
    knows_scales = schema.look is not None and schema.kinds is not None and schema.is_named
    scales = {name: (found.percent, file.opened.percents.get(columns[name])) for name, found in formats.items()}
    for name, pair in scales.items():
        if pair == ("points", "unknown") or (pair == (None, "fraction") and knows_scales):
            raise ValueError(
                f"Cannot read {file.name}: {name!r} may be on another scale than in training. {UNKNOWN_SCALE}."
            )
    return [name for name, pair in scales.items() if pair == ("points", "fraction")]


def _doubted(
    file: TableFile, columns: Mapping[Name, str], formats: Mapping[Name, CellFormat]
) -> dict[Name, CellFormat]:
    """The formats of numbers whose decimal mark the first rows of the file contradict, in any column."""
    numbers = {name: found for name, found in formats.items() if SPELLINGS[found.spelling].read is read_number}
    if not numbers or file.opened.is_typed:
        return {}
    head, contradicted = file.head.head(_ROWS_TO_SHOW_A_MARK), set()
    unsure = {name: found for name, found in numbers.items() if found.may_be_grouped}
    # Commas between the cells show that the decimal mark is a point, and so does a cell such as 1.5.
    has_point = (
        not unsure
        or file.opened.separator == ","
        or any(
            cells.dtype == pl.String and cells.str.contains(_SHOWS_A_POINT).any()
            for cells in (each.alias("") for each in head)
        )
    )
    settled = {name: replace(found, may_be_grouped=False, is_doubted=not has_point) for name, found in unsure.items()}
    for name, found in numbers.items():
        if columns[name] in head and (cells := cells_of(head, columns[name])).dtype == pl.String:
            convention = SPELLINGS[found.spelling].convention
            is_suspect = cells.str.contains("." if convention == COMMA else ",", literal=True)
            may_be_grouped = cells.str.contains(_HUNDREDS).any() and not cells.str.contains(_FRACTION).any()
            suspects = (cells.drop_nulls() if may_be_grouped else cells.filter(is_suspect)).unique()
            if marks_shown([read_number(text.strip()) for text in suspects]) - {convention}:
                contradicted.add(convention)
    return settled | {
        name: replace(found, is_doubted=True)
        for name, found in numbers.items()
        if SPELLINGS[found.spelling].convention in contradicted
    }


def _simple_numbers(sample: pl.DataFrame, names: list[str], options: FileOptions) -> tuple[dict[str, pl.Series], bool]:
    """The columns that can be nothing but plain numbers, as such, and whether one shows a decimal point."""
    numbers, has_point, gaps = {}, False, list(GAPS | set(options.markers or ()))
    for name in names:
        if (cells := cells_of(sample, name)).dtype != pl.String:
            continue
        text = cells.str.strip_chars()
        known = text.filter(~text.is_in(gaps))
        if known.is_empty() or not (known.head(50).str.contains(_SIMPLE).all() and known.str.contains(_SIMPLE).all()):
            continue
        has_marks = known.str.contains(".", literal=True).any()
        if not has_marks or not (options.decimal == "comma" or known.str.contains(_MAYBE_GROUPED).all()):
            numbers[name], has_point = text.cast(pl.Float64, strict=False), has_point or has_marks
    return numbers, has_point
