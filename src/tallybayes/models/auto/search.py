"""Grow chains of features a round at a time, by what they promise on the errors that are left."""

from collections.abc import Sequence

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.features import Categories, name_of
from tallybayes.kernels.layout import as_scopes
from tallybayes.models.auto.candidates import ROOT, Candidates, Link
from tallybayes.models.auto.views import View
from tallybayes.models.auto.weights import Penalty, Weights
from tallybayes.tables.labelled import Labelled

SINGLE, INTERACTION, NAIVE = Penalty(0.25, 6.0), Penalty(0.15, 45.0), Penalty(0.0, 10.0, 0.8)
_ROUNDS = 8
_TERMS_A_ROUND = 50
_TRIES_AT_FIRST, _TRIES_A_ROUND = 1500, 550
_TRIES_A_PARENT, _TERMS_A_PARENT = 20, 3
_TRIES_A_FIRST_PARENT = 64  # enough to meet a pair whose columns say nothing alone
_LEAST_PROMISE, _BEYOND_LUCK = 1.0, 4.0
_SCREENING_DRAWS = 6000


class Search:
    """`n_others` makes room for terms that are not tables."""

    def __init__(self, views: Sequence[View], sample: Labelled, n_others: int = 0) -> None:
        self.views = views
        self.chains = chains = Candidates(
            [view.feature for view in views], sample, _ROUNDS * _TERMS_A_ROUND, n_others + 1
        )
        self.pool, self.weights = chains.pool, Weights(chains.pool, chains.weights, chains.prior)
        self.columns = np.unique([str(name_of(view.feature)) for view in views], return_inverse=True)[1]
        self.is_linkable = np.array([view.is_linkable for view in views], bool) & (chains.sizes > 2)
        # One row of a rare class moves a cell's odds a long way, so uneven classes are shrunk more.
        self.shrinkage = float(12 * (0.5 / max(1 - (chains.prior**2).sum(), 1e-3)) ** 0.3)
        n_terms = len(self.pool.cells)
        self._tries, self._orders, self._last_columns = np.zeros((3, n_terms), np.int64)
        self._scopes: set[frozenset[int]] = set()
        self._rng = np.random.default_rng(0)

    def add_scores(self, scores: Array, penalty: Penalty) -> int:
        term = self.pool.add_scores(scores)
        self.weights.penalties[term] = penalty
        return term

    def run(self, others: list[int], max_order: int) -> Array:
        """Every term's final weight. `others` are the terms from `add_scores`."""
        weights = self.weights
        singles = {term: self.chains.links[term].feature for term in self._extend(self._singles(), SINGLE).tolist()}
        # Many weak columns can say much together though none earns a weight alone, so they also share one.
        mains = np.array(list({view: term for term, view in singles.items() if self.views[view].is_main}.values()), int)
        naive = self.add_scores(self.pool.sum_of(mains, np.ones(len(mains))), NAIVE)
        standing = np.array(
            [*others, naive, *(term for term, view in singles.items() if self.views[view].stands_alone)]
        )
        weights.refit(np.array([*others, naive]), 4)
        for _ in range(2):
            weights.refit(standing)
        starts = {view: term for term, view in reversed(singles.items()) if self.is_linkable[view]}
        self._grow(np.array(list(starts.values()), int), standing, max_order)
        result = weights.values.copy()
        is_useless = np.isin(mains, standing) & (result[mains] == 0) & weights.is_harmful(mains, result[naive])
        result[mains[~is_useless]] += result[naive]
        return result

    def _singles(self) -> list[Link]:
        links = []
        for index, view in enumerate(self.views):
            links += [Link(ROOT, index, self.shrinkage / 2, radius) for radius in view.radii]
            if isinstance(view.feature, Categories) and self.chains.sizes[index] > 12:
                links.append(Link(ROOT, index, 5 * self.shrinkage))
        return links

    def _grow(self, starts: Array, standing: Array, max_order: int) -> None:
        is_live = np.zeros(len(self._orders), bool)
        for number in range(_ROUNDS if max_order > 1 else 0):
            parents = np.concatenate(
                [starts, np.flatnonzero(is_live & (self._orders > 1) & (self._orders < max_order))]
            )
            links, promises = self._promising(self._by_merit(parents), is_first=not number)
            if not links:
                self.weights.refit(np.flatnonzero(self.weights.values))
                break
            # The best of hundreds of useless chains promise two or three standard errors, and must pay that back.
            new = self._extend(links, INTERACTION, 1 / (1 + (promises / _BEYOND_LUCK) ** 4))
            is_refitted = self.weights.values > 0
            is_refitted[new] = True
            is_refitted[standing] |= number % 3 == 2
            # While more terms are to come, one step is enough to show which errors are left.
            self.weights.refit(np.flatnonzero(is_refitted), 1 if number < _ROUNDS - 2 else 2)
            is_live = self.weights.values > 0
            is_live[new] = True

    def _extend(self, links: Sequence[Link], penalty: Penalty, luck: Array | float = 0.0) -> Array:
        terms = self.chains.extend(links)
        parents, columns = [link.parent for link in links], self.columns[[link.feature for link in links]]
        self._orders[terms], self._last_columns[terms] = self._orders[parents] + 1, columns
        # The more columns there are to choose from, the luckier the best of them are.
        luck = luck + np.log(max((self.columns.max(initial=0) + 1) / 64, 1))
        self.weights.penalties[terms] = np.stack(np.broadcast_arrays(*penalty._replace(luck=luck)), axis=-1)
        return terms

    def _by_merit(self, parents: Array) -> Array:
        """Those that carry most evidence and have been tried least come first. A single stands for its column."""
        effects = self.weights.values * self.weights.sizes * (self._orders > 0)
        by_column = np.bincount(self._last_columns, effects) / 3
        parents = parents[2 * self.chains.n_cells[parents] < self.pool.n_rows]
        evidence = np.where(self._orders[parents] > 1, effects[parents], by_column[self._last_columns[parents]])
        merits = (0.02 + evidence) / (1 + self._tries[parents])
        return parents[np.argsort(-self._rng.uniform(0.5, 1, len(parents)) * merits)]

    def promises(self, parents: Array, features: Array) -> Array:
        n_draws = min(_SCREENING_DRAWS, 1000 + int(4 * self.weights.rivals.sum()))
        return self.chains.promises(parents, features, self.shrinkage, self.pool.draw(self.weights.rivals, n_draws))

    def _tasks(self, parents: Array, budget: int, each: int) -> tuple[Array, Array]:
        """The first parents, and for each a random row of the features that could extend it, padded with -1."""
        has_room = self.chains.sizes <= self.chains.max_cells // self.chains.spans[parents, None]
        fits = self.is_linkable & has_room
        for views in as_scopes([self.chains.scopes[parent] for parent in parents.tolist()]).T[..., None]:
            fits &= (views < 0) | (self.columns[views] != self.columns)  # no column twice in a chain
        counts = np.minimum(fits.sum(axis=1), each)
        n_tried = int(np.searchsorted(counts.cumsum(), budget)) + 1
        fits = fits[:n_tried]
        features = np.argsort(self._rng.random(fits.shape) + ~fits, axis=1)[:, :each]
        return parents[:n_tried], np.where(np.take_along_axis(fits, features, axis=1), features, -1)

    def _promising(self, parents: Array, *, is_first: bool) -> tuple[list[Link], Array]:
        tries = (_TRIES_AT_FIRST, _TRIES_A_FIRST_PARENT) if is_first else (_TRIES_A_ROUND, _TRIES_A_PARENT)
        parents, features = self._tasks(parents, *tries)
        self._tries[parents] += 1
        promises = self.promises(parents, features)
        np.put_along_axis(promises, promises.argsort(axis=1)[:, :-_TERMS_A_PARENT], -np.inf, axis=1)
        tasks, places = np.nonzero(promises >= _LEAST_PROMISE)
        found = zip(
            promises[tasks, places].tolist(), parents[tasks].tolist(), features[tasks, places].tolist(), strict=True
        )
        columns_of = self.columns.tolist()
        chosen: dict[frozenset[int], tuple[Link, float]] = {}  # one for each set of columns
        for promise, parent, feature in sorted(found, key=lambda each: -each[0]):
            scope = frozenset((*self.chains.scopes[parent], feature))
            columns = frozenset(columns_of[view] for view in scope)
            if len(chosen) < _TERMS_A_ROUND and scope not in self._scopes and columns not in chosen:
                chosen[columns] = Link(parent, feature, self.shrinkage), promise
                self._scopes.add(scope)
        return [link for link, _ in chosen.values()], np.array([promise for _, promise in chosen.values()])
