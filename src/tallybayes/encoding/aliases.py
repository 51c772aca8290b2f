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


def exact_spellings(levels: list[str], *, is_tidied: bool) -> dict[str, int]:
    """Give the code of each level. In a column that `plain_text` tidies, add untidy forms that no alias would find."""
    known = codes_by_alias(levels)
    untidy = {
        form: code
        for code, level in enumerate(levels, 1)
        if is_tidied and alias_key(level) not in known
        for form in (normalize("NFD", level), level.replace(" ", "\u00a0"))
    }
    return untidy | {level: code for code, level in enumerate(levels, 1)}


def listed_aliases(levels: list[str], as_seen: Callable[[str], str], *, is_brief: bool = False) -> dict[str, int]:
    """Spell out the usual aliases for an engine that cannot fold text, each `as_seen` by that engine.

    A brief list has no full-width letters.
    """
    known, listed = codes_by_alias(levels), {}
    widens = not is_brief and len(levels) <= _MOST_LEVELS_TO_WIDEN
    for level in levels:
        for text in map(plain_text, _synonyms(level)):
            for cased in {text, fold(text), text.lower(), text.upper(), text.title(), text.capitalize()}:
                for alias in {cased, normalize("NFD", cased), cased.translate(_WIDE) if widens else cased}:
                    if code := known.get(alias_key(alias)):
                        listed[as_seen(alias)] = code
    return dict(sorted(listed.items()))
