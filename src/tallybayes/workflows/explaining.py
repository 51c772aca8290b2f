"""Show why a model gives a row its answer."""

from __future__ import annotations  # so that inspect.signature works without the imports for type checking

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tallybayes.base.interface import option, printable, spell_count
from tallybayes.inspection.by_column import Bar, bars, longest_bar, shap_arguments
from tallybayes.inspection.evidence import INTERCEPT, Contrast
from tallybayes.models.fitted import Fitted
from tallybayes.schema.options import FileOptions
from tallybayes.scoring import outputs
from tallybayes.sources.raw import AlignedBatch
from tallybayes.tables.table import Table
from tallybayes.workflows.inputs import Model, model_tables, open_model
from tallybayes.workflows.results import Result, TextTable

if TYPE_CHECKING:
    import shap

_BAR_WIDTH = 16


@dataclass(repr=False)
class RowExplanation(Result):
    """One row's evidence. `to_frame()` has each `term`, its `value`, and its `log_odds` for one class against another.

    `to_dict()` has the `row`, its `probabilities` by class from the largest down, those `terms`, and the classes that
    they speak `for` and `against`.
    """

    _row: int
    _probabilities: dict[str, float]
    _classes: tuple[str, str]
    _terms: list[Bar]

    def to_dict(self) -> dict[str, Any]:
        return {
            "row": self._row,
            "probabilities": dict(self._probabilities),
            "for": self._classes[0],
            "against": self._classes[1],
            "terms": self.to_frame().to_dicts(),
        }

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(self._terms, {"term": pl.String, "value": pl.String, "log_odds": pl.Float64}, orient="row")

    def _blocks(self) -> Iterator[str | TextTable]:
        ranked = list(self._probabilities.items())
        yield f"Row {self._row} (counting from 0): " + ", ".join(f"{label} {share:.1%}" for label, share in ranked[:4])
        favoured, rival = (printable(label, _BAR_WIDTH) for label in self._classes)
        widest, lines = longest_bar(self._terms), []
        for term, value, odds in self._terms:
            bar = _draw_bar(0 if term == INTERCEPT else odds / widest)
            lines.append((printable(term, 44), printable(value or "", 36), f"{odds:+8.2f}", bar))
        lines.append(("total", "", f"{sum(odds for *_, odds in self._terms):+8.2f}", ""))
        sides = f"for {rival} ".rjust(_BAR_WIDTH) + f"| for {favoured}"
        yield TextTable(["term", "value", "log-odds", sides], lines, left=range(4))


def _draw_bar(share: float) -> str:
    """Draw a share from -1 to 1 as a bar of text, to the left or the right of a middle line."""
    blocks = "█" * round(abs(share) * _BAR_WIDTH)
    return f"{blocks:>{_BAR_WIDTH}}|" if share < 0 else " " * _BAR_WIDTH + "|" + blocks


def explain_row(
    model: Model, X: Any, row: int = 0, *, top: int = 15, by: str = "column", positive: Any = None, **options: Any
) -> RowExplanation:
    """Draw one row's evidence for and against a class. A model's `explain` gives that of all rows.

    Parameters
    ----------
    model : estimator or path
        A fitted model, or the file of one.
    X : table or path
        Any input that `fit` takes, or a file that `read_table` reads. A file is streamed.
    row : int, default=0
        Counted from 0.
    top : int, default=15
        How many terms to show. The others are summed.
    by : {"column", "term"}, default="column"
        "column" gives each column's Shapley value, or for a text each word's evidence. "term" gives the model's own.
    positive : label, default=None
        The class to show the log-odds of. By default the one given to `train`, or the rarer of two, or else the row's
        most probable.
    **options : dict
        How to read the table: any keyword of `read_table`, such as `separator` or `missing`.

    Returns
    -------
    explanation : RowExplanation
        It prints as a bar chart, and has `to_dict()` and `to_frame()`.
    """
    fitted = open_model(model).fitted
    table = _find_row(fitted, X, row, FileOptions.of(options))
    probabilities = fitted.score(table, outputs.probabilities)[0]
    labels, contrast = list(map(str, fitted.tallies.classes.tolist())), Contrast.of(fitted, probabilities, positive)
    ranked = {labels[c]: float(probabilities[c]) for c in np.argsort(-probabilities, kind="stable")}
    terms = bars(fitted, table, contrast, max(top, 1), by)
    return RowExplanation(row, ranked, (labels[contrast.favoured], labels[contrast.rival]), terms)


def to_shap(model: Model, X: Any, *, positive: Any = None) -> shap.Explanation:
    """Each column's Shapley values, for the plots of the package shap, which must be installed.

    Parameters
    ----------
    model : estimator or path
        A fitted model, or the file of one.
    X : table of shape (n_rows, n_features)
        Any input that the model's `predict` takes.
    positive : label, default=None
        The class to explain. By default the one given to `train`, or else the rarer of two.

    Returns
    -------
    explanation : shap.Explanation
        With two classes, rows by columns in log-odds of the positive one. With more, and none named, the classes are
        a third axis.
    """
    import shap

    fitted = open_model(model).fitted
    return shap.Explanation(**shap_arguments(fitted, fitted.table(X), positive))


def _find_row(fitted: Fitted, X: Any, row: int, options: FileOptions) -> Table:
    """Return the row at a position, counted from 0, as a table. Later batches are not read."""
    tables, n_rows = model_tables(fitted, X, options), 0

    def pick(batch: AlignedBatch) -> Table | None:
        nonlocal n_rows
        place, n_rows = row - n_rows, n_rows + batch.table.n_rows
        if not 0 <= place < batch.table.n_rows:
            return None
        table = batch.table.take(np.array([place]))
        fitted.score(table, outputs.best_class)  # so that a bad cell is refused here, with its line
        return table

    if table := next(filter(None, tables.map(pick)), None):
        return table
    size = spell_count(n_rows, "row")
    raise ValueError(f"There is no row {row}: {tables.name} has {size}. {option('row')} counts from 0.")
