"""Each plot draws on a matplotlib `ax`, or on a new one, and returns it. Labels are never read as maths."""

from collections.abc import Callable, Iterable
from functools import cache, wraps
from itertools import combinations
from typing import Any

import matplotlib as mpl
import numpy as np
import polars as pl
from matplotlib import font_manager

from tallybayes.arrays import Array
from tallybayes.inspection.explanation import contrast, explain
from tallybayes.inspection.importance import importances
from tallybayes.inspection.measurement import measure
from tallybayes.inspection.naming import JOIN
from tallybayes.printable import printable
from tallybayes.scoring import outputs
from tallybayes.scoring.metrics import Metrics
from tallybayes.scoring.terms import Lookup
from tallybayes.tables.cell import to_text
from tallybayes.tables.column import as_cells
from tallybayes.tables.labelled import split_target
from tallybayes.tables.table import Name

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


def _plot(draw: Callable[..., None]) -> Callable[..., Any]:
    @wraps(draw)
    def plot(model: Any, *args: Any, ax: Any = None, **options: Any) -> Any:
        with mpl.rc_context(style()):  # type: ignore[arg-type]
            if ax is None:
                import matplotlib.pyplot as plt

                ax = plt.subplots(layout="constrained")[1]
            draw(getattr(model, "_model", model), *args, ax=ax, **options)
        return ax

    return plot


def _ticks(axis: Any, labels: Iterable[Any], limit: int = 36, **options: Any) -> None:
    texts = [printable(label, limit) for label in labels]
    axis.set_ticks(range(len(texts)), texts, parse_math=False, fontfamily=style()["font.family"], **options)


def _legend(ax: Any, handles: list[Any], labels: Iterable[Any]) -> None:
    texts = [" " + printable(label, 30) for label in labels]  # matplotlib hides a label that starts with _
    ax.legend(handles, texts, frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))


def _measured(model: Any, X: Any, y: Any) -> tuple[Metrics, Array, Array]:
    metrics = Metrics(model.tallies.classes.tolist())
    return metrics, *measure(model, X, y, metrics)


def _bars(ax: Any, labels: Iterable[Any], sizes: Array) -> None:
    ax.barh(range(len(sizes)), sizes, color=np.where(sizes < 0, AGAINST, FOR))
    _ticks(ax.yaxis, labels, 64)
    ax.set_ylim(max(len(sizes), 1) - 0.4, -0.6)


@_plot
def plot_confusion(model: Any, X: Any, y: Any, *, ax: Any) -> None:
    """Rows by true and predicted class, shaded by their share of the true class."""
    metrics, *_ = _measured(model, X, y)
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


@_plot
def plot_reliability(model: Any, X: Any, y: Any, *, ax: Any) -> None:
    """How often the most probable class is right, against its probability. Larger dots hold more rows."""
    rows, confidence, hits = _measured(model, X, y)[0].reliability
    rows, confidence, hits = rows[rows > 0], confidence[rows > 0], hits[rows > 0]
    ax.plot([0, 1], [0, 1], ":", color="grey")
    ax.plot(confidence / rows, hits / rows, color=FOR, linewidth=1)
    ax.scatter(confidence / rows, hits / rows, s=10 + 150 * np.sqrt(rows / rows.sum()), color=FOR)
    ax.set(xlabel="Probability of the predicted class", ylabel="Share that is right", xlim=(0, 1.03), ylim=(0, 1.03))


@_plot
def plot_precision_recall(model: Any, X: Any, y: Any, *, ax: Any) -> None:
    """Each class against the rest. Of many classes, those with the least average precision are named."""
    metrics, truth, probabilities = _measured(model, X, y)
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


@_plot
def plot_importances(model: Any, *, ax: Any, top: int = 15) -> None:
    """The terms that give most evidence between classes."""
    strongest = importances(model).head(top)
    labels = (term if word is None else f"“{word}” → {label}" for term, word, _, label in strongest.iter_rows())
    _bars(ax, labels, strongest["importance"].to_numpy())
    ax.set_xlabel("Typical evidence (nats)")


@_plot
def plot_explanation(model: Any, X: Any, *, ax: Any, row: int = 0, top: int = 10) -> None:
    """One row's evidence for its most probable class against the next."""
    table = model.table(X).take(np.array([row]))
    ranked = model.tallies.classes[
        np.argsort(-model.score(table, outputs.probabilities)[0], kind="stable")[:2]
    ].tolist()
    terms = contrast(explain(model, table), ranked[0], ranked[-1], top)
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


@_plot
def plot_distribution(model: Any, X: Any, y: Any, column: Name, *, ax: Any) -> None:
    """One column's values within each of the largest classes."""
    metrics, truth, _ = _measured(model, X, y)
    table = model.table(split_target(model.raw_table(X), y)[0])
    shown = np.sort(np.argsort(-np.bincount(truth), kind="stable")[: min(_MAX_CURVES, len(np.unique(truth)))])
    kind = model.schema.types.get(column, "number")
    numbers = None if kind in ("string", "boolean") else table.numbers((column,))[:, 0].astype(float)
    if numbers is not None and len(distinct := np.unique(known := numbers[np.isfinite(numbers)])) > 12:
        low, high = np.quantile(known, [0.005, 0.995])
        edges = np.linspace(low, high, 26) if low < high else np.linspace(distinct[0], distinct[-1], 26)
        if (distinct == distinct.round()).all():  # or bins would hold unequal numbers of whole values
            step = np.ceil(edges[1] - edges[0])
            edges = np.arange(np.floor(edges[0]) - 0.5, edges[-1] + step, step)
        shares = [np.histogram(numbers[truth == c].clip(*edges[[0, -1]]), edges)[0] / np.sum(truth == c) for c in shown]
        handles = [ax.stairs(share, edges, linewidth=1.5) for share in shares]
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


def links(model: Any, top: int = 20) -> dict[tuple[str, str], float]:
    """The pairs of columns that share the most evidence."""
    if not any(isinstance(leaf, Lookup) for leaf in model.scorer.leaves()):
        return {}
    strengths: dict[tuple[str, str], float] = {}
    for term, word, importance, _ in importances(model).iter_rows():
        names = term.split(JOIN) if word is None and term not in model.schema.columns else []
        for pair in combinations(names, 2):
            strengths[pair] = strengths.get(pair, 0) + importance / (len(names) - 1)
    return dict(sorted(strengths.items(), key=lambda item: -item[1])[:top])


@_plot
def plot_structure(model: Any, *, ax: Any, top: int = 20) -> None:
    """Columns on a circle, joined where they share terms. Wider lines carry more evidence."""
    strengths = links(model, top)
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
