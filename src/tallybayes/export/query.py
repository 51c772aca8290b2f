"""Build a SQL query out of named values, for SQLite, DuckDB or PostgreSQL."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, partialmethod, reduce
from itertools import batched
from typing import Any

import numpy as np
from sqlglot import exp

from tallybayes.base.arrays import Array
from tallybayes.export.common import LARGEST, SMALLEST

type Value = Sql | str | int | float | None  # an expression, or a Python constant that `as_sql` spells

MAX_COLUMNS = {"sqlite": 2000, "postgres": 1664, "duckdb": 20_000}
_LINE = 120  # characters in a line of a table's numbers
_MAX_CHAIN = 32  # strings in one chain of ||
_MAX_ARGUMENTS = 64
_MAX_NAME = 48
_SOURCE = "t"
_parse_type = cache(exp.DataType.build)


class Sql:
    """A SQL expression, which builds larger ones through Python's arithmetic, its comparisons and ~ for NOT."""

    def __init__(self, node: exp.Expr) -> None:
        self.node = node

    def combine(self, operator: type[exp.Expr], other: Value) -> Sql:
        """Apply a binary operator, without parentheses."""
        return Sql(operator(this=self.node, expression=as_sql(other).node))

    def _compute(self, operator: type[exp.Expr], other: Value, **options: bool) -> Sql:
        """Apply an arithmetic operator, in parentheses."""
        return Sql(exp.Paren(this=operator(this=self.node, expression=as_sql(other).node, **options)))

    __add__, __sub__ = partialmethod(_compute, exp.Add), partialmethod(_compute, exp.Sub)
    __mul__, __mod__ = partialmethod(_compute, exp.Mul), partialmethod(_compute, exp.Mod)
    __truediv__ = partialmethod(_compute, exp.Div, typed=True)  # or sqlglot would add a cast
    __lt__, __le__ = partialmethod(combine, exp.LT), partialmethod(combine, exp.LTE)
    __gt__, __ge__ = partialmethod(combine, exp.GT), partialmethod(combine, exp.GTE)
    equals, differs_from = partialmethod(combine, exp.EQ), partialmethod(combine, exp.NEQ)
    is_like, is_null = partialmethod(combine, exp.Like), partialmethod(combine, exp.Is, None)

    def __invert__(self) -> Sql:
        return Sql(exp.not_(self.node, copy=False))

    def is_in(self, choices: Iterable[Value]) -> Sql:
        return Sql(exp.In(this=self.node, expressions=[as_sql(choice).node for choice in choices]))

    def cast(self, to: str) -> Sql:
        """Cast to a type, which sqlglot translates for the dialect."""
        return Sql(exp.Cast(this=self.node, to=_parse_type(to).copy()))


def as_sql(value: Value) -> Sql:
    """Spell a Python constant as an integer, a double, a string or NULL. An expression is returned as it is."""
    if isinstance(value, Sql):
        return value
    if value is None:
        return Sql(exp.Null())
    if isinstance(value, int | np.integer):
        return Sql(exp.Literal.number(int(value)))
    return _spell_text(value) if isinstance(value, str) else number(value)


def number(value: float) -> Sql:
    """Spell any number as a double. It gets an exponent, or DuckDB would read a decimal."""
    digits = repr(abs(float(value)))
    literal = exp.Literal(this=digits if "e" in digits else digits + "e0", is_string=False)
    return Sql(exp.Paren(this=exp.Neg(this=literal)) if value < 0 else literal)


def _spell_text(value: str) -> Sql:
    """Spell a string with no white space between its quotes, where an editor or git might change it."""
    runs = re.findall(r"\s|\S+", value) or [""]
    parts = [exp.Chr(expressions=[exp.convert(ord(run))]) if run.isspace() else exp.Literal.string(run) for run in runs]
    return concat(*map(Sql, parts))


def label(value: Any) -> Sql:
    """Spell a class as a constant of its own type."""
    return _spell_text(value) if isinstance(value, str) else Sql(exp.convert(value))


def call(name: str, *arguments: Value) -> Sql:
    """Call the function of exactly this name, which sqlglot does not translate."""
    return Sql(exp.Anonymous(this=name, expressions=[as_sql(argument).node for argument in arguments]))


def case(branches: Iterable[tuple[Value, Value]], default: Value, subject: Sql | None = None) -> Sql:
    """Build a CASE from (test, result) pairs. With a `subject`, each test is a value to compare it with."""
    ifs = [exp.If(this=as_sql(test).node, true=as_sql(result).node) for test, result in branches]
    if not ifs:
        return as_sql(default)
    return Sql(exp.Case(this=subject and subject.node, ifs=ifs, default=as_sql(default).node))


