"""Choose a scorecard's bins: join each column's fine bins into the few that best tell the classes apart."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.encoding.aliases import alias_key, codes_by_alias
from tallybayes.encoding.binning import Histogram
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Categories
from tallybayes.models.scorecard.model import Intervals, ValueGroups
from tallybayes.tables.cell import to_exact_number, to_text
from tallybayes.tables.folds import N_FOLDS, deal_folds
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name

# What a bin must gain, in nats. Chance finds more where the rates may go either way.
MONOTONE_COST = 0.5
FREE_COST = 2.5
_SMALL_BIN_COST = 12.0


class BinLimits(NamedTuple):
    """The most bins that a column may have, and the least weight of rows in each."""

    max_bins: int
    min_rows: float


class Partition(NamedTuple):
    """A way to join neighbouring fine bins, and what it gains."""

    gain: float  # in log likelihood, less the bins' cost
    starts: list[int]  # the fine bin at which each bin but the first starts


def _x_log_x(counts: Array) -> Array:
    return counts * np.log(np.maximum(counts, 1e-300))


def best_partition(counts: Array, limits: BinLimits, sign: int, cost: float) -> Partition:
    """Partition `counts` (n_fine_bins, n_classes). With a `sign` of 1 the last class's rate rises; with -1 it falls.

    Where the least size of a bin leaves just one, a smaller bin is split off if it is beyond doubt, as a rare flag is.
    """
    best = _optimal_partition(counts, limits, sign, cost)
    if best.starts or limits.max_bins < 2:
        return best
    small = _optimal_partition(counts, BinLimits(2, 0), sign, _SMALL_BIN_COST)
    return small._replace(gain=small.gain + 2 * (_SMALL_BIN_COST - cost)) if small.starts else best


def _optimal_partition(counts: Array, limits: BinLimits, sign: int, cost: float) -> Partition:
    """Find the partition with the greatest penalised likelihood within the limits, by dynamic programming."""
    running = np.vstack([np.zeros(counts.shape[1]), counts.cumsum(axis=0)])
    spans = np.maximum(running - running[:, None], 0)  # [i, j] has the fine bins from i up to j
    rows = spans.sum(axis=2)
    gains = (_x_log_x(spans).sum(axis=2) - _x_log_x(rows)).round(7) - cost  # so that rounding breaks no tie
    is_allowed = rows >= max(limits.min_rows * (1 - 1e-9), 1e-300)
    is_allowed[0, -1] = True
    gains[~is_allowed] = -np.inf
    rates = (sign * spans[..., -1] / np.maximum(rows, 1e-300)).round(9)
    barriers = np.where(rates[:, :, None] < rates + (sign == 0), 0, -np.inf)  # [h, i, j]: from h to i, then i to j

    # totals[i, j] is the best gain up to j, with so many bins, of which the last starts at i.
    totals = np.where(np.arange(len(rows))[:, None] == 0, gains, -np.inf)
    best, earlier_starts = Partition(totals[0, -1], []), []
    for _ in range(1, limits.max_bins):
        options = totals[:, :, None] + barriers
        earlier_starts.append(options.argmax(axis=0))
        totals = options.max(axis=0) + gains
        if (gain := totals[:, -1].max()) <= best.gain + 1e-6:
            if gain < best.gain - 2 * cost:
                break
            continue
        bounds = [len(counts), int(totals[:, -1].argmax())]
        for starts in earlier_starts[:0:-1]:
            bounds.append(int(starts[bounds[-1], bounds[-2]]))
        best = Partition(gain, bounds[:0:-1])
    return best


def partition_numbers(counts: Array, limits: BinLimits, sign: int) -> Partition:
    """Partition a number's fine bins. Without a sign, rates still go one way unless the rows clearly say otherwise."""
    if sign:
        return best_partition(counts, limits, sign, MONOTONE_COST)
    free = best_partition(counts, limits, 0, FREE_COST)
    options = [free._replace(gain=free.gain + FREE_COST - MONOTONE_COST)]
    if counts.shape[1] == 2:
        options += [best_partition(counts, limits, each, MONOTONE_COST) for each in (1, -1)]
    return max(options, key=lambda option: round(option.gain, 5))


