"""Split documents into tokens, as spans of UTF-8 bytes, by what each Unicode character is."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from typing import Any, NamedTuple
from unicodedata import category, combining, normalize

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.limits import MAX_CELL_CHARACTERS
from tallybayes.encoding.text import token_kernels
from tallybayes.encoding.text.piece_kernels import add_pieces, token_kinds
from tallybayes.encoding.text.token_kernels import CONTEXTUAL, GAP, INVISIBLE, LETTER, MARK, SYMBOL, UNSPACED
from tallybayes.kernels.word_hashing import SLACK
from tallybayes.stored import stored
from tallybayes.tables.cell import fold_case, shorten, to_text
from tallybayes.tables.column import as_cells, take_list
from tallybayes.tables.table import Name, Names, Table, raise_with_column
from tallybayes.tallies.vocabulary import Spans, Vocabulary

# Thai and Lao, Myanmar, Khmer, kana and Bopomofo, Han and Yi
UNSPACED_SCRIPTS = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u312f\u31a0-\u31ff"
    "\u3400-\ua4cf\uf900-\ufaff\U00020000-\U0003ffff]"
)
_SELECTORS = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_JOINING_JAMO = re.compile("[\u1160-\u11ff]")
_OPTIONAL_MARKS = re.compile("[\u0591-\u074a\u08d3-\u08ff]")  # of Hebrew, Arabic and Syriac, where they are marks
_TATWEEL, _ZERO_WIDTH_SPACE, _GRAPHEME_JOINER = "\u0640", "\u200b", "\u034f"


class Characters:
    """A table of each code point's kind and folded form, filled in as characters are met.

    A stored model keeps the `rules` that it was trained under. Rules 2 join spellings that rules 1 keep apart, and
    count currency signs.
    """

    def __init__(self, rules: int) -> None:
        self.rules = rules
        self.entries = np.zeros(0x110000, np.int32)
        self.learn(map(chr, range(128)))

    def learn(self, characters: Iterable[str]) -> None:
        """Fill in the entries of any characters that have none."""
        for character in characters:
            if not self.entries[ord(character)]:
                self.entries[ord(character)] = self._entry(character)

    def fold(self, text: str) -> str:
        """Return text without differences of letter case and width."""
        # Turkish pairs I with a dotless i, and a dotted capital with i, so only one letter for all four is safe.
        return fold_case(text) if self.rules == 1 else fold_case(text).replace("\u0131", "i").replace("i\u0307", "i")

    def _kind(self, character: str) -> int:
        """Return a character's kind, such as LETTER or GAP."""
        group = category(character)
        if self.rules > 1:
            if group == "Sc":
                return SYMBOL
            is_optional = group == "Mn" and _OPTIONAL_MARKS.match(character)
            if is_optional or character in (_TATWEEL, _ZERO_WIDTH_SPACE, _GRAPHEME_JOINER):
                return INVISIBLE
        if (group == "Cf" and character != _ZERO_WIDTH_SPACE) or _SELECTORS.match(character):
            return INVISIBLE
        if group[0] == "M":
            return MARK
        if character.isalnum() or character == "_":
            return UNSPACED if group != "Nd" and UNSPACED_SCRIPTS.match(character) else LETTER
        return SYMBOL if group == "So" and character != "\ufffd" else GAP

    def _entry(self, character: str) -> int:
        """Pack a character's folded code point and its kind, as the kernels read them."""
        folded, first = self.fold(character), normalize("NFKD", character)[0]
        joins_previous = combining(first) or self._kind(first) == MARK or _JOINING_JAMO.match(first)
        if len(folded) > 1 and any(self._kind(part) != GAP for part in folded):
            return ord(character) << 8 | self._kind(character) | CONTEXTUAL
        return ord(folded[0]) << 8 | self._kind(folded[0]) | (CONTEXTUAL if joins_previous else 0)


characters_under = cache(Characters)


class Tokens(NamedTuple):
    """The tokens of some documents. Document d has the spans offsets[d]:offsets[d + 1].

    With pieces, `owners` gives the word of each span.
    """

    spans: Spans
    offsets: Array
    documents: list[str | None]
    is_missing: Array | None  # None if no document is missing
    owners: Array | None


