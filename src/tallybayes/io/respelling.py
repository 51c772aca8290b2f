"""One category, however a keyboard or a program has spelled it."""

from collections import Counter
from collections.abc import Iterable
from unicodedata import normalize

import polars as pl

from tallybayes.encoding.text.characters import fold
from tallybayes.tables.cell import encodable

_FIXED_SPACES = "\u00a0\u2007\u202f"
_TO_SPACES = str.maketrans(dict.fromkeys(_FIXED_SPACES, " "))


class Seen:
    """The values that a model has seen in a column. With `any_case`, letter case and width need not match."""

    def __init__(self, values: Iterable[object], *, any_case: bool) -> None:
        self.seen, self.any_case = {value for value in values if isinstance(value, str)}, any_case
        counts = Counter(map(self._key, self.seen))
        self._by_key = {key: value for value in self.seen if counts[key := self._key(value)] == 1}
        self.listed = pl.Series(list(map(encodable, self.seen)), dtype=pl.String).implode()

    def _key(self, text: str) -> str:
        return fold(text).strip() if self.any_case else _plain(text)

    def match(self, text: str) -> str:
        return self._by_key.get(self._key(text)) or _plain(text)


def _plain(text: str) -> str:
    return normalize("NFC", text).translate(_TO_SPACES).strip()


def respelled(cells: pl.Series, levels: Seen | None) -> pl.Series:
    """Accents composed and spaces plain; or as in the one seen value that differs in no more than that."""
    if levels is None:
        odd, respell = cells.filter(cells.str.len_bytes() != cells.str.len_chars()), _plain
    else:
        odd, respell = cells.filter(~cells.is_in(levels.listed)), levels.match
    changes = {text: new for text in odd.unique().to_list() if (new := respell(text)) != text}
    return cells.replace(changes) if changes else cells
