"""Saved models keep opening, and damaged ones get a clear error. `store_models.py` adds fixtures."""

import dataclasses
import json
import re
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import tallybayes as tb
from tallybayes.persistence.migrations import _TAGS_2, VERSION
from tallybayes.stored import RECORDS
from tests.support.cases import CASES
from tests.support.model_files import FIXTURES, forged, letters, load

every_fixture = pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*.tb")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)


@every_fixture
def test_stored_models_still_predict_update_and_merge_the_same(path):
    expected, model = json.loads(path.with_suffix(".json").read_text()), load(path)
    rows = expected["rows"]
    assert_allclose(model.predict_proba(rows), expected["probabilities"], atol=1e-9, rtol=0)
    if "updated" in expected:
        merged = load(path).merge(model.fit_shard(rows, expected["labels"]))
        for grown in (merged, model.partial_fit(rows, expected["labels"])):
            assert_allclose(grown.predict_proba(rows), expected["updated"], atol=1e-9, rtol=0)


def test_every_estimator_and_record_has_a_fixture():
    paths = list(FIXTURES.glob(f"v{VERSION}/*.tb"))
    assert {type(load(path)).__name__ for path in paths} == set(tb.ESTIMATORS)
    bodies = b"".join(zipfile.Path(path, "model.json").read_bytes() for path in paths).decode()
    ours = {tag for tag, cls in RECORDS.items() if cls.__module__.startswith("tallybayes.")}
    assert ours - set(re.findall(r'{"([^"]+)": {', bodies)) == set()


def test_the_tags_and_fields_are_those_of_the_snapshot():
    """A field that goes or is renamed needs a migration. Only then, or for a new one, edit the snapshot."""
    load(FIXTURES / "v1" / "TAN.tb")  # which registers every record
    assert json.loads((FIXTURES / f"v{VERSION}" / "records.json").read_text()) == {
        tag: [field.name for field in dataclasses.fields(cls)]
        for tag, cls in RECORDS.items()
        if cls.__module__.startswith("tallybayes.")
    }


def test_every_record_of_format_1_has_a_fixture():
    bodies = b"".join(zipfile.Path(path, "model.json").read_bytes() for path in FIXTURES.glob("v1/*.tb")).decode()
    assert set(re.findall(r'{"([A-Z][^"]+)": {', bodies)) == set(_TAGS_2)


def test_the_fixtures_hold_a_real_vote_and_several_word_shards():
    for folder in FIXTURES.iterdir():
        assert load(folder / "BoostedNB-vote.tb").n_estimators_ > 1
        assert len(load(folder / "TextNB-shards.tb")._model.tallies.parts[0].shards) > 1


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


@pytest.mark.parametrize("folder", sorted(FIXTURES.iterdir()), ids=lambda folder: folder.name)
def test_another_tokenizer_is_refused_but_not_another_name_for_it(folder):
    path = folder / "TextNB-tokenizer.tb"
    assert tb.load(path, tokenizer=lambda text: [*letters(text)]).vocabulary_ == load(path).vocabulary_
    for other in (str.split, list):
        with pytest.raises(tb.ModelFileError, match=r"letters, and .* splits text differently"):
            tb.load(path, tokenizer=other)


@pytest.mark.filterwarnings("ignore:A model file holds no code")
def test_tokenizers_of_one_name_are_told_apart(tmp_path):
    tb.TextNB(tokenizer=lambda text: text.split("|")).fit(["a|b", "c|d"], [0, 1]).save(tmp_path / "m")
    with pytest.raises(tb.ModelFileError, match="splits text differently"):
        tb.load(tmp_path / "m", tokenizer=lambda text: text.split(";"))


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("v1/*.tb")), ids=lambda path: path.stem)
def test_models_of_format_1_give_reasons_and_drift(path):
    model, rows = load(path), json.loads(path.with_suffix(".json").read_text())["rows"]
    sums = (
        model.explain(rows, by="column")["row", "class", "score"]
        .group_by("row", "class")
        .sum()
        .sort("row", "class")["score"]
        .to_numpy()
    )
    assert_allclose(softmax(sums.reshape(len(rows), -1), axis=1), model.predict_proba(rows), atol=1e-9)
    assert tb.drift(model, rows)["missing"].is_between(0, 1).all()


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/*.tb.rows")), ids=lambda path: path.name)
def test_stored_journals_still_open(path):
    model = load(path.with_suffix(""))
    assert len(model._kept.rows.labels) + model._kept.held.earlier.n_rows == model.class_count_.sum() == 345


def test_an_older_model_that_lacks_counts_opens_and_learns_but_does_not_unlearn():
    model = load(FIXTURES / "v2" / "TAN.tb")
    expected = json.loads((FIXTURES / "v2" / "TAN.json").read_text())
    model._fitted = dataclasses.replace(model._fitted, lacks_counts=True)
    model.partial_fit(expected["rows"], expected["labels"])
    assert_allclose(model.predict_proba(expected["rows"]), expected["updated"], atol=1e-9)
    with pytest.raises(ValueError, match="cannot be unlearned exactly"):
        model.unlearn(expected["rows"], expected["labels"])
