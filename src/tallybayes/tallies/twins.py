"""Twins: a fraction and its float32 rounding, which are one category, since a column often comes in both precisions."""

from collections import Counter
from functools import lru_cache
from typing import Any

import numpy as np


def float32_twins(levels: list[Any]) -> dict[float, float]:
    """Map the twin of each fraction among the levels to that level. A twin of several levels is left out."""
    fractions = tuple(level for level in levels if type(level) is float)
    return _twins_of(fractions) if fractions else {}


@lru_cache(64)  # each update asks again, and spelling out thousands of numbers is slow
def _twins_of(levels: tuple[float, ...]) -> dict[float, float]:
    fractions = np.array(levels)
    with np.errstate(under="ignore"):
        narrow = fractions.astype(np.float32)
    decimals = narrow.astype(str).astype(np.float64)  # the shortest that round to them, so those most likely meant
    twins = np.where(narrow == fractions, decimals, narrow)
    # A round number such as 0.5 stands for itself, and a large one has too few digits left to stand for another.
    has_twin = (decimals != narrow) & ((decimals == fractions) | (narrow == fractions) | (np.abs(fractions) < 1024))
    pairs = list(zip(twins[has_twin].tolist(), fractions[has_twin].tolist(), strict=True))
    n_sharing = Counter(twin for twin, _ in pairs)
    return {twin: level for twin, level in pairs if n_sharing[twin] == 1}


def drop_twins(levels: list[Any]) -> list[Any]:
    """Return the levels, without those that are only another's rounding to float32."""
    roundings = {twin for twin in float32_twins(levels) if float(np.float32(twin)) == twin}
    return [level for level in levels if level not in roundings] if roundings else levels


def codes_by_value(levels: list[Any]) -> dict[Any, int]:
    """Return the code of each level, from 1 up, and of each twin that is not a level itself."""
    codes = {level: code for code, level in enumerate(levels, 1)}
    return {twin: codes[level] for twin, level in float32_twins(levels).items()} | codes
