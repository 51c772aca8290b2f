"""Each plot draws on a matplotlib `ax`, or on a new one, and returns it. Labels are never read as maths."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import combinations
from typing import Any

import matplotlib as mpl
import numpy as np
import polars as pl
from matplotlib import font_manager
from matplotlib.axes import Axes

from tallybayes.arrays import Array
from tallybayes.fitted import Fitted, HoldsModel, fitted_of
from tallybayes.inspection.explanation import contrast, explain
from tallybayes.inspection.importance import importances, ranked_terms
from tallybayes.inspection.measurement import Measurement, labelled_rows, measure
from tallybayes.printable import printable
from tallybayes.scoring import outputs
from tallybayes.scoring.terms import Lookup
from tallybayes.tables.cell import to_text
from tallybayes.tables.column import as_cells
from tallybayes.tables.table import Name

Model = HoldsModel | Fitted

FOR, AGAINST = "#2a7ab9", "#d1603d"
_MAX_CURVES = 8
_CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "WenQuanYi Zen Hei", "SimHei")


@cache
def style() -> dict[str, Any]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return {
        "font.family": ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed), "sans-serif"],
        "text.parse_math": False,
        "text.usetex": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }


@contextmanager
def _drawing(ax: Axes | None) -> Iterator[Axes]:
    with mpl.rc_context(style()):  # type: ignore[arg-type]
        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.subplots(layout="constrained")[1]
        yield ax


def _ticks(axis: Any, labels: Iterable[Any], limit: int = 36, **options: Any) -> None:
    texts = [printable(label, limit) for label in labels]
    axis.set_ticks(range(len(texts)), texts, parse_math=False, fontfamily=style()["font.family"], **options)


def _legend(ax: Any, handles: list[Any], labels: Iterable[Any]) -> None:
    texts = [" " + printable(label, 30) for label in labels]  # matplotlib hides a label that starts with _
    ax.legend(handles, texts, frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))


def _measured(fitted: Fitted, X: Any, y: Any) -> Measurement:
    return measure(fitted, labelled_rows(fitted, X, y))


def _bars(ax: Any, labels: Iterable[Any], sizes: Array) -> None:
    ax.barh(range(len(sizes)), sizes, color=np.where(sizes < 0, AGAINST, FOR))
    _ticks(ax.yaxis, labels, 64)
    ax.set_ylim(max(len(sizes), 1) - 0.4, -0.6)


def plot_confusion(model: Model, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Rows by true and predicted class, shaded by their share of the true class.

    Parameters
    ----------
    model : estimator
        A fitted tallybayes model.
    X : table of shape (n_rows, n_features)
        Any input that the model's `predict` takes.
    y : array-like of shape (n_rows,) or str
        The true labels, or the name of their column in X.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, on a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that it drew on.
    """
    fitted = fitted_of(model)
    with _drawing(ax) as ax:
        metrics, *_ = _measured(fitted, X, y)
        counts = metrics.confusion
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (true, called), count in np.ndenumerate(counts if len(counts) <= 30 else counts[:0]):
            if count:
                colour, size = "white" if shares[true, called] > 0.6 else "black", 10 if len(counts) < 9 else 7
                ax.text(called, true, f"{count:,}", ha="center", va="center", color=colour, size=size)
        _ticks(ax.xaxis, metrics.labels, rotation=45, ha="right", rotation_mode="anchor")
        _ticks(ax.yaxis, metrics.labels)
        ax.set(xlabel="Predicted", ylabel="True")
    return ax


