"""Fayyad and Irani's supervised cuts."""

import math

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.jit import helper, kernel, unsigned

_NONE = 1e-9


@helper
def _mass(count: float) -> float:
    """Entropy times weight is the total's mass less the masses of its parts."""
    return count * math.log2(count) if count > _NONE else 0.0


@kernel
def mdl_cuts(counts: Array, is_cut: Array) -> None:
    """Set is_cut[v] to cut after the v-th distinct value; `counts` is sorted values by classes."""
    values, classes = counts.shape
    whole, left, masses, best_left = np.empty(classes), np.empty(classes), np.empty(classes), np.empty(classes)
    first = 0
    while first < values:
        last = first
        while last < values - 1 and not is_cut[last]:
            last += 1
        for c in range(classes):
            whole[c], left[c] = 0.0, 0.0
        for v in range(first, last + 1):
            for c in range(classes):
                whole[c] += counts[unsigned(v), c]
        total, bits, present = _spread(whole)
        for c in range(classes):
            masses[c] = _mass(whole[c])
        best, best_bits, moved = -1, bits, 0.0
        for cut in range(first, last):
            v, shared, n_own, own = unsigned(cut), 0, 0, 0
            for c in range(classes):
                left[c] += counts[v, c]
                moved += counts[v, c]
                shared += counts[v, c] + counts[v + unsigned(1), c] > 0
                n_own += counts[v, c] > 0
                own += c * (counts[v, c] > 0)
            for c in range(own if n_own == 1 else 0, own + 1 if n_own == 1 else classes):  # only these have changed
                masses[c] = _mass(left[c]) + _mass(whole[c] - left[c])
            split_bits = _mass(moved) + _mass(total - moved)
            for c in range(classes):
                split_bits -= masses[c]
            if (split_bits < best_bits - 1e-12 * total) & (shared > 1):  # never inside a run of one class
                best, best_bits = cut, split_bits
                for c in range(classes):
                    best_left[c] = left[c]
        cost = math.log2(max(total - 1, 1.0)) + present * (math.log2(3.0) - bits / total)
        cost += math.log2(1 - 2 * 3.0**-present)
        for _ in range(2 * (best >= 0)):
            side_total, side_bits, side_present = _spread(best_left)
            cost += side_present * side_bits / side_total
            for c in range(classes):
                best_left[c] = whole[c] - best_left[c]  # now the other side
        if best >= 0 and bits - best_bits > cost:
            is_cut[best] = True
        else:
            first = last + 1


@helper
def _spread(counts: Array) -> tuple[float, float, int]:
    """The total weight, that weight times its entropy in bits, and the number of classes present."""
    total, masses, present = 0.0, 0.0, 0
    for count in counts:
        total, masses, present = total + count, masses + _mass(count), present + (count > _NONE)
    return total, _mass(total) - masses, present
