"""Split each row's scores into named terms that add up to them exactly."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tallybayes.base.arrays import Array
from tallybayes.encoding.codes import Projector
from tallybayes.encoding.features import Projection
from tallybayes.inspection.evidence import INTERCEPT, JOIN, REMAINDER, ZEROS, as_built_in, column_label, feature_labels
from tallybayes.inspection.word_evidence import word_scores
from tallybayes.kernels.layout import as_scopes
from tallybayes.models.fitted import Fitted
from tallybayes.scoring import outputs
from tallybayes.scoring.scorers import Mixture, Sum, Vote, walk
from tallybayes.scoring.sparse_terms import WordScores
from tallybayes.scoring.terms import Linear, Lookup, Quadratic, Term
from tallybayes.tables.cell import escape_surrogates, to_text
from tallybayes.tables.column import Column, as_cells
from tallybayes.tables.table import Name, Names, Table

CERTAIN_SCORE = 1e4  # stands in for an infinite score, which could not be centred

type Key = str | tuple[str, ...]  # a term of ours, such as the intercept; or the labels of the user's columns


class Items(NamedTuple):
    """The lines of an explanation: for each, its row, its term, the text of its value, and a row of `evidence`."""

    rows: Array
    terms: pl.Series
    values: pl.Series
    evidence: Array


def explain(fitted: Fitted, X: Any) -> pl.DataFrame:
    """Return a frame with each term's centred log score for each row and class."""
    return _Explainer(fitted, fitted.table(X)).frame()


def long_frame(fitted: Fitted, items: Items, scores: Array) -> pl.DataFrame:
    """Return a frame with a line for each class of each item. `scores` is items by classes."""
    entries, classes = np.divmod(np.arange(scores.size, dtype=np.uint32), np.uint32(scores.shape[1]))
    picks = pl.Series(entries)
    columns = {
        "row": items.rows.astype(np.int64).repeat(scores.shape[1]),
        "term": items.terms.gather(picks),
        "value": items.values.gather(picks),
        "class": pl.Series(fitted.tallies.classes).gather(classes),
        "score": scores.ravel(),
    }
    return pl.DataFrame(columns)


def sparse_items(fitted: Fitted, table: Table, columns: Names, rows: Array, places: Array, evidence: Array) -> Items:
    """Make an item of each of some stored cells of a sparse table, given their rows and places among `columns`."""
    stored = table.block(columns, summed=True).to_scipy().tocsr()
    terms = [column_label(columns[place], fitted.schema) for place in places.tolist()]
    values = list(map(to_text, stored[rows, places] if len(rows) else []))
    return Items(rows, pl.Series(terms, dtype=pl.String), pl.Series(values, dtype=pl.String), evidence)


