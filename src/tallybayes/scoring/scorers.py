"""Scorers turn a chunk of rows into log scores, rows by padded classes."""

from collections.abc import Sequence
from typing import Protocol

from tallybayes.kernels.jit import Array
from tallybayes.kernels.lanes import padded
from tallybayes.kernels.softmax import start_scores
from tallybayes.scoring.terms import Rows, Term


class Scorer(Protocol):
    n_classes: int
    cost: int

    def scores(self, rows: Rows) -> Array: ...

    def all_terms(self) -> Sequence[Term]: ...


class Sum:
    """An intercept for each class, plus terms."""

    def __init__(self, intercept: Array, terms: Sequence[Term]) -> None:
        if intercept.ndim != 1 or any(term.n_classes != len(intercept) for term in terms):
            raise ValueError("The terms do not fit the classes.")
        self.n_classes = len(intercept)
        self.intercept = padded(intercept)
        self.terms = terms
        self.cost = len(intercept) + sum(term.cost for term in terms)

    def scores(self, rows: Rows) -> Array:
        scores = start_scores(self.intercept, rows.n_rows)
        for term in self.terms:
            term.add_to(scores, rows)
        return scores

    def all_terms(self) -> Sequence[Term]:
        return self.terms
