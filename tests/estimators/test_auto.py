"""AutoNB finds real interactions, invents few, and scores as its plain terms do."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.metrics import log_loss

import tallybayes as tb
from tallybayes.encoding.features import Categories
from tallybayes.kernels.layout import as_scopes
from tallybayes.models.auto.candidates import ROOT, CandidateScores, Extension
from tallybayes.models.auto.holdout import Holdout
from tallybayes.models.auto.newton_kernels import backward_elimination
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.counts import Counts
from tallybayes.tallies.sparse_counts import SparseCounts
from tests.support.datasets import slanted


def plain_evidence(X, y, weights, query, scope, shrinkage, prior):
    """log P(class | scope) - log P(class | scope without its last column), shrinking each to the one before."""
    shares, matches = [prior], np.ones(len(X), bool)
    for column in scope:
        matches &= X[:, column] == query[column]
        counts = np.bincount(y[matches], weights[matches], len(prior))
        shares.append((counts + shrinkage * shares[-1]) / (counts.sum() + shrinkage))
    return np.log(shares[-1] / shares[-2])


def parity(n_rows, seed=0, n_columns=8):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (n_rows, n_columns))
    return X, np.where(rng.random(n_rows) < 0.1, X[:, 2], (X[:, 0] + X[:, 1] * (X[:, 2] > 0)) % 3)


def test_probabilities_are_the_weighted_sum_of_plain_terms():
    (X, y), queries = parity(900), parity(20, 1)[0]
    model = tb.AutoNB().fit(X, y).partial_fit(X[:99], y[:99])
    X, y = np.r_[X, X[:99]], np.r_[y, y[:99]]
    counts, plan = np.bincount(y), model._model.plan
    prior = (counts + 0.5) / (counts + 0.5).sum()
    scores = np.log(counts) + plan.offsets.values
    for (columns, weight), shrinkage in zip(model.terms_, plan.likelihoods[0].shrinkages, strict=True):
        scores = scores + weight * np.array(
            [plain_evidence(X, y, np.ones(len(y)), q, columns, shrinkage, prior) for q in queries]
        )
    assert_allclose(model.predict_proba(queries), softmax(scores, axis=1), atol=1e-12)


def test_leave_one_out_scores_equal_refits():
    X, y = parity(80)
    sample = Labelled.of(X, y, None, None)
    chains = CandidateScores([Categories(column) for column in range(3)], sample, Holdout.of(sample), 2, 0)
    term, prior = ROOT, chains.prior
    for column in range(3):
        (term,) = chains.add_chains([Extension(term, column, 5.0)])
    scores = chains.passes.weighted_sum(np.array([term]), np.ones(1))[:, :3]
    refits = [plain_evidence(X, y, 1.0 * (np.arange(80) != r), X[r], range(3), 5, prior) for r in range(80)]
    assert_allclose(softmax(scores, axis=1), softmax(refits, axis=1), atol=1e-6)


def test_it_finds_a_three_way_interaction_the_same_way_on_any_threads():
    (X, y), test = parity(20_000), parity(2000, 1)
    model = tb.AutoNB(n_jobs=1).fit(X, y)
    assert model.score(*test) > 0.92
    assert {0, 1, 2} in [set(term.columns) for term in model.terms_]
    assert_array_equal(tb.AutoNB(n_jobs=3).fit(X, y).predict_proba(test[0]), model.predict_proba(test[0]))


def test_repeated_evidence_counts_once():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 4000)
    X = np.tile((y ^ (rng.random(4000) < 0.2))[:, None], 6)
    model = tb.AutoNB(max_order=1).fit(X, y)
    assert_allclose(model.predict_proba([[1] * 6]), [[0.2, 0.8]], atol=0.02)
    assert sum(term.weight for term in model.terms_) == pytest.approx(1, abs=0.05)
    assert {len(term.columns) for term in model.terms_} == {1}


@pytest.mark.parametrize(("n_rows", "n_columns"), [(300, 10), (1500, 30), (400, 300)])
def test_nothing_is_learned_from_random_labels(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.lognormal(size=(2 * n_rows, n_columns))).rename(columns=str)
    X["shop"], y = rng.integers(0, 150, len(X)).astype(str), rng.random(len(X)) < 0.3
    model = tb.AutoNB().fit(X[:n_rows], y[:n_rows])
    prior = np.full(n_rows, y[:n_rows].mean())
    assert log_loss(y[n_rows:], model.predict_proba(X[n_rows:])) < log_loss(y[n_rows:], prior) + 0.02


def test_many_weak_columns_add_up():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 2000)
    X = rng.random((2000, 1000)) < 0.3 + 0.04 * y[:, None]
    ours, naive = (
        log_loss(y[1500:], cls().fit(X[:1500], y[:1500]).predict_proba(X[1500:])) for cls in (tb.AutoNB, tb.MixedNB)
    )
    assert ours < naive + 0.02


def test_it_learns_from_missing_cells_but_not_from_unseen_values():
    y = np.arange(400) % 2
    X = {"x": np.where(y, np.nan, np.sin(np.arange(400))), "tag": np.where(y, None, "a")}
    for name in X:
        model = tb.AutoNB().fit({name: X[name]}, y)
        assert model.predict_proba({name: None})[0, 1] > 0.95
    assert_allclose(model.predict_proba({"tag": "new"}), [[0.5, 0.5]], atol=0.05)


def test_later_categories_and_classes_count():
    model = tb.AutoNB().fit({"colour": ["red", "blue"] * 50}, ["stop", "go"] * 50).fix_plan()
    terms = model.terms_
    assert model.partial_fit({"colour": ["amber"] * 30}, ["wait"] * 30).terms_ == terms
    assert model.predict({"colour": ["amber", "red", "blue"]}).tolist() == ["wait", "stop", "go"]


def test_a_handful_of_rows():
    model = tb.AutoNB().fit({"kg": [3.1, 4.2, 20.5, 25.0], "says": ["mew", "mew", "woof", "woof"]}, list("ccdd"))
    assert model.predict([{"kg": 5, "says": None}, {"kg": None, "says": "woof"}]).tolist() == ["c", "d"]


def test_text_and_columns_form_one_model():
    rng = np.random.default_rng(0)
    is_angry, amount = rng.random(1200) < 0.5, rng.lognormal(size=1200)
    subjects = [f"order {n} is {'very late' if angry else 'just fine'}" for n, angry in enumerate(is_angry)]
    X, y = pd.DataFrame({"subject": subjects, "amount": amount}), is_angry & (amount > 1)
    assert tb.AutoNB().fit(X[:900], y[:900]).score(X[900:], y[900:]) > 0.95


def test_few_interactions_are_invented_where_there_are_none():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 5, 6000)
    X = rng.normal(size=(6000, 20)) + 0.35 * rng.normal(size=(5, 20))[y]
    ours, singles = (
        log_loss(y[2000:], tb.AutoNB(max_order=order).fit(X[:2000], y[:2000]).predict_proba(X[2000:]))
        for order in (None, 1)
    )
    assert ours < singles + 0.005


def test_projections_follow_a_slanted_boundary():
    (X, y), (new_X, new_y) = slanted(600), slanted(2000, 1)
    model, by_columns = tb.AutoNB().fit(X, y), tb.AutoNB(max_order=3).fit(X, y)
    assert model.score(new_X, new_y) > 0.96 > by_columns.score(new_X, new_y) + 0.1
    assert "0.8" in model.importances(by="term")["term"][0].partition(" width")[0]
    assert_allclose(model.predict_proba(dict.fromkeys(X)), [[0.5, 0.5]], atol=0.1)
    assert_allclose(model.predict_proba({"length": 2, "depth": 2, "width": None}), [[0.5, 0.5]], atol=0.2)
    rescaled = tb.AutoNB().fit(X.assign(width=X["width"] * 25.4 + 7), y)
    assert_allclose(rescaled.predict_proba(new_X.assign(width=new_X["width"] * 25.4 + 7)), model.predict_proba(new_X))


def test_a_pair_of_columns_with_many_levels_interacts():
    rng = np.random.default_rng(0)
    users, resources = rng.integers(0, 500, (2, 1500))
    rows, is_allowed = rng.integers(0, 1500, 12_000), rng.random(1500) < 0.5
    X = pd.DataFrame(
        {"user": users[rows].astype(str), "resource": resources[rows].astype(str), "at": rng.random(12_000)}
    )
    model = tb.AutoNB().fit(X[:9000], is_allowed[rows[:9000]])
    assert model.score(X[9000:], is_allowed[rows[9000:]]) > 0.98
    assert len(model._model.tallies.parts[0].cells) < 20_000  # of 250,000 pairs


@given(seed=st.integers(0, 10_000))
def test_sparse_counts_add_as_dense_ones_do(seed):
    rng, scopes = np.random.default_rng(seed), as_scopes([[0], [1, 0], [2, 0, 1]])
    sparse, dense = [], []
    for n_rows in (300, 40):
        levels = [sorted(rng.choice(60, size, replace=False).tolist()) for size in (3, 20, 40)]
        codes = np.array([rng.integers(0, len(each) + 1, n_rows) for each in levels], np.int32)
        rows = codes, rng.integers(0, 3, n_rows, np.int32), rng.random(n_rows)
        sparse.append(SparseCounts.of(*rows, levels, scopes, 3))
        dense.append(Counts.of([rows], levels, scopes, 3))
    held, every = sparse[0] + sparse[1], dense[0] + dense[1]
    assert_array_equal(held.keys, np.flatnonzero(every.cells.any(axis=1)))
    assert_allclose(held.cells, every.cells[held.keys])


def test_scores_of_held_out_groups_equal_refits():
    X, y = parity(90)
    sample, groups = Labelled.of(X, y, None, None), np.arange(90) // 3
    holdout = Holdout.of(sample, groups)
    chains, term = CandidateScores([Categories(0), Categories(1)], sample, holdout, 1, 0), ROOT
    for column in range(2):
        (term,) = chains.add_chains([Extension(term, column, 5.0)])
    scores = chains.passes.weighted_sum(np.array([term]), np.ones(1))[holdout.judged > 0, :3]
    priors = holdout.class_shares(holdout.counted, chains.prior)
    refits = [
        plain_evidence(X, y, 1.0 * (holdout.folds != holdout.folds[r]), X[r], range(2), 5, priors[holdout.folds[r]])
        for r in holdout.rows[holdout.judged > 0]
    ]
    assert_allclose(softmax(scores, axis=1), softmax(refits, axis=1), atol=1e-5)


def test_backward_elimination_equals_refitting_without_the_weakest():
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(6, 40))
    hessian, point = factor @ factor.T, np.array([1, 0.01, 2, 0.02, 1.5, 0.001])
    kept, found = [0, 2, 4, 5], point.copy()
    backward_elimination(hessian.copy(), found, np.full(5, 0.5), np.zeros(5))
    assert_array_equal(np.flatnonzero(found), kept)
    assert_allclose(found[kept], np.linalg.solve(hessian[np.ix_(kept, kept)], (hessian @ point)[kept]))


@pytest.mark.parametrize("n_rows", [1000, 4000])
def test_on_independent_columns_it_is_as_good_as_naive_bayes(n_rows):
    rng = np.random.default_rng(1)
    y = rng.integers(0, 3, n_rows + 5000)
    X = rng.normal(size=(len(y), 12)) * rng.uniform(0.7, 1.3, (3, 12))[y] + 0.4 * rng.normal(size=(3, 12))[y]
    ours, naive = (
        log_loss(y[n_rows:], cls().fit(X[:n_rows], y[:n_rows]).predict_proba(X[n_rows:]))
        for cls in (tb.AutoNB, tb.MixedNB)
    )
    assert ours < naive + 0.02
