"""Choose an estimator: by its short name, or by what a table holds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone

import tallybayes as tb
from tallybayes.base.interface import option
from tallybayes.estimators.base import Classifier
from tallybayes.tables.column import as_cells
from tallybayes.tables.labelled import Labelled
from tallybayes.workflows.results import short_name

_FEW_CATEGORIES = 50
_FOR_TABLES = ["AutoNB", "MixedNB", "SPODE", "AODE", "TAN", "KDB", "GroupedNB", "CorrelatedNB"]
_BY_SHORT_NAME = {short_name(name): name for name in tb.ESTIMATORS}


def new_estimator(model: Any) -> Classifier:
    """Make an unfitted estimator from its short name, or as a copy of another."""
    if isinstance(model, Classifier):
        return clone(model)
    if model not in _BY_SHORT_NAME:
        raise ValueError(f"There is no model {model!r}. Give {option('model')} one of: {', '.join(_BY_SHORT_NAME)}.")
    estimator = getattr(tb, _BY_SHORT_NAME[model])()
    return estimator.set_params(estimator=estimator._base_model()) if model == "boosted" else estimator


def choose_estimator(
    model: Any, sample: Labelled, kinds: Mapping[Any, str], parameters: Mapping[str, Any]
) -> Classifier:
    """Make the estimator that `model` names, or else the usual one for the rows, with these kinds and parameters."""
    if model is None:
        model = "text" if _is_only_text(sample, kinds) else "auto"
    estimator = new_estimator(model)
    known, name = estimator.get_params(), short_name(type(estimator).__name__)
    for parameter, value in parameters.items():
        if parameter not in known:
            setting = option("parameters", {parameter: value})
            raise ValueError(f"{setting} is no parameter of {name}: {', '.join(known)}.")
    estimator.set_params(**parameters)
    if kinds:
        if not (key := next((key for key in known if key.rpartition("__")[2] == "columns"), "")):
            remedy = f"{option('model', 'mixed')} with {option('columns')}"
            raise ValueError(f"The {name} model treats all columns alike. Use {remedy}.")
        estimator.set_params(**{key: {**(estimator.get_params()[key] or {}), **kinds}})
    return estimator


def _is_only_text(sample: Labelled, kinds: Mapping[Any, str]) -> bool:
    """Say whether documents are all that there is to learn from."""
    schema = tb.AutoNB(columns=kinds)._schema(sample)
    if len(schema.columns) == 1 and not kinds:  # short or repeated documents do not look like text among other columns
        cells = as_cells(sample.table.column(schema.columns[0]))
        if schema.types.get(schema.columns[0]) == "string" or not schema.used:
            has_spaces = cells.map(lambda cell: isinstance(cell, str) and " " in cell, bool)
            has_strings = any(isinstance(cell, str) for cell in cells.values)
            is_varied = len(set(cells.values)) > max(len(sample.labels) / 4, _FEW_CATEGORIES)  # as names are
            return has_strings and bool(not schema.used or schema.texts or is_varied or has_spaces.mean() > 0.5)
    return bool(schema.texts) and len(schema.texts) == len(schema.used)


def suitable_models(sample: Labelled, kinds: Mapping[Any, str]) -> dict[str, Classifier]:
    """Make every estimator that could fit a table. The keys are what `train` would be told, to make the same one."""
    if _is_only_text(sample, kinds):
        fixed = ("multinomial", "complement", "bernoulli")
        others = {f"text {option('parameters', {'model': name})}": tb.TextNB(name, columns=kinds) for name in fixed}
        return {"text": tb.TextNB(columns=kinds), **others}
    models = [getattr(tb, name)(columns=kinds) for name in _FOR_TABLES]
    models.append(tb.BoostedNB(tb.MixedNB(columns=kinds, numeric="binned")))
    if len(sample.classes) == 2:
        plain = {name: kind if kind in ("categorical", "date", "ignore") else "binned" for name, kind in kinds.items()}
        models.append(tb.ScorecardNB(columns=plain | {name: "ignore" for name in kinds if kinds[name] == "text"}))
    schema = tb.MixedNB(columns=kinds)._schema(sample)
    if set((schema.kinds or {}).values()) <= {"categorical", "ordinal"}:
        models.append(tb.CategoricalNB())
    if not schema.types and len(schema.used) == len(schema.columns):
        numbers = np.nan_to_num(schema.align(sample.table).numbers(schema.columns))
        models.append(tb.GaussianNB())
        models += [tb.MultinomialNB(), tb.ComplementNB()] if numbers.min() >= 0 else []
        models += [tb.BernoulliNB()] if numbers.min() == 0 else []
    return {short_name(type(model).__name__): model for model in models}
