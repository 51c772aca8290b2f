"""Rank terms by the evidence that they gave between classes, over the training rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from tallybayes.fitted.model import Fitted
from tallybayes.fitted.naming import JOIN, column_label, feature_labels
from tallybayes.kernels.jit import Array
from tallybayes.scoring.scorers import Mixture, Sum, Vote
from tallybayes.scoring.terms import Linear, Lookup, Quadratic
from tallybayes.scoring.words import WordScores, in_blocks

_CERTAIN = 30.0
_SCHEMA = {"term": pl.String, "value": pl.String, "importance": pl.Float64, "class": pl.Int64}


def importances(fitted: Fitted) -> pl.DataFrame:
    """A term's importance is the root mean square, over rows and classes, of its centred score."""
    parts = [pl.DataFrame(schema=_SCHEMA), *_visit(fitted, fitted.scorer, 1.0)]
    terms = pl.concat(parts).group_by("term", "value").agg(pl.col("importance").sum(), pl.col("class").first())
    terms = terms.with_columns(pl.Series("class", fitted.tallies.classes).gather(terms["class"]))
    return terms.sort("importance", "term", "value", descending=[True, False, False])


def _variances(scores: Array) -> Array:
    return np.nan_to_num(scores, posinf=_CERTAIN, neginf=-_CERTAIN).var(axis=1)


def _part(terms: list[str], squares: Any, share: float, words: Any = None, favoured: Any = None) -> pl.DataFrame:
    columns = {"term": terms, "value": words, "importance": share * np.sqrt(squares), "class": favoured}
    return pl.DataFrame(
        {name: [None] * len(terms) if each is None else each for name, each in columns.items()}, _SCHEMA
    )


def _visit(fitted: Fitted, term: Any, share: float) -> Iterator[pl.DataFrame]:
    schema, n_classes = fitted.schema, term.n_classes
    match term:
        case Sum():
            for part in term.terms:
                yield from _visit(fitted, part, share * term.scale)
        case Mixture() | Vote():
            weights = term.weights if isinstance(term, Vote) else np.ones(len(term.members))
            for member, weight in zip(term.members, weights / weights.sum(), strict=True):
                yield from _visit(fitted, member, share * weight)
        case Lookup():
            rows, starts = term.counts.sum(axis=1), term.layout.offsets[:-1]
            squares = np.add.reduceat(rows * _variances(term.values[:, :n_classes]), starts)
            features, scopes = term.source.features, map(term.layout.scope, range(len(starts)))
            names = [JOIN.join(feature_labels((features[f] for f in scope), schema)) for scope in scopes]
            yield _part(names, squares / np.maximum(np.add.reduceat(rows, starts), 1e-300), share)
        case Linear() | Quadratic():
            every = np.arange(len(term.source.columns))
            squares = np.sum([shares * _variances(term.evidence(every, x)) for x, shares in term.typical()], axis=0)
            yield _part([column_label(name, schema) for name in term.source.columns], squares, share)
        case WordScores():
            label = JOIN.join(column_label(name, schema) for name in term.source.columns)
            frequencies = np.minimum(term.frequencies / fitted.weighted.class_counts.sum(), 1)
            for words in in_blocks(np.flatnonzero(frequencies), n_classes):
                weights = term.weigh(words)
                squares = frequencies[words] * _variances(weights * term.source.typical(words)[:, None])
                yield _part(
                    [label] * len(words), squares, share, term.source.vocabulary.words(words), weights.argmax(axis=1)
                )
