"""Turn a file's raw batches into tables for a model, by choosing their columns and formats.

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
from tallybayes.schema.format_choice import FormatInference, replayed_formats
from tallybayes.schema.formats import SPELLINGS, UNKNOWN_SCALE, CellFormat, unreadable_cell
from tallybayes.schema.options import FileOptions
from tallybayes.schema.schema import Schema
from tallybayes.schema.spellings import COMMA, POINT, marks_shown, read_number
from tallybayes.tables.cell import EXACT, GAPS, BadCell, ColumnType
from tallybayes.tables.frame_adapters import as_table
from tallybayes.tables.libraries import unnamed_column
from tallybayes.tables.table import Name, Reading, Table, compact, no_such_column

_SIMPLE = r"^[+-]?(?:(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"  # neither a code nor too long
_MAYBE_GROUPED = r"^[+-]?(?:[1-9][0-9]{0,2}\.[0-9]{3}|[0-9]+)$"
_SIMPLE_COMMA = r"^[+-]?[0-9]{1,15}(?:,[0-9]+)?$"
_HUNDREDS, _FRACTION = r"^[^0-9.,]*[0-9]{3}[^0-9.,]*$", r"[.,](?:[0-9]{1,2}(?:[^0-9]|$)|[0-9]{4})"
_SHOWS_A_POINT = r"^\s*[+-]?(?:0?\.[0-9]+|[0-9]{4,}\.[0-9]+|[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,}))\s*$"
_ROWS_TO_SHOW_A_MARK = 500


@dataclass(frozen=True)
class FileReading:
    """The columns to take from a file's batches, and the format of each.

    `columns` maps the table's names to the file's. Those in `exact` hold integers too long for floats. Each of those in
    `joined` is instead the text of some of the file's columns together, or of none.
    """

    columns: Mapping[Name, str]
    formats: Mapping[Name, CellFormat]
    exact: Collection[Name] = ()
    joined: Mapping[Name, Sequence[str]] = field(default_factory=dict)
    absent: float | None = 0.0  # the value of a column that the file lacks
    fractions: Collection[Name] = ()  # a workbook's percentages, where the model knows them as points

    @classmethod
    def from_sample(cls, file: TableFile, sample: pl.DataFrame, types: Mapping[str, ColumnType | None]) -> FileReading:
        """Choose formats for the columns in `types`, as the file declares or its sample shows.

        A type of None is inferred too.
        """
        in_file = file.opened.formats
        declared = {name: found for name, found in in_file.items() if types.get(name, "") in (None, found.type)}
        if file.options.markers is not None:
            declared = {name: replace(found, missing=file.options.markers) for name, found in declared.items()}
        unknown: dict[Name, ColumnType | None] = {name: kind for name, kind in types.items() if name not in declared}
        reading = cls({name: name for name in types}, {})
        is_typed = file.opened.is_typed
        candidates = [] if is_typed else [str(name) for name, kind in unknown.items() if kind in (None, "number")]
        numbers, has_point = _simple_numbers(sample, candidates, file.options)
        marks, has_semicolons = [POINT] if has_point else [], file.opened.separator == ";"
        inference = FormatInference(file.options, is_typed=is_typed, marks=marks, has_semicolons=has_semicolons)
        with reading.locate_bad_cell(file, sample):
            frame = pl.DataFrame([numbers.get(name, unnamed_column(sample, name)).alias(name) for name in types])
            formats = inference.infer_formats(as_table(frame), unknown)
        for name, scale in file.opened.percents.items():
            if (found := formats.get(name)) and found.type == "number" and not (found.percent and scale == "unknown"):
                formats[name] = replace(found, percent=scale)
        return replace(reading, formats={**declared, **formats})  # type: ignore[dict-item]

    @classmethod
    def for_model(
        cls, file: TableFile, schema: Schema, levels: Mapping[Name, list[object]], others: Collection[str | None] = ()
    ) -> FileReading:
        """Match a file's columns to a model's, in the formats that it was trained with.

        The file's `others`, such as its labels, are not features.
        """
        is_of_mail = set(schema.used) == set(MAIL_TEXTS)
        texts = file.opened.texts
        if is_of_mail and not texts and not file.match("sender"):
            texts = [name for name in map(file.match, MAIL_TEXTS) if name] if file.match("text") else ()
        if texts and schema.takes_documents:
            names = schema.used if schema.is_named else schema.columns
            joined: dict[Name, Sequence[str]] = {}
            if set(schema.used) != set(texts):  # all the file's text goes into one of the model's columns
                joined = dict.fromkeys(names, ()) | {"text" if is_of_mail else schema.used[0]: texts}
            return cls({name: str(name) for name in names}, dict.fromkeys(names, CellFormat("text")), (), joined)
        columns = _match_columns(file, schema, others)
        present = {name: column for name, column in columns.items() if column in file.columns}
        formats = _formats_for_model(file, schema, levels, present)
        exact = [name for name, values in levels.items() if any(map(_is_long_integer, values[:1] + values[-2:]))]
        lacking = [column for name, column in columns.items() if name not in present]
        if lacking and not file.opened.is_sparse:
            warn(f"No record of {file.name} has the key {lacking[0]!r}, so it counts as missing.")
        absent = 0.0 if file.opened.is_sparse else None
        return cls(columns, formats, exact, absent=absent, fractions=_fraction_columns(file, schema, present, formats))

    @property
    def numbers(self) -> set[str]:
        """The file's columns that polars may parse as floats while it reads them."""
        quick = filter(self._is_quick, self.formats)
        return {self.columns[name] for name in quick if self.formats[name].spelling != "comma"}

    def _is_quick(self, name: Name) -> bool:
        """Say whether a column holds numbers whose plain cells polars can cast to floats, with no doubt or loss."""
        found = self.formats.get(name)
        is_number = found is not None and found.spelling in ("plain", "point", "comma") and not found.is_doubted
        return is_number and name in self.columns and name not in self.exact

    def series(self, batch: pl.DataFrame, name: Name) -> pl.Series:
        """Return one column of a batch, as floats if all its cells are simple numbers or gaps."""
        if name in self.joined:
            parts = [batch[column].cast(pl.String).fill_null("") + "\n" for column in self.joined[name]]
            return reduce(add, parts, pl.repeat("", batch.height, eager=True)).str.strip_chars()
        if (column := self.columns[name]) not in batch:
            return pl.repeat(self.absent, batch.height, dtype=pl.Float64 if self.absent == 0 else pl.String, eager=True)
        cells = unnamed_column(batch, column)
        if name in self.fractions:
            return pl.Series(column, list(map(as_percentage, cells)), pl.String)
        if cells.dtype != pl.String or not self._is_quick(name):
            return cells
        cell_format, text = self.formats[name], cells.str.strip_chars()
        if cell_format.spelling == "comma":
            text = text.zip_with(text.str.contains(_SIMPLE_COMMA), pl.Series([None], dtype=pl.String))
            text = text.str.replace(",", ".", literal=True)
        numbers = text.cast(pl.Float64, strict=False)
        unread = cells.filter(numbers.is_null()).drop_nulls().unique().str.strip_chars()
        return numbers if cell_format.gaps.issuperset(unread) else cells

    def table(self, batch: pl.DataFrame) -> Table:
        """Return a batch as a table that reads its cells in these formats. Refuse an infinite number."""
        columns = {name: self.series(batch, name) for name in self.columns}
        for name, cells in columns.items():
            if cells.dtype.is_float() and (is_infinite := cells.is_infinite()).any():
                cell = unnamed_column(batch, self.columns[name]).filter(is_infinite).cast(pl.String)[0]
                raise unreadable_cell(name, cell, "finite numbers")
        frame = pl.DataFrame([cells.alias(self.columns[name]) for name, cells in columns.items()])
        return as_table(frame).with_names(compact(list(columns))).read_as(Reading(formats=self.formats))

    @contextmanager
    def locate_bad_cell(self, file: TableFile, batch: pl.DataFrame) -> Iterator[None]:
        """Turn a BadCell into a ValueError that names the file and the line of the cell."""
        try:
            yield
        except BadCell as error:
            cells = unnamed_column(batch, self.columns.get(error.column, error.column)).cast(pl.String)
            lines = batch[LINE].filter(cells.str.strip_chars() == str(error.cell).strip())
            place = f"{file.opened.unit} {lines[0]}" if len(lines) else "a row"
            raise ValueError(f"Cannot read {file.name}: {error.at(place)}.") from None


