"""Plots of how well a model does on labelled rows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from tallybayes.base.arrays import Array
from tallybayes.base.interface import printable
from tallybayes.inspection.measurement import labelled_rows, measure
from tallybayes.models.fitted import get_fitted
from tallybayes.report import drawing
from tallybayes.report.drawing import FOR, MAX_CURVES, Plottable
from tallybayes.scoring.ranking import Curve

_RELIABILITY_BINS = 10


def _ranked_curve(scores: Array, is_hit: Array) -> Curve:
    """Rank rows of equal weight by their scores."""
    return Curve.of(scores, is_hit, np.ones(len(scores))).sort_scores()


def plot_confusion(model: Plottable, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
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
    fitted = get_fitted(model)
    with drawing.styled_axes(ax) as ax:
        metrics = measure(fitted, labelled_rows(fitted, X, y)).metrics
        counts = metrics.confusion
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (true, called), count in np.ndenumerate(counts if len(counts) <= 30 else counts[:0]):
            if count:
                colour, size = "white" if shares[true, called] > 0.6 else "black", 10 if len(counts) < 9 else 7
                ax.text(called, true, f"{count:,}", ha="center", va="center", color=colour, size=size)
        drawing.set_ticks(ax.xaxis, metrics.labels, rotation=45, ha="right", rotation_mode="anchor")
        drawing.set_ticks(ax.yaxis, metrics.labels)
        ax.set(xlabel="Predicted", ylabel="True")
    return ax


def plot_gains(model: Plottable, X: Any, y: Any, *, ax: Axes | None = None, positive: Any = None) -> Axes:
    """The share of the positive rows that is reached by taking rows from the top of the ranking.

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
        metrics, truth, probabilities = measure(fitted, labelled_rows(fitted, X, y))
        _, hits, _ = _ranked_curve(probabilities[:, place], truth == place).split_evenly(200)
        taken, rate = np.linspace(0, 1, 201), np.mean(truth == place)
        lines = [
            *ax.plot([0, rate, 1], [0, 1, 1], "--", color="lightgrey"),
            *ax.plot(taken, np.append(0, hits.cumsum()) / (hits.sum() or 1), color=FOR, linewidth=2),
            *ax.plot([0, 1], [0, 1], ":", color="grey"),
        ]
        ax.legend(lines, ["Perfect", "Model", "Chance"], frameon=False, fontsize="small", loc="lower right")
        ax.set(xlabel="Rows taken, from the top", xlim=(0, 1), ylim=(0, 1.02))
        ax.set_ylabel(f"Share of “{printable(metrics.labels[place], 24)}” reached", **drawing.literal_text())
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
    return ax


def plot_reliability(model: Plottable, X: Any, y: Any, *, ax: Axes | None = None, positive: Any = None) -> Axes:
    """The positive class's rate against its probability, in ten bins of equally many rows.

    Without a positive class, it is how often the most probable one is right.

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
    positive : label, default=None
        The class to draw. By default the one given to `train`, or else the rarer of two.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that it drew on.
    """
    fitted = get_fitted(model)
    place = fitted.positive(positive)
    with drawing.styled_axes(ax) as ax:
        metrics, truth, probabilities = measure(fitted, labelled_rows(fitted, X, y))
        called = probabilities.argmax(axis=1) if place is None else np.full(len(truth), place)
        curve = _ranked_curve(probabilities[np.arange(len(truth)), called], truth == called)
        rows, hits, predicted = curve.split_evenly(min(_RELIABILITY_BINS, len(truth)))
        rates = np.clip(hits / rows, 0, 1)
        # A 95% interval by the normal approximation, with a floor so that a rate of 0 or 1 has one too
        margins = 1.96 * np.sqrt(np.maximum(rates * (1 - rates), 1 / (rows + 4)) / rows)
        top = min(1.08 * max(predicted.max(), (rates + margins).max()), 1.03)
        ax.plot([0, 1], [0, 1], ":", color="grey")
        ax.vlines(predicted, np.maximum(rates - margins, 0), np.minimum(rates + margins, 1), color=FOR, alpha=0.35)
        ax.plot(predicted, rates, "o-", color=FOR, linewidth=1, markersize=5)
        subject = "the predicted class" if place is None else f"“{printable(metrics.labels[place], 24)}”"
        ax.set_xlabel(f"Probability of {subject}", **drawing.literal_text())
        ax.set(ylabel="Share that is right" if place is None else "Actual rate", xlim=(0, top), ylim=(0, top))
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
    return ax


def plot_precision_recall(model: Plottable, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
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
    fitted = get_fitted(model)
    with drawing.styled_axes(ax) as ax:
        metrics, truth, probabilities = measure(fitted, labelled_rows(fitted, X, y))
        curves = {c: _ranked_curve(probabilities[:, c], truth == c) for c in np.unique(truth)}
        averages = {c: curve.average_precision() for c, curve in curves.items()}
        weakest_first = sorted(averages, key=averages.__getitem__)

        def draw(curve: Curve, **style: Any) -> Line2D:
            precision, recall = curve.precision_recall()
            return ax.step(np.r_[0, recall], np.r_[precision[0], precision], **style)[0]

        for c in weakest_first[MAX_CURVES:]:
            draw(curves[c], color="lightgrey", linewidth=0.8)
        named = weakest_first[:MAX_CURVES]
        lines = [draw(curves[c], linewidth=1.3) for c in named]
        drawing.add_legend(ax, lines, (f"{printable(metrics.labels[c], 22)} ({averages[c]:.2f})" for c in named))
        ax.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.03))
    return ax
