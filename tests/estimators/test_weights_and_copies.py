"""Weights, copies, groups, times, rare classes and identifiers: rows that are not independent and of weight 1."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

import tallybayes as tb
from tallybayes.models.auto.holdout import Holdout
from tallybayes.tables.copies import Identity, copy_groups
from tallybayes.tables.folds import Folds
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.tuning_sample import DistinctRows
from tests.support.datasets import loans


def loss(model, X, y):
    return log_loss(y, model.predict_proba(X), labels=model.classes_)


def prior_loss(train_y, y):
    return log_loss(y, np.full(len(y), train_y.mean()))


def survey(n_rows, seed=0):
    """So coarse that many people answer alike."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({f"q{j}": rng.integers(0, size, n_rows).astype(str) for j, size in enumerate([2, 2, 3, 4, 5, 9])})
    return X, rng.random(n_rows) < expit(1.5 * (X["q0"] == X["q1"]) - 1).to_numpy()


def visits(n_patients, seed=0):
    """Each patient has a risk of their own, which their measurements betray only by being theirs."""
    rng = np.random.default_rng(seed)
    patient = np.arange(n_patients).repeat(6)
    X = pd.DataFrame(rng.normal(size=(n_patients, 4))[patient], columns=["age", "height", "weight", "pulse"])
    X["pressure"] = rng.normal(size=n_patients)[patient] + 0.1 * rng.normal(size=len(patient))
    risk = X["age"].to_numpy() + 2.5 * rng.normal(size=n_patients)[patient]
    return X, rng.random(len(patient)) < expit(risk), np.char.add("p", patient.astype(str))


