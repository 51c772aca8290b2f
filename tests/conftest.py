"""Every test may use these fixtures, and Hypothesis runs from a fixed seed."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tallybayes.cli.app import run
from tests.support.paths import ROOT

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=15, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def shared():
    """Public data and Weka's outputs, which are not part of the project."""
    path = Path(os.environ.get("TALLYBAYES_DATA", ROOT.parent / "shared"))
    if not (path / "data").is_dir():
        pytest.skip("no public data; set TALLYBAYES_DATA to its folder")
    return path


@pytest.fixture
def penguins():
    return ROOT / "examples" / "penguins.csv"


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in a scratch folder, and returns its output; or, with fails=True, its one line of error."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, fails=False):
        status = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert bool(status) == fails, err
        if fails:
            assert len(err.splitlines()) == 1
        return err if fails else out

    return call
