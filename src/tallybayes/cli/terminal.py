"""The terminal: flags in messages, and printing in whatever encoding it has."""

import json
import shlex
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from tallybayes.base.interface import Interface, end_progress, printable

if TYPE_CHECKING:
    import polars as pl

    from tallybayes.workflows.results import Result

_MAX_CELL_WIDTH = 70
_FLAGS = {"y": "--target", "sample_weight": "--weight", "output": "-o", "columns": "--column", "parameters": "--set"}


class Terminal(Interface):
    """The command line's interface, which spells options as flags, and prints warnings as lines."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def option(self, keyword: str, value: object) -> str:
        flag = _FLAGS.get(keyword) or ("--no-" if value is False else "--") + keyword.replace("_", "-")
        if value is None or isinstance(value, bool):
            return flag
        if isinstance(value, Mapping):
            value = [f"{key}={item}" for key, item in value.items()]
        words = [str(word) for word in (value if isinstance(value, list) else [value])]
        return " ".join(flag + ("=" if word.startswith("-") else " ") + _shell_quote(word) for word in words)

    def warn(self, message: str) -> None:
        if message not in self._said:  # as each fold's fit would say it again
            self._said.add(message)
            self.note(f"warning: {printable(message)}")

    def note(self, line: str) -> None:
        """Print a line on standard error."""
        write(line, sys.stderr)


def _shell_quote(word: str) -> str:
    """Quote a word as this system's shell needs. Windows does not know single quotes."""
    return subprocess.list2cmdline([word]) if sys.platform == "win32" else shlex.quote(word)


def show(result: Result | str, output: Path | None = None, *, as_json: bool = False) -> None:
    """Print a result or a line; on standard error if the command's `output` has gone to standard output."""
    if isinstance(result, str):
        _print_result(printable(result), output)
    else:
        _print_result(json.dumps(result.to_dict(), indent=2) if as_json else str(result), output)


def show_frame(frame: pl.DataFrame, forms: Mapping[str, str], output: Path | None, *, as_json: bool = False) -> None:
    """Print every row, unless they have gone to an `output`. `forms` has the format of each column of numbers."""
    from tallybayes.workflows.results import TextTable

    def spell(name: str, cell: object) -> str:
        return "" if cell is None else printable(format(cell, forms.get(name, "")), _MAX_CELL_WIDTH)

    if output is not None:
        show(f"Wrote {output}.", output)
    elif as_json:
        _print_result(json.dumps(frame.to_dicts(), indent=2))
    else:
        titles = [name.replace("_", " ") for name in frame.columns]
        lines = [[spell(name, cell) for name, cell in row.items()] for row in frame.to_dicts()]
        left = [place for place, name in enumerate(frame.columns) if name not in forms]
        _print_result(TextTable(titles, lines, left).text().lstrip("\n"))


def _print_result(text: str, output: Path | None = None) -> None:
    """End the progress bars, and print on standard output unless the command's `output` has gone there."""
    from tallybayes.io.atomic import is_standard_output

    end_progress()
    if output is None and sys.stdout is None:
        raise ValueError("Standard output is closed.")
    write(text, sys.stderr if output and is_standard_output(output) else sys.stdout)


def write(text: str, stream: TextIO | None) -> None:
    """Write a line to a stream if it is open, and escape the characters that its encoding lacks."""
    if stream is not None:
        encoding = stream.encoding or "utf-8"
        text = text if encoding.lower().startswith("utf") else text.replace("█", "#")
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n")
