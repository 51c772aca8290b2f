"""The library changes nothing for its neighbours in a process, and its cache of kernels can be trusted."""

import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

import tallybayes as tb
from tallybayes.kernels.jit import kernel_files
from tests.support.paths import PACKAGE
from tests.support.processes import python


def test_numba_and_csv_stay_as_they_were(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n" + 'x,"' + "long " * 100_000 + '" cell\n')
    code = """
import csv, numba, tallybayes as tb
from numba.experimental import jitclass
limit = csv.field_size_limit()
tb.GaussianNB
assert tb.read_table("t.csv").collect().height == 1 and csv.field_size_limit() == limit

@jitclass([("x", numba.int64)])
class Box:
    def __init__(self):
        self.x = 7

print(Box().x)
"""
    result = python(code, tmp_path)
    assert result.stdout == "7\n", result.stderr


def test_the_cache_is_keyed_on_every_file_with_compiled_code():
    compiled = {
        path
        for path in PACKAGE.rglob("*.py")
        if {"@kernel", "@helper", "@intrinsic"} & set(path.read_text().splitlines())
    }
    assert compiled <= set(kernel_files())


def test_the_cache_follows_a_helpers_file_and_survives_damage(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "tallybayes", ignore=shutil.ignore_patterns("__pycache__"))
    kernels, code = tmp_path / "tallybayes" / "kernels", "from tallybayes.kernels.outer import outer; print(outer())"
    helper = "from tallybayes.kernels.jit import helper\n@helper\ndef inner():\n    return {}\n"
    (kernels / "outer.py").write_text(
        "from .inner import inner\nfrom .jit import kernel\n@kernel\ndef outer():\n    return inner()\n"
    )
    for answer in (1, 22):
        (kernels / "inner.py").write_text(helper.format(answer))
        assert python(code, tmp_path, NUMBA_CACHE_DIR="cache").stdout == f"{answer}\n"
    for suffix in ("nbc", "nbi"):  # the machine code, and the index of it
        (path,) = (tmp_path / "cache").rglob(f"*.{suffix}")
        content = path.read_bytes()
        path.write_bytes(content[: len(content) // 4] + bytes(99) + content[len(content) // 4 + 99 :])
        assert python(code, tmp_path, NUMBA_CACHE_DIR="cache").stdout == "22\n"


def test_without_the_compiler_a_command_says_so_in_one_line(penguins):
    code = f"from tallybayes.cli.app import run; run(['train', {str(penguins)!r}, '--target', 'species'])"
    assert python(code, NUMBA_DISABLE_JIT="1").stderr.endswith("only run compiled. Unset NUMBA_DISABLE_JIT.\n")


def on_a_terminal(code, tmp_path):
    """All that a process writes there."""
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=tmp_path, stdout=terminal, stderr=terminal, env=environment
    ):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # which is how a terminal ends
            while part := os.read(screen, 2**16):
                shown += part
    os.close(screen)
    return shown.decode()


@pytest.mark.parametrize("quiet_seconds", [0, 600])
def test_a_long_command_shows_progress_and_erases_it_before_its_result(quiet_seconds, penguins, tmp_path):
    tb.train(penguins, "species", model="mixed", output=tmp_path / "m.tb")
    code = f"""
from tallybayes.cli import app, progress
progress._QUIET_SECONDS = {quiet_seconds}
app.run(["predict", "m.tb", {str(penguins)!r}])
"""
    before, header, rows = on_a_terminal(code, tmp_path).partition("prediction,p_")
    assert header
    assert ("Working" in before) == before.endswith("\x1b[2K") == (not quiet_seconds)
    assert "\x1b" not in rows


def test_progress_ends_before_a_pipe_prints_the_result(penguins, tmp_path):
    tb.train(penguins, "species", model="mixed", output=tmp_path / "m.tb")
    code = f"""
import os, subprocess
from tallybayes.cli import app, progress
progress._QUIET_SECONDS = 0
reader = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
os.dup2(reader.stdin.fileno(), 1)
app.run(["predict", "m.tb", {str(penguins)!r}])
"""
    before, header, rows = on_a_terminal(code, tmp_path).partition("prediction,p_")
    assert header
    assert "Working" in before
    assert "\x1b" not in rows


def test_the_first_fit_has_the_search_compiled_by_a_second_process(monkeypatch):
    started = []

    class Recorded(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            started.append(self)

    X, y = {"x": list(range(40))}, [0] * 20 + [1] * 20
    usual = tb.AutoNB().fit(X, y).predict_proba(X)
    monkeypatch.setattr("tallybayes.models.auto.first_fit.awaits_first_use", lambda kernel: True)
    monkeypatch.setattr(subprocess, "Popen", Recorded)
    assert (tb.AutoNB(n_jobs=2).fit(X, y).predict_proba(X) == usual).all()
    assert [helper.returncode for helper in started] == [0]
