"""Rank terms by the evidence that they gave between classes, over the training rows."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from tallybayes.base.arrays import Array, ratio
from tallybayes.inspection.evidence import JOIN, as_built_in, as_evidence, column_label, feature_labels
from tallybayes.inspection.word_evidence import typical_evidence
from tallybayes.models.fitted import Fitted
from tallybayes.schema.schema import Schema
from tallybayes.scoring.scorers import Mixture, Vote, walk
from tallybayes.scoring.sparse_terms import WordScores
from tallybayes.scoring.terms import Linear, Lookup, Quadratic, Term

_SCHEMA: dict[str, Any] = {"parts": pl.List(pl.String), "value": pl.String, "importance": pl.Float64, "class": pl.Int64}


def rank_terms(fitted: Fitted) -> pl.DataFrame:
    """Return a frame of `term`, `value`, `importance`, `class` and `parts`, strongest first.

    `parts` are the columns of each term, since a name may itself hold the sign that joins them. A term's importance is
    the root mean square of its evidence, over rows and classes.
    """
    return _rank(fitted, walk(fitted.scorer, 1.0, _divide))


def rank_words(fitted: Fitted) -> pl.DataFrame:
    """Return the lines of `rank_terms` that are words, without `parts`."""
    terms = walk(fitted.scorer, 1.0, _divide)
    others = ((term, share) for term, share in terms if not isinstance(as_built_in(term), Lookup | Linear | Quadratic))
    return _rank(fitted, others).drop("parts")


def no_importance(term: Term) -> ValueError:
    """Make the error for a term of the user's own class."""
    return ValueError(f"There is no measure of importance for a term of type {type(term).__name__}.")


def _divide(term: Mixture | Vote, share: float) -> Iterable[tuple[Term, float]]:
    """Divide a share among the members: by their votes, or else evenly."""
    weights = term.weights if isinstance(term, Vote) else np.ones(len(term.members))
    return zip(term.members, share * (weights / weights.sum()), strict=True)


def _rank(fitted: Fitted, shares: Iterable[tuple[Term, float]]) -> pl.DataFrame:
    """Sum the importances of these terms, each times its share, by name, and sort them."""
    parts = (part for term, share in shares for part in _term_importances(fitted, term, share))
    found = pl.concat([pl.DataFrame(schema=_SCHEMA), *parts])
    terms = found.group_by("parts", "value").agg(pl.col("importance").sum(), pl.col("class").first())
    terms = terms.with_columns(pl.Series("class", fitted.tallies.classes).gather(terms["class"]))
    terms = terms.select(pl.col("parts").list.join(JOIN).alias("term"), "value", "importance", "class", "parts")
    return terms.sort("importance", "term", "value", descending=[True, False, False])


def _mean_squares(scores: Array) -> Array:
    """Return the mean square of the evidence in each row of scores."""
    return (as_evidence(scores) ** 2).mean(axis=1)


def _importance_frame(parts: Any, sizes: Array, words: Any = None, favoured: Any = None) -> pl.DataFrame:
    """Return a line for each term, given its columns' labels. Only words have a spelling and a favoured class."""
    if words is None:
        words = favoured = [None] * len(parts)
    return pl.DataFrame({"parts": parts, "value": words, "importance": sizes, "class": favoured}, _SCHEMA)


def _term_importances(fitted: Fitted, term: Term, share: float) -> Iterator[pl.DataFrame]:
    """Yield frames with the importance of each table, column or word of a term."""
    schema = fitted.schema
    match as_built_in(term):
        case Lookup() as term:
            yield _table_importances(term, schema, share)
        case Linear() | Quadratic() as term:
            every = np.arange(len(term.source.columns))
            squares = np.sum([shares * _mean_squares(term.evidence(every, x)) for x, shares in term.typical()], axis=0)
            labels = pl.Series([column_label(name, schema) for name in term.columns])
            yield _importance_frame(labels.reshape((-1, 1)).arr.to_list(), share * np.sqrt(squares))
        case WordScores() as term:
            label = pl.Series([[column_label(name, schema) for name in term.source.columns]])
            frequencies = np.minimum(term.frequencies / fitted.tallies_in_rows.class_counts.sum(), 1)
            for words, spellings, scores in typical_evidence(term):
                sizes = share * np.sqrt(frequencies[words] * _mean_squares(scores))
                yield _importance_frame(label.new_from_index(0, len(words)), sizes, spellings, scores.argmax(axis=1))
        case None:
            raise no_importance(term)


def _table_importances(term: Lookup, schema: Schema, share: float) -> pl.DataFrame:
    """Return the importances of a lookup's columns and of their interactions.

    What a column says alone, in whichever table, goes to that column. An interaction keeps what is left.
    """
    layout, names, squares = term.layout, [], []
    alone: dict[int, tuple[Array, Array]] = {}
    for index in range(len(layout.scopes)):
        scope, (keys, held) = layout.scope(index), term.cells(index)
        rows = term.counts[held].sum(axis=1)
        has_rows = rows > 0
        shares, scores = rows[has_rows] / rows.sum(), as_evidence(term.values[held][has_rows, : term.n_classes])
        for feature, codes in reversed(list(zip(scope, layout.codes_of(keys[has_rows], index), strict=True))):
            by_code = np.bincount(codes, shares, layout.sizes[feature])
            sums = np.zeros((layout.sizes[feature], scores.shape[1]))
            np.add.at(sums, codes, scores * shares[:, None])
            means = ratio(sums, by_code[:, None])
            scores = scores - means[codes]
            alone[feature] = by_code, means + (alone[feature][1] if feature in alone else 0)
        if len(labels := feature_labels((term.source.features[feature] for feature in scope), schema)) > 1:
            names.append(list(labels))
            squares.append(shares @ (scores**2).mean(axis=1))
    for feature, (by_code, means) in alone.items():
        names.append(list(feature_labels([term.source.features[feature]], schema)))
        squares.append(by_code @ ((means - by_code @ means) ** 2).mean(axis=1))
    return _importance_frame(names, share * np.sqrt(squares))
