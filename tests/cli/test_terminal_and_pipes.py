"""Commands write cleanly to a terminal, a pipe or a closed stream."""

import errno
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import tallybayes as tb
from tallybayes.cli.terminal import Terminal
from tests.support.processes import COMMAND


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


def test_windows_gets_its_own_quotes_and_its_closed_pipe_is_quiet(monkeypatch):
    from tallybayes.cli.app import _is_closed_pipe

    monkeypatch.setattr("sys.platform", "win32")
    assert Terminal().option("y", "bill length") == '--target "bill length"'
    assert _is_closed_pipe(OSError(errno.EINVAL, "Invalid argument"))
    assert not _is_closed_pipe(OSError(errno.EINVAL, "Invalid argument", "a?.csv"))


@pytest.fixture
def small(cli):
    Path("t.csv").write_text("x,y\n" + "1,\x1b[2Ja\n2,b\n" * 3)
    cli("train", "t.csv", "--target", "y", "--model", "gaussian")
    return [*COMMAND, "predict", "t.tb", "t.csv"]


@pytest.mark.parametrize("name", ["/dev/stdout", "-"])
def test_standard_output_by_name_is_appended_to(small, name):
    Path("log.csv").write_text("earlier\n")
    with Path("log.csv").open("a") as log:
        subprocess.run([*small, "-o", name], stdout=log, check=True)
    assert Path("log.csv").read_text().startswith("earlier\nprediction,")
    assert not Path("-").exists()


def test_a_model_on_standard_output_is_whole(small):
    result = subprocess.run([*COMMAND, "merge", "t.tb", "t.tb", "-o", "-"], capture_output=True, check=True)
    Path("piped.tb").write_bytes(result.stdout)
    assert tb.load("piped.tb").class_count_.sum() == 12


def test_closed_standard_output_gets_one_line(small):
    result = subprocess.run(small, preexec_fn=lambda: os.close(1), stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (1, "error: Standard output is closed.\n")


def test_a_terminal_gets_no_control_characters(small):
    ours, theirs = pty.openpty()
    subprocess.run(small, stdout=theirs, check=True)
    shown = os.read(ours, 10_000)
    assert b"\x1b" not in shown
    assert b"\\x1b[2Ja" in shown
