"""Any mix of calls leaves a model with the counts of a plain list of weighted rows, in memory and in a file."""

import copy
import pickle
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from numpy.testing import assert_allclose

import tallybayes as tb

MOST_ROWS = 150  # in place of the real limit, so that a short run settles its plan
SIZES = st.sampled_from([1, 2, 4, 5, 9, 10, 11, 12, 13, 20, 41, MOST_ROWS - 1, MOST_ROWS, MOST_ROWS + 1])
MODELS = {"auto": tb.AutoNB, "text": tb.TextNB, "mixed": tb.MixedNB, "tan": tb.TAN}


class Life(RuleBasedStateMachine):
    """`model` lives in memory. Its twin at `path` gets each change through `update_model`."""

    kind = "auto"

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name, "m.tb")
        self.rng, self.n_made, self.gone, self.positive = np.random.default_rng(0), 0, [], None

    def teardown(self):
        self.folder.cleanup()

    def batch(self, size, classes="ab"):
        """Each row has a tag of its own, by which it can be found in a file."""
        y = self.rng.choice(list(classes), size)
        number = np.array([ord(label) for label in y])
        tags = [f"tag{self.n_made + place}x" for place in range(size)]
        self.n_made += size
        words = [f"w{(own + self.rng.integers(2)) % 4} w{self.rng.integers(9)}" for own in number]
        if self.kind == "text":
            columns = {"text": [f"{some} {tag}" for some, tag in zip(words, tags, strict=True)]}
        else:
            columns = {"tag": tags, "shop": [some[:2] for some in words], "x": self.rng.normal(number % 3)}
        weights = {"w": self.rng.choice([1.0, 2.0], size)} if self.is_weighted else {}
        return pd.DataFrame(columns | weights | {"y": y}, index=tags)

    def note(self, rows):
        self.rows = pd.concat([self.rows, rows.assign(now=rows.get("w", 1.0), fading=1.0)])

    @initialize(size=SIZES, is_weighted=st.booleans(), is_trained=st.booleans())
    def start(self, size, is_weighted, is_trained):
        self.is_weighted, self.rows, self.gone, self.positive = is_weighted, None, [], None
        rows, weight = self.batch(size), "w" if is_weighted else None
        self.model = MODELS[self.kind]().fit(rows, "y", weight)
        self.has_all_rows = not is_trained and size < MOST_ROWS
        if is_trained:
            self.model.save(self.path)
            self.model = pickle.loads(pickle.dumps(self.model))
        else:
            self.path.unlink(missing_ok=True)
            tb.update_model(self.path, rows, "y", sample_weight=weight, model=self.kind)
        self.note(rows)

    @rule(size=SIZES)
    def fit_again(self, size):
        self.start(size, self.is_weighted, is_trained=self.has_all_rows)

    @rule(size=SIZES, classes=st.sampled_from(["ab", "ab", "a", "b", "abc"]))
    def add(self, size, classes):
        self.note(rows := self.batch(size, classes))
        self.model.partial_fit(rows, "y")
        tb.update_model(self.path, rows)

    @rule(size=SIZES)
    def add_two_batches(self, size):
        self.add(size, "ab")
        self.add(size // 2 + 1, "ab")

    @precondition(lambda self: len(self.rows) > 3)
    @rule(share=st.sampled_from([0, 0.5, 0.99]), size=st.integers(1, 2))
    def unlearn(self, share, size):
        first = int(share * (len(self.rows) - size))
        rows = self.rows[first : first + size]
        asked, before = rows.drop(columns=["now", "fading"]), self.path.read_bytes()
        is_exact = self.has_all_rows and self.model._kept and rows["fading"].min() > 0.03
        is_plain = not self.model._model.lacks_counts and not self.model._model.has_decayed
        try:
            self.model.unlearn(asked, "y")
        except ValueError:
            assert not is_exact
            assert not is_plain
            with pytest.raises(ValueError, match=r"cannot be unlearned exactly|has decayed|never added"):
                tb.update_model(self.path, asked, remove=True)
            assert self.path.read_bytes() == before
        else:
            tb.update_model(self.path, asked, remove=True)
            self.rows = self.rows.drop(rows.index)
            self.gone += list(rows.index)

    @precondition(lambda self: self.rows["fading"].min() > 0.1)
    @rule(factor=st.sampled_from([0.9, 0.45]))
    def decay(self, factor):
        self.model.decay(factor)
        tb.update_model(self.path, decay=factor)
        self.rows[["now", "fading"]] *= factor

    @rule()
    def fix_plan(self):
        self.model.fix_plan()
        tb.update_model(self.path, fix_plan=True)

    @rule(size=SIZES)
    def merge(self, size):
        self.note(rows := self.batch(size))
        shard = self.model.fit_shard(rows, "y")
        self.model = self.model.merge(shard)
        tb.merge_models([self.path, shard], self.path)

    @rule()
    def save_and_load(self):
        self.model.save(other := self.path.with_name("other.tb"), keep_rows=True)
        self.model = tb.load(other)
        self.model.save(other, keep_rows=False)
        other.unlink()
        tb.load(self.path).save(self.path)

    @rule()
    def lose_the_journal(self):
        self.model, self.has_all_rows = pickle.loads(pickle.dumps(self.model)), False
        self.path.with_name("m.tb.rows").unlink(missing_ok=True)

    @invariant()
    def the_file_equals_the_model(self):
        loaded = tb.load(self.path)
        assert loaded.classes_.tolist() == self.model.classes_.tolist()
        assert_allclose(loaded.predict_proba(self.rows[-30:]), self.model.predict_proba(self.rows[-30:]), atol=1e-9)

    @invariant()
    def the_counts_are_those_of_the_list(self):
        counts = self.rows.groupby("y")["now"].sum()
        assert dict(zip(self.model.classes_, self.model.class_count_, strict=True)) == pytest.approx(counts.to_dict())
        if not self.model._model.lacks_counts:
            recounted = copy.copy(self.model).fit_shard(self.rows, "y", self.rows["now"].to_numpy())
            assert_allclose(self.model.predict_proba(self.rows), recounted.predict_proba(self.rows), atol=1e-6)

    @invariant()
    def what_was_unlearned_is_in_no_file(self):
        files = list(self.path.parent.iterdir())
        assert {file.name for file in files} <= {"m.tb", "m.tb.rows"}
        content = b"".join(file.read_bytes() for file in files)
        assert [tag for tag in self.gone if tag.encode() in content] == []

    @invariant()
    def the_positive_class_stays(self):
        classes = self.model.classes_.tolist()
        if self.positive not in classes:
            self.positive = None
        if len(classes) == 2:
            self.positive = self.positive or classes[self.model._model.positive()]
            assert classes[tb.load(self.path)._model.positive()] == self.positive
        assert tb.load(self.path)._model.schema.weight == ("w" if self.is_weighted else None)


@pytest.mark.parametrize("kind", MODELS)
def test_any_mix_of_calls(kind, monkeypatch):
    monkeypatch.setattr("tallybayes.sources.kept.MOST_ROWS", MOST_ROWS)
    monkeypatch.setattr(Life, "kind", kind)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        run_state_machine_as_test(Life, settings=settings(max_examples=25, stateful_step_count=14))
