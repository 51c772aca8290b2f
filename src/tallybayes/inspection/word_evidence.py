"""A text term in words. A word stands for itself and for its pieces."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tallybayes.base.arrays import Array
from tallybayes.encoding.text.piece_kernels import FIRST_PIECE, WORD
from tallybayes.encoding.text.tokenizer import UNSPACED_SCRIPTS, Tokens
from tallybayes.kernels.lanes import padded_zeros
from tallybayes.scoring.sparse_terms import WordScores, in_blocks
from tallybayes.tables.cell import encodable
from tallybayes.tables.table import Table
from tallybayes.tallies.vocabulary import Lexicon, Spans, Vocabulary
from tallybayes.tallies.word_counts import EACH_ONCE, Lines


def word_scores(term: WordScores, table: Table) -> tuple[Array, pl.Series, Array, Array | None]:
    """For each word of each document that gives evidence: its row, itself and its padded scores.

    Last comes who gets the constant.
    """
    spans = table.spans(1)  # a word's pieces take far more room than its answer
    if len(spans) == 1:
        return _chunk_scores(term, table)
    rows, spelled, scores, gets_constant = zip(*(_chunk_scores(term, table.take(span)) for span in spans), strict=True)
    who = None if gets_constant[0] is None else np.concatenate(gets_constant)
    rows = tuple(own + span.start for own, span in zip(rows, spans, strict=True))
    return np.concatenate(rows), pl.concat(spelled), np.concatenate(scores), who


def _chunk_scores(term: WordScores, table: Table) -> tuple[Array, pl.Series, Array, Array | None]:
    lines, gets_constant = term.source.read(table)
    lines = lines.distinct(term.n_words)
    if term.source.tokenizer.char_ngrams:
        rows, vocabulary, words, parts = _by_owner(term.source.tokenizer.split(table), lines, term.source.vocabulary)
    else:
        rows, vocabulary, words = lines.by_line(np.arange(lines.n_lines)), term.source.vocabulary, lines.words
        parts = lines._replace(starts=np.arange(len(words) + 1))
    present, places = np.unique(words, return_inverse=True)
    spelled = pl.Series(list(map(encodable, vocabulary.words(present))), dtype=pl.String).gather(places)
    return rows, spelled, _scores(term, parts), gets_constant


def _by_owner(tokens: Tokens, lines: Lines, known: Vocabulary) -> tuple[Array, Vocabulary, Array, Lines]:
    """Share each token's value in `lines` among the words that hold it.

    Gives each word's row, the words' vocabulary, each one's number in it, and a line of tokens for each.
    """
    assert tokens.owners is not None
    listed = Lines(EACH_ONCE, tokens.offsets, known.find(tokens.spans))
    rows, width = listed.by_line(np.arange(listed.n_lines)), len(known) + 1
    valued = lines.by_line(np.arange(lines.n_lines)) * width + lines.words
    keys, places, counts = np.unique(rows * width + listed.words, return_inverse=True, return_counts=True)
    shares = (np.bincount(np.searchsorted(keys, valued), lines.values, len(keys)) / counts)[places]

    counted, lexicon = np.flatnonzero(shares), Lexicon()
    owners = lexicon.add(Spans(tokens.spans.text, tokens.spans.spans[tokens.owners[counted]]))
    _, firsts, groups = np.unique(rows[counted] * lexicon.n_words + owners, return_index=True, return_inverse=True)
    singly = Lines(shares[counted], np.arange(len(counted) + 1), listed.words[counted])
    parts = singly.grouped(groups, np.ones(len(groups)), len(firsts), len(known))
    return rows[counted[firsts]], lexicon.finish(), owners[firsts], parts


def _scores(term: WordScores, lines: Lines) -> Array:
    scores = padded_zeros(lines.n_lines, term.n_classes)
    term.add_words(lines, scores)
    return scores


def is_whole_word(term: WordScores) -> Array:
    """Of each token: whether it is a word or a phrase, and not a piece."""
    return term.source.tokenizer.kinds(term.source.vocabulary.spans()) < FIRST_PIECE


def typical_evidence(term: WordScores) -> Iterator[tuple[Array, list[str], Array]]:
    """Blocks of the words that count: their numbers, their spellings, and about what one occurrence of each scores."""
    tokenizer, vocabulary = term.source.tokenizer, term.source.vocabulary
    for words in in_blocks(np.flatnonzero(term.frequencies * is_whole_word(term)), term.n_classes):
        spellings, scores = vocabulary.words(words), term.weigh(words) * term.source.typical(words)[:, None]
        if tokenizer.char_ngrams:
            # In a script without spaces, pieces depend on the neighbours.
            is_spaced = np.array([not UNSPACED_SCRIPTS.match(word) for word in spellings], bool)
            cut = np.flatnonzero(is_spaced & (tokenizer.kinds(vocabulary.spans(words)) == WORD))
            spans, offsets = tokenizer.with_their_pieces(vocabulary.subset(words[cut]))
            parts = Lines(EACH_ONCE, offsets, vocabulary.find(spans)).distinct(len(vocabulary))
            scores[cut] = _scores(term, parts._replace(values=term.source.typical(parts.words)))[:, : term.n_classes]
        yield words, spellings, scores
