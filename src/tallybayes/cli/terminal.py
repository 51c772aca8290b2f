"""Print users' text as text: no markup and no control characters."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tallybayes.printable import printable


def _write(text: str, file: Any) -> None:
    encoding = file.encoding or "utf-8"
    file.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n")


def say(text: str = "") -> None:
    _write(printable(text), sys.stdout)


def remark(text: str) -> None:
    """Say something that must stay out of the data on standard output."""
    _write(printable(text), sys.stderr)


def show_table(titles: Sequence[Any], rows: Iterable[Sequence[Any]], n_left: int = 1) -> None:
    """Aligned columns, never cut or wrapped. The first `n_left` lean left and the others right."""
    from rich.cells import cell_len

    lines = [[printable(cell) for cell in row] for row in (titles, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    say()
    for line in lines:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = (cell + gap if i < n_left else gap + cell for i, (cell, gap) in enumerate(zip(line, gaps, strict=True)))
        say(("  " + "  ".join(cells)).rstrip())


def show_json(content: Any) -> None:
    _write(json.dumps(content, indent=2), sys.stdout)


def bar(share: float, width: int) -> str:
    """To the right of a middle line for a share up to 1, and to its left for a negative one."""
    blocks = ("█" if (sys.stdout.encoding or "").lower().startswith("utf") else "#") * round(abs(share) * width)
    return f"{blocks:>{width}}|" if share < 0 else " " * width + "|" + blocks


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def progress(items: Iterable[Any], total: int | None, title: str = "Reading", size: Any = len) -> Iterator[Any]:
    """Pass the items through, with a bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        for item in items:
            yield item
            bar.advance(task, size(item))
