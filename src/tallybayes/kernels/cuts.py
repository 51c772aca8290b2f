"""Fayyad and Irani's supervised cuts."""

import math

import numpy as np

from tallybayes.kernels.jit import Array, kernel


@kernel
def _spread(counts: Array) -> tuple[float, float, int]:
    """The total weight, that weight times its entropy in bits, and the number of classes present."""
    total, bits, present = 0.0, 0.0, 0
    for count in counts:
        if count > 1e-9:
            total += count
            bits -= count * math.log2(count)
            present += 1
    return total, bits + total * math.log2(total) if present else 0.0, present


@kernel
def mdl_cuts(counts: Array, is_cut: Array) -> None:
    """Set is_cut[v] to cut after the v-th distinct value; `counts` is sorted values by classes."""
    values, classes = counts.shape
    whole, left, right = np.empty(classes), np.empty(classes), np.empty(classes)
    first = 0
    while first < values:
        last = first
        while last < values - 1 and not is_cut[last]:
            last += 1
        for c in range(classes):
            whole[c], left[c] = 0.0, 0.0
        for v in range(first, last + 1):
            for c in range(classes):
                whole[c] += counts[v, c]
        total, bits, present = _spread(whole)
        best, best_bits, best_cost = -1, bits, 0.0
        for v in range(first, last):
            shared = 0
            for c in range(classes):
                left[c] += counts[v, c]
                right[c] = whole[c] - left[c]
                shared += counts[v, c] + counts[v + 1, c] > 0
            if shared == 1:  # the best cut never falls inside a run of one class
                continue
            left_total, left_bits, left_present = _spread(left)
            right_total, right_bits, right_present = _spread(right)
            if left_bits + right_bits < best_bits - 1e-12 * total:
                best, best_bits = v, left_bits + right_bits
                best_cost = left_present * left_bits / left_total + right_present * right_bits / right_total
        table_bits = present * math.log2(3.0) + math.log2(1 - 2 * 3.0**-present)
        cost = math.log2(max(total - 1, 1.0)) + table_bits - present * bits / total + best_cost
        if best >= 0 and bits - best_bits > cost:
            is_cut[best] = True
        else:
            first = last + 1
