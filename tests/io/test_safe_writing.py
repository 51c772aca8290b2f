"""Owners, modes, signals, full disks, Python's shutdown and Windows lose nothing and leave nothing behind."""

import errno
import os
import signal
import stat
import subprocess
import sys
import zipfile
from compression import zstd
from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pytest
from python_calamine import CalamineWorkbook

import tallybayes as tb
from tallybayes.base.interface import CURRENT, option
from tallybayes.base.threads import in_threads
from tallybayes.cli.terminal import Terminal
from tallybayes.io.write import write_table
from tallybayes.models.auto.first_fit import _SMALL_SEARCH
from tallybayes.tables.zones import clock_changes
from tests.support.processes import python

ROWS = {"x": [1.0, 2, 3, 4], "y": list("aabb")}


@pytest.fixture
def model(tmp_path):
    tb.GaussianNB().fit(ROWS, "y").save(tmp_path / "m.tb")
    return tmp_path / "m.tb"


def access(path):
    status = path.stat()
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)


def test_threads_work_while_python_shuts_down():
    code = """
import atexit, threading
from tallybayes.base.threads import in_threads, read_ahead
def work():
    print(sum(in_threads(sum, range(10), 2)), list(read_ahead("ab")))
atexit.register(work)
threading.Thread(target=lambda: (threading.main_thread().join(), work())).start()
"""
    for start in ("", "work()"):
        done = python(code + start)
        assert (done.stdout, done.stderr) == ("45 ['a', 'b']\n" * (2 + bool(start)), "")


def test_a_worker_thread_gives_advice_in_the_words_of_its_caller():
    with CURRENT.set(Terminal()):
        assert in_threads(lambda _: option("missing"), range(2), 2) == ["--missing"] * 2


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
    python(f"import os\nfrom tallybayes.io.atomic import locked\nwith locked({str(model)!r}): os._exit(1)")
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


def test_the_process_that_compiles_ends_when_its_parent_has_gone():
    waiting = _SMALL_SEARCH.partition("from tallybayes")[0] + "threading.Event().wait()"
    assert subprocess.run([sys.executable, "-c", waiting], input=b"", timeout=60).returncode == 1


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


def test_zstd_is_read_and_its_damage_named(tmp_path):
    (path := tmp_path / "t.tsv.zst").write_bytes(packed := zstd.compress(b"a\tb\n" + b"1,5\tx\n" * 99))
    assert tb.read_table(path).collect().rows() == [(1.5, "x")] * 99
    path.write_bytes(b"\x50\x2a\x4d\x18\4\0\0\0skip" + packed)
    assert tb.read_table(path).collect().height == 99
    for damaged in (packed[:-3], packed[:5] + bytes(20)):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="Cannot read"):
            tb.read_table(path).collect()


def test_deflate64_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", "a,b\n1,2\n")
        archive.getinfo("t.csv").compress_type = 9
    with pytest.raises(ValueError, match=r"Deflate64.* Unpack it"):
        tb.read_table(tmp_path / "t.zip")


def test_windows_gets_its_own_quotes_and_its_closed_pipe_is_quiet(monkeypatch):
    from tallybayes.cli.app import _is_closed_pipe

    monkeypatch.setattr("sys.platform", "win32")
    assert Terminal().option("y", "bill length") == '--target "bill length"'
    assert _is_closed_pipe(OSError(errno.EINVAL, "Invalid argument"))
    assert not _is_closed_pipe(OSError(errno.EINVAL, "Invalid argument", "a?.csv"))


def test_clock_changes_before_1970():
    changes, offsets = clock_changes("America/New_York", 1969, 1969)
    assert (changes, offsets) == ([-21_488_400, -5_767_200], [-18_000, -14_400, -18_000])
