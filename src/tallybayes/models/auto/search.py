"""AutoNB's forward search for terms.

1. Fit weights for the single terms, their naive sum and any ready-made scores.
2. Rank the chains so far as parents, and try random extensions of the first ones by one feature.
3. Screen each extension by a score test: the log loss's gradient in its weight, over that gradient's standard error.
4. Add the best, refit the weights, and go back to 2. A chain whose weight falls to 0 is no longer extended.
5. Undo the stages that gained no more than fitting their weights would by chance.
6. Drop the terms that the others can stand in for at little loss.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.interface import watch
from tallybayes.encoding.features import Categories
from tallybayes.kernels.layout import as_scopes
from tallybayes.models.auto.candidates import ROOT, CandidateScores, Extension
from tallybayes.models.auto.encodings import CandidateEncoding
from tallybayes.models.auto.holdout import Holdout
from tallybayes.models.auto.hyperparameters import HYPER, Penalty
from tallybayes.models.auto.newton import NewtonSolver, Snapshot
from tallybayes.tables.labelled import Labelled


class Room(NamedTuple):
    """The most `cells` for the model's interactions, once they count `growth` times the sample's rows."""

    cells: float
    growth: float


class Search:
    """One run of the search. Features are numbered as `encodings` are.

    `n_ready_made` makes room for that many calls of `add_scores`.
    """

    def __init__(
        self, encodings: Sequence[CandidateEncoding], sample: Labelled, holdout: Holdout, n_ready_made: int = 0
    ) -> None:
        self.encodings = encodings
        features = [encoding.feature for encoding in encodings]
        n_interactions = HYPER.n_rounds * HYPER.terms_per_round
        self.candidates = candidates = CandidateScores(features, sample, holdout, n_interactions, n_ready_made + 1)
        for feature, encoding in enumerate(encodings):
            if encoding.held_out is not None:
                candidates.recode(feature, encoding.held_out)
        self.solver = NewtonSolver(candidates, holdout)
        gini = max(1 - (candidates.prior**2).sum(), 1e-3)  # 0.5 for two even classes
        self._shrinkage = float(HYPER.shrinkage * (0.5 / gini) ** HYPER.imbalance_power)
        self._rng = np.random.default_rng(0)
        self._scopes_added: set[frozenset[int]] = set()

        # By feature
        self._columns = np.unique([encoding.source for encoding in encodings], return_inverse=True)[1]
        self._can_lead = np.array([encoding.can_lead for encoding in encodings], bool)
        varies = candidates.rows.sizes > 2  # code 0 is for unknown values
        self._can_interact = np.array([encoding.can_interact for encoding in encodings], bool) & varies

        # By term
        self._times_tried = np.zeros(candidates.max_terms, np.int64)
        self._orders = np.zeros(candidates.max_terms, np.int64)
        self._last_features = np.zeros(candidates.max_terms, np.int64)

    def add_scores(self, scores: Array, penalty: Penalty, selection_penalty: float = 0.0) -> int:
        """Add a term from held-out scores of the sample's rows, and return its number."""
        term = self.candidates.add_scores(scores, of_sample=True)
        self.solver.penalise(term, penalty, selection_penalty)
        return term

    def run(self, ready_made: list[int], gaussian: int | None, max_order: int, n_rounds: int, room: Room) -> Array:
        """Search, and return every term's final weight.

        `ready_made` are the terms from `add_scores`, and `gaussian` is the Gaussian among them, if there is one.
        """
        extensions = self._single_extensions()
        penalties = np.array([self.encodings[extension.feature].selection_penalty for extension in extensions])
        singles = self._add_chains(extensions, HYPER.single_penalty, penalties).tolist()
        feature_of = {term: self.candidates.extensions[term].feature for term in singles}
        last_singles = {feature: term for term, feature in feature_of.items() if self.encodings[feature].is_main}
        naive, mains = self._add_naive(last_singles, gaussian)
        alone = [term for term in singles if self.encodings[feature_of[term]].stands_alone]
        base_terms = np.array([*ready_made, naive, *alone])

        for _ in range(HYPER.n_naive_fits):
            self.solver.refit(np.array([*ready_made, naive]), HYPER.first_newton_steps)
        fits = [self.solver.snapshot()]
        for _ in range(1 if max_order > 1 else HYPER.n_single_fits):  # a search goes on to fit them again
            self.solver.refit(base_terms)
        fits.append(self.solver.snapshot())
        has_weight = {feature for term, feature in feature_of.items() if self.solver.weights[term]}
        is_proven = [not each.is_on_trial or index in has_weight for index, each in enumerate(self.encodings)]
        self._can_interact &= np.array(is_proven, bool)
        if max_order > 1 and self._can_interact.any():
            starts = {feature: term for term, feature in reversed(feature_of.items()) if self._can_interact[feature]}
            self._grow(np.array(list(starts.values()), int), base_terms, max_order, n_rounds)
            fits.append(self.solver.snapshot())
        optimism = HYPER.optimism + HYPER.noisy_optimism * self.solver.unexplained
        if self.candidates.look_independent(list(last_singles)):
            optimism = HYPER.optimism_if_independent
        self.solver.restore(min(fits, key=lambda fit: self._expected_loss(fit, optimism)))
        self._prune(room)

        # The naive sum is no table, so its weight goes to those of its members that do no harm.
        weights = self.solver.weights.copy()
        is_useless = np.isin(mains, base_terms) & (weights[mains] == 0) & self.solver.is_harmful(mains, weights[naive])
        weights[mains[~is_useless]] += weights[naive]
        return weights

    def _add_naive(self, mains: dict[int, int], gaussian: int | None) -> tuple[int, Array]:
        """Add the sum of the columns' main terms as one term, and return its number and its members.

        Many weak columns can say much together though none earns a weight alone, so they also share one. `mains` has
        each column's term, by feature. The Gaussian stands for the numbers if it beats their bins.
        """
        choices = [list(mains.values())]
        if gaussian is not None:
            others = [term for feature, term in mains.items() if not self.encodings[feature].is_number]
            choices.append([gaussian, *others])
        sums = [self.candidates.passes.weighted_sum(np.array(terms, int), np.ones(len(terms))) for terms in choices]
        best = int(np.argmin([self.solver.trial_loss(HYPER.naive_penalty.centre * scores) for scores in sums]))
        term = self.candidates.add_scores(sums[best])
        self.solver.penalise(term, HYPER.naive_penalty)
        return term, np.array(choices[best], int)

    def score_statistics(self, parents: Array, features: Array) -> Array:
        """Return the score statistic of each parent with each of its features, on a fresh draw of the errors."""
        n_draws = HYPER.min_screening_draws + int(HYPER.screening_draws_per_error * self.solver.expected_errors)
        draw = self.solver.draw_errors(min(n_draws, HYPER.max_screening_draws))
        statistics = self.candidates.score_statistics(parents, features, self._chain_shrinkage, draw)
        return statistics / np.sqrt(self.candidates.design_effects[features])

    @property
    def _chain_shrinkage(self) -> float:
        """The pseudo-count of a new chain, which is smaller on clean data, where a few rows are good evidence."""
        noise = min(self.solver.unexplained / HYPER.noisy_share, 1.0)
        return self._shrinkage * max(noise**HYPER.shrinkage_power, HYPER.min_shrinkage_share)

    def _single_extensions(self) -> list[Extension]:
        """List the chains of one feature: one for each bandwidth, and a more shrunken one for many categories."""
        singles = []
        for feature, encoding in enumerate(self.encodings):
            for bandwidth in encoding.bandwidths:
                singles.append(Extension(ROOT, feature, HYPER.single_shrinkage * self._shrinkage, bandwidth))
            if isinstance(encoding.feature, Categories) and self.candidates.rows.sizes[feature] > HYPER.many_levels:
                singles.append(Extension(ROOT, feature, HYPER.many_levels_shrinkage * self._shrinkage))
        return singles

    def _grow(self, starts: Array, base_terms: Array, max_order: int, n_rounds: int) -> None:
        """Add and refit longer chains, round by round, until they gain little. Chains begin with the terms `starts`."""
        solver = self.solver
        is_live = np.zeros(len(self._orders), bool)
        losses = [self._expected_loss(solver.snapshot())]
        for round_number in watch(range(1, n_rounds + 1), "Searching for interactions", n_rounds):
            extensible = np.flatnonzero(is_live & (self._orders > 1) & (self._orders < max_order))
            parents = np.concatenate([starts, extensible])
            parents = self._rank_parents(parents[self._can_lead[self._last_features[parents]]])
            extensions, statistics = self._best_extensions(parents, is_first_round=round_number == 1)
            if not extensions:
                break
            new = self._add_chains(extensions, HYPER.interaction_penalty)
            solver.doubt(new, 1 / (1 + (np.maximum(statistics, 0) / HYPER.chance_statistic) ** HYPER.chance_power))
            is_refitted = solver.weights > 0
            is_refitted[new] = True
            is_refitted[base_terms] |= round_number % HYPER.revival_period == 0
            solver.refit(np.flatnonzero(is_refitted), HYPER.rough_newton_steps)
            is_live = solver.weights > 0
            is_live[new] = True
            losses.append(self._expected_loss(solver.snapshot()))
            if len(losses) > 2 and losses[-3] - losses[-1] < min(HYPER.min_gain * losses[-1], HYPER.ample_gain):
                break
        solver.refit(np.flatnonzero(solver.weights))

    def _expected_loss(self, fit: Snapshot, optimism: float = HYPER.optimism) -> float:
        """Estimate a fit's loss on new rows, by charging for each degree of freedom as AIC does."""
        return fit.predictions.loss + optimism * fit.degrees_of_freedom

    def _prune(self, room: Room) -> None:
        """Drop the tables that save less loss than their size costs, and then more until the rest fit in the room."""
        terms = np.flatnonzero(self.solver.weights)
        n_cells = self.candidates.n_cells[terms] / self.candidates.n_blocks * (self._orders[terms] > 0)
        costs = (HYPER.term_cost + HYPER.cell_cost * n_cells) * self.solver.unexplained * (self._orders[terms] > 0)
        # More rows fill more cells, and the more so the emptier the table is.
        emptiness = np.minimum(2 * self.candidates.n_cells[terms] / self.candidates.n_rows, 1)
        sizes = n_cells * room.growth**emptiness * (self._orders[terms] > 1)
        self.solver.prune(terms, costs, sizes / room.cells)

    def _add_chains(
        self, extensions: Sequence[Extension], penalty: Penalty, selection_penalties: Array | float = 0.0
    ) -> Array:
        """Add these chains with their penalties, both scaled for grouped rows, and return their numbers."""
        effects = self.candidates.design_effects[[extension.feature for extension in extensions]]
        pairs = zip(extensions, effects.tolist(), strict=True)
        scaled = [extension._replace(shrinkage=extension.shrinkage * effect) for extension, effect in pairs]
        terms = self.candidates.add_chains(scaled)
        self._orders[terms] = self._orders[[extension.parent for extension in extensions]] + 1
        self._last_features[terms] = [extension.feature for extension in extensions]
        # The more columns there are to choose from, the better the best of them look by chance.
        n_columns = self._columns.max(initial=0) + 1
        selection_penalties = selection_penalties + np.log(max(n_columns / HYPER.free_columns, 1))
        self.solver.penalise(terms, penalty, selection_penalties, effects)
        return terms

    def _rank_parents(self, parents: Array) -> Array:
        """Sort the parents that are worth splitting: those with most evidence and fewest tries come first.

        A single term has the evidence of its whole column.
        """
        effects = self.solver.weights * self.solver.spreads * (self._orders > 0)
        last_columns = self._columns[self._last_features]
        by_column = np.bincount(last_columns, effects) / HYPER.single_priority_divisor
        parents = parents[HYPER.min_rows_per_parent_cell * self.candidates.n_cells[parents] < self.candidates.n_rows]
        evidence = np.where(self._orders[parents] > 1, effects[parents], by_column[last_columns[parents]])
        priorities = (HYPER.base_priority + evidence) / (1 + self._times_tried[parents])
        priorities *= self._rng.uniform(HYPER.min_priority_jitter, 1, len(parents))
        # Discount a column's later encodings, or those of a few numbers would leave no turn for a category.
        is_single, columns = self._orders[parents] == 1, last_columns[parents]
        are_siblings = is_single[:, None] & is_single & (columns[:, None] == columns)
        n_ahead = (are_siblings & (priorities[:, None] < priorities)).sum(axis=1)
        return parents[np.argsort(-priorities / (1 + HYPER.sibling_discount * n_ahead))]

    def _random_extensions(self, parents: Array, n_tries: int, tries_per_parent: int) -> tuple[Array, Array]:
        """Return the first parents, and for each a random row of the features that could extend it, padded with -1."""
        candidates = self.candidates
        n_keys = candidates.n_cells[parents, None] * candidates.rows.sizes
        fits = self._can_interact & (n_keys * candidates.n_classes <= HYPER.max_screened_entries)
        fits &= np.minimum(n_keys, candidates.n_rows) <= candidates.spare_cells // HYPER.terms_per_round
        fits &= candidates.table_sizes[parents, None] * candidates.rows.sizes <= HYPER.max_table_size
        for taken in as_scopes([candidates.scopes[parent] for parent in parents.tolist()]).T[..., None]:
            fits &= (taken < 0) | (self._columns[taken] != self._columns)  # no column twice in a chain
        tries = np.minimum(fits.sum(axis=1), tries_per_parent)
        n_parents = int(np.searchsorted(tries.cumsum(), n_tries)) + 1
        fits = fits[:n_parents]
        features = np.argsort(self._rng.random(fits.shape) + ~fits, axis=1)[:, :tries_per_parent]
        return parents[:n_parents], np.where(np.take_along_axis(fits, features, axis=1), features, -1)

    def _best_extensions(self, parents: Array, *, is_first_round: bool) -> tuple[list[Extension], Array]:
        """Screen random extensions, and return the best, at most one for each set of columns, with their statistics."""
        n_tries = HYPER.first_tries_per_round if is_first_round else HYPER.tries_per_round
        tries_per_parent = HYPER.first_tries_per_parent if is_first_round else HYPER.tries_per_parent
        parents, features = self._random_extensions(parents, n_tries, tries_per_parent)
        self._times_tried[parents] += 1
        statistics = self.score_statistics(parents, features)
        candidates = self.candidates
        n_cells = np.minimum(candidates.n_cells[parents, None] * candidates.rows.sizes[features], candidates.n_rows)
        statistics -= np.sqrt(n_cells * candidates.n_classes / candidates.n_blocks / HYPER.entries_per_error)
        np.put_along_axis(statistics, statistics.argsort(axis=1)[:, : -HYPER.terms_per_parent], -np.inf, axis=1)
        # A pair that says nothing may yet lead to a third column, as in a parity.
        passed = np.nonzero(statistics > (-np.inf if is_first_round else HYPER.min_statistic))
        found = zip(statistics[passed].tolist(), parents[passed[0]].tolist(), features[passed].tolist(), strict=True)

        shrinkage = self._chain_shrinkage
        column_of = self._columns.tolist()
        chosen: dict[frozenset[int], tuple[Extension, float]] = {}
        for statistic, parent, feature in sorted(found, key=lambda triple: -triple[0]):
            scope = frozenset((*self.candidates.scopes[parent], feature))
            columns = frozenset(column_of[member] for member in scope)
            if len(chosen) < HYPER.terms_per_round and scope not in self._scopes_added and columns not in chosen:
                chosen[columns] = Extension(parent, feature, shrinkage), statistic
                self._scopes_added.add(scope)
        return [extension for extension, _ in chosen.values()], np.array([value for _, value in chosen.values()])
