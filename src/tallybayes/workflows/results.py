"""What workflows return: results that print in a terminal or a notebook, and their tables of scores."""

import html
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from tallybayes.base.interface import printable


class TextTable(NamedTuple):
    """A table that prints as text or HTML. The columns at the places in `left` align left, and the others right."""

    titles: Sequence[object]
    rows: Sequence[Sequence[object]]
    left: Sequence[int] = (0,)

    def text(self) -> str:
        """Return the table in aligned columns, which are never cut or wrapped. A newline comes before each row."""
        from rich.cells import cell_len

        lines = [[printable(cell) for cell in row] for row in (self.titles, *self.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

        def pad(place: int, cell: str) -> str:
            gap = " " * (widths[place] - cell_len(cell))
            return cell + gap if place in self.left else gap + cell

        return "".join("\n" + ("  " + "  ".join(pad(*cell) for cell in enumerate(line))).rstrip() for line in lines)

    def html(self) -> str:
        def cell(tag: str, place: int, value: object) -> str:
            side = "left" if place in self.left else "right"
            return f'<{tag} style="text-align: {side}; white-space: pre">{_escape(value)}</{tag}>'

        def line(tag: str, values: Sequence[object]) -> str:
            return f"<tr>{''.join(cell(tag, place, value) for place, value in enumerate(values))}</tr>"

        return f"<table>{line('th', self.titles)}{''.join(line('td', row) for row in self.rows)}</table>"


def _escape(value: object) -> str:
    return html.escape(printable(value))


class Result(ABC):
    """A workflow's result, which prints as text or HTML. The user's own text is escaped in both."""

    @abstractmethod
    def _blocks(self) -> Iterable[str | TextTable]:
        """Yield the lines and tables to print, in order."""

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
        parts = (printable(part) if isinstance(part, str) else part.text() for part in self._blocks())
        return "\n".join(parts).lstrip("\n")

    def _repr_html_(self) -> str:
        parts = (f"<p>{_escape(part)}</p>" if isinstance(part, str) else part.html() for part in self._blocks() if part)
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def short_name(estimator: str) -> str:
    """Give the name by which `train` knows an estimator's class."""
    return estimator.removesuffix("NB").lower()


class Measure(NamedTuple):
    """A measure of a model's quality: its key in a dict of scores, its title, and the format of its numbers."""

    key: str
    title: str
    form: str

    def spell(self, scores: Mapping[str, Any]) -> str:
        """Return this measure's value among the `scores`, as text."""
        return format(scores[self.key], self.form)

    def spell_interval(self, scores: Mapping[str, Any]) -> str:
        """Return this measure's 95% interval as text, which is empty if it has none."""
        return " to ".join(format(end, self.form) for end in scores["intervals"].get(self.key, ()))


_MEASURES = [
    Measure("accuracy", "accuracy", ".1%"),
    Measure("top_3_accuracy", "top-3 accuracy", ".1%"),
    Measure("log_loss", "log loss", ".3f"),
    Measure("auc", "AUC", ".3f"),
    Measure("average_precision", "average precision", ".3f"),
    Measure("ks", "KS", ".3f"),
    Measure("brier_score", "Brier score", ".3f"),
    Measure("calibration_error", "calibration error", ".1%"),
    Measure("mean_cost", "mean cost of the decisions", ".4g"),
    Measure("mean_cost_most_probable", "mean cost of the most probable class", ".4g"),
]


def list_measures(scores: Mapping[str, Any], n_classes: int) -> list[Measure]:
    """Return the measures that `scores` has values for, but not the top-3 accuracy of three classes, which is 1."""
    trivial = "top_3_accuracy" if n_classes == 3 else None
    return [measure for measure in _MEASURES if scores.get(measure.key) is not None and measure.key != trivial]


def ranking_blocks(scores: Mapping[str, Any], model: str | None = None) -> Iterator[str | TextTable]:
    """Yield a line on how the rows were ranked, and any table of gains. A `model` is named as their source."""
    yield ""
    if scores["auc"] is None:
        yield "There is no AUC, since that takes rows of the positive class and of another."
    elif (positive := scores["positive"]) is None:
        yield "AUC is the mean of each class against the rest."
    else:
        yield f"The positive class is {positive}. AUC, average precision, KS and gains rank the rows by it."
    forms = "{decile}", "{rows:,.0f}", "{positives:,.0f}", "{rate:.1%}", "{probability:.1%}", "{lift:.2f}", "{gain:.1%}"
    if scores["gains"]:
        if model:
            yield f"The gains are those of {model}."
        titles = ["decile", "rows", "positives", "rate", "predicted", "lift", "cumulative gain"]
        yield TextTable(titles, [[form.format_map(part) for form in forms] for part in scores["gains"]])


def new_labels_note(scores: Mapping[str, Any]) -> Iterator[str]:
    """Yield a line that names the labels which the model has never seen, if there are any."""
    if new := scores.get("new_labels"):
        yield f"The model has never seen these labels, so their rows count as mistakes: {', '.join(new[:10])}."
