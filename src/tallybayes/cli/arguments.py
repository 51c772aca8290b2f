"""Arguments that several commands take, and how their text is parsed."""

import ast
import json
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from tallybayes.schema.options import FileOptions

FILE = Parameter(allow_leading_hyphen=True, help="A table, text or mail, a folder, or - for standard input.")
File = Annotated[str, FILE]
ModelFile = Annotated[Path, Parameter(help="A saved model.")]
_OUTPUT = Parameter(name=["--output", "-o"], allow_leading_hyphen=True)
OutputFile = Annotated[Path | None, _OUTPUT]
RequiredOutput = Annotated[Path, _OUTPUT]
Flag = Annotated[bool, Parameter(negative=())]
FixPlan = Annotated[bool, Parameter(negative=(), help="Let no update make a new plan, so that shards go on merging.")]
Json = Annotated[bool, Parameter(negative=(), help="Print JSON.")]
Target = Annotated[str | None, Parameter(help="The column of labels. A saved model remembers its own.")]
Weight = Annotated[str | None, Parameter(help="The column of row weights.")]
GroupColumn = Annotated[
    str | None, Parameter(help="The column that says which rows belong together. Whole groups are held out.")
]
TimeColumn = Annotated[str | None, Parameter(help="The column that says which rows come later. Those are held out.")]
Positive = Annotated[
    str | None, Parameter(allow_leading_hyphen=True, help="The class to rank by. By default that of training.")
]
Kinds = Annotated[list[str] | None, Parameter(help="NAME=KIND overrides one column's kind. May be repeated.")]
CostsFile = Annotated[
    Path | None, Parameter(help="A table with a row for each true class and a column for each action.")
]
ReadOptions = Annotated[FileOptions, Parameter(name="*", group="Reading the file")]
DETECT = FileOptions()


@Parameter(name="*", group="The scale of a scorecard's points")
@dataclass(frozen=True)
class PointScale:
    base_points: Annotated[float, Parameter(help="The score at the base odds.")] = 600
    base_odds: Annotated[float, Parameter(help="Odds against the positive class.")] = 50
    pdo: Annotated[float, Parameter(help="The points that double those odds.")] = 20


USUAL_SCALE = PointScale()


def parse_kinds(columns: list[str] | None) -> dict[str, str]:
    """Turn the NAME=KIND arguments of --column into a dict."""
    for column in columns or []:
        if "=" not in column:
            raise ValueError(f"--column takes NAME=KIND, as in --column {column}=categorical.")
    return {name: kind for name, _, kind in (column.rpartition("=") for column in columns or [])}


def parse_parameters(settings: list[str] | None) -> dict[str, Any]:
    """Turn the PARAM=VALUE arguments of --set into a dict."""
    for setting in settings or []:
        if "=" not in setting:
            raise ValueError(f"--set takes PARAM=VALUE, as in --set {setting}=1.")
    return {name: _parse_literal(text) for name, _, text in (setting.partition("=") for setting in settings or [])}


def _parse_literal(text: str) -> Any:
    """Return the Python or JSON value that the text spells, or else the text itself."""
    for parse in (ast.literal_eval, json.loads):
        with suppress(ValueError, SyntaxError, TypeError):
            return parse(text)
    return text


def unused_model_name(file: str) -> Path:
    """Name a new model file after its data, as in loans.tb, or loans-2.tb if that exists."""
    stem = ("" if file == "-" else Path(file).resolve().name.partition(".")[0]) or "model"
    names = (Path(f"{stem}-{number}.tb" if number > 1 else f"{stem}.tb") for number in count(1))
    return next(name for name in names if not name.exists())
