"""Terms by the user's own names."""

from collections.abc import Iterable
from typing import Any

from tallybayes.encoding.features import Feature, suffix_of
from tallybayes.schema.schema import Schema
from tallybayes.scoring.scorers import Mixture, Sum, Vote
from tallybayes.scoring.terms import Linear, Lookup, Quadratic
from tallybayes.scoring.words import WordScores
from tallybayes.tables.table import Name

INTERCEPT, REMAINDER, ZEROS = "(intercept)", "(remainder)", "(zeros)"
JOIN = " × "


def known(term: Any) -> Any:
    """The term if it is exactly of a built-in kind, and else None: a subclass may compute something else."""
    return term if type(term) in (Sum, Mixture, Vote, Lookup, Linear, Quadratic, WordScores) else None


def column_label(name: Name, schema: Schema) -> str:
    """Columns without names are x0, x1 and so on, or just "text"."""
    if schema.is_named:
        return str(name)
    return "text" if schema.takes_documents and len(schema.columns) == 1 else f"x{name}"


def feature_labels(features: Iterable[Feature], schema: Schema) -> dict[str, Name]:
    """The sorted labels of some features, each with its column. Views of one column share a label."""
    labels = {column_label(feature.column, schema) + suffix_of(feature): feature.column for feature in features}
    return dict(sorted(labels.items()))
