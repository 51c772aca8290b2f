"""Terms that are made of other terms. A model's scorer is a `Sum`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.interface import check_inherits
from tallybayes.kernels.lanes import pad_classes
from tallybayes.kernels.softmax import add_exponentials, start_scores
from tallybayes.scoring.terms import Rows, Term

# Gives the members of a mixture or a vote that are to be visited, each with its part of the whole's share.
type Divide[Share] = Callable[[Mixture | Vote, Share], Iterable[tuple[Term, Share]]]


class Nested(Term):
    """A term that is made of other terms."""

    def __init__(self, terms: Sequence[Term], n_classes: int) -> None:
        for term in terms:
            check_inherits(term, Term)
        if any(term.n_classes != n_classes for term in terms):
            raise ValueError("The terms do not fit the classes.")
        self.terms = terms
        self.n_classes = n_classes
        self.cost = n_classes + sum(term.cost for term in terms)

    def levels(self) -> dict[str | int, list[Any]]:
        return {column: levels for term in self.terms for column, levels in term.levels().items()}

    def leaves(self, divide: Divide[float] = lambda term, share: zip(term.terms, repeat(share))) -> list[Term]:
        """List the terms at any depth that read the input. `divide` may leave out members, as in `walk`."""
        return [term for term, _ in walk(self, 1.0, divide) if type(term) not in (Sum, Mixture, Vote)]


class Sum(Nested):
    """An intercept for each class, plus `scale` times the terms. The scale is positive."""

    def __init__(self, intercept: Array, terms: Sequence[Term], scale: float = 1.0) -> None:
        (n_classes,) = intercept.shape
        super().__init__(terms, n_classes)
        self.intercept, self.scale = intercept, scale
        self._start = pad_classes(intercept / scale)

    def scores(self, rows: Rows) -> Array:
        """Return the log scores, rows by padded classes."""
        scores = start_scores(self._start, rows.n_rows)
        for term in self.terms:
            term.add_to(scores, rows)
        return scores if self.scale == 1 else np.multiply(scores, self.scale, out=scores)

    def add_to(self, scores: Array, rows: Rows) -> None:
        """Add this term's value for each row and class to `scores`, in place."""
        scores += self.scores(rows)


class Mixture(Nested):
    """The log of the sum of the members' exponentials.

    A member scores -inf where it does not apply. A row to which none applies gets the scores of the `fallback`.
    """

    def __init__(self, members: Sequence[Sum], fallback: Sum) -> None:
        super().__init__([*members, fallback], fallback.n_classes)
        self.members, self.fallback = members, fallback

    def add_to(self, scores: Array, rows: Rows) -> None:
        """Add this term's value for each row and class to `scores`, in place."""
        peaks, totals = np.full_like(scores, -np.inf), np.ones_like(scores)
        for member in self.members:
            add_exponentials(member.scores(rows), peaks, totals)
        mixed = peaks + np.log(totals)
        if np.isinf(peaks).any():
            needs_fallback = np.isinf(peaks[:, : self.n_classes]).all(axis=1)
            mixed[needs_fallback] = self.fallback.scores(rows)[needs_fallback]
        scores += mixed

    def shares(self, rows: Rows) -> Array:
        """Return each member's share of each row's posterior, and last the fallback's: (n_members + 1, n_rows)."""
        by_member = (member.scores(rows)[:, : self.n_classes] for member in self.members)
        totals = np.array([np.logaddexp.reduce(scores, axis=1) for scores in by_member])
        totals = np.vstack([totals, np.where(np.isinf(totals).all(axis=0), 0, -np.inf)])
        return np.exp(totals - np.logaddexp.reduce(totals))


class Vote(Nested):
    """A weighted vote: each member adds its weight to the class that it scores highest. A tie goes to the first."""

    def __init__(self, members: Sequence[Sum], weights: Array) -> None:
        super().__init__(members, members[0].n_classes)
        self.members, self.weights = members, weights

    def add_to(self, scores: Array, rows: Rows) -> None:
        """Add this term's value for each row and class to `scores`, in place."""
        every_row = np.arange(rows.n_rows)
        for member, weight in zip(self.members, self.weights, strict=True):
            scores[every_row, member.scores(rows)[:, : self.n_classes].argmax(axis=1)] += weight

    def shares(self, rows: Rows) -> Array:
        """Return each member's share of the vote, repeated for each row: (n_members, n_rows)."""
        return np.repeat(self.weights[:, None] / self.weights.sum(), rows.n_rows, axis=1)


def walk[Share: (float, Array)](term: Term, share: Share, divide: Divide[Share]) -> Iterator[tuple[Term, Share]]:
    """Yield a term and then those within it, each with its share: one number, or one for each row.

    A sum scales the share that it passes on. Subclasses are not entered, since they may compute something else.
    """
    yield term, share
    if type(term) is Sum:
        for part in term.terms:
            yield from walk(part, share * term.scale, divide)
    elif type(term) is Mixture or type(term) is Vote:
        for member, own in divide(term, share):
            yield from walk(member, own, divide)
