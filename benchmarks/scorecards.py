"""ScorecardNB beside optbinning's scorecard, on every table of two classes."""

import numpy as np

import tallybayes as tb
from benchmarks.measure import header, row, versus
from benchmarks.peers import OptBinning
from benchmarks.protocol import cross_validate, tables


def run(data):
    header("Table", "AUC", "optbinning's", "Log loss", "optbinning's", "Fit")
    results = []

    def show(name, ours, theirs):
        row(name, *(f"{each[field]:.3f}" for field in (2, 1) for each in (ours, theirs)), versus(ours[3], theirs[3]))

    for name, X, y in [*tables(data), *tables(data, "hard")]:
        if len(set(y)) == 2:
            for model in (tb.ScorecardNB, OptBinning):  # warm up
                model().fit(X.iloc[:: len(X) // 200], y[:: len(X) // 200])
            results.append([cross_validate(model, X, y) for model in (tb.ScorecardNB, OptBinning)])
            show(name, *results[-1])
    show("Mean", *np.mean(results, axis=0))
