"""The evidence of a text term, word by word. A word is credited with its own evidence and with that of its pieces."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from tallybayes.base.arrays import Array
from tallybayes.encoding.text.piece_kernels import FIRST_PIECE, WORD
from tallybayes.encoding.text.tokenizer import UNSPACED_SCRIPTS, Tokens
from tallybayes.kernels.lanes import padded_zeros
from tallybayes.scoring.sparse_terms import WordScores, word_blocks
from tallybayes.tables.cell import escape_surrogates
from tallybayes.tables.table import Table
from tallybayes.tallies.vocabulary import Lexicon, Spans, Vocabulary
from tallybayes.tallies.word_counts import EACH_ONCE, Lines


class WordEntries(NamedTuple):
    """An entry for each word of each document that gives evidence: its row, its spelling and its padded scores."""

    rows: Array
    words: pl.Series
    scores: Array
    gets_constant: Array | None  # marks the documents that get the term's constant


def word_scores(term: WordScores, table: Table) -> WordEntries:
    """Score each word of each document."""
    spans = table.spans(1)  # in chunks, since a word's pieces take far more room than its scores
    if len(spans) == 1:
        return _score_chunk(term, table, 0)
    rows, words, scores, marks = zip(*(_score_chunk(term, table.take(span), span.start) for span in spans), strict=True)
    gets_constant = None if marks[0] is None else np.concatenate(marks)
    return WordEntries(np.concatenate(rows), pl.concat(words), np.concatenate(scores), gets_constant)


def _score_chunk(term: WordScores, chunk: Table, first_row: int) -> WordEntries:
    lines, gets_constant = term.source.read(chunk)
    lines, vocabulary = lines.sum_repeats(term.n_words), term.source.vocabulary
    if term.source.tokenizer.char_ngrams:
        rows, vocabulary, words, parts = _group_by_word(term.source.tokenizer.split(chunk), lines, vocabulary)
    else:
        rows, words = lines.per_entry(np.arange(lines.n_lines)), lines.words
        parts = lines._replace(starts=np.arange(len(words) + 1))
    present, places = np.unique(words, return_inverse=True)
    spelled = pl.Series(list(map(escape_surrogates, vocabulary.words(present))), dtype=pl.String).gather(places)
    return WordEntries(rows + first_row, spelled, _score_lines(term, parts), gets_constant)


def _group_by_word(tokens: Tokens, lines: Lines, known: Vocabulary) -> tuple[Array, Vocabulary, Array, Lines]:
    """Share each token's value in `lines` among the words that hold it.

    Return each word's row, a vocabulary of the words, each word's number in it, and a line of tokens for each word.
    """
    assert tokens.owners is not None
    listed = Lines(EACH_ONCE, tokens.offsets, known.find(tokens.spans))
    rows, width = listed.per_entry(np.arange(listed.n_lines)), len(known) + 1
    valued = lines.per_entry(np.arange(lines.n_lines)) * width + lines.words
    # A token that occurs several times in a document gives each occurrence an equal part of its value.
    keys, places, counts = np.unique(rows * width + listed.words, return_inverse=True, return_counts=True)
    shares = (np.bincount(np.searchsorted(keys, valued), lines.values, len(keys)) / counts)[places]

    counted, lexicon = np.flatnonzero(shares), Lexicon()
    owners = lexicon.add(Spans(tokens.spans.text, tokens.spans.spans[tokens.owners[counted]]))
    _, firsts, groups = np.unique(rows[counted] * lexicon.n_words + owners, return_index=True, return_inverse=True)
    singly = Lines(shares[counted], np.arange(len(counted) + 1), listed.words[counted])
    parts = singly.sum_groups(groups, np.ones(len(groups)), len(firsts), len(known))
    return rows[counted[firsts]], lexicon.finish(), owners[firsts], parts


def _score_lines(term: WordScores, lines: Lines) -> Array:
    scores = padded_zeros(lines.n_lines, term.n_classes)
    term.add_words(lines, scores)
    return scores


def is_whole_word(term: WordScores) -> Array:
    """Return a mask over a text term's vocabulary: true for words and phrases, and false for pieces of words."""
    return term.source.tokenizer.kinds(term.source.vocabulary.spans()) < FIRST_PIECE


def typical_evidence(term: WordScores) -> Iterator[tuple[Array, list[str], Array]]:
    """Yield blocks of the words in use: their numbers, their spellings, and about what one occurrence scores."""
    tokenizer, vocabulary = term.source.tokenizer, term.source.vocabulary
    for words in word_blocks(np.flatnonzero(term.frequencies * is_whole_word(term)), term.n_classes):
        spellings, scores = vocabulary.words(words), term.weigh(words) * term.source.typical(words)[:, None]
        if tokenizer.char_ngrams:
            # In a script without spaces, pieces depend on the neighbours.
            is_spaced = np.array([not UNSPACED_SCRIPTS.match(word) for word in spellings], bool)
            cut = np.flatnonzero(is_spaced & (tokenizer.kinds(vocabulary.spans(words)) == WORD))
            spans, offsets = tokenizer.split_into_pieces(vocabulary.subset(words[cut]))
            parts = Lines(EACH_ONCE, offsets, vocabulary.find(spans)).sum_repeats(len(vocabulary))
            parts = parts._replace(values=term.source.typical(parts.words))
            scores[cut] = _score_lines(term, parts)[:, : term.n_classes]
        yield words, spellings, scores
