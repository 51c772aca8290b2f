"""Read a frame's column of labels as a file's is read, so that a workflow gives the same classes from both."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tallybayes.schema.formats import CellFormat
from tallybayes.sources.source import file_formats, with_file_formats
from tallybayes.tables.libraries import is_lazy, library_of


class LabelledFrame(NamedTuple):
    """The `rows` that have a label. Of the `n_left_out` that have none, some had one of these `markers` instead."""

    rows: Any
    n_left_out: int = 0
    markers: tuple[str, ...] = ()


def labelled_frame(X: Any, y: str, format_of: Callable[[list[str]], CellFormat], *, trims: bool) -> LabelledFrame:
    """Leave out the rows that have no label. `format_of` gives the format for a column's distinct strings.

    Input that is no frame, or lacks the column, comes back as it is.
    """
    import narwhals

    frame = narwhals.from_native(X, pass_through=True) if library_of(X) else X
    if not isinstance(frame, narwhals.DataFrame | narwhals.LazyFrame) or y not in (types := frame.collect_schema()):
        return LabelledFrame(X)
    label = narwhals.nth(types.names().index(y))  # a name may look like a pattern
    texts: list[str] = []
    if types[y] in (narwhals.String, narwhals.Categorical, narwhals.Enum):
        distinct = frame.lazy().select(label.alias("label")).drop_nulls().unique().collect()["label"].to_list()
        texts = distinct if all(isinstance(text, str) for text in distinct) else []
    gaps = format_of(texts).gaps
    markers = sorted(text for text in texts if text.strip() in gaps)
    has_no_label = label.is_null() | label.cast(narwhals.String).is_in(markers) if markers else label.is_null()
    n_left_out = int(frame.lazy().select(has_no_label.sum()).collect().item())
    is_padded = trims and any(text != text.strip() for text in texts)
    if not (n_left_out or is_padded):
        return LabelledFrame(X)
    frame = frame.filter(~has_no_label)
    if is_padded:
        frame = frame.with_columns(label.cast(narwhals.String).str.strip_chars())
    rows = with_file_formats(frame.to_native(), file_formats(X)) if is_lazy(X) else frame.to_native()
    return LabelledFrame(rows, n_left_out, tuple(filter(None, map(str.strip, markers))))
