"""Find the copies of rows, by fingerprints that stand for their cells whatever their place in the table.

Copies come from joins, exports and oversampling, and are no evidence for each other. In a table of a few coarse
columns, equal rows are different people, and each counts.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.jit import GOLDEN_MULTIPLIER
from tallybayes.kernels.word_hashing import make_keys
from tallybayes.tables.cell import has_long_numbers
from tallybayes.tables.column import factorize, first_rows, value_numbers
from tallybayes.tables.labelled import Labelled, read_texts
from tallybayes.tables.table import Name, Names, Table, compact
from tallybayes.tallies.vocabulary import Spans

MOST_LISTED_ROWS = 2**16  # a table of frequencies may stand for billions
_CORRELATION = 10  # related columns coincide about this many times as often as independent ones would
_FEW_ROWS = 50  # a table this small, times a constant, was written as an example
_FEW_DISTINCT_ROWS = 12
_MOST_FREQUENCY = 10_000  # of the rarest row, for which a table's unit is still sought
_OFTEN = 5  # rows to a value, past which it is a category that recurs


def fingerprints(table: Table, columns: Sequence[Name]) -> Array:
    """Return a 64-bit hash of each row. Sparse and dense rows agree, since a 0 adds nothing."""
    texts, numbers = _texts_and_numbers(table, columns)
    salts = _scramble(np.arange(1, len(columns) + 1, dtype=np.uint64)) | np.uint64(1)
    hashes = np.zeros(table.n_rows, np.uint64)
    for name, salt in zip(texts, salts[len(numbers) :], strict=True):
        hashes += _scramble(_text_hashes(table, name) * salt)
    if not numbers:
        return hashes
    for span in table.spans(1):
        part = table.take(span) if span.start is not None else table
        block = part.block(numbers, summed=True)
        if block.pattern is None:
            hashes[span] += _scramble(_scramble(_float_bits(block.values)) * salts[: len(numbers)]).sum(axis=1)
        else:
            entries = block.to_scipy().tocoo()
            np.add.at(hashes[span], entries.row, _scramble(_scramble(_float_bits(entries.data)) * salts[entries.col]))
    return hashes


def unit_free_keys(table: Table, columns: Sequence[Name]) -> Array:
    """Return a number for each row to sort by, whose order stays when a column changes its unit."""
    texts, numbers = _texts_and_numbers(table, columns)
    factors = np.random.default_rng(0).uniform(1, 2, len(columns))
    keys = np.zeros(table.n_rows)
    for name, factor in zip(texts, factors[len(numbers) :], strict=True):
        keys += _text_hashes(table, name) * (factor / 2**64)
    if numbers:
        values = table.numbers(numbers).astype(np.float64) / 2  # so that no difference overflows
        with np.errstate(invalid="ignore"):
            values -= np.fmin.reduce(values)
            values /= np.maximum(np.fmax.reduce(values), 1e-300)
        values[np.isnan(values)] = -0.618  # any odd number outside the range of the scaled values
        keys += np.einsum("rc,c->r", values, factors[: len(numbers)])
    return keys


def _texts_and_numbers(table: Table, columns: Sequence[Name]) -> tuple[list[Name], Names]:
    """Split columns into those hashed as text and as numbers. Whole numbers too long for a float go as text."""
    names = sorted(columns)
    numbers = compact([name for name in names if table.types.get(name) not in ("string", "empty")])
    if len(numbers) and has_long_numbers(table.take(slice(0, 64)).numbers(numbers)):
        numbers = compact([name for name in numbers if not has_long_numbers(table.numbers((name,)))])
    return sorted(set(names) - set(numbers)), numbers


def _text_hashes(table: Table, name: Name) -> Array:
    """Return a 64-bit hash of each cell of a column, read as text."""
    texts = read_texts(table, name)
    return texts.spread(_scramble(_scramble(make_keys(*Spans.of(texts.values))) * GOLDEN_MULTIPLIER))


def _float_bits(values: Array) -> Array:
    """Return the bits of numbers as 64-bit floats, with one form each for zero and NaN."""
    floats = values + np.float64(0)
    floats[np.isnan(floats)] = np.nan
    return floats.astype(np.float64, copy=False).view(np.uint64)


def _scramble(bits: Array) -> Array:
    """Scramble 64-bit integers by shifts and a multiplication. Zero stays zero."""
    product = (bits ^ (bits >> np.uint64(32))) * GOLDEN_MULTIPLIER
    return product ^ (product >> np.uint64(29))


class Identity(NamedTuple):
    """The `columns` that make two rows the same, and those of them that are `discrete` enough to agree by chance."""

    columns: Sequence[Name]
    discrete: Sequence[Name]


def equal_rows(hashes: Array, labels: Array) -> tuple[Array, Array]:
    """Group the rows that share their cells and label. Return each set's first row, and each row's set."""
    return first_rows(hashes + labels.astype(np.uint64) * np.uint64(0xD6E8FEB86659FD93))


def copy_groups(data: Labelled, identity: Identity) -> Array:
    """Return a number for each row, which only its copies share."""
    hashes = fingerprints(data.table, identity.columns)
    firsts, sets = equal_rows(hashes, data.labels)
    if len(firsts) == len(sets):
        return sets
    n_equal = np.bincount(sets)
    n_independent = independent_counts(data.take(firsts), hashes[firsts], n_equal, identity)
    # The rows of each set are dealt in turn to the independent rows that the set stands for.
    turns = np.empty(len(sets), np.int64)
    turns[np.argsort(sets, kind="stable")] = np.arange(len(sets)) - (n_equal.cumsum() - n_equal).repeat(n_equal)
    return (n_independent.cumsum() - n_independent)[sets] + turns % n_independent[sets]


def expand_frequencies(data: Labelled, identity: Identity) -> Labelled:
    """Expand a table of frequencies into its rows, so that folds can part them. Return any other as it is."""
    if data.given_weights is None:
        return data
    hashes = fingerprints(data.table, identity.columns)
    if len(equal_rows(hashes, data.labels)[0]) < len(hashes):
        return data
    counts = cap_total(independent_counts(data, hashes, np.ones(len(hashes), np.int64), identity), MOST_LISTED_ROWS)
    if counts.max() == 1:
        return data
    rows = np.arange(len(counts)).repeat(counts)
    return replace(data.take(rows), given_weights=(data.weights / counts)[rows], is_whole=data.is_whole)


def cap_total(counts: Array, total: int) -> Array:
    """Scale counts down so that they add up to at most `total`, but keep each at 1 or more."""
    if counts.sum() <= max(total, len(counts)):
        return counts
    return 1 + ((counts - 1) * (max(total - len(counts), 0) / (counts - 1).sum())).astype(np.int64)


def independent_counts(distinct: Labelled, hashes: Array, n_equal: Array, identity: Identity) -> Array:
    """Estimate how many independent rows each distinct row stands for, out of the `n_equal` equal to it."""
    patterns, pattern_of = factorize(hashes)
    has_other_label = np.bincount(pattern_of)[pattern_of] > 1  # which no copy has
    are_counted = False
    if n_equal.max() == 1:
        if has_other_label.mean() < 0.25 or distinct.given_weights is None:
            return n_equal
        # Equal rows would be expected here, so the weights count them.
        are_counted = _are_counts(distinct.weights, distinct.labels)
        n_equal = distinct.weights.astype(np.int64) if are_counted else _frequencies(distinct.weights)
    if len(n_equal) < _FEW_DISTINCT_ROWS and np.median(n_equal) >= _OFTEN:
        return n_equal

    counts = n_equal if are_counted else n_equal // _common_factors(n_equal, distinct.labels)
    shares, n_possible = _pattern_shares(distinct.table, n_equal, identity)
    is_full_grid = len(patterns) >= 0.95 * n_possible and counts.mean() < 2  # every new row is one of these
    if is_full_grid or counts.sum() < _FEW_ROWS:
        counts = n_equal
    counts = _undo_oversampling(counts, distinct.labels, len(patterns))
    expected = counts.sum() * shares
    # The least likely rows show how often a row is copied. That varies, so twice the excess is allowed for.
    is_unlikely = expected <= np.quantile(expected, 0.1)
    n_copies = np.mean((counts - 2 * expected)[is_unlikely])
    if _labels_agree_as_copies_do(pattern_of, counts):
        n_copies = max(counts[is_unlikely].mean(), np.median(counts))
    if expected.any() and n_copies > 1.25:
        counts = np.ceil(counts / (2 * min(n_copies, _OFTEN) - 1))
    by_chance = np.maximum(np.ceil(_CORRELATION * expected), 1)
    return np.where(has_other_label, counts, np.minimum(counts, by_chance)).astype(np.int64)


def _are_counts(weights: Array, labels: Array) -> bool:
    """Say whether weights are whole numbers that differ within a class, and so no constant or class weight."""
    is_whole = not (weights % 1).any() and weights.sum() < 2**53
    return is_whole and len(np.unique(np.column_stack([labels, weights]), axis=0)) > len(np.unique(labels))


def _frequencies(weights: Array) -> Array:
    """Return the least whole numbers in the ratios of the weights. If there are none, the least weight is 1."""
    ratios = np.minimum(weights / weights.min(), 1e9)
    multiples = np.arange(1.0, _MOST_FREQUENCY)
    for ratio in np.unique(ratios)[:100]:
        multiples = multiples[np.abs(multiples * ratio - np.round(multiples * ratio)) < 1e-7]
    return np.round(ratios * (multiples[0] if len(multiples) else 1)).astype(np.int64)


def _undo_oversampling(counts: Array, labels: Array, n_patterns: int) -> Array:
    """Scale down the counts of each class that seems to have been oversampled.

    Such a class has few of the patterns, yet seldom has one just once, while another class often does.
    """
    n_distinct = np.bincount(labels)
    singles = np.bincount(labels, counts == 1) / np.maximum(n_distinct, 1)
    has_enough = n_distinct >= _FEW_DISTINCT_ROWS
    most = singles[has_enough].max(initial=0)
    for label in np.flatnonzero(has_enough & (n_distinct < n_patterns / 2) & (singles < most / 3) & (most > 0.15)):
        counts = np.where(labels == label, -(-counts // int(1.5 * np.median(counts[labels == label]))), counts)
    return counts


def _labels_agree_as_copies_do(pattern_of: Array, counts: Array) -> bool:
    """Say whether equal rows in small sets share their label more often than those in large sets do.

    Two people who answer alike differ in their labels as often, however many others answer so. Copies never differ.
    """
    sizes = np.bincount(pattern_of, counts)
    pairs = (sizes * (sizes - 1))[sizes > 1]
    if not len(pairs):
        return False
    differing = (sizes**2 - np.bincount(pattern_of, counts**2))[sizes > 1] / pairs
    is_small = pairs <= np.median(pairs)
    expected = differing[~is_small].mean() * is_small.sum() if not is_small.all() else 0
    return bool(differing[is_small].sum() < expected - 3 * expected**0.5)


def _common_factors(n_equal: Array, labels: Array) -> Array:
    """Return, for each row, how many times over its whole class was repeated."""
    factors = np.zeros(labels.max() + 1, np.int64)
    np.gcd.at(factors, labels, n_equal)
    return np.where(np.bincount(labels) >= _FEW_DISTINCT_ROWS, factors, np.gcd.reduce(factors))[labels]


def _pattern_shares(table: Table, n_equal: Array, identity: Identity) -> tuple[Array, float]:
    """Estimate the chance of each row's cells, and the number of their possible combinations.

    Columns join in blocks whose combinations are few enough to count. The blocks are taken for independent.
    """
    if len(identity.discrete) < len(identity.columns):
        return np.zeros(table.n_rows), np.inf
    n_rows, blocks = n_equal.sum(), list[Array]()
    shares = np.ones(table.n_rows)
    for name in sorted(identity.discrete):
        codes = value_numbers(table.column(name)).astype(np.int64)
        if table.types.get(name) == "string" and codes.max() + 1 == table.n_rows <= n_rows / _OFTEN:
            return n_equal / n_rows, np.inf  # a category that settles all the others, as a shop does its town
        for place, block in enumerate(blocks):
            combinations, joint = factorize(block * table.n_rows + codes)
            if len(combinations) <= table.n_rows / 4:
                blocks[place] = joint.astype(np.int64)
                break
        else:
            blocks.append(codes)
        shares = np.prod([np.bincount(block, n_equal)[block] / n_rows for block in blocks], axis=0)
        if shares.max() * n_rows * _CORRELATION < 1:
            return shares, np.inf
    return shares, float(np.prod([block.max() + 1.0 for block in blocks]))
