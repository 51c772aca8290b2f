"""The dependence models equal a plain reference and Weka's outputs."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tallybayes as tb
from tallybayes.encoding.features import Categories
from tallybayes.models.dependence import correlated, groups, network, superparent
from tallybayes.models.dependence.leave_one_out import LeaveOneOutScorer
from tallybayes.models.frequencies import Smoothing
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Reading
from tests.support.plain import Plain

SIX = ["SPODE", "AODE", "TAN", "KDB", "GroupedNB", "CorrelatedNB"]
smoothings = pytest.mark.parametrize("alpha", [None, 0.7])


def sample(seed, n_rows):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 3, n_rows)
    a, noise = rng.integers(0, 3, n_rows), rng.random((3, n_rows)) < 0.2
    columns = (
        np.array([a, (a + y + noise[0]) % 3, (y + noise[1]) % 2, (a * y + noise[2]) % 4]).astype(str).astype(object)
    )
    columns[rng.random(columns.shape) < 0.15] = None
    return [dict(zip("abcd", row, strict=True)) for row in columns.T], y


ROWS, Y = sample(0, 60)
QUERIES = [*sample(1, 25)[0], dict.fromkeys("abcd"), {"a": "new", "b": "1", "c": "0", "d": "new"}]


def assert_plain(model, structure, name, *arguments):
    plain = Plain(ROWS, Y, model.alpha, structure.shrinkage)
    assert_allclose(model.predict_proba(QUERIES), plain.probabilities(name, QUERIES, *arguments), atol=1e-12)


@smoothings
def test_probabilities_equal_the_plain_reference(alpha):
    def fit(cls, **parameters):
        return cls(alpha=alpha, **parameters).fit(ROWS, Y)

    assert_plain(fit(tb.SPODE, parent="d"), superparent.SuperParent, "spode", "d")
    for min_count, weighted in [(1, False), (18, False), (1, True)]:
        assert_plain(
            fit(tb.AODE, min_count=min_count, weighted=weighted),
            superparent.AveragedSuperParents,
            "aode",
            min_count,
            weighted,
        )
    tree = {"a": [], "b": ["a"], "c": [], "d": ["b"]}
    assert_plain(fit(tb.TAN, parents={"b": "a", "d": "b"}), network.Network, "network", tree)
    kdb = fit(tb.KDB, k=3)
    assert_plain(kdb, network.Network, "network", kdb.parents_)
    for given in ([["a", "b", "d"], ["c"]], [["b", "c"]]):
        assert_plain(fit(tb.GroupedNB, groups=given), groups.Groups, "grouped", given)
    for beta in (0, 0.25):
        assert_plain(fit(tb.CorrelatedNB, beta=beta), correlated.Correlated, "correlated", beta)


def scorer_with(alpha):
    data = Labelled.of(ROWS, Y, None, None)
    data = data.with_view(lambda table: table.read_as(Reading(dict.fromkeys("abcd", "string"))))
    return LeaveOneOutScorer([Categories(name) for name in "abcd"], data, alpha)


def rms_loss(truths):
    return np.sqrt(np.mean((1 - truths) ** 2))


@smoothings
@pytest.mark.parametrize("few_scores", [0, 10**6])
def test_leaving_out_by_subtraction_equals_refits(alpha, few_scores, monkeypatch):
    monkeypatch.setattr("tallybayes.models.dependence.leave_one_out._FEW_SCORES", few_scores)

    def refits(structure, *arguments):
        return Plain(ROWS, Y, alpha, structure.shrinkage).left_out(*arguments)

    losses = [-np.log(refits(superparent.SuperParent, "spode", name)).mean() for name in "abcd"]
    assert_allclose(superparent.parent_losses(scorer_with(alpha)), losses)
    assert tb.SPODE(alpha=alpha).fit(ROWS, Y).parent_ == "abcd"[np.argmin(losses)]

    assert correlated.beta_losses(scorer_with(alpha))[correlated.BETAS.index(0.2)] == pytest.approx(
        rms_loss(refits(correlated.Correlated, "correlated", 0.2))
    )
    assert network.prefix_losses(scorer_with(alpha), [(2,), (1, 2), (0, 1, 2)])[-1, -1] == pytest.approx(
        rms_loss(refits(network.Network, "network", {"c": [], "b": ["c"], "a": ["b", "c"]}))
    )
    scorer = scorer_with(alpha)
    smoothing = Smoothing(alpha, groups.Groups.shrinkage)
    scores = scorer.prior_scores(smoothing)
    for group in [(0, 1, 3), (2,)]:
        scores += scorer.table_scores(group, lambda *arguments: [groups.log_joint_table(*arguments)], smoothing)[0]()
    assert_allclose(scorer.true_class_probabilities(scores), refits(groups.Groups, "grouped", [["a", "b", "d"], ["c"]]))


def test_structures_follow_the_information():
    plain = Plain(ROWS, Y, 1, 0)
    order = sorted("abcd", key=plain.information, reverse=True)
    expected = {
        child: sorted(order[:rank], key=lambda parent: -plain.information(child, parent))[:2]
        for rank, child in enumerate(order)
    }
    assert tb.KDB(k=2).fit(ROWS, Y).parents_ == expected

    def total(edges):
        return sum(itertools.starmap(plain.information, edges))

    trees = [
        edges for edges in itertools.combinations(itertools.combinations("abcd", 2), 3) if len({*sum(edges, ())}) == 4
    ]
    parents = tb.TAN().fit(ROWS, Y).parents_
    assert total(parents.items()) == pytest.approx(max(map(total, trees)))
    assert order[0] not in parents


def xor(numeric, n_rows=3000):
    X = np.random.default_rng(0).normal(size=(n_rows, 12))
    y = (X[:, 4] > 0) ^ (X[:, 9] > 0)
    return X if numeric else np.where(X > 0, "on", "off"), y


@pytest.mark.parametrize("name", SIX)
@pytest.mark.parametrize("numeric", [False, True])
def test_xor_among_noise(name, numeric):
    X, y = xor(numeric)
    assert getattr(tb, name)().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > (0.94 if numeric else 0.99)


def test_searches_find_the_pair():
    X, y = xor(numeric=False)
    assert tb.TAN(prune=True).fit(X, y).parents_ in ({4: 9}, {9: 4})
    assert any({4, 9} <= set(group) for group in tb.GroupedNB().fit(X, y).groups_)
    assert tb.SPODE().fit(X, y).parent_ in (4, 9)


@pytest.mark.parametrize("name", SIX)
def test_a_wide_column_is_pooled_and_keeps_its_evidence(name):
    rng = np.random.default_rng(0)
    shops = rng.integers(0, 2000, 20_000)
    X, y = {"shop": shops.astype(str), "noise": rng.integers(0, 3, len(shops))}, shops % 2
    model = getattr(tb, name)().fit(X, y)
    assert model.score(X, y) > 0.99
    assert_allclose(*model.predict_proba({"shop": ["unheard", None], "noise": [1, 1]}))


def test_dates_and_other_kinds_take_part():
    days = pd.date_range("2024-01-01", periods=700)
    late = np.random.default_rng(0).random(700) < 0.5
    X, y = pd.DataFrame({"day": days, "late": late, "x": np.sin(np.arange(700))}), (days.day_of_week >= 5) ^ late
    model = tb.TAN(columns={"x": "gaussian"}).fit(X, y)
    assert {"late", "day (weekday)"} in [set(edge) for edge in model.parents_.items()]
    assert model.score(X, y) == 1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (tb.SPODE(parent="e"), "no column 'e'"),
        (tb.SPODE(parent="a", columns={"a": "ignore"}), "not in the structure"),
        (tb.TAN(parents={"a": "b", "b": "a"}), "cycle"),
        (tb.GroupedNB(groups=[["a", "b"], ["b"]]), "'b' is there twice"),
        (tb.GroupedNB(groups=["ab"]), "list of lists"),
        (tb.KDB(k=-1), "k must"),
        (tb.CorrelatedNB(beta=-1), "beta must"),
    ],
)
def test_bad_structures_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(ROWS, Y)


def test_too_many_pairs_are_refused():
    with pytest.raises(ValueError, match=r"limit is 1 GiB\. Leave some columns out"):
        tb.AODE().fit(np.arange(100)[:, None] % 10 * np.ones(1000), np.arange(100) % 2)


def weka_split(shared, name):
    table = pd.read_parquet(shared / f"data/tabular/{name}.parquet")
    return table[table.index % 5 != 4], table[table.index % 5 == 4]


@pytest.mark.parametrize("name", ["breast-cancer", "car", "soybean", "vote"])
def test_aode_equals_wekas(shared, name):
    train, test = weka_split(shared, name)
    expected = pd.read_csv(shared / f"reference/aode-{name}.csv", index_col="row")
    assert_allclose(tb.AODE(alpha=1.0).fit(train, "class").predict_proba(test), expected, atol=1e-12)


@pytest.mark.parametrize("name", ["car", "kr-vs-kp", "tic-tac-toe"])
def test_tan_equals_wekas(shared, name):
    train, test = weka_split(shared, name)
    parents = json.loads((shared / f"reference/tan-{name}-parents.json").read_text())
    expected = pd.read_csv(shared / f"reference/tan-{name}.csv", index_col="row")
    assert_allclose(tb.TAN(alpha=0.5, parents=parents).fit(train, "class").predict_proba(test), expected, atol=1e-12)
    plain = Plain(train.drop(columns="class").to_dict("records"), train["class"], 1, 0)
    ours, theirs = (
        sum(itertools.starmap(plain.information, tree.items()))
        for tree in (tb.TAN().fit(train, "class").parents_, parents)
    )
    assert ours == pytest.approx(theirs)
