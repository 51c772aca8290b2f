"""The rows on which a model tunes itself.

They are the same whatever the order of the table's rows, the scale of its weights, or the batches that it comes in.
Copies are one row, and every class has its share.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.tables import copies
from tallybayes.tables.copies import Identity
from tallybayes.tables.labelled import Labelled, attach_labels, stack_columns
from tallybayes.tables.table import Table

_HEAVY_ROWS = 20  # one row in so many is heavy
_OUTLIER = 2.5  # times as heavy
_MIN_CLASS_ROWS = 20  # rather than have fewer, the sample leaves out classes


class SampleLimits(NamedTuple):
    """The largest size of a tuning sample."""

    rows: int
    scores: int  # rows times classes


@dataclass(frozen=True, eq=False)
class DistinctRows:
    """The distinct rows of each class that have the least hashes. The samples of two batches add."""

    rows: Labelled  # with the summed weights of their equals
    hashes: Array
    n_equal: Array  # how many equal rows each stands for
    n_rows: int  # of all the rows seen, kept or not
    class_weights: Array  # also of all the rows seen
    identity: Identity
    size: int  # the most rows to keep

    @classmethod
    def of(cls, data: Labelled, identity: Identity, size: int) -> DistinctRows:
        hashes = copies.fingerprints(data.table, identity.columns)
        n_equal, class_weights = np.ones(len(hashes), np.int64), np.bincount(data.labels, data.weights)
        return cls(data, hashes, n_equal, len(hashes), class_weights, identity, size)._merge_and_trim()

    def copy_cells(self) -> DistinctRows:
        """Return a copy that holds its own cells, so that the rest of their batch can be freed."""
        return replace(self, rows=replace(self.rows, table=_stack_tables([self.rows.table], self.identity)))

    def __add__(self, other: DistinctRows) -> DistinctRows:
        table = _stack_tables([self.rows.table, other.rows.table], self.identity)
        rows = attach_labels(table, [self.rows, other.rows])
        class_weights = np.zeros(len(rows.classes))
        for part in (self, other):
            places = np.searchsorted(rows.classes, part.rows.classes)
            class_weights[places[: len(part.class_weights)]] += part.class_weights
        hashes, n_equal = np.concatenate([self.hashes, other.hashes]), np.concatenate([self.n_equal, other.n_equal])
        both = DistinctRows(rows, hashes, n_equal, self.n_rows + other.n_rows, class_weights, self.identity, self.size)
        return both._merge_and_trim().copy_cells()

    def _merge_and_trim(self) -> DistinctRows:
        """Merge equal rows, and keep at most `size` of the rest."""
        firsts, sets = copies.equal_rows(self.hashes, self.rows.labels)
        kept = _least_by_class(self.hashes[firsts], self.rows.labels[firsts], self.size)
        if len(kept) == len(sets):
            return self
        weights, is_whole = np.bincount(sets, self.rows.weights)[kept], self.rows.is_whole and len(kept) == len(firsts)
        rows = replace(self.rows.take(firsts[kept]), given_weights=weights, is_whole=is_whole)
        n_equal = np.bincount(sets, self.n_equal)[kept].astype(np.int64)
        return replace(self, rows=rows, hashes=self.hashes[firsts[kept]], n_equal=n_equal)

    def sample(self, max_scores: int, *, is_measured: bool) -> tuple[Labelled, float]:
        """Return independent rows in an order of their own, and the weight that counts as one of them.

        Each class keeps its weight in the whole table. With `is_measured`, the order is free of the columns' units.
        """
        distinct = self._commonest_classes(max_scores)
        size = min(max_scores // len(distinct.class_weights), self.size)
        distinct = distinct if len(distinct.hashes) <= size else replace(distinct, size=size)._merge_and_trim()
        rows = distinct.rows
        counts = copies.independent_counts(rows, distinct.hashes, distinct.n_equal, self.identity)
        counts = copies.cap_total(counts, min(size, max(distinct.n_equal.sum(), copies.MOST_LISTED_ROWS)))
        weights = rows.weights / counts
        if not rows.is_whole:
            sampled_weights = np.maximum(np.bincount(rows.labels, rows.weights), 1e-300)
            weights *= (distinct.class_weights / sampled_weights)[rows.labels]

        keys = [copies.unit_free_keys(rows.table, self.identity.columns)] if is_measured else []
        order = _sort_order([*keys, distinct.hashes, rows.labels])
        order = order.repeat(counts[order])
        sample = replace(rows.take(order), given_weights=weights[order], is_whole=rows.is_whole)
        sample.drawn_from = len(order) if rows.is_whole else self.n_rows, len(self.class_weights)
        return sample, _weight_unit(sample)

    def _commonest_classes(self, max_scores: int) -> DistinctRows:
        """Keep as many of the commonest classes as can have enough rows each within `max_scores`."""
        labels, n_rows = self.rows.labels, np.bincount(self.rows.labels)
        ranking = np.argsort(-n_rows, kind="stable")
        n_scores = np.minimum(n_rows[ranking], _MIN_CLASS_ROWS).cumsum() * np.arange(1, len(n_rows) + 1)
        if n_scores[-1] <= max_scores:
            return self
        classes = np.sort(ranking[n_scores <= max_scores])
        kept = np.flatnonzero(np.isin(labels, classes))
        labels = np.searchsorted(classes, labels[kept]).astype(np.int32)
        rows = replace(self.rows.take(kept), classes=self.rows.classes[classes], labels=labels, is_whole=False)
        hashes, n_equal, class_weights = self.hashes[kept], self.n_equal[kept], self.class_weights[classes]
        return replace(self, rows=rows, hashes=hashes, n_equal=n_equal, class_weights=class_weights)


def _least_by_class(hashes: Array, labels: Array, size: int) -> Array:
    """Choose at most `size` rows by least hash: all of the small classes, and equally many of each other."""
    if len(hashes) <= size:
        return np.arange(len(hashes))
    n_rows = np.bincount(labels)
    rising = np.sort(n_rows)
    quota = ((size - rising.cumsum() + rising) // np.arange(len(rising), 0, -1)).max()
    order = np.argsort(labels.astype(np.uint64) << np.uint64(50) | hashes >> np.uint64(14))
    return np.sort(order[np.arange(len(order)) - (n_rows.cumsum() - n_rows).repeat(n_rows) < max(quota, 1)])


def _sort_order(keys: list[Array]) -> Array:
    """Return the order that sorts rows by these keys. The first alone nearly always settles it, much faster."""
    order = np.argsort(keys[0])
    return order if (np.diff(keys[0][order]) != 0).all() else np.lexsort(keys[::-1])


def cap_outlier_weights(sample: Labelled) -> Array:
    """Cap the weights that lie far above nearly all of their class, so that no one row decides a plan."""
    weights, labels = sample.weights, sample.labels
    if weights.max() <= _OUTLIER * weights.min():
        return weights
    n_rows = np.bincount(labels)
    usual = weights[np.lexsort((weights, labels))][n_rows.cumsum() - 1 - n_rows // _HEAVY_ROWS]
    return np.minimum(weights, _OUTLIER * usual[labels])


def _weight_unit(sample: Labelled) -> float:
    """Return the weight that counts as one row.

    That is the weight of nearly all rows, or else the one by which they add up to Kish's effective sample size. Each
    row counts by its squared residual under the prior, since a rare class holds most of the information.
    """
    weights = cap_outlier_weights(sample)
    middle = np.partition(weights, len(weights) // 2)[len(weights) // 2]
    relative = weights / middle
    prior = np.bincount(sample.labels, relative) / relative.sum()
    information = relative * (1.001 - prior[sample.labels]) ** 2
    if information[np.abs(relative - 1) < 1e-9].sum() > 0.8 * information.sum():
        return float(middle)
    return float(middle * np.average(relative, weights=information))


def _stack_tables(tables: list[Table], identity: Identity) -> Table:
    """Copy the identifying columns of some tables into one, which is read as the first is."""
    frame = stack_columns(tables, identity.columns)
    return frame.read_as(tables[0].reading._replace(formats={}))  # the formats have been applied