_FINE_BINS = 32
_FEW_LEVELS = 16
_MAX_LEVELS = 4000  # the rarer ones stay together
_LEVEL_SHRINKAGE = 10.0
_MIN_LEVEL_ROWS = 5  # a level with fewer has no rate of its own to be sorted by
_CLEAR_GAIN = 8.0
_EDGE_DIGITS = 12


class ScorecardRequest(NamedTuple):
    """The user's options for a scorecard. An entry of `bins` is the most bins, or their edges, or groups of values."""

    kinds: Mapping[Name, str]
    monotone: Mapping[Name, int]
    bins: Mapping[Name, Any]
    special_codes: Mapping[Name, Array]
    max_bins: int
    min_bin_share: float
    max_columns: int | None


class BinnedColumn(NamedTuple):
    """A column's bins, and where the sample's rows fall in them."""

    column: Intervals | ValueGroups
    bins: Array  # the bin of each of the sample's rows
    held_out: Array | None  # each row's bin as the other folds would choose it, where `bins` would overfit
    is_given: bool  # whether the user gave the bins
    doubt: str | None  # a warning about what the user has asked for


def bin_column(name: Name, request: ScorecardRequest, sample: Labelled) -> BinnedColumn:
    """Choose a column's bins, unless they are given, and put the sample's rows in them."""
    given = request.bins.get(name, request.max_bins)
    limits = BinLimits(given, request.min_bin_share * sample.weights.sum()) if isinstance(given, int) else None
    column: Intervals | ValueGroups
    held_out, doubt = None, None
    if request.kinds[name] == "categorical":
        coder = Codes.from_tables([Categories(name, True)], [sample.table])
        codes, levels = coder.encode(sample.table)[0], coder.levels[0]
        assert isinstance(levels, list)
        if limits is None:
            column, doubt = _match_groups(name, given, levels[:-1], is_text=sample.table.types.get(name) == "string")
        else:
            column, held_out = _choose_groups(name, levels[:-1], codes, sample, limits)
    else:
        special, sign = request.special_codes.get(name, np.zeros(0)), request.monotone.get(name, 0)
        histogram = Histogram.of(sample, name)
        is_ordinary = ~np.isin(histogram.values, special)
        histogram = Histogram(histogram.values[is_ordinary], histogram.counts[is_ordinary])
        edges = given if limits is None else _choose_edges(histogram, limits, sign)
        doubt = _sign_warning(name, histogram, sign, sample.classes)
        column = Intervals(name, edges, special, sign)
        coder = Codes.from_tables([column.feature], [sample.table])
        codes = coder.encode(sample.table)[0]
    return BinnedColumn(column, column.bins_of_codes(coder.levels[0])[codes], held_out, limits is None, doubt)


def _sign_warning(name: Name, histogram: Histogram, sign: int, classes: Array) -> str | None:
    """Return a warning if the rows clearly contradict a monotone sign, or else None.

    With labels such as bad and good, a sign is easily meant for the other class.
    """
    if not sign or len(classes) != 2 or len(histogram.values) < 2:
        return None
    counts = np.add.reduceat(histogram.counts, [0, *histogram.quantile_cuts(_FINE_BINS) + 1])
    min_rows = 0.05 * counts.sum()
    flat = best_partition(counts, BinLimits(1, min_rows), sign, MONOTONE_COST).gain
    given, opposite = (best_partition(counts, BinLimits(2, min_rows), way, MONOTONE_COST).gain for way in (sign, -sign))
    if opposite - flat < _CLEAR_GAIN + 4 * (given - flat):
        return None
    return (
        f"The sign {sign} says that a larger {name} never {'lowers' if sign > 0 else 'raises'} the probability of "
        f"{classes.tolist()[1]!r}, but the rows clearly go the other way, so the column will say little."
    )


def _match_groups(
    name: Name, given: list[list[Any]], levels: list[Any], *, is_text: bool
) -> tuple[ValueGroups, str | None]:
    """Match the user's groups to levels as prediction would, and return them with any warning.

    A value that no row has gets a warning and no error: it may be a slip, or may yet come.
    """
    known, aliases = set(levels), codes_by_alias(levels) if is_text else {}

    def match_level(value: Any) -> Any:
        level = to_text(value) if is_text else to_exact_number(value)
        code = is_text and level not in known and aliases.get(alias_key(str(level)))
        return levels[code - 1] if code else level

    groups = [list(map(match_level, group)) for group in given]
    unknown = [level for group in groups for level in group if level not in known]
    doubt = f"The bins of column {name!r} name {unknown[:5]}, which no row has." if unknown else None
    return ValueGroups(name, groups, len(groups)), doubt


