"""The likelihoods whose sufficient statistics are column sums: multinomial, complement, Bernoulli and Poisson."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np

from tallybayes.base.arrays import Array, log, log_shares, ratio
from tallybayes.encoding.numbers import Above, Amounts, Fractions, Numbers
from tallybayes.models.likelihoods.gaussian import around
from tallybayes.models.plan import Gone, Likelihood
from tallybayes.models.settings import Settings
from tallybayes.scoring.terms import Linear, Term
from tallybayes.stored import record, stored
from tallybayes.tables.labelled import Labelled, read_each
from tallybayes.tables.table import Names
from tallybayes.tallies.sums import Sums


@record
class Summed(Likelihood[Sums]):
    """A likelihood that tallies the sum of each column in each class."""

    columns: Names

    def source(self) -> Numbers:
        """Return the input that reads and checks the columns."""
        return Amounts(self.columns)

    def forget(self, gone: Gone, left: Sums, removed: Sums) -> Self:
        return self

    def tally(self, chunks: Sequence[Labelled]) -> Sums:
        source = self.source()
        shape = (len(chunks[0].classes), len(self.columns))
        # The quick pass gives up at a missing or wrong value, which the second then handles.
        sums = Sums.of_unchecked(read_each(source.as_counts, chunks), shape)
        return sums or Sums.of(read_each(source.read, chunks), shape)


def multinomial_weights(counts: Array, totals: Array, alpha: Array | float, n_words: int) -> Array:
    """Return log P(word | class) for `counts` (n_classes, some words).

    `totals` (n_classes, 1) are over all `n_words`.
    """
    return log_shares(counts + alpha, totals + np.mean(alpha) * n_words, n_words)


@stored("multinomial")
class Multinomial(Summed):
    """Multinomial naive Bayes, in which each column counts one word or event."""

    def weights(self, tally: Sums, settings: Settings) -> Array:
        """Return the weight of one count in each column, of shape (n_classes, n_columns)."""
        totals = tally.totals.sum(axis=1, keepdims=True)
        return multinomial_weights(tally.totals, totals, settings.pseudo_count, len(self.columns))

    def term(self, tally: Sums, class_counts: Array, settings: Settings) -> Term:
        def typical() -> list[tuple[Array, Array]]:
            """Return typical values, as if each count were Poisson within a class."""
            observed = np.broadcast_to(tally.observed(class_counts), tally.totals.shape)
            rows = observed.sum(axis=0, keepdims=True)
            means = ratio(tally.totals.sum(axis=0), rows)
            between = ratio((observed * (ratio(tally.totals, observed) - means) ** 2).sum(axis=0), rows)
            return around(means, np.sqrt(means + between), rows / class_counts.sum())

        return Linear(self.source(), typical, self.weights(tally, settings).T)


def complement_weights(counts: Array, totals: Array, alpha: Array | float, n_words: int) -> Array:
    """Return -log P(word | any other class). The arguments are those of `multinomial_weights`."""
    return -multinomial_weights(counts.sum(axis=0) - counts, totals.sum() - totals, alpha, n_words)


def finite_sums(weights: Array) -> Array:
    """Return each class's sum of finite weights, of shape (n_classes, 1), for weight normalisation."""
    return weights.sum(axis=1, keepdims=True, where=np.isfinite(weights))


@stored("complement")
class Complement(Multinomial):
    """Complement naive Bayes (Rennie, Shih, Teevan and Karger, 2003)."""

    def weights(self, tally: Sums, settings: Settings) -> Array:
        totals = tally.totals.sum(axis=1, keepdims=True)
        weights = complement_weights(tally.totals, totals, settings.pseudo_count, len(self.columns))
        return ratio(weights, finite_sums(weights)) if settings.norm else weights


def bernoulli_weights(yeses: Array, observed: Array, alpha: Array | float) -> tuple[Array, Array]:
    """Return log P(yes | class) and log P(no | class), both (n_classes, n_columns)."""
    noes = observed - yeses
    noes[noes < 1e-13 * observed] = 0  # rounding in the sums of weights
    return log_shares(yeses + alpha, observed + 2 * alpha, 2), log_shares(noes + alpha, observed + 2 * alpha, 2)


@stored("bernoulli")
class Bernoulli(Summed):
    """Yes-or-no columns. A value above `threshold` is a yes; with None, one from 0 to 1 is that fraction of a yes."""

    threshold: float | None = 0.0
    is_binary = True

    def source(self) -> Numbers:
        return Fractions(self.columns) if self.threshold is None else Above(self.columns, self.threshold)

    def weights(self, tally: Sums, class_counts: Array, settings: Settings) -> tuple[Array, Array]:
        return bernoulli_weights(tally.totals, tally.observed(class_counts), settings.pseudo_count)

    def term(self, tally: Sums, class_counts: Array, settings: Settings) -> Term:
        present, absent = self.weights(tally, class_counts, settings)

        def typical() -> list[tuple[Array, Array]]:
            yeses = tally.totals.sum(axis=0) / class_counts.sum()
            observed = tally.observed(class_counts).sum(axis=0) / class_counts.sum()
            return [(np.ones(len(yeses)), yeses), (np.zeros(len(yeses)), np.maximum(observed - yeses, 0))]

        return Linear(self.source(), typical, present.T, absent.T)


@stored("poisson")
class Poisson(Summed):
    """Independent counts, each with a Poisson rate in each class."""

    def term(self, tally: Sums, class_counts: Array, settings: Settings) -> Term:
        observed = tally.observed(class_counts)
        overall = ratio(tally.totals.sum(axis=0), observed.sum(axis=0))
        exposure = observed + settings.pseudo_count  # with a pseudo-count of alpha at the overall rate
        rates = np.where(exposure > 0, ratio(tally.totals + settings.pseudo_count * overall, exposure), overall)
        means = ratio(tally.totals, observed)
        typical = partial(around, means, np.sqrt(means), observed / class_counts.sum())
        return Linear(self.source(), typical, np.where(overall > 0, log(rates), 0).T, constants=-rates.T)