def flights(n_rows=6000):
    """Delays are common in the last weeks of the first nine months, and then rare again."""
    rng = np.random.default_rng(0)
    days = np.sort(rng.uniform(0, 364, n_rows))
    X = pd.DataFrame({"when": pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D"), "load": rng.normal(size=n_rows)})
    y = rng.random(n_rows) < expit(-1.5 + X["load"].to_numpy() + 2.5 * ((days > 245) & (days < 273)))
    return X, y, days < 273


def test_exposure_weights_do_not_spoil_the_ranking():
    (X, y), (new_X, new_y) = loans(4000), loans(4000, 1)
    amounts = 8000 * X["income"] ** 0.8
    plain, weighed = (tb.AutoNB().fit(X, y, weights).predict_proba(new_X)[:, 1] for weights in (None, amounts))
    assert roc_auc_score(new_y, weighed) > roc_auc_score(new_y, plain) - 0.015
    assert weighed.mean() == pytest.approx(new_y.mean(), abs=0.02)


@pytest.mark.parametrize("name", ["MixedNB", "SPODE", "AODE", "TAN", "KDB", "GroupedNB", "CorrelatedNB"])
def test_weights_that_are_shares_are_not_counts(name, tmp_path):
    (X, y), make = loans(600), getattr(tb, name)
    make().fit(X[:400], y[:400], np.full(400, 1 / 400)).save(tmp_path / "m")
    light = tb.load(tmp_path / "m").partial_fit(X[400:], y[400:], sample_weight=np.full(200, 1 / 400))
    plain = make().fit(X[:400], y[:400]).partial_fit(X[400:], y[400:])
    assert_allclose(light.predict_proba(X), plain.predict_proba(X), atol=1e-9)
    assert_allclose(light.class_count_, plain.class_count_ / 400)


def test_more_copies_of_the_rare_class_raise_its_risk():
    (X, y), (new_X, new_y) = loans(1500), loans(3000, 1)
    twice = np.r_[np.arange(len(y)), np.flatnonzero(y)]
    drawn = np.r_[np.arange(len(y)), np.random.default_rng(0).choice(np.flatnonzero(y), 1000)]
    plain, *others = (
        tb.AutoNB().fit(X.iloc[rows], y[rows]).predict_proba(new_X)[:, 1] for rows in (slice(None), twice, drawn)
    )
    assert 1.3 * plain.mean() < others[0].mean() < others[1].mean()
    assert min(roc_auc_score(new_y, risks) for risks in others) > roc_auc_score(new_y, plain) - 0.02


@pytest.mark.parametrize("table", [loans, survey])
def test_rows_copied_unevenly_are_no_evidence_for_each_other(table):
    (X, y), new = table(1500), table(4000, 1)
    rows = np.arange(len(y)).repeat(np.random.default_rng(0).integers(1, 6, len(y)))
    assert loss(tb.AutoNB().fit(X.iloc[rows], y[rows]), *new) < loss(tb.AutoNB().fit(X, y), *new) + 0.02


def test_rows_that_coincide_by_chance_each_count():
    X, y = survey(3000)
    data = Labelled.of(X[["q0", "q1", "q2"]], y, None, None)
    data = data.viewed(tb.MixedNB()._schema(data).align)
    assert len(set(copy_groups(data, Identity(data.table.columns, data.table.columns)))) == 3000


def test_a_table_of_frequencies_equals_its_rows():
    X, y = survey(3000)
    X = X.drop(columns="q5")
    table = X.assign(y=y).value_counts().reset_index()
    weighed, listed = tb.AutoNB().fit(table, "y", "count"), tb.AutoNB().fit(X, y)
    assert_allclose(weighed.predict_proba(X), listed.predict_proba(X), atol=1e-9)
    assert loss(weighed, X, y) < prior_loss(y, y) - 0.04


def test_a_lookup_table_is_learned_though_all_its_rows_repeat():
    rng = np.random.default_rng(0)
    shops = rng.integers(0, 60, 2000)
    X = pd.DataFrame(
        {"shop": np.char.add("s", shops.astype(str)), "town": (shops // 3).astype(str), "land": shops // 20}
    )
    y = rng.integers(0, 3, 60)[shops]
    assert loss(tb.AutoNB().fit(X, y), X, y) < 0.1


def test_a_key_stays_a_key_in_copies():
    X, y = loans(300)
    X["code"] = [f"c{number}" for number in range(300)]
    assert tb.AutoNB().fit(pd.concat([X] * 3), np.tile(y, 3)).columns_["code"] == "ignore"


def test_held_out_scores_are_not_inflated_by_copies():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 6)), columns=list("abcdef")).assign(y=rng.integers(0, 2, 400))
    X = pd.concat([X] * 3)
    assert tb.train(X, "y")["held_out"]["model"]["accuracy"] < 0.58
    comparison = tb.compare(X, "y")
    assert comparison.to_frame()["accuracy"].max() < 0.58
    assert comparison["bayes_error"]["upper"] > 0.4


def test_new_patients(tmp_path):
    (X, y, patients), (new_X, new_y, _) = visits(400), visits(1500, 1)
    tb.AutoNB(group="patient").fit(X.assign(patient=patients), y).save(tmp_path / "m")
    model = tb.load(tmp_path / "m")
    assert loss(model, new_X, new_y) < prior_loss(y, new_y) - 0.015
    assert (model.columns_["patient"], model.partial_fit(X, y).class_count_.sum()) == ("ignore", 2 * len(y))
    assert loss(tb.AutoNB().fit(X, y), new_X, new_y) < prior_loss(y, new_y) + 0.02


def test_train_and_compare_hold_out_whole_groups():
    X, y, patients = visits(150)
    table = X.assign(patient=patients, ill=y)
    assert tb.train(table, "ill")["held_out"]["model"]["accuracy"] > 0.72
    for model in ("auto", "mixed"):
        training = tb.train(table, "ill", group="patient", model=model)
        assert training["held_out"]["model"]["accuracy"] < 0.68
        assert "each patient whole" in str(training)
        assert len(training.model.predict(X)) == len(X)
    assert tb.compare(table, "ill", group="patient").to_frame()["accuracy"].max() < 0.68


def test_folds_part_no_group_and_test_later_rows():
    rng = np.random.default_rng(0)
    labels, groups, times = rng.integers(0, 2, 500), rng.permutation(500) % 60, rng.integers(0, 90, 500) * 1.0
    by_group, by_time, by_both = (
        Folds.of(labels, *given).splits for given in [(groups,), (None, times), (groups, times)]
    )
    assert_array_equal(sum(test for _, test in by_group), 1)
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test in by_group + by_both)
    assert all(times[train].max() < times[test].min() for train, test in by_time + by_both)
    assert (len(by_time), len(by_both)) == (3, 3)


