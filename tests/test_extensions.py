"""A new kind of term or input is explained rightly, and exported rightly or not at all."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_contract import explained_probabilities

import tallybayes as tb
from tallybayes.encoding.numbers import Numbers
from tallybayes.models import mixed
from tallybayes.models.likelihoods.summed import Summed
from tallybayes.scoring.terms import Linear
from tallybayes.stored import stored


class Cubes(Numbers):
    def transform(self, block, found):
        return block._replace(values=block.values**3)


class Doubled(Linear):
    def add_to(self, scores, rows):
        for _ in range(2):
            super().add_to(scores, rows)


@stored
class OnCubes(Summed):
    def source(self):
        return Cubes(self.columns)

    def term(self, tally, class_counts, settings):
        return Linear(self.source(), list, np.tanh(tally.totals.T))


@stored
class Twice(Summed):
    def source(self):
        return Numbers(self.columns)

    def term(self, tally, class_counts, settings):
        return Doubled(self.source(), list, np.tanh(tally.totals.T))


@pytest.mark.parametrize(("likelihood", "part"), [(OnCubes, "Cubes"), (Twice, "Doubled")])
def test_no_match_on_terms_passes_over_a_new_kind(likelihood, part, monkeypatch):
    monkeypatch.setitem(mixed.KINDS, "new", lambda columns, _: [likelihood(columns)])
    X = {"x": [-1.5, -0.5, 0.7, 1.2]}
    model = tb.MixedNB(columns={"x": "new"}).fit(X, list("aabb"))
    assert_allclose(explained_probabilities(model, X), model.predict_proba(X))
    for export in (tb.to_onnx, lambda model: tb.to_sql(model, "t", "sqlite")):
        with pytest.raises(ValueError, match=f"no formula for its {part}"):
            export(model)
    if likelihood is Twice:
        with pytest.raises(ValueError, match="term of type Doubled"):
            model.importances()
