"""Choose the tokens that the default text model counts."""

from dataclasses import replace

import numpy as np

from tallybayes.encoding.text.corpus import read_corpus
from tallybayes.encoding.text.tokenizer import Tokenizer, Tokens
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.vocabulary import Lexicon, Spans
from tallybayes.tallies.word_counts import EACH_ONCE

_PIECES = 1, 4  # longer ones cost more, and gained nothing on the benchmark sets
_LEAST_ROWS = 10  # in an example of a few lines, chance letters would outweigh the words
_FEW_WORDS = 50_000  # in all the documents
_SHORT, _LONG = 14, 40  # words in a document
_CLOSED = 0.005  # a share of words that occur once, below which no new ones will come
_NEW_WORDS = 0.12  # English has a share of about 0.05, and Korean 0.4


def choose_word_ngrams(tokenizer: Tokenizer, data: Labelled) -> Tokenizer:
    """Return a tokenizer that counts pairs of words too, unless documents are long and many.

    There, pairs cost most and add least.
    """
    length = _mean_length(tokenizer, data.sample(64))
    return replace(tokenizer, ngrams=2 if length <= _LONG or length * len(data.labels) <= 2 * _FEW_WORDS else 1)


def choose_char_ngrams(tokenizer: Tokenizer, data: Labelled) -> Tokenizer:
    """Return a tokenizer that counts pieces of words too, if whole words leave a document little evidence.

    Pieces are character n-grams, and take several times as long.
    """
    n_rows = len(data.labels)
    if tokenizer.function is not None or n_rows < _LEAST_ROWS:
        return tokenizer
    if _mean_length(tokenizer, data.sample(64)) > max(2 * _LONG, _FEW_WORDS / n_rows):
        return tokenizer
    words, offsets, *_ = _split_words(tokenizer, data.sample(512))
    length = offsets[-1] / (len(offsets) - 1)
    numbers = Lexicon().add(words)
    if (np.bincount(numbers) == 1).sum() <= _CLOSED * len(numbers):
        return tokenizer
    if length <= _SHORT or length * n_rows <= _FEW_WORDS or _new_word_share(tokenizer, data, words) > _NEW_WORDS:
        return replace(tokenizer, char_ngrams=_PIECES)
    return tokenizer


def _split_words(tokenizer: Tokenizer, sample: Labelled) -> Tokens:
    return replace(tokenizer, ngrams=1, char_ngrams=None).split(sample.table)


def _mean_length(tokenizer: Tokenizer, sample: Labelled) -> float:
    """Return the mean number of words in a document."""
    return _split_words(tokenizer, sample).offsets[-1] / len(sample.labels)


def _new_word_share(tokenizer: Tokenizer, data: Labelled, some_words: Spans) -> float:
    """Return the Good-Turing estimate of a new document's unseen words: the share that only one document has."""
    vocabulary, documents = read_corpus(tokenizer, data)
    return np.mean(documents._replace(values=EACH_ONCE).totals(len(vocabulary))[vocabulary.find(some_words)] == 1)
