"""What a user may say about a file, where detection is wrong or cannot tell."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How to read a file.

    Parameters
    ----------
    encoding
        Text encoding, such as utf-8, cp1252 or gbk. Detected by default.
    separator
        The character between cells, or "tab". Detected by default.
    header
        Whether the first row names the columns. If not, they are column_1, column_2 and so on.
    sheet
        The worksheet to read. By default, the first that has cells.
    decimal
        The decimal mark, where the numbers do not show it.
    dates
        The order of day and month, where the dates do not show it.
    missing
        A word that marks a missing cell, in place of NA, ? and their like. May be repeated.
    """

    encoding: str | None = None
    separator: str | None = None
    header: bool = True
    sheet: str | None = None
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    missing: list[str] | None = None
