"""A table that comes in batches gives the model of the whole table."""

import io

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import tallybayes as tb


@pytest.fixture(scope="module")
def large():
    """More rows than a plan samples, sorted by class, with a column that is empty almost to the end."""
    rng, y = np.random.default_rng(0), np.arange(150_000) // 60_000
    late = [None] * (len(y) - 3) + ["rare"] * 3
    return pl.DataFrame(
        {"x": rng.normal(y).round(3), "c": (rng.integers(0, 3, len(y)) + y).astype(str), "late": late, "y": y}
    )


@pytest.mark.parametrize("model", [tb.MixedNB(), tb.MixedNB(numeric="binned", columns={"late": "ignore"})])
def test_a_lazy_frame_gives_the_model_of_the_whole_table(large, model):
    expected = model.fit(large, "y").predict_proba(large)
    assert_allclose(model.fit(large.lazy(), "y").predict_proba(large.lazy()), expected, atol=2e-3)
    planned = model.fit(large.lazy().drop("y"), large["y"], sample_weight=np.arange(large.height) % 3)
    whole = planned.fit_shard(large, "y", np.arange(large.height) % 3)
    assert_allclose(planned.predict_proba(large), whole.predict_proba(large), atol=1e-9)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "ndjson"])
def test_the_commands_stream(cli, large, suffix, monkeypatch):
    monkeypatch.setattr("tallybayes.io.delimited.BLOCK_BYTES", 2**18)
    getattr(large.with_columns(c="k" + pl.col("c")), f"write_{suffix}")(f"t.{suffix}")
    assert "all 150,000 labelled rows" in cli("train", f"t.{suffix}", "--target", "y", "--model", "mixed")
    assert tb.load("t.tb").columns_["late"] == "categorical"
    predicted = pl.read_csv(io.StringIO(cli("predict", "t.tb", f"t.{suffix}")))
    assert_allclose(predicted.drop("prediction"), tb.MixedNB().fit(large, "y").predict_proba(large), atol=1e-9)
    lazy = tb.read_table(f"t.{suffix}")
    assert lazy.filter(pl.col("y") == 2).select("x").collect().height == 30_000
    assert lazy.head(3).collect()["x"].to_list() == large["x"][:3].to_list()
