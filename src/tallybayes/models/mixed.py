"""The plan of `MixedNB`: which likelihoods model each kind of column."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from tallybayes.encoding.binning import Binner
from tallybayes.encoding.features import Calendar, Categories, OrderedLevels
from tallybayes.encoding.text.tokenizer import Tokenizer
from tallybayes.models.likelihoods.categorical import Categorical
from tallybayes.models.likelihoods.gaussian import Gaussian, Lognormal, Trend
from tallybayes.models.likelihoods.kde import Density
from tallybayes.models.likelihoods.summed import Bernoulli, Poisson
from tallybayes.models.plan import Likelihood, Naive
from tallybayes.models.settings import check_choice
from tallybayes.models.text.classic import MultinomialWords
from tallybayes.tables.table import Name, Names, compact


def _plan_dates(columns: Names, binner: Binner) -> list[Likelihood]:
    """Model each date by a trend, and by its month, weekday and hour."""
    return [Trend(columns), Categorical(tuple(part for name in columns for part in Calendar.all_of(name)))]


KINDS: dict[str, Callable[[Names, Binner], list[Likelihood]]] = {
    "gaussian": lambda columns, _: [Gaussian(columns)],
    "categorical": lambda columns, _: [Categorical(tuple(map(Categories, columns)))],
    "ordinal": lambda columns, _: [Categorical(tuple(map(OrderedLevels, columns)))],
    "bernoulli": lambda columns, _: [Bernoulli(columns)],
    "poisson": lambda columns, _: [Poisson(columns)],
    "lognormal": lambda columns, _: [Lognormal(columns)],
    "kde": lambda columns, binner: [Density.fit(columns, binner.sample)],
    "binned": lambda columns, binner: [Categorical(tuple(binner.sample.map_columns(binner.bins, columns)))],
    "date": _plan_dates,
    "text": lambda columns, _: [MultinomialWords(Tokenizer((name,))) for name in columns],
    "ignore": lambda columns, _: [],
}


def plan_mixed(kinds: Mapping[Name, str], binner: Binner) -> Naive:
    """Plan naive Bayes over columns of these kinds. Columns of one kind share their likelihoods."""
    likelihoods = []
    for kind, plan in KINDS.items():
        if columns := [name for name in sorted(kinds) if kinds[name] == kind]:
            likelihoods += plan(compact(columns), binner)
    return Naive(tuple(likelihoods))


def check_kinds(columns: object, known: Collection[str] = KINDS) -> Mapping[Any, str]:
    """Check the parameter `columns`. That must come before any reading, where a misspelt kind would mean numbers."""
    if columns is None:
        return {}
    if not isinstance(columns, Mapping):
        raise ValueError(f"columns must be a dict from column to kind, not {columns!r}.")
    for name, kind in columns.items():
        check_choice(f"The kind of column {name!r}", kind, known)
    return columns
