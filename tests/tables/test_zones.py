"""A zone's clock changes are found in any year."""

from tallybayes.tables.zones import clock_changes


def test_clock_changes_before_1970():
    changes, offsets = clock_changes("America/New_York", 1969, 1969)
    assert (changes, offsets) == ([-21_488_400, -5_767_200], [-18_000, -14_400, -18_000])
