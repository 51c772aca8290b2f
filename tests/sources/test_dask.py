"""Fits on a real cluster of two worker processes equal local ones."""

import os
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import tallybayes as tb
from tallybayes.sources.file_glob import Files
from tallybayes.sources.source import Purpose
from tests.support.cases import CASES

pytestmark = pytest.mark.xdist_group("dask")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def sorted_table(case):
    X, y = case.data(rows=300)
    return X.assign(label=y).sort_values("label", kind="stable", ignore_index=True)


def partitioned(table):
    """Some partitions are empty, and most lack a class."""
    return dd.from_map(
        lambda rows: table[rows], [slice(0), slice(90), slice(90, 90), slice(90, 250), slice(250, None)], meta=table[:0]
    )


@pytest.mark.parametrize("case", [case for case in CASES if case.estimator != "BoostedNB"], ids=str)
def test_a_fit_on_the_cluster_equals_a_local_one(client, case):
    table = sorted_table(case)
    frame, local = partitioned(table), case.model().fit(table, "label")
    model = case.model().fit(frame, "label")
    assert_allclose(model.predict_proba(frame).compute(), local.predict_proba(table), atol=1e-9)
    assert model.predict(frame).compute().tolist() == model.predict(table).tolist()


def test_arrays_and_weights(client):
    rng = np.random.default_rng(0)
    X, y, weights = rng.poisson(2, (900, 6)), np.arange(900) // 300, (np.arange(900) > 199) * rng.random(900)
    array, local = da.from_array(X, (200, 4)), tb.MultinomialNB().fit(X, y, weights)
    model = tb.MultinomialNB().fit(array, da.from_array(y, 450), weights)
    assert model.predict_proba(array).shape == (900, 3)
    assert_allclose(model.predict_proba(array).compute(), local.predict_proba(X))
    assert_allclose(model.predict(array).compute(), local.predict(X))


def test_a_series_of_documents(client):
    table = sorted_table(next(case for case in CASES if case.estimator == "TextNB"))
    frame = partitioned(table)
    model = tb.TextNB().fit(frame["text"], frame["label"])
    assert_allclose(model.predict_proba(frame["text"]).compute(), tb.TextNB().fit(table, "label").predict_proba(table))


def test_a_boosted_model_refuses(client):
    with pytest.raises(ValueError, match="cannot fit on Dask"):
        tb.BoostedNB().fit(partitioned(sorted_table(CASES[0])), "label")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_train_on_a_glob(client, cli, suffix):
    table = sorted_table(next(case for case in CASES if str(case) == "MixedNB"))
    for number, part in enumerate([table[:0], table[:100], table[100:]]):
        getattr(part, f"to_{suffix}")(f"part-{number}.{suffix}", index=False)
    out = cli(
        "train", f"part-*.{suffix}", "--target", "label", "--model", "tan", "--scheduler", client.scheduler.address
    )
    assert "3 files on the cluster: 300 rows" in out
    assert_allclose(tb.load("model.tb").predict_proba(table), tb.TAN().fit(table, "label").predict_proba(table))


def test_a_worker_killed_midway(client, tmp_path):
    table, grave = sorted_table(CASES[0]), tmp_path / "killed"

    def read(start):
        if start == 200 and not grave.exists():
            Path(grave).touch()
            os._exit(1)
        return table[start : start + 50]

    planned = tb.GaussianNB().fit(table[:9], "label")  # so that the first pass over the rows is the tally
    model = planned.fit_shard(dd.from_map(read, range(0, 300, 50), meta=table[:0]), "label")
    assert grave.exists()
    assert_allclose(model.predict_proba(table), tb.GaussianNB().fit(table, "label").predict_proba(table), atol=1e-9)


def two_classes(n_rows=4000):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, n_rows)
    return pd.DataFrame({"key": rng.integers(0, 200, n_rows), "x": 4.0 * y, "y": y, "w": 1.0 + y})


@pytest.mark.parametrize(
    "rearrange",
    [
        lambda frame: frame.shuffle("key"),
        lambda frame: frame.set_index("key"),
        lambda frame: frame.merge(dd.from_pandas(pd.DataFrame({"key": range(200), "z": 1}), 5), on="key").query(
            "z > 0"
        ),
    ],
    ids=["shuffle", "set_index", "merge"],
)
@pytest.mark.parametrize("method", ["p2p", "disk"])
def test_rows_keep_their_labels_and_weights_after_a_shuffle(client, rearrange, method):
    table = two_classes()
    with dask.config.set({"dataframe.shuffle.method": method} | ({"scheduler": "threads"} if method == "disk" else {})):
        frame = rearrange(dd.from_pandas(table, 6))
        model = tb.GaussianNB().fit(frame[["x"]], frame["y"], frame["w"])
        assert model.theta_.tolist() == [[0], [4]]
        assert model.class_count_.tolist() == table.groupby("y")["w"].sum().tolist()


@pytest.mark.parametrize("scheduler", ["sync", "threads", None])
def test_arrays_that_were_shuffled_apart_are_paired_rightly_or_refused(client, scheduler):
    with dask.config.set({"scheduler": scheduler, "dataframe.shuffle.method": "disk"} if scheduler else {}):
        frame = dd.from_pandas(two_classes(), 6).merge(dd.from_pandas(pd.DataFrame({"key": range(200)}), 5))
        try:
            outcome = tb.GaussianNB().fit(frame[["x"]].values, frame["y"].values).theta_.tolist()
        except ValueError as error:
            outcome = str(error)
    assert outcome == [[0], [4]] or "shuffled apart" in outcome


def test_columns_of_many_parquet_files(client, tmp_path):
    dd.from_pandas(two_classes().assign(**{f"z{j}": 0.5 for j in range(9)}), 12).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    assert tb.GaussianNB().fit(frame.drop(columns="y"), frame["y"]).theta_[:, 1].tolist() == [0, 4]


def test_decisions_are_lazy_too(client):
    table = two_classes(60)[["x", "y"]]
    model, frame = tb.GaussianNB().fit(table, "y"), dd.from_pandas(table, 3)
    costs = {0: {"go": 0, "stop": 1}, 1: {"go": 5, "stop": 0}}
    assert model.decide(frame, costs).compute().tolist() == model.decide(table, costs).tolist()
    assert_allclose(model.expected_cost(frame, costs).compute(), model.expected_cost(table, costs))


def test_files_of_unequal_size_are_sampled_by_their_rows(client, cli):
    rng = np.random.default_rng(0)
    for label, n_rows in [("no", 140_000), ("yes", 8_000)]:
        table = pd.DataFrame({"x": rng.normal(label == "yes", 1, n_rows), "label": label})
        table.to_parquet(f"{label}.parquet")
    sample = Files("*.parquet", Purpose(client=client)).sample()
    assert (sample["label"] == "yes").mean() == pytest.approx(8 / 148, abs=0.002)
    assert sample.height == pytest.approx(2**16, rel=0.01)
