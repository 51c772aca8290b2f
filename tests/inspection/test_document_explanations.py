"""A document gets the same explanation alone as among many."""

import pytest
from numpy.testing import assert_allclose

import tallybayes as tb
from tests.support.datasets import LABELS, TEXTS


@pytest.mark.parametrize("options", [{"char_ngrams": (1, 4)}, {"model": "bernoulli"}, {"model": "multinomial"}])
@pytest.mark.parametrize("by", ["term", "column"])
def test_many_documents_are_explained_as_few_are(options, by):
    model = tb.TextNB(**options).fit(TEXTS * 5, LABELS * 5)
    few = [TEXTS[0] * 40, None, TEXTS[1] * 40]
    order = ["row", "term", "value", "class"]
    alone, among = (model.explain(texts, by=by).sort(order) for texts in (few, [TEXTS[2] * 50] * 1000 + few))
    assert among["row"].n_unique() == 1003
    assert among.tail(len(alone)).drop("row", "score").equals(alone.drop("row", "score"))
    assert_allclose(among["score"].tail(len(alone)), alone["score"], atol=1e-9)