@stored("tokenizer")
class Tokenizer:
    """A way to split some columns, read as one document, into runs of up to `ngrams` units and pieces of words."""

    columns: Names
    ngrams: int = 1
    function: Callable[[str], Iterable[str]] | None = None
    char_ngrams: tuple[int, int] | None = None  # the shortest and the longest piece
    rules: int = 2  # see `Characters`

    def split(self, table: Table) -> Tokens:
        """Split each row's document into tokens."""
        documents = self._cells(table, self.columns[0])
        try:
            joined = "\0".join(documents) if len(self.columns) == 1 else None
        except TypeError:  # some are not strings
            joined = None
        texts, is_missing = documents, None
        if joined is None:
            documents = self._documents(table)
            texts = [text or "" for text in documents]
            is_missing = np.array([text is None for text in documents]) if None in documents else None
            joined = "\0".join(texts)
        if len(joined) > MAX_CELL_CHARACTERS and max(map(len, texts)) > MAX_CELL_CHARACTERS:
            raise ValueError(f"A document is longer than the limit of {MAX_CELL_CHARACTERS:,} characters. Split it.")
        if self.function is None:
            characters = characters_under(self.rules)
            encoded = _encode_texts(characters, texts, joined)
            units = token_kernels.split_documents(encoded, characters.entries, len(texts))
        else:
            units = _split_by_function(texts, self.function)
        spans, offsets = token_kernels.list_ngrams(*units[1:], self.ngrams)
        if self.char_ngrams is None:
            return Tokens(Spans(units[0], spans), offsets, documents, is_missing, None)
        text, spans, offsets, owners = add_pieces(units, spans, offsets, *self.char_ngrams)
        return Tokens(Spans(text, spans), offsets, documents, is_missing, owners)

    def split_into_pieces(self, words: Vocabulary) -> tuple[Spans, Array]:
        """Tokenise each word as a document of its own, and return the tokens and their offsets."""
        assert self.char_ngrams is not None
        starts, stops = words.spans().spans.T.astype(np.int32, order="C")
        units = words.letters, starts, stops, np.arange(len(words) + 1)
        text, spans, offsets, _ = add_pieces(units, *token_kernels.list_ngrams(*units[1:], 1), *self.char_ngrams)
        return Spans(text, spans), offsets

    def kinds(self, tokens: Spans) -> Array:
        """Return each token's kind: a word, a phrase, or a piece of some length."""
        return token_kinds(*tokens, self.char_ngrams is not None)

    def _cells(self, table: Table, name: Name) -> list[Any]:
        values, codes = as_cells(table.column(name))
        return values if codes is None else take_list(values, codes)

    def _documents(self, table: Table) -> list[Any]:
        """Return each row's columns as one text, or None where they are missing."""
        columns = []
        for name in self.columns:
            try:
                columns.append([cell if isinstance(cell, str) else to_text(cell) for cell in self._cells(table, name)])
            except ValueError as error:
                raise_with_column(name, error)
        if len(columns) == 1:
            return columns[0]
        return ["\n".join(filter(None, parts)) or None for parts in zip(*columns, strict=True)]


def _encode_texts(characters: Characters, texts: list[str], joined: str, is_folded: bool = False) -> Array:
    """Encode texts as the bytes that `split_documents` takes, and learn any new characters in them."""
    text = np.frombuffer(joined.encode("utf-8", "surrogatepass") + bytes(SLACK), np.uint8)
    is_contextual = np.zeros(len(texts), bool)
    n_documents, n_contextual, n_unknown = token_kernels.survey_characters(text, characters.entries, is_contextual)
    if len(text) > 2**29:
        raise ValueError("A few documents together pass the limit of 512 MiB. Split them.")
    # Mend one thing at a time, and survey the text again.
    if n_unknown:
        characters.learn(set(joined))
    elif n_documents > len(texts):  # a document holds NUL, which is the separator
        texts = [each.replace("\0", " ") for each in texts]
    elif n_contextual and not is_folded:
        marked = zip(texts, is_contextual.tolist(), strict=True)
        texts = [characters.fold(each) if mark else each for each, mark in marked]
        is_folded = True
    else:
        return text
    return _encode_texts(characters, texts, "\0".join(texts), is_folded)


def _split_by_function(texts: list[str], function: Callable[[str], Iterable[str]]) -> token_kernels.Units:
    """Split texts with the user's function, and return the units as `split_documents` does."""

    def tokens(text: str) -> list[str]:
        result = function(text)
        listed: list[Any] = list(result) if isinstance(result, Iterable) and not isinstance(result, str) else [None]
        if not all(isinstance(token, str) for token in listed):
            raise ValueError(f"tokenizer must return a list of strings, not {shorten(result)}.")
        return listed

    by_document = [tokens(text) if text else [] for text in texts]
    stream, spans = Spans.of(chain.from_iterable(by_document))
    starts, stops = spans.T.astype(np.int32, order="C")
    return stream, starts, stops, np.cumsum([0, *map(len, by_document)])
