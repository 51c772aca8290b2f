"""Whole processes on files: start-up, streaming, and Dask."""

import compileall
import pickle
import sys
import tempfile
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import polars as pl
from distributed import Client, LocalCluster

import tallybayes as tb
from benchmarks.measure import header, once, process, row
from benchmarks.mixed import made_up_table
from benchmarks.naive_pipeline import NaivePipeline

COMMAND = Path(sys.executable).with_name("tallybayes")
PENGUINS = Path(__file__).parent.parent / "examples/penguins.csv"
PEER_TRAINS = """
import pickle, sys, pandas
from benchmarks.naive_pipeline import NaivePipeline
X = pandas.read_csv(sys.argv[1])
y = X.pop("y")
pickle.dump(NaivePipeline().fit(X, y), open(sys.argv[2], "wb"))
"""
PARSES = "import polars, sys; getattr(polars, f'read_{sys.argv[1]}')(sys.argv[2])"
FITS_A_QUERY = """
import polars, sys, tallybayes
tallybayes.MixedNB().fit(getattr(polars, f"scan_{sys.argv[1]}")(sys.argv[2]), "y")
"""
PEER_PREDICTS = """
import pickle, sys, pandas
model = pickle.load(open(sys.argv[1], "rb"))
pandas.DataFrame(model.predict_proba(pandas.read_csv(sys.argv[2]))).to_csv(sys.stdout)
"""


def best(*command):
    return min(process(*command).seconds for _ in range(3))


def start_up(folder):
    compileall.compile_dir(Path(tb.__file__).parent, quiet=1)
    model, peer, birds = folder / "m.tb", folder / "peer.pickle", pd.read_csv(PENGUINS)
    peer.write_bytes(pickle.dumps(NaivePipeline().fit(birds.drop(columns="species"), birds["species"])))
    train = COMMAND, "train", PENGUINS, "--target", "species", "-o", model
    header("Start-up", "Ours, s", "Peer, s")
    row(
        "`--help`; the peer imports scikit-learn",
        f"{best(COMMAND, '--help'):.2f}",
        f"{best(sys.executable, '-c', 'import sklearn'):.2f}",
    )
    row("`train` on penguins", f"{best(*train):.2f}", "")
    row("The same, first run ever", f"{process(*train, NUMBA_CACHE_DIR=str(folder / 'empty')).seconds:.2f}", "")
    ours, theirs = best(COMMAND, "predict", model, PENGUINS), best(sys.executable, "-c", PEER_PREDICTS, peer, PENGUINS)
    row("`predict` on penguins", f"{ours:.2f}", f"{theirs:.2f}")


def million_rows():
    X, y = made_up_table(1_000_000, strings=6, numbers=8)
    return pl.from_pandas(X.round(4).assign(y=y.to_numpy()))


def streaming(folder):
    table, model = million_rows(), folder / "m.tb"
    header(
        "File",
        "train mixed",
        "predict",
        "evaluate",
        "fit on a LazyFrame",
        "polars parses it",
        "pandas and scikit-learn, train",
    )
    for millions, suffix in [(1, "csv"), (10, "csv"), (1, "parquet"), (10, "parquet")]:
        path = folder / f"table.{suffix}"
        getattr(pl.concat([table.lazy()] * millions), f"sink_{suffix}")(path)
        train = COMMAND, "train", path, "--target", "y", "--model", "mixed", "-o", model
        if millions == 1:
            process(*train)  # warm up
        runs = [process(*train), process(COMMAND, "predict", model, path), process(COMMAND, "evaluate", model, path)]
        runs.append(process(sys.executable, "-c", FITS_A_QUERY, suffix, path))
        runs.append(min(process(sys.executable, "-c", PARSES, suffix, path) for _ in range(3)))
        runs += [process(sys.executable, "-c", PEER_TRAINS, path, folder / "peer")] if suffix == "csv" else []
        cells = [f"{run.seconds:.1f} s, {run.megabytes:,.0f} MB" for run in runs]
        row(f"{millions}M rows, {path.stat().st_size / 1e6:,.0f} MB of {suffix}", *cells, *[""] * (6 - len(cells)))


def on_dask(folder):
    table = million_rows()
    for number in range(16):
        table.write_parquet(folder / f"part-{number}.parquet")
    header("Dask, 16 partitions of 1M rows", "One worker, s", "Two workers, s", "Bytes back from a partition")
    times = {tb.MixedNB: [], tb.AODE: []}
    for n_workers in (1, 2):
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=n_workers, **options) as cluster, Client(cluster):
            frame = dd.from_map(read_part, sorted(folder.glob("part-*")))
            for cls, own in times.items():
                cls().fit(frame.partitions[:2], "y")
                own.append(once(lambda cls=cls, frame=frame: cls().fit(frame, "y")))
    for cls, own in times.items():
        fitted = cls().fit(table, "y")._model
        row(
            cls.__name__,
            *(f"{seconds:.1f}" for seconds in own),
            f"{len(pickle.dumps((fitted.schema, fitted.tallies))):,}",
        )


def read_part(path):
    return pd.read_parquet(path, use_threads=False)


def run(data):
    for part in (start_up, streaming, on_dask):
        with tempfile.TemporaryDirectory() as folder:
            part(Path(folder))
        print()
