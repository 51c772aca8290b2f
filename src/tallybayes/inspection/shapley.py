"""Each column's Shapley value in each row's scores, against the training rows.

Shapley values add over the terms of a sum, and each table knows its own training rows, so nothing is sampled.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tallybayes.base.arrays import Array
from tallybayes.encoding.features import Projection
from tallybayes.inspection.evidence import ZEROS, as_built_in, as_evidence, evidence_width
from tallybayes.inspection.explanation import CERTAIN_SCORE
from tallybayes.inspection.table_games import games_of, player_of
from tallybayes.inspection.word_evidence import word_scores
from tallybayes.models.fitted import Fitted, cache_weakly
from tallybayes.scoring import outputs
from tallybayes.scoring.scorers import Mixture, Sum, Vote, walk
from tallybayes.scoring.sparse_terms import WordScores, word_blocks
from tallybayes.scoring.terms import Linear, Lookup, Quadratic, Term
from tallybayes.tables.sparse_table import Sparse
from tallybayes.tables.table import Name, Table

MAX_LISTED_COLUMNS = 1000  # of a sparse matrix. Past that, its zeros count together
NEAR_CENTRE = 0.25  # in variances of a projection of independent columns

# The columns that share one number. That is one column, unless a text model reads several as one document.
Owner = tuple[Name, ...] | str


class Entries(NamedTuple):
    """The evidence of single words of an `owner`, or with None, of the stored cells of a wide sparse matrix."""

    owner: Owner | None
    rows: Array
    items: Any  # the words as a Series, or the columns' positions
    evidence: Array  # (n_entries, width)


class ShapleyValues:
    """The Shapley values of a table's rows.

    A row's evidence is `base`, plus its `values` (n_owners, n_rows, width), plus its entries in `cells`. The entries in
    `words` are already within the values of their owners.
    """

    def __init__(self, fitted: Fitted, table: Table) -> None:
        self.fitted, self.table, leaves = fitted, table, fitted.scorer.leaves()
        self._is_wide = isinstance(table, Sparse) and len(table.columns) > MAX_LISTED_COLUMNS
        self.owners = [ZEROS] if self._is_wide else owners_of(fitted)
        features = (feature for leaf in leaves if isinstance(leaf, Lookup) for feature in leaf.source.features)
        projections = [each for each in dict.fromkeys(map(player_of, features)) if isinstance(each, Projection)]
        self._places = {key: place for place, key in enumerate([*self.owners, *projections])}
        width = evidence_width(fitted.scorer.n_classes)
        self.base, self.values = np.zeros(width), np.zeros((len(self._places), table.n_rows, width))
        self.words: list[Entries] = []
        self.cells: list[Entries] = []
        if table.n_rows:
            by_row = walk(fitted.scorer, np.ones(table.n_rows), self._divide_rows)
            for (term, shares), (_, base_share) in zip(by_row, walk(fitted.scorer, 1.0, _divide_base), strict=True):
                self._visit(term, shares, base_share)
            for projection in projections:
                self._share_out(projection)
        self.values = self.values[: len(self.owners)]
        if table.n_rows and len(self.owners):
            self._spread_remainder()

    def _divide_rows(self, term: Mixture | Vote, shares: Array) -> Iterator[tuple[Term, Array]]:
        """Divide each row among the members. A vote ignores how sure a member is, so its lead is divided out."""
        if isinstance(term, Mixture):
            yield from zip(term.terms, shares * term.shares(self.table), strict=True)
            return
        for member, weight in zip(term.members, term.weights, strict=True):
            scores = np.clip(member.scores(self.table)[:, : term.n_classes], -CERTAIN_SCORE, CERTAIN_SCORE)
            yield member, shares * weight / (1 + np.ptp(scores, axis=1))

    def _visit(self, term: Term, shares: Array, base_share: float) -> None:
        """Add a term's values times each row's share, and its mean times `base_share`."""
        match as_built_in(term):
            case Sum() as term:
                self.base += base_share * as_evidence(term.intercept)
            case Vote() as term:
                self.base += base_share * term.weights.sum() * as_evidence(np.exp(self.fitted.log_prior))
            case Lookup() as term:
                codes = term.source.read(self.table)
                for game in games_of(term):
                    keys = (each if isinstance(each, Projection) else (each,) for each in game.players)
                    game.add_to(self.values, np.array([self._places[key] for key in keys]), codes, shares)
                    self.base += base_share * game.base
            case Linear() | Quadratic() as term:
                self._visit_numbers(term, shares, base_share)
            case WordScores() as term:
                self._visit_words(term, shares, base_share)
            case None:  # of the user's own class, whose mean is not known
                evidence = as_evidence(term.scores(self.table)[:, : term.n_classes])
                self.values[self._places[owner_of(term)]] += evidence * shares[:, None]

    def _visit_numbers(self, term: Linear | Quadratic, shares: Array, base_share: float) -> None:
        """Credit each column with its evidence less the mean, which is its Shapley value in an additive term."""
        block, columns = term.source.read(self.table), term.source.columns
        every, means = np.arange(len(columns)), _mean_evidence(self.fitted, term)
        self.base += base_share * means.sum(axis=0)
        if not self._is_wide:
            x = block.values if block.pattern is None else block.to_scipy().toarray()
            evidence = as_evidence(term.evidence(every.repeat(len(x)), x.T.ravel()))
            evidence = evidence.reshape(len(columns), len(x), means.shape[1]) - means[:, None]
            self.values[[self._places[name,] for name in columns]] += evidence * shares[:, None]
            return
        stored = block.to_scipy().tocoo()
        stored.sum_duplicates()
        rows, positions = stored.row, stored.col
        evidence = as_evidence(term.evidence(positions, stored.data)) - means[positions]
        in_table = np.array([self.table.positions[name] for name in columns])[positions]
        self.cells.append(Entries(None, rows, in_table, evidence * shares[rows, None]))
        # The cells that are not stored count together: all columns at 0, less the stored ones at 0.
        at_zero = as_evidence(term.evidence(every, np.zeros(len(columns)))) - means
        self.values[0] += at_zero.sum(axis=0) * shares[:, None]
        np.subtract.at(self.values[0], rows, at_zero[positions] * shares[rows, None])

    def _visit_words(self, term: WordScores, shares: Array, base_share: float) -> None:
        """Credit a text with the evidence of its words less that of the mean document, and list the words."""
        rows, words, scores, gets_constant = word_scores(term, self.table)
        evidence, owner = as_evidence(scores[:, : term.n_classes]) * shares[rows, None], owner_of(term)
        self._list_words(Entries(owner, rows, words, evidence))
        values, mean = self.values[self._places[owner]], _mean_evidence(self.fitted, term)
        np.add.at(values, rows, evidence)
        if gets_constant is not None:
            constant = as_evidence(term.constant[: term.n_classes])
            values -= (shares * ~gets_constant)[:, None] * constant  # which nearly every training row got
            self.base += base_share * constant
        values -= shares[:, None] * mean
        self.base += base_share * mean

    def _list_words(self, entries: Entries) -> None:
        """Record the entries of a text's words. Where several terms read one text, each word's entries are summed."""
        if self.words and (earlier := self.words[-1]).owner == entries.owner:
            rows, words = np.concatenate([earlier.rows, entries.rows]), pl.concat([earlier.items, entries.items])
            keys = rows * (len(rows) + 1) + words.rank("dense").to_numpy()
            _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
            evidence = np.zeros((len(firsts), entries.evidence.shape[1]))
            np.add.at(evidence, places, np.concatenate([self.words.pop().evidence, entries.evidence]))
            entries = Entries(entries.owner, rows[firsts], words.gather(firsts), evidence)
        self.words.append(entries)

    def _share_out(self, projection: Projection) -> None:
        """Divide a projection's value among its columns, in proportion to what each adds to the projection.

        Near the projection's centre those proportions are unsteady, so the size of each part counts instead.
        """
        x = self.table.numbers(projection.columns).astype(np.float64)
        parts = np.nan_to_num((np.clip(x, projection.lows, projection.highs) - projection.centres) * projection.slopes)
        total, sizes = parts.sum(axis=1, keepdims=True), parts**2 + np.multiply(projection.shares, (x == x) + 1e-9)
        shares = (parts * total + NEAR_CENTRE * sizes / sizes.sum(axis=1, keepdims=True)) / (total**2 + NEAR_CENTRE)
        for name, own in zip(projection.columns, shares.T, strict=True):
            self.values[self._places[name,]] += own[:, None] * self.values[self._places[projection]]

    def _spread_remainder(self) -> None:
        """Spread what a mixture, a vote or an infinite score leaves over the columns, by their values' sizes."""
        scores = self.fitted.score(self.table, outputs.log_probabilities, 1)
        gaps = as_evidence(np.nan_to_num(scores, neginf=-CERTAIN_SCORE)) - self.base - self.values.sum(axis=0)
        for entries in self.cells:
            np.subtract.at(gaps, entries.rows, entries.evidence)
        sizes = np.abs(self.values).sum(axis=2, keepdims=True)
        sizes += ~sizes.any(axis=0)  # in equal parts, where all are 0
        self.values += gaps * (sizes / sizes.sum(axis=0))


