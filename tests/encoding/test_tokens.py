"""The tokenizer gives the same words and pieces as a plain reference."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tallybayes as tb
from tallybayes.encoding.text.tokenizer import Tokenizer
from tallybayes.tables.frame_adapters import as_table
from tests.support.plain_text import plain_pieces, plain_tokens


def tokens(texts, longest=1, char_ngrams=None):
    (stream, spans), offsets, *_ = Tokenizer(range(1), longest, None, char_ngrams).split(
        as_table(texts, takes_documents=True)
    )
    flat = [stream[start:stop].tobytes().decode() for start, stop in spans]
    return [flat[start:stop] for start, stop in itertools.pairwise(offsets)]


TRICKY = "aZ_9 \0\n.,不好吃カｶﾞ가ᅡᆨßİı$€ـَΣȺﬁ½…™©①Ａ，กิ่कि\u0301\u0327\u200d\u200b\ufe0f\xad👍🏽\ud800"
texts = st.text(st.sampled_from(TRICKY) | st.characters(), max_size=30)


@settings(max_examples=500)
@given(st.lists(texts, min_size=1, max_size=4), st.integers(1, 3))
def test_tokens_equal_the_plain_reference(documents, longest):
    assert tokens(documents, longest) == [plain_tokens(text, longest) for text in documents]


@settings(max_examples=100)
@given(st.lists(texts, min_size=1, max_size=4), st.integers(1, 4), st.integers(0, 4))
def test_pieces_equal_the_plain_reference(documents, shortest, more):
    lengths = shortest, shortest + more
    assert tokens(documents, 2, lengths) == [plain_tokens(text, 2) + plain_pieces(text, *lengths) for text in documents]


def test_only_the_start_of_a_long_document_is_cut_into_pieces():
    (found,) = tokens(["é" * 100_000 + " end"], 1, (8, 8))
    assert found[1] == "end"
    assert len(found) == 2 + 1 + 2**15


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I ❤️ Straße, CAFÉ/cafe\u0301!", "i ❤ strasse café café"),
        ("不好吃，ｉPhone很好", "不 不好 好 好吃 吃 iphone 很 很好 好"),
        ("नमस्ते दुनिया", "नमस्ते दुनिया"),
        ("a\ud800b", "a b"),
        ("İSTANBUL istanbul ISPARTA ısparta", "istanbul istanbul isparta isparta"),
        ("كِتَاب كتـــاب שָׁלוֹם", "كتاب كتاب שלום"),
        ("vi\u200bagra $5 5€", "viagra $ 5 5 €"),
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