class _Explainer:
    """Collects the scores of each term for the rows of a table.

    `dense` holds each term's columns and its score for every row. `listed` holds the items that only some rows have:
    words, and the stored cells of a sparse matrix.
    """

    def __init__(self, fitted: Fitted, table: Table) -> None:
        self.fitted, self.table, self.n_classes = fitted, table, len(fitted.tallies.classes)
        self.dense: dict[Key, tuple[Sequence[Name | Projection], Array]] = {}
        self.listed: list[Items] = []
        self.is_exact = True

    def frame(self) -> pl.DataFrame:
        """Walk the scorer, and return the explanation, row by row."""
        n_rows = self.table.n_rows
        self._add(INTERCEPT, (), np.zeros(self.n_classes), np.ones(n_rows))
        if n_rows:
            for term, shares in walk(self.fitted.scorer, np.ones(n_rows), self._divide):
                self._visit(term, shares)
        if not self.is_exact:
            self._add(REMAINDER, (), self._unexplained_scores(), np.ones(n_rows))
        terms = pl.Series([key if isinstance(key, str) else JOIN.join(key) for key in self.dense])
        scores = np.stack([np.broadcast_to(part, (n_rows, self.n_classes)) for _, part in self.dense.values()], axis=1)
        by_term = terms.gather(np.tile(np.arange(len(terms)), n_rows))
        rows = np.arange(n_rows).repeat(len(terms))
        result = self._centred_frame(Items(rows, by_term, self._cell_texts(), scores.reshape(-1, self.n_classes)))
        if not self.listed:
            return result
        entries = pl.concat(map(self._centred_frame, self.listed))
        entries = entries.group_by("row", "term", "value", "class", maintain_order=True).sum()
        return pl.concat([result, entries]).sort("row", maintain_order=True)

    def _centred_frame(self, items: Items) -> pl.DataFrame:
        return long_frame(self.fitted, items, items.evidence - items.evidence.mean(axis=1, keepdims=True))

    def _cell_texts(self) -> pl.Series:
        """Spell the cell behind each dense term, row after row. A term of several columns lists its cells."""
        scopes = [names for names, _ in self.dense.values()]
        columns = {name: place for place, name in enumerate(dict.fromkeys(chain.from_iterable(scopes)))}
        texts: list[str | None] = [None]
        numbers = np.zeros((self.table.n_rows, len(columns) + 1), np.int64)  # the last stands for no column
        for name, place in columns.items():
            cells = as_cells(self._cells(name))
            numbers[:, place] = cells.spread(np.arange(len(texts), len(texts) + len(cells.values)))
            texts += (escape_surrogates(to_text(value)) for value in cells.values)
        plain = pl.Series(texts, dtype=pl.String)
        # The second copy of the texts is for cells in a list, where a missing one needs a word.
        in_lists = pl.concat([plain, plain.fill_null("missing")])
        places = as_scopes([[columns[name] for name in names] or [-1] for names in scopes])
        is_listed = (places >= 0) & ((places >= 0).sum(axis=1, keepdims=True) > 1)
        picks = numbers[:, places] + is_listed * len(texts)
        first, *others = (in_lists.gather(picks[..., axis].ravel()) for axis in range(places.shape[1]))
        for other in others:
            first = first + (", " + other).fill_null("")
        return first

    def _cells(self, source: Name | Projection) -> Column:
        """Return the cells of a column, or the rounded values of a projection."""
        if isinstance(source, Projection):
            return Projector([source]).values(self.table)[:, 0].round(2)
        return self.table.column(source)

    def _unexplained_scores(self) -> Array:
        """Return what the terms so far leave of each row's log probabilities."""
        left = np.maximum(self.fitted.score(self.table, outputs.log_probabilities), -CERTAIN_SCORE)
        for _, scores in self.dense.values():
            left -= scores
        for items in self.listed:
            np.subtract.at(left, items.rows, items.evidence)
        return left

    def _share_of(self, scores: Array, shares: Array) -> Array:
        """Multiply scores by each row's share. An infinite score is capped, which makes the explanation inexact."""
        if not np.isfinite(scores).all():
            self.is_exact, scores = False, np.nan_to_num(scores, posinf=CERTAIN_SCORE, neginf=-CERTAIN_SCORE)
        return scores[..., : self.n_classes] * shares[:, None]

    def _add(self, term: Key, names: Sequence[Name | Projection], scores: Array, shares: Array) -> None:
        """Add each row's share of some scores to a dense term, which reads the columns or projections in `names`."""
        self.dense[term] = names, self._share_of(scores, shares) + (self.dense[term][1] if term in self.dense else 0)

    def _divide(self, term: Mixture | Vote, shares: Array) -> list[tuple[Term, Array]]:
        """Divide each row among the members, and skip those that have no part in any."""
        members = zip(term.terms, term.shares(self.table), strict=True)
        return [(member, shares * own) for member, own in members if own.any()]

    def _visit(self, term: Term, shares: Array) -> None:
        """Add what a term itself contributes, times each row's share."""
        match as_built_in(term):
            case Sum() as term:
                self._add(INTERCEPT, (), term.intercept, shares)
            case Mixture() | Vote():
                self.is_exact = False
            case Lookup() as term:
                for index, scores in enumerate(term.by_table(self.table)):
                    features = [term.source.features[feature] for feature in term.layout.scope(index)]
                    labels = feature_labels(features, self.fitted.schema)
                    self._add(tuple(labels), list(labels.values()), scores, shares)
            case Linear() | Quadratic() as term:
                self._visit_numbers(term, shares)
            case WordScores() as term:
                self._visit_words(term, shares)
            case _:  # of the user's own class, which is not split among its columns
                key = tuple(column_label(name, self.fitted.schema) for name in term.columns)
                self._add(key or f"({type(term).__name__})", term.columns, term.scores(self.table), shares)

    def _visit_numbers(self, term: Linear | Quadratic, shares: Array) -> None:
        """Add a dense term for each column, or list the stored cells of a sparse block."""
        block, columns, schema = term.source.read(self.table), term.source.columns, self.fitted.schema
        if block.pattern is None:
            every = np.arange(len(columns))
            scores = term.evidence(every.repeat(len(shares)), block.values.T.ravel())
            for name, column_scores in zip(columns, scores.reshape(len(columns), len(shares), -1), strict=True):
                self._add((column_label(name, schema),), [name], column_scores, shares)
            return
        entries = block.to_scipy().tocoo()
        entries.sum_duplicates()
        scores = self._share_of(term.evidence(entries.col, entries.data), shares[entries.row])
        self.listed.append(sparse_items(self.fitted, self.table, columns, entries.row, entries.col, scores))
        # The cells that are not stored count together: all columns at 0, less the stored ones at 0.
        if (at_zero := term.evidence(np.arange(len(columns)), np.zeros(len(columns)))).any():
            at_zero = self._share_of(at_zero, np.ones(len(columns)))
            zeros = np.tile(at_zero.sum(axis=0), (self.table.n_rows, 1))
            np.subtract.at(zeros, entries.row, at_zero[entries.col])
            self._add(ZEROS, (), zeros, shares)

    def _visit_words(self, term: WordScores, shares: Array) -> None:
        """List each document's words, and add the text's constant as a dense term."""
        rows, words, scores, gets_constant = word_scores(term, self.table)
        label = JOIN.join(column_label(name, self.fitted.schema) for name in term.source.columns)
        scores = self._share_of(scores, shares[rows])
        self.listed.append(Items(rows, pl.repeat(label, len(rows), eager=True), words, scores))
        if gets_constant is not None and term.constant.any():
            self._add(f"({label}: baseline)", (), term.constant, shares * gets_constant)
