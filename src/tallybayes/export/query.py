"""Build a SQL query out of named values, for SQLite, DuckDB or PostgreSQL."""

import re
from collections.abc import Iterable, Sequence
from functools import partialmethod, reduce
from itertools import batched
from typing import Any

from sqlglot import exp

from tallybayes.base.arrays import Array
from tallybayes.export.common import LARGEST, SMALLEST

type Node = Any  # a sqlglot expression

MAX_COLUMNS = {"sqlite": 2000, "postgres": 1664, "duckdb": 20_000}
_LINE = 120  # characters of a table's numbers
_GROUP = 32
_MAX_NAME = 48
_SOURCE = "t"


def number(value: float) -> Node:
    """With an exponent, or DuckDB would read a decimal."""
    digits = repr(abs(float(value)))
    literal = exp.Literal(this=digits if "e" in digits else digits + "e0", is_string=False)
    return exp.Paren(this=exp.Neg(this=literal)) if value < 0 else literal


def whole(value: int) -> Node:
    return exp.Literal.number(int(value))


def text(value: str) -> Node:
    """Spell a string with no white space between its quotes, where an editor or git might change it."""
    parts = [
        exp.Chr(expressions=[whole(ord(part))]) if part.isspace() else exp.Literal.string(part)
        for part in re.findall(r"\s|\S+", value) or [""]
    ]
    return joined(*parts)


def label(value: Any) -> Node:
    """Spell a class as a constant of its own type."""
    return text(value) if isinstance(value, str) else exp.convert(value)


def call(name: str, *arguments: Node) -> Node:
    return exp.Anonymous(this=name, expressions=list(arguments))


def cast(value: Node, to: str) -> Node:
    return exp.Cast(this=value, to=exp.DataType.build(to))


def operate(operator: type, left: Node, right: Node) -> Node:
    return exp.Paren(this=operator(this=left, expression=right, **({"typed": True} if operator is exp.Div else {})))


def remainder(value: Node, divisor: int) -> Node:
    return operate(exp.Mod, value, whole(divisor))


def case(branches: Iterable[tuple[Node, Node]], default: Node, subject: Node = None) -> Node:
    ifs = [exp.If(this=condition, true=value) for condition, value in branches]
    return exp.Case(this=subject, ifs=ifs, default=default) if ifs else default


def equals(left: Node, right: Node) -> Node:
    return exp.EQ(this=left, expression=right)


def is_among(value: Node, choices: Iterable[str]) -> Node:
    return exp.In(this=value, expressions=[text(choice) for choice in sorted(choices)])


def is_like(value: Node, pattern: str) -> Node:
    return exp.Like(this=value, expression=text(pattern))


def joined(*parts: Node) -> Node:
    """Concatenate strings, in groups if they are many, since engines refuse deep expressions."""
    if len(parts) > _GROUP:
        return joined(*(joined(*group) for group in batched(parts, _GROUP, strict=False)))
    chain = reduce(lambda left, right: exp.DPipe(this=left, expression=right), parts)
    return exp.Paren(this=chain) if len(parts) > 1 else chain


def replaced(query: Query, spelled: Node, changes: dict[str, str]) -> Node:
    """Replace each key by its value, in steps, since older SQLite parses only shallow expressions."""
    for count, (old, new) in enumerate(changes.items(), 1):
        spelled = call("REPLACE", spelled, text(old), text(new))
        spelled = spelled if count % 12 else query.define(spelled)
    return spelled


def is_null(value: Node) -> Node:
    return exp.Is(this=value, expression=exp.Null())


