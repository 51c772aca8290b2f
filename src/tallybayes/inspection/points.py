"""A scorecard's bins as people read them: with their rows, weights of evidence and points."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tallybayes.base.arrays import Array, ratio
from tallybayes.base.interface import option
from tallybayes.inspection.evidence import column_label
from tallybayes.models.fitted import Fitted
from tallybayes.models.scorecard.model import Intervals, Scorecard, ValueGroups
from tallybayes.models.settings import check_number
from tallybayes.tables.cell import escape_surrogates, to_text


class PointScale(NamedTuple):
    """The scale of a scorecard's points.

    Odds of `base_odds` to 1 against the positive class score `base_points`, and `pdo` more points double those odds.
    """

    base_points: float = 600
    base_odds: float = 50
    pdo: float = 20

    def check(self) -> None:
        check_number(option("base_points"), self.base_points, low=-1e9)
        for name in ("base_odds", "pdo"):
            check_number(option(name), getattr(self, name), low=1e-9)

    @property
    def per_nat(self) -> float:
        """The points for one unit of natural log-odds."""
        return self.pdo / math.log(2)

    @property
    def at_even_odds(self) -> float:
        """The points of a row whose two classes are equally probable."""
        return self.base_points - self.per_nat * math.log(self.base_odds)


class ColumnPoints(NamedTuple):
    """One column of a scorecard. The arrays after `bins_of_codes` have an entry for each bin."""

    column: Intervals | ValueGroups
    levels: Any  # the values behind the codes, in a column of groups
    bins_of_codes: Array
    counts: Array  # of the positive class, and of the other
    weights_of_evidence: Array
    points: Array

    @property
    def mean_points(self) -> float:
        """The mean of the column's points over the training rows."""
        return float(np.average(self.points, weights=self.counts.sum(axis=1)))


class Points(NamedTuple):
    """A scorecard in points. A row scores the sum of its bins' points, over which the intercept is spread evenly."""

    columns: list[ColumnPoints]
    positive: int
    scaling: PointScale

    @staticmethod
    def refusal(fitted: Fitted) -> str | None:
        """Return the reason why a model has no points, or None if it has them."""
        if not isinstance(fitted.plan, Scorecard):
            return f"Only a scorecard has points. Train one with {option('model', 'scorecard')}."
        if len(fitted.tallies.classes) != 2 or not np.isfinite(fitted.log_prior).all():
            return f"Points need rows of exactly two classes, but the model has {fitted.tallies.classes[:10].tolist()}."
        return None if fitted.plan.columns else "No column tells the classes apart, so the scorecard is empty."

    @classmethod
    def of(cls, fitted: Fitted, scaling: PointScale, positive: Any = None) -> Points:
        """Work out the points of every bin, with the columns in order of falling information value."""
        if refusal := cls.refusal(fitted):
            raise ValueError(refusal)
        plan, place, scorer = fitted.plan, fitted.positive(positive) or 0, fitted.scorer
        assert isinstance(plan, Scorecard)
        order, intercept = [place, 1 - place], scorer.intercept
        if fitted.calibration:
            intercept = intercept + scorer.scale * scorer.terms[0].intercept  # type: ignore[attr-defined]
        scaling.check()
        share = (scaling.at_even_odds + scaling.per_nat * np.diff(intercept[order])) / len(plan.columns)
        columns = []
        for index, (column, weight) in enumerate(zip(plan.columns, plan.weights, strict=True)):
            bins, counts, evidence = plan.bin_evidence(fitted.tallies_in_rows, index)
            against = np.diff(evidence[:, order])[:, 0].round(14) + 0.0
            points = share + scaling.per_nat * scorer.scale * weight * against
            levels = fitted.tallies.parts[0].levels[index]
            counts = counts[:, order] * fitted.schema.weight_unit
            columns.append(ColumnPoints(column, levels, bins, counts, against, points))
        return cls(sorted(columns, key=lambda each: -_information_values(each).sum()), place, scaling)


def _information_values(column: ColumnPoints) -> Array:
    """Return each bin's part of the column's information value."""
    return np.diff(ratio(column.counts, column.counts.sum(axis=0)))[:, 0] * column.weights_of_evidence + 0.0


def _bin_labels(found: ColumnPoints, is_date: bool) -> list[str | None]:
    """Return a label for each bin, or None for a bin that is not worth a line."""
    if isinstance(column := found.column, ValueGroups):
        names = [", ".join(str(escape_surrogates(to_text(level))) for level in group) for group in column.groups]
        if column.rest == len(names):  # the other values have a bin to themselves
            names.append("")
        n_named = len(column.groups[column.rest]) if column.rest < len(column.groups) else 0
        if np.count_nonzero(found.bins_of_codes[1:] == column.rest) > n_named:
            names[column.rest] = f"{names[column.rest]}, other".removeprefix(", ")
        last = ["missing", "unseen"] if found.counts[-2].any() else ["missing or unseen", ""]
        return [name or None for name in [*names, *last]]
    edges = [str(np.datetime64(int(edge * 86400), "s")) if is_date else to_text(edge) for edge in column.edges.tolist()]
    ordinary = [f"({low}, {high}]".replace("inf]", "inf)") for low, high in pairwise(["-inf", *edges, "inf"])]
    return [*ordinary, *(f"special: {to_text(code)}" for code in column.special.tolist()), "missing", None]


def scorecard_frame(fitted: Fitted, scaling: PointScale, positive: Any) -> pl.DataFrame:
    """Return the scorecard as a frame with a line for each bin of each column."""
    frames = []
    for found in Points.of(fitted, scaling, positive).columns:
        name, rows = found.column.column, found.counts.sum(axis=1)
        columns = {
            "column": column_label(name, fitted.schema),
            "bin": pl.Series(_bin_labels(found, fitted.schema.types.get(name) == "date"), dtype=pl.String),
            "rows": rows,
            "rate": pl.Series(np.where(rows > 0, ratio(found.counts[:, 0], rows), np.nan), nan_to_null=True),
            "weight_of_evidence": found.weights_of_evidence,
            "information_value": _information_values(found),
            "points": found.points,
        }
        frames.append(pl.DataFrame(columns).drop_nulls("bin"))
    return pl.concat(frames)
