"""A saved model keeps rows beside it only when asked, keeps them private, and survives a crash."""

import os
import random
import shutil
import signal
import stat
import subprocess
import sys
import time
import zipfile
from datetime import date, datetime, timedelta
from datetime import time as time_of_day
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import tallybayes as tb
from tests.support.cases import CASES
from tests.support.checks import assert_same
from tests.support.datasets import shops
from tests.support.paths import ROOT
from tests.support.processes import python

ROWS = shops(400)
pytestmark = pytest.mark.usefixtures("cli")  # for its scratch folder


def names():
    return sorted(path.name for path in Path().iterdir() if path.suffix != ".csv")


@pytest.mark.parametrize("case", [case for case in CASES if hasattr(case.model(), "partial_fit")], ids=str)
def test_a_model_that_update_starts_equals_one_that_grows_in_memory(case):
    (X, y), model = case.data(rows=330), case.model()
    for start, stop in zip([0, 12, 13, 19, 60, 150, 301], [12, 13, 19, 60, 150, 301, 330], strict=True):
        model.partial_fit(X[start:stop], y[start:stop])
        tb.update_model("m.tb", X[start:stop], y[start:stop], model=case.model())
        assert_same(tb.load("m.tb"), model, X)


def test_files_of_one_row_grow_the_model_that_one_fit_gives(cli, penguins):
    rows = pd.read_csv(penguins).sample(frac=1, random_state=0)[:28]
    for place in range(len(rows)):
        rows[place : place + 1].to_csv("row.csv", index=False)
        out = cli("update", "m.tb", "row.csv", "--target", "species", "--model", "tan", "--set", "alpha=0.5")
        assert ("Started the journal m.tb.rows" in out) == (place == 0)
    planned = tb.load("m.tb")._model.plan_rows
    assert planned > 18
    assert_same(tb.load("m.tb"), tb.TAN(alpha=0.5).fit(rows[:planned], "species").fit_shard(rows, "species"), rows)
    assert "holds a TAN" in cli("update", "m.tb", "row.csv", "--model", "auto", fails=True)
    assert "not started with --set alpha=2" in cli("update", "m.tb", "row.csv", "--set", "alpha=2", fails=True)
    assert "with --target or --label" in cli("update", "other.tb", "row.csv", fails=True)
    assert "journal m.tb.rows is deleted" in cli("update", "m.tb", "--fix-plan")
    assert names() == ["m.tb"]


@pytest.mark.parametrize("first", ["offer.eml", "note.txt"])
def test_a_label_starts_a_model_of_documents(first, cli):
    shutil.copy(ROOT / "examples" / "offer.eml", "offer.eml")
    Path("note.txt").write_text("Win a prize,\nand claim it today\n")
    Path("lunch.txt").write_text("Lunch at noon, in the canteen?\n")
    assert "Started a new TextNB on 1 row" in cli("update", "m.tb", first, "--label", "spam")
    cli("update", "m.tb", "lunch.txt", "--label", "ham")
    assert [tb.predict("m.tb", name)["prediction"][0] for name in (first, "lunch.txt")] == ["spam", "ham"]
    assert tb.update_model("new.tb", ["one", "two"], label="a").model.class_count_.tolist() == [2]


def test_only_those_who_ask_get_a_journal(cli):
    ROWS[:50].to_csv("rows.csv", index=False)
    assert "Kept the rows in m.tb.rows" in cli("train", "rows.csv", "--target", "y", "-o", "m.tb", "--keep-rows")
    assert stat.S_IMODE(Path("m.tb.rows").stat().st_mode) == 0o600
    model = tb.load("m.tb").partial_fit(ROWS[50:60], "y")
    model.save("m.tb")
    model.save("copy.tb")
    assert names() == ["copy.tb", "m.tb", "m.tb.rows"]
    assert_same(tb.load("m.tb").partial_fit(ROWS[60:], "y"), tb.AutoNB().fit(ROWS, "y"), ROWS)
    model.fit(ROWS[:30], "y").save("m.tb")
    assert names() == ["copy.tb", "m.tb"]
    cli("update", "m.tb", "rows.csv")
    cli("train", "rows.csv", "--target", "y", "-o", "m.tb")
    assert names() == ["copy.tb", "m.tb"]


def test_a_journal_has_no_column_that_the_user_left_out():
    tb.update_model("m.tb", ROWS[:30], "y", columns={"shop": "ignore"})
    tb.update_model("m.tb", ROWS[30:33])
    assert b"s17" not in Path("m.tb.rows").read_bytes()


