"""Other spellings that stand for a category at prediction, if the model has not seen them in their own right.

ZURICH finds Zurich, 2134 finds "02134", and True finds "True". One that could mean two levels finds neither.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from unicodedata import normalize

from tallybayes.tables.cell import BLANKS, fold, plain_text

_SPACES = "".join(blank for blank in BLANKS if blank != " " == fold(blank))
_TONES = "\u0300\u0301\u0303\u0309\u0323"  # of Vietnamese
_TRUTHS = {"true": ("1", "1.0"), "false": ("0", "0.0")}


def alias_key(text: str) -> str:
    return fold(plain_text(text))


def _synonyms(level: str) -> Iterable[str]:
    """What a number or a truth value becomes when a program reads it and writes it again."""
    yield level
    yield from _TRUTHS.get(level.lower(), ())
    whole, _, fraction = level.strip().partition(".")
    if whole.removeprefix("-").isdecimal() and len(whole) < 100 and (not fraction or fraction.isdecimal()):
        digits = "-" * whole.startswith("-") + str(abs(int(whole)))
        yield from [f"{digits}.{fraction.rstrip('0')}"] if fraction.strip("0") else [digits, f"{digits}.0"]


def codes_by_alias(levels: list[str]) -> dict[str, int]:
    """The code, from 1 up, for each `alias_key` that belongs to one level."""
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


def listed_aliases(levels: list[str], as_seen: Callable[[str], str]) -> dict[str, int]:
    """Spell out the usual aliases for an engine that cannot fold text, each `as_seen` by that engine."""
    known, listed = codes_by_alias(levels), {}
    for level in levels:
        for text in map(plain_text, _synonyms(level)):
            for cased in {text, fold(text), text.lower(), text.upper(), text.title(), text.capitalize()}:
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


def other_widths(letter: str) -> str:
    """List the characters that stand for this one in another width: a full-width letter or digit, or any space."""
    return _SPACES if letter == " " else chr(ord(letter) + 0xFEE0) if "!" <= letter <= "~" else ""
