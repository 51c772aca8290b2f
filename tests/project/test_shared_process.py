"""The library leaves its neighbours in a process alone, and its threads and helper process end cleanly."""

import subprocess
import sys

import tallybayes as tb
from tallybayes.base.interface import CURRENT, option
from tallybayes.base.threads import run_in_threads
from tallybayes.cli.terminal import Terminal
from tallybayes.models.auto.first_fit import _SMALL_SEARCH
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


def test_without_the_compiler_a_command_says_so_in_one_line(penguins):
    code = f"from tallybayes.cli.app import run; run(['train', {str(penguins)!r}, '--target', 'species'])"
    assert python(code, NUMBA_DISABLE_JIT="1").stderr.endswith("only run compiled. Unset NUMBA_DISABLE_JIT.\n")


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


def test_threads_work_while_python_shuts_down():
    code = """
import atexit, threading
from tallybayes.base.threads import read_ahead, run_in_threads
def work():
    print(sum(run_in_threads(sum, range(10), 2)), list(read_ahead("ab")))
atexit.register(work)
threading.Thread(target=lambda: (threading.main_thread().join(), work())).start()
"""
    for start in ("", "work()"):
        done = python(code + start)
        assert (done.stdout, done.stderr) == ("45 ['a', 'b']\n" * (2 + bool(start)), "")


def test_a_worker_thread_gives_advice_in_the_words_of_its_caller():
    with CURRENT.set(Terminal()):
        assert run_in_threads(lambda _: option("missing"), range(2), 2) == ["--missing"] * 2


def test_the_process_that_compiles_ends_when_its_parent_has_gone():
    waiting = _SMALL_SEARCH.partition("from tallybayes")[0] + "threading.Event().wait()"
    assert subprocess.run([sys.executable, "-c", waiting], input=b"", timeout=60).returncode == 1
