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


class ChunkWords(NamedTuple):
    """The documents of one chunk, and which of them are missing, if any."""

    lines: Lines
    is_missing: Array | None


def read_chunks(tokenizer: Tokenizer, chunks: Sequence[Labelled]) -> tuple[Lexicon, Iterator[ChunkWords]]:
    """Return a lexicon, and an iterator over each chunk's documents.

    The lexicon grows as they are read, unless `read_corpus` has read them already.
    """
    if (known := chunks[0].table.memo.get(_memo_key(tokenizer, chunks))) is not None:
        return known[0], iter(known[1])
    lexicon = Lexicon()

    def read(chunk: Labelled) -> ChunkWords:
        spans, offsets, _, is_missing, _ = tokenizer.split(chunk.table)
        return ChunkWords(Lines(EACH_ONCE, offsets, lexicon.add(spans)), is_missing)

    return lexicon, map(read, chunks)


def read_corpus(tokenizer: Tokenizer, data: Labelled) -> tuple[Vocabulary, Lines]:
    """Return the vocabulary, and every document with each of its words listed once, for planning.

    The chunks remember their documents for the tally.
    """
    memo, key = data.table.memo, ("corpus", _memo_key(tokenizer, data.chunks))
    if key in memo:
        return memo[key]

    def read(chunks: Sequence[Labelled]) -> tuple[Lexicon, list[ChunkWords]]:
        lexicon, readings = read_chunks(tokenizer, chunks)
        distinct = [reading._replace(lines=reading.lines.sum_repeats(lexicon.n_words)) for reading in readings]
        chunks[0].table.memo[_memo_key(tokenizer, chunks)] = lexicon, distinct
        return lexicon, distinct

    (first, readings), *others = data.map_chunk_runs(read)
    lexicon, lines = Lexicon(first.finish()), [reading.lines for reading in readings]
    for own, readings in others:
        numbers = lexicon.add(own.finish().spans())
        lines += [reading.lines._replace(words=numbers.take(reading.lines.words)) for reading in readings]
    memo[key] = lexicon.finish(), Lines.vstack(lines)
    return memo[key]


def _memo_key(tokenizer: Tokenizer, chunks: Sequence[Labelled]) -> tuple[object, ...]:
    """Return the key under which a table's memo holds these chunks' words."""
    splitting = tokenizer.ngrams, tokenizer.char_ngrams, tokenizer.rules, id(tokenizer.function)
    return tokenizer.columns, splitting, len(chunks)


@dataclass(frozen=True, eq=False)
class Words:
    """An input that counts each word. The number after the vocabulary's last stands for every unknown word."""

    tokenizer: Tokenizer
    vocabulary: Vocabulary

    @property
    def columns(self) -> Names:
        return self.tokenizer.columns

    def read(self, table: Table) -> tuple[Lines, Array | None]:
        """Return the documents' words, and a mask of those that get the term's constant, or None for all."""
        spans, offsets, documents, *_ = self.tokenizer.split(table)
        return self.transform(Lines(EACH_ONCE, offsets, self.vocabulary.find(spans)), documents)

    def transform(self, lines: Lines, documents: list[str | None]) -> tuple[Lines, Array | None]:
        """Turn the documents' occurrences of words into what `read` returns."""
        return lines, None

    def typical(self, words: Array) -> Array:
        """Return about what one occurrence of each word reads as."""
        return np.ones(len(words))


class Presences(Words):
    """An input that is 1 for each word that occurs. Every document but an empty one gets the constant."""

    def transform(self, lines: Lines, documents: list[str | None]) -> tuple[Lines, Array | None]:
        return lines.sum_repeats(len(self.vocabulary))._replace(values=EACH_ONCE), np.array(list(map(bool, documents)))


@dataclass(frozen=True, eq=False)
class TfIdf(Words):
    """An input of (1 + log count) * idf, at unit length. Only a document with a known word gets the constant."""

    idf: Array
    typical_length: float

    def typical(self, words: Array) -> Array:
        return self.idf[words] / self.typical_length

    def transform(self, lines: Lines, documents: list[str | None]) -> tuple[Lines, Array | None]:
        return tf_idf(lines.sum_repeats(len(self.vocabulary)), self.idf)


def tf_idf(distinct: Lines, idf: Array) -> tuple[Lines, Array]:
    """Return documents as TF-IDF at unit length, without words whose idf is 0, and which have a word left."""
    lines = Lines(*to_unit_length(*distinct, idf))
    return lines, lines.starts[1:] > lines.starts[:-1]
