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
from tallybayes.inspection.by_column import in_chunks, owner_label
from tallybayes.inspection.evidence import as_evidence, known, width_of
from tallybayes.inspection.importance import no_importance, ranked_words
from tallybayes.inspection.shapley import NEAR_CENTRE, Owner, ShapleyValues, owner_of, owners_of
from tallybayes.inspection.table_games import games_of, player_of
from tallybayes.models.fitted import Fitted, cache_weakly
from tallybayes.scoring.scorers import Mixture, Vote, walk
from tallybayes.scoring.sparse_terms import WordScores, in_blocks
from tallybayes.scoring.terms import Linear, Lookup, Quadratic, Term

_CORRELATION = 0.2  # of two tables' rests, which is about what real models have
_TYPICAL_LEAD = 3.0  # of a voter's best class, in nats


@dataclass
class _Effects:
    """On one column or projection."""

    slope: Array  # (width,): for each standard deviation
    steps: dict[Any, tuple[Array, Array]] = field(default_factory=dict)  # by feature: its codes' shares and effects
    rests: list[float] = field(default_factory=list)  # root mean squares

    def along_ranks(self) -> tuple[Array, Array, Array]:
        """All steps and the slope, over intervals of the sorted rows: their shares, normal scores and effects."""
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
        rests, own = np.array(self.rests), (self.slope**2).mean()
        if self.steps:
            shares, _, effects = self.along_ranks()
            own = shares @ (effects**2).mean(axis=1)
        return own + (1 - _CORRELATION) * (rests**2).sum() + _CORRELATION * rests.sum() ** 2


def _divide(term: Mixture | Vote, share: float) -> Iterable[tuple[Term, float]]:
    """Divide a share among the members as `ShapleyValues` does for a typical row."""
    if isinstance(term, Vote):
        return zip(term.members, share * term.weights / (1 + _TYPICAL_LEAD), strict=True)
    return [(member, share / len(term.members)) for member in term.members]


class _Estimate:
    def __init__(self, fitted: Fitted) -> None:
        self.fitted, width = fitted, width_of(fitted.scorer.n_classes)
        self.effects: dict[Any, _Effects] = defaultdict(lambda: _Effects(np.zeros(width)))
        for term, share in walk(fitted.scorer, 1.0, _divide):
            self._visit(term, share)
        for projection in [key for key in self.effects if isinstance(key, Projection)]:
            self._share_out(projection, self.effects.pop(projection))

    def _visit(self, term: Any, share: float) -> None:
        match known(term):
            case Lookup():
                self._visit_tables(term, share)
            case Linear() | Quadratic():
                self._visit_numbers(term, share)
            case WordScores():
                self.effects[owner_of(term)].rests.append(share * _size_of_documents(self.fitted, term))
            case None:
                raise no_importance(term)

    def _visit_tables(self, term: Lookup, share: float) -> None:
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
        """As `ShapleyValues` does, if the projection and its columns were normal."""
        shares, scores, along = effects.along_ranks()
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


def _size_of_documents(fitted: Fitted, term: WordScores) -> float:
    """As if words came independently within a class, and each class used the words that speak for it."""
    rates, within, between = term.frequencies / fitted.counted.class_counts.sum(), 0.0, np.zeros(1)
    prior = np.exp(fitted.log_prior) / np.exp(fitted.log_prior).sum()
    for words in in_blocks(np.flatnonzero(rates), term.n_classes):
        evidence = as_evidence(term.weigh(words)) * term.source.typical(words)[:, None]
        within += rates[words] @ (evidence**2).mean(axis=1)
        between = between + ratio(term.counts(words), fitted.counted.class_counts[:, None]) @ evidence
    return float(np.sqrt(within + prior @ ((between - prior @ between) ** 2).mean(axis=1)))


def column_sizes(fitted: Fitted, X: Any = None) -> dict[Owner, float]:
    """For every owner, in order."""
    return _estimate_sizes(fitted) if X is None else _measured(fitted, fitted.table(X))


@cache_weakly
def _estimate_sizes(fitted: Fitted) -> dict[Owner, float]:
    effects = _Estimate(fitted).effects
    return {owner: float(effects[owner].mean_square()) ** 0.5 for owner in owners_of(fitted)}


def _measured(fitted: Fitted, table: Any) -> dict[Owner, float]:
    def squares(found: ShapleyValues, _: int) -> Array:
        if found.cells:
            raise ValueError("A wide sparse matrix has too many columns to measure. Leave out X.")
        return (found.values**2).mean(axis=2).sum(axis=1)

    sizes = np.sqrt(sum(in_chunks(fitted, table, squares, None)) / max(table.n_rows, 1))
    return dict(zip(owners_of(fitted), sizes.tolist(), strict=True))


def column_importances(fitted: Fitted, X: Any = None) -> pl.DataFrame:
    """A frame of `term`, `value`, `importance` and `class`, strongest first. The words of texts are listed too."""
    sizes, schema = column_sizes(fitted, X), fitted.schema
    columns = pl.DataFrame(
        {"term": [owner_label(owner, fitted) for owner in sizes], "importance": list(sizes.values())},
        {"term": pl.String, "importance": pl.Float64},
    )
    words = ranked_words(fitted)
    frame = pl.concat([words, columns[: 0 if len(schema.texts) == len(schema.used) else None]], how="diagonal")
    return frame.sort("importance", "term", "value", descending=[True, False, False])


def feature_importances(fitted: Fitted) -> Array:
    """For every column of the training table. They add up to 1, unless all are 0."""
    places = {name: place for place, name in enumerate(fitted.schema.columns)}
    found = np.zeros(len(fitted.schema.columns))
    for owner, size in column_sizes(fitted).items():
        found[[places[name] for name in owner]] += size / len(owner)
    return found / (found.sum() or 1)
