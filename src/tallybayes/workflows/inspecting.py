"""Show what a model holds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from tallybayes.base.interface import printable, spell_count
from tallybayes.inspection.column_importance import column_importances
from tallybayes.inspection.evidence import column_label, unit_of
from tallybayes.inspection.importance import rank_terms
from tallybayes.inspection.points import PointScale, scorecard_frame
from tallybayes.io.atomic import PathLike, check_output
from tallybayes.io.write import write_table
from tallybayes.models.fitted import Fitted
from tallybayes.workflows.inputs import Model, open_model
from tallybayes.workflows.results import Result, TextTable

_MOST_COLUMNS = 200


@dataclass(repr=False)
class Inspection(Result):
    """What a model holds. `to_frame()` is the model's `importances()`, cut to the strongest.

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
        classes = [(label, f"{rows:,.0f}", f"{rows / total:.1%}") for label, rows in found["classes"].items()]
        yield TextTable(["class", "rows", "share"], classes)
        shown = zip(kinds[:_MOST_COLUMNS], schema.columns, strict=False)
        lines = [(label, kind, schema.reasons.get(name, "")) for (label, kind), name in shown]
        if len(kinds) > _MOST_COLUMNS:
            lines.append((f"({spell_count(len(kinds) - _MOST_COLUMNS, 'more column')})", "", ""))
        yield TextTable(["column", "kind", "why" if schema.reasons else ""], lines, left=range(3))
        # A term's order is its number of columns, or 0 for a token, which alone has a value.
        term_order = pl.when(pl.col("value").is_null()).then(pl.col("parts").list.len()).otherwise(0)
        orders = Counter(rank_terms(self._fitted).select(term_order).to_series())
        sizes = [
            f"{spell_count(n, 'term')} of {spell_count(order, 'column')}" if order else spell_count(n, "token")
            for order, n in sorted(orders.items())
        ]
        yield from ["", f"Structure: {', '.join(sizes) or 'the prior alone'}."]
        strongest = [
            (printable(term if word is None else f"{term}: {word}", 70), "" if label is None else label, f"{size:.3f}")
            for term, word, size, label in self.to_frame().iter_rows()
        ]
        speaks_for = "speaks for" if any(label != "" for _, label, _ in strongest) else ""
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
    name, fitted = open_model(model)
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
    check_output(output, model)
    card = scorecard_frame(open_model(model).fitted, PointScale(base_points, base_odds, pdo), positive)
    if output is not None:
        write_table([card], output)
    return card
