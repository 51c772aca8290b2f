"""Show what a model holds, and why it gives one row its answer."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tallybayes.fitted import Fitted
from tallybayes.inspection.by_column import Bar, as_arrays, bars, longest_bar
from tallybayes.inspection.column_importance import column_importances
from tallybayes.inspection.evidence import Contrast, unit_of
from tallybayes.inspection.importance import ranked_terms
from tallybayes.inspection.naming import INTERCEPT, column_label
from tallybayes.inspection.points import Scaling, scorecard_frame
from tallybayes.interface import option
from tallybayes.io.atomic import PathLike, check_output, is_path
from tallybayes.io.reading import FileReading
from tallybayes.io.table_file import TableFile
from tallybayes.io.write import write_table
from tallybayes.options import FileOptions
from tallybayes.printable import printable
from tallybayes.scoring import outputs
from tallybayes.tables.table import Table
from tallybayes.workflows.inputs import Model, named_model, with_options
from tallybayes.workflows.results import Result, TextTable, counted

if TYPE_CHECKING:
    import shap

_BAR = 16
_MOST_COLUMNS = 200


@dataclass(repr=False)
class RowExplanation(Result):
    """`to_frame()` has each `term`, its `value`, and its `log_odds` for one class against another.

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
        favoured, rival = (printable(label, _BAR) for label in self._classes)
        widest = longest_bar(self._terms)
        lines = [
            (
                printable(term, 44),
                printable(value or "", 36),
                f"{odds:+8.2f}",
                _bar(odds / widest * (term != INTERCEPT)),
            )
            for term, value, odds in self._terms
        ]
        lines.append(("total", "", f"{sum(odds for *_, odds in self._terms):+8.2f}", ""))
        sides = f"for {rival} ".rjust(_BAR) + f"| for {favoured}"
        yield TextTable(["term", "value", "log-odds", sides], lines, left=range(4))


def _bar(share: float) -> str:
    """To the right of a middle line for a share up to 1, and to its left for a negative one."""
    blocks = "█" * round(abs(share) * _BAR)
    return f"{blocks:>{_BAR}}|" if share < 0 else " " * _BAR + "|" + blocks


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
    _, fitted = named_model(model)
    table = _one_row(fitted, X, row, FileOptions.of(options))
    probabilities = fitted.score(table, outputs.probabilities)[0]
    labels, contrast = list(map(str, fitted.tallies.classes.tolist())), Contrast.of(fitted, probabilities, positive)
    ranked = {labels[c]: float(probabilities[c]) for c in np.argsort(-probabilities, kind="stable")}
    terms = bars(fitted, table, contrast, max(top, 1), by)
    return RowExplanation(row, ranked, (labels[contrast.favoured], labels[contrast.rival]), terms)


def to_shap(model: Model, X: Any, *, positive: Any = None) -> "shap.Explanation":
    """Each column's Shapley values, for the plots of the package shap, which must be installed.

    Parameters
    ----------
    model : estimator or path
        A fitted model, or the file of one.
    X : table of shape (n_rows, n_features)
        Any input in memory that the model's `predict` takes.
    positive : label, default=None
        The class to explain. By default the one given to `train`, or else the rarer of two.

    Returns
    -------
    explanation : shap.Explanation
        With two classes, rows by columns in log-odds of the positive one. With more, and none named, the classes are
        a third axis.
    """
    import shap

    _, fitted = named_model(model)
    return shap.Explanation(**as_arrays(fitted, fitted.table(X), positive))


def _one_row(fitted: Fitted, X: Any, row: int, options: FileOptions) -> Table:
    name, n_rows = "the table", 0
    if is_path(X):
        file = TableFile(X, options, schema=fitted.schema)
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
    """`to_frame()` is the model's `importances()`, cut to the strongest.

    `to_dict()` has `model`, `target`, `temperature`, the rows of its `classes`, the kinds of `columns`, and `terms`.
    """

    _name: str
    _fitted: Fitted
    _strongest: pl.DataFrame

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
        return self._strongest.clone()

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
        orders = Counter(
            ranked_terms(self._fitted).select(pl.col("parts").list.len() * pl.col("value").is_null()).to_series()
        )
        sizes = [
            f"{counted(n, 'term')} of {counted(order, 'column')}" if order else counted(n, "token")
            for order, n in sorted(orders.items())
        ]
        yield from ["", f"Structure: {', '.join(sizes) or 'the prior alone'}."]
        strongest = [
            (printable(term if word is None else f"{term}: {word}", 70), "" if label is None else label, f"{size:.3f}")
            for term, word, size, label in self.to_frame().iter_rows()
        ]
        speaks_for = "speaks for" * any(label != "" for _, label, _ in strongest)
        yield TextTable(["strongest", speaks_for, "importance"], strongest, left=(0, 1))
        yield from ["", f"Importance is the root mean square of the evidence, in {unit_of(self._fitted)}."]


def inspect_model(model: Model, *, top: int = 15) -> Inspection:
    """Show a model's classes, columns, structure, and strongest columns and words.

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
    return Inspection(name, fitted, column_importances(fitted).head(top))


def scorecard(
    model: Model,
    base_points: float = 600,
    base_odds: float = 50,
    pdo: float = 20,
    *,
    positive: Any = None,
    output: PathLike | None = None,
) -> pl.DataFrame:
    """A `ScorecardNB`'s table of bins and points, as its method `scorecard` gives it.

    Parameters
    ----------
    model : estimator or path
        A fitted scorecard, or the file of one.
    base_points : float, default=600
        The score at `base_odds`.
    base_odds : float, default=50
        Odds against the positive class, such as 50 good loans to one bad.
    pdo : float, default=20
        The points that double those odds.
    positive : label, default=None
        The class that is the risk. By default the one given to `train`, or else the rarer.
    output : path, default=None
        A file to write the table to, as for `predict`.

    Returns
    -------
    card : polars.DataFrame
        Each `column` and `bin`, with its `rows`, `rate`, `weight_of_evidence`, `information_value` and `points`.
    """
    if output is not None:
        check_output(output, model)
    card = scorecard_frame(named_model(model)[1], Scaling(base_points, base_odds, pdo), positive)
    if output is not None:
        write_table([card], output)
    return card
