"""A new likelihood, plan, tally, term or input either works or is refused by name."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tallybayes as tb
from tallybayes.encoding.features import Categories
from tallybayes.encoding.numbers import Amounts, Numbers
from tallybayes.models import mixed
from tallybayes.models.likelihoods.categorical import Categorical
from tallybayes.models.likelihoods.summed import Summed
from tallybayes.models.plan import Likelihood, Plan
from tallybayes.scoring.terms import Linear, Term
from tallybayes.stored import stored
from tallybayes.tallies.sums import Sums
from tests.support.checks import explained_probabilities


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


WAITS, LABELS = {"wait": [1, 3, 10, 30]}, list("aabb")


@stored("test_exponential")
class Exponential(Summed):
    def term(self, tally, class_counts, settings):
        means = (tally.totals + 1e-9) / (tally.observed(class_counts) + 1e-9)
        return Linear(self.source(), list, -1 / means.T, constants=-np.log(means.T))


@pytest.fixture
def model_of(monkeypatch):
    """Make an unfitted model whose column has a new kind, with this likelihood."""

    def make(likelihood):
        monkeypatch.setitem(mixed.KINDS, "new", lambda columns, _: [likelihood(columns)])
        return tb.MixedNB(columns={"wait": "new"})

    return make


def test_a_summed_likelihood_unlearns_and_decays(model_of):
    model = model_of(Exponential).fit(WAITS, LABELS)
    before = model.predict_proba(WAITS)
    model.partial_fit({"wait": [50, 7]}, ["a", "c"]).unlearn({"wait": [50, 7]}, ["a", "c"])
    assert_allclose(model.predict_proba(WAITS), before)
    model.fix_plan().decay(0.5).partial_fit({"wait": [50]}, ["a"])
    weighted = model_of(Exponential).fit({"wait": [1, 3, 10, 30, 50]}, list("aabba"), [0.5] * 4 + [1])
    assert_allclose(model.predict_proba(WAITS), weighted.predict_proba(WAITS))


def test_registering_a_kind_once_reads_its_column_as_numbers(model_of, tmp_path):
    (path := tmp_path / "calls.csv").write_text("wait,y\n" + '"1,200",a\n"2,400.5",a\n"10,000",b\n"30,000",b\n' * 5)
    expected = model_of(Exponential).fit({"wait": [1200, 2400.5, 10_000, 30_000] * 5}, LABELS * 5)
    model = tb.train(path, "y", model="mixed", columns={"wait": "new"}).model
    assert_allclose(model.predict_proba({"wait": [5000]}), expected.predict_proba({"wait": [5000]}))
    path.write_text(path.read_text() + "soon,a\n" * 20)
    with pytest.raises(ValueError, match="line 22"):
        tb.train(path, "y", model="mixed", columns={"wait": "new"})


def test_a_misspelt_kind_is_refused_before_its_column_is_read(tmp_path):
    (path := tmp_path / "towns.csv").write_text("town,y\n" + "Bern,a\nOslo,b\n" * 5)
    with pytest.raises(ValueError, match="kind of column 'town' must be one of"):
        tb.train(path, "y", columns={"town": "catgorical"})


def lacking(cls, base, hook):
    """Make a subclass that has not defined this hook."""
    return type("Lacking", (cls,), {hook: getattr(base, hook)})


def use_everything(model):
    model.fit(WAITS, LABELS).fix_plan().partial_fit(WAITS, LABELS).predict(WAITS)
    model.unlearn(WAITS, LABELS).decay(0.5)


@pytest.mark.parametrize("hook", ["tally", "term", "forget"])
def test_a_likelihood_without_a_hook_is_refused(model_of, hook):
    with pytest.raises((TypeError, ValueError), match=f"Lacking.*{hook}"):
        use_everything(model_of(lacking(Exponential, Likelihood, hook)))


@pytest.mark.parametrize("hook", ["__add__", "by_class", "__sub__", "check_fits", "finish_decay"])
def test_a_tally_without_a_hook_is_refused(model_of, monkeypatch, hook):
    monkeypatch.delattr(Sums, hook)
    with pytest.raises(ValueError, match=f"Sums.*{hook}"):
        use_everything(model_of(Exponential))


@pytest.mark.parametrize("hook", ["list_likelihoods", "scorer", "forget"])
def test_a_plan_without_a_hook_is_refused(monkeypatch, hook):
    monkeypatch.setattr(mixed, "Naive", lacking(mixed.Naive, Plan, hook))
    with pytest.raises((TypeError, ValueError), match=f"Lacking.*{hook}"):
        use_everything(tb.MixedNB())


def test_a_term_without_a_hook_is_refused():
    with pytest.raises(TypeError, match=r"Lacking.*add_to"):
        lacking(Term, Term, "add_to")()


class Stranger:
    def __init__(self, *_):
        pass


class WithStrangeTally(Exponential):
    def tally(self, chunks):
        return Stranger()


class WithStrangeTerm(Exponential):
    def term(self, tally, class_counts, settings):
        return Stranger()


class WithStrangeInput(Exponential):
    def term(self, tally, class_counts, settings):
        return Linear(Stranger(), list, tally.totals.T)


@pytest.mark.parametrize(
    ("likelihood", "hook"),
    [
        (Stranger, "term_for"),
        (WithStrangeTally, "by_class"),
        (WithStrangeTerm, "add_to"),
        (WithStrangeInput, "as_counts"),
    ],
)
def test_an_object_without_its_base_class_is_refused(model_of, likelihood, hook):
    with pytest.raises(TypeError, match=f"Stranger must inherit.*`{hook}`"):
        use_everything(model_of(likelihood))


def test_tables_whose_features_are_not_declared_are_refused(model_of):
    inner = Categorical((Categories("wait"),))

    class Undeclared(Exponential):
        tally, term = staticmethod(inner.tally), staticmethod(inner.term)

    with pytest.raises(TypeError, match=r"Undeclared must inherit.*CodedLikelihood"):
        model_of(Undeclared).fit(WAITS, LABELS).decay(0.5)


def test_a_subclass_of_an_input_keeps_its_transform(model_of):
    class Squares(Amounts):
        def transform(self, block, found):
            return block._replace(values=block.values**2)

    class OnSquares(Exponential):
        def source(self):
            return Squares(self.columns)

    squares = {"wait": np.square(WAITS["wait"])}
    expected = model_of(Exponential).fit(squares, LABELS).predict_proba(squares)
    assert_allclose(model_of(OnSquares).fit(WAITS, LABELS).predict_proba(WAITS), expected)