@pytest.mark.parametrize("time", [None, "when"])
def test_a_date_past_the_training_span_says_nothing(time):
    X, y, is_early = flights()
    model, without = tb.AutoNB(time=time), tb.AutoNB(columns={"when": "ignore"})
    losses = [loss(each.fit(X[is_early], y[is_early]), X[~is_early], y[~is_early]) for each in (model, without)]
    assert losses[0] < losses[1] + 0.01
    terms = model.explain(X[-1:]).filter(pl.col("term").str.contains(r"when($| ×)"))
    assert not terms["score"].abs().sum()


def test_with_time_a_passing_fashion_gets_no_weight():
    rng = np.random.default_rng(0)
    year, shop = rng.integers(0, 10, 6000), rng.integers(0, 100, 6000)
    X = pd.DataFrame({"year": year, "shop": shop.astype(str), "price": rng.normal(size=6000)})
    y = rng.random(6000) < expit(X["price"].to_numpy() + 2 * rng.normal(size=(10, 100))[year, shop])
    old, new = year < 9, year == 9
    model = tb.AutoNB(time="year", columns={"year": "ignore"}).fit(X[old], y[old])
    unaware = tb.AutoNB(columns={"year": "ignore"}).fit(X[old], y[old])
    assert loss(model, X[new].drop(columns="year"), y[new]) < loss(unaware, X[new], y[new]) - 0.005


def test_train_scores_the_latest_rows():
    X, y, is_early = flights()
    table = X.assign(late=y, born=X["when"].sample(frac=1, random_state=0).to_numpy() - pd.Timedelta(days=9000))[
        is_early
    ]
    training = tb.train(table, "late")
    assert training["latest"]["column"] == "when"
    assert training["latest"]["model"]["log_loss"] > training["held_out"]["model"]["log_loss"] + 0.1
    assert "latest fifth by when" in str(training)
    in_time = tb.train(table, "late", time="when")
    assert (in_time["latest"], in_time.model.time) == (None, "when")
    assert tb.compare(table[::5], "late", time="when")["folds"] == 3


def test_train_names_a_leak():
    X, y = loans(600)
    assert tb.train(X, y)["possible_leaks"] == []
    training = tb.train(X.assign(recovered=np.where(y, X["age"], np.nan)), y)
    assert training["possible_leaks"] == [{"column": "recovered", "accuracy": 1.0}]
    assert "Possible leak: recovered" in str(training)
    notes = [f"case {number} was {'written off' if bad else 'paid back'}" for number, bad in enumerate(y)]
    assert tb.train(X.assign(note=notes), y)["possible_leaks"] == [{"column": "note", "accuracy": 1.0}]


def test_train_scores_a_test_table(tmp_path):
    (X, y), (new_X, new_y) = loans(600), loans(300, 1)
    X.assign(bad=y).to_csv(tmp_path / "old.csv", index=False)
    new_X.assign(bad=new_y).to_csv(tmp_path / "new.csv", index=False)
    for training in (
        tb.train(X, y, test=(new_X, new_y)),
        tb.train(tmp_path / "old.csv", "bad", test=tmp_path / "new.csv"),
    ):
        scores = training["held_out"]
        assert scores["model"]["log_loss"] == pytest.approx(log_loss(new_y, training.model.predict_proba(new_X)))
        assert [scores["baseline"][key] for key in ("accuracy", "log_loss", "auc")] == pytest.approx(
            [1 - new_y.mean(), prior_loss(y, new_y), 0.5]
        )
    with pytest.raises(ValueError, match="also an input"):
        tb.train(tmp_path / "old.csv", "bad", test=tmp_path / "new.csv", output=tmp_path / "new.csv")


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"group": "Purpose"}, "Did you mean 'purpose'"),
        ({"group": "one"}, "same 'one'"),
        ({"group": [1, 2]}, "name of a column"),
        ({"group": "blank"}, "is empty"),
        ({"time": "purpose"}, "holds text"),
        ({"time": "one"}, "same 'one'"),
    ],
)
def test_a_column_that_cannot_order_or_group_is_refused(parameters, message):
    X, y = loans(100)
    with pytest.raises(ValueError, match=message):
        tb.train(X.assign(one=1, blank=None), y, **parameters)