def test_every_type_of_cell_comes_back_from_a_journal():
    def row(n):
        moment = datetime(2024, 1, 1, tzinfo=ZoneInfo("Europe/Zurich")) + timedelta(hours=101 * n)
        times = {"day": date(2024, 1, 1) + timedelta(n), "moment": moment, "stamp": pd.Timestamp(moment)}
        times |= {"clock": time_of_day(n % 24, 30), "wait": timedelta(seconds=n), "raw": np.datetime64(n, "D")}
        numbers = {"money": Decimal(n) / 8, "small": np.float32(n / 3), "long": 2**60 + n % 3, "truth": np.bool(n % 2)}
        return times | numbers | {"bytes": b"ab"[: n % 3], "odd": "\ud800\n"[n % 2], "gap": pd.NA, "y": n % 5 < 2}

    rows, model = list(map(row, range(90))), tb.MixedNB()
    for start in range(0, 90, 15):
        model.partial_fit(rows[start : start + 15], "y")
        tb.update_model("m.tb", rows[start : start + 15], "y", model="mixed")
    assert_same(tb.load("m.tb"), model, rows)
    assert tb.update_model("m.tb", rows[:3], remove=True).model.class_count_.sum() == 87


@pytest.mark.parametrize("fault", ["missing", "cut", "altered", "stale", "foreign"])
def test_a_lost_journal_is_noticed_and_costs_no_count(fault):
    tb.update_model("other.tb", ROWS[:30], "y")
    tb.update_model("m.tb", ROWS[:29], "y")
    stale = (journal := Path("m.tb.rows")).read_bytes()
    before, content = tb.update_model("m.tb", ROWS[29:30]).model, journal.read_bytes()
    wrong = {"cut": content[:-9], "altered": content.replace(b"s17", b"s71"), "stale": stale}
    journal.write_bytes(wrong.get(fault, Path("other.tb.rows").read_bytes()))
    if fault == "missing":
        journal.unlink()
        assert_same(tb.load("m.tb"), before, ROWS)
    with pytest.warns(UserWarning, match="m.tb.rows is (missing|damaged).*lost none of its counts"):
        update = tb.update_model("m.tb", ROWS[30:])
    assert (update.model.class_count_.sum(), update.model.score(ROWS, "y")) == (400, 1)
    assert "Started the journal" in str(update)


def test_another_file_of_that_name_is_left_alone():
    Path("m.tb.rows").write_text("mine")
    tb.AutoNB().fit(ROWS[:30], "y").save("m.tb")
    with pytest.raises(ValueError, match="another file has that name"):
        tb.update_model("m.tb", ROWS[30:33])
    assert (Path("m.tb.rows").read_text(), tb.load("m.tb").class_count_.sum()) == ("mine", 30)


class Crash(BaseException):
    """It stands for a kill: no later change to a file takes effect."""


@pytest.mark.parametrize("change", [{"X": ROWS[30:31]}, {"X": ROWS[30:90]}, {"X": ROWS[:1], "remove": True}])
def test_a_crash_at_any_step_leaves_the_pair_consistent(change, monkeypatch):
    for n_steps in range(99):
        tb.MixedNB().fit(ROWS[:30], "y").save("m.tb", keep_rows=True)
        steps = iter(range(n_steps))

        def guarded(function, steps=steps):
            def call(*arguments, **keywords):
                if next(steps, None) is None:
                    raise Crash
                return function(*arguments, **keywords)

            return call

        with monkeypatch.context() as patch:
            for owner, name in ((os, "fsync"), (Path, "replace"), (Path, "unlink")):
                patch.setattr(owner, name, guarded(getattr(owner, name)))
            try:
                tb.update_model("m.tb", **change)
                break
            except Crash:
                pass
        assert_is_consistent()
        assert tb.update_model("m.tb", ROWS[-1:])["journal"]
        assert_is_consistent()
        assert names() == ["m.tb", "m.tb.rows"]
    assert 3 < n_steps < 98


def assert_is_consistent():
    model = tb.load("m.tb")
    assert model._kept.held.earlier is None
    assert len(model._kept.rows.labels) == model.class_count_.sum()


def updater(n_updates):
    code = f"""
import tallybayes as tb
for n in range({n_updates}):
    tb.update_model("m.tb", {{"x": [n / 7], "y": [n % 2]}}, "y", model="mixed")
    print(flush=True)
"""
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE)


