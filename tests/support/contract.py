"""These helpers choose the cases that a law of the contract suite applies to."""

import pytest
from hypothesis import strategies as st

from tests.support.cases import CASES

seeds = st.integers(0, 10_000)


def cases(condition=lambda case: True):
    return pytest.mark.parametrize("case", [case for case in CASES if condition(case)], ids=str)


def updates(case):
    return hasattr(case.model(), "partial_fit")


def takes_numbers(case):
    return not case.data()[0].select_dtypes("number").empty
