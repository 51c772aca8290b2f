"""Tables that come in batches, and models that grow."""

import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import tallybayes as tb
from tests.support.cases import CASES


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


@pytest.mark.parametrize("model", ["auto", "aode"])
def test_update_and_merge_equal_one_fit_under_the_plan(cli, model):
    X, y = next(case for case in CASES if str(case) == "MixedNB-text").data(rows=300)
    table = X.assign(y=np.where(X.index > 290, "auk", y))
    for name, part in {"a": table[:150], "b": table[150:], "all": table}.items():
        part.to_csv(f"{name}.csv", index=False)
    cli("train", "a.csv", "--target", "y", "--model", model)
    cli("train", "b.csv", "--plan-from", "a.tb")
    cli("train", "all.csv", "--plan-from", "a.tb")
    cli("merge", "b.tb", "a.tb", "-o", "merged.tb")
    assert "New classes: auk" in cli("update", "a.tb", "b.csv")
    for name in ("a.tb", "merged.tb"):
        assert_allclose(tb.load(name).predict_proba(X), tb.load("all.tb").predict_proba(X), atol=1e-9)
    cli("train", "b.csv", "--target", "y", "--model", model, "-o", "own.tb")
    assert "--plan-from" in cli("merge", "a.tb", "own.tb", "-o", "x.tb", fails=True)


def test_a_refused_update_leaves_the_model_whole(cli, penguins):
    cli("train", penguins, "--target", "species", "--model", "mixed")
    before = Path("penguins.tb").read_bytes()
    Path("bad.csv").write_text(penguins.read_text().replace("3750", "heavy"))
    assert "'heavy'" in cli("update", "penguins.tb", "bad.csv", fails=True)
    assert Path("penguins.tb").read_bytes() == before
    cli("train", penguins, "--target", "species", "--model", "boosted", "-o", "b.tb")
    assert "all its rows at once" in cli("update", "b.tb", penguins, fails=True)
