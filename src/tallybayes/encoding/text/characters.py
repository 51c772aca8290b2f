"""What each Unicode character is to the tokeniser. Entries are worked out as characters turn up."""

import re
from collections.abc import Iterable
from functools import cache
from unicodedata import category, combining, normalize

import numpy as np

from tallybayes.encoding.text.token_kernels import CONTEXTUAL, GAP, INVISIBLE, LETTER, MARK, SYMBOL, UNSPACED
from tallybayes.tables.cell import fold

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
    """`entries` has one for each code point. A stored model keeps the `rules` that it was trained under.

    Rules 2 join spellings that rules 1 kept apart, and count currency signs.
    """

    def __init__(self, rules: int) -> None:
        self.rules = rules
        self.entries = np.zeros(0x110000, np.int32)
        self.learn(map(chr, range(128)))

    def learn(self, characters: Iterable[str]) -> None:
        for character in characters:
            if not self.entries[ord(character)]:
                self.entries[ord(character)] = self._entry(character)

    def fold(self, text: str) -> str:
        """Turkish pairs I with a dotless i and a dotted capital with i, so only one letter for all four is safe."""
        return fold(text) if self.rules == 1 else fold(text).replace("\u0131", "i").replace("i\u0307", "i")

    def _kind(self, character: str) -> int:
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
        folded, first = self.fold(character), normalize("NFKD", character)[0]
        joins_previous = combining(first) or self._kind(first) == MARK or _JOINING_JAMO.match(first)
        if len(folded) > 1 and any(self._kind(part) != GAP for part in folded):
            return ord(character) << 8 | self._kind(character) | CONTEXTUAL
        return ord(folded[0]) << 8 | self._kind(folded[0]) | (CONTEXTUAL if joins_previous else 0)


characters_under = cache(Characters)