def test_updates_at_the_same_time_all_count_though_some_are_killed():
    rng, victims, steady = random.Random(0), [updater(10**6) for _ in range(3)], updater(30)
    n_confirmed = 30
    for victim in victims:
        victim.stdout.readline()
        time.sleep(rng.random() / 10)
        victim.send_signal(signal.SIGKILL)
        n_confirmed += 1 + len(victim.communicate()[0])
    assert len(steady.communicate()[0]) == 30
    assert 0 <= tb.update_model("m.tb", decay=1).model.class_count_.sum() - n_confirmed <= len(victims)
    assert_is_consistent()
    assert names() == ["m.tb", "m.tb.rows"]


def test_an_update_that_only_counts_does_not_import_scikit_learn():
    tb.train(ROOT / "examples" / "mail", output="m.tb")
    code = f"""
import sys, tallybayes as tb
for remove in (False, True):
    print(tb.update_model("m.tb", {str(ROOT / "examples" / "offer.eml")!r}, label="ham", remove=remove))
print("sklearn" in sys.modules)
"""
    assert python(code).stdout.endswith("Removed 1 row, and saved m.tb.\nFalse\n")


def test_a_parameter_that_was_set_before_saving_acts_at_the_next_update():
    model = tb.MixedNB().fit(ROWS[:200], "y").set_params(alpha=30)
    model.save("m.tb")
    assert_same(tb.update_model("m.tb", ROWS[200:203]).model, model.partial_fit(ROWS[200:203], "y"), ROWS)


def test_a_label_for_a_folder_replaces_its_own_classes():
    tb.update_model("m.tb", ROOT / "examples" / "mail", label="ham")
    model = tb.load("m.tb")
    assert (type(model), model.columns_["label"]) == (tb.TextNB, "ignore")


def people(n_rows):
    rng = np.random.default_rng(0)
    income, debt = rng.normal(size=(2, n_rows))
    return pd.DataFrame({"income": income, "debt": debt, "job": "clerk", "y": income > debt})


def test_an_erased_number_is_no_bound_of_a_projection():
    rows = people(150)
    rows.loc[0, "income"] = 3.987654321
    assert ("debt", "income") in {
        tuple(sorted(term.columns)) for term in tb.update_model("m.tb", rows, "y").model.terms_
    }
    tb.update_model("m.tb", rows[:1], remove=True)
    assert "3.98765" not in zipfile.Path("m.tb", "model.json").read_text()


@pytest.mark.parametrize("model", [tb.AutoNB(), tb.MixedNB(numeric="kde")])
def test_the_latest_time_and_the_largest_number_are_not_in_the_plan(model):
    rng = np.random.default_rng(0)
    seconds = np.sort(rng.integers(0, 10**8, 400))
    X = {"when": (np.datetime64("2020-01-01", "s") + seconds).tolist(), "pay": seconds / 997}
    model.fit(X, seconds > 5e7).unlearn({name: cells[-1:] for name, cells in X.items()}, [True]).save("m.tb")
    with zipfile.ZipFile("m.tb") as file:
        stored = np.concatenate([np.load(file.open(name)).ravel() for name in file.namelist() if name.endswith(".npy")])
    for value in (X["pay"][-1], 18262 + seconds[-1] / 86400):
        assert np.abs(stored.astype(float) - value).min() > 1e-6


def test_a_refused_removal_erases_what_only_the_journal_has():
    rows, person = people(60), people(1).assign(job="lighthouse keeper")
    tb.update_model("m.tb", rows, "y")
    backup = Path("m.tb").read_bytes()
    tb.update_model("m.tb", person)
    Path("m.tb").write_bytes(backup)
    with pytest.raises(ValueError, match="never added"):
        tb.update_model("m.tb", person, remove=True)
    assert b"lighthouse" not in Path("m.tb.rows").read_bytes()
    assert tb.update_model("m.tb", rows[:1], remove=True).model.class_count_.sum() == 59


def test_a_removal_says_what_it_could_not_check_or_has_left():
    rows = people(60).assign(w=2.0)
    tb.update_model("m.tb", rows, "y", sample_weight="w")
    assert "journal" not in str(tb.update_model("m.tb", rows[:1], remove=True))
    assert "still has a row like these" in str(tb.update_model("m.tb", rows[1:2].assign(w=1.0), remove=True))
    tb.update_model("m.tb", fix_plan=True)
    assert "cannot always tell" in str(tb.update_model("m.tb", rows[2:3], remove=True))


def test_drift_of_a_grown_model_is_against_all_its_rows():
    rows = people(1200)
    rows.loc[:299, "job"], rows.loc[700:, "job"] = "farmer", "nurse"
    tb.train(rows[:300], "y", output="m.tb")
    model = tb.update_model("m.tb", rows[300:]).model
    assert tb.drift(model, rows)["psi"].max() < 1e-6
    assert "no row can be removed" in str(tb.update_model("m.tb", fix_plan=True))
