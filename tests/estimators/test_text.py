"""TextNB's fixed models equal scikit-learn's, and its default learns from words, pieces and unlabelled documents."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn import naive_bayes
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import log_loss
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

import tallybayes as tb
from tests.support.cases import CASES
from tests.support.plain_text import plain_pieces, plain_tokens


def corpus(seed, rows=150):
    X, y = next(case for case in CASES if case.estimator == "TextNB").data(seed, rows, missing=0)
    return X["text"].tolist(), y


TRAIN, Y = corpus(0)
TEST = [*corpus(1, 30)[0], "unknown words only"]


@pytest.mark.parametrize("is_dense", [True, False])
@pytest.mark.parametrize(("ngrams", "alpha"), [(1, 1.0), (3, 0.2)])
@pytest.mark.parametrize("name", ["Multinomial", "Complement", "Bernoulli"])
def test_fixed_models_equal_scikit_learns_on_the_same_tokens(name, ngrams, alpha, is_dense, monkeypatch):
    monkeypatch.setattr("tallybayes.scoring.sparse_terms.DENSE_ENTRIES", 10**6 * is_dense)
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


def test_fixed_models_with_pieces_equal_scikit_learns_on_the_same_tokens():
    counter = CountVectorizer(analyzer=lambda text: plain_tokens(text) + plain_pieces(text, 2, 5))
    theirs = make_pipeline(counter, naive_bayes.MultinomialNB()).fit(TRAIN, Y)
    ours = tb.TextNB("multinomial", char_ngrams=(2, 5)).fit(TRAIN, Y)
    assert_allclose(ours.predict_proba(TEST), theirs.predict_proba(TEST), atol=1e-10)


@pytest.mark.parametrize("lengths", [3, True, (0, 2), (3, 2), (2, 9), (1, 2, 3), "25"])
def test_wrong_lengths_of_pieces_are_refused(lengths):
    with pytest.raises(ValueError, match="char_ngrams must be"):
        tb.TextNB(char_ngrams=lengths).fit(TRAIN, Y)


def surnames(seed, rows=300, words=1):
    """Only their endings tell the class."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 3, rows)
    stems = rng.choice(list("bdgklmrtaeiou"), (rows, words, 5))
    return [
        " ".join("".join(stem) + ["ov", "ini", "son"][c] for stem in row) for row, c in zip(stems, y, strict=True)
    ], y


def test_the_default_takes_pieces_where_words_are_new():
    (X, y), test = surnames(0), surnames(1)
    assert tb.TextNB().fit(X, y).score(*test) > 0.97
    assert tb.TextNB(char_ngrams=False).fit(X, y).score(*test) < 0.5
    assert tb.AutoNB(columns={"name": "text"}).fit({"name": X}, y).score({"name": test[0]}, test[1]) > 0.97
    assert tb.TextNB().fit(*surnames(0, 2600, 20)).char_ngrams_ == (1, 4)
    assert not tb.TextNB().fit(*surnames(0, 400, 150)).char_ngrams_
    assert not tb.TextNB().fit(TRAIN, Y).char_ngrams_


def test_a_word_shows_the_sum_of_its_pieces():
    model = tb.TextNB("multinomial", char_ngrams=(2, 4)).fit(*surnames(0))
    terms = model.explain(["Kozlov bellini kozlov"]).drop_nulls("value")
    for word, times in (("kozlov", 2), ("bellini", 1)):
        alone = model.predict_joint_log_proba([word])[0] - model.class_log_prior_
        assert_allclose(terms.filter(value=word)["score"], times * (alone - alone.mean()))
    assert set(terms["value"]) == {"kozlov", "bellini"}


def test_explanations_of_the_default_add_up_and_speak_in_words():
    X, y = surnames(0, words=2)
    model, rows = tb.TextNB().fit(X, y), ["Kozlov ovov 好吃", "", X[0]]
    sums = model.explain(rows).group_by("row", "class").agg(pl.sum("score")).sort("row", "class")["score"]
    assert_allclose(softmax(sums.to_numpy().reshape(3, 3), axis=1), model.predict_proba(rows), atol=1e-12)
    ranked = model.importances().drop_nulls("value")
    assert not ranked["value"].str.contains("-").any()
    assert all(word.endswith(["ov", "ini", "son"][c]) for word, c in ranked["value", "class"].head(20).rows())
    assert tb.drift(model, X)["psi"][0] < 0.01


