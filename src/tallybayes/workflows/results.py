"""What workflows return: results that print in a terminal or a notebook, and convert to a dict or a frame."""

import html
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from tallybayes.printable import printable


class TextTable(NamedTuple):
    """The columns at the places in `left` lean left, and the others right."""

    titles: Sequence[Any]
    rows: Sequence[Sequence[Any]]
    left: Sequence[int] = (0,)

    def text(self) -> str:
        """Aligned columns, never cut or wrapped."""
        from rich.cells import cell_len

        lines = [[printable(cell) for cell in row] for row in (self.titles, *self.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

        def padded(place: int, cell: str) -> str:
            gap = " " * (widths[place] - cell_len(cell))
            return cell + gap if place in self.left else gap + cell

        return "".join("\n" + ("  " + "  ".join(padded(*cell) for cell in enumerate(line))).rstrip() for line in lines)

    def html(self) -> str:
        def line(tag: str, cells: Sequence[Any]) -> str:
            styles = [
                f"text-align: {'left' if place in self.left else 'right'}; white-space: pre"
                for place in range(len(cells))
            ]
            parts = (
                f'<{tag} style="{style}">{_escaped(cell)}</{tag}>' for style, cell in zip(styles, cells, strict=True)
            )
            return f"<tr>{''.join(parts)}</tr>"

        return f"<table>{line('th', self.titles)}{''.join(line('td', row) for row in self.rows)}</table>"


def _escaped(value: Any) -> str:
    return html.escape(printable(value))


class Result(ABC):
    """Users' text stays text wherever it is shown."""

    @abstractmethod
    def _blocks(self) -> Iterable[str | TextTable]:
        """Lines and tables, in order."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Everything, as plain data that `json` can write.

        Returns
        -------
        result : dict
            The class's docstring lists its keys.
        """

    @abstractmethod
    def to_frame(self) -> pl.DataFrame:
        """The main table.

        Returns
        -------
        frame : polars.DataFrame
            The class's docstring lists its columns. `to_pandas()` converts it.
        """

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.to_dict())

    def __repr__(self) -> str:
        return "\n".join(
            printable(block) if isinstance(block, str) else block.text() for block in self._blocks()
        ).lstrip("\n")

    def _repr_html_(self) -> str:
        parts = (
            f"<p>{_escaped(block)}</p>" if isinstance(block, str) else block.html() for block in self._blocks() if block
        )
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def short_name(estimator: str) -> str:
    """Give the name by which `train` knows an estimator's class."""
    return estimator.removesuffix("NB").lower()
