"""What each Unicode character is to the tokeniser. Entries are worked out as characters turn up."""

import re
from collections.abc import Iterable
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

ENTRIES = np.zeros(0x110000, np.int32)


def _kind(character: str) -> int:
    group = category(character)
    if (group == "Cf" and character != "\u200b") or _SELECTORS.match(character):
        return INVISIBLE
    if group[0] == "M":
        return MARK
    if character.isalnum() or character == "_":
        return UNSPACED if group != "Nd" and UNSPACED_SCRIPTS.match(character) else LETTER
    return SYMBOL if group == "So" and character != "\ufffd" else GAP


def _entry(character: str) -> int:
    folded, first = fold(character), normalize("NFKD", character)[0]
    joins_previous = combining(first) or _kind(first) == MARK or _JOINING_JAMO.match(first)
    if len(folded) > 1 and any(_kind(part) != GAP for part in folded):
        return ord(character) << 8 | _kind(character) | CONTEXTUAL
    return ord(folded[0]) << 8 | _kind(folded[0]) | (CONTEXTUAL if joins_previous else 0)


def learn(characters: Iterable[str]) -> None:
    for character in characters:
        if not ENTRIES[ord(character)]:
            ENTRIES[ord(character)] = _entry(character)


learn(map(chr, range(128)))
