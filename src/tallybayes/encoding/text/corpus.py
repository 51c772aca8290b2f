"""Documents as lines of word numbers, and the inputs that read them as a sparse block of known words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.encoding.text.tokenizer import Tokenizer
from tallybayes.kernels.word_hashing import to_unit_length
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Names, Table
from tallybayes.tallies.vocabulary import Lexicon, Vocabulary
from tallybayes.tallies.word_counts import EACH_ONCE, Lines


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
    splitting = tokenizer.ngrams, tokenizer.char_ngrams, tokenizer.rules, id(tokenizer.function)
    return tokenizer.columns, splitting, len(chunks)


@dataclass(frozen=True, eq=False)
class Words:
    """How often each word occurs. The number after the vocabulary's last stands for every unknown word."""

    tokenizer: Tokenizer
    vocabulary: Vocabulary

    @property
    def columns(self) -> Names:
        return self.tokenizer.columns

    def read(self, table: Table) -> tuple[Lines, Array | None]:
        """The documents, and which of them get the term's constant."""
        spans, offsets, documents, *_ = self.tokenizer.split(table)
        return self.transform(Lines(EACH_ONCE, offsets, self.vocabulary.find(spans)), documents)

    def transform(self, lines: Lines, documents: list[str | None]) -> tuple[Lines, Array | None]:
        return lines, None

    def typical(self, words: Array) -> Array:
        """About what one occurrence of each word reads as."""
        return np.ones(len(words))


class Presences(Words):
    """1 for each word that occurs. Every document but an empty one gets the constant."""

    def transform(self, lines: Lines, documents: list[str | None]) -> tuple[Lines, Array | None]:
        return lines.distinct(len(self.vocabulary))._replace(values=EACH_ONCE), np.array(list(map(bool, documents)))


@dataclass(frozen=True, eq=False)
class TfIdf(Words):
    """(1 + log count) * idf, scaled to unit length. It takes a known word to get the constant."""

    idf: Array
    typical_length: float

    def typical(self, words: Array) -> Array:
        return self.idf[words] / self.typical_length

    def transform(self, lines: Lines, documents: list[str | None]) -> tuple[Lines, Array | None]:
        return tf_idf(lines.distinct(len(self.vocabulary)), self.idf)


def tf_idf(distinct: Lines, idf: Array) -> tuple[Lines, Array]:
    """Documents at unit length, without the words whose idf is 0, and which documents have a word left."""
    lines = Lines(*to_unit_length(*distinct, idf))
    return lines, lines.starts[1:] > lines.starts[:-1]