def topics(seed, shares, rows):
    """Each topic has 150 words of its own, and five labels show few of them."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), rows, p=shares)
    own = np.where(rng.random((rows, 12)) < 0.5, y[:, None] + 1, 0) * 150 + rng.integers(0, 150, (rows, 12))
    words = np.random.default_rng(9).permutation(1000)[own]
    return np.array([" ".join(f"w{word}" for word in row) for row in words], object), y


def five_each(X, y):
    rows = np.concatenate([np.flatnonzero(y == c)[:5] for c in np.unique(y)])
    return X[rows], y[rows]


@pytest.mark.parametrize("kind", ["auto", "multinomial"])
@pytest.mark.parametrize("shares", [[0.25] * 4, [0.7, 0.1, 0.1, 0.1]])
def test_unlabelled_documents_help_without_false_confidence(kind, shares):
    (X, y), test = topics(0, shares, 1200), topics(1, shares, 500)
    plain = tb.TextNB(kind).fit(*five_each(X, y))
    model = tb.TextNB(kind).fit(*five_each(X, y), unlabelled=X)
    assert model.score(*test) > plain.score(*test) + 0.1
    assert model.predict_proba(test[0]).max(axis=1).mean() < model.score(*test) + 0.05
    assert log_loss(test[1], model.predict_proba(test[0])) < 0.8 * log_loss(test[1], plain.predict_proba(test[0]))
    assert model.class_count_.tolist() == [5] * 4


def test_unlabelled_documents_are_left_out_where_the_labels_do_not_follow_them():
    X, y = topics(0, [0.5, 0.5], 600)
    few = five_each(X, y)[0], [0, 1] * 5
    model = tb.TextNB().fit(*few, unlabelled=X)
    assert model.n_unlabelled_ == 0
    assert_allclose(model.predict_proba(X), tb.TextNB().fit(*few).predict_proba(X))
    with pytest.raises(ValueError, match="unlabelled= has no documents"):
        tb.TextNB().fit(*few, unlabelled=[])


def test_a_model_with_unlabelled_documents_explains_and_goes_on_learning():
    X, y = topics(0, [0.5, 0.5], 600)
    model = tb.TextNB().fit(*five_each(X, y), unlabelled=X)
    assert_allclose(tb.TextNB().fit(*five_each(X, y), unlabelled=X[::-1]).predict_proba(X), model.predict_proba(X))
    terms = tb.explain_row(model, X, top=100)["terms"]
    assert len({(term["term"], term["value"]) for term in terms}) == len(terms)
    assert model.importances()["importance"].is_finite().all()
    assert model.partial_fit(["zebra yak"] * 30, [2] * 30).predict(["zebra"]) == 2


def test_one_model_for_each_tag():
    rng = np.random.default_rng(0)
    tags = rng.random((300, 3)) < 0.4
    words = np.array(["refund", "late", "broken"])
    documents = [" ".join([*words[row], *(f"w{number}" for number in rng.integers(0, 40, 5))]) for row in tags]
    tagger = OneVsRestClassifier(tb.TextNB()).fit(documents[:200], tags[:200] * 1)
    assert (tagger.predict(documents[200:]) == tags[200:]).all()
    assert_allclose(tagger.predict_proba(documents[200:]), tags[200:], atol=0.2)


@pytest.mark.parametrize("n_each", [1, 2, 3])
def test_a_few_labels_do_no_worse_than_the_prior(n_each):
    rng = np.random.default_rng(0)
    texts, y = [" ".join(f"w{n}" for n in rng.zipf(1.3, 20)) for _ in range(600)], np.arange(600) % 2
    losses = []
    for start in range(0, 60, 6):
        rows = slice(start, start + 2 * n_each)
        probabilities = tb.TextNB().fit(texts[rows], y[rows]).predict_proba(texts[100:])
        losses.append(-np.log(probabilities[np.arange(500), y[100:]]).mean())
    assert np.mean(losses) < np.log(2) + 0.02
