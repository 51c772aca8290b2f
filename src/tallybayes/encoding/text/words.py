"""The inputs that read documents as a sparse block of known words."""

from dataclasses import dataclass

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.text.tokenizer import Tokenizer
from tallybayes.kernels.words import to_unit_length
from tallybayes.tables.table import Names, Table
from tallybayes.tallies.vocabulary import Vocabulary
from tallybayes.tallies.words import EACH_ONCE, Lines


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
