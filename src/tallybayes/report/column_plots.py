"""Plots of one column beside the labels."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tallybayes.base.arrays import Array
from tallybayes.base.interface import printable
from tallybayes.encoding.binning import Histogram
from tallybayes.inspection.by_column import short_text
from tallybayes.inspection.evidence import column_label
from tallybayes.inspection.measurement import labelled_rows, measure
from tallybayes.models.fitted import Fitted, get_fitted
from tallybayes.report import drawing
from tallybayes.report.drawing import AGAINST, FOR, MAX_CURVES, Plottable
from tallybayes.tables.cell import to_text
from tallybayes.tables.column import as_cells
from tallybayes.tables.table import Name, Table

_MAX_BINS = 8
_FEW_NUMBERS = 12  # so few distinct numbers are drawn as categories


def plot_distribution(model: Plottable, X: Any, y: Any, column: Name, *, ax: Axes | None = None) -> Axes:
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
    fitted = get_fitted(model)
    with drawing.styled_axes(ax) as ax:
        data = labelled_rows(fitted, X, y)
        (metrics, truth, _), table = measure(fitted, data), fitted.table(data.table)
        shown = np.sort(np.argsort(-np.bincount(truth), kind="stable")[: min(MAX_CURVES, len(np.unique(truth)))])
        classes, kind = [truth == c for c in shown], fitted.schema.types.get(column, "number")
        numbers = np.zeros(0) if kind in ("string", "boolean") else table.numbers((column,))[:, 0].astype(float)
        if len(np.unique(numbers[np.isfinite(numbers)])) > _FEW_NUMBERS:
            handles = _draw_histograms(ax, numbers, classes)
            if kind == "date":
                ax.xaxis_date()
                ax.tick_params("x", labelrotation=30)
        else:
            handles = _draw_level_shares(ax, _cell_texts(table, column), classes)
        ax.set_title(printable(column, 40), **drawing.literal_text())
        drawing.add_legend(ax, handles, (metrics.labels[c] for c in shown))
    return ax


def _draw_histograms(ax: Axes, numbers: Array, classes: list[Array]) -> list[Artist]:
    """Draw a histogram for each class, given as a mask over the rows, and return the legend's handles."""
    known = numbers[np.isfinite(numbers)]
    low, high = np.quantile(known, [0.005, 0.995])
    edges = np.linspace(low, high, 26) if low < high else np.linspace(known.min(), known.max(), 26)
    if (known == known.round()).all():  # or bins would hold unequal numbers of whole values
        step = np.ceil(edges[1] - edges[0])
        edges = np.arange(np.floor(edges[0]) - 0.5, edges[-1] + step, step)
    shares = [np.histogram(numbers[rows].clip(edges[0], edges[-1]), edges)[0] / rows.sum() for rows in classes]
    ax.set_ylabel("Share of the class")
    ax.locator_params("x", nbins=4)
    return [ax.stairs(share, edges, linewidth=1.5) for share in shares]


def _draw_level_shares(ax: Axes, texts: Array, classes: list[Array]) -> list[Any]:
    """Draw each class's share of the ten commonest values as bars, and return the legend's handles."""
    levels, height = pl.Series(texts.tolist()).value_counts(sort=True)[:10, 0].to_list(), 0.8 / len(classes)
    starts = np.arange(len(levels)) - 0.4
    shares = [[np.mean(texts[rows] == level) for level in levels] for rows in classes]
    handles = [ax.barh(starts + (place + 0.5) * height, share, height) for place, share in enumerate(shares)]
    drawing.set_ticks(ax.yaxis, levels, 22)
    ax.set(xlabel="Share of the class", ylim=(len(levels) - 0.5, -0.5))
    return handles


def _cell_texts(table: Table, column: Name) -> Array:
    """Return each cell of a column as text, with "(missing)" for an empty one."""
    return as_cells(table.column(column)).map(lambda value: to_text(value) or "(missing)", object)


def plot_rates(model: Plottable, X: Any, y: Any, column: Name, *, ax: Axes | None = None, positive: Any = None) -> Axes:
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
    fitted = get_fitted(model)
    place = drawing.require_positive(fitted, positive)
    with drawing.styled_axes(ax) as ax:
        data = labelled_rows(fitted, X, y)
        metrics, truth, _ = measure(fitted, data)
        labels, bins = _bin_column(fitted, fitted.table(data.table), column)
        rows = np.bincount(bins, minlength=len(labels))
        shown = np.flatnonzero(rows)
        rates = np.bincount(bins, truth == place, len(labels))[shown] / rows[shown]
        drawn = ax.barh(range(len(shown)), rates, color=FOR)
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
        ax.bar_label(drawn, [f"of {count:,}" for count in rows[shown]], padding=3, size=7, color="grey", bbox=backing)
        ax.axvline(np.mean(truth == place), color=AGAINST, linestyle=":")
        drawing.set_ticks(ax.yaxis, (labels[index] for index in shown), 24)
        ax.set(xlim=(0, 1.25 * rates.max() or 1), ylim=(len(shown) - 0.4, -0.6))
        ticks = MaxNLocator(4).tick_values(0, rates.max() or 1)
        ax.set_xticks([tick for tick in ticks if tick <= min(1, ax.get_xlim()[1])])
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        ax.set_xlabel(f"Rate of “{printable(metrics.labels[place], 24)}”", **drawing.literal_text())
        ax.set_title(printable(column_label(column, fitted.schema), 40), **drawing.literal_text())
    return ax


def _bin_column(fitted: Fitted, table: Table, column: Name) -> tuple[list[str], Array]:
    """Return the labels of a column's bins, and each row's bin. Numbers go in quantiles, and rare categories in one."""
    schema, kind = fitted.schema, fitted.schema.types.get(column, "number")
    if kind == "date" or (kind == "number" and (schema.kinds or {}).get(column) != "categorical"):
        numbers = table.numbers((column,))[:, 0].astype(float)
        values, counts = np.unique(numbers[numbers == numbers], return_counts=True)
        cuts = Histogram(values, counts[:, None]).quantile_cuts(_MAX_BINS)
        spell = (lambda day: str(np.datetime64(int(day), "D"))) if kind == "date" else short_text
        ends = zip(values[[0, *cuts + 1]].tolist(), values[[*cuts, -1]].tolist(), strict=True) if len(values) else []
        labels = [f"{spell(low)} to {spell(high)}" if low < high else f"{spell(low)}" for low, high in ends]
        return [*labels, "(missing)"], np.where(numbers == numbers, np.searchsorted(values[cuts], numbers), len(labels))
    texts = _cell_texts(table, column).tolist()
    common = sorted(text for text, _ in Counter(texts).most_common(_MAX_BINS + 2))
    places = {text: place for place, text in enumerate(common)}
    return [*common, "(other)"], np.array([places.get(text, len(common)) for text in texts])
