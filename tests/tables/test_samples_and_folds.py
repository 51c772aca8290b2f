"""Samples and folds respect copies, groups and times."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

import tallybayes as tb
from tallybayes.tables.copies import Identity, copy_groups
from tallybayes.tables.folds import Folds
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.tuning_sample import DistinctRows
from tests.support.datasets import loans, survey


def test_rows_that_coincide_by_chance_each_count():
    X, y = survey(3000)
    data = Labelled.of(X[["q0", "q1", "q2"]], y, None, None)
    data = data.with_view(tb.MixedNB()._schema(data).align)
    assert len(set(copy_groups(data, Identity(data.table.columns, data.table.columns)))) == 3000


def test_folds_part_no_group_and_test_later_rows():
    rng = np.random.default_rng(0)
    labels, groups, times = rng.integers(0, 2, 500), rng.permutation(500) % 60, rng.integers(0, 90, 500) * 1.0
    by_group, by_time, by_both = (
        Folds.of(labels, *given).splits for given in [(groups,), (None, times), (groups, times)]
    )
    assert_array_equal(sum(test for _, test in by_group), 1)
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test in by_group + by_both)
    assert all(times[train].max() < times[test].min() for train, test in by_time + by_both)
    assert (len(by_time), len(by_both)) == (3, 3)


def test_the_sample_is_the_same_in_any_order_and_batches():
    X, y = loans(3000)
    X, y = pd.concat([X, X[:500]]), np.r_[y, y[:500]]
    identity = Identity(list(X), list(X))

    def distinct(rows):
        data = Labelled.of(X.iloc[rows], y[rows], None, None)
        return DistinctRows.of(data.with_view(tb.AutoNB()._schema(data).align), identity, 400)

    parts = np.array_split(np.random.default_rng(0).permutation(len(y)), 3)
    whole, batched = distinct(slice(None)), distinct(parts[0]) + distinct(parts[1]) + distinct(parts[2])
    (left, _), (right, _) = (each.sample(2**22, is_measured=True) for each in (whole, batched))
    assert_array_equal(left.table.numbers(("debt",)), right.table.numbers(("debt",)))
    assert_allclose(left.weights, right.weights)
    assert np.bincount(left.labels).tolist() == [200, 200]
    assert_allclose(np.bincount(left.labels, left.weights), np.bincount(y))
