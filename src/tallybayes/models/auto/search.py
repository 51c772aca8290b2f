"""Grow chains of features a round at a time, by what they promise on the errors that are left."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tallybayes.data.codes import Codes
from tallybayes.data.features import Categories, name_of
from tallybayes.data.labelled import Labelled
from tallybayes.kernels.chains import leave_out, screen, split_cells
from tallybayes.kernels.jit import Array
from tallybayes.models.auto.model import blurred, smoothed_prior
from tallybayes.models.auto.pool import Pool
from tallybayes.models.auto.views import View
from tallybayes.models.auto.weights import Penalty, Weights

SINGLE, INTERACTION, NAIVE = Penalty(0.25, 6.0), Penalty(0.15, 45.0), Penalty(0.0, 10.0, 0.8)
_ROUNDS = 8
_TERMS_A_ROUND = 50
_TRIES_AT_FIRST, _TRIES_A_ROUND = 1500, 550
_TRIES_A_PARENT, _TERMS_A_PARENT = 20, 3
_TRIES_A_FIRST_PARENT = 64  # enough to meet a pair whose columns say nothing alone
_LEAST_PROMISE = 1.0
_SCREENING_DRAWS = 6000
_MAX_ENTRIES = 2**15  # of an interaction's table: cells times classes


@dataclass(eq=False)
class Chain:
    """A candidate term. `cells` and `shares` serve the chains that extend it."""

    scope: tuple[int, ...]
    cells: Array
    shares: Array
    entries: int
    shrinkage: float = 0.0
    radius: float = 0.0
    term: int = -1
    n_tries: int = 0


class Link(NamedTuple):
    parent: Chain
    feature: int
    shrinkage: float
    radius: float = 0.0


class Search:
    """`n_others` makes room for terms that are not tables."""

    def __init__(self, views: Sequence[View], sample: Labelled, n_others: int = 0) -> None:
        self.views, self.labels, self.row_weights = views, sample.labels, sample.weights / sample.weights.mean()
        n_rows, n_classes = len(self.labels), len(sample.classes)
        coder = Codes.seen_in([view.feature for view in views], [sample.table])
        self.codes, self.sizes = coder.encode(sample.table), np.array(coder.sizes, np.int64)
        self.columns = np.unique([str(name_of(view.feature)) for view in views], return_inverse=True)[1]
        self.is_linkable = np.array([view.is_linkable for view in views], bool) & (self.sizes > 2)
        prior = smoothed_prior(np.bincount(self.labels, self.row_weights, n_classes))
        # One row of a rare class moves a cell's odds a long way, so uneven classes are shrunk more.
        self.shrinkage = 12 * (0.5 / max(1 - (prior**2).sum(), 1e-3)) ** 0.3
        shares = np.stack([prior, prior], axis=1)[None].astype(np.float32)
        self.root = Chain((), np.zeros(n_rows, np.int32), shares, n_classes)
        self.singles = self._single_links()
        n_chains = _ROUNDS * _TERMS_A_ROUND
        n_cells = sum(min(self.sizes[link.feature], n_rows) for link in self.singles) + (n_others + 1) * n_rows
        n_cells += n_chains * min(n_rows, _MAX_ENTRIES // n_classes)
        self.pool = Pool(self.labels, n_classes, len(self.singles) + n_chains + n_others + 1, n_cells, sample.n_jobs)
        self.weights = Weights(self.pool, self.row_weights, prior)
        self.chains: list[Chain] = []
        self._scopes: set[frozenset[int]] = set()
        self._rng = np.random.default_rng(0)

    def _single_links(self) -> list[Link]:
        links = []
        for index, view in enumerate(self.views):
            links += [Link(self.root, index, self.shrinkage / 2, radius) for radius in view.radii]
            if isinstance(view.feature, Categories) and self.sizes[index] > 12:
                links.append(Link(self.root, index, 5 * self.shrinkage))
        return links

    def add_scores(self, scores: Array, penalty: Penalty) -> int:
        term = self.pool.add_scores(scores)
        self.weights.penalties[term] = penalty
        return term

    def run(self, others: list[int], max_order: int) -> Array:
        """Every term's final weight. `others` are the terms from `add_scores`."""
        weights, singles = self.weights, self._extend(self.singles)
        # Many weak columns can say much together though none earns a weight alone, so they also share one.
        mains = {chain.scope: chain.term for chain in singles if self.views[chain.scope[0]].is_main}
        main_terms = np.array(list(mains.values()), np.int64)
        naive = self.add_scores(self.pool.sum_of(main_terms, np.ones(len(mains))), NAIVE)
        standing = [*others, naive, *(chain.term for chain in singles if self.views[chain.scope[0]].stands_alone)]
        weights.refit(np.array([*others, naive]), 4)
        for _ in range(2):
            weights.refit(np.array(standing))
        starts = list({chain.scope: chain for chain in reversed(singles) if self.is_linkable[chain.scope[0]]}.values())
        new: list[Chain] = []
        for number in range(_ROUNDS if max_order > 1 else 0):
            grown = [chain for chain in self.chains[len(singles) :] if weights.values[chain.term] or chain in new]
            parents = self._by_merit([chain for chain in starts + grown if len(chain.scope) < max_order])
            if not (new := self._extend(self._promising(parents, is_first=not number))):
                break
            retried = standing if number % 3 == 2 else []
            weights.refit(np.union1d(np.flatnonzero(weights.values), [chain.term for chain in new] + retried))
        result = weights.values.copy()
        is_useless = (
            np.isin(main_terms, standing) & (result[main_terms] == 0) & weights.is_harmful(main_terms, result[naive])
        )
        result[main_terms[~is_useless]] += result[naive]
        return result

    def _extend(self, links: Sequence[Link]) -> list[Chain]:
        pool, first = self.pool, self.pool.n_terms
        rows = self.labels, self.row_weights

        def split(index: int) -> tuple[Array, Array]:
            parent, feature, *_ = links[index]
            codes, size, cells = self.codes[feature], self.sizes[feature], pool.cells[first + index]
            return split_cells(parent.cells, len(parent.shares), codes, size, *rows, pool.n_classes, cells)

        def finish(index: int) -> Chain:
            (parent, feature, shrinkage, radius), (counts, keys), term = links[index], splits[index], first + index
            size, cells = int(self.sizes[feature]), pool.cells[term]
            counts, results = (
                blurred(counts, keys, self.views[feature].feature, radius),
                (pool.values_of(term), pool.own[term]),
            )
            shares = leave_out(counts, keys // size, parent.shares, shrinkage, cells, *rows, *results)
            return Chain((*parent.scope, feature), cells, shares, parent.entries * size, shrinkage, radius, term)

        steps = len(links) * pool.n_rows if pool.n_rows > 5000 else 0
        splits = [
            each for run in pool.shared(lambda run: list(map(split, run)), range(len(links)), steps) for each in run
        ]
        for link, (counts, _) in zip(links, splits, strict=True):
            self.weights.penalties[pool.reserve(len(counts))] = self._penalty(
                INTERACTION if link.parent.scope else SINGLE
            )
        chains = [
            each for run in pool.shared(lambda run: list(map(finish, run)), range(len(links)), steps) for each in run
        ]
        self.chains += chains
        return chains

    def _penalty(self, usual: Penalty) -> Penalty:
        """The more columns there are to choose from, the luckier the best of them are."""
        return usual._replace(luck=max(0.0, np.log((self.columns.max() + 1) / 64)))

    def _by_merit(self, parents: list[Chain]) -> list[Chain]:
        """Those that carry most evidence and have been tried least come first. A single stands for its column."""
        effects = self.weights.values * self.weights.sizes
        last_columns = self.columns[[chain.scope[-1] for chain in self.chains]]
        by_column = np.bincount(last_columns, effects[[chain.term for chain in self.chains]], len(self.columns)) / 3
        parents = [chain for chain in parents if 2 * len(chain.shares) < self.pool.n_rows]
        merits = [
            (0.02 + (effects[chain.term] if len(chain.scope) > 1 else by_column[self.columns[chain.scope[0]]]))
            / (1 + chain.n_tries)
            for chain in parents
        ]
        return [parents[index] for index in np.argsort(-self._rng.uniform(0.5, 1, len(parents)) * merits)]

    def promises(self, tasks: list[tuple[Chain, Array]]) -> list[Array]:
        """For each parent, how many standard errors of gain each of its features promises."""
        n_draws = min(_SCREENING_DRAWS, 1000 + int(4 * self.weights.rivals.sum()))
        drawn, results = (
            self.pool.draw(self.weights.rivals, n_draws),
            [np.empty(len(task[1])) for task in tasks],
        )
        rows = self.labels, self.row_weights

        def work(run: Sequence[int]) -> None:
            for index in run:
                parent, features = tasks[index]
                screen(
                    parent.cells,
                    parent.shares,
                    self.shrinkage,
                    self.codes,
                    self.sizes,
                    features,
                    *rows,
                    *drawn,
                    results[index],
                )

        steps = (self.pool.n_rows + 2 * len(drawn[0])) * sum(map(len, results)) / 2
        self.pool.shared(work, [*range(0, len(tasks), 2), *range(1, len(tasks), 2)], steps)
        return results

    def _promising(self, parents: list[Chain], *, is_first: bool) -> list[Link]:
        budget, each = (_TRIES_AT_FIRST, _TRIES_A_FIRST_PARENT) if is_first else (_TRIES_A_ROUND, _TRIES_A_PARENT)
        tasks = []
        for parent in parents:
            is_taken = np.zeros(len(self.columns), bool)
            is_taken[self.columns[list(parent.scope)]] = True
            fits = self.is_linkable & (self.sizes <= _MAX_ENTRIES // parent.entries) & ~is_taken[self.columns]
            features = fits.nonzero()[0]
            tasks.append((parent, self._rng.permutation(features)[:each]))
            parent.n_tries += 1
            if (budget := budget - len(tasks[-1][1])) <= 0:
                break
        found = [
            (promises[index], Link(parent, int(features[index]), self.shrinkage))
            for (parent, features), promises in zip(tasks, self.promises(tasks), strict=True)
            for index in promises.argsort()[-_TERMS_A_PARENT:]
            if promises[index] >= _LEAST_PROMISE
        ]
        chosen: dict[frozenset[int], Link] = {}  # one for each set of columns
        for _, link in sorted(found, key=lambda each: -each[0]):
            scope = frozenset((*link.parent.scope, link.feature))
            columns = frozenset(self.columns[list(scope)].tolist())
            if len(chosen) < _TERMS_A_ROUND and scope not in self._scopes and columns not in chosen:
                chosen[columns] = link
                self._scopes.add(scope)
        return list(chosen.values())
