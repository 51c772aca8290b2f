"""Terms by the user's own names."""

from collections.abc import Iterable

from tallybayes.encoding.features import AnyFeature, Projected, Projection, suffix_of
from tallybayes.schema.schema import Schema
from tallybayes.scoring.scorers import Mixture, Sum, Vote
from tallybayes.scoring.sparse import SparseLookup
from tallybayes.scoring.terms import Linear, Lookup, Quadratic, Term
from tallybayes.scoring.words import WordScores
from tallybayes.tables.table import Name

INTERCEPT, REMAINDER, ZEROS = "(intercept)", "(remainder)", "(zeros)"
JOIN = " × "
_LEADING_COLUMNS = 3


def known(term: Term) -> Term | None:
    """The term if it is exactly of a built-in kind, and else None: a subclass may compute something else."""
    return term if type(term) in (Sum, Mixture, Vote, Lookup, SparseLookup, Linear, Quadratic, WordScores) else None


def column_label(name: Name, schema: Schema) -> str:
    """Columns without names are x0, x1 and so on, or just "text"."""
    if schema.is_named:
        return str(name)
    return "text" if schema.takes_documents and len(schema.columns) == 1 else f"x{name}"


def feature_labels(features: Iterable[AnyFeature], schema: Schema) -> dict[str, Name | Projection]:
    """The sorted labels of some features, each with what it reads. Views of one column share a label."""
    labels: dict[str, Name | Projection] = {}
    for feature in features:
        if isinstance(feature, Projected):
            labels[_projection_label(feature.projection, schema)] = feature.projection
        else:
            labels[column_label(feature.column, schema) + suffix_of(feature)] = feature.column
    return dict(sorted(labels.items(), key=lambda item: item[0]))


def _projection_label(projection: Projection, schema: Schema) -> str:
    """Its leading columns with their loadings, such as "(0.71 width - 0.71 height)"."""
    leading = list(zip(projection.columns, projection.slopes, projection.shares, strict=True))[:_LEADING_COLUMNS]
    parts = [f"{'+-'[slope < 0]} {share**0.5:.2f} {column_label(name, schema)}" for name, slope, share in leading]
    rest = f" + {len(projection.columns) - len(leading)} more" * (len(projection.columns) > len(leading))
    return f"({' '.join(parts).removeprefix('+ ')}{rest})"
