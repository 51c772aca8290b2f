"""Numbers with few values have an order, and what a model has never seen is no reason."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tallybayes as tb
from tests.support.engines import assert_exports, engines
from tests.support.paths import ROOT

MODELS = [tb.AutoNB, tb.MixedNB, tb.AODE, tb.TAN, tb.KDB, tb.SPODE, tb.GroupedNB, tb.CorrelatedNB, tb.BoostedNB]


def table_of(rows_by_level, name="claims"):
    """Each level has a number of rows of class 0, and one of class 1."""
    rows = [(level, y) for level, counts in rows_by_level.items() for y, n in enumerate(counts) for _ in range(n)]
    frame = pd.DataFrame(rows, columns=[name, "y"]).sample(frac=1, random_state=0)
    return frame.assign(town=np.resize(["a", "b", "c"], len(frame)))


def risks(model, levels, name="claims"):
    return model.predict_proba(pd.DataFrame({name: levels, "town": "a"}))[:, 1]


RISING = {0: (900, 30), 1: (400, 50), 2: (150, 50), 4: (40, 60), 5: (1, 0)}


@pytest.mark.parametrize("cls", [*MODELS, tb.ScorecardNB])
def test_a_new_or_thin_value_takes_the_evidence_of_its_neighbour(cls):
    model = cls().fit(table_of(RISING), "y")
    assert_allclose(risks(model, [-3, 0.4, 2.9, 3.1, 5, 60]), risks(model, [0, 0, 2, 4, 4, 4]), atol=1e-12)
    assert (np.diff(risks(model, [0, 1, 2, 4])) > 0.03).all()


@pytest.mark.parametrize("cls", [tb.AutoNB, tb.MixedNB, tb.AODE])
def test_more_late_payments_are_never_safer(cls):
    loans = pd.read_csv(ROOT / "examples" / "loans.csv")
    model = cls().fit(loans, "defaulted")
    steps = np.diff([model.predict_proba(loans.assign(late_payments=n))[:, 1].mean() for n in range(7)])
    assert (steps[:3] > 0.01).all()
    assert not steps[3:].any()


def test_joined_levels_have_the_counts_of_both():
    odds = (60 + 1) / (190 + 4) / ((41 + 1) / (1491 + 4)) * 190 / 1491
    model = tb.MixedNB(columns={"town": "ignore"}).fit(table_of(RISING), "y")
    assert risks(model, [5]) == pytest.approx(odds / (1 + odds))


def test_a_thin_level_that_clearly_differs_stays_apart():
    model = tb.MixedNB().fit(table_of({0: (900, 30), 1: (400, 20), 2: (0, 9)}), "y")
    assert risks(model, [2]) > 0.8


def test_a_count_with_many_values_has_no_thin_end():
    levels = {n: (int(600 * 0.7**n), int(12 * 0.98**n)) for n in range(13)} | {14: (1, 0)}
    model = tb.AutoNB().fit(table_of(levels), "y")
    assert risks(model, [14]) == risks(model, [12]) > risks(model, [0]) + 0.2


@pytest.mark.parametrize(("name", "columns"), [("store_id", None), ("ZoneCode", None), ("n", {"n": "categorical"})])
def test_codes_stay_categories(name, columns):
    model = tb.MixedNB(columns=columns).fit(table_of(RISING, name), "y")
    assert model.columns_[name] == "categorical"
    assert risks(model, [60], name) == risks(model, [np.nan], name)


@pytest.mark.parametrize("cls", [tb.MixedNB, tb.AODE])
def test_shards_that_saw_other_values_merge_and_unlearn(cls):
    low, high = table_of({0: (90, 9), 1: (60, 20)}), table_of({1: (9, 9), 2: (30, 40), 3: (1, 0)})
    first, levels = cls().fit(low, "y"), range(5)
    merged = first.merge(cls().fit(high, "y"))
    assert_allclose(risks(merged, levels), risks(cls().fit(pd.concat([low, high]), "y"), levels))
    assert_allclose(risks(merged.unlearn(high, "y"), levels), risks(first, levels))


@engines
@pytest.mark.parametrize("cls", [tb.AutoNB, tb.MixedNB, tb.AODE])
def test_exports_know_the_order(cls, engine):
    later = pd.DataFrame({"claims": [-1, 0, 0.5, 3, 3.5, 5, 9, np.nan], "town": "b"})
    assert_exports(cls().fit(table_of(RISING), "y"), later, engine)


@pytest.mark.parametrize("cls", [tb.AutoNB, tb.MixedNB, tb.AODE, tb.ScorecardNB])
def test_an_unseen_value_is_no_reason(cls):
    rng = np.random.default_rng(0)
    shop, debt = rng.choice(["safe", "risky"], 3000, p=[0.85, 0.15]), rng.normal(size=3000)
    y = rng.random(3000) < np.where(shop == "risky", 0.4, 0.01) * np.exp(debt) / 2
    model = cls().fit(pd.DataFrame({"shop": shop, "debt": debt}), y)
    later = pd.DataFrame({"shop": ["new", "risky"], "debt": [2.5, -2.5]})
    found = tb.predict(model, later, reasons=2, threshold=0.0)
    assert found["reason_1"].to_list() == ["debt = 2.5", "shop = risky"]
    assert found["reason_2"].is_null().all()
    if cls is tb.ScorecardNB:
        sql = tb.to_sql(model, "later", "duckdb", reasons=2)
        assert duckdb.sql(f"SELECT reason_1, reason_2 FROM ({sql})").fetchall() == [("debt", None), ("shop", None)]


@pytest.mark.parametrize("first", [2021, 202401])
def test_a_later_period_is_unseen_and_not_like_the_last(first):
    model = tb.AutoNB().fit(table_of({first: (900, 30), first + 1: (400, 200)}), "y")
    assert risks(model, [first + 2]) == risks(model, [np.nan]) < risks(model, [first + 1]) - 0.1


@pytest.mark.parametrize(("step", "kind"), [(1, "ignore"), (5, "ignore"), (10**6, "gaussian")])
def test_numbers_that_never_repeat_where_they_should_are_serial_in_any_order(step, kind):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"mrn": 7000 + rng.choice(900 * step, 900, replace=False), "size": rng.integers(0, 4500, 900)})
    assert tb.MixedNB().fit(frame, frame["size"] > 99).columns_ == {"mrn": kind, "size": "gaussian"}
