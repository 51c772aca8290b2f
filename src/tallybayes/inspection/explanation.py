"""Split each row's scores into named terms that add up to them exactly."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from tallybayes.base.arrays import Array
from tallybayes.encoding.codes import Projector
from tallybayes.encoding.features import Projection
from tallybayes.inspection.evidence import INTERCEPT, JOIN, REMAINDER, ZEROS, column_label, feature_labels, known
from tallybayes.inspection.word_evidence import word_scores
from tallybayes.kernels.layout import as_scopes
from tallybayes.models.fitted import Fitted
from tallybayes.scoring import outputs
from tallybayes.scoring.scorers import Mixture, Sum, Vote, walk
from tallybayes.scoring.sparse_terms import WordScores
from tallybayes.scoring.terms import Linear, Lookup, Quadratic, Term
from tallybayes.tables.cell import encodable, to_text
from tallybayes.tables.column import Column, as_cells
from tallybayes.tables.table import Name, Table

CERTAIN = 1e4  # stands in for an infinite score, which could not be centred


Key = str | tuple[str, ...]  # a term of ours, such as the intercept; or the labels of the user's columns


def explain(fitted: Fitted, X: Any) -> pl.DataFrame:
    return _Explainer(fitted, fitted.table(X)).frame()


def long_frame(fitted: Fitted, rows: Array, terms: pl.Series, values: pl.Series, scores: Array) -> pl.DataFrame:
    """A line for each class of each entry. `scores` is entries by classes."""
    entries, classes = np.divmod(np.arange(scores.size, dtype=np.uint32), np.uint32(scores.shape[1]))
    picks = pl.Series(entries)
    return pl.DataFrame(
        {
            "row": rows.astype(np.int64).repeat(scores.shape[1]),
            "term": terms.gather(picks),
            "value": values.gather(picks),
            "class": pl.Series(fitted.tallies.classes).gather(classes),
            "score": scores.ravel(),
        }
    )


def _centred(fitted: Fitted, rows: Array, terms: pl.Series, values: pl.Series, scores: Array) -> pl.DataFrame:
    return long_frame(fitted, rows, terms, values, scores - scores.mean(axis=1, keepdims=True))


class _Explainer:
    """`dense` holds a score for every row under each term; `listed` holds entries for words and sparse cells."""

    def __init__(self, fitted: Fitted, table: Table) -> None:
        self.fitted, self.table, self.n_classes = fitted, table, len(fitted.tallies.classes)
        self.dense: dict[Key, tuple[Sequence[Name | Projection], Array]] = {}
        self.listed: list[tuple[Array, pl.Series, pl.Series, Array]] = []
        self.is_exact = True

    def frame(self) -> pl.DataFrame:
        n_rows = self.table.n_rows
        self._add(INTERCEPT, (), np.zeros(self.n_classes), np.ones(n_rows))
        if n_rows:
            for term, shares in walk(self.fitted.scorer, np.ones(n_rows), self._divide):
                self._visit(term, shares)
        if not self.is_exact:
            self._add(REMAINDER, (), self._what_is_left(), np.ones(n_rows))
        terms = pl.Series([key if isinstance(key, str) else JOIN.join(key) for key in self.dense])
        scores = np.stack([np.broadcast_to(part, (n_rows, self.n_classes)) for _, part in self.dense.values()], axis=1)
        by_term = terms.gather(np.tile(np.arange(len(terms)), n_rows))
        rows = np.arange(n_rows).repeat(len(terms))
        result = _centred(self.fitted, rows, by_term, self._values(), scores.reshape(-1, self.n_classes))
        if not self.listed:
            return result
        entries = pl.concat(_centred(self.fitted, *entry) for entry in self.listed)
        entries = entries.group_by("row", "term", "value", "class", maintain_order=True).sum()
        return pl.concat([result, entries]).sort("row", maintain_order=True)

    def _values(self) -> pl.Series:
        """The cells behind each dense term, row after row. A term of several columns lists them."""
        scopes = [names for names, _ in self.dense.values()]
        columns = {name: place for place, name in enumerate(dict.fromkeys(chain.from_iterable(scopes)))}
        texts: list[str | None] = [None]
        numbers = np.zeros((self.table.n_rows, len(columns) + 1), np.int64)  # the last stands for no column
        for name, place in columns.items():
            cells = as_cells(self._cells(name))
            numbers[:, place] = cells.spread(np.arange(len(texts), len(texts) + len(cells.values)))
            texts += (encodable(to_text(value)) for value in cells.values)
        plain = pl.Series(texts, dtype=pl.String)
        in_lists = pl.concat([plain, plain.fill_null("missing")])
        places = as_scopes([[columns[name] for name in names] or [-1] for names in scopes])
        is_listed = (places >= 0) & ((places >= 0).sum(axis=1, keepdims=True) > 1)
        picks = numbers[:, places] + is_listed * len(texts)
        first, *others = (in_lists.gather(picks[..., axis].ravel()) for axis in range(places.shape[1]))
        for other in others:
            first = first + (", " + other).fill_null("")
        return first

    def _cells(self, source: Name | Projection) -> Column:
        if isinstance(source, Projection):
            return Projector([source]).values(self.table)[:, 0].round(2)
        return self.table.column(source)

    def _what_is_left(self) -> Array:
        left = np.maximum(self.fitted.score(self.table, outputs.log_probabilities), -CERTAIN)
        for _, scores in self.dense.values():
            left -= scores
        for rows, *_, scores in self.listed:
            np.subtract.at(left, rows, scores)
        return left

    def _finite(self, scores: Array, shares: Array) -> Array:
        if not np.isfinite(scores).all():
            self.is_exact, scores = False, np.nan_to_num(scores, posinf=CERTAIN, neginf=-CERTAIN)
        return scores[..., : self.n_classes] * shares[:, None]

    def _add(self, term: Key, names: Sequence[Name | Projection], scores: Array, shares: Array) -> None:
        self.dense[term] = names, self._finite(scores, shares) + (self.dense[term][1] if term in self.dense else 0)

    def _divide(self, term: Mixture | Vote, shares: Array) -> list[tuple[Term, Array]]:
        """Divide each row among the members, and skip those that have no part in any."""
        members = zip(term.terms, term.shares(self.table), strict=True)
        return [(member, shares * own) for member, own in members if own.any()]

    def _visit(self, term: Any, shares: Array) -> None:
        """Add what a term itself contributes, times each row's share."""
        match known(term):
            case Sum():
                self._add(INTERCEPT, (), term.intercept, shares)
            case Mixture() | Vote():
                self.is_exact = False
            case Lookup():
                for index, scores in enumerate(term.by_table(self.table)):
                    features = [term.source.features[feature] for feature in term.layout.scope(index)]
                    labels = feature_labels(features, self.fitted.schema)
                    self._add(tuple(labels), list(labels.values()), scores, shares)
            case Linear() | Quadratic():
                self._visit_numbers(term, shares)
            case WordScores():
                self._visit_words(term, shares)
            case _:  # of the user's own class, which is not split among its columns
                key = tuple(column_label(name, self.fitted.schema) for name in term.columns)
                self._add(key or f"({type(term).__name__})", term.columns, term.scores(self.table), shares)

    def _visit_numbers(self, term: Linear | Quadratic, shares: Array) -> None:
        block, columns, schema = term.source.read(self.table), term.source.columns, self.fitted.schema
        if block.pattern is None:
            every = np.arange(len(columns))
            scores = term.evidence(every.repeat(len(shares)), block.values.T.ravel())
            for name, column_scores in zip(columns, scores.reshape(len(columns), len(shares), -1), strict=True):
                self._add((column_label(name, schema),), [name], column_scores, shares)
            return
        entries, raw = block.to_scipy().tocoo(), self.table.block(columns, summed=True).to_scipy().tocsr()
        entries.sum_duplicates()
        scores = term.evidence(entries.col, entries.data)
        terms = pl.Series([column_label(columns[place], schema) for place in entries.col.tolist()], dtype=pl.String)
        values = pl.Series(list(map(to_text, raw[entries.row, entries.col] if entries.nnz else [])), dtype=pl.String)
        self.listed.append((entries.row, terms, values, self._finite(scores, shares[entries.row])))
        if (at_zero := term.evidence(np.arange(len(columns)), np.zeros(len(columns)))).any():
            at_zero = self._finite(at_zero, np.ones(len(columns)))
            zeros = np.tile(at_zero.sum(axis=0), (self.table.n_rows, 1))
            np.subtract.at(zeros, entries.row, at_zero[entries.col])
            self._add(ZEROS, (), zeros, shares)

    def _visit_words(self, term: WordScores, shares: Array) -> None:
        rows, words, scores, gets_constant = word_scores(term, self.table)
        label = JOIN.join(column_label(name, self.fitted.schema) for name in term.source.columns)
        scores = self._finite(scores, shares[rows])
        self.listed.append((rows, pl.repeat(label, len(rows), eager=True), words, scores))
        if gets_constant is not None and term.constant.any():
            self._add(f"({label}: baseline)", (), term.constant, shares * gets_constant)