@pytest.mark.parametrize("parameter", ["group", "time"])
def test_a_first_batch_may_have_one_group_or_time(parameter):
    X, y = loans(300)
    model = tb.AutoNB(**{parameter: "one"}).fit(X.assign(one=1), y)
    assert loss(model, X.assign(one=2), y) < prior_loss(y, y) - 0.02


def test_a_few_positives_among_very_many_rows_are_found():
    X = np.random.default_rng(0).normal(size=(600_000, 2))
    y = np.arange(len(X)) % 60_000 == 77
    X[y, 0] += 12
    assert_array_equal(tb.AutoNB(max_order=1).fit(X, y).predict(X), y)


def test_the_sample_is_the_same_in_any_order_and_batches():
    X, y = loans(3000)
    X, y = pd.concat([X, X[:500]]), np.r_[y, y[:500]]
    identity = Identity(list(X), list(X))

    def distinct(rows):
        data = Labelled.of(X.iloc[rows], y[rows], None, None)
        return DistinctRows.of(data.viewed(tb.AutoNB()._schema(data).align), identity, 400)

    parts = np.array_split(np.random.default_rng(0).permutation(len(y)), 3)
    whole, batched = distinct(slice(None)), distinct(parts[0]) + distinct(parts[1]) + distinct(parts[2])
    (left, _), (right, _) = (each.sample(2**22, is_measured=True) for each in (whole, batched))
    assert_array_equal(left.table.numbers(("debt",)), right.table.numbers(("debt",)))
    assert_allclose(left.weights, right.weights)
    assert np.bincount(left.labels).tolist() == [200, 200]
    assert_allclose(np.bincount(left.labels, left.weights), np.bincount(y))


def test_identifiers_that_are_numbers_are_tried_as_categories():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"lecturer": rng.integers(0, 300, 9000), "hour": rng.normal(size=9000)})
    y = rng.random(9000) < expit(rng.normal(size=300)[X["lecturer"]])
    losses = [
        loss(tb.AutoNB(columns=kinds).fit(X[:6000], y[:6000]), X[6000:], y[6000:])
        for kinds in (None, {"lecturer": "categorical"}, {"lecturer": "binned"})
    ]
    assert losses[0] < losses[1] + 0.01 < losses[2] - 0.015


def test_names_that_repeat_are_tried_as_text():
    rng = np.random.default_rng(0)
    trades = rng.integers(0, 4, 3000)
    names = np.array(
        [f"{['cafe', 'garage', 'chemist', 'hotel'][trade]} n{number}" for number, trade in enumerate(trades)]
    )
    shops = np.minimum(rng.zipf(1.25, 6000), 3000 - rng.integers(0, 1000, 6000)) - 1
    X, y = pd.DataFrame({"merchant": names[shops], "amount": rng.lognormal(size=6000)}), trades[shops]
    model = tb.AutoNB().fit(X[:3000], y[:3000])
    assert model.columns_["merchant"] == "categorical"
    assert model.score(X[3000:], y[3000:]) > 0.99
    with pytest.raises(ValueError, match="kind 'categorical'"):
        tb.to_sql(model, "data", "duckdb")
    assert tb.to_sql(tb.AutoNB(columns={"merchant": "categorical"}).fit(X, y), "data", "duckdb")


@pytest.mark.parametrize("cls", [tb.AutoNB, tb.TextNB])
def test_at_the_class_limit_each_class_in_the_sample_keeps_its_rows(cls):
    y = np.arange(30_000) % 10_000
    X = pd.DataFrame({"name": [f"w{label} n{row % 7} x{row % 11}" for row, label in enumerate(y)]})
    assert cls(columns={"name": "text"}).fit(X, y).score(X[:100], y[:100]) > 0.95


