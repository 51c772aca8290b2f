"""Other spellings that stand for a category at prediction, if the model has not seen them in their own right.

ZURICH finds Zurich, 2134 finds "02134", and True finds "True". One that could mean two levels finds neither.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from unicodedata import normalize

from tallybayes.tables.cell import BLANKS, plain_text

# Spaces of any width, and Unicode's block of halfwidth and fullwidth forms, each with its usual form.
_WIDTHS = {letter: normalize("NFKC", letter) for letter in (*BLANKS, *map(chr, range(0xFF01, 0xFFEF)))}
_TO_USUAL_WIDTH = str.maketrans(_WIDTHS)
_TONES = "\u0300\u0301\u0303\u0309\u0323"  # of Vietnamese
_TRUTHS = {"true": ("1", "1.0"), "false": ("0", "0.0")}


def alias_key(text: str) -> str:
    """Return text without its padding, letter case and width, and with its accents composed.

    It goes letter by letter, so that exports can do the same. NFKC would go further, and take 10² for 102.
    """
    if text.isascii():
        return text.strip().lower()
    return normalize("NFC", normalize("NFD", text).translate(_TO_USUAL_WIDTH).casefold()).strip()


def _synonyms(level: str) -> Iterable[str]:
    """Yield a level, and what it becomes when a program reads it as a number or boolean and writes it again."""
    yield level
    yield from _TRUTHS.get(level.lower(), ())
    whole, _, fraction = level.strip().partition(".")
    if whole.removeprefix("-").isdecimal() and len(whole) < 100 and (not fraction or fraction.isdecimal()):
        digits = "-" * whole.startswith("-") + str(abs(int(whole)))
        yield from [f"{digits}.{fraction.rstrip('0')}"] if fraction.strip("0") else [digits, f"{digits}.0"]


def codes_by_alias(levels: list[str]) -> dict[str, int]:
    """Map each `alias_key` that belongs to just one level to that level's code, from 1 up."""
    pairs = {(alias_key(text), code) for code, level in enumerate(levels, 1) for text in _synonyms(level)}
    n_levels = Counter(key for key, _ in pairs)
    return {key: code for key, code in pairs if n_levels[key] == 1}


def exact_spellings(levels: list[str], *, is_tidied: bool) -> dict[str, int]:
    """Give the code of each level. In a column that `plain_text` tidies, add untidy forms that no alias would find."""
    known = codes_by_alias(levels)
    untidy = {
        form: code
        for code, level in enumerate(levels, 1)
        if is_tidied and alias_key(level) not in known
        for form in (*_compositions(level), level.replace(" ", "\u00a0"))
    }
    return untidy | {level: code for code, level in enumerate(levels, 1)}


def list_aliases(levels: list[str], as_seen: Callable[[str], str]) -> dict[str, int]:
    """Spell out the usual aliases for an engine that cannot fold text, each `as_seen` by that engine."""
    known, listed = codes_by_alias(levels), {}
    for level in levels:
        for text in map(plain_text, _synonyms(level)):
            for cased in {text, alias_key(text), text.lower(), text.upper(), text.title(), text.capitalize()}:
                for alias in _compositions(cased):
                    if code := known.get(alias_key(alias)):
                        listed[as_seen(alias)] = code
    return dict(sorted(listed.items()))


def _compositions(text: str) -> list[str]:
    """List text as it is, with its accents apart as macOS has them, and with its tones apart as Windows-1258 has."""
    if text.isascii():
        return [text]

    def with_tone_apart(letter: str) -> str:
        parts = normalize("NFD", letter)
        tones = "".join(part for part in parts if part in _TONES)
        return normalize("NFC", "".join(part for part in parts if part not in _TONES)) + tones

    return [text, normalize("NFD", text), "".join(map(with_tone_apart, text))]


@cache
def other_widths(letter: str) -> str:
    """List the characters that stand for this one in another width."""
    return "".join(other for other, usual in _WIDTHS.items() if usual == letter != other)


def letter_folds(levels: list[str], lower: Callable[[str], str]) -> dict[str, str]:
    """Map each letter that an alias of these levels may hold to its part of an `alias_key`, with accents apart.

    Letters are left out where an engine's own `lower` does the same.
    """
    keys = (form for key in codes_by_alias(levels) for form in _compositions(key))
    known = "\0".join({"".join(_folds().get(letter, letter) for letter in key) for key in keys})
    letters = set(known)
    return {
        letter: folded
        for letter, folded in _folds().items()
        if folded != lower(letter) and any(form[0] in letters and form in known for form in (folded, lower(letter)))
    }


@cache
def _folds() -> dict[str, str]:
    """Map every letter that `alias_key` changes or that has an accent. Hangul stays whole, as its letters are many."""
    letters = (chr(code) for code in range(0x30000) if not 0xAC00 <= code <= 0xDFFF)
    folds = {letter: normalize("NFD", letter).translate(_TO_USUAL_WIDTH).casefold() for letter in letters}
    return {letter: normalize("NFD", folded) for letter, folded in folds.items() if folded != letter}
