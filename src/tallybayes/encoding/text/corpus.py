"""Documents as lines of word numbers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tallybayes.arrays import Array
from tallybayes.encoding.text.tokenizer import Tokenizer
from tallybayes.tables.labelled import Labelled
from tallybayes.tallies.vocabulary import Lexicon, Vocabulary
from tallybayes.tallies.words import EACH_ONCE, Lines


class Reading(NamedTuple):
    """The documents of one chunk, and which of them are missing, if any."""

    lines: Lines
    is_missing: Array | None


def read_chunks(tokenizer: Tokenizer, chunks: Sequence[Labelled]) -> tuple[Lexicon, Iterator[Reading]]:
    """A reading for each chunk. The lexicon grows as they are read, unless `read_corpus` has read them already."""
    if (known := chunks[0].table.memo.get(_key(tokenizer, chunks))) is not None:
        return known[0], iter(known[1])
    lexicon = Lexicon()

    def read(chunk: Labelled) -> Reading:
        spans, offsets, _, is_missing, _ = tokenizer.split(chunk.table)
        return Reading(Lines(EACH_ONCE, offsets, lexicon.add(spans)), is_missing)

    return lexicon, map(read, chunks)


def read_corpus(tokenizer: Tokenizer, data: Labelled) -> tuple[Vocabulary, Lines]:
    """Every document with each of its words once, for planning. The chunks remember them for the tally."""

    memo, key = data.table.memo, ("corpus", _key(tokenizer, data.chunks))
    if key in memo:
        return memo[key]

    def read(chunks: Sequence[Labelled]) -> tuple[Lexicon, list[Reading]]:
        lexicon, readings = read_chunks(tokenizer, chunks)
        distinct = [reading._replace(lines=reading.lines.distinct(lexicon.n_words)) for reading in readings]
        chunks[0].table.memo[_key(tokenizer, chunks)] = lexicon, distinct
        return lexicon, distinct

    (first, readings), *others = data.in_threads(read)
    lexicon, lines = Lexicon(first.finish()), [reading.lines for reading in readings]
    for own, readings in others:
        numbers = lexicon.add(own.finish().spans())
        lines += [reading.lines._replace(words=numbers.take(reading.lines.words)) for reading in readings]
    memo[key] = lexicon.finish(), Lines.stacked(lines)
    return memo[key]


def _key(tokenizer: Tokenizer, chunks: Sequence[Labelled]) -> tuple[object, ...]:
    return (
        tokenizer.columns,
        tokenizer.ngrams,
        tokenizer.char_ngrams,
        tokenizer.rules,
        id(tokenizer.function),
        len(chunks),
    )
