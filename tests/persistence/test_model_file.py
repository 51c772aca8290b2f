"""A saved model comes back as it was, and a damaged one gets a clear error."""

import json
import zipfile

import numpy as np
import pytest

import tallybayes as tb
from tallybayes.persistence.migrations import VERSION
from tests.support.cases import CASES
from tests.support.model_files import forged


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


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda body, arrays: arrays[-1].put(3, np.nan), "NaN or infinity in counts.cells"),
        (lambda body, arrays: arrays[-1].put(3, -0.5), "negative count in counts.cells"),
        (lambda body, arrays: body.replace(b'{"kde": {', b'{"spline": {'), "record 'spline'.*Upgrade.*import"),
        (lambda body, arrays: body.replace(b'"grids"', b'"knots"'), "field kde.knots.*Upgrade"),
    ],
)
def test_a_file_with_a_right_checksum_and_wrong_contents_names_the_cause(saved, change, message):
    with pytest.raises(tb.ModelFileError, match=message):
        tb.load(forged(saved, change))


@pytest.mark.filterwarnings("ignore:A model file holds no code")
def test_tokenizers_of_one_name_are_told_apart(tmp_path):
    tb.TextNB(tokenizer=lambda text: text.split("|")).fit(["a|b", "c|d"], [0, 1]).save(tmp_path / "m")
    with pytest.raises(tb.ModelFileError, match="splits text differently"):
        tb.load(tmp_path / "m", tokenizer=lambda text: text.split(";"))
