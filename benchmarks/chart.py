"""Accuracy against fit time on the hard tables, as a table and as the manual's chart."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import tallybayes as tb
from benchmarks.catboost_scores import RECORDED
from benchmarks.measure import header, row
from benchmarks.naive_pipeline import NaivePipeline
from benchmarks.peers import LightGBM
from benchmarks.protocol import cross_validate, tables

PICTURE = Path(__file__).parents[1] / "docs" / "accuracy-and-time.png"
OURS = ["MixedNB", "AODE", "KDB", "BoostedNB", "AutoNB"]
PEERS = {"scikit-learn's naive Bayes": NaivePipeline, "LightGBM": LightGBM}


def summary(results):
    """Mean error, mean log loss and total seconds to fit."""
    error, loss, _, fit = np.array(results)[:, :4].T
    return error.mean(), loss.mean(), fit.sum()


def measured(model, every):
    for _, X, y in every:  # warm up
        cross_validate(model, X[::10], y[::10], 1)
    return summary([cross_validate(model, X, y, 1) for _, X, y in every])


def draw(points):
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, (error, _, seconds) in points.items():
        colour, shift, side = ("tab:blue", -7, "right") if name in OURS else ("dimgrey", 7, "left")
        axes.plot(seconds, error, "o", color=colour)
        axes.annotate(name, (seconds, error), (shift, -3), textcoords="offset points", color=colour, ha=side)
    axes.set(xscale="log", xlabel=f"Seconds to fit {len(RECORDED)} tables", ylabel="Mean error")
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.locator_params("y", steps=[1, 2, 5, 10])
    axes.margins(0.18, 0.08)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PICTURE, dpi=110)


def run(data):
    every = [table for table in tables(data, "hard") if table[0] in RECORDED]
    models = {name: getattr(tb, name) for name in OURS} | PEERS
    points = {name: measured(model, every) for name, model in models.items()}
    points["CatBoost"] = summary(list(RECORDED.values()))
    header("Model", "Mean error", "Mean log loss", "Fit, s")
    for name, (error, loss, seconds) in points.items():
        row(name, f"{error:.1%}", f"{loss:.3f}", f"{seconds:.1f}")
    draw(points)
