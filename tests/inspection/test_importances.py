"""Importances follow the signal, and not a word's frequency or a column's unit."""

import numpy as np
import pytest

import tallybayes as tb


def test_the_top_word_is_the_telling_one_not_the_commonest():
    model = tb.TextNB("multinomial").fit(
        ["the the the prize", "the the the lunch", "the the the"] * 20, list("shh") * 20
    )
    assert model.importances()["term", "value", "class"].row(0) == ("text", "prize", "s")
    assert set(model.explain(["The PRIZE unknown"])["value"]) == {None, "the", "prize"}


@pytest.mark.parametrize("model", [tb.MixedNB(), tb.GaussianNB(), tb.AutoNB(), tb.AODE()])
def test_importances_follow_the_signal_whatever_the_unit(model):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 2000)
    columns = {"noise": rng.normal(0, 1e6, 2000), "weak": rng.normal(y) * 1e3, "strong": rng.normal(2 * y) / 1e3}
    assert model.fit(columns, y).importances()["term"][:2].to_list() == ["strong", "weak"]
