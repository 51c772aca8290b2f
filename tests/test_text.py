"""TextNB: its tokens against a plain reference, and its models against scikit-learn's."""

import itertools
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cases import CASES
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import naive_bayes
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

import tallybayes as tb
from tallybayes.encoding.text.characters import UNSPACED_SCRIPTS
from tallybayes.encoding.text.tokenizer import Tokenizer
from tallybayes.tables.frame_adapters import as_table


def plain_tokens(text, longest=1):
    units, kind = [], None  # each unit with what stands before it
    for char in unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold()):
        group = unicodedata.category(char)
        if (group == "Cf" and char != "\u200b") or unicodedata.name(char, "").startswith("VARIATION SELECTOR"):
            continue
        if char.isalnum() or char == "_":
            new = "unspaced" if UNSPACED_SCRIPTS.match(char) and group != "Nd" else "word"
        else:
            new = "symbol" if group == "So" and char != "\ufffd" else None
        if (group[0] == "M" and kind) or new == kind == "word":
            units[-1] += char
            continue
        if new:
            units.append(char if new == kind == "unspaced" else " " + char)
        kind = new
    return [
        "".join(units[start:stop]).lstrip(" ")
        for start in range(len(units))
        for stop in range(start + 1, len(units) + 1)
        if stop - start <= longest or (stop - start == 2 and units[start + 1][0] != " ")
    ]


def tokens(texts, longest=1):
    (stream, spans), offsets, *_ = Tokenizer(range(1), longest).split(as_table(texts, takes_documents=True))
    flat = [stream[start:stop].tobytes().decode() for start, stop in spans]
    return [flat[start:stop] for start, stop in itertools.pairwise(offsets)]


TRICKY = "aZ_9 \0\n.,不好吃カｶﾞ가ᅡᆨßİΣȺﬁ½…™©①Ａ，กิ่कि\u0301\u0327\u200d\u200b\ufe0f\xad👍🏽\ud800"
texts = st.text(st.sampled_from(TRICKY) | st.characters(), max_size=30)


@settings(max_examples=500)
@given(st.lists(texts, min_size=1, max_size=4), st.integers(1, 3))
def test_tokens_equal_the_plain_reference(documents, longest):
    assert tokens(documents, longest) == [plain_tokens(text, longest) for text in documents]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I ❤️ Straße, CAFÉ/cafe\u0301!", "i ❤ strasse café café"),
        ("不好吃，ｉPhone很好", "不 不好 好 好吃 吃 iphone 很 很好 好"),
        ("नमस्ते दुनिया", "नमस्ते दुनिया"),
        ("a\ud800b", "a b"),
    ],
)
def test_tokens_by_hand(text, expected):
    assert tokens([text]) == [expected.split()]


def test_long_words_that_differ_in_one_place_stay_apart():
    words = ["x" * place + "y" + "x" * (size - place) for size in (6, 7, 8, 15, 16, 40) for place in range(size)]
    words += ["z" * 2**20, "z" * 2**20 + "z", *(f"w{number}" for number in range(60_000))]
    model = tb.TextNB("multinomial").fit([" ".join(words), "other"], [0, 1])
    assert list(model.vocabulary_) == [*words, "other"]


def test_a_document_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("tallybayes.encoding.text.tokenizer.MAX_CELL_CHARACTERS", 100)
    assert tb.TextNB().fit(["a" * 60, "b" * 60], [0, 1]).predict(["a" * 60, "b" * 60]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="limit of 100 characters"):
        tb.TextNB().fit(["a" * 101, "b"], [0, 1])


def corpus(seed, rows=150):
    X, y = next(case for case in CASES if case.estimator == "TextNB").data(seed, rows, missing=0)
    return X["text"].tolist(), y


TRAIN, Y = corpus(0)
TEST = [*corpus(1, 30)[0], "unknown words only"]


@pytest.mark.parametrize("is_dense", [True, False])
@pytest.mark.parametrize(("ngrams", "alpha"), [(1, 1.0), (3, 0.2)])
@pytest.mark.parametrize("name", ["Multinomial", "Complement", "Bernoulli"])
def test_fixed_models_equal_scikit_learns_on_the_same_tokens(name, ngrams, alpha, is_dense, monkeypatch):
    monkeypatch.setattr("tallybayes.scoring.words.DENSE_ENTRIES", 10**6 * is_dense)
    counter = CountVectorizer(analyzer=lambda text: plain_tokens(text, ngrams))
    theirs = make_pipeline(counter, getattr(naive_bayes, f"{name}NB")(alpha=alpha)).fit(TRAIN, Y)
    ours = tb.TextNB(name.lower(), ngrams=ngrams, alpha=alpha).fit(TRAIN, Y)
    assert_allclose(ours.predict_proba(TEST), theirs.predict_proba(TEST), atol=1e-10)


