"""Documents as lines of word numbers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tallybayes.arrays import Array
from tallybayes.encoding.text.tokenizer import Tokenizer
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.vocabulary import Lexicon, Vocabulary
from tallybayes.tallies.words import EACH_ONCE, Lines


class Piece(NamedTuple):
    """The documents of one chunk, and which of them are missing, if any."""

    lines: Lines
    is_missing: Array | None


def read_pieces(tokenizer: Tokenizer, chunks: Sequence[Labelled]) -> tuple[Lexicon, Iterator[Piece]]:
    """A piece for each chunk. The lexicon grows as they are read, unless `read_corpus` has read them already."""
    if (known := chunks[0].table.memo.get(_key(tokenizer, chunks))) is not None:
        return known[0], iter(known[1])
    lexicon = Lexicon()

    def read(chunk: Labelled) -> Piece:
        spans, offsets, _, is_missing = tokenizer.split(chunk.table)
        return Piece(Lines(EACH_ONCE, offsets, lexicon.add(spans)), is_missing)

    return lexicon, map(read, chunks)


def read_corpus(tokenizer: Tokenizer, data: Labelled) -> tuple[Vocabulary, Lines]:
    """Every document with each of its words once, for planning. The chunks remember them for the tally."""

    def read(chunks: Sequence[Labelled]) -> tuple[Lexicon, list[Piece]]:
        lexicon, pieces = read_pieces(tokenizer, chunks)
        distinct = [piece._replace(lines=piece.lines.distinct(lexicon.n_words)) for piece in pieces]
        chunks[0].table.memo[_key(tokenizer, chunks)] = lexicon, distinct
        return lexicon, distinct

    (first, pieces), *others = data.in_threads(read)
    lexicon, lines = Lexicon(first.finish()), [piece.lines for piece in pieces]
    for own, pieces in others:
        numbers = lexicon.add(own.finish().spans())
        lines += [piece.lines._replace(words=numbers.take(piece.lines.words)) for piece in pieces]
    return lexicon.finish(), Lines.stacked(lines)


def _key(tokenizer: Tokenizer, chunks: Sequence[Labelled]) -> tuple[object, ...]:
    return tokenizer.columns, tokenizer.ngrams, id(tokenizer.function), len(chunks)
