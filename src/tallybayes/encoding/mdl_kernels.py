"""Supervised discretisation by minimum description length (Fayyad and Irani, 1993).

1. In a segment of n rows, find the cut that leaves the least class entropy; the leftmost wins a tie.
2. Accept it if n · gain > log2(n - 1) + log2(3^k - 2) - k H + k_left H_left + k_right H_right, where H is a
   segment's class entropy in bits, and k the number of classes in it.
3. Repeat on both sides.
"""

import math

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.jit import helper, kernel, unsigned

_NEGLIGIBLE = 1e-9


@helper
def _xlog2x(count: float) -> float:
    """Return count * log2(count). A segment's weight times its entropy is this of its total, less its classes'."""
    return count * math.log2(count) if count > _NEGLIGIBLE else 0.0


@kernel
def mark_mdl_cuts(counts: Array, is_cut: Array) -> None:
    """Set is_cut[v] to cut after the v-th distinct value. `counts` is (n_values, n_classes), by rising value."""
    n_values, n_classes = counts.shape
    segment, left, best_left = np.empty(n_classes), np.empty(n_classes), np.empty(n_classes)
    class_terms = np.empty(n_classes)
    first = 0  # in place of recursion, the leftmost open segment is cut until it is final
    while first < n_values:
        last = first
        while last < n_values - 1 and not is_cut[last]:
            last += 1
        for c in range(n_classes):
            segment[c], left[c] = 0.0, 0.0
        for v in range(first, last + 1):
            for c in range(n_classes):
                segment[c] += counts[unsigned(v), c]
        total, bits, n_present = _entropy(segment)
        for c in range(n_classes):
            class_terms[c] = _xlog2x(segment[c])
        best, best_bits = -1, bits
        left_total = 0.0
        for cut in range(first, last):
            v = unsigned(cut)
            n_around = 0  # classes on the two values beside the cut
            n_moved, moved_class = 0, 0  # classes on the value that moves left; and which, if only one
            for c in range(n_classes):
                left[c] += counts[v, c]
                left_total += counts[v, c]
                n_around += counts[v, c] + counts[v + unsigned(1), c] > 0
                n_moved += counts[v, c] > 0
                moved_class += c * (counts[v, c] > 0)
            for c in range(moved_class if n_moved == 1 else 0, moved_class + 1 if n_moved == 1 else n_classes):
                class_terms[c] = _xlog2x(left[c]) + _xlog2x(segment[c] - left[c])
            split_bits = _xlog2x(left_total) + _xlog2x(total - left_total)
            for c in range(n_classes):
                split_bits -= class_terms[c]
            if (split_bits < best_bits - 1e-12 * total) & (n_around > 1):  # never inside a run of one class
                best, best_bits = cut, split_bits
                for c in range(n_classes):
                    best_left[c] = left[c]
        # The right-hand side of step 2.
        cost = math.log2(max(total - 1, 1.0)) + n_present * (math.log2(3.0) - bits / total)
        cost += math.log2(1 - 2 * 3.0**-n_present)
        for _ in range(2 * (best >= 0)):
            side_total, side_bits, side_present = _entropy(best_left)
            cost += side_present * side_bits / side_total
            for c in range(n_classes):
                best_left[c] = segment[c] - best_left[c]  # the right side, for the second pass
        if best >= 0 and bits - best_bits > cost:
            is_cut[best] = True
        else:
            first = last + 1


@helper
def _entropy(counts: Array) -> tuple[float, float, int]:
    """Return the total of `counts` (n_classes,), that times their entropy in bits, and how many are not 0."""
    total, class_terms, n_present = 0.0, 0.0, 0
    for count in counts:
        total += count
        class_terms += _xlog2x(count)
        n_present += count > _NEGLIGIBLE
    return total, _xlog2x(total) - class_terms, n_present
