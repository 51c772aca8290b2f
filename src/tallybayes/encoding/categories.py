"""Choose the discrete features of categories and dates from a sample."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Calendar, Categories, Pooled
from tallybayes.encoding.levels import find_levels
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name, compact


def categorical_levels(sample: Labelled, kinds: Mapping[Name, str]) -> dict[Name, list[Any]]:
    names = [name for name in sorted(kinds) if kinds[name] == "categorical"]
    return dict(zip(names, find_levels([sample.table], compact(names)), strict=True))


def varying_cycles(sample: Labelled, name: Name) -> list[Calendar]:
    days = sample.table.numbers((name,))[:, 0]
    return [cycle for cycle in Calendar.all_of(name) if np.count_nonzero(np.bincount(cycle.codes(days))[1:]) > 1]


def pooled(sample: Labelled, name: Name, levels: list[object], n_levels: int) -> Pooled:
    codes = Codes([Categories(name)], [levels]).encode(sample.table)[0]
    counts = np.bincount(codes, np.maximum(sample.weights, 1))[1:]
    common = np.sort(np.argsort(-counts, kind="stable")[: n_levels - 1])
    return Pooled(name, [[levels[index]] for index in common if counts[index] >= 5])