def test_many_classes_plan_on_some_and_predict_all():
    rng = np.random.default_rng(0)
    y = np.arange(12_000) % 1000
    X = pd.DataFrame({"tens": (y // 25).astype(str), "units": (y % 25).astype(str), "noise": rng.normal(size=len(y))})
    model = tb.AutoNB(max_order=1).fit(X, y)
    assert len(model._model.plan.offsets.classes) < 1000
    assert model.score(X[:1000], y[:1000]) > 0.99


def test_design_effects_are_large_only_where_feature_and_label_stay_within_a_group():
    rng, groups = np.random.default_rng(0), np.arange(6000) // 6
    steady, varying = rng.integers(0, 3, 1000)[groups], rng.integers(0, 3, 6000)
    for labels, expected in [(rng.integers(0, 2, 1000)[groups], [6, 1]), (rng.integers(0, 2, 6000), [1, 1])]:
        holdout = Holdout.of(Labelled.of(steady[:, None], labels, None, None), groups)
        assert_allclose(holdout.design_effects(np.array([steady, varying]), labels), expected, atol=0.2)


def test_a_table_of_frequencies_is_scored_as_its_rows():
    X, y = survey(3000)
    rows = X[["q0", "q1"]].assign(y=y)
    table = rows.value_counts().reset_index()
    expected = tb.train(rows, "y")["held_out"]["model"]["log_loss"]
    assert tb.train(table, "y", sample_weight="count")["held_out"]["model"]["log_loss"] == pytest.approx(
        expected, abs=0.01
    )
    assert tb.compare(table, "y", sample_weight="count")["models"][0]["log_loss"] == pytest.approx(expected, abs=0.01)
    shares = tb.AutoNB().fit(table.assign(count=table["count"] / 3000), "y", "count")
    assert_allclose(shares.predict_proba(rows), tb.AutoNB().fit(rows, "y").predict_proba(rows), atol=1e-9)


def test_oversampling_is_seen_in_coarse_columns():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.integers(0, 3, (2000, 6)).astype(str)).add_prefix("q"), rng.random(2000) < 0.05
    rows = np.r_[np.flatnonzero(~y), rng.choice(np.flatnonzero(y), 1900)]
    assert tb.train(X.iloc[rows], y[rows])["held_out"]["model"]["auc"] < 0.62


def test_one_heavy_row_does_not_decide_the_plan():
    (X, y), new = loans(2500), loans(4000, 1)
    model = tb.AutoNB().fit(X, y, np.where(np.arange(2500) == y.argmax(), 1e4, 1))
    assert loss(model, *new) < loss(tb.AutoNB().fit(X, y), *new) + 0.04


def test_one_large_group_does_not_move_the_offsets():
    rng = np.random.default_rng(0)
    site = np.maximum(rng.integers(-30, 31, 6000), 0)
    X = pd.DataFrame({"site": site, "dose": rng.normal(size=6000)})
    y = rng.random(6000) < expit(X["dose"].to_numpy() - 2.5 * (site == 0))
    assert tb.AutoNB(group="site").fit(X, y).predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.04)


def test_periods_order_rows_in_time():
    X, y, _ = flights(1500)
    months = X.assign(when=X["when"].dt.strftime("%Y-%m"))
    assert "latest by when" in str(tb.train(months, y, time="when"))


def test_a_serial_number_stays_a_key_once_most_rows_are_left_out_but_a_sorted_amount_is_none():
    rng = np.random.default_rng(0)
    serial, amount = np.flatnonzero(rng.random(5000) < 0.15) + 7000, np.sort(rng.choice(10**6, 800, replace=False))
    kinds = tb.MixedNB().fit({"claim": serial[:700], "paid": amount[:700]}, np.arange(700) % 2).columns_
    assert kinds == {"claim": "ignore", "paid": "gaussian"}


def test_codes_are_not_summed():
    a, b = np.random.default_rng(0).integers(0, 1000, (2, 2000))

    def is_summed(name):
        features = tb.AutoNB().fit({"Age": a, name: b}, a > b)._model.plan.likelihoods[0].features
        return any(hasattr(feature, "projection") for feature in features)

    assert (is_summed("Tenure"), is_summed("RepNumber")) == (True, False)


@pytest.mark.parametrize("n_values", [2, 8])
def test_round_frequencies_count_as_they_stand(n_values):
    rows = [(f"v{value}", y, 9000 if y == value % 2 else 1000) for value in range(n_values) for y in (0, 1)]
    frame = pd.DataFrame(rows, columns=["x", "y", "n"])
    model = tb.AutoNB().fit(frame, "y", sample_weight="n")
    assert model.predict_proba(frame[:1])[0, 0] == pytest.approx(0.9, abs=0.01)
