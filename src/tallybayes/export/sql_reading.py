"""Read a model's columns in a query, each once: as numbers, as text, or as the codes of categories."""

from functools import cache, cached_property, partial
from typing import Any

from sqlglot import exp

from tallybayes.encoding.aliases import exact_spellings, letter_folds, listed_aliases
from tallybayes.encoding.codes import has_long_integers
from tallybayes.export.query import (
    Node,
    Query,
    call,
    case,
    cast,
    equals,
    is_among,
    is_null,
    number,
    replaced,
    text,
    whole,
)
from tallybayes.export.sql_columns import SqlColumn
from tallybayes.inspection.evidence import column_label
from tallybayes.schema.schema import Schema
from tallybayes.tables.cell import BLANKS, EXACT
from tallybayes.tables.table import Name
from tallybayes.tallies.twins import codes_by_value


class ModelColumns:
    def __init__(self, query: Query, schema: Schema) -> None:
        self.query, self.schema = query, schema
        self.number, self.text = cache(self._number), cache(self._text)

    def source(self, name: Name) -> SqlColumn:
        return SqlColumn(self.query, column_label(name, self.schema), self.schema.format_of(name))

    def _number(self, name: Name) -> Node:
        column = self.source(name)
        value = column.as_days(self.schema.zones.get(name)) if column.format.type == "date" else column.as_number()
        return self.query.define(value, column.name)

    def _text(self, name: Name) -> tuple[Node, Node]:
        """The cell as the model matches it, and without blanks around it."""
        column = self.source(name)
        x = self.query.define(column.as_text(), column.name)
        trimmed = self._trimmed(x, column.name)
        return trimmed if self.schema.tidies(name) else x, trimmed

    def spellings(self, name: Name, levels: list[str]) -> dict[str, int]:
        """List the texts that match a level as they stand, with its code."""
        return exact_spellings(levels, is_tidied=self.schema.tidies(name))

    def aliases(self, name: Name, levels: list[str]) -> tuple[Node, dict[str, int]]:
        """Give the cell without its blanks and letter case, and the code for each value of that which finds a level."""
        dialect = self.query.dialect
        folds, trimmed = letter_folds(levels, partial(_lowered, dialect=dialect)), self.text(name)[1]
        size = call("STRLEN" if dialect == "duckdb" else "OCTET_LENGTH", trimmed)
        size = call("LENGTH", cast(trimmed, "blob")) if dialect == "sqlite" else size
        # ASCII text needs no folds. It goes through their many steps as NULL, which is quick.
        foreign = self.query.define(case([(equals(size, call("LENGTH", trimmed)), exp.Null())], trimmed))
        folded = call("LOWER", call("COALESCE", replaced(self.query, foreign, folds), trimmed))
        table = str.maketrans(folds)
        return folded, listed_aliases(levels, lambda alias: _lowered(alias.translate(table), dialect))

    def category_code(self, name: Name, levels: list[Any], missing: Node) -> Node:
        """From 1 up for the levels, and 0 for an unseen value."""
        column, codes = self.source(name), codes_by_value(levels)
        if column.format.type == "string":
            cell, _ = self.text(name)
            is_gap = is_among(cell, [gap for gap in column.format.gaps if "\0" not in gap])
            by_alias = _by_text(*self.aliases(name, levels), whole(0))
            return _by_text(cell, self.spellings(name, levels), case([(is_gap, missing)], by_alias))
        x = self.number(name)
        known = case([(self.query.exact(level), whole(code)) for level, code in codes.items()], whole(0), x)
        if has_long_integers(levels):  # doubles would confuse them, so digits are compared where a cell has them
            spelled = self.query.define(column.spelled)
            is_integer = equals(call("LTRIM", spelled, text("-0123456789")), text(""))
            is_long = exp.and_(is_integer, exp.GTE(this=call("ABS", x), expression=number(EXACT)))
            long = [(text(str(level)), whole(code)) for level, code in codes.items() if abs(level) >= EXACT]
            known = case([(is_long, case(long, whole(0), spelled))], known)
        return case([(is_null(x), missing)], known)

    @cached_property
    def _blanks(self) -> Node:
        return self.query.define(text(BLANKS), "blanks")

    def _trimmed(self, x: Node, hint: str) -> Node:
        """Trim only the cells that may need it, as trimming every one would take most of the query's time."""
        dialect = self.query.dialect
        last = call("SUBSTR", x, whole(-1)) if dialect == "sqlite" else call("RIGHT", x, whole(1))
        ends = (call("ASCII" if dialect == "postgres" else "UNICODE", end) for end in (x, last))
        is_bare = exp.and_(*(exp.Between(this=end, low=whole(ord("!")), high=whole(ord("~"))) for end in ends))
        trimmed = call("BTRIM" if dialect == "postgres" else "TRIM", x, self._blanks)
        return self.query.define(case([(is_bare, x)], trimmed), hint)


def _by_text(subject: Node, codes: dict[str, int], default: Node) -> Node:
    return case([(text(key), whole(code)) for key, code in codes.items() if "\0" not in key], default, subject)


def _lowered(spelled: str, dialect: str) -> str:
    """Give what LOWER makes of text. DuckDB maps each letter to one letter, and the others know only ASCII."""
    return "".join(letter.lower()[0] if dialect == "duckdb" or letter.isascii() else letter for letter in spelled)
