"""The checks, limits and formulas that the SQL and ONNX exporters share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Calendar, whole_seconds
from tallybayes.encoding.numbers import Above, Amounts, Clipped, Fractions, Logs, Numbers
from tallybayes.models.fitted import Fitted, HoldsModel, get_fitted
from tallybayes.scoring.sparse_terms import SparseLookup, WordScores
from tallybayes.scoring.terms import Linear, Lookup, Quadratic

# Engines differ on infinity, so CERTAIN stands in for it, and a score beyond DECISIVE counts as infinite.
CERTAIN, DECISIVE = 1e280, 1e260
LARGEST, SMALLEST = 1e100, 1e-100  # inputs and constants stay within these, so products neither overflow nor vanish

# The inputs that each kind of term may read. They go by exact type, since a subclass may compute something else.
_INPUTS: dict[type, tuple[type, ...]] = {
    Linear: (Numbers, Amounts, Fractions, Above, Logs, Clipped),
    Quadratic: (Numbers, Amounts, Fractions, Above, Logs, Clipped),
    Lookup: (Codes,),
    SparseLookup: (Codes,),
}


def check_exportable(model: HoldsModel | Fitted) -> Fitted:
    """Return a model's `Fitted`, after checking that the exporters know all its terms and inputs."""
    fitted = get_fitted(model)
    for term in fitted.scorer.leaves():
        _check_term(term, fitted)
    return fitted


def _check_term(term: Any, fitted: Fitted) -> None:
    """Refuse a term of raw text, and a term or an input of the user's own class."""
    if isinstance(term, WordScores):
        name = term.source.columns[0]
        remedy = "'categorical', so that its words are not tried"
        if name in fitted.schema.texts:
            remedy = "'ignore', or export a classic model fitted on word counts"
        raise ValueError(
            f"A model of raw text (column {name!r}) cannot be exported, since other engines split words differently. "
            f"Give that column the kind {remedy}."
        )
    if type(term) not in _INPUTS or type(term.source) not in _INPUTS[type(term)]:
        name = type(term.source if type(term) in _INPUTS else term).__name__
        raise ValueError(f"The model cannot be exported: the exporters have no formula for its {name}.")


def clamp(values: Array) -> Array:
    """Cap the size of each value at `CERTAIN`, and make it 0 below `SMALLEST`."""
    return np.where(np.abs(values) < SMALLEST, 0, np.clip(values, -CERTAIN, CERTAIN))


def tie_breakers(fitted: Fitted) -> Array:
    """Return the scores that rank the classes which tie at an infinite score: their log priors, kept finite."""
    return np.maximum(fitted.log_prior, -1e4)


def calendar_code(feature: Calendar, days: Any, floor: Callable[[Any], Any], absolute: Callable[[Any], Any]) -> Any:
    """Compute `Calendar.codes` in arithmetic that any engine has. `days` supports +, -, * and / with floats."""
    seconds = whole_seconds(days, floor, absolute)
    day = floor(seconds / 86400.0)

    def modulo(value: Any, period: float) -> Any:
        return value - floor(value / period) * period

    if feature.cycle != "month":  # day 0 was a Thursday, three days into its week
        steps = day + 3.0 if feature.cycle == "weekday" else floor(seconds / 3600.0)
        return modulo(steps, float(feature.length)) + 1.0
    # In quarter days since 1 March of year 0, centuries and years each have a whole length.
    in_century = floor(modulo(day * 4.0 + (719468 * 4 + 3.0), 146097.0) / 4.0)
    in_year = floor(modulo(in_century * 4.0 + 3.0, 1461.0) / 4.0)
    return modulo(floor((in_year * 5.0 + 2.0) / 153.0) + 2.0, 12.0) + 1.0