def plot_reliability(model: Model, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """How often the most probable class is right, against its probability. Larger dots hold more rows.

    Parameters
    ----------
    model : estimator
        A fitted tallybayes model.
    X : table of shape (n_rows, n_features)
        Any input that the model's `predict` takes.
    y : array-like of shape (n_rows,) or str
        The true labels, or the name of their column in X.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, on a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that it drew on.
    """
    fitted = fitted_of(model)
    with _drawing(ax) as ax:
        rows, confidence, hits = _measured(fitted, X, y)[0].reliability
        rows, confidence, hits = rows[rows > 0], confidence[rows > 0], hits[rows > 0]
        ax.plot([0, 1], [0, 1], ":", color="grey")
        ax.plot(confidence / rows, hits / rows, color=FOR, linewidth=1)
        ax.scatter(confidence / rows, hits / rows, s=10 + 150 * np.sqrt(rows / rows.sum()), color=FOR)
        ax.set(
            xlabel="Probability of the predicted class", ylabel="Share that is right", xlim=(0, 1.03), ylim=(0, 1.03)
        )
    return ax


def plot_precision_recall(model: Model, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Each class against the rest. Of many classes, those with the least average precision are named.

    Parameters
    ----------
    model : estimator
        A fitted tallybayes model.
    X : table of shape (n_rows, n_features)
        Any input that the model's `predict` takes.
    y : array-like of shape (n_rows,) or str
        The true labels, or the name of their column in X.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, on a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that it drew on.
    """
    fitted = fitted_of(model)
    with _drawing(ax) as ax:
        metrics, truth, probabilities = _measured(fitted, X, y)
        curves = []
        for c in np.unique(truth):
            order = np.argsort(-probabilities[:, c], kind="stable")
            ends = np.flatnonzero(np.diff(probabilities[order, c], append=-1))  # equal scores share a threshold
            hits = np.cumsum(truth[order] == c)[ends]
            recall, precision = hits / hits[-1], hits / (ends + 1)
            curves.append((np.diff(recall, prepend=0) @ precision, c, np.r_[0, recall], np.r_[precision[0], precision]))
        curves.sort(key=lambda curve: curve[:2])
        for *_, recall, precision in curves[_MAX_CURVES:]:
            ax.step(recall, precision, color="lightgrey", linewidth=0.8)
        named = curves[:_MAX_CURVES]
        lines = [ax.step(recall, precision, linewidth=1.3)[0] for *_, recall, precision in named]
        _legend(ax, lines, (f"{printable(metrics.labels[c], 22)} ({average:.2f})" for average, c, *_ in named))
        ax.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.03))
    return ax


def plot_importances(model: Model, *, ax: Axes | None = None, top: int = 15) -> Axes:
    """The terms that give most evidence between classes.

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
    fitted = fitted_of(model)
    with _drawing(ax) as ax:
        strongest = importances(fitted).head(top)
        labels = (term if word is None else f"“{word}” → {label}" for term, word, _, label in strongest.iter_rows())
        _bars(ax, labels, strongest["importance"].to_numpy())
        ax.set_xlabel("Typical evidence (nats)")
    return ax


def plot_explanation(model: Model, X: Any, *, ax: Axes | None = None, row: int = 0, top: int = 10) -> Axes:
    """One row's evidence for its most probable class against the next.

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
    fitted = fitted_of(model)
    with _drawing(ax) as ax:
        table = fitted.table(X).take(np.array([row]))
        ranked = fitted.tallies.classes[
            np.argsort(-fitted.score(table, outputs.probabilities)[0], kind="stable")[:2]
        ].tolist()
        terms = contrast(explain(fitted, table), ranked[0], ranked[-1], top)
        _bars(
            ax,
            (term if value is None else f"{term} = {value}" for term, value, _ in terms),
            np.array([evidence for *_, evidence in terms]),
        )
        ax.set_xlabel(
            f"Evidence for {printable(ranked[0], 30)} against {printable(ranked[-1], 30)} (nats)",
            parse_math=False,
            fontfamily=style()["font.family"],
        )
    return ax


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
    with _drawing(ax) as ax:
        data = labelled_rows(fitted, X, y)
        (metrics, truth, _), table = measure(fitted, data), fitted.table(data.table)
        shown = np.sort(np.argsort(-np.bincount(truth), kind="stable")[: min(_MAX_CURVES, len(np.unique(truth)))])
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
            _ticks(ax.yaxis, levels, 22)
            ax.set(xlabel="Share of the class", ylim=(len(levels) - 0.5, -0.5))
        ax.set_title(printable(column, 40), parse_math=False, fontfamily=style()["font.family"])
        _legend(ax, handles, (metrics.labels[c] for c in shown))
    return ax


def links(fitted: Fitted, top: int = 20) -> dict[tuple[str, str], float]:
    """The pairs of columns that share the most evidence."""
    if not any(isinstance(leaf, Lookup) for leaf in fitted.scorer.leaves()):
        return {}
    strengths: dict[tuple[str, str], float] = {}
    for importance, names in ranked_terms(fitted).filter(pl.col("value").is_null())["importance", "parts"].iter_rows():
        for pair in combinations(names, 2):
            strengths[pair] = strengths.get(pair, 0) + importance / (len(names) - 1)
    return dict(sorted(strengths.items(), key=lambda item: -item[1])[:top])


def plot_structure(model: Model, *, ax: Axes | None = None, top: int = 20) -> Axes:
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
    fitted = fitted_of(model)
    with _drawing(ax) as ax:
        strengths = links(fitted, top)
        names = list(dict.fromkeys(name for pair in strengths for name in pair))
        places = dict(zip(names, np.exp(2j * np.pi * (np.arange(len(names)) + 0.25) / max(len(names), 1)), strict=True))
        for (first, second), strength in strengths.items():
            ends = np.array([places[first], places[second]])
            ax.plot(
                ends.real,
                ends.imag,
                "o-",
                color=FOR,
                alpha=0.55,
                linewidth=0.5 + 5 * strength / (max(strengths.values()) or 1),
            )
        for name, place in places.items():
            ax.text(
                1.08 * place.real,
                1.1 * place.imag,
                printable(name, 28),
                ha="left" if place.real > 0 else "right",
                va="center",
            )
        ax.set(xlim=(-2.2, 2.2), ylim=(-1.25, 1.25), aspect="equal")
        ax.set_axis_off()
    return ax
