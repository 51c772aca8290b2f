"""Plots of one column beside the labels."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tallybayes.base.arrays import Array
from tallybayes.base.interface import printable
from tallybayes.encoding.binning import Histogram
from tallybayes.inspection.by_column import short_text
from tallybayes.inspection.evidence import column_label
from tallybayes.inspection.measurement import labelled_rows, measure
from tallybayes.models.fitted import Fitted, fitted_of
from tallybayes.report.drawing import (
    AGAINST,
    FOR,
    MAX_CURVES,
    Model,
    add_legend,
    drawing,
    named_positive,
    plain,
    set_ticks,
)
from tallybayes.tables.cell import to_text
from tallybayes.tables.column import as_cells
from tallybayes.tables.table import Name, Table

_MAX_BINS = 8


def plot_distribution(model: Model, X: Any, y: Any, column: Name, *, ax: Axes | None = None) -> Axes:
    """One column's values within each of the largest classes.

    Parameters
    ----------
    model : estimator
        A fitted tallybayes model.
    X : table of shape (n_rows, n_features)
        Any input that the model's `predict` takes.
    y : array-like of shape (n_rows,) or str
        The true labels, or the name of their column in X.
    column : str or int
        The column to draw.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, on a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that it drew on.
    """
    fitted = fitted_of(model)
    with drawing(ax) as ax:
        data = labelled_rows(fitted, X, y)
        (metrics, truth, _), table = measure(fitted, data), fitted.table(data.table)
        shown = np.sort(np.argsort(-np.bincount(truth), kind="stable")[: min(MAX_CURVES, len(np.unique(truth)))])
        kind = fitted.schema.types.get(column, "number")
        numbers = None if kind in ("string", "boolean") else table.numbers((column,))[:, 0].astype(float)
        if numbers is not None and len(distinct := np.unique(known := numbers[np.isfinite(numbers)])) > 12:
            low, high = np.quantile(known, [0.005, 0.995])
            edges = np.linspace(low, high, 26) if low < high else np.linspace(distinct[0], distinct[-1], 26)
            if (distinct == distinct.round()).all():  # or bins would hold unequal numbers of whole values
                step = np.ceil(edges[1] - edges[0])
                edges = np.arange(np.floor(edges[0]) - 0.5, edges[-1] + step, step)
            shares = [
                np.histogram(numbers[truth == c].clip(*edges[[0, -1]]), edges)[0] / np.sum(truth == c) for c in shown
            ]
            handles: list[Any] = [ax.stairs(share, edges, linewidth=1.5) for share in shares]
            ax.set_ylabel("Share of the class")
            ax.locator_params("x", nbins=4)
            if kind == "date":
                ax.xaxis_date()
                ax.tick_params("x", labelrotation=30)
        else:
            texts = as_cells(table.column(column)).map(lambda value: to_text(value) or "(missing)", object)
            levels, height = pl.Series(texts.tolist()).value_counts(sort=True)[:10, 0].to_list(), 0.8 / len(shown)
            handles = [
                ax.barh(
                    np.arange(len(levels)) - 0.4 + (place + 0.5) * height,
                    [np.mean(texts[truth == c] == level) for level in levels],
                    height,
                )
                for place, c in enumerate(shown)
            ]
            set_ticks(ax.yaxis, levels, 22)
            ax.set(xlabel="Share of the class", ylim=(len(levels) - 0.5, -0.5))
        ax.set_title(printable(column, 40), **plain())
        add_legend(ax, handles, (metrics.labels[c] for c in shown))
    return ax


def plot_rates(model: Model, X: Any, y: Any, column: Name, *, ax: Axes | None = None, positive: Any = None) -> Axes:
    """The rate of the positive class in each bin or category of one column, beside its rate in all rows.

    Parameters
    ----------
    model : estimator
        A fitted tallybayes model.
    X : table of shape (n_rows, n_features)
        Any input that the model's `predict` takes.
    y : array-like of shape (n_rows,) or str
        The true labels, or the name of their column in X.
    column : str or int
        The column to draw.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, on a new figure.
    positive : label, default=None
        The class to draw. By default the one given to `train`, or else the rarer of two.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that it drew on.
    """
    fitted = fitted_of(model)
    place = named_positive(fitted, positive)
    with drawing(ax) as ax:
        data = labelled_rows(fitted, X, y)
        metrics, truth, _ = measure(fitted, data)
        labels, bins = _bins(fitted, fitted.table(data.table), column)
        rows = np.bincount(bins, minlength=len(labels))
        shown = np.flatnonzero(rows)
        rates = np.bincount(bins, truth == place, len(labels))[shown] / rows[shown]
        drawn = ax.barh(range(len(shown)), rates, color=FOR)
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
        ax.bar_label(drawn, [f"of {count:,}" for count in rows[shown]], padding=3, size=7, color="grey", bbox=backing)
        ax.axvline(np.mean(truth == place), color=AGAINST, linestyle=":")
        set_ticks(ax.yaxis, (labels[index] for index in shown), 24)
        ax.set(xlim=(0, 1.25 * rates.max() or 1), ylim=(len(shown) - 0.4, -0.6))
        ax.set_xticks(
            [tick for tick in MaxNLocator(4).tick_values(0, rates.max() or 1) if tick <= min(1, ax.get_xlim()[1])]
        )
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        ax.set_xlabel(f"Rate of “{printable(metrics.labels[place], 24)}”", **plain())
        ax.set_title(printable(column_label(column, fitted.schema), 40), **plain())
    return ax


def _bins(fitted: Fitted, table: Table, column: Name) -> tuple[list[str], Array]:
    """Some labels, and each row's place among them. Numbers go in quantiles, and rare categories together."""
    schema, kind = fitted.schema, fitted.schema.types.get(column, "number")
    if kind == "date" or (kind == "number" and (schema.kinds or {}).get(column) != "categorical"):
        numbers = table.numbers((column,))[:, 0].astype(float)
        values, counts = np.unique(numbers[numbers == numbers], return_counts=True)
        cuts = Histogram(values, counts[:, None]).quantile_cuts(_MAX_BINS)
        spell = (lambda day: str(np.datetime64(int(day), "D"))) if kind == "date" else short_text
        ends = zip(values[[0, *cuts + 1]].tolist(), values[[*cuts, -1]].tolist(), strict=True) if len(values) else []
        labels = [f"{spell(low)}" + f" to {spell(high)}" * (low < high) for low, high in ends]
        return [*labels, "(missing)"], np.where(numbers == numbers, np.searchsorted(values[cuts], numbers), len(labels))
    texts = as_cells(table.column(column)).map(lambda value: to_text(value) or "(missing)", object)
    common = sorted(text for text, _ in Counter(texts.tolist()).most_common(_MAX_BINS + 2))
    places = {text: place for place, text in enumerate(common)}
    return [*common, "(other)"], np.array([places.get(text, len(common)) for text in texts.tolist()])