def test_rennies_transforms_and_later_words():
    later, later_y = ["newt newt red", "newt cat"], ["ant", "bee"]
    counter = CountVectorizer(analyzer=plain_tokens)
    counts = counter.fit_transform(TRAIN + later).toarray()
    frequencies = (counts[:150] > 0).sum(axis=0)
    idf = np.log(150 / np.where(frequencies, frequencies, frequencies[frequencies > 0].min()))
    theirs = naive_bayes.ComplementNB(norm=True).fit(normalize(np.log1p(counts) * idf), [*Y, *later_y])
    ours = tb.TextNB("complement", sublinear_tf=True, use_idf=True, length_norm=True, norm=True)
    ours.fit(TRAIN, Y).partial_fit(later, later_y)
    assert_allclose(ours.predict_proba(TEST + later), theirs.predict_proba(counter.transform(TEST + later)))


@pytest.mark.parametrize("limit", [{"min_count": 3}, {"max_features": 2}])
def test_rare_words_are_passed_over_until_they_are_common(limit):
    model = tb.TextNB("multinomial", **limit).fit(["a a a b x", "c c c b"], [0, 1])
    expected = tb.TextNB("multinomial").fit(["a a a", "c c c"], [0, 1])
    assert_allclose(model.predict_proba(["a b x x"]), expected.predict_proba(["a"]))
    assert model.partial_fit(["x x x x"], [1]).predict(["x"]) == 1


@pytest.mark.parametrize(
    "form", [tuple, iter, np.array, pd.Series, pl.Series, pa.array, lambda texts: pa.chunked_array([texts])]
)
def test_documents_in_any_container(form):
    expected = tb.TextNB().fit(TRAIN, Y).predict_proba(TEST)
    assert_allclose(tb.TextNB().fit(form(TRAIN), Y).predict_proba(form(TEST)), expected)


@pytest.mark.parametrize("model", ["auto", "multinomial", "bernoulli"])
def test_empty_and_missing_documents_get_the_prior(model):
    prior = np.unique(Y, return_counts=True)[1] / len(Y)
    assert_allclose(tb.TextNB(model).fit(TRAIN, Y).predict_proba(["", None, np.nan]), [prior] * 3)


def test_a_tokenizer_of_ones_own_is_needed_again_on_load(tmp_path):
    model = tb.TextNB("multinomial", tokenizer=str.split, ngrams=2).fit(["A-1 b", "c"], [0, 1])
    assert set(model.vocabulary_) == {"A-1", "A-1 b", "b", "c"}
    with pytest.warns(UserWarning, match=r"load will need the tokenizer builtins\.str\.split"):
        model.save(tmp_path / "m")
    with pytest.raises(ValueError, match=r"needs the tokenizer.*load\(path, tokenizer="):
        tb.load(tmp_path / "m")
    assert_allclose(tb.load(tmp_path / "m", tokenizer=str.split).predict_proba(["A-1"]), model.predict_proba(["A-1"]))
    with pytest.raises(ValueError, match="list of strings"):
        tb.TextNB(tokenizer=str.lower).fit(["a"], [0])


def test_the_default_is_calibrated_where_words_repeat_each_other():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 3000)
    hints = y ^ (rng.random(3000) < 0.2)
    documents = [" ".join(f"w{hint}{copy}" for copy in rng.integers(0, 30, 12)) for hint in hints]
    probabilities = tb.TextNB().fit(documents[:2000], y[:2000]).predict_proba(documents[2000:])
    assert probabilities.max(axis=1).mean() == pytest.approx(0.8, abs=0.04)
    assert log_loss(y[2000:], probabilities) < 0.53


def test_the_default_uses_word_order_and_learns_later_words_and_classes():
    model = tb.TextNB().fit(["dog bites man", "man bites dog"] * 40, ["usual", "news"] * 40)
    assert model.predict(["a man bites", "a dog bites"]).tolist() == ["news", "usual"]
    assert model.partial_fit(["zebra", "yak"] * 3, ["news", "usual"] * 3).predict(["zebra", "yak"]).tolist() == [
        "news",
        "usual",
    ]
    assert model.partial_fit(["rain falls"] * 30, ["weather"] * 30).predict(["rain", "man bites dog"]).tolist() == [
        "weather",
        "news",
    ]


def test_free_text_is_a_column_kind():
    table = {"id": [f"T-{number}" for number in range(150)], "subject": TRAIN, "country": ["New Zealand", "Peru"] * 75}
    mixed, text = tb.MixedNB().fit(table, Y), tb.TextNB("multinomial").fit(table, Y)
    assert mixed.columns_ == {"id": "ignore", "subject": "text", "country": "categorical"}
    assert_allclose(mixed.predict_proba({"subject": TEST, "country": [None] * len(TEST)}), text.predict_proba(TEST))
    chinese = ["送餐很快味道不错" + chr(0x4E00 + number) for number in range(150)]
    assert tb.MixedNB().fit({"review": chinese}, Y).columns_ == {"review": "text"}


def test_boosting_takes_documents():
    assert tb.BoostedNB(tb.TextNB("multinomial")).fit(TRAIN, Y).score(*corpus(1)) > 0.7
