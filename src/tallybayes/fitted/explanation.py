"""Split each row's scores into named terms that add up to them exactly."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tallybayes.data.columns import as_cells
from tallybayes.data.tables import Name, Table
from tallybayes.data.values import to_text
from tallybayes.fitted.model import Fitted
from tallybayes.fitted.naming import INTERCEPT, JOIN, REMAINDER, ZEROS, column_label, feature_labels
from tallybayes.kernels.jit import Array
from tallybayes.scoring import outputs
from tallybayes.scoring.scorers import Mixture, Sum, Vote
from tallybayes.scoring.terms import Linear, Lookup, Quadratic
from tallybayes.scoring.words import WordScores

CERTAIN = 1e4  # stands in for an infinite score, which could not be centred


def explain(fitted: Fitted, X: Any) -> pl.DataFrame:
    return _Explainer(fitted, fitted.table(X)).frame()


class _Explainer:
    """`dense` holds a score for every row under each term; `listed` holds entries for words and sparse cells."""

    def __init__(self, fitted: Fitted, table: Table) -> None:
        self.fitted, self.table, self.n_classes = fitted, table, len(fitted.tallies.classes)
        self.dense: dict[str, tuple[Sequence[Name], Array]] = {}
        self.listed: list[tuple[Array, pl.Series, pl.Series, Array]] = []
        self.is_exact = True

    def frame(self) -> pl.DataFrame:
        n_rows = self.table.n_rows
        self._add(INTERCEPT, (), np.zeros(self.n_classes), np.ones(n_rows))
        if n_rows:
            self._visit(self.fitted.scorer, np.ones(n_rows))
        if not self.is_exact:
            self._add(REMAINDER, (), self._what_is_left(), np.ones(n_rows))
        texts = {name: self._texts(name) for name in {name for names, _ in self.dense.values() for name in names}}
        parts = [
            self._part(np.arange(n_rows), pl.lit(term), _joined([texts[name] for name in names]), scores)
            for term, (names, scores) in self.dense.items()
        ]
        if self.listed:
            entries = pl.concat(self._part(*entry) for entry in self.listed)
            parts.append(entries.group_by("row", "term", "value", "class", maintain_order=True).sum())
        return pl.concat(parts).sort("row", maintain_order=True)

    def _part(self, rows: Array, terms: Any, values: Any, scores: Array) -> pl.DataFrame:
        entries = pl.DataFrame({"row": rows.astype(np.int64)}).with_columns(term=terms, value=values)
        classes = pl.Series("class", self.fitted.tallies.classes).gather(np.tile(np.arange(self.n_classes), len(rows)))
        centred = pl.Series("score", (scores - scores.mean(axis=1, keepdims=True)).ravel())
        return entries[np.arange(len(rows)).repeat(self.n_classes)].with_columns(classes, centred)

    def _texts(self, name: Name) -> pl.Series:
        cells = as_cells(self.table.column(name))
        texts = pl.Series([_spelled(to_text(value)) for value in cells.values], dtype=pl.String)
        return texts if cells.codes is None else texts.gather(cells.codes % len(texts))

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

    def _add(self, term: str, names: Sequence[Name], scores: Array, shares: Array) -> None:
        self.dense[term] = names, self._finite(scores, shares) + (self.dense[term][1] if term in self.dense else 0)

    def _visit(self, term: Any, shares: Array) -> None:
        """Add a term's parts, times each row's share."""
        match term:
            case Sum():
                self._add(INTERCEPT, (), term.intercept, shares)
                for part in term.terms:
                    self._visit(part, shares * term.scale)
            case Mixture() | Vote():
                self.is_exact = False
                for member, own in zip(term.terms, term.shares(self.table), strict=True):
                    if own.any():
                        self._visit(member, shares * own)
            case Lookup():
                for index, scores in enumerate(term.by_table(self.table)):
                    labels = feature_labels(
                        (term.source.features[f] for f in term.layout.scope(index)), self.fitted.schema
                    )
                    self._add(JOIN.join(labels), list(labels.values()), scores, shares)
            case Linear() | Quadratic():
                self._visit_numbers(term, shares)
            case WordScores():
                self._visit_words(term, shares)

    def _visit_numbers(self, term: Linear | Quadratic, shares: Array) -> None:
        block, columns, schema = term.source.read(self.table), term.source.columns, self.fitted.schema
        if block.pattern is None:
            for position, name in enumerate(columns):
                scores = term.evidence(np.array([position]), block.values[:, position])
                self._add(column_label(name, schema), [name], scores, shares)
            return
        entries, raw = block.to_scipy().tocoo(), self.table.block(columns, summed=True).to_scipy().tocsr()
        entries.sum_duplicates()
        scores = term.evidence(entries.col, entries.data)
        terms = pl.Series(
            [column_label(columns[position], schema) for position in entries.col.tolist()], dtype=pl.String
        )
        values = pl.Series(list(map(to_text, raw[entries.row, entries.col] if entries.nnz else [])), dtype=pl.String)
        self.listed.append((entries.row, terms, values, self._finite(scores, shares[entries.row])))
        if (at_zero := term.evidence(np.arange(len(columns)), np.zeros(len(columns)))).any():
            at_zero = self._finite(at_zero, np.ones(len(columns)))
            zeros = np.tile(at_zero.sum(axis=0), (self.table.n_rows, 1))
            np.subtract.at(zeros, entries.row, at_zero[entries.col])
            self._add(ZEROS, (), zeros, shares)

    def _visit_words(self, term: WordScores, shares: Array) -> None:
        lines, gets_constant = term.source.read(self.table)
        lines, label = (
            lines.distinct(term.n_words),
            JOIN.join(column_label(name, self.fitted.schema) for name in term.source.columns),
        )
        present, places = np.unique(lines.words, return_inverse=True)
        rows = lines.by_line(np.arange(lines.n_lines))
        scores = self._finite(term.weights(present)[places] * lines.values[:, None], shares[rows])
        words = pl.Series(list(map(_spelled, term.source.vocabulary.words(present))), dtype=pl.String).gather(places)
        self.listed.append((rows, pl.repeat(label, len(rows), eager=True), words, scores))
        if gets_constant is not None and term.constant.any():
            self._add(f"({label}: baseline)", (), term.constant, shares * gets_constant)


def _spelled(text: str | None) -> str | None:
    """polars refuses a lone surrogate."""
    return text and text.encode(errors="backslashreplace").decode()


def _joined(values: list[pl.Series]) -> Any:
    if len(values) <= 1:
        return values[0] if values else pl.lit(None, pl.String)
    return pl.concat_str([pl.lit(each.fill_null("missing")) for each in values], separator=", ")


def contrast(explanation: pl.DataFrame, favoured: Any, rival: Any, top: int) -> list[tuple[str, str | None, float]]:
    """One row's strongest terms, then the rest together: (term, value, nats for one class against another)."""
    ours, theirs = (explanation.filter(pl.col("class") == label) for label in (favoured, rival))
    terms = ours.select("term", "value", evidence=ours["score"] - theirs["score"])
    terms = terms.sort(pl.col("evidence").abs(), descending=True, maintain_order=True)
    if terms.height <= top + 1:
        return terms.rows()
    return [*terms.head(top).rows(), (f"({terms.height - top:,} other terms)", None, terms["evidence"][top:].sum())]