def total(terms: Sequence[Node]) -> Node:
    """A balanced sum: engines refuse deep expressions."""
    if len(terms) <= 1:
        return terms[0] if terms else number(0)
    return operate(exp.Add, total(terms[: len(terms) // 2]), total(terms[len(terms) // 2 :]))


class Arithmetic:
    """An expression that takes +, -, * and / with floats and with others of its kind."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def _with(self, operator: type, other: Any) -> Arithmetic:
        return Arithmetic(operate(operator, self.node, other.node if isinstance(other, Arithmetic) else number(other)))

    __add__, __sub__ = partialmethod(_with, exp.Add), partialmethod(_with, exp.Sub)
    __mul__, __truediv__ = partialmethod(_with, exp.Mul), partialmethod(_with, exp.Div)


class Query:
    """Each defined value is computed once, in the step just after those of the values that it uses."""

    def __init__(self, table: Sequence[str], dialect: str) -> None:
        self.table, self.dialect = table, dialect
        self._values: dict[str, Node] = {}
        self._levels: dict[str, int] = {}
        self._uses: dict[str, set[str]] = {}

    def define(self, value: Node, hint: str = "") -> Node:
        """The hint is for people who read the query."""
        name = "_".join([f"v{len(self._values)}", *re.findall("[a-z0-9]+", hint.lower())])[:_MAX_NAME]
        self._values[name], self._uses[name] = value, _names_in(value)
        self._levels[name] = 1 + max((self._levels[used] for used in self._uses[name]), default=0)
        return exp.column(name)

    def source(self, name: str) -> Node:
        """Qualified, or SQLite would take an unknown name for a string."""
        return exp.Column(this=exp.Identifier(this=name, quoted=True), table=exp.to_identifier(_SOURCE))

    def double(self, value: Node) -> Node:
        return cast(value, "double")

    def exact(self, value: float) -> Node:
        """SQLite may round a decimal literal the wrong way, which would move a value that lies on an edge."""
        top, bottom = float(value).as_integer_ratio()
        if self.dialect != "sqlite" or not (1 < bottom < 2**124):
            return whole(top) if self.dialect == "sqlite" and bottom == 1 and abs(top) < 2**62 else number(value)
        first = min(bottom, 2**62)
        return operate(exp.Div, operate(exp.Div, self.double(whole(top)), whole(first)), whole(bottom // first))

    def short(self, value: float) -> Node:
        """As people write it, if it has so few digits that every engine reads it exactly."""
        return number(value) if float(f"{value:.12g}") == value and 1e-9 < abs(value) < 1e15 else self.exact(value)

    def greatest(self, values: Sequence[Node], name: str = "GREATEST") -> Node:
        if len(values) > 64:
            return self.greatest([self.greatest(values[i : i + 64], name) for i in range(0, len(values), 64)], name)
        function = {"GREATEST": "MAX", "LEAST": "MIN"}[name] if self.dialect == "sqlite" else name
        return call(function, *values) if len(values) > 1 else values[0]

    def exp(self, value: Node) -> Node:
        """Of a value up to 0. PostgreSQL takes underflow for an error."""
        return call("EXP", self.double(self.greatest([value, number(-600)])))

    def bounded(self, x: Node) -> Node:
        is_tiny = exp.LT(this=call("ABS", x), expression=number(SMALLEST))
        is_huge = exp.GT(this=call("ABS", x), expression=number(LARGEST))
        return case([(is_tiny, number(0)), (is_huge, operate(exp.Mul, call("SIGN", x), number(LARGEST)))], x)

    def look_up(self, values: Array, index: Node) -> Node:
        """values[index], where the index is an integer from 0."""
        spec, to = ("d", "bigint") if values.dtype.kind == "i" else (".14g", "double")
        texts = [format(value, spec) for value in values.tolist()]
        width = max(map(len, texts))
        per_line = max(_LINE // (width + 1), 1)
        lines = [texts[first : first + per_line] for first in range(0, len(texts), per_line)]
        if self.dialect == "sqlite":  # no arrays, but a blob can be cut at any place without a scan
            fields = joined(*(_on_a_new_line("".join(each.zfill(width) for each in line)) for line in lines))
            size = call("LENGTH", cast(text("0" * width), "blob"))  # twice the width in a UTF-16 database
            start = operate(exp.Add, operate(exp.Mul, index, size), whole(1))
            return cast(cast(call("SUBSTR", cast(fields, "blob"), start, size), "text"), to)
        listed = ",\n".join(map(",".join, lines))  # both engines skip any white space between an array's items
        array = cast(exp.Literal.string(f"[{listed}]" if self.dialect == "duckdb" else f"{{{listed}}}"), f"array<{to}>")
        return exp.Bracket(this=exp.Paren(this=array), expressions=[operate(exp.Add, index, whole(1))], offset=1)

    def sql(self, outputs: dict[str, Node], *, is_compact: bool = False) -> str:
        """A compact query has a line for each value, or for each branch of one."""
        needed, values, spelled = set().union(*map(_names_in, outputs.values())), self._values, list[str]()

        def marked(value: Node) -> Node:
            """Stands in for the value during the layout. No name can hold this mark."""
            spelled.append(self._in_lines(value))
            return exp.Var(this=f"\0{len(spelled) - 1}\0")

        if is_compact:
            values, outputs = ({name: marked(value) for name, value in each.items()} for each in (values, outputs))
        layers: list[list[Node]] = [
            [exp.Alias(this=value, alias=exp.Identifier(this=name, quoted=True)) for name, value in outputs.items()]
        ]
        for level in range(max((self._levels[name] for name in needed), default=0), 0, -1):
            names = sorted(needed, key=lambda name: int(name[1:].partition("_")[0]))
            at_level = {name for name in names if self._levels[name] == level}
            defined = {name: exp.Alias(this=values[name], alias=exp.to_identifier(name)) for name in at_level}
            layers.append([defined[name] if name in defined else exp.column(name) for name in names])
            needed = (needed - at_level).union(*(self._uses[name] for name in at_level))
        if (width := max(map(len, layers))) > MAX_COLUMNS[self.dialect]:
            raise ValueError(
                f"The model is too large for {self.dialect}: its query needs {width:,} columns at once, and the limit "
                f"is {MAX_COLUMNS[self.dialect]:,}. Use fewer columns, or export to ONNX."
            )
        identifiers = (exp.Identifier(this=part, quoted=True) for part in reversed(self.table))
        parts = dict(zip(("this", "db", "catalog"), identifiers, strict=False))
        source: Node = exp.Table(**parts, alias=exp.TableAlias(this=exp.to_identifier(_SOURCE)))
        steps: list[tuple[str, Node]] = []
        for columns in reversed(layers[1:]):
            select = exp.Select(expressions=columns).from_(source, copy=False)
            if self.dialect != "duckdb":  # or the engine would inline, and so repeat, each value
                select = (select.limit(-1, copy=False) if self.dialect == "sqlite" else select).offset(0, copy=False)
            name = f"{'stage' if self.table[-1].lower().startswith('step') else 'step'}{len(steps)}"
            steps.append((name, select))
            source = exp.to_table(name)
        final = exp.Select(expressions=layers[0]).from_(source, copy=False)
        for name, select in steps:
            final.with_(name, as_=select, copy=False)
        laid_out = final.sql(self.dialect, copy=False, pretty=True, pad=1, indent=1, max_text_width=_LINE)
        return re.sub("\0([0-9]+)\0", lambda mark: spelled[int(mark[1])], laid_out)

    def _in_lines(self, value: Node) -> str:
        if not isinstance(value, exp.Case) or len(value.args["ifs"]) < 2:
            return value.sql(self.dialect)
        branches = ((each.this, each.args["true"]) for each in value.args["ifs"])
        lines = [f"WHEN {test.sql(self.dialect)} THEN {result.sql(self.dialect)}" for test, result in branches]
        start = f"CASE {value.this.sql(self.dialect)}" if value.this else "CASE"
        return "\n    ".join([start, *lines, f"ELSE {value.args['default'].sql(self.dialect)}"]) + "\n  END"


def _on_a_new_line(digits: str) -> Node:
    return exp.Var(this=f"\n'{digits}'")


def _names_in(value: Node) -> set[str]:
    return {column.name for column in value.find_all(exp.Column) if not column.table}