def _choose_edges(histogram: Histogram, limits: BinLimits, sign: int) -> Array:
    """Choose the edges of a number's bins, with few digits where that moves no row."""
    values, counts = histogram.values, histogram.counts
    if len(values) < 2:
        return np.zeros(0)
    cuts = histogram.quantile_cuts(_FINE_BINS)
    cuts = cuts[np.array(partition_numbers(np.add.reduceat(counts, [0, *cuts + 1]), limits, sign).starts, int) - 1]
    exact = histogram.edges(cuts)
    short = np.array([float(f"{edge:.{_EDGE_DIGITS}g}") for edge in exact.tolist()])  # for people to read
    return np.where((values[cuts] < short) & (short < values[cuts + 1]), short, exact)


def _choose_groups(
    name: Name, levels: list[Any], codes: Array, sample: Labelled, limits: BinLimits
) -> tuple[ValueGroups, Array | None]:
    """Group a column's levels by sorting them by class rate and binning them as numbers. The rare ones go as one.

    Many levels fit their own rows well by chance. For such a column, also return each row's bin as the other folds
    would sort it.
    """
    rows = np.bincount(codes, sample.weights, len(levels) + 2)[1:-1].round(7)
    common = np.argsort(-rows, kind="stable")[:_MAX_LEVELS]
    common = common[(rows[common] >= min(_MIN_LEVEL_ROWS, limits.min_rows)) | (len(levels) <= 2)]
    if not len(common):
        return ValueGroups(name, [], 0), None
    places = np.full(len(levels) + 2, len(common))  # of each code. After the rare levels come missing cells
    places[common + 1], places[-1] = np.arange(len(common)), len(common) + 1
    places = places[codes]
    counts = count_by_class(places, len(common) + 2, sample)[: len(common) + (len(common) < len(levels))]
    prior = counts.sum(axis=0) / counts.sum()

    def leanings(counts: Array) -> Array:
        """Return how far each level's smoothed class shares lie from the prior."""
        return (counts + _LEVEL_SHRINKAGE * prior) / (counts.sum(axis=-1, keepdims=True) + _LEVEL_SHRINKAGE) - prior

    spread = np.einsum("l,la,lb->ab", counts.sum(axis=1), leanings(counts), leanings(counts))
    direction = np.linalg.eigh(spread)[1][:, -1]  # in which the levels differ most
    direction *= np.sign(direction[-1] or 1)
    keys = (leanings(counts) @ direction).round(9)
    order = np.argsort(keys, kind="stable")
    fine = np.append(0, Histogram(keys[order], counts[order]).quantile_cuts(_FINE_BINS) + 1)
    starts = fine[best_partition(np.add.reduceat(counts[order], fine), limits, 0, MONOTONE_COST).starts]
    parts = np.split(order, starts)
    groups = [sorted(levels[index] for index in common[part[part < len(common)]].tolist()) for part in parts]
    rest = next((place for place, part in enumerate(parts) if len(common) in part), len(parts))
    column = ValueGroups(name, groups, rest)
    if len(counts) <= _FEW_LEVELS:
        return column, None
    folds, size = deal_folds(sample.labels), len(common) + 2
    by_fold = count_by_class(folds * size + places, N_FOLDS * size, sample).reshape(N_FOLDS, size, -1)
    held_out_keys = (leanings(by_fold.sum(axis=0) - by_fold) @ direction).round(9)
    held_out = np.searchsorted(keys[order][starts], held_out_keys, "right")
    held_out[:, -1] = column.n_bins - 2
    return column, held_out[folds, places]


def count_by_class(codes: Array, size: int, sample: Labelled) -> Array:
    """Count the sample's rows in a table of `size` codes by classes."""
    n_classes = len(sample.classes)
    return np.bincount(codes * np.int64(n_classes) + sample.labels, sample.weights, size * n_classes).reshape(size, -1)
