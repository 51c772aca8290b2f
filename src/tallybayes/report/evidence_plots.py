"""Plots of what a model has learned."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from tallybayes.base.arrays import Array
from tallybayes.base.interface import printable
from tallybayes.inspection.by_column import bars
from tallybayes.inspection.column_importance import column_importances
from tallybayes.inspection.evidence import Contrast, unit_of
from tallybayes.inspection.importance import rank_terms
from tallybayes.models.fitted import Fitted, get_fitted
from tallybayes.report import drawing
from tallybayes.report.drawing import AGAINST, FOR, Plottable
from tallybayes.scoring import outputs
from tallybayes.scoring.terms import Lookup


def _draw_bars(ax: Axes, labels: Iterable[str], sizes: Array) -> None:
    """Draw labelled horizontal bars from the top down, coloured by their sign."""
    ax.barh(range(len(sizes)), sizes, color=np.where(sizes < 0, AGAINST, FOR))
    drawing.set_ticks(ax.yaxis, labels, 64)
    ax.set_ylim(max(len(sizes), 1) - 0.4, -0.6)


def plot_importances(model: Plottable, *, ax: Axes | None = None, top: int = 15) -> Axes:
    """The columns and words that give most evidence between classes.

    Parameters
    ----------
    model : estimator
        A fitted tallybayes model.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, on a new figure.
    top : int, default=15
        The most terms to draw.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that it drew on.
    """
    fitted = get_fitted(model)
    with drawing.styled_axes(ax) as ax:
        draw_importances(fitted, column_importances(fitted).head(top), ax)
    return ax


def draw_importances(fitted: Fitted, strongest: pl.DataFrame, ax: Axes) -> None:
    """Draw a bar for each row of `strongest`, a frame from `column_importances`."""
    labels = (term if word is None else f"“{word}” → {label}" for term, word, _, label in strongest.iter_rows())
    _draw_bars(ax, labels, strongest["importance"].to_numpy())
    ax.set_xlabel(f"Typical evidence ({printable(unit_of(fitted), 40)})", **drawing.literal_text())


def plot_explanation(model: Plottable, X: Any, *, ax: Axes | None = None, row: int = 0, top: int = 10) -> Axes:
    """One row's evidence by column: for the positive class, or else for its most probable one against the next.

    Parameters
    ----------
    model : estimator
        A fitted tallybayes model.
    X : table of shape (n_rows, n_features)
        Any input that the model's `predict` takes.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, on a new figure.
    row : int, default=0
        The row to explain, counted from 0.
    top : int, default=10
        The most terms to draw.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that it drew on.
    """
    fitted = get_fitted(model)
    with drawing.styled_axes(ax) as ax:
        table = fitted.table(X).take(np.array([row]))
        contrast = Contrast.of(fitted, fitted.score(table, outputs.probabilities)[0])
        terms = bars(fitted, table, contrast, top)
        labels = (term if value is None else f"{term} = {value}" for term, value, _ in terms)
        _draw_bars(ax, labels, np.array([odds for *_, odds in terms]))
        favoured, rival = (printable(label, 30) for label in fitted.tallies.classes[list(contrast)].tolist())
        ax.set_xlabel(f"Log-odds of {favoured} against {rival}", **drawing.literal_text())
    return ax


def strongest_links(fitted: Fitted, top: int = 20) -> dict[tuple[str, str], float]:
    """Return the `top` pairs of columns that share the most evidence, each with the importance that it shares."""
    if not any(isinstance(leaf, Lookup) for leaf in fitted.scorer.leaves()):
        return {}
    strengths: dict[tuple[str, str], float] = {}
    for importance, names in rank_terms(fitted).filter(pl.col("value").is_null())["importance", "parts"].iter_rows():
        for pair in combinations(names, 2):
            strengths[pair] = strengths.get(pair, 0) + importance / (len(names) - 1)
    return dict(sorted(strengths.items(), key=lambda item: -item[1])[:top])


def plot_structure(model: Plottable, *, ax: Axes | None = None, top: int = 20) -> Axes:
    """Columns on a circle, joined where they share terms. Wider lines carry more evidence.

    Parameters
    ----------
    model : estimator
        A fitted tallybayes model.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, on a new figure.
    top : int, default=20
        The most links to draw.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that it drew on.
    """
    fitted = get_fitted(model)
    with drawing.styled_axes(ax) as ax:
        strengths = strongest_links(fitted, top)
        names = list(dict.fromkeys(name for pair in strengths for name in pair))
        # Each place is a complex number on the unit circle.
        places = dict(zip(names, np.exp(2j * np.pi * (np.arange(len(names)) + 0.25) / max(len(names), 1)), strict=True))
        for (first, second), strength in strengths.items():
            ends = np.array([places[first], places[second]])
            width = 0.5 + 5 * strength / (max(strengths.values()) or 1)
            ax.plot(ends.real, ends.imag, "o-", color=FOR, alpha=0.55, linewidth=width)
        for name, place in places.items():
            side = "left" if place.real > 0 else "right"
            ax.text(1.08 * place.real, 1.1 * place.imag, printable(name, 28), ha=side, va="center")
        ax.set(xlim=(-2.2, 2.2), ylim=(-1.25, 1.25), aspect="equal")
        ax.set_axis_off()
    return ax
