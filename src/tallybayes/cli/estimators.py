"""An estimator from --model, --set and --column."""

import ast
import json
from contextlib import suppress
from typing import Any

import tallybayes

MODELS = {name.removesuffix("NB").lower(): name for name in tallybayes.ESTIMATORS}


def make_estimator(model: str, settings: list[str], columns: list[str]) -> Any:
    if model not in MODELS:
        raise ValueError(f"There is no model {model!r}. Give --model one of: {', '.join(MODELS)}.")
    estimator = getattr(tallybayes, MODELS[model])()
    known = estimator.get_params()
    for setting in settings:
        name, is_pair, text = setting.partition("=")
        if not is_pair or name not in known:
            raise ValueError(f"--set {setting} is not PARAM=VALUE with a parameter of {model}: {', '.join(known)}.")
        estimator.set_params(**{name: _value(text)})
    for column in columns:
        name, is_pair, kind = column.rpartition("=")
        if not is_pair:
            raise ValueError(f"--column takes NAME=KIND, as in --column {column}=categorical.")
        if "columns" not in known:
            raise ValueError(f"The {model} model treats all columns alike. Use --model mixed with --column.")
        estimator.set_params(columns={**(estimator.columns or {}), name: kind})
    return estimator


def _value(text: str) -> Any:
    """A Python or JSON literal, or else the text itself."""
    for parse in (ast.literal_eval, json.loads):
        with suppress(ValueError, SyntaxError, TypeError):
            return parse(text)
    return text
