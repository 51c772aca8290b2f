"""The model that tunes itself."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self, cast

import numpy as np

from tallybayes.encoding.features import columns_of
from tallybayes.estimators.predictor import fitted_attribute
from tallybayes.estimators.tabular import Tabular, check_columns_exist
from tallybayes.estimators.updatable import Updatable
from tallybayes.learning.replanning import Planned, PlanRequest
from tallybayes.models.auto.earlier import EarlierRows
from tallybayes.models.auto.hyperparameters import HYPER
from tallybayes.models.auto.model import Chains, Weighted
from tallybayes.models.auto.planning import AutoRequest, plan_auto
from tallybayes.models.fitted import Fitted
from tallybayes.models.likelihoods.gaussian import Gaussian
from tallybayes.models.plan import Plan
from tallybayes.models.settings import check_number
from tallybayes.models.text.classic import MultinomialWords
from tallybayes.schema.kinds import IGNORED_AS_GROUPS, Ignored
from tallybayes.schema.schema import Schema
from tallybayes.sources.source import InMemory
from tallybayes.tables.column import count_missing
from tallybayes.tables.labelled import Labelled, frame_of, planning_rows
from tallybayes.tables.table import Name, Table, check_name
from tallybayes.tables.tuning_sample import SampleLimits


class WeightedTerm(NamedTuple):
    """The columns that one of AutoNB's terms reads, and its weight."""

    columns: tuple[Name, ...]
    weight: float


