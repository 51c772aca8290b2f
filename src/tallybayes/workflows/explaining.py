"""Show what a model holds, and why it gives one row its answer."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tallybayes.fitted import Fitted
from tallybayes.inspection.explanation import contrast, explain
from tallybayes.inspection.importance import ranked_terms
from tallybayes.inspection.naming import column_label
from tallybayes.interface import option
from tallybayes.io.atomic import is_path
from tallybayes.io.reading import FileReading, expected_columns
from tallybayes.io.table_file import TableFile
from tallybayes.options import FileOptions
from tallybayes.printable import printable
from tallybayes.scoring import outputs
from tallybayes.tables.table import Table
from tallybayes.workflows.inputs import Model, named_model, with_options
from tallybayes.workflows.results import Result, TextTable, counted

_BAR = 16
_MOST_COLUMNS = 200


@dataclass(repr=False)
class RowExplanation(Result):
    """`to_frame()` has each `term`, its `value`, and its `nats` for the most probable class against the next.

    `to_dict()` has the `row`, its `probabilities` by class from the largest down, and those `terms`.
    """

    _row: int
    _probabilities: dict[str, float]
    _terms: list[tuple[str, str | None, float]]

    def to_dict(self) -> dict[str, Any]:
        return {"row": self._row, "probabilities": dict(self._probabilities), "terms": self.to_frame().to_dicts()}

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(self._terms, {"term": pl.String, "value": pl.String, "nats": pl.Float64}, orient="row")

    def _blocks(self) -> Iterator[str | TextTable]:
        ranked = list(self._probabilities.items())
        yield f"Row {self._row} (counting from 0): " + ", ".join(f"{label} {share:.1%}" for label, share in ranked[:4])
        best, rival = (printable(label, _BAR) for label, _ in (ranked[0], ranked[:2][-1]))
        widest = max(abs(nats) for *_, nats in self._terms) or 1
        lines = [
            (printable(term, 44), printable(value or "", 36), f"{nats:+6.2f}", _bar(nats / widest))
            for term, value, nats in self._terms
        ]
        yield TextTable(["term", "value", "nats", f"for {rival} ".rjust(_BAR) + f"| for {best}"], lines, left=range(4))


def _bar(share: float) -> str:
    """To the right of a middle line for a share up to 1, and to its left for a negative one."""
    blocks = "█" * round(abs(share) * _BAR)
    return f"{blocks:>{_BAR}}|" if share < 0 else " " * _BAR + "|" + blocks


def explain_row(model: Model, X: Any, row: int = 0, *, top: int = 15, **options: Any) -> RowExplanation:
    """Draw the evidence for and against one row's prediction. A model's `explain` gives all terms of all rows.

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
    **options : dict
        How to read the table: any keyword of `read_table`, such as `separator` or `missing`.

    Returns
    -------
    explanation : RowExplanation
        It prints as a bar chart, and has `to_dict()` and `to_frame()`.
    """
    _, fitted = named_model(model)
    table = _one_row(fitted, X, row, FileOptions.of(options))
    probabilities = fitted.score(table, outputs.probabilities)[0]
    order = np.argsort(-probabilities, kind="stable")
    labels = fitted.tallies.classes[order].tolist()
    terms = contrast(explain(fitted, table), labels[0], labels[:2][-1], max(top, 1))
    return RowExplanation(row, dict(zip(map(str, labels), probabilities[order].tolist(), strict=True)), terms)


def _one_row(fitted: Fitted, X: Any, row: int, options: FileOptions) -> Table:
    name, n_rows = "the table", 0
    if is_path(X):
        file = TableFile(X, options, expected_columns(fitted.schema))
        name, reading = file.name, FileReading.for_model(file, fitted.schema, fitted.levels(), [file.opened.target])
        for batch in file.batches():
            if 0 <= row - n_rows < batch.height:
                with reading.locating(file, batch):
                    table = fitted.table(reading.table(batch))
                    fitted.score(table, outputs.best_class)  # so that a bad cell is refused here, with its line
                    return table.row(row - n_rows)
            n_rows += batch.height
    elif 0 <= row < (n_rows := (table := fitted.table(with_options(fitted, X, options))).n_rows):
        return table.row(row)
    raise ValueError(f"There is no row {row}: {name} has {counted(n_rows, 'row')}. {option('row')} counts from 0.")


@dataclass(repr=False)
class Inspection(Result):
    """`to_frame()` is the model's `importances()`, cut to the strongest terms.

    `to_dict()` has `model`, `target`, `temperature`, the rows of its `classes`, the kinds of `columns`, and `terms`.
    """

    _name: str
    _fitted: Fitted
    _terms: pl.DataFrame
    _top: int

    def to_dict(self) -> dict[str, Any]:
        schema, tallies, calibration = self._fitted.schema, self._fitted.tallies, self._fitted.calibration
        kinds = {name: (schema.kinds or {}).get(name, schema.types.get(name, "number")) for name in schema.columns}
        return {
            "model": self._name,
            "target": schema.target,
            "temperature": calibration and calibration.temperature,
            "classes": dict(zip(map(str, tallies.classes.tolist()), tallies.class_counts.tolist(), strict=True)),
            "columns": {column_label(name, schema): kind for name, kind in kinds.items()},
            "terms": self.to_frame().with_columns(pl.col("class").cast(pl.String)).to_dicts(),
        }

    def to_frame(self) -> pl.DataFrame:
        return self._terms.head(self._top).drop("parts")

    def _blocks(self) -> Iterator[str | TextTable]:
        found, schema = self.to_dict(), self._fitted.schema
        total, kinds = sum(found["classes"].values()), list(found["columns"].items())
        calibration = f" Calibrated, with temperature {found['temperature']:.3g}." if found["temperature"] else ""
        yield f"{self._name}, fitted on {total:,.0f} rows to predict {schema.target or 'a label'}.{calibration}"
        yield TextTable(
            ["class", "rows", "share"],
            [(label, f"{rows:,.0f}", f"{rows / total:.1%}") for label, rows in found["classes"].items()],
        )
        lines = [
            (label, kind, schema.reasons.get(name, ""))
            for (label, kind), name in zip(kinds[:_MOST_COLUMNS], schema.columns, strict=False)
        ]
        lines += [(f"({counted(len(kinds) - _MOST_COLUMNS, 'more column')})", "", "")] * (len(kinds) > _MOST_COLUMNS)
        yield TextTable(["column", "kind", "why" * bool(schema.reasons)], lines, left=range(3))
        orders = Counter(self._terms.select(pl.col("parts").list.len() * pl.col("value").is_null()).to_series())
        sizes = [
            f"{counted(n, 'term')} of {counted(order, 'column')}" if order else counted(n, "word")
            for order, n in sorted(orders.items())
        ]
        yield from ["", f"Structure: {', '.join(sizes) or 'the prior alone'}."]
        strongest = [
            (printable(term if word is None else f"{term}: {word}", 70), "" if label is None else label, f"{size:.3f}")
            for term, word, size, label in self.to_frame().iter_rows()
        ]
        yield TextTable(["strongest terms", "speaks for", "importance"], strongest, left=(0, 1))


def inspect_model(model: Model, *, top: int = 15) -> Inspection:
    """Show a model's classes, columns, structure and strongest terms.

    Parameters
    ----------
    model : estimator or path
        A fitted model, or the file of one.
    top : int, default=15
        How many terms to show.

    Returns
    -------
    inspection : Inspection
        It prints as tables, and has `to_dict()` and `to_frame()`.
    """
    name, fitted = named_model(model)
    return Inspection(name, fitted, ranked_terms(fitted), top)