def _divide_base(term: Mixture | Vote, share: float) -> list[tuple[Term, float]]:
    """Divide the mean evenly among a mixture's members. A vote has a mean of its own."""
    if isinstance(term, Vote):
        return [(member, 0.0) for member in term.terms]
    return [(member, 0.0 if member is term.fallback else share / len(term.members)) for member in term.terms]


def owner_of(term: Term) -> Owner:
    """Return the owner of a term that is not split: its columns, or its class's name if it has none."""
    return tuple(term.columns) or f"({type(term).__name__})"


def owners_of(fitted: Fitted) -> list[Owner]:
    """List an owner for each column that the model uses, in order, and then those that several columns share."""
    leaves = fitted.scorer.leaves()
    wholes = [owner_of(leaf) for leaf in leaves if as_built_in(leaf) is None or type(leaf) is WordScores]
    shared = [owner for owner in dict.fromkeys(wholes) if isinstance(owner, str) or len(owner) > 1]
    only_shared = {name for owner in shared if isinstance(owner, tuple) for name in owner}
    return [*((name,) for name in fitted.schema.used if name not in only_shared), *shared]


@cache_weakly
def _mean_evidence(fitted: Fitted, term: Linear | Quadratic | WordScores) -> Array:
    """Return the mean evidence over the training rows, of each column of numbers or of a whole document."""
    if isinstance(term, WordScores):
        rates = term.frequencies / fitted.tallies_in_rows.class_counts.sum()
        parts = (
            np.einsum("w,wc->c", rates[words] * term.source.typical(words), as_evidence(term.weigh(words)))
            for words in word_blocks(np.flatnonzero(rates), term.n_classes)
        )
        return np.asarray(sum(parts))
    every = np.arange(len(term.columns))
    return np.asarray(sum(shares[:, None] * as_evidence(term.evidence(every, x)) for x, shares in term.typical()))
