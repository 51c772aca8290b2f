"""The typical size of each column's Shapley values: their root mean square over the training rows and the classes.

With rows at hand, that is measured. Without, it comes from the tables. Each of those gives a column an effect of its
own value, which adds exactly over the tables, and a rest that turns on other columns, whose sum is estimated.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from tallybayes.base.arrays import Array, ratio
from tallybayes.encoding.features import Bins, Categories, Projected, Projection
from tallybayes.inspection.by_column import map_chunks, owner_label
from tallybayes.inspection.evidence import as_built_in, as_evidence, evidence_width
from tallybayes.inspection.importance import no_importance, rank_words
from tallybayes.inspection.shapley import NEAR_CENTRE, Owner, ShapleyValues, owner_of, owners_of
from tallybayes.inspection.table_games import games_of, player_of
from tallybayes.models.fitted import Fitted, cache_weakly
from tallybayes.scoring.scorers import Mixture, Vote, walk
from tallybayes.scoring.sparse_terms import WordScores, word_blocks
from tallybayes.scoring.terms import Linear, Lookup, Quadratic, Term
from tallybayes.tables.table import Table

_CORRELATION = 0.2  # of two tables' rests, which is about what real models have
_TYPICAL_LEAD = 3.0  # of a voter's best class, in nats


@dataclass
class _Effects:
    """What the terms credit to one column or projection: a linear effect, effects by code, and the rests."""

    slope: Array  # (width,): the evidence for each standard deviation of its value
    steps: dict[Any, tuple[Array, Array]] = field(default_factory=dict)  # by feature: its codes' shares and effects
    rests: list[float] = field(default_factory=list)  # the root mean square of each term's rest

    def effects_by_rank(self) -> tuple[Array, Array, Array]:
        """Add the steps and the slope over intervals of the rows, sorted by this column.

        Return each interval's share of the rows, its normal score, and its total effect.
        """
        ordered = [(shares.cumsum(), effects) for shares, effects in self.steps.values()]
        ends = np.unique(np.concatenate([np.linspace(0, 1, 17), *(ends for ends, _ in ordered)]).round(12))
        shares, middles = np.diff(ends), (ends[1:] + ends[:-1]) / 2
        scores = ndtri(np.clip(middles, 1e-12, 1 - 1e-12))
        scores /= np.sqrt(shares @ scores**2)
        effects = scores[:, None] * self.slope
        for own_ends, own in ordered:
            effects = effects + own[np.minimum(np.searchsorted(own_ends, middles), len(own) - 1)]
        return shares, scores, effects

    def mean_square(self) -> float:
        """Estimate the mean square of the Shapley values, taking any two rests to have the same correlation."""
        rests, own = np.array(self.rests), (self.slope**2).mean()
        if self.steps:
            shares, _, effects = self.effects_by_rank()
            own = shares @ (effects**2).mean(axis=1)
        return own + (1 - _CORRELATION) * (rests**2).sum() + _CORRELATION * rests.sum() ** 2


def _divide(term: Mixture | Vote, share: float) -> Iterable[tuple[Term, float]]:
    """Divide a share among the members as `ShapleyValues` does for a typical row."""
    if isinstance(term, Vote):
        return zip(term.members, share * term.weights / (1 + _TYPICAL_LEAD), strict=True)
    return [(member, share / len(term.members)) for member in term.members]


class _EffectFinder:
    """Walks a scorer, and collects the `effects` on each column from the model's own tables."""

    def __init__(self, fitted: Fitted) -> None:
        width = evidence_width(fitted.scorer.n_classes)
        self.effects: dict[Owner | Projection, _Effects] = defaultdict(lambda: _Effects(np.zeros(width)))
        for term, share in walk(fitted.scorer, 1.0, _divide):
            match as_built_in(term):
                case Lookup() as term:
                    self._visit_tables(term, share)
                case Linear() | Quadratic() as term:
                    self._visit_numbers(term, share)
                case WordScores() as term:
                    self.effects[owner_of(term)].rests.append(share * _estimate_text_size(fitted, term))
                case None:
                    raise no_importance(term)
        for projection in [key for key in self.effects if isinstance(key, Projection)]:
            self._share_out(projection, self.effects.pop(projection))

    def _visit_tables(self, term: Lookup, share: float) -> None:
        """Split each player's Shapley values in each table into their mean by its own code, and a rest."""
        layout = term.layout
        for index, game in enumerate(games_of(term)):
            values = share * game.values(game.keys)
            axes = zip(layout.scope(index), layout.codes_of(game.keys, index), strict=True)
            by_player = {player_of(term.source.features[f]): (f, codes) for f, codes in axes}
            for place, player in enumerate(game.players):
                (f, codes), own = by_player[player], values[:, place]
                effects = self.effects[player if isinstance(player, Projection) else (player,)]
                if isinstance(feature := term.source.features[f], Bins | Categories | Projected):
                    codes = (codes - 1) % layout.sizes[f]  # missing cells last, as in the features that code them
                    shares = np.bincount(codes, game.shares, layout.sizes[f])
                    sums = np.stack([np.bincount(codes, game.shares * each, len(shares)) for each in own.T], axis=1)
                    means = ratio(sums, shares[:, None])
                    effects.steps[feature] = shares, means + effects.steps.get(feature, (0, 0))[1]
                    own = own - means[codes]
                effects.rests.append(float(np.sqrt(game.shares @ (own**2).mean(axis=1))))

    def _visit_numbers(self, term: Linear | Quadratic, share: float) -> None:
        """Split each column's evidence at its typical values into a least-squares slope, and a rest."""
        x, shares = map(np.array, zip(*term.typical(), strict=True))
        every = np.arange(x.shape[1])
        x_centred = x - ratio((shares * x).sum(axis=0), shares.sum(axis=0))
        scores = ratio(x_centred, np.sqrt((shares * x_centred**2).sum(axis=0)))
        means = squares = slopes = np.zeros(1)
        for point, own_shares, own_scores in zip(x, shares[..., None], scores[..., None], strict=True):
            evidence = share * as_evidence(term.evidence(every, point))
            means, squares = means + own_shares * evidence, squares + own_shares * evidence**2
            slopes = slopes + own_shares * own_scores * evidence
        rests = np.sqrt(np.maximum((squares - means**2 - slopes**2).mean(axis=1), 0))
        for name, slope, rest in zip(term.source.columns, slopes, rests.tolist(), strict=True):
            self.effects[name,].slope += slope
            self.effects[name,].rests.append(rest)

    def _share_out(self, projection: Projection, effects: _Effects) -> None:
        """Divide a projection's effects among its columns as `ShapleyValues` would for normal distributions."""
        shares, scores, along = effects.effects_by_rank()
        trend = (shares * scores) @ along
        rest = max(effects.mean_square() - (trend**2).mean(), 0) ** 0.5
        feature, (by_code, _) = max(effects.steps.items(), key=lambda item: len(item[0].edges))
        below = ndtri(np.clip(by_code.cumsum()[: len(feature.edges)], 1e-3, 1 - 1e-3))
        spread = np.ptp(feature.edges) / np.ptp(below) if np.ptp(below) else 1.0
        gain = spread / (spread**2 + NEAR_CENTRE)
        for name, slope, share in zip(projection.columns, projection.slopes, projection.shares, strict=True):
            own = self.effects[name,]
            own.slope += trend * gain * np.sign(slope) * share**0.5
            near = share * NEAR_CENTRE / (spread**2 + NEAR_CENTRE)
            own.rests.append(float(np.hypot(rest * gain * share**0.5, near * effects.mean_square() ** 0.5)))


