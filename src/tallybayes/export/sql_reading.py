"""Read a model's columns in a query, each once: as numbers, as text, or as the codes of categories."""

from functools import cache
from typing import Any

from sqlglot import exp

from tallybayes.encoding.aliases import listed_aliases
from tallybayes.encoding.codes import has_long_integers
from tallybayes.export.query import Node, Query, call, case, equals, is_among, is_null, number, text, whole
from tallybayes.export.sql_columns import SqlColumn
from tallybayes.inspection.naming import column_label
from tallybayes.schema.schema import Schema
from tallybayes.tables.cell import EXACT
from tallybayes.tables.table import Name
from tallybayes.tallies.twins import codes_by_value

_BLANKS = " \t\r\n\u00a0\u3000"


class ModelColumns:
    def __init__(self, query: Query, schema: Schema) -> None:
        self.query, self.schema = query, schema
        self.number, self.text = cache(self._number), cache(self._text)

    def source(self, name: Name) -> SqlColumn:
        return SqlColumn(self.query, column_label(name, self.schema), self.schema.format_of(name))

    def _number(self, name: Name) -> Node:
        column = self.source(name)
        is_date = column.format.type == "date"
        return self.query.define(
            column.as_days(self.schema.zones.get(name)) if is_date else column.as_number(), column.name
        )

    def _text(self, name: Name) -> tuple[Node, Node]:
        """The cell as the model matches it, and without blanks around it."""
        column = self.source(name)
        x = self.query.define(column.as_text(), column.name)
        trimmed = self._trimmed(x, column.name)
        return trimmed if self.schema.formats is not None and name in self.schema.formats else x, trimmed

    def category_code(self, name: Name, levels: list[Any], missing: Node) -> Node:
        """From 1 up for the levels, and 0 for an unseen value."""
        column, codes = self.source(name), codes_by_value(levels)
        if column.format.type == "string":
            cell, trimmed = self.text(name)
            exact = {level: whole(code) for level, code in codes.items()}
            aliases = {alias: whole(code) for alias, code in listed_aliases(levels, lower_cases).items()}
            is_gap = is_among(cell, [gap for gap in column.format.gaps if "\0" not in gap])
            return _by_text(cell, exact, case([(is_gap, missing)], _by_text(call("LOWER", trimmed), aliases, whole(0))))
        x = self.number(name)
        known = case([(self.query.exact(level), whole(code)) for level, code in codes.items()], whole(0), x)
        if has_long_integers(levels):  # doubles would confuse them, so digits are compared where a cell has them
            spelled = self.query.define(column.spelled)
            is_integer = equals(call("LTRIM", spelled, text("-0123456789")), text(""))
            is_long = exp.and_(is_integer, exp.GTE(this=call("ABS", x), expression=number(EXACT)))
            long = [(text(str(level)), whole(code)) for level, code in codes.items() if abs(level) >= EXACT]
            known = case([(is_long, case(long, whole(0), spelled))], known)
        return case([(is_null(x), missing)], known)

    def _trimmed(self, x: Node, hint: str) -> Node:
        trimmed = call("RTRIM", call("LTRIM", x, text(_BLANKS)), text(_BLANKS))
        if self.query.dialect == "duckdb":  # where trimming every cell would take most of the time
            ends = (call("UNICODE", x), call("UNICODE", call("RIGHT", x, whole(1))))
            has_blank = exp.or_(
                *(exp.In(this=end, expressions=[whole(ord(blank)) for blank in _BLANKS]) for end in ends)
            )
            trimmed = case([(has_blank, trimmed)], x)
        return self.query.define(trimmed, hint)


def _by_text(subject: Node, results: dict[str, Node], default: Node) -> Node:
    return case([(text(key), result) for key, result in results.items() if "\0" not in key], default, subject)


def lower_cases(alias: str) -> set[str]:
    """Some engines lower only ASCII letters."""
    return {alias.lower(), alias.encode(errors="surrogatepass").lower().decode(errors="surrogatepass")}
