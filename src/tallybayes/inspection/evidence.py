"""How explanations name terms, and their unit: log-odds for two classes, and centred log scores for more."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.encoding.features import AnyFeature, Projected, Projection, suffix_of
from tallybayes.models.fitted import Fitted
from tallybayes.schema.schema import Schema
from tallybayes.scoring.scorers import Mixture, Sum, Vote
from tallybayes.scoring.sparse_terms import SparseLookup, WordScores
from tallybayes.scoring.terms import Linear, Lookup, Quadratic, Term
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


_CERTAIN = 30.0  # stands in for an infinite score, which has no mean


def as_evidence(scores: Array) -> Array:
    """From log scores, whose last axis is the classes. Two classes give one number: the log-odds of the second."""
    if not np.isfinite(scores).all():
        scores = np.nan_to_num(scores, posinf=_CERTAIN, neginf=-_CERTAIN)
    return scores[..., 1:] - scores[..., :1] if scores.shape[-1] == 2 else scores - scores.mean(axis=-1, keepdims=True)


def width_of(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes


def by_class(evidence: Array, fitted: Fitted, positive: Any = None) -> Array:
    """A score for each class again. Of two, the positive one has its log-odds, and the other has 0."""
    if len(fitted.tallies.classes) != 2:
        return evidence
    return evidence * ([0.0, 1.0] if fitted.positive(positive) else [-1.0, 0.0]) + 0.0


def unit_of(fitted: Fitted) -> str:
    labels = fitted.tallies.classes.tolist()
    return f"log-odds of {labels[fitted.positive() or 0]}" if len(labels) == 2 else "centred log scores"


class Contrast(NamedTuple):
    """The places of the classes whose log-odds a screen shows."""

    favoured: int
    rival: int

    @classmethod
    def of(cls, fitted: Fitted, probabilities: Array, positive: Any = None) -> Contrast:
        """The positive class, or else the most probable one, against the most probable of the others."""
        order = np.argsort(-probabilities, kind="stable").tolist()
        favoured = order[0] if (place := fitted.positive(positive)) is None else place
        return cls(favoured, next((other for other in order if other != favoured), favoured))
