"""Other spellings that stand for a category at prediction, if the model has not seen them in their own right.

ZURICH finds Zurich, 2134 finds "02134", and True finds "True". One that could mean two levels finds neither.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from unicodedata import normalize

from tallybayes.tables.cell import fold, plain_text

_WIDE = {code: code + 0xFEE0 for code in range(0x21, 0x7F)} | {0x20: 0x3000}
_MOST_LEVELS_TO_WIDEN = 200  # full-width spellings would triple the size of a long list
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


def listed_aliases(
    levels: list[str], as_seen: Callable[[str], Iterable[str]] = lambda text: [text], *, is_brief: bool = False
) -> dict[str, int]:
    """The usual aliases spelled out, for an engine that cannot fold text. `as_seen` gives what it may make of one.

    A brief list has no full-width letters or no-break spaces.
    """
    known, listed = codes_by_alias(levels), {}
    is_long = is_brief or len(levels) > _MOST_LEVELS_TO_WIDEN
    for level in levels:
        for text in map(plain_text, _synonyms(level)):
            for cased in (text, text.lower(), text.upper(), text.title(), text.capitalize(), text.swapcase()):
                for alias in (
                    cased,
                    normalize("NFD", cased),
                    cased if is_long else cased.translate(_WIDE),
                    cased if is_brief else cased.replace(" ", "\u00a0"),
                ):
                    if code := known.get(alias_key(alias)):
                        listed.update(dict.fromkeys(as_seen(alias), code))
    return dict(sorted(listed.items()))
