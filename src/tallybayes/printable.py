"""Users' text, made safe to show in a terminal, a plot or a page."""

import re
from typing import Any

# Controls, line separators, the marks that reorder text, and lone surrogates
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(value: Any, limit: int | None = None) -> str:
    text = str(value)
    if limit is not None and len(text) > limit:
        text = text[: limit - 1] + "…"
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def counted(number: float, noun: str) -> str:
    """Spell a number with its noun, as in "1 row" and "2,000 classes"."""
    return f"{number:,.0f} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")
