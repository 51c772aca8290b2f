"""The models in `tests/models/` keep opening with the same answers. `tests/store_models.py` adds to them."""

import dataclasses
import json
import re
import zipfile

import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import tallybayes as tb
from tallybayes.persistence.migrations import _TAGS_2, VERSION
from tallybayes.stored import RECORDS
from tests.support.model_files import FIXTURES, letters, load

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


@pytest.mark.parametrize("folder", sorted(FIXTURES.iterdir()), ids=lambda folder: folder.name)
def test_another_tokenizer_is_refused_but_not_another_name_for_it(folder):
    path = folder / "TextNB-tokenizer.tb"
    assert tb.load(path, tokenizer=lambda text: [*letters(text)]).vocabulary_ == load(path).vocabulary_
    for other in (str.split, list):
        with pytest.raises(tb.ModelFileError, match=r"letters, and .* splits text differently"):
            tb.load(path, tokenizer=other)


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
