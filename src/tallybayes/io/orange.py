"""Orange's .tab files, whose second and third lines give each column's type and role."""

import re

from tallybayes.io.delimited import Delimited
from tallybayes.schema.formats import CellFormat

_ROLE = re.compile(r"(?:(?:c|class|m|meta|i|ignore|w|weight|\S+=\S*)(?:\s+|$))*")
_MISSING = ("?", "~", "nan")


def with_orange_header(file: Delimited) -> Delimited:
    """The same file, which if it has those lines now starts below them."""
    names, lines = file.header.names, dict(file.head)
    types, roles = ([cell.strip() for cell in lines.get(line, [])] + [""] * len(names) for line in (2, 3))
    has_types = any(types) and all(_format(declared) or declared in ("", "t", "time") for declared in types)
    if not (file.header.n_lines == 1 and has_types and all(map(_ROLE.fullmatch, roles))):
        return file

    def playing(*words: str) -> list[str]:
        return [name for name, role in zip(names, roles, strict=False) if set(words) & set(role.split())]

    file.n_lines_above, file.notes = 3, ["Orange", file.encoding]
    file.formats = {name: found for name, declared in zip(names, types, strict=False) if (found := _format(declared))}
    file.ignored = playing("m", "meta", "i", "ignore")
    file.target, file.weight = (next(iter(playing(*words)), None) for words in (("c", "class"), ("w", "weight")))
    return file


def _format(declared: str) -> CellFormat | None:
    if declared in ("c", "continuous"):
        return CellFormat("plain", _MISSING)
    is_listed = " " in declared  # the values of a discrete column
    return CellFormat("text", _MISSING) if is_listed or declared in ("d", "discrete", "s", "string", "text") else None
