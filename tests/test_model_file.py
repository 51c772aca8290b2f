"""Saved models keep opening, and damaged ones get a clear error.

`python tests/test_model_file.py` adds a fixture for each case that lacks one. Never rewrite an old fixture.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from cases import CASES
from numpy.testing import assert_allclose

import tallybayes as tb
from tallybayes.fitted.file import VERSION

FIXTURES = Path(__file__).parent / "models"


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/*.tb")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_stored_models_still_predict_the_same(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    assert_allclose(tb.load(path).predict_proba(expected["rows"]), expected["probabilities"], atol=1e-9)


def test_every_estimator_has_a_fixture():
    assert {type(tb.load(path)).__name__ for path in FIXTURES.glob("*/*.tb")} == set(tb.ESTIMATORS)


@pytest.fixture
def saved(tmp_path):
    case = next(case for case in CASES if str(case) == "MixedNB-grids")
    case.model().fit(*case.data()).save(tmp_path / "model.tb")
    return tmp_path / "model.tb"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, change(content) if member == name else content)


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("header.json", lambda text: json.dumps(json.loads(text) | {"version": VERSION + 1}), "newer.*Upgrade"),
        ("model.json", lambda text: text.replace(b"green", b"mauve"), "altered"),
        ("0.npy", lambda content: content[:-1] + b"\1", "altered"),
    ],
)
def test_newer_and_altered_files_are_refused(saved, member, change, message):
    rewrite(saved, member, change)
    with pytest.raises(tb.ModelFileError, match=message):
        tb.load(saved)


def test_a_truncated_file_is_refused(saved):
    whole = saved.read_bytes()
    for size in (0, 3, len(whole) // 2, len(whole) - 1):
        saved.write_bytes(whole[:size])
        with pytest.raises(tb.ModelFileError, match="truncated"):
            tb.load(saved)


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_whole(saved, monkeypatch, failure):
    def fail(*args, **kwargs):
        raise failure

    before, model = saved.read_bytes(), tb.load(saved)
    monkeypatch.setattr(np, "save", fail)
    with pytest.raises(type(failure)):
        model.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("labels", [[1, 2], [True, False], ["007", "7"], [1.0, 2.0], np.array([3, 4], np.uint8)])
def test_labels_and_parameters_come_back_as_they_were(labels, tmp_path):
    model = tb.MultinomialNB(alpha=np.array([1, 2.0]), class_weight={labels[0]: 2}).fit([[1, 0], [0, 1]], labels)
    model.save(tmp_path / "m")
    loaded = tb.load(tmp_path / "m")
    assert loaded.classes_.dtype == np.asarray(labels).dtype
    assert (loaded.class_weight, loaded.alpha.tolist()) == ({labels[0]: 2}, [1, 2])


if __name__ == "__main__":
    for case in CASES:
        if not (path := FIXTURES / f"v{VERSION}" / f"{case}.tb").exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            model = case.model().fit(*case.data())
            model.save(path)
            rows = json.loads(case.data(1, rows=6)[0].to_json(orient="records"))
            expected = {"rows": rows, "probabilities": model.predict_proba(rows).tolist()}
            path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