def _is_long_integer(value: object) -> bool:
    return type(value) is int and abs(value) >= EXACT


def _formats_for_model(
    file: TableFile, schema: Schema, levels: Mapping[Name, list[object]], columns: Mapping[Name, str]
) -> dict[Name, CellFormat]:
    """Return the format of each of these columns: as the file declares, as the model stores, or else as inferred."""
    formats = replayed_formats(schema, columns, levels, file.options)
    for name, stored in formats.items():
        if (declared := file.opened.formats.get(columns[name])) and declared.type == stored.type:
            own_markers = (word for word in stored.missing if word not in GAPS)
            formats[name] = replace(declared, missing=(*declared.missing, *own_markers))
    unknown = {column: schema.types.get(name, "number") for name, column in columns.items() if name not in formats}
    if unknown:
        types = {column: None if kind == "empty" else kind for column, kind in unknown.items()}
        inferred = FileReading.from_sample(file, file.sampler.sample, types).formats
        formats |= {name: inferred[column] for name, column in columns.items() if column in inferred}
    if not file.options.decimal and schema.formats is not None:
        formats |= _review_decimal_marks(file, columns, formats)
    for name, found in formats.items():
        if file.opened.percents.get(columns[name]) == "fraction":  # the workbook shows its scale
            formats[name] = replace(found, small_share=None)
    return formats


