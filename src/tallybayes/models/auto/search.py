"""AutoNB's forward search for terms.

1. Fit weights for the single terms, their naive sum and any ready-made scores.
2. Rank the chains so far as parents, and try random extensions of the first ones by one feature.
3. Screen each extension by a score test: the log loss's gradient in its weight, over that gradient's standard error.
4. Add the best, refit the weights, and go back to 2. A chain whose weight falls to 0 is no longer extended.
"""

from collections.abc import Sequence

import numpy as np

from tallybayes.arrays import Array
from tallybayes.encoding.features import Categories, name_of
from tallybayes.kernels.layout import as_scopes
from tallybayes.models.auto.candidates import ROOT, CandidateScores, Extension
from tallybayes.models.auto.encodings import CandidateEncoding
from tallybayes.models.auto.hyperparameters import HYPER, Penalty
from tallybayes.models.auto.newton import NewtonSolver
from tallybayes.tables.labelled import Labelled


class Search:
    """Features are numbered as `encodings` are. `n_ready_made` makes room for so many calls of `add_scores`."""

    def __init__(self, encodings: Sequence[CandidateEncoding], sample: Labelled, n_ready_made: int = 0) -> None:
        self.encodings = encodings
        features = [encoding.feature for encoding in encodings]
        candidates = CandidateScores(features, sample, HYPER.n_rounds * HYPER.terms_per_round, n_ready_made + 1)
        self.candidates = candidates
        self.solver = NewtonSolver(candidates.passes, candidates.rows.weights, candidates.prior, candidates.max_terms)
        gini = max(1 - (candidates.prior**2).sum(), 1e-3)  # 0.5 for two even classes
        self._shrinkage = float(HYPER.shrinkage * (0.5 / gini) ** HYPER.imbalance_power)
        self._rng = np.random.default_rng(0)
        self._scopes_added: set[frozenset[int]] = set()

        # By feature
        self._columns = np.unique([str(name_of(feature)) for feature in features], return_inverse=True)[1]
        varies = candidates.rows.sizes > 2  # code 0 is for unknown values
        self._can_interact = np.array([encoding.can_interact for encoding in encodings], bool) & varies

        # By term
        self._times_tried = np.zeros(candidates.max_terms, np.int64)
        self._orders = np.zeros(candidates.max_terms, np.int64)
        self._last_columns = np.zeros(candidates.max_terms, np.int64)

    def add_scores(self, scores: Array, penalty: Penalty) -> int:
        term = self.candidates.add_scores(scores)
        self.solver.penalise(term, penalty)
        return term

    def run(self, ready_made: list[int], max_order: int) -> Array:
        """Every term's final weight. `ready_made` are the terms from `add_scores`."""
        singles = self._add_chains(self._singles(), HYPER.single_penalty).tolist()
        feature_of = {term: self.candidates.extensions[term].feature for term in singles}
        # Many weak columns can say much together though none earns a weight alone, so they also share one.
        last_singles = {feature: term for term, feature in feature_of.items() if self.encodings[feature].is_main}
        mains = np.array(list(last_singles.values()), int)
        naive = self.add_scores(self.candidates.passes.weighted_sum(mains, np.ones(len(mains))), HYPER.naive_penalty)
        alone = [term for term in singles if self.encodings[feature_of[term]].stands_alone]
        base_terms = np.array([*ready_made, naive, *alone])

        self.solver.refit(np.array([*ready_made, naive]), HYPER.first_newton_steps)
        for _ in range(HYPER.n_single_fits):
            self.solver.refit(base_terms)
        if max_order > 1:
            starts = {feature: term for term, feature in reversed(feature_of.items()) if self._can_interact[feature]}
            self._grow(np.array(list(starts.values()), int), base_terms, max_order)

        # The naive sum is no table, so its weight goes to those of its members that do no harm.
        weights = self.solver.weights.copy()
        is_useless = np.isin(mains, base_terms) & (weights[mains] == 0) & self.solver.is_harmful(mains, weights[naive])
        weights[mains[~is_useless]] += weights[naive]
        return weights

    def score_statistics(self, parents: Array, features: Array) -> Array:
        """`CandidateScores.score_statistics`, on a fresh draw of the errors that are left."""
        n_draws = HYPER.min_screening_draws + int(HYPER.screening_draws_per_error * self.solver.expected_errors)
        draw = self.solver.draw_errors(min(n_draws, HYPER.max_screening_draws))
        return self.candidates.score_statistics(parents, features, self._shrinkage, draw)

    def _singles(self) -> list[Extension]:
        singles = []
        for feature, encoding in enumerate(self.encodings):
            for bandwidth in encoding.bandwidths:
                singles.append(Extension(ROOT, feature, HYPER.single_shrinkage * self._shrinkage, bandwidth))
            if isinstance(encoding.feature, Categories) and self.candidates.rows.sizes[feature] > HYPER.many_levels:
                singles.append(Extension(ROOT, feature, HYPER.many_levels_shrinkage * self._shrinkage))
        return singles

    def _grow(self, starts: Array, base_terms: Array, max_order: int) -> None:
        """The rounds of the search. `starts` are the single terms that chains begin with."""
        solver = self.solver
        is_live = np.zeros(len(self._orders), bool)
        for round_number in range(1, HYPER.n_rounds + 1):
            extensible = np.flatnonzero(is_live & (self._orders > 1) & (self._orders < max_order))
            parents = self._by_priority(np.concatenate([starts, extensible]))
            extensions, statistics = self._best_extensions(parents, is_first_round=round_number == 1)
            if not extensions:
                solver.refit(np.flatnonzero(solver.weights))
                break
            selection_penalties = 1 / (1 + (statistics / HYPER.chance_statistic) ** HYPER.chance_power)
            new = self._add_chains(extensions, HYPER.interaction_penalty, selection_penalties)
            is_refitted = solver.weights > 0
            is_refitted[new] = True
            is_refitted[base_terms] |= round_number % HYPER.revival_period == 0
            is_exact = round_number > HYPER.n_rounds - HYPER.n_exact_rounds
            solver.refit(np.flatnonzero(is_refitted), HYPER.newton_steps if is_exact else HYPER.rough_newton_steps)
            is_live = solver.weights > 0
            is_live[new] = True

    def _add_chains(
        self, extensions: Sequence[Extension], penalty: Penalty, selection_penalties: Array | float = 0.0
    ) -> Array:
        terms = self.candidates.add_chains(extensions)
        self._orders[terms] = self._orders[[extension.parent for extension in extensions]] + 1
        self._last_columns[terms] = self._columns[[extension.feature for extension in extensions]]
        # The more columns there are to choose from, the better the best of them look by chance.
        n_columns = self._columns.max(initial=0) + 1
        self.solver.penalise(terms, penalty, selection_penalties + np.log(max(n_columns / HYPER.free_columns, 1)))
        return terms

    def _by_priority(self, parents: Array) -> Array:
        """Those that carry most evidence and have been tried least come first. A single stands for its column."""
        effects = self.solver.weights * self.solver.spreads * (self._orders > 0)
        by_column = np.bincount(self._last_columns, effects) / HYPER.single_priority_divisor
        parents = parents[HYPER.min_rows_per_parent_cell * self.candidates.n_cells[parents] < self.candidates.n_rows]
        evidence = np.where(self._orders[parents] > 1, effects[parents], by_column[self._last_columns[parents]])
        priorities = (HYPER.base_priority + evidence) / (1 + self._times_tried[parents])
        jitter = self._rng.uniform(HYPER.min_priority_jitter, 1, len(parents))
        return parents[np.argsort(-jitter * priorities)]

    def _random_extensions(self, parents: Array, n_tries: int, tries_per_parent: int) -> tuple[Array, Array]:
        """The first parents, and for each a random row of the features that could extend it, padded with -1."""
        candidates = self.candidates
        has_room = candidates.rows.sizes <= candidates.max_table_size // candidates.table_sizes[parents, None]
        fits = self._can_interact & has_room
        for taken in as_scopes([candidates.scopes[parent] for parent in parents.tolist()]).T[..., None]:
            fits &= (taken < 0) | (self._columns[taken] != self._columns)  # no column twice in a chain
        tries = np.minimum(fits.sum(axis=1), tries_per_parent)
        n_parents = int(np.searchsorted(tries.cumsum(), n_tries)) + 1
        fits = fits[:n_parents]
        features = np.argsort(self._rng.random(fits.shape) + ~fits, axis=1)[:, :tries_per_parent]
        return parents[:n_parents], np.where(np.take_along_axis(fits, features, axis=1), features, -1)

    def _best_extensions(self, parents: Array, *, is_first_round: bool) -> tuple[list[Extension], Array]:
        """New chains, at most one for each set of columns, and their score statistics."""
        n_tries = HYPER.first_tries_per_round if is_first_round else HYPER.tries_per_round
        tries_per_parent = HYPER.first_tries_per_parent if is_first_round else HYPER.tries_per_parent
        parents, features = self._random_extensions(parents, n_tries, tries_per_parent)
        self._times_tried[parents] += 1
        statistics = self.score_statistics(parents, features)
        np.put_along_axis(statistics, statistics.argsort(axis=1)[:, : -HYPER.terms_per_parent], -np.inf, axis=1)
        passed = np.nonzero(statistics >= HYPER.min_statistic)
        found = zip(statistics[passed].tolist(), parents[passed[0]].tolist(), features[passed].tolist(), strict=True)

        column_of = self._columns.tolist()
        chosen: dict[frozenset[int], tuple[Extension, float]] = {}
        for statistic, parent, feature in sorted(found, key=lambda triple: -triple[0]):
            scope = frozenset((*self.candidates.scopes[parent], feature))
            columns = frozenset(column_of[member] for member in scope)
            if len(chosen) < HYPER.terms_per_round and scope not in self._scopes_added and columns not in chosen:
                chosen[columns] = Extension(parent, feature, self._shrinkage), statistic
                self._scopes_added.add(scope)
        return [extension for extension, _ in chosen.values()], np.array([value for _, value in chosen.values()])
