"""Read a model's columns in a query, each once: as numbers, as text, or as the codes of categories."""

from functools import cache, cached_property, partial
from typing import Any

from tallybayes.encoding.aliases import exact_spellings, letter_folds, list_aliases
from tallybayes.encoding.codes import has_long_integers
from tallybayes.export.query import Query, Sql, Value, all_of, as_sql, call, case, number
from tallybayes.export.sql_columns import SqlColumn
from tallybayes.inspection.evidence import column_label
from tallybayes.schema.schema import Schema
from tallybayes.tables.cell import BLANKS, EXACT
from tallybayes.tables.table import Name
from tallybayes.tallies.counts import codes_by_value


class ModelColumns:
    """The columns of a model's schema in a query. `number` and `text` define each value once, and then reuse it."""

    def __init__(self, query: Query, schema: Schema) -> None:
        self.query, self.schema = query, schema
        self.number, self.text = cache(self._number), cache(self._text)

    def source(self, name: Name) -> SqlColumn:
        return SqlColumn(self.query, column_label(name, self.schema), self.schema.format_of(name))

    def _number(self, name: Name) -> Sql:
        """Read a column as a double. A date becomes days since 1970."""
        column = self.source(name)
        value = column.as_days(self.schema.zones.get(name)) if column.format.type == "date" else column.as_number()
        return self.query.define(value, column.name)

    def _text(self, name: Name) -> tuple[Sql, Sql]:
        """Return the cell as the model matches it, and the cell without blanks around it. NULL reads as empty."""
        column = self.source(name)
        x = self.query.define(call("COALESCE", column.spelled, ""), column.name)
        trimmed = self._trim(x, column.name)
        return trimmed if self.schema.tidies(name) else x, trimmed

    def spellings(self, name: Name, levels: list[str]) -> dict[str, int]:
        """List the texts that match a level as they stand, with its code."""
        return exact_spellings(levels, is_tidied=self.schema.tidies(name))

    def aliases(self, name: Name, levels: list[str]) -> tuple[Sql, dict[str, int]]:
        """Return the cell without its blanks and letter case, and the code of each such text that finds a level."""
        dialect = self.query.dialect
        folds, trimmed = letter_folds(levels, partial(_lower, dialect=dialect)), self.text(name)[1]
        n_bytes = call("STRLEN" if dialect == "duckdb" else "OCTET_LENGTH", trimmed)
        n_bytes = call("LENGTH", trimmed.cast("blob")) if dialect == "sqlite" else n_bytes
        # ASCII text needs no folds. It goes through their many steps as NULL, which is quick.
        foreign = self.query.define(case([(n_bytes.equals(call("LENGTH", trimmed)), None)], trimmed))
        folded = call("LOWER", call("COALESCE", self.query.replace(foreign, folds), trimmed))
        table = str.maketrans(folds)
        return folded, list_aliases(levels, lambda alias: _lower(alias.translate(table), dialect))

    def category_code(self, name: Name, levels: list[Any], missing: int) -> Sql:
        """Code a column from 1 up for the levels, with 0 for an unseen value and `missing` for a missing one."""
        column, codes = self.source(name), codes_by_value(levels)
        if column.format.type == "string":
            cell, _ = self.text(name)
            is_gap = cell.is_in(gap for gap in column.gaps if "\0" not in gap)
            by_alias = _look_up_text(*self.aliases(name, levels), 0)
            return _look_up_text(cell, self.spellings(name, levels), case([(is_gap, missing)], by_alias))
        x = self.number(name)
        known = case([(self.query.spell_exactly(level), code) for level, code in codes.items()], 0, x)
        if has_long_integers(levels):  # doubles would confuse them, so digits are compared where a cell has them
            spelled = self.query.define(column.spelled)
            is_long = all_of(call("LTRIM", spelled, "-0123456789").equals(""), call("ABS", x) >= number(EXACT))
            long = [(str(level), code) for level, code in codes.items() if abs(level) >= EXACT]
            known = case([(is_long, case(long, 0, spelled))], known)
        return case([(x.is_null(), missing)], known)

    @cached_property
    def _blanks(self) -> Sql:
        return self.query.define(as_sql(BLANKS), "blanks")

    def _trim(self, x: Sql, hint: str) -> Sql:
        """Trim only the cells that may need it, as trimming every one would take most of the query's time."""
        dialect = self.query.dialect
        last = call("SUBSTR", x, -1) if dialect == "sqlite" else call("RIGHT", x, 1)
        ends = (call("ASCII" if dialect == "postgres" else "UNICODE", end) for end in (x, last))
        is_bare = all_of(*(Sql(end.node.between(ord("!"), ord("~"), copy=False)) for end in ends))
        trimmed = call("BTRIM" if dialect == "postgres" else "TRIM", x, self._blanks)
        return self.query.define(case([(is_bare, x)], trimmed), hint)


def _look_up_text(subject: Sql, codes: dict[str, int], default: Value) -> Sql:
    """Look up the code of a text. Keys with a NUL are left out, since a query cannot hold one."""
    return case([(key, code) for key, code in codes.items() if "\0" not in key], default, subject)


def _lower(spelled: str, dialect: str) -> str:
    """Return what LOWER makes of text. DuckDB maps each letter to one letter, and the others know only ASCII."""
    return "".join(letter.lower()[0] if dialect == "duckdb" or letter.isascii() else letter for letter in spelled)