class AutoNB(Tabular, Updatable):
    """A weighted sum of count-table terms over single columns and their interactions. It needs no tuning.

    Each term is a chain of columns, and says what its last column adds to the earlier ones:

        log score(c) = log P(c) + offset(c) + sum_t weight_t * log(P(c | x_1 ... x_k) / P(c | x_1 ... x_k-1))

    Terms and their non-negative weights are chosen on held-out scores, so repeated evidence counts once and the
    probabilities are calibrated [1]_. `partial_fit` adds counts, and searches again as rows double. Below 12 rows, the
    model is naive Bayes. The order of the rows and the scale of their weights change nothing, and copies of a row are
    no evidence for each other.

    Parameters
    ----------
    max_order : int, default=None
        The most columns in one term, at least 1. With 1, this is a weighted, selective naive Bayes, akin to [2]_.
        By default a chain has up to six links, and a link may be a projection: a weighted sum of numeric columns.
    group : str or int, default=None
        The column that says which rows belong together, such as a patient's number. Terms are then judged on whole
        groups that they have not counted. It is no feature, and named columns need not have it at prediction.
    time : str or int, default=None
        A column of dates or numbers that says which rows come later. Terms are then judged on later rows than they
        have counted. Of the column itself, only a date's month, weekday and hour are features.
    columns : dict, default=None
        Kinds by column: "categorical", "ordinal", "date", "text", "ignore", or for a number "binned". "gaussian",
        "bernoulli", "poisson", "lognormal" and "kde" also just mean a number. The other columns are inferred.
    class_weight : dict or "balanced", default=None
        A factor for the weight of each class's rows, as {label: factor}; a class left out gets 1. "balanced" gives
        all classes the same total weight.
    n_jobs : int, default=None
        The most threads to use in fitting and predicting. None and -1 mean every usable core, and -2 all but one.

    Attributes
    ----------
    terms_ : list of named tuples (columns, weight)
        The columns of each term, as a tuple, and its weight. A column may be in several terms.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    class_count_ : ndarray of shape (n_classes,)
        The training rows of each class, weighted by `sample_weight` and `class_weight`.
    class_log_prior_ : ndarray of shape (n_classes,)
        The log of each class's prior probability.
    columns_ : dict
        Each column's kind, given or inferred, in the form that `columns` takes.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the evidence. They add up to 1.
    n_features_in_ : int
        The number of columns in the training data, without the target.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if they had names.

    See Also
    --------
    MixedNB : Naive Bayes with a likelihood for each column of a raw table.
    KDB : Up to k parents for each column.
    TextNB : For raw text, with no vectoriser.

    References
    ----------
    .. [1] "AutoNB" in docs/models.md, which gives the model and its search.
    .. [2] Boullé (2007). Compression-based averaging of selective naive Bayes classifiers. JMLR 8.

    Examples
    --------
    >>> from tallybayes import AutoNB
    >>> X = [{"door": door, "alarm": alarm} for door in ("open", "shut") for alarm in ("on", "off")] * 20
    >>> y = [(row["door"] == "open") == (row["alarm"] == "on") for row in X]
    >>> model = AutoNB().fit(X, y)
    >>> model.score(X, y), [sorted(term.columns) for term in model.terms_]
    (1.0, [['alarm', 'door']])
    """

    _n_rounds = HYPER.n_rounds

    def __init__(
        self,
        *,
        max_order: int | None = None,
        group: Name | None = None,
        time: Name | None = None,
        columns: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.max_order = max_order
        self.group = group
        self.time = time
        self.columns = columns
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        super().fit(X, y, sample_weight)
        _ = self._model.scorer  # derive the hundreds of tables now, or the first prediction would be slow
        return self

    def _sample_limits(self, n_columns: int) -> SampleLimits:
        n_rows = max(min(HYPER.sample_rows, HYPER.sample_cells // n_columns), planning_rows(n_columns))
        return SampleLimits(n_rows, HYPER.sample_scores)

    @property
    def _holdout_columns(self) -> list[Name]:
        return [name for name in (self.group, self.time) if name is not None]

    def _given_kinds(self, data: Labelled) -> Mapping[Name, str]:
        """Check the columns of groups and times, and return the given kinds, with the group ignored as a feature."""
        sample = data.planning_sample.table
        for parameter, name in (("group", self.group), ("time", self.time)):
            check_name(parameter, name)
            if name is None:
                continue
            check_columns_exist([name], data)
            if count_missing(sample.column(name)) == sample.n_rows:
                raise ValueError(f"Column {name!r} is empty, so it cannot be the {parameter}.")
        given = super()._given_kinds(data)
        if self.time is not None and given.get(self.time) == "ignore":
            given = {**given, self.time: Ignored("it only orders the rows")}
        return given if self.group is None else {**given, self.group: IGNORED_AS_GROUPS}

    def _plan(self, data: Labelled, schema: Schema) -> Plan:
        own_kinds = ("categorical", "ordinal", "date", "text", "ignore")
        kinds = {name: kind if kind in own_kinds else "binned" for name, kind in (schema.kinds or {}).items()}
        guessed = kinds.keys() - (self.columns or {}).keys()
        max_order = None if self.max_order is None else check_number("max_order", self.max_order, low=1, whole=True)
        limits = self._sample_limits(len(schema.columns))
        old = self._earlier
        earlier = EarlierRows(cast(Weighted, old.plan), old.in_rows(old.tallies)) if old else None
        request = AutoRequest(kinds, guessed, max_order, self.group, self.time, self._n_rounds, earlier)
        return plan_auto(request, data.sample(limits.rows))

    def _plan_again(self, request: PlanRequest) -> Planned:
        """Make the next plan. For a stream, search briefly, and hold out whole periods, since neighbours are alike.

        The user's own `group` or `time` takes the place of the periods.
        """
        if not request.is_stream:
            return super()._plan_again(request)
        planner, data, once = copy.copy(self), request.source.collect(), request._replace(is_stream=False)
        planner._n_rounds, table = HYPER.stream_rounds, data.table
        planner.columns = dict.fromkeys(_measured_columns(request.old, table), "binned") | dict(self.columns or {})
        if self._holdout_columns:
            return planner._plan_again(once)
        # Plan with an extra column of periods as the group, and then take it out of the schema.
        planner.group = "\0period" if isinstance(table.columns[0], str) else max(map(int, table.columns)) + 1
        periods = np.arange(table.n_rows) * HYPER.stream_periods // table.n_rows
        columns = {name: table.column(name) for name in table.columns} | {planner.group: periods}
        grouped = replace(data, table=frame_of(columns, table.n_rows).read_as(table.reading))
        schema, plan, _ = planner._plan_again(once._replace(source=InMemory(grouped)))
        kinds = {name: (schema.kinds or {})[name] for name in table.columns}
        reasons = {name: reason for name, reason in schema.reasons.items() if name in kinds}
        return Planned(replace(schema, columns=table.columns, kinds=kinds, reasons=reasons), plan, request.source)

    @fitted_attribute
    def terms_(self) -> list[WeightedTerm]:
        plan = cast(Weighted, self._model.plan)
        terms = []
        for part, weight in zip(plan.likelihoods, plan.weights.tolist(), strict=True):
            if isinstance(part, Chains):
                for scope, own in zip(part.scopes.tolist(), part.weights.tolist(), strict=True):
                    columns = (name for f in scope if f >= 0 for name in columns_of(part.features[f]))
                    terms.append(WeightedTerm(tuple(dict.fromkeys(columns)), own))
            elif isinstance(part, MultinomialWords):
                terms.append(WeightedTerm(tuple(part.tokenizer.columns), weight))
            elif weight:
                terms += [WeightedTerm((name,), weight) for name in cast(Gaussian, part).columns]
        return terms


def _measured_columns(fitted: Fitted, table: Table) -> list[Name]:
    """List the columns with fractions. In a stream they are no categories, though they may keep a value for a while."""
    schema, aligned = fitted.schema, fitted.table(table)
    return [name for name in schema.used if name not in schema.types and (aligned.numbers((name,)) % 1 > 0).any()]
