"""The dependence models: accuracy, speed beside Weka and LightGBM, and memory."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import tallybayes as tb
from benchmarks.measure import header, milliseconds, process, race, row, versus
from benchmarks.mixed import made_up_table
from benchmarks.peers import LightGBM
from benchmarks.protocol import cross_validate, tables

WEKA = Path("/usr/share/java/weka.jar")
WEKA_MODELS = {
    "AODE": "weka.classifiers.bayes.AODE",
    "TAN": "weka.classifiers.bayes.BayesNet -D -Q weka.classifiers.bayes.net.search.local.TAN -- -S ENTROPY",
}
NAMES = ["SPODE", "AODE", "TAN", "KDB", "GroupedNB", "CorrelatedNB", "BoostedNB"]
LARGE = ["adult", "connect-4", "letter"]
MEMORY = """
import sys, numpy as np, tallybayes as tb
rng = np.random.default_rng(0)
X = rng.integers(0, 10, (100_000, 200))
y = (X[:, 0] + X[:, 1] + rng.integers(0, 2, len(X))) % 3
X[:, 2] = rng.integers(0, 50_000, len(X))
getattr(tb, sys.argv[1])(columns={2: "categorical"}).fit(X, y).predict_proba(X)
"""


def accuracy(data):
    models = {"MixedNB": tb.MixedNB, "MixedNB, binned": partial(tb.MixedNB, numeric="binned")}
    models |= {name: getattr(tb, name) for name in NAMES} | {"LightGBM": LightGBM}
    every = list(tables(data))
    header("Model", "Mean error", "Mean log loss", *(f"Fit {name}, s" for name in LARGE))
    for title, model in models.items():
        for name, X, y in every:  # warm up
            if name in LARGE:
                cross_validate(model, X, y)
        results = {name: cross_validate(model, X, y) for name, X, y in every}
        error, loss = np.mean([result[:2] for result in results.values()], axis=0)
        row(title, f"{error:.1%}", f"{loss:.3f}", *(f"{results[name].fit:.2f}" for name in LARGE))


def beside_weka():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 100_000)
    X = (rng.integers(0, 4, (len(y), 20)) + y[:, None]) % 5
    strings = pd.DataFrame(np.array(list("abcde"), object)[X]).add_prefix("x")
    forms = {"array": X, "categories": strings.astype("category"), "strings": strings}
    forms["polars strings"] = pl.from_pandas(strings)
    header("100k x 20, 5 levels, 3 classes", "fit", "predict_proba")
    with tempfile.NamedTemporaryFile("w", suffix=".arff") as file:
        columns = [f"@attribute x{j} {{0,1,2,3,4}}" for j in range(20)]
        head = "\n".join(["@relation r", *columns, "@attribute y {0,1,2}", "@data"])
        np.savetxt(file.name, np.c_[X, y], "%d", ",", header=head, comments="")
        for name, options in WEKA_MODELS.items():
            command = ["java", "-cp", WEKA, Path(__file__).with_name("WekaTimes.java"), file.name, *options.split()]
            theirs = subprocess.run(command, capture_output=True, check=True).stdout.split()
            for form, table in forms.items():
                model = getattr(tb, name)().fit(table, y)
                ours = race(partial(getattr(tb, name)().fit, table, y), partial(model.predict_proba, table))
                row(f"{name}, {form}", *map(versus, ours, map(float, theirs), strict=True))


def small_fits():
    X, y = made_up_table(1000, 10, 10, 3, missing=0.3)
    header("1,000 x 20", *NAMES)
    row("fit, ms", *map(milliseconds, race(*(partial(getattr(tb, name)().fit, X, y) for name in NAMES))))


def memory():
    header("100k x 200, one column of 50,000 levels", "Peak memory of the process, MB")
    for name in NAMES[:-1]:
        row(name, f"{process(sys.executable, '-c', MEMORY, name).megabytes:,.0f}")


def run(data):
    accuracy(data)
    print()
    if WEKA.exists():
        beside_weka()
    else:
        print("Skipped the comparison with Weka: install Debian's weka package.")
    print()
    small_fits()
    print()
    memory()
