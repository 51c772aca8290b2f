"""A perfect hash of a sparse table's keys, in arithmetic that any SQL engine has.

The method is hash and displace (Belazzougui, Botelho and Dietzfelbinger, 2009).
"""

from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.kernels.jit import kernel

_KEYS_PER_BUCKET = 3
_SPARE_SLOTS = 0.1


class PerfectHash(NamedTuple):
    """A hash function that gives each of a fixed set of keys a slot of its own.

    A key's slot is (key + displacements[key % len(displacements)] * (key % (n_slots - 1) + 1)) % n_slots.
    """

    displacements: Array
    n_slots: int
    slots: Array  # the slot of each key that the hash was made for

    @classmethod
    def of(cls, keys: Array) -> PerfectHash:
        """Find a perfect hash of these distinct keys, and add slots until one exists."""
        n_buckets = _next_prime(len(keys) // _KEYS_PER_BUCKET)
        buckets = keys % n_buckets
        sizes = np.bincount(buckets, minlength=n_buckets)
        order = np.lexsort((buckets, -sizes[buckets]))  # the fullest buckets choose first
        displacements, slots = np.zeros(n_buckets, np.int64), np.empty(len(keys), np.int64)
        n_slots = _next_prime(max(int(len(keys) * (1 + _SPARE_SLOTS)), n_buckets))
        while not displace(keys, buckets, order, np.zeros(n_slots, bool), displacements, slots):
            n_slots = _next_prime(int(n_slots * (1 + _SPARE_SLOTS)))
        return cls(displacements, n_slots, slots)


def _next_prime(number: int) -> int:
    number = max(number + 1, 2)
    while (number % np.arange(2, int(number**0.5) + 1) == 0).any():
        number += 1
    return number


@kernel
def displace(keys: Array, buckets: Array, order: Array, is_taken: Array, displacements: Array, slots: Array) -> bool:
    """Give each bucket, in `order`, the least displacement that puts all its keys in free slots.

    This fills `displacements` and `slots`. Return False if some bucket has no such displacement.
    """
    n_slots, first = is_taken.size, 0
    while first < keys.size:
        bucket, placed, displacement = buckets[order[first]], first, 0
        while placed < keys.size and buckets[order[placed]] == bucket:
            key = keys[order[placed]]
            slot = (key + displacement * (key % (n_slots - 1) + 1)) % n_slots
            if not is_taken[slot]:
                slots[order[placed]], is_taken[slot] = slot, True
                placed += 1
                continue
            for earlier in range(first, placed):
                is_taken[slots[order[earlier]]] = False
            placed, displacement = first, displacement + 1
            if displacement == n_slots:
                return False
        displacements[bucket], first = displacement, placed
    return True
