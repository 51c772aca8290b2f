"""Choose an estimator: by its short name, or by what a table holds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone

import tallybayes as tb
from tallybayes.base.interface import option
from tallybayes.estimators.base import Classifier
from tallybayes.schema.kinds import GROUPS
from tallybayes.tables.column import as_cells
from tallybayes.tables.labelled import Labelled
from tallybayes.workflows.results import short_name

_FEW_CATEGORIES = 50
_FOR_TABLES = ["AutoNB", "MixedNB", "SPODE", "AODE", "TAN", "KDB", "GroupedNB", "CorrelatedNB"]


_BY_SHORT_NAME = {short_name(name): name for name in tb.ESTIMATORS}


def unfitted(model: Any) -> Any:
    """A new estimator, from its short name or like another."""
    if isinstance(model, Classifier):
        return clone(model)
    if model not in _BY_SHORT_NAME:
        raise ValueError(f"There is no model {model!r}. Give {option('model')} one of: {', '.join(_BY_SHORT_NAME)}.")
    estimator = getattr(tb, _BY_SHORT_NAME[model])()
    return estimator.set_params(estimator=estimator._base()) if model == "boosted" else estimator


def usual_model(model: Any, sample: Labelled, kinds: Mapping[Any, str]) -> Any:
    """Make the estimator that is named, or by default the one for these rows."""
    return unfitted(("text" if is_only_text(sample, kinds) else "auto") if model is None else model)


def is_only_text(sample: Labelled, kinds: Mapping[Any, str]) -> bool:
    """Whether all that there is to learn from is documents."""
    schema = tb.AutoNB(columns=kinds)._schema(sample)
    if len(schema.columns) == 1 and not kinds:  # short or repeated documents do not look like text among other columns
        cells = as_cells(sample.table.column(schema.columns[0]))
        if schema.types.get(schema.columns[0]) == "string" or not schema.used:
            has_spaces = cells.map(lambda cell: isinstance(cell, str) and " " in cell, bool)
            has_strings = any(isinstance(cell, str) for cell in cells.values)
            is_varied = len(set(cells.values)) > max(len(sample.labels) / 4, _FEW_CATEGORIES)  # as names are
            return has_strings and bool(not schema.used or schema.texts or is_varied or has_spaces.mean() > 0.5)
    return bool(schema.texts) and len(schema.texts) == len(schema.used)


def configured(estimator: Any, parameters: Mapping[str, Any], kinds: Mapping[Any, str]) -> Any:
    known, name = estimator.get_params(), short_name(type(estimator).__name__)
    for parameter, value in parameters.items():
        if parameter not in known:
            raise ValueError(
                f"{option('parameters', {parameter: value})} is no parameter of {name}: {', '.join(known)}."
            )
    estimator.set_params(**parameters)
    if kinds:
        if not (key := next((key for key in known if key.rpartition("__")[2] == "columns"), "")):
            raise ValueError(
                f"The {name} model treats all columns alike. Use {option('model', 'mixed')} with {option('columns')}."
            )
        estimator.set_params(**{key: {**(estimator.get_params()[key] or {}), **kinds}})
    return estimator


def without_group(kinds: Mapping[Any, str], group: Any) -> Mapping[Any, str]:
    """The kinds by which no model takes the column of groups for a feature."""
    return kinds if group is None else {**kinds, group: GROUPS}


def told_of_rows(estimator: Any, group: Any, time: Any) -> Any:
    """An estimator whose own search, if it has one, holds out rows as they will be held out around it."""
    given = {"group": group, "time": time}
    keys = {key: given.get(key.rpartition("__")[2]) for key in estimator.get_params()}
    return estimator.set_params(**{key: name for key, name in keys.items() if name is not None})


def suitable_models(sample: Labelled, kinds: Mapping[Any, str]) -> dict[str, Any]:
    """Every model that could fit a table, by what `train` would need to be told."""
    if is_only_text(sample, kinds):
        fixed = ("multinomial", "complement", "bernoulli")
        return {"text": tb.TextNB(columns=kinds)} | {
            f"text {option('parameters', {'model': name})}": tb.TextNB(name, columns=kinds) for name in fixed
        }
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
