"""`update` and `merge` equal one fit, or leave the model whole."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tallybayes as tb
from tests.support.cases import CASES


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
