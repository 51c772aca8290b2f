"""The candidate chains of features on the sample: how to extend them, and what an extension promises."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.codes import Codes
from tallybayes.encoding.features import Feature
from tallybayes.models.auto.chain_kernels import leave_out, screen, split_cells
from tallybayes.models.auto.model import Chains, blurred, smoothed_prior
from tallybayes.models.auto.pool import Pool
from tallybayes.tables.labelled import Labelled

ROOT = 0  # the chain of no features
_MAX_ENTRIES = 2**15  # of an interaction's table: cells times classes


class Link(NamedTuple):
    """A chain, as the term of a shorter one and one more feature."""

    parent: int
    feature: int
    shrinkage: float
    radius: float = 0.0


class Candidates:
    """Each chain is a term of `pool`. `links` and `scopes` say which, and the arrays are by term."""

    def __init__(self, features: Sequence[Feature], sample: Labelled, n_interactions: int, n_others: int) -> None:
        """There is room for two chains of each feature alone, and for `n_others` terms that are not chains."""
        self.features, self.labels, self.weights = features, sample.labels, sample.weights / sample.weights.mean()
        n_rows, n_classes = len(self.labels), len(sample.classes)
        coder = Codes.seen_in(features, [sample.table])
        self.codes, self.sizes = coder.encode(sample.table), np.array(coder.sizes, np.int64)
        self.prior = smoothed_prior(np.bincount(self.labels, self.weights, n_classes), Chains.prior_count)
        self.max_cells = min(_MAX_ENTRIES // n_classes, 4 * n_rows)  # a larger table would be nearly empty
        n_terms = 1 + 2 * len(features) + n_interactions + n_others
        room = 1 + 2 * np.minimum(self.sizes, n_rows).sum() + n_others * n_rows
        room += n_interactions * min(n_rows, self.max_cells)
        self.pool = Pool(self.labels, n_classes, n_terms, room, sample.n_jobs)
        self.links: dict[int, Link] = {}
        self.scopes: dict[int, tuple[int, ...]] = {ROOT: ()}
        self.n_cells, self.spans = np.ones((2, n_terms), np.int64)  # the cells that have rows, and all of them
        self._shrinkages, self._shares = np.zeros(n_terms), np.empty((room, n_classes, 2), np.float32)
        self.pool.cells[self.pool.reserve(1)], self._shares[0] = 0, self.prior[:, None]

    def extend(self, links: Sequence[Link]) -> Array:
        """The new terms."""
        pool = self.pool
        parents, features = np.array([link[:2] for link in links], np.int64).reshape(-1, 2).T
        rooms = np.minimum(self.n_cells[parents] * self.sizes[features], pool.n_rows)
        terms = np.array([pool.reserve(room) for room in rooms.tolist()], np.int64)
        self.spans[terms] = self.spans[parents] * self.sizes[features]
        for term, link in zip(terms.tolist(), links, strict=True):
            self.links[term], self.scopes[term] = link, (*self.scopes[link.parent], link.feature)
            self._shrinkages[term] = link.shrinkage

        def work(run: Array) -> None:
            starts = pool.bases[run[0, 0] : run[-1, 0] + 2] - pool.bases[run[0, 0]]
            counts, keys = np.empty((starts[-1], pool.n_classes)), np.empty(starts[-1], np.int64)
            where = self.sizes, self.labels, self.weights, pool.bases, pool.cells, self.n_cells, counts, keys
            split_cells(run, self.codes, *where)
            for (term, _, feature), start in zip(run.tolist(), starts.tolist(), strict=False):
                if radius := self.links[term].radius:
                    own = slice(start, start + self.n_cells[term])
                    counts[own] = blurred(counts[own], keys[own], self.features[feature], radius)
            leave_out(run, self._shrinkages, *where, self._shares, pool.values, pool.own)

        if links:
            pool.shared(work, np.stack([terms, parents, features], axis=1), 6 * len(links) * pool.n_rows)
        return terms

    def promises(self, parents: Array, features: Array, shrinkage: float, drawn: tuple[Array, Array, Array]) -> Array:
        """How many standard errors of gain each parent's row of features promises on these drawn errors."""
        pool, results = self.pool, np.full(features.shape, -np.inf)
        rows = self.codes, self.sizes, self.labels, self.weights.astype(np.float32)
        chains = pool.bases, pool.cells, self.n_cells, self._shares
        errors = drawn[0].astype(np.int32), drawn[1], drawn[2].astype(np.float32)

        def work(run: range) -> None:
            own = slice(run.start, run.stop)
            screen(parents[own], features[own], shrinkage, *rows, *chains, *errors, results[own])

        pool.shared(work, range(len(parents)), (pool.n_rows + 2 * len(drawn[0])) * int((features >= 0).sum()))
        return results