def _match_columns(file: TableFile, schema: Schema, others: Collection[str | None]) -> dict[Name, str]:
    """Map the model's columns to the file's: by name, or by position if the model has no names to match."""
    is_numbered = not isinstance(schema.columns[0], str)
    if not schema.is_named or (is_numbered and not all(file.match(str(name)) for name in schema.used)):
        names = [name for name in file.columns if name not in (*others, file.opened.weight, *file.opened.keys)]
        return dict(zip(schema.columns if len(names) == len(schema.columns) else range(len(names)), names, strict=True))
    # A record may lack some keys, but one that has none of the model's is another kind of record.
    has_some = file.opened.has_optional_columns and any(file.match(str(name)) for name in schema.used)
    may_lack = file.opened.is_sparse or has_some
    columns = {name: (file.match(str(name)) or str(name)) if may_lack else file.find(str(name)) for name in schema.used}
    if len(set(columns.values())) < len(columns):
        twins = [name for name, column in columns.items() if list(columns.values()).count(column) > 1]
        raise no_such_column(next(name for name in twins if columns[name] != name), [])
    return columns or {schema.columns[0]: file.columns[0]}


def _fraction_columns(
    file: TableFile, schema: Schema, columns: Mapping[Name, str], formats: Mapping[Name, CellFormat]
) -> list[Name]:
    """List the columns in which a workbook has 0.35 for what the model learned as 35%. Refuse where that is unclear."""
    knows_scales = schema.look is not None and schema.kinds is not None and schema.is_named
    scales = {name: (found.percent, file.opened.percents.get(columns[name])) for name, found in formats.items()}
    for name, pair in scales.items():
        if pair == ("points", "unknown") or (pair == (None, "fraction") and knows_scales):
            doubt = f"{name!r} may be on another scale than in training"
            raise ValueError(f"Cannot read {file.name}: {doubt}. {UNKNOWN_SCALE}.")
    return [name for name, pair in scales.items() if pair == ("points", "fraction")]


def _review_decimal_marks(
    file: TableFile, columns: Mapping[Name, str], formats: Mapping[Name, CellFormat]
) -> dict[Name, CellFormat]:
    """Return new formats for the numbers whose decimal mark the file's first rows settle or put in doubt.

    A cell that contradicts a decimal mark puts it in doubt for every column that uses it.
    """
    numbers = {name: found for name, found in formats.items() if SPELLINGS[found.spelling].read is read_number}
    if not numbers or file.opened.is_typed:
        return {}
    head, contradicted = file.head.head(_ROWS_TO_SHOW_A_MARK), set()
    unsure = {name: found for name, found in numbers.items() if found.may_be_grouped}
    # Commas between the cells show that the decimal mark is a point, and so does a cell such as 1.5.
    shows_point = (cells.alias("").str.contains(_SHOWS_A_POINT).any() for cells in head if cells.dtype == pl.String)
    has_point = not unsure or file.opened.separator == "," or any(shows_point)
    settled = {name: replace(found, may_be_grouped=False, is_doubted=not has_point) for name, found in unsure.items()}
    for name, found in numbers.items():
        if columns[name] in head and (cells := unnamed_column(head, columns[name])).dtype == pl.String:
            convention = SPELLINGS[found.spelling].convention
            is_suspect = cells.str.contains("." if convention == COMMA else ",", literal=True)
            # Whole hundreds and no sure fraction suggest that a mark parts thousands. Then every cell is evidence.
            may_be_grouped = cells.str.contains(_HUNDREDS).any() and not cells.str.contains(_FRACTION).any()
            suspects = (cells.drop_nulls() if may_be_grouped else cells.filter(is_suspect)).unique()
            if marks_shown([read_number(text.strip()) for text in suspects]) - {convention}:
                contradicted.add(convention)
    doubted = [name for name, found in numbers.items() if SPELLINGS[found.spelling].convention in contradicted]
    return settled | {name: replace(numbers[name], is_doubted=True) for name in doubted}


def _simple_numbers(sample: pl.DataFrame, names: list[str], options: FileOptions) -> tuple[dict[str, pl.Series], bool]:
    """Return the columns that can only be plain numbers, as floats, and whether any shows a decimal point."""
    numbers, has_point, gaps = {}, False, list(GAPS | set(options.markers or ()))
    for name in names:
        if (cells := unnamed_column(sample, name)).dtype != pl.String:
            continue
        text = cells.str.strip_chars()
        known = text.filter(~text.is_in(gaps))
        if known.is_empty() or not (known.head(50).str.contains(_SIMPLE).all() and known.str.contains(_SIMPLE).all()):
            continue
        has_marks = known.str.contains(".", literal=True).any()
        if not has_marks or not (options.decimal == "comma" or known.str.contains(_MAYBE_GROUPED).all()):
            numbers[name], has_point = text.cast(pl.Float64, strict=False), has_point or has_marks
    return numbers, has_point
