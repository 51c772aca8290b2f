"""An estimator from --model, --set and --column."""

import ast
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

import tallybayes
from tallybayes.cli.files import Training
from tallybayes.tables.labelled import Labelled
from tallybayes.workflows.comparison import command_name

MODELS = {command_name(name): name for name in tallybayes.ESTIMATORS}


def parse_kinds(columns: list[str]) -> dict[str, str]:
    for column in columns:
        if "=" not in column:
            raise ValueError(f"--column takes NAME=KIND, as in --column {column}=categorical.")
    return {name: kind for name, _, kind in (column.rpartition("=") for column in columns)}


def check_model(model: str | None) -> None:
    if model is not None and model not in MODELS:
        raise ValueError(f"There is no model {model!r}. Give --model one of: {', '.join(MODELS)}.")


def is_only_text(sample: Any, target: str, kinds: dict[str, str]) -> bool:
    """Whether all that there is to learn from is documents."""
    data = Labelled.of(sample, target, None, None)
    schema = tallybayes.AutoNB(columns=kinds)._schema(data)
    if len(schema.columns) == 1 and not kinds and sample[schema.columns[0]].dtype == pl.String:
        cells = sample[schema.columns[0]]  # short or repeated documents do not look like text among other columns
        return not schema.used or bool(schema.texts) or 2 * cells.str.contains(" ").sum() > len(cells)
    return bool(schema.texts) and len(schema.texts) == len(schema.used)


def choose_estimator(model: str | None, settings: list[str], data: Training) -> Any:
    kinds = data.kinds
    model = model or ("text" if is_only_text(data.stream.sample, data.target, kinds) else "auto")
    estimator = getattr(tallybayes, MODELS[model])()
    if model == "boosted":
        estimator.set_params(estimator=estimator._base())
    known = estimator.get_params()
    for setting in settings:
        name, is_pair, text = setting.partition("=")
        if not is_pair or name not in known:
            raise ValueError(f"--set {setting} is not PARAM=VALUE with a parameter of {model}: {', '.join(known)}.")
        estimator.set_params(**{name: _value(text)})
    if kinds:
        if not (name := next((name for name in known if name.rpartition("__")[2] == "columns"), "")):
            raise ValueError(f"The {model} model treats all columns alike. Use --model mixed with --column.")
        estimator.set_params(**{name: kinds})
    return estimator


def _value(text: str) -> Any:
    """A Python or JSON literal, or else the text itself."""
    for parse in (ast.literal_eval, json.loads):
        with suppress(ValueError, SyntaxError, TypeError):
            return parse(text)
    return text


def load_updatable(path: Path) -> Any:
    return updatable(tallybayes.load(path))


def updatable(estimator: Any) -> Any:
    if not hasattr(estimator, "partial_fit"):
        raise ValueError(
            f"A {type(estimator).__name__} needs all its rows at once. Train it on one file, or choose another model."
        )
    return estimator
