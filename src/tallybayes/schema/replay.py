"""The formats in which a fitted model reads new text: those that it stored, unless an option says otherwise."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from tallybayes.base.arrays import Array
from tallybayes.schema.formats import CellFormat, usual_format
from tallybayes.schema.options import FileOptions
from tallybayes.schema.schema import Schema
from tallybayes.tables.cell import MARKERS
from tallybayes.tables.table import Name


def replayed_formats(
    schema: Schema, names: Iterable[Name], levels: Mapping[Name, list[object]], options: FileOptions
) -> dict[Name, CellFormat]:
    """Return the format in which a model reads each of these columns.

    A column has none if it was empty, or if it holds numbers or dates and the model stores no formats.
    """
    formats = {}
    for name in names:
        column_type = schema.types.get(name, "number")
        if found := (schema.formats or {}).get(name):
            formats[name] = override_format(found, options)
        elif column_type == "string":
            formats[name] = override_format(text_format(levels.get(name, [])), options)
        elif column_type != "empty" and schema.formats is not None:
            formats[name] = override_format(usual_format(column_type), options)
    return formats


def label_format(schema: Schema, classes: Array) -> CellFormat:
    """Give the format of a model's labels, in which none of its classes marks a missing cell."""
    stored = (schema.formats or {}).get(schema.target or "") or text_format([])
    return CellFormat("text", tuple(word for word in stored.missing if word not in classes.tolist()))


def text_format(levels: list[object]) -> CellFormat:
    """Return a format for strings that have no stored one. A marker among the model's `levels` is a value."""
    return CellFormat("text", tuple(sorted(MARKERS.difference(levels))))


def override_format(stored: CellFormat, options: FileOptions) -> CellFormat:
    """Return a stored format with the decimal mark, order of dates and missing markers that the options give."""
    chosen = {"number": options.decimal, "date": options.dates}.get(stored.type) if stored.spelling != "time" else None
    missing = stored.missing if options.markers is None else options.markers
    return replace(stored, spelling=chosen or stored.spelling, is_given=bool(chosen), missing=missing)