def all_of(*tests: Sql) -> Sql:
    return Sql(exp.and_(*(test.node for test in tests), copy=False))


def any_of(*tests: Sql) -> Sql:
    return Sql(exp.or_(*(test.node for test in tests), copy=False))


def concat(*parts: Value) -> Sql:
    """Concatenate strings, in groups if they are many, since engines refuse deep expressions."""
    if len(parts) > _MAX_CHAIN:
        return concat(*(concat(*group) for group in batched(parts, _MAX_CHAIN, strict=False)))
    chain = reduce(lambda left, right: left.combine(exp.DPipe, right), map(as_sql, parts))
    return Sql(exp.Paren(this=chain.node)) if len(parts) > 1 else chain


def total(terms: Sequence[Sql]) -> Sql:
    """Add the terms in a balanced tree, since engines refuse deep expressions."""
    if len(terms) <= 1:
        return terms[0] if terms else number(0)
    return total(terms[: len(terms) // 2]) + total(terms[len(terms) // 2 :])


class Query:
    """A SELECT from one table, built as a chain of common table expressions.

    Each defined value is computed once, in the step just after those of the values that it uses.
    """

    def __init__(self, table: Sequence[str], dialect: str) -> None:
        self.table, self.dialect = table, dialect
        self._values: dict[str, exp.Expr] = {}
        self._levels: dict[str, int] = {}  # the step that computes each value, from 1 up
        self._uses: dict[str, set[str]] = {}

    def define(self, value: Sql, hint: str = "") -> Sql:
        """Give a value a name, and return a reference to it. The name includes the hint, for people who read it."""
        name = "_".join([f"v{len(self._values)}", *re.findall("[a-z0-9]+", hint.lower())])[:_MAX_NAME]
        self._values[name], self._uses[name] = value.node, _names_in(value.node)
        self._levels[name] = 1 + max((self._levels[used] for used in self._uses[name]), default=0)
        return Sql(exp.column(name))

    def source(self, name: str) -> Sql:
        """Refer to a column of the table. The name is qualified, or SQLite would take an unknown one for a string."""
        return Sql(exp.Column(this=exp.Identifier(this=name, quoted=True), table=exp.to_identifier(_SOURCE)))

    def spell_exactly(self, value: float) -> Sql:
        """Spell a number so that the engine reads exactly this double.

        SQLite may round a decimal literal the wrong way, which would move a value that lies on an edge. So it gets an
        integer, divided by powers of two.
        """
        top, bottom = float(value).as_integer_ratio()
        if self.dialect != "sqlite" or not (1 < bottom < 2**124):
            return as_sql(top) if self.dialect == "sqlite" and bottom == 1 and abs(top) < 2**62 else number(value)
        first = min(bottom, 2**62)
        return as_sql(top).cast("double") / first / (bottom // first)

    def spell_briefly(self, value: float) -> Sql:
        """Spell a number exactly, and as people write it if it has so few digits that every engine reads it right."""
        is_short = float(f"{value:.12g}") == value and 1e-9 < abs(value) < 1e15
        return number(value) if is_short else self.spell_exactly(value)

    def greatest(self, values: Sequence[Sql]) -> Sql:
        """Take the greatest of the values, in groups if they are many, since SQLite limits a call's arguments."""
        if len(values) > _MAX_ARGUMENTS:
            return self.greatest([self.greatest(group) for group in batched(values, _MAX_ARGUMENTS, strict=False)])
        return call("MAX" if self.dialect == "sqlite" else "GREATEST", *values) if len(values) > 1 else values[0]

    def exponential(self, value: Sql) -> Sql:
        """Raise e to a value of at most 0. The value gets a floor, since PostgreSQL takes underflow for an error."""
        return call("EXP", self.greatest([value, number(-600)]).cast("double"))

    def bound(self, x: Sql) -> Sql:
        """Cap the size of a value at `LARGEST`, and make it 0 below `SMALLEST`."""
        return case([(call("ABS", x) < SMALLEST, 0.0), (call("ABS", x) > LARGEST, call("SIGN", x) * LARGEST)], x)

    def replace(self, text: Sql, changes: dict[str, str]) -> Sql:
        """Replace each key by its value, in steps, since older SQLite parses only shallow expressions."""
        for count, (old, new) in enumerate(changes.items(), 1):
            text = call("REPLACE", text, old, new)
            text = text if count % 12 else self.define(text)
        return text

    def look_up(self, values: Array, index: Sql) -> Sql:
        """Build values[index], where the index is an integer from 0."""
        spec, to = ("d", "bigint") if values.dtype.kind == "i" else (".14g", "double")
        texts = [format(value, spec) for value in values.tolist()]
        width = max(map(len, texts))
        lines = list(batched(texts, max(_LINE // (width + 1), 1), strict=False))
        if self.dialect == "sqlite":  # no arrays, but a blob can be cut at any place without a scan
            digits = ("".join(each.zfill(width) for each in line) for line in lines)
            fields = concat(*(Sql(exp.Var(this=f"\n'{line}'")) for line in digits))
            size = call("LENGTH", as_sql("0" * width).cast("blob"))  # twice the width in a UTF-16 database
            return call("SUBSTR", fields.cast("blob"), index * size + 1, size).cast("text").cast(to)
        listed = ",\n".join(map(",".join, lines))  # both engines skip any white space between an array's items
        literal = Sql(exp.Literal.string(f"[{listed}]" if self.dialect == "duckdb" else f"{{{listed}}}"))
        array = exp.Paren(this=literal.cast(f"array<{to}>").node)
        return Sql(exp.Bracket(this=array, expressions=[(index + 1).node], offset=1))

    def write(self, outputs: dict[str, Sql], *, is_compact: bool = False) -> str:
        """Return the text of the query. A compact one has a line for each value, or for each branch of one."""
        spelled: list[str] = []

        def alias(value: exp.Expr, name: str, *, quoted: bool = False) -> exp.Expr:
            if is_compact:  # a mark, which no name can hold, stands in for the value while sqlglot lays out the rest
                spelled.append(self._spell_in_lines(value))
                value = exp.Var(this=f"\0{len(spelled) - 1}\0")
            return exp.Alias(this=value, alias=exp.Identifier(this=name, quoted=quoted))

        # From the outputs backwards, each step computes the values of its level, and passes on the others still needed.
        layers = [[alias(value.node, name, quoted=True) for name, value in outputs.items()]]
        needed = {name for value in outputs.values() for name in _names_in(value.node)}
        for level in range(max((self._levels[name] for name in needed), default=0), 0, -1):
            names = sorted(needed, key=lambda name: int(name[1:].partition("_")[0]))
            defined = {name: alias(self._values[name], name) for name in names if self._levels[name] == level}
            layers.append([defined.get(name) or exp.column(name) for name in names])
            needed = needed.difference(defined).union(*(self._uses[name] for name in defined))
        if (width := max(map(len, layers))) > MAX_COLUMNS[self.dialect]:
            raise ValueError(
                f"The model is too large for {self.dialect}: its query needs {width:,} columns at once, and the limit "
                f"is {MAX_COLUMNS[self.dialect]:,}. Use fewer columns, or export to ONNX."
            )
        laid_out = self._chain(layers).sql(self.dialect, copy=False, pretty=True, pad=1, indent=1, max_text_width=_LINE)
        return re.sub("\0([0-9]+)\0", lambda mark: spelled[int(mark[1])], laid_out)

    def _chain(self, layers: list[list[exp.Expr]]) -> exp.Select:
        """Select each layer of columns from the next one, and the last from the table."""
        identifiers = (exp.Identifier(this=part, quoted=True) for part in reversed(self.table))
        parts = dict(zip(("this", "db", "catalog"), identifiers, strict=False))
        source = exp.Table(**parts, alias=exp.TableAlias(this=exp.to_identifier(_SOURCE)))
        prefix = "stage" if self.table[-1].lower().startswith("step") else "step"  # a step must not hide the table
        final = exp.Select(expressions=layers[0])
        for step, columns in enumerate(reversed(layers[1:])):
            select = exp.Select(expressions=columns).from_(source, copy=False)
            if self.dialect != "duckdb":  # or the engine would inline, and so repeat, each value
                select = (select.limit(-1, copy=False) if self.dialect == "sqlite" else select).offset(0, copy=False)
            final.with_(f"{prefix}{step}", as_=select, copy=False)
            source = exp.to_table(f"{prefix}{step}")
        return final.from_(source, copy=False)

    def _spell_in_lines(self, value: exp.Expr) -> str:
        """Spell a value on one line, or a CASE of several branches with a line for each."""
        if not isinstance(value, exp.Case) or len(value.args["ifs"]) < 2:
            return value.sql(self.dialect)
        branches = ((each.this, each.args["true"]) for each in value.args["ifs"])
        lines = [f"WHEN {test.sql(self.dialect)} THEN {result.sql(self.dialect)}" for test, result in branches]
        start = f"CASE {value.this.sql(self.dialect)}" if value.this else "CASE"
        return "\n    ".join([start, *lines, f"ELSE {value.args['default'].sql(self.dialect)}"]) + "\n  END"


def _names_in(value: exp.Expr) -> set[str]:
    """Return the names of the defined values that an expression uses."""
    return {column.name for column in value.find_all(exp.Column) if not column.table}
