"""Compare new rows with the training rows, column by column, from what a model has tallied.

A gauge holds what training saw of some columns. Its `add` counts the same in new rows, and its `drifts` compares them.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from tallybayes.base.arrays import Array, ratio
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Bins, Categories
from tallybayes.encoding.text.corpus import Words
from tallybayes.inspection.evidence import as_built_in, column_label
from tallybayes.inspection.word_evidence import is_whole_word
from tallybayes.models.fitted import Fitted
from tallybayes.scoring.scorers import Mixture, Vote
from tallybayes.scoring.sparse_terms import WordScores
from tallybayes.scoring.terms import Linear, Lookup, Quadratic, Term
from tallybayes.tables.column import count_missing
from tallybayes.tables.table import Name, Table

_N_BINS = 10
_MAX_LEVELS = 20  # levels or words. The rarer ones count together, or chance alone would make the index large
_LEAST_SHARE = 1e-4


class Drift(NamedTuple):
    """How one column has changed: its stability index, and its shares of missing and unseen values now and in training.

    What the model cannot tell is None.
    """

    psi: float | None = None
    missing: float | None = None
    training_missing: float | None = None
    unseen: float | None = None
    training_unseen: float | None = None


def stability_index(old: Array, new: Array, n_rows: float) -> Array:
    """Return the population stability index along the first axis: Σ (new - old) log(new / old), in shares.

    No share is less than half a new row, or one stray cell would count as a shift.
    """
    old, new = (np.maximum(ratio(each, each.sum(axis=0)), max(_LEAST_SHARE, 0.5 / n_rows)) for each in (old, new))
    return ((new - old) * np.log(new / old)).sum(axis=0)


def _group_by_rank(counts: Array) -> Array:
    """Number the entries from the commonest down, and give all those past `_MAX_LEVELS` one last number."""
    return np.minimum(np.argsort(np.argsort(-counts, kind="stable")), _MAX_LEVELS)


def _count_singletons(counts: Array) -> float:
    """Return the weight of the values seen once. By Good-Turing, its share is the chance of a new value."""
    return counts[counts < 1.5].sum()


class _CodeGauge:
    """A gauge of one column's bins or categories."""

    def __init__(self, term: Lookup, feature: int) -> None:
        self.feature, counts = term.source.features[feature], term.rows_by_code(feature)
        self.coder = Codes([self.feature], [term.source.levels[feature]])
        self.old, self.new = self._arrange(counts, counts[0]), np.zeros(1)

    def _arrange(self, counts: Array, n_missing: float) -> Array:
        """Put counts by code in this gauge's order: missing, unseen, and then each level."""
        if self.feature.codes_missing:
            return np.concatenate([counts[-1:], counts[:-1]])
        return np.concatenate([[n_missing, counts[0] - n_missing], counts[1:]])

    def add(self, table: Table) -> None:
        counts = np.bincount(self.coder.encode(table)[0], minlength=self.coder.sizes[0])
        self.new = self.new + self._arrange(counts, count_missing(table.column(self.feature.column)))

    def drifts(self, n_rows: int) -> dict[Name, Drift]:
        levels, total = self.old[2:], self.old.sum()
        if isinstance(self.feature, Bins):
            sizes = np.minimum(levels, levels.sum() / _N_BINS)  # or one common value would leave the others one group
            groups = ((sizes.cumsum() - sizes / 2) * _N_BINS // (sizes.sum() or 1)).astype(int)
            groups, unseen = np.concatenate([[0, 0], 1 + groups]), (0.0, 0.0)
        else:
            groups = np.concatenate([[0, 1 + _MAX_LEVELS], 1 + _group_by_rank(levels)])
            unseen = self.new[1] / n_rows, _count_singletons(levels) / total
        psi = stability_index(np.bincount(groups, self.old), np.bincount(groups, self.new), n_rows)
        return {self.feature.column: Drift(float(psi), self.new[0] / n_rows, self.old[0] / total, *unseen)}


class _NumberGauge:
    """A gauge of columns of which the model holds only sums. It compares the distributions fitted to those."""

    def __init__(self, term: Linear | Quadratic) -> None:
        self.term, (x, shares) = term, map(np.array, zip(*term.typical(), strict=True))
        self.observed = shares.sum(axis=0)
        self.means = ratio((shares * x).sum(axis=0), self.observed)
        self.variances = ratio((shares * (x - self.means) ** 2).sum(axis=0), self.observed)
        self.n_missing, self.sums, self.squares = np.zeros((3, len(self.means)))  # the last two of x less those means

    def add(self, table: Table) -> None:
        block = self.term.source.read(table)
        if block.pattern is None:
            places, x = np.tile(np.arange(len(self.means)), table.n_rows), block.values.ravel()
        else:
            (stored := block.to_scipy().tocoo()).sum_duplicates()
            places, x = stored.col, stored.data
        n_zeros = table.n_rows - np.bincount(places, minlength=len(self.means))
        deviations = np.nan_to_num(x - self.means[places])
        self.n_missing += np.bincount(places, np.isnan(x), len(self.means))
        self.sums += np.bincount(places, deviations, len(self.means)) - n_zeros * self.means
        self.squares += np.bincount(places, deviations**2, len(self.means)) + n_zeros * self.means**2

    def drifts(self, n_rows: int) -> dict[Name, Drift]:
        n_known = n_rows - self.n_missing
        missing, old_missing = self.n_missing / n_rows, np.maximum(1 - self.observed, 0)
        shifts = ratio(self.sums, n_known)
        means = self.means + shifts
        if isinstance(self.term, Quadratic):
            # The index is the symmetric Kullback-Leibler divergence: here of two normal distributions.
            variances = np.maximum(ratio(self.squares, n_known) - shifts**2, 0)
            floor = _LEAST_SHARE * (variances + self.variances + shifts**2) + 1e-300
            old, new = np.maximum(self.variances, floor), np.maximum(variances, floor)
            psi = ((old + shifts**2) / new + (new + shifts**2) / old) / 2 - 1
        elif self.term.absent is not None:  # of two Bernoulli distributions
            psi = stability_index(np.array([self.means, 1 - self.means]), np.array([means, 1 - means]), n_rows)
        else:  # of two Poisson distributions
            psi = shifts * np.log(np.maximum(means, _LEAST_SHARE) / np.maximum(self.means, _LEAST_SHARE))
        psi = np.where((n_known > 0) & (self.observed > 0), np.maximum(psi, 0), 0)
        psi += stability_index(np.array([old_missing, 1 - old_missing]), np.array([missing, 1 - missing]), n_rows)
        columns = zip(self.term.columns, psi.tolist(), missing.tolist(), old_missing.round(12).tolist(), strict=True)
        return {name: Drift(index, now, before, 0.0, 0.0) for name, index, now, before in columns}


class _WordGauge:
    """A gauge of a text's commonest words. Its unseen shares are of words, and not of rows."""

    def __init__(self, term: WordScores) -> None:
        self.term, self.tokens = term, Words(replace(term.source.tokenizer, char_ngrams=None), term.source.vocabulary)
        self.new, self.n_tokens, self.n_unseen = np.zeros(term.n_words + 1), 0, 0

    def add(self, table: Table) -> None:
        lines, _ = self.tokens.read(table)
        self.n_tokens += len(lines.words)
        self.n_unseen += (lines.words == self.term.n_words).sum()
        if type(self.term.source) is not Words:  # the other inputs count a word once in each document
            lines = lines.sum_repeats(self.term.n_words)
        self.new += np.bincount(lines.words, minlength=len(self.new))

    def drifts(self, n_rows: int) -> dict[Name, Drift]:
        old = self.term.frequencies * is_whole_word(self.term)
        new = self.new[:-1] * (old > 0)
        groups = np.append(_group_by_rank(old), _MAX_LEVELS)
        unseen = self.n_unseen / max(self.n_tokens, 1), _count_singletons(old) / (old.sum() or 1)
        by_group = np.bincount(groups, np.append(old, 0)), np.bincount(groups, np.append(new, self.n_unseen))
        psi = stability_index(*by_group, max(self.n_tokens, 1))
        found = Drift(float(psi), None, None, *unseen) if self.term.are_counts else Drift(unseen=unseen[0])
        return dict.fromkeys(self.tokens.columns, found)


def _pick_members(term: Mixture | Vote, share: float) -> list[tuple[Term, float]]:
    """Pick the members that counted the rows as they were weighted: of a vote, only the first."""
    return [(member, share) for member in term.terms[: 1 if isinstance(term, Vote) else None]]


def _choose_gauges(fitted: Fitted) -> Iterator[_CodeGauge | _NumberGauge | _WordGauge]:
    """Yield the finest gauge that the model allows for each column: of words, of codes, or else of sums."""
    scored = filter(as_built_in, fitted.scorer.leaves(_pick_members))
    leaves = [*scored, *fitted.plan.unscored_terms(fitted.tallies_in_rows, fitted.settings)]
    finest: dict[Name, tuple[tuple[float, bool, int], Lookup, int]] = {}
    for term in (leaf for leaf in leaves if isinstance(leaf, Lookup) and isinstance(leaf.source, Codes)):
        if not (indices := np.unique(term.layout.scopes[term.layout.scopes >= 0]).tolist()):
            continue
        # Each of a term's tables counts the same rows. One that was added beside earlier terms lacks the first rows.
        share = round(term.rows_by_code(indices[0]).sum() / fitted.tallies_in_rows.class_counts.sum(), 6)
        for index in indices:
            if isinstance(feature := term.source.features[index], Bins | Categories):
                is_categorical = (fitted.schema.kinds or {}).get(feature.column, "categorical") == "categorical"
                rank = share, isinstance(feature, Categories) == is_categorical, term.source.sizes[index]
                if feature.column not in finest or rank > finest[feature.column][0]:
                    finest[feature.column] = rank, term, index
    others = [leaf for leaf in reversed(leaves) if not isinstance(leaf, Lookup)]  # so that the earliest stays
    by_columns = {(type(leaf), tuple(leaf.columns)): leaf for leaf in others}
    for leaf in by_columns.values():
        if isinstance(leaf, WordScores) and leaf.columns[0] in fitted.schema.texts:
            finest.pop(leaf.columns[0], None)
            yield _WordGauge(leaf)
        elif isinstance(leaf, Linear | Quadratic) and not finest.keys() >= set(leaf.columns):
            yield _NumberGauge(leaf)
    yield from (_CodeGauge(term, index) for _, term, index in finest.values())


class DriftMeter:
    """Measures the drift of new rows, which it takes as aligned tables, one after another."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted, self.n_rows, self._gauges = fitted, 0, list(_choose_gauges(fitted))
        self._n_missing = dict.fromkeys((fitted.schema.kinds and fitted.schema.used) or (), 0)

    def add(self, table: Table) -> None:
        if table.n_rows:
            self.n_rows += table.n_rows
            for gauge in self._gauges:
                gauge.add(table)
            for name in self._n_missing:
                self._n_missing[name] += count_missing(table.column(name))

    def drifts(self) -> dict[Name, Drift]:
        """Return the drift of each column that the model uses, over all the rows so far."""
        if not self.n_rows:
            raise ValueError("X has no rows to compare.")
        found = dict.fromkeys(self.fitted.schema.used, Drift())
        for gauge in self._gauges:
            found |= gauge.drifts(self.n_rows)
        return found | {name: found[name]._replace(missing=n / self.n_rows) for name, n in self._n_missing.items()}

    def frame(self) -> pl.DataFrame:
        """Return the drifts as a frame with a line for each column, the largest index first."""
        rows = [(column_label(name, self.fitted.schema), *drift) for name, drift in self.drifts().items()]
        frame = pl.DataFrame(rows, {"column": pl.String} | dict.fromkeys(Drift._fields, pl.Float64), orient="row")
        return frame.sort("psi", descending=True, nulls_last=True, maintain_order=True)