def _estimate_text_size(fitted: Fitted, term: WordScores) -> float:
    """Estimate the standard deviation of a text's evidence, from its variance within and between classes.

    Words are taken to occur independently within a class.
    """
    rates, within, between = term.frequencies / fitted.tallies_in_rows.class_counts.sum(), 0.0, np.zeros(1)
    prior = np.exp(fitted.log_prior) / np.exp(fitted.log_prior).sum()
    for words in word_blocks(np.flatnonzero(rates), term.n_classes):
        evidence = as_evidence(term.weigh(words)) * term.source.typical(words)[:, None]
        within += rates[words] @ (evidence**2).mean(axis=1)
        between = between + ratio(term.counts(words), fitted.tallies_in_rows.class_counts[:, None]) @ evidence
    return float(np.sqrt(within + prior @ ((between - prior @ between) ** 2).mean(axis=1)))


@cache_weakly
def _estimate_sizes(fitted: Fitted) -> dict[Owner, float]:
    """Estimate the root mean square of each owner's Shapley values, from the model alone."""
    effects = _EffectFinder(fitted).effects
    return {owner: float(effects[owner].mean_square()) ** 0.5 for owner in owners_of(fitted)}


def _measure_sizes(fitted: Fitted, table: Table) -> dict[Owner, float]:
    """Measure the root mean square of each owner's Shapley values over these rows."""

    def squares(found: ShapleyValues, _: int) -> Array:
        if found.cells:
            raise ValueError("A wide sparse matrix has too many columns to measure. Leave out X.")
        return (found.values**2).mean(axis=2).sum(axis=1)

    sizes = np.sqrt(sum(map_chunks(fitted, table, squares, None)) / max(table.n_rows, 1))
    return dict(zip(owners_of(fitted), sizes.tolist(), strict=True))


def column_importances(fitted: Fitted, X: Any = None) -> pl.DataFrame:
    """Return a frame of `term`, `value`, `importance` and `class`, strongest first, for columns and words."""
    sizes = _estimate_sizes(fitted) if X is None else _measure_sizes(fitted, fitted.table(X))
    frame = rank_words(fitted)
    if len(fitted.schema.texts) != len(fitted.schema.used):  # a model of text alone lists only its words
        lines = [(owner_label(owner, fitted), None, size, None) for owner, size in sizes.items()]
        frame = pl.concat([frame, pl.DataFrame(lines, frame.schema, orient="row")])
    return frame.sort("importance", "term", "value", descending=[True, False, False])


def feature_importances(fitted: Fitted) -> Array:
    """Return the importance of every column of the training table. They add up to 1, unless all are 0."""
    places = {name: place for place, name in enumerate(fitted.schema.columns)}
    found = np.zeros(len(fitted.schema.columns))
    for owner, size in _estimate_sizes(fitted).items():
        found[[places[name] for name in owner]] += size / len(owner)
    return found / (found.sum() or 1)
