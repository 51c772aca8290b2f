"""What a user may say about a file, where detection is wrong or cannot tell."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

from tallybayes.base.interface import option

_CHOICES = {"decimal": ("point", "comma"), "dates": ("day-first", "month-first"), "similar_labels": ("merge", "keep")}
_MEANT = {"target": "y", "weight": "sample_weight", "sep": "separator", "na_values": "missing", "skiprows": "skip"}


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How to read a file.

    Parameters
    ----------
    encoding
        Text encoding, such as utf-8, cp1252 or gbk. Detected by default.
    separator
        The character between cells, or "tab". Detected by default.
    quote
        The character around quoted cells, or "none". By default the double quote.
    header
        Whether the first row names the columns. If not, they are column_1, column_2 and so on. Detected by default.
    skip
        How many lines above the table to pass over. A title is detected by default.
    header_rows
        How many rows of headings there are, of which the first names the columns. Detected by default.
    skip_footer
        How many last lines to leave out, not counting blank ones. Notes and totals are detected by default.
    short_rows
        Whether a row may lack its last cells, which are then empty. By default it is taken for a damaged one.
    lines
        Whether each line is a document, or else the whole file is one. By default, a model of documents takes text
        that is no table line by line from a pipe, and whole from a file.
    sheet
        The worksheet to read. By default, the first visible one that has cells.
    decimal
        The decimal mark, where the numbers do not show it.
    dates
        The order of day and month, where the dates do not show it.
    missing
        A word that marks a missing cell, in place of NA, ? and their like. May be repeated.
    similar_labels
        Whether labels that differ only in letter case, width or a last full stop are one class.
    """

    encoding: str | None = None
    separator: str | None = None
    quote: str | None = None
    header: bool | None = None
    skip: int | None = None
    header_rows: int | None = None
    skip_footer: int | None = None
    short_rows: bool | None = None
    lines: bool | None = None
    sheet: str | None = None
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    missing: list[str] | None = None
    similar_labels: Literal["merge", "keep"] | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (given := getattr(self, name)) not in (None, *choices):
                raise ValueError(f"{option(name)} takes {' or '.join(map(repr, choices))}, not {given!r}.")
        for name, least in (("skip", 0), ("skip_footer", 0), ("header_rows", 1)):
            if (count := getattr(self, name)) is not None and not (isinstance(count, int) and count >= least):
                raise ValueError(f"{option(name)} takes a number of lines, not {count!r}.")

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> FileOptions:
        """Make options from the keywords that a function did not take itself, and refuse an unknown one."""
        names = [field.name for field in fields(cls)]
        if unknown := [keyword for keyword in keywords if keyword not in names]:
            meant = _MEANT.get(unknown[0])
            hint = f"Did you mean {meant}=?" if meant else f"Those for reading are {', '.join(names)}."
            raise TypeError(f"There is no keyword {unknown[0]}=. {hint}")
        return cls(**keywords)

    @property
    def markers(self) -> tuple[str, ...] | None:
        """The words in `missing` as trimmed strings, even if it was given as one word or as numbers."""
        if self.missing is None:
            return None
        words = [self.missing] if isinstance(self.missing, str | int | float) else self.missing
        return tuple(str(word).strip() for word in words)
