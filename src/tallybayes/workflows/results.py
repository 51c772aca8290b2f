"""What workflows return: results that print in a terminal or a notebook, and their tables of scores."""

import html
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from tallybayes.base.interface import printable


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


# Titles and formats
MEASURES = {
    "accuracy": ("accuracy", ".1%"),
    "top_3_accuracy": ("top-3 accuracy", ".1%"),
    "log_loss": ("log loss", ".3f"),
    "auc": ("AUC", ".3f"),
    "average_precision": ("average precision", ".3f"),
    "ks": ("KS", ".3f"),
    "brier_score": ("Brier score", ".3f"),
    "calibration_error": ("calibration error", ".1%"),
    "mean_cost": ("mean cost of the decisions", ".4g"),
    "mean_cost_most_probable": ("mean cost of the most probable class", ".4g"),
}


def present(scores: Mapping[str, Any]) -> list[str]:
    """The measures that apply. Of three classes, the top three are always right."""
    is_trivial = {"top_3_accuracy": len(scores.get("labels", ())) == 3}
    return [key for key in MEASURES if scores.get(key) is not None and not is_trivial.get(key)]


def value(scores: Mapping[str, Any], key: str) -> str:
    return format(scores[key], MEASURES[key][1])


def interval(scores: Mapping[str, Any], key: str) -> str:
    return " to ".join(format(end, MEASURES[key][1]) for end in scores["intervals"].get(key, ()))


def ranking_note(scores: Mapping[str, Any]) -> Iterator[str]:
    if scores["auc"] is None:
        yield from ["", "There is no AUC, since that takes rows of the positive class and of another."]
    else:
        yield ""
        if (positive := scores["positive"]) is None:
            yield "AUC is the mean of each class against the rest."
        else:
            yield f"The positive class is {positive}. AUC, average precision, KS and gains rank the rows by it."


def gains_table(scores: Mapping[str, Any]) -> Iterator[TextTable]:
    forms = "{decile}", "{rows:,.0f}", "{positives:,.0f}", "{rate:.1%}", "{probability:.1%}", "{lift:.2f}", "{gain:.1%}"
    if scores["gains"]:
        titles = ["decile", "rows", "positives", "rate", "predicted", "lift", "cumulative gain"]
        yield TextTable(titles, [[form.format_map(part) for form in forms] for part in scores["gains"]])


def new_labels_note(scores: Mapping[str, Any]) -> Iterator[str]:
    if new := scores.get("new_labels"):
        yield f"The model has never seen these labels, so their rows count as mistakes: {', '.join(new[:10])}."
