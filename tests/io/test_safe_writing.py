"""Writing a file keeps its owner, mode and values, and a signal or a full disk leaves nothing behind."""

import os
import signal
import stat
from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pytest
from python_calamine import CalamineWorkbook

import tallybayes as tb
from tallybayes.io.write import write_table
from tests.support.processes import python

ROWS = {"x": [1.0, 2, 3, 4], "y": list("aabb")}


@pytest.fixture
def model(tmp_path):
    tb.GaussianNB().fit(ROWS, "y").save(tmp_path / "m.tb")
    return tmp_path / "m.tb"


def access(path):
    status = path.stat()
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)


def test_a_copy_of_a_private_model_is_private(model):
    model.chmod(0o600)
    tb.update_model(model, ROWS, output=model.with_name("new.tb"))
    tb.merge_models([model, model], model.with_name("both.tb"))
    assert {path.name: access(path)[2] for path in model.parent.iterdir()} == dict.fromkeys(
        ["m.tb", "new.tb", "both.tb"], 0o600
    )


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_root_leaves_a_model_and_its_lock_to_their_owner(model):
    os.chown(model, 1234, 5678)
    model.chmod(0o640)
    tb.update_model(model, ROWS)
    assert access(model) == (1234, 5678, 0o640)
    python(f"import os\nfrom tallybayes.io.atomic import write_lock\nwith write_lock({str(model)!r}): os._exit(1)")
    assert access(model.with_name(".m.tb.lock")) == (1234, 5678, 0o640)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_killed_update_leaves_no_draft(number, model):
    code = f"""
import os, signal, sys
from tallybayes.cli.app import main
signal.signal(signal.SIGHUP, signal.SIG_DFL)
os.fsync = lambda _: os.kill(os.getpid(), {int(number)})
sys.argv = ["tallybayes", "update", "m.tb", "--decay", "0.5"]
main()
"""
    assert python(code, model.parent).returncode in (-number, 128 + number)
    if number == signal.SIGKILL:
        assert list(model.parent.glob(".*.part"))
        tb.update_model(model, decay=1)
    assert list(model.parent.iterdir()) == [model]
    assert tb.load(model).class_count_.sum() == 4


def test_what_excel_cannot_hold_is_text(tmp_path):
    columns = {
        "day": [date(1899, 12, 31), date(1900, 3, 1)],
        "moment": [datetime(1815, 6, 18, 11), datetime(2024, 1, 1, 12)],
        "amount": [Decimal("12345678901234567.89"), Decimal("1.50")],
        "share": [Decimal("0.1234567890123456789"), Decimal("0.25")],
        "number": [float("nan"), float("-inf")],
        "truth": [True, False],
    }
    write_table([pl.DataFrame(columns)], tmp_path / "t.xlsx")
    assert CalamineWorkbook.from_path(tmp_path / "t.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()[
        1:
    ] == [
        ["1899-12-31", "1815-06-18 11:00:00", "12345678901234567.89", "0.1234567890123456789", "", True],
        [date(1900, 3, 1), datetime(2024, 1, 1, 12), 1.5, 0.25, "-inf", False],
    ]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_a_full_disk_gives_one_line_and_leaves_nothing(suffix, model):
    (scratch := model.parent / "scratch").mkdir()
    pl.DataFrame({"x": [2.5 + number / 1e6 for number in range(20_000)]}).write_csv(model.parent / "rows.csv")
    code = f"""
import resource, signal, sys
from tallybayes.cli.app import main, run
run(["predict", "m.tb", "rows.csv", "-o", "/dev/null"])
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
sys.argv = ["tallybayes", "predict", "m.tb", "rows.csv", "-o", "out.{suffix}"]
print("-", file=sys.stderr)
main()
"""
    (line,) = python(code, model.parent, TMPDIR=str(scratch)).stderr.partition("-\n")[2].splitlines()
    assert line.startswith("error: File too large")
    assert sorted(path.name for path in model.parent.rglob("*")) == ["m.tb", "rows.csv", "scratch"]
