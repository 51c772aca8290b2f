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
_CERTAIN_EVIDENCE = 30.0  # stands in for an infinite score, which has no mean


def as_built_in(term: Term) -> Term | None:
    """Return the term if it is exactly of a built-in class, and else None: a subclass may compute something else."""
    return term if type(term) in (Sum, Mixture, Vote, Lookup, SparseLookup, Linear, Quadratic, WordScores) else None


def column_label(name: Name, schema: Schema) -> str:
    """Return the name that a column is shown by. Columns without names are x0, x1 and so on, or just "text"."""
    if schema.is_named:
        return str(name)
    return "text" if schema.takes_documents and len(schema.columns) == 1 else f"x{name}"


def feature_labels(features: Iterable[AnyFeature], schema: Schema) -> dict[str, Name | Projection]:
    """Return the sorted labels of some features, each with what it reads. Views of one column share a label."""
    labels: dict[str, Name | Projection] = {}
    for feature in features:
        if isinstance(feature, Projected):
            labels[_projection_label(feature.projection, schema)] = feature.projection
        else:
            labels[column_label(feature.column, schema) + suffix_of(feature)] = feature.column
    return dict(sorted(labels.items(), key=lambda item: item[0]))


def _projection_label(projection: Projection, schema: Schema) -> str:
    """Name a projection by its leading columns and their loadings, such as "(0.71 width - 0.71 height)"."""
    leading = list(zip(projection.columns, projection.slopes, projection.shares, strict=True))[:_LEADING_COLUMNS]
    parts = [
        f"{'-' if slope < 0 else '+'} {share**0.5:.2f} {column_label(name, schema)}" for name, slope, share in leading
    ]
    if n_others := len(projection.columns) - len(leading):
        parts.append(f"+ {n_others} more")
    return f"({' '.join(parts).removeprefix('+ ')})"


def as_evidence(scores: Array) -> Array:
    """Turn log scores, whose last axis is the classes, into evidence.

    Two classes give one number, the log-odds of the second. More give their scores less the mean of those.
    """
    if not np.isfinite(scores).all():
        scores = np.nan_to_num(scores, posinf=_CERTAIN_EVIDENCE, neginf=-_CERTAIN_EVIDENCE)
    return scores[..., 1:] - scores[..., :1] if scores.shape[-1] == 2 else scores - scores.mean(axis=-1, keepdims=True)


def evidence_width(n_classes: int) -> int:
    """Return the length of the last axis of evidence, which other docstrings call its width."""
    return 1 if n_classes == 2 else n_classes


def class_scores(evidence: Array, fitted: Fitted, positive: Any = None) -> Array:
    """Turn evidence back into a score for each class. Of two, the positive one has its log-odds, the other 0."""
    if len(fitted.tallies.classes) != 2:
        return evidence
    return evidence * ([0.0, 1.0] if fitted.positive(positive) else [-1.0, 0.0]) + 0.0  # which turns -0.0 into 0.0


def unit_of(fitted: Fitted) -> str:
    """Name the unit of a model's evidence, for a heading or an axis."""
    labels = fitted.tallies.classes.tolist()
    return f"log-odds of {labels[fitted.positive() or 0]}" if len(labels) == 2 else "centred log scores"


class Contrast(NamedTuple):
    """The places of the classes whose log-odds a screen shows."""

    favoured: int
    rival: int

    @classmethod
    def of(cls, fitted: Fitted, probabilities: Array, positive: Any = None) -> Contrast:
        """Set the positive class, or else the most probable one, against the most probable of the others."""
        order = np.argsort(-probabilities, kind="stable").tolist()
        favoured = order[0] if (place := fitted.positive(positive)) is None else place
        return cls(favoured, next((other for other in order if other != favoured), favoured))
